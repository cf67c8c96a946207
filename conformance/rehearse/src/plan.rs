//! The morning to rehearse.

use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use object_store::memory::InMemory;
use refcat_catalog::log::{InventoryLog, RootAndLeaf};
use refcat_catalog::{Error, Result};
use stocktake_spec::Instant;
use stocktake_spec::outcome::Code;

use crate::morning::Morning;
use crate::{Clock, Report};

/// How long before the release the scene is set.
const PREPARATION_SECONDS: u64 = 6 * 3600;

/// What is released, to whom, and what goes wrong. Each field is named after its option.
#[derive(Clone)]
pub struct Plan {
    pub products: usize,
    /// How many of the products have an edition due.
    pub release: usize,
    pub pods: usize,
    pub at: Instant,
    pub log: Arc<dyn InventoryLog>,
    /// How often each pod refreshes.
    pub poll: Duration,
    /// Added to each request.
    pub latency: Duration,
    /// The account's requests a second.
    pub throttle: usize,
    /// How far ahead the job's clock is.
    pub skew_micros: i64,
    /// How far ahead the storage server's clock is.
    pub server_skew_micros: i64,
    /// The job is killed after this many requests, and started again.
    pub kill_after: Option<u64>,
    /// How many of the products due are uploaded twice, as two editions on one base.
    pub duplicates: usize,
    /// The job starts at the release time, with nothing read and nothing folded.
    pub cold: bool,
}

impl Plan {
    /// A morning of the RFC's size, on which nothing goes wrong.
    pub fn at(at: Instant) -> Self {
        Self {
            products: 7000,
            release: 300,
            pods: 20,
            at,
            log: Arc::new(RootAndLeaf),
            poll: Duration::from_secs(2),
            latency: Duration::from_millis(20),
            throttle: 20_000,
            skew_micros: 0,
            server_skew_micros: 0,
            kill_after: None,
            duplicates: 0,
            cold: false,
        }
    }

    /// Refuses a plan that makes no sense, or is past the limits.
    pub fn check(&self) -> Result<()> {
        let skew = self.skew_micros.unsigned_abs().max(self.server_skew_micros.unsigned_abs());
        let limits = [
            ((1..=100_000).contains(&self.products), "--products from 1 to 100,000"),
            ((1..=self.products).contains(&self.release), "--release from 1 to --products"),
            (self.duplicates <= self.release, "no more --duplicates than --release"),
            ((1..=1000).contains(&self.pods), "--pods from 1 to 1,000"),
            (
                self.pods.saturating_mul(self.products) <= 3_000_000,
                "fewer --pods: each holds every product, and the limit is 3,000,000 in all",
            ),
            ((100..=600_000).contains(&self.poll.as_millis()), "--poll from 100ms to 10m"),
            (self.latency <= Duration::from_secs(5), "--latency of at most 5s"),
            (self.throttle >= 100, "--throttle of at least 100"),
            (skew <= 600_000_000, "--skew and --server-skew from -10m to 10m"),
        ];
        match limits.into_iter().find(|(holds, _)| !holds) {
            Some((_, fix)) => {
                Err(Error::refused(Code::BadRequest, format!("cannot rehearse that. Give {fix}.")))
            }
            None => Ok(()),
        }
    }

    /// Rehearses in memory, on a simulated clock. The same plan gives the same report.
    pub fn simulate(&self) -> Result<Report> {
        self.check()?;
        let clock = Clock::simulated(self.at.minus_seconds(PREPARATION_SECONDS));
        clock.run(Morning::new(self, &clock, Arc::new(InMemory::new())).rehearse())
    }

    /// Rehearses in an empty `store`, at real speed. Only the idle hours are skipped.
    pub async fn run_on(&self, store: Arc<dyn ObjectStore>) -> Result<Report> {
        self.check()?;
        let clock = Clock::real(self.at.minus_seconds(PREPARATION_SECONDS));
        let mut report = Morning::new(self, &clock, store).rehearse().await?;
        // Real replies come in any order, which chains requests that never waited for each other.
        let even = Self { pods: 1, latency: Self::at(self.at).latency, ..self.clone() };
        report.traffic.round_trips = even.simulate()?.traffic.round_trips;
        Ok(report)
    }
}
