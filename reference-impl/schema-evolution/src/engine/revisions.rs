//! The life of a schema revision: staged, then active or abandoned, then retired.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::analysis::readiness;
use super::tx::{Tx, Within};
use super::{Engine, Paging};
use crate::ActivationPolicy::{self, AllowPending, RejectIncompatible};
use crate::Permission::{ReadClass, UpdateClass};
use crate::RevisionStatus::{Abandoned, Active, Retired, Staged};
use crate::error::refuse;
use crate::storage::{Mode, TOP, Table};
use crate::{
    Action, Caller, Cause, Class, History, Id, Policy, Readiness, Result, Revision,
    SchemaReference, Task, WorkKind,
};

/// The conditions of an activation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActivationRequest {
    pub expected_active_revision: i64,
    pub policy: ActivationPolicy,
    /// The analysis that proves every object compatible.
    pub impact_task_id: Option<Id>,
}

impl ActivationRequest {
    /// Under `reject_incompatible`.
    pub fn strict(expected_active_revision: i64, impact_task_id: Option<Id>) -> Self {
        Self { expected_active_revision, policy: RejectIncompatible, impact_task_id }
    }

    /// Under `allow_pending`.
    pub fn allow_pending(expected_active_revision: i64) -> Self {
        Self { expected_active_revision, policy: AllowPending, impact_task_id: None }
    }
}

/// What an activation did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Activation {
    pub active: Revision,
    /// The revalidation that it queued.
    pub task_id: Id,
    pub dependent_rebuild_task_id: Option<Id>,
}

impl Engine {
    /// Stages `policy`, or returns the active or staged revision that is equivalent to it.
    pub async fn stage(&self, caller: &Caller, class_id: Id, policy: Policy) -> Result<Revision> {
        let (mut tx, mut class) =
            self.open_class(caller, UpdateClass, class_id, Mode::Write, "stage").await?;
        self.check_policy(&policy)?;
        let revision = tx.stage(&mut class, policy).await?;
        tx.commit().await.map(|()| revision)
    }

    /// Lists a class's revisions.
    pub async fn revisions(
        &self,
        caller: &Caller,
        class_id: Id,
        paging: Paging,
    ) -> Result<Vec<Revision>> {
        let (mut tx, _) =
            self.open_class(caller, ReadClass, class_id, Mode::Read, "list revisions").await?;
        tx.page(Within::Parent(class_id), paging, |_| true).await
    }

    /// Reads a revision.
    pub async fn revision(&self, caller: &Caller, target: SchemaReference) -> Result<Revision> {
        let (mut tx, _) = self
            .open_class(caller, ReadClass, target.class_id, Mode::Read, "read revision")
            .await?;
        tx.revision(target).await
    }

    /// Lists the changes to a class's revisions, even after the class is gone.
    pub async fn history(
        &self,
        caller: &Caller,
        class_id: Id,
        paging: Paging,
    ) -> Result<Vec<History>> {
        caller.require_admin("read schema history")?;
        let mut tx = self.begin(caller, Mode::Read, "list history").await?;
        self.require_read_if_present(&mut tx, caller, Some(class_id)).await?;
        tx.page(Within::Owner(class_id), paging, |_| true).await
    }

    /// Abandons a staged revision. Doing so twice is harmless.
    pub async fn abandon(&self, caller: &Caller, target: SchemaReference) -> Result<Revision> {
        let (mut tx, _) =
            self.open_class(caller, UpdateClass, target.class_id, Mode::Write, "abandon").await?;
        let mut revision = tx.revision(target).await?;
        match revision.status {
            Abandoned => return Ok(revision),
            Staged => revision.status = Abandoned,
            other => {
                refuse!(Conflict, "the revision is {other}; only a staged one can be abandoned")
            }
        }
        tx.save_revision(&revision, Action::Abandoned).await?;
        tx.emit_schema(target.class_id, Action::Abandoned, &json!({"schema": target}));
        tx.commit().await.map(|()| revision)
    }

    /// Activates a staged revision and queues its revalidation. No object is read or written.
    pub async fn activate(
        &self,
        caller: &Caller,
        target: SchemaReference,
        request: ActivationRequest,
    ) -> Result<Activation> {
        if request.policy == AllowPending {
            caller.require_admin("activate with allow_pending")?;
        }
        let (mut tx, mut class) =
            self.open_class(caller, UpdateClass, target.class_id, Mode::Write, "activate").await?;
        let revision = tx.revision(target).await?;
        let activation = self.switch(&mut tx, &mut class, revision, request).await?;
        tx.save_class(&mut class).await?;
        tx.commit().await.map(|()| activation)
    }

