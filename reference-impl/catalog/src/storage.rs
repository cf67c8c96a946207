//! A handle on one catalog's storage, which remembers the newest version it has seen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use stocktake_spec::outcome::Code;
use stocktake_spec::{Instant, ProductId, Version};

use crate::error::refusal;
use crate::held::Held;
use crate::log::{InventoryLog, RootAndLeaf, Snapshot};
use crate::marker::{self, Marked};
use crate::paths::{self, Note};
use crate::{Error, Host, Objects, ReadError, Result, SystemHost};

/// How often a refresh starts again because the marker moved under it.
const REFRESH_ATTEMPTS: u32 = 8;

/// The parts of a [`Storage`] that can be replaced.
#[derive(Clone)]
pub struct Settings {
    pub log: Arc<dyn InventoryLog>,
    pub host: Arc<dyn Host>,
    /// How many requests a batch keeps in flight.
    pub concurrency: usize,
    /// How far this machine's clock may be ahead of the server's for a release or a prune.
    pub skew_max: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            log: Arc::new(RootAndLeaf),
            host: Arc::new(SystemHost::default()),
            concurrency: 64,
            skew_max: Duration::from_secs(5),
        }
    }
}

/// The newest version, and the marker that vouched for it.
pub(crate) struct Head {
    pub marked: Arc<Marked>,
    pub snapshot: Snapshot,
}

impl Head {
    pub fn version(&self) -> &Version {
        &self.snapshot.version
    }
}

struct Shared {
    io: Objects,
    log: Arc<dyn InventoryLog>,
    skew_max: Duration,
    held: Held<(u64, u64, u64), Arc<Head>>,
    /// The catalog was found to be truly empty. That takes a listing, so it is done once.
    seen_empty: AtomicBool,
}

/// Where a catalog is, and how to reach it. Clones share what they have read, across threads.
#[derive(Clone)]
pub struct Storage {
    shared: Arc<Shared>,
    pub(crate) reason: Option<Arc<str>>,
}

impl Storage {
    /// A catalog at the top of `store`. A put that the store has acknowledged must be durable.
    pub fn new(store: Arc<dyn ObjectStore>, settings: Settings) -> Self {
        let Settings { log, host, concurrency, skew_max } = settings;
        let io = Objects::new(store, host, concurrency);
        let shared = Shared { io, log, skew_max, held: Held::new(), seen_empty: false.into() };
        Self { shared: Arc::new(shared), reason: None }
    }

    /// A catalog in an existing folder, with every write synced to disk.
    pub fn local(folder: impl AsRef<std::path::Path>) -> Result<Self> {
        let disk = LocalFileSystem::new_with_prefix(&folder).map_err(|error| {
            let folder = folder.as_ref().display();
            Error::refused(Code::NotACatalog, format!("cannot use the folder {folder}: {error}"))
        })?;
        Ok(Self::new(Arc::new(disk.with_fsync(true)), Settings::default()))
    }

    /// The same handle, giving `reason` in the event of each version that it writes.
    pub fn because(&self, reason: &str) -> Self {
        Self { shared: self.shared.clone(), reason: Some(reason.into()) }
    }

    /// A handle for reading `product` alone, which may know nothing of the others.
    pub(crate) fn narrowed_to(&self, product: &ProductId) -> Self {
        let Some(log) = self.log().narrowed_to(product) else { return self.clone() };
        let (io, skew_max) = (self.shared.io.clone(), self.shared.skew_max);
        let shared = Shared { io, log, skew_max, held: Held::new(), seen_empty: false.into() };
        Self { shared: Arc::new(shared), reason: None }
    }

    /// The stored objects.
    pub fn objects(&self) -> &Objects {
        &self.shared.io
    }

    /// The log that holds the Inventory.
    pub fn log(&self) -> &dyn InventoryLog {
        &*self.shared.log
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &**self.shared.io.host()
    }

    pub(crate) fn held(&self) -> Option<Arc<Head>> {
        self.shared.held.get()
    }

    pub(crate) fn hold(&self, marked: Arc<Marked>, snapshot: Snapshot) -> Arc<Head> {
        let key = (marked.marker.restore_epoch, snapshot.version.seq, marked.marker.first_seq);
        self.shared.held.advance(key, Arc::new(Head { marked, snapshot }))
    }

    pub(crate) async fn open_marker(&self) -> Result<Arc<Marked>, ReadError> {
        marker::open(self.objects(), self.log().marker_name()).await
    }

    pub(crate) async fn marker_after(&self, known: &Arc<Marked>) -> Result<Arc<Marked>, ReadError> {
        marker::read(self.objects(), self.log().marker_name(), Some(known)).await
    }

