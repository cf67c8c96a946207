//! Imports, with and without an activation.

use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    a_new_class_starts_at_revision_1_and_checks_its_objects,
    a_class_with_objects_changes_policy_only_through_a_staged_revision,
    a_strict_import_commits_its_activation_and_objects_together,
    a_best_effort_import_reports_each_failure_apart,
    a_dry_run_tries_the_real_thing_and_keeps_nothing,
    given_timestamps_never_date_evidence,
    a_replay_changes_nothing,
);

/// Overwrites class "c" with `requires("a")`, and adds objects to it.
fn request(activation: Value, objects: &[Value]) -> Value {
    let class = json!({
        "name": "c", "collection_key": {"name": "home"}, "json_schema": requires("a"),
        "validate_schema": true, "schema_activation": activation,
    });
    let object =
        |(n, data)| json!({"name": format!("new{n}"), "class_key": {"name": "c"}, "data": data});
    let objects: Vec<_> = objects.iter().enumerate().map(object).collect();
    json!({"mode": {"collision_policy": "overwrite"}, "graph": {"classes": [class], "objects": objects}})
}

fn of_revision_2(mut activation: Value) -> Value {
    activation["revision"] = 2.into();
    activation
}

async fn results(w: &World, request: Value) -> Value {
    let task = w.post("/imports", request).await.is(202);
    assert_eq!(w.get(&format!("/imports/{}", task["id"])).await.is(200), task);
    w.get(&format!("/imports/{}/results", task["id"])).await.is(200)
}

async fn with_staged_revision(w: &World) {
    w.class("c", Value::Null, &[json!({"a": 1})]).await;
    w.stage(1, requires("a")).await;
}

/// Everything but the records of imports themselves.
async fn contents(w: &World) -> (Value, Vec<Value>) {
    let mut events = w.events().await;
    events.retain(|event| event["entity_type"] != "task" || !event["class_id"].is_null());
    (w.backup().await, events)
}

async fn a_new_class_starts_at_revision_1_and_checks_its_objects(w: World) {
    let refused = results(&w, request(Value::Null, &[json!({})])).await;
    assert_eq!(each(&refused, "outcome"), json!(["rolled_back", "failed"]));
    let class = number(&results(&w, request(Value::Null, &[json!({"a": 1})])).await[0]["id"]);
    has(
        &w.standings(class).await,
        json!([{"status": "valid", "evidence": {"schema": {"revision": 1}}}]),
    );
    has(&results(&w, request(Value::Null, &[])).await, json!([{"outcome": "succeeded"}]));
    has(&w.get(&format!("/classes/{class}/schema/revisions")).await.is(200), json!([{}]));
}

async fn a_class_with_objects_changes_policy_only_through_a_staged_revision(w: World) {
    with_staged_revision(&w).await;
    let says = |results: Value, why: &str| {
        assert!(results[0]["error"].as_str().unwrap().contains(why), "{results}")
    };
    says(results(&w, request(Value::Null, &[])).await, "stage the policy");
    says(results(&w, request(of_revision_2(strict(1, ())), &[])).await, "impact_task_id");
    let mut different = request(of_revision_2(pending(1)), &[]);
    different["graph"]["classes"][0]["json_schema"] = requires("b");
    says(results(&w, different).await, "must be those of revision 2");

    let proof = w.analyse(1, requires("a")).await["task_id"].take();
    let proven = request(of_revision_2(strict(1, proof)), &[]);
    let editor = w.user("editor", json!([{"permissions": ["UpdateClass"]}])).await;
    editor.post("/imports", proven.clone()).await.refuses(403, "administrator");
    has(&results(&w, proven).await, json!([{"outcome": "succeeded"}]));
}

