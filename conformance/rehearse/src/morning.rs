//! The order of the morning, and what the store holds at the end of it.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use futures::future::{join, join_all};
use object_store::ObjectStore;
use object_store::memory::InMemory;
use object_store::path::Path;
use refcat_catalog::{Catalog, CatalogAdmin, Edition, EmbargoReader, Result, Settings, Storage};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{Instant, Place};

use crate::clock::{micros, plus_micros};
use crate::job::Job;
use crate::{Clock, Link, Network, Plan, Report, pod, stock};

/// The inbox is folded this long before the release.
const FOLD_SECONDS: u64 = 30 * 60;
/// How many products are then released singly, for the median.
const SINGLES: usize = 5;

pub(crate) struct Morning<'a> {
    pub plan: &'a Plan,
    pub clock: Arc<Clock>,
    network: Arc<Network>,
}

/// One running program.
pub(crate) struct Process {
    pub link: Link,
    pub storage: Storage,
}

/// A version that made some of the uploads live.
struct Landing {
    editions: usize,
    /// When the job stamped it, which is just before it was stored.
    at: Instant,
}

impl<'a> Morning<'a> {
    pub fn new(plan: &'a Plan, clock: &Arc<Clock>, store: Arc<dyn ObjectStore>) -> Self {
        let mut network = Network::new(store, clock.clone(), plan.latency);
        network.limit_per_second = plan.throttle;
        network.server_skew_micros = plan.server_skew_micros;
        Self { plan, clock: clock.clone(), network: Arc::new(network) }
    }

    fn storage(&self, store: Arc<dyn ObjectStore>, skew_micros: i64) -> Storage {
        let (log, host) = (self.plan.log.clone(), self.clock.host(skew_micros));
        Storage::new(store, Settings { log, host, ..Settings::default() })
    }

    pub fn start(&self, skew_micros: i64) -> Process {
        let link = Link::new(&self.network);
        Process { storage: self.storage(Arc::new(link.clone()), skew_micros), link }
    }

    /// Milliseconds from the release time to `time`.
    pub fn ms(&self, time: Instant) -> f64 {
        (time.micros() - self.plan.at.micros()) as f64 / 1000.0
    }

    pub async fn rehearse(self) -> Result<Report> {
        let (plan, clock) = (self.plan, &self.clock);
        let operator = self.start(0);
        let uploads = operator.link.directly(self.upload(&operator.storage)).await?;

        clock.skip_to(plan.at.minus_seconds(FOLD_SECONDS));
        let mut job = Job::new(&self);
        if !plan.cold {
            job.fold().await;
        }
        let mut catalogs = Vec::new();
        for _ in 0..plan.pods {
            let Process { link, storage } = self.start(0);
            catalogs.push(link.directly(Catalog::open(&storage)).await?);
        }

        let first_poll = plus_micros(plan.at, -plan.skew_micros.max(0) - micros(plan.poll));
        clock.skip_to(first_poll);
        self.network.take_load(plan.at);
        let is_over = Cell::new(false);
        let polling = catalogs.into_iter().enumerate().map(|(number, catalog)| {
            let turn = micros(plan.poll) * number as i64 / plan.pods as i64;
            pod::poll(&self, catalog, plus_micros(first_poll, turn), &uploads, &is_over)
        });
        let releasing = async {
            job.release().await;
            is_over.set(true);
        };
        let ((), pods) = join(releasing, join_all(polling)).await;
        let load = self.network.take_load(plan.at);

        let landings = operator.link.directly(self.landings(&operator.storage, &uploads)).await?;
        let mut early = Vec::new();
        for landing in landings.iter().filter(|landing| landing.at < plan.at) {
            let (count, ms) = (landing.editions, -self.ms(landing.at));
            early.push(format!("{count} editions went live {ms:.0} ms early"));
        }
        let is_early = |pod: &&crate::Pod| pod.first_seen_ms.is_some_and(|ms| ms < 0.0);
        let early_pods = pods.iter().filter(is_early).count();
        early.extend((early_pods > 0).then(|| format!("{early_pods} pods saw an edition early")));

        let (runs, held_back) = job.finish();
        let timed = runs.iter().rev().find(|(run, _)| run.released > 0).or(runs.last());
        let switches: Option<Vec<_>> = pods.iter().map(|pod| pod.switched_ms).collect();
        let mut report = Report {
            simulated: clock.is_simulated(),
            release_at: plan.at,
            products: plan.products,
            uploaded: uploads.len(),
            released: landings.iter().map(|landing| landing.editions).sum(),
            versions: landings.len(),
            release_ms: timed.map_or(0.0, |(run, _)| run.ms),
            traffic: timed.map(|(_, traffic)| *traffic).unwrap_or_default(),
            one_product_ms: self.release_singly(&operator).await?,
            last_pod_ms: switches.and_then(|all| all.into_iter().reduce(f64::max)),
            problems: Vec::new(),
            early,
            held_back,
            runs: runs.into_iter().map(|(run, _)| run).collect(),
            pods,
            load,
        };
        report.judge();
        Ok(report)
    }

