//! The events that a change must commit, and the secrets that nothing may show.

use refschema_engine::{Action, Entity, Id, RevisionStatus, WorkKind, WorkStatus};
use serde_json::json;

use super::oracle::Verdict;
use super::scans::Inspected;
use super::{Change, Checked, Checker, ensure};
use crate::call::Call;
use crate::rules::Rule;
use crate::scenario::SECRET;
use crate::view::{CLASS, findings};

fn words(entity: Entity, id: Id, action: Action) -> String {
    format!("{entity} {id} {action}")
}

impl Checker {
    pub(super) fn events(&mut self, change: &Change<'_>, batch: &[Inspected]) -> Checked {
        let Change { before, after, .. } = *change;
        let revisions =
            after.revisions.iter().filter(|r| before.status(r.revision) != Some(r.status));
        let revisions = revisions.filter_map(|revision| match revision.status {
            RevisionStatus::Staged => Some(Action::Staged),
            RevisionStatus::Active => Some(Action::Activated),
            RevisionStatus::Abandoned => Some(Action::Abandoned),
            RevisionStatus::Retired => None,
        });
        let scans = after.works.iter().filter_map(|(id, work)| {
            match (before.works.get(id).map(|old| old.status), work.status) {
                (None, _) if matches!(change.call, Call::Request(..)) => Some(Action::Queued),
                (Some(WorkStatus::Running), WorkStatus::Cancelled) => Some(Action::Cancelled),
                _ => None,
            }
        });
        let written = (after.objects.iter())
            .filter(|(id, object)| {
                after.class.validate_schema && before.objects.get(id) != Some(object)
            })
            .map(|(id, _)| (*id, Action::Succeeded));
        let inspected = batch.iter().filter_map(|object| match (object.kind, object.verdict) {
            (_, Verdict::Invalid) => Some((object.id, Action::Failed)),
            (WorkKind::Revalidation, Verdict::Valid) => Some((object.id, Action::Succeeded)),
            (WorkKind::Revalidation, Verdict::NotRequired) => Some((object.id, Action::Updated)),
            _ => None,
        });
        let validations =
            written.chain(inspected).map(|(id, a)| words(Entity::ObjectValidation, id, a));
        let schema = revisions.chain(scans).map(|action| words(Entity::ClassSchema, CLASS, action));
        let mut expected: Vec<_> = schema.chain(validations).collect();
        let mut found: Vec<_> = (change.events.iter())
            .filter(|event| {
                matches!(event.entity_type, Entity::ClassSchema | Entity::ObjectValidation)
            })
            .map(|event| words(event.entity_type, event.entity_id, event.action))
            .collect();
        expected.sort();
        found.sort();
        self.count(Rule::EventsWithChange, !expected.is_empty());
        ensure!(EventsWithChange, expected == found, "the events {expected:?}", "{found:?}");
        Ok(())
    }

    pub(super) fn redaction(&mut self, change: &Change<'_>) -> Checked {
        let Change { before, after, .. } = *change;
        for (id, work) in after.works.iter().filter(|(id, work)| before.works.get(id) != Some(work))
        {
            let has_secret =
                |id| after.objects.get(id).is_some_and(|o| o.data.as_str().contains(SECRET));
            self.count(
                Rule::ValuesRedacted,
                findings(work).iter().any(|f| has_secret(&f.object_id)),
            );
            let shown = json!(work.impact).to_string().contains(SECRET);
            ensure!(
                ValuesRedacted,
                !shown,
                "findings without {SECRET:?}",
                "those of task {id} have it"
            );
        }
        for event in change.events {
            let shown = event.metadata.as_str().contains(SECRET);
            ensure!(
                ValuesRedacted,
                !shown,
                "events without {SECRET:?}",
                "{}",
                event.metadata.as_str()
            );
        }
        Ok(())
    }
}
