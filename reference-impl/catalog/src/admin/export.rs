//! The live-only replica, which is safe to put outside the embargo boundary.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use object_store::path::Path;
use serde::Serialize;
use stocktake_spec::document::{Entry, Event, Fields, Leaf, Marker};
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{ProductId, Version};

use super::CatalogAdmin;
use crate::storage::Head;
use crate::{Edition, Error, LiveInventory, Objects, Result, Storage, marker, paths};

/// What one export did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Exported {
    /// The replica's own seq, which advances only when the live view changes.
    pub seq: u64,
    /// Whether the live view had changed.
    pub changed: bool,
    pub editions: usize,
    pub files_copied: usize,
    pub files_deleted: usize,
}

/// The live view as a version of its own: fresh leaves, and nothing that depends on other entries.
fn live_only(source: &Version, replica: &Version) -> Version {
    let live = LiveInventory(Arc::new(source.clone()));
    let leaf_of = |product: &ProductId| {
        let (editions, unknown) = (live.editions(product).cloned().collect(), Fields::new());
        let Leaf { kind, lifecycle, .. } = *source.products[product];
        let leaf = Leaf { editions, unknown, ..Leaf::new(product.clone(), kind, lifecycle) };
        let same = replica.products.get(product).filter(|same| ***same == leaf);
        (product.clone(), same.cloned().unwrap_or_else(|| Arc::new(leaf)))
    };
    let mut next =
        Version { products: live.products().map(leaf_of).collect(), ..Version::default() };
    if let Some(description) = source.extension("statcat", "description") {
        next.set_extension("statcat", "description", description.clone());
    }
    next
}

fn shows_the_same(one: &Version, other: &Version) -> bool {
    one.products == other.products
        && one.extension("statcat", "description") == other.extension("statcat", "description")
}

impl CatalogAdmin {
    /// Brings the read-only replica at `target` up to the live view, creating it if the location
    /// is empty, and deletes from it whatever is no longer live. Run one export at a time.
    pub async fn export_live(&self, target: &Storage) -> Result<Exported> {
        self.export(target, true).await
    }

    /// Like [`Self::export_live`], for the Inventory alone.
    pub async fn mirror_live(&self, target: &Storage) -> Result<Exported> {
        self.export(target, false).await
    }

    async fn export(&self, target: &Storage, with_files: bool) -> Result<Exported> {
        let mut transaction = target.transaction();
        let mut report = Exported::default();
        let (stored, needed) = loop {
            // The replica is read first, so that a slow export cannot commit an older view on it.
            let replica = self.open_replica(target).await.map_err(|e| transaction.after_loss(e))?;
            transaction.confirm_loss(&replica.marked)?;
            let source = self.storage.refresh().await.map_err(crate::ReadError::for_public)?;
            if source.marked.marker.catalog_id != replica.marked.marker.catalog_id {
                let message =
                    "the target is the replica of another catalog. Choose an empty location.";
                return Err(Error::refused(Code::NotACatalog, message));
            }
            let mut next = live_only(source.version(), replica.version());
            let (mut stored, mut needed) = (BTreeMap::new(), HashSet::new());
            if with_files {
                let listed = target.objects().list(&paths::products()).await?;
                stored.extend(listed.into_iter().map(|object| (object.location, object.size)));
                let (from, to) = (self.storage.objects(), target.objects());
                let mut copies = Vec::new();
                for (product, entry) in next.all_entries() {
                    copies.push(copy_missing(from, to, product, entry, &stored));
                }
                for copied in to.some(copies).await {
                    let (paths, count) = copied?;
                    needed.extend(paths.into_iter().map(|(path, _)| path));
                    report.files_copied += count;
                }
            }
            let base = replica.version();
            (report.seq, report.editions) = (base.seq, next.all_entries().count());
            if base.seq > 0 && shows_the_same(&next, base) {
                break (stored, needed);
            }
            transaction.stamp(&mut next, &replica.marked, base.seq + 1, base.seq, "release");
            next.event = Event { actor: "export".into(), reason: None, ..next.event };
            if let Some(version) =
                transaction.write(&replica.marked, &replica.snapshot, next).await?
            {
                (report.seq, report.changed) = (version.seq, true);
                break (stored, needed);
            }
        };
        let stale: Vec<_> = stored.into_keys().filter(|path| !needed.contains(path)).collect();
        target.objects().delete_all(&stale).await.map_err(Error::unknown)?;
        Ok(Exported { files_deleted: stale.len(), ..report })
    }

    async fn open_replica(&self, target: &Storage) -> Result<Arc<Head>> {
        let (io, name) = (target.objects(), target.log().marker_name());
        if target.held().is_none() && !io.exists(&paths::exact(name)).await? {
            let catalog_id = self.storage.open_marker().await?.marker.catalog_id;
            let marker = Marker { catalog_id, replica: true, ..marker::new(io) };
            match marker::create(io, name, &marker).await {
                Err(error) if error.code() != Some(Code::AlreadyExists) => return Err(error),
                _ => {}
            }
        }
        let head = target.refresh().await?;
        if super::transfer::holds_everything(&head.marked.marker) {
            let why = "the target is a full copy, whose history holds embargoed entries";
            return Err(super::backup::unusable(why));
        }
        if !head.marked.marker.replica {
            let message = "the target is a catalog of its own, which an export would overwrite. \
                           Choose an empty location.";
            return Err(Error::refused(Code::NotACatalog, message));
        }
        Ok(head)
    }
}

/// Copies what the replica lacks of one edition, the manifest last. Returns every path that the
/// edition needs, each listed file with its size, and how many were copied.
pub(super) async fn copy_missing(
    from: &Objects,
    to: &Objects,
    product: &ProductId,
    entry: &Entry,
    stored: &BTreeMap<Path, u64>,
) -> Result<(Vec<(Path, u64)>, usize), Refusal> {
    let edition = Edition::recorded(from, product, entry).await?;
    let (mut needed, mut copies) = (Vec::new(), Vec::new());
    for file in &edition.manifest().files {
        let path = edition.path_of(file);
        if stored.get(&path) != Some(&file.size) {
            if stored.contains_key(&path) {
                to.delete(&path).await?;
            }
            copies.push(edition.copy_file(file, to));
        }
        needed.push((path, file.size));
    }
    let mut count = copies.len();
    to.few(copies).await.into_iter().collect::<Result<(), _>>()?;
    let manifest = paths::manifest(edition.name());
    if !stored.contains_key(&manifest) {
        edition.copy_manifest(to).await?;
        count += 1;
    }
    needed.push((manifest, 0));
    Ok((needed, count))
}
