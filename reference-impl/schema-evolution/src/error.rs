//! Why a call failed, and what the caller can do about it.

/// The result of a call to the engine or its storage.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every kind but [`Storage`](Self::Storage) means that nothing changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Correct the request.
    Invalid,
    /// Present a known token.
    Unauthenticated,
    /// Ask for the permission.
    Forbidden,
    /// Check the id or name.
    NotFound,
    /// Read the current state and decide again.
    Conflict,
    /// Send less, or raise the budget that the message names.
    OverBudget,
    /// Storage failed. A change may or may not have been committed, so read before retrying.
    Storage,
}

/// A refusal or failure. The message never holds a value from an object.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl ErrorKind {
    /// An error of this kind.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

/// Returns an error of the given kind with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::ErrorKind::$kind.because(format!($($message)+)))
    };
}

pub(crate) use refuse;
