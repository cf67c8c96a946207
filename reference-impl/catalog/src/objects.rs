//! Storage requests, each retried a bounded number of times and with its meaning made exact.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::join_all;
use object_store::path::Path;
use object_store::{
    Error as StoreError, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    UpdateVersion,
};
use stocktake_spec::Instant;
use stocktake_spec::document::Document;
use stocktake_spec::outcome::{Code, Refusal};

use crate::error::refusal;
use crate::{Host, ReadError};

/// The largest document that is read: a root of about 1.3 million products.
pub const DOCUMENT_BYTES_MAX: u64 = 256 << 20;
/// A larger file is read and written in pieces of this size.
pub(crate) const PIECE_BYTES: u64 = 8 << 20;
/// Cloud clients retry on their own, so these attempts only bridge what outlasts that.
const ATTEMPTS: u32 = 3;

/// An object's bytes, and the version that a conditional update needs.
#[derive(Debug, Clone)]
pub struct Stored {
    pub bytes: Bytes,
    pub version: UpdateVersion,
}

/// What an exclusive create found.
#[derive(Debug, Clone)]
#[must_use]
pub enum Created {
    /// The object holds our bytes. This is its entity tag.
    Ours(Option<String>),
    /// The object holds these other bytes.
    Theirs(Bytes),
}

/// A store together with the host that paces its retries.
///
/// A write that fails may still have landed, or may land later. Its error is a [`Refusal`] only
/// for callers to whom that does not matter; the others pass it to [`crate::Error::unknown`].
#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    host: Arc<dyn Host>,
    concurrency: usize,
}

fn is_taken(error: &StoreError) -> bool {
    matches!(error, StoreError::AlreadyExists { .. } | StoreError::Precondition { .. })
}

pub(crate) fn write_failed(path: &Path, detail: impl std::fmt::Display) -> Refusal {
    refusal(Code::Unavailable, &[], format!("cannot write {path}: {detail}. Try again."))
}

fn found<T>(path: &Path, result: object_store::Result<T>) -> Result<Option<T>, ReadError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(StoreError::NotFound { .. }) => Ok(None),
        Err(error) => Err(ReadError::unreadable(path, error)),
    }
}

impl Objects {
    /// `concurrency` bounds the requests that one [`Self::all`] keeps in flight.
    pub fn new(store: Arc<dyn ObjectStore>, host: Arc<dyn Host>, concurrency: usize) -> Self {
        Self { store, host, concurrency: concurrency.max(1) }
    }

