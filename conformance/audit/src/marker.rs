//! The two files at the top of a catalog.

use stocktake_spec::document::{Current, DecodeError, Document, Marker};

use crate::report::{Findings, Note};
use crate::source::Source;
use crate::{Audit, Error, documents};

const MARKER: &str = "catalog.json";
pub(crate) const CURRENT: &str = "CURRENT";

fn unreadable(what: String) -> impl FnOnce(std::io::Error) -> Error {
    |source| Error::Unreadable { what, source }
}

pub(crate) fn children(source: &Source, folder: &str) -> Result<Vec<String>, Error> {
    source.children(folder).map_err(unreadable(format!("the listing of {folder}/")))
}

/// The marker, or `None` if it is damaged.
pub(crate) fn open(
    source: &Source,
    catalog: &str,
    findings: &Findings,
) -> Result<Option<Marker>, Error> {
    let refuse = |why: &str| Err(Error::NotACatalog(format!("{catalog} {why}")));
    let has =
        |name| Ok::<_, Error>(source.size(name).map_err(unreadable(catalog.into()))?.is_some());
    if has("delta-catalog.json")? {
        return refuse(
            "keeps its Inventory in a Delta table, and audit reads only roots and leaves",
        );
    }
    for name in ["meta.duckdb", "bundle.manifest.json"] {
        if has(name)? {
            return refuse(&format!("has {name}, so it holds another layout and is no catalog"));
        }
    }
    let Some(bytes) = source.document(MARKER).map_err(unreadable(MARKER.into()))? else {
        return refuse("has no catalog.json; give the folder or prefix that holds that file");
    };
    if let Err(error @ DecodeError::Unsupported { .. }) = Marker::decode(&bytes) {
        return refuse(&format!("cannot be audited by this Stocktake: {error}"));
    }
    Ok(documents::checked("catalog", &bytes, findings.at(None, MARKER)))
}

/// The marker as it is now, if it can be read.
pub(crate) fn again(source: &Source) -> Option<Marker> {
    Marker::decode(&source.document(MARKER).ok()??).ok()
}

/// What `CURRENT` says, if it is of the marker's epoch. Nothing wrong with it is a violation.
pub(crate) fn hint(audit: &Audit) -> Option<Current> {
    let unusable = |why: String| {
        let message = format!("{why}; readers ignore it, and the next commit replaces it");
        audit.findings.at(None, CURRENT).note(Note::Hint, message);
    };
    let bytes = audit.source.document(CURRENT).map_err(|e| unusable(e.to_string())).ok()??;
    let current = Current::decode(&bytes).map_err(|e| unusable(format!("it is damaged: {e}"))).ok();
    current.filter(|current| current.restore_epoch == audit.marker.restore_epoch)
}
