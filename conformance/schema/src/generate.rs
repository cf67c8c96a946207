//! Random scenarios, and the fixed ones that disturb a worker at each of its steps.

use std::iter;
use std::mem::discriminant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use stocktake_faults::{Fault, Planned, TaskId, Trouble};
use stocktake_suite::harness::Case;

use crate::scenario::Operation::*;
use crate::scenario::{Data, LEASE_SECONDS, Operation, Scenario, Shape};

const FAULTS: [Fault; 5] =
    [Fault::CrashBefore, Fault::CrashDuring(0), Fault::CrashAfter, Fault::Error, Fault::LostReply];
const WORK: Operation = Work { batches_max: None };
const LEASE: Operation = Wait { seconds: LEASE_SECONDS };
const HALF_LEASE: Operation = Wait { seconds: LEASE_SECONDS / 2 };
/// Ways to get a scan done: one worker, or a second some time after the first.
const SHIFTS: [&[Operation]; 5] =
    [&[WORK], &[WORK], &[WORK], &[WORK, LEASE, WORK], &[WORK, HALF_LEASE, HALF_LEASE, WORK]];

struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).expect("no list of choices is empty")
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    fn data(&mut self) -> Data {
        self.one_of(&[Data::Full, Data::Full, Data::Full, Data::OnlyA, Data::Empty, Data::WithText])
    }

    /// One operation of each kind.
    fn operations(&mut self) -> [Operation; 16] {
        let (nth, data, strict) = (self.0.random_range(0..4), self.data(), self.one_in(2));
        [
            Create { data },
            Update { nth, data },
            Delete { nth },
            MoveOut { nth },
            MoveBack,
            Stage { shape: self.one_of(&Shape::ALL) },
            Abandon { nth },
            Analyse { nth },
            Revalidate,
            Cancel { nth },
            Activate { nth, strict },
            Import {
                data,
                activate_strictly: self.one_in(2).then_some(strict),
                dry_run: self.one_in(4),
            },
            Report,
            Restore,
            Work { batches_max: self.one_in(3).then_some(nth) },
            self.one_of(&[LEASE, LEASE, HALF_LEASE]),
        ]
    }
}

/// A few schema changes done by the book, with other operations and faults thrown in anywhere.
pub(crate) fn random(seed: u64) -> Case<Scenario> {
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut operations = Vec::new();
    for _ in 0..dice.0.random_range(1..=3) {
        let (shape, strict) = (dice.one_of(&Shape::ALL), !dice.one_in(3));
        operations.push(Stage { shape });
        if strict {
            operations.push(Analyse { nth: 0 });
            operations.extend(dice.one_of(&SHIFTS));
        }
        operations.push(Activate { nth: 0, strict });
        operations.extend(dice.one_of(&SHIFTS));
    }
    // Two teams at once: each operation is followed by another of its kind.
    let is_contested = dice.one_in(4);
    if is_contested {
        let with_rival = |one: Operation| {
            let rivals = dice.operations().into_iter();
            iter::once(one)
                .chain(rivals.filter(move |rival| discriminant(rival) == discriminant(&one)))
        };
        operations = operations.into_iter().flat_map(with_rival).collect();
    }
    // Leaving most kinds out makes the rest meet each other more often.
    let kinds: Vec<_> = (0..dice.operations().len()).filter(|_| dice.one_in(3)).collect();
    for _ in 0..dice.0.random_range(0..=2 * kinds.len()) {
        let (at, kind) = (dice.0.random_range(0..=operations.len()), dice.one_of(&kinds));
        operations.insert(at, dice.operations()[kind]);
    }
    let operations: Vec<(TaskId, _)> = (1..).zip(operations).collect();

    let mut troubles = Vec::new();
    let is_faulty = !dice.one_in(3);
    for &(task, operation) in &operations {
        let (steps, odds) = match operation {
            Work { .. } => (4, 2),
            Activate { .. } if is_contested => (1, 2),
            _ => (1, 8),
        };
        let stall = Trouble::Stall(dice.one_of(&[2, 5, 12, 30]));
        let fault = Trouble::Fault(dice.one_of(&FAULTS));
        for trouble in [stall, fault].into_iter().take(1 + usize::from(is_faulty)) {
            let (writes_only, nth) = (!dice.one_in(4), dice.0.random_range(0..steps));
            troubles.extend(dice.one_in(odds).then_some(Planned {
                task,
                writes_only,
                nth,
                trouble,
            }));
        }
    }
    let objects = (0..dice.0.random_range(0..=5))
        .map(|_| if dice.one_in(20) { Data::Oversize } else { dice.data() })
        .collect();
    let (batch_rows, has_computed_field) = (dice.0.random_range(1..=3), dice.one_in(3));
    let scenario = Scenario { batch_rows, has_computed_field, objects, operations };
    Case { name: None, scenario, troubles, seed }
}

/// An analysis, and a revalidation with a rebuild, each with nothing else going on.
pub(crate) fn plain_scans() -> [(&'static str, Scenario); 2] {
    let scenario = |start, has_computed_field| Scenario {
        batch_rows: 2,
        has_computed_field,
        objects: vec![Data::Empty, Data::Full, Data::Empty],
        operations: vec![(1, Stage { shape: Shape::NeedsA }), (2, start), (WORKER, WORK)],
    };
    [
        ("an analysis", scenario(Analyse { nth: 0 }, false)),
        ("a revalidation", scenario(Activate { nth: 0, strict: false }, true)),
    ]
}

/// The task of the worker in [`plain_scans`].
pub(crate) const WORKER: TaskId = 3;

/// Every fault at the worker's step `nth`, and every rival while it stalls there.
pub(crate) fn disturbances(
    what: &str,
    plain: &Scenario,
    nth: u16,
    seed: u64,
) -> Vec<Case<Scenario>> {
    let rivals: [(&str, &[Operation]); 6] = [
        ("a write", &[Update { nth: 2, data: Data::Full }]),
        ("a delete", &[Delete { nth: 0 }]),
        ("a cancellation", &[Cancel { nth: 0 }]),
        ("the lease's end", &[LEASE]),
        ("a takeover", &[LEASE, Work { batches_max: Some(1) }]),
        ("an activation", &[Stage { shape: Shape::NeedsB }, Activate { nth: 0, strict: false }]),
    ];
    let faults = FAULTS.map(|fault| (format!("{fault:?}"), Trouble::Fault(fault), &[][..]));
    let stalls = rivals.map(|(name, rival)| (name.to_owned(), Trouble::Stall(100), rival));
    let case = |(name, trouble, rival): (String, Trouble, &[Operation])| {
        let mut scenario = plain.clone();
        scenario.operations.extend((WORKER + 1..).zip(rival.iter().copied()));
        let troubles = vec![Planned { task: WORKER, writes_only: false, nth, trouble }];
        Case {
            name: Some(format!("{name} at step {} of {what}", nth + 1)),
            scenario,
            troubles,
            seed,
        }
    };
    faults.into_iter().chain(stalls).map(case).collect()
}