    /// The store itself.
    pub fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.store
    }

    /// The host.
    pub fn host(&self) -> &Arc<dyn Host> {
        &self.host
    }

    /// Waits for a random time that grows with `attempt`, to at most about a second.
    pub async fn back_off(&self, attempt: u32) {
        let micros_max = 16_000 << attempt.min(6);
        self.host.sleep(Duration::from_micros(self.host.random() as u64 % micros_max)).await;
    }

    /// Runs `work` concurrently and returns the results in order. A failure cancels nothing, so
    /// no write is left in flight.
    pub fn all<F: Future, I: IntoIterator<Item = F>>(
        &self,
        work: I,
    ) -> impl Future<Output = Vec<F::Output>> + use<F, I> {
        all_within(self.concurrency, Vec::from_iter(work).into_iter())
    }

    /// Like [`Self::all`], for `count` pieces of work that `make` makes only as their turns come.
    pub(crate) async fn each<F: Future>(
        &self,
        count: usize,
        make: impl FnMut(usize) -> F,
    ) -> Vec<F::Output> {
        all_within(self.concurrency, (0..count).map(make)).await
    }

    /// Like [`Self::all`], for work that holds a large piece of a file in memory.
    pub fn few<F: Future, I: IntoIterator<Item = F>>(
        &self,
        work: I,
    ) -> impl Future<Output = Vec<F::Output>> + use<F, I> {
        all_within(self.concurrency.min(4), Vec::from_iter(work).into_iter())
    }

    /// Like [`Self::all`], for work that itself runs [a few](Self::few) files at once.
    pub fn some<F: Future, I: IntoIterator<Item = F>>(
        &self,
        work: I,
    ) -> impl Future<Output = Vec<F::Output>> + use<F, I> {
        all_within(self.concurrency.div_ceil(4), Vec::from_iter(work).into_iter())
    }

    async fn retried<T, F>(&self, request: impl Fn() -> F) -> object_store::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let mut attempt = 1;
        loop {
            match request().await {
                Err(StoreError::Generic { .. }) if attempt < ATTEMPTS => {}
                settled => return settled,
            }
            self.back_off(attempt).await;
            attempt += 1;
        }
    }

    /// The object's size and version, and its bytes unless there are more than `bytes_max`.
    async fn get_within(
        &self,
        path: &Path,
        bytes_max: u64,
    ) -> Result<Option<(u64, Stored)>, ReadError> {
        let request = || async {
            let mut got = self.store.get_opts(path, GetOptions::default()).await?;
            let version =
                UpdateVersion { e_tag: got.meta.e_tag.take(), version: got.meta.version.take() };
            let size = got.meta.size;
            let bytes = if size <= bytes_max { got.bytes().await? } else { Bytes::new() };
            Ok((size, Stored { bytes, version }))
        };
        found(path, self.retried(request).await)
    }

    /// Reads a document's bytes.
    pub async fn get(&self, path: &Path) -> Result<Option<Stored>, ReadError> {
        match self.get_within(path, DOCUMENT_BYTES_MAX).await? {
            Some((size, _)) if size > DOCUMENT_BYTES_MAX => {
                Err(ReadError::invalid(path, format!("it has {size} bytes; the limit is 256 MiB")))
            }
            other => Ok(other.map(|(_, stored)| stored)),
        }
    }

    /// Reads and decodes a document.
    pub async fn document<D: Document>(&self, path: &Path) -> Result<Option<D>, ReadError> {
        let decode = |stored: Stored| D::decode(&stored.bytes);
        self.get(path).await?.map(decode).transpose().map_err(|e| ReadError::undecodable(path, e))
    }

    /// Reads a file of any size from `offset`, a bounded piece at a time. Returns the piece, and
    /// the file's whole size, which must be passed back for every piece but the first.
    pub(crate) async fn piece(
        &self,
        path: &Path,
        offset: u64,
        size: Option<u64>,
    ) -> Result<Option<(Bytes, u64)>, ReadError> {
        let size = match size {
            Some(size) => size,
            None => match self.get_within(path, PIECE_BYTES).await? {
                Some((size, _)) if size > PIECE_BYTES => size,
                other => return Ok(other.map(|(size, stored)| (stored.bytes, size))),
            },
        };
        let range = offset..size.min(offset + PIECE_BYTES);
        let piece = found(path, self.retried(|| self.store.get_range(path, range.clone())).await)?;
        Ok(piece.filter(|piece| !piece.is_empty()).map(|piece| (piece, size)))
    }

    /// What the store says about an object.
    pub async fn head(&self, path: &Path) -> Result<Option<ObjectMeta>, ReadError> {
        found(path, self.retried(|| self.store.head(path)).await)
    }

    /// Whether an object exists.
    pub async fn exists(&self, path: &Path) -> Result<bool, ReadError> {
        Ok(self.head(path).await?.is_some())
    }

    /// The server's `Date`, if the store passes it on with the reply to a HEAD of `path`.
    pub async fn server_time(&self, path: &Path) -> Result<Option<Instant>, ReadError> {
        let options = GetOptions { head: true, ..GetOptions::default() };
        let got = self.retried(|| self.store.get_opts(path, options.clone())).await;
        let got = got.map_err(|error| ReadError::unreadable(path, error))?;
        Ok(got.extensions.get::<SystemTime>().map(|time| (*time).into()))
    }

    /// Every object under `folder`, sorted, since stores promise no order.
    pub async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>, ReadError> {
        let request = || self.store.list(Some(folder)).try_collect::<Vec<_>>();
        let mut objects = found(folder, self.retried(request).await)?.unwrap_or_default();
        objects.sort_unstable_by(|one, other| one.location.cmp(&other.location));
        Ok(objects)
    }

    /// Some object that `wanted` accepts, from anywhere in the store.
    pub(crate) async fn find(&self, wanted: fn(&Path) -> bool) -> Result<Option<Path>, ReadError> {
        let request = || async {
            let mut listing = self.store.list(None);
            while let Some(object) = listing.try_next().await? {
                if wanted(&object.location) {
                    return Ok(Some(object.location));
                }
            }
            Ok(None)
        };
        let top = Path::from("the top folder");
        Ok(found(&top, self.retried(request).await)?.flatten())
    }

    /// Writes an object, replacing any that is there.
    pub async fn put(&self, path: &Path, bytes: Bytes) -> Result<(), Refusal> {
        let put = self.retried(|| self.store.put(path, bytes.clone().into())).await;
        put.map(drop).map_err(|error| write_failed(path, error))
    }

    /// Writes an object only if it is absent, and finds out whose bytes are there.
    ///
    /// "Exists" proves nothing by itself. It may be the reply to our own put, sent twice, or to a
    /// conflicting write that then failed.
    pub async fn create(&self, path: &Path, bytes: Bytes) -> Result<Created, Refusal> {
        for attempt in 1..=ATTEMPTS {
            let put = || self.store.put_opts(path, bytes.clone().into(), PutMode::Create.into());
            match self.retried(put).await {
                Ok(result) => return Ok(Created::Ours(result.e_tag)),
                Err(error) if is_taken(&error) => {}
                Err(error) => return Err(write_failed(path, error)),
            }
            match self.get(path).await? {
                Some(there) if there.bytes == bytes => {
                    return Ok(Created::Ours(there.version.e_tag));
                }
                Some(there) => return Ok(Created::Theirs(there.bytes)),
                None => self.back_off(attempt).await,
            }
        }
        Err(write_failed(path, "the store says that it exists, yet does not return it"))
    }

    /// Replaces an object unless it has changed since it was read. `None` means that this store
    /// cannot do that. `Some(false)` means that it has changed, perhaps by this very put.
    pub async fn update(
        &self,
        path: &Path,
        bytes: Bytes,
        seen: &UpdateVersion,
    ) -> Result<Option<bool>, Refusal> {
        let mode = PutMode::Update(seen.clone());
        let put = || self.store.put_opts(path, bytes.clone().into(), mode.clone().into());
        match self.retried(put).await {
            Ok(_) => Ok(Some(true)),
            Err(StoreError::NotImplemented { .. }) => Ok(None),
            Err(error) if is_taken(&error) => Ok(Some(false)),
            Err(error) => Err(write_failed(path, error)),
        }
    }

    /// Deletes an object, if it is there.
    pub async fn delete(&self, path: &Path) -> Result<(), Refusal> {
        match self.retried(|| self.store.delete(path)).await {
            Ok(()) | Err(StoreError::NotFound { .. }) => Ok(()),
            Err(error) => Err(write_failed(path, error)),
        }
    }

    /// Deletes objects concurrently.
    pub async fn delete_all(&self, paths: &[Path]) -> Result<(), Refusal> {
        self.all(paths.iter().map(|path| self.delete(path))).await.into_iter().collect()
    }
}

/// Each of `limit` lanes takes the next piece of work as it finishes one.
async fn all_within<F: Future>(
    limit: usize,
    work: impl ExactSizeIterator<Item = F>,
) -> Vec<F::Output> {
    if work.len() <= limit {
        return join_all(work).await;
    }
    let work = Mutex::new(work.enumerate());
    let next = || work.lock().unwrap_or_else(PoisonError::into_inner).next();
    let lane = |_| async {
        let mut done = Vec::new();
        while let Some((at, future)) = next() {
            done.push((at, future.await));
        }
        done
    };
    let mut done: Vec<_> = join_all((0..limit).map(lane)).await.into_iter().flatten().collect();
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, output)| output).collect()
}
