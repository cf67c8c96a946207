//! The cases that depend on no seed: the RFC's acceptance tests, and a crash at every step of
//! every operation.

use stocktake_faults::{Fault, Planned, TaskId, Trouble};
use stocktake_spec::{Place, Retention};

use super::{Act, Draft, Harm, IfBusy, Pick, Scenario};
use crate::harness::{Case, Run};

pub(super) const PRODUCT: &str = "prices";

impl Act {
    /// Builds and seals an edition of `product` that keeps its predecessor's files.
    pub fn publish(product: &str) -> Self {
        let drafts = vec![Draft { inherits: true, ..Draft::of(product) }];
        Self::Publish { drafts, release_in: None, if_busy: IfBusy::GiveUp }
    }

    /// Registers or uploads an edition of `product` that is due already.
    pub fn send_due(product: &str, inbox: bool) -> Self {
        Self::Send {
            draft: Draft::of(product),
            base: None,
            release_in: Some(-2000),
            age_seconds: 0,
            inbox,
        }
    }

    /// Sets windows that pass at once, or for versions within a second.
    pub fn short_windows() -> Self {
        let windows = Retention {
            backup_seconds: 0,
            data_seconds: 0,
            superseded_seconds: 0,
            tombstone_seconds: 0,
            inventory_seconds: 1,
            poll_seconds: 0,
            keep_versions: 1,
        };
        Self::SetRetention { windows }
    }
}

pub(super) fn pick(place: Place) -> Pick {
    Pick::of(PRODUCT, place)
}

pub(super) fn named(name: &str, acts: Vec<Act>, racing: usize) -> Case<Scenario> {
    let mut scenario = Scenario { seed: 1, ..Scenario::scripted(acts, racing) };
    for action in scenario
        .actions
        .iter_mut()
        .filter(|action| matches!(action.act.proper(), Act::Prune { .. }))
    {
        action.pause_seconds = 3;
    }
    Case { name: Some(name.into()), scenario, troubles: Vec::new(), seed: 1 }
}

impl Case<Scenario> {
    /// The same case, with trouble at the `nth` write of `task`.
    pub(super) fn struck(mut self, task: TaskId, nth: u16, trouble: Trouble) -> Self {
        self.troubles.push(Planned { task, writes_only: true, nth, trouble });
        self
    }
}

/// The acceptance tests of the RFC that concern the Inventory, each under its decision's number.
pub fn acceptance_cases() -> Vec<Case<Scenario>> {
    use Act::*;
    let (publish, stall) = (|| Act::publish(PRODUCT), Trouble::Stall(2000));
    let (begin, fetch) =
        (Begin { draft: Draft::of(PRODUCT) }, Fetch { product: PRODUCT.into(), new_schema: false });
    let finish = Finish { product: PRODUCT.into(), release_in: None };
    let rollback =
        || Rollback { target: pick(Place::Superseded), names_target: true, names_head: true };
    let (embargo, register) = (SetEmbargo { on: true }, || Act::send_due(PRODUCT, false));
    let release = Release { picks: vec![pick(Place::Embargoed)] };
    vec![
        named(
            "D2: open lists both products",
            vec![publish(), Act::publish("GDP"), Read, fetch.clone()],
            0,
        ),
        named(
            "D3: a second seal supersedes the first, and a refresh shows it",
            vec![publish(), Read, publish(), Read],
            0,
        ),
        named(
            "D4: the public never sees an embargoed entry",
            vec![embargo.clone(), publish(), Read, fetch, ReadFull],
            0,
        ),
        named(
            "D6: concurrent seals of two products both go live",
            vec![begin.clone(), finish.clone(), Act::publish("GDP")],
            2,
        )
        .struck(1, 4, stall),
        named(
            "D6: a writer killed inside its root leaves the head usable",
            vec![publish(), Describe, Read, Describe],
            0,
        )
        .struck(1, 0, Trouble::Fault(Fault::CrashDuring(100))),
        named(
            "D7: a release that is no fast-forward is refused",
            vec![publish(), publish(), register(), rollback(), release.clone()],
            0,
        ),
        named(
            "D7: a rollback retried after a competing release is refused",
            vec![publish(), publish(), register(), rollback(), release],
            2,
        )
        .struck(3, 0, stall),
        named(
            "D8: a later minor format is read, and a later major refused",
            vec![publish(), LaterMinor, Read, publish(), LaterMajor],
            0,
        ),
        named(
            "D10: older layouts are refused untouched",
            vec![Foreign { layout: 0 }, Foreign { layout: 1 }],
            0,
        ),
        named(
            "D11: a one-product change writes one leaf and one root",
            vec![publish(), Act::publish("GDP"), publish()],
            0,
        ),
        named(
            "D14: a withdrawn edition is not released again",
            vec![
                register(),
                Cancel { pick: pick(Place::Embargoed) },
                Repair { product: PRODUCT.into() },
                ReleaseDue,
                ReadFull,
            ],
            0,
        ),
        named(
            "D15: a second WorkingCopy is refused",
            vec![begin.clone(), begin.clone(), finish.clone(), finish.clone()],
            0,
        ),
        named("D17: a seal does not go live once embargo is on", vec![begin, finish, embargo], 2)
            .struck(1, 3, stall),
        named("D20: two versions carry different descriptions", vec![Describe, Describe], 0),
        named(
            "§4: a stale or missing CURRENT is probed past",
            vec![
                publish(),
                publish(),
                Read,
                DamageHint { harm: Harm::Stale },
                Read,
                DamageHint { harm: Harm::Deleted },
                publish(),
                Read,
            ],
            0,
        ),
    ]
}

