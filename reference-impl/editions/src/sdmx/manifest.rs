//! What an edition's manifest says about its structures, for the release rules to go by.

use std::collections::BTreeSet;

use refcat_catalog::{Details, Edition, EmbargoReader, Storage};
use stocktake_spec::document::{Kind, State, StructureSource};
use stocktake_spec::manifest::{self, Binding, Stability};

use super::{AGENCY_SCHEME, Artefact, Structure};
use crate::contents::Contents;
use crate::{Dataset, EditionView, Result};

/// The artefacts that releases are judged by. Agency schemes and constraints change without any
/// effect on the meaning of a table.
pub(super) fn is_tracked(artefact: &Artefact) -> bool {
    artefact.kind != AGENCY_SCHEME && artefact.definition.is_none()
}

/// Finds, for each partial artefact, the whole in a structure product that it was cut from.
async fn find_wholes(
    held: &[&Artefact],
    listed: &mut [manifest::Artefact],
    storage: &Storage,
) -> Result<()> {
    if !listed.iter().any(|artefact| artefact.partial) {
        return Ok(());
    }
    let inventory = EmbargoReader::new(storage).inventory().await?;
    let homes = inventory.version().products.values().filter(|leaf| leaf.kind == Kind::Structure);
    for product in homes.map(|leaf| &leaf.product_id) {
        // In order of id, so an embargoed successor, which this may be released with, comes last.
        for entry in inventory.version().entries(product) {
            let has = |part: &manifest::Artefact| {
                part.partial
                    && entry.artefacts.as_ref().is_some_and(|all| all.contains_key(&part.urn))
            };
            if !matches!(entry.state, State::Live | State::Embargoed) || !listed.iter().any(has) {
                continue;
            }
            let edition = Edition::recorded(storage.objects(), product, entry).await?;
            let Ok(home) = EditionView::open(edition, None).await else { continue };
            for (part, listed) in held.iter().zip(&mut *listed) {
                let mut wholes = home.artefacts().iter();
                let whole =
                    wholes.find(|whole| whole.urn() == listed.urn && part.is_part_of(whole));
                listed.partial_of = listed.partial_of.take().or(whole.map(Artefact::fingerprint));
            }
        }
    }
    Ok(())
}

fn binding(contents: &Contents, dataset: &Dataset) -> Option<Binding> {
    let flow = dataset.dataflow.as_ref()?;
    Some(Binding {
        dataflow: format!("urn:sdmx:org.sdmx.infomodel.{}={flow}", super::DATAFLOW),
        observations: dataset.name.clone().into(),
        structure_fingerprint: Structure::of(contents, flow).map(|s| s.definition.fingerprint()),
        ..Binding::default()
    })
}

fn source(held: &[&Artefact]) -> Option<StructureSource> {
    let fetched =
        || held.iter().filter_map(|artefact| Some((artefact, artefact.retrieved.as_ref()?)));
    let (_, oldest) = fetched().min_by_key(|(_, retrieval)| retrieval.retrieved_at)?;
    let queries: BTreeSet<_> = fetched().map(|(_, retrieval)| retrieval.query.as_str()).collect();
    Some(StructureSource {
        registry: oldest.registry.clone(),
        query: Vec::from_iter(queries).join(" "),
        retrieved_at: oldest.retrieved_at,
        fingerprints: fetched()
            .map(|(artefact, _)| (artefact.urn(), artefact.fingerprint()))
            .collect(),
        unknown: Default::default(),
    })
}

/// Sets what follows from `contents`. What the publisher gave stays where that says nothing.
pub async fn fill_details(
    details: &mut Details,
    contents: &Contents,
    storage: &Storage,
) -> Result<()> {
    let held: Vec<_> = contents.artefacts.iter().filter(|artefact| is_tracked(artefact)).collect();
    let describe = |artefact: &&Artefact| {
        let version = artefact.id.rsplit('(').next().unwrap_or_default();
        let is_semantic = version.matches('.').count() == 2 && !version.contains('-');
        manifest::Artefact {
            urn: artefact.urn(),
            stability: if is_semantic { Stability::Semantic } else { Stability::Legacy },
            partial: artefact.partial,
            fingerprint: artefact.fingerprint(),
            partial_of: None,
        }
    };
    let mut listed: Vec<_> = held.iter().map(describe).collect();
    find_wholes(&held, &mut listed, storage).await?;
    details.artefacts.retain(|given| listed.iter().all(|ours| ours.urn != given.urn));
    details.artefacts.extend(listed);
    details.structure_source = source(&held).or(details.structure_source.take());
    details.bindings =
        contents.datasets.iter().filter_map(|dataset| binding(contents, dataset)).collect();
    Ok(())
}
