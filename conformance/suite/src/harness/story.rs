//! A run as a reader is told it.

use serde::Serialize;
use stocktake_faults::{Answer, Fault, Verb};

/// What happened, in words and step by step. It holds no ids or hashes.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Story {
    /// What was unusual about the world, such as a skewed clock.
    pub setting: Vec<String>,
    /// One sentence for each thing that mattered, in order.
    pub lines: Vec<String>,
    /// Every step. In a failure, the violation came to light at the last.
    pub beats: Vec<Beat>,
    pub milestones: Vec<Milestone>,
}

/// One step of one actor.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Beat {
    pub actor: String,
    /// The call that it belongs to, in words.
    pub call: String,
    pub verb: Verb,
    pub path: String,
    pub answer: Answer,
    pub fault: Option<Fault>,
    /// It landed after its caller had given up or died.
    pub late: bool,
}

/// A new state that everyone can see, such as a version of the Inventory.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Milestone {
    pub label: String,
    /// The index of the beat that made it.
    pub beat: usize,
    /// How it differs from the one before.
    pub changes: Vec<String>,
}
