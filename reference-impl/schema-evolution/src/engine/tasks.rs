//! Tasks of every kind, and the event log.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tx::{EVERYWHERE, Tx, Within};
use super::{Engine, Paging};
use crate::Permission::ReadClass;
use crate::error::refuse;
use crate::storage::{Mode, TOP, Table};
use crate::{
    Action, Caller, Cause, Class, Entity, Event, Id, ItemCounts, Output, Resource, Result, Task,
    TaskKind, WorkStatus,
};

/// A task of any kind, as its reader sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskView {
    pub id: Id,
    pub kind: TaskKind,
    pub status: WorkStatus,
    pub class_id: Option<Id>,
    pub submitted_by: Option<Id>,
    pub cause: Option<Cause>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// How often a worker has taken it up. More than once means that a lease ran out.
    pub claims: i64,
    pub summary: Option<String>,
    /// Of the request for an import, or of a backup's text.
    pub sha256: Option<String>,
    pub progress: ItemCounts,
}

impl From<Task> for TaskView {
    fn from(task: Task) -> Self {
        let scanned = task.checkpoint.as_ref().map(|scan| &scan.progress).map(|scan| ItemCounts {
            processed_items: scan.examined,
            success_items: scan.valid + scan.not_required,
            failed_items: scan.invalid + scan.uninspectable + scan.stale,
        });
        Self {
            id: task.id,
            kind: task.kind,
            status: task.status,
            class_id: task.class_id,
            submitted_by: task.submitted_by,
            cause: task.checkpoint.map(|scan| scan.cause),
            created_at: task.created_at,
            finished_at: task.finished_at,
            claims: task.claims,
            summary: task.summary,
            sha256: task.request_sha256,
            progress: task.items.or(scanned).unwrap_or_default(),
        }
    }
}

/// Totals over all tasks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskMetrics {
    /// Scans that no worker holds.
    pub waiting: u64,
    /// Scans that a worker holds.
    pub leased: u64,
    pub failed: u64,
    /// How often a scan was taken over after its lease ran out.
    pub recoveries: u64,
    pub rebuilds_queued_by_activation: u64,
}

/// Others than administrators see only their own imports: a scan's counts reveal hidden objects.
fn may_see(caller: &Caller, task: &Task) -> bool {
    let is_own = task.kind == TaskKind::Import && task.submitted_by == caller.principal_id;
    caller.scope.is_none() && (caller.admin || is_own)
}

impl Engine {
    /// Lists the tasks that `caller` may see.
    pub async fn tasks(&self, caller: &Caller, paging: Paging) -> Result<Vec<TaskView>> {
        let mut tx = self.begin(caller, Mode::Read, "list tasks").await?;
        let hidden = self.hidden_classes(&mut tx, caller).await?;
        let visible = |task: &Task| may_see(caller, task) && !hidden.contains(&task.class_id);
        Ok(tx.page(EVERYWHERE, paging, visible).await?.into_iter().map(TaskView::from).collect())
    }

    /// Counts the backlog, failures and recoveries.
    pub async fn task_metrics(&self, caller: &Caller) -> Result<TaskMetrics> {
        caller.require_admin("read metrics")?;
        let mut tx = self.begin(caller, Mode::Read, "count tasks").await?;
        let (now, mut metrics) = (tx.now, TaskMetrics::default());
        let count = |task: Task| {
            let is_rebuild = task.kind == TaskKind::DependentRebuild;
            metrics.waiting += u64::from(task.is_claimable(now));
            metrics.leased += u64::from(task.lease_expires_at.is_some_and(|end| now < end));
            metrics.failed += u64::from(task.status == WorkStatus::Failed);
            metrics.recoveries += u64::try_from(task.claims - 1).unwrap_or(0);
            metrics.rebuilds_queued_by_activation += u64::from(
                is_rebuild && task.checkpoint.is_some_and(|scan| scan.cause == Cause::Activation),
            );
            Ok(true)
        };
        tx.walk(EVERYWHERE, 0, count).await.map(|()| metrics)
    }

