//! A plan that, run again and again, takes every order of some tasks' requests that can differ.
//!
//! Two requests commute unless they touch one object and one of them changes it. Of the orders
//! that differ only by swapping requests that commute, exactly one is run to its end. This is
//! dynamic partial-order reduction with source sets and sleep sets (Abdulla, Aronis, Jonsson and
//! Sagonas, "Optimal Dynamic Partial Order Reduction", 2014).

use object_store::path::Path;

use crate::{BucketId, Choice, Event, Fault, Plan, TaskId, Verb, Waiting};

/// A crash at a task's `nth` write, counted from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CrashPoint {
    pub task: TaskId,
    pub nth: u16,
    pub fault: Fault,
}

/// What one step touched.
#[derive(Debug, Clone)]
struct Touch {
    /// An index into the racing tasks.
    racer: usize,
    bucket: BucketId,
    path: Path,
    is_listing: bool,
    changes: bool,
}

impl Touch {
    fn commutes_with(&self, other: &Self) -> bool {
        let sees = |reader: &Self, writer: &Self| {
            writer.changes
                && (reader.path == writer.path
                    || reader.is_listing && writer.path.prefix_matches(&reader.path))
        };
        self.racer != other.racer
            && (self.bucket != other.bucket || !(sees(self, other) || sees(other, self)))
    }
}

/// One point at which a racing task's request was chosen.
#[derive(Debug, Default)]
struct Fork {
    chosen: usize,
    taken: Option<Touch>,
    /// The racers that must be tried here, as bits.
    to_try: u32,
    /// Steps that need not be taken from here, because an earlier run has covered them.
    asleep: Vec<Touch>,
}

/// Explores the orders of the racing tasks. Each task's own requests go in the order in which it
/// issued them, and every step that is not a racer's storage request is taken at once.
#[derive(Debug)]
pub struct Exhaustive {
    racers: Vec<TaskId>,
    crash: Option<CrashPoint>,
    forks: Vec<Fork>,
    depth: usize,
    /// The forks before this one are as the last run left them.
    replayed: usize,
    is_deciding: bool,
    is_redundant: bool,
    writes: Vec<u16>,
    writes_max: Vec<u16>,
}

impl Exhaustive {
    /// Ready for its first run. There may be up to 32 `racers`.
    pub fn new(racers: &[TaskId], crash: Option<CrashPoint>) -> Self {
        let none = vec![0; racers.len()];
        Self {
            racers: racers.to_vec(),
            crash,
            forks: Vec::new(),
            depth: 0,
            replayed: 0,
            is_deciding: false,
            is_redundant: false,
            writes: none.clone(),
            writes_max: none,
        }
    }

    /// Whether the run just made turned out to repeat an earlier one.
    pub fn was_redundant(&self) -> bool {
        self.is_redundant
    }

    /// For each racer, the most writes that it has made in any run.
    pub fn writes_max(&self) -> &[u16] {
        &self.writes_max
    }

    /// Prepares the next run, after one has ended. False once every order has been taken.
    pub fn advance(&mut self) -> bool {
        self.forks.truncate(self.depth);
        self.reverse_races();
        (self.depth, self.is_redundant) = (0, false);
        self.writes.fill(0);
        while let Some(fork) = self.forks.last_mut() {
            fork.asleep.extend(fork.taken.take());
            let done = fork.asleep.iter().fold(0, |bits, touch| bits | 1 << touch.racer);
            if fork.to_try & !done != 0 {
                fork.chosen = (fork.to_try & !done).trailing_zeros() as usize;
                self.replayed = self.forks.len() - 1;
                return true;
            }
            self.forks.pop();
        }
        false
    }

    /// For each two steps that could have come the other way round, plans a run in which they do.
    fn reverse_races(&mut self) {
        let steps: Vec<_> = self.forks.iter().map_while(|fork| fork.taken.clone()).collect();
        // For each step and racer: 1 + the index of that racer's last step that must precede it.
        let mut clocks: Vec<Vec<usize>> = Vec::with_capacity(steps.len());
        for (late, step) in steps.iter().enumerate() {
            let (mut clock, mut races) = (vec![0; self.racers.len()], Vec::new());
            for early in (0..late).rev() {
                if clock[steps[early].racer] <= early && !steps[early].commutes_with(step) {
                    races.extend((steps[early].racer != step.racer).then_some(early));
                    clock
                        .iter_mut()
                        .zip(&clocks[early])
                        .for_each(|(own, other)| *own = *other.max(own));
                }
            }
            clock[step.racer] = late + 1;
            clocks.push(clock);
            for early in races.into_iter().filter(|_| late >= self.replayed) {
                let precedes = |one: usize, other: usize| clocks[other][steps[one].racer] > one;
                let free: Vec<_> =
                    (early + 1..late).filter(|&at| !precedes(early, at)).chain([late]).collect();
                let can_lead = |&(nth, &at): &(usize, &usize)| {
                    free[..nth].iter().all(|&before| !precedes(before, at))
                };
                let leaders = free
                    .iter()
                    .enumerate()
                    .filter(can_lead)
                    .fold(0u32, |bits, (_, &at)| bits | 1 << steps[at].racer);
                if self.forks[early].to_try & leaders == 0 {
                    self.forks[early].to_try |= 1 << leaders.trailing_zeros();
                }
            }
        }
    }

    fn racer_of(&self, task: TaskId) -> Option<usize> {
        self.racers.iter().position(|racer| *racer == task)
    }

