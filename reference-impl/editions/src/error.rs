//! The ways this crate words a refusal.

use std::fmt::Display;
use std::path::Path;

use refcat_catalog::{Error, Result};
use stocktake_spec::outcome::Code;

/// The caller asked for something that cannot be done as asked.
pub fn bad_request(message: impl Into<String>) -> Error {
    Error::refused(Code::BadRequest, message)
}

/// Something that was named is not there.
pub fn not_found(message: impl Into<String>) -> Error {
    Error::refused(Code::NotFound, message)
}

/// An input, or a place in it, cannot be loaded.
pub fn bad_input(place: impl Display, flaw: impl Display) -> Error {
    Error::refused(Code::Invalid, format!("{place}: {flaw}"))
}

/// The machine or a server failed.
pub fn unavailable(message: impl Display) -> Error {
    Error::refused(Code::Unavailable, message.to_string())
}

/// Says which file a failure was about.
pub trait About<T> {
    fn about(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> About<T> for Result<T, E> {
    fn about(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| unavailable(format!("cannot {verb} {}: {cause}", path.display())))
    }
}
