//! The threads that a folder's requests run on, when the caller is under Tokio.
//!
//! Left to itself, `LocalFileSystem` hands each open, read and write to Tokio's blocking pool,
//! which starts a thread for every request in flight. For a catalog's thousands of small files,
//! waking those threads costs several times as much as the I/O, and each has a heap of its own.
//! On these threads there is no runtime, so it does a whole request in one go.

use std::sync::LazyLock;

use futures::FutureExt;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// One for each core, since a small read is mostly computing.
pub(crate) static READERS: Pool = Pool(LazyLock::new(|| threads(0)));
/// Enough for the file system to commit several syncs together.
pub(crate) static WRITERS: Pool = Pool(LazyLock::new(|| threads(8)));

pub(crate) struct Pool(LazyLock<Option<ThreadPool>>);

/// `None` if the system will start no more threads, which leaves the work to Tokio's.
fn threads(count: usize) -> Option<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(count).build().ok()
}

impl Pool {
    /// Runs `request` here, or on the calling thread if that has no runtime to hold up.
    pub async fn run<T: Send + 'static>(
        &self,
        request: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let Some(pool) = tokio::runtime::Handle::try_current().ok().and_then(|_| self.0.as_ref())
        else {
            return request.await;
        };
        let (request, reply) = request.remote_handle();
        pool.spawn(|| futures::executor::block_on(request));
        reply.await
    }
}
