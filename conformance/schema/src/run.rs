//! One scenario on one storage. A step is one whole transaction.
//!
//! The scheduler knows only requests to a simulated store. So each actor has a stand-in there,
//! which makes a get or a put named after the transaction that the actor waits to begin. Whatever
//! the scheduler does to that request, the runner then does to the real transaction.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use object_store::ObjectStoreExt;
use object_store::path::Path;
use parking_lot::Mutex;
use refschema_engine::storage::{Mode, Storage};
use refschema_engine::*;
use stocktake_faults::{Fault, Handle, Plan, Quirks, Sim, TaskId, Verb};
use stocktake_suite::harness::{Detail, Problem, Run, Violation};

use crate::actor::{Actor, Fate, Turn, injected};
use crate::call::{CLASS_NAME, COLLECTION_NAME, Call};
use crate::check::{Change, Checker, broken};
use crate::rules::Rule;
use crate::scenario::{LEASE_SECONDS, OBJECT_BYTES, Operation, Scenario};
use crate::story::{self, Told};
use crate::view::{CLASS, View, events_after};

const START_MICROS: i64 = 1_800_000_000_000_000;
const TRANSACTIONS_MAX: u32 = 5000;

/// Why a run ended early.
enum Stop {
    Broken(Violation),
    Problem(Problem),
}

impl From<Violation> for Stop {
    fn from(violation: Violation) -> Self {
        Self::Broken(violation)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::Storage => Self::Problem(Problem::new(error)),
            _ => broken(Rule::HonestReplies, "the class to be readable", error.message).into(),
        }
    }
}

struct Runner {
    storage: Arc<dyn Storage>,
    /// Reads past every turnstile.
    engine: Engine,
    now_micros: Arc<AtomicI64>,
    view: Rc<View>,
    last_event: Id,
    actors: BTreeMap<TaskId, Actor>,
    transactions: u32,
    checker: Checker,
    detail: Detail,
    run: Run,
}

pub(crate) async fn run(
    storage: Arc<dyn Storage>,
    scenario: &Scenario,
    plan: &mut dyn Plan,
    detail: Detail,
) -> Result<Run, Problem> {
    let mut runner = Runner::new(storage, scenario, detail).await.map_err(Problem::new)?;
    match runner.play(scenario, plan).await {
        Ok(()) => {}
        Err(Stop::Broken(violation)) => runner.run.violation = Some(violation),
        Err(Stop::Problem(problem)) => return Err(problem),
    }
    let Checker { exercised, lost_race, .. } = runner.checker;
    Ok(Run { exercised: exercised.into(), lost_race, ..runner.run })
}

async fn populate(engine: &Engine, scenario: &Scenario) -> Result<()> {
    let admin = &Caller::system();
    let home = engine.create_collection(admin, NewCollection::named(COLLECTION_NAME)).await?.id;
    let mut class = NewClass::new(home, CLASS_NAME, Policy::none());
    let field = ComputedField { name: "b".into(), pointer: "/b".into() };
    class.computed_fields.extend(scenario.has_computed_field.then_some(field));
    engine.create_class(admin, class).await?;
    engine.create_class(admin, NewClass::new(home, "elsewhere", Policy::none())).await?;
    let objects = (1..).zip(&scenario.objects);
    let objects = objects.map(|(n, data)| NewObject::new(&format!("old {n}"), &data.value()));
    engine.create_objects(admin, CLASS, objects.collect()).await.map(drop)
}

async fn stand_in(world: Handle, operation: Operation, turn: Arc<Mutex<Turn>>) {
    if let Operation::Wait { seconds } = operation {
        world.sleep(Duration::from_secs(seconds.into())).await;
    }
    let (store, wanted) = (world.store(0), || turn.lock().wanted);
    while let Some((mode, purpose)) = wanted() {
        let path = Path::from(purpose);
        if mode == Mode::Read {
            world.tamper(0, &path, Some(Default::default()));
            let _ = store.get(&path).await;
        } else {
            let _ = store.put(&path, Default::default()).await;
        }
    }
}

impl Runner {
    async fn new(storage: Arc<dyn Storage>, scenario: &Scenario, detail: Detail) -> Result<Self> {
        let now_micros = Arc::new(AtomicI64::new(START_MICROS));
        let now = now_micros.clone();
        let clock: Clock = Arc::new(move || {
            Timestamp::from_microsecond(now.load(Ordering::Relaxed)).unwrap_or_default()
        });
        let engine =
            |budgets| Engine::new(storage.clone(), budgets).map(|e| e.with_clock(clock.clone()));
        // The objects date from before the budget was lowered.
        populate(&engine(Budgets::default())?, scenario).await?;
        let engine = engine(Budgets {
            object_bytes: OBJECT_BYTES,
            batch_rows: scenario.batch_rows.into(),
            lease: Duration::from_secs(LEASE_SECONDS.into()),
            ..Budgets::default()
        })?;
        let mut run = Run::default();
        if detail == Detail::Story {
            run.story.setting = story::setting(scenario);
        }
        Ok(Self {
            view: Rc::new(View::read(&engine).await?),
            last_event: events_after(&engine, 0).await?.last().map_or(0, |event| event.id),
            actors: BTreeMap::new(),
            transactions: 0,
            checker: Checker::default(),
            storage,
            engine,
            now_micros,
            detail,
            run,
        })
    }

