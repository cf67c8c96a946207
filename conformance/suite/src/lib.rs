//! The Stocktake conformance suite. It injects crashes, races and stale releases into a catalog
//! backend under a deterministic scheduler, and checks every rule of the spec.
//!
//! ```
//! use stocktake_suite::catalog::{CatalogSuite, Reference};
//! use stocktake_suite::harness::Search;
//!
//! let backend = Reference::default();
//! let search = Search { cases: 5, fixed_cases_max: 5, ..Search::default() };
//! let report = search.run(&CatalogSuite::new(&backend), &|_| {})?;
//! assert!(report.failure.is_none(), "{report}");
//! # Ok::<(), stocktake_suite::harness::Problem>(())
//! ```
//!
//! To test an Inventory log of your own, give it to [`catalog::Reference::on_log`]. To test a whole
//! implementation, implement [`catalog::Backend`].

pub mod catalog;
pub mod harness;
