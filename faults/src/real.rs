//! Passing scheduled requests on to a real store.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, PutOptions};

use crate::Verb;
use crate::request::{Body, Reply, Request, Success};

type BlockOn = dyn for<'a> Fn(BoxFuture<'a, ()>) + Send + Sync;

/// A real store that answers in place of the simulated one. The scheduler still orders the
/// requests and injects the faults, and keeps a copy of whatever the real store accepts.
#[derive(Clone)]
pub struct RealStore {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    block_on: Arc<BlockOn>,
}

impl RealStore {
    /// `block_on` runs a future to its end on whatever runtime `store` needs.
    pub fn new(
        store: Arc<dyn ObjectStore>,
        block_on: impl for<'a> Fn(BoxFuture<'a, ()>) + Send + Sync + 'static,
    ) -> Self {
        Self { store, prefix: Path::default(), block_on: Arc::new(block_on) }
    }

    /// The same store, confined to the folder `name`.
    pub fn within(&self, name: &str) -> Self {
        Self { prefix: self.prefix.clone().join(name), ..self.clone() }
    }

    /// Deletes everything in this store's folder.
    pub fn clear(&self) -> object_store::Result<()> {
        self.wait(async {
            let paths: Vec<_> =
                self.store.list(Some(&self.prefix)).map_ok(|m| m.location).try_collect().await?;
            for path in paths {
                if self.store.delete(&path).await.is_err() {
                    self.store.delete(&path).await?;
                }
            }
            Ok(())
        })
    }

    fn wait<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        let mut result = None;
        (self.block_on)(Box::pin(async { result = Some(work.await) }));
        result.expect("`block_on` runs its future to the end")
    }

    /// Cloud clients do not resend every request that meets a dropped connection. One that is
    /// safe to repeat is therefore tried again here, so that a long run survives that.
    pub(crate) fn reply(&self, request: &Request) -> Reply {
        let is_repeatable = !matches!(request.body.verb(), Verb::Create | Verb::Update);
        let mut replies = std::iter::repeat_with(|| self.send(request));
        let is_settled = |reply: &Reply| !matches!(reply, Err(object_store::Error::Generic { .. }));
        let early = replies.by_ref().take(if is_repeatable { 2 } else { 0 }).find(is_settled);
        early.unwrap_or_else(|| self.send(request))
    }

    fn send(&self, request: &Request) -> Reply {
        let folder = self.prefix.clone().join(request.bucket.to_string());
        let store = PrefixStore::new(self.store.clone(), folder);
        let path = &request.path;
        self.wait(async {
            Ok(match request.body.clone() {
                Body::Pause(..) => Success::Done,
                Body::Delete => store.delete(path).await.map(|()| Success::Done)?,
                Body::Get(options) => {
                    let is_head = options.head;
                    let got = store.get_opts(path, *options).await?;
                    let (meta, range, attributes) =
                        (got.meta.clone(), got.range.clone(), got.attributes.clone());
                    let bytes = if is_head { Default::default() } else { got.bytes().await? };
                    Success::Got { bytes, meta, range, attributes }
                }
                Body::List { offset, .. } => {
                    let listing = match &offset {
                        Some(offset) => store.list_with_offset(Some(path), offset),
                        None => store.list(Some(path)),
                    };
                    // A directory lists in an order that changes from run to run.
                    let mut objects: Vec<_> = listing.try_collect().await?;
                    objects.sort_by(|a, b| a.location.cmp(&b.location));
                    Success::Page { objects, more: false }
                }
                Body::Put { bytes, mode, attributes, .. } => {
                    let options = PutOptions { mode, attributes, ..Default::default() };
                    Success::Stored(store.put_opts(path, bytes.into(), options).await?)
                }
            })
        })
    }
}
