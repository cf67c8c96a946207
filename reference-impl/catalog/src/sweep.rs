//! Deleting the files of editions that can no longer be served.

use std::collections::{BTreeMap, BTreeSet};

use object_store::path::Path;
use serde::{Deserialize, Serialize};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Refusal;
use stocktake_spec::{EditionId, ProductId, Version};

use crate::paths::{self, Note};
use crate::rules::is_forgotten;
use crate::{Edition, Objects, ReadError};

/// One line of a deletion log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    pub path: String,
    pub bytes: u64,
}

/// What is stored for one product, read after `version`.
pub(crate) struct Holdings<'a> {
    product: &'a ProductId,
    version: &'a Version,
    sizes: BTreeMap<Path, u64>,
    /// Every edition with an entry or a manifest.
    pub editions: BTreeMap<EditionId, Edition>,
}

/// What a sweep deletes, in order. While a manifest is there, the sweep can be made again.
pub(crate) struct Sweep {
    rounds: [Vec<Path>; 3],
    pub log: Vec<Deletion>,
}

impl<'a> Holdings<'a> {
    /// Fails if any manifest but those of `doomed` cannot be read, since that one may list
    /// anything.
    pub async fn read(
        io: &Objects,
        version: &'a Version,
        product: &'a ProductId,
        doomed: &BTreeSet<EditionId>,
    ) -> Result<Self, ReadError> {
        let listed = io.list(&paths::product(product)).await?;
        let others: Vec<_> = (listed.iter().filter_map(|o| paths::manifest_of(&o.location)))
            .filter(|name| version.entry(product, name.edition).is_none())
            .collect();
        let entries = version.entries(product);
        let recorded = io.all(entries.iter().map(|e| Edition::recorded(io, product, e))).await;
        let unrecorded = io.all(others.iter().map(|name| Edition::read(io, name))).await;
        let ids = entries.iter().map(|e| e.edition_id).chain(others.iter().map(|n| n.edition));
        let mut editions = BTreeMap::new();
        for (id, read) in ids.zip(recorded.into_iter().map(|r| r.map(Some)).chain(unrecorded)) {
            match read {
                Err(ReadError::Invalid { .. }) if doomed.contains(&id) => {}
                read => editions.extend(read?.map(|edition| (id, edition))),
            }
        }
        let sizes = listed.into_iter().map(|object| (object.location, object.size)).collect();
        Ok(Self { product, version, sizes, editions })
    }

    /// Whether anything is stored for an edition.
    pub fn has(&self, edition: EditionId) -> bool {
        let name = EditionRef::new(self.product, edition);
        self.sizes.keys().any(|path| paths::owner_of(path) == Some(edition))
            || [Note::Working, Note::Uploading]
                .iter()
                .any(|n| self.sizes.contains_key(&n.of(&name)))
    }

    /// The files that `editions` added, as opposed to inheriting.
    pub fn introduced_by(&self, editions: &BTreeSet<EditionId>) -> BTreeSet<Path> {
        let listed = editions.iter().filter_map(|id| self.editions.get(id)).flat_map(|edition| {
            let files = edition.manifest().files.iter();
            files.filter(|file| file.carried_from.is_none()).map(|file| edition.path_of(file))
        });
        let is_own = |path: &&Path| paths::owner_of(path).is_some_and(|id| editions.contains(&id));
        listed.chain(self.sizes.keys().filter(is_own).cloned()).collect()
    }

    /// Plans to delete what only `doomed` editions need. With `forced`, what they introduced goes
    /// even if an edition without an entry lists it. An entry's files always stay.
    pub fn plan(&self, doomed: &BTreeSet<EditionId>, forced: bool) -> Sweep {
        let introduced = self.introduced_by(doomed);
        let mut files = introduced.clone();
        // Two sweeps that race can each leave a file to the other. The next one takes it.
        let is_stranded = |path: &&Path| {
            paths::owner_of(path).is_some_and(|id| {
                let name = EditionRef::new(self.product, id);
                let has = |path: Path| self.sizes.contains_key(&path);
                is_forgotten(self.version, &name)
                    && !has(paths::manifest(&name))
                    && !has(Note::Working.of(&name))
            })
        };
        files.extend(self.sizes.keys().filter(is_stranded).cloned());
        let (going, staying): (Vec<_>, Vec<_>) = self.editions.values().partition(|edition| {
            doomed.contains(&edition.id())
                && self.version.entry(self.product, edition.id()).is_none()
        });
        for edition in going {
            files.extend(edition.manifest().files.iter().map(|file| edition.path_of(file)));
        }
        for edition in staying {
            let has_entry = self.version.entry(self.product, edition.id()).is_some();
            let listed = edition.manifest().files.iter().map(|file| edition.path_of(file));
            for path in listed.chain([paths::manifest(edition.name())]) {
                if has_entry || !forced || !introduced.contains(&path) {
                    files.remove(&path);
                }
            }
        }
        files.retain(|path| self.sizes.contains_key(path));
        let log =
            files.iter().map(|p| Deletion { path: p.to_string(), bytes: self.sizes[p] }).collect();
        let (manifests, files) = files.into_iter().partition(|p| paths::manifest_of(p).is_some());
        let names = doomed.iter().map(|id| EditionRef::new(self.product, *id));
        let notes = names
            .flat_map(|name| [Note::Working, Note::Journal, Note::Uploading].map(|n| n.of(&name)))
            .filter(|path| self.sizes.contains_key(path));
        Sweep { rounds: [files, manifests, notes.collect()], log }
    }
}

impl Sweep {
    pub async fn run(&self, io: &Objects) -> Result<(), Refusal> {
        for round in &self.rounds {
            io.delete_all(round).await?;
        }
        Ok(())
    }
}
