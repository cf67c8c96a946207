//! Reading what the public may not see.

use std::sync::Arc;

use stocktake_spec::document::Marker;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{Change, Version};

use crate::log::Snapshot;
use crate::rules::entry_of;
use crate::storage::Head;
use crate::{Edition, LiveInventory, ReadError, Result, Storage};

/// One version with every entry and tombstone, live or not.
#[derive(Clone)]
pub struct FullInventory(pub(crate) Arc<Head>);

impl FullInventory {
    /// The version.
    pub fn version(&self) -> &Arc<Version> {
        &self.0.snapshot.version
    }

    /// The catalog's marker, as it was just after the version was read.
    pub fn marker(&self) -> &Marker {
        &self.0.marked.marker
    }

    /// What the public sees of it.
    pub fn live(&self) -> LiveInventory {
        LiveInventory(self.version().clone())
    }
}

/// Reads editions in any state. It cannot write.
#[derive(Clone)]
pub struct EmbargoReader {
    storage: Storage,
}

impl EmbargoReader {
    /// A reader on `storage`. It makes no request until it is used.
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone() }
    }

    /// Reads the newest version.
    pub async fn inventory(&self) -> Result<FullInventory> {
        Ok(FullInventory(self.storage.refresh().await?))
    }

    /// Opens a recorded edition, whatever its state.
    pub async fn open_edition(&self, name: &EditionRef) -> Result<Edition> {
        let inventory = self.inventory().await?;
        let entry = entry_of(inventory.version(), name)?;
        Ok(Edition::recorded(self.storage.objects(), &name.product, entry).await?)
    }

    /// Hands `visit` each retained version above `since`, in order, with the editions that moved
    /// since the last one that could be read. A damaged version is handed over as its error.
    pub async fn history(
        &self,
        since: u64,
        mut visit: impl FnMut(u64, Result<(&Arc<Version>, Vec<Change>), ReadError>),
    ) -> Result<()> {
        let (io, log) = (self.storage.objects(), self.storage.log());
        let first_seq = self.storage.open_marker().await?.marker.first_seq;
        let mut last = Snapshot::default();
        for seq in log.stored_since(io, since.max(first_seq) - 1).await? {
            match log.version(io, seq, Some(&last)).await {
                Ok(Some(next)) => {
                    if seq > since {
                        visit(seq, Ok((&next.version, last.version.changes_to(&next.version))));
                    }
                    last = next;
                }
                Err(unreadable @ ReadError::Unreadable { .. }) => return Err(unreadable.into()),
                Err(error) if seq > since => visit(seq, Err(error)),
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }
}
