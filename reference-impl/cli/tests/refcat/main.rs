//! Runs the `refcat` program as its users do.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod alerts;
mod copies;
mod damage;
mod day;
mod delta;
mod desk;
mod kill;
mod later_minor;
mod leaks;
mod publishing;
mod retention;
#[cfg(feature = "editions")]
mod tables;
mod usage;
