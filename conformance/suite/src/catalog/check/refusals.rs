//! Whether a refusal had cause, in some version that was the head during the call.

use stocktake_spec::document::State;
use stocktake_spec::model::{self, Cause, Guard, Move, resolve_rollback};
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::{Code, Outcome, Refusal};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Instant, Place, ProductId, Version};

use super::files::note_of;
use super::history::{Call, History};
use super::manifests::is_reserved;
use super::versions::are_in_order;
use super::{Checked, listed};
use crate::catalog::{CATALOG, Sight};

/// How far a caller's clock may be ahead of the store's, by default.
pub(super) const SKEW_SECONDS: i64 = 5;

/// The rule whose premise a refusal raises.
fn rule_behind(code: Code) -> Option<Rule> {
    Some(match code {
        Code::BadName => Rule::SafeNames,
        Code::WorkingCopyExists => Rule::OneWorkingCopy,
        Code::Discarded => Rule::SealOrDiscard,
        Code::NonFastForward => Rule::FastForward,
        Code::LiveChanged => Rule::ConditionalRollback,
        Code::Sibling => Rule::NoSiblingRelease,
        Code::StructuresFirst => Rule::StructuresFirst,
        Code::Final => Rule::FinalIsFinal,
        Code::TooOld => Rule::NoResurrection,
        _ => return None,
    })
}

/// Whether `code` is right for an edition that has to be in one of the states `needed`.
fn is_out_of_place(version: &Version, name: &EditionRef, needed: &[State], code: Code) -> bool {
    let place = version.place(&name.product, name.edition);
    match code {
        Code::NotFound => place == Place::Unrecorded,
        Code::WrongState => {
            place != Place::Unrecorded && place.state().is_none_or(|s| !needed.contains(&s))
        }
        _ => false,
    }
}

impl History {
    /// Checks the refusal of a whole call, or of one `member` of it.
    pub(super) fn check_cause(
        &self,
        call: &Call,
        member: Option<&EditionRef>,
        refusal: &Refusal,
    ) -> Checked {
        let (actor, Refusal { code, message, .. }) = (&call.actor, refusal);
        rule_behind(*code).into_iter().for_each(|rule| self.raise(rule));
        if matches!(call.operation, Operation::Read | Operation::Fetch { .. }) {
            self.check_public_error(call, refusal)?;
        }
        let subjects =
            member.map_or_else(|| subjects(&call.operation), |member| vec![member.clone()]);
        let has_cause = |version: &Version| {
            self.refuses_call(call, version, *code)
                || subjects.iter().any(|name| self.refuses_edition(call, version, name, *code))
        };
        if self.is_excused(call, *code) {
            return Ok(());
        }
        if !self.window(call).any(has_cause) {
            let rule = match code {
                _ if call.met.bad_hint && matches!(code, Code::Invalid | Code::InventoryLost) => {
                    Rule::HintOnly
                }
                Code::Unsupported => Rule::KeepsUnknown,
                _ if call.is_calm => self.liveness_rule(call),
                _ if call.operation == Operation::Create => Rule::Recovers,
                _ => Rule::HonestOutcome,
            };
            let what =
                member.map_or(format!("{actor}'s call"), |member| member.edition.to_string());
            fail!(
                rule,
                "{what} is not refused as {code}, since nothing gives cause for that",
                "it was: {message}"
            );
        }
        if let (Code::NonFastForward, [name]) = (code, &subjects[..]) {
            self.check_names_both(call, name, refusal)?;
        }
        Ok(())
    }

