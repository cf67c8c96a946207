//! The reference catalog: immutable editions, and the Inventory that decides which are live.
//!
//! Everything starts from a [`Storage`]. The public side is [`Catalog`], which cannot write and
//! sees live editions only. [`WorkingCopy`], [`CatalogAdmin`] and [`EmbargoReader`] are each
//! constructed on their own, and none can be reached from a `Catalog`.
//!
//! ```
//! use refcat_catalog::{Catalog, NewEdition, SealOptions, Storage, WorkingCopy};
//! use stocktake_spec::manifest::FileRoot;
//!
//! # futures::executor::block_on(async {
//! # let folder = tempfile::tempdir()?;
//! let storage = Storage::local(folder.path())?;
//! let catalog = Catalog::create(&storage).await?;
//!
//! let product = "14100287".parse()?;
//! let copy = WorkingCopy::create(&storage, &product, NewEdition::default()).await?;
//! copy.put_file(FileRoot::Data, "rate.csv", "2026-12,6.8\n".into()).await?;
//! let sealed = copy.seal(&SealOptions::default()).await?;
//!
//! catalog.refresh().await?;
//! assert_eq!(catalog.view(&product, None).await?.id(), sealed.edition.edition);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! A call that changes the catalog ends in one of three ways: it succeeds, it is
//! [refused](Error::Refused) and will never take effect, or its outcome is
//! [unknown](Error::Unknown). The crate is tied to no async runtime. All of its I/O goes through
//! [`object_store::ObjectStore`], and its time and randomness through [`Host`].

pub mod access;
pub mod admin;
mod batch;
mod edition;
mod error;
mod guards;
pub mod health;
mod held;
mod host;
pub mod log;
pub mod marker;
mod objects;
mod operational;
pub mod paths;
mod progress;
mod public;
mod rules;
mod storage;
mod sweep;
mod transaction;
mod working;

/// What [`held`] is built on. The loom test builds the same file on loom's.
mod sync {
    pub(crate) use std::sync::Mutex;
}

pub use admin::CatalogAdmin;
pub use batch::{Batch, Settled};
pub use edition::Edition;
pub use error::{Error, ReadError, Result};
pub use host::{Host, SystemHost};
pub use objects::{Created, DOCUMENT_BYTES_MAX, Objects, Stored};
pub use operational::{EmbargoReader, FullInventory};
pub use progress::Progress;
pub use public::{Catalog, Description, Freshness, LiveInventory};
pub use storage::{Settings, Storage};
pub use working::{
    Details, Discarded, NewEdition, SealCheck, SealOptions, Sealed, WorkingCopy, repair,
};
