//! What an analysis reports.

use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    each_object_is_counted_once_against_both_policies,
    an_object_that_was_already_invalid_is_incompatible_too,
    failures_are_grouped_by_first_constraint_with_every_id,
    diagnostics_show_no_value_and_no_undeclared_name,
    diagnostics_are_bounded_and_say_what_they_omit,
    what_could_not_be_checked_is_uninspectable,
    an_analysis_changes_no_object_or_evidence_and_is_not_changed_by_them,
    a_report_over_budget_fails_whole_and_keeps_its_findings,
);

async fn each_object_is_counted_once_against_both_policies(w: World) {
    let kinds = [json!({"a": 1}), json!({"b": 1}), json!({}), json!({"a": 1, "b": 1})];
    let objects: Vec<_> = (1..).zip(kinds).flat_map(|(n, data)| vec![data; n]).collect();
    w.class("c", Value::Null, &objects).await;
    let counts = async |schema: Value| {
        let work = w.analyse(1, schema).await;
        let mut counts = work["impact"]["counts"].as_object().unwrap().clone();
        assert_eq!(counts.values().map(number).sum::<i64>(), work["examined"]);
        counts.retain(|_, count| *count != 0);
        Value::Object(counts)
    };
    assert_eq!(counts(Value::Null).await, json!({"unchanged_not_required": 10}));
    assert_eq!(counts(requires("a")).await, json!({"newly_invalid": 5, "newly_required_valid": 5}));
    // With its revalidation cancelled, the baseline has no evidence to lean on.
    let revalidation = w.force(1, requires("a")).await["task_id"].take();
    w.delete(&format!("/classes/1/schema/tasks/{revalidation}")).await.is(200);
    let all_four =
        json!({"newly_invalid": 1, "newly_valid": 2, "still_invalid": 3, "still_valid": 4});
    assert_eq!(counts(requires("b")).await, all_four);
    assert_eq!(counts(Value::Null).await, json!({"no_longer_required": 10}));
}

async fn an_object_that_was_already_invalid_is_incompatible_too(w: World) {
    w.class("c", Value::Null, &[json!({})]).await;
    w.force(1, requires("a")).await;
    let work = w.analyse(1, requires("b")).await;
    has(&work["impact"], json!({"baseline": {"revision": 2}, "counts": {"newly_invalid": 0}}));
    has(&work, json!({"readiness": "incompatible"}));
}

async fn failures_are_grouped_by_first_constraint_with_every_id(w: World) {
    let objects = [vec![json!({}); 70], vec![json!({"host": 7}); 5], vec![json!({"host": "h"})]];
    w.class("c", Value::Null, &objects.concat()).await;
    let schema = json!({"required": ["host"], "properties": {"host": {"type": "string"}}});
    let work = w.analyse(1, schema).await;
    has(&work, json!({"batches": 2, "invalid": 75, "invalid_samples": Vec::from_iter(1..=20)}));
    let missing =
        json!({"keyword": "required", "schema_path": "/required", "missing_property": "host"});
    let mistyped = json!({"keyword": "type", "schema_path": "/properties/host/type"});
    let groups = json!([
        {"reason": missing, "objects": 70, "samples": Vec::from_iter(1..=70)},
        {"reason": mistyped, "objects": 5, "samples": Vec::from_iter(71..=75)},
    ]);
    has(&work["impact"], json!({"failures": groups, "ungrouped_failures": 0}));
    assert_eq!(each(&work["impact"]["findings"], "object_id"), json!(Vec::from_iter(1..=75)));
    let refuses_all = w.analyse(1, false.into()).await;
    has(&refuses_all["impact"]["failures"], json!([{"reason": {"keyword": "falseSchema"}}]));
}

async fn issues(w: &World, schema: Value, data: Value) -> Value {
    let class = w.class(&format!("c{}", w.events().await.len()), Value::Null, &[data]).await;
    w.analyse(class, schema).await["impact"]["findings"][0]["snapshot"]["diagnostics"].take()
}

async fn diagnostics_show_no_value_and_no_undeclared_name(w: World) {
    let ports =
        json!({"properties": {"ports": {"items": {"properties": {"address": {"maxLength": 2}}}}}});
    let found = issues(&w, ports, json!({"ports": [{}, {"address": "SECRET"}]})).await;
    let issue = json!({
        "instance_path": "/ports/1/address", "expected": {"status": "available", "value": 2},
        "actual": {"string": {"characters": 6}}, "omissions": ["actual_value_redacted"],
    });
    has(&found, json!({"issues": [issue], "truncated": false}));

    let secrets =
        json!({"SECRET": "SECRET", "9876": 9876, "k": [9876, 9876], "o": {"SECRET": 9876}});
    for schema in [
        json!({"additionalProperties": false}),
        json!({"properties": {"k": true}, "additionalProperties": false}),
        json!({"additionalProperties": {"type": "null"}}),
        json!({"patternProperties": {"^[S9]": {"enum": [1], "maximum": 1, "pattern": "^x"}}}),
        json!({"propertyNames": {"maxLength": 1}}),
        json!({"properties": {"k": {"uniqueItems": true, "prefixItems": [true], "items": false}}}),
        json!({"properties": {"o": {"const": 1, "additionalProperties": {"multipleOf": 5}}}}),
        json!({"oneOf": [{"additionalProperties": false}, {"not": {}}]}),
    ] {
        let found = issues(&w, schema, secrets.clone()).await;
        assert!(found["issues"][0].is_object());
        let text = found.to_string();
        assert!(!text.contains("SECRET") && !text.contains("9876"), "{text}");
    }
}

