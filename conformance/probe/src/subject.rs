//! The store under test, and the questions that every check asks of it.

use std::sync::Arc;

use bytes::Bytes;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use refcat_stores::{Route, Store};

/// The first object written. It shows that the store can be reached, and where.
pub(crate) const MARKER: &str = "marker";

/// Why a check ended without passing.
#[derive(Debug)]
pub(crate) enum Stop {
    Violation(String),
    Unsupported(String),
    Unclear(String),
    Denied(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let text = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        let is_forbidden = |error: &(dyn std::error::Error + 'static)| {
            let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
            kind == Some(std::io::ErrorKind::PermissionDenied)
        };
        let top: &dyn std::error::Error = &error;
        match &error {
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => Self::Denied(text),
            _ if std::iter::successors(Some(top), |e| e.source()).any(is_forbidden) => {
                Self::Denied(text)
            }
            Error::NotImplemented { .. } | Error::NotSupported { .. } => {
                Self::Unsupported("this kind of store has no such request".into())
            }
            // The client gives an HTTP status that it has no variant for only as text.
            _ if text.contains("501 Not Implemented") => {
                Self::Unsupported("the server answers 501 Not Implemented".into())
            }
            _ => Self::Unclear(text),
        }
    }
}

impl Stop {
    /// For a feature that no catalog can do without.
    pub fn required(self) -> Self {
        match self {
            Self::Unsupported(why) => Self::Violation(format!("there is no create: {why}")),
            other => other,
        }
    }
}

/// Ends the check with a violation unless `holds`.
pub(crate) fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Violation(otherwise.into())) }
}

pub(crate) struct Subject {
    pub store: Store,
    pub objects: Arc<dyn ObjectStore>,
    /// How [`MARKER`] was reached; none on a local disk.
    pub route: Option<Route>,
}

impl Subject {
    pub async fn reach(store: &Store) -> Result<Self, Stop> {
        let objects = store.objects();
        let stored = objects.put(&MARKER.into(), "probe".into()).await?;
        Ok(Self { store: store.clone(), objects, route: stored.extensions.get().cloned() })
    }

    /// Writes with no condition, and returns the condition "still as I wrote it".
    pub async fn write(&self, key: &str, bytes: impl Into<Bytes>) -> Result<UpdateVersion, Stop> {
        Ok(self.objects.put(&key.into(), bytes.into().into()).await?.into())
    }

    /// Whether a conditional write was accepted.
    pub async fn attempt(
        &self,
        key: &str,
        bytes: impl Into<Bytes>,
        mode: PutMode,
    ) -> Result<bool, Stop> {
        let is_create = mode == PutMode::Create;
        match self.objects.put_opts(&key.into(), bytes.into().into(), mode.into()).await {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(false),
            Err(Error::NotFound { .. }) if !is_create => Ok(false),
            Err(error) if is_create => Err(Stop::from(error).required()),
            Err(error) => Err(error.into()),
        }
    }

    /// The object's bytes, or none if it is absent.
    pub async fn read(&self, key: &str) -> Result<Option<Bytes>, Stop> {
        match self.objects.get(&key.into()).await {
            Ok(found) => Ok(Some(found.bytes().await?)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn holds(&self, key: &str, text: &str) -> Result<bool, Stop> {
        Ok(self.read(key).await?.is_some_and(|bytes| bytes == text))
    }
}
