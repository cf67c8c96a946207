//! Granting and discarding WorkingCopies.

use stocktake_spec::model::{Cause, Guard, may_be_created};
use stocktake_spec::operation::{Contents, EditionRef, Operation};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Place, ProductId};

use super::history::{Call, CallId, History, Known};
use super::transitions::heads;
use super::{Checked, or_none};

impl History {
    pub(super) fn on_working(
        &mut self,
        id: CallId,
        edition: EditionId,
        previous: Option<EditionId>,
    ) -> Checked {
        let (product, contents) = match &self.calls[id].operation {
            Operation::Begin { product, contents } => (product.as_str(), Some(contents.clone())),
            Operation::Resume { product } => (product.as_str(), None),
            _ => return Ok(()),
        };
        let is_safe =
            contents.is_none() || self.window(&self.calls[id]).any(|v| may_be_created(v, product));
        let Some(product) = product.parse::<ProductId>().ok().filter(|_| is_safe) else {
            fail!(
                Rule::SafeNames,
                "no product is begun as {product:?}",
                "a WorkingCopy was granted"
            );
        };
        let is_begin = contents.is_some();
        if self.known(edition).is_none() {
            let contents = contents.clone().or_else(|| self.contents_begun(&product));
            let mut known = Known::new(EditionRef::new(&product, edition), previous, contents);
            // A refusal may have named it to another sealer, who is discarding it already.
            let discards = |call: &Call| matches!(call.operation, Operation::Discard { edition: e, .. } if e == edition);
            known.is_closing = self.calls.iter().any(discards);
            known.was_discarded =
                self.calls.iter().any(|call| discards(call) && call.outcome == Some(Outcome::Done));
            self.editions.push(known);
        }
        let Some(known) = self.known_mut(edition) else { return Ok(()) };
        if known.previous != previous
            || known.name.product != product
            || (is_begin && known.was_granted)
        {
            fail!(
                Rule::StableIdentity,
                "{edition} names one edition, built on one predecessor",
                "it names another now"
            );
        }
        if !is_begin {
            return Ok(());
        }
        (known.contents, known.was_granted, known.is_complete) =
            (contents, true, !known.is_closing);
        let (call, Some(known)) = (&self.calls[id], self.known(edition)) else { return Ok(()) };
        let wanted = known.moving(Cause::Seal, Place::Embargoed, self.now());
        if !self.window(call).any(|version| Guard::BuiltOnHead.holds(version, &wanted)) {
            let (head, previous) = (heads(self.head(), &product), or_none(previous));
            fail!(
                Rule::FastForward,
                "{edition} is built on the head, {head}",
                "its predecessor is {previous}"
            );
        }
        let is_rival =
            |other: &&Known| other.name.product == product && other.name.edition != edition;
        let rival = self.editions.iter().filter(is_rival).find(|other| self.is_open(other));
        match rival.map(|other| other.name.edition).filter(|_| !known.is_closing) {
            Some(other) => fail!(
                Rule::OneWorkingCopy,
                "{product} gets no second WorkingCopy while {other} is open",
                "{edition} was granted"
            ),
            None => Ok(()),
        }
    }

    /// Whether an edition is certainly still a WorkingCopy.
    pub(super) fn is_open(&self, known: &Known) -> bool {
        known.was_granted && !known.is_closing && !self.is_settled(&known.name)
    }

    /// What a WorkingCopy that no `begin` has returned must hold, if only one thing fits.
    fn contents_begun(&self, product: &ProductId) -> Option<Contents> {
        let mut candidates =
            self.calls.iter().filter_map(|call| match (&call.operation, &call.outcome) {
                (_, Some(Outcome::Working { .. })) => None,
                (Operation::Begin { product: name, contents }, _) if name == product.as_str() => {
                    Some(contents)
                }
                _ => None,
            });
        let bare = |contents: &Contents| Contents {
            files: Vec::new(),
            inherit: false,
            ..contents.clone()
        };
        let first = bare(candidates.next()?);
        candidates.all(|other| bare(other) == first).then_some(first)
    }

    pub(super) fn on_discarded(&mut self, edition: EditionId) -> Checked {
        let Some(known) = self.known(edition) else { return Ok(()) };
        if !known.carriers.is_empty() {
            self.raise(Rule::SealOrDiscard);
        }
        let place = self.head().place(&known.name.product, edition);
        // Once a tombstone has expired, nothing shows that the edition was ever recorded.
        let is_excused = self.tainted.contains(&known.name.product)
            || Some(edition) <= self.head().retired_through();
        ensure!(
            !known.was_carried || is_excused,
            Rule::SealOrDiscard,
            "the discard of {edition} is refused, since it was recorded",
            "it succeeded, and {edition} is {place}"
        );
        self.known_mut(edition).into_iter().for_each(|known| known.was_discarded = true);
        Ok(())
    }
}
