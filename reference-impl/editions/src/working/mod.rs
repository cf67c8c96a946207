//! A WorkingCopy that holds tables.
//!
//! `metadata.duckdb` is its one record of what it holds, and a change takes effect when a new one
//! is renamed into place. Everything else follows from that file: a Parquet file that it does not
//! name is removed, and `tables.ducklake` and `search/` are made from it at the seal.

mod seal;
mod transaction;
mod workshop;

use std::collections::HashSet;
use std::path::Path;

use refcat_catalog::{NewEdition, Storage};
use stocktake_spec::ProductId;
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;

pub use self::seal::{Prepared, SealOptions};
pub use self::transaction::{Record, Transaction};
pub(crate) use self::workshop::Workshop;
use self::workshop::{Lock, is_table_file};
use crate::contents::Contents;
use crate::error::About;
use crate::search::{self, Embedder, Indexed};
use crate::{
    Dataset, EditionView, Error, LoadOptions, LoadReport, Result, TABLES_FIELD, metadata, sdmx,
};

/// A product's unsealed edition, in a catalog on a local disk. While this value lives, no other
/// can be opened on the same edition.
///
/// Sealing or discarding it consumes it, so it cannot be used afterwards:
///
/// ```compile_fail,E0382
/// # async fn f(copy: refcat_editions::WorkingCopy) {
/// let _ = copy.seal(&Default::default()).await;
/// let _ = copy.view();
/// # }
/// ```
pub struct WorkingCopy {
    copy: refcat_catalog::WorkingCopy,
    contents: Contents,
    workshop: Workshop,
    lock: Lock,
    is_untouched: bool,
}

/// The predecessor's file of this name, unless the WorkingCopy was begun from scratch.
async fn carried(copy: &refcat_catalog::WorkingCopy, name: &str) -> Result<Option<Vec<u8>>> {
    if copy.is_from_scratch() {
        return Ok(None);
    }
    let Some(predecessor) = copy.predecessor().await? else { return Ok(None) };
    let Some(file) = predecessor.file(FileRoot::Edition, name) else { return Ok(None) };
    Ok(Some(predecessor.contents(file).await?))
}

impl WorkingCopy {
    /// Begins the next edition of `product`. `folder` is where `storage` keeps the catalog.
    pub async fn create(
        storage: &Storage,
        folder: &Path,
        product: &ProductId,
        new: NewEdition,
    ) -> Result<Self> {
        Self::open(refcat_catalog::WorkingCopy::create(storage, product, new).await?, folder).await
    }

    /// Takes up the WorkingCopy that `product` has.
    pub async fn resume(storage: &Storage, folder: &Path, product: &ProductId) -> Result<Self> {
        Self::open(refcat_catalog::WorkingCopy::resume(storage, product).await?, folder).await
    }

    /// Takes up `copy`, and clears away whatever an interrupted load left in it.
    pub async fn open(mut copy: refcat_catalog::WorkingCopy, folder: &Path) -> Result<Self> {
        let (workshop, lock) = Workshop::open(&copy, folder)?;
        copy.check_unsealed().await?;
        let file = workshop.folder.join(metadata::FILE);
        let is_new = !file.try_exists().about("read", &file)?;
        let inherited = if is_new { carried(&copy, metadata::FILE).await? } else { None };
        if let Some(bytes) = &inherited {
            workshop.install_bytes(metadata::FILE, bytes)?;
        }
        let contents = if is_new && inherited.is_none() {
            let blank = Contents::default();
            workshop
                .install(metadata::FILE, |file| metadata::write(&workshop.engine, file, &blank))?;
            blank
        } else {
            metadata::read(&workshop.engine, &file)?
        };
        workshop.tidy(&contents)?;
        let mut details = copy.details().clone();
        if details.producer_fields.insert(TABLES_FIELD.into(), metadata::FORMAT.into()).is_none() {
            copy.amend(details, |_| true).await?;
        }
        Ok(Self { copy, contents, workshop, lock, is_untouched: is_new })
    }

