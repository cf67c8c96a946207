//! One version of the Inventory as plain entries, whatever log stores it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::{Entry, Event, Extensions, Leaf, State, Tombstone, words};
use crate::{EditionId, Instant, ProductId};

/// The whole Inventory at one seq. The default value, at seq 0, is the empty catalog.
///
/// Cloning is cheap: versions share the leaves that they have in common.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub seq: u64,
    #[serde(default)]
    pub previous_inventory: Option<u64>,
    #[serde(default)]
    pub restore_epoch: u64,
    pub created_at: Instant,
    pub embargo: bool,
    pub event: Event,
    pub products: BTreeMap<ProductId, Arc<Leaf>>,
    /// Sorted by product, then edition.
    #[serde(default)]
    pub retired: Arc<Vec<Tombstone>>,
    #[serde(default)]
    pub extensions: Arc<Extensions>,
}

words! {
    /// Where an edition stands in a version: a state, or one of the two places outside a leaf.
    Place {
        /// Neither an entry nor a tombstone.
        Unrecorded = "unrecorded",
        Embargoed = "embargoed",
        Live = "live",
        Superseded = "superseded",
        Withdrawn = "withdrawn",
        /// A tombstone.
        Retired = "retired",
    }
}

impl Place {
    /// The stored state, for the places that have one.
    pub fn state(self) -> Option<State> {
        State::ALL.iter().copied().find(|state| Self::from(*state) == self)
    }
}

impl From<State> for Place {
    fn from(state: State) -> Self {
        match state {
            State::Embargoed => Self::Embargoed,
            State::Live => Self::Live,
            State::Superseded => Self::Superseded,
            State::Withdrawn => Self::Withdrawn,
        }
    }
}

/// An edition whose place differs between two versions.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    pub product: ProductId,
    pub edition: EditionId,
    pub from: Place,
    pub to: Place,
}

/// The retention windows, in seconds, as `extensions.retention.windows` stores them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// How long backups are kept.
    pub backup_seconds: u64,
    /// From an edition's retirement to the deletion of its files.
    pub data_seconds: u64,
    /// From being superseded or withdrawn to retirement.
    pub superseded_seconds: u64,
    /// From retirement to the end of the tombstone.
    pub tombstone_seconds: u64,
    /// From a version being replaced to its deletion.
    pub inventory_seconds: u64,
    /// The longest poll interval of any reader, plus its time to fetch.
    pub poll_seconds: u64,
    /// This many of the newest versions are kept whatever their age.
    pub keep_versions: u64,
}

impl Version {
    /// A product's entries; none if the product is unknown.
    pub fn entries(&self, product: &ProductId) -> &[Entry] {
        self.products.get(product).map_or(&[], |leaf| &leaf.editions)
    }

    /// Every entry with its product, in stored order.
    pub fn all_entries(&self) -> impl Iterator<Item = (&ProductId, &Entry)> {
        self.products.iter().flat_map(|(id, leaf)| leaf.editions.iter().map(move |e| (id, e)))
    }

    /// An edition's entry.
    pub fn entry(&self, product: &ProductId, edition: EditionId) -> Option<&Entry> {
        self.products.get(product)?.entry(edition)
    }

    /// Where an edition's tombstone is in `retired`, or where it would go.
    pub fn tombstone_index(&self, product: &ProductId, edition: EditionId) -> Result<usize, usize> {
        self.retired.binary_search_by(|t| (&t.product_id, t.edition_id).cmp(&(product, edition)))
    }

    /// An edition's tombstone.
    pub fn tombstone(&self, product: &ProductId, edition: EditionId) -> Option<&Tombstone> {
        self.tombstone_index(product, edition).ok().map(|at| &self.retired[at])
    }

    /// Where an edition stands.
    pub fn place(&self, product: &ProductId, edition: EditionId) -> Place {
        match self.entry(product, edition) {
            Some(entry) => entry.state.into(),
            None if self.tombstone(product, edition).is_some() => Place::Retired,
            None => Place::Unrecorded,
        }
    }

    /// One field of one `extensions` section.
    pub fn extension(&self, section: &str, field: &str) -> Option<&Value> {
        self.extensions.get(section)?.get(field)
    }

    /// Sets one field of one `extensions` section, leaving all others as they are.
    pub fn set_extension(&mut self, section: &str, field: &str, value: Value) {
        let section = Arc::make_mut(&mut self.extensions).entry(section).or_insert(Value::Null);
        if !section.is_object() {
            *section = Value::Object(Extensions::new());
        }
        section[field] = value;
    }

    /// The greatest edition id of any expired tombstone.
    pub fn retired_through(&self) -> Option<EditionId> {
        self.extension("retention", "retired_through")?.as_str()?.parse().ok()
    }

    /// The retention windows, if they are configured.
    pub fn retention(&self) -> Option<Retention> {
        Retention::deserialize(self.extension("retention", "windows")?).ok()
    }

    /// The editions whose place in `next` is not their place here, by product and id.
    pub fn changes_to(&self, next: &Self) -> Vec<Change> {
        let mut touched = Vec::new();
        for (one, other) in [(self, next), (next, self)] {
            for (product, leaf) in &one.products {
                if !other.products.get(product).is_some_and(|same| Arc::ptr_eq(leaf, same)) {
                    touched.extend(leaf.editions.iter().map(|entry| (product, entry.edition_id)));
                }
            }
            if !Arc::ptr_eq(&one.retired, &other.retired) {
                touched.extend(one.retired.iter().map(|t| (&t.product_id, t.edition_id)));
            }
        }
        touched.sort_unstable();
        touched.dedup();
        let changed = |(product, edition): (&ProductId, EditionId)| {
            let (from, to) = (self.place(product, edition), next.place(product, edition));
            (from != to).then(|| Change { product: product.clone(), edition, from, to })
        };
        touched.into_iter().filter_map(changed).collect()
    }
}