    /// Stocks the server, turns embargo on, and uploads the editions that are to be released.
    async fn upload(&self, server: &Storage) -> Result<Vec<EditionRef>> {
        let plan = self.plan;
        let workshop = self.storage(Arc::new(InMemory::new()), 0);
        stock::create(&workshop, plan.products).await?;
        CatalogAdmin::new(&workshop).set_embargo(true).await?;

        // Nothing reads the other products' files, and a real store is slow to take them.
        let due = stock::products(0..plan.release, plan.products);
        let folders: HashSet<_> = due.iter().map(|product| product.as_str()).collect();
        let is_read = |path: &Path| match path.as_ref().strip_prefix("products/") {
            Some(rest) => rest.split('/').next().is_some_and(|name| folders.contains(name)),
            None => true,
        };
        stock::copy(workshop.objects(), server.objects(), is_read).await?;

        let mut uploads = stock::seal(&workshop, &due, None).await?;
        uploads.extend(stock::seal(&workshop, &due[..plan.duplicates], None).await?);
        // Read once here, or each of the first uploads would read it for itself.
        Catalog::open(server).await?;
        let (admin, source) = (&CatalogAdmin::new(server), workshop.objects());
        let sent = uploads.iter().map(|name| async move {
            let edition = Edition::read(source, name).await?.expect("it has just been sealed");
            admin.upload(&edition, Some(plan.at)).await
        });
        server.objects().all(sent).await.into_iter().collect::<Result<()>>()?;
        Ok(uploads)
    }

    /// Reads what happened from the stored history, and takes nothing from the job's word.
    async fn landings(&self, server: &Storage, uploads: &[EditionRef]) -> Result<Vec<Landing>> {
        let (mut landings, mut live_before, mut damage) = (Vec::new(), 0, None);
        let reader = EmbargoReader::new(server);
        let history = reader.history(0, |_, read| match read {
            Ok((version, _)) => {
                let is_live =
                    |name: &&EditionRef| version.place(&name.product, name.edition) == Place::Live;
                let live = uploads.iter().filter(is_live).count();
                if live > live_before {
                    let at = plus_micros(version.created_at, -self.plan.skew_micros);
                    landings.push(Landing { editions: live - live_before, at });
                }
                live_before = live;
            }
            Err(error) => damage = Some(error),
        });
        history.await?;
        damage.map_or(Ok(landings), |error| Err(error.into()))
    }

    /// The median time to release one product by name, once the rush is over.
    async fn release_singly(&self, operator: &Process) -> Result<f64> {
        let Process { link, storage } = operator;
        let total = self.plan.products + SINGLES;
        let mut unused = stock::products(0..total, total);
        unused.sort_unstable();
        let names = link.directly(stock::seal(storage, &unused[total - SINGLES..], None)).await?;
        let (admin, mut times) = (CatalogAdmin::new(storage), Vec::new());
        for name in names.chunks(1) {
            let began = self.clock.now();
            let batch = admin.release(name).await?;
            times.push(self.clock.now().since(began));
            if let Some((_, refusal)) = batch.refused().next() {
                return Err(refusal.clone().into());
            }
        }
        times.sort_unstable();
        Ok(micros(times[SINGLES / 2]) as f64 / 1000.0)
    }
}
