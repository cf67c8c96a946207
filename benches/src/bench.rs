//! Preparing each job, timing it, and checking that it did its work.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use cpu_time::ProcessTime;
use object_store::ObjectStore;
use object_store::memory::InMemory;
use object_store::path::Path;
use refcat_catalog::health::Verifier;
use refcat_catalog::paths::{self, Note};
use refcat_catalog::{Catalog, CatalogAdmin, Edition, SealOptions, Settings, Storage, WorkingCopy};
use refcat_delta::LogKind;
use stocktake_rehearse::{Clock, Link, Network, Traffic, stock};
use stocktake_spec::{Instant, ProductId};

use crate::{Job, Phase};

/// A release time that has always passed.
fn long_ago() -> Option<Instant> {
    Some(Instant::default())
}

/// What one run of a job cost.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub wall: Duration,
    /// Of every thread, in the kernel too.
    pub cpu: Duration,
    /// Zero, unless the bench [counts](Stock::count).
    pub traffic: Traffic,
}

/// A catalog in memory with one live edition of each product, from which benches are copied.
pub struct Stock {
    store: InMemory,
    log: LogKind,
    products: usize,
    /// The same ids in each run make the same bytes.
    clock: Arc<Clock>,
}

impl Stock {
    pub fn new(log: LogKind, products: usize) -> Result<Self> {
        let clock = Clock::simulated("2026-01-05T13:30:00.000001Z".parse()?);
        let stock = Self { store: InMemory::new(), log, products, clock };
        // A clone of the store shares its objects, and a fork does not.
        let storage = Storage::new(Arc::new(stock.store.clone()), stock.simulated());
        stock.clock.run(stock::create(&storage, products))?;
        Ok(stock)
    }

    fn simulated(&self) -> Settings {
        Settings { log: self.log.log(), host: self.clock.host(0), ..Settings::default() }
    }

    /// A copy in memory, for timing.
    pub fn bench(&self) -> Bench {
        Bench::on(Arc::new(self.store.fork()), self.log, self.products)
    }

    /// Copies it to `store`.
    pub async fn save(&self, store: Arc<dyn ObjectStore>) -> Result<()> {
        let from = Storage::new(Arc::new(self.store.clone()), Settings::default());
        let to = Storage::new(store, Settings::default());
        Ok(stock::copy(from.objects(), to.objects(), |_| true).await?)
    }

    /// Runs `job` once on a copy, across a simulated network.
    pub fn count(&self, job: Job) -> Result<Traffic> {
        let (store, latency) = (Arc::new(self.store.fork()), Duration::from_millis(20));
        let link = Link::new(&Arc::new(Network::new(store, self.clock.clone(), latency)));
        let mut bench = Bench::new(Arc::new(link.clone()), self.simulated(), self.products);
        bench.link = Some(link);
        Ok(self.clock.run(bench.run(job))?.traffic)
    }
}

/// A stocked catalog to run jobs on. Each run takes products that no earlier run has changed.
pub struct Bench {
    store: Arc<dyn ObjectStore>,
    settings: Settings,
    link: Option<Link>,
    writer: Storage,
    reader: Storage,
    /// Another copy of the catalog, in which uploads are sealed.
    workshop: Option<Storage>,
    products: usize,
    used: usize,
}

impl Bench {
    /// A bench on a [saved](Stock::save) stock.
    pub fn on(store: Arc<dyn ObjectStore>, log: LogKind, products: usize) -> Self {
        Self::new(store, Settings { log: log.log(), ..Settings::default() }, products)
    }

    fn new(store: Arc<dyn ObjectStore>, settings: Settings, products: usize) -> Self {
        let [writer, reader] = [(); 2].map(|()| Storage::new(store.clone(), settings.clone()));
        Self { store, settings, link: None, writer, reader, workshop: None, products, used: 0 }
    }

    /// Whether enough products are left for another run.
    pub fn has_room(&self, job: Job) -> bool {
        self.used + job.products() <= self.products
    }

