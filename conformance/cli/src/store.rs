//! A real store for the suite to run on, in a scratch place that is removed afterwards.

use std::sync::Arc;

use anyhow::{Context, Result};
use object_store::ObjectStore;
use refcat_stores::{Location, Options, Scratch};
use stocktake_faults::RealStore;
use tokio::runtime::Runtime;

pub struct ScratchStore {
    scratch: Scratch,
    runtime: Runtime,
}

impl ScratchStore {
    pub fn open(location: &str) -> Result<Self> {
        let store = location.parse::<Location>()?.open(&Options::default())?;
        Ok(Self { scratch: store.scratch("stocktake")?, runtime: Runtime::new()? })
    }

    pub fn real(&self) -> RealStore {
        let (store, runtime) = (self.scratch.store(), self.runtime.handle().clone());
        match store.location().folder() {
            // Outside a runtime, a local store does its I/O on the calling thread.
            Some(_) => RealStore::new(store.objects(), |work| futures::executor::block_on(work)),
            None => RealStore::new(store.objects(), move |work| runtime.block_on(work)),
        }
    }

    /// Does `work` on the store as `refcat` would, under a runtime.
    pub fn run<F: Future>(&self, work: impl FnOnce(Arc<dyn ObjectStore>) -> F) -> F::Output {
        self.runtime.block_on(work(self.scratch.store().objects()))
    }

    pub fn remove(self) -> Result<()> {
        let place = self.scratch.store().location().to_string();
        self.runtime
            .block_on(self.scratch.remove())
            .with_context(|| format!("cannot remove {place}"))
    }
}
