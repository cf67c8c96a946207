//! The structures behind one table.

use super::{
    Artefact, CODELIST, CONCEPT_SCHEME, Component, DATA_STRUCTURE, DATAFLOW, Item, preferred,
};
use crate::contents::{Contents, same};
use crate::error::bad_input;
use crate::working::Workshop;
use crate::{Dataset, DatasetRecord, Result, Role, load};

/// A data structure, with whatever else of its closure an edition holds.
pub struct Structure<'a> {
    artefacts: &'a [Artefact],
    flow: Option<&'a Artefact>,
    pub definition: &'a Artefact,
}

/// SDMX 3.0 may refer to `1.2+.0`, any later compatible version, or leave the version out.
fn find<'a>(artefacts: &'a [Artefact], kind: &str, id: &str) -> Option<&'a Artefact> {
    let of_kind = || artefacts.iter().filter(|held| held.kind == kind);
    let is_open = id.contains('+') || !id.contains('(');
    let any_version = |held: &&Artefact| {
        is_open && super::without_version(&held.id) == super::without_version(id)
    };
    of_kind().find(|held| held.id == id).or_else(|| of_kind().rfind(any_version))
}

impl<'a> Structure<'a> {
    /// `id` names a dataflow or, as SDMX-CSV allows, a data structure.
    pub fn of(contents: &'a Contents, id: &str) -> Option<Self> {
        let artefacts = &contents.artefacts[..];
        let flow = find(artefacts, DATAFLOW, id);
        let definition = flow.and_then(|flow| flow.structure.as_deref()).unwrap_or(id);
        Some(Self { artefacts, flow, definition: find(artefacts, DATA_STRUCTURE, definition)? })
    }

    pub fn key(&self) -> Vec<String> {
        let dimensions = self.definition.components.iter();
        let dimensions = dimensions.filter(|c| matches!(c.role, Role::Dimension | Role::Time));
        dimensions.map(|component| component.id.clone()).collect()
    }

    fn component(&self, column: &str) -> Option<&'a Component> {
        self.definition.components.iter().find(|component| same(&component.id, column))
    }

    fn concept(&self, column: &str) -> Option<&'a Item> {
        let (scheme, id) = self.component(column)?.concept.as_ref()?.rsplit_once('.')?;
        find(self.artefacts, CONCEPT_SCHEME, scheme)?.items.iter().find(|item| item.id == id)
    }

    pub fn codelist(&self, column: &str) -> Option<&'a Artefact> {
        let component = self.component(column)?;
        let core =
            || self.concept(column).filter(|_| component.text_type.is_none())?.codelist.as_ref();
        find(self.artefacts, CODELIST, component.codelist.as_ref().or_else(core)?)
    }

    /// Gives the table its roles and titles. A record that the publisher has filled in stays.
    pub fn describe(&self, dataset: &mut Dataset) {
        for column in &mut dataset.columns {
            column.role = self.component(&column.name).map_or(column.role, |known| known.role);
            let title = self.concept(&column.name).and_then(|concept| preferred(&concept.names));
            column.title = title.map(Into::into).or(column.title.take());
        }
        let named = self.flow.unwrap_or(self.definition);
        let mut record = DatasetRecord {
            identifier: Some(super::without_version(&named.id).into()),
            title: preferred(&named.names).map(Into::into),
            description: preferred(&named.descriptions).map(Into::into),
            publisher: named.id.split(':').next().map(Into::into),
            ..DatasetRecord::default()
        };
        record.update(std::mem::take(&mut dataset.record));
        dataset.record = record;
    }

    /// The first way in which it changes `earlier` other than by adding to it.
    fn breaks(&self, earlier: &Structure) -> Option<String> {
        earlier.definition.components.iter().find_map(|was| match self.component(&was.id) {
            None => Some(format!("it drops {}", was.id)),
            Some(now) if now.role != was.role => Some(format!("it changes the role of {}", was.id)),
            Some(_) => None,
        })
    }
}

/// Adds `artefacts` to `contents`, unless that would leave a table at odds with its structure.
pub fn adopt(workshop: &Workshop, contents: &mut Contents, artefacts: Vec<Artefact>) -> Result<()> {
    if artefacts.is_empty() {
        return Ok(());
    }
    let before = contents.clone();
    for artefact in artefacts {
        let mut held = contents.artefacts.iter_mut();
        match held.find(|held| held.kind == artefact.kind && held.id == artefact.id) {
            Some(whole) if artefact.is_part_of(whole) && artefact.retrieved.is_none() => {}
            Some(held) => *held = artefact,
            None => contents.artefacts.push(artefact),
        }
    }
    let mut registries =
        contents.artefacts.iter().filter_map(|a| Some(&a.retrieved.as_ref()?.registry));
    if let Some(first) = registries.next()
        && let Some(other) = registries.find(|other| *other != first)
    {
        let flaw =
            format!("an edition has one registry, and this has {first}. Use another product.");
        return Err(bad_input(other, flaw));
    }
    let mut datasets = std::mem::take(&mut contents.datasets);
    for dataset in &mut datasets {
        let Some(flow) = dataset.dataflow.clone() else { continue };
        let Some(now) = Structure::of(contents, &flow) else { continue };
        let key = now.key();
        let is_same = key.len() == dataset.key.len()
            && key.iter().all(|a| dataset.key.iter().any(|b| same(a, b)));
        let mut change = Structure::of(&before, &flow).and_then(|earlier| now.breaks(&earlier));
        let fits =
            is_same || (dataset.key_is_inferred && load::rekey(workshop, dataset, key.clone())?);
        if !fits {
            let (new, old) = (key.join(", "), dataset.key.join(", "));
            change =
                change.or(Some(format!("its dimensions are {new}, and the table's are {old}")));
        }
        if let Some(change) = change {
            let flaw = format!(
                "{change}. Only added attributes and measures keep the table {}. Drop that table \
                 first, or start the product again with --from-scratch.",
                dataset.name
            );
            return Err(bad_input(&now.definition.id, flaw));
        }
        dataset.key_is_inferred = false;
        now.describe(dataset);
    }
    contents.datasets = datasets;
    Ok(())
}
