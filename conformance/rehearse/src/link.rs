//! One process's connection to the store, which counts what passes through it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;
use serde::Serialize;

use crate::Network;

/// A cloud client's patience with a 503, as `object_store` sets it by default.
const RETRIES: u32 = 10;
const PAUSE_FIRST: Duration = Duration::from_millis(100);
const PAUSE_MAX: Duration = Duration::from_secs(15);
/// How many names S3 lists for one request. Azure lists five times as many.
const PAGE_NAMES: usize = 1000;

/// What some work asked of the store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    pub requests: u64,
    /// The longest chain of requests in which each was sent after the one before was answered.
    pub round_trips: u64,
    /// Object contents only, without headers or listings.
    pub bytes_read: u64,
    pub bytes_written: u64,
}

#[derive(Default)]
struct State {
    traffic: Traffic,
    is_direct: bool,
    /// How many more requests the process lives to send.
    requests_left: Option<u64>,
    is_dead: bool,
}

/// An [`ObjectStore`] that goes through a [`Network`]. Clones share their counts.
#[derive(Clone)]
pub struct Link {
    network: Arc<Network>,
    state: Arc<Mutex<State>>,
}

impl Link {
    /// A new connection.
    pub fn new(network: &Arc<Network>) -> Self {
        Self { network: network.clone(), state: Arc::default() }
    }

    /// The traffic since this was last called.
    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.state.lock().traffic)
    }

    /// Runs `work` with no latency, limit or count. That is for setting the scene.
    pub async fn directly<T>(&self, work: impl Future<Output = T>) -> T {
        self.state.lock().is_direct = true;
        let result = work.await;
        self.state.lock().is_direct = false;
        result
    }

    /// Lets `requests` more go out and no others, which is all that a store sees of a kill.
    pub(crate) fn die_after(&self, requests: Option<u64>) {
        self.state.lock().requests_left = requests;
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.state.lock().is_dead
    }

    /// Counts a request, and returns its place in the longest chain.
    fn depart(&self, bytes: usize) -> Result<u64> {
        let mut state = self.state.lock();
        if state.requests_left == Some(0) {
            state.is_dead = true;
            return Err(Error::NotSupported { source: "the process was killed".into() });
        }
        state.requests_left = state.requests_left.map(|left| left - 1);
        state.traffic.requests += 1;
        state.traffic.bytes_written += bytes as u64;
        Ok(state.traffic.round_trips + 1)
    }

    /// Takes `request` to the store and its reply back, again if the account is at its limit.
    async fn send<T>(&self, bytes: usize, request: impl Future<Output = Result<T>>) -> Result<T> {
        if self.state.lock().is_direct {
            return request.await;
        }
        let (clock, one_way) = (&self.network.clock, self.network.latency / 2);
        let come_back = |place: u64| async move {
            clock.sleep(one_way).await;
            let traffic = &mut self.state.lock().traffic;
            traffic.round_trips = traffic.round_trips.max(place);
        };
        for retry in 0..=RETRIES {
            if retry > 0 {
                clock.sleep((PAUSE_FIRST * (1 << (retry - 1))).min(PAUSE_MAX)).await;
            }
            let place = self.depart(bytes)?;
            clock.sleep(one_way).await;
            if self.network.admit() {
                let reply = request.await;
                come_back(place).await;
                return reply;
            }
            come_back(place).await;
        }
        Err(Error::Generic { store: "throttled", source: "503 Server Busy".into() })
    }

    fn in_pages(
        &self,
        listing: BoxStream<'static, Result<ObjectMeta>>,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        let link = self.clone();
        let whole = async move {
            let objects: Vec<_> = link.send(0, listing.try_collect()).await?;
            for _ in 1..objects.len().div_ceil(PAGE_NAMES) {
                link.send(0, async { Ok(()) }).await?;
            }
            Ok::<_, Error>(stream::iter(objects.into_iter().map(Ok)))
        };
        whole.try_flatten_stream().boxed()
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "link to {}", self.network.store)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for Link {
    async fn put_opts(&self, path: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.send(bytes.content_length(), self.network.store.put_opts(path, bytes, how)).await
    }

    /// Only the request that begins the upload is counted.
    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.send(0, self.network.store.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let is_head = options.head;
        let request = async {
            let mut got = self.network.store.get_opts(path, options).await?;
            if is_head {
                let date = self.network.date(got.extensions.get::<SystemTime>().copied());
                got.extensions.insert(date);
            }
            Ok(got)
        };
        let got = self.send(0, request).await?;
        let mut state = self.state.lock();
        if !is_head && !state.is_direct {
            state.traffic.bytes_read += got.range.end - got.range.start;
        }
        Ok(got)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let link = self.clone();
        let each = paths.and_then(move |path| {
            let link = link.clone();
            async move {
                link.send(0, link.network.store.delete(&path)).await?;
                Ok(path)
            }
        });
        each.boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.in_pages(self.network.store.list(prefix))
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.in_pages(self.network.store.list_with_offset(prefix, offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.send(0, self.network.store.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.send(0, self.network.store.copy_opts(from, to, options)).await
    }
}
