//! What a rehearsal found. A time of day is in milliseconds from the release time.

use serde::Serialize;
use stocktake_spec::Instant;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;

use crate::{Load, Traffic};

/// The answers to an operator's questions.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    /// What went wrong. The rehearsal passed if this is empty.
    pub problems: Vec<String>,
    /// Times are those of the simulated network, and leave out computing.
    pub simulated: bool,
    pub release_at: Instant,
    pub products: usize,
    pub uploaded: usize,
    /// How many of the uploads the stored history shows as live.
    pub released: usize,
    /// How many versions they went live in.
    pub versions: usize,
    /// What was visible before the release time.
    pub early: Vec<String>,
    /// The length of the last run that released anything, or else of the last run.
    pub release_ms: f64,
    /// That run's requests. Round trips are always counted in a simulation.
    #[serde(flatten)]
    pub traffic: Traffic,
    /// The median time to release one product by name.
    pub one_product_ms: f64,
    /// When the last pod switched, if all did.
    pub last_pod_ms: Option<f64>,
    pub held_back: Vec<HeldBack>,
    pub runs: Vec<JobRun>,
    pub pods: Vec<Pod>,
    /// The job and the pods together, from one poll before the release until all have switched.
    pub load: Load,
}

/// An upload that the job refused.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HeldBack {
    #[serde(flatten)]
    pub edition: EditionRef,
    pub rule: Code,
    pub reason: String,
}

/// One run of the release job.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct JobRun {
    pub began_ms: f64,
    pub ms: f64,
    pub outcome: String,
    /// How many editions it said that it had made live.
    pub released: usize,
    pub requests: u64,
}

/// What one pod saw.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Pod {
    /// How many of the uploads it serves in the end.
    pub editions: usize,
    /// How often that number changed.
    pub switches: u32,
    pub first_seen_ms: Option<f64>,
    /// The start and the end of the refresh that last changed it.
    pub began_ms: Option<f64>,
    pub switched_ms: Option<f64>,
    pub failed_polls: u32,
}

impl Report {
    /// An edition that is held back for a stated reason is no problem: that is the catalog's job.
    pub(crate) fn judge(&mut self) {
        self.problems.clone_from(&self.early);
        if self.versions > 1 {
            self.problems.push(format!("the release was split over {} versions", self.versions));
        }
        let refused = self.held_back.iter().filter(|held| held.rule != Code::Unavailable).count();
        let missing = self.uploaded.saturating_sub(self.released + refused);
        if missing > 0 {
            let last = self.runs.last().map_or("", |run| &run.outcome);
            self.problems.push(format!("{missing} editions were not released. Last run: {last}"));
        }
        let behind = self.pods.iter().filter(|pod| pod.editions != self.released).count();
        if behind > 0 {
            self.problems.push(format!("{behind} pods never caught up"));
        }
        let partial = self.pods.iter().filter(|pod| pod.switches > 1).count();
        if partial > 0 {
            self.problems.push(format!("{partial} pods served part of the release"));
        }
    }
}
