//! Checking one batch of objects, outside any transaction, and counting the results.

use std::sync::Arc;

use jiff::Timestamp;

use super::tx::Tx;
use super::{Claim, Derive, Engine};
use crate::schema::{Compiled, Document};
use crate::storage::{Mode, Scan, Snapshot};
use crate::{
    Caller, Checkpoint, Evidence, Finding, FindingSnapshot, Id, Json, Policy, Result,
    SchemaReference, WorkKind,
};

const SAMPLES_MAX: usize = 20;

/// One policy, ready to be applied.
pub(super) enum Check {
    NotRequired,
    Schema(Arc<Compiled>),
    /// The schema is over a budget that has been lowered since it was staged.
    Unavailable,
}

/// What a scan does with each object.
pub(super) enum Job {
    Impact { baseline: Check, candidate: Check },
    Revalidation(Check),
    Rebuild(Option<Derive>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Valid,
    Invalid,
    NotRequired,
    Uninspectable,
    Stale,
}

pub(super) struct Inspected {
    pub id: Id,
    pub revision: i64,
    pub at: Timestamp,
    pub baseline: Verdict,
    pub verdict: Verdict,
    /// A finding, or what a rebuild derived.
    pub product: Option<Json>,
}

/// The results for some objects, not yet committed.
pub struct Batch {
    /// The cursor from which it was read.
    pub(super) after: Id,
    pub(super) objects: Vec<Inspected>,
    pub(super) is_last: bool,
    pub(super) started_at: Timestamp,
}

impl Engine {
    pub(super) fn check_for(&self, policy: &Policy) -> Check {
        match self.validator(policy) {
            Ok(Some(compiled)) => Check::Schema(compiled),
            Ok(None) => Check::NotRequired,
            Err(_) => Check::Unavailable,
        }
    }

    /// Reads and checks the next objects of a claimed task. Nothing is written or locked.
    pub async fn inspect(&self, claim: &Claim) -> Result<Batch> {
        let (budgets, progress) = (&self.budgets, &claim.checkpoint.progress);
        let scan = Scan {
            class_id: claim.checkpoint.target.class_id,
            after: progress.cursor,
            through: progress.upper_bound,
            rows: budgets.batch_rows,
            object_bytes: budgets.object_bytes,
            total_bytes: budgets.batch_bytes.max(budgets.object_bytes),
        };
        let mut tx = self.begin(&Caller::system(), Mode::Read, "inspect").await?;
        let (started_at, snapshots) = (tx.now, tx.scan(scan).await?);
        drop(tx);

        let heartbeat = started_at.checked_add(budgets.lease / 3).unwrap_or(Timestamp::MAX);
        let mut objects = Vec::with_capacity(snapshots.len());
        for snapshot in &snapshots {
            let at = self.now();
            if at > heartbeat && !objects.is_empty() {
                break;
            }
            objects.push(self.inspect_one(&claim.job, snapshot, at)?);
        }
        let is_last = objects.last().is_none_or(|last| last.id == scan.through);
        Ok(Batch { after: scan.after, objects, is_last, started_at })
    }

