//! Running every interleaving and crash point of small fixed casts.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use stocktake_faults::{CrashPoint, Exhaustive, Fault, TaskId};

use super::report::Totals;
use super::{
    Case, Detail, Failure, Problem, Report, RuleStatus, Run, Search, Suite, Verdict, shrink,
};

/// What an exhaustive run covers, and so what it does not.
pub const BOUNDS: &str = "The racers of a cast start together, each in a process of its own. Their \
    storage requests are run in every order that can differ, each racer's own in the order it \
    issued them. That is done with no crash, and with one crash before or halfway through each \
    write. There is no other fault.";

/// A scenario, and the tasks in it that race.
#[derive(Debug, Clone)]
pub struct Cast<S> {
    pub name: &'static str,
    pub scenario: S,
    pub racers: Vec<TaskId>,
}

/// How much of one cast was run.
#[derive(Debug, Clone, Default, Serialize)]
pub struct CastReport {
    pub name: &'static str,
    pub crash_points: u64,
    /// Orders that differ, over all crash points and with none.
    pub interleavings: u64,
    pub is_complete: bool,
}

/// One cast with one crash point, or with none.
type Unit = (usize, Option<CrashPoint>);

#[derive(Default)]
struct Explored {
    totals: Totals,
    interleavings: u64,
    writes_max: Vec<u16>,
    is_complete: bool,
    failure: Option<Run>,
}

struct Explorer<'a, S: Suite> {
    suite: &'a S,
    search: &'a Search,
    casts: &'a [Cast<S::Scenario>],
    began: Instant,
    runs: AtomicU64,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl<S: Suite> Explorer<'_, S> {
    fn explore(
        &self,
        (cast, crash): Unit,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Explored, Problem> {
        let Cast { scenario, racers, .. } = &self.casts[cast];
        let (mut plan, mut explored) = (Exhaustive::new(racers, crash), Explored::default());
        while is_wanted() && self.search.time.is_none_or(|time| self.began.elapsed() < time) {
            let run = self.suite.run(scenario, &mut plan, Detail::Events)?;
            let is_struck = crash.is_none() || run.events.iter().any(|event| event.fault.is_some());
            explored.interleavings += u64::from(is_struck && !plan.was_redundant());
            explored.totals.add(&run, false);
            (self.progress)(self.runs.fetch_add(1, Ordering::Relaxed) + 1);
            if run.violation.as_ref().is_some_and(|found| !self.search.known.contains(&found.rule))
            {
                explored.failure = Some(run);
                break;
            }
            if !plan.advance() {
                explored.is_complete = true;
                break;
            }
        }
        Ok(Explored { writes_max: plan.writes_max().to_vec(), ..explored })
    }

    /// Explores `units` on every core, up to the first that fails.
    fn explore_all(&self, units: &[Unit]) -> Result<Vec<(Unit, Explored)>, Problem> {
        let (taken, last, done) =
            (AtomicUsize::new(0), AtomicUsize::new(usize::MAX), Mutex::new(Vec::new()));
        let work = || {
            while let at = taken.fetch_add(1, Ordering::Relaxed)
                && let Some(&unit) = units.get(at)
            {
                let explored = self.explore(unit, || at <= last.load(Ordering::Relaxed));
                if !explored.as_ref().is_ok_and(|explored| explored.failure.is_none()) {
                    last.fetch_min(at, Ordering::Relaxed);
                }
                done.lock().push((at, explored));
            }
        };
        self.search.on_every_thread(work);
        let mut done = done.into_inner();
        done.sort_by_key(|(at, _)| *at);
        done.truncate(last.into_inner().saturating_add(1));
        done.into_iter().map(|(at, explored)| Ok((units[at], explored?))).collect()
    }
}

impl Search {
    /// Runs `casts` within [`BOUNDS`]. `progress` is told how many runs are done.
    pub fn exhaust<S: Suite>(
        &self,
        suite: &S,
        casts: &[Cast<S::Scenario>],
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Report, Problem> {
        let explorer = Explorer {
            suite,
            search: self,
            casts,
            began: Instant::now(),
            runs: 0.into(),
            progress,
        };
        let mut done =
            explorer.explore_all(&Vec::from_iter((0..casts.len()).map(|cast| (cast, None))))?;
        if done.iter().all(|(_, explored)| explored.failure.is_none()) {
            let mut crashes = Vec::new();
            for ((cast, _), whole) in &done {
                for (&task, &writes) in casts[*cast].racers.iter().zip(&whole.writes_max) {
                    let at = |nth| {
                        [Fault::CrashBefore, Fault::CrashDuring(9)].map(|fault| CrashPoint {
                            task,
                            nth,
                            fault,
                        })
                    };
                    crashes.extend((0..writes).flat_map(at).map(|crash| (*cast, Some(crash))));
                }
            }
            done.extend(explorer.explore_all(&crashes)?);
        }
        let elapsed = explorer.began.elapsed();
        let fresh = |cast: &Cast<_>| CastReport {
            name: cast.name,
            is_complete: true,
            ..CastReport::default()
        };
        let (mut counts, mut totals, mut failure) =
            (Vec::from_iter(casts.iter().map(fresh)), Totals::default(), None);
        for ((cast, crash), explored) in done {
            counts[cast].crash_points += u64::from(crash.is_some());
            counts[cast].interleavings += explored.interleavings;
            counts[cast].is_complete &= explored.is_complete;
            totals.merge(explored.totals);
            if let Some(run) = explored.failure {
                let Cast { name, scenario, .. } = casts[cast].clone();
                let case =
                    Case { name: Some(name.into()), scenario, troubles: Vec::new(), seed: 0 };
                let shrunk = shrink(suite, &case, run, self.shrink_time)?;
                failure = Failure::of_shrunk(suite, case.name, shrunk);
            }
        }
        let mut report = totals.report(suite, self, elapsed, failure);
        for rule in report.rules.iter_mut().filter(|rule| rule.status == RuleStatus::Unexercised) {
            (rule.status, rule.text.skipped) =
                (RuleStatus::Skipped, Some("no cast raises it".into()));
        }
        if report.failure.is_none() {
            let is_complete = counts.iter().all(|cast| cast.is_complete);
            let cut = (!is_complete)
                .then(|| "Time ran out before every order was run. Raise --time.".into());
            report.reasons = cut.into_iter().chain(suite.caveat()).collect();
            report.verdict =
                if report.reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
        }
        Ok(Report { casts: counts, ..report })
    }
}
