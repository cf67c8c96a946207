//! A plan that draws its schedule from a seed and strikes the requests it was told to.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Choice, Fault, Plan, TaskId, Verb, Waiting};

/// Something planned for one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Fault(Fault),
    /// This many of the task's requests in a row get a 503.
    Burst(u8),
    /// From here on, each of the task's requests has one chance in this many of a 503.
    Flaky(u8),
    /// The task takes no step while others take this many, or until none of them can.
    Stall(u16),
}

/// Trouble for a task's `nth` request, counted from 0 among its writes or among all it makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planned {
    pub task: TaskId,
    pub writes_only: bool,
    pub nth: u16,
    pub trouble: Trouble,
}

#[derive(Debug, Clone, Copy, Default)]
struct Progress {
    requests: u16,
    writes: u16,
    errors_left: u8,
    error_odds: u8,
    stalled_until: u32,
    late_until: u32,
}

/// A seeded schedule. The seed also picks a style, from fine interleaving to long turns.
#[derive(Debug, Clone)]
pub struct Random {
    rng: Xoshiro256PlusPlus,
    planned: Vec<Planned>,
    progress: FxHashMap<TaskId, Progress>,
    /// The chance that the last task takes the next step too.
    stay: f64,
    /// The chance, at each step, that a new task starts while others are running.
    eagerness: f64,
    last: Option<TaskId>,
    steps: u32,
    ready: Vec<usize>,
}

impl Random {
    /// The schedule of `seed`, with `planned` trouble.
    pub fn new(seed: u64, planned: &[Planned]) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let stay = [0.0, 0.5, 0.8, 0.93][rng.random_range(0..4)];
        let eagerness = [0.02, 0.05, 0.1, 0.25][rng.random_range(0..4)];
        let (planned, progress) = (planned.to_vec(), FxHashMap::default());
        Self { rng, planned, progress, stay, eagerness, last: None, steps: 0, ready: Vec::new() }
    }

    fn pick(&mut self, waiting: &[Waiting]) -> usize {
        let held_until = |w: &Waiting| {
            self.progress
                .get(&w.task)
                .map_or(0, |p| if w.late { p.late_until } else { p.stalled_until })
        };
        let is_ready = |w: &Waiting| w.verb != Verb::Start && held_until(w) <= self.steps;
        self.ready.clear();
        self.ready.extend((0..waiting.len()).filter(|&at| is_ready(&waiting[at])));
        if let Some(start) = waiting.iter().position(|w| w.verb == Verb::Start)
            && (self.ready.is_empty()
                || self.rng.random_bool(self.eagerness / self.ready.len() as f64))
        {
            return start;
        }
        if self.ready.is_empty() {
            return (0..waiting.len()).min_by_key(|&at| held_until(&waiting[at])).unwrap_or(0);
        }
        let is_last = |at: &usize| Some(waiting[*at].task) == self.last;
        if self.ready.len() > 1 && self.ready.iter().any(is_last) && self.rng.random_bool(self.stay)
        {
            self.ready.retain(is_last);
        }
        self.ready[self.rng.random_range(0..self.ready.len())]
    }
}

impl Plan for Random {
    fn choose(&mut self, waiting: &[Waiting]) -> Choice {
        self.steps += 1;
        // Each further round uses up one planned stall.
        loop {
            let index = self.pick(waiting);
            let Waiting { task, verb, late, .. } = waiting[index];
            self.last = Some(task);
            if late || !verb.is_storage() {
                return Choice { index, fault: None };
            }
            let progress = self.progress.entry(task).or_default();
            let is_due = |p: &Planned| match p.writes_only {
                true => p.task == task && verb.is_write() && p.nth == progress.writes,
                false => p.task == task && p.nth == progress.requests,
            };
            let due =
                self.planned.iter().position(is_due).map(|at| self.planned.remove(at).trouble);
            let mut fault = None;
            match due {
                Some(Trouble::Stall(steps)) => {
                    progress.stalled_until = self.steps + u32::from(steps);
                    continue;
                }
                Some(Trouble::Burst(length)) => progress.errors_left = length,
                Some(Trouble::Flaky(odds)) => progress.error_odds = odds,
                Some(Trouble::Fault(planned)) => fault = Some(planned),
                None => {}
            }
            if fault.is_none() && progress.errors_left > 0 {
                progress.errors_left -= 1;
                fault = Some(Fault::Error);
            }
            if progress.error_odds > 0 && self.rng.random_ratio(1, progress.error_odds.into()) {
                fault = fault.or(Some(Fault::Error));
            }
            if matches!(fault, Some(Fault::Late | Fault::CrashInFlight)) {
                progress.late_until = self.steps + (1 << self.rng.random_range(0..9));
            }
            progress.stalled_until = 0;
            progress.requests = progress.requests.saturating_add(1);
            progress.writes = progress.writes.saturating_add(verb.is_write().into());
            return Choice { index, fault };
        }
    }
}
