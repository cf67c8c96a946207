//! Whether a version's changes are the ones that its call asked for, and the model allows.

use stocktake_spec::model::{Cause, Guard, Move, Newcomer, Objection, Table, resolve_rollback};
use stocktake_spec::operation::Operation;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, EditionId, Place, ProductId, Version};

use super::history::{Call, History, Known};
use super::{Checked, listed, or_none};

/// Whether the model accepts `last` on top of `moves`.
pub(super) fn accepts(table: &Table, base: &Version, moves: &[Move], last: Move) -> bool {
    let others = moves.iter().filter(|other| other.edition != last.edition).cloned();
    let all: Vec<_> = others.chain([last.clone()]).collect();
    table.step(base, &all).objections.iter().all(Option::is_none)
}

/// The live editions of a product, in words.
pub(super) fn heads(version: &Version, product: &ProductId) -> String {
    let live = version.entries(product).iter().filter(|e| Place::from(e.state) == Place::Live);
    listed(live.map(|entry| entry.edition_id))
}

impl History {
    pub(super) fn check_transitions(
        &self,
        base: &Version,
        next: &Version,
        changes: &[Change],
        call: &Call,
    ) -> Checked {
        let seq = next.seq;
        for Change { edition, from, to, .. } in changes {
            let is_revived = matches!(from, Place::Withdrawn | Place::Retired)
                && to.state().is_some()
                && !matches!(call.operation, Operation::Reinstate { .. });
            ensure!(
                !is_revived,
                Rule::NoResurrection,
                "{edition} stays {from}",
                "v{seq} has it {to}"
            );
        }
        let is_down = |place| matches!(place, Place::Withdrawn | Place::Retired);
        if self.editions.iter().any(|k| is_down(base.place(&k.name.product, k.name.edition))) {
            self.raise(Rule::NoResurrection);
        }
        let moves = self.moves_of(base, next, changes, call)?;
        let step = self.table.step(base, &moves);
        for (wanted, objection) in moves.iter().zip(&step.objections) {
            self.raise_guards(base, wanted);
            objection.map_or(Ok(()), |objection| self.overruled(base, seq, wanted, objection))?;
        }
        if let Some(Change { edition, from, to, .. }) = step.next.changes_to(next).first() {
            let is_rollback = matches!(call.operation, Operation::Rollback { .. });
            let rule = if is_rollback { Rule::ConditionalRollback } else { Rule::LegalTransition };
            fail!(rule, "{edition} is {from} in v{seq}", "it is {to}");
        }
        let (through, stated) = (step.next.retired_through(), next.retired_through());
        if through != stated {
            let (through, stated) = (or_none(through), or_none(stated));
            fail!(Rule::NoResurrection, "retired_through is {through} in v{seq}", "it is {stated}");
        }
        for wanted in
            moves.iter().filter(|m| matches!(m.cause, Cause::Seal | Cause::Fold | Cause::Register))
        {
            self.check_recording(base, next, &moves, wanted)?;
        }
        Ok(())
    }

