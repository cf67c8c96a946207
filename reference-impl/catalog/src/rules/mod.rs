//! The transition rules: which changes to a version are allowed. Nothing here does I/O.

mod record;
mod release;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use record::{Candidate, Intent};
pub(crate) use release::unmatched_among;
use serde_json::Value;
use stocktake_spec::document::{Entry, Fields, State, Tombstone};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, Place, ProductId, SchemaVersion, Version};

use crate::error::refusal;

/// The version being made from a base. Rules read the base, so that no member of a batch can
/// build on another.
#[derive(Clone)]
pub(crate) struct Draft {
    pub base: Arc<Version>,
    pub now: Instant,
    /// Copied from the base at the first change.
    next: Option<Version>,
    /// Tombstones are merged in at the end, so that a large batch sorts them once.
    retired: Vec<Tombstone>,
    /// Every product's id in lower case, once a second new product has had to be checked.
    lowered: Option<HashSet<String>>,
}

impl Draft {
    pub fn new(base: Arc<Version>, now: Instant) -> Self {
        Self { base, now, next: None, retired: Vec::new(), lowered: None }
    }

    /// The entries as they stand so far.
    pub fn so_far(&self) -> &Version {
        self.next.as_ref().unwrap_or(&self.base)
    }

    /// The version to change. Asking for it means that a version will be written.
    pub fn next(&mut self) -> &mut Version {
        self.next.get_or_insert_with(|| Version::clone(&self.base))
    }

    /// The finished version, or `None` if nothing changed.
    pub fn finish(self) -> Option<Version> {
        let mut next = self.next?;
        if !self.retired.is_empty() {
            let retired = Arc::make_mut(&mut next.retired);
            retired.extend(self.retired);
            retired
                .sort_by(|a, b| (&a.product_id, a.edition_id).cmp(&(&b.product_id, b.edition_id)));
            retired.dedup_by(|a, b| (&a.product_id, a.edition_id) == (&b.product_id, b.edition_id));
        }
        Some(next)
    }

    pub fn set_extension(&mut self, section: &str, field: &str, value: Value) {
        self.next().set_extension(section, field, value);
    }

    pub fn entries_mut(&mut self, product: &ProductId) -> Option<&mut Vec<Entry>> {
        self.next().products.get_mut(product).map(|leaf| &mut Arc::make_mut(leaf).editions)
    }

    pub fn set_state(&mut self, product: &ProductId, edition: EditionId, state: State) {
        let now = self.now;
        let entries = self.entries_mut(product).into_iter().flatten();
        for entry in entries.filter(|entry| entry.edition_id == edition) {
            (entry.state, entry.state_changed_at, entry.release_at) = (state, now, None);
        }
    }

    /// Replaces an edition's entry, if it has one, with a tombstone.
    pub fn retire(&mut self, name: &EditionRef) {
        let has_entry = self.so_far().entry(&name.product, name.edition).is_some();
        let unrecorded = !has_entry && !is_forgotten(&self.base, name);
        self.retire_as(Tombstone {
            product_id: name.product.clone(),
            edition_id: name.edition,
            retired_at: self.now,
            unrecorded,
            unknown: Fields::new(),
        });
    }

    pub fn retire_as(&mut self, tombstone: Tombstone) {
        let (product, edition) = (&tombstone.product_id, tombstone.edition_id);
        if self.next().entry(product, edition).is_some()
            && let Some(entries) = self.entries_mut(product)
        {
            entries.retain(|entry| entry.edition_id != edition);
        }
        self.retired.push(tombstone);
    }

    /// Moves an edition to `to`, provided that it stands in one of the states `from`.
    pub fn shift(&mut self, name: &EditionRef, from: &[State], to: State) -> Result<(), Refusal> {
        expect_state(&self.base, name, from)?;
        self.set_state(&name.product, name.edition, to);
        Ok(())
    }
}

/// Whether an edition has neither entry nor tombstone, but may once have had both.
pub(crate) fn is_forgotten(version: &Version, name: &EditionRef) -> bool {
    version.place(&name.product, name.edition) == Place::Unrecorded
        && version.retired_through().is_some_and(|through| name.edition <= through)
}

/// Whether the Inventory has had its last word on recording an edition.
pub(crate) fn is_settled(version: &Version, name: &EditionRef) -> bool {
    version.place(&name.product, name.edition) != Place::Unrecorded || is_forgotten(version, name)
}

pub(crate) fn heads<'a>(
    version: &'a Version,
    product: &ProductId,
) -> impl Iterator<Item = &'a Entry> + use<'a> {
    version.entries(product).iter().filter(|entry| entry.state == State::Live)
}

pub(crate) fn head_at(
    version: &Version,
    product: &ProductId,
    schema: &SchemaVersion,
) -> Option<EditionId> {
    heads(version, product).find(|head| head.schema_version == *schema).map(|head| head.edition_id)
}

pub(crate) fn entry_of<'a>(version: &'a Version, name: &EditionRef) -> Result<&'a Entry, Refusal> {
    let EditionRef { product, edition } = name;
    version.entry(product, *edition).ok_or_else(|| match version.tombstone(product, *edition) {
        Some(_) => {
            let message = format!(
                "edition {edition} of {product} is retired. Only `refcat admin reinstate` brings \
                 it back."
            );
            refusal(Code::WrongState, &[*edition], message)
        }
        None => {
            let message = format!(
                "{product} has no recorded edition {edition}. `refcat admin editions` lists those \
                 it has."
            );
            refusal(Code::NotFound, &[*edition], message)
        }
    })
}

pub(crate) fn expect_state<'a>(
    version: &'a Version,
    name: &EditionRef,
    allowed: &[State],
) -> Result<&'a Entry, Refusal> {
    let entry = entry_of(version, name)?;
    if allowed.contains(&entry.state) {
        return Ok(entry);
    }
    let next_step = match entry.state {
        State::Embargoed => "`refcat admin release` or `cancel` settles it",
        State::Live => "`refcat admin rollback` or `withdraw` takes it down",
        State::Superseded => "`refcat admin rollback` makes it live, and `withdraw` ends it",
        State::Withdrawn => "Only `refcat admin reinstate` brings it back",
    };
    let allowed: Vec<_> = allowed.iter().map(|state| state.as_str()).collect();
    let (EditionRef { product, edition }, state, allowed) =
        (name, entry.state, allowed.join(" or "));
    let message = format!("edition {edition} of {product} is {state}, not {allowed}. {next_step}.");
    Err(refusal(Code::WrongState, &[*edition], message))
}