    fn inspect_one(&self, job: &Job, snapshot: &Snapshot, at: Timestamp) -> Result<Inspected> {
        let (id, revision) = (snapshot.id, snapshot.revision);
        let result =
            |baseline, verdict, product| Inspected { id, revision, at, baseline, verdict, product };
        let unknown = || result(Verdict::Uninspectable, Verdict::Uninspectable, None);
        if matches!(job, Job::Revalidation(Check::NotRequired) | Job::Rebuild(None)) {
            return Ok(result(Verdict::NotRequired, Verdict::NotRequired, None));
        }
        let admitted = snapshot.data.as_ref().map(|data| Document::admit(data, &self.budgets));
        let Some(Ok(document)) = admitted else { return Ok(unknown()) };
        Ok(match job {
            Job::Rebuild(derive) => {
                let value = derive.as_ref().map(|derive| Json::from(&derive(document.value())));
                result(Verdict::NotRequired, Verdict::Valid, value)
            }
            Job::Revalidation(check) => result(Verdict::NotRequired, check.apply(&document), None),
            Job::Impact { baseline, candidate } => match (baseline.apply(&document), candidate) {
                (Verdict::Uninspectable, _) | (_, Check::Unavailable) => unknown(),
                (before, Check::NotRequired) => result(before, Verdict::NotRequired, None),
                (before, Check::Schema(schema)) => match schema.mismatch(&document) {
                    Err(_) => unknown(),
                    Ok(None) => result(before, Verdict::Valid, None),
                    Ok(Some(diagnostics)) => {
                        let reason = diagnostics.issues[0].reason.clone();
                        let snapshot = FindingSnapshot {
                            object_revision: revision,
                            inspected_at: at,
                            diagnostics,
                        };
                        let finding = Json::of(&Finding { object_id: id, reason, snapshot })?;
                        result(before, Verdict::Invalid, Some(finding))
                    }
                },
            },
        })
    }
}

impl Check {
    fn apply(&self, document: &Document) -> Verdict {
        match self {
            Self::NotRequired => Verdict::NotRequired,
            Self::Unavailable => Verdict::Uninspectable,
            Self::Schema(schema) => match schema.accepts(document) {
                Ok(true) => Verdict::Valid,
                Ok(false) => Verdict::Invalid,
                Err(_) => Verdict::Uninspectable,
            },
        }
    }
}

impl Checkpoint {
    /// Moves past one object, and counts it exactly once.
    pub(super) fn count(&mut self, object: &Inspected) {
        use Verdict::{Invalid, NotRequired, Stale, Uninspectable, Valid};
        let (progress, counts) = (&mut self.progress, &mut self.comparison);
        progress.cursor = object.id;
        progress.examined += 1;
        *match object.verdict {
            Valid => &mut progress.valid,
            Invalid => &mut progress.invalid,
            NotRequired => &mut progress.not_required,
            Uninspectable => &mut progress.uninspectable,
            Stale => &mut progress.stale,
        } += 1;
        if object.verdict == Invalid && progress.invalid_samples.len() < SAMPLES_MAX {
            progress.invalid_samples.push(object.id);
        }
        if self.kind == WorkKind::Impact {
            self.findings += u64::from(object.verdict == Invalid);
            *match (object.baseline, object.verdict) {
                (Uninspectable | Stale, _) | (_, Uninspectable | Stale) => {
                    &mut counts.uninspectable
                }
                (Valid | NotRequired, Invalid) => &mut counts.newly_invalid,
                (Invalid, Invalid) => &mut counts.still_invalid,
                (Invalid, Valid) => &mut counts.newly_valid,
                (Valid, Valid) => &mut counts.still_valid,
                (NotRequired, Valid) => &mut counts.newly_required_valid,
                (Valid | Invalid, NotRequired) => &mut counts.no_longer_required,
                (NotRequired, NotRequired) => &mut counts.unchanged_not_required,
            } += 1;
        }
    }
}

/// The audit document of one validation: numbers and a fixed word, nothing from the object.
pub(super) fn audit(
    SchemaReference { class_id, revision }: SchemaReference,
    object_revision: i64,
    category: &'static str,
    compliance_changed: bool,
) -> Json {
    let advisory = !compliance_changed;
    Json::trusted(format!(
        "{{\"schema\":{{\"class_id\":{class_id},\"revision\":{revision}}},\
         \"object_revision\":{object_revision},\"category\":\"{category}\",\
         \"advisory\":{advisory},\"compliance_changed\":{compliance_changed}}}"
    ))
}

impl Tx {
    pub(super) fn evidence(
        &self,
        schema: SchemaReference,
        id: Id,
        revision: i64,
        valid: bool,
    ) -> Evidence {
        Evidence {
            class_id: schema.class_id,
            object_id: id,
            schema_revision: schema.revision,
            object_revision: revision,
            valid,
            validated_at: self.now,
        }
    }
}
