//! Evidence, and the status that is derived from it.

use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    each_kind_of_write_records_evidence,
    a_refused_write_keeps_the_object,
    revalidation_settles_pending_objects_and_rewrites_none,
    an_invalid_object_is_readable_and_must_be_repaired_to_be_written,
    switching_validation_off_takes_effect_at_once,
    an_object_over_budget_stays_pending,
    pages_are_bounded_and_filtered,
    data_comes_back_as_it_was_written,
);

async fn each_kind_of_write_records_evidence(w: World) {
    w.class("c", requires("a"), &[]).await;
    w.class("free", Value::Null, &[]).await;
    let is_valid_at = async |revision: i64| {
        let evidence = json!({
            "schema": {"class_id": 1, "revision": 1}, "object_revision": revision, "valid": true,
            "validated_at": START,
        });
        has(&w.standings(1).await, json!([{"status": "valid", "evidence": evidence}]));
    };
    w.post("/classes/1/", json!({"name": "o", "data": {"a": 1}})).await.is(201);
    is_valid_at(1).await;
    w.patch("/classes/1/1", json!({"data": {"a": 2}})).await.is(200);
    is_valid_at(2).await;
    w.patch("/classes/1/1/data", json!([{"op": "add", "path": "/b", "value": 3}])).await.is(200);
    is_valid_at(3).await;
    w.patch("/classes/1/1", json!({"description": "only a label"})).await.is(200);
    is_valid_at(4).await;
    w.patch("/classes/1/1", json!({"class_id": 2})).await.is(200);
    has(&w.standings(2).await, json!([{"status": "not_required", "evidence": null}]));
    w.patch("/classes/2/1", json!({"class_id": 1})).await.is(200);
    is_valid_at(6).await;
}

async fn a_refused_write_keeps_the_object(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1}), json!({"a": 2})]).await;
    w.class("other", requires("b"), &[]).await;
    let all = async || (w.get("/classes/1/").await.is(200), w.state(1).await, w.events().await);
    let before = all().await;
    w.post("/classes/1/", json!({"name": "new", "data": {}}))
        .await
        .refuses(400, "\"a\" is missing");
    w.patch("/classes/1/1", json!({"data": null, "name": "o2"})).await.refuses(409, "in use");
    w.patch("/classes/1/1", json!({"data": {}})).await.refuses(400, "revision 1");
    w.patch("/classes/1/1/data", json!([{"op": "remove", "path": "/a"}])).await.is(400);
    w.patch("/classes/1/1/data", json!([{"op": "remove", "path": "/z"}])).await.is(409);
    w.patch("/classes/1/1", json!({"class_id": 2})).await.refuses(400, "\"b\" is missing");
    w.patch("/classes/1/1", json!({"data": vec![0; 16_384]})).await.refuses(413, "object_nodes");
    assert_eq!(all().await, before);
}

async fn revalidation_settles_pending_objects_and_rewrites_none(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1, "b": 1}), json!({"a": 1})]).await;
    let objects = w.get("/classes/1/").await.is(200);
    let epoch = w.state(1).await["object_epoch"].take();
    let task = number(&w.force(1, requires("b")).await["task_id"]);
    has(&w.state(1).await["counts"], json!({"valid": 0, "invalid": 0, "pending": 2}));
    has(
        &w.standings(1).await[0],
        json!({"status": "pending", "evidence": {"schema": {"revision": 1}}}),
    );
    w.wait_seconds(5);
    w.drain().await;
    has(
        &w.state(1).await,
        json!({"object_epoch": epoch, "counts": {"valid": 1, "invalid": 1, "pending": 0}}),
    );
    has(
        &w.standings(1).await[1],
        json!({"status": "invalid", "evidence": {"validated_at": "2027-01-15T08:00:05.123456Z"}}),
    );
    has(
        &w.work(1, task).await,
        json!({"kind": "revalidation", "invalid_samples": [2], "impact": null, "readiness": null}),
    );
    assert_eq!(w.get("/classes/1/").await.is(200), objects);
}

async fn an_invalid_object_is_readable_and_must_be_repaired_to_be_written(w: World) {
    w.class("c", Value::Null, &[json!({})]).await;
    w.force(1, requires("a")).await;
    w.drain().await;
    w.get("/classes/1/1").await.is(200);
    w.patch("/classes/1/1", json!({"name": "renamed"})).await.is(400);
    w.patch("/classes/1/1", json!({"data": {"a": 1}})).await.is(200);
    has(&w.standings(1).await, json!([{"status": "valid"}]));
}

async fn switching_validation_off_takes_effect_at_once(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    w.force(1, Value::Null).await;
    has(&w.state(1).await["counts"], json!({"valid": 0, "pending": 0, "not_required": 1}));
    has(&w.standings(1).await, json!([{"status": "not_required"}]));
    w.post("/classes/1/", json!({"name": "free", "data": {}})).await.is(201);
}

async fn an_object_over_budget_stays_pending(w: World) {
    w.class("c", Value::Null, &[json!({"a": "x".repeat(200)}), json!({"a": 1})]).await;
    let small = w.with_budgets(|budgets| budgets.object_bytes = 100);
    let task = number(&small.force(1, requires("a")).await["task_id"]);
    small.drain().await;
    has(&w.work(1, task).await, json!({"status": "complete", "uninspectable": 1, "valid": 1}));
    assert_eq!(each(&w.standings(1).await, "status"), json!(["pending", "valid"]));
    w.request(1, 2, "revalidate").await.is(202);
    w.drain().await;
    assert_eq!(each(&w.standings(1).await, "status"), json!(["valid", "valid"]));
}

async fn pages_are_bounded_and_filtered(w: World) {
    let objects: Vec<_> =
        (1..=60).map(|n| if n % 20 == 0 { json!({}) } else { json!({"a": n}) }).collect();
    w.class("c", Value::Null, &objects).await;
    w.force(1, requires("a")).await;
    w.drain().await;
    let page = async |query: &str| w.get(&format!("/classes/1/schema/objects?{query}")).await;
    has(&page("").await.is(200), json!({"next_after": 50, "items": vec![json!({}); 50]}));
    has(
        &page("status=invalid").await.is(200),
        json!({"next_after": 50, "items": [{"object_id": 20}, {"object_id": 40}]}),
    );
    has(
        &page("status=invalid&after=50&limit=100").await.is(200),
        json!({"next_after": null, "items": [{"object_id": 60}]}),
    );
    for query in ["limit=0", "limit=101", "after=-1", "limit=many", "status=broken"] {
        page(query).await.is(400);
    }
}

async fn data_comes_back_as_it_was_written(w: World) {
    w.class("c", json!({"type": "object"}), &[]).await;
    let data = r#"{"z":1.50,"a":123456789012345678901234567890,"nul":"\u0000","é":"'; --"}"#;
    w.raw("POST", "/classes/1/", &[], format!(r#"{{"name":"o","data":{data}}}"#).into())
        .await
        .is(201);
    assert!(w.get("/classes/1/1").await.text.contains(data));
    w.patch("/classes/1/1/data", json!([{"op": "remove", "path": "/z"}]))
        .await
        .refuses(400, "round");
}
