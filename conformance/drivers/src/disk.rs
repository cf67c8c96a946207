//! Disk mode: one call at a time, with its system calls recorded.
//!
//! A call runs to its end. Then it takes a step for each system call that changed the disk, and
//! one for its reply. A crash at one of those steps puts the folder back as a kill or a power cut
//! would have left it there, and the scenario goes on from that state.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use parking_lot::Mutex;
use stocktake_disk::{Disk, Loss, Tree};
use stocktake_faults::{Fault, Handle};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Instant, Version};
use stocktake_suite::catalog::check::Flaw;
use stocktake_suite::catalog::{Abilities, Actor, Aftermath, CATALOG, Role, Site};
use stocktake_suite::harness::{Problem, scenario_seed};

use crate::black_box::{crash_point, observer};
use crate::pool::{Lease, Pool};
use crate::recovery::Recovery;
use crate::scratch::{self, Folders};

const DAMAGE_SHOWN: usize = 4;

/// What a run with no crash did to its disk.
#[derive(Default)]
pub(crate) struct Survey {
    disk: Option<Disk>,
    /// The disk's position at each step.
    positions: Vec<usize>,
}

impl Survey {
    /// Each crash that could strike the run's `step`, with a digest of the state that it leaves.
    pub fn crashes(&self, step: usize) -> impl Iterator<Item = (Fault, u64)> {
        let faults =
            [Fault::CrashBefore].into_iter().chain((0..Loss::SYSTEMATIC).map(Fault::CrashDuring));
        faults.filter_map(move |fault| {
            let tree = self.disk.as_ref()?.tree(*self.positions.get(step)?, loss_in(fault));
            Some((fault, BuildHasherDefault::<DefaultHasher>::new().hash_one(tree)))
        })
    }
}

/// A trace stores a power cut as a crash during a step, with the number of its loss.
fn loss_in(fault: Fault) -> Option<Loss> {
    let Fault::CrashDuring(number) = fault else { return None };
    Some(Loss(number))
}

/// What the site and its actors share.
struct Machine {
    folders: Folders,
    disk: RefCell<Disk>,
    /// The system call that the step being taken comes before.
    position: Cell<usize>,
    /// That step is its call's last.
    is_replying: Cell<bool>,
    is_created: Cell<bool>,
    crashes: Cell<u64>,
    survey: Option<Arc<Mutex<Survey>>>,
}

pub(crate) struct DiskSite {
    recorded: Arc<Pool>,
    bare: Arc<Pool>,
    abilities: Abilities,
    role: Role,
    observer: RefCell<Lease>,
    actors: RefCell<Vec<Rc<DiskActor>>>,
    /// The newest version observed. No call was running then, so it has been acknowledged.
    head: RefCell<Version>,
    machine: Rc<Machine>,
}

impl DiskSite {
    pub fn new(
        [recorded, bare]: [&Arc<Pool>; 2],
        world: &Handle,
        abilities: Abilities,
        survey: Option<Arc<Mutex<Survey>>>,
    ) -> Result<Self, Problem> {
        let (folders, mut lease, role) = (Folders::new()?, bare.lease()?, observer(world));
        folders.admit(&mut lease, &role)?;
        let tree = Tree::read(folders.top()).map_err(scratch::failed)?;
        let machine = Machine {
            disk: Disk::new(folders.top(), &tree).into(),
            folders,
            position: Cell::default(),
            is_replying: Cell::default(),
            is_created: Cell::default(),
            crashes: Cell::default(),
            survey,
        };
        Ok(Self {
            recorded: recorded.clone(),
            bare: bare.clone(),
            abilities,
            role,
            observer: lease.into(),
            actors: RefCell::default(),
            head: RefCell::default(),
            machine: machine.into(),
        })
    }

    /// Leaves the folder as `tree`. Every process first lets go of its files.
    fn rewind_to(&self, tree: &Tree) -> Result<(), Problem> {
        let Machine { folders, disk, crashes, .. } = &*self.machine;
        let real = Tree::read(folders.top()).map_err(scratch::failed)?;
        let recorded = disk.borrow().tree(usize::MAX, None);
        if let Some((path, _)) = recorded.damage(&real).first() {
            return Err(Problem(format!(
                "disk mode cannot follow this driver: {} is not as its system calls left it. \
                 It may use mmap, sendfile or io_uring, or write after it has replied. \
                 Use --mode black-box",
                path.display()
            )));
        }
        let elsewhere = Folders::new()?;
        elsewhere.admit(&mut self.observer.borrow_mut(), &self.role)?;
        for actor in self.actors.borrow().iter().filter(|actor| actor.is_open.take()) {
            elsewhere.admit(&mut actor.lease.borrow_mut(), &actor.role)?;
        }
        self.actors.borrow_mut().retain(|actor| Rc::strong_count(actor) > 1);
        let real = Tree::read(folders.top());
        real.and_then(|real| tree.replace(&real, folders.top())).map_err(scratch::failed)?;
        disk.replace(Disk::new(folders.top(), tree));
        crashes.update(|count| count + 1);
        Ok(folders.admit(&mut self.observer.borrow_mut(), &self.role)?)
    }

