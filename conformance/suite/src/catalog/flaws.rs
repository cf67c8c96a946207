//! What lies at or past the edge of what the spec allows: names, windows and damaged objects. The
//! generator draws from these, and a fixed case tries each.

use std::sync::LazyLock;

use stocktake_faults::{Fault, Trouble};
use stocktake_spec::{Place, Retention};

use super::fixed::{PRODUCT, named, pick};
use super::{Act, Draft, Forgery, Harm, IfBusy, Part, Pick, Scenario};
use crate::harness::Case;

pub static PRODUCT_NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let refused = ["gdp", "Prices", "PRICES", "con", "LPT1.x", "Com9", "jobs.", "../up", "a b", ""];
    let short = refused.into_iter().chain(["COM0", "lpt10", "nullable"]).map(String::from);
    short.chain([128, 129].map(|length| "x".repeat(length))).collect()
});

pub const LITTER: &[&str] = &[".DS_Store", "Thumbs.db", ".notes.txt.81.9f.tmp", "notes.txt#2"];

/// Reserved names, then some that only look reserved.
pub const FILE_NAMES: &[&str] = &[
    "manifest.json",
    "maps/desktop.ini",
    ".draft.tmp",
    "table#12",
    "search/manifest.json",
    "table.tmp",
    ".hidden",
    "table#",
    "table#1a",
];

const fn windows([backup, data, tombstone, poll, inventory, keep]: [u64; 6]) -> Retention {
    Retention {
        backup_seconds: backup,
        data_seconds: data,
        superseded_seconds: 0,
        tombstone_seconds: tombstone,
        inventory_seconds: inventory,
        poll_seconds: poll,
        keep_versions: keep,
    }
}

/// The first is only just in order, and each of the others only just out of it.
pub static EDGE_WINDOWS: [Retention; 5] = [
    windows([2, 2, 2, 1, 2, 1]),
    windows([3, 2, 2, 1, 2, 1]),
    windows([2, 2, 1, 1, 2, 1]),
    windows([2, 2, 2, 2, 2, 1]),
    windows([2, 2, 2, 1, 2, 0]),
];

pub const FORGERIES: &[Forgery] = {
    use Forgery::*;
    &[
        OtherSeq,
        OtherEpoch,
        OwnPredecessor,
        WrongType,
        PathOfOtherHash,
        LeafMissing,
        LeafAltered,
        LeafOfOtherProduct,
        EditionTwice,
        TwoHeads,
    ]
};

/// A part of an edition, and an act on its product that has to read that part.
#[derive(Debug, Clone, Copy)]
pub struct Trial(Place, Part, fn(&str, Place) -> Act);

pub const TRIALS: &[Trial] = {
    use Part::*;
    use Place::*;
    let fetch = |product: &str, _| Act::Fetch { product: product.into(), new_schema: false };
    let reinstate = |product: &str, place| Act::Reinstate { pick: Pick::of(product, place) };
    &[
        Trial(Live, Manifest, fetch),
        Trial(Live, File, fetch),
        Trial(Live, File, |_, _| Act::Export),
        Trial(Live, Manifest, |_, _| Act::Prune { dry_run: false }),
        Trial(Live, Manifest, |product, _| Act::publish(product)),
        Trial(Live, File, |_, _| Act::Restore { lose: 0, back: 0, acknowledge: true }),
        Trial(Superseded, File, |_, _| Act::Rebuild {
            lose_roots: true,
            lose_leaves: true,
            names_heads: true,
        }),
        Trial(Embargoed, Manifest, |product, place| Act::Release {
            picks: vec![Pick::of(product, place)],
        }),
        Trial(Embargoed, Manifest, |_, _| Act::ReleaseDue),
        Trial(Superseded, File, |_, _| Act::Correct { back: 1, acknowledge: true }),
        Trial(Unrecorded, File, |_, _| Act::Resend { nth: 0, release_in: None, inbox: true }),
        Trial(Withdrawn, Manifest, reinstate),
        Trial(Withdrawn, File, reinstate),
        Trial(Unrecorded, Manifest, |_, _| Act::ReleaseJob),
        Trial(Unrecorded, Registration, |_, _| Act::ReleaseJob),
        Trial(Unrecorded, Journal, |product, _| Act::Repair { product: product.into() }),
    ]
};

impl Trial {
    /// A note that is gone is no longer a note, so those are never deleted.
    fn harms(self) -> &'static [Harm] {
        let all = &[Harm::CutShort, Harm::Altered, Harm::Deleted];
        &all[..match self.1 {
            Part::Journal => 1,
            Part::Registration => 2,
            Part::Manifest | Part::File => 3,
        }]
    }

    /// The trial on `product`, with the `nth` harm that suits it, wrapping round.
    pub fn on(self, product: &str, nth: usize) -> Act {
        let (Self(place, part, act), harm) = (self, self.harms()[nth % self.harms().len()]);
        Act::DamageFile {
            pick: Pick::of(product, place),
            part,
            harm,
            during: act(product, place).into(),
        }
    }

    /// A case in which an edition stands where the trial needs one.
    fn case(self, nth: usize) -> Case<Scenario> {
        let (Self(place, part, _), trial) = (self, self.on(PRODUCT, nth));
        let (publish, register) = (|| Act::publish(PRODUCT), || Act::send_due(PRODUCT, false));
        let mut acts = vec![publish(), publish()];
        acts.extend(match (place, part, trial.proper()) {
            (_, Part::Journal, _) => vec![publish()],
            (_, _, Act::Prune { .. }) => vec![Act::short_windows()],
            (Place::Embargoed, ..) => vec![register()],
            (Place::Withdrawn, ..) => vec![Act::Withdraw { pick: pick(Place::Live) }],
            (Place::Unrecorded, ..) => vec![register(), Act::send_due(PRODUCT, true)],
            _ => Vec::new(),
        });
        acts.push(trial);
        let case = named(&format!("the {part} of an edition that is {place} is damaged"), acts, 0);
        // The eighth write of a seal follows its manifest.
        if part == Part::Journal {
            case.struck(2, 7, Trouble::Fault(Fault::CrashBefore))
        } else {
            case
        }
    }
}

