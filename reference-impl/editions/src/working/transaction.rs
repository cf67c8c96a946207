//! Changes to a WorkingCopy that take effect together.

use std::path::Path;

use super::{WorkingCopy, Workshop};
use crate::contents::Contents;
use crate::input::Source;
use crate::sdmx::{self, Artefact, FlowRef, Registry};
use crate::{DatasetRecord, Error, Lineage, LoadOptions, LoadReport, Result, load, metadata};

/// Something to store beside the observations.
#[derive(Debug, Clone)]
pub enum Record {
    /// Sets the fields that `record` has on a table, by default the only one.
    Dataset { table: Option<String>, record: DatasetRecord },
    /// Adds structures, or replaces those with the same URNs.
    Structures(Vec<Artefact>),
    /// Notes something that was done to a table's rows.
    Lineage { table: Option<String>, source: String, activity: String },
}

/// Changes that [`Self::commit`] makes at once, and that dropping this value undoes. A call that
/// fails leaves the transaction as it was.
#[must_use = "a transaction changes nothing until it is committed"]
pub struct Transaction<'a> {
    copy: &'a mut WorkingCopy,
    contents: Contents,
}

impl<'a> Transaction<'a> {
    pub(super) fn new(copy: &'a mut WorkingCopy) -> Self {
        Self { contents: copy.contents.clone(), copy }
    }

    fn attempt<T>(
        &mut self,
        change: impl FnOnce(&Workshop, &mut Contents) -> Result<T>,
    ) -> Result<T> {
        let mut changed = self.contents.clone();
        let result = change(&self.copy.workshop, &mut changed)?;
        self.contents = changed;
        Ok(result)
    }

    /// Stores a record.
    pub fn put(&mut self, record: Record) -> Result<()> {
        self.attempt(|workshop, contents| {
            match record {
                Record::Structures(artefacts) => sdmx::adopt(workshop, contents, artefacts)?,
                Record::Dataset { table, record } => {
                    let at = contents.position(table.as_deref())?;
                    contents.datasets[at].record.update(record);
                }
                Record::Lineage { table, source, activity } => {
                    let dataset = contents.dataset(table.as_deref())?;
                    let (dataset, rows) = (dataset.name.clone(), dataset.rows());
                    let (edition_id, recorded_at) = (workshop.edition, workshop.host.now());
                    let record =
                        Lineage { dataset, source, activity, rows, edition_id, recorded_at };
                    contents.lineage.push(record);
                }
            }
            Ok(())
        })
    }

    /// Loads files of observations, structures or both. A folder is read as a Delta table.
    pub fn bulk_load(
        &mut self,
        files: &[impl AsRef<Path>],
        options: &LoadOptions,
    ) -> Result<LoadReport> {
        let sources: Vec<_> = files.iter().map(|file| Source::file(file.as_ref())).collect();
        self.attempt(|workshop, contents| load::load(workshop, contents, &sources, options))
    }

    /// Loads a dataflow's structures from `registry` and, given `data`, its observations too.
    pub async fn pull(
        &mut self,
        registry: &Registry,
        flow: &FlowRef,
        data: Option<&LoadOptions>,
    ) -> Result<LoadReport> {
        let (host, file) = (self.copy.workshop.host.clone(), self.copy.workshop.scratch_file());
        let (structures, flow) = registry.structures(flow, &*host).await?;
        let mut sources = Vec::new();
        if data.is_some() {
            sources.push(registry.download(&flow, file, &*host).await?);
        }
        self.attempt(|workshop, contents| {
            let artefacts = structures.iter().map(Artefact::urn).collect();
            sdmx::adopt(workshop, contents, structures)?;
            let options = data.cloned().unwrap_or_default();
            Ok(LoadReport { artefacts, ..load::load(workshop, contents, &sources, &options)? })
        })
    }

    /// Removes a table, with its record and lineage.
    pub fn drop_table(&mut self, table: &str) -> Result<()> {
        let dropped = self.contents.datasets.remove(self.contents.position(Some(table))?);
        self.contents.lineage.retain(|record| record.dataset != dropped.name);
        Ok(())
    }

    /// Makes the changes. They are on disk when this returns.
    pub async fn commit(mut self) -> Result<()> {
        self.copy.check_open().await?;
        let workshop = &self.copy.workshop;
        let draft = workshop.scratch_file();
        metadata::write(&workshop.engine, &draft, &self.contents)?;
        let installed = crate::disk::install(&draft, &workshop.folder.join(metadata::FILE));
        if installed.is_err() && draft.exists() {
            return installed;
        }
        self.copy.is_untouched = false;
        self.copy.contents = std::mem::take(&mut self.contents);
        installed.map_err(Error::unknown)?;
        // The seal does this again, so a failure here loses nothing.
        let _ = self.copy.settle().await;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // Whatever stays is removed when the WorkingCopy is next opened or sealed.
        let _ = self.copy.workshop.tidy(&self.copy.contents);
    }
}
