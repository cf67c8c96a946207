//! Mistakes in retiring editions, deleting files and expiring versions.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt};
use refcat_catalog::log::{Commit, InventoryLog, RootAndLeaf};
use refcat_catalog::{Error, Objects, ReadError, paths};
use serde_json::Value;
use stocktake_spec::document::{Document, Marker, Root};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Place, ProductId, Version};

use super::log::entries_mut;
use super::process::Task;
use super::store::Cached;
use super::{Bug, Need};

/// What is wrong with a sweep of the pool files that no manifest lists. The rest of it is sound.
#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    SkipsUnreadable,
    TakesUnrecorded,
    TrustsOrder,
    EncodesNames,
}

impl Sweep {
    /// The files that the manifests among `listed`, and those of entries, need.
    async fn needed(
        self,
        io: &Objects,
        version: &Version,
        product: &ProductId,
        listed: &[Path],
    ) -> Result<BTreeSet<Path>, ReadError> {
        let recorded =
            version.entries(product).iter().map(|e| EditionRef::new(product, e.edition_id));
        let others =
            listed.iter().filter_map(paths::manifest_of).filter(|_| self != Self::TakesUnrecorded);
        let mut needed = BTreeSet::new();
        for name in recorded.chain(others).collect::<BTreeSet<_>>() {
            let path = paths::manifest(&name);
            let bytes = match async { io.store().get(&path).await?.bytes().await }.await {
                Err(StoreError::Generic { .. }) if self == Self::SkipsUnreadable => continue,
                read => read.map_err(|error| ReadError::unreadable(&path, error))?,
            };
            let manifest =
                Manifest::decode(&bytes).map_err(|e| ReadError::undecodable(&path, e))?;
            needed.extend(manifest.files.iter().map(|file| match paths::file(&name, file) {
                path if self == Self::EncodesNames => Path::from(path.as_ref()),
                path => path,
            }));
        }
        Ok(needed)
    }

    async fn product(
        self,
        io: &Objects,
        version: &Version,
        product: &ProductId,
    ) -> Result<(), Error> {
        let listing =
            io.store().list(Some(&paths::product(product))).map_ok(|object| object.location);
        let mut listed: Vec<_> =
            listing.try_collect().await.map_err(|e| ReadError::unreadable(product, e))?;
        if self != Self::TrustsOrder {
            listed.sort();
        }
        let mut needed = self.needed(io, version, product, &listed).await?.into_iter().peekable();
        let pool = paths::product(product).join("data");
        for path in listed.iter().filter(|path| path.prefix_matches(&pool)) {
            while needed.next_if(|needed| needed < path).is_some() {}
            let is_unrecorded = paths::owner_of(path)
                .is_none_or(|id| version.place(product, id) == Place::Unrecorded);
            if needed.peek() != Some(path) && (!is_unrecorded || self == Self::TakesUnrecorded) {
                io.delete(path).await?;
            }
        }
        Ok(())
    }

    async fn then_prune(self, task: Task) -> Result<Outcome, Error> {
        let (io, version) = (task.call.io(), task.head().await?);
        for product in version.products.keys() {
            // As in the reference, a failure only leaves that product for the next prune.
            let _ = self.product(&io, &version, product).await;
        }
        task.as_usual().await
    }

    fn bug(self, name: &'static str, need: Need) -> Bug {
        Bug::new(name, Rule::BytesPresent, need)
            .during(calls!(Prune { dry_run: false }))
            .perform(move |task| self.then_prune(task))
    }
}

/// Deletes the leaves that no stored root names.
async fn sweep_leaves(io: &Objects) -> Result<(), Error> {
    let leaves = io.list(&paths::inventory().join("leaves")).await?;
    let mut unused: BTreeSet<_> = leaves.into_iter().map(|leaf| leaf.location).collect();
    for seq in RootAndLeaf.stored_since(io, 0).await? {
        for pointer in
            io.document::<Root>(&paths::root(seq)).await?.iter().flat_map(|r| r.products.values())
        {
            unused.remove(&paths::leaf(pointer.leaf_sha256));
        }
    }
    Ok(io.delete_all(&Vec::from_iter(unused)).await?)
}

#[derive(Clone)]
struct JustWon;

