//! A run in words.

use std::collections::BTreeSet;

use refschema_engine::{Result, TaskKind, WorkStatus};
use stocktake_faults::{Event, Fault, TaskId};
use stocktake_suite::harness::{Beat, Milestone, Story};

use crate::call::{Call, Reply};
use crate::scenario::{Data, Scenario};
use crate::view::{View, findings};

/// How `after` differs from `before`.
pub(crate) fn changes(before: &View, after: &View) -> Vec<String> {
    let mut changes = Vec::new();
    for revision in after.revisions.iter().filter(|r| before.status(r.revision) != Some(r.status)) {
        changes.push(format!("revision {} is {}", revision.revision, revision.status));
    }
    for id in BTreeSet::from_iter(before.objects.keys().chain(after.objects.keys())) {
        match (before.objects.get(id), after.objects.get(id)) {
            (_, None) => changes.push(format!("object {id} is gone")),
            (None, _) => changes.push(format!("object {id} is added")),
            (old, Some(new)) if old != Some(new) => {
                changes.push(format!("object {id} is at revision {}", new.revision));
            }
            _ => {}
        }
    }
    for (id, standing) in &after.standings {
        if before.standings.get(id).is_some_and(|old| old.status != standing.status) {
            changes.push(format!("object {id} is {}", standing.status));
        }
    }
    for (id, task) in &after.tasks {
        let work = after.works.get(id).filter(|_| task.kind == TaskKind::SchemaValidation);
        let Some(old) = before.tasks.get(id) else {
            let kind = work.map_or("rebuild", |work| work.kind.as_str());
            changes.push(format!("task {id} ({kind}) is queued"));
            continue;
        };
        let (examined, found) =
            (task.progress.processed_items, work.map_or(0, |w| findings(w).len()));
        let facts = [
            (task.claims != old.claims).then(|| "is claimed".to_owned()),
            (examined != old.progress.processed_items).then(|| format!("has examined {examined}")),
            (found != before.works.get(id).map_or(0, |w| findings(w).len()))
                .then(|| format!("lists {found} as failing")),
            (task.status != old.status && task.status != WorkStatus::Running)
                .then(|| format!("is {}", task.status)),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        changes.extend((!facts.is_empty()).then(|| format!("task {id} {}", facts.join(", "))));
    }
    changes
}

pub(crate) fn setting(scenario: &Scenario) -> Vec<String> {
    let object = |(id, data): (u32, &Data)| match data {
        Data::Oversize => format!("object {id} is over the budget"),
        _ => format!("object {id} is {}", data.value()),
    };
    let mut setting =
        vec![format!("a class without a schema, scanned {} at a time", scenario.batch_rows)];
    setting.extend(scenario.has_computed_field.then(|| "it has a computed field".to_owned()));
    setting.extend((1..).zip(&scenario.objects).map(object));
    setting
}

fn name(task: TaskId, call: Option<&Call>) -> String {
    match call {
        Some(Call::Work { .. }) => format!("Worker {task}"),
        Some(_) => format!("Client {task}"),
        None => "The clock".into(),
    }
}

pub(crate) fn beat(event: &Event, call: Option<&Call>) -> Beat {
    Beat {
        actor: name(event.task, call),
        call: call.map_or("wait".into(), Call::to_string),
        verb: event.verb,
        path: event.path.to_string(),
        answer: event.answer,
        fault: event.fault,
        late: event.late,
    }
}

/// One transaction, with what came of it.
pub(crate) struct Told<'a> {
    pub task: TaskId,
    pub call: &'a Call,
    pub is_write: bool,
    pub fault: Option<Fault>,
    pub changes: Vec<String>,
    pub reply: Option<&'a Result<Reply>>,
}

impl Told<'_> {
    pub fn add_to(self, story: &mut Story) {
        let mut facts = Vec::from_iter(self.fault.map(|fault| match fault {
            Fault::CrashAfter => "it commits, then dies".to_owned(),
            Fault::CrashDuring(_) => "it dies just before the commit".to_owned(),
            Fault::LostReply => "the reply to its commit is lost".to_owned(),
            _ if fault.is_crash() => "it dies first".to_owned(),
            _ => "storage fails".to_owned(),
        }));
        facts.extend(self.changes.iter().cloned());
        match self.reply {
            Some(Err(error)) if self.fault.is_none() => {
                facts.push(format!("it is told \"{error}\""))
            }
            Some(Ok(_)) if facts.is_empty() && !matches!(self.call, Call::Work { .. }) => {
                facts.push("it is acknowledged, and nothing changes".into());
            }
            _ => {}
        }
        let who = name(self.task, Some(self.call));
        match (self.call, facts.join("; ")) {
            (Call::Work { .. }, facts) if !self.is_write && facts.is_empty() => {
                story.lines.push(format!("{who} inspects a batch."));
            }
            (_, facts) if facts.is_empty() => {}
            (Call::Work { .. }, facts) => story.lines.push(format!("{who}: {facts}.")),
            (call, facts) => story.lines.push(format!("{who} asks to {call}: {facts}.")),
        }
        if !self.changes.is_empty() {
            let (label, beat) = (
                format!("change {}", story.milestones.len() + 1),
                story.beats.len().saturating_sub(1),
            );
            story.milestones.push(Milestone { label, beat, changes: self.changes });
        }
    }
}
