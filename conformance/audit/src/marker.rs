//! The two files at the top of a catalog.

use stocktake_spec::document::{Current, DecodeError, Document, Marker};

use crate::report::{Findings, Note};
use crate::source::Source;
use crate::{Audit, Error, documents};

const MARKER: &str = "catalog.json";
pub(crate) const DELTA_MARKER: &str = "delta-catalog.json";
pub(crate) const CURRENT: &str = "CURRENT";

fn unreadable(what: String) -> impl FnOnce(std::io::Error) -> Error {
    |source| Error::Unreadable { what, source }
}

pub(crate) fn children(source: &Source, folder: &str) -> Result<Vec<String>, Error> {
    source.children(folder).map_err(unreadable(format!("the listing of {folder}/")))
}

/// The marker's name and contents, or `None` if it is damaged.
pub(crate) fn open(
    source: &Source,
    catalog: &str,
    findings: &Findings,
) -> Result<Option<(&'static str, Marker)>, Error> {
    let refuse = |why: &str| Err(Error::NotACatalog(format!("{catalog} {why}")));
    let has =
        |name| Ok::<_, Error>(source.size(name).map_err(unreadable(catalog.into()))?.is_some());
    for name in ["meta.duckdb", "bundle.manifest.json"] {
        if has(name)? {
            return refuse(&format!("has {name}, so it holds another layout and is no catalog"));
        }
    }
    let name = match (has(MARKER)?, has(DELTA_MARKER)?) {
        (true, true) => {
            return refuse(&format!("has {MARKER} and {DELTA_MARKER}; remove the stray one"));
        }
        (false, true) => DELTA_MARKER,
        (_, false) => MARKER,
    };
    let Some(bytes) = source.document(name).map_err(unreadable(name.into()))? else {
        return refuse("has no catalog.json; give the folder or prefix that holds that file");
    };
    if let Err(error @ DecodeError::Unsupported { .. }) = Marker::decode(&bytes) {
        return refuse(&format!("cannot be audited by this Stocktake: {error}"));
    }
    let marker = documents::checked::<Marker>("catalog", &bytes, findings.at(None, name));
    if name == DELTA_MARKER && marker.as_ref().is_some_and(|marker| marker.replica) {
        return refuse("is a mirror or an unfinished copy; audit the catalog that it came from");
    }
    Ok(marker.map(|marker| (name, marker)))
}

/// The marker as it is now, if it can be read.
pub(crate) fn again(audit: &Audit) -> Option<Marker> {
    Marker::decode(&audit.source.document(audit.marker_name).ok()??).ok()
}

/// What `CURRENT` says, if it is of the marker's epoch. Nothing wrong with it is a violation.
pub(crate) fn hint(audit: &Audit, findings: &Findings) -> Option<Current> {
    let unusable = |why: String| {
        let message = format!("{why}; readers ignore it, and the next commit replaces it");
        findings.at(None, CURRENT).note(Note::Hint, message);
    };
    let bytes = audit.source.document(CURRENT).map_err(|e| unusable(e.to_string())).ok()??;
    let current = Current::decode(&bytes).map_err(|e| unusable(format!("it is damaged: {e}"))).ok();
    current.filter(|current| current.restore_epoch == audit.marker.restore_epoch)
}