    /// Runs `job` once.
    pub async fn run(&mut self, job: Job) -> Result<Sample> {
        ensure!(self.has_room(job), "too few products are left for {job}");
        let count = job.products();
        let products = stock::products(self.used..self.used + count, self.products);
        self.used += count;
        let (writer, admin) = (self.writer.clone(), CatalogAdmin::new(&self.writer));
        let cold = Storage::new(self.store.clone(), self.settings.clone());
        let (sample, is_done) = match job {
            Job::Seal(_) => {
                let copies = stock::working_copies(&writer, &products, &stock::TABLE).await?;
                let options = SealOptions::default();
                let (sample, batch) =
                    self.timed(WorkingCopy::seal_all(&writer, copies, &options)).await?;
                (sample, batch.accepted().count() == count)
            }
            Job::SealPhase(phase) => return self.seal_phase(&products, phase).await,
            Job::Fold(_) => {
                self.upload(&products).await?;
                let (sample, (batch, _)) = self.timed(admin.fold()).await?;
                (sample, batch.accepted().count() == count)
            }
            Job::Release(_) => {
                stock::seal(&writer, &products, long_ago()).await?;
                let (sample, released) = self.timed(admin.release_due()).await?;
                (sample, released.batch.accepted().count() == count)
            }
            Job::ColdJob(_) => {
                self.upload(&products).await?;
                let (sample, report) = self.timed(CatalogAdmin::new(&cold).release_job()).await?;
                (sample, report.released.batch.accepted().count() == count)
            }
            Job::Rollback => {
                stock::seal(&writer, &products, None).await?;
                let (sample, done) = self.timed(admin.rollback(&products[0], None, None)).await?;
                (sample, done.live.is_some())
            }
            Job::ColdOpen => {
                let (sample, catalog) = self.timed(Catalog::open(&cold)).await?;
                (sample, catalog.live().entries().count() == self.products)
            }
            Job::Refresh(_) => {
                let catalog = Catalog::open(&self.reader).await?;
                let names = stock::seal(&writer, &products, None).await?;
                let (sample, live) = self.timed(catalog.refresh()).await?;
                let mut heads = names.iter().map(|name| (name, live.head(&name.product, None)));
                (sample, heads.all(|(name, head)| head.is_ok_and(|e| e.edition_id == name.edition)))
            }
            Job::Verify => {
                let (sample, found) = self.timed(Verifier::new(&cold, &()).head()).await?;
                (sample, found.faults.is_empty() && found.files >= self.products)
            }
        };
        ensure!(is_done, "{job} did not do all of its work");
        Ok(sample)
    }

    async fn timed<T>(
        &self,
        work: impl Future<Output = refcat_catalog::Result<T>>,
    ) -> Result<(Sample, T)> {
        let traffic = || self.link.as_ref().map(Link::take_traffic).unwrap_or_default();
        traffic();
        let (wall, cpu) = (std::time::Instant::now(), ProcessTime::try_now()?);
        let result = work.await?;
        Ok((Sample { wall: wall.elapsed(), cpu: cpu.try_elapsed()?, traffic: traffic() }, result))
    }

    /// The phases have no calls of their own, so they are told apart by when the store wrote
    /// their last objects. Only a store in memory keeps that exactly. The CPU time is the whole
    /// seal's.
    async fn seal_phase(&self, products: &[ProductId], phase: Phase) -> Result<Sample> {
        let contents = Bytes::from(vec![b'7'; 1 << 20]);
        let copy = stock::working_copies(&self.writer, products, &contents).await?.remove(0);
        let (name, began) = (copy.name().clone(), SystemTime::now());
        let (sample, _) = self.timed(copy.seal(&SealOptions::default())).await?;
        let ended = SystemTime::now();
        let hashed = self.written_at(&Note::Decided.of(&name)).await?;
        let sealed = self.written_at(&paths::manifest(&name)).await?;
        let (from, to) = match phase {
            Phase::Hashing => (began, hashed),
            Phase::Manifest => (hashed, sealed),
            Phase::Commit => (sealed, ended),
        };
        Ok(Sample { wall: to.duration_since(from)?, ..sample })
    }

    async fn written_at(&self, path: &Path) -> Result<SystemTime> {
        let object = self.writer.objects().head(path).await.map_err(refcat_catalog::Error::from)?;
        let nanos = object.and_then(|object| object.last_modified.timestamp_nanos_opt());
        Ok(UNIX_EPOCH + Duration::from_nanos(nanos.context("a seal left no mark")?.try_into()?))
    }

    async fn upload(&mut self, products: &[ProductId]) -> refcat_catalog::Result<()> {
        let workshop = match self.workshop.take() {
            Some(workshop) => workshop,
            None => {
                let workshop = Storage::new(Arc::new(InMemory::new()), self.settings.clone());
                let is_needed = |path: &Path| !path.prefix_matches(&paths::products());
                stock::copy(self.writer.objects(), workshop.objects(), is_needed).await?;
                workshop
            }
        };
        for name in stock::seal(&workshop, products, None).await? {
            let edition = Edition::read(workshop.objects(), &name).await?;
            let edition = edition.expect("it has just been sealed");
            CatalogAdmin::new(&self.writer).upload(&edition, long_ago()).await?;
        }
        self.workshop = Some(workshop);
        Ok(())
    }
}
