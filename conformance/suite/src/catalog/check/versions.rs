//! Taking in a new version: its place in the history, who wrote it, and what it left alone.

use std::sync::Arc;

use object_store::path::Path;
use stocktake_spec::document::State;
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, Place, Retention, Version};

use super::history::{Call, CallId, History, Moment, Seen};
use super::invariants::{changed_leaves, check_identity};
use super::{Checked, Flaw, check_carried, check_version, listed, or_none};

/// The kinds of event that an operation writes, and how many versions it may write.
fn allowance(operation: &Operation, changes: &[Change]) -> (&'static [&'static str], usize) {
    use Operation::*;
    match operation {
        Begin { .. } | Resume { .. } | Repair { .. } => (&["seal", "retire"], usize::MAX),
        Seal { .. } if !changes.is_empty() && changes.iter().all(|c| c.to == Place::Retired) => {
            (&["retire"], 1)
        }
        Seal { .. } | Register { .. } => (&["seal"], 1),
        Discard { .. } | Expunge { .. } => (&["retire"], 1),
        Prune { dry_run: false } => (&["retire"], usize::MAX),
        Describe { .. } | SetRetention { .. } => (&["describe"], 1),
        Rollback { .. } => (&["rollback"], 1),
        Withdraw { .. } | Cancel { .. } | SupersedePending { .. } => (&["withdraw"], 1),
        Correct { .. } => (&["correct"], 1),
        SetEmbargo { .. } => (&["embargo-change"], 1),
        Release { .. } | ReleaseDue => (&["release"], 1),
        ReleaseJob => (&["seal", "retire", "release"], 2),
        Reinstate { .. } => (&["reinstate"], 1),
        Restore { .. } | Rebuild { .. } => (&["restore"], 1),
        _ => (&[], 0),
    }
}

impl History {
    /// Checks and records a version that `by` wrote, at the moment that it appears.
    pub fn on_version(&mut self, next: Version, by: CallId, path: Option<Path>) -> Checked {
        let (base, had_bad_head) = (self.head().clone(), self.impaired.damaged_head);
        let changes = base.changes_to(&next);
        let checked = self.check_new_version(&base, &next, &changes, &self.calls[by]);
        let starts_epoch = next.restore_epoch != base.restore_epoch;
        self.adopt(next, &changes, Some(by), path);
        let index = self.newest();
        self.calls[by].wrote.push(index);
        if starts_epoch {
            self.impair(|impaired| (impaired.restoring, impaired.outage) = (false, false));
        }
        // Going round a damaged head shows as the loss of whatever that head had done.
        checked.map_err(|flaw| match flaw.rule {
            Rule::OneHistory if had_bad_head => Flaw { rule: Rule::BadHeadReported, ..flaw },
            _ => flaw,
        })
    }

    /// Records a version without checking it.
    pub fn adopt(
        &mut self,
        next: Version,
        changes: &[Change],
        by: Option<CallId>,
        path: Option<Path>,
    ) {
        let at_micros = self.world.now_micros();
        let is_recovery = by.is_some_and(|by| is_recovery(&self.calls[by].operation))
            || by.is_some_and(|by| matches!(self.calls[by].operation, Operation::Reinstate { .. }));
        for change in changes {
            let Some(known) = self.known_mut(change.edition) else { continue };
            if let Some(entry) = next.entry(&change.product, change.edition) {
                known.first_entry.get_or_insert_with(|| entry.clone());
                known.was_carried |= change.from == Place::Unrecorded && !is_recovery;
            }
            known.was_live |= change.to == Place::Live;
            if change.to == Place::Retired {
                known.retired_at_micros = Some(at_micros);
            }
        }
        self.seen.push(Seen { version: Arc::new(next), by, path, at_micros, ..Seen::default() });
        self.impaired.damaged_head = false;
        self.disturb(by);
        let newest = self.newest();
        for &id in &self.running {
            // With no sight of its requests, a call may have read anything up to its end.
            if self.sight < crate::catalog::Sight::Editions {
                self.calls[id].decided = newest;
            }
        }
        self.note(Moment::Version(newest));
    }

