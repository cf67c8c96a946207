//! The seam between the scheduler and whatever decides its next step.

use crate::step::Key;
use crate::{Event, Fault, TaskId, Verb};

/// A request that could proceed now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Waiting {
    pub(crate) key: Key,
    pub task: TaskId,
    pub verb: Verb,
    /// Its caller has given up or died, and it has yet to land.
    pub late: bool,
}

/// Which waiting request proceeds, and what happens to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub index: usize,
    pub fault: Option<Fault>,
}

/// Decides each step of a run.
pub trait Plan {
    /// Chooses among `waiting`, which is never empty and is in the order of issue.
    fn choose(&mut self, waiting: &[Waiting]) -> Choice;

    /// Learns what came of its choice.
    fn took(&mut self, _event: &Event) {}
}

/// The plainest choice: the task that ran last goes on, else the oldest request that has a caller.
pub(crate) fn carry_on(waiting: &[Waiting], last: Option<TaskId>) -> usize {
    let first =
        |wanted: &dyn Fn(&Waiting) -> bool| waiting.iter().position(|w| !w.late && wanted(w));
    first(&|w| Some(w.task) == last).or_else(|| first(&|w| w.verb != Verb::Start)).unwrap_or(0)
}
