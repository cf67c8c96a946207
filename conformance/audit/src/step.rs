//! The difference between two versions, in pieces small enough to check one product at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::EitherOrBoth::Both;
use itertools::Itertools;
use stocktake_spec::document::{FormatVersion, Leaf, Tombstone};
use stocktake_spec::{ProductId, Version};

pub(crate) struct Step {
    /// That of the new version, and so of its writer.
    pub format: FormatVersion,
    /// How many leaves were read for it.
    pub leaves: u64,
    /// The version before, with only the products that have changed or gone.
    pub before: Version,
    /// The products whose leaves have changed, come or gone.
    pub changed: BTreeSet<ProductId>,
    /// The products whose leaves could not be used, on one side or the other.
    pub unread: BTreeSet<ProductId>,
}

impl Step {
    /// For two whole versions, which mostly share the leaves that are the same.
    pub fn between(old: &Version, new: &Version) -> Self {
        let mut before = Version {
            products: BTreeMap::new(),
            retired: old.retired.clone(),
            extensions: old.extensions.clone(),
            event: old.event.clone(),
            ..*old
        };
        let (mut changed, mut leaves) = (BTreeSet::new(), 0);
        for pair in old.products.iter().merge_join_by(&new.products, |a, b| a.0.cmp(b.0)) {
            if matches!(pair, Both((_, was), (_, is)) if Arc::ptr_eq(was, is) || was == is) {
                continue;
            }
            leaves += u64::from(pair.has_right());
            before
                .products
                .extend(pair.clone().left().map(|(id, leaf)| (id.clone(), leaf.clone())));
            changed.insert(pair.into_left().0.clone());
        }
        Self { format: FormatVersion::INVENTORY, leaves, before, changed, unread: BTreeSet::new() }
    }

    /// The products whose leaves or tombstones differ in `after`.
    pub fn touched<'a>(&'a self, after: &'a Version) -> BTreeSet<&'a ProductId> {
        let mut products = BTreeSet::new();
        if !Arc::ptr_eq(&self.before.retired, &after.retired) {
            products
                .extend(self.before.retired.iter().chain(&*after.retired).map(|t| &t.product_id));
            products.retain(|product| buried(&self.before, product) != buried(after, product));
        }
        products.extend(&self.changed);
        products
    }
}

fn buried<'a>(version: &'a Version, product: &ProductId) -> &'a [Tombstone] {
    let from = &version.retired[version.retired.partition_point(|t| t.product_id < *product)..];
    &from[..from.partition_point(|t| t.product_id == *product)]
}

/// A version with one product. The model copies what it is given, so it is given little.
pub(crate) fn narrowed(
    version: &Version,
    product: &ProductId,
    leaf: Option<&Arc<Leaf>>,
) -> Version {
    Version {
        products: leaf.map(|leaf| (product.clone(), leaf.clone())).into_iter().collect(),
        retired: Arc::new(buried(version, product).to_vec()),
        extensions: version.extensions.clone(),
        event: version.event.clone(),
        ..*version
    }
}
