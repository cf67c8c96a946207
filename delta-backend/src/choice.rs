//! Which of the two logs a catalog has.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use object_store::ObjectStore;
use refcat_catalog::log::{InventoryLog, RootAndLeaf};
use refcat_catalog::{Objects, Result, Settings, Storage};

use crate::{DeltaLog, layout};

/// The logs that a catalog can be created on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LogKind {
    #[default]
    RootAndLeaf,
    Delta,
}

impl LogKind {
    /// The log, with its default settings.
    pub fn log(self) -> Arc<dyn InventoryLog> {
        match self {
            Self::RootAndLeaf => Arc::new(RootAndLeaf),
            Self::Delta => Arc::new(DeltaLog::default()),
        }
    }

    /// The word for it on a command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RootAndLeaf => "root-and-leaf",
            Self::Delta => "delta",
        }
    }
}

impl fmt::Display for LogKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for LogKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = [Self::RootAndLeaf, Self::Delta].into_iter().find(|k| k.as_str() == text);
        named.ok_or_else(|| format!("{text:?} is not a log. Choose root-and-leaf or delta."))
    }
}

/// The catalog at the top of `store`: on the Delta log if it has that log's marker, and otherwise
/// on `settings.log`. This takes one request.
pub async fn storage(store: Arc<dyn ObjectStore>, mut settings: Settings) -> Result<Storage> {
    let io = Objects::new(store.clone(), settings.host.clone(), 1);
    if settings.log.marker_name() != layout::MARKER && io.exists(&layout::MARKER.into()).await? {
        settings.log = LogKind::Delta.log();
    }
    Ok(Storage::new(store, settings))
}