    fn say(&mut self, line: impl FnOnce() -> String) {
        self.run.story.lines.extend((self.detail == Detail::Story).then(line));
    }

    async fn play(&mut self, scenario: &Scenario, plan: &mut dyn Plan) -> Result<(), Stop> {
        self.checker.state(&self.view)?;
        let (mut sim, mut cast) =
            (Sim::new(START_MICROS, Quirks::default(), None), BTreeMap::new());
        for &(task, operation) in &scenario.operations {
            let turn = Arc::<Mutex<Turn>>::default();
            sim.spawn(task, task, stand_in(sim.handle().clone(), operation, turn.clone()));
            cast.insert(task, (operation, turn));
        }
        while let Some(event) = sim.step(plan) {
            self.now_micros.store(sim.handle().now_micros(), Ordering::Relaxed);
            let (task, verb, fault, late) = (event.task, event.verb, event.fault, event.late);
            let (operation, turn) = &cast[&task];
            if verb == Verb::Start
                && let Some(call) = Call::resolve(task, *operation, &self.view)
            {
                self.run.operations += 1;
                self.start(task, call, turn.clone()).await;
            }
            let call = self.actors.get(&task).map(|actor| &actor.call);
            let is_wait = matches!(operation, Operation::Wait { .. });
            if self.detail == Detail::Story && (call.is_some() || is_wait) {
                self.run.story.beats.push(story::beat(&event, call));
            }
            self.run.record(event, self.detail);
            match operation {
                Operation::Wait { seconds } if verb == Verb::Sleep => {
                    self.say(|| format!("{seconds} s pass."))
                }
                _ if verb.is_storage() && !late => self.transact(task, fault).await?,
                _ => {}
            }
        }

        let before = self.view.clone();
        if before.tasks.values().any(|task| task.status == WorkStatus::Running) {
            self.say(|| "Faults stop, and every lease ends.".into());
        }
        self.now_micros.fetch_add(i64::from(LEASE_SECONDS) * 1_000_000, Ordering::Relaxed);
        let last = cast.keys().next_back().map_or(1, |task| task.wrapping_add(1));
        let committed = self.run.committed;
        self.start(last, Call::Work { batches_max: None }, Arc::default()).await;
        while self.actors.contains_key(&last) {
            self.transact(last, None).await?;
        }
        self.run.committed = committed;
        Ok(self.checker.finish(&before, &self.view)?)
    }

    /// Runs a call up to its first transaction.
    async fn start(&mut self, task: TaskId, call: Call, turn: Arc<Mutex<Turn>>) {
        let mut actor = Actor::new(call, &self.engine, self.storage.clone(), turn);
        if actor.proceed(Fate::Runs).await.is_none() {
            self.actors.insert(task, actor);
        }
    }

    /// Lets an actor's next transaction meet its fate, and checks the result.
    async fn transact(&mut self, task: TaskId, fault: Option<Fault>) -> Result<(), Stop> {
        let Some(mut actor) = self.actors.remove(&task) else { return Ok(()) };
        self.transactions += 1;
        if self.transactions > TRANSACTIONS_MAX {
            let found = format!("no end after {TRANSACTIONS_MAX} transactions");
            return Err(broken(Rule::ScansFinish, "the workers to come to an end", found).into());
        }
        let (fate, is_write, before) = (Fate::of(fault), actor.wants_to_write(), self.view.clone());
        let reply = actor.proceed(fate).await;
        if let Some(Err(error @ Error { kind: ErrorKind::Storage, .. })) = &reply
            && *error != injected()
        {
            return Err(error.clone().into());
        }
        let (has_begun, mut events) = (fate != Fate::NeverBegins, Vec::new());
        if has_begun && is_write {
            self.view = Rc::new(View::read(&self.engine).await?);
            events = events_after(&self.engine, self.last_event).await?;
            self.last_event = events.last().map_or(self.last_event, |event| event.id);
        }

        let (call, after) = (&actor.call, &*self.view);
        if self.detail == Detail::Story {
            let (changes, reply) = (story::changes(&before, after), reply.as_ref());
            Told { task, call, is_write, fault, changes, reply }.add_to(&mut self.run.story);
        }
        if has_begun && is_write {
            let now_micros = self.now_micros.load(Ordering::Relaxed);
            let (before, events) = (&*before, &events[..]);
            self.checker.change(&Change {
                actor: task,
                call,
                fate,
                now_micros,
                before,
                after,
                events,
            })?;
        } else if has_begun {
            self.checker.read(task, &before);
        }
        match reply {
            Some(reply) => {
                self.run.committed += u64::from(reply.is_ok());
                self.checker.reply(task, call, &reply)?;
            }
            None if fault.is_some_and(Fault::is_crash) => {}
            None => drop(self.actors.insert(task, actor)),
        }
        Ok(())
    }
}
