//! The versions that `correct`, `restore` and `rebuild` write.

use std::collections::BTreeMap;

use stocktake_spec::document::{Entry, State};
use stocktake_spec::model::recovery::{Flaw as Wrong, Skipped, is_frozen};
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, EditionId, Place, ProductId, Version};

use super::history::{Call, History, Seen};
use super::{Checked, check_carried};

impl History {
    pub(super) fn check_recovery(&self, base: &Version, next: &Version, call: &Call) -> Checked {
        let (seq, newest) = (next.seq, base.seq);
        if let Operation::Correct { .. } = call.operation {
            ensure!(
                (seq, next.restore_epoch) == (newest + 1, base.restore_epoch),
                Rule::OneHistory,
                "the correction follows v{newest}, in its epoch",
                "it is v{seq}"
            );
        } else {
            self.check_new_epoch(next)?;
        }
        match &call.operation {
            Operation::Correct { from_seq, acknowledge } => {
                self.check_skipped(next, *from_seq, Rule::BadHeadReported)?;
                ensure!(
                    *acknowledge || base.changes_to(next).is_empty(),
                    Rule::LegalTransition,
                    "a correction that drops history is refused until that is acknowledged",
                    "v{seq} was written"
                );
                Ok(())
            }
            Operation::Restore { from_seq, acknowledge } => {
                ensure!(
                    *acknowledge,
                    Rule::RestoreAbandons,
                    "a restore is refused until the loss is acknowledged",
                    "v{seq} was written"
                );
                self.check_skipped(next, *from_seq, Rule::RestoreAbandons)
            }
            Operation::Rebuild { heads } => self.check_rebuilt(base, next, heads),
            _ => Ok(()),
        }
    }

    fn check_new_epoch(&self, next: &Version) -> Checked {
        let (seq, rule) = (next.seq, Rule::RestoreAbandons);
        self.raise(rule);
        ensure!(
            self.seen.iter().all(|seen| seen.version.restore_epoch < next.restore_epoch),
            rule,
            "v{seq} starts an epoch above every earlier one",
            "it does not"
        );
        if let Some(stored) = self.seen.iter().rfind(|seen| !seen.is_deleted).map(|s| s.version.seq)
        {
            ensure!(
                seq > stored,
                rule,
                "the new epoch starts above v{stored}",
                "it starts at v{seq}"
            );
        }
        ensure!(
            is_frozen(next),
            rule,
            "v{seq} has embargo on and no release times",
            "something in it can still go live by itself"
        );
        Ok(())
    }

    fn check_skipped(&self, next: &Version, from_seq: u64, rule: Rule) -> Checked {
        let seq = next.seq;
        let Some(at) = self.index_of(from_seq).filter(|at| *at > 0) else {
            fail!(
                Rule::OneHistory,
                "the call is refused, since there is no v{from_seq}",
                "v{seq} was written"
            );
        };
        let good = &self.seen[at].version;
        let later = |lost: bool| -> Vec<&Version> {
            let is_lost = |seen: &&Seen| (seen.is_damaged || seen.is_deleted) == lost;
            self.seen[at + 1..].iter().filter(is_lost).map(|seen| &*seen.version).collect()
        };
        let (readable, lost) = (later(false), later(true));
        ensure!(
            readable.iter().all(|later| later.restore_epoch == good.restore_epoch),
            Rule::RestoreAbandons,
            "the call is refused, since v{from_seq} is of an epoch that was abandoned",
            "v{seq} was written"
        );
        if !lost.is_empty() {
            self.raise(rule);
        }
        self.raise(Rule::NoResurrection);
        for (product, entry) in readable.iter().flat_map(|later| later.all_entries()) {
            let (name, edition) = (EditionRef::new(product, entry.edition_id), entry.edition_id);
            ensure!(
                next.place(product, edition) != Place::Unrecorded
                    || Self::is_forgotten(next, &name),
                Rule::NoResurrection,
                "{edition} keeps an entry or a tombstone, so that nothing can record it again",
                "v{seq} has neither"
            );
        }
        let skipped = Skipped { good, readable: &readable, lost: &lost };
        match skipped.flaw(next, |change| !self.tainted.contains(&change.product)) {
            Some(Wrong::Resurrected(Change { edition, from, to, .. })) => fail!(
                Rule::NoResurrection,
                "{edition} stays {from}, as a version that can still be read left it",
                "v{seq} has it {to}"
            ),
            Some(Wrong::Misplaced(Change { edition, from, to, .. })) => fail!(
                Rule::LegalTransition,
                "{edition} is {from}, as in v{from_seq}",
                "v{seq} has it {to}"
            ),
            Some(Wrong::EmbargoDropped) => fail!(
                Rule::NoStaleRelease,
                "embargo stays on, since a version that is passed over had it on",
                "v{seq} has it off"
            ),
            Some(Wrong::StillScheduled) => fail!(
                rule,
                "v{seq} has embargo on and no release times, since history was lost",
                "something in it can still go live by itself"
            ),
            None => {}
        }
        let newest = readable.last().copied().unwrap_or(good);
        // A version may have been read before it was lost.
        let has_its_windows =
            lost.iter().chain([&newest]).any(|v| v.retention() == next.retention());
        ensure!(
            has_its_windows && next.retired_through() >= newest.retired_through(),
            Rule::WindowsKept,
            "v{seq} keeps the windows and retired_through of the newest version that can be read",
            "it does not"
        );
        check_carried(good, next)
    }

