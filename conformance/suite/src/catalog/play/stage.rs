//! The actors of one run, and the way in which each call reaches the checker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use stocktake_faults::{BucketId, Clock, ClockFault, Event, Fault, Handle, ProcessId, TaskId};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;

use super::OWN_TASKS;
use super::tamper::Damage;
use crate::catalog::check::Flaw;
use crate::catalog::check::calls::Caller;
use crate::catalog::check::history::History;
use crate::catalog::{
    Abilities, Action, Actor, Aftermath, CATALOG, CatalogSuite, Role, Scenario, Sight, Site,
};
use crate::harness::{Problem, scenario_seed};

/// Why a task ends early.
pub enum Stop {
    Flaw(Flaw),
    Problem(Problem),
    /// It needs an operation that the backend lacks. The run goes on.
    Lacked,
}

impl From<Flaw> for Stop {
    fn from(flaw: Flaw) -> Self {
        Self::Flaw(flaw)
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

/// One process.
pub struct Player {
    pub process: ProcessId,
    pub role: Role,
    /// Started at its first call.
    actor: RefCell<Option<Rc<dyn Actor>>>,
}

pub struct Stage<'a> {
    pub scenario: &'a Scenario,
    pub abilities: &'a Abilities,
    pub world: Handle,
    pub history: RefCell<History>,
    /// Each actor's newest process, while it lives.
    pub players: RefCell<Vec<Rc<Player>>>,
    pub damage: RefCell<Damage>,
    /// A real store lies under the simulated one.
    pub is_real: bool,
    site: Box<dyn Site + 'a>,
    processes: Cell<ProcessId>,
    stop: RefCell<Option<Stop>>,
}

/// One task's way of making calls.
#[derive(Clone)]
pub struct Line<'a> {
    pub stage: &'a Stage<'a>,
    pub task: TaskId,
    pub player: Rc<Player>,
}

impl<'a> Stage<'a> {
    pub fn new(
        suite: &'a CatalogSuite,
        scenario: &'a Scenario,
        world: &Handle,
    ) -> Result<Self, Problem> {
        Ok(Self {
            scenario,
            abilities: &suite.abilities,
            world: world.clone(),
            history: History::new(world, suite.abilities.sight, suite.table.clone()).into(),
            players: RefCell::default(),
            damage: RefCell::default(),
            is_real: suite.real.is_some(),
            site: suite.backend.site(world)?,
            processes: Cell::new(0),
            stop: RefCell::default(),
        })
    }

    pub fn process_of(&self, actor: &str) -> Option<ProcessId> {
        self.players
            .borrow()
            .iter()
            .find(|player| player.role.name == actor)
            .map(|player| player.process)
    }

    /// A player's seed follows from the task that starts it, so that its ids stay the same when
    /// other tasks are removed.
    fn new_player(
        &self,
        (task, process): (TaskId, ProcessId),
        name: &str,
        bucket: BucketId,
        fault: ClockFault,
    ) -> Rc<Player> {
        let salt = if task < OWN_TASKS { 0 } else { u64::from(process) << 32 };
        let seed = scenario_seed(
            self.scenario.seed.into(),
            salt | u64::from(task) << 8 | u64::from(bucket),
        ) >> 11;
        let role = Role { name: name.into(), bucket, clock: Clock::new(&self.world, fault), seed };
        Rc::new(Player { process, role, actor: RefCell::default() })
    }

