//! Whether what a call reports is what it did.

use stocktake_spec::document::State;
use stocktake_spec::model::{Cause, Move};
use stocktake_spec::operation::{EditionRef, Operation, TextFile};
use stocktake_spec::outcome::{Code, Fate, Member, Outcome, Refusal};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Place, ProductId, Version};

use super::history::{Call, CallId, History, Known, mistyped};
use super::manifests::is_reserved;
use super::refusals::SKEW_SECONDS;
use super::transitions::accepts;
use super::{Checked, or_none};

impl History {
    pub(super) fn check_outcome(&mut self, id: CallId, outcome: &Outcome) -> Checked {
        use Operation::*;
        let call = &self.calls[id];
        let actor = &call.actor;
        if call.operation.only_reads() {
            self.raise(Rule::ReadsNeverWrite);
        }
        if call.met.later_major {
            self.raise(Rule::KeepsUnknown);
            ensure!(
                matches!(outcome, Outcome::Refused(_) | Outcome::Unknown { .. }),
                Rule::KeepsUnknown,
                "{actor} refuses a catalog whose newest version is of a later major format",
                "it carried on from an older one"
            );
        }
        if call.met.damaged_head || call.met.forged_head {
            self.raise(Rule::BadHeadReported);
        }
        if !matches!(outcome, Outcome::Refused(_) | Outcome::Unknown { .. }) {
            self.check_unhindered(call)?;
        }
        match (&call.operation, outcome) {
            (_, Outcome::Refused(refusal)) => self.check_refused(call, refusal),
            (_, Outcome::Unknown { message }) => {
                self.raise(Rule::HonestOutcome);
                ensure!(
                    !call.is_calm,
                    self.liveness_rule(call),
                    "{actor} gets a definite answer, since faults have stopped",
                    "the outcome is unknown: {message}"
                );
                Ok(())
            }
            (Read | ReadFull, Outcome::View { products, rows }) => {
                self.check_view(id, products, rows)
            }
            (Fetch { .. }, Outcome::Files { edition, texts }) => {
                self.check_fetch(call, *edition, texts)
            }
            (Begin { .. } | Resume { .. }, Outcome::Working { edition, previous }) => {
                self.on_working(id, *edition, *previous)
            }
            (Create, Outcome::Done) => {
                let again = std::mem::replace(&mut self.is_created, true);
                ensure!(!again, Rule::OneHistory, "only one create succeeds", "a second did");
                Ok(())
            }
            (Discard { edition, .. }, Outcome::Done) => self.on_discarded(*edition),
            (Upload { sealed, release_at }, Outcome::Done) => {
                self.check_uploaded(call, sealed, *release_at)
            }
            (Preflight | Export | Prune { .. }, Outcome::Done) => Ok(()),
            (
                Create
                | Begin { .. }
                | Resume { .. }
                | Discard { .. }
                | Upload { .. }
                | Prune { .. },
                _,
            )
            | (Read | ReadFull | Fetch { .. } | Preflight | Export, _) => wrong_shape(actor),
            (_, Outcome::Committed { seq, members }) => self.check_committed(call, *seq, members),
            _ => wrong_shape(actor),
        }
    }

