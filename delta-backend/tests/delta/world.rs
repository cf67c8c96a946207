//! A log on a simulated store that answers at once, and made-up versions to put in it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::executor::block_on;
use futures::future::BoxFuture;
use object_store::path::Path;
use refcat_catalog::log::{Commit, InventoryLog, Snapshot};
use refcat_catalog::{Host, Objects, ReadError, Settings, Storage, marker};
use refcat_delta::DeltaLog;
use stocktake_faults::{Handle, Quirks, Sim};
use stocktake_spec::document::{Entry, Event, Fields, Leaf, Marker, State};
use stocktake_spec::{EditionId, Instant, ProductId, Sha256, Version};

pub const SMALL: DeltaLog = DeltaLog::SMALL;
pub const START: i64 = 1_800_000_000_000_000;

/// A host that does the same in every run.
#[derive(Default)]
pub struct Scripted(AtomicU64);

impl Host for Scripted {
    fn now(&self) -> Instant {
        Instant::from_micros(START + 1000 * self.0.fetch_add(1, Ordering::Relaxed) as i64)
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn random(&self) -> u128 {
        let hash = Sha256::of(&self.0.fetch_add(1, Ordering::Relaxed).to_be_bytes());
        u128::from_be_bytes(std::array::from_fn(|at| hash.0[at]))
    }

    fn actor(&self) -> String {
        "tester".into()
    }
}

pub struct World {
    pub handle: Handle,
    pub log: DeltaLog,
    pub io: Objects,
    pub marker: Marker,
    /// Every version committed through [`World::commit`], after the empty one.
    pub history: Vec<Snapshot>,
}

pub fn commit_path(number: u64) -> String {
    format!("inventory/_delta_log/{number:020}.json")
}

pub fn checkpoint_path(number: u64) -> String {
    format!("inventory/_delta_log/{number:020}.checkpoint.parquet")
}

pub fn product(number: usize) -> ProductId {
    format!("p{number:05}").parse().expect("this is an id")
}

/// Gives a product a new live edition, and supersedes the last.
pub fn seal(version: &mut Version, number: usize) {
    let (id, time) = (product(number), Instant::from_micros(START + 1000 * version.seq as i64));
    let new = || Arc::new(Leaf::new(id.clone(), Default::default(), Default::default()));
    let editions =
        &mut Arc::make_mut(version.products.entry(id.clone()).or_insert_with(new)).editions;
    let previous = editions.last_mut().map(|last| {
        last.state = State::Superseded;
        last.edition_id
    });
    let edition_id = EditionId::new(time, ((number as u128) << 16) + editions.len() as u128);
    editions.push(Entry {
        edition_id,
        previous,
        state: State::Live,
        manifest_sha256: Sha256::of(edition_id.to_string().as_bytes()),
        schema_version: Default::default(),
        state_changed_at: time,
        release_at: None,
        structure_source: None,
        artefacts: None,
        unknown: Fields::new(),
    });
}

pub fn after(base: &Snapshot, edit: impl FnOnce(&mut Version)) -> Version {
    let mut next = Version::clone(&base.version);
    (next.previous_inventory, next.seq) = ((next.seq > 0).then_some(next.seq), next.seq + 1);
    let op_id = Some(next.seq.to_string());
    next.event = Event { actor: "tester".into(), reason: None, kind: "seal".into(), op_id };
    edit(&mut next);
    next
}

impl World {
    pub fn new(log: DeltaLog) -> Self {
        Self::on(Sim::new(START, Quirks::default(), None).handle().clone(), log)
    }

    pub fn on(handle: Handle, log: DeltaLog) -> Self {
        let io = Objects::new(handle.store(0), Arc::new(Scripted::default()), 64);
        let marker = marker::new(&io);
        block_on(marker::create(&io, log.marker_name(), &marker)).expect("the store is empty");
        Self { handle, log, io, marker, history: vec![Snapshot::default()] }
    }

    /// A world with `count` versions, over five products.
    pub fn with_versions(count: usize) -> Self {
        let mut world = Self::new(SMALL);
        (0..count).for_each(|at| world.commit(|next| seal(next, at % 5)));
        world
    }

    /// A new handle on the catalog.
    pub fn storage(&self) -> Storage {
        let (log, host) = (Arc::new(self.log), self.io.host().clone());
        Storage::new(self.io.store().clone(), Settings { log, host, ..Settings::default() })
    }

    pub fn last(&self) -> &Snapshot {
        &self.history[self.history.len() - 1]
    }

    pub fn attempt(&self, base: &Snapshot, next: Version) -> Commit {
        block_on(self.log.commit(&self.io, base, next)).expect("the commit is not refused")
    }

    pub fn commit(&mut self, edit: impl FnOnce(&mut Version)) {
        let outcome = self.attempt(self.last(), after(self.last(), edit));
        let won = if let Commit::Won(won) = outcome { Some(won) } else { None };
        self.history.push(won.expect("the commit has no rival"));
    }

    pub fn head(&self, held: Option<&Snapshot>) -> Result<Arc<Version>, ReadError> {
        let head = block_on(self.log.head(&self.io, &self.marker, held))?;
        Ok(head.unwrap_or_default().version)
    }

    pub fn version(&self, seq: u64) -> Result<Option<Arc<Version>>, ReadError> {
        Ok(block_on(self.log.version(&self.io, seq, None))?.map(|found| found.version))
    }

    /// Reads the head and every retained version, cold and from every other version.
    pub fn assert_intact(&self) {
        let retained = &self.history[self.marker.first_seq as usize..];
        assert_eq!(self.head(None), Ok(self.last().version.clone()));
        for (near, wanted) in retained.iter().rev().zip(retained) {
            assert_eq!(self.head(Some(near)), Ok(self.last().version.clone()));
            assert_eq!(self.version(wanted.version.seq), Ok(Some(wanted.version.clone())));
            let found = block_on(self.log.version(&self.io, wanted.version.seq, Some(near)));
            assert_eq!(found.map(|f| f.map(|f| f.version)), Ok(Some(wanted.version.clone())));
        }
        let seqs = retained.iter().map(|snapshot| snapshot.version.seq).collect();
        assert_eq!(block_on(self.log.stored_since(&self.io, self.marker.first_seq - 1)), Ok(seqs));
        assert_eq!(self.version(self.last().version.seq + 1), Ok(None));
    }

    /// How many rows the kernel finds when it reads the table by itself, as any Delta reader does.
    pub fn rows_by_kernel(&self) -> Result<u64, String> {
        let table = object_store::prefix::PrefixStore::new(self.io.store().clone(), "inventory");
        refcat_delta::plain::to_parquet(Arc::new(table), std::io::sink())
    }

    pub fn objects(&self) -> BTreeMap<String, Bytes> {
        let listed = block_on(self.io.list(&Path::default())).expect("the store answers");
        listed.iter().map(|o| (o.location.to_string(), self.get(o.location.as_ref()))).collect()
    }

    pub fn get(&self, path: &str) -> Bytes {
        block_on(self.io.get(&path.into())).ok().flatten().expect("it is stored").bytes
    }

    pub fn put(&self, path: &str, bytes: impl Into<Bytes>) {
        self.handle.tamper(0, &path.into(), Some(bytes.into()));
    }

    pub fn delete(&self, path: &str) {
        self.handle.tamper(0, &path.into(), None);
    }
}
