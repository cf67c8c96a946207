//! Blocking, read-only access to wherever the catalog is.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use sha2::Digest;
use stocktake_spec::Sha256;
use tokio::runtime::Runtime;

/// No document is read past this size, which is that of a root with over a million products.
const DOCUMENT_BYTES_MAX: u64 = 256 << 20;

/// Every method gives `None` for an object that is absent, and an error for one that is unreadable.
pub(crate) enum Source {
    /// Read directly where possible, since `object_store` spends longer on each small file.
    Folder(PathBuf, Arc<dyn ObjectStore>),
    Store(Arc<dyn ObjectStore>, Runtime),
}

impl Source {
    pub fn objects(&self) -> Arc<dyn ObjectStore> {
        let (Self::Folder(_, store) | Self::Store(store, _)) = self;
        store.clone()
    }

    /// Runs work on [`Self::objects`] to its end.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        match self {
            Self::Folder(..) => futures::executor::block_on(work),
            Self::Store(_, runtime) => runtime.block_on(work),
        }
    }

    /// Feeds an object to `take`, unless it is larger than `limit`, and gives its size.
    fn stream(
        &self,
        path: &str,
        limit: u64,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<Option<u64>> {
        let check = |size: u64| match size <= limit {
            true => Ok(size),
            false => {
                Err(io::Error::other(format!("it has {size} bytes, and the limit is {limit}")))
            }
        };
        let size = match self {
            Self::Folder(folder, _) => fs::metadata(folder.join(path)).and_then(|about| {
                // Opening a pipe would block for ever.
                if !about.is_file() {
                    return Err(io::Error::other("it is not a file"));
                }
                let mut left = check(about.len())?;
                let mut file = fs::File::open(folder.join(path))?;
                let mut buffer = vec![0; left.min(256 << 10) as usize];
                while left > 0 {
                    let length = left.min(buffer.len() as u64);
                    file.read_exact(&mut buffer[..length as usize])?;
                    take(&buffer[..length as usize]);
                    left -= length;
                }
                Ok(about.len())
            }),
            Self::Store(store, runtime) => runtime.block_on(async {
                let found = store.get(&Path::parse(path).map_err(io::Error::other)?).await?;
                let size = check(found.meta.size)?;
                let mut chunks = found.into_stream();
                while let Some(chunk) = chunks.try_next().await? {
                    take(&chunk);
                }
                Ok(size)
            }),
        };
        unless_absent(size)
    }

    pub fn document(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let size = self.stream(path, DOCUMENT_BYTES_MAX, |chunk| bytes.extend_from_slice(chunk))?;
        Ok(size.map(|_| bytes))
    }

    /// The size and hash of an object of any size.
    pub fn digest(&self, path: &str) -> io::Result<Option<(u64, Sha256)>> {
        let mut hasher = sha2::Sha256::new();
        let size = self.stream(path, u64::MAX, |chunk| hasher.update(chunk))?;
        Ok(size.map(|size| (size, Sha256(hasher.finalize().into()))))
    }

    pub fn size(&self, path: &str) -> io::Result<Option<u64>> {
        unless_absent(match self {
            Self::Folder(folder, _) => fs::metadata(folder.join(path)).map(|about| about.len()),
            Self::Store(store, runtime) => runtime.block_on(async {
                Ok(store.head(&Path::parse(path).map_err(io::Error::other)?).await?.size)
            }),
        })
    }

    /// The names of the files and folders directly in `folder`, in any order.
    pub fn children(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = match self {
            Self::Folder(top, _) => fs::read_dir(top.join(folder)).and_then(|children| {
                children
                    .map(|child| Ok(child?.file_name().to_string_lossy().into_owned()))
                    .collect()
            }),
            Self::Store(store, runtime) => runtime.block_on(async {
                let folder = Path::parse(folder).map_err(io::Error::other)?;
                let listed = store.list_with_delimiter(Some(&folder)).await?;
                let files = listed.objects.into_iter().map(|object| object.location);
                let all = files.chain(listed.common_prefixes);
                Ok(all.filter_map(|path| path.filename().map(String::from)).collect())
            }),
        };
        Ok(unless_absent(names)?.unwrap_or_default())
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