    /// Checks that a call which succeeded met nothing that should have stopped it.
    fn check_unhindered(&self, call: &Call) -> Checked {
        use Operation::*;
        let actor = &call.actor;
        ensure!(
            !call.met.forged_head,
            Rule::BadHeadReported,
            "{actor} refuses a catalog whose newest version is invalid",
            "it carried on"
        );
        ensure!(
            !matches!(&call.operation, Discard { edition, .. } if *edition == mistyped())
                && !matches!(&call.operation, Expunge { editions, .. } if editions.contains(&mistyped())),
            Rule::HonestOutcome,
            "{actor} is refused (not-found), since no edition has that id",
            "it reports success, and whatever it meant to delete is still there"
        );
        let is_scheduled =
            || self.seen[call.first].version.all_entries().any(|(_, e)| e.release_at.is_some());
        let rule = match &call.operation {
            ReleaseDue | ReleaseJob | Preflight if is_scheduled() => Rule::NotBeforeDue,
            Prune { .. } => Rule::WindowsKept,
            Begin { contents, .. } => match contents.files.iter().find(|file| is_reserved(file)) {
                Some(TextFile { path, .. }) => {
                    fail!(Rule::SafeNames, "no file may be named {path}", "{actor} took it")
                }
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        ensure!(
            call.clock_began_at <= self.now().plus_seconds(SKEW_SECONDS + 1),
            rule,
            "{actor} is refused, since its clock is too far ahead of the store's",
            "it went on"
        );
        Ok(())
    }

    /// The rule that a call breaks by getting nowhere once faults have stopped.
    pub(super) fn liveness_rule(&self, call: &Call) -> Rule {
        match call.operation {
            Operation::Read => Rule::ReadersCatchUp,
            Operation::Export => Rule::ReplicaConverges,
            Operation::Seal { .. } if call.was_disturbed => Rule::ContendersCommit,
            _ => Rule::Recovers,
        }
    }

    fn check_refused(&self, call: &Call, refusal: &Refusal) -> Checked {
        self.raise(Rule::HonestOutcome);
        let (actor, code) = (&call.actor, refusal.code);
        // A begin or a resume may finish others' seals before it finds that it cannot go on.
        let repairs = matches!(call.operation, Operation::Begin { .. } | Operation::Resume { .. });
        if let Some(seq) =
            call.wrote.first().map(|at| self.seen[*at].version.seq).filter(|_| !repairs)
        {
            fail!(
                Rule::HonestOutcome,
                "{actor} reports committed or unknown, since it wrote v{seq}",
                "it reports refused ({code})"
            );
        }
        self.check_whole_batch(call, refusal)?;
        let carried = self
            .editions
            .iter()
            .filter(|known| known.carriers.iter().any(|id| std::ptr::eq(&self.calls[*id], call)));
        carried.into_iter().try_for_each(|known| self.check_left_out(known, call, code))?;
        self.check_cause(call, None, refusal)
    }

    /// Checks that a batch is not refused as a whole for what concerns one member.
    fn check_whole_batch(&self, call: &Call, refusal: &Refusal) -> Checked {
        use Code::*;
        let (actor, code) = (&call.actor, refusal.code);
        ensure!(
            !matches!(call.operation, Operation::Seal { .. } | Operation::Release { .. })
                || !matches!(
                    code,
                    Discarded
                        | TooOld
                        | BadName
                        | Final
                        | NonFastForward
                        | Sibling
                        | StructuresFirst
                ),
            Rule::WholeVersions,
            "{actor} answers for each member of its batch",
            "it refuses the whole call ({code})"
        );
        Ok(())
    }

    /// Checks that an edition whose sealer or sender was refused has not been recorded for it.
    fn check_left_out(&self, known: &Known, call: &Call, code: Code) -> Checked {
        let (edition, actor) = (known.name.edition, &call.actor);
        ensure!(
            !known.was_carried
                || self.standing(known).next().is_some()
                || self.tainted.contains(&known.name.product),
            Rule::HonestOutcome,
            "{actor} is not told that {edition} was refused, since it has been recorded",
            "it was told so ({code})"
        );
        Ok(())
    }

    fn check_committed(&self, call: &Call, seq: u64, members: &[Member]) -> Checked {
        use Operation::*;
        self.raise(Rule::HonestOutcome);
        let actor = &call.actor;
        let Some(at) = self.index_of(seq).filter(|at| *at >= call.first) else {
            let head = self.head().seq;
            fail!(
                Rule::HonestOutcome,
                "a commit is reported only with a version that shows it; the head is v{head}",
                "{actor} reports v{seq}, which was never the head during its call"
            );
        };
        let version = &self.seen[at].version;
        let is_own = call.wrote.contains(&at);
        match &call.operation {
            Seal { editions, .. } | Release { editions } => {
                let is_missing =
                    |name: &&EditionRef| members.iter().all(|m| m.edition != name.edition);
                if let Some(edition) = editions.iter().find(is_missing).map(|name| name.edition) {
                    fail!(
                        Rule::WholeVersions,
                        "{actor} says what became of {edition}",
                        "it does not"
                    );
                }
            }
            Repair { .. } => {}
            ReleaseDue | ReleaseJob => self.check_due(call, at)?,
            Register { sealed, release_at }
                if let Some(entry) = version.entry(&sealed.product, sealed.edition) =>
            {
                let (edition, asked, stored) =
                    (sealed.edition, or_none(*release_at), or_none(entry.release_at));
                ensure!(
                    entry.state != State::Embargoed || asked == stored,
                    Rule::NotBeforeDue,
                    "the release time of {edition} is {asked}, since {actor}'s call succeeded",
                    "v{seq} has {stored}"
                );
            }
            _ => ensure!(
                is_own,
                Rule::HonestOutcome,
                "v{seq} is {actor}'s own, since it reports that as its commit",
                "another call wrote v{seq}, and this one's change is not in it"
            ),
        }
        members.iter().try_for_each(|member| self.check_member(call, version, member))?;
        if call.operation == ReleaseJob {
            self.check_held_back(call, at, members)?;
        }
        if let Expunge { editions, .. } = &call.operation {
            self.check_expunged(editions, self.seen[at].at_micros)?;
        }
        self.check_minimal(call)
    }

    fn check_member(&self, call: &Call, version: &Version, member: &Member) -> Checked {
        let (Member { product, edition, fate }, actor, seq) = (member, &call.actor, version.seq);
        let state = match fate {
            Fate::State(state) => *state,
            Fate::Refused(refusal) => {
                if let Some(known) = self
                    .known(*edition)
                    .filter(|_| matches!(call.operation, Operation::Seal { .. }))
                {
                    ensure!(
                        refusal.code != Code::Unavailable,
                        Rule::WholeVersions,
                        "a storage failure stops the whole of a batched seal",
                        "{actor} leaves out {edition} alone"
                    );
                    self.check_left_out(known, call, refusal.code)?;
                }
                return self.check_cause(call, Some(&EditionRef::new(product, *edition)), refusal);
            }
        };
        self.raise(Rule::WholeVersions);
        let shows = |version: &Version| version.place(product, *edition) == state.into();
        // These two write several versions, and report the last.
        let has_several =
            matches!(call.operation, Operation::Repair { .. } | Operation::ReleaseJob);
        if shows(version) || has_several && self.window(call).any(shows) {
            return Ok(());
        }
        let place = version.place(product, *edition);
        let rule = if call.wrote.is_empty() { Rule::HonestOutcome } else { Rule::WholeVersions };
        fail!(rule, "v{seq} has {edition} {state}, as {actor} reports", "it is {place}")
    }

    /// Checks that a scheduled release left nothing behind that it could have taken.
    fn check_due(&self, call: &Call, at: usize) -> Checked {
        if call.was_faulted {
            return Ok(());
        }
        let result = &self.seen[at].version;
        let is_release = call.wrote.contains(&at) && result.event.kind == "release";
        let base = if is_release { &self.seen[at - 1].version } else { result };
        let now = call.earliest_now();
        let release = |product: &ProductId, edition, now| Move {
            now,
            ..Move::new(Cause::ReleaseDue, product, edition, Place::Live)
        };
        let changes = base.changes_to(result);
        let taken = changes.iter().filter(|change| change.to == Place::Live);
        let taken: Vec<_> =
            taken.map(|change| release(&change.product, change.edition, self.now())).collect();
        for (product, entry) in
            base.all_entries().filter(|(_, e)| e.release_at.is_some_and(|at| at <= now))
        {
            self.raise(Rule::DueIsReleased);
            let (edition, seq) = (entry.edition_id, result.seq);
            ensure!(
                result.entry(product, edition).is_some_and(|entry| entry.state != State::Embargoed)
                    || self.tainted.contains(product)
                    || self.damaged_file.as_ref().is_some_and(|(name, _)| name.product == *product)
                    || !accepts(&self.table, base, &taken, release(product, edition, now)),
                Rule::DueIsReleased,
                "{edition} is released, since it is due and nothing stands in its way",
                "it is still embargoed in v{seq}"
            );
        }
        Ok(())
    }
}

fn wrong_shape(actor: &str) -> Checked {
    fail!(
        Rule::HonestOutcome,
        "{actor} answers as spec/operations.md lists for this call",
        "it gave another kind of outcome"
    )
}
