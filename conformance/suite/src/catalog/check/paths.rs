//! Where the layout puts an edition's manifest and notes.

use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::EditionRef;

use crate::catalog::stored_path;

pub fn manifest_path(name: &EditionRef) -> String {
    stored_path(name, FileRoot::Edition, "manifest.json")
}

/// `folder` is `working`, `decided`, `journal` or `uploading`.
pub fn note_path(folder: &str, EditionRef { product, edition }: &EditionRef) -> String {
    format!("products/{product}/{folder}/{edition}.json")
}

pub fn registration_path(EditionRef { product, edition }: &EditionRef) -> String {
    format!("pending/{product}/{edition}.json")
}