    fn check_new_version(
        &self,
        base: &Version,
        next: &Version,
        changes: &[Change],
        call: &Call,
    ) -> Checked {
        self.check_writer(next, changes, call)?;
        self.raise(Rule::OneHead);
        check_version(base, next)?;
        for (_, leaf) in changed_leaves(base, next) {
            for entry in &leaf.editions {
                if let Some(first) =
                    self.known(entry.edition_id).and_then(|k| k.first_entry.as_ref())
                {
                    self.raise(Rule::StableIdentity);
                    check_identity(first, entry, next.seq)?;
                }
            }
        }
        if is_recovery(&call.operation) {
            self.check_recovery(base, next, call)?;
        } else {
            self.check_chain(base, next, changes)?;
            self.check_transitions(base, next, changes, call)?;
            self.check_inbox(next, changes, call)?;
            self.check_settings(base, next, call)?;
            self.check_times(base, next, call)?;
            self.check_tombstones(next, changes, call)?;
            if base.extensions.keys().any(|name| name.starts_with("x-")) {
                self.raise(Rule::KeepsUnknown);
            }
            check_carried(base, next)?;
        }
        self.check_damage_seen(next, changes, call)?;
        self.check_new_entries(next, changes, call)
    }

    fn check_writer(&self, next: &Version, changes: &[Change], call: &Call) -> Checked {
        let (seq, actor, kind) = (next.seq, &call.actor, &next.event.kind);
        let (kinds, versions_max) = allowance(&call.operation, changes);
        ensure!(
            !call.operation.only_reads(),
            Rule::ReadsNeverWrite,
            "{actor}'s call changes nothing",
            "it wrote v{seq}"
        );
        ensure!(
            !self.impaired.later_major,
            Rule::KeepsUnknown,
            "nothing is written after a version of a later major format",
            "{actor} wrote v{seq}"
        );
        ensure!(
            !self.impaired.forged_head,
            Rule::BadHeadReported,
            "nothing is written after an invalid version",
            "{actor} wrote v{seq}"
        );
        if let Some(Outcome::Refused(refusal)) = &call.outcome {
            let code = refusal.code;
            fail!(
                Rule::HonestOutcome,
                "a call that was refused ({code}) never takes effect",
                "its write landed afterwards, as v{seq}"
            );
        }
        if call.wrote.len() >= versions_max {
            let earlier = call.wrote.iter().map(|at| self.seen[*at].version.seq).chain([seq]);
            let all = listed(earlier.map(|seq| format!("v{seq}")));
            let is_batch = matches!(&call.operation, Operation::Seal { editions, .. }
                | Operation::Release { editions } if editions.len() > 1)
                || matches!(call.operation, Operation::ReleaseDue | Operation::ReleaseJob);
            ensure!(
                !is_batch,
                Rule::WholeVersions,
                "a batch lands in one version",
                "{actor} wrote {all}"
            );
            fail!(
                Rule::HonestOutcome,
                "{actor}'s call takes effect once at most",
                "it wrote {all}"
            );
        }
        self.raise(Rule::Audited);
        if !kinds.contains(&kind.as_str()) {
            let kinds = kinds.join(" or ");
            fail!(
                Rule::Audited,
                "the event of v{seq} is of kind {kinds}",
                "it is of kind {kind:?}"
            );
        }
        Ok(())
    }

    /// Checks that `next` follows on `base`, and forgets nothing of it.
    fn check_chain(&self, base: &Version, next: &Version, changes: &[Change]) -> Checked {
        self.raise(Rule::OneHistory);
        let (seq, from) = (next.seq, base.seq);
        ensure!(
            seq == from + 1,
            Rule::OneHistory,
            "v{from} is followed by the next seq",
            "v{seq} was written"
        );
        ensure!(
            next.restore_epoch == base.restore_epoch,
            Rule::OneHistory,
            "v{seq} is in the epoch of v{from}",
            "it is in another"
        );
        if let Some(stated) = next.previous_inventory.filter(|stated| *stated != from) {
            fail!(Rule::OneHistory, "v{seq} is built on v{from}", "it was built on v{stated}");
        }
        let is_lost = |c: &&Change| c.to == Place::Unrecorded && c.from != Place::Retired;
        if let Some(Change { edition, from: place, .. }) = changes.iter().find(is_lost) {
            fail!(
                Rule::OneHistory,
                "v{seq} keeps what v{from} had, where {edition} is {place}",
                "{edition} has vanished: a commit was lost"
            );
        }
        Ok(())
    }

