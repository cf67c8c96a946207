//! Before a release: have the structures of the pending editions changed in their registry?

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use refcat_catalog::paths::{self, Note};
use refcat_catalog::{Edition, EmbargoReader, Storage};
use serde::Serialize;
use stocktake_spec::document::{State, StructureSource};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{EditionId, Place, ProductId};

use super::Registry;
use super::manifest::is_tracked;
use crate::Result;

/// A pending edition whose structures the registry does not confirm.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Drift {
    pub product_id: ProductId,
    pub edition_id: EditionId,
    /// The URNs whose content differs now, or that the registry no longer returns.
    pub changed: Vec<String>,
    /// Why the registry could not be asked.
    pub unchecked: Option<String>,
}

/// What [`preflight`] found.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Preflight {
    /// The number of pending editions that name a registry.
    pub editions: usize,
    pub drifts: Vec<Drift>,
}

/// The embargoed editions, and the uploads that wait in the inbox.
async fn pending(storage: &Storage) -> Result<Vec<(EditionRef, StructureSource)>> {
    let io = storage.objects();
    // The inbox goes first, so an upload that is folded meanwhile is seen in one or the other.
    let inbox = io.list(&paths::inbox()).await?;
    let inventory = EmbargoReader::new(storage).inventory().await?;
    let (version, mut pending) = (inventory.version(), Vec::new());
    for (product, entry) in version.all_entries().filter(|(_, e)| e.state == State::Embargoed) {
        let name = EditionRef::new(product, entry.edition_id);
        pending.extend(entry.structure_source.as_deref().map(|source| (name, source.clone())));
    }
    let uploads = inbox.iter().filter_map(|object| Note::Registration.edition_at(&object.location));
    let uploads: Vec<_> =
        uploads.filter(|n| version.place(&n.product, n.edition) == Place::Unrecorded).collect();
    for edition in io.all(uploads.iter().map(|name| Edition::read(io, name))).await {
        let Some(edition) = edition? else { continue };
        let source = edition.manifest().structure_source.as_deref();
        pending.extend(source.map(|source| (edition.name().clone(), source.clone())));
    }
    Ok(pending)
}

/// Repeats the structure queries of each pending edition and compares the fingerprints. Each
/// distinct query is sent once. Nothing is written.
pub async fn preflight(storage: &Storage) -> Result<Preflight> {
    let (pending, host) = (pending(storage).await?, storage.objects().host());
    let mut answers: BTreeMap<_, Result<BTreeMap<String, String>>> = BTreeMap::new();
    let mut drifts = Vec::new();
    for (name, source) in &pending {
        let (mut current, mut unchecked) = (BTreeMap::new(), None);
        for query in source.query.split(' ') {
            if let Entry::Vacant(unasked) = answers.entry((&source.registry, query)) {
                let ask = async { Registry::new(&source.registry)?.query(query, &**host).await };
                let answer = ask.await.map(|artefacts| {
                    artefacts
                        .iter()
                        .filter(|a| is_tracked(a))
                        .map(|a| (a.urn(), a.fingerprint()))
                        .collect()
                });
                unasked.insert(answer);
            }
            match &answers[&(&source.registry, query)] {
                Ok(fingerprints) => current.extend(fingerprints.clone()),
                Err(error) => unchecked = Some(error.to_string()),
            }
        }
        let differs = |(urn, sealed): &(&String, &String)| {
            current.get(*urn).map_or(unchecked.is_none(), |now| now != *sealed)
        };
        let changed: Vec<_> =
            source.fingerprints.iter().filter(differs).map(|(urn, _)| urn.clone()).collect();
        if !changed.is_empty() || unchecked.is_some() {
            drifts.push(Drift {
                product_id: name.product.clone(),
                edition_id: name.edition,
                changed,
                unchecked,
            });
        }
    }
    Ok(Preflight { editions: pending.len(), drifts })
}
