//! Restores. A backup is checked in full before anything is replaced.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde::Deserialize;
use serde_json::json;

use super::collections::check_template;
use super::dependent::check_fields;
use super::tx::{EVERYWHERE, Tx};
use super::{BACKUP_VERSION, Backup, Engine, TaskView, check_labels, sha256};
use crate::RevisionStatus::{Abandoned, Active, Retired, Staged};
use crate::error::refuse;
use crate::schema::Document;
use crate::storage::{Change, Mode, Record, Row, TOP};
use crate::{
    Action, Caller, Cause, Class, Entity, ErrorKind, Id, Output, Result, Revision, TaskKind, Token,
    WorkKind, WorkStatus,
};

const CHUNK_ROWS: usize = 4096;
/// Leaves every counter room to rise, and exact in any JSON reader.
const NUMBER_MAX: i64 = 1 << 53;

impl Engine {
    /// Checks a backup and keeps it for [`confirm_restore`](Self::confirm_restore).
    pub async fn stage_restore(&self, caller: &Caller, text: &str) -> Result<TaskView> {
        caller.require_admin("restore a backup")?;
        let backup = self.read_backup(text)?;
        let mut tx = self.begin(caller, Mode::Write, "stage restore").await?;
        let mut task = tx.new_task(TaskKind::Restore).await?;
        task.request_sha256 = Some(sha256(text));
        task.summary = Some(format!(
            "checked {} classes and {} objects from {}; confirm to replace all data with them",
            backup.classes.len(),
            backup.objects.len(),
            backup.created_at
        ));
        tx.put(&task).await?;
        tx.put_all(vec![Output { task_id: task.id, body: text.to_owned() }]).await?;
        tx.note_task(&task, Action::Queued);
        tx.commit().await.map(|()| task.into())
    }

    /// Replaces everything but the event log with a staged backup, whose hash must be `sha256`.
    /// Only the first administrator's token survives.
    pub async fn confirm_restore(&self, caller: &Caller, id: Id, sha256: &str) -> Result<TaskView> {
        caller.require_admin("restore a backup")?;
        let mut tx = self.begin(caller, Mode::Exclusive, "restore").await?;
        let mut task = self.task_for(&mut tx, caller, id, Some(TaskKind::Restore)).await?;
        if task.status != WorkStatus::Running {
            refuse!(Conflict, "restore {id} is already {}", task.status);
        }
        if task.request_sha256.as_deref() != Some(sha256) {
            refuse!(Conflict, "sha256 is not that of the backup staged as restore {id}");
        }
        let backup = self.read_backup(&tx.get::<Output>("staged backup", TOP, id).await?.body)?;
        let tokens = tx.all::<Token>(EVERYWHERE, 0).await?;

        tx.write(Change::Clear).await?;
        let (classes, objects) = (backup.classes.clone(), backup.objects.len());
        let history = backup.class_schema_history.unwrap_or_default();
        // History speaks of deleted classes too, whose ids must not go to new ones.
        let through = history.iter().map(|entry| entry.class_id).max().unwrap_or(0);
        tx.write(Change::Reserve { table: Class::TABLE, through }).await?;
        tx.load(backup.principals, true).await?;
        tx.load(backup.collections, true).await?;
        tx.load(backup.templates, true).await?;
        tx.load(backup.classes, true).await?;
        tx.load(backup.class_schema_revisions, false).await?;
        tx.load(history, true).await?;
        tx.load(backup.objects, true).await?;
        tx.load(backup.object_schema_evidence, false).await?;
        if let Some(token) = tokens.into_iter().find(|token| token.bootstrap) {
            tx.install_bootstrap_token(token.sha256).await?;
        }

        let mut queued = Vec::new();
        for class in &classes {
            // Loading the objects has raised the epoch.
            let class = tx.class(class.id).await?;
            if class.validate_schema {
                let kind = WorkKind::Revalidation;
                queued.push(tx.queue_scan(&class, kind, class.active(), Cause::Restore).await?.id);
            }
            queued.extend(self.queue_rebuild(&mut tx, &class, Cause::Restore).await?);
        }
        let audit =
            json!({"classes": classes.len(), "objects": objects, "queued_task_ids": queued});
        tx.emit(Entity::Restore, id, Action::Succeeded, (&audit).into()).task_id = Some(id);
        tx.finish(&mut task, WorkStatus::Complete, None).await?;
        tx.commit().await.map(|()| task.into())
    }

