//! Running one scenario: starting each action when it may start, and taking the plan's steps.

mod calm;
mod editions;
mod script;
mod stage;
mod tamper;
mod trials;

use std::sync::atomic::{AtomicU64, Ordering};

use stage::{Line, Stage, Stop};
use stocktake_faults::{Fault, Plan, Sim, TaskId, Verb};
use stocktake_spec::rules::Rule;

use super::{Act, Action, CATALOG, CatalogSuite, IfBusy, Scenario, Sight, narrate};
use crate::harness::{Detail, Problem, Run, Violation};

/// The time at which every scenario starts, in microseconds: 2027-01-04T13:00:00Z.
pub const START: i64 = 1_799_067_600_000_000;
/// The suite's own calls run in the tasks from this one up, and meet no faults.
pub const OWN_TASKS: TaskId = 1000;
const STEPS_MAX: usize = 50_000;

/// Which actions an action must not overlap, because the spec has operators keep them apart.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Class {
    Reader,
    Writer,
    /// It deletes files, which a reinstatement cannot fence.
    Deleter,
    Reinstater,
    Exporter,
    /// Writers are stopped.
    Restorer,
    Alone,
}

impl Class {
    fn of(act: &Act, sight: Sight) -> Self {
        use Act::*;
        match act {
            // These layouts have a marker, which must not appear under a call that is opening it.
            Foreign { layout: 4.. } => Self::Alone,
            Read | ReadFull | Fetch { .. } | Foreign { .. } => Self::Reader,
            Prune { .. }
            | Expunge { .. }
            | Discard { .. }
            | Publish { if_busy: IfBusy::Discard, .. } => Self::Deleter,
            Reinstate { .. } => Self::Reinstater,
            Export => Self::Exporter,
            Restore { .. } | Rebuild { .. } => Self::Restorer,
            LaterMajor | Forge { .. } | DamageFile { .. } => Self::Alone,
            DamageVersion { .. } if sight < Sight::Layout => Self::Alone,
            _ => Self::Writer,
        }
    }

    fn excludes(self, other: Self) -> bool {
        use Class::*;
        let one_way = |one, other| match one {
            Alone => true,
            Restorer => other != Reader,
            Reinstater => other == Deleter,
            Exporter => other == Exporter,
            _ => false,
        };
        one_way(self, other) || one_way(other, self)
    }
}

struct Director<'a, 'p> {
    sim: Sim<'a>,
    stage: &'a Stage<'a>,
    plan: &'p mut dyn Plan,
    detail: Detail,
    run: Run,
    classes: Vec<(TaskId, Class)>,
    /// The classes of the actions whose requests may still land.
    lingering: Vec<Class>,
    started: Option<TaskId>,
}

pub(super) fn run(
    suite: &CatalogSuite,
    scenario: &Scenario,
    plan: &mut dyn Plan,
    detail: Detail,
) -> Result<Run, Problem> {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    if let Some(action) =
        scenario.actions.iter().find(|a| a.task >= OWN_TASKS || !a.act.suits(&suite.abilities))
    {
        let (task, name) = (action.task, suite.backend.name());
        return Err(Problem(format!(
            "task {task} of this scenario cannot be run on {name}. Use the backend that it was saved from."
        )));
    }
    let real = suite
        .real
        .as_ref()
        .map(|real| real.within(&RUNS.fetch_add(1, Ordering::Relaxed).to_string()));
    let stage;
    let sim = Sim::new(START, scenario.quirks, real.clone());
    stage = Stage::new(suite, scenario, sim.handle())?;
    let (classes, lingering, run) = (Vec::new(), Vec::new(), Run::default());
    let mut director =
        Director { sim, stage: &stage, plan, detail, run, classes, lingering, started: None };
    let result = director.direct(scenario);
    let (real_error, mut run) = (director.sim.real_error(), std::mem::take(&mut director.run));
    drop(director);
    if let Some(error) = real_error.or_else(|| Some(real?.clear().err()?.to_string())) {
        return Err(Problem(format!(
            "the store failed: {error}. `stocktake probe` tests a store by itself."
        )));
    }
    let history = stage.history.borrow();
    run.violation = match result {
        Ok(()) | Err(Stop::Lacked) => None,
        Err(Stop::Problem(problem)) => return Err(problem),
        Err(Stop::Flaw(flaw)) => Some(Violation {
            rule: flaw.rule.to_string(),
            expected: history.lettered(&flaw.expected),
            found: history.lettered(&flaw.found),
        }),
    };
    run.exercised = history.exercised.iter().map(|count| count.get()).collect();
    for action in &scenario.actions {
        let mut calls = history.calls.iter().filter(|call| call.task == action.task).peekable();
        run.operations += u64::from(calls.peek().is_some());
        run.committed += u64::from(calls.any(|call| !call.wrote.is_empty()));
    }
    if detail == Detail::Story {
        run.story = narrate::story(&history, scenario, &run.events);
    }
    Ok(run)
}

