//! Taking in the start and the end of each call, and each step between.

use stocktake_faults::{Answer, BucketId, Clock, Event, Fault, ProcessId, TaskId, Verb};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Instant};

use super::Checked;
use super::history::{Call, CallId, History, Moment};
use crate::catalog::{CATALOG, FOREIGN, REPLICA, Sight};

/// What a step meant, for the run's counts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Meaning {
    pub lost_race: bool,
    pub mid_write_crash: bool,
}

/// Who makes a call.
pub struct Caller<'a> {
    pub task: TaskId,
    pub actor: &'a str,
    pub process: ProcessId,
    pub bucket: BucketId,
    pub clock: &'a Clock,
    pub is_calm: bool,
}

impl History {
    /// Records that a call begins.
    pub fn on_call(&mut self, caller: Caller, operation: Operation) -> CallId {
        let Caller { task, actor, process, bucket, clock, is_calm } = caller;
        let id = self.calls.len();
        let (closed, carried): (Vec<EditionId>, bool) = match &operation {
            Operation::Seal { editions, .. } => {
                (editions.iter().map(|e| e.edition).collect(), true)
            }
            Operation::Register { sealed, .. } | Operation::Upload { sealed, .. } => {
                (vec![sealed.edition], true)
            }
            Operation::Discard { edition, .. } => (vec![*edition], false),
            Operation::Expunge { editions, .. } => (editions.clone(), false),
            Operation::Restore { .. } | Operation::Rebuild { .. } => {
                self.impair(|impaired| impaired.restoring = true);
                (Vec::new(), false)
            }
            _ => (Vec::new(), false),
        };
        for known in self.editions.iter_mut().filter(|known| closed.contains(&known.name.edition)) {
            known.is_closing = true;
            known.carriers.extend(carried.then_some(id));
        }
        let older = self.running.iter().copied().filter(|id| self.calls[*id].process == process);
        let oldest_of_process = older.min().unwrap_or(id);
        self.calls.push(Call {
            task,
            actor: actor.into(),
            process,
            bucket,
            clock: clock.clone(),
            operation,
            outcome: None,
            is_running: true,
            is_calm,
            began_at: self.now(),
            clock_began_at: Instant::from_micros(clock.now_micros()),
            oldest_of_process,
            first: self.newest(),
            decided: self.newest(),
            has_acted: false,
            wrote: Vec::new(),
            was_faulted: false,
            was_disturbed: self.sight == Sight::BlackBox && !is_calm,
            met: self.impaired,
            effects: 0,
            hint_read: None,
            leaf_writes: 0,
            root_writes: 0,
        });
        self.running.push(id);
        self.note(Moment::Began(id));
        id
    }

    /// Checks and records how a call ended.
    pub fn on_return(&mut self, id: CallId, outcome: &Outcome) -> Checked {
        self.running.retain(|running| *running != id);
        self.note(Moment::Ended(id));
        let call = &mut self.calls[id];
        (call.outcome, call.is_running) = (Some(outcome.clone()), false);
        match call.bucket {
            CATALOG => self.check_outcome(id, outcome).and_then(|()| match outcome {
                Outcome::Refused(_) | Outcome::Unknown { .. } => Ok(()),
                _ => self.check_tidy(&self.calls[id]),
            }),
            FOREIGN => {
                self.raise(Rule::ForeignUntouched);
                ensure!(
                    matches!(outcome, Outcome::Refused(_)),
                    Rule::ForeignUntouched,
                    "a location that holds another layout is refused",
                    "it was not"
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Records that a process has died.
    pub fn on_death(&mut self, process: ProcessId) {
        for id in self.running.clone() {
            if self.calls[id].process == process {
                (self.calls[id].is_running, self.calls[id].was_faulted) = (false, true);
                self.running.retain(|running| *running != id);
                self.note(Moment::Ended(id));
            }
        }
    }

    /// The call that made a request. The stage tags each with its call's id plus one.
    pub fn call_of(&self, event: &Event) -> Option<CallId> {
        (event.tag as usize).checked_sub(1).filter(|_| event.verb.is_storage())
    }

    /// Whether a step was a commit that another call's had beaten, and if so to which version.
    pub fn race_lost_in(&self, event: &Event) -> Option<usize> {
        let is_refused = event.answer == Answer::Refused && event.verb.is_write() && !event.late;
        if !is_refused || event.bucket != CATALOG || event.fault == Some(Fault::Conflict) {
            return None;
        }
        let winner = self.seen.iter().rposition(|seen| seen.path.as_ref() == Some(&event.path))?;
        (self.seen[winner].by != self.call_of(event)).then_some(winner)
    }

    /// Checks and records one step.
    pub fn on_event(&mut self, event: &Event) -> Checked<Meaning> {
        self.steps += 1;
        let Some(id) = self.call_of(event) else { return Ok(Meaning::default()) };
        let (newest, sight) = (self.newest(), self.sight);
        let call = &mut self.calls[id];
        call.was_faulted |= event.fault.is_some();
        let mid_write_crash = call.effects > 0 && event.fault.is_some_and(Fault::is_crash);
        if sight >= Sight::Editions && !call.has_acted {
            // A seal settles whether it may go live in its journal, and other calls by writing.
            let is_seal = matches!(call.operation, Operation::Seal { .. });
            call.has_acted =
                event.verb.is_write() && (!is_seal || event.path.as_ref().contains("/journal/"));
            if !event.verb.is_write() {
                call.decided = newest;
            }
        }
        let meaning = Meaning { lost_race: self.race_lost_in(event).is_some(), mid_write_crash };
        let (call, path) = (&self.calls[id], &event.path);
        let actor = &call.actor;
        if sight == Sight::Layout && event.bucket == CATALOG {
            ensure!(
                event.verb != Verb::List || call.operation != Operation::Read,
                Rule::HintOnly,
                "a reader finds the head without a listing",
                "{actor} listed {path}/"
            );
            self.count_write(id, event);
            self.note_hint_read(id, event);
        }
        let Some(effect) = &event.effect else { return Ok(meaning) };
        self.calls[id].effects += 1;
        self.disturb(Some(id));
        let (call, change) =
            (&self.calls[id], if effect.after.is_some() { "wrote" } else { "deleted" });
        let actor = &call.actor;
        match event.bucket {
            FOREIGN => fail!(
                Rule::ForeignUntouched,
                "no file of another layout changes",
                "{actor} {change} {path}"
            ),
            REPLICA => self.check_replica_write(path.as_ref(), effect)?,
            _ if call.operation.only_reads() => {
                fail!(Rule::ReadsNeverWrite, "{actor}'s call changes nothing", "it {change} {path}")
            }
            _ => {
                if sight >= Sight::Editions {
                    self.on_file(id, path.as_ref(), effect)?;
                }
                if sight == Sight::Layout {
                    self.on_layout_write(id, event, effect)?;
                }
            }
        }
        Ok(meaning)
    }
}
