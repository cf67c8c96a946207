//! The catalog suite, fitted to a driver and a mode.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use stocktake_faults::{Fault, Handle, Plan, Planned, Quirks, TaskId, Trouble};
use stocktake_spec::operation::Profile;
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::{
    Abilities, Act, Action, Backend, CatalogSuite, Scenario, Sight, Site, acceptance_cases,
    each_operation,
};
use stocktake_suite::harness::{Case, Detail, Problem, RuleText, Run, Suite, scenario_seed};

use crate::black_box::{BlackBoxSite, Pace};
use crate::disk::{DiskSite, Survey};
use crate::endpoint::EndpointSite;
use crate::pool::{Fitting, Pool};
use crate::protocol::Hello;
use crate::{Driver, Mode};

/// About how many system calls one write to a store takes.
const CALLS_PER_WRITE: u16 = 7;

/// A driver that has said hello.
pub struct Candidate {
    driver: Driver,
    hello: Hello,
}

impl Candidate {
    /// Starts `driver` once, to ask what it is.
    pub fn greet(driver: &Driver) -> Result<Self, crate::Problem> {
        let hello = Pool::new(driver, Fitting::Endpoint).lease()?.hello()?.clone();
        Ok(Self { driver: driver.clone(), hello })
    }

    /// The modes that its storage allows.
    pub fn modes(&self) -> Vec<Mode> {
        let is_declared =
            |mode: &Mode| mode.storage().iter().any(|s| self.hello.storage.contains(s));
        Mode::ALL.into_iter().filter(is_declared).collect()
    }

    /// The suite for `mode`. Its processes live until it is dropped.
    pub fn suite(&self, mode: Mode) -> Result<DriverSuite, Problem> {
        if !self.modes().contains(&mode) {
            let storage = json!(mode.storage());
            return Err(Problem(format!(
                "{mode} mode needs a driver whose hello lists one of {storage} under \"storage\""
            )));
        }
        mode.works_here().map_err(|why| Problem(format!("cannot run {mode} mode: {why}")))?;
        let fitting = match mode {
            Mode::Endpoint => Fitting::Endpoint,
            Mode::Disk => Fitting::Recorder,
            Mode::BlackBox => Fitting::Bare,
        };
        let [actors, bare] = [fitting, Fitting::Bare].map(|with| Pool::new(&self.driver, with));
        let (hello, pace) = (self.hello.clone(), Arc::default());
        Ok(DriverSuite(Driven { hello, mode, actors, bare, pace, survey: None }))
    }
}

#[derive(Clone)]
struct Driven {
    hello: Hello,
    mode: Mode,
    actors: Arc<Pool>,
    bare: Arc<Pool>,
    pace: Arc<Pace>,
    survey: Option<Arc<Mutex<Survey>>>,
}

impl Driven {
    fn declares(&self, profile: Profile) -> bool {
        self.hello.profiles.contains(&profile)
    }
}

impl Backend for Driven {
    fn name(&self) -> String {
        format!("{} ({} mode)", self.hello.name, self.mode)
    }

    /// It leaves the command out. A trace may come from a stranger, and must never choose one.
    fn recipe(&self) -> Value {
        json!({ "driver": self.hello.name, "mode": self.mode })
    }

    fn abilities(&self) -> Abilities {
        let sight = match self.mode {
            Mode::Endpoint if self.declares(Profile::Layout) => Sight::Layout,
            Mode::Endpoint => Sight::Requests,
            Mode::Disk | Mode::BlackBox => Sight::BlackBox,
        };
        // A restore follows a loss of versions, which needs storage that can be tampered with.
        let is_testable =
            |profile: &Profile| *profile != Profile::Restore || sight > Sight::BlackBox;
        Abilities {
            profiles: self.hello.profiles.iter().copied().filter(is_testable).collect(),
            lacks: self.hello.lacks.iter().cloned().collect(),
            shares_handles: false,
            loses_power: self.mode == Mode::Disk,
            operations_max: if self.mode == Mode::Disk { 12 } else { 20 },
            ..Abilities::all(sight)
        }
    }

    fn site<'a>(&'a self, world: &Handle) -> Result<Box<dyn Site + 'a>, Problem> {
        let Self { hello, actors, bare, pace, survey, .. } = self;
        Ok(match self.mode {
            Mode::Endpoint => Box::new(EndpointSite::new(actors, world, &hello.storage)),
            Mode::BlackBox => Box::new(BlackBoxSite::new(actors, pace, world)?),
            Mode::Disk => {
                Box::new(DiskSite::new([actors, bare], world, self.abilities(), survey.clone())?)
            }
        })
    }
}

/// The catalog suite for one driver in one mode.
pub struct DriverSuite(Driven);

impl DriverSuite {
    /// The mode in which a trace with this recipe was saved, if it was saved from a driver.
    pub fn mode_of(recipe: &Value) -> Option<Mode> {
        serde_json::from_value(recipe.get("mode")?.clone()).ok()
    }