    /// The moves that explain `changes`, as far as `call` asked for them.
    fn moves_of(
        &self,
        base: &Version,
        next: &Version,
        changes: &[Change],
        call: &Call,
    ) -> Checked<Vec<Move>> {
        use Operation::*;
        let now = self.now();
        let one = |cause, product: &ProductId, edition: EditionId, to| {
            let newcomer = self.newcomer(next, product, edition);
            Move { newcomer, now, ..Move::new(cause, product, edition, to) }
        };
        let each = |cause, wanted: &dyn Fn(&Change) -> bool| -> Vec<Move> {
            let asked = changes.iter().filter(|change| wanted(change));
            asked.map(|change| one(cause, &change.product, change.edition, change.to)).collect()
        };
        let is_new = |change: &Change| change.from == Place::Unrecorded;
        let goes_live = |change: &Change| change.to == Place::Live && !is_new(change);
        let mut moves = match &call.operation {
            Seal { editions, .. } => {
                each(Cause::Seal, &|c| is_new(c) && editions.iter().any(|e| e.edition == c.edition))
            }
            Begin { .. } | Resume { .. } | Repair { .. } => {
                changes
                    .iter()
                    .filter(|c| is_new(c))
                    .try_for_each(|c| self.check_repair(c, call))?;
                each(Cause::Seal, &is_new)
            }
            Discard { product, edition } => {
                vec![one(Cause::Discard, product, *edition, Place::Retired)]
            }
            Register { sealed, .. } => {
                vec![one(Cause::Register, &sealed.product, sealed.edition, Place::Embargoed)]
            }
            Release { editions } => each(Cause::Release, &|c| {
                goes_live(c) && editions.iter().any(|e| e.edition == c.edition)
            }),
            ReleaseDue => each(Cause::ReleaseDue, &goes_live),
            ReleaseJob => {
                [each(Cause::Fold, &is_new), each(Cause::ReleaseDue, &goes_live)].concat()
            }
            Cancel { product, edition } => {
                vec![one(Cause::Cancel, product, *edition, Place::Withdrawn)]
            }
            SupersedePending { product, by } => {
                vec![one(Cause::SupersedePending, product, *by, Place::Embargoed)]
            }
            Withdraw { product, edition } => {
                vec![one(Cause::Withdraw, product, *edition, Place::Withdrawn)]
            }
            Rollback { product, to, if_live } => {
                let meanings = self
                    .early_window(call)
                    .filter_map(|seen| resolve_rollback(seen, product, *to, *if_live));
                let fit = |meant: &Move| {
                    (
                        next.place(product, meant.edition) == Place::Live,
                        Guard::LiveAsExpected.holds(base, meant),
                    )
                };
                let (seq, live) = (next.seq, heads(next, product));
                let Some(meant) = meanings.max_by_key(fit) else {
                    fail!(
                        Rule::ConditionalRollback,
                        "the rollback is refused, since {product} had nothing to go back to",
                        "v{seq} has {live} live"
                    );
                };
                vec![meant]
            }
            Prune { .. } => each(Cause::Prune, &|_| true),
            Expunge { product, editions } => editions
                .iter()
                .map(|id| one(Cause::Expunge, product, *id, Place::Retired))
                .collect(),
            Reinstate { product, edition } => {
                vec![one(Cause::Reinstate, product, *edition, Place::Superseded)]
            }
            _ => Vec::new(),
        };
        for wanted in &mut moves {
            let known = self.known(wanted.edition);
            match wanted.cause {
                Cause::Seal => {
                    wanted.began_open = known.is_some_and(|known| self.began_open(known))
                }
                Cause::Fold => wanted.now = call.earliest_now(),
                _ => {}
            }
        }
        Ok(moves)
    }

    /// What was asked for, or if that is not known, what `next` says.
    fn newcomer(
        &self,
        next: &Version,
        product: &ProductId,
        edition: EditionId,
    ) -> Option<Newcomer> {
        self.known(edition).and_then(Known::newcomer).or_else(|| {
            let (leaf, entry) =
                (next.products.get(product)?, next.entry(product, edition)?.clone());
            Some(Newcomer {
                entry,
                kind: leaf.kind,
                lifecycle: leaf.lifecycle,
                is_correction: true,
            })
        })
    }

    /// Only the seal that made the manifest counts, if it can be told from the others.
    fn began_open(&self, known: &Known) -> bool {
        let made_at = known.manifest.as_ref().map(|manifest| manifest.created_at);
        let makers = known.journals.iter().filter(|(_, sealed_at)| Some(*sealed_at) == made_at);
        let makers = Vec::from_iter(makers.map(|(id, _)| &self.calls[*id]));
        let may_have_made =
            |seal: &&Call| makers.is_empty() || makers.iter().any(|m| std::ptr::eq(*m, *seal));
        self.standing(known).filter(may_have_made).any(|seal| {
            seal.release_at().is_none() && self.early_window(seal).any(|version| !version.embargo)
        })
    }

