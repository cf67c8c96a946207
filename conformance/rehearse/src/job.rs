//! The release job, and the scheduler that runs it until it has done its work.

use std::collections::BTreeMap;
use std::time::Duration;

use refcat_catalog::{Batch, CatalogAdmin};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};

use crate::clock::plus_micros;
use crate::morning::{Morning, Process};
use crate::{HeldBack, JobRun, Traffic};

/// A run that failed, or came before the release clock's time, is repeated this much later.
const PAUSE: Duration = Duration::from_secs(1);
const RUNS_MAX: usize = 30;

pub(crate) struct Job<'a> {
    morning: &'a Morning<'a>,
    process: Process,
    is_folded: bool,
    runs: Vec<(JobRun, Traffic)>,
    refused: BTreeMap<EditionRef, Refusal>,
}

impl<'a> Job<'a> {
    pub fn new(morning: &'a Morning<'a>) -> Self {
        let process = morning.start(morning.plan.skew_micros);
        Self { morning, process, is_folded: false, runs: Vec::new(), refused: BTreeMap::new() }
    }

    /// Folds the inbox ahead of time. Whatever this leaves, the release folds.
    pub async fn fold(&mut self) {
        let folded = CatalogAdmin::new(&self.process.storage).fold().await;
        self.is_folded = folded.is_ok_and(|(batch, _)| batch.refused().next().is_none());
        self.process.link.take_traffic();
    }

    /// Releases when the job's own clock says that it is time.
    pub async fn release(&mut self) {
        let Morning { plan, clock, .. } = self.morning;
        clock.sleep_until(plus_micros(plan.at, -plan.skew_micros)).await;
        self.process.link.die_after(plan.kill_after);
        while !self.run().await && self.runs.len() < RUNS_MAX {
            clock.sleep(PAUSE).await;
        }
    }

    /// Runs once, and says whether running again would be of no use.
    async fn run(&mut self) -> bool {
        let Morning { plan, clock, .. } = self.morning;
        let (admin, began) = (CatalogAdmin::new(&self.process.storage), clock.now());
        let result = if self.is_folded {
            admin.release_due().await.map(|released| (Batch::default(), released))
        } else {
            admin.release_job().await.map(|job| (job.folded, job.released))
        };
        let (ms, traffic) = (clock.now().since(began), self.process.link.take_traffic());
        let (outcome, released, is_last) = match result {
            _ if self.process.link.is_dead() => {
                (self.process, self.is_folded) = (self.morning.start(plan.skew_micros), false);
                ("killed".into(), 0, false)
            }
            Err(error) => (error.to_string(), 0, error.code() == Some(Code::ClockSkew)),
            Ok((_, released)) if released.now < plan.at => ("not yet due".into(), 0, false),
            Ok((folded, released)) => {
                let count = released.batch.accepted().count();
                let refused = folded.refused().chain(released.batch.refused());
                self.refused = refused.map(|(name, why)| (name.clone(), why.clone())).collect();
                let may_pass = self.refused.values().any(|why| why.code == Code::Unavailable);
                (format!("released {count}"), count, !may_pass)
            }
        };
        let (began_ms, ms) = (self.morning.ms(began), ms.as_micros() as f64 / 1000.0);
        let requests = traffic.requests;
        self.runs.push((JobRun { began_ms, ms, outcome, released, requests }, traffic));
        is_last
    }

    /// Every run, and what the last one that finished refused.
    pub fn finish(self) -> (Vec<(JobRun, Traffic)>, Vec<HeldBack>) {
        let held_back = self.refused.into_iter().map(|(edition, why)| HeldBack {
            edition,
            rule: why.code,
            reason: why.message,
        });
        (self.runs, held_back.collect())
    }
}