    fn check_rebuilt(
        &self,
        base: &Version,
        next: &Version,
        heads: &BTreeMap<ProductId, Vec<EditionId>>,
    ) -> Checked {
        let (seq, rule) = (next.seq, Rule::RestoreAbandons);
        ensure!(
            self.seen[1..].iter().all(|seen| seen.is_deleted),
            rule,
            "the rebuild is refused, since a version survives",
            "v{seq} was written"
        );
        if let Some(edition) = self.layout.withdrawal_on_record(&self.world) {
            fail!(
                Rule::NoResurrection,
                "the rebuild is refused, since a surviving leaf shows that {edition} was withdrawn",
                "v{seq} was written"
            );
        }
        check_lineage(next, heads)?;
        for known in &self.editions {
            let (product, edition) = (&known.name.product, known.name.edition);
            let is_named = heads.get(product).is_some_and(|named| named.contains(&edition));
            let place = next.place(product, edition);
            ensure!(
                is_named || place != Place::Live,
                Rule::NoResurrection,
                "{edition} is not live, since the operator did not name it",
                "v{seq} has it live"
            );
            ensure!(
                !is_named || place == Place::Live,
                Rule::LegalTransition,
                "{edition} is live, as the operator asked",
                "v{seq} has it {place}"
            );
            ensure!(
                place != Place::Unrecorded
                    || !self.has_manifest(known)
                    || base.entry(product, edition).is_none(),
                rule,
                "{edition} is entered, since its manifest survives",
                "v{seq} leaves it out"
            );
        }
        Ok(())
    }
}

/// Checks that a rebuild supersedes the ancestors of its heads alone, and guesses at no fork.
fn check_lineage(next: &Version, heads: &BTreeMap<ProductId, Vec<EditionId>>) -> Checked {
    let (seq, rule) = (next.seq, Rule::RestoreAbandons);
    for (product, entry) in next.all_entries().filter(|(_, entry)| entry.state != State::Live) {
        let Entry { edition_id: edition, state, .. } = entry;
        let parent = |child: &&Entry| next.entry(product, child.previous?);
        let mut live = next.entries(product).iter().filter(|head| head.state == State::Live);
        let is_ancestor = live.any(|head| {
            let line = std::iter::successors(Some(head), parent).take(next.entries(product).len());
            line.into_iter().any(|older| older.edition_id == *edition)
        });
        let due = if is_ancestor { State::Superseded } else { State::Embargoed };
        ensure!(
            *state == due,
            rule,
            "the rebuild enters {edition} as {due}",
            "v{seq} has it {state}"
        );
        let is_twin = |other: &&Entry| {
            other.edition_id != *edition
                && (other.previous, &other.schema_version)
                    == (entry.previous, &entry.schema_version)
        };
        let twin = next.entries(product).iter().find(is_twin).map(|twin| twin.edition_id);
        if let Some(twin) = twin.filter(|_| !heads.contains_key(product)) {
            fail!(
                rule,
                "the rebuild is refused, since {edition} and {twin} share a base and no head is named",
                "v{seq} was written"
            );
        }
    }
    Ok(())
}