    /// Whether the state of the world, and not of any version, explains `code`.
    fn is_excused(&self, call: &Call, code: Code) -> bool {
        let (met, operation) = (call.met, &call.operation);
        let is_unmarked =
            self.layout.marker.as_ref().is_some_and(|marker| marker.restore_epoch == 0);
        let met_damage = met.damaged_head
            || met.forged_head
            || self.seen[call.first..].iter().any(|s| s.is_damaged);
        // Files go when their edition is retired, perhaps under a call that is reading them.
        let lost_files = || {
            let since = self.seen[call.first].at_micros;
            !self.tainted.is_empty()
                || self.editions.iter().any(|known| known.retired_at_micros > Some(since))
        };
        match code {
            Code::Unavailable => !call.is_calm && (call.was_faulted || call.was_disturbed),
            Code::Invalid => match operation {
                Operation::Correct { .. } | Operation::Restore { .. } => {
                    self.seen.iter().any(|s| s.is_damaged)
                }
                Operation::Read | Operation::ReadFull => met_damage || met.outage,
                _ => met_damage || met.outage || met.bad_file || lost_files(),
            },
            Code::Unsupported => met.later_major,
            Code::RestorePending => {
                met.forged_head || ((met.outage || met.restoring) && !is_unmarked)
            }
            Code::InventoryLost => met.outage || (met.restoring && self.sight < Sight::Layout),
            Code::CheckFailed => met.bad_file,
            Code::ClockSkew => call.clock_began_at > call.began_at.plus_seconds(SKEW_SECONDS),
            Code::NotFound => {
                met.outage || (met.bad_file && matches!(operation, Operation::Reinstate { .. }))
            }
            _ => false,
        }
    }

    /// Whether `version` gives cause for `code` whichever edition is concerned.
    fn refuses_call(&self, call: &Call, version: &Version, code: Code) -> bool {
        use Operation::*;
        let others = || self.calls.iter().filter(|other| !std::ptr::eq(*other, call));
        match (&call.operation, code) {
            (Create, Code::AlreadyExists) => others().any(|other| other.operation == Create),
            (Begin { product, contents }, Code::BadName) => {
                !model::may_be_created(version, product) || contents.files.iter().any(is_reserved)
            }
            (SetRetention { windows }, Code::BadRequest) => !are_in_order(windows),
            (Begin { product, .. }, Code::WorkingCopyExists) => self.may_be_claimed(call, product),
            (Resume { product }, Code::WorkingCopyExists) => {
                self.may_be_claimed(call, product.as_str())
                    && !self.has_one_granted_claim(call, product)
            }
            (Resume { product }, Code::NotFound) => !self.editions.iter().any(|known| {
                known.name.product == *product
                    && self.is_open(known)
                    && self.was_granted_before(known.name.edition, call)
            }),
            (Seal { editions, .. }, Code::BadRequest) => editions
                .iter()
                .any(|one| editions.iter().filter(|e| e.product == one.product).count() > 1),
            (Seal { editions, .. }, Code::NotFound) => others().any(|other| {
                other.process == call.process
                    && subjects(&other.operation).iter().any(|e| editions.contains(e))
            }),
            (Fetch { product, schema_version }, Code::NotFound) => {
                model::head(version, product, schema_version).is_none()
            }
            (Rollback { product, to, if_live }, _) => {
                self.refuses_rollback(call, version, product, (*to, *if_live), code)
            }
            (
                Correct { acknowledge, .. } | Restore { acknowledge, .. },
                Code::NeedsAcknowledgement,
            ) => !acknowledge,
            (Correct { from_seq, .. } | Restore { from_seq, .. }, Code::NotFound) => {
                let expires = |other: &Call| {
                    matches!(other.operation, Prune { .. } | Restore { .. } | Rebuild { .. })
                };
                let may_have_expired = match self.layout.first_seq() {
                    Some(first_seq) => *from_seq < first_seq,
                    None => others().any(expires),
                };
                may_have_expired
                    || !(1..=version.seq).contains(from_seq)
                    || self.index_of(*from_seq).is_none()
            }
            (Prune { .. }, Code::BadRequest) => version.retention().is_none(),
            (Rebuild { heads }, Code::NotFound) => heads.values().any(|named| !named.is_empty()),
            (Rebuild { heads }, Code::WrongState) => {
                let is_unnamed = |product: &ProductId| !heads.contains_key(product);
                self.seen[1..].iter().any(|seen| !seen.is_deleted)
                    || self.layout.withdrawal_on_record(&self.world).is_some()
                    || self.editions.iter().filter(|known| is_unnamed(&known.name.product)).count()
                        > 1
            }
            _ => false,
        }
    }

    fn was_granted_before(&self, edition: EditionId, call: &Call) -> bool {
        use super::history::Moment::{Began, Ended};
        let before = self
            .moments
            .iter()
            .take_while(|(_, m)| !matches!(m, Began(id) if std::ptr::eq(&self.calls[*id], call)));
        before.into_iter().any(|(_, moment)| {
            matches!(moment, Ended(id) if matches!(self.calls[*id].operation, Operation::Begin { .. })
                && matches!(self.calls[*id].outcome, Some(Outcome::Working { edition: e, .. }) if e == edition))
        })
    }