    /// Its product, and the id that its edition will have.
    pub fn name(&self) -> &EditionRef {
        self.copy.name()
    }

    /// Whether this handle is the first on it and has committed nothing, so that a discard would
    /// lose no table.
    pub fn is_untouched(&self) -> bool {
        self.is_untouched
    }

    /// Its tables.
    pub fn datasets(&self) -> &[Dataset] {
        &self.contents.datasets
    }

    /// Begins changes that take effect together or not at all.
    pub fn transaction(&mut self) -> Transaction<'_> {
        Transaction::new(self)
    }

    /// [`Transaction::put`], committed.
    pub async fn put(&mut self, record: Record) -> Result<()> {
        let mut transaction = self.transaction();
        transaction.put(record)?;
        transaction.commit().await
    }

    /// [`Transaction::bulk_load`], committed.
    pub async fn bulk_load(
        &mut self,
        files: &[impl AsRef<Path>],
        options: &LoadOptions,
    ) -> Result<LoadReport> {
        let mut transaction = self.transaction();
        let report = transaction.bulk_load(files, options)?;
        transaction.commit().await.map(|()| report)
    }

    /// Reads what has been written so far.
    pub fn view(&self) -> Result<EditionView<'_>> {
        EditionView::unsealed(&self.workshop, &self.contents)
    }

    /// Builds `search/`, as every seal does. With an `embedder`, each text gets an embedding, and
    /// only texts that had none are sent to it. Without one, the embeddings of unchanged texts stay.
    pub async fn build_index(&mut self, embedder: Option<&dyn Embedder>) -> Result<Indexed> {
        let (workshop, documents) = (&self.workshop, search::documents(&self.contents));
        workshop.install_bytes(search::WORDS_FILE, &search::index_words(&documents)?)?;
        let own = workshop.folder.join(search::EMBEDDINGS_FILE);
        let held = match own.exists() {
            true => Some(std::fs::read(&own).about("read", &own)?),
            false => carried(&self.copy, search::EMBEDDINGS_FILE).await?,
        };
        let (embeddings, indexed) = search::embed(&documents, held.as_deref(), embedder)?;
        if let Some(bytes) = embeddings {
            workshop.install_bytes(search::EMBEDDINGS_FILE, &bytes)?;
        }
        workshop.tidy(&self.contents).map(|()| indexed)
    }

    /// Throws it away, with its own files.
    pub async fn discard(self) -> Result<refcat_catalog::Discarded> {
        self.copy.discard().await
    }

    /// Refuses if a program that does not take the lock has sealed or discarded it.
    async fn check_open(&self) -> Result<()> {
        self.copy.check_unsealed().await?;
        let (storage, name) = (self.copy.storage(), self.name());
        if !refcat_catalog::WorkingCopy::claims(storage, &name.product).await?.contains(name) {
            let message =
                format!("the WorkingCopy of {} was discarded. Begin another.", name.product);
            return Err(Error::refused(Code::Discarded, message));
        }
        Ok(())
    }

    /// Brings the catalog's record of the WorkingCopy into line with `metadata.duckdb`.
    async fn settle(&mut self) -> Result<()> {
        self.workshop.tidy(&self.contents)?;
        let mut details = self.copy.details().clone();
        sdmx::fill_details(&mut details, &self.contents, self.copy.storage()).await?;
        let used: HashSet<_> = self.contents.files().map(|file| file.path.as_str()).collect();
        let is_kept = |path: &str| !is_table_file(path) || used.contains(path);
        let keeps_all = self.copy.inherited().iter().all(|file| is_kept(file.path.as_str()));
        if keeps_all && details == *self.copy.details() {
            return Ok(());
        }
        self.copy.amend(details, |file| is_kept(file.path.as_str())).await
    }
}
