//! Storage in this process's memory. Transactions take turns, and an undo log rolls them back.

mod guards;
mod tables;

use std::sync::Arc;

use async_trait::async_trait;
use futures::lock::{Mutex, OwnedMutexGuard};

use self::tables::{Key, Tables};
use super::{Change, Mode, Query, Record, Row, Storage, TOP, Table, Transaction};
use crate::error::refuse;
use crate::{Event, Id, Result};

/// Keeps nothing once its last clone is dropped.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Tables>>);

#[async_trait]
impl Storage for Memory {
    async fn begin(&self, mode: Mode, _: &'static str) -> Result<Box<dyn Transaction>> {
        let tables = self.0.clone().lock_owned().await;
        Ok(Box::new(Turn { tables, mode, undo: Vec::new(), is_restoring: false }))
    }
}

struct Turn {
    tables: OwnedMutexGuard<Tables>,
    mode: Mode,
    undo: Vec<(Table, Key, Option<Row>)>,
    is_restoring: bool,
}

impl Turn {
    fn set(&mut self, table: Table, key: Key, row: Option<Row>) {
        let before = self.tables.set(table, key, row);
        self.undo.push((table, key, before));
    }

    fn put(&mut self, table: Table, rows: Vec<Row>) -> Result<()> {
        let mut parents = Vec::new();
        for mut row in rows {
            let key = row.key();
            if let (Row::Class(class), Some(stored)) = (&mut row, self.tables.class(key.1)) {
                class.object_epoch = stored.object_epoch;
            }
            guards::check_put(&self.tables, table, &row, self.is_restoring)?;
            self.set(table, key, Some(row));
            if parents.last() != Some(&key.0) {
                parents.push(key.0);
            }
        }
        parents.into_iter().for_each(|parent| self.raise_epoch(table, parent));
        Ok(())
    }

    fn delete(&mut self, table: Table, parent: Id, ids: Vec<Id>) -> Result<()> {
        guards::check_delete(&self.tables, table, parent)?;
        ids.into_iter().for_each(|id| self.set(table, (parent, id), None));
        self.raise_epoch(table, parent);
        Ok(())
    }

    fn raise_epoch(&mut self, table: Table, class_id: Id) {
        if let (Table::Object, Some(class)) = (table, self.tables.class(class_id)) {
            let mut class = class.clone();
            class.object_epoch += 1;
            self.set(Table::Class, (TOP, class_id), Some(class.into_row()));
        }
    }
}

#[async_trait]
impl Transaction for Turn {
    async fn read(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        Ok(self.tables.answer(query))
    }

    async fn write(&mut self, change: Change) -> Result<()> {
        if self.mode == Mode::Read {
            refuse!(Storage, "a read-only transaction cannot write");
        }
        match change {
            Change::Put(table, rows) => self.put(table, rows)?,
            Change::Delete { table, parent, ids } => self.delete(table, parent, ids)?,
            Change::DeleteChildren { table, parent } => {
                let ids = self.tables.after(table, parent, 0).map(|row| row.key().1).collect();
                self.delete(table, parent, ids)?;
            }
            Change::Append(events) => {
                for (id, event) in self.tables.allocate(Table::Event, events.len()).zip(events) {
                    self.set(Table::Event, (TOP, id), Some(Event { id, ..event }.into_row()));
                }
            }
            Change::Clear => {
                self.is_restoring = true;
                for &table in Table::ALL.iter().filter(|&&table| table != Table::Event) {
                    self.tables.keys(table).into_iter().for_each(|key| self.set(table, key, None));
                }
            }
            Change::Reserve { table, through } => self.tables.reserve(table, through),
        }
        Ok(())
    }

    async fn allocate(&mut self, table: Table, count: usize) -> Result<Vec<Id>> {
        Ok(self.tables.allocate(table, count).collect())
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        let mut classes: Vec<Id> = (self.undo.iter())
            .filter_map(|(table, (parent, id), _)| match table {
                Table::Class => Some(*id),
                Table::Revision => Some(*parent),
                _ => None,
            })
            .collect();
        classes.dedup();
        classes.into_iter().try_for_each(|id| guards::check_projection(&self.tables, id))?;
        self.undo.clear();
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        while let Some((table, key, before)) = self.undo.pop() {
            self.tables.set(table, key, before);
        }
    }
}
