//! One thing that is wrong in storage.

use serde::Serialize;
use stocktake_spec::outcome::{Code, Refusal};

use crate::ReadError;

/// Something stored that is damaged, missing or unreadable.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fault {
    /// `unavailable` means that storage failed, so the object may well be sound.
    pub code: Code,
    pub path: Option<String>,
    /// What is wrong, and what mends it.
    pub message: String,
    #[serde(skip)]
    cause: ReadError,
    #[serde(skip)]
    is_public: bool,
}

impl Fault {
    /// `is_public` says whether the object's name may be shown to anyone.
    pub(crate) fn new(cause: ReadError, is_public: bool) -> Self {
        let path = match &cause {
            ReadError::Unreadable { path, .. }
            | ReadError::Invalid { path, .. }
            | ReadError::Unsupported { path, .. } => Some(path.clone()),
            ReadError::Lost | ReadError::Refused(_) => None,
        };
        let Refusal { code, message, .. } = cause.clone().into();
        Self { code, path, message, cause, is_public }
    }

    /// The same fault without the name of an edition that is not public, and without any text
    /// quoted from a damaged document.
    pub fn conceal(self) -> Self {
        if !self.is_public {
            let state = if self.code == Code::Unavailable { "unreadable" } else { "damaged" };
            let message = format!(
                "a file of an edition that is not public is {state}. --show-embargoed names it."
            );
            return Self { path: None, message, ..self };
        }
        if let ReadError::Invalid { path, detail } = &self.cause
            && let Some((open, close)) = detail.find('"').zip(detail.rfind('"'))
        {
            let detail = format!("{}\"…{}", &detail[..open], &detail[close..]);
            return Self::new(ReadError::invalid(path, detail), true);
        }
        self
    }
}
