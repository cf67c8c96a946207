//! Turns each root into a version, reading only the leaves that differ from the one before.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use stocktake_spec::document::{Document, Leaf, LeafRef, Root};
use stocktake_spec::rules::Rule;
use stocktake_spec::{ProductId, Sha256, Version};
use stocktake_suite::catalog::check::root_path;

use crate::documents;
use crate::report::{Findings, Site};
use crate::root_text::RootText;
use crate::source::Source;
use crate::step::Step;

pub(crate) struct Walk<'a> {
    source: &'a Source,
    findings: &'a Findings,
    /// The last version whose root could be decoded, without the products in `unread`.
    pub version: Version,
    /// Its products whose leaves could not be used.
    pub unread: BTreeSet<ProductId>,
    text: Option<RootText>,
    /// Leaves that are sound, but not in the prescribed bytes.
    pub reformatted: AtomicU64,
}

impl<'a> Walk<'a> {
    pub fn new(source: &'a Source, findings: &'a Findings) -> Self {
        let (version, unread, reformatted) = Default::default();
        Self { source, findings, version, unread, text: None, reformatted }
    }

    /// Moves to the root at `seq`, unless it cannot be decoded. The root that it gives has only the
    /// products whose leaves have changed.
    pub fn advance(&mut self, seq: u64, text: Result<RootText, Vec<u8>>) -> Option<(Root, Step)> {
        let path = root_path(seq);
        let site = self.findings.at(Some(seq), &path);
        let text = text.map_err(|bytes| documents::decoded::<Root>(&bytes, site)).ok()?;
        let difference = text.since(self.text.as_ref());
        let Ok(root) = Root::decode(difference.root.as_bytes()) else {
            // For a message whose line and column are those of the stored text.
            documents::decoded::<Root>(text.bytes(), site);
            return None;
        };
        documents::hold_to_schema("root", difference.root.as_bytes(), site);

        let read = |(product, named)| (product, self.leaf(seq, product, named, site));
        let leaves: Vec<_> = root.products.par_iter().map(read).collect();
        let mut all = std::mem::take(&mut self.version.products);
        let mut before = self.version.clone();
        let dropped = difference.dropped.iter().filter_map(|name| name.parse().ok());
        let changed: BTreeSet<ProductId> = dropped.chain(root.products.keys().cloned()).collect();
        let mut unread = self.unread.clone();
        for product in &changed {
            before.products.extend(all.remove_entry(product));
            self.unread.remove(product);
        }
        for (product, leaf) in leaves {
            if let Some(leaf) = leaf {
                all.insert(product.clone(), Arc::new(leaf));
            } else {
                self.unread.insert(product.clone());
                unread.insert(product.clone());
            }
        }
        if all.len() + self.unread.len() != text.product_count() {
            site.broke(Rule::ValidDocuments, "it names a product twice");
        }
        let mut retired = before.retired.clone();
        if !difference.has_same_tombstones {
            let mut stored = Vec::clone(&root.retired);
            if !stored
                .is_sorted_by(|a, b| (&a.product_id, a.edition_id) < (&b.product_id, b.edition_id))
            {
                site.broke(
                    Rule::ValidDocuments,
                    "its tombstones are not sorted, or one is repeated",
                );
                stored.sort_by_key(|t| (t.product_id.clone(), t.edition_id));
            }
            retired = Arc::new(stored);
        }
        self.version = Version {
            seq,
            previous_inventory: root.previous_inventory,
            restore_epoch: root.restore_epoch,
            created_at: root.created_at,
            embargo: root.embargo,
            event: root.event.clone(),
            products: all,
            retired,
            extensions: root.extensions.clone(),
        };
        self.text = Some(text);
        let (format, leaves) = (root.format_version, root.products.len() as u64);
        Some((root, Step { format, leaves, before, changed, unread }))
    }

    fn leaf(&self, seq: u64, product: &ProductId, named: &LeafRef, root: Site) -> Option<Leaf> {
        let path = named.leaf.to_string();
        let site = self.findings.at(Some(seq), &path);
        if named.leaf.0 != named.leaf_sha256 {
            let message = format!("the leaf and leaf_sha256 of {product} disagree");
            root.broke(Rule::ValidDocuments, message);
            return None;
        }
        let Some(bytes) = site.read(self.source.document(&path))? else {
            site.broke(Rule::WriteOrder, format!("the leaf of {product} is missing"));
            return None;
        };
        let found = Sha256::of(&bytes);
        if found != named.leaf_sha256 {
            let message = format!("the leaf of {product} has changed: its hash is now {found}");
            site.broke(Rule::ValidDocuments, message);
            return None;
        }
        let mut leaf: Leaf = documents::checked("leaf", &bytes, site)?;
        if leaf.product_id != *product {
            let message = format!("it is the leaf of {}, not of {product}", leaf.product_id);
            site.broke(Rule::ValidDocuments, message);
            return None;
        }
        if leaf.encode() != bytes {
            self.reformatted.fetch_add(1, Ordering::Relaxed);
        }
        if !leaf.editions.is_sorted_by_key(|entry| entry.edition_id) {
            site.broke(Rule::ValidDocuments, format!("the entries of {product} are not sorted"));
            leaf.editions.sort_by_key(|entry| entry.edition_id);
        }
        Some(leaf)
    }
}
