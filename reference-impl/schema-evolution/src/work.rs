//! Tasks, their checkpoints, and what an analysis reports.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::schema::{Diagnostics, Reason};
use crate::words::words;
use crate::{Id, SchemaReference};

words! {
    /// What sort of job a task is.
    TaskKind {
        SchemaValidation = "schema_validation",
        DependentRebuild = "dependent_rebuild",
        Import = "import",
        Backup = "backup",
        Restore = "restore",
    }
}

words! {
    /// What a scan does with each object.
    WorkKind {
        Impact = "impact",
        Revalidation = "revalidation",
        Rebuild = "rebuild",
    }
}

words! {
    /// Every status but `running` is final.
    WorkStatus {
        Running = "running",
        Complete = "complete",
        Failed = "failed",
        Cancelled = "cancelled",
        Superseded = "superseded",
    }
}

words! {
    /// Why a scan was queued.
    Cause {
        Request = "request",
        Activation = "activation",
        Restore = "restore",
    }
}

words! {
    /// Whether an analysis would let its revision be activated strictly, as things stand.
    Readiness {
        Compatible = "compatible",
        Incompatible = "incompatible",
        Inconclusive = "inconclusive",
    }
}

/// A stored task. Its size does not depend on how much it has found.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub id: Id,
    pub kind: TaskKind,
    pub status: WorkStatus,
    pub class_id: Option<Id>,
    pub submitted_by: Option<Id>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// How often it has been claimed. Only the latest claim can commit.
    pub claims: i64,
    pub lease_expires_at: Option<Timestamp>,
    /// Unique, and made of the submitter and the key they chose.
    pub idempotency_key: Option<String>,
    pub request_sha256: Option<String>,
    pub summary: Option<String>,
    /// Present on every scan.
    pub checkpoint: Option<Checkpoint>,
    /// Present on every import.
    pub items: Option<ItemCounts>,
}

impl Task {
    /// Whether a worker may take the task at `now`.
    pub fn is_claimable(&self, now: Timestamp) -> bool {
        self.status == WorkStatus::Running
            && self.checkpoint.is_some()
            && self.lease_expires_at.is_none_or(|end| end <= now)
    }
}

/// How far a task has come through its items.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemCounts {
    pub processed_items: u64,
    pub success_items: u64,
    pub failed_items: u64,
}

/// Where a scan stands. Each batch replaces it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub kind: WorkKind,
    pub cause: Cause,
    pub target: SchemaReference,
    /// The revision that was active when the scan was queued.
    pub baseline: SchemaReference,
    /// The class's derived generation when the scan was queued.
    pub generation: i64,
    pub progress: Progress,
    pub comparison: ImpactCounts,
    /// How many findings are stored for the task.
    pub findings: u64,
    pub elapsed_micros: u64,
}

/// A scan's boundaries and counters. The five after `examined` add up to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub start_epoch: i64,
    pub end_epoch: Option<i64>,
    /// The highest object id when the scan was queued.
    pub upper_bound: Id,
    /// The last object id that was examined.
    pub cursor: Id,
    pub examined: u64,
    pub valid: u64,
    pub invalid: u64,
    pub not_required: u64,
    /// Over a budget, so neither valid nor invalid.
    pub uninspectable: u64,
    /// Changed between inspection and commit.
    pub stale: u64,
    /// The first 20 invalid objects.
    pub invalid_samples: Vec<Id>,
    pub batches: u64,
}

/// Each examined object, counted once by how it fares under the baseline and the candidate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImpactCounts {
    pub newly_invalid: u64,
    pub newly_valid: u64,
    pub still_invalid: u64,
    pub still_valid: u64,
    pub newly_required_valid: u64,
    pub no_longer_required: u64,
    pub unchanged_not_required: u64,
    /// Either check could not run, or the object changed first.
    pub uninspectable: u64,
}

/// An impact analysis or a revalidation, as its reader sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub task_id: Id,
    pub target: SchemaReference,
    pub kind: WorkKind,
    pub status: WorkStatus,
    #[serde(flatten)]
    pub progress: Progress,
    pub elapsed_millis: u64,
    pub created_at: Timestamp,
    /// `None` for a revalidation, as is `readiness`.
    pub impact: Option<Impact>,
    pub readiness: Option<Readiness>,
    pub current_epoch: i64,
    pub current_active_schema: SchemaReference,
}

/// The comparison of a candidate with the revision that was active.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    pub baseline: SchemaReference,
    pub counts: ImpactCounts,
    /// Always 0, because a report that does not fit is refused whole.
    pub ungrouped_failures: u64,
    /// Empty in a [summary](crate::Detail::Summary), as is `findings`.
    pub failures: Vec<FailureGroup>,
    pub findings: Vec<Finding>,
}

/// The objects whose first failing constraint is the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailureGroup {
    pub reason: Reason,
    pub objects: u64,
    /// Every one of them, in scan order.
    pub samples: Vec<Id>,
}

/// One object that fails the candidate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub object_id: Id,
    pub reason: Reason,
    pub snapshot: FindingSnapshot,
}

/// What was seen, and when. Later edits of the object leave it as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FindingSnapshot {
    pub object_revision: i64,
    pub inspected_at: Timestamp,
    pub diagnostics: Diagnostics,
}
