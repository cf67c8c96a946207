//! Finding the newest root by probing, and reading a root with the leaves that changed.

use std::collections::btree_map;
use std::iter::{Peekable, Zip};
use std::slice;
use std::sync::Arc;

use futures::future::join;
use stocktake_spec::document::{Current, Document, Leaf, Marker, Root, State};
use stocktake_spec::{ProductId, Sha256, Version};

use super::{SEQ_MAX, Snapshot};
use crate::{Objects, ReadError, paths};

/// What the log remembers about a version.
pub(super) struct Position {
    pub root_sha256: Sha256,
    pub e_tag: Option<String>,
    /// The hash of each of the version's leaves, in its order.
    pub leaves: Vec<Sha256>,
}

type Pairs<'a> = Zip<btree_map::Iter<'a, ProductId, Arc<Leaf>>, slice::Iter<'a, Sha256>>;

/// A snapshot's leaves, for looking up in ascending order of product.
pub(super) struct KnownLeaves<'a>(Option<Peekable<Pairs<'a>>>);

impl<'a> KnownLeaves<'a> {
    /// The hash of `leaf`, if that very one comes next, as nearly all do.
    pub fn next_if_same(&mut self, leaf: &Arc<Leaf>) -> Option<Sha256> {
        self.0.as_mut()?.next_if(|((_, next), _)| Arc::ptr_eq(next, leaf)).map(|(_, hash)| *hash)
    }

    pub fn find(&mut self, wanted: &ProductId) -> Option<(&'a Arc<Leaf>, Sha256)> {
        let pairs = self.0.as_mut()?;
        loop {
            let ((id, leaf), hash) = pairs.next_if(|((id, _), _)| *id <= wanted)?;
            if id == wanted {
                return Some((leaf, *hash));
            }
        }
    }
}

impl Position {
    pub fn of(snapshot: &Snapshot) -> Option<&Self> {
        snapshot.position.downcast_ref()
    }

    pub fn leaves_in(snapshot: Option<&Snapshot>) -> KnownLeaves<'_> {
        KnownLeaves(snapshot.and_then(|snapshot| {
            Some(snapshot.version.products.iter().zip(&Self::of(snapshot)?.leaves).peekable())
        }))
    }
}

pub(super) async fn find_head(
    io: &Objects,
    marker: &Marker,
    held: Option<&Snapshot>,
    only: Option<&ProductId>,
) -> Result<Option<Snapshot>, ReadError> {
    let mut start = None;
    if let Some(held) = held.filter(|held| held.version.seq >= marker.first_seq) {
        let seq = held.version.seq;
        let (this, next) = (paths::root(seq), paths::root(seq + 1));
        // Looking at the held root again is how a warm handle notices damage to it, or its loss.
        let (this, next) = join(io.head(&this), io.exists(&next)).await;
        if next? {
            start = Some(seq + 1);
        } else if let Some(this) = this? {
            if Position::of(held).is_some_and(|position| position.e_tag == this.e_tag) {
                return Ok(Some(held.clone()));
            }
            start = Some(seq);
        }
    }
    if start.is_none() {
        start = cold_start(io, marker).await?;
    }
    let Some(start) = start else { return Ok(None) };
    let newest = probe(io, start).await?;
    // It was there a moment ago, so it has expired since. The caller sees that in the marker.
    let gone = || ReadError::unreadable(paths::root(newest), "it was deleted while being read");
    load(io, newest, held, only).await?.ok_or_else(gone).map(Some)
}

/// A root that exists: the one that `CURRENT` names if that can be believed, else the oldest.
async fn cold_start(io: &Objects, marker: &Marker) -> Result<Option<u64>, ReadError> {
    let stored = io.get(&paths::current()).await;
    let hinted = (stored.as_ref().ok().and_then(Option::as_ref))
        .and_then(|stored| Current::decode(&stored.bytes).ok())
        .filter(|hint| hint.restore_epoch == marker.restore_epoch)
        .map(|hint| hint.seq)
        .filter(|seq| (marker.first_seq + 1..=SEQ_MAX).contains(seq));
    for seq in hinted.into_iter().chain([marker.first_seq]) {
        if io.exists(&paths::root(seq)).await? {
            return Ok(Some(seq));
        }
    }
    match stored {
        Ok(None) => Ok(None),
        Err(unreadable @ ReadError::Unreadable { .. }) => Err(unreadable),
        _ => Err(ReadError::Lost),
    }
}