    fn check_repair(&self, change: &Change, call: &Call) -> Checked {
        self.raise(Rule::NarrowRepair);
        let Change { product, edition, to, .. } = change;
        let asked = match &call.operation {
            Operation::Begin { product, .. } => product.as_str(),
            Operation::Resume { product } | Operation::Repair { product } => product.as_str(),
            _ => "",
        };
        let rule = Rule::NarrowRepair;
        ensure!(
            asked == product.as_str(),
            rule,
            "the repair touches only {asked}",
            "it records {edition} of {product}"
        );
        let sealed =
            self.known(*edition).filter(|known| known.sent.is_none() && !known.carriers.is_empty());
        let Some(known) = sealed else {
            fail!(
                rule,
                "the repair leaves {edition} alone, since no seal of it began",
                "it is now {to}"
            );
        };
        ensure!(
            *to == Place::Retired
                || self.standing(known).next().is_some()
                || self.tainted.contains(product),
            rule,
            "{edition} is never recorded, since its sealer was told that it was refused",
            "a repair made it {to}"
        );
        Ok(())
    }

    /// Counts the rules whose guards had something to decide.
    fn raise_guards(&self, base: &Version, wanted: &Move) {
        self.raise(Rule::LegalTransition);
        let from = base.place(&wanted.product, wanted.edition);
        let Some(row) = self.table.row(wanted.cause, from, wanted.to) else { return };
        let new = wanted.newcomer.as_ref();
        for guard in &row.guards {
            let matters = match guard {
                Guard::StructuresLive => new.is_some_and(|new| new.entry.artefacts.is_some()),
                Guard::SuccessorAllowed => new.is_some_and(|new| new.is_correction),
                Guard::NameIsSafe | Guard::SameTraits | Guard::NoSibling | Guard::EmbargoOff => {
                    false
                }
                Guard::IdIsFresh | Guard::YoungEnough | Guard::HasSibling => false,
                _ => true,
            };
            if let Some(text) = self.table.guard(*guard).filter(|_| matters) {
                self.raise(text.rule);
            }
        }
    }

    fn overruled(&self, base: &Version, seq: u64, wanted: &Move, objection: Objection) -> Checked {
        let Move { cause, product, edition, to, .. } = wanted;
        let from = base.seq;
        let guard = match objection {
            Objection::Guard(guard) => guard,
            Objection::NoRow { from: place, to } => {
                let rule = if *cause == Cause::Rollback {
                    Rule::ConditionalRollback
                } else {
                    Rule::LegalTransition
                };
                fail!(
                    rule,
                    "{cause} is refused: in v{from} it would take an edition from {place} to {to}",
                    "v{seq} was written, for {edition}"
                );
            }
        };
        let entry =
            base.entry(product, *edition).or(wanted.newcomer.as_ref().map(|new| &new.entry));
        let live = heads(base, product);
        let because = match guard {
            Guard::BuiltOnHead => {
                let previous =
                    entry.and_then(|e| e.previous).map_or("nothing".into(), |id| id.to_string());
                format!("it was built on {previous}, and v{from} has {live} live")
            }
            Guard::EmbargoOff if base.embargo => format!("embargo is on in v{from}"),
            Guard::EmbargoOff => {
                "the seal that wrote its manifest began under embargo, or with a release time"
                    .into()
            }
            Guard::Due => match entry.and_then(|entry| entry.release_at) {
                Some(at) => {
                    format!("it is not due for another {:.3} s", at.since(wanted.now).as_secs_f64())
                }
                None => "it has no release time".into(),
            },
            Guard::LiveAsExpected => {
                format!(
                    "the caller expected {} to be live, and v{from} has {live}",
                    or_none(wanted.if_live)
                )
            }
            Guard::NoSibling => "another embargoed edition is built on the same one".into(),
            Guard::HasSibling => "it has no embargoed sibling".into(),
            Guard::IdIsFresh => "its id is at or below retired_through".into(),
            Guard::YoungEnough => "its id is older than the tombstone window".into(),
            Guard::NameIsSafe => format!("no product may be created as {product}"),
            Guard::SameTraits => format!("{product} is of another kind or lifecycle"),
            Guard::SuccessorAllowed => format!("{product} is final, and no correction is stated"),
            Guard::StructuresLive => "the structures that it uses are not the live ones".into(),
            Guard::SupersededWindowPassed | Guard::TombstoneWindowPassed => {
                "its window has not passed".into()
            }
        };
        let rule = self.table.guard(guard).map_or(Rule::LegalTransition, |text| text.rule);
        fail!(rule, "{edition} is not made {to}, since {because}", "v{seq} has it {to}")
    }