    /// Whether all that `call` can have found for `product` is a WorkingCopy that is still open.
    fn has_one_granted_claim(&self, call: &Call, product: &ProductId) -> bool {
        let claims: Vec<_> = self.world.inspect(CATALOG, |bucket| {
            let folder = format!("products/{product}/working/");
            bucket.starting_with(&folder).map(|(path, _)| note_of(path, "/working")).collect()
        });
        let is_open = |id| self.known(id).is_some_and(|known| self.is_open(known));
        !call.was_disturbed
            && matches!(claims[..], [Some(only)] if is_open(only) && self.was_granted_before(only, call))
    }

    /// Whether some other `begin` may have held a claim on `product` during `call`.
    fn may_be_claimed(&self, call: &Call, product: &str) -> bool {
        let at_start = &self.seen[call.first].version;
        self.calls.iter().filter(|other| !std::ptr::eq(*other, call)).any(|other| {
            let Operation::Begin { product: name, contents } = &other.operation else {
                return false;
            };
            let lingers = match &other.outcome {
                Some(Outcome::Working { edition, .. }) => {
                    self.known(*edition).is_none_or(|known| {
                        let is_recorded =
                            at_start.place(&known.name.product, *edition) != Place::Unrecorded;
                        !is_recorded
                            && (!known.was_discarded || call.was_disturbed || other.was_disturbed)
                    })
                }
                Some(Outcome::Refused(_)) => {
                    let failed_late = other.met.bad_file || contents.files.iter().any(is_reserved);
                    failed_late || call.was_disturbed || other.was_disturbed
                }
                _ => true,
            };
            name == product && (lingers || other.was_faulted)
        })
    }

    fn refuses_rollback(
        &self,
        call: &Call,
        version: &Version,
        product: &ProductId,
        (to, if_live): (Option<EditionId>, Option<EditionId>),
        code: Code,
    ) -> bool {
        self.window(call).any(|seen| match resolve_rollback(seen, product, to, if_live) {
            None => matches!(code, Code::NotFound | Code::WrongState | Code::BadRequest),
            Some(meant) if code == Code::LiveChanged => {
                !Guard::LiveAsExpected.holds(version, &meant)
            }
            Some(meant) => is_out_of_place(
                version,
                &EditionRef::new(product, meant.edition),
                &[State::Superseded],
                code,
            ),
        })
    }

