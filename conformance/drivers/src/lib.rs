//! Runs a catalog backend in any language, through the driver protocol of `spec/driver.md`.
//!
//! A [`Driver`] is a command, and a [`Process`] is one running copy of it. A [`DriverSuite`] runs
//! the catalog suite on such processes, in one [`Mode`]. [`serve`] is the other side, for a driver
//! written in Rust.

mod black_box;
mod disk;
mod endpoint;
mod known;
mod mode;
mod pool;
mod problem;
mod process;
pub mod protocol;
mod recovery;
mod scratch;
mod serve;
mod suite;

pub use known::{KnownFailures, KnownFailuresError};
pub use mode::Mode;
pub use problem::Problem;
pub use process::{Driver, Process, clean_up};
pub use serve::{Opening, Served, serve};
pub use suite::{Candidate, DriverSuite};
