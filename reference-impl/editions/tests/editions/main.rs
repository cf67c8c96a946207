//! Editions with tables, through the library.

#![cfg(feature = "duckdb")]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod acceptance;
mod actions;
mod checks;
mod editions;
mod fixtures;
mod inputs;
mod laptop;
mod peers;
mod projection;
mod registry;
mod samples;
mod search;
mod structures;
mod values;
mod views;
