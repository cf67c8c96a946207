//! Backups, and the checks that precede a restore.

use refschema_engine::Advance;
use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    a_restore_brings_back_schemas_evidence_and_history,
    a_restore_drops_work_and_queues_revalidation,
    a_backup_that_contradicts_itself_is_refused_before_anything_changes,
    a_backup_moves_between_adapters,
);

/// Revisions of every status, and objects of every standing.
async fn populate(w: &World) {
    w.class("c", requires("a"), &[json!({"a": 1, "b": 1}), json!({"a": 1}), json!({"a": 1})]).await;
    w.stage(1, requires("abandoned")).await;
    w.delete("/classes/1/schema/revisions/2").await.is(200);
    w.force(1, requires("b")).await;
    let pairs = w.with_budgets(|budgets| budgets.batch_rows = 2);
    assert_eq!(pairs.advance(&mut pairs.claim().await).await, Advance::More);
    w.stage(1, requires("staged")).await;
    w.class("free", Value::Null, &[json!(1.5)]).await;
    w.class("deleted", requires("gone"), &[]).await;
    w.delete("/classes/3").await.is(204);
}

async fn restore(w: &World, backup: Value) {
    let staged = w.post("/restores", backup).await.is(201);
    let path = format!("/restores/{}/confirm", staged["id"]);
    w.post(&path, json!({"sha256": "another"})).await.refuses(409, "sha256");
    w.post(&path, json!({"sha256": staged["sha256"]})).await.is(200);
    w.post(&path, json!({"sha256": staged["sha256"]})).await.refuses(409, "already complete");
}

/// A restore raises each epoch.
fn without_epochs(mut backup: Value) -> Value {
    let states = backup["class_schema_state"].as_array_mut().unwrap();
    states.iter_mut().for_each(|state| state["object_epoch"] = Value::Null);
    backup
}

async fn a_restore_brings_back_schemas_evidence_and_history(w: World) {
    populate(&w).await;
    let backup = w.backup().await;
    has(&backup, json!({"backup_version": 6, "object_schema_evidence": [{}, {}, {}]}));
    w.delete("/collections/1").await.is(204);
    restore(&w, backup.clone()).await;
    assert_eq!(without_epochs(w.backup().await), without_epochs(backup));
    assert_eq!(each(&w.standings(1).await, "status"), json!(["valid", "invalid", "pending"]));
    has(
        &w.get("/classes/3/schema/history").await.is(200)[0]["snapshot"],
        policy(&requires("gone")),
    );

    let task = w.post("/backups", json!({"include_history": false})).await.is(202);
    let bare = w.get(&format!("/backups/{}/output", task["id"])).await.is(200);
    has(&bare, json!({"class_schema_history": null}));
    restore(&w, bare).await;
    w.with_budgets(|budgets| budgets.backup_bytes = 999).post("/backups", json!({})).await.is(413);
}

async fn a_restore_drops_work_and_queues_revalidation(w: World) {
    populate(&w).await;
    let proof = number(&w.analyse(2, json!({})).await["task_id"]);
    let link = json!({"object_url_template": "https://example.org/{object_id}"});
    w.post(&format!("/classes/2/schema/tasks/{proof}/report"), link).await.is(200);
    w.queue(1, 4).await;
    let (mut leased, user) = (w.claim().await, w.user("user", json!([])).await);
    restore(&w, w.backup().await).await;

    assert_eq!(w.advance(&mut leased).await, Advance::Lost);
    w.activate(2, 2, strict(1, proof)).await.is(409);
    w.get(&format!("/classes/2/schema/tasks/{proof}/report")).await.is(404);
    user.get("/classes").await.is(401);
    let tasks = w.get("/tasks").await.is(200);
    has(
        &tasks,
        json!([{"kind": "restore"}, {"class_id": 1, "cause": "restore", "status": "running"}]),
    );
    let audit = w.events().await.into_iter().find(|event| event["entity_type"] == "restore");
    has(&audit.unwrap()["metadata"], json!({"queued_task_ids": [tasks[1]["id"]]}));
    w.drain().await;
    has(&w.state(1).await["counts"], json!({"valid": 1, "invalid": 2}));
}

async fn a_backup_that_contradicts_itself_is_refused_before_anything_changes(w: World) {
    populate(&w).await;
    let backup = w.backup().await;
    for (pointer, value, because) in [
        ("/backup_version", json!(5), "the release that wrote it"),
        ("/objects/0/class_id", json!(9), "class 9 is referred to"),
        ("/objects/1/id", json!(1), "occurs twice"),
        ("/classes/0/collection_id", json!(9), "collection 9"),
        ("/classes/0/json_schema", json!({}), "does not show its active one"),
        ("/class_schema_state/0/object_count", json!(4), "its state counts"),
        ("/class_schema_state/0/last_revision", json!(9), "lacks a revision"),
        ("/class_schema_revisions/0/status", json!("active"), "cannot be active"),
        ("/class_schema_revisions/3/status", json!("retired"), "cannot be retired"),
        ("/class_schema_revisions/3/json_schema", json!({"$ref": "other.json"}), "in revision 4"),
        ("/object_schema_evidence/0/object_id", json!(9), "evidence for object 9"),
        ("/object_schema_evidence/0/schema_revision", json!(4), "never applied"),
        ("/object_schema_evidence/0/object_revision", json!(2), "never applied"),
        ("/object_schema_evidence/1/valid", json!(true), "does not satisfy"),
        ("/objects/0/data", json!({}), "does not satisfy"),
    ] {
        let mut damaged = backup.clone();
        *damaged.pointer_mut(pointer).unwrap() = value;
        w.post("/restores", damaged).await.refuses(400, because);
    }
    let cut = backup.to_string()[..500].to_owned();
    w.raw("POST", "/restores", &[], cut.into()).await.refuses(400, "not a usable backup");
    assert_eq!(w.backup().await, backup);
}

async fn a_backup_moves_between_adapters(w: World) {
    let source = World::in_memory().await;
    populate(&source).await;
    let backup = source.backup().await;
    restore(&w, backup.clone()).await;
    assert_eq!(without_epochs(w.backup().await), without_epochs(backup));
    // Neither a restored id nor that of a deleted class is given out again.
    assert_eq!(w.class("next", Value::Null, &[json!({})]).await, 4);
    has(&w.standings(4).await, json!([{"object_id": 5}]));
}
