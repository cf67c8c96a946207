//! The Delta table behind the catalog's `InventoryLog` seam.

use async_trait::async_trait;
use object_store::ObjectMeta;
use refcat_catalog::log::{Commit, InventoryLog, Snapshot};
use refcat_catalog::{Objects, ReadError};
use stocktake_spec::Version;
use stocktake_spec::document::{Leaf, Marker};
use stocktake_spec::outcome::Refusal;

use crate::contents::Position;
use crate::replay::Table;
use crate::{find, layout, upkeep, write};

/// The Inventory as a Delta table in `inventory/`. Handles on one catalog may differ in settings.
#[derive(Debug, Clone, Copy)]
pub struct DeltaLog {
    /// A data file is split when it has more rows. A change rewrites its products' files.
    pub rows_per_file: usize,
    /// Every commit whose number is a multiple of this is followed by a checkpoint.
    pub checkpoint_interval: u64,
}

impl Default for DeltaLog {
    fn default() -> Self {
        Self { rows_per_file: 512, checkpoint_interval: 10 }
    }
}

impl DeltaLog {
    /// Small files and frequent checkpoints, so that a run of a few versions meets both.
    pub const SMALL: Self = Self { rows_per_file: 4, checkpoint_interval: 4 };

    /// The last commit of `table` that calls for a checkpoint. A whole one does, since other Delta
    /// readers can pass a damaged commit in no other way.
    pub(crate) fn checkpoint_due(&self, table: &Table) -> Option<u64> {
        let last = table.next.checked_sub(1)?;
        let regular = last - last % self.checkpoint_interval.max(1);
        Some(regular.max(table.whole_at)).filter(|due| *due > 0)
    }
}

#[async_trait]
impl InventoryLog for DeltaLog {
    fn marker_name(&self) -> &'static str {
        layout::MARKER
    }

    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        held: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        find::head(io, marker.first_seq, held, self.checkpoint_interval).await
    }

    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        near: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        find::version(io, seq, near, self.checkpoint_interval).await
    }

    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
        find::stored_since(io, since).await
    }

    async fn commit(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        write::commit(self, io, base, next, false).await
    }

    async fn start_epoch(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        write::commit(self, io, base, next, true).await
    }

    async fn expire(&self, io: &Objects, first_seq: u64) -> Result<u64, Refusal> {
        upkeep::expire(io, first_seq).await
    }

    async fn announce(&self, io: &Objects, head: &Snapshot) -> Result<bool, Refusal> {
        let Some(Position { table, .. }) = Position::of(head) else { return Ok(false) };
        let Some(due) = self.checkpoint_due(table) else { return Ok(false) };
        upkeep::catch_up(io, table, due).await
    }

    async fn documents(
        &self,
        io: &Objects,
        _marker: &Marker,
        head: &Snapshot,
    ) -> Result<Vec<Vec<ObjectMeta>>, ReadError> {
        layout::in_copying_order(io, Position::of(head).map_or(0, |at| at.table.next)).await
    }

    async fn remnants(&self, io: &Objects) -> Result<Vec<Leaf>, ReadError> {
        upkeep::remnants(io).await
    }
}
