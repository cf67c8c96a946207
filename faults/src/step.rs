//! How a step is named, and what is recorded about it.

use bytes::Bytes;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::Fault;

/// Names one future. The workload chooses it, and keeps it when the scenario shrinks.
pub type TaskId = u16;
/// Names a group of tasks that die together.
pub type ProcessId = u16;
/// Names one of a world's separate stores.
pub type BucketId = u8;

/// What a step does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// A task begins.
    Start,
    /// A task waits on the clock.
    Sleep,
    /// Any other point at which a task lets others run.
    Yield,
    Get,
    Head,
    List,
    /// A put that replaces whatever is there.
    Put,
    /// A put if absent.
    Create,
    /// A put if unchanged.
    Update,
    Delete,
}

impl Verb {
    /// Whether the step is a storage request.
    pub fn is_storage(self) -> bool {
        !matches!(self, Self::Start | Self::Sleep | Self::Yield)
    }

    /// Whether the step can change storage.
    pub fn is_write(self) -> bool {
        matches!(self, Self::Put | Self::Create | Self::Update | Self::Delete)
    }
}

/// A step as a trace names it. The name leaves out ids, hashes and queue positions, so it still
/// means the same step after other steps are removed or the code under test changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub task: TaskId,
    pub verb: Verb,
    /// The path, with each id, hash or long number replaced by `*`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// How many steps with this task, verb and path were issued before it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub occurrence: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// A [`Step`]'s name, cheap to compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub task: TaskId,
    pub shape: u64,
    pub occurrence: u32,
}

impl Step {
    pub(crate) fn key(&self) -> Key {
        Key { task: self.task, shape: shape(self.verb, &self.path), occurrence: self.occurrence }
    }
}

/// Hands `emit` the pieces of `path`, with `*` for each run of twelve or more hex digits or dashes.
fn normalise(path: &str, mut emit: impl FnMut(&str)) {
    let (mut kept_from, mut run_from) = (0, 0);
    for (at, byte) in path.bytes().chain([b'/']).enumerate() {
        if !matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-') {
            if at - run_from >= 12 {
                emit(&path[kept_from..run_from]);
                emit("*");
                kept_from = at;
            }
            run_from = at + 1;
        }
    }
    emit(&path[kept_from..]);
}

/// `text` with each id, hash or long number replaced by `*`.
pub fn normalised(text: &str) -> String {
    let mut plain = String::new();
    normalise(text, |piece| plain.push_str(piece));
    plain
}

/// FNV-1a, which unlike the standard hashers is the same in every build.
pub(crate) fn fnv(seed: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(seed, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

pub(crate) fn shape(verb: Verb, path: &str) -> u64 {
    let mut hash = fnv(0xcbf2_9ce4_8422_2325, &[verb as u8]);
    normalise(path, |piece| hash = fnv(hash, piece.as_bytes()));
    hash
}

/// What the store made of a request, whatever the caller was then told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Ok,
    NotFound,
    /// The request's condition did not hold.
    Refused,
    /// The store did not carry the request out.
    Failed,
}

/// A change to the object at an event's path.
#[derive(Debug, Clone, PartialEq)]
pub struct Effect {
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
}

/// One step that was taken.
#[derive(Debug, Clone)]
pub struct Event {
    pub(crate) key: Key,
    pub task: TaskId,
    pub process: ProcessId,
    /// The task's [tag](crate::Handle::set_tag) when it issued the request.
    pub tag: u32,
    pub verb: Verb,
    pub bucket: BucketId,
    pub path: Path,
    /// Nobody was waiting for the reply any more.
    pub late: bool,
    pub fault: Option<Fault>,
    pub answer: Answer,
    pub effect: Option<Effect>,
}

impl Event {
    /// The name under which a trace stores this step.
    pub fn step(&self) -> Step {
        let path = normalised(self.path.as_ref());
        let Self { task, verb, fault, .. } = *self;
        Step { task, verb, path, occurrence: self.key.occurrence, fault }
    }

    /// Folds this step's name and result into a running digest.
    pub fn digest(&self, so_far: u64) -> u64 {
        let [low, high] = self.task.to_le_bytes();
        let facts = [low, high, self.answer as u8, u8::from(self.fault.is_some())];
        fnv(so_far.rotate_left(23) ^ self.key.shape, &facts)
    }
}
