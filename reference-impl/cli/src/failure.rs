//! How a command fails, and the exit status that says so.

use std::fmt::Display;
use std::path::Path;

use refcat_catalog::{Error, ReadError};
use stocktake_spec::EditionId;
use stocktake_spec::outcome::{Code, Refusal};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    /// The rules said no, or a check found a fault.
    Refused = 1,
    /// The arguments, the location or the way to it are wrong.
    Usage = 2,
    Unknown = 3,
}

/// Why a command has no result.
#[derive(Debug, serde::Serialize)]
pub struct Failure {
    #[serde(skip)]
    pub exit: Exit,
    pub code: &'static str,
    pub message: String,
    pub editions: Vec<EditionId>,
}

impl Failure {
    /// A mistake in the arguments or the set-up.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::refused(Code::BadRequest, message)
    }

    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Error::refused(code, message).into()
    }

    /// Trouble with a file that the user named.
    pub fn file(verb: &str, path: &Path, cause: impl Display) -> Self {
        Self::usage(format!("cannot {verb} {}: {cause}", path.display()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let (exit, code, editions) = match error {
            Error::Unknown { editions, .. } => (Exit::Unknown, "unknown", editions),
            Error::Refused(Refusal { code, editions, .. }) => match code {
                Code::NotACatalog | Code::BadRequest | Code::Unavailable => {
                    (Exit::Usage, code.as_str(), editions)
                }
                _ => (Exit::Refused, code.as_str(), editions),
            },
        };
        Self { exit, code, message, editions }
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Error::from(error).into()
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Error::from(refusal).into()
    }
}

impl From<refcat_stores::Error> for Failure {
    fn from(error: refcat_stores::Error) -> Self {
        Self::usage(error.to_string())
    }
}
