//! The folders that drivers are given. All lie under one, so that an interrupt can remove them.

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use stocktake_faults::BucketId;
use stocktake_suite::catalog::{REPLICA, Role};
use tempfile::TempDir;

use crate::Problem;
use crate::pool::{BUCKETS, Worker};

static TOP: Mutex<Option<TempDir>> = Mutex::new(None);

/// The folder for all others. Its path is canonical, as those in a trace of system calls are.
pub(crate) fn top() -> io::Result<PathBuf> {
    let mut top = TOP.lock();
    let made = || TempDir::with_prefix_in("stocktake-", std::env::temp_dir().canonicalize()?);
    let folder = top.take().map_or_else(made, Ok)?;
    Ok(top.insert(folder).path().into())
}

pub(crate) fn remove() {
    TOP.lock().take();
}

pub(crate) fn failed(error: io::Error) -> Problem {
    let place = std::env::temp_dir();
    Problem::new(format!("cannot work under {}: {error}. Set TMPDIR", place.display()))
}

/// One scenario's catalog and replica, which start as empty folders.
pub(crate) struct Folders(TempDir);

impl Folders {
    pub fn new() -> Result<Self, Problem> {
        let folders =
            Self(top().and_then(|top| TempDir::with_prefix_in("run-", top)).map_err(failed)?);
        for bucket in 0..=REPLICA {
            std::fs::create_dir(folders.of(bucket)).map_err(failed)?;
        }
        Ok(folders)
    }

    pub fn top(&self) -> &Path {
        self.0.path()
    }

    pub fn of(&self, bucket: BucketId) -> PathBuf {
        self.top().join(BUCKETS[usize::from(bucket)])
    }

    /// Makes `worker` a new actor here.
    pub fn admit(&self, worker: &mut Worker, role: &Role) -> Result<(), Problem> {
        let [catalog, replica] = [role.bucket, REPLICA].map(|id| self.of(id).display().to_string());
        worker.open(&role.name, &catalog, &replica, role.seed)
    }
}
