//! The log seam.

use std::sync::Arc;

use async_trait::async_trait;
use refcat_catalog::log::{Commit, InventoryLog, RootAndLeaf, Snapshot};
use refcat_catalog::{Objects, ReadError};
use stocktake_spec::document::{Entry, Leaf, Marker, State};
use stocktake_spec::outcome::Refusal;
use stocktake_spec::{Change, EditionId, ProductId, Version};

use super::process::Wiring;

/// A search for the head that has not been made yet.
pub struct Probe {
    pub io: Objects,
    pub marker: Marker,
    pub held: Option<Snapshot>,
}

impl Probe {
    pub async fn run(&self) -> Result<Option<Snapshot>, ReadError> {
        RootAndLeaf.head(&self.io, &self.marker, self.held.as_ref()).await
    }

    pub async fn version(&self, seq: u64) -> Result<Option<Snapshot>, ReadError> {
        RootAndLeaf.version(&self.io, seq, self.held.as_ref()).await
    }
}

/// A commit that has not been made yet.
#[derive(Clone)]
pub struct Attempt {
    pub io: Objects,
    pub base: Snapshot,
    pub next: Version,
}

impl Attempt {
    pub async fn write(self) -> Result<Commit, Refusal> {
        RootAndLeaf.commit(&self.io, &self.base, self.next).await
    }
}

/// Every entry of `version`, to be changed.
pub fn entries_mut(version: &mut Version) -> impl Iterator<Item = (&ProductId, &mut Vec<Entry>)> {
    version.products.iter_mut().map(|(id, leaf)| (id, &mut Arc::make_mut(leaf).editions))
}

/// One entry of `version`, to be changed.
pub fn entry_mut<'a>(
    version: &'a mut Version,
    product: &ProductId,
    edition: EditionId,
) -> Option<&'a mut Entry> {
    let leaf = Arc::make_mut(version.products.get_mut(product)?);
    leaf.editions.iter_mut().find(|entry| entry.edition_id == edition)
}

/// The live entry of `product` at the schema version of `like`.
pub fn head_like<'a>(version: &'a Version, product: &ProductId, like: &Entry) -> Option<&'a Entry> {
    let is_head = |e: &&Entry| e.state == State::Live && e.schema_version == like.schema_version;
    version.entries(product).iter().find(is_head)
}

/// Makes on `base` the changes that lead from `seen` to `next`.
pub fn transplant(seen: &Version, next: &Version, base: &Version) -> Version {
    let Version { products, retired, extensions, .. } = base.clone();
    let mut result = Version { products, retired, extensions, ..next.clone() };
    for Change { product, edition, .. } in seen.changes_to(next) {
        if let Some(leaf) = next.products.get(&product) {
            let empty = || Arc::new(Leaf { editions: Vec::new(), ..Leaf::clone(leaf) });
            let ours = Arc::make_mut(result.products.entry(product.clone()).or_insert_with(empty));
            ours.editions.retain(|entry| entry.edition_id != edition);
            ours.editions.extend(leaf.entry(edition).map(|moved| {
                let Entry { state, state_changed_at, release_at, .. } = *moved;
                let old = base.entry(&product, edition).unwrap_or(moved);
                Entry { state, state_changed_at, release_at, ..old.clone() }
            }));
            ours.editions.sort_by_key(|entry| entry.edition_id);
        }
        match (result.tombstone_index(&product, edition), next.tombstone(&product, edition)) {
            (Ok(at), None) => drop(Arc::make_mut(&mut result.retired).remove(at)),
            (Err(at), Some(new)) => Arc::make_mut(&mut result.retired).insert(at, new.clone()),
            _ => {}
        }
    }
    for (section, fields) in next.extensions.iter() {
        for (field, value) in fields.as_object().into_iter().flatten() {
            if seen.extension(section, field) != Some(value) {
                result.set_extension(section, field, value.clone());
            }
        }
    }
    result
}

/// The position of a version that was seen through a lens: the true snapshot.
struct Behind(Snapshot);

fn behind(snapshot: &Snapshot) -> Option<&Snapshot> {
    snapshot.position.downcast_ref().map(|Behind(real)| real)
}

fn real(snapshot: &Snapshot) -> &Snapshot {
    behind(snapshot).unwrap_or(snapshot)
}

pub struct HookedLog(pub Arc<Wiring>);

#[async_trait]
impl InventoryLog for HookedLog {
    fn marker_name(&self) -> &'static str {
        RootAndLeaf.marker_name()
    }

    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        held: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        let held = held.map(real);
        let head = match self.0.active(&self.0.hooks.head) {
            Some((hook, call)) => {
                hook(call, Probe { io: io.clone(), marker: marker.clone(), held: held.cloned() })
                    .await?
            }
            None => RootAndLeaf.head(io, marker, held).await?,
        };
        let Some((lens, call)) = self.0.active(&self.0.hooks.lens) else { return Ok(head) };
        Ok(head.map(|head| {
            let mut seen = Version::clone(&head.version);
            lens(&call.operation, &mut seen);
            if seen == *head.version {
                return head;
            }
            Snapshot { version: Arc::new(seen), position: Arc::new(Behind(head)) }
        }))
    }

    async fn commit(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        let next = match behind(base) {
            Some(real) => transplant(&base.version, &next, &real.version),
            None => next,
        };
        let attempt = Attempt { io: io.clone(), base: real(base).clone(), next };
        match self.0.active(&self.0.hooks.commit) {
            Some((hook, call)) => hook(call, attempt).await,
            None => attempt.write().await,
        }
    }

    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        near: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        RootAndLeaf.version(io, seq, near.map(real)).await
    }

    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
        RootAndLeaf.stored_since(io, since).await
    }

    async fn expire(&self, io: &Objects, first_seq: u64) -> Result<u64, Refusal> {
        RootAndLeaf.expire(io, first_seq).await
    }

    async fn announce(&self, io: &Objects, head: &Snapshot) -> Result<bool, Refusal> {
        RootAndLeaf.announce(io, real(head)).await
    }

    async fn remnants(&self, io: &Objects) -> Result<Vec<Leaf>, ReadError> {
        RootAndLeaf.remnants(io).await
    }
}
