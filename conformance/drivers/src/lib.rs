//! Runs a catalog backend in any language, through the driver protocol of `spec/driver.md`.
//!
//! A [`Driver`] is a command, and a [`Process`] is one running copy of it.

mod known;
mod problem;
mod process;
pub mod protocol;

pub use known::{KnownFailures, KnownFailuresError};
pub use problem::Problem;
pub use process::{Driver, Process, kill_all};
