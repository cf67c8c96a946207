//! The store seam.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt, future};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};
use refcat_catalog::paths;

use super::process::Wiring;

/// A put that has not been sent yet.
pub struct Put {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    pub bytes: Bytes,
    pub options: PutOptions,
}

impl Put {
    pub async fn send(self) -> Result<PutResult> {
        self.store.put_opts(&self.path, self.bytes.into(), self.options).await
    }

    /// Whether it is a commit.
    pub fn is_root(&self) -> bool {
        self.options.mode == PutMode::Create && paths::seq_of(&self.path).is_some()
    }
}

/// A get or a head that has not been sent yet.
pub struct Get {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    pub options: GetOptions,
}

impl Get {
    pub async fn send(&self) -> Result<GetResult> {
        self.store.get_opts(&self.path, self.options.clone()).await
    }

    /// Sends it, and keeps the whole reply.
    pub async fn copy(&self) -> Result<Cached> {
        let got = self.send().await?;
        Ok(Cached { meta: got.meta.clone(), bytes: got.bytes().await? })
    }
}

/// An object as it once was read.
#[derive(Clone)]
pub struct Cached {
    meta: ObjectMeta,
    pub bytes: Bytes,
}

impl From<Cached> for GetResult {
    fn from(Cached { meta, bytes }: Cached) -> Self {
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        let (attributes, extensions) = Default::default();
        Self { payload, range: 0..meta.size, meta, attributes, extensions }
    }
}

/// Whether a request was throttled or timed out.
pub fn is_transient<T>(result: &Result<T>) -> bool {
    matches!(result, Err(Error::Generic { .. }))
}

/// The same failure, as one that the reference neither retries nor takes for a lost race.
pub fn fatal(error: Error) -> Error {
    Error::NotSupported { source: error.into() }
}

pub struct HookedStore {
    pub sound: Arc<dyn ObjectStore>,
    pub wiring: Arc<Wiring>,
}

impl fmt::Display for HookedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.sound, f)
    }
}

impl fmt::Debug for HookedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.sound, f)
    }
}

#[async_trait]
impl ObjectStore for HookedStore {
    async fn put_opts(
        &self,
        path: &Path,
        body: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let Some((hook, call)) = self.wiring.active(&self.wiring.hooks.put) else {
            return self.sound.put_opts(path, body, options).await;
        };
        hook(
            call,
            Put { store: self.sound.clone(), path: path.clone(), bytes: body.into(), options },
        )
        .await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let Some((hook, call)) = self.wiring.active(&self.wiring.hooks.get) else {
            return self.sound.get_opts(path, options).await;
        };
        hook(call, Get { store: self.sound.clone(), path: path.clone(), options }).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let Some((hook, call)) = self.wiring.active(&self.wiring.hooks.list) else {
            return self.sound.list(prefix);
        };
        let listed = hook(call, prefix.cloned()).map_ok(|objects| stream::iter(objects).map(Ok));
        listed.try_flatten_stream().boxed()
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let Some((spares, _)) = self.wiring.active(&self.wiring.hooks.spares) else {
            return self.sound.delete_stream(paths);
        };
        let sound = self.sound.clone();
        let delete = move |path: Path| {
            let is_spared = spares(&path);
            let one = stream::once(future::ok(path)).boxed();
            if is_spared { one } else { sound.delete_stream(one) }
        };
        paths.map_ok(delete).try_flatten().boxed()
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.sound.put_multipart_opts(path, options).await
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.sound.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.sound.copy_opts(from, to, options).await
    }
}