    /// When the crash struck, and how what it left differs from what had been written.
    fn tell(&self, loss: Option<Loss>, left: &Tree) -> String {
        let (disk, position) = (self.machine.disk.borrow(), self.machine.position.get());
        let shown = |path: &Path| {
            path.strip_prefix("catalog")
                .ok()
                .filter(|p| p != &"")
                .unwrap_or(path)
                .display()
                .to_string()
        };
        let moment = match disk.call(position).filter(|_| !self.machine.is_replying.get()) {
            Some((call, path)) => format!("its {call} of {}", shown(path)),
            None => "its reply".into(),
        };
        if loss.is_none() {
            return format!("It was killed before {moment}");
        }
        let written = disk.tree(position, None);
        let mut damage = left.damage(&written);
        // The Inventory's files say most, and temporary ones least.
        damage.sort_by_key(|(path, what)| {
            (*what == "is back", !path.starts_with("catalog/inventory"))
        });
        let mut parts: Vec<_> =
            damage.iter().map(|(path, what)| format!("{} {what}", shown(path))).collect();
        if parts.len() > DAMAGE_SHOWN {
            let more = parts.drain(DAMAGE_SHOWN - 1..).count();
            parts.push(format!("{more} more differ"));
        }
        match parts.is_empty() {
            true => format!("The power failed before {moment}, and nothing was lost"),
            false => format!(
                "The power failed before {moment}. For want of a sync, {}",
                parts.join("; ")
            ),
        }
    }
}

impl Site for DiskSite {
    fn actor(&self, role: Role) -> Result<Rc<dyn Actor>, Problem> {
        let (lease, machine) = (self.recorded.lease()?.into(), self.machine.clone());
        let actor = Rc::new(DiskActor { lease, role, is_open: Cell::default(), machine });
        self.actors.borrow_mut().push(actor.clone());
        Ok(actor)
    }

    fn versions_after(&self, seq: u64) -> Result<Vec<Version>, Problem> {
        let versions = self.observer.borrow_mut().process.observe(seq)?;
        if let Some(newest) = versions.last() {
            self.head.replace(newest.clone());
        }
        Ok(versions)
    }

    fn after_crash(&self, fault: Fault) -> Result<Option<Aftermath>, Problem> {
        let (Machine { folders, disk, position, is_created, .. }, loss) =
            (&*self.machine, loss_in(fault));
        let left = disk.borrow().tree(position.get(), loss);
        let told = self.tell(loss, &left);
        self.rewind_to(&left)?;
        let mut reader = self.bare.lease()?;
        folders.admit(&mut reader, &self.role)?;
        let recovery = Recovery {
            reader: &mut reader.process,
            observer: &mut self.observer.borrow_mut().process,
            now: Instant::from_micros(self.role.clock.now_micros()),
            abilities: &self.abilities,
            folder: folders.of(CATALOG),
        }
        .check(is_created.get().then_some(&self.head.borrow()));
        let fault =
            recovery.map_err(|problem| Problem(format!("{problem}\nAfter a crash: {told}.")))?;
        let rule =
            if loss.is_some() && is_created.get() { Rule::DurableCommit } else { Rule::Recovers };
        let flaw = fault.map(|(expected, found)| Flaw { rule, expected, found });
        Ok(Some(Aftermath { told, tested: rule, flaw }))
    }
}

impl Drop for DiskSite {
    fn drop(&mut self) {
        if let Some(survey) = &self.machine.survey {
            survey.lock().disk = Some(self.machine.disk.borrow().clone());
        }
    }
}

struct DiskActor {
    lease: RefCell<Lease>,
    role: Role,
    is_open: Cell<bool>,
    machine: Rc<Machine>,
}

impl DiskActor {
    fn run(&self, operation: &Operation, reason: &str) -> Result<Outcome, crate::Problem> {
        let (mut lease, machine) = (self.lease.borrow_mut(), &self.machine);
        if !self.is_open.replace(true) {
            lease.recorder.iter_mut().try_for_each(|r| r.clear()).map_err(scratch::failed)?;
            let seed = scenario_seed(self.role.seed, machine.crashes.get());
            machine.folders.admit(&mut lease, &Role { seed, ..self.role.clone() })?;
        }
        let now = Instant::from_micros(self.role.clock.now_micros());
        let outcome = lease.process.call(now, reason, operation)?;
        if let Some(recorder) = &mut lease.recorder {
            recorder.play_into(&mut machine.disk.borrow_mut()).map_err(scratch::failed)?;
        }
        Ok(outcome)
    }
}

impl Actor for DiskActor {
    fn call<'a>(
        &'a self,
        operation: &'a Operation,
        reason: &'a str,
    ) -> LocalBoxFuture<'a, Result<Outcome, Problem>> {
        Box::pin(async move {
            let Machine { disk, position, is_replying, is_created, survey, .. } = &*self.machine;
            let first = disk.borrow().end();
            let outcome = self.run(operation, reason)?;
            let end = disk.borrow().end();
            for at in first..=end {
                position.set(at);
                is_replying.set(at == end);
                survey.iter().for_each(|survey| survey.lock().positions.push(at));
                // A path would make a poor name for a step, since temporary ones are random.
                let call =
                    disk.borrow().call(at).filter(|_| at < end).map(|(call, _)| call.to_string());
                crash_point(self.role.clock.world(), call.as_deref().unwrap_or("reply")).await;
            }
            is_created.update(|was| {
                was || (*operation == Operation::Create && outcome == Outcome::Done)
                    || matches!(outcome, Outcome::Committed { .. })
            });
            Ok(outcome)
        })
    }
}
