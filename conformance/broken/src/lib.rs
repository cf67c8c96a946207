//! Backends with one mistake each, and the hunt that `stocktake selftest` makes for them.
//!
//! ```
//! use stocktake_suite::harness::Search;
//!
//! let all = stocktake_broken::catalog::all();
//! let broken = all.iter().find(|broken| broken.about.name == "check-then-put").unwrap();
//! let hunt = broken.hunt(&Search::default())?;
//! assert_eq!(hunt.failure.unwrap().violation.rule, "atomic-publish");
//! # Ok::<(), stocktake_suite::harness::Problem>(())
//! ```

pub mod catalog;
mod entry;
mod stories;
mod tally;

pub use entry::{About, AnySuite, Broken, Hunt, Trial};
pub use stories::story;
pub use tally::{Markdown, Tally, Totals};
