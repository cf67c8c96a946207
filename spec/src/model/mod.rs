//! The protocol's rules, written naively: a pure step function over the transition table.
//!
//! Nothing here is shared with an implementation, and nothing here is built to be fast.

mod guards;
pub mod recovery;
mod table;

use std::sync::Arc;

pub use guards::{head, may_be_created, siblings};
pub use table::{Cause, Guard, GuardText, Table, Transition};

use crate::document::{Entry, Fields, Kind, Leaf, Lifecycle, State, Tombstone};
use crate::{EditionId, Instant, Place, ProductId, Version};

/// What a manifest says about an edition that has no entry yet.
#[derive(Debug, Clone, PartialEq)]
pub struct Newcomer {
    /// The entry that would be recorded. Its state is ignored.
    pub entry: Entry,
    pub kind: Kind,
    pub lifecycle: Lifecycle,
    pub is_correction: bool,
}

/// A request to move one edition. What follows from it, such as the old head being superseded,
/// is the model's to work out.
#[derive(Debug, Clone, PartialEq)]
pub struct Move {
    pub cause: Cause,
    pub product: ProductId,
    pub edition: EditionId,
    pub to: Place,
    /// Needed to give an entry to an edition that has none.
    pub newcomer: Option<Newcomer>,
    /// For a seal: it began with embargo off and no release time.
    pub began_open: bool,
    /// For a rollback: the head that the caller expects.
    pub if_live: Option<EditionId>,
    /// The clock that release times and windows are compared with.
    pub now: Instant,
}

impl Move {
    /// A move with none of the facts that only some causes need.
    pub fn new(cause: Cause, product: &ProductId, edition: EditionId, to: Place) -> Self {
        let (product, now) = (product.clone(), Instant::default());
        Self { cause, product, edition, to, newcomer: None, began_open: false, if_live: None, now }
    }

    /// The entry that is moved, or that would be recorded.
    fn subject<'a>(&'a self, base: &'a Version) -> Option<&'a Entry> {
        let new = self.newcomer.as_ref().map(|newcomer| &newcomer.entry);
        base.entry(&self.product, self.edition).or(new)
    }
}

/// Why the model refuses a move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objection {
    /// The table has no such row.
    NoRow { from: Place, to: Place },
    /// The row's guard does not hold.
    Guard(Guard),
}

/// The result of a batch of moves.
#[derive(Debug, Clone)]
pub struct Step {
    /// The base with every accepted move made. Its header is the base's.
    pub next: Version,
    /// For each move, in order, why it was refused.
    pub objections: Vec<Option<Objection>>,
}

impl Table {
    /// Makes every move that the table allows on `base`, and says why it refuses the others.
    pub fn step(&self, base: &Version, moves: &[Move]) -> Step {
        let mut objections = vec![None; moves.len()];
        // Each round either refuses another move or is the last.
        loop {
            let mut next = base.clone();
            for (wanted, objection) in moves.iter().zip(&mut objections) {
                if objection.is_none() {
                    *objection = self.make(base, &mut next, wanted).err();
                }
            }
            let unmatched = |kind: Kind| {
                let is_unmatched = |&at: &usize| {
                    let wanted = &moves[at];
                    objections[at].is_none()
                        && next.products.get(&wanted.product).is_some_and(|leaf| leaf.kind == kind)
                        && self.needs_structures(base, wanted)
                        && !guards::structures_live(&next, wanted)
                };
                (0..moves.len()).filter(is_unmatched).collect::<Vec<_>>()
            };
            // Structures go first, since dropping one changes what the data must match.
            let mut dropped = unmatched(Kind::Structure);
            if dropped.is_empty() {
                dropped = unmatched(Kind::Data);
            }
            if dropped.is_empty() {
                return Step { next, objections };
            }
            for at in dropped {
                objections[at] = Some(Objection::Guard(Guard::StructuresLive));
            }
        }
    }

    fn needs_structures(&self, base: &Version, wanted: &Move) -> bool {
        self.row(wanted.cause, base.place(&wanted.product, wanted.edition), wanted.to)
            .is_some_and(|row| row.guards.contains(&Guard::StructuresLive))
    }

