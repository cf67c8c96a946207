//! Holds the spec's text, data and types to one another.

#![allow(clippy::unwrap_used, clippy::panic)]

mod driver;
mod model;
mod recovery;
mod text;
mod values;
mod vectors;
mod world;

use std::path::{Path, PathBuf};

fn in_spec(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn page(name: &str) -> String {
    std::fs::read_to_string(in_spec(name)).unwrap()
}
