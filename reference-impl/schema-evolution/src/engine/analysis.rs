//! Requesting, reading and cancelling impact analyses and revalidations.

use std::collections::HashMap;

use serde_json::json;

use super::Engine;
use super::revisions::require_not_overtaken;
use super::tx::{Tx, Within};
use crate::Permission::{ReadClass, UpdateClass};
use crate::RevisionStatus::{Active, Staged};
use crate::error::refuse;
use crate::json::size_within;
use crate::schema::Reason;
use crate::storage::{Mode, Query, TOP};
use crate::{
    Action, Caller, Cause, Checkpoint, Class, ErrorKind, FailureGroup, Finding, Id, Impact,
    ImpactCounts, Progress, Readiness, Result, Revision, SchemaReference, StoredFinding, Task,
    TaskKind, Work, WorkKind, WorkStatus,
};

/// What an id and its comma add to a group's samples, at most.
const SAMPLE_BYTES: usize = 20;

/// How much of an analysis to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Counters and readiness, at a cost that does not depend on what was found.
    Summary,
    /// Every finding too, or an error if they are over the budget.
    Findings,
}

impl Engine {
    /// Queues a comparison of `target` with the active revision, or returns the one that is running.
    pub async fn request_impact(&self, caller: &Caller, target: SchemaReference) -> Result<Work> {
        self.request(caller, target, WorkKind::Impact).await
    }

    /// Queues a renewal of the evidence for the active revision, or returns the one that is running.
    pub async fn request_revalidation(
        &self,
        caller: &Caller,
        target: SchemaReference,
    ) -> Result<Work> {
        self.request(caller, target, WorkKind::Revalidation).await
    }

    async fn request(
        &self,
        caller: &Caller,
        target: SchemaReference,
        kind: WorkKind,
    ) -> Result<Work> {
        caller.require_admin("request an analysis")?;
        let (mut tx, class) =
            self.open_class(caller, UpdateClass, target.class_id, Mode::Write, "request").await?;
        let revision = tx.revision(target).await?;
        match (kind, revision.status) {
            (_, Active) => {}
            (WorkKind::Impact, Staged) => require_not_overtaken(&class, &revision)?,
            (WorkKind::Impact, status) => {
                refuse!(
                    Conflict,
                    "the revision is {status}; stage its document again to analyse it"
                )
            }
            (_, status) => {
                refuse!(
                    Conflict,
                    "the revision is {status}; only the active one can be revalidated"
                )
            }
        }
        self.validator(&revision.policy())?;
        let task = tx.request_scan(&class, kind, target).await?;
        let work = project(&task, &class, &revision)?;
        tx.commit().await?;
        if work.progress.invalid == 0 {
            return Ok(work);
        }
        self.read_work(caller, class.id, task.id, Detail::Findings).await
    }

    /// Reads an analysis with all its findings, or a revalidation.
    pub async fn work(&self, caller: &Caller, class_id: Id, task_id: Id) -> Result<Work> {
        self.read_work(caller, class_id, task_id, Detail::Findings).await
    }

    /// Reads an analysis or a revalidation from one snapshot. No object is read.
    pub async fn read_work(
        &self,
        caller: &Caller,
        class_id: Id,
        task_id: Id,
        detail: Detail,
    ) -> Result<Work> {
        caller.require_admin("read an analysis")?;
        let (mut tx, class) =
            self.open_class(caller, ReadClass, class_id, Mode::Read, "read work").await?;
        let mut work = tx.work(&class, task_id).await?;
        if detail == Detail::Findings {
            tx.add_findings(&mut work, "report_bytes", self.budgets.report_bytes).await?;
        }
        Ok(work)
    }

    /// Stops a scan. What it has committed stays, and no later batch of it commits.
    pub async fn cancel(&self, caller: &Caller, class_id: Id, task_id: Id) -> Result<()> {
        caller.require_admin("cancel an analysis")?;
        let (mut tx, _) =
            self.open_class(caller, UpdateClass, class_id, Mode::Write, "cancel").await?;
        let (mut task, target) = tx.schema_task(class_id, task_id).await?;
        match task.status {
            WorkStatus::Cancelled => return Ok(()),
            WorkStatus::Running => tx.finish(&mut task, WorkStatus::Cancelled, None).await?,
            status => refuse!(Conflict, "task {task_id} is already {status}"),
        }
        let audit = json!({"schema": target, "task_id": task_id});
        tx.emit_schema(class_id, Action::Cancelled, &audit).task_id = Some(task_id);
        tx.commit().await
    }
}

/// Whether an analysis proves its target compatible as things stand, and if not, why.
pub(super) fn readiness(
    status: WorkStatus,
    scan: &Checkpoint,
    class: &Class,
    target: &Revision,
) -> (Readiness, &'static str) {
    let Progress { start_epoch, end_epoch, stale, uninspectable, invalid, .. } = scan.progress;
    let doubt = if status != WorkStatus::Complete {
        "it is not complete; wait for it, or request another"
    } else if end_epoch != Some(start_epoch) || class.object_epoch != start_epoch || stale > 0 {
        "objects have changed since it was queued; request another"
    } else if scan.baseline != class.active() {
        "another revision has been activated since it was queued; request another"
    } else if !matches!(target.status, Staged | Active) || target.revision < class.active_revision {
        "its revision can no longer be activated"
    } else if uninspectable > 0 {
        "some objects are over a budget; raise it and request another"
    } else if invalid > 0 {
        return (Readiness::Incompatible, "some objects fail; repair them and request another");
    } else {
        return (Readiness::Compatible, "");
    };
    (Readiness::Inconclusive, doubt)
}

