//! The deletion log: one document in `deletions/` for each prune and expunge.

use std::collections::HashSet;
use std::time::Duration;

use object_store::path::Path;
use serde::{Deserialize, Serialize};
use stocktake_spec::document::{Document, FormatVersion};
use stocktake_spec::{EditionId, Instant, ProductId};

use super::{CatalogAdmin, Deletion, Expunged, PruneReport};
use crate::{Error, ReadError, Result, paths};

/// What one prune or expunge deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeletionRecord {
    pub format_version: FormatVersion,
    /// `prune` or `expunge`.
    pub kind: String,
    pub actor: String,
    pub reason: Option<String>,
    pub started_at: Instant,
    /// `None` while it runs, and for good if it was interrupted.
    pub finished_at: Option<Instant>,
    /// What a dry run listed just before a prune. It is stored before anything is deleted.
    pub forecast: Option<Vec<Deletion>>,
    pub deleted: Vec<Deletion>,
    /// The products whose files were left for the next prune.
    pub stopped: Vec<ProductId>,
}

impl Document for DeletionRecord {
    fn format_version(&self) -> Option<FormatVersion> {
        Some(self.format_version)
    }
}

impl DeletionRecord {
    /// How a prune differs from its forecast. One that began within `grace` may still be running.
    pub(crate) fn deviation(&self, now: Instant, grace: Duration) -> Option<String> {
        fn paths_of(log: &[Deletion]) -> HashSet<&str> {
            log.iter().map(|deletion| &*deletion.path).collect()
        }
        let (forecast, deleted) = (paths_of(self.forecast.as_ref()?), paths_of(&self.deleted));
        let (extra, left) =
            (deleted.difference(&forecast).count(), forecast.difference(&deleted).count());
        let what = match (self.finished_at, self.stopped.len()) {
            (None, _) if now.since(self.started_at) < grace => return None,
            (None, _) => "has not finished".into(),
            (_, 0) if extra + left == 0 => return None,
            (_, stopped) => format!(
                "strayed from its forecast (unforeseen deletions: {extra}, files left: {left}, \
                 products skipped: {stopped})"
            ),
        };
        Some(format!("the last prune {what}. `refcat admin deletions` shows it."))
    }
}

pub(super) fn folder() -> Path {
    paths::exact("deletions")
}

impl CatalogAdmin {
    fn new_record(&self, kind: &str) -> (Path, DeletionRecord) {
        let (host, reason) = (self.storage.host(), self.storage.reason.as_deref());
        let started_at = host.now();
        let name = format!("{}.{kind}.json", EditionId::new(started_at, host.random()));
        let record = DeletionRecord {
            format_version: FormatVersion::INVENTORY,
            kind: kind.into(),
            actor: host.actor(),
            reason: reason.map(String::from),
            started_at,
            finished_at: None,
            forecast: None,
            deleted: Vec::new(),
            stopped: Vec::new(),
        };
        (folder().join(name), record)
    }

    async fn finish_record(&self, path: &Path, record: DeletionRecord) -> Result<()> {
        let record = DeletionRecord { finished_at: Some(self.storage.host().now()), ..record };
        self.storage.objects().put(path, record.encode().into()).await.map_err(Error::unknown)
    }

    /// [`Self::prune`], with an entry in the deletion log.
    pub async fn prune_logged(&self, older_than: Option<Duration>) -> Result<PruneReport> {
        let (path, mut record) = self.new_record("prune");
        record.forecast = Some(self.prune_dry_run(older_than).await?.deleted);
        self.storage.objects().put(&path, record.encode().into()).await?;
        let report = self.prune(older_than).await?;
        record.deleted.clone_from(&report.deleted);
        record.stopped = report.stopped.iter().map(|(product, _)| product.clone()).collect();
        self.finish_record(&path, record).await.map(|()| report)
    }

    /// [`Self::expunge`], with an entry in the deletion log.
    pub async fn expunge_logged(
        &self,
        product: &ProductId,
        editions: &[EditionId],
    ) -> Result<Expunged> {
        let (path, record) = self.new_record("expunge");
        match self.expunge(product, editions).await {
            Ok(gone) => {
                let record = DeletionRecord { deleted: gone.deleted.clone(), ..record };
                self.finish_record(&path, record).await.map(|()| gone)
            }
            Err(unknown @ Error::Unknown { .. }) => {
                let _ = self.storage.objects().put(&path, record.encode().into()).await;
                Err(unknown)
            }
            Err(refused) => Err(refused),
        }
    }

    /// The newest `count` entries of the deletion log, oldest first.
    pub async fn deletions(&self, count: usize) -> Result<Vec<DeletionRecord>> {
        self.storage.check_marker().await?;
        Ok(self.records(".json", count).await?)
    }

    pub(crate) async fn last_prune(&self) -> Result<Option<DeletionRecord>, ReadError> {
        Ok(self.records(".prune.json", 1).await?.pop())
    }

    async fn records(&self, suffix: &str, count: usize) -> Result<Vec<DeletionRecord>, ReadError> {
        let io = self.storage.objects();
        let mut listed = io.list(&folder()).await?;
        listed.retain(|object| object.location.as_ref().ends_with(suffix));
        let newest = &listed[listed.len().saturating_sub(count)..];
        let reads = io.all(newest.iter().map(|object| io.document(&object.location))).await;
        reads.into_iter().filter_map(Result::transpose).collect()
    }
}
