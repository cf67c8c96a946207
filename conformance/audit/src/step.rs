//! The difference between two versions, in pieces small enough to check one product at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use stocktake_spec::document::{Leaf, Root, Tombstone};
use stocktake_spec::{ProductId, Version};

pub(crate) struct Step {
    /// The new root, with only the products whose leaves have changed.
    pub root: Root,
    /// The version before, with only the products that have changed or gone.
    pub before: Version,
    /// The products whose leaves have changed, come or gone.
    pub changed: BTreeSet<ProductId>,
    /// The products whose leaves could not be used, on one side or the other.
    pub unread: BTreeSet<ProductId>,
}

impl Step {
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
