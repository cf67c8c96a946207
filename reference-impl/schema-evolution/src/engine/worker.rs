//! Running scans: claim a task, then inspect and commit one batch after another.
//!
//! A worker may die at any point. Whatever it committed stands, and once its lease has run out
//! another takes the task up at the committed cursor.

use std::collections::HashMap;

use jiff::Timestamp;

use super::inspection::{Inspected, Job, Verdict, audit};
use super::tx::Tx;
use super::{Batch, Engine};
use crate::storage::{Mode, Query, Scan, TOP, Table};
use crate::{
    Action, Caller, Checkpoint, Class, Derived, Entity, Evidence, Id, Result, StoredFinding, Task,
    WorkKind, WorkStatus,
};

/// How many free tasks to try, when other workers win the first ones.
const CANDIDATES: usize = 8;

/// One worker's right to advance one task, until its lease ends.
pub struct Claim {
    task_id: Id,
    number: i64,
    /// Of the class, when the worker last held its lock.
    epoch: i64,
    pub(super) checkpoint: Checkpoint,
    pub(super) job: Job,
}

impl Claim {
    /// The task that is claimed.
    pub fn task_id(&self) -> Id {
        self.task_id
    }
}

/// What became of a batch.
#[must_use]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Advance {
    /// It is committed, and more objects follow.
    More,
    /// It is committed, and the task is complete.
    Complete,
    /// It is discarded and the task has ended, because another revision was activated.
    Superseded,
    /// It is discarded, because the task was cancelled or the lease ran out.
    Lost,
}

impl Engine {
    /// Runs every task that can be claimed to its end.
    pub async fn run_until_idle(&self) -> Result<()> {
        while self.run_next(|| false).await? {}
        Ok(())
    }

    /// Runs one task to its end, or returns `false` if none is waiting. An error, or a `true`
    /// from `should_stop` between batches, marks the task as failed.
    pub async fn run_next(&self, should_stop: impl Fn() -> bool + Send) -> Result<bool> {
        let Some(mut claim) = self.claim().await? else { return Ok(false) };
        while !should_stop() {
            match self.advance(&mut claim).await {
                Ok(Advance::More) => {}
                Ok(_) => return Ok(true),
                // If storage is down this fails too, and the lease hands the task on.
                Err(error) => return self.fail(&claim, &error.message).await.and(Err(error)),
            }
        }
        self.fail(&claim, "the server shut down; request the scan again").await.map(|()| true)
    }

    /// Inspects and commits one batch.
    pub async fn advance(&self, claim: &mut Claim) -> Result<Advance> {
        let batch = self.inspect(claim).await?;
        self.commit(claim, batch).await
    }

    /// Takes the oldest task that no worker holds.
    pub async fn claim(&self) -> Result<Option<Claim>> {
        let mut tx = self.begin(&Caller::system(), Mode::Write, "claim").await?;
        let free = tx.read::<Task>(Query::Unclaimed { now: tx.now, limit: CANDIDATES }).await?;
        let mut free: Vec<_> = free.iter().filter_map(|t| Some((t.class_id?, t.id))).collect();
        // Classes are locked in order of id, here as everywhere.
        let oldest = free.first().map(|&(class_id, _)| class_id);
        free.retain(|&(class_id, _)| Some(class_id) >= oldest);
        free.sort_unstable();
        for (class_id, task_id) in free {
            let Some(class) = tx.find::<Class>(TOP, class_id).await? else { continue };
            let task = tx.find::<Task>(TOP, task_id).await?;
            let Some(mut task) = task.filter(|task| task.is_claimable(tx.now)) else { continue };
            let Some(checkpoint) = task.checkpoint.clone() else { continue };
            let target = tx.revision(checkpoint.target).await?.policy();
            let job = match checkpoint.kind {
                WorkKind::Impact => Job::Impact {
                    baseline: self.check_for(&tx.revision(checkpoint.baseline).await?.policy()),
                    candidate: self.check_for(&target),
                },
                WorkKind::Revalidation => Job::Revalidation(self.check_for(&target)),
                WorkKind::Rebuild => Job::Rebuild(self.dependent.prepare(&class)),
            };
            task.claims += 1;
            task.lease_expires_at = Some(self.lease_end(self.now()));
            tx.put(&task).await?;
            tx.note_task(&task, if task.claims == 1 { Action::Started } else { Action::Recovered });
            tx.commit().await?;
            let (number, epoch) = (task.claims, class.object_epoch);
            return Ok(Some(Claim { task_id, number, epoch, checkpoint, job }));
        }
        Ok(None)
    }