    fn read_backup(&self, text: &str) -> Result<Backup> {
        #[derive(Deserialize)]
        struct Header {
            backup_version: u64,
        }
        let unreadable =
            |e| ErrorKind::Invalid.because(format!("this is not a usable backup: {e}"));
        let Header { backup_version } = serde_json::from_str(text).map_err(unreadable)?;
        if backup_version != BACKUP_VERSION {
            refuse!(
                Invalid,
                "the backup has format {backup_version}, and this release reads {BACKUP_VERSION}; \
                 restore it with the release that wrote it"
            );
        }
        let mut backup: Backup = serde_json::from_str(text).map_err(unreadable)?;
        let checked = check_records(&backup)
            .and_then(|()| self.check_schemas(&mut backup))
            .and_then(|()| self.check_evidence(&backup));
        match checked {
            Ok(()) => Ok(backup),
            Err(error) => {
                Err(error.kind.because(format!("the backup cannot be restored: {error}")))
            }
        }
    }

    /// Also fills in each class's schema state.
    fn check_schemas(&self, backup: &mut Backup) -> Result<()> {
        let mut revisions: HashMap<Id, Vec<&Revision>> = HashMap::new();
        for revision in &backup.class_schema_revisions {
            revisions.entry(revision.class_id).or_default().push(revision);
        }
        let mut counts: HashMap<Id, usize> = HashMap::new();
        backup.objects.iter().for_each(|object| *counts.entry(object.class_id).or_default() += 1);
        let states: HashMap<_, _> =
            backup.class_schema_state.iter().map(|s| (s.class_id, s)).collect();
        for class in &mut backup.classes {
            let id = class.id;
            let Some(state) = states.get(&id) else {
                refuse!(Invalid, "class {id} has no schema state")
            };
            (class.active_revision, class.last_revision) =
                (state.active_revision, state.last_revision);
            class.object_epoch = state.object_epoch;
            if !(0..NUMBER_MAX).contains(&state.object_epoch)
                || counts.get(&id).copied().unwrap_or(0) != state.object_count
            {
                refuse!(Invalid, "class {id} does not have the objects that its state counts");
            }
            let revisions = revisions.remove(&id).unwrap_or_default();
            if revisions.len() as i64 != class.last_revision
                || !revisions
                    .iter()
                    .any(|r| r.reference() == class.active() && r.policy() == class.policy())
            {
                refuse!(Invalid, "class {id} lacks a revision, or does not show its active one");
            }
            for revision in revisions {
                let number = revision.revision;
                let is_in_order = match revision.status {
                    Active => number == class.active_revision,
                    Retired => number < class.active_revision,
                    Staged | Abandoned => number != class.active_revision,
                };
                let was_active = matches!(revision.status, Active | Retired);
                if !is_in_order
                    || was_active != revision.activated_at.is_some()
                    || number > class.last_revision
                {
                    refuse!(
                        Invalid,
                        "revision {number} of class {id} cannot be {}",
                        revision.status
                    );
                }
                self.check_policy(&revision.policy()).map_err(|e| {
                    e.kind.because(format!("in revision {number} of class {id}, {e}"))
                })?;
            }
        }
        Ok(())
    }

    fn check_evidence(&self, backup: &Backup) -> Result<()> {
        let classes: HashMap<_, _> = backup.classes.iter().map(|class| (class.id, class)).collect();
        let objects: HashMap<_, _> =
            backup.objects.iter().map(|o| ((o.class_id, o.id), o)).collect();
        let enforced: HashSet<_> = (backup.class_schema_revisions.iter())
            .filter(|revision| revision.validate_schema && revision.activated_at.is_some())
            .map(|revision| (revision.class_id, revision.revision))
            .collect();
        for evidence in &backup.object_schema_evidence {
            let (class_id, id) = (evidence.class_id, evidence.object_id);
            let Some((class, object)) = classes.get(&class_id).zip(objects.get(&(class_id, id)))
            else {
                refuse!(Invalid, "there is evidence for object {id}, which class {class_id} lacks");
            };
            if !(1..=object.revision).contains(&evidence.object_revision)
                || !enforced.contains(&(class_id, evidence.schema_revision))
            {
                refuse!(
                    Invalid,
                    "the evidence for object {id} names a revision that never applied"
                );
            }
            if evidence.valid
                && evidence.is_current(class, object.revision)
                && let Some(validator) = self.validator(&class.policy())?
                && !validator.accepts(&Document::admit(&object.data, &self.budgets)?)?
            {
                refuse!(
                    Invalid,
                    "object {id} does not satisfy the schema that its evidence claims"
                );
            }
        }
        Ok(())
    }
}

