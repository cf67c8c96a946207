//! The model does what "Recovery" in `protocol.md` says.

use stocktake_spec::model::Cause;
use stocktake_spec::model::recovery::{Flaw, Skipped};
use stocktake_spec::{Place, Version};

use crate::world::{step, version, wish};

#[test]
fn a_withdrawal_in_a_readable_later_version_is_kept() {
    let (good, later) = (version(&[(1, 0, "live")]), version(&[(1, 0, "withdrawn")]));
    let skipped = Skipped { good: &good, readable: &[&later], lost: &[] };
    assert!(matches!(skipped.flaw(&good, |_| true), Some(Flaw::Resurrected(_))));
    assert_eq!(skipped.flaw(&later, |_| true), None);
}

#[test]
fn an_edition_that_only_later_versions_know_is_entered_as_withdrawn() {
    let (good, later) =
        (version(&[(1, 0, "live")]), version(&[(1, 0, "superseded"), (2, 1, "live")]));
    let skipped = Skipped { good: &good, readable: &[&later], lost: &[] };
    assert_eq!(skipped.flaw(&version(&[(1, 0, "live"), (2, 1, "withdrawn")]), |_| true), None);
    assert!(matches!(skipped.flaw(&later, |_| true), Some(Flaw::Misplaced(_))));
}

#[test]
fn embargo_stays_on_if_a_later_version_had_it_on_even_a_lost_one() {
    let good = version(&[(1, 0, "live")]);
    let later = Version { embargo: true, ..good.clone() };
    let read = Skipped { good: &good, readable: &[&later], lost: &[] };
    assert_eq!(read.flaw(&good, |_| true), Some(Flaw::EmbargoDropped));
    let lost = Skipped { good: &good, readable: &[], lost: &[&later] };
    assert_eq!(lost.flaw(&good, |_| true), Some(Flaw::StillScheduled));
    assert_eq!(lost.flaw(&later, |_| true), None);
}

#[test]
fn an_edition_is_retired_only_if_its_files_are_damaged() {
    let good = version(&[(1, 0, "superseded")]);
    let result = step(&good, wish(Cause::Expunge, 1, Place::Retired)).unwrap();
    let skipped = Skipped { good: &good, readable: &[], lost: &[] };
    assert_eq!(skipped.flaw(&result, |_| false), None);
    assert!(matches!(skipped.flaw(&result, |_| true), Some(Flaw::Misplaced(_))));
}
