//! The reference catalog as a backend, on any Inventory log.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use futures::future::{BoxFuture, LocalBoxFuture};
use object_store::ObjectStore;
use object_store::path::Path;
use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use refcat_catalog::log::{InventoryLog, RootAndLeaf, Snapshot};
use refcat_catalog::{
    Batch, Catalog, CatalogAdmin, Description, Details, Edition, EmbargoReader, Error, Host,
    NewEdition, Objects, SealOptions, Settings, Storage, WorkingCopy,
};
use stocktake_faults::{Clock, ClockFault, Handle};
use stocktake_spec::document::Entry;
use stocktake_spec::operation::{Contents, EditionRef, Operation, SealedEdition};
use stocktake_spec::outcome::{Code, Outcome, Refusal, Row};
use stocktake_spec::{Instant, ProductId, Version};

use super::{Abilities, Actor, Backend, CATALOG, REPLICA, Role, Sight, Site, stored_path};
use crate::harness::Problem;

/// The reference catalog's operations and rules, over some [`InventoryLog`].
#[derive(Clone)]
pub struct Reference {
    name: String,
    log: Arc<dyn InventoryLog>,
    sight: Sight,
}

impl Default for Reference {
    /// On its own root-and-leaf log.
    fn default() -> Self {
        Self { name: "reference".into(), log: Arc::new(RootAndLeaf), sight: Sight::Layout }
    }
}

impl Reference {
    /// On another log. The layout's rules are skipped, and all others apply.
    pub fn on_log(name: &str, log: Arc<dyn InventoryLog>) -> Self {
        Self { name: name.into(), log, sight: Sight::Editions }
    }

    /// The versions in `io` above `seq`. `newest` is the last one read, which saves reading again.
    pub fn versions_after(
        &self,
        io: &Objects,
        seq: u64,
        newest: &mut Option<Snapshot>,
    ) -> Result<Vec<Version>, Problem> {
        let mut versions = Vec::new();
        for seq in seq + 1.. {
            let read = block_on(self.log.version(io, seq, newest.as_ref()));
            let unreadable = |error| {
                Problem(format!(
                    "the log cannot read version {seq}: {}",
                    Refusal::from(error).message
                ))
            };
            let Some(snapshot) = read.map_err(unreadable)? else { break };
            versions.push(Version::clone(&snapshot.version));
            *newest = Some(snapshot);
        }
        Ok(versions)
    }

    /// The parts of a process that plays `role`.
    pub fn parts(&self, role: &Role) -> Parts {
        let rng = Xoshiro256PlusPlus::seed_from_u64(role.seed).into();
        let host = Arc::new(SimHost { name: role.name.clone(), clock: role.clock.clone(), rng });
        let [store, replica] = [role.bucket, REPLICA].map(|id| role.clock.world().store(id));
        Parts {
            store,
            replica,
            settings: Settings { log: self.log.clone(), host, ..Settings::default() },
        }
    }
}

impl Backend for Reference {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn abilities(&self) -> Abilities {
        Abilities::all(self.sight)
    }

    fn site<'a>(&'a self, world: &Handle) -> Result<Box<dyn Site + 'a>, Problem> {
        let clock = Clock::new(world, ClockFault::default());
        let Parts { store, settings, .. } =
            self.parts(&Role { name: "observer".into(), bucket: CATALOG, clock, seed: 0 });
        let io = Objects::new(store, settings.host, settings.concurrency);
        Ok(Box::new(ReferenceSite { backend: self, io, newest: RefCell::default() }))
    }
}

struct ReferenceSite<'a> {
    backend: &'a Reference,
    io: Objects,
    newest: RefCell<Option<Snapshot>>,
}

impl Site for ReferenceSite<'_> {
    fn actor(&self, role: Role) -> Result<Rc<dyn Actor>, Problem> {
        Ok(Rc::new(ReferenceActor::new(self.backend.parts(&role))))
    }

    fn versions_after(&self, seq: u64) -> Result<Vec<Version>, Problem> {
        self.backend.versions_after(&self.io, seq, &mut self.newest.borrow_mut())
    }
}