    fn make(&self, base: &Version, next: &mut Version, wanted: &Move) -> Result<(), Objection> {
        let mut moves = vec![(wanted.edition, wanted.to)];
        moves.extend(consequences(base, wanted));
        for &(edition, to) in &moves {
            let from = base.place(&wanted.product, edition);
            let row = self.row(wanted.cause, from, to).ok_or(Objection::NoRow { from, to })?;
            if let Some(&guard) =
                row.guards.iter().find(|g| !guards::holds(**g, base, next, wanted))
            {
                return Err(Objection::Guard(guard));
            }
        }
        if wanted.to.state().is_some() && wanted.subject(base).is_none() {
            return Err(Objection::NoRow { from: Place::Unrecorded, to: wanted.to });
        }
        for (edition, to) in moves {
            put(next, wanted, edition, to);
        }
        Ok(())
    }
}

/// The other editions that move when `wanted` does.
fn consequences(base: &Version, wanted: &Move) -> Vec<(EditionId, Place)> {
    let Some(subject) = wanted.subject(base) else { return Vec::new() };
    if wanted.cause == Cause::SupersedePending {
        let siblings = siblings(base, &wanted.product, subject);
        return siblings.map(|sibling| (sibling.edition_id, Place::Withdrawn)).collect();
    }
    let displaced =
        if wanted.cause == Cause::Rollback { Place::Withdrawn } else { Place::Superseded };
    head(base, &wanted.product, &subject.schema_version)
        .filter(|old| wanted.to == Place::Live && old.edition_id != wanted.edition)
        .map(|old| (old.edition_id, displaced))
        .into_iter()
        .collect()
}

fn put(next: &mut Version, wanted: &Move, edition: EditionId, to: Place) {
    let product = &wanted.product;
    match (next.tombstone_index(product, edition), to) {
        (Err(at), Place::Retired) => {
            let tombstone = Tombstone {
                product_id: product.clone(),
                edition_id: edition,
                retired_at: wanted.now,
                unrecorded: false,
                unknown: Fields::new(),
            };
            Arc::make_mut(&mut next.retired).insert(at, tombstone);
        }
        (Ok(_), Place::Retired) | (Err(_), _) => {}
        (Ok(at), _) => drop(Arc::make_mut(&mut next.retired).remove(at)),
    }
    if to == Place::Unrecorded {
        let through = next.retired_through().map_or(edition, |through| through.max(edition));
        next.set_extension("retention", "retired_through", through.to_string().into());
    }
    let old = next.entry(product, edition).cloned();
    if let (Some(new), Some(_)) = (&wanted.newcomer, to.state()) {
        let empty = || Arc::new(Leaf::new(product.clone(), new.kind, new.lifecycle));
        next.products.entry(product.clone()).or_insert_with(empty);
    }
    let Some(leaf) = next.products.get_mut(product).map(Arc::make_mut) else { return };
    leaf.editions.retain(|entry| entry.edition_id != edition);
    let entry = old.or_else(|| wanted.newcomer.as_ref().map(|new| new.entry.clone()));
    if let (Some(mut entry), Some(state)) = (entry, to.state()) {
        entry.state = state;
        entry.release_at = entry.release_at.filter(|_| state == State::Embargoed);
        leaf.editions.push(entry);
        leaf.editions.sort_by_key(|entry| entry.edition_id);
    }
}

/// The move that a rollback means, with its defaults filled in from `seen`.
///
/// `None` if the defaults have no answer there: several heads and nothing to choose between them,
/// or no superseded ancestor.
pub fn resolve_rollback(
    seen: &Version,
    product: &ProductId,
    to: Option<EditionId>,
    if_live: Option<EditionId>,
) -> Option<Move> {
    let entry = |edition| seen.entry(product, edition);
    let if_live = match (if_live, to) {
        (Some(stated), _) => Some(stated),
        (None, Some(to)) => head(seen, product, &entry(to)?.schema_version).map(|e| e.edition_id),
        (None, None) => {
            let mut heads = seen.entries(product).iter().filter(|e| e.state == State::Live);
            let (only, None) = (heads.next()?, heads.next()) else { return None };
            Some(only.edition_id)
        }
    };
    let to = match to {
        Some(to) => to,
        None => {
            let live = entry(if_live?)?;
            std::iter::successors(entry(live.previous?), |ancestor| entry(ancestor.previous?))
                .take(seen.entries(product).len())
                .take_while(|ancestor| ancestor.schema_version == live.schema_version)
                .find(|ancestor| ancestor.state == State::Superseded)?
                .edition_id
        }
    };
    Some(Move { if_live, ..Move::new(Cause::Rollback, product, to, Place::Live) })
}
