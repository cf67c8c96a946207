//! Decodes a document and holds it to its schema.

use stocktake_spec::document::{DecodeError, Document};
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::check::validate;

use crate::report::{Doubt, Site};

/// The document, if it can be used. One that only departs from its schema still can.
pub(crate) fn checked<D: Document>(kind: &str, bytes: &[u8], site: Site) -> Option<D> {
    let document = decoded(bytes, site)?;
    hold_to_schema(kind, bytes, site);
    Some(document)
}

pub(crate) fn decoded<D: Document>(bytes: &[u8], site: Site) -> Option<D> {
    let report = |error| match error {
        DecodeError::Invalid(why) => {
            site.broke(Rule::ValidDocuments, format!("it is damaged: {why}"))
        }
        other => site.doubt(Doubt::Unsupported, format!("{other}; use a later Stocktake")),
    };
    D::decode(bytes).map_err(report).ok()
}

pub(crate) fn hold_to_schema(kind: &str, bytes: &[u8], site: Site) {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    site.hold(validate(kind, "it", bytes));
}
