//! Search, shrinking, traces and reports, for any [`Suite`] that runs on the scheduler.

mod exhaustive;
mod report;
mod search;
mod shrink;
mod story;
mod terminal;
mod trace;

pub use exhaustive::{BOUNDS, Cast, CastReport};
pub use report::{Failure, Mix, Report, RuleReport, RuleStatus, Verdict};
pub use search::{Search, scenario_seed};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use shrink::{Shrunk, shrink};
use stocktake_faults::{Event, Fault, Plan, Planned, Random, Step, TaskId};
pub use story::{Beat, Milestone, Story};
pub use terminal::{annotation, counted, grouped, printable, unlinked};
pub use trace::{Trace, TraceError};

/// Scenarios for one backend, and the rules that they are checked against.
pub trait Suite: Sync {
    /// The operations of one run, and the world that they run in.
    type Scenario: Clone + Serialize + DeserializeOwned + Send + Sync;

    /// What traces call this suite.
    const NAME: &'static str;

    /// The file that states its rules.
    const RULES_FILE: &'static str = "spec/rules.md";

    /// What reports call the backend.
    fn backend(&self) -> String;

    /// What a trace needs in order to start the same backend again.
    fn recipe(&self) -> serde_json::Value {
        self.backend().into()
    }

    /// Every rule. [`Run::exercised`] counts in this order.
    fn rules(&self) -> Vec<RuleText>;

    /// Why no run of this backend can be better than inconclusive, if that is so.
    fn caveat(&self) -> Option<String> {
        None
    }

    /// The random case of `seed`.
    fn generate(&self, seed: u64) -> Case<Self::Scenario>;

    /// The cases that do not depend on a seed.
    fn fixed_cases(&self) -> Result<Vec<Case<Self::Scenario>>, Problem> {
        Ok(Vec::new())
    }

    /// How many of those, from the first, are run even when the rest are only sampled.
    fn fixed_cases_kept(&self) -> usize {
        0
    }

    /// Runs a scenario to its end, or to its first violation. The same plan gives the same run.
    fn run(
        &self,
        scenario: &Self::Scenario,
        plan: &mut dyn Plan,
        detail: Detail,
    ) -> Result<Run, Problem>;

    /// The task of each operation that the shrinker may remove.
    fn operations(&self, scenario: &Self::Scenario) -> Vec<TaskId>;

    /// The scenario without some of its operations. The others keep their tasks.
    fn without(&self, scenario: &Self::Scenario, tasks: &[TaskId]) -> Self::Scenario;

    /// Scenarios that are each one step plainer. Following them must come to an end.
    fn simpler(&self, _scenario: &Self::Scenario) -> Vec<Self::Scenario> {
        Vec::new()
    }
}

/// A scenario with its faults and the seed of its schedule.
#[derive(Debug, Clone)]
pub struct Case<S> {
    /// A fixed case's name.
    pub name: Option<String>,
    pub scenario: S,
    pub troubles: Vec<Planned>,
    pub seed: u64,
}

impl<S> Case<S> {
    /// The plan that it is first run under.
    pub fn plan(&self) -> Random {
        Random::new(self.seed, &self.troubles)
    }
}

/// A rule, as reports state it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RuleText {
    pub id: &'static str,
    pub profile: &'static str,
    pub holds_when: &'static str,
    pub source: &'static str,
    /// Why this backend or mode cannot raise its premise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

/// A broken rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: String,
    pub expected: String,
    pub found: String,
}

/// The backend could not be run. That says nothing about the rules.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Problem(pub String);

impl Problem {
    /// A problem that `cause` describes.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// How much of a run to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Counts,
    /// The counts and [`Run::events`].
    Events,
    /// All that, and [`Run::story`].
    Story,
}

/// What happened in one run.
#[derive(Debug, Clone, Default)]
pub struct Run {
    pub violation: Option<Violation>,
    /// How often each rule's premise arose.
    pub exercised: Vec<u64>,
    pub storage_requests: u64,
    /// The scenario's operations that were run, and those of them that committed.
    pub operations: u64,
    pub committed: u64,
    /// A commit was refused because another operation's came first.
    pub lost_race: bool,
    /// A process died in a write, or between the writes of one operation.
    pub mid_write_crash: bool,
    pub digest: u64,
    /// Every step taken. A search keeps them, since a run of real processes may not recur.
    pub events: Vec<Event>,
    pub story: Story,
}

impl Run {
    /// Counts a step, and keeps it if `detail` asks for that.
    pub fn record(&mut self, event: Event, detail: Detail) {
        self.digest = event.digest(self.digest);
        self.storage_requests += u64::from(event.verb.is_storage());
        self.mid_write_crash |= event.verb.is_write()
            && event.fault.is_some_and(|fault| fault.is_crash() && fault != Fault::CrashBefore);
        if detail >= Detail::Events {
            self.events.push(event);
        }
    }

    /// The steps as a trace names them.
    pub fn steps(&self) -> Vec<Step> {
        self.events.iter().map(Event::step).collect()
    }

    fn breaks(&self, rule: &str) -> bool {
        self.violation.as_ref().is_some_and(|violation| violation.rule == rule)
    }
}