    fn catalog(&self) -> CatalogSuite<'_> {
        CatalogSuite::new(&self.0)
    }

    fn suits(&self, case: &Case<Scenario>) -> bool {
        let abilities = self.0.abilities();
        case.scenario.actions.iter().all(|action| action.act.suits(&abilities))
    }

    /// Outside endpoint mode the only fault is a crash, so each other becomes one.
    fn fitted(&self, mut case: Case<Scenario>) -> Case<Scenario> {
        if self.0.mode == Mode::Endpoint {
            return case;
        }
        case.scenario.quirks = Quirks::default();
        for (at, planned) in case.troubles.iter_mut().enumerate() {
            let dice = scenario_seed(case.seed, at as u64);
            let crash = match (self.0.mode, planned.trouble) {
                (Mode::BlackBox, Trouble::Stall(_)) => continue,
                (Mode::Disk, _) if !dice.is_multiple_of(4) => {
                    Fault::CrashDuring((dice >> 8) as u32 % 64)
                }
                (Mode::Disk, _) => Fault::CrashBefore,
                _ => Fault::CrashAfter,
            };
            planned.trouble = Trouble::Fault(crash);
            if self.0.mode == Mode::Disk && planned.writes_only {
                planned.nth = planned.nth * CALLS_PER_WRITE + (dice >> 40) as u16 % CALLS_PER_WRITE;
            }
        }
        case
    }

    /// A case for each distinct state that a crash could leave in `whole`'s last action, or just
    /// after it.
    fn crashed_in_each_state(
        &self,
        mut whole: Case<Scenario>,
    ) -> Result<Vec<Case<Scenario>>, Problem> {
        let Some(last) = whole.scenario.actions.last().cloned() else { return Ok(Vec::new()) };
        let read = Action {
            task: last.task + 1,
            actor: "reader".into(),
            act: Act::Read,
            pause_seconds: 0,
            ..last
        };
        let tasks = [last.task, read.task];
        whole.scenario.actions.push(read);
        let survey = Arc::new(Mutex::new(Survey::default()));
        let surveyor = Self(Driven { survey: Some(survey.clone()), ..self.0.clone() });
        let run = surveyor.run(&whole.scenario, &mut whole.plan(), Detail::Events)?;
        let (survey, mut cases) = (survey.lock(), Vec::new());
        for task in tasks {
            let steps = run.events.iter().filter(|event| event.verb.is_storage()).enumerate();
            let mut states = BTreeSet::new();
            for (nth, (step, _)) in steps.filter(|(_, event)| event.task == task).enumerate() {
                // Once it has replied there is no process to kill.
                let is_new = |&(fault, state): &(Fault, u64)| {
                    (task == last.task || fault != Fault::CrashBefore) && states.insert(state)
                };
                for (fault, _) in survey.crashes(step).filter(is_new) {
                    let trouble = Trouble::Fault(fault);
                    let mut case = whole.clone();
                    case.troubles =
                        vec![Planned { task, writes_only: false, nth: nth as u16, trouble }];
                    // The seed's third bit chooses between resuming and discarding what is left.
                    case.scenario.seed = 1 + 4 * (cases.len() as u32 % 2);
                    cases.push(case);
                }
            }
        }
        cases.push(whole);
        Ok(cases)
    }
}

impl Suite for DriverSuite {
    type Scenario = Scenario;

    const NAME: &'static str = CatalogSuite::NAME;

    fn backend(&self) -> String {
        self.0.name()
    }

    fn recipe(&self) -> Value {
        self.0.recipe()
    }

    fn rules(&self) -> Vec<RuleText> {
        let mut rules = self.catalog().rules();
        for (text, rule) in rules.iter_mut().zip(Rule::ALL) {
            let why = match self.0.mode {
                Mode::Disk if matches!(rule, Rule::DurableCommit | Rule::Recovers) => continue,
                Mode::Disk => "it is left to the other modes",
                Mode::BlackBox if rule.profile() == Profile::Restore => {
                    "its storage cannot be tampered with"
                }
                _ => continue,
            };
            text.skipped = Some(why.into());
        }
        rules
    }

    fn caveat(&self) -> Option<String> {
        self.catalog().caveat()
    }

    fn generate(&self, seed: u64) -> Case<Scenario> {
        self.fitted(self.catalog().generate(seed))
    }

    fn fixed_cases(&self) -> Result<Vec<Case<Scenario>>, Problem> {
        if self.0.mode != Mode::Disk {
            let cases = self.catalog().fixed_cases()?;
            return Ok(cases.into_iter().map(|case| self.fitted(case)).collect());
        }
        let mut cases = Vec::new();
        // `create` goes last. A missing sync shows there too, but a lost commit explains it better.
        let mut wholes = each_operation();
        wholes.sort_by_key(|whole| whole.scenario.actions.iter().any(|a| a.act == Act::Create));
        for whole in wholes.into_iter().filter(|case| self.suits(case)) {
            cases.extend(self.crashed_in_each_state(whole)?);
        }
        Ok(cases)
    }

    fn fixed_cases_kept(&self) -> usize {
        let has_them = self.0.mode != Mode::Disk;
        acceptance_cases().iter().filter(|case| has_them && self.suits(case)).count()
    }

    fn run(
        &self,
        scenario: &Scenario,
        plan: &mut dyn Plan,
        detail: Detail,
    ) -> Result<Run, Problem> {
        let mut scenario = scenario.clone();
        // The disk can be wound back to the middle of a call only if no other has run since.
        for action in &mut scenario.actions {
            action.waits |= self.0.mode == Mode::Disk;
        }
        let mut run = self.catalog().run(&scenario, plan, detail)?;
        if self.0.mode != Mode::Endpoint {
            run.storage_requests = 0;
        }
        Ok(run)
    }

    fn operations(&self, scenario: &Scenario) -> Vec<TaskId> {
        self.catalog().operations(scenario)
    }

    fn without(&self, scenario: &Scenario, tasks: &[TaskId]) -> Scenario {
        self.catalog().without(scenario, tasks)
    }

    fn simpler(&self, scenario: &Scenario) -> Vec<Scenario> {
        self.catalog().simpler(scenario)
    }
}
