//! Documents inspected per second, without storage: parsed, measured and validated, or refused
//! for their size.

#![allow(clippy::unwrap_used)]

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use refschema_engine::schema::{Compiled, Document};
use refschema_engine::{Budgets, ErrorKind, Json, Result};
use serde_json::json;

const KIB: usize = 1024;

fn group(
    criterion: &mut Criterion,
    name: &str,
    sizes_kib: [usize; 3],
    expected: Result<bool, ErrorKind>,
) {
    let budgets = Budgets::default();
    let schema = json!({
        "type": "object",
        "required": ["payload", "samples"],
        "properties": {
            "payload": {"type": "string"},
            "samples": {"type": "array", "items": {"type": "integer", "minimum": 0}},
        },
    });
    let schema = Compiled::new(&Json::from(&schema), &budgets).unwrap();
    let inspect = |data: &Json| schema.accepts(&Document::admit(data, &budgets)?);

    let mut group = criterion.benchmark_group(name);
    for size in sizes_kib {
        let data = json!({"payload": "x".repeat(size * KIB), "samples": Vec::from_iter(0..128)});
        let count = budgets.batch_rows.min(budgets.batch_bytes / data.to_string().len());
        let batch: Vec<_> = (0..count).map(|_| Json::from(&data)).collect();
        assert_eq!(inspect(&batch[0]).map_err(|error| error.kind), expected);
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::from_parameter(format!("{size} KiB")), |bencher| {
            bencher
                .iter(|| batch.iter().for_each(|data| drop(black_box(inspect(black_box(data))))));
        });
    }
    group.finish();
}

fn payloads(criterion: &mut Criterion) {
    group(criterion, "accepted", [16, 256, 1024], Ok(true));
    group(criterion, "rejected", [2048, 3072, 4096], Err(ErrorKind::OverBudget));
}

criterion_group!(benches, payloads);
criterion_main!(benches);