pub fn cases() -> Vec<Case<Scenario>> {
    let publish = || Act::publish(PRODUCT);
    let sealing =
        |draft| Act::Publish { drafts: vec![draft], release_in: None, if_busy: IfBusy::Discard };
    let products = PRODUCT_NAMES.iter().map(|name| sealing(Draft::of(name)));
    let files = FILE_NAMES
        .iter()
        .map(|name| sealing(Draft { extra_file: Some(name.to_string()), ..Draft::of(PRODUCT) }));
    let windows = EDGE_WINDOWS.iter().map(|&windows| Act::SetRetention { windows });
    let forgeries = FORGERIES.iter().map(|&forgery| Act::Forge { forgery });
    let mut cases = vec![
        named(
            "product ids at the edge of what is allowed",
            [publish()].into_iter().chain(products).collect(),
            0,
        ),
        named("file names at the edge of what is allowed", files.collect(), 0),
        named("retention windows in and out of order", windows.collect(), 0),
        named(
            "each way for a version to be invalid",
            [publish()].into_iter().chain(forgeries).collect(),
            0,
        ),
    ];
    let large = Draft { is_large: true, ..Draft::of(PRODUCT) };
    let fetch = Act::Fetch { product: PRODUCT.into(), new_schema: false };
    cases.push(named("a large file", vec![sealing(large), fetch, Act::Export], 0));
    for inbox in [true, false] {
        let again = |release_in| Act::Resend { nth: 0, release_in, inbox };
        let acts = vec![Act::send_due(PRODUCT, inbox), again(None), again(Some(60_000))];
        cases.push(named("an edition is sent again, then with another time", acts, 0));
    }
    for layout in [4, 5] {
        cases.push(named("an older layout that has a marker", vec![Act::Foreign { layout }], 0));
    }
    for name in LITTER {
        let mut case = named("litter is no part of a catalog", vec![publish()], 0);
        case.scenario.litter = Some(name.to_string());
        cases.push(case);
    }
    cases.extend(
        TRIALS.iter().flat_map(|trial| (0..trial.harms().len()).map(|nth| trial.case(nth))),
    );
    cases.extend(shared_files());
    cases.extend(second_attempts());
    let typo = || Pick { is_mistyped: true, ..pick(Place::Live) };
    let acts = vec![
        publish(),
        Act::Discard { pick: typo() },
        Act::Withdraw { pick: typo() },
        Act::Rollback { target: typo(), names_target: true, names_head: false },
    ];
    cases.push(named("an id is mistyped", acts, 0));
    let acts = vec![publish(), Act::Expunge { pick: typo(), descendants: false }];
    cases.push(named("the id to expunge is mistyped", acts, 0));
    cases
}

/// A WorkingCopy is sealed again, for a later release, while its first seal is held up.
fn second_attempts() -> impl Iterator<Item = Case<Scenario>> {
    let finish = |release_in| Act::Finish { product: PRODUCT.into(), release_in };
    let acts = vec![Act::Begin { draft: Draft::of(PRODUCT) }, finish(None), finish(Some(60_000))];
    let crash = Trouble::Fault(Fault::CrashAfter);
    let case = named("a WorkingCopy is sealed twice", acts, 2);
    // A seal's writes are its decision, its journal and its manifest.
    let overtaken = case.struck(1, 1, Trouble::Stall(2000)).struck(2, 2, crash);
    let late_journal = overtaken.clone().struck(1, 2, Trouble::Fault(Fault::CrashBefore));
    [overtaken, late_journal].into_iter()
}

/// Deletions among editions that list the same pool file.
fn shared_files() -> [Case<Scenario>; 4] {
    let (publish, prune) = (|| Act::publish(PRODUCT), || Act::Prune { dry_run: false });
    let (draft, withdraw) =
        (Draft { inherits: true, ..Draft::of(PRODUCT) }, Act::Withdraw { pick: pick(Place::Live) });
    let upload = Act::Send { draft, base: None, release_in: None, age_seconds: 0, inbox: true };
    let expunge = |place| Act::Expunge { pick: pick(place), descendants: false };
    let resend = Act::Resend { nth: 0, release_in: None, inbox: true };
    let waiting = [publish(), upload, withdraw];
    let pruned = [
        Act::short_windows(),
        publish(),
        publish(),
        prune(),
        prune(),
        Act::send_due(PRODUCT, false),
    ];
    [
        (
            "a prune keeps what an upload inherits",
            [&waiting[..], &[Act::short_windows(), prune()]].concat(),
        ),
        (
            "an expunge takes what an upload inherits, and can be repeated",
            [&waiting[..], &[expunge(Place::Withdrawn), expunge(Place::Retired)]].concat(),
        ),
        (
            "an upload does not bring back what it inherits",
            [&waiting[..], &[expunge(Place::Withdrawn), resend]].concat(),
        ),
        (
            "an expunge is not stopped by files of a pruned edition",
            [&pruned[..], &[expunge(Place::Embargoed)]].concat(),
        ),
    ]
    .map(|(name, acts)| named(name, acts, 0))
}
