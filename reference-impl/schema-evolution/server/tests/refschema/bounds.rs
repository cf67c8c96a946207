//! What must not grow with the number of objects or findings.

use refschema_engine::storage::Row;
use refschema_engine::{Advance, Budgets, Caller, Detail, Engine};
use serde_json::{Map, Value, json};

use crate::spy::{Seen, rows_put, rows_read};
use crate::world::*;

on_both_adapters!(
    activation_makes_the_same_calls_for_any_population,
    a_batch_takes_two_transactions_and_keeps_to_its_bytes,
    checkpoints_stay_small_over_8192_mismatches_with_one_reason,
    checkpoints_stay_small_over_8192_mismatches_with_256_reasons,
    polling_reads_no_object,
);

fn holds_data(row: &Row) -> bool {
    matches!(row, Row::Object(_) | Row::Tally(_)) || data_bytes(row) > 0
}

fn data_bytes(row: &Row) -> usize {
    let Row::Snapshot(snapshot) = row else { return 0 };
    snapshot.data.as_ref().map_or(0, |data| data.as_str().len())
}

async fn activation_makes_the_same_calls_for_any_population(w: World) {
    let mut costs = Vec::new();
    for objects in [1, 1000] {
        let class =
            w.class(&format!("c{objects}"), Value::Null, &vec![json!({"a": 1}); objects]).await;
        let proof = w.analyse(class, requires("a")).await["task_id"].take();
        let seen =
            w.spy.watch(async { w.activate(class, 2, strict(1, proof)).await.is(200) }).await;
        assert!(!rows_read(&seen).chain(rows_put(&seen)).any(holds_data));
        costs.push((seen.len(), rows_read(&seen).count(), rows_put(&seen).count()));
    }
    assert_eq!(costs[0], costs[1]);
}

async fn a_batch_takes_two_transactions_and_keeps_to_its_bytes(w: World) {
    const KIB: usize = 1024;
    let mut objects = vec![json!("x".repeat(256 * KIB - 2)); 128];
    objects.insert(0, json!("x".repeat(2048 * KIB)));
    w.class("c", Value::Null, &objects).await;
    let task = w.queue(1, w.stage(1, json!({"type": "string"})).await).await;
    let mut claim = w.claim().await;
    for _ in 0..4 {
        let seen = w.spy.watch(w.advance(&mut claim)).await;
        assert_eq!(seen.iter().filter(|seen| matches!(seen, Seen::Begin)).count(), 2);
        assert_eq!(rows_read(&seen).map(data_bytes).sum::<usize>(), 8192 * KIB);
    }
    has(&w.work(1, task).await, json!({"status": "complete", "valid": 128, "uninspectable": 1}));

    let tiny = w.with_budgets(|budgets| budgets.batch_bytes = 1);
    tiny.class("roomy", Value::Null, &objects[1..2]).await;
    has(&tiny.analyse(2, json!({"type": "string"})).await, json!({"valid": 1}));
    assert!(Engine::in_memory(Budgets { batch_rows: 101, ..Budgets::default() }).is_err());
    assert!(Engine::in_memory(Budgets { batch_bytes: 16385 * KIB, ..Budgets::default() }).is_err());
}

async fn checkpoints_stay_small_over_8192_mismatches_with_one_reason(w: World) {
    scan_mismatches(w, 1).await;
}

async fn checkpoints_stay_small_over_8192_mismatches_with_256_reasons(w: World) {
    scan_mismatches(w, 256).await;
}

async fn scan_mismatches(w: World, reasons: usize) {
    let objects: Vec<_> = (0..8192).map(|n| json!({format!("p{}", n % reasons): n})).collect();
    w.class("c", Value::Null, &objects).await;
    let properties: Map<_, _> = (0..reasons).map(|n| (format!("p{n}"), false.into())).collect();
    let task = w.queue(1, w.stage(1, json!({"properties": properties})).await).await;
    let mut claim = w.claim().await;
    let seen = w.spy.watch(async { while w.advance(&mut claim).await == Advance::More {} }).await;

    let size = |row: &Row| match row {
        Row::Task(task) => Some(serde_json::to_string(&task.checkpoint).unwrap().len()),
        _ => None,
    };
    let sizes: Vec<_> = rows_put(&seen).filter_map(size).collect();
    let (smallest, largest) = (sizes.iter().min().unwrap(), sizes.iter().max().unwrap());
    println!("checkpoints take {smallest} to {largest} bytes");
    assert!(sizes.len() == 128 && *largest < 1024 && largest - smallest < 32, "{sizes:?}");
    let is_finding = |row: &&Row| matches!(row, Row::StoredFinding(_));
    assert_eq!(rows_put(&seen).filter(is_finding).count(), 8192);
    assert_eq!(rows_read(&seen).filter(is_finding).count(), 0);

    let groups = w.engine.work(&Caller::system(), 1, task).await.unwrap().impact.unwrap().failures;
    assert_eq!(
        Vec::from_iter(groups.iter().map(|g| g.samples.len())),
        vec![8192 / reasons; reasons]
    );
}

async fn polling_reads_no_object(w: World) {
    w.class("c", Value::Null, &vec![json!({}); 10]).await;
    let task = number(&w.analyse(1, requires("a")).await["task_id"]);
    for (detail, findings) in [(Detail::Findings, 10), (Detail::Summary, 0)] {
        let seen = w.spy.watch(w.engine.read_work(&Caller::system(), 1, task, detail)).await;
        assert!(!rows_read(&seen).any(holds_data));
        assert_eq!(rows_read(&seen).count(), 3 + findings);
    }
}