async fn diagnostics_are_bounded_and_say_what_they_omit(w: World) {
    for (items, truncated) in [(32, false), (33, true)] {
        let found = issues(&w, json!({"items": {"type": "null"}}), json!(vec![0; items])).await;
        has(&found, json!({"issues": vec![json!({}); 32], "truncated": truncated}));
    }
    let found = issues(&w, json!({"const": null}), json!([1])).await;
    let issue = json!({"instance_path": "", "expected": {"status": "available", "value": null}});
    has(&found["issues"], json!([issue]));

    let found = issues(&w, json!({"const": "x".repeat(1024)}), json!(1)).await;
    let omissions = ["actual_value_redacted", "schema_constraint_unavailable_or_too_large"];
    has(&found["issues"], json!([{"expected": {"status": "omitted"}, "omissions": omissions}]));

    let found =
        issues(&w, json!({"additionalProperties": {"type": "null"}}), json!({"x": 1})).await;
    let omissions = ["actual_value_redacted", "instance_path_redacted_or_too_long"];
    has(&found["issues"], json!([{"instance_path": null, "omissions": omissions}]));

    let found = issues(&w, requires(&"n".repeat(129)), json!({})).await;
    has(&found["issues"], json!([{"reason": {"missing_property": null}}]));
    let long = "n".repeat(512);
    let found = issues(&w, json!({"properties": {&long: false}}), json!({&long: 1})).await;
    has(&found["issues"], json!([{"reason": {"schema_path": null}, "instance_path": null}]));

    let found = issues(&w, json!({"anyOf": [requires("a"), requires("b")]}), json!({})).await;
    assert_eq!(each(&found["issues"], "alternative"), json!([false, true, true]));
}

async fn what_could_not_be_checked_is_uninspectable(w: World) {
    let is_unproven = async |w: &World, class, schema: Value| {
        let work = w.analyse(class, schema.clone()).await;
        let impact = json!({"counts": {"uninspectable": 1}, "findings": []});
        assert_eq!(work["uninspectable"], 1, "{schema}");
        has(&work, json!({"invalid": 0, "readiness": "inconclusive", "impact": impact}));
        let (revision, task) = (number(&work["target"]["revision"]), number(&work["task_id"]));
        w.activate(class, revision, strict(1, task)).await.refuses(409, "over a budget");
    };
    w.class("large", Value::Null, &[json!([[1, 2, 3], "x".repeat(100)])]).await;
    let schema = json!({"items": {"minLength": 1}});
    for lowered in [
        w.with_budgets(|budgets| budgets.object_bytes = 100),
        w.with_budgets(|budgets| budgets.object_nodes = 5),
        w.with_budgets(|budgets| budgets.validation_work = 10),
    ] {
        is_unproven(&lowered, 1, schema.clone()).await;
    }
    has(&w.analyse(1, schema).await, json!({"readiness": "compatible"}));

    let (text, slow) = ("a".repeat(40), "^(a|a?)+(?=b)\\1$");
    w.class("text", Value::Null, &[json!({&text: text})]).await;
    for schema in [
        json!({"additionalProperties": {"pattern": slow}}),
        json!({"additionalProperties": {"anyOf": [{"pattern": slow}, false]}}),
        json!({"additionalProperties": {"not": {"pattern": slow}}}),
        json!({"propertyNames": {"pattern": slow}}),
        json!({"patternProperties": {slow: false}}),
    ] {
        is_unproven(&w, 2, schema).await;
    }
}

async fn an_analysis_changes_no_object_or_evidence_and_is_not_changed_by_them(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    let before = (w.get("/classes/1/").await.is(200), w.standings(1).await, w.state(1).await);
    let work = w.analyse(1, requires("b")).await;
    assert_eq!(
        (w.get("/classes/1/").await.is(200), w.standings(1).await, w.state(1).await),
        before
    );
    has(
        &work["impact"]["findings"],
        json!([{"snapshot": {"object_revision": 1, "inspected_at": START}}]),
    );
    w.patch("/classes/1/1", json!({"data": {"a": 1, "b": 1}})).await.is(200);
    assert_eq!(w.work(1, number(&work["task_id"])).await["impact"], work["impact"]);
}

async fn a_report_over_budget_fails_whole_and_keeps_its_findings(w: World) {
    let small = w.with_budgets(|budgets| budgets.report_bytes = 4096);
    w.class("c", Value::Null, &vec![json!({}); 200]).await;
    let task = w.queue(1, w.stage(1, requires("a")).await).await;
    let (path, mut claim) = (format!("/classes/1/schema/tasks/{task}"), small.claim().await);
    let _ = small.advance(&mut claim).await;
    small.get(&path).await.refuses(413, "report_bytes");
    let _ = small.advance(&mut claim).await;
    small.delete(&path).await.is(413);
    let summary = small.get(&format!("{path}?findings=false")).await.is(200);
    has(&summary, json!({"status": "cancelled", "invalid": 128, "impact": {"findings": []}}));
    has(&w.work(1, task).await["impact"]["failures"], json!([{"objects": 128}]));
}