    /// Checks that an edition was recorded as it was asked for, and not held back without cause.
    fn check_recording(
        &self,
        base: &Version,
        next: &Version,
        moves: &[Move],
        wanted: &Move,
    ) -> Checked {
        let (Move { product, edition, to, .. }, seq) = (wanted, next.seq);
        let is_upload = |call: &&Call| matches!(call.operation, Operation::Upload { .. });
        let is_asked = |known: &&Known| {
            known.name.product == *product
                && (wanted.cause != Cause::Fold
                    || known.carriers.iter().any(|id| is_upload(&&self.calls[*id])))
        };
        let Some(known) = self.known(*edition).filter(is_asked) else {
            fail!(
                Rule::LegalTransition,
                "{edition} stays out of {product}, where nobody sent it",
                "v{seq} has it {to}"
            );
        };
        let (is_tainted, standing) = (self.tainted.contains(product), self.standing(known));
        let Some(entry) = next.entry(product, *edition) else {
            let recordable = Move { to: Place::Embargoed, now: self.now(), ..wanted.clone() };
            ensure!(
                is_tainted
                    || known.contents.is_none()
                    || !accepts(&self.table, base, moves, recordable),
                Rule::HonestOutcome,
                "{edition} is recorded, since nothing stands in its way",
                "v{seq} refuses it for good, with a tombstone"
            );
            return Ok(());
        };
        ensure!(
            is_tainted || standing.clone().next().is_some(),
            Rule::HonestOutcome,
            "{edition} is never recorded, since every call that sent it was refused",
            "v{seq} has it {to}"
        );
        ensure!(
            is_tainted || !known.was_discarded,
            Rule::SealOrDiscard,
            "{edition} is never recorded, since it was discarded",
            "v{seq} has it {to}"
        );
        ensure!(
            known.newcomer().is_none_or(|asked| {
                (asked.entry.previous, &asked.entry.schema_version, &asked.entry.artefacts)
                    == (entry.previous, &entry.schema_version, &entry.artefacts)
            }),
            Rule::StableIdentity,
            "{edition} is recorded with the predecessor, schema version and artefacts that it was built with",
            "v{seq} has others"
        );
        if *to != Place::Embargoed || known.lost_journal {
            return Ok(());
        }
        // When two calls carried it, a backend that cannot tell whose time holds may keep neither.
        let mut times = known.carriers.iter().map(|id| self.calls[*id].release_at());
        if !(times.any(|at| at == entry.release_at)
            || known.carriers.len() > 1 && entry.release_at.is_none())
        {
            let asked = or_none(standing.clone().next().and_then(Call::release_at));
            let stored = or_none(entry.release_at);
            fail!(
                Rule::NotBeforeDue,
                "the release time of {edition} is {asked}",
                "v{seq} has {stored}"
            );
        }
        if wanted.cause == Cause::Seal {
            let live = Move { to: Place::Live, ..wanted.clone() };
            let is_open = known.carriers.len() == 1
                && standing
                    .clone()
                    .all(|seal| self.early_window(seal).all(|version| !version.embargo));
            if !Guard::EmbargoOff.holds(base, &live) {
                self.raise(Rule::NoStaleRelease);
            }
            ensure!(
                !is_open || !accepts(&self.table, base, moves, live),
                Rule::LegalTransition,
                "{edition} goes live, since embargo is off and nothing stands in its way",
                "v{seq} has it embargoed"
            );
        }
        Ok(())
    }
}