struct SimHost {
    name: String,
    clock: Clock,
    rng: Mutex<Xoshiro256PlusPlus>,
}

impl Host for SimHost {
    fn now(&self) -> Instant {
        Instant::from_micros(self.clock.now_micros())
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        Box::pin(self.clock.world().sleep(length))
    }

    fn random(&self) -> u128 {
        self.rng.lock().random()
    }

    fn actor(&self) -> String {
        self.name.clone()
    }
}

/// What a reference process is made of. Any part may be wrapped or replaced.
#[derive(Clone)]
pub struct Parts {
    pub store: Arc<dyn ObjectStore>,
    pub replica: Arc<dyn ObjectStore>,
    pub settings: Settings,
}

/// Maps each operation onto the reference library.
pub struct ReferenceActor {
    storage: Storage,
    replica: Storage,
    copies: RefCell<BTreeMap<EditionRef, WorkingCopy>>,
}

impl Actor for ReferenceActor {
    fn call<'a>(
        &'a self,
        operation: &'a Operation,
        reason: &'a str,
    ) -> LocalBoxFuture<'a, Result<Outcome, Problem>> {
        Box::pin(async move {
            Ok(self
                .perform(operation, &self.storage.because(reason))
                .await
                .unwrap_or_else(Into::into))
        })
    }
}

fn committed(seq: u64) -> Outcome {
    Outcome::Committed { seq, members: Vec::new() }
}

fn batch(Batch { seq, members }: Batch) -> Outcome {
    Outcome::Committed { seq, members: members.into_iter().map(Into::into).collect() }
}

fn view<'a>(
    products: impl Iterator<Item = &'a ProductId>,
    entries: impl Iterator<Item = (&'a ProductId, &'a Entry)>,
) -> Outcome {
    let rows = entries.map(|(product, entry)| Row::of(product, entry)).collect();
    Outcome::View { products: products.cloned().collect(), rows }
}

impl ReferenceActor {
    /// A process made of `parts`.
    pub fn new(Parts { store, replica, settings }: Parts) -> Self {
        let replica = Storage::new(replica, settings.clone());
        Self { storage: Storage::new(store, settings), replica, copies: RefCell::default() }
    }

