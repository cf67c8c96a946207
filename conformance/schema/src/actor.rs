//! A call that stops before each of its transactions, and is told what becomes of it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use parking_lot::Mutex;
use refschema_engine::storage::{Change, Mode, Query, Row, Storage, Table, Transaction};
use refschema_engine::{Engine, Error, ErrorKind, Id, Result};
use stocktake_faults::Fault;

use crate::call::{Call, Reply};

/// What becomes of one transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Runs,
    /// It commits, and its caller is told of an error.
    ReplyLost,
    /// It makes all its changes, and is dropped in place of its commit.
    CutShort,
    NeverBegins,
}

impl Fate {
    pub fn of(fault: Option<Fault>) -> Self {
        match fault {
            None | Some(Fault::CrashAfter | Fault::Resent) => Self::Runs,
            Some(Fault::LostReply) => Self::ReplyLost,
            Some(Fault::CrashDuring(_)) => Self::CutShort,
            Some(_) => Self::NeverBegins,
        }
    }
}

pub(crate) fn injected() -> Error {
    ErrorKind::Storage.because("an injected fault")
}

/// Where an actor and the runner meet.
#[derive(Default)]
pub(crate) struct Turn {
    /// The transaction that the actor waits to begin.
    pub wanted: Option<(Mode, &'static str)>,
    granted: Option<Fate>,
}

pub(crate) struct Actor {
    pub call: Call,
    turn: Arc<Mutex<Turn>>,
    future: LocalBoxFuture<'static, Result<Reply>>,
}

impl Actor {
    pub fn new(
        call: Call,
        engine: &Engine,
        inner: Arc<dyn Storage>,
        turn: Arc<Mutex<Turn>>,
    ) -> Self {
        let engine = engine.clone().with_storage(Arc::new(Turnstile { inner, turn: turn.clone() }));
        Self { future: call.clone().perform(engine).boxed_local(), call, turn }
    }

    /// Whether the transaction that it waits to begin can write.
    pub fn wants_to_write(&self) -> bool {
        self.turn.lock().wanted.is_some_and(|(mode, _)| mode != Mode::Read)
    }

    /// Runs on to its next transaction, or to its reply.
    pub async fn proceed(&mut self, fate: Fate) -> Option<Result<Reply>> {
        let granted = self.turn.lock().wanted.map(|_| fate);
        *self.turn.lock() = Turn { wanted: None, granted };
        poll_fn(|context| match self.future.poll_unpin(context) {
            Poll::Pending if self.turn.lock().wanted.is_some() => Poll::Ready(None),
            polled => polled.map(Some),
        })
        .await
    }
}

struct Turnstile {
    inner: Arc<dyn Storage>,
    turn: Arc<Mutex<Turn>>,
}

#[async_trait]
impl Storage for Turnstile {
    async fn begin(&self, mode: Mode, purpose: &'static str) -> Result<Box<dyn Transaction>> {
        self.turn.lock().wanted = Some((mode, purpose));
        // No waker is kept, since `proceed` polls again when it grants the turn.
        match poll_fn(|_| self.turn.lock().granted.take().map_or(Poll::Pending, Poll::Ready)).await
        {
            Fate::Runs => self.inner.begin(mode, purpose).await,
            Fate::NeverBegins => Err(injected()),
            fate => Ok(Box::new(Doomed { inner: self.inner.begin(mode, purpose).await?, fate })),
        }
    }
}

struct Doomed {
    inner: Box<dyn Transaction>,
    fate: Fate,
}

#[async_trait]
impl Transaction for Doomed {
    async fn read(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        self.inner.read(query).await
    }

    async fn write(&mut self, change: Change) -> Result<()> {
        self.inner.write(change).await
    }

    async fn allocate(&mut self, table: Table, count: usize) -> Result<Vec<Id>> {
        self.inner.allocate(table, count).await
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        if self.fate == Fate::ReplyLost {
            self.inner.commit().await?;
        } else {
            // An adapter may hold writes back until the next read. These must reach the database.
            self.inner.read(Query::LastObject { class_id: 0 }).await?;
        }
        Err(injected())
    }
}
