//! The scheduler: polls every task until it blocks, then lets one request proceed.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures::future::LocalBoxFuture;
use object_store::path::Path;
use parking_lot::Mutex;

use crate::request::{Body, Reply, Request};
use crate::world::{Caller, World};
use crate::{
    Bucket, BucketId, Event, Fault, Plan, ProcessId, Quirks, RealStore, SimStore, TaskId, Verb,
};

/// A task's way into the world: stores, time and yield points.
///
/// A request made outside any task, by an observer or a test, is answered at once and is no step.
#[derive(Clone)]
pub struct Handle(Arc<Mutex<World>>);

impl Handle {
    /// One of the world's stores.
    pub fn store(&self, bucket: BucketId) -> Arc<SimStore> {
        Arc::new(SimStore::new(self.clone(), bucket))
    }

    /// The true time, which is also the storage server's, in microseconds since 1970.
    pub fn now_micros(&self) -> i64 {
        self.0.lock().now_micros
    }

    /// Sets that time, in a world whose clock follows another's.
    pub fn set_now_micros(&self, micros: i64) {
        self.0.lock().now_micros = micros;
    }

    /// How this world's stores behave.
    pub fn quirks(&self) -> Quirks {
        self.0.lock().quirks
    }

    /// Changes how they behave, for an actor whose protocol rules some quirks out.
    pub fn set_quirks(&self, quirks: Quirks) {
        self.0.lock().quirks = quirks;
    }

    /// Takes a step that moves the clock on by `length`.
    pub async fn sleep(&self, length: Duration) {
        self.pause(Verb::Sleep, Path::default(), length).await;
    }

    /// Takes a step that does nothing but let others run. `label` names it in traces.
    pub async fn yield_at(&self, label: &str) {
        self.pause(Verb::Yield, label.into(), Duration::ZERO).await;
    }

    async fn pause(&self, verb: Verb, path: Path, length: Duration) {
        let _ = self.request(Request { bucket: 0, path, body: Body::Pause(verb, length) }).await;
    }

    /// Labels the running task's requests from now on, so that a late one can be traced to the
    /// call that made it.
    pub fn set_tag(&self, tag: u32) {
        if let Some(caller) = &mut self.0.lock().caller {
            caller.tag = tag;
        }
    }

    /// Looks at a store's contents without taking a step. `look` must not use the world.
    pub fn inspect<T>(&self, bucket: BucketId, look: impl FnOnce(&Bucket) -> T) -> T {
        match self.0.lock().buckets.get(usize::from(bucket)) {
            Some(bucket) => look(bucket),
            None => look(&Bucket::default()),
        }
    }

    /// Replaces an object, or with `None` deletes it, behind every actor's back.
    pub fn tamper(&self, bucket: BucketId, path: &Path, bytes: Option<Bytes>) {
        let body = bytes.map_or(Body::Delete, Body::overwrite);
        let _ = self.0.lock().apply(&Request { bucket, path: path.clone(), body });
    }

    pub(crate) fn request(&self, request: Request) -> Exchange<'_> {
        Exchange { world: &self.0, request: Some(request), ticket: None }
    }
}

/// One request, from issue to reply.
pub(crate) struct Exchange<'a> {
    world: &'a Mutex<World>,
    request: Option<Request>,
    ticket: Option<u64>,
}

impl Future for Exchange<'_> {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Reply> {
        let mut world = self.world.lock();
        if let Some(request) = self.request.take() {
            let Some(caller) = world.caller else { return Poll::Ready(world.apply(&request).0) };
            self.ticket = Some(world.submit(caller, request, context.waker().clone()));
            return Poll::Pending;
        }
        let reply = self.ticket.and_then(|ticket| world.collect(ticket));
        reply.map_or(Poll::Pending, |reply| {
            self.ticket = None;
            Poll::Ready(reply)
        })
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.world.lock().abandon(ticket);
        }
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Ordering::Release);
    }
}

struct Task<'a> {
    caller: Caller,
    future: LocalBoxFuture<'a, ()>,
    woken: Arc<Woken>,
    waker: Waker,
}

/// Runs tasks one step at a time on the calling thread.
///
/// A task that stands for a thread or a process blocks inside `poll` until that has made its next
/// request, and stops it when dropped. So one scheduler serves all three kinds of actor.
pub struct Sim<'a> {
    handle: Handle,
    tasks: Vec<Task<'a>>,
}

impl<'a> Sim<'a> {
    /// An empty world whose clock starts at `start_micros`.
    pub fn new(start_micros: i64, quirks: Quirks, real: Option<RealStore>) -> Self {
        let mut world = World::default();
        (world.now_micros, world.quirks, world.real) = (start_micros, quirks, real);
        Self { handle: Handle(Arc::new(Mutex::new(world))), tasks: Vec::new() }
    }

    /// The handle for tasks and observers.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Adds a task. Its first step is a [`Verb::Start`], before which none of `work` runs.
    pub fn spawn(&mut self, task: TaskId, process: ProcessId, work: impl Future<Output = ()> + 'a) {
        let handle = self.handle.clone();
        let future = Box::pin(async move {
            handle.pause(Verb::Start, Path::default(), Duration::ZERO).await;
            work.await;
        });
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let waker = Waker::from(woken.clone());
        self.tasks.push(Task { caller: Caller { task, process, tag: 0 }, future, woken, waker });
    }

    /// Takes the step that `plan` chooses; `None` if no request is waiting.
    ///
    /// No task runs between the step and the return, so the caller sees its effect before any
    /// actor does.
    pub fn step(&mut self, plan: &mut dyn Plan) -> Option<Event> {
        self.settle();
        let mut world = self.handle.0.lock();
        if world.waiting.is_empty() {
            return None;
        }
        let choice = plan.choose(&world.waiting);
        let event = world.perform(choice);
        drop(world);
        plan.took(&event);
        if event.fault.is_some_and(Fault::is_crash) {
            self.kill(event.process);
        }
        Some(event)
    }

    /// Ends every task of `process` where it stands. Requests already in flight still land.
    pub fn kill(&mut self, process: ProcessId) {
        self.handle.0.lock().forget(process);
        self.tasks.retain(|task| task.caller.process != process);
    }

    /// Runs every task until it is blocked or finished.
    pub fn settle(&mut self) {
        while let Some(at) = self.tasks.iter().position(|t| t.woken.0.load(Ordering::Acquire)) {
            let task = &mut self.tasks[at];
            task.woken.0.store(false, Ordering::Relaxed);
            self.handle.0.lock().caller = Some(task.caller);
            let polled = task.future.as_mut().poll(&mut Context::from_waker(&task.waker));
            task.caller = self.handle.0.lock().caller.take().unwrap_or(task.caller);
            if polled.is_ready() {
                self.tasks.remove(at);
            }
        }
    }

    /// The tasks that have neither finished nor died, with their processes.
    pub fn running(&self) -> impl Iterator<Item = (TaskId, ProcessId)> {
        self.tasks.iter().map(|task| (task.caller.task, task.caller.process))
    }

    /// Whether a request whose caller has gone has yet to land.
    pub fn has_late_requests(&self) -> bool {
        self.handle.0.lock().waiting.iter().any(|waiting| waiting.late)
    }

    /// The first failure of the [`RealStore`] that no fault asked for. After one, the world's copy
    /// of the store may be wrong, so the run proves nothing.
    pub fn real_error(&self) -> Option<String> {
        self.handle.0.lock().real_error.clone()
    }
}
