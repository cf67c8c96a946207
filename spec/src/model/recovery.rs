//! What `correct` and `restore` may write. They start from an earlier version, so they are
//! described by what the result must keep rather than by rows of the table.

use crate::{Change, Place, Version};

/// The history that a recovery passes over.
#[derive(Debug, Clone, Copy)]
pub struct Skipped<'a> {
    /// The version that the recovery starts from.
    pub good: &'a Version,
    /// Later versions that could still be read.
    pub readable: &'a [&'a Version],
    /// Later versions that were damaged or deleted.
    pub lost: &'a [&'a Version],
}

/// How a recovered version is wrong.
#[derive(Debug, Clone, PartialEq)]
pub enum Flaw {
    /// An edition that a readable later version took down is back. `from` is where that left it.
    Resurrected(Change),
    /// An edition is somewhere that nothing explains. `from` is its place in the good version.
    Misplaced(Change),
    /// Embargo is off, though a skipped version had it on.
    EmbargoDropped,
    /// History was lost, yet embargo is off or a release time remains.
    StillScheduled,
}

/// Whether a version is safe after history was lost: nothing can go live by itself.
pub fn is_frozen(version: &Version) -> bool {
    version.embargo && version.all_entries().all(|(_, entry)| entry.release_at.is_none())
}

fn is_down(place: Place) -> bool {
    matches!(place, Place::Withdrawn | Place::Retired)
}

impl Skipped<'_> {
    /// The first thing wrong with `result`. `bytes_intact` says whether an edition's files are whole.
    pub fn flaw(&self, result: &Version, bytes_intact: impl Fn(&Change) -> bool) -> Option<Flaw> {
        let revives = |later: &&Version| {
            later.changes_to(result).into_iter().find(|change| match (change.from, change.to) {
                (Place::Retired, Place::Unrecorded) => {
                    result.retired_through() < Some(change.edition)
                }
                (Place::Retired, _) => true,
                (from, to) => from == Place::Withdrawn && !is_down(to),
            })
        };
        if let Some(change) = self.readable.iter().chain([&self.good]).find_map(revives) {
            return Some(Flaw::Resurrected(change));
        }
        let explained = |change: &Change| {
            let later = self.readable.iter().chain(self.lost);
            let mut places = later.map(|version| version.place(&change.product, change.edition));
            match change.to {
                // Later editions are entered as withdrawn, so that no old journal can record them.
                Place::Withdrawn if change.from == Place::Unrecorded => {
                    places.any(|p| p != Place::Unrecorded)
                }
                Place::Withdrawn => places.any(|place| place == Place::Withdrawn),
                Place::Retired => {
                    places.any(|place| place == Place::Retired) || !bytes_intact(change)
                }
                Place::Unrecorded => change.from == Place::Retired,
                _ => false,
            }
        };
        if let Some(change) = self.good.changes_to(result).into_iter().find(|c| !explained(c)) {
            return Some(Flaw::Misplaced(change));
        }
        if !result.embargo && self.readable.iter().chain([&self.good]).any(|v| v.embargo) {
            return Some(Flaw::EmbargoDropped);
        }
        // A writer that read a version before it was damaged has lost nothing.
        let forgot = |lost: &&Version| revives(lost).is_some() || (lost.embargo && !result.embargo);
        (self.lost.iter().any(forgot) && !is_frozen(result)).then_some(Flaw::StillScheduled)
    }
}
