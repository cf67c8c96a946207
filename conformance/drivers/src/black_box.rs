//! Black-box mode: real processes on storage of their own, racing and being killed.
//!
//! A call first waits a few steps, in which others can join it. Then all that wait are sent at
//! once, so that they really race. While it runs it takes more steps, spread over the time that
//! such a call usually takes, and a crash at one of those is a SIGKILL at that moment.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use object_store::{ObjectStore, PutMode, UpdateVersion};
use parking_lot::Mutex;
use stocktake_faults::{BucketId, Clock, ClockFault, Handle};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};
use stocktake_suite::catalog::{Actor, CATALOG, FOREIGN, Role, Site};
use stocktake_suite::harness::Problem;

use crate::pool::{Lease, Pool};
use crate::scratch::Folders;

const GATHERING_STEPS: u32 = 10;
/// A store that the checker does not watch.
const NOWHERE: BucketId = FOREIGN + 1;

/// A step that changes nothing, at which any kind of crash can be planned.
pub(crate) async fn crash_point(world: &Handle, label: &str) {
    let never = PutMode::Update(UpdateVersion { e_tag: Some("none".into()), version: None });
    let _ = world.store(NOWHERE).put_opts(&label.into(), "-".into(), never.into()).await;
}

/// The role of the process that only watches.
pub(crate) fn observer(world: &Handle) -> Role {
    let clock = Clock::new(world, ClockFault::default());
    Role { name: "observer".into(), bucket: CATALOG, clock, seed: 0 }
}

/// How long each operation has lately taken.
#[derive(Default)]
pub(crate) struct Pace(Mutex<HashMap<Discriminant<Operation>, Duration>>);

impl Pace {
    fn usual(&self, operation: &Operation) -> Duration {
        self.0.lock().get(&discriminant(operation)).copied().unwrap_or(Duration::from_millis(2))
    }

    fn note(&self, operation: &Operation, taken: Duration) {
        let usual = (self.usual(operation) * 3 + taken) / 4;
        self.0.lock().insert(discriminant(operation), usual);
    }
}

type Gathered = Rc<RefCell<Vec<Weak<Running>>>>;

pub(crate) struct BlackBoxSite {
    pool: Arc<Pool>,
    pace: Arc<Pace>,
    gathered: Gathered,
    observer: RefCell<Lease>,
    folders: Folders,
}

impl BlackBoxSite {
    pub fn new(pool: &Arc<Pool>, pace: &Arc<Pace>, world: &Handle) -> Result<Self, Problem> {
        let (folders, mut lease) = (Folders::new()?, pool.lease()?);
        folders.admit(&mut lease, &observer(world))?;
        let (pool, pace, gathered) = (pool.clone(), pace.clone(), Gathered::default());
        Ok(Self { pool, pace, gathered, observer: lease.into(), folders })
    }
}

impl Site for BlackBoxSite {
    fn actor(&self, role: Role) -> Result<Rc<dyn Actor>, Problem> {
        let mut lease = self.pool.lease()?;
        self.folders.admit(&mut lease, &role)?;
        let running = Rc::new(Running { lease: lease.into(), unsent: RefCell::default() });
        let (pace, gathered) = (self.pace.clone(), self.gathered.clone());
        Ok(Rc::new(BlackBoxActor { running, clock: role.clock, pace, gathered }))
    }

    fn versions_after(&self, seq: u64) -> Result<Vec<Version>, Problem> {
        Ok(self.observer.borrow_mut().process.observe(seq)?)
    }
}

struct Running {
    lease: RefCell<Lease>,
    unsent: RefCell<Option<(Instant, String, Operation)>>,
}

struct BlackBoxActor {
    running: Rc<Running>,
    clock: Clock,
    pace: Arc<Pace>,
    gathered: Gathered,
}

impl BlackBoxActor {
    fn send_gathered(&self) {
        for running in self.gathered.take().iter().filter_map(Weak::upgrade) {
            if let Some((now, reason, operation)) = running.unsent.take() {
                running.lease.borrow_mut().process.send_call(now, &reason, &operation);
            }
        }
    }
}

impl Actor for BlackBoxActor {
    fn call<'a>(
        &'a self,
        operation: &'a Operation,
        reason: &'a str,
    ) -> LocalBoxFuture<'a, Result<Outcome, Problem>> {
        Box::pin(async move {
            let (world, Running { lease, unsent }) = (self.clock.world(), &*self.running);
            let now = Instant::from_micros(self.clock.now_micros());
            unsent.replace(Some((now, reason.into(), operation.clone())));
            self.gathered.borrow_mut().push(Rc::downgrade(&self.running));
            for _ in 0..GATHERING_STEPS {
                world.yield_at("gathering").await;
            }
            let began = unsent.borrow().is_some().then(std::time::Instant::now);
            if began.is_some() {
                self.send_gathered();
            }
            // As many steps as the generator expects such a call to make writes.
            let is_long = matches!(operation, Operation::Begin { .. } | Operation::Seal { .. });
            let steps = if is_long { 6 } else { 3 };
            let slice = self.pace.usual(operation) / (steps + 1);
            let timed = |answer| {
                began.inspect(|began| self.pace.note(operation, began.elapsed()));
                answer
            };
            let mut answer = None;
            for _ in 0..steps {
                answer = answer.or_else(|| lease.borrow_mut().process.answer(slice).map(timed));
                crash_point(world, "running").await;
            }
            let process = &mut lease.borrow_mut().process;
            let answer = answer.unwrap_or_else(|| timed(process.wait()))?;
            Ok(process.outcome(answer)?)
        })
    }
}
