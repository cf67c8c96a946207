//! A reference process whose parts know which call they are serving.

use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, LocalBoxFuture};
use object_store::{Extensions, ObjectStore};
use parking_lot::Mutex;
use refcat_catalog::{EmbargoReader, Error, Host, Objects, Settings, Storage};
use stocktake_faults::{Clock, Handle};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};
use stocktake_suite::catalog::{
    Abilities, Actor, Backend, Parts, Reference, ReferenceActor, Role, Site,
};
use stocktake_suite::harness::Problem;

use super::Bug;
use super::bug::Hooks;
use super::log::HookedLog;
use super::store::HookedStore;

/// What a bug remembers: one value of each type.
#[derive(Default)]
pub struct Memory(Mutex<Extensions>);

impl Memory {
    pub fn keep<T: Clone + Send + Sync + 'static>(&self, value: T) {
        self.0.lock().insert(value);
    }

    pub fn recall<T: Clone + Send + Sync + 'static>(&self) -> Option<T> {
        self.0.lock().get().cloned()
    }

    pub fn take<T: Send + Sync + 'static>(&self) -> Option<T> {
        self.0.lock().remove()
    }
}

/// One call in which the hooks apply.
pub type Call = Arc<CallState>;

/// What every hook is told.
pub struct CallState {
    pub operation: Operation,
    /// Lasts as long as the call.
    pub memory: Memory,
    /// Lasts as long as the process.
    pub cache: Arc<Memory>,
    /// The process's parts, with no hooks.
    pub sound: Parts,
}

impl CallState {
    /// A new handle, with no hooks.
    pub fn sound_storage(&self) -> Storage {
        Storage::new(self.sound.store.clone(), self.sound.settings.clone())
    }

    /// The catalog's objects, with no hooks.
    pub fn io(&self) -> Objects {
        self.sound_storage().objects().clone()
    }
}

/// The hooks, and the call that is being polled if they apply to it.
pub struct Wiring {
    pub hooks: Hooks,
    polled: Mutex<Option<Call>>,
}

impl Wiring {
    /// `hook` and its call, if it applies now.
    pub fn active<H: Clone>(&self, hook: &Option<H>) -> Option<(H, Call)> {
        Some((hook.clone()?, self.polled.lock().clone()?))
    }
}

/// What a replaced operation is given.
pub struct Task {
    pub call: Call,
    reference: Rc<ReferenceActor>,
    reason: String,
}

impl Task {
    /// Has the reference carry out `operation`.
    pub async fn delegate(&self, operation: &Operation) -> Result<Outcome, Error> {
        Ok(self
            .reference
            .call(operation, &self.reason)
            .await
            .expect("the reference always answers"))
    }

    /// Has the reference carry out the call.
    pub async fn as_usual(&self) -> Result<Outcome, Error> {
        self.delegate(&self.call.operation).await
    }

    /// The process's handle.
    pub fn storage(&self) -> Storage {
        self.reference.storage().because(&self.reason)
    }

    /// Reads the head through that handle.
    pub async fn head(&self) -> Result<Arc<Version>, Error> {
        Ok(EmbargoReader::new(&self.storage()).inventory().await?.version().clone())
    }
}

struct Process {
    during: fn(&Operation) -> bool,
    wiring: Arc<Wiring>,
    cache: Arc<Memory>,
    sound: Parts,
    reference: Rc<ReferenceActor>,
}

impl Actor for Process {
    fn call<'a>(
        &'a self,
        operation: &'a Operation,
        reason: &'a str,
    ) -> LocalBoxFuture<'a, Result<Outcome, Problem>> {
        let call = (self.during)(operation).then(|| {
            let (cache, sound) = (self.cache.clone(), self.sound.clone());
            Arc::new(CallState {
                operation: operation.clone(),
                memory: Memory::default(),
                cache,
                sound,
            })
        });
        Box::pin(async move {
            let mut work = pin!(async {
                let Some((perform, call)) = self.wiring.hooks.perform.as_ref().zip(call.clone())
                else {
                    return self.reference.call(operation, reason).await;
                };
                let task = Task { call, reference: self.reference.clone(), reason: reason.into() };
                Ok(perform(task).await.unwrap_or_else(Into::into))
            });
            // Calls share the process's parts, and take turns only between polls.
            poll_fn(|context| {
                self.wiring.polled.lock().clone_from(&call);
                work.as_mut().poll(context)
            })
            .await
        })
    }
}

struct HookedHost {
    sound: Arc<dyn Host>,
    clock: Clock,
    wiring: Arc<Wiring>,
}

impl Host for HookedHost {
    fn now(&self) -> Instant {
        match self.wiring.active(&self.wiring.hooks.now) {
            Some((now, _)) => Instant::from_micros(now(&self.clock)),
            None => self.sound.now(),
        }
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        self.sound.sleep(length)
    }

    fn random(&self) -> u128 {
        self.sound.random()
    }

    fn actor(&self) -> String {
        self.sound.actor()
    }
}

impl Backend for Bug {
    fn name(&self) -> String {
        self.about.name.into()
    }

    fn abilities(&self) -> Abilities {
        Reference::default().abilities()
    }

    fn site<'a>(&'a self, _world: &Handle) -> Result<Box<dyn Site + 'a>, Problem> {
        Ok(Box::new(self))
    }
}

impl Site for &Bug {
    fn actor(&self, role: Role) -> Result<Rc<dyn Actor>, Problem> {
        let sound = Reference::default().parts(&role);
        let wiring = Arc::new(Wiring { hooks: self.hooks.clone(), polled: Mutex::default() });
        let [store, replica] = [&sound.store, &sound.replica].map(|sound| {
            Arc::new(HookedStore { sound: sound.clone(), wiring: wiring.clone() })
                as Arc<dyn ObjectStore>
        });
        let host = HookedHost {
            sound: sound.settings.host.clone(),
            clock: role.clock,
            wiring: wiring.clone(),
        };
        let (log, host) = (Arc::new(HookedLog(wiring.clone())), Arc::new(host));
        let settings = Settings { log, host, ..sound.settings.clone() };
        let reference = Rc::new(ReferenceActor::new(Parts { store, replica, settings }));
        Ok(Rc::new(Process {
            during: self.during,
            wiring,
            cache: Arc::default(),
            sound,
            reference,
        }))
    }

    fn versions_after(&self, _seq: u64) -> Result<Vec<Version>, Problem> {
        Err(Problem::new("the suite reads the root-and-leaf layout itself"))
    }
}
