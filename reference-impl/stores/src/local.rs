//! A folder as a store.

use std::io;
use std::ops::Range;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    RenameOptions, Result,
};

use crate::Error;
use crate::pool::{READERS, WRITERS};

/// A file up to this size is read as soon as it is opened.
const SMALL_BYTES_MAX: u64 = 64 << 10;

/// How many files a listing finds in one turn on the pool.
const PAGE: usize = 1024;

/// A disk with fsync on. Its `Date` is this machine's clock, since this machine is the server.
#[derive(Debug)]
pub(crate) struct Disk(LocalFileSystem);

/// The store at the nearest part of `folder` that exists, and the rest as a prefix. So a folder
/// is only ever made by a put, which syncs it.
pub(crate) fn open(folder: &std::path::Path) -> Result<(Disk, Path), Error> {
    let failed = |cause| Error::Folder { path: folder.into(), cause };
    let absolute = std::path::absolute(folder).map_err(failed)?;
    let mut existing = absolute.as_path();
    while !existing.try_exists().map_err(failed)? {
        existing = existing.parent().ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
    }
    if !existing.is_dir() {
        return Err(failed(io::ErrorKind::NotADirectory.into()));
    }
    let rest = absolute.components().skip(existing.components().count());
    let rest: Option<Vec<_>> = rest.map(|part| part.as_os_str().to_str()).collect();
    let prefix = rest.and_then(|parts| Path::parse(parts.join("/")).ok());
    let prefix = prefix.ok_or_else(|| failed(io::ErrorKind::InvalidFilename.into()))?;
    Ok((Disk(LocalFileSystem::new_with_prefix(existing)?.with_fsync(true)), prefix))
}

async fn get(disk: &LocalFileSystem, path: &Path, options: GetOptions) -> Result<GetResult> {
    let is_head = options.head;
    let opened = disk.get_opts(path, options).await?;
    if is_head || opened.meta.size > SMALL_BYTES_MAX {
        return Ok(opened);
    }
    let (meta, range) = (opened.meta.clone(), opened.range.clone());
    let payload = GetResultPayload::Stream(stream::iter([Ok(opened.bytes().await?)]).boxed());
    let (attributes, extensions) = Default::default();
    Ok(GetResult { payload, meta, range, attributes, extensions })
}

impl std::fmt::Display for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Disk {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let (disk, path) = (self.0.clone(), path.clone());
        let mut result = READERS.run(async move { get(&disk, &path, options).await }).await?;
        result.extensions.insert(SystemTime::now());
        Ok(result)
    }

    async fn put_opts(&self, path: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        let (disk, path) = (self.0.clone(), path.clone());
        WRITERS.run(async move { disk.put_opts(&path, bytes, how).await }).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, options).await
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(path, ranges).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let disk = self.0.clone();
        let delete = move |path: Result<Path>| {
            let disk = disk.clone();
            WRITERS.run(async move {
                let path = path?;
                disk.delete(&path).await.map(|()| path)
            })
        };
        paths.map(delete).buffered(8).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (disk, prefix) = (self.0.clone(), prefix.cloned());
        // The walk is begun on the pool too, or it would go to Tokio's threads.
        let walk = stream::once(async move { disk.list(prefix.as_ref()) }).flatten().boxed();
        let pages = stream::unfold(Some(walk), |walk| async {
            let mut walk = walk?;
            let page = READERS.run(async move {
                let page: Vec<_> = walk.by_ref().take(PAGE).collect().await;
                let rest = (page.len() == PAGE).then_some(walk);
                (stream::iter(page), rest)
            });
            Some(page.await)
        });
        pages.flatten().boxed()
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.0.rename_opts(from, to, options).await
    }
}