fn check_records(backup: &Backup) -> Result<()> {
    let Backup { principals, collections, templates, classes, objects, .. } = backup;
    let history = backup.class_schema_history.as_deref().unwrap_or_default();
    let revisions = &backup.class_schema_revisions;
    ids("principal", principals.iter().map(|row| row.id))?;
    ids("template", templates.iter().map(|row| row.id))?;
    ids("object", objects.iter().map(|row| row.id))?;
    ids("history", history.iter().map(|row| row.id))?;
    let collection_ids = ids("collection", collections.iter().map(|row| row.id))?;
    let class_ids = ids("class", classes.iter().map(|row| row.id))?;
    if ids("schema state", backup.class_schema_state.iter().map(|row| row.class_id))? != class_ids {
        refuse!(Invalid, "class_schema_state does not list the same classes as classes");
    }
    ids("evidence", backup.object_schema_evidence.iter().map(|row| row.object_id))?;
    distinct("revision", revisions.iter().map(|row| (row.class_id, row.revision)))?;
    distinct("principal name", principals.iter().map(|row| &row.name))?;
    distinct("collection name", collections.iter().map(|row| &row.name))?;
    distinct("class name", classes.iter().map(|row| &row.name))?;
    distinct("template name", templates.iter().map(|row| (row.collection_id, &row.name)))?;
    distinct("object name", objects.iter().map(|row| (row.class_id, &row.name)))?;

    let mut homes =
        classes.iter().map(|c| c.collection_id).chain(templates.iter().map(|t| t.collection_id));
    if let Some(id) = homes.find(|id| !collection_ids.contains(id)) {
        refuse!(Invalid, "collection {id} is referred to but missing");
    }
    let mut owners = objects.iter().map(|o| o.class_id).chain(revisions.iter().map(|r| r.class_id));
    if let Some(id) = owners.find(|id| !class_ids.contains(id)) {
        refuse!(Invalid, "class {id} is referred to but missing");
    }
    let counters = objects.iter().map(|o| o.revision).chain(classes.iter().map(|c| c.revision));
    let counters = counters.chain(revisions.iter().map(|r| r.revision));
    if let Some(n) =
        counters.chain(history.iter().map(|h| h.class_id)).find(|n| !(1..NUMBER_MAX).contains(n))
    {
        refuse!(Invalid, "{n} cannot be a revision or an id");
    }
    principals.iter().try_for_each(|row| check_labels(&row.name, ""))?;
    collections.iter().try_for_each(|row| check_labels(&row.name, &row.description))?;
    objects.iter().try_for_each(|row| check_labels(&row.name, &row.description))?;
    classes.iter().try_for_each(|row| check_labels(&row.name, &row.description))?;
    classes.iter().try_for_each(|row| check_fields(&row.computed_fields))?;
    templates.iter().try_for_each(check_template)
}

fn ids(what: &str, ids: impl Iterator<Item = Id>) -> Result<HashSet<Id>> {
    let ids = distinct(&format!("{what} id"), ids)?;
    if let Some(id) = ids.iter().find(|id| !(1..NUMBER_MAX).contains(id)) {
        refuse!(Invalid, "{id} cannot be the id of a {what}");
    }
    Ok(ids)
}

fn distinct<K: Hash + Eq + std::fmt::Debug>(
    what: &str,
    keys: impl Iterator<Item = K>,
) -> Result<HashSet<K>> {
    let mut seen = HashSet::new();
    for key in keys {
        if let Some(key) = seen.replace(key) {
            refuse!(Invalid, "the {what} {key:?} occurs twice");
        }
    }
    Ok(seen)
}

impl Tx {
    async fn load<R: Record>(&mut self, records: Vec<R>, has_own_ids: bool) -> Result<()> {
        let mut rows = records.into_iter().map(R::into_row).peekable();
        while rows.peek().is_some() {
            let chunk: Vec<Row> = rows.by_ref().take(CHUNK_ROWS).collect();
            if let Some(through) = chunk.iter().map(|row| row.key().1).max().filter(|_| has_own_ids)
            {
                self.write(Change::Reserve { table: R::TABLE, through }).await?;
            }
            self.write(Change::Put(R::TABLE, chunk)).await?;
        }
        Ok(())
    }
}
