//! The catalog's Inventory as a Delta table, with one typed row for each entry or tombstone.
//!
//! [`DeltaLog`] takes the place of the root-and-leaf log. The transition rules and the retry loop
//! are the reference catalog's own.
//!
//! ```
//! use std::sync::Arc;
//!
//! use object_store::memory::InMemory;
//! use refcat_catalog::{Catalog, Settings, Storage};
//! use refcat_delta::LogKind;
//!
//! # futures::executor::block_on(async {
//! let store = Arc::new(InMemory::new());
//! let settings = Settings { log: LogKind::Delta.log(), ..Settings::default() };
//! Catalog::create(&Storage::new(store.clone(), settings)).await?;
//!
//! // Whoever opens it later need not know which log it has.
//! let storage = refcat_delta::storage(store, Settings::default()).await?;
//! assert_eq!(Catalog::open(&storage).await?.live().products().count(), 0);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! Every storage request is made by the calling task, and time and randomness come from its
//! [`Host`](refcat_catalog::Host). `delta_kernel` works on copies in memory.

mod actions;
mod choice;
mod contents;
mod find;
mod header;
mod kernel;
mod layout;
mod log;
pub mod plain;
mod replay;
mod rows;
mod upkeep;
mod write;

pub use choice::{LogKind, storage};
pub use log::DeltaLog;
