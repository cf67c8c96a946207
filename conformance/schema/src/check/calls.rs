//! Whether a call should have taken effect, whether it did, and what its caller was told.

use refschema_engine::RevisionStatus::{Abandoned, Active, Staged};
use refschema_engine::{ErrorKind, Id, Json, Result, WorkKind, WorkStatus};
use stocktake_faults::TaskId;

use super::{Change, Checked, Checker, broken, ensure};
use crate::call::{Call, Reply};
use crate::rules::Rule;
use crate::scenario::{Data, SECRET, Shape};
use crate::view::View;

/// The model's decision on a call, made at its first write.
pub(super) enum Judgement {
    /// With the number that its reply must give.
    Allowed(Option<i64>),
    Forbidden(String),
}

fn json(data: Data) -> Json {
    Json::from(&data.value())
}

/// The revision that staging `shape` should return.
fn open_revision(view: &View, shape: Shape) -> Option<i64> {
    let open =
        view.revisions.iter().filter(|r| r.revision >= view.active() && r.status != Abandoned);
    open.map(|r| r.revision).find(|&revision| view.shape(revision) == shape)
}

impl Checker {
    /// The rule that forbids `call` on `view`, and why.
    pub(super) fn forbids(&mut self, call: &Call, view: &View) -> Option<(Rule, String)> {
        if let Some(objection) = call.switch().and_then(|switch| self.objection(view, switch)) {
            return Some(objection);
        }
        let revision = call.switch().map_or(view.active(), |switch| switch.target.revision);
        let (is_possible, written) = match call {
            Call::Create { data, .. } => (true, Some(json(*data))),
            Call::Import { data, switch, .. } => {
                // A restore may have given the revision's number to another document.
                let stored = view.revision(revision).map(|r| r.policy());
                (switch.iter().all(|s| Some(s.target.policy()) == stored), Some(json(*data)))
            }
            Call::Update { id, data } => (view.objects.contains_key(id), Some(json(*data))),
            Call::Delete(id) | Call::MoveOut(id) => (view.objects.contains_key(id), None),
            Call::MoveBack(id) => {
                (view.moved_out.contains_key(id), view.moved_out.get(id).map(|o| o.data.clone()))
            }
            Call::Abandon(number) => {
                (matches!(view.status(*number), Some(Staged | Abandoned)), None)
            }
            Call::Request(kind, number) => {
                let is_open = view.status(*number) == Some(Staged) && *number > view.active();
                (
                    view.status(*number) == Some(Active) || (*kind == WorkKind::Impact && is_open),
                    None,
                )
            }
            Call::Cancel(id) => {
                let status = view.works.get(id).map(|work| work.status);
                (matches!(status, Some(WorkStatus::Running | WorkStatus::Cancelled)), None)
            }
            _ => (true, None),
        };
        if !is_possible {
            return Some((Rule::HonestReplies, "what it names is gone, or past that".into()));
        }
        self.count(Rule::CheckedWrites, written.is_some() && view.class.validate_schema);
        let why = format!("the data does not satisfy revision {revision}");
        written.filter(|data| !view.admits(revision, data)).map(|_| (Rule::CheckedWrites, why))
    }

    pub(super) fn effect(&mut self, change: &Change<'_>) -> Checked {
        let Change { actor, call, before, after, .. } = *change;
        if matches!(call, Call::Work { .. }) {
            return Ok(());
        }
        if matches!(call, Call::Report(_)) || self.memory(actor).judgement.is_some() {
            return self.nothing_changed(change, "a report, or the record of an import");
        }
        let (took_effect, number) = outcome(call, before, after);
        if let Some((rule, why)) = self.forbids(call, before) {
            let is_activated = before.active() != after.active();
            if took_effect && before != after || is_activated && rule != Rule::CheckedWrites {
                return Err(broken(rule, format!("a refusal, since {why}"), "it committed"));
            }
            self.memory(actor).judgement = Some(Judgement::Forbidden(why));
            return self.nothing_changed(change, "a call that had to be refused");
        }
        self.memory(actor).judgement = Some(Judgement::Allowed(number));
        if matches!(call, Call::Import { dry_run: true, .. }) {
            return self.nothing_changed(change, "a dry run");
        }
        ensure!(HonestReplies, took_effect, "the call to {call} to take effect", "it did not");
        Ok(())
    }

