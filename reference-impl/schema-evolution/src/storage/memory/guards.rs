//! What the memory adapter refuses whoever asks: the counterpart of PostgreSQL's triggers.

use super::tables::Tables;
use crate::RevisionStatus::{Abandoned, Active, Retired, Staged};
use crate::error::refuse;
use crate::storage::{Row, Table};
use crate::{Evidence, Id, Result, Revision, WorkStatus};

pub(super) fn check_put(
    tables: &Tables,
    table: Table,
    row: &Row,
    is_restoring: bool,
) -> Result<()> {
    let (parent, id) = row.key();
    if row.name().and_then(|name| tables.named(table, parent, name)).is_some_and(|of| of != id) {
        refuse!(Conflict, "the name is already in use; choose another");
    }
    let fault = match (tables.get(table, (parent, id)), row) {
        (Some(Row::Revision(old)), Row::Revision(new)) => revision_fault(old, new),
        (None, Row::Revision(new))
            if new.status != Staged && new.revision != 1 && !is_restoring =>
        {
            Some("a new revision starts as staged")
        }
        (Some(Row::Object(old)), Row::Object(new)) if new.revision <= old.revision => {
            Some("a write raises the object's revision")
        }
        (_, Row::Evidence(new)) if !is_restoring && !is_current(tables, new) => {
            Some("evidence is for the active schema and the object's current revision")
        }
        (Some(Row::Task(old)), _) if old.status != WorkStatus::Running => {
            Some("a finished task cannot change")
        }
        (Some(Row::StoredFinding(_) | Row::History(_) | Row::Event(_)), _) => {
            Some("findings, history and events cannot change")
        }
        _ => None,
    };
    match fault {
        Some(fault) => refuse!(Conflict, "storage refused the change: {fault}"),
        None => Ok(()),
    }
}

fn revision_fault(old: &Revision, new: &Revision) -> Option<&'static str> {
    let mut allowed = Revision { status: new.status, ..old.clone() };
    if new.status == Active {
        (allowed.activated_at, allowed.activation_policy) =
            (new.activated_at, new.activation_policy);
    }
    if allowed != *new {
        return Some("a revision's document and provenance cannot change");
    }
    let is_legal =
        matches!((old.status, new.status), (Staged, Active | Abandoned) | (Active, Retired));
    (!is_legal).then_some("a revision goes from staged to active or abandoned, then to retired")
}

fn is_current(tables: &Tables, evidence: &Evidence) -> bool {
    let object = tables.get(Table::Object, (evidence.class_id, evidence.object_id));
    matches!(object, Some(Row::Object(object)) if object.revision == evidence.object_revision)
        && tables.class(evidence.class_id).is_some_and(|class| {
            class.validate_schema && class.active_revision == evidence.schema_revision
        })
}

pub(super) fn check_delete(tables: &Tables, table: Table, parent: Id) -> Result<()> {
    match table {
        Table::Revision if tables.class(parent).is_some() => {
            refuse!(Conflict, "storage refused the change: revisions last as long as their class")
        }
        Table::History | Table::Event => {
            refuse!(Conflict, "storage refused the change: history and events are kept")
        }
        _ => Ok(()),
    }
}

/// A class shows the policy of its one active revision, which is newer than every retired one.
pub(super) fn check_projection(tables: &Tables, class_id: Id) -> Result<()> {
    let Some(class) = tables.class(class_id) else { return Ok(()) };
    let mut has_active = false;
    let agrees = tables.after(Table::Revision, class_id, 0).all(|row| match row {
        Row::Revision(revision) if revision.status == Active => {
            has_active = true;
            revision.reference() == class.active() && revision.policy() == class.policy()
        }
        Row::Revision(revision) if revision.status == Retired => {
            revision.revision < class.active_revision
        }
        _ => true,
    });
    if !(agrees && has_active) {
        refuse!(Conflict, "storage refused the change: a class shows its active revision");
    }
    Ok(())
}