    /// The handle that all its calls share.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    async fn perform(&self, operation: &Operation, storage: &Storage) -> Result<Outcome, Error> {
        use Operation::*;
        let (admin, name) = (CatalogAdmin::new(storage), EditionRef::new);
        Ok(match operation {
            Create => Catalog::create(storage).await.map(|_| Outcome::Done)?,
            Begin { product, contents } => self.hold(begin(storage, product, contents).await?),
            Resume { product } => self.hold(WorkingCopy::resume(storage, product).await?),
            Seal { editions, release_at } => {
                let held = editions.iter().map(|name| self.copies.borrow_mut().remove(name));
                let copies = held.collect::<Option<_>>().ok_or_else(|| {
                    Error::refused(Code::NotFound, "this process does not hold that WorkingCopy")
                })?;
                let options = SealOptions { release_at: *release_at, checks: Vec::new() };
                batch(WorkingCopy::seal_all(storage, copies, &options).await?)
            }
            Discard { product, edition } => {
                WorkingCopy::discard_edition(storage, &name(product, *edition)).await?;
                Outcome::Done
            }
            Repair { product } => batch(refcat_catalog::repair(storage, product).await?),
            Read => {
                let live = Catalog::open(storage).await?.live();
                view(live.products(), live.entries())
            }
            Fetch { product, schema_version } => {
                let edition =
                    Catalog::open(storage).await?.view(product, Some(schema_version)).await?;
                let mut texts = Vec::new();
                for file in &edition.manifest().files {
                    texts.push(String::from_utf8_lossy(&edition.contents(file).await?).into());
                }
                Outcome::Files { edition: edition.id(), texts }
            }
            ReadFull => {
                let full = EmbargoReader::new(storage).inventory().await?;
                view(full.version().products.keys(), full.version().all_entries())
            }
            Describe { title } => {
                let description = Description { title: title.clone().into(), ..Default::default() };
                committed(admin.describe(&description).await?)
            }
            Rollback { product, to, if_live } => {
                committed(admin.rollback(product, *to, *if_live).await?.seq)
            }
            Withdraw { product, edition } => {
                committed(admin.withdraw(&name(product, *edition)).await?.seq)
            }
            Correct { from_seq, acknowledge } => {
                committed(admin.correct(*from_seq, *acknowledge).await?.seq)
            }
            SetEmbargo { on } => committed(admin.set_embargo(*on).await?),
            Register { sealed, release_at } => {
                committed(admin.register(&source(storage, sealed).await?, *release_at).await?.0)
            }
            Release { editions } => batch(admin.release(editions).await?),
            ReleaseDue => batch(admin.release_due().await?.batch),
            Cancel { product, edition } => committed(admin.cancel(&name(product, *edition)).await?),
            SupersedePending { product, by } => {
                committed(admin.supersede_pending(&name(product, *by)).await?.0)
            }
            Upload { sealed, release_at } => {
                admin.upload(&source(storage, sealed).await?, *release_at).await?;
                Outcome::Done
            }
            ReleaseJob => {
                let job = admin.release_job().await?;
                let Batch { seq, members } = job.released.batch;
                batch(Batch { seq, members: [job.folded.members, members].concat() })
            }
            Preflight => admin.preflight(None).await.map(|_| Outcome::Done)?,
            Export => admin.export_live(&self.replica).await.map(|_| Outcome::Done)?,
            SetRetention { windows } => committed(admin.set_retention(windows).await?),
            Prune { dry_run: true } => admin.prune_dry_run(None).await.map(|_| Outcome::Done)?,
            Prune { dry_run: false } => admin.prune(None).await.map(|_| Outcome::Done)?,
            Expunge { product, editions } => committed(admin.expunge(product, editions).await?.seq),
            Reinstate { product, edition } => {
                committed(admin.reinstate(&name(product, *edition)).await?)
            }
            Restore { from_seq, acknowledge } => {
                committed(admin.restore(*from_seq, *acknowledge).await?.seq)
            }
            Rebuild { heads } => committed(admin.rebuild_inventory(heads).await?.seq),
        })
    }

    fn hold(&self, copy: WorkingCopy) -> Outcome {
        let outcome = Outcome::Working { edition: copy.name().edition, previous: copy.previous() };
        self.copies.borrow_mut().insert(copy.name().clone(), copy);
        outcome
    }
}

async fn begin(
    storage: &Storage,
    product: &str,
    contents: &Contents,
) -> Result<WorkingCopy, Error> {
    let product =
        product.parse().map_err(|error| Error::refused(Code::BadName, format!("{error}")))?;
    let Contents { schema_version, kind, lifecycle, files, inherit, artefacts, correction } =
        contents.clone();
    let new = NewEdition {
        schema_version,
        kind: Some(kind),
        lifecycle: Some(lifecycle),
        from_scratch: !inherit,
        details: Details { correction, artefacts, ..Details::default() },
    };
    let copy = WorkingCopy::create(storage, &product, new).await?;
    for file in files {
        copy.put_file(file.root, &file.path, file.text.into()).await?;
    }
    Ok(copy)
}

/// `sealed` as it lies on the machine that it is sent from.
async fn source(storage: &Storage, sealed: &SealedEdition) -> Result<Edition, Error> {
    let name = EditionRef::new(&sealed.product, sealed.edition);
    let disk = Arc::new(object_store::memory::InMemory::new());
    let io = Objects::new(disk, storage.objects().host().clone(), 1);
    let bad = |why: String| Error::refused(Code::BadRequest, why);
    for file in sealed.files.iter().chain(&sealed.inherited) {
        let path = Path::parse(stored_path(&name, file.root, &file.path));
        io.put(&path.map_err(|error| bad(error.to_string()))?, file.text.clone().into()).await?;
    }
    io.put(&refcat_catalog::paths::manifest(&name), sealed.manifest.clone().into()).await?;
    Edition::read(&io, &name).await?.ok_or_else(|| bad("it has no manifest".into()))
}
