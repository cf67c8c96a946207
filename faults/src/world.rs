//! The state that the scheduler and its tasks share: storage, time and the waiting requests.

use std::task::Waker;

use object_store::path::Path;
use rustc_hash::FxHashMap;

use crate::request::{Body, Reply, Request, Status, Success, answer};
use crate::step::{Key, shape};
use crate::{
    Answer, Bucket, Choice, Effect, Event, Fault, ProcessId, Quirks, RealStore, TaskId, Waiting,
};

/// How far each step moves the clock. The odd microsecond makes instants use all their digits.
const STEP_MICROS: i64 = 1_001;

/// The task that is being polled.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Caller {
    pub task: TaskId,
    pub process: ProcessId,
    pub tag: u32,
}

pub(crate) struct Pending {
    ticket: u64,
    caller: Caller,
    request: Request,
    /// Absent once nobody waits for the reply.
    waker: Option<Waker>,
}

#[derive(Default)]
pub(crate) struct World {
    pub buckets: Vec<Bucket>,
    pub quirks: Quirks,
    pub real: Option<RealStore>,
    pub real_error: Option<String>,
    pub now_micros: i64,
    pub caller: Option<Caller>,
    /// The plan's view of `pending`, index for index.
    pub waiting: Vec<Waiting>,
    pending: Vec<Pending>,
    replies: Vec<(u64, Reply)>,
    occurrences: FxHashMap<(TaskId, u64), u32>,
    tickets: u64,
}

impl World {
    /// Queues a request and returns the ticket for its reply.
    pub fn submit(&mut self, caller: Caller, request: Request, waker: Waker) -> u64 {
        self.tickets += 1;
        self.queue(Pending { ticket: self.tickets, caller, request, waker: Some(waker) });
        self.tickets
    }

    fn queue(&mut self, pending: Pending) {
        let (task, verb) = (pending.caller.task, pending.request.body.verb());
        let shape = shape(verb, pending.request.path.as_ref());
        let count = self.occurrences.entry((task, shape)).or_default();
        let key = Key { task, shape, occurrence: *count };
        *count += 1;
        self.waiting.push(Waiting { key, task, verb, late: pending.waker.is_none() });
        self.pending.push(pending);
    }

    /// The reply for `ticket`, if its step has been taken.
    pub fn collect(&mut self, ticket: u64) -> Option<Reply> {
        let at = self.replies.iter().position(|(owner, _)| *owner == ticket)?;
        Some(self.replies.swap_remove(at).1)
    }

    /// The caller stopped waiting. A write that was issued still lands.
    pub fn abandon(&mut self, ticket: u64) {
        self.collect(ticket);
        let is_awaited = |p: &Pending| p.ticket == ticket && p.waker.is_some();
        let Some(at) = self.pending.iter().position(is_awaited) else { return };
        if self.waiting[at].verb.is_write() {
            self.pending[at].waker = None;
            self.waiting[at].late = true;
        } else {
            self.pending.remove(at);
            self.waiting.remove(at);
        }
    }

    /// Drops the requests that a dying process had yet to send.
    pub fn forget(&mut self, process: ProcessId) {
        for at in (0..self.pending.len()).rev() {
            if self.pending[at].caller.process == process && self.pending[at].waker.is_some() {
                self.pending.remove(at);
                self.waiting.remove(at);
            }
        }
    }

    /// Carries a request out, with no fault.
    pub fn apply(&mut self, request: &Request) -> (Reply, Option<Effect>) {
        if let Body::Pause(_, length) = request.body {
            self.now_micros += length.as_micros() as i64;
            return (Ok(Success::Done), None);
        }
        let index = usize::from(request.bucket);
        if self.buckets.len() <= index {
            self.buckets.resize_with(index + 1, Bucket::default);
        }
        let reply = match &self.real {
            Some(real) => real.reply(request),
            None => self.buckets[index].reply(request, self.quirks),
        };
        if let (Some(_), Err(error), Answer::Failed) = (&self.real, &reply, answer(&reply))
            && !matches!(error, object_store::Error::NotImplemented { .. })
        {
            self.real_error.get_or_insert_with(|| error.to_string());
        }
        let effect =
            reply.as_ref().ok().and_then(|_| self.buckets[index].record(request, self.now_micros));
        (reply, effect)
    }

    /// Takes one step.
    pub fn perform(&mut self, choice: Choice) -> Event {
        use Fault::*;
        self.now_micros += STEP_MICROS;
        let Waiting { key, verb, late, .. } = self.waiting.remove(choice.index);
        let Pending { ticket, caller, request, mut waker } = self.pending.remove(choice.index);
        let fault = choice.fault.filter(|_| !late).and_then(|fault| fault.fitted_to(verb));
        let failure = |status: Status| Err(status.at(&request.path));
        let (mut reply, effect) = match fault {
            None | Some(CrashAfter | LostReply | Resent) => self.apply(&request),
            Some(CrashDuring(bytes)) => (failure(Status::Timeout), self.tear(&request, bytes)),
            Some(CrashBefore | CrashInFlight | Late) => (failure(Status::Timeout), None),
            Some(Error) => (failure(Status::Busy), None),
            Some(Conflict) => (failure(Status::Conflict), None),
        };
        let answer = answer(&reply);
        match fault {
            Some(LostReply) => reply = failure(Status::Timeout),
            Some(Late | CrashInFlight) => {
                self.queue(Pending { ticket, caller, request: request.clone(), waker: None })
            }
            Some(Resent) => self.queue(Pending {
                ticket,
                caller,
                request: request.clone(),
                waker: waker.take(),
            }),
            _ => {}
        }
        if let Some(waker) = waker.filter(|_| !fault.is_some_and(Fault::is_crash)) {
            self.replies.push((ticket, reply));
            waker.wake();
        }
        let Caller { task, process, tag } = caller;
        let Request { bucket, path, .. } = request;
        Event { key, task, process, tag, verb, bucket, path, late, fault, answer, effect }
    }

    /// Leaves what a process that died partway through a put would leave.
    fn tear(&mut self, request: &Request, sent: u32) -> Option<Effect> {
        let Body::Put { bytes, mode, attributes, in_place } = request.body.clone() else {
            return None;
        };
        let bytes = bytes.slice(..sent as usize % bytes.len().max(1));
        if in_place {
            let body = Body::Put { bytes, mode, attributes, in_place };
            return self.apply(&Request { body, ..request.clone() }).1;
        }
        let (full, name) = (request.path.as_ref(), request.path.filename()?);
        let folder = &full[..full.len() - name.len()];
        let path = Path::parse(format!("{folder}.{name}.4242.{sent:012x}.tmp")).ok()?;
        let _ = self.apply(&Request { bucket: request.bucket, path, body: Body::overwrite(bytes) });
        None
    }
}
