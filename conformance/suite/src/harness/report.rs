//! What a search found. As JSON, this is one of the `backends` of `stocktake check --json`.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::{CastReport, RuleText, Run, Search, Shrunk, Story, Suite, Trace, Violation};

/// What a search says about a backend. The worst of several is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    /// Nothing failed, but something was not put to the test.
    Inconclusive,
    Fail,
}

/// What a search says about one rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleStatus {
    Pass,
    Fail,
    Skipped,
    Unexercised,
}

/// One line of the table of rules.
#[derive(Debug, Clone, Serialize)]
pub struct RuleReport {
    #[serde(flatten)]
    pub text: RuleText,
    pub status: RuleStatus,
    pub exercised: u64,
    /// It is listed as a known failure, so failing does not fail the run.
    pub known: bool,
}

/// How hard the random scenarios were.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Mix {
    /// The share of operations that committed.
    pub committed: f64,
    /// The shares of scenarios that held each of these.
    pub lost_race: f64,
    pub mid_write_crash: f64,
}

/// A violation, with all that a reader needs in order to understand and repeat it.
#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub violation: Violation,
    pub holds_when: &'static str,
    pub source: &'static str,
    pub rules_file: &'static str,
    /// The fixed case that found it.
    pub case: Option<String>,
    /// How many operations the trace has.
    pub operations: usize,
    /// None of them can be removed.
    pub is_minimal: bool,
    pub story: Story,
    /// The command that runs it again, once its trace is saved.
    pub replay: Option<String>,
    #[serde(skip)]
    pub trace: Trace,
}

impl Failure {
    pub(super) fn of_shrunk<S: Suite>(
        suite: &S,
        case: Option<String>,
        shrunk: Shrunk<S::Scenario>,
    ) -> Option<Self> {
        let failure = Self::of(suite, &shrunk.scenario, shrunk.run)?;
        Some(Self { case, is_minimal: shrunk.is_minimal, ..failure })
    }

    /// The failure in `run`, if there is one.
    pub fn of<S: Suite>(suite: &S, scenario: &S::Scenario, run: Run) -> Option<Self> {
        let trace = Trace::of(suite, scenario, &run);
        let violation = run.violation?;
        let text = suite.rules().into_iter().find(|text| text.id == violation.rule);
        let (holds_when, source) = text.map_or(("", ""), |text| (text.holds_when, text.source));
        Some(Self {
            violation,
            holds_when,
            source,
            rules_file: S::RULES_FILE,
            case: None,
            operations: suite.operations(scenario).len(),
            is_minimal: false,
            story: run.story,
            replay: None,
            trace,
        })
    }
}

/// The result of searching one backend.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub name: String,
    pub suite: &'static str,
    pub verdict: Verdict,
    /// Why the verdict is not a pass, where `failure` does not say.
    pub reasons: Vec<String>,
    pub seed: u64,
    /// The random scenarios that were run.
    pub scenarios: u64,
    pub fixed_cases: u64,
    pub storage_requests: u64,
    /// The time spent searching, without shrinking.
    pub seconds: f64,
    pub threads: usize,
    /// Depends on every step of every scenario, and not on the number of threads.
    pub trace_digest: String,
    pub mix: Mix,
    pub rules: Vec<RuleReport>,
    /// What an exhaustive run covered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub casts: Vec<CastReport>,
    pub failure: Option<Failure>,
}

/// The sums over the runs so far.
#[derive(Debug, Default)]
pub(super) struct Totals {
    pub scenarios: u64,
    fixed_cases: u64,
    storage_requests: u64,
    operations: u64,
    committed: u64,
    lost_races: u64,
    mid_write_crashes: u64,
    digest: u64,
    exercised: Vec<u64>,
    violations: BTreeSet<String>,
}

impl Totals {
    fn count(&mut self, storage_requests: u64, digest: u64, exercised: &[u64]) {
        self.storage_requests += storage_requests;
        self.digest = super::scenario_seed(self.digest ^ digest, 0);
        self.exercised.resize(self.exercised.len().max(exercised.len()), 0);
        self.exercised.iter_mut().zip(exercised).for_each(|(sum, count)| *sum += count);
    }

    /// Adds the sums of other fixed cases.
    pub fn merge(&mut self, other: Self) {
        self.count(other.storage_requests, other.digest, &other.exercised);
        self.fixed_cases += other.fixed_cases;
        self.violations.extend(other.violations);
    }

    pub fn add(&mut self, run: &Run, is_random: bool) {
        self.count(run.storage_requests, run.digest, &run.exercised);
        if let Some(violation) = &run.violation {
            self.violations.insert(violation.rule.clone());
        }
        if !is_random {
            self.fixed_cases += 1;
            return;
        }
        self.scenarios += 1;
        self.operations += run.operations;
        self.committed += run.committed;
        self.lost_races += u64::from(run.lost_race);
        self.mid_write_crashes += u64::from(run.mid_write_crash);
    }

    pub fn report<S: Suite>(
        self,
        suite: &S,
        search: &Search,
        elapsed: Duration,
        failure: Option<Failure>,
    ) -> Report {
        let line = |(at, text): (usize, RuleText)| {
            let exercised = self.exercised.get(at).copied().unwrap_or(0);
            let status = match exercised {
                _ if self.violations.contains(text.id) => RuleStatus::Fail,
                _ if text.skipped.is_some() => RuleStatus::Skipped,
                0 => RuleStatus::Unexercised,
                _ => RuleStatus::Pass,
            };
            RuleReport { known: search.known.contains(text.id), text, status, exercised }
        };
        let rules: Vec<_> = suite.rules().into_iter().enumerate().map(line).collect();
        let (verdict, reasons) = match failure {
            Some(_) => (Verdict::Fail, Vec::new()),
            None => judge(&rules, suite.caveat()),
        };
        let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        Report {
            name: suite.backend(),
            suite: S::NAME,
            verdict,
            reasons,
            seed: search.seed,
            scenarios: self.scenarios,
            fixed_cases: self.fixed_cases,
            storage_requests: self.storage_requests,
            seconds: elapsed.as_secs_f64(),
            threads: search.threads,
            trace_digest: format!("{:016x}", self.digest),
            mix: Mix {
                committed: share(self.committed, self.operations),
                lost_race: share(self.lost_races, self.scenarios),
                mid_write_crash: share(self.mid_write_crashes, self.scenarios),
            },
            rules,
            casts: Vec::new(),
            failure,
        }
    }
}

fn judge(rules: &[RuleReport], caveat: Option<String>) -> (Verdict, Vec<String>) {
    let ids = |wanted: fn(&RuleReport) -> bool| {
        let ids: Vec<_> = rules.iter().filter(|rule| wanted(rule)).map(|r| r.text.id).collect();
        (!ids.is_empty()).then(|| ids.join(", "))
    };
    let idle = ids(|rule| rule.status == RuleStatus::Unexercised).map(|idle| {
        format!("Never exercised: {idle}. Run more scenarios, with --cases or --time.")
    });
    let reasons: Vec<_> = idle.into_iter().chain(caveat).collect();
    (if reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive }, reasons)
}

impl Report {
    /// For a backend's own tests.
    ///
    /// # Panics
    ///
    /// With the whole report, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict == Verdict::Pass, "\n{self}");
    }
}