    /// Reads the head. The marker is read after it, because a root that retention has deleted
    /// looks like the end of the log, and one that a restore abandoned looks like any other.
    pub(crate) async fn refresh(&self) -> Result<Arc<Head>, ReadError> {
        let held = self.held();
        let mut before = match &held {
            Some(held) => held.marked.clone(),
            None => self.open_marker().await?,
        };
        for _ in 0..REFRESH_ATTEMPTS {
            let epoch = before.marker.restore_epoch;
            let known = (held.as_ref().map(|held| &held.snapshot))
                .filter(|known| known.version.seq > 0 && known.version.restore_epoch == epoch);
            let found = self.log().head(self.objects(), &before.marker, known).await;
            let after = self.marker_after(&before).await?;
            let (old, new) = (&before.marker, &after.marker);
            if new.catalog_id != old.catalog_id {
                let message = "another catalog has taken this one's place. Open it again.";
                return Err(refusal(Code::NotACatalog, &[], message).into());
            }
            if new.restore_epoch < epoch {
                return Err(restore_pending());
            }
            let is_retained = matches!(&found, Ok(Some(head)) if head.version.seq >= new.first_seq);
            if new.restore_epoch != epoch || (new.first_seq != old.first_seq && !is_retained) {
                before = after;
                continue;
            }
            let floor = known.map_or(0, |known| known.version.seq);
            return match found {
                Ok(Some(head)) if head.version.restore_epoch != epoch => Err(restore_pending()),
                Ok(Some(head)) if head.version.seq < floor => Err(ReadError::Lost),
                Ok(Some(head)) => Ok(self.hold(after, head)),
                Ok(None) if (floor, epoch, new.first_seq) == (0, 0, 1) => {
                    Ok(self.hold(after, Snapshot::default()))
                }
                Ok(None) | Err(ReadError::Lost)
                    if floor == 0 && new.previous_first_seq.is_some() =>
                {
                    Err(restore_pending())
                }
                Ok(None) => Err(ReadError::Lost),
                Err(error) => Err(error),
            };
        }
        Err(ReadError::unreadable(self.log().marker_name(), "it keeps changing"))
    }

    /// Reads the head in order to build on it.
    pub(crate) async fn refresh_to_write(&self) -> Result<Arc<Head>, ReadError> {
        let head = self.refresh().await?;
        refuse_replica(&head.marked)?;
        if head.version().seq > 0 || self.shared.seen_empty.load(Ordering::Relaxed) {
            return Ok(head);
        }
        if !self.has_unexplained_manifest().await? {
            self.shared.seen_empty.store(true, Ordering::Relaxed);
            return Ok(head);
        }
        // The explanation may have been tidied away by the first commit, a moment ago.
        let head = self.refresh().await?;
        if head.version().seq == 0 { Err(ReadError::Lost) } else { Ok(head) }
    }

    async fn has_unexplained_manifest(&self) -> Result<bool, ReadError> {
        let io = self.objects();
        'manifests: for object in io.list(&paths::products()).await? {
            let Some(edition) = paths::manifest_of(&object.location) else { continue };
            // An upload makes its registration before it removes its first note.
            for note in [Note::Journal, Note::Uploading, Note::Registration] {
                if io.exists(&note.of(&edition)).await? {
                    continue 'manifests;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The storage server's clock, or this machine's if the store has none to offer.
    pub async fn server_time(&self) -> Result<Instant> {
        let marker = paths::exact(self.log().marker_name());
        Ok(self.objects().server_time(&marker).await?.unwrap_or_else(|| self.host().now()))
    }

    /// The time that releases and windows are judged by: the earlier of ours and the server's.
    pub async fn release_clock(&self) -> Result<Instant> {
        // Ours is read first, so the round trip cannot make it look ahead.
        let ours = self.host().now();
        let theirs = self.server_time().await?;
        // `Date` has whole seconds.
        if ours.since(theirs) > self.shared.skew_max + Duration::from_secs(1) {
            let message = format!(
                "this machine's clock says {ours}, but the storage server's says {theirs}. Set \
                 the clock right and run this again."
            );
            return Err(Error::refused(Code::ClockSkew, message));
        }
        Ok(ours.min(theirs))
    }
}

pub(crate) fn refuse_replica(marked: &Marked) -> Result<(), ReadError> {
    if marked.marker.replica {
        let message = "this is a read-only replica. Make the change in the catalog that feeds it.";
        return Err(refusal(Code::ReadOnly, &[], message).into());
    }
    Ok(())
}

fn restore_pending() -> ReadError {
    let message = "a restore of this catalog has not finished. Run `refcat admin restore` again, \
                   or `refcat admin rebuild-inventory` if that is what was begun.";
    refusal(Code::RestorePending, &[], message).into()
}
