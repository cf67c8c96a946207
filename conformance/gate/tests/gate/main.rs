//! The gate on temporary git repositories that hold our own spec.

#![allow(clippy::unwrap_used, clippy::panic)]

mod behaviour;
mod catalogs;
mod keywords;
mod reports;
mod repository;
mod schemas;
mod setup;
mod traces;
mod versions;
