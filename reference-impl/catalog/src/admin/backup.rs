//! Whole copies of a catalog, embargoed editions included, written in dependency order.

use std::collections::{BTreeMap, HashSet};

use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use stocktake_spec::document::{Document, FormatVersion};
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, Version};

use super::export::copy_missing;
use super::{CatalogAdmin, deletions};
use crate::storage::Head;
use crate::{Error, Objects, Progress, ReadError, Result, Storage, paths};

/// `backup.json`: marks a location as a copy, which a later copy may write to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BackupRecord {
    pub format_version: FormatVersion,
    pub catalog_id: EditionId,
    pub restore_epoch: u64,
    /// When the last complete copy read the Inventory. `None` until one has finished.
    pub taken_at: Option<Instant>,
}

impl Document for BackupRecord {
    fn format_version(&self) -> Option<FormatVersion> {
        Some(self.format_version)
    }
}

impl BackupRecord {
    fn path() -> Path {
        paths::exact("backup.json")
    }

    /// The record at `location`, if that is a copy.
    pub async fn read(location: &Storage) -> Result<Option<Self>, ReadError> {
        location.objects().document(&Self::path()).await
    }
}

/// What one copy did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Copied {
    /// The version that the copy opens at.
    pub seq: u64,
    pub editions: usize,
    pub files_copied: usize,
    pub files_deleted: usize,
    /// Editions that are damaged in the source. The rest were copied, but the copy is incomplete.
    pub damaged: Vec<Refusal>,
}

pub(super) fn unusable(why: &str) -> Error {
    let message = format!("{why}, and nothing in it was changed. Choose an empty location.");
    Error::refused(Code::NotACatalog, message)
}

fn unclear_copy() -> Error {
    Error::unclear("the copy does not open at the version that was copied. Run this again.")
}

async fn copy_document(from: &Objects, to: &Objects, path: &Path) -> Result<usize, Refusal> {
    // One that has expired since the listing is no longer needed.
    let Some(stored) = from.get(path).await? else { return Ok(0) };
    to.put(path, stored.bytes).await.map(|()| 1)
}

/// Copies those of `documents` that are not among `stored`, and counts them.
pub(super) async fn copy_documents(
    from: &Objects,
    to: &Objects,
    documents: &[ObjectMeta],
    stored: &BTreeMap<Path, u64>,
) -> Result<usize, Refusal> {
    let lacking = documents.iter().filter(|o| stored.get(&o.location) != Some(&o.size));
    to.some(lacking.map(|o| copy_document(from, to, &o.location))).await.into_iter().sum()
}

/// Copies what `stored` lacks of the editions in `version`. Returns every path that they need.
pub(super) async fn copy_editions(
    from: &Objects,
    to: &Objects,
    version: &Version,
    stored: &BTreeMap<Path, u64>,
    progress: &dyn Progress,
) -> Result<(Copied, HashSet<Path>)> {
    let editions = version.all_entries().count();
    let mut report = Copied { seq: version.seq, editions, ..Copied::default() };
    progress.expect(editions as u64);
    // A product's editions share files, so they go one after another.
    let products = version.products.iter().map(async |(product, leaf)| {
        // '0' is the character after '/'.
        let folder = paths::product(product)..paths::exact(format!("products/{product}0"));
        let there = stored.range(folder).map(|(path, size)| (path.clone(), *size));
        let (mut results, mut there) = (Vec::new(), there.collect::<BTreeMap<_, _>>());
        for entry in &leaf.editions {
            let copied = copy_missing(from, to, product, entry, &there).await;
            there.extend(copied.iter().flat_map(|(files, _)| files.iter().cloned()));
            results.push(copied);
            progress.advance(1);
        }
        results
    });
    let mut needed = HashSet::new();
    for copied in to.some(products).await.into_iter().flatten() {
        match copied {
            Ok((files, count)) => {
                needed.extend(files.into_iter().map(|(path, _)| path));
                report.files_copied += count;
            }
            Err(trouble) if trouble.code == Code::Unavailable => return Err(trouble.into()),
            Err(damage) => report.damaged.push(damage),
        }
    }

    Ok((report, needed))
}

impl CatalogAdmin {
    /// Copies the Inventory and every recorded edition to `target`, which is empty or an earlier
    /// copy. Nothing is deleted there. The inbox and WorkingCopies are left out, since a restored
    /// registration could publish what was cancelled. `progress` hears of editions.
    pub async fn backup(&self, target: &Storage, progress: &dyn Progress) -> Result<Copied> {
        self.copy_all(target, false, progress).await
    }