/// For each operation that writes, a scenario that ends with it and gives it work to do.
pub fn each_operation() -> Vec<Case<Scenario>> {
    use Act::*;
    use Place::*;
    let publish = || Act::publish(PRODUCT);
    let (register, upload) = (|| Act::send_due(PRODUCT, false), || Act::send_due(PRODUCT, true));
    let batch = Publish {
        drafts: vec![Draft::of(PRODUCT), Draft::of("GDP")],
        release_in: None,
        if_busy: IfBusy::GiveUp,
    };
    let withdraw = || Withdraw { pick: pick(Live) };
    let scripts = [
        ("create", vec![Create]),
        ("a first seal", vec![publish()]),
        ("§6: seal", vec![publish(), publish()]),
        ("a batched seal", vec![publish(), batch]),
        ("a seal under embargo", vec![SetEmbargo { on: true }, publish()]),
        ("discard", vec![Begin { draft: Draft::of(PRODUCT) }, Discard { pick: pick(Unrecorded) }]),
        ("the discard of an upload", vec![upload(), Discard { pick: pick(Unrecorded) }]),
        ("describe", vec![Describe]),
        ("set-embargo", vec![publish(), SetEmbargo { on: true }]),
        (
            "rollback",
            vec![
                publish(),
                publish(),
                Rollback { target: pick(Superseded), names_target: false, names_head: false },
            ],
        ),
        ("withdraw", vec![publish(), withdraw()]),
        (
            "correct",
            vec![
                publish(),
                publish(),
                DamageVersion { back: 0, harm: Harm::CutShort },
                Correct { back: 1, acknowledge: true },
            ],
        ),
        ("register", vec![publish(), register()]),
        ("release", vec![register(), Release { picks: vec![pick(Embargoed)] }]),
        ("release-due", vec![publish(), register(), ReleaseDue]),
        ("cancel", vec![register(), Cancel { pick: pick(Embargoed) }]),
        (
            "supersede-pending",
            vec![register(), register(), SupersedePending { pick: pick(Embargoed) }],
        ),
        ("upload", vec![upload()]),
        ("the release job", vec![publish(), upload(), Act::send_due("GDP", true), ReleaseJob]),
        ("export", vec![publish(), Export, publish(), Export]),
        ("set-retention", vec![Act::short_windows()]),
        ("prune", vec![Act::short_windows(), publish(), publish(), Prune { dry_run: false }]),
        (
            "expunge",
            vec![publish(), withdraw(), Expunge { pick: pick(Withdrawn), descendants: false }],
        ),
        ("reinstate", vec![publish(), withdraw(), Reinstate { pick: pick(Withdrawn) }]),
        (
            "restore",
            vec![publish(), publish(), Read, Restore { lose: 1, back: 0, acknowledge: true }],
        ),
        (
            "rebuild",
            vec![
                publish(),
                Read,
                Rebuild { lose_roots: true, lose_leaves: true, names_heads: true },
            ],
        ),
    ];
    scripts.into_iter().map(|(name, acts)| named(name, acts, 0)).collect()
}

/// `whole`, and a copy of it for each way to crash at each request that `run` shows its last
/// action making.
pub(super) fn crashed_at_each_step(whole: Case<Scenario>, run: &Run) -> Vec<Case<Scenario>> {
    let task = whole.scenario.actions.len() as TaskId - 1;
    let requests = run.events.iter().filter(|event| event.task == task && event.verb.is_storage());
    let mut cases = Vec::new();
    for (nth, event) in requests.enumerate() {
        let faults =
            [Fault::CrashBefore, Fault::CrashDuring(9), Fault::CrashAfter, Fault::CrashInFlight];
        for fault in faults.into_iter().take(if event.verb.is_write() { 4 } else { 1 }) {
            let name =
                whole.name.as_ref().map(|name| format!("{name}, crashed at request {}", nth + 1));
            let troubles = vec![Planned {
                task,
                writes_only: false,
                nth: nth as u16,
                trouble: Trouble::Fault(fault),
            }];
            // The seed's third bit chooses between resuming and discarding what is left.
            let scenario =
                Scenario { seed: 1 + 4 * (cases.len() as u32 % 2), ..whole.scenario.clone() };
            cases.push(Case { name, scenario, troubles, seed: whole.seed });
        }
    }
    cases.push(whole);
    cases
}