/// The last root of the run that holds `start`. Strides double and then halve, so that a reader
/// that is far behind makes few requests.
async fn probe(io: &Objects, start: u64) -> Result<u64, ReadError> {
    let (mut present, mut absent) = (start, None);
    loop {
        let next = match absent {
            Some(absent) if absent == present + 1 => return Ok(present),
            Some(absent) => u64::midpoint(present, absent),
            None => present + (present - start).max(1),
        };
        if next <= SEQ_MAX && io.exists(&paths::root(next)).await? {
            present = next;
        } else {
            absent = Some(next);
        }
    }
}

pub(super) async fn load(
    io: &Objects,
    seq: u64,
    near: Option<&Snapshot>,
    only: Option<&ProductId>,
) -> Result<Option<Snapshot>, ReadError> {
    let path = paths::root(seq);
    let Some(stored) = io.get(&path).await? else { return Ok(None) };
    let mut root = Root::decode(&stored.bytes).map_err(|e| ReadError::undecodable(&path, e))?;
    if let Some(flaw) = flaw_in_root(&root, seq) {
        return Err(ReadError::invalid(path, flaw));
    }
    if !root.retired.is_sorted_by_key(|t| (&t.product_id, t.edition_id)) {
        Arc::make_mut(&mut root.retired).sort_by_key(|t| (t.product_id.clone(), t.edition_id));
    }
    if let Some(only) = only {
        root.products = root.products.remove_entry(only).into_iter().collect();
    }
    let mut known = Position::leaves_in(near);
    let (mut reused, mut wanted) = (Vec::with_capacity(root.products.len()), Vec::new());
    for (id, pointer) in &root.products {
        let same = known.find(id).filter(|(_, old)| *old == pointer.leaf_sha256);
        if same.is_none() {
            wanted.push((id, pointer.leaf_sha256));
        }
        reused.push(same.map(|(leaf, _)| leaf.clone()));
    }
    let read = io.each(wanted.len(), |at| read_leaf(io, wanted[at].0, wanted[at].1)).await;
    let mut read = read.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
    let leaves = reused.into_iter().filter_map(|leaf| leaf.or_else(|| read.next()));
    let version = Version {
        seq,
        previous_inventory: root.previous_inventory,
        restore_epoch: root.restore_epoch,
        created_at: root.created_at,
        embargo: root.embargo,
        event: root.event,
        products: root.products.keys().cloned().zip(leaves).collect(),
        retired: root.retired,
        extensions: root.extensions,
    };
    let (root_sha256, e_tag) = (Sha256::of(&stored.bytes), stored.version.e_tag);
    let leaves = root.products.values().map(|pointer| pointer.leaf_sha256).collect();
    let position = Position { root_sha256, e_tag, leaves };
    Ok(Some(Snapshot { version: Arc::new(version), position: Arc::new(position) }))
}

fn flaw_in_root(root: &Root, seq: u64) -> Option<&'static str> {
    if root.seq != seq {
        Some("the seq in it is not the one in its name")
    } else if root.previous_inventory.map_or(seq != 1, |previous| previous >= seq) {
        Some("its previous_inventory is not an earlier version")
    } else if root.products.values().any(|pointer| pointer.leaf.0 != pointer.leaf_sha256) {
        Some("a leaf's name is not its hash")
    } else if root.extensions.values().any(|section| !section.is_object()) {
        Some("a section of its extensions is not an object")
    } else {
        None
    }
}

async fn read_leaf(io: &Objects, id: &ProductId, hash: Sha256) -> Result<Arc<Leaf>, ReadError> {
    let path = paths::leaf(hash);
    let invalid = |flaw| Err(ReadError::invalid(&path, flaw));
    let Some(stored) = io.get(&path).await? else { return invalid("it is missing") };
    if Sha256::of(&stored.bytes) != hash {
        return invalid("its bytes do not match its name");
    }
    let mut leaf = Leaf::decode(&stored.bytes).map_err(|e| ReadError::undecodable(&path, e))?;
    leaf.editions.sort_by_key(|entry| entry.edition_id);
    let live = leaf.editions.iter().filter(|entry| entry.state == State::Live);
    let mut schemas: Vec<_> = live.map(|entry| &entry.schema_version).collect();
    schemas.sort_unstable();
    if leaf.product_id != *id {
        invalid("it is another product's")
    } else if leaf.editions.windows(2).any(|pair| pair[0].edition_id == pair[1].edition_id) {
        invalid("it has two entries for one edition")
    } else if schemas.windows(2).any(|pair| pair[0] == pair[1]) {
        invalid("it has two live editions at one schema version")
    } else {
        leaf.editions.shrink_to_fit();
        Ok(Arc::new(leaf))
    }
}