    /// Checks the answer to a call that no fault has touched, and that any answer keeps secrets.
    pub fn reply(&mut self, actor: TaskId, call: &Call, reply: &Result<Reply>) -> Checked {
        let text = match reply {
            Ok(Reply::Html(html)) => html,
            Err(error) => &error.message,
            Ok(_) => "",
        };
        ensure!(
            ValuesRedacted,
            !text.contains(SECRET),
            "an answer without {SECRET:?}",
            "the answer to {call} has it"
        );
        self.count(Rule::HonestReplies, true);
        match (&self.memory(actor).judgement, reply) {
            (_, Err(error)) if error.kind == ErrorKind::Storage => {}
            // A restore removes tasks, reports and other restores from under their callers.
            (_, Err(error))
                if error.kind == ErrorKind::NotFound
                    && matches!(call, Call::Report(_) | Call::Restore | Call::Request(..)) => {}
            (Some(Judgement::Forbidden(why)), reply) => {
                ensure!(
                    HonestReplies,
                    reply.is_err(),
                    "a refusal, since {why}",
                    "an acknowledgement"
                );
            }
            (_, Err(error)) => {
                ensure!(HonestReplies, false, "the call to {call} to succeed", "{error}")
            }
            (Some(Judgement::Allowed(Some(number))), Ok(reply)) => {
                ensure!(
                    HonestReplies,
                    *reply == Reply::Number(*number),
                    "the answer {number}",
                    "{reply:?}"
                );
            }
            (None, Ok(_)) => {
                ensure!(
                    HonestReplies,
                    !matches!(call, Call::Restore),
                    "a restore",
                    "only its acknowledgement"
                );
            }
            (Some(Judgement::Allowed(None)), Ok(_)) => {}
        }
        Ok(())
    }
}

/// Whether `after` shows what `call` asked for, and the number that its reply should then give.
fn outcome(call: &Call, before: &View, after: &View) -> (bool, Option<i64>) {
    let is_added =
        |name: &str, data| after.objects.values().any(|o| o.name == name && o.data == json(data));
    let is_gone = |id: &Id| !after.objects.contains_key(id);
    let is_switched = call.switch().is_none_or(|switch| after.active() == switch.target.revision);
    let running = |kind, revision| after.running(kind, revision).next().map(|work| work.task_id);
    let took_effect = match call {
        Call::Create { name, data } | Call::Import { name, data, .. } => {
            is_added(name, *data) && is_switched
        }
        Call::Update { id, data } => (before.objects.get(id).zip(after.objects.get(id)))
            .is_some_and(|(old, new)| new.data == json(*data) && new.revision > old.revision),
        Call::Delete(id) => is_gone(id),
        Call::MoveOut(id) => is_gone(id) && after.moved_out.contains_key(id),
        Call::MoveBack(id) => !is_gone(id) && !after.moved_out.contains_key(id),
        Call::Stage(shape) => {
            let (old, new) = (open_revision(before, *shape), open_revision(after, *shape));
            let count = before.revisions.len() + usize::from(old.is_none());
            return (new.is_some() && after.revisions.len() == count, new);
        }
        Call::Abandon(revision) => after.status(*revision) == Some(Abandoned),
        Call::Request(kind, revision) => {
            return (running(*kind, *revision).is_some(), running(*kind, *revision));
        }
        Call::Cancel(id) => after.works.get(id).is_some_and(|w| w.status == WorkStatus::Cancelled),
        Call::Activate(_) => return (is_switched, running(WorkKind::Revalidation, after.active())),
        Call::Report(_) | Call::Restore | Call::Work { .. } => true,
    };
    (took_effect, None)
}