impl<'a> Director<'a, '_> {
    fn direct(&mut self, scenario: &'a Scenario) -> Result<(), Stop> {
        for action in &scenario.actions {
            if action.act != Act::Create {
                self.ensure_created()?;
            }
            let class = Class::of(&action.act, self.stage.abilities.sight);
            self.until(|director| director.may_start(action, class))?;
            if class != Class::Reader && self.stage.history.borrow().impaired.outage {
                self.alone(OWN_TASKS + 1, calm::mend)?;
            }
            self.classes.push((action.task, class));
            self.start(action)?;
        }
        self.ensure_created()?;
        self.alone(OWN_TASKS + 1, calm::mend)?;
        for (at, product) in calm::products_to_try(self.stage).into_iter().enumerate() {
            let line =
                self.stage.own_line(OWN_TASKS + 10 + at as TaskId, &format!("sealer-{}", at + 3));
            self.spawn(line, move |line| calm::publish(line, product));
        }
        self.alone(OWN_TASKS + 2, calm::finish)
    }

    fn ensure_created(&mut self) -> Result<(), Stop> {
        if !self.stage.history.borrow().is_created {
            self.alone(OWN_TASKS, calm::create)?;
        }
        Ok(())
    }

    fn is_idle(&self) -> bool {
        self.sim.running().next().is_none() && !self.sim.has_late_requests()
    }

    fn class_of(&self, task: TaskId) -> Option<Class> {
        self.classes.iter().find(|(other, _)| *other == task).map(|(_, class)| *class)
    }

    fn may_start(&self, action: &Action, class: Class) -> bool {
        let own = self
            .stage
            .process_of(&action.actor)
            .filter(|_| !action.cold && !self.stage.abilities.shares_handles);
        let is_clear = self.sim.running().all(|(task, process)| {
            !action.waits
                && Some(process) != own
                && self.class_of(task).is_none_or(|other| !class.excludes(other))
        });
        let must_wait = action.waits || self.lingering.iter().any(|other| class.excludes(*other));
        is_clear && !(must_wait && self.sim.has_late_requests())
    }

    fn spawn<F: Future<Output = Result<(), Stop>> + 'a>(
        &mut self,
        line: Line<'a>,
        work: impl FnOnce(Line<'a>) -> F,
    ) {
        let (stage, task, process) = (self.stage, line.task, line.player.process);
        let work = work(line);
        self.sim.spawn(task, process, async move { stage.finish(work.await) });
    }

    /// Runs one of the suite's own tasks, with nothing else going on.
    fn alone<F: Future<Output = Result<(), Stop>> + 'a>(
        &mut self,
        task: TaskId,
        work: impl FnOnce(Line<'a>) -> F,
    ) -> Result<(), Stop> {
        self.until(Self::is_idle)?;
        self.spawn(self.stage.own_line(task, "operator"), work);
        self.until(Self::is_idle)
    }

    /// Starts an action, in a new process if its actor's dies first.
    fn start(&mut self, action: &'a Action) -> Result<(), Stop> {
        self.started = None;
        while self.started != Some(action.task) {
            self.spawn(self.stage.line(action), |line| script::perform(line, action));
            self.until(|director| {
                director.started == Some(action.task)
                    || director.sim.running().all(|(task, _)| task != action.task)
            })?;
        }
        Ok(())
    }

    fn until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<(), Stop> {
        loop {
            self.sim.settle();
            self.stage.take_stop()?;
            if is_done(self) {
                return Ok(());
            }
            self.step()?;
        }
    }

    fn step(&mut self) -> Result<(), Stop> {
        let Some(event) = self.sim.step(self.plan) else {
            return Err(Problem::new("a call waits for something other than the simulated store or clock. Do all its I/O and sleeping through those.").into());
        };
        if event.verb == Verb::Start {
            self.started = Some(event.task);
        }
        if matches!(event.fault, Some(Fault::Late | Fault::CrashInFlight)) {
            self.lingering.extend(self.class_of(event.task));
        } else if event.late && !self.sim.has_late_requests() {
            self.lingering.clear();
        }
        let checked = self.check(&event);
        self.run.record(event, self.detail);
        checked?;
        ensure!(
            self.stage.history.borrow().steps < STEPS_MAX,
            Rule::Recovers,
            "every call ends",
            "one is still going after {STEPS_MAX} steps"
        );
        Ok(())
    }

    fn check(&mut self, event: &stocktake_faults::Event) -> Result<(), Stop> {
        let meaning = self.stage.history.borrow_mut().on_event(event)?;
        self.run.lost_race |= meaning.lost_race && event.task < OWN_TASKS;
        self.run.mid_write_crash |= meaning.mid_write_crash;
        let (sight, path) = (self.stage.abilities.sight, event.path.as_ref());
        let is_file = sight == Sight::Editions
            && (path.starts_with("products/") || path.starts_with("pending/"));
        if sight < Sight::Layout && event.effect.is_some() && event.bucket == CATALOG && !is_file {
            self.stage.observe(Some(event))?;
        }
        if let Some(fault) = event.fault.filter(|fault| fault.is_crash()) {
            self.stage.bury(event.process, fault)?;
        }
        Ok(())
    }
}