    /// The racer to take the next step; `None` if every one that could is asleep.
    fn decide(&mut self, waiting: &[Waiting]) -> Option<usize> {
        if self.depth == self.forks.len() {
            let mut asleep = Vec::new();
            if let Some(Fork { taken: Some(taken), asleep: before, .. }) = self.forks.last() {
                asleep.extend(before.iter().filter(|touch| touch.commutes_with(taken)).cloned());
            }
            let ready = waiting.iter().filter_map(|request| self.racer_of(request.task));
            let chosen =
                ready.filter(|racer| asleep.iter().all(|touch| touch.racer != *racer)).min()?;
            self.forks.push(Fork { chosen, taken: None, to_try: 1 << chosen, asleep });
        }
        Some(self.forks[self.depth].chosen)
    }
}

impl Plan for Exhaustive {
    fn choose(&mut self, waiting: &[Waiting]) -> Choice {
        self.is_deciding = false;
        let is_aside = |w: &Waiting| !w.verb.is_storage() || self.racer_of(w.task).is_none();
        if let Some(index) = waiting.iter().position(is_aside) {
            return Choice { index, fault: None };
        }
        let racer = if self.is_redundant { None } else { self.decide(waiting) };
        let index =
            racer.and_then(|racer| waiting.iter().position(|w| w.task == self.racers[racer]));
        (self.is_deciding, self.is_redundant) = (index.is_some(), index.is_none());
        let index = index.unwrap_or(0);
        let Waiting { task, verb, .. } = waiting[index];
        let Some(racer) = self.racer_of(task).filter(|_| verb.is_write()) else {
            return Choice { index, fault: None };
        };
        let crash =
            self.crash.filter(|crash| (crash.task, crash.nth) == (task, self.writes[racer]));
        self.writes[racer] += 1;
        self.writes_max[racer] = self.writes_max[racer].max(self.writes[racer]);
        Choice { index, fault: crash.map(|crash| crash.fault) }
    }

    fn took(&mut self, event: &Event) {
        let Some(racer) = self.racer_of(event.task).filter(|_| self.is_deciding) else { return };
        // A torn put leaves a file beside its target, which a listing shows.
        let changes = event.effect.is_some() || matches!(event.fault, Some(Fault::CrashDuring(_)));
        let (bucket, path, is_listing) =
            (event.bucket, event.path.clone(), event.verb == Verb::List);
        self.forks[self.depth].taken = Some(Touch { racer, bucket, path, is_listing, changes });
        self.depth += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeSet;

    use futures::TryStreamExt;
    use object_store::{ObjectStore, ObjectStoreExt, PutMode};
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{Quirks, Sim};

    /// Takes every order there is, with no reduction.
    #[derive(Default)]
    struct EveryOrder {
        forks: Vec<(usize, usize)>,
        depth: usize,
    }

    impl Plan for EveryOrder {
        fn choose(&mut self, waiting: &[Waiting]) -> Choice {
            if let Some(index) = waiting.iter().position(|request| request.verb == Verb::Start) {
                return Choice { index, fault: None };
            }
            if self.depth == self.forks.len() {
                self.forks.push((0, waiting.len()));
            }
            self.depth += 1;
            Choice { index: self.forks[self.depth - 1].0, fault: None }
        }
    }

    /// What each of three tasks sees, where `program` has each one's requests.
    fn outcome(program: &[[u8; 3]; 3], plan: &mut dyn Plan) -> Vec<Vec<String>> {
        let seen = RefCell::new(vec![Vec::new(); 3]);
        let mut sim = Sim::new(0, Quirks::default(), None);
        for (task, requests) in program.iter().enumerate() {
            let (store, seen) = (sim.handle().store(0), &seen);
            sim.spawn(task as TaskId, task as u16, async move {
                for (nth, request) in requests.iter().enumerate() {
                    let (path, body) =
                        (Path::from(format!("d/{}", request % 2)), format!("{task}{nth}"));
                    let answer = match request / 2 {
                        0 => store.put(&path, body.into()).await.is_ok().to_string(),
                        1 => store
                            .put_opts(&path, body.into(), PutMode::Create.into())
                            .await
                            .is_ok()
                            .to_string(),
                        2 => store.delete(&path).await.is_ok().to_string(),
                        3 => format!(
                            "{:?}",
                            store
                                .list(Some(&"d".into()))
                                .map_ok(|m| m.location)
                                .try_collect::<Vec<_>>()
                                .await
                        ),
                        _ => format!(
                            "{:?}",
                            async { store.get(&path).await?.bytes().await }.await.ok()
                        ),
                    };
                    seen.borrow_mut()[task].push(answer);
                }
            });
        }
        while sim.step(plan).is_some() {}
        drop(sim);
        seen.into_inner()
    }

    #[test]
    fn the_reduced_orders_reach_every_outcome_that_all_orders_do() {
        for seed in 0..12 {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            let program = [(); 3].map(|()| [(); 3].map(|()| rng.random_range(0..12)));
            let (mut every, mut all) = (EveryOrder::default(), BTreeSet::new());
            loop {
                all.insert(outcome(&program, &mut every));
                while every.forks.pop_if(|(taken, width)| *taken + 1 == *width).is_some() {}
                let Some((taken, _)) = every.forks.last_mut() else { break };
                (*taken, every.depth) = (*taken + 1, 0);
            }
            let (mut plan, mut reduced, mut runs) =
                (Exhaustive::new(&[0, 1, 2], None), BTreeSet::new(), 0);
            while runs == 0 || plan.advance() {
                reduced.insert(outcome(&program, &mut plan));
                runs += 1;
            }
            assert_eq!(reduced, all, "{program:?}");
            assert!(runs < 1680 / 2, "{runs} of the 1,680 orders were run");
        }
    }
}
