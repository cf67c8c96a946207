//! The jobs that the benchmarks time and the tests count. `docs/performance.md` has the figures.

mod bench;
mod job;

pub use bench::{Bench, Sample, Stock};
pub use job::{Job, Phase};
use refcat_delta::LogKind;

/// Every job is run on both.
pub const LOGS: [LogKind; 2] = [LogKind::RootAndLeaf, LogKind::Delta];
