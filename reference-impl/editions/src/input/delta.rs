//! A Delta table as an input.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::local::LocalFileSystem;

use super::Source;
use crate::Result;
use crate::error::{About, bad_input};

/// Writes the rows of the table's newest version to `copy`.
pub fn as_parquet(source: &Source, copy: PathBuf) -> Result<Source> {
    if !source.path.join("_delta_log").is_dir() {
        let flaw = "it is a folder, and not a Delta table. Name the files in it.";
        return Err(bad_input(&source.origin, flaw));
    }
    let store = LocalFileSystem::new_with_prefix(&source.path).about("read", &source.path)?;
    let file = File::create(&copy).about("write", &copy)?;
    refcat_delta::plain::to_parquet(Arc::new(store), file).map_err(|cause| {
        bad_input(&source.origin, format!("the Delta table cannot be read: {cause}"))
    })?;
    Ok(Source { path: copy, origin: source.origin.clone() })
}