    fn line_of(&'a self, task: TaskId, name: &str, is_cold: bool) -> Line<'a> {
        let mut players = self.players.borrow_mut();
        players.retain(|player| !is_cold || player.role.name != name);
        let player =
            players.iter().find(|player| player.role.name == name).cloned().unwrap_or_else(|| {
                let fault =
                    self.scenario.clocks.get(name).filter(|_| self.abilities.takes_clock_faults);
                let process = self.processes.replace(self.processes.get() + 1);
                players
                    .push_mut(self.new_player(
                        (task, process),
                        name,
                        CATALOG,
                        fault.copied().unwrap_or_default(),
                    ))
                    .clone()
            });
        Line { stage: self, task, player }
    }

    pub fn line(&'a self, action: &Action) -> Line<'a> {
        self.line_of(action.task, &action.actor, action.cold)
    }

    /// A line for one of the suite's own tasks.
    pub fn own_line(&'a self, task: TaskId, name: &str) -> Line<'a> {
        self.line_of(task, name, false)
    }

    /// Keeps the first reason to end the run.
    pub fn finish(&self, result: Result<(), Stop>) {
        if let Err(stop @ (Stop::Flaw(_) | Stop::Problem(_))) = result {
            self.stop.borrow_mut().get_or_insert(stop);
        }
    }

    pub fn take_stop(&self) -> Result<(), Stop> {
        self.stop.take().map_or(Ok(()), Err)
    }

    /// Clears up after a process that has crashed.
    pub fn bury(&self, process: ProcessId, fault: Fault) -> Result<(), Stop> {
        self.players.borrow_mut().retain(|player| player.process != process);
        let aftermath = self.site.after_crash(fault)?;
        if aftermath.as_ref().is_none_or(|aftermath| aftermath.flaw.is_none()) {
            self.observe_black_box()?;
        }
        self.history.borrow_mut().on_death(process);
        self.end_trial();
        let Some(Aftermath { told, tested, flaw }) = aftermath else { return Ok(()) };
        self.aside(told);
        self.history.borrow().raise(tested);
        flaw.map_or(Ok(()), |flaw| Err(flaw.into()))
    }

    fn observe_black_box(&self) -> Result<(), Stop> {
        if self.abilities.sight == Sight::BlackBox { self.observe(None) } else { Ok(()) }
    }

    /// Asks the backend for new versions, which `event` made, or else the calls that they name.
    pub fn observe(&self, event: Option<&Event>) -> Result<(), Stop> {
        let seq = self.history.borrow().head().seq;
        let versions = self.while_mended(|| self.site.versions_after(seq))?;
        let mut history = self.history.borrow_mut();
        for version in versions {
            let named = || {
                version
                    .event
                    .reason
                    .as_ref()?
                    .strip_prefix("call ")?
                    .parse::<usize>()
                    .ok()?
                    .checked_sub(1)
            };
            let by = event.map_or_else(named, |event| history.call_of(event));
            let Some(by) = by.filter(|by| *by < history.calls.len()) else {
                let seq = version.seq;
                fail!(
                    Rule::Audited,
                    "the event of v{seq} gives the reason that its call was sent",
                    "it does not"
                );
            };
            history.on_version(version, by, event.map(|event| event.path.clone()))?;
        }
        Ok(())
    }
}

impl Line<'_> {
    /// Makes a call, and has it checked.
    pub async fn call(&self, operation: Operation) -> Result<Outcome, Stop> {
        let (stage, Player { process, role, actor }) = (self.stage, &*self.player);
        if !stage.abilities.takes(&operation) {
            return Err(Stop::Lacked);
        }
        let started = actor.borrow().clone();
        let started = started.map_or_else(|| stage.site.actor(role.clone()), Ok)?;
        actor.replace(Some(started.clone()));
        stage.observe_black_box()?;
        let caller = Caller {
            task: self.task,
            actor: &role.name,
            process: *process,
            bucket: role.bucket,
            clock: &role.clock,
            is_calm: self.task >= OWN_TASKS,
        };
        let id = stage.history.borrow_mut().on_call(caller, operation.clone());
        stage.world.set_tag(id as u32 + 1);
        let outcome = started.call(&operation, &format!("call {}", id + 1)).await?;
        stage.observe_black_box()?;
        stage.history.borrow_mut().on_return(id, &outcome)?;
        Ok(outcome)
    }

    /// The same task, calling through a new actor on another store.
    pub fn elsewhere(&self, name: &str, bucket: BucketId) -> Self {
        let player = self.stage.new_player(
            (self.task, self.player.process),
            name,
            bucket,
            ClockFault::default(),
        );
        Self { player, ..self.clone() }
    }
}