    /// Publishes a batch's evidence, findings, events and progress together, and renews the lease.
    pub async fn commit(&self, claim: &mut Claim, mut batch: Batch) -> Result<Advance> {
        let Some((mut tx, class, mut task)) = self.hold(claim, "commit batch").await? else {
            return Ok(Advance::Lost);
        };
        let stored = task.checkpoint.take().filter(|scan| scan.progress.cursor == batch.after);
        let Some(mut scan) = stored else { return Ok(Advance::Lost) };
        let is_superseded = match scan.kind {
            WorkKind::Impact => false,
            WorkKind::Revalidation => scan.target != class.active(),
            WorkKind::Rebuild => scan.generation != class.derived_generation,
        };
        if is_superseded {
            task.checkpoint = Some(scan);
            tx.finish(&mut task, WorkStatus::Superseded, None).await?;
            return tx.commit().await.map(|()| Advance::Superseded);
        }
        // Every write raises the epoch, so while that stands still nothing can be stale.
        if class.object_epoch != claim.epoch {
            mark_stale(&mut tx, class.id, &mut batch).await?;
        }

        batch.objects.iter().for_each(|object| scan.count(object));
        scan.progress.batches += 1;
        let elapsed = tx.now.as_microsecond() - batch.started_at.as_microsecond();
        scan.elapsed_micros += u64::try_from(elapsed).unwrap_or(0);
        scan.progress.end_epoch = batch.is_last.then_some(class.object_epoch);
        publish(&mut tx, task.id, &scan, batch.objects).await?;
        task.checkpoint = Some(scan.clone());
        if batch.is_last {
            tx.finish(&mut task, WorkStatus::Complete, None).await?;
        } else {
            task.lease_expires_at = Some(self.lease_end(tx.now));
            tx.put(&task).await?;
        }
        tx.commit().await?;
        (claim.checkpoint, claim.epoch) = (scan, class.object_epoch);
        Ok(if batch.is_last { Advance::Complete } else { Advance::More })
    }

    /// Ends a claimed task as failed, keeping what it committed. A lost claim changes nothing.
    pub async fn fail(&self, claim: &Claim, why: &str) -> Result<()> {
        let Some((mut tx, _, mut task)) = self.hold(claim, "fail").await? else { return Ok(()) };
        tx.finish(&mut task, WorkStatus::Failed, Some(why)).await?;
        tx.commit().await
    }

    /// Locks a claim's class and task, unless the claim has ended.
    async fn hold(
        &self,
        claim: &Claim,
        purpose: &'static str,
    ) -> Result<Option<(Tx, Class, Task)>> {
        let mut tx = self.begin(&Caller::system(), Mode::Write, purpose).await?;
        let class = tx.find::<Class>(TOP, claim.checkpoint.target.class_id).await?;
        let task = tx.find::<Task>(TOP, claim.task_id).await?;
        // The locks may have been a long time coming.
        tx.now = self.now();
        let task = task.filter(|task| {
            task.status == WorkStatus::Running
                && task.claims == claim.number
                && task.lease_expires_at.is_some_and(|end| tx.now < end)
        });
        tx.actor_id = task.as_ref().and_then(|task| task.submitted_by);
        Ok(class.zip(task).map(|(class, task)| (tx, class, task)))
    }

    fn lease_end(&self, from: Timestamp) -> Timestamp {
        from.checked_add(self.budgets.lease).unwrap_or(Timestamp::MAX)
    }
}

async fn mark_stale(tx: &mut Tx, class_id: Id, batch: &mut Batch) -> Result<()> {
    let Some(last) = batch.objects.last() else { return Ok(()) };
    let current = tx.scan(Scan::without_data(class_id, batch.after, last.id, usize::MAX)).await?;
    let current: HashMap<Id, i64> = current.iter().map(|now| (now.id, now.revision)).collect();
    for object in &mut batch.objects {
        if current.get(&object.id) != Some(&object.revision) {
            (object.verdict, object.product) = (Verdict::Stale, None);
        }
    }
    Ok(())
}

async fn publish(
    tx: &mut Tx,
    task_id: Id,
    scan: &Checkpoint,
    objects: Vec<Inspected>,
) -> Result<()> {
    let (schema, class_id, generation) = (scan.target, scan.target.class_id, scan.generation);
    let (mut findings, mut evidence, mut derived, mut unenforced) =
        (vec![], vec![], vec![], vec![]);
    for Inspected { id: object_id, revision: object_revision, at, verdict, product, .. } in objects
    {
        let (action, category) = match (scan.kind, verdict, product) {
            (WorkKind::Impact, _, Some(body)) => {
                findings.push(StoredFinding { task_id, object_id, body });
                (Action::Failed, "schema_mismatch")
            }
            (WorkKind::Rebuild, _, Some(value)) => {
                derived.push(Derived { class_id, object_id, generation, object_revision, value });
                continue;
            }
            (WorkKind::Revalidation, Verdict::Valid | Verdict::Invalid, _) => {
                let valid = verdict == Verdict::Valid;
                let seen = tx.evidence(schema, object_id, object_revision, valid);
                evidence.push(Evidence { validated_at: at, ..seen });
                if valid {
                    (Action::Succeeded, "valid")
                } else {
                    (Action::Failed, "schema_mismatch")
                }
            }
            (WorkKind::Revalidation, Verdict::NotRequired, _) => {
                unenforced.push(object_id);
                (Action::Updated, "not_required")
            }
            _ => continue,
        };
        let audit = audit(schema, object_revision, category, scan.kind == WorkKind::Revalidation);
        let event = tx.emit(Entity::ObjectValidation, object_id, action, audit);
        (event.class_id, event.task_id) = (Some(class_id), Some(task_id));
    }
    tx.put_all(findings).await?;
    tx.put_all(evidence).await?;
    tx.put_all(derived).await?;
    tx.delete(Table::Evidence, class_id, unenforced).await
}