pub fn bugs() -> Vec<Bug> {
    vec![
        Sweep::TakesUnrecorded
            .bug("sweep-takes-unrecorded", Need::Prunes)
            .mistake("Prune deletes pool files that no entry lists, though a build or upload will")
            .source("slatedb/slatedb#1028, Amendment 5"),
        Sweep::SkipsUnreadable
            .bug("sweep-skips-unreadable", Need::Errors)
            .mistake("Prune takes a manifest that it cannot read for one that lists nothing")
            .source("apache/paimon#2105"),
        Sweep::TrustsOrder
            .bug("sweep-trusts-order", Need::ShuffledListings)
            .mistake("Prune walks a listing beside the sorted names that are needed")
            .source("lance-format/lance#3771"),
        Sweep::EncodesNames
            .bug("sweep-encodes-names", Need::AwkwardFileNames)
            .mistake("Prune compares stored names with percent-encoded ones")
            .source("trinodb/trino#24881"),
        Bug::new("leaves-are-swept", Rule::AtomicPublish, Need::Prunes)
            .mistake("Prune deletes the leaves that no root names, though a commit may reuse one")
            .source("eng-floe/floecat#390, Amendment 6")
            .during(calls!(Prune { dry_run: false }))
            .perform(async |task| {
                let outcome = task.as_usual().await?;
                let _ = sweep_leaves(&task.call.io()).await;
                Ok(outcome)
            }),
        Bug::new("pool-is-never-pruned", Rule::PruneCompletes, Need::Prunes)
            .mistake("Prune deletes an edition's folder, and leaves its files in the pool")
            .during(calls!(Prune { .. }))
            .spares(|path| path.parts().nth(2).is_some_and(|part| part.as_ref() == "data")),
        Bug::new("window-from-creation", Rule::WindowsKept, Need::Prunes)
            .mistake("Prune counts an edition's age from its creation, not its supersession")
            .during(calls!(Prune { dry_run: false }))
            .lens(|_, version| {
                for entry in entries_mut(version).flat_map(|(_, entries)| entries) {
                    entry.state_changed_at = entry.edition_id.time();
                }
            }),
        Bug::new("roots-go-before-marker", Rule::ContiguousRoots, Need::Prunes)
            .mistake("Prune deletes expired roots before it raises first_seq")
            .during(calls!(Prune { .. }))
            .put(async |_, put| {
                if let Ok(Marker { first_seq, .. }) = Marker::decode(&put.bytes) {
                    let _ = put.store.delete(&paths::root(first_seq - 1)).await;
                }
                put.send().await
            }),
        Bug::new("expired-seq-is-reused", Rule::HonestOutcome, Need::Prunes)
            .mistake(
                "A writer does not read the marker after its put, so it can win an expired seq",
            )
            .source("slatedb/slatedb#1622, Amendment 3")
            .commit(async |call, attempt| {
                let commit = attempt.write().await?;
                if matches!(commit, Commit::Won(_)) && call.operation != Operation::Export {
                    call.memory.keep(JustWon);
                }
                Ok(commit)
            })
            .get(async |call, get| {
                if get.options.head || get.path.as_ref() != RootAndLeaf.marker_name() {
                    return get.send().await;
                }
                let marker = match (call.memory.take(), call.memory.recall::<Cached>()) {
                    (Some(JustWon), Some(marker)) => marker,
                    _ => get.copy().await?,
                };
                call.memory.keep(marker.clone());
                Ok(marker.into())
            }),
        Bug::new("expired-tombstone-forgotten", Rule::NoResurrection, Need::Prunes)
            .mistake("Once its tombstone has expired, an edition can be registered again")
            .source("Amendment 9")
            .during(calls!(Register { .. } | Upload { .. } | ReleaseJob))
            .lens(|_, version| {
                if version.retired_through().is_some() {
                    version.set_extension("retention", "retired_through", Value::Null);
                }
            }),
        Bug::new("expunge-spares-inherited", Rule::ExpungedGone, Need::Expunges)
            .mistake("An expunge goes ahead, and leaves the files that a later edition inherited")
            .source("Amendment 18")
            .during(calls!(Expunge { .. }))
            .lens(|operation, version| {
                if let Operation::Expunge { editions, .. } = operation {
                    entries_mut(version)
                        .for_each(|(_, all)| all.retain(|e| editions.contains(&e.edition_id)));
                }
            }),
    ]
}
