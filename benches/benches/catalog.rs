//! Every job on both logs at three sizes, in memory, and the speed of the suite.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use criterion::{
    BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use futures::executor::block_on;
use refcat_delta::DeltaLog;
use stocktake_benches::{Job, LOGS, Stock};
use stocktake_suite::catalog::{CatalogSuite, Reference};
use stocktake_suite::harness::Search;

/// As in `refcat` and `stocktake`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A catalog is replaced after this many runs, so that its history stays short.
const RUNS_MAX: u32 = 50;
const SCENARIOS: u64 = 50;

fn operations(criterion: &mut Criterion) {
    for (log, products) in LOGS.into_iter().flat_map(|log| [70, 7000, 70_000].map(|n| (log, n))) {
        let stock = LazyCell::new(|| Stock::new(log, products).expect("stocking fails"));
        let mut group = criterion.benchmark_group(log.as_str());
        group.sampling_mode(SamplingMode::Flat);
        for job in Job::all().into_iter().filter(|job| job.products() <= products) {
            let (mut kept, mut runs) = (None, 0);
            let mut run = || {
                let mut bench = kept.take().unwrap_or_else(|| {
                    if runs == 0 && !matches!(job, Job::SealPhase(_)) {
                        println!(
                            "{log}/{job}/{products}: {:?}",
                            stock.count(job).expect("it fails")
                        );
                    }
                    stock.bench()
                });
                let sample = block_on(bench.run(job)).expect("the job fails");
                runs += 1;
                kept = (bench.has_room(job) && runs % RUNS_MAX != 0).then_some(bench);
                sample.wall
            };
            group.bench_function(BenchmarkId::new(job.to_string(), products), |bencher| {
                bencher.iter_custom(|count| (0..count).map(|_| run()).sum());
            });
        }
    }
}

fn suite(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("suite");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(SCENARIOS));
    let search = Search { cases: SCENARIOS, fixed_cases_max: 0, threads: 1, ..Search::default() };
    let delta = Reference::on_log("delta", Arc::new(DeltaLog::SMALL));
    for (name, backend) in [("root-and-leaf", Reference::default()), ("delta", delta)] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let report = search.run(&CatalogSuite::new(&backend), &|_| {});
                assert_eq!(report.ok().map(|report| report.scenarios), Some(SCENARIOS));
            });
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500));
    targets = operations, suite
}
criterion_main!(benches);
