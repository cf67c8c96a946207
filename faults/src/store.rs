//! The `ObjectStore` whose every request is a step.

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    Attributes, CopyMode, CopyOptions, Error, Extensions, GetOptions, GetResult, GetResultPayload,
    ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};

use crate::request::{Body, Reply, Request, Success};
use crate::{BucketId, Handle, InPlace};

/// One store of a simulated world.
///
/// The reply to a HEAD carries the server's `Date`, in whole seconds, as a [`SystemTime`] among
/// its extensions.
#[derive(Clone)]
pub struct SimStore {
    world: Handle,
    bucket: BucketId,
}

impl SimStore {
    pub(crate) fn new(world: Handle, bucket: BucketId) -> Self {
        Self { world, bucket }
    }

    async fn send(&self, path: &Path, body: Body) -> Reply {
        self.world.request(Request { bucket: self.bucket, path: path.clone(), body }).await
    }

    fn pages(
        &self,
        prefix: Option<&Path>,
        offset: Option<&Path>,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        let first =
            Some((self.clone(), prefix.cloned().unwrap_or_default(), offset.cloned(), None));
        let pages = stream::try_unfold(first, |state| async move {
            let Some((store, prefix, offset, cursor)) = state else { return Ok(None) };
            let body = Body::List { offset: offset.clone(), cursor };
            let Success::Page { objects, more } = store.send(&prefix, body).await? else {
                return Err(mismatch());
            };
            let cursor = objects.last().filter(|_| more).map(|last| last.location.clone());
            let next = more.then_some((store, prefix, offset, cursor));
            Ok(Some((stream::iter(objects).map(Ok), next)))
        });
        pages.try_flatten().boxed()
    }
}

fn mismatch() -> Error {
    Error::Generic { store: "simulated", source: "the reply does not fit the request".into() }
}

impl fmt::Display for SimStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "simulated store {}", self.bucket)
    }
}

impl fmt::Debug for SimStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for SimStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let in_place = options.extensions.get::<InPlace>().is_some();
        let PutOptions { mode, attributes, .. } = options;
        match self
            .send(path, Body::Put { bytes: payload.into(), mode, attributes, in_place })
            .await?
        {
            Success::Stored(result) => Ok(result),
            _ => Err(mismatch()),
        }
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let (store, path, attributes) = (self.clone(), path.clone(), options.attributes);
        Ok(Box::new(Upload { store, path, attributes, parts: Vec::new() }))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let is_head = options.head;
        let Success::Got { bytes, meta, range, attributes } =
            self.send(path, Body::Get(options.into())).await?
        else {
            return Err(mismatch());
        };
        let mut extensions = Extensions::new();
        if is_head {
            let seconds = (self.world.now_micros() / 1_000_000).unsigned_abs();
            extensions.insert(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        }
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        Ok(GetResult { payload, meta, range, attributes, extensions })
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { store.send(&path, Body::Delete).await.map(|_| path) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.pages(prefix, None)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.pages(prefix, Some(offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let depth = prefix.map_or(0, |prefix| prefix.parts().count()) + 1;
        let all: Vec<_> = self.list(prefix).try_collect().await?;
        let (objects, deeper): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|object| object.location.parts().count() == depth);
        let folders: BTreeSet<Path> =
            deeper.iter().map(|object| object.location.parts().take(depth).collect()).collect();
        let common_prefixes = folders.into_iter().collect();
        Ok(ListResult { common_prefixes, objects, extensions: Extensions::new() })
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let bytes = self.get(from).await?.bytes().await?;
        let mode = match options.mode {
            CopyMode::Overwrite => PutMode::Overwrite,
            CopyMode::Create => PutMode::Create,
        };
        self.put_opts(to, bytes.into(), mode.into()).await.map(drop)
    }
}

/// Staged parts are invisible, so only the commit is a step.
#[derive(Debug)]
struct Upload {
    store: SimStore,
    path: Path,
    attributes: Attributes,
    parts: Vec<Bytes>,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.parts.extend(data);
        Box::pin(std::future::ready(Ok(())))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let options = PutOptions { attributes: self.attributes.clone(), ..Default::default() };
        self.store.put_opts(&self.path, self.parts.drain(..).collect(), options).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.parts.clear();
        Ok(())
    }
}
