//! The proof that strict activation demands, and what an activation queues.

use futures::future::{join, join_all};
use refschema_engine::Advance;
use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    a_class_with_objects_needs_a_compatible_analysis,
    every_change_to_the_population_voids_the_proof,
    a_write_to_a_row_already_scanned_voids_the_proof,
    a_proof_serves_one_revision_over_one_baseline,
    of_simultaneous_activations_one_wins,
    an_activation_and_a_write_that_breaks_it_never_both_succeed,
    computed_fields_are_outdated_at_once_and_rebuilt_behind_a_fence,
);

async fn a_class_with_objects_needs_a_compatible_analysis(w: World) {
    w.class("c", Value::Null, &[json!({"a": 1}), json!({})]).await;
    let task = w.queue(1, w.stage(1, requires("a")).await).await;
    w.activate(1, 2, strict(1, ())).await.refuses(409, "impact_task_id");
    w.activate(1, 2, strict(1, task)).await.refuses(409, "not complete");
    w.drain().await;
    w.activate(1, 2, strict(1, task)).await.refuses(409, "some objects fail");
    w.patch("/classes/1/2", json!({"data": {"a": 2}})).await.is(200);
    let proof = w.analyse(1, requires("a")).await["task_id"].take();
    w.activate(1, 2, strict(7, proof.clone())).await.refuses(409, "revision 1 is active, not 7");
    let done = w.activate(1, 2, strict(1, proof)).await.is(200);
    has(
        &done,
        json!({"active": {"activation_policy": "reject_incompatible"}, "dependent_rebuild_task_id": null}),
    );
    has(
        &w.work(1, number(&done["task_id"])).await,
        json!({"kind": "revalidation", "status": "running"}),
    );
}

async fn every_change_to_the_population_voids_the_proof(w: World) {
    w.class("c", Value::Null, &vec![json!({"a": 1}); 3]).await;
    w.class("other", Value::Null, &[json!({"a": 1})]).await;
    for (method, path, body) in [
        ("POST", "/classes/1/", json!({"name": "new", "data": {"a": 1}})),
        ("PATCH", "/classes/1/1", json!({"description": "a label"})),
        ("PATCH", "/classes/1/1/data", json!([{"op": "add", "path": "/b", "value": 1}])),
        ("DELETE", "/classes/1/1", Value::Null),
        ("PATCH", "/classes/1/2", json!({"class_id": 2})),
        ("PATCH", "/classes/2/4", json!({"class_id": 1})),
    ] {
        let analysis = w.analyse(1, requires("a")).await;
        has(&analysis, json!({"readiness": "compatible"}));
        assert!(w.send(method, path, body).await.status < 300);
        let task = number(&analysis["task_id"]);
        has(&w.work(1, task).await, json!({"readiness": "inconclusive"}));
        w.activate(1, 2, strict(1, task)).await.refuses(409, "objects have changed");
    }
    let proof = w.analyse(1, requires("a")).await["task_id"].take();
    w.post("/classes/2/", json!({"name": "elsewhere", "data": {}})).await.is(201);
    w.activate(1, 2, strict(1, proof)).await.is(200);
}

async fn a_write_to_a_row_already_scanned_voids_the_proof(w: World) {
    let w = w.with_budgets(|budgets| budgets.batch_rows = 1);
    w.class("c", Value::Null, &vec![json!({"a": 1}); 2]).await;
    let task = w.queue(1, w.stage(1, requires("a")).await).await;
    let mut claim = w.claim().await;
    assert_eq!(w.advance(&mut claim).await, Advance::More);
    w.patch("/classes/1/1", json!({"data": {}})).await.is(200);
    assert_eq!(w.advance(&mut claim).await, Advance::Complete);
    has(&w.work(1, task).await, json!({"valid": 2, "stale": 0, "readiness": "inconclusive"}));
    w.activate(1, 2, strict(1, task)).await.is(409);
}

