//! Storage that records what passes through it, and fails on request.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use refschema_engine::storage::{Change, Mode, Query, Row, Storage, Table, Transaction};
use refschema_engine::{ErrorKind, Id, Result};

#[derive(Debug, Clone)]
pub enum Seen {
    Begin,
    Read(Vec<Row>),
    Write(Change),
    Allocate,
    Commit,
}

#[derive(Default)]
struct Notes {
    seen: Option<Vec<Seen>>,
    calls_until_failure: Option<usize>,
    before_findings: Option<BoxFuture<'static, ()>>,
}

#[derive(Clone)]
pub struct Spy {
    inner: Arc<dyn Storage>,
    notes: Arc<Mutex<Notes>>,
}

impl Spy {
    pub fn new(inner: Arc<dyn Storage>) -> Self {
        Self { inner, notes: Arc::default() }
    }

    /// The calls that `work` makes.
    pub async fn watch(&self, work: impl Future) -> Vec<Seen> {
        self.notes.lock().seen = Some(Vec::new());
        work.await;
        self.notes.lock().seen.take().unwrap()
    }

    /// Fails one call, after letting this many through.
    pub fn fail_after(&self, calls: Option<usize>) {
        self.notes.lock().calls_until_failure = calls;
    }

    /// Runs `work` inside the next transaction that reads findings, just before it does.
    pub fn before_findings(&self, work: BoxFuture<'static, ()>) {
        self.notes.lock().before_findings = Some(work);
    }

    fn pass(&self) -> Result<()> {
        let calls = &mut self.notes.lock().calls_until_failure;
        let is_due = *calls == Some(0);
        *calls = calls.and_then(|calls| calls.checked_sub(1));
        if is_due { Err(ErrorKind::Storage.because("injected")) } else { Ok(()) }
    }

    fn note(&self, seen: impl FnOnce() -> Seen) {
        if let Some(all) = &mut self.notes.lock().seen {
            all.push(seen());
        }
    }
}

#[async_trait]
impl Storage for Spy {
    async fn begin(&self, mode: Mode, purpose: &'static str) -> Result<Box<dyn Transaction>> {
        self.pass()?;
        self.note(|| Seen::Begin);
        Ok(Box::new(Watched { inner: self.inner.begin(mode, purpose).await?, spy: self.clone() }))
    }
}

struct Watched {
    inner: Box<dyn Transaction>,
    spy: Spy,
}

#[async_trait]
impl Transaction for Watched {
    async fn read(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        self.spy.pass()?;
        if let Query::Page { table: Table::StoredFinding, .. } = query {
            let work = self.spy.notes.lock().before_findings.take();
            futures::future::OptionFuture::from(work).await;
        }
        let rows = self.inner.read(query).await?;
        self.spy.note(|| Seen::Read(rows.clone()));
        Ok(rows)
    }

    async fn write(&mut self, change: Change) -> Result<()> {
        self.spy.pass()?;
        self.spy.note(|| Seen::Write(change.clone()));
        self.inner.write(change).await
    }

    async fn allocate(&mut self, table: Table, count: usize) -> Result<Vec<Id>> {
        self.spy.pass()?;
        self.spy.note(|| Seen::Allocate);
        self.inner.allocate(table, count).await
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        self.spy.pass()?;
        self.spy.note(|| Seen::Commit);
        self.inner.commit().await
    }
}

/// Every row that was read.
pub fn rows_read(seen: &[Seen]) -> impl Iterator<Item = &Row> {
    seen.iter().flat_map(|seen| if let Seen::Read(rows) = seen { &rows[..] } else { &[] })
}

/// Every row that was put.
pub fn rows_put(seen: &[Seen]) -> impl Iterator<Item = &Row> {
    seen.iter().flat_map(|seen| match seen {
        Seen::Write(Change::Put(_, rows)) => &rows[..],
        _ => &[],
    })
}
