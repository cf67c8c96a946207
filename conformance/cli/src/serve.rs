//! `stocktake driver`: the reference on a real folder, as a driver for disk and black-box mode.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use async_trait::async_trait;
use clap::Args;
use futures::executor::block_on;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result as Stored,
};
use refcat_stores::{Location, Options};
use stocktake_drivers::protocol::{Hello, PROTOCOL, Storage};
use stocktake_drivers::{Opening, Served, serve};
use stocktake_faults::{Clock, ClockFault, Handle, Quirks, Sim};
use stocktake_spec::operation::{Operation, Profile};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};
use stocktake_suite::catalog::{Actor, CATALOG, Parts, Reference, ReferenceActor, Role};
use stocktake_suite::harness::Verdict;

use crate::unsynced::Unsynced;

/// Speak the driver protocol for the reference, on a folder
#[derive(Args)]
pub struct Serve {
    /// Be this broken backend of `selftest`
    #[arg(long, value_enum)]
    broken: Option<Unsynced>,
}

impl Serve {
    pub fn run(self) -> Result<Verdict> {
        let hello = Hello {
            protocol: PROTOCOL,
            name: self.broken.map_or("reference", Unsynced::name).into(),
            profiles: Profile::ALL.into(),
            storage: vec![Storage::Disk],
            lacks: Vec::new(),
        };
        serve(&hello, |opening| self.open(opening).map_err(|error| format!("{error:#}")))?;
        Ok(Verdict::Pass)
    }

    fn store(&self, folder: &str) -> Result<Arc<dyn ObjectStore>> {
        let real = folder.parse::<Location>()?.open(&Options::default())?.objects();
        Ok(Arc::new(Undated(real, self.broken.map(|bug| (bug, folder.into())))))
    }

    fn open(&self, Opening { actor, catalog, replica, seed }: Opening) -> Result<OnFolder> {
        // This world is only a clock, which each call sets.
        let world = Sim::new(0, Quirks::default(), None).handle().clone();
        let clock = Clock::new(&world, ClockFault::default());
        let reference = Reference::default();
        let settings =
            reference.parts(&Role { name: actor, bucket: CATALOG, clock, seed }).settings;
        let (store, replica) = (self.store(&catalog)?, self.store(&replica)?);
        let actor = ReferenceActor::new(Parts { store, replica, settings });
        Ok(OnFolder { reference, actor, world })
    }
}

struct OnFolder {
    reference: Reference,
    actor: ReferenceActor,
    world: Handle,
}

impl Served for OnFolder {
    // Outside a runtime, a local store does its I/O on the calling thread.
    fn call(
        &mut self,
        now: Instant,
        reason: &str,
        operation: &Operation,
    ) -> Result<Outcome, String> {
        self.world.set_now_micros(now.micros());
        block_on(self.actor.call(operation, reason)).map_err(|problem| problem.0)
    }

    fn observe(&mut self, after: u64) -> Result<Vec<Version>, String> {
        let io = self.actor.storage().objects();
        self.reference.versions_after(io, after, &mut None).map_err(|problem| problem.0)
    }
}

/// A store that does not give the machine's time as its `Date`, since only a call's `now` counts.
/// A broken backend makes its own puts, in the same folder.
#[derive(Debug)]
struct Undated(Arc<dyn ObjectStore>, Option<(Unsynced, PathBuf)>);

impl std::fmt::Display for Undated {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Undated {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Stored<GetResult> {
        let mut result = self.0.get_opts(path, options).await?;
        result.extensions.remove::<SystemTime>();
        Ok(result)
    }

    async fn put_opts(&self, path: &Path, bytes: PutPayload, how: PutOptions) -> Stored<PutResult> {
        let own = self.1.as_ref().filter(|_| !matches!(how.mode, PutMode::Update(_)));
        let Some((bug, top)) = own else { return self.0.put_opts(path, bytes, how).await };
        let bytes: Vec<u8> = bytes.into_iter().flatten().collect();
        match bug.put(top, path.as_ref(), &bytes, how.mode == PutMode::Overwrite) {
            Ok(()) => Ok(PutResult { e_tag: None, version: None, extensions: Default::default() }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path: path.to_string(), source: error.into() })
            }
            Err(error) => Err(Error::Generic { store: bug.name(), source: error.into() }),
        }
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Stored<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Stored<Path>>,
    ) -> BoxStream<'static, Stored<Path>> {
        self.0.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Stored<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Stored<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Stored<()> {
        self.0.copy_opts(from, to, options).await
    }
}