    /// Checks that embargo, the description and the windows change when asked to, and only then.
    fn check_settings(&self, base: &Version, next: &Version, call: &Call) -> Checked {
        let title = |version: &Version| {
            or_none(version.extension("statcat", "description").and_then(|d| d["title"].as_str()))
        };
        let (mut embargo, mut heading, mut windows) = (base.embargo, title(base), base.retention());
        match &call.operation {
            Operation::SetEmbargo { on } => embargo = *on,
            Operation::Describe { title } => heading.clone_from(title),
            Operation::SetRetention { windows: asked } => windows = Some(*asked),
            _ => {}
        }
        let (seq, rule, found) = (next.seq, Rule::LegalTransition, title(next));
        let (setting, other) = if embargo { ("on", "off") } else { ("off", "on") };
        ensure!(next.embargo == embargo, rule, "embargo is {setting} in v{seq}", "it is {other}");
        ensure!(found == heading, rule, "the title in v{seq} is {heading:?}", "it is {found:?}");
        ensure!(
            next.retention() == windows,
            rule,
            "v{seq} has the windows last set",
            "it has others"
        );
        ensure!(
            windows.as_ref().is_none_or(are_in_order),
            Rule::WindowsKept,
            "windows are refused unless backup ≤ data ≤ tombstone, poll < inventory and a version is kept",
            "v{seq} has them"
        );
        Ok(())
    }

    /// Checks what each new tombstone says, since prune and discard are later guided by it.
    fn check_tombstones(&self, next: &Version, changes: &[Change], call: &Call) -> Checked {
        let (seq, rule) = (next.seq, Rule::LegalTransition);
        for Change { product, edition, from, .. } in changes {
            let Some(tombstone) = next.tombstone(product, *edition) else { continue };
            let at = tombstone.retired_at;
            ensure!(
                call.plausible_times(self.now()).contains(&at),
                rule,
                "the tombstone of {edition} is stamped with the time of its retirement",
                "v{seq} says {at}"
            );
            // An id that `retired_through` covers may have had an entry once.
            let never = *from == Place::Unrecorded && Some(*edition) > next.retired_through();
            let (due, found) = if never { ("is", "is not") } else { ("is not", "is") };
            ensure!(
                tombstone.unrecorded == never,
                rule,
                "the tombstone of {edition}, which was {from}, {due} marked unrecorded",
                "in v{seq} it {found}"
            );
        }
        Ok(())
    }

    /// Checks the times in entries, which releases and retention are later judged by.
    fn check_times(&self, base: &Version, next: &Version, call: &Call) -> Checked {
        let (seq, actor) = (next.seq, &call.actor);
        let plausible = call.plausible_times(self.now());
        for (product, leaf) in changed_leaves(base, next) {
            for entry in &leaf.editions {
                let (edition, at) = (entry.edition_id, entry.state_changed_at);
                let Some(old) = base.entry(product, edition).filter(|old| old.state == entry.state)
                else {
                    let now = call.clock_began_at;
                    ensure!(
                        plausible.contains(&at),
                        Rule::LegalTransition,
                        "{edition} is stamped with the time of its change: {actor}'s clock said {now}",
                        "v{seq} says {at}"
                    );
                    continue;
                };
                if entry.state == State::Embargoed && old.release_at != entry.release_at {
                    let (before, after) = (or_none(old.release_at), or_none(entry.release_at));
                    fail!(
                        Rule::NotBeforeDue,
                        "{edition} keeps its release time, {before}",
                        "v{seq} has {after}"
                    );
                }
                ensure!(
                    old.state_changed_at == at && old.artefacts == entry.artefacts,
                    Rule::LegalTransition,
                    "the entry of {edition} stays as it was, since its state does",
                    "v{seq} rewrites it"
                );
            }
        }
        Ok(())
    }
}

pub(super) fn are_in_order(w: &Retention) -> bool {
    [w.backup_seconds, w.data_seconds, w.tombstone_seconds].is_sorted()
        && w.poll_seconds < w.inventory_seconds
        && w.keep_versions >= 1
}

pub(super) fn is_recovery(operation: &Operation) -> bool {
    matches!(
        operation,
        Operation::Correct { .. } | Operation::Restore { .. } | Operation::Rebuild { .. }
    )
}
