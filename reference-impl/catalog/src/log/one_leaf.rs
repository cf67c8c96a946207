//! The root-and-leaf log as the reader of one product needs it.

use async_trait::async_trait;
use stocktake_spec::document::Marker;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{ProductId, Version};

use super::root_leaf_read::{find_head, load};
use super::{Commit, InventoryLog, RootAndLeaf, Snapshot};
use crate::error::refusal;
use crate::{Objects, ReadError};

/// Fetches one product's leaf and no other. A version built on that would drop the rest, so it
/// refuses to write.
pub(super) struct OneLeaf(pub ProductId);

fn read_only() -> Refusal {
    refusal(Code::ReadOnly, &[], "this handle reads one product, and cannot write.")
}

#[async_trait]
impl InventoryLog for OneLeaf {
    fn marker_name(&self) -> &'static str {
        RootAndLeaf.marker_name()
    }

    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        held: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        find_head(io, marker, held, Some(&self.0)).await
    }

    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        near: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        load(io, seq, near, Some(&self.0)).await
    }

    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
        RootAndLeaf.stored_since(io, since).await
    }

    async fn commit(&self, _: &Objects, _: &Snapshot, _: Version) -> Result<Commit, Refusal> {
        Err(read_only())
    }

    async fn expire(&self, _: &Objects, _: u64) -> Result<u64, Refusal> {
        Err(read_only())
    }
}