    /// Reads a task, which must be of the given `kind` if there is one.
    pub async fn task(&self, caller: &Caller, id: Id, kind: Option<TaskKind>) -> Result<TaskView> {
        let mut tx = self.begin(caller, Mode::Read, "read task").await?;
        self.task_for(&mut tx, caller, id, kind).await.map(TaskView::from)
    }

    /// Lists a task's events.
    pub async fn task_events(&self, caller: &Caller, id: Id, paging: Paging) -> Result<Vec<Event>> {
        let mut tx = self.begin(caller, Mode::Read, "list events").await?;
        self.task_for(&mut tx, caller, id, None).await?;
        tx.page(Within::Owner(id), paging, |_| true).await
    }

    /// Lists events in commit order, so a reader that goes on from the last id misses none.
    pub async fn events(&self, caller: &Caller, paging: Paging) -> Result<Vec<Event>> {
        caller.require_admin("read events")?;
        let mut tx = self.begin(caller, Mode::Read, "list events").await?;
        let hidden = self.hidden_classes(&mut tx, caller).await?;
        tx.page(EVERYWHERE, paging, |event: &Event| !hidden.contains(&event.class_id)).await
    }

    /// The JSON that an import or a backup produced.
    pub(super) async fn output(&self, caller: &Caller, id: Id, kind: TaskKind) -> Result<String> {
        let mut tx = self.begin(caller, Mode::Read, "read output").await?;
        self.task_for(&mut tx, caller, id, Some(kind)).await?;
        Ok(tx.get::<Output>("output kept for task", TOP, id).await?.body)
    }

    pub(super) async fn task_for(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        id: Id,
        kind: Option<TaskKind>,
    ) -> Result<Task> {
        let task: Task = tx.get("task", TOP, id).await?;
        if !may_see(caller, &task) {
            caller.require_admin("read this task")?;
        }
        if let Some(kind) = kind.filter(|&kind| kind != task.kind) {
            refuse!(NotFound, "task {id} is no {kind}");
        }
        self.require_read_if_present(tx, caller, task.class_id).await.map(|()| task)
    }

    pub(super) async fn require_read_if_present(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        class_id: Option<Id>,
    ) -> Result<()> {
        let Some(class_id) = class_id else { return Ok(()) };
        let class = tx.find::<Class>(TOP, class_id).await?;
        class.map_or(Ok(()), |class| self.require(caller, ReadClass, Resource::class(&class)))
    }

    /// An [`Authorizer`](crate::Authorizer) may keep a class even from an administrator.
    async fn hidden_classes(&self, tx: &mut Tx, caller: &Caller) -> Result<HashSet<Option<Id>>> {
        let classes = tx.all::<Class>(EVERYWHERE, 0).await?;
        let hidden = classes.iter().filter(|c| !self.allows(caller, ReadClass, Resource::class(c)));
        Ok(hidden.map(|class| Some(class.id)).collect())
    }
}

impl Tx {
    pub(super) async fn new_task(&mut self, kind: TaskKind) -> Result<Task> {
        Ok(Task {
            id: self.new_id(Table::Task).await?,
            kind,
            status: WorkStatus::Running,
            class_id: None,
            submitted_by: self.actor_id,
            created_at: self.now,
            finished_at: None,
            claims: 0,
            lease_expires_at: None,
            idempotency_key: None,
            request_sha256: None,
            summary: None,
            checkpoint: None,
            items: None,
        })
    }

    pub(super) fn note_task(&mut self, task: &Task, action: Action) {
        let event = self.note(Entity::Task, task.id, action);
        (event.class_id, event.task_id) = (task.class_id, Some(task.id));
    }

    pub(super) async fn finish(
        &mut self,
        task: &mut Task,
        status: WorkStatus,
        summary: Option<&str>,
    ) -> Result<()> {
        (task.status, task.finished_at, task.lease_expires_at) = (status, Some(self.now), None);
        task.summary = summary.map(|text| text.replace('\0', "\u{fffd}"));
        let action = match status {
            WorkStatus::Complete => Action::Succeeded,
            WorkStatus::Cancelled => Action::Cancelled,
            WorkStatus::Superseded => Action::Superseded,
            WorkStatus::Running | WorkStatus::Failed => Action::Failed,
        };
        self.note_task(task, action);
        self.put(task).await
    }
}
