//! Leases, checkpoints, cancellation and failure.

use futures::future::join_all;
use refschema_engine::{Advance, Id};
use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    running_work_is_shared_and_finished_work_is_not,
    a_task_is_taken_over_at_its_cursor_once_the_lease_ends,
    each_batch_renews_the_lease,
    a_batch_cannot_commit_twice,
    racing_workers_share_no_task,
    an_object_written_between_inspection_and_commit_is_stale,
    cancellation_keeps_what_was_committed_and_admits_no_more,
    a_superseded_revalidation_publishes_nothing,
    an_analysis_outlasts_its_baseline_without_proving_anything,
    an_error_or_a_shutdown_fails_the_task_and_keeps_its_findings,
    deleting_a_class_cancels_its_work,
);

/// Six objects that all fail, two to a batch, with an analysis queued.
async fn queued(w: World) -> (World, Id) {
    let w = w.with_budgets(|budgets| budgets.batch_rows = 2);
    w.class("c", Value::Null, &vec![json!({}); 6]).await;
    let task = w.queue(1, w.stage(1, requires("a")).await).await;
    (w, task)
}

async fn stands_at(w: &World, task: Id, status: &str, examined: i64) {
    let work = w.work(1, task).await;
    has(
        &work,
        json!({"status": status, "cursor": examined, "examined": examined, "invalid": examined}),
    );
    assert_eq!(each(&work["impact"]["findings"], "object_id"), json!(Vec::from_iter(1..=examined)));
    has(
        &w.get(&format!("/tasks/{task}")).await.is(200),
        json!({"status": status, "kind": "schema_validation"}),
    );
}

async fn running_work_is_shared_and_finished_work_is_not(w: World) {
    let (w, task) = queued(w).await;
    assert_eq!(join_all([w.queue(1, 2), w.queue(1, 2)]).await, [task; 2]);
    let other_revision = w.queue(1, 1).await;
    let other_kind = number(&w.request(1, 1, "revalidate").await.is(202)["task_id"]);
    assert!(task < other_revision && other_revision < other_kind);
    w.drain().await;
    let after_completion = w.queue(1, 2).await;
    w.delete(&format!("/classes/1/schema/tasks/{after_completion}")).await.is(200);
    let after_cancellation = w.queue(1, 2).await;
    assert!(other_kind < after_completion && after_completion < after_cancellation);
    w.drain().await;
    stands_at(&w, after_cancellation, "complete", 6).await;
}

async fn a_task_is_taken_over_at_its_cursor_once_the_lease_ends(w: World) {
    let (w, task) = queued(w).await;
    has(&w.get("/metrics").await.is(200), json!({"waiting": 1, "leased": 0}));
    let mut first = w.claim().await;
    assert_eq!(w.advance(&mut first).await, Advance::More);
    w.wait_seconds(59);
    assert!(w.engine.claim().await.unwrap().is_none());
    w.wait_seconds(1);
    let events = w.events().await;
    assert_eq!(w.advance(&mut first).await, Advance::Lost, "an expired claim");
    assert_eq!(w.events().await, events);
    let mut second = w.claim().await;
    assert_eq!(w.advance(&mut first).await, Advance::Lost, "a replaced claim");
    w.engine.fail(&first, "too late").await.unwrap();
    stands_at(&w, task, "running", 2).await;
    while w.advance(&mut second).await == Advance::More {}
    stands_at(&w, task, "complete", 6).await;
    has(&w.get("/metrics").await.is(200), json!({"waiting": 0, "recoveries": 1}));
}

async fn each_batch_renews_the_lease(w: World) {
    let (w, task) = queued(w).await;
    let mut claim = w.claim().await;
    for expected in [Advance::More, Advance::More, Advance::Complete] {
        let batch = w.engine.inspect(&claim).await.unwrap();
        w.wait_seconds(50);
        assert_eq!(w.engine.commit(&mut claim, batch).await.unwrap(), expected);
    }
    has(&w.work(1, task).await, json!({"batches": 3, "elapsed_millis": 150_000}));
}

async fn a_batch_cannot_commit_twice(w: World) {
    let (w, task) = queued(w).await;
    let mut claim = w.claim().await;
    let copy = w.engine.inspect(&claim).await.unwrap();
    assert_eq!(w.advance(&mut claim).await, Advance::More);
    assert_eq!(w.engine.commit(&mut claim, copy).await.unwrap(), Advance::Lost);
    stands_at(&w, task, "running", 2).await;
}

async fn racing_workers_share_no_task(w: World) {
    let (w, task) = queued(w).await;
    let claims = join_all((0..8).map(|_| w.engine.claim())).await;
    let won: Vec<_> = claims.into_iter().filter_map(|claim| claim.unwrap()).collect();
    assert_eq!(Vec::from_iter(won.iter().map(|claim| claim.task_id())), [task]);
}

