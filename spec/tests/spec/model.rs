//! The model does what `transitions.md` says.

use std::sync::Arc;

use serde_json::json;
use stocktake_spec::Place::{Embargoed, Live, Retired, Superseded, Unrecorded, Withdrawn};
use stocktake_spec::Version;
use stocktake_spec::document::{Entry, Kind, Lifecycle};
use stocktake_spec::model::{
    Cause, Guard, Move, Objection, Table, may_be_created, resolve_rollback,
};

use crate::world::{at, entry, id, leaf, places, prices, seal, step, version, wish, with};

fn holding(entry: Entry, fingerprint: &str, partial_of: Option<&str>) -> Entry {
    let artefacts = json!({"urn:codes": {"fingerprint": fingerprint, "partial_of": partial_of}});
    Entry { artefacts: Some(Arc::new(serde_json::from_value(artefacts).unwrap())), ..entry }
}

fn with_windows(mut version: Version, seconds: u64) -> Version {
    let windows = json!({
        "backup_seconds": 0, "data_seconds": 0, "inventory_seconds": 1, "poll_seconds": 0,
        "superseded_seconds": seconds, "tombstone_seconds": seconds, "keep_versions": 1,
    });
    version.set_extension("retention", "windows", windows);
    version
}

/// A move that the guard allows if `holds`, and that otherwise only this guard forbids.
fn case(guard: Guard, holds: bool) -> (Version, Move) {
    let mut base = version(&[(1, 0, "superseded"), (2, 1, "live")]);
    let mut wanted = seal(entry(5, 2, "live"));
    let either = |yes: i64, no: i64| if holds { yes } else { no };
    match guard {
        Guard::IdIsFresh => {
            base.set_extension("retention", "retired_through", json!(id(either(4, 5))));
        }
        Guard::NameIsSafe => {
            let product = if holds { "Wages" } else { "Prices" }.parse().unwrap();
            wanted = Move { product, ..seal(entry(5, 0, "live")) };
        }
        Guard::SameTraits => {
            leaf(&mut base).kind = if holds { Kind::Data } else { Kind::Structure }
        }
        Guard::BuiltOnHead => wanted = seal(entry(5, either(2, 1), "live")),
        Guard::SuccessorAllowed => {
            leaf(&mut base).lifecycle = Lifecycle::Final;
            let new = wanted.newcomer.as_mut().unwrap();
            (new.lifecycle, new.is_correction) = (Lifecycle::Final, holds);
        }
        Guard::EmbargoOff => base.embargo = !holds,
        Guard::NoSibling => leaf(&mut base).editions.push(entry(3, either(1, 2), "embargoed")),
        Guard::StructuresLive => {
            let home = holding(entry(9, 0, "live"), "whole", None);
            base = with(base, "codes", Kind::Structure, vec![home]);
            wanted = seal(holding(entry(5, 2, "live"), "part", holds.then_some("whole")));
        }
        Guard::Due => {
            let release_at = Some(at(100));
            leaf(&mut base).editions.push(Entry { release_at, ..entry(3, 2, "embargoed") });
            wanted = Move { now: at(either(100, 99)), ..wish(Cause::ReleaseDue, 3, Live) };
        }
        Guard::YoungEnough => {
            base = with_windows(base, 10);
            let (cause, now) = (Cause::Fold, at(either(14, 15)));
            wanted = Move { cause, now, ..seal(entry(5, 2, "embargoed")) };
        }
        Guard::HasSibling => {
            let pending = [entry(3, either(2, 1), "embargoed"), entry(4, 2, "embargoed")];
            leaf(&mut base).editions.extend(pending);
            wanted = wish(Cause::SupersedePending, 4, Embargoed);
        }
        Guard::LiveAsExpected => {
            wanted = Move { if_live: Some(id(either(2, 3))), ..wish(Cause::Rollback, 1, Live) };
        }
        Guard::SupersededWindowPassed => {
            base = with_windows(base, 10);
            wanted = Move { now: at(either(11, 10)), ..wish(Cause::Prune, 1, Retired) };
        }
        Guard::TombstoneWindowPassed => {
            base = step(&with_windows(base, 10), wish(Cause::Discard, 5, Retired)).unwrap();
            wanted = Move { now: at(either(15, 14)), ..wish(Cause::Prune, 5, Unrecorded) };
        }
    }
    (base, wanted)
}

#[test]
fn each_guard_allows_one_move_and_forbids_its_near_twin() {
    for &guard in Guard::ALL {
        let objection = |(base, wanted)| step(&base, wanted).err();
        assert_eq!(objection(case(guard, true)), None, "{guard}");
        assert_eq!(objection(case(guard, false)), Some(Objection::Guard(guard)));
    }
}

#[test]
fn the_model_runs_the_table_that_it_is_given() {
    let (base, wanted) = case(Guard::EmbargoOff, false);
    let mut lax = Table::current().clone();
    lax.transitions[0].guards.retain(|guard| *guard != Guard::EmbargoOff);
    assert_eq!(lax.step(&base, &[wanted]).objections, [None]);
}