    /// Whether `version` gives cause to refuse the edition `name` with `code`.
    fn refuses_edition(
        &self,
        call: &Call,
        version: &Version,
        name: &EditionRef,
        code: Code,
    ) -> bool {
        use Operation::*;
        use State::*;
        let (known, place) = (self.known(name.edition), version.place(&name.product, name.edition));
        let is_tainted = self.tainted.contains(&name.product);
        let fails = |guards: &[Guard]| {
            let Some(wanted) =
                known.map(|known| known.moving(Cause::Seal, Place::Embargoed, self.now()))
            else {
                return false;
            };
            let is_unclear = wanted.newcomer.is_none() && place.state().is_none();
            is_unclear || guards.iter().any(|guard| !guard.holds(version, &wanted))
        };
        let recording = || {
            match code {
            Code::Discarded => place == Place::Retired || self.calls.iter().any(|other| {
                matches!(other.operation, Discard { edition, .. } if edition == name.edition)
            }),
            Code::TooOld => fails(&[Guard::IdIsFresh, Guard::YoungEnough]),
            Code::BadName => fails(&[Guard::NameIsSafe]),
            Code::Final => fails(&[Guard::SameTraits, Guard::SuccessorAllowed]),
            Code::NonFastForward => fails(&[Guard::BuiltOnHead]),
            Code::CheckFailed => is_tainted,
            _ => false,
        }
        };
        let releasing = || match code {
            Code::NonFastForward => fails(&[Guard::BuiltOnHead]),
            Code::Sibling => fails(&[Guard::NoSibling]),
            Code::StructuresFirst => fails(&[Guard::StructuresLive]),
            _ => is_out_of_place(version, name, &[Embargoed], code),
        };
        let other_time = |given: Option<Instant>| {
            let times =
                known.into_iter().flat_map(|k| &k.carriers).map(|id| self.calls[*id].release_at());
            let recorded = version.entry(&name.product, name.edition).map(|entry| entry.release_at);
            code == Code::AlreadyExists && times.chain(recorded).any(|time| time != given)
        };
        let is_open = known.is_some_and(|known| known.was_granted && !known.is_closing);
        let is_stored =
            || !call.was_disturbed && known.is_some_and(|known| self.has_manifest(known));
        match &call.operation {
            Seal { .. } | Repair { .. } => recording(),
            Register { release_at, .. } | Upload { release_at, .. } => {
                recording() || other_time(*release_at)
            }
            Release { .. } | ReleaseDue => releasing(),
            ReleaseJob => recording() || releasing(),
            Cancel { .. } => is_out_of_place(version, name, &[Embargoed], code),
            SupersedePending { .. } => {
                is_out_of_place(version, name, &[Embargoed], code)
                    || code == Code::WrongState && fails(&[Guard::HasSibling])
            }
            Withdraw { .. } => is_out_of_place(version, name, &[Live, Superseded], code),
            Discard { .. } => match code {
                Code::NotFound => place == Place::Unrecorded && !is_open && !is_stored(),
                _ => code == Code::WrongState && place != Place::Unrecorded,
            },
            Expunge { editions, .. } => match code {
                Code::NotFound => place == Place::Unrecorded && !is_stored(),
                Code::SharedFiles => self.shares_files(version, name, editions),
                _ => code == Code::WrongState && place == Place::Live,
            },
            Reinstate { .. } => match code {
                Code::NotFound | Code::Invalid => is_tainted || place.state().is_none(),
                Code::WrongState => place.state().is_some_and(|state| state != Withdrawn),
                _ => recording(),
            },
            _ => false,
        }
    }

    /// Whether an edition that would stay may have inherited a file from `name`.
    fn shares_files(&self, version: &Version, name: &EditionRef, going: &[EditionId]) -> bool {
        let parent = |id: &EditionId| {
            let known = self.known(*id)?;
            known
                .previous
                .filter(|_| !known.is_complete || known.contents.as_ref().is_none_or(|c| c.inherit))
        };
        let mut staying =
            version.entries(&name.product).iter().filter(|e| !going.contains(&e.edition_id));
        staying.any(|entry| {
            std::iter::successors(parent(&entry.edition_id), parent).any(|id| id == name.edition)
        })
    }

    fn check_names_both(&self, call: &Call, name: &EditionRef, refusal: &Refusal) -> Checked {
        let wanted = self
            .known(name.edition)
            .map(|known| known.moving(Cause::Seal, Place::Embargoed, self.now()));
        let Some(wanted @ Move { newcomer: Some(new), .. }) = &wanted else { return Ok(()) };
        let involved = |version: &Version| -> Vec<_> {
            let head = model::head(version, &name.product, &new.entry.schema_version);
            new.entry.previous.into_iter().chain(head.map(|head| head.edition_id)).collect()
        };
        let mut pairs =
            self.window(call).filter(|v| !Guard::BuiltOnHead.holds(v, wanted)).map(involved);
        let Some(first) = pairs.clone().next() else { return Ok(()) };
        let (edition, both, named) = (name.edition, listed(first), listed(&refusal.editions));
        ensure!(
            pairs.any(|pair| pair.iter().all(|id| refusal.editions.contains(id))),
            Rule::FastForward,
            "the refusal of {edition} names {both}",
            "it names {named}"
        );
        Ok(())
    }
}

/// The editions that an operation names.
fn subjects(operation: &Operation) -> Vec<EditionRef> {
    use Operation::*;
    match operation {
        Seal { editions, .. } | Release { editions } => editions.clone(),
        Register { sealed, .. } | Upload { sealed, .. } => {
            vec![EditionRef::new(&sealed.product, sealed.edition)]
        }
        Discard { product, edition }
        | Withdraw { product, edition }
        | Cancel { product, edition }
        | Reinstate { product, edition }
        | SupersedePending { product, by: edition } => vec![EditionRef::new(product, *edition)],
        Expunge { product, editions } => {
            editions.iter().map(|id| EditionRef::new(product, *id)).collect()
        }
        _ => Vec::new(),
    }
}
