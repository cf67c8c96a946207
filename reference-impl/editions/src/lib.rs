#![cfg(feature = "duckdb")]
//! Statistical tables in catalog editions: load, seal, query and search them with DuckDB.
//!
//! ```
//! use refcat_catalog::{Catalog, NewEdition, Storage};
//! use refcat_editions::{EditionView, LoadOptions, WorkingCopy};
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! # let home = tempfile::tempdir()?;
//! # let (folder, file) = (&home.path().join("stats"), home.path().join("rates.csv"));
//! # std::fs::create_dir(folder)?;
//! std::fs::write(&file, "period,area,value\n2026-12,01,6.8\n")?;
//! let storage = Storage::local(folder)?;
//! let catalog = Catalog::create(&storage).await?;
//!
//! let product = "rates".parse()?;
//! let mut copy = WorkingCopy::create(&storage, folder, &product, NewEdition::default()).await?;
//! copy.bulk_load(&[file], &LoadOptions::default()).await?;
//! copy.seal(&Default::default()).await?;
//!
//! catalog.refresh().await?;
//! let view = EditionView::open(catalog.view(&product, None).await?, Some(folder)).await?;
//! let answer = view.query("SELECT area, value FROM observations").await?;
//! assert_eq!(answer.texts(), [["01", "6.8"]]);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! Calls are `async` because the catalog's are, but DuckDB's work blocks the calling thread.

mod checks;
mod contents;
mod disk;
mod error;
mod http;
mod input;
mod lake;
mod load;
mod metadata;
mod projection;
pub mod sdmx;
mod search;
mod sql;
mod view;
mod working;

pub use checks::{Check, Confidentiality, NoRows};
pub use contents::{Column, DataFile, Dataset, DatasetRecord, Lineage, Member, Role, Type};
pub use load::{DecimalMark, LoadOptions, LoadReport, Loaded, Mode};
pub use projection::{Projected, project};
pub use refcat_catalog::{Error, Result};
#[cfg(feature = "embeddings")]
pub use search::SentenceModel;
pub use search::{Embedder, Hit, Indexed, Subject};
pub use view::{Answer, EditionView, Facet, Filter, Format, Found, Scope, Select, Value};
pub use working::{Prepared, Record, SealOptions, Transaction, WorkingCopy};

/// The member of `producer_fields` that marks an edition as one of this crate's. Its successors
/// have to be sealed through [`WorkingCopy`], or they would lack their metadata and indexes.
pub const TABLES_FIELD: &str = "refcat_tables";
