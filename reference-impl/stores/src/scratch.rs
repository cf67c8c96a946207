//! A place to work in that is removed afterwards.

use futures::{StreamExt, TryStreamExt};

use crate::{Error, Store};

/// A fresh folder or prefix under a location. Dropping it removes it, ignoring errors;
/// [`Scratch::remove`] reports them.
pub struct Scratch {
    store: Store,
    removed: bool,
}

impl Store {
    /// Makes `<label>-<random>` under this location. A local location must already exist.
    pub fn scratch(&self, label: &str) -> Result<Scratch, Error> {
        let location = self.location().join(&format!("{label}-{:016x}", rand::random::<u64>()));
        if let (Some(parent), Some(folder)) = (self.location().folder(), location.folder()) {
            std::fs::create_dir(folder)
                .map_err(|cause| Error::Folder { path: parent.into(), cause })?;
        }
        Ok(Scratch { store: location.open(&self.options)?, removed: false })
    }
}

impl Scratch {
    /// The store, confined to the scratch place.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Deletes everything in it.
    pub async fn remove(mut self) -> Result<(), Error> {
        self.removed = true;
        empty(&self.store).await
    }
}

async fn empty(store: &Store) -> Result<(), Error> {
    if let Some(folder) = store.location().folder() {
        return std::fs::remove_dir_all(folder)
            .map_err(|cause| Error::Folder { path: folder.into(), cause });
    }
    let objects = store.objects();
    let paths: Vec<_> = objects.list(None).map_ok(|meta| meta.location).try_collect().await?;
    let mut deleted = objects.delete_stream(futures::stream::iter(paths).map(Ok).boxed());
    while let Some(result) = deleted.next().await {
        match result {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.removed {
            return;
        }
        // The caller may be inside the runtime that owns the client's connections, so the work
        // gets a thread, a runtime and a client of its own.
        let clean = || {
            let store = self.store.location().open(&self.store.options).ok()?;
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
            runtime.block_on(empty(&store)).ok()
        };
        let _ = std::thread::scope(|scope| scope.spawn(clean).join());
    }
}