    /// Refuses before it writes anything. The caller then saves `class`.
    pub(super) async fn switch(
        &self,
        tx: &mut Tx,
        class: &mut Class,
        mut revision: Revision,
        request: ActivationRequest,
    ) -> Result<Activation> {
        let (active, expected) = (class.active_revision, request.expected_active_revision);
        if active != expected {
            refuse!(
                Conflict,
                "revision {active} is active, not {expected}; review it and try again"
            );
        }
        if revision.status != Staged {
            refuse!(
                Conflict,
                "the revision is {}; only a staged one can be activated",
                revision.status
            );
        }
        require_not_overtaken(class, &revision)?;
        self.validator(&revision.policy())?;
        if request.policy == RejectIncompatible && tx.last_object(class.id).await? != 0 {
            require_proof(tx, class, &revision, request.impact_task_id).await?;
        }

        let previous = Revision { status: Retired, ..tx.revision(class.active()).await? };
        tx.save_revision(&previous, Action::Retired).await?;
        revision.status = Active;
        (revision.activated_at, revision.activation_policy) = (Some(tx.now), Some(request.policy));
        tx.save_revision(&revision, Action::Activated).await?;
        class.active_revision = revision.revision;
        class.json_schema = revision.json_schema.clone();
        class.validate_schema = revision.validate_schema;

        let (kind, cause) = (WorkKind::Revalidation, Cause::Activation);
        let task_id = tx.queue_scan(class, kind, class.active(), cause).await?.id;
        let dependent_rebuild_task_id = self.invalidate_derived(tx, class, cause).await?;
        let audit = json!({
            "previous": previous.reference(),
            "schema": class.active(),
            "policy": request.policy,
            "impact_task_id": request.impact_task_id,
            "object_effect": if class.validate_schema { "pending" } else { "not_required" },
            "task_id": task_id,
            "dependent_rebuild_task_id": dependent_rebuild_task_id,
        });
        tx.emit_schema(class.id, Action::Activated, &audit);
        Ok(Activation { active: revision, task_id, dependent_rebuild_task_id })
    }
}

pub(super) fn require_not_overtaken(class: &Class, revision: &Revision) -> Result<()> {
    if revision.revision < class.active_revision {
        refuse!(
            Conflict,
            "revision {} is older than the active revision {}; stage its document again",
            revision.revision,
            class.active_revision
        );
    }
    Ok(())
}

/// The messages give no counts, since the caller need not be an administrator.
async fn require_proof(
    tx: &mut Tx,
    class: &Class,
    target: &Revision,
    proof: Option<Id>,
) -> Result<()> {
    let Some(task_id) = proof else {
        refuse!(
            Conflict,
            "the class has objects; run an impact analysis and give its impact_task_id"
        );
    };
    let task = tx.find::<Task>(TOP, task_id).await?;
    let Some((status, checkpoint)) = task
        .and_then(|task| Some((task.status, task.checkpoint?)))
        .filter(|(_, scan)| scan.kind == WorkKind::Impact && scan.target == target.reference())
    else {
        refuse!(Conflict, "task {task_id} is not an impact analysis of this revision; request one");
    };
    match readiness(status, &checkpoint, class, target) {
        (Readiness::Compatible, _) => Ok(()),
        (_, why) => refuse!(Conflict, "task {task_id} is no proof: {why}"),
    }
}

impl Tx {
    pub(super) fn new_revision(&self, class: &Class, policy: Policy) -> Revision {
        Revision {
            class_id: class.id,
            revision: class.last_revision,
            json_schema: policy.json_schema,
            validate_schema: policy.validate_schema,
            status: Staged,
            created_at: self.now,
            created_by: self.actor_id,
            activated_at: None,
            activation_policy: None,
        }
    }

    pub(super) async fn stage(&mut self, class: &mut Class, policy: Policy) -> Result<Revision> {
        // A staged revision that has been overtaken can never be activated, so it is not reused.
        let open =
            self.all::<Revision>(Within::Parent(class.id), class.active_revision - 1).await?;
        let is_same =
            |old: &Revision| old.status != Abandoned && old.policy().is_equivalent(&policy);
        if let Some(existing) = open.into_iter().find(is_same) {
            return Ok(existing);
        }
        class.last_revision += 1;
        let revision = self.new_revision(class, policy);
        self.put(class).await?;
        self.save_revision(&revision, Action::Staged).await?;
        self.emit_schema(class.id, Action::Staged, &json!({"schema": revision.reference()}));
        Ok(revision)
    }

    pub(super) async fn save_revision(
        &mut self,
        revision: &Revision,
        action: Action,
    ) -> Result<()> {
        self.put(revision).await?;
        self.record_history(revision, action).await
    }

    pub(super) async fn record_history(
        &mut self,
        revision: &Revision,
        action: Action,
    ) -> Result<()> {
        let entry = History {
            id: self.new_id(Table::History).await?,
            class_id: revision.class_id,
            action,
            actor_id: self.actor_id,
            recorded_at: self.now,
            snapshot: revision.clone(),
        };
        self.put(&entry).await
    }
}
