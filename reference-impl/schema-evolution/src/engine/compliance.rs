//! Each object's standing under the active schema. It is derived from evidence, never stored.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Engine, Paging};
use crate::Permission::{ReadClass, ReadObject};
use crate::storage::{Mode, Query, Row, Scan, Table, Tally};
use crate::words::words;
use crate::{Caller, Class, Evidence, Id, Resource, Result, Revision, SchemaReference};

words! {
    /// An object's standing.
    ComplianceStatus {
        Valid = "valid",
        Invalid = "invalid",
        /// The schema is enforced, and the evidence is missing or outdated.
        Pending = "pending",
        NotRequired = "not_required",
    }
}

/// A class's active revision, and how its objects stand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub active: Revision,
    pub object_epoch: i64,
    pub counts: ComplianceCounts,
}

/// How many objects have each [`ComplianceStatus`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComplianceCounts {
    pub valid: u64,
    pub invalid: u64,
    pub pending: u64,
    pub not_required: u64,
}

/// Part of a class's objects. It has no total, which would count hidden ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CompliancePage {
    pub items: Vec<Compliance>,
    /// The last object that was considered, shown or not. `None` at the end.
    pub next_after: Option<Id>,
}

/// One object's standing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compliance {
    pub object_id: Id,
    pub object_revision: i64,
    pub active_schema: SchemaReference,
    pub status: ComplianceStatus,
    /// The latest, even if it is outdated.
    pub evidence: Option<EvidenceView>,
}

/// [`Evidence`], as a reader sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EvidenceView {
    pub schema: SchemaReference,
    pub object_revision: i64,
    pub valid: bool,
    pub validated_at: Timestamp,
}

impl Evidence {
    pub(crate) fn is_current(&self, class: &Class, object_revision: i64) -> bool {
        class.validate_schema
            && (self.schema_revision, self.object_revision)
                == (class.active_revision, object_revision)
    }
}

impl Engine {
    /// Counts a class's objects by their standing.
    pub async fn state(&self, caller: &Caller, class_id: Id) -> Result<State> {
        caller.require_admin("count a class's objects")?;
        let (mut tx, class) =
            self.open_class(caller, ReadClass, class_id, Mode::Read, "read state").await?;
        let query = Query::Tally { class_id, schema_revision: class.active_revision };
        let Tally { objects, valid, invalid } = match tx.rows(query).await?.pop() {
            Some(Row::Tally(tally)) => tally,
            _ => Tally::default(),
        };
        let counts = if class.validate_schema {
            let pending = objects.saturating_sub(valid + invalid);
            ComplianceCounts { valid, invalid, pending, not_required: 0 }
        } else {
            ComplianceCounts { not_required: objects, ..ComplianceCounts::default() }
        };
        let active = tx.revision(class.active()).await?;
        Ok(State { active, object_epoch: class.object_epoch, counts })
    }

    /// Considers `paging.limit` objects, and returns those that `caller` may read.
    pub async fn compliance(
        &self,
        caller: &Caller,
        class_id: Id,
        paging: Paging,
        only: Option<ComplianceStatus>,
    ) -> Result<CompliancePage> {
        let Paging { after, limit } = paging.check()?;
        let (mut tx, class) =
            self.open_class(caller, ReadClass, class_id, Mode::Read, "list compliance").await?;
        let mut objects = tx.scan(Scan::without_data(class_id, after, Id::MAX, limit + 1)).await?;
        let next_after = (objects.len() > limit).then(|| objects[limit - 1].id);
        objects.truncate(limit);
        let query = Query::Page { table: Table::Evidence, parent: class_id, after, limit };
        let evidence: HashMap<Id, Evidence> =
            tx.read::<Evidence>(query).await?.into_iter().map(|e| (e.object_id, e)).collect();
        let items = (objects.into_iter())
            .filter(|object| self.allows(caller, ReadObject, Resource::object(&class, object.id)))
            .map(|object| standing(&class, object.id, object.revision, evidence.get(&object.id)))
            .filter(|item| only.is_none_or(|status| status == item.status))
            .collect();
        Ok(CompliancePage { items, next_after })
    }
}

fn standing(class: &Class, id: Id, revision: i64, evidence: Option<&Evidence>) -> Compliance {
    let status = match evidence.filter(|evidence| evidence.is_current(class, revision)) {
        _ if !class.validate_schema => ComplianceStatus::NotRequired,
        Some(evidence) if evidence.valid => ComplianceStatus::Valid,
        Some(_) => ComplianceStatus::Invalid,
        None => ComplianceStatus::Pending,
    };
    let evidence = evidence.map(|evidence| EvidenceView {
        schema: SchemaReference { class_id: class.id, revision: evidence.schema_revision },
        object_revision: evidence.object_revision,
        valid: evidence.valid,
        validated_at: evidence.validated_at,
    });
    let active_schema = class.active();
    Compliance { object_id: id, object_revision: revision, active_schema, status, evidence }
}
