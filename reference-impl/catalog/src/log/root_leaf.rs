//! The RFC's log: an exclusively created root for each version, and a leaf for each product.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join;
use object_store::ObjectMeta;
use stocktake_spec::document::{
    Current, DecodeError, Document, FormatVersion, Leaf, LeafPath, Marker, Root,
};
use stocktake_spec::outcome::Refusal;
use stocktake_spec::{ProductId, Sha256, Version};

use super::one_leaf::OneLeaf;
use super::root_leaf_read::{Position, find_head, load};
use super::{Commit, InventoryLog, Snapshot};
use crate::edition::producer;
use crate::{Created, Objects, ReadError, paths};

/// The root-and-leaf log of `spec/layout.md`.
#[derive(Debug, Clone, Copy, Default)]
pub struct RootAndLeaf;

#[async_trait]
impl InventoryLog for RootAndLeaf {
    fn marker_name(&self) -> &'static str {
        "catalog.json"
    }

    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        held: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        find_head(io, marker, held, None).await
    }

    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        near: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        load(io, seq, near, None).await
    }

    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
        let listed = io.list(&paths::inventory()).await?;
        let seqs = listed.iter().filter_map(|object| paths::seq_of(&object.location));
        Ok(seqs.filter(|seq| *seq > since).collect())
    }

    async fn commit(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        let (leaves, fresh) = leaves_of(base, &next);
        let writes = fresh.into_iter().map(|(hash, bytes)| write_leaf(io, hash, bytes));
        io.all(writes).await.into_iter().collect::<Result<(), _>>()?;
        let parent_sha256 = match Position::of(base) {
            Some(position) if base.version.seq + 1 == next.seq => Some(position.root_sha256),
            _ if next.seq == 1 => None,
            _ => match io.get(&paths::root(next.seq - 1)).await {
                Err(ReadError::Invalid { .. }) => None,
                read => read?.map(|parent| Sha256::of(&parent.bytes)),
            },
        };
        let root = Root {
            format_version: FormatVersion::INVENTORY,
            seq: next.seq,
            previous_inventory: next.previous_inventory,
            restore_epoch: next.restore_epoch,
            created_at: next.created_at,
            producer: producer(),
            embargo: next.embargo,
            products: BTreeMap::new(),
            retired: next.retired.clone(),
            event: next.event.clone(),
            extensions: next.extensions.clone(),
            parent_sha256,
        };
        let path = paths::root(next.seq);
        let bytes = Bytes::from(root.encode_with(next.products.keys().zip(&leaves)));
        // The root is hashed while the store writes it.
        let (created, root_sha256) =
            join(io.create(&path, bytes.clone()), async { Sha256::of(&bytes) }).await;
        let e_tag = match created {
            Ok(Created::Ours(e_tag)) => e_tag,
            // Our bytes hold our op_id, so any other whole root is another operation's.
            Ok(Created::Theirs(theirs)) => match Root::decode(&theirs) {
                Err(DecodeError::Invalid(why)) => {
                    return Ok(Commit::Unknown(format!("{path} is damaged ({why})")));
                }
                _ => return Ok(Commit::Lost),
            },
            Err(failure) => return Ok(Commit::Unknown(failure.message)),
        };
        let position = Position { root_sha256, e_tag, leaves };
        let won = Snapshot { version: Arc::new(next), position: Arc::new(position) };
        // Readers probe past a stale hint, so failing to move it costs them only time.
        let _ = self.announce(io, &won).await;
        Ok(Commit::Won(won))
    }

    async fn expire(&self, io: &Objects, first_seq: u64) -> Result<u64, Refusal> {
        let stored = self.stored_since(io, 0).await?;
        let expired: Vec<_> =
            stored.into_iter().filter(|seq| *seq < first_seq).map(paths::root).collect();
        io.delete_all(&expired).await?;
        Ok(expired.len() as u64)
    }

    async fn announce(&self, io: &Objects, head: &Snapshot) -> Result<bool, Refusal> {
        let Some(position) = Position::of(head) else { return Ok(false) };
        let Version { seq, restore_epoch, .. } = *head.version;
        let ours =
            Current { format_version: None, seq, root_sha256: position.root_sha256, restore_epoch };
        let (path, bytes) = (paths::current(), Bytes::from(ours.encode()));
        let stored = match io.get(&path).await {
            Ok(Some(stored)) => stored,
            Ok(None) => return Ok(matches!(io.create(&path, bytes).await?, Created::Ours(_))),
            Err(ReadError::Invalid { .. }) => return io.put(&path, bytes).await.map(|()| true),
            Err(unreadable) => return Err(unreadable.into()),
        };
        if let Ok(theirs) = Current::decode(&stored.bytes) {
            // A hint that is ahead stays only if its root is there.
            let is_ahead = theirs.restore_epoch >= restore_epoch && theirs.seq > seq;
            if theirs == ours || (is_ahead && io.exists(&paths::root(theirs.seq)).await?) {
                return Ok(false);
            }
        }
        match io.update(&path, bytes.clone(), &stored.version).await? {
            Some(moved) => Ok(moved),
            None => io.put(&path, bytes).await.map(|()| true),
        }
    }

    async fn documents(
        &self,
        io: &Objects,
        marker: &Marker,
        head: &Snapshot,
    ) -> Result<Vec<Vec<ObjectMeta>>, ReadError> {
        let (mut leaves, mut earlier, mut newest) = (Vec::new(), Vec::new(), Vec::new());
        for object in io.list(&paths::inventory()).await? {
            match paths::seq_of(&object.location) {
                Some(seq) if seq == head.version.seq => newest.push(object),
                Some(seq) if (marker.first_seq..head.version.seq).contains(&seq) => {
                    earlier.push(object);
                }
                None if object.location.as_ref().parse::<LeafPath>().is_ok() => leaves.push(object),
                _ => {}
            }
        }
        Ok(vec![leaves, earlier, newest])
    }

    fn narrowed_to(&self, product: &ProductId) -> Option<Arc<dyn InventoryLog>> {
        Some(Arc::new(OneLeaf(product.clone())))
    }

    async fn remnants(&self, io: &Objects) -> Result<Vec<Leaf>, ReadError> {
        let listed = io.list(&paths::inventory().join("leaves")).await?;
        let reads = io.all(listed.iter().map(|object| io.document(&object.location))).await;
        let is_damaged = |read: &Result<_, _>| matches!(read, Err(ReadError::Invalid { .. }));
        reads.into_iter().filter(|read| !is_damaged(read)).filter_map(Result::transpose).collect()
    }
}

/// The hash of each leaf of `next`, and the bytes of those that `base` does not have.
fn leaves_of(base: &Snapshot, next: &Version) -> (Vec<Sha256>, Vec<(Sha256, Bytes)>) {
    let mut known = Position::leaves_in(Some(base));
    let mut fresh = Vec::new();
    let hashes = next.products.iter().map(|(id, leaf)| {
        if let Some(hash) = known.next_if_same(leaf) {
            return hash;
        }
        let bytes = leaf.encode();
        let hash = Sha256::of(&bytes);
        if known.find(id).is_none_or(|(_, old)| old != hash) {
            fresh.push((hash, bytes.into()));
        }
        hash
    });
    (hashes.collect(), fresh)
}

async fn write_leaf(io: &Objects, hash: Sha256, bytes: Bytes) -> Result<(), Refusal> {
    let path = paths::leaf(hash);
    match io.create(&path, bytes.clone()).await? {
        Created::Ours(_) => Ok(()),
        // The name is the hash of our bytes, so other bytes under it are damage.
        Created::Theirs(_) => io.put(&path, bytes).await,
    }
}
