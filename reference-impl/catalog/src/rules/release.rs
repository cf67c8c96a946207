//! Making embargoed editions live.

use std::collections::HashMap;

use stocktake_spec::document::{Entry, Kind, State};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, ProductId, Version};

use super::record::check_fast_forward;
use super::{Draft, expect_state, head_at};
use crate::error::refusal;

/// For each artefact that a structure product holds whole: that product, and the fingerprints of
/// its live editions. An embargoed edition makes a home too, but matches nothing.
type Homes<'a> = HashMap<&'a str, (&'a ProductId, Vec<&'a str>)>;

fn homes(version: &Version) -> Homes<'_> {
    let mut homes = Homes::new();
    for leaf in version.products.values().filter(|leaf| leaf.kind == Kind::Structure) {
        for entry in &leaf.editions {
            let counts = matches!(entry.state, State::Live | State::Embargoed);
            for (urn, held) in entry.artefacts.iter().filter(|_| counts).flat_map(|all| all.iter())
            {
                if held.partial_of.is_none() {
                    let (_, live) = homes.entry(urn).or_insert((&leaf.product_id, Vec::new()));
                    live.extend((entry.state == State::Live).then_some(&*held.fingerprint));
                }
            }
        }
    }
    homes
}

/// Which of `names` hold an artefact that its home does not have live in `version`, and why.
pub(crate) fn unmatched_among(version: &Version, names: &[&EditionRef]) -> Vec<Option<Refusal>> {
    let mut index = None;
    let unmatched = |name: &&EditionRef| {
        let EditionRef { product, edition } = name;
        let artefacts = version.entry(product, *edition)?.artefacts.as_ref()?;
        let homes = index.get_or_insert_with(|| homes(version));
        artefacts.iter().find_map(|(urn, used)| {
            let (home, live) = homes.get(&**urn)?;
            let matches = |whole: &&str| {
                **whole == used.fingerprint || Some(*whole) == used.partial_of.as_deref()
            };
            (!live.iter().any(matches)).then(|| {
                let message = format!(
                    "edition {edition} of {product} uses a version of {urn} that is not live in \
                     {home}. Release the matching edition of {home} with it or before it."
                );
                refusal(Code::StructuresFirst, &[*edition], message)
            })
        })
    };
    names.iter().map(unmatched).collect()
}

impl Draft {
    /// The other embargoed editions built on the same edition at the same schema version.
    pub fn siblings(&self, product: &ProductId, of: &Entry) -> Vec<EditionId> {
        let is_sibling = |other: &&Entry| {
            other.state == State::Embargoed
                && other.edition_id != of.edition_id
                && other.previous == of.previous
                && other.schema_version == of.schema_version
        };
        self.so_far().entries(product).iter().filter(is_sibling).map(|e| e.edition_id).collect()
    }

    fn check_release(&self, name: &EditionRef) -> Result<(), Refusal> {
        let EditionRef { product, edition } = name;
        let entry = expect_state(self.so_far(), name, &[State::Embargoed])?;
        check_fast_forward(&self.base, name, &entry.schema_version, entry.previous)?;
        let mut named = self.siblings(product, entry);
        let Some(sibling) = named.first() else { return Ok(()) };
        let message = format!(
            "editions {edition} and {sibling} of {product} are both embargoed and built on the \
             same edition. Keep one with `refcat admin supersede-pending`, or cancel the other."
        );
        named.insert(0, *edition);
        Err(refusal(Code::Sibling, &named, message))
    }

    fn make_live(&mut self, name: &EditionRef) -> Result<(), Refusal> {
        let entry = expect_state(self.so_far(), name, &[State::Embargoed])?;
        let schema = &entry.schema_version;
        let head = head_at(self.so_far(), &name.product, schema);
        // Two members built on different old heads can both claim a new schema version.
        if head != head_at(&self.base, &name.product, schema) {
            check_fast_forward(self.so_far(), name, schema, entry.previous)?;
        }
        if let Some(head) = head {
            self.set_state(&name.product, head, State::Superseded);
        }
        self.set_state(&name.product, name.edition, State::Live);
        Ok(())
    }

    /// Makes live as many of `names`, which are distinct, as the rules allow together.
    pub fn release(&mut self, names: &[&EditionRef]) -> Vec<Result<(), Refusal>> {
        let mut results: Vec<_> = names.iter().map(|name| self.check_release(name)).collect();
        let has_artefacts = |name: &&EditionRef| {
            self.so_far().entry(&name.product, name.edition).is_some_and(|e| e.artefacts.is_some())
        };
        let start = names.iter().any(has_artefacts).then(|| self.clone());
        // Each round refuses at least one more member, or is the last.
        loop {
            for (name, result) in names.iter().zip(&mut results).filter(|(_, r)| r.is_ok()) {
                *result = self.make_live(name);
            }
            let Some(start) = &start else { return results };
            let next = self.so_far();
            let mut unmatched: Vec<_> = (unmatched_among(next, names).into_iter().enumerate())
                .filter_map(|(at, refusal)| Some((at, refusal.filter(|_| results[at].is_ok())?)))
                .collect();
            // Structures are dropped first, since that changes what the data must match.
            let is_structure =
                |at: usize| next.products[&names[at].product].kind == Kind::Structure;
            if unmatched.iter().any(|(at, _)| is_structure(*at)) {
                unmatched.retain(|(at, _)| is_structure(*at));
            }
            if unmatched.is_empty() {
                return results;
            }
            for (at, refusal) in unmatched {
                results[at] = Err(refusal);
            }
            self.clone_from(start);
        }
    }
}