async fn a_strict_import_commits_its_activation_and_objects_together(w: World) {
    with_staged_revision(&w).await;
    let before = contents(&w).await;
    let activation = of_revision_2(pending(1));
    let refused = results(&w, request(activation.clone(), &[json!({"a": 1}), json!({})])).await;
    assert_eq!(each(&refused, "outcome"), json!(["rolled_back", "rolled_back", "failed"]));
    assert_eq!(contents(&w).await, before);
    assert!(w.engine.claim().await.unwrap().is_none());

    results(&w, request(activation, &[json!({"a": 1})])).await;
    has(
        &w.state(1).await,
        json!({"active": {"revision": 2}, "counts": {"valid": 1, "pending": 1}}),
    );
    w.drain().await;
    has(&w.state(1).await["counts"], json!({"valid": 2}));
}

async fn a_best_effort_import_reports_each_failure_apart(w: World) {
    with_staged_revision(&w).await;
    let best_effort = async |expected, objects: &[Value]| {
        let mut request = request(of_revision_2(pending(expected)), objects);
        request["mode"]["atomicity"] = "best_effort".into();
        each(&results(&w, request).await, "outcome")
    };
    assert_eq!(best_effort(9, &[json!({})]).await, json!(["failed", "succeeded"]));
    has(&w.state(1).await, json!({"active": {"revision": 1}, "counts": {"not_required": 2}}));
    let outcomes = best_effort(1, &[json!({"b": 1}), json!({"a": 1})]).await;
    assert_eq!(outcomes, json!(["succeeded", "failed", "succeeded"]));
    assert_eq!(each(&w.get("/classes/1/").await.is(200), "data"), json!([{"a": 1}, {}, {"a": 1}]));
}

async fn a_dry_run_tries_the_real_thing_and_keeps_nothing(w: World) {
    with_staged_revision(&w).await;
    let analysis = w.analyse(1, requires("a")).await;
    let before = contents(&w).await;
    let activation = of_revision_2(strict(1, analysis["task_id"].clone()));
    for (data, outcomes) in
        [(json!({"a": 1}), ["planned"; 2]), (json!({}), ["rolled_back", "failed"])]
    {
        let mut request = request(activation.clone(), &[data]);
        request["dry_run"] = true.into();
        let results = results(&w, request).await;
        assert_eq!(each(&results, "outcome"), json!(outcomes));
        assert_eq!(
            results[0]["details"],
            json!({"schema_activation": activation, "impact": analysis})
        );
    }
    assert_eq!(contents(&w).await, before);
    w.activate(1, 2, strict(1, analysis["task_id"].clone())).await.is(200);
}

async fn given_timestamps_never_date_evidence(w: World) {
    let mut request = request(Value::Null, &[json!({"a": 1})]);
    request["graph"]["objects"][0]["timestamps"] =
        json!({"created_at": "2001-01-01T02:00:00+02:00", "updated_at": "2002-01-01T00:00:00Z"});
    results(&w, request.clone()).await;
    has(&w.get("/classes/1/1").await.is(200), json!({"created_at": "2001-01-01T00:00:00Z"}));
    has(&w.standings(1).await, json!([{"evidence": {"validated_at": START}}]));
    request["graph"]["objects"][0]["timestamps"]["validated_at"] = START.into();
    w.post("/imports", request).await.refuses(400, "validated_at");
}

async fn a_replay_changes_nothing(w: World) {
    with_staged_revision(&w).await;
    let send = async |objects: &[Value]| {
        let body = request(of_revision_2(pending(1)), objects).to_string();
        w.raw("POST", "/imports", &[("Idempotency-Key", "once")], body.into()).await
    };
    let objects = [json!({"a": 1})];
    let (first, second) = tokio::join!(send(&objects), send(&objects));
    let first = first.is(202);
    has(&first, json!({"status": "complete", "progress": {"success_items": 2}}));
    assert_eq!(second.is(202), first);
    let before = contents(&w).await;
    assert_eq!(send(&objects).await.is(202), first);
    send(&[]).await.refuses(409, "a different import");
    assert_eq!(contents(&w).await, before);
}
