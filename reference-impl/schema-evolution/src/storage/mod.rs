//! The one trait through which the engine keeps its records, and its adapters.
//!
//! An adapter decides nothing about schemas. It owes the engine four things:
//!
//! 1. A transaction commits whole or not at all, and dropping it rolls it back.
//! 2. A [`Mode::Read`] transaction sees one snapshot. In the others, a row read with `lock` stays
//!    as it is until the end, and later reads see all that was committed before the lock was won.
//! 3. Adding, changing or removing an object raises its class's `object_epoch`, and putting an
//!    existing class leaves that field alone.
//! 4. Names are unique, and event ids rise in commit order.

mod memory;
mod row;

use async_trait::async_trait;

pub use self::memory::Memory;
pub use self::row::{Record, Row, Snapshot, Table, Tally};
use crate::{Event, Id, Result, Timestamp};

/// The parent of every row in a table that has no parents.
pub const TOP: Id = 0;

/// How a transaction gets along with others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
    /// No other write runs meanwhile.
    Exclusive,
}

/// Somewhere to keep records.
#[async_trait]
pub trait Storage: Send + Sync {
    /// Starts a transaction. `purpose` names it for anything that observes storage.
    async fn begin(&self, mode: Mode, purpose: &'static str) -> Result<Box<dyn Transaction>>;
}

/// An open transaction.
#[async_trait]
pub trait Transaction: Send {
    /// The matching rows, in order of id.
    async fn read(&mut self, query: Query<'_>) -> Result<Vec<Row>>;

    /// Makes a change. Its failure may be reported by a later call instead.
    async fn write(&mut self, change: Change) -> Result<()>;

    /// Rising ids that have never been used in `table`.
    async fn allocate(&mut self, table: Table, count: usize) -> Result<Vec<Id>>;

    async fn commit(self: Box<Self>) -> Result<()>;
}

/// A read. See [`Row`] for each table's parent, id, name and owner.
#[derive(Debug, Clone, Copy)]
pub enum Query<'a> {
    Get {
        table: Table,
        parent: Id,
        id: Id,
        lock: bool,
    },
    Page {
        table: Table,
        parent: Id,
        after: Id,
        limit: usize,
    },
    Owned {
        table: Table,
        owner: Id,
        after: Id,
        limit: usize,
    },
    /// In any order.
    Named {
        table: Table,
        parent: Id,
        names: &'a [String],
    },
    /// A class's running tasks.
    Running {
        class_id: Id,
    },
    /// The first few running scans that have no lease, or one that ended by `now`.
    Unclaimed {
        now: Timestamp,
        limit: usize,
    },
    /// [`Snapshot`]s of a class's objects.
    Scan(Scan),
    /// A [`Snapshot`], without data, of the object with the highest id.
    LastObject {
        class_id: Id,
    },
    /// One [`Tally`].
    Tally {
        class_id: Id,
        schema_revision: i64,
    },
}

/// Which objects to read, and how much of them.
#[derive(Debug, Clone, Copy)]
pub struct Scan {
    pub class_id: Id,
    pub after: Id,
    pub through: Id,
    pub rows: usize,
    /// A larger object comes without its data.
    pub object_bytes: usize,
    /// The scan stops before the object whose data would take the total past this.
    pub total_bytes: usize,
}

impl Scan {
    /// Ids and revisions alone.
    pub fn without_data(class_id: Id, after: Id, through: Id, rows: usize) -> Self {
        Self { class_id, after, through, rows, object_bytes: 0, total_bytes: 0 }
    }
}

/// A write.
#[derive(Debug, Clone)]
pub enum Change {
    /// Adds or replaces rows of one table, no two of them with the same key.
    Put(Table, Vec<Row>),
    Delete {
        table: Table,
        parent: Id,
        ids: Vec<Id>,
    },
    DeleteChildren {
        table: Table,
        parent: Id,
    },
    /// Gives the events their ids and stores them. It is a transaction's last change.
    Append(Vec<Event>),
    /// Starts a restore. It empties every table but events, and lets the rest of the transaction
    /// put retired revisions and outdated evidence.
    Clear,
    /// Keeps ids up to `through` from being allocated.
    Reserve {
        table: Table,
        through: Id,
    },
}