async fn a_proof_serves_one_revision_over_one_baseline(w: World) {
    w.class("c", Value::Null, &[json!({"a": 1, "b": 1})]).await;
    w.class("twin", Value::Null, &[json!({})]).await;
    w.stage(2, requires("a")).await;
    let of_2 = number(&w.analyse(1, requires("a")).await["task_id"]);
    let of_3 = number(&w.analyse(1, requires("b")).await["task_id"]);
    w.activate(2, 2, strict(1, of_2)).await.refuses(409, "not an impact analysis of this");
    w.activate(1, 3, strict(1, of_2)).await.refuses(409, "not an impact analysis of this");
    w.get(&format!("/classes/2/schema/tasks/{of_2}")).await.is(404);
    w.activate(1, 2, strict(1, of_2)).await.is(200);
    has(
        &w.work(1, of_3).await,
        json!({"readiness": "inconclusive", "current_active_schema": {"revision": 2}}),
    );
    w.activate(1, 3, strict(2, of_3)).await.refuses(409, "another revision has been activated");
}

async fn of_simultaneous_activations_one_wins(w: World) {
    w.class("c", Value::Null, &[json!({})]).await;
    let names: Vec<_> = (0..8).map(|n| format!("p{n}")).collect();
    let mut staged = join_all(names.iter().map(|name| w.stage(1, requires(name)))).await;
    let replies =
        join_all(staged.iter().map(|&revision| w.activate(1, revision, pending(1)))).await;
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|reply| reply.refuses(409, "is active, not 1"));
    assert_eq!(w.state(1).await["active"], won[0].json["active"]);
    staged.sort_unstable();
    assert_eq!(staged, Vec::from_iter(2..10));
}

async fn an_activation_and_a_write_that_breaks_it_never_both_succeed(w: World) {
    for round in 0..12 {
        let class = w.class(&format!("c{round}"), Value::Null, &[json!({"a": 1})]).await;
        let proof = w.analyse(class, requires("a")).await["task_id"].take();
        let path = format!("/classes/{class}/");
        let write = w.post(&path, json!({"name": "bad", "data": {}}));
        let activation = w.activate(class, 2, strict(1, proof));
        let statuses = match round % 2 {
            0 => join(write, activation).await,
            _ => join(activation, write).await,
        };
        let mut statuses = [statuses.0.status, statuses.1.status];
        statuses.sort_unstable();
        assert!(matches!(statuses, [200, 400] | [201, 409]), "{statuses:?}");
    }
}

async fn computed_fields_are_outdated_at_once_and_rebuilt_behind_a_fence(w: World) {
    let tier = |default: i64| json!({"properties": {"tier": {"default": default}}});
    w.class("c", tier(1), &[]).await;
    let fields = json!({"computed_fields": [{"name": "level", "pointer": "/tier"}]});
    w.patch("/classes/1", fields).await.is(200);
    w.post("/classes/1/", json!({"name": "o", "data": {}})).await.is(201);
    w.drain().await;
    let computed = async || w.get("/classes/1/1/computed").await.is(200);
    has(&computed().await, json!({"pending": false, "values": {"level": 1}}));

    let overtaken = w.force(1, tier(2)).await["dependent_rebuild_task_id"].take();
    has(&computed().await, json!({"pending": true, "values": null}));
    assert_eq!(w.advance(&mut w.claim().await).await, Advance::Complete);
    let mut rebuild = w.claim().await;
    let batch = w.engine.inspect(&rebuild).await.unwrap();
    w.force(1, tier(3)).await;
    w.drain().await;
    assert_eq!(w.engine.commit(&mut rebuild, batch).await.unwrap(), Advance::Superseded);
    has(&w.get(&format!("/tasks/{overtaken}")).await.is(200), json!({"status": "superseded"}));
    has(&computed().await, json!({"pending": false, "values": {"level": 3}}));
    has(&w.get("/metrics").await.is(200), json!({"rebuilds_queued_by_activation": 2}));
    has(&w.post("/classes/1/schema/rebuild", json!({})).await.is(202), json!({"cause": "request"}));
}
