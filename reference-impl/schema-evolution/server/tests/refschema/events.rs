//! Events, and that they commit with the change that they describe.

use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    each_step_of_a_schema_change_is_audited,
    validation_events_hold_fixed_categories_only,
    a_failure_at_any_call_leaves_no_part_of_a_change,
);

async fn of_type(w: &World, entity: &str) -> Value {
    w.events().await.into_iter().filter(|event| event["entity_type"] == entity).collect()
}

async fn each_step_of_a_schema_change_is_audited(w: World) {
    w.class("c", Value::Null, &[json!({})]).await;
    let task = w.queue(1, w.stage(1, requires("a")).await).await;
    w.delete(&format!("/classes/1/schema/tasks/{task}")).await.is(200);
    w.delete("/classes/1/schema/revisions/2").await.is(200);
    let activation = w.force(1, requires("b")).await;
    w.delete("/classes/1").await.is(204);
    let events = of_type(&w, "class_schema").await;
    let actions = ["staged", "queued", "cancelled", "abandoned", "staged", "activated", "deleted"];
    assert_eq!(each(&events, "action"), json!(actions));
    let audit = json!({
        "previous": {"class_id": 1, "revision": 1}, "schema": {"class_id": 1, "revision": 3},
        "policy": "allow_pending", "object_effect": "pending", "task_id": activation["task_id"],
        "dependent_rebuild_task_id": null,
    });
    has(&events[5], json!({"actor_id": 1, "occurred_at": START, "metadata": audit}));
    let of_task = w.get(&format!("/tasks/{task}/events")).await.is(200);
    assert_eq!(each(&of_task, "task_id"), json!([task, task, task, task]));
}

async fn validation_events_hold_fixed_categories_only(w: World) {
    w.class("c", Value::Null, &[json!({"needed": "SECRET"}), json!({"SECRET": 1})]).await;
    w.analyse(1, requires("needed")).await;
    for schema in [requires("needed"), Value::Null] {
        w.force(1, schema).await;
        w.drain().await;
    }
    let event = |object: i64, action: &str, revision: i64, category: &str, changed: bool| {
        let audit = json!({
            "schema": {"revision": revision}, "object_revision": 1, "category": category,
            "advisory": !changed, "compliance_changed": changed,
        });
        json!({"entity_id": object, "action": action, "actor_id": 1, "metadata": audit})
    };
    let expected = json!([
        event(2, "failed", 2, "schema_mismatch", false),
        event(1, "succeeded", 2, "valid", true),
        event(2, "failed", 2, "schema_mismatch", true),
        event(1, "updated", 3, "not_required", true),
        event(2, "updated", 3, "not_required", true),
    ]);
    has(&of_type(&w, "object_validation").await, expected);
    let log = json!(w.events().await).to_string();
    assert!(!log.contains("SECRET") && !log.contains("needed"));
}

/// Fails the first storage call of `change`, then the second, and so on until it gets through.
async fn is_all_or_nothing(w: &World, mut change: impl AsyncFnMut() -> bool) {
    let everything = async || {
        let mut all = vec![json!(w.events().await), w.state(1).await, w.standings(1).await];
        for path in
            ["/classes/1/", "/classes/1/schema/history", "/tasks", "/classes/1/schema/tasks/1"]
        {
            all.push(w.get(path).await.is(200));
        }
        all
    };
    let before = everything().await;
    for calls in 0.. {
        w.spy.fail_after(Some(calls));
        let is_done = change().await;
        w.spy.fail_after(None);
        if is_done {
            assert!(calls > 3 && everything().await[0] != before[0]);
            return;
        }
        assert_eq!(everything().await, before, "after {calls} calls");
    }
}

async fn a_failure_at_any_call_leaves_no_part_of_a_change(w: World) {
    w.class("c", Value::Null, &[json!({"a": 1}), json!({})]).await;
    w.queue(1, w.stage(1, requires("a")).await).await;
    let succeeds = |reply: Reply| match reply.status {
        503 => false,
        status => status < 300 || panic!("{}", reply.text),
    };
    let mut analysis = w.claim().await;
    is_all_or_nothing(&w, async || w.engine.advance(&mut analysis).await.is_ok()).await;
    is_all_or_nothing(&w, async || succeeds(w.activate(1, 2, pending(1)).await)).await;
    let mut revalidation = w.claim().await;
    is_all_or_nothing(&w, async || w.engine.advance(&mut revalidation).await.is_ok()).await;
    let repair = json!({"data": {"a": 2}});
    is_all_or_nothing(&w, async || succeeds(w.patch("/classes/1/2", repair.clone()).await)).await;
    let import = json!({"graph": {"objects": [{"name": "n", "class_key": {"name": "c"}, "data": {"a": 3}}]}});
    is_all_or_nothing(&w, async || succeeds(w.post("/imports", import.clone()).await)).await;
    has(&w.state(1).await["counts"], json!({"valid": 3}));
}
