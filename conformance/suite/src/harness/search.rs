//! Running many cases on every core, with a result that does not depend on how many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::report::Totals;
use super::{Case, Detail, Failure, Problem, Report, Run, Suite, shrink};

/// How long and how widely to search.
#[derive(Debug, Clone)]
pub struct Search {
    pub seed: u64,
    /// How many random scenarios to run, unless time runs out first.
    pub cases: u64,
    pub time: Option<Duration>,
    /// How many fixed cases to run first. If there are more, they are sampled evenly.
    pub fixed_cases_max: usize,
    pub threads: usize,
    /// This is share `.0`, from 0, of `.1`. Shares of one seed have no case in common.
    pub shard: (u64, u64),
    /// Rules that the backend is known to break. Their violations are counted and passed over.
    pub known: BTreeSet<String>,
    pub shrink_time: Duration,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            seed: 0,
            cases: 1000,
            time: None,
            fixed_cases_max: usize::MAX,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            shard: (0, 1),
            known: BTreeSet::new(),
            shrink_time: Duration::from_secs(30),
        }
    }
}

/// The seed of a search's scenario number `index`, by SplitMix64.
pub fn scenario_seed(seed: u64, index: u64) -> u64 {
    let mix = |x: u64| {
        let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    mix(mix(seed).wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

impl Search {
    pub(super) fn on_every_thread(&self, work: impl Fn() + Sync) {
        std::thread::scope(|scope| {
            for _ in 1..self.threads {
                scope.spawn(&work);
            }
            work();
        });
    }

    /// Runs the fixed cases and then the random ones, up to the first failure, and shrinks that.
    /// `progress` is told how many random scenarios are done.
    pub fn run<S: Suite>(
        &self,
        suite: &S,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Report, Problem> {
        let (share, shares) = self.shard;
        let mut kept = if self.fixed_cases_max == 0 { Vec::new() } else { suite.fixed_cases()? };
        let all = kept.split_off(suite.fixed_cases_kept().min(kept.len()));
        let stride = all.len().div_ceil(self.fixed_cases_max.max(1)).max(1);
        let sample = all.into_iter().skip(self.seed as usize % stride).step_by(stride);
        let sample = kept.into_iter().chain(sample);
        let fixed: Vec<_> = sample.skip(share as usize).step_by(shares as usize).collect();
        let case = |at: u64| match fixed.get(at as usize) {
            Some(case) => Some(case.clone()),
            None => {
                let index = (at - fixed.len() as u64) * shares + share;
                (index < self.cases).then(|| suite.generate(scenario_seed(self.seed, index)))
            }
        };
        run_cases(suite, self, &case, progress)
    }
}

type Finished<S> = (Case<S>, Result<Run, Problem>);

/// Results are taken in the order of their cases, whichever thread finishes first.
struct InOrder<S> {
    next: u64,
    early: BTreeMap<u64, Finished<S>>,
    totals: Totals,
    stop: Option<Finished<S>>,
}

impl<S> InOrder<S> {
    fn add(&mut self, at: u64, finished: Finished<S>, known: &BTreeSet<String>) {
        self.early.insert(at, finished);
        while self.stop.is_none()
            && let Some((case, result)) = self.early.remove(&self.next)
        {
            self.next += 1;
            if let Ok(run) = &result {
                self.totals.add(run, case.name.is_none());
                if run.violation.as_ref().is_none_or(|found| known.contains(&found.rule)) {
                    continue;
                }
            }
            self.stop = Some((case, result));
        }
    }
}

/// Runs `case(0)`, `case(1)` and so on, until there are no more or one fails.
fn run_cases<S: Suite>(
    suite: &S,
    search: &Search,
    case: &(dyn Fn(u64) -> Option<Case<S::Scenario>> + Sync),
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Report, Problem> {
    let (began, taken, stopped) = (Instant::now(), AtomicU64::new(0), AtomicBool::new(false));
    let results =
        InOrder { next: 0, early: BTreeMap::new(), totals: Totals::default(), stop: None };
    let results = Mutex::new(results);
    let work = || {
        while !stopped.load(Ordering::Relaxed) && search.time.is_none_or(|t| began.elapsed() < t) {
            let at = taken.fetch_add(1, Ordering::Relaxed);
            let Some(case) = case(at) else { return };
            let mut result = suite.run(&case.scenario, &mut case.plan(), Detail::Events);
            if let Ok(Run { violation: None, events, .. }) = &mut result {
                *events = Vec::new();
            }
            let mut results = results.lock();
            results.add(at, (case, result), &search.known);
            stopped.store(results.stop.is_some(), Ordering::Relaxed);
            progress(results.totals.scenarios);
        }
    };
    search.on_every_thread(work);
    let (InOrder { totals, stop, .. }, elapsed) = (results.into_inner(), began.elapsed());
    let failure = stop.map(|(case, run)| {
        let shrunk = shrink(suite, &case, run?, search.shrink_time)?;
        Ok(Failure::of_shrunk(suite, case.name, shrunk))
    });
    Ok(totals.report(suite, search, elapsed, failure.transpose()?.flatten()))
}
