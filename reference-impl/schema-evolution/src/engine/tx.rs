//! A transaction with typed reads and writes, and the events that will commit with it.

use jiff::Timestamp;
use serde_json::Value;

use super::Paging;
use crate::error::refuse;
use crate::storage::{Change, Mode, Query, Record, Row, Scan, Snapshot, TOP, Table, Transaction};
use crate::{Action, Class, Entity, ErrorKind, Event, Id, Json, Result, Revision, SchemaReference};

const PAGE_ROWS: usize = 256;

pub(super) struct Tx {
    inner: Box<dyn Transaction>,
    locks: bool,
    events: Vec<Event>,
    pub now: Timestamp,
    pub actor_id: Option<Id>,
}

impl Tx {
    pub fn new(inner: Box<dyn Transaction>, mode: Mode, now: Timestamp, actor: Option<Id>) -> Self {
        Self { inner, locks: mode == Mode::Write, events: Vec::new(), now, actor_id: actor }
    }

    pub async fn rows(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        self.inner.read(query).await
    }

    pub async fn read<R: Record>(&mut self, query: Query<'_>) -> Result<Vec<R>> {
        Ok(self.rows(query).await?.into_iter().filter_map(R::from_row).collect())
    }

    /// Reads a row and, in a write, locks it. Classes are locked before anything of theirs.
    pub async fn find<R: Record>(&mut self, parent: Id, id: Id) -> Result<Option<R>> {
        Ok(self.read(Query::Get { table: R::TABLE, parent, id, lock: self.locks }).await?.pop())
    }

    pub async fn get<R: Record>(&mut self, what: &str, parent: Id, id: Id) -> Result<R> {
        let found = self.find(parent, id).await?;
        found.ok_or_else(|| ErrorKind::NotFound.because(format!("there is no {what} {id}")))
    }

    pub async fn class(&mut self, id: Id) -> Result<Class> {
        self.get("class", TOP, id).await
    }

    pub async fn revision(&mut self, reference: SchemaReference) -> Result<Revision> {
        self.get("schema revision", reference.class_id, reference.revision).await
    }

    pub async fn named<R: Record>(&mut self, parent: Id, name: &str) -> Result<Option<R>> {
        if name.contains('\0') {
            return Ok(None);
        }
        let names = [name.to_owned()];
        Ok(self.read(Query::Named { table: R::TABLE, parent, names: &names }).await?.pop())
    }

    pub async fn require_free<R: Record>(&mut self, parent: Id, name: &str) -> Result<()> {
        if self.named::<R>(parent, name).await?.is_some() {
            refuse!(Conflict, "the name {name:?} is already in use; choose another");
        }
        Ok(())
    }

    /// Hands `visit` the rows of a listing, a page at a time, until it answers `false`.
    pub async fn walk<R: Record>(
        &mut self,
        within: Within,
        mut after: Id,
        mut visit: impl FnMut(R) -> Result<bool> + Send,
    ) -> Result<()> {
        let (table, limit) = (R::TABLE, PAGE_ROWS);
        loop {
            let query = match within {
                Within::Parent(parent) => Query::Page { table, parent, after, limit },
                Within::Owner(owner) => Query::Owned { table, owner, after, limit },
            };
            let rows = self.rows(query).await?;
            let next = rows.get(limit - 1).map(|row| row.key().1);
            for record in rows.into_iter().filter_map(R::from_row) {
                if !visit(record)? {
                    return Ok(());
                }
            }
            let Some(next) = next else { return Ok(()) };
            after = next;
        }
    }

    pub async fn all<R: Record>(&mut self, within: Within, after: Id) -> Result<Vec<R>> {
        let mut records = Vec::new();
        let keep = |record| {
            records.push(record);
            Ok(true)
        };
        self.walk(within, after, keep).await?;
        Ok(records)
    }

    /// A page of the rows that are `visible`. Hidden ones take no place in it.
    pub async fn page<R: Record>(
        &mut self,
        within: Within,
        paging: Paging,
        visible: impl Fn(&R) -> bool + Send + Sync,
    ) -> Result<Vec<R>> {
        let Paging { after, limit } = paging.check()?;
        let mut records = Vec::new();
        let keep = |record| {
            records.extend(visible(&record).then_some(record));
            Ok(records.len() < limit)
        };
        self.walk(within, after, keep).await?;
        Ok(records)
    }

    pub async fn scan(&mut self, scan: Scan) -> Result<Vec<Snapshot>> {
        let snapshot = |row| if let Row::Snapshot(snapshot) = row { Some(snapshot) } else { None };
        Ok(self.rows(Query::Scan(scan)).await?.into_iter().filter_map(snapshot).collect())
    }

    /// The highest id among a class's objects, or 0 if it has none.
    pub async fn last_object(&mut self, class_id: Id) -> Result<Id> {
        Ok(self.rows(Query::LastObject { class_id }).await?.pop().map_or(0, |row| row.key().1))
    }

    pub async fn new_ids(&mut self, table: Table, count: usize) -> Result<Vec<Id>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        self.inner.allocate(table, count).await
    }

    pub async fn new_id(&mut self, table: Table) -> Result<Id> {
        let id = self.new_ids(table, 1).await?.pop();
        id.ok_or_else(|| ErrorKind::Storage.because("storage allocated no id"))
    }

    pub async fn write(&mut self, change: Change) -> Result<()> {
        self.inner.write(change).await
    }

    pub async fn put<R: Record + Clone + Sync>(&mut self, record: &R) -> Result<()> {
        self.put_all(vec![record.clone()]).await
    }

    pub async fn put_all<R: Record>(&mut self, records: Vec<R>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.write(Change::Put(R::TABLE, records.into_iter().map(R::into_row).collect())).await
    }

    pub async fn delete(&mut self, table: Table, parent: Id, ids: Vec<Id>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.write(Change::Delete { table, parent, ids }).await
    }

    /// Queues an event. The caller fills in whatever else it knows.
    pub fn emit(&mut self, entity: Entity, id: Id, action: Action, audit: Json) -> &mut Event {
        self.events.push_mut(Event {
            id: 0,
            occurred_at: self.now,
            entity_type: entity,
            entity_id: id,
            action,
            actor_id: self.actor_id,
            class_id: None,
            task_id: None,
            metadata: audit,
        })
    }

    /// Queues an event that says no more than what happened to what.
    pub fn note(&mut self, entity: Entity, id: Id, action: Action) -> &mut Event {
        self.emit(entity, id, action, Json::trusted("{}"))
    }

    pub fn emit_schema(&mut self, class_id: Id, action: Action, audit: &Value) -> &mut Event {
        let event = self.emit(Entity::ClassSchema, class_id, action, audit.into());
        event.class_id = Some(class_id);
        event
    }

    pub async fn commit(mut self) -> Result<()> {
        if !self.events.is_empty() {
            self.inner.write(Change::Append(self.events)).await?;
        }
        self.inner.commit().await
    }
}

/// Which rows of a table make up a listing.
#[derive(Clone, Copy)]
pub(super) enum Within {
    Parent(Id),
    Owner(Id),
}

pub(super) const EVERYWHERE: Within = Within::Parent(TOP);
