//! Which faults and stalls a scenario has, and which requests they strike.

use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use stocktake_faults::{Fault, Planned, TaskId, Trouble};

use super::dice::{Dice, Weighted, thinned};
use crate::catalog::Act;

/// It outlasts all that a scenario has yet to start.
const LONG_STALL: Trouble = Trouble::Stall(2000);

fn fault(weight: u32, fault: Fault) -> Weighted<Trouble> {
    (weight, Just(Trouble::Fault(fault)).boxed())
}

fn troubles() -> Vec<Weighted<Trouble>> {
    vec![
        (8, select(&[6, 20, 60, 200, 2000][..]).prop_map(Trouble::Stall).boxed()),
        fault(2, Fault::CrashBefore),
        (2, (0..4096u32).prop_map(|sent| Trouble::Fault(Fault::CrashDuring(sent))).boxed()),
        fault(3, Fault::CrashAfter),
        fault(2, Fault::CrashInFlight),
        fault(1, Fault::Error),
        fault(2, Fault::LostReply),
        fault(2, Fault::Late),
        fault(2, Fault::Resent),
        fault(1, Fault::Conflict),
        (3, (2..12u8).prop_map(Trouble::Burst).boxed()),
    ]
}

/// The trouble that leaves a call, or its request, to carry on much later.
fn delays() -> Vec<Weighted<Trouble>> {
    vec![
        (4, Just(LONG_STALL).boxed()),
        fault(3, Fault::LostReply),
        fault(2, Fault::Resent),
        fault(1, Fault::Late),
    ]
}

/// About how many writes and how many requests an act makes, so that most trouble strikes.
fn reach(act: &Act) -> (u16, u16) {
    use Act::*;
    match act {
        Publish { drafts, .. } => (12 * drafts.len() as u16, 44),
        Finish { .. } | Prune { .. } | Expunge { .. } | ReleaseJob | Export => (8, 30),
        Send { .. } | Resend { .. } => (7, 24),
        Read | ReadFull | Fetch { .. } | Preflight => (0, 9),
        Create => (1, 2),
        _ => (3, 14),
    }
}

/// About which of an act's writes is its commit, where trouble has the most to tell.
fn commit_of(act: &Act) -> Option<u16> {
    use Act::*;
    Some(match act {
        Publish { drafts, .. } => 8 * drafts.len() as u16,
        Finish { .. } | Send { inbox: false, .. } => 5,
        Create | Describe | SetEmbargo { .. } | SetRetention { .. } => 0,
        Read | ReadFull | Fetch { .. } | Preflight | Begin { .. } | Send { .. } => return None,
        _ => 1,
    })
}

/// Whether an act reads each of many objects. One fault would seldom fall on the one that matters.
fn reads_widely(act: &Act) -> bool {
    use Act::*;
    matches!(
        act,
        ReleaseJob | Prune { .. } | Expunge { .. } | Export | Correct { .. } | Restore { .. }
    )
}

/// How trouble strikes in one scenario.
pub struct Weather {
    kinds: Vec<Weighted<Trouble>>,
    /// The chance that an act meets trouble, and then that it meets more.
    rate: f64,
    /// The share of it that is aimed at commits.
    aim: f64,
    /// A failed request is followed by a long stall.
    is_sluggish: bool,
    /// Besides all that, one request in this many gets a 503.
    error_odds: Option<u8>,
}

impl Weather {
    pub fn new(dice: &mut Dice, is_sluggish: bool) -> Self {
        if is_sluggish {
            return Self { kinds: delays(), rate: 0.35, aim: 0.9, is_sluggish, error_odds: None };
        }
        let (kinds, rate) =
            (thinned(dice, &troubles(), 0.6), dice.draw(select(&[0.1, 0.25, 0.4, 0.6][..])));
        let error_odds = dice.draw(option::weighted(0.1, select(&[3, 4, 6][..])));
        Self { kinds, rate, aim: 0.2, is_sluggish, error_odds }
    }

    /// Adds to `planned` what `act` meets.
    pub fn strike(&self, dice: &mut Dice, task: TaskId, act: &Act, planned: &mut Vec<Planned>) {
        let act = act.proper();
        let (writes, requests) = reach(act);
        let is_throttled = !self.is_sluggish && reads_widely(act) && dice.chance(0.35);
        let odds = if is_throttled { Some(dice.draw(2..5u8)) } else { self.error_odds };
        let flaky = odds.map(Trouble::Flaky);
        planned.extend(flaky.map(|trouble| Planned { task, writes_only: false, nth: 0, trouble }));
        for _ in 0..3 {
            let is_struck = dice.chance(self.rate);
            let Some(trouble) = dice.among(self.kinds.iter().filter(|_| is_struck)) else { return };
            let aimed = commit_of(act).filter(|_| dice.chance(self.aim));
            let writes_only = aimed.is_some() || writes > 0 && dice.chance(0.7);
            let nth =
                aimed.unwrap_or_else(|| dice.draw(0..if writes_only { writes } else { requests }));
            let at = |nth, trouble| Planned { task, writes_only, nth, trouble };
            planned.push(at(nth, trouble));
            if self.is_sluggish && trouble != LONG_STALL {
                planned.push(at(nth + 1, LONG_STALL));
            }
        }
    }
}

/// Holds `act` up at one of its writes while the next task runs it again. Either may then die.
pub fn overtake(dice: &mut Dice, task: TaskId, act: &Act, rerun: &Act, planned: &mut Vec<Planned>) {
    let mut at_write = |task, nth, trouble| {
        planned.push(Planned { task, writes_only: true, nth, trouble });
    };
    let mut up_to_commit = |act| dice.draw(0..=commit_of(act).unwrap_or(reach(act).0));
    let (held_at, dies_at) = (up_to_commit(act), up_to_commit(rerun));
    at_write(task, held_at, LONG_STALL);
    for (task, nth) in [(task, held_at + dice.draw(1..3u16)), (task + 1, dies_at)] {
        if dice.chance(0.6) {
            at_write(task, nth, Trouble::Fault(Fault::CrashBefore));
        }
    }
    // The rerun lets the first get as far as it will.
    planned.push(Planned {
        task: task + 1,
        writes_only: false,
        nth: 0,
        trouble: Trouble::Stall(60),
    });
}