fn project(task: &Task, class: &Class, target: &Revision) -> Result<Work> {
    let Some(scan) = &task.checkpoint else { refuse!(NotFound, "task {} is no scan", task.id) };
    let is_impact = scan.kind == WorkKind::Impact;
    Ok(Work {
        task_id: task.id,
        target: scan.target,
        kind: scan.kind,
        status: task.status,
        progress: scan.progress.clone(),
        elapsed_millis: scan.elapsed_micros / 1000,
        created_at: task.created_at,
        impact: is_impact.then(|| Impact {
            baseline: scan.baseline,
            counts: scan.comparison,
            ungrouped_failures: 0,
            failures: Vec::new(),
            findings: Vec::new(),
        }),
        readiness: is_impact.then(|| readiness(task.status, scan, class, target).0),
        current_epoch: class.object_epoch,
        current_active_schema: class.active(),
    })
}

impl Tx {
    async fn schema_task(&mut self, class_id: Id, task_id: Id) -> Result<(Task, SchemaReference)> {
        let task = self.find::<Task>(TOP, task_id).await?;
        task.filter(|task| {
            task.kind == TaskKind::SchemaValidation && task.class_id == Some(class_id)
        })
        .and_then(|task| task.checkpoint.as_ref().map(|scan| scan.target).map(|t| (task, t)))
        .ok_or_else(|| {
            ErrorKind::NotFound.because(format!("class {class_id} has no schema task {task_id}"))
        })
    }

    pub(super) async fn work(&mut self, class: &Class, task_id: Id) -> Result<Work> {
        let (task, target) = self.schema_task(class.id, task_id).await?;
        project(&task, class, &self.revision(target).await?)
    }

    /// Charges each finding to the budget before keeping it, and stops at the first that is over.
    pub(super) async fn add_findings(
        &mut self,
        work: &mut Work,
        budget: &str,
        limit: usize,
    ) -> Result<()> {
        let (task_id, mut bytes) = (work.task_id, size_within(work, limit).unwrap_or(limit));
        let Some(Impact { failures, findings, .. }) = &mut work.impact else { return Ok(()) };
        let mut groups: HashMap<Reason, usize> = HashMap::new();
        let add = |stored: StoredFinding| {
            let finding: Finding = stored.body.decode()?;
            let group = groups.get(&finding.reason).copied().unwrap_or_else(|| {
                let group =
                    FailureGroup { reason: finding.reason.clone(), objects: 0, samples: vec![] };
                bytes += size_within(&group, limit).unwrap_or(limit);
                groups.insert(group.reason.clone(), failures.len());
                failures.push(group);
                failures.len() - 1
            });
            bytes += stored.body.as_str().len() + SAMPLE_BYTES;
            if bytes > limit {
                refuse!(
                    OverBudget,
                    "the findings of task {task_id} are over the budget {budget} of {limit}; they \
                     are kept, so raise it, or read the task with findings=false"
                );
            }
            failures[group].objects += 1;
            failures[group].samples.push(finding.object_id);
            findings.push(finding);
            Ok(true)
        };
        self.walk(Within::Parent(task_id), 0, add).await
    }

    pub(super) async fn request_scan(
        &mut self,
        class: &Class,
        kind: WorkKind,
        target: SchemaReference,
    ) -> Result<Task> {
        let is_same = |scan: &Checkpoint| {
            (scan.kind, scan.target) == (kind, target)
                && (kind != WorkKind::Rebuild || scan.generation == class.derived_generation)
        };
        let running = self.read::<Task>(Query::Running { class_id: class.id }).await?;
        if let Some(task) = running.into_iter().find(|t| t.checkpoint.as_ref().is_some_and(is_same))
        {
            return Ok(task);
        }
        let task = self.queue_scan(class, kind, target, Cause::Request).await?;
        let audit = json!({"schema": target, "kind": kind, "task_id": task.id});
        self.emit_schema(class.id, Action::Queued, &audit).task_id = Some(task.id);
        Ok(task)
    }

    pub(super) async fn queue_scan(
        &mut self,
        class: &Class,
        kind: WorkKind,
        target: SchemaReference,
        cause: Cause,
    ) -> Result<Task> {
        let upper_bound = self.last_object(class.id).await?;
        let checkpoint = Checkpoint {
            kind,
            cause,
            target,
            baseline: class.active(),
            generation: class.derived_generation,
            progress: Progress {
                start_epoch: class.object_epoch,
                upper_bound,
                ..Progress::default()
            },
            comparison: ImpactCounts::default(),
            findings: 0,
            elapsed_micros: 0,
        };
        let task_kind = match kind {
            WorkKind::Rebuild => TaskKind::DependentRebuild,
            WorkKind::Impact | WorkKind::Revalidation => TaskKind::SchemaValidation,
        };
        let blank = self.new_task(task_kind).await?;
        let task = Task { class_id: Some(class.id), checkpoint: Some(checkpoint), ..blank };
        self.put(&task).await?;
        self.note_task(&task, Action::Queued);
        Ok(task)
    }
}
