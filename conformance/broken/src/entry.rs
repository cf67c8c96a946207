//! One broken backend, on whichever suite it belongs to.

use serde::Serialize;
use stocktake_suite::catalog::{Backend, CatalogSuite};
use stocktake_suite::harness::{Failure, Problem, Report, Search, Suite, Trace};

/// What the published table says of a broken backend.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct About {
    pub name: &'static str,
    /// What it does wrong, in one sentence with no full stop.
    pub mistake: &'static str,
    /// The public report or the amendment that it comes from. Empty if it is here for its rule.
    pub source: &'static str,
    /// The rule that must catch it. It may break others too.
    pub rule: &'static str,
}

/// A [`Suite`] of any kind of scenario.
pub trait AnySuite {
    /// The id of each rule.
    fn rule_ids(&self) -> Vec<&'static str>;
    /// Runs `search` on it.
    fn search(&self, search: &Search) -> Result<Report, Problem>;
    /// What following `trace` breaks, if anything.
    fn failure_in(&self, trace: &Trace) -> Result<Option<Failure>, Problem>;
}

impl<S: Suite> AnySuite for S {
    fn rule_ids(&self) -> Vec<&'static str> {
        self.rules().iter().map(|rule| rule.id).collect()
    }

    fn search(&self, search: &Search) -> Result<Report, Problem> {
        search.run(self, &|_| {})
    }

    fn failure_in(&self, trace: &Trace) -> Result<Option<Failure>, Problem> {
        let run = trace.replay(self)?;
        let scenario = serde_json::from_value(trace.scenario.clone()).map_err(Problem::new)?;
        Ok(Failure::of(self, &scenario, run))
    }
}

/// Work to be done on a suite, for as long as whatever that suite borrows is alive.
pub type Trial<'a> = &'a mut dyn FnMut(&dyn AnySuite) -> Result<(), Problem>;

type Lend = dyn Fn(Trial) -> Result<(), Problem> + Sync;

enum Subject {
    Backend(Box<dyn Fn() -> Box<dyn Backend> + Sync>),
    Suite(Box<Lend>),
}

/// A backend with one mistake. Nothing is started until it is hunted.
pub struct Broken {
    pub about: About,
    subject: Subject,
}

/// How one search of a broken backend went. As JSON, one of the `broken` of `selftest --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Hunt {
    #[serde(flatten)]
    pub about: About,
    pub seed: u64,
    pub caught: bool,
    /// The time and the scenarios that it took to find, without shrinking.
    pub seconds: f64,
    pub scenarios: u64,
    /// How many are left after shrinking.
    pub operations: Option<usize>,
    /// None of those can be removed.
    pub is_minimal: bool,
    #[serde(skip)]
    pub failure: Option<Failure>,
}

impl Broken {
    /// A backend of the catalog suite. If its recipe is `about.name`, its traces can be replayed.
    pub fn backend<B: Backend + 'static>(
        about: About,
        make: impl Fn() -> B + Sync + 'static,
    ) -> Self {
        Self { about, subject: Subject::Backend(Box::new(move || Box::new(make()))) }
    }

    /// Any other suite. `lend` sets it up, and passes it to the trial that it is given.
    pub fn suite(
        about: About,
        lend: impl Fn(Trial) -> Result<(), Problem> + Sync + 'static,
    ) -> Self {
        Self { about, subject: Subject::Suite(Box::new(lend)) }
    }

    /// The backend, if it was made by [`Self::backend`].
    pub fn catalog_backend(&self) -> Option<Box<dyn Backend>> {
        match &self.subject {
            Subject::Backend(make) => Some(make()),
            Subject::Suite(_) => None,
        }
    }

    /// Does `work` on its suite.
    pub fn with<T>(
        &self,
        work: impl Fn(&dyn AnySuite) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        match &self.subject {
            Subject::Backend(make) => work(&CatalogSuite::new(&*make())),
            Subject::Suite(lend) => {
                let mut result = None;
                lend(&mut |suite| work(suite).map(|done| result = Some(done)))?;
                result.ok_or_else(|| Problem(format!("{} lent no suite", self.about.name)))
            }
        }
    }

    /// Searches with random scenarios alone. Only a violation of its own rule counts, so that it
    /// cannot be caught by accident.
    pub fn hunt(&self, search: &Search) -> Result<Hunt, Problem> {
        let Report { seconds, scenarios, failure, .. } = self.with(|suite| {
            let others = suite.rule_ids().into_iter().filter(|id| *id != self.about.rule);
            let known = others.map(String::from).collect();
            suite.search(&Search { fixed_cases_max: 0, known, ..search.clone() })
        })?;
        Ok(Hunt {
            about: self.about,
            seed: search.seed,
            caught: failure.is_some(),
            seconds,
            scenarios,
            operations: failure.as_ref().map(|failure| failure.operations),
            is_minimal: failure.as_ref().is_some_and(|failure| failure.is_minimal),
            failure,
        })
    }
}
