//! What is left once every retention window has passed.

use stocktake_spec::Place;
use stocktake_spec::rules::Rule;

use super::history::{History, Known};
use super::paths::manifest_path;
use super::{Checked, seq_of};
use crate::catalog::CATALOG;

impl History {
    /// Checks, after enough prunes, that only files which something still lists are left.
    pub fn check_pruned(&self) -> Checked {
        let head = self.head();
        if let Some((_, entry)) = head
            .all_entries()
            .find(|(_, e)| matches!(e.state.into(), Place::Superseded | Place::Withdrawn))
        {
            let (edition, state) = (entry.edition_id, entry.state);
            fail!(
                Rule::PruneCompletes,
                "{edition} is retired, since its window has passed",
                "it is still {state}"
            );
        }
        let is_retired = |known: &Known| {
            known.retired_at_micros.is_some()
                && head.entry(&known.name.product, known.name.edition).is_none()
        };
        for known in self
            .editions
            .iter()
            .filter(|k| is_retired(k) && !self.tainted.contains(&k.name.product))
        {
            self.raise(Rule::PruneCompletes);
            let left = self.world.inspect(CATALOG, |bucket| {
                let was_there = |path: &String| {
                    bucket
                        .get(path)
                        .is_some_and(|o| Some(o.written_at_micros) < known.retired_at_micros)
                };
                // A manifest that a stalled writer put back still holds on to what it lists.
                let holds = |other: &Known| {
                    let manifest = bucket.get(&manifest_path(&other.name));
                    manifest.is_some_and(|o| {
                        !is_retired(other) || Some(o.written_at_micros) > other.retired_at_micros
                    })
                };
                let is_held = |path: &String| {
                    self.editions.iter().any(|other| other.paths.contains(path) && holds(other))
                };
                known.paths.iter().find(|path| was_there(path) && !is_held(path)).cloned()
            });
            if let (Some(path), edition) = (left, known.name.edition) {
                fail!(
                    Rule::PruneCompletes,
                    "the files of {edition}, which is retired, are gone",
                    "{path} is still there"
                );
            }
        }
        Ok(())
    }

    /// Checks that no tombstone is left, nor any version before `aged` that need not be kept.
    pub fn check_expired(&self, aged: u64) -> Checked {
        let (head, rule) = (self.head(), Rule::PruneCompletes);
        if let Some(tombstone) = head.retired.iter().find(|t| !self.tainted.contains(&t.product_id))
        {
            let (edition, seq) = (tombstone.edition_id, head.seq);
            fail!(
                rule,
                "the tombstone of {edition} expires, since its window has passed",
                "v{seq} still has it"
            );
        }
        let (Some(marker), Some(windows)) = (&self.layout.marker, head.retention()) else {
            return Ok(());
        };
        let (due, first_seq) =
            (aged.min((head.seq + 1).saturating_sub(windows.keep_versions)), marker.first_seq);
        // A damaged root does not say when the one before it was replaced.
        let is_dated = self.index_of(due).is_some_and(|at| !self.seen[at].is_damaged);
        if self.world.quirks().no_conditional_update || self.layout.lacks_update || !is_dated {
            return Ok(());
        }
        ensure!(
            first_seq >= due,
            rule,
            "the versions below v{due} expire, since their window has passed",
            "first_seq is {first_seq}"
        );
        let oldest = self.world.inspect(CATALOG, |bucket| {
            bucket.starting_with("inventory/0").find_map(|(path, _)| seq_of(path))
        });
        // Those that a restore abandoned may stay until a version of the new epoch expires.
        let is_fresh = self.index_of(first_seq).is_some_and(|at| {
            self.seen[at].version.restore_epoch != self.seen[at - 1].version.restore_epoch
        });
        match oldest.filter(|seq| *seq < first_seq && !is_fresh) {
            Some(seq) => fail!(
                rule,
                "the roots below first_seq, {first_seq}, are deleted",
                "v{seq} is still there"
            ),
            None => Ok(()),
        }
    }
}