    /// Like [`Self::backup`], and then deletes from `target` the files of retired editions.
    pub async fn export_full(&self, target: &Storage, progress: &dyn Progress) -> Result<Copied> {
        self.copy_all(target, true, progress).await
    }

    async fn copy_all(
        &self,
        target: &Storage,
        deletes: bool,
        progress: &dyn Progress,
    ) -> Result<Copied> {
        let (from, to, log) = (self.storage.objects(), target.objects(), self.storage.log());
        self.storage.check_marker().await?;
        let taken_at = self.storage.server_time().await?;
        let head = match self.storage.refresh().await? {
            head if head.marked.marker.replica => head,
            _ => self.storage.refresh_to_write().await?,
        };
        let (version, marker) = (head.version(), &head.marked.marker);
        let mut rounds = log.documents(from, marker, &head.snapshot).await?;
        let record = self.claim(target, &head).await?;
        let listed = to.list(&Path::default()).await?;
        let stored: BTreeMap<_, _> = listed.into_iter().map(|o| (o.location, o.size)).collect();

        let (mut report, needed) = copy_editions(from, to, version, &stored, progress).await?;
        rounds.insert(0, from.list(&deletions::folder()).await?);
        for round in &rounds {
            report.files_copied += copy_documents(from, to, round, &stored).await?;
        }
        // The marker follows the versions, so an unfinished first copy does not open.
        to.put(&paths::exact(log.marker_name()), marker.encode().into()).await?;
        if version.seq > 0 {
            log.announce(to, &head.snapshot).await?;
            if log.head(to, marker, None).await?.is_none_or(|copy| *copy.version != *version) {
                return Err(unclear_copy());
            }
        }
        // With damage in the source, the target's files may be the only whole ones.
        if report.damaged.is_empty() {
            if deletes {
                let is_stale =
                    |p: &Path| p.prefix_matches(&paths::products()) && !needed.contains(p);
                let stale: Vec<_> = stored.into_keys().filter(is_stale).collect();
                to.delete_all(&stale).await?;
                report.files_deleted = stale.len();
            }
            let record = BackupRecord { taken_at: Some(taken_at), ..record };
            to.put(&BackupRecord::path(), record.encode().into()).await?;
        }
        Ok(report)
    }

    /// Makes sure that `target` holds nothing but an earlier part of this history.
    async fn claim(&self, target: &Storage, head: &Head) -> Result<BackupRecord> {
        let (from, to, log) = (self.storage.objects(), target.objects(), self.storage.log());
        let (catalog_id, restore_epoch) =
            (head.marked.marker.catalog_id, head.marked.marker.restore_epoch);
        let Some(record) = BackupRecord::read(target).await? else {
            if let Some(path) = to.find(|p| !p.filename().is_some_and(paths::is_litter)).await? {
                return Err(unusable(&format!("the target holds {path} and is not a backup")));
            }
            let format_version = FormatVersion::INVENTORY;
            let record = BackupRecord { format_version, catalog_id, restore_epoch, taken_at: None };
            to.put(&BackupRecord::path(), record.encode().into()).await?;
            return Ok(record);
        };
        if record.catalog_id != catalog_id {
            return Err(unusable("the target is a copy of another catalog"));
        }
        if record.restore_epoch != restore_epoch {
            return Err(unusable("the target is a copy from before or after a restore"));
        }
        if let Some(&seq) = log.stored_since(to, 0).await?.last() {
            let theirs = log.version(to, seq, Some(&head.snapshot)).await;
            let is_ours = match (log.version(from, seq, Some(&head.snapshot)).await, theirs) {
                (Err(error @ ReadError::Unreadable { .. }), _)
                | (_, Err(error @ ReadError::Unreadable { .. })) => return Err(error.into()),
                (Ok(Some(ours)), Ok(Some(theirs))) => ours.version == theirs.version,
                // Ours has expired or is damaged, so only the epoch and the seq can be compared.
                (_, Ok(Some(theirs))) => {
                    seq <= head.version().seq && theirs.version.restore_epoch == restore_epoch
                }
                _ => false,
            };
            if !is_ours {
                let why =
                    format!("version {seq} of the target is damaged, or is not this catalog's");
                return Err(unusable(&why));
            }
        }
        Ok(record)
    }
}
