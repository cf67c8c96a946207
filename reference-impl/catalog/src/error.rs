//! How calls fail, and what the caller should do next.

use object_store::path::Path;
use stocktake_spec::EditionId;
use stocktake_spec::document::DecodeError;
use stocktake_spec::outcome::{Code, Outcome, Refusal};

/// The result of a call on a catalog.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call did not succeed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// It did not take effect and never will. The message names the fix.
    #[error("{}", .0.message)]
    Refused(Refusal),
    /// It may have taken effect, or may yet. Look, or make the same call again.
    #[error("the outcome is unknown: {message}")]
    Unknown {
        message: String,
        /// For a rollback, the `to` and `if_live` to pass when repeating it.
        editions: Vec<EditionId>,
    },
}

impl Error {
    /// The reason for a refusal; `None` if the outcome is unknown.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused(refusal) => Some(refusal.code),
            Self::Unknown { .. } => None,
        }
    }

    /// A refusal that involves no particular edition.
    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Self::Refused(refusal(code, &[], message))
    }

    /// The same failure, met after something may already have taken effect.
    pub fn unknown(cause: impl Into<Self>) -> Self {
        match cause.into() {
            Self::Refused(Refusal { message, .. }) => Self::unclear(message),
            unknown => unknown,
        }
    }

    pub(crate) fn unclear(message: impl Into<String>) -> Self {
        Self::Unknown { message: message.into(), editions: Vec::new() }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => Self::Refused(refusal),
            Error::Unknown { message, .. } => Self::Unknown { message },
        }
    }
}

pub(crate) fn refusal(code: Code, editions: &[EditionId], message: impl Into<String>) -> Refusal {
    Refusal { code, message: message.into(), editions: editions.to_vec() }
}

/// Why something stored cannot be used. Being absent is not among these: reads answer `None`.
#[derive(Debug, Clone, PartialEq)]
pub enum ReadError {
    /// Storage failed, so nothing is known about the object.
    Unreadable { path: String, detail: String },
    /// The object is damaged.
    Invalid { path: String, detail: String },
    /// The object is of another major format.
    Unsupported { path: String, detail: String },
    /// The log has no versions, but shows that it once had.
    Lost,
    /// The location as a whole cannot be used.
    Refused(Refusal),
}

impl ReadError {
    /// Storage failed for `path`.
    pub fn unreadable(path: impl ToString, detail: impl ToString) -> Self {
        Self::Unreadable { path: path.to_string(), detail: detail.to_string() }
    }

    /// The object at `path` is damaged.
    pub fn invalid(path: impl ToString, detail: impl ToString) -> Self {
        Self::Invalid { path: path.to_string(), detail: detail.to_string() }
    }

    /// The object at `path` did not decode.
    pub fn undecodable(path: &Path, error: DecodeError) -> Self {
        match error {
            DecodeError::Invalid(detail) => Self::invalid(path, detail),
            other => Self::Unsupported { path: path.to_string(), detail: other.to_string() },
        }
    }

    /// The error without any text from the damaged document, which may name embargoed editions.
    pub(crate) fn for_public(self) -> Self {
        match self {
            Self::Invalid { path, .. } => Self::invalid(path, "`refcat doctor` says how"),
            other => other,
        }
    }
}

fn remedy(path: &str) -> &'static str {
    match path.split('/').collect::<Vec<_>>()[..] {
        [_] => "Put back a copy of it from a backup",
        ["deletions", ..] => "Put back a copy of it from a backup, or delete it",
        ["pending", ..] => "Delete it and upload the edition again",
        ["products", _, "journal" | "working" | "decided", _] => {
            "Run `refcat discard` on that edition and build it again"
        }
        ["products", ..] => {
            "Put back a copy of it from a backup, or take the edition down with `refcat admin \
             withdraw` and `refcat admin expunge`"
        }
        _ => {
            "Find the last good version with `refcat verify-catalog --find-newest-consistent`, \
             then run `refcat admin correct`"
        }
    }
}

impl From<ReadError> for Refusal {
    fn from(error: ReadError) -> Self {
        let (code, message) = match error {
            ReadError::Refused(refusal) => return refusal,
            ReadError::Unreadable { path, detail } => {
                (Code::Unavailable, format!("cannot read {path}: {detail}. Try again."))
            }
            ReadError::Invalid { path, detail } => {
                (Code::Invalid, format!("{path} is damaged ({detail}). {}.", remedy(&path)))
            }
            ReadError::Unsupported { path, detail } => {
                (Code::Unsupported, format!("cannot use {path}: {detail}. Upgrade this program."))
            }
            ReadError::Lost => (
                Code::InventoryLost,
                "the catalog's Inventory is missing, in whole or in part. Put it back from a \
                 backup and run `refcat admin restore`, or, with no backup, `refcat admin \
                 rebuild-inventory`."
                    .into(),
            ),
        };
        refusal(code, &[], message)
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::Refused(error.into())
    }
}

impl From<Refusal> for ReadError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
