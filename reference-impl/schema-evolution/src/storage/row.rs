//! Records of any table, as adapters handle them.

use super::TOP;
use crate::{
    Class, Collection, Derived, Event, Evidence, History, Id, Json, Object, Output, Principal,
    Revision, StoredFinding, Task, Template, Token,
};

/// An object as a scan sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    pub id: Id,
    pub revision: i64,
    /// `None` if it is larger than the scan allows.
    pub data: Option<Json>,
}

/// A class's objects, and those with evidence for their current revision and one schema revision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub objects: u64,
    pub valid: u64,
    pub invalid: u64,
}

/// A type that is stored in a table.
pub trait Record: Sized + Send {
    const TABLE: Table;

    fn into_row(self) -> Row;

    /// `None` if the row is of another table.
    fn from_row(row: Row) -> Option<Self>;
}

macro_rules! tables {
    ($($record:ident),+) => {
        /// The table of one type of record.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Table {
            $($record,)+
        }

        impl Table {
            /// Every table, with those that are referred to before those that refer to them.
            pub const ALL: &[Self] = &[$(Self::$record,)+];
        }

        /// A record, or the answer to one of the queries on objects.
        #[derive(Debug, Clone, PartialEq)]
        pub enum Row {
            $($record(Box<$record>),)+
            Snapshot(Snapshot),
            Tally(Tally),
        }

        $(impl Record for $record {
            const TABLE: Table = Table::$record;

            fn into_row(self) -> Row {
                Row::$record(Box::new(self))
            }

            fn from_row(row: Row) -> Option<Self> {
                match row {
                    Row::$record(record) => Some(*record),
                    _ => None,
                }
            }
        })+
    };
}

tables!(
    Principal,
    Token,
    Collection,
    Template,
    Class,
    Revision,
    History,
    Object,
    Evidence,
    Derived,
    Task,
    StoredFinding,
    Output,
    Event
);

impl Row {
    /// The row's parent and id.
    pub fn key(&self) -> (Id, Id) {
        match self {
            Self::Principal(row) => (TOP, row.id),
            Self::Token(row) => (TOP, row.id),
            Self::Collection(row) => (TOP, row.id),
            Self::Template(row) => (TOP, row.id),
            Self::Class(row) => (TOP, row.id),
            Self::Revision(row) => (row.class_id, row.revision),
            Self::History(row) => (TOP, row.id),
            Self::Object(row) => (row.class_id, row.id),
            Self::Evidence(row) => (row.class_id, row.object_id),
            Self::Derived(row) => (row.class_id, row.object_id),
            Self::Task(row) => (TOP, row.id),
            Self::StoredFinding(row) => (row.task_id, row.object_id),
            Self::Output(row) => (TOP, row.task_id),
            Self::Event(row) => (TOP, row.id),
            Self::Snapshot(row) => (TOP, row.id),
            Self::Tally(_) => (TOP, 0),
        }
    }

    /// The text that is unique among rows with the same parent.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Principal(row) => Some(&row.name),
            Self::Token(row) => Some(&row.sha256),
            Self::Collection(row) => Some(&row.name),
            Self::Class(row) => Some(&row.name),
            Self::Object(row) => Some(&row.name),
            Self::Task(row) => row.idempotency_key.as_deref(),
            _ => None,
        }
    }

    /// What a row without a parent belongs to.
    pub fn owner(&self) -> Option<Id> {
        match self {
            Self::Token(row) => Some(row.principal_id),
            Self::Template(row) => Some(row.collection_id),
            Self::Class(row) => Some(row.collection_id),
            Self::History(row) => Some(row.class_id),
            Self::Task(row) => row.class_id,
            Self::Event(row) => row.task_id,
            _ => None,
        }
    }
}
