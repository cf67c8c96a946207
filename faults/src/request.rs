//! The requests that a task can block on, and their replies.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{Attributes, GetOptions, ObjectMeta, PutMode, PutResult};

use crate::{Answer, BucketId, Verb};

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub bucket: BucketId,
    pub path: Path,
    pub body: Body,
}

#[derive(Debug, Clone)]
pub(crate) enum Body {
    Pause(Verb, Duration),
    Get(Box<GetOptions>),
    /// `offset` bounds the names listed; `cursor` is the last name of the page before.
    List {
        offset: Option<Path>,
        cursor: Option<Path>,
    },
    Put {
        bytes: Bytes,
        mode: PutMode,
        attributes: Attributes,
        in_place: bool,
    },
    Delete,
}

impl Body {
    pub fn overwrite(bytes: Bytes) -> Self {
        Self::Put {
            bytes,
            mode: PutMode::Overwrite,
            attributes: Attributes::new(),
            in_place: false,
        }
    }

    pub fn verb(&self) -> Verb {
        match self {
            Self::Pause(verb, _) => *verb,
            Self::Get(options) if options.head => Verb::Head,
            Self::Get(_) => Verb::Get,
            Self::List { .. } => Verb::List,
            Self::Put { mode: PutMode::Overwrite, .. } => Verb::Put,
            Self::Put { mode: PutMode::Create, .. } => Verb::Create,
            Self::Put { mode: PutMode::Update(_), .. } => Verb::Update,
            Self::Delete => Verb::Delete,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Success {
    Done,
    Got { bytes: Bytes, meta: ObjectMeta, range: Range<u64>, attributes: Attributes },
    Page { objects: Vec<ObjectMeta>, more: bool },
    Stored(PutResult),
}

pub(crate) type Reply = object_store::Result<Success>;

pub(crate) fn answer(reply: &Reply) -> Answer {
    use object_store::Error::*;
    match reply {
        Ok(_) => Answer::Ok,
        Err(NotFound { .. }) => Answer::NotFound,
        Err(AlreadyExists { .. } | Precondition { .. } | NotModified { .. }) => Answer::Refused,
        Err(_) => Answer::Failed,
    }
}

/// The HTTP statuses behind the simulated errors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Status {
    #[error("404 Not Found")]
    NotFound,
    #[error("409 Conflict")]
    Conflict,
    #[error("412 Precondition Failed")]
    Precondition,
    #[error("503 Server Busy")]
    Busy,
    #[error("the request timed out")]
    Timeout,
}

impl Status {
    /// The status behind an error from a [`SimStore`](crate::SimStore).
    pub fn of(error: &object_store::Error) -> Option<Self> {
        std::error::Error::source(error)?.downcast_ref().copied()
    }

    pub(crate) fn at(self, path: &Path) -> object_store::Error {
        use object_store::Error;
        let path = path.as_ref().to_owned();
        match self {
            Self::NotFound => Error::NotFound { path, source: self.into() },
            Self::Conflict => Error::AlreadyExists { path, source: self.into() },
            Self::Precondition => Error::Precondition { path, source: self.into() },
            Self::Busy | Self::Timeout => {
                Error::Generic { store: "simulated", source: self.into() }
            }
        }
    }
}
