//! A plan that follows a list of steps as closely as the code under test allows.

use rustc_hash::FxHashMap;

use crate::plan::carry_on;
use crate::step::Key;
use crate::{Choice, Fault, Plan, Step, TaskId, Verb, Waiting};

/// Follows recorded steps. An unedited list gives the recorded run exactly. A listed step that no
/// longer occurs is skipped, and a step that is not listed runs, without a fault, when it stands
/// in the way of one that is.
#[derive(Debug, Clone)]
pub struct Guided {
    steps: Vec<(Key, Verb, Option<Fault>)>,
    positions: FxHashMap<Key, usize>,
    next: usize,
    last: Option<TaskId>,
}

impl Guided {
    /// Follows `steps`, then lets each remaining task finish in turn.
    pub fn new(steps: &[Step]) -> Self {
        let steps: Vec<_> = steps.iter().map(|step| (step.key(), step.verb, step.fault)).collect();
        let positions = steps.iter().enumerate().map(|(at, step)| (step.0, at)).collect();
        Self { steps, positions, next: 0, last: None }
    }

    fn follow(&mut self, waiting: &[Waiting]) -> Choice {
        while let Some(&(key, verb, fault)) = self.steps.get(self.next) {
            if let Some(index) = waiting.iter().position(|w| w.key == key) {
                self.next += 1;
                return Choice { index, fault };
            }
            let unlisted =
                |w: &Waiting| self.positions.get(&w.key).is_none_or(|&at| at < self.next);
            // A start may be held up by any task; another step only by its own.
            let in_the_way = |w: &Waiting| verb == Verb::Start || (w.task == key.task && !w.late);
            if let Some(index) = waiting.iter().position(|w| in_the_way(w) && unlisted(w)) {
                return Choice { index, fault: None };
            }
            self.next += 1;
        }
        Choice { index: carry_on(waiting, self.last), fault: None }
    }
}

impl Plan for Guided {
    fn choose(&mut self, waiting: &[Waiting]) -> Choice {
        let choice = self.follow(waiting);
        self.last = Some(waiting[choice.index].task);
        choice
    }
}
