//! The seam at which the Inventory's storage is swapped.
//!
//! A log stores versions and decides which of two commits on one base wins. The transition rules,
//! the retry loop and the marker's checks are above it, and are the same for every log.

mod one_leaf;
mod root_leaf;
mod root_leaf_read;

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectMeta;
pub use root_leaf::RootAndLeaf;
use stocktake_spec::document::{Leaf, Marker};
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{ProductId, Version};

use crate::error::refusal;
use crate::{Objects, ReadError};

/// The greatest seq that a root's name can hold.
pub const SEQ_MAX: u64 = 999_999_999_999;

/// A version, with whatever its log needs to read on from it or to commit on it.
#[derive(Clone)]
pub struct Snapshot {
    pub version: Arc<Version>,
    pub position: Arc<dyn Any + Send + Sync>,
}

impl Default for Snapshot {
    /// The empty catalog, at seq 0.
    fn default() -> Self {
        Self { version: Arc::default(), position: Arc::new(()) }
    }
}

/// How an attempt to write one version ended.
#[must_use]
pub enum Commit {
    Won(Snapshot),
    /// Another version has that seq, and ours never will.
    Lost,
    /// Ours may have been written, or may yet be. The text says why that is not known.
    Unknown(String),
}

/// Stores the versions of one Inventory.
///
/// A log keeps no state between calls: what it wants to remember goes in a [`Snapshot`]. The
/// snapshots passed to it are its own, or the empty one. A read answers `None` only when the
/// version is certainly absent.
#[async_trait]
pub trait InventoryLog: Send + Sync {
    /// The marker's file name. Logs differ in it, so that none opens another's catalog.
    fn marker_name(&self) -> &'static str;

    /// The newest version from `marker.first_seq` up. An invalid or unsupported newest version
    /// is an error, never a reason to return an older one. `held` is an earlier answer.
    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        held: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError>;

    /// One version, of any epoch. `near` is a version that it may share entries with.
    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        near: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError>;

    /// The seqs above `since` for which anything is stored, valid or not, in order.
    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError>;

    /// Writes `next` at exactly its seq, unless that is taken. `base` is the newest version
    /// that could be read: the one before `next`, except when `correct` passes over damage.
    ///
    /// An unclear reply is resolved by `next.event.op_id`. An error means that `next` was
    /// certainly not written and never will be.
    async fn commit(&self, io: &Objects, base: &Snapshot, next: Version)
    -> Result<Commit, Refusal>;

    /// Writes the first version of a new epoch, above every stored seq. Writers are stopped, and
    /// the marker names the epoch already. `base` is the newest version that could be read.
    async fn start_epoch(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        self.commit(io, base, next).await
    }

    /// Deletes what only versions below `first_seq` need, and returns how many objects went.
    async fn expire(&self, io: &Objects, first_seq: u64) -> Result<u64, Refusal>;

    /// Points any hint at `head`, and says whether it had to be moved.
    async fn announce(&self, _io: &Objects, _head: &Snapshot) -> Result<bool, Refusal> {
        Ok(false)
    }

    /// The stored objects that a copy needs in order to open at `head`, and none of a later
    /// version. They are copied a round at a time, so each round names only what is in earlier ones.
    async fn documents(
        &self,
        _io: &Objects,
        _marker: &Marker,
        _head: &Snapshot,
    ) -> Result<Vec<Vec<ObjectMeta>>, ReadError> {
        let message = "this kind of Inventory cannot be copied whole. Use the store's own tools.";
        Err(refusal(Code::BadRequest, &[], message).into())
    }

    /// A read-only log whose versions hold `product` alone, if that is cheaper to read.
    fn narrowed_to(&self, _product: &ProductId) -> Option<Arc<dyn InventoryLog>> {
        None
    }

    /// The entries that survive outside any version, once every version is lost.
    async fn remnants(&self, _io: &Objects) -> Result<Vec<Leaf>, ReadError> {
        Ok(Vec::new())
    }
}