#[test]
fn a_seal_that_began_under_embargo_cannot_go_live_once_it_is_lifted() {
    let stale = Move { began_open: false, ..seal(entry(1, 0, "live")) };
    assert_eq!(step(&Version::default(), stale), Err(Objection::Guard(Guard::EmbargoOff)));
}

#[test]
fn the_old_head_is_superseded_by_a_seal_and_withdrawn_by_a_rollback() {
    let sealed = step(&version(&[(1, 0, "live")]), seal(entry(2, 1, "live"))).unwrap();
    assert_eq!(places(&sealed, 2), "superseded live");
    let back = step(&sealed, resolve_rollback(&sealed, &prices(), None, None).unwrap()).unwrap();
    assert_eq!(places(&back, 2), "live withdrawn");
}

#[test]
fn a_default_rollback_takes_the_nearest_superseded_ancestor() {
    let seen =
        version(&[(1, 0, "superseded"), (2, 1, "withdrawn"), (3, 2, "live"), (4, 3, "superseded")]);
    let wanted = resolve_rollback(&seen, &prices(), None, None).unwrap();
    assert_eq!((wanted.edition, wanted.if_live), (id(1), Some(id(3))));
    assert_eq!(resolve_rollback(&version(&[(1, 0, "live")]), &prices(), None, None), None);
}

#[test]
fn a_new_schema_version_is_built_on_a_head_that_stays_live() {
    let base = version(&[(1, 0, "live")]);
    let upgrade = |previous| {
        seal(Entry { schema_version: "2".parse().unwrap(), ..entry(2, previous, "live") })
    };
    let next = step(&base, upgrade(1)).unwrap();
    assert_eq!(places(&next, 2), "live live");
    assert_eq!(step(&base, upgrade(0)), Err(Objection::Guard(Guard::BuiltOnHead)));
    assert_eq!(resolve_rollback(&next, &prices(), None, None), None);
}

#[test]
fn only_reinstate_brings_back_what_was_taken_down() {
    for row in &Table::current().transitions {
        if matches!(row.from, Withdrawn | Retired) && row.to.state().is_some() {
            assert_eq!((row.operation, row.to), (Cause::Reinstate, Superseded));
        }
    }
    let refused = step(&version(&[(1, 0, "withdrawn")]), wish(Cause::Release, 1, Live));
    assert_eq!(refused, Err(Objection::NoRow { from: Withdrawn, to: Live }));
}

#[test]
fn superseding_a_pending_edition_withdraws_only_its_siblings() {
    let pending = [(1, 0, "live"), (2, 0, "embargoed"), (3, 1, "embargoed"), (4, 1, "embargoed")];
    let next = step(&version(&pending), wish(Cause::SupersedePending, 4, Embargoed)).unwrap();
    assert_eq!(places(&next, 4), "live embargoed withdrawn embargoed");
}

#[test]
fn of_two_members_that_would_take_one_head_the_later_is_refused() {
    let moves = [seal(entry(2, 1, "live")), seal(entry(3, 1, "live"))];
    let step = Table::current().step(&version(&[(1, 0, "live")]), &moves);
    assert_eq!(step.objections, [None, Some(Objection::Guard(Guard::BuiltOnHead))]);
    assert_eq!(places(&step.next, 3), "superseded live unrecorded");
}

#[test]
fn data_goes_live_with_its_structures_and_not_before() {
    let pending = |number| vec![holding(entry(number, 0, "embargoed"), "whole", None)];
    let base = with(Version::default(), "codes", Kind::Structure, pending(9));
    let base = with(base, "prices", Kind::Data, pending(1));
    let data = wish(Cause::Release, 1, Live);
    let codes = Move::new(Cause::Release, &"codes".parse().unwrap(), id(9), Live);
    assert_eq!(step(&base, data.clone()), Err(Objection::Guard(Guard::StructuresLive)));
    assert_eq!(Table::current().step(&base, &[data, codes]).objections, [None, None]);
}

#[test]
fn an_expired_tombstone_still_bars_its_edition() {
    let (base, expire) = case(Guard::TombstoneWindowPassed, true);
    let next = step(&base, expire).unwrap();
    assert!(next.retired.is_empty());
    assert_eq!(step(&next, seal(entry(5, 2, "live"))), Err(Objection::Guard(Guard::IdIsFresh)));
}

#[test]
fn names_that_some_file_system_would_confuse_are_not_created() {
    let base = version(&[]);
    for name in ["prices", "com10", "console", "a.nul", &"x".repeat(128)] {
        assert!(may_be_created(&base, name), "{name}");
    }
    for name in ["PRICES", "", "-a", "a/b", "é", "a.", "Nul.txt", "LPT9", &"x".repeat(129)] {
        assert!(!may_be_created(&base, name), "{name}");
    }
}