async fn an_object_written_between_inspection_and_commit_is_stale(w: World) {
    w.class("c", Value::Null, &vec![json!({}); 3]).await;
    let revalidation = number(&w.force(1, requires("a")).await["task_id"]);
    let analysis = w.queue(1, 2).await;
    let mut claims = [w.claim().await, w.claim().await];
    let batches = join_all(claims.iter().map(|claim| w.engine.inspect(claim))).await;
    w.patch("/classes/1/1", json!({"data": {"a": 1}})).await.is(200);
    w.delete("/classes/1/2").await.is(204);
    for (claim, batch) in claims.iter_mut().zip(batches) {
        assert_eq!(w.engine.commit(claim, batch.unwrap()).await.unwrap(), Advance::Complete);
    }
    has(&w.work(1, revalidation).await, json!({"examined": 3, "stale": 2, "invalid": 1}));
    assert_eq!(each(&w.standings(1).await, "status"), json!(["valid", "invalid"]));
    let impact = json!({"counts": {"uninspectable": 2}, "findings": [{"object_id": 3}]});
    has(
        &w.work(1, analysis).await,
        json!({"stale": 2, "readiness": "inconclusive", "impact": impact}),
    );
}

async fn cancellation_keeps_what_was_committed_and_admits_no_more(w: World) {
    let (w, task) = queued(w).await;
    let (mut claim, path) = (w.claim().await, format!("/classes/1/schema/tasks/{task}"));
    assert_eq!(w.advance(&mut claim).await, Advance::More);
    let batch = w.engine.inspect(&claim).await.unwrap();
    has(
        &w.delete(&path).await.is(200),
        json!({"status": "cancelled", "readiness": "inconclusive"}),
    );
    assert_eq!(w.engine.commit(&mut claim, batch).await.unwrap(), Advance::Lost);
    w.wait_seconds(60);
    w.drain().await;
    stands_at(&w, task, "cancelled", 2).await;
    w.delete(&path).await.is(200);
    let complete = w.analyse(1, requires("a")).await["task_id"].take();
    w.delete(&format!("/classes/1/schema/tasks/{complete}")).await.refuses(409, "already complete");
}

async fn a_superseded_revalidation_publishes_nothing(w: World) {
    w.class("c", Value::Null, &[json!({"a": 1})]).await;
    let task = number(&w.force(1, requires("a")).await["task_id"]);
    let mut claim = w.claim().await;
    let batch = w.engine.inspect(&claim).await.unwrap();
    w.force(1, requires("b")).await;
    assert_eq!(w.engine.commit(&mut claim, batch).await.unwrap(), Advance::Superseded);
    has(&w.work(1, task).await, json!({"status": "superseded", "examined": 0}));
    has(&w.standings(1).await, json!([{"status": "pending", "evidence": null}]));
}

async fn an_analysis_outlasts_its_baseline_without_proving_anything(w: World) {
    let (w, task) = queued(w).await;
    w.force(1, requires("b")).await;
    w.drain().await;
    stands_at(&w, task, "complete", 6).await;
    let impact = json!({"baseline": {"revision": 1}, "counts": {"newly_invalid": 6}});
    has(&w.work(1, task).await, json!({"readiness": "inconclusive", "impact": impact}));
}

async fn an_error_or_a_shutdown_fails_the_task_and_keeps_its_findings(w: World) {
    let (w, task) = queued(w).await;
    let batches = parking_lot::Mutex::new(0);
    let is_second_batch = || {
        *batches.lock() += 1;
        *batches.lock() % 2 == 0
    };
    assert!(w.engine.run_next(is_second_batch).await.unwrap());
    stands_at(&w, task, "failed", 2).await;

    let retry = w.queue(1, 2).await;
    let break_storage = || {
        w.spy.fail_after(is_second_batch().then_some(0));
        false
    };
    assert!(w.engine.run_next(break_storage).await.is_err());
    stands_at(&w, retry, "failed", 2).await;
    has(&w.get("/metrics").await.is(200), json!({"failed": 2}));
}

async fn deleting_a_class_cancels_its_work(w: World) {
    let (w, held) = queued(w).await;
    let (mut claim, waiting) = (w.claim().await, w.queue(1, 1).await);
    let batch = w.engine.inspect(&claim).await.unwrap();
    w.delete("/classes/1").await.is(204);
    assert_eq!(w.engine.commit(&mut claim, batch).await.unwrap(), Advance::Lost);
    let tasks =
        json!([{"id": held, "status": "cancelled"}, {"id": waiting, "status": "cancelled"}]);
    has(&w.get("/tasks").await.is(200), tasks);
}
