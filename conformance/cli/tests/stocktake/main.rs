//! The `stocktake` command, run as a user runs it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod check;
mod drivers;
mod gate;
mod rehearse;
mod report;
mod schema;
mod selftest;
