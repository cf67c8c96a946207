//! The memory adapter's rows and indexes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Bound, Range};

use crate::storage::{Query, Row, Scan, Snapshot, TOP, Table, Tally};
use crate::{Class, Id, Object, WorkStatus};

pub(super) type Key = (Id, Id);

#[derive(Default)]
struct Rows {
    by_key: BTreeMap<Key, Row>,
    by_name: HashMap<(Id, String), Id>,
    last_id: Id,
}

#[derive(Default)]
pub(super) struct Tables {
    tables: [Rows; Table::ALL.len()],
    running: BTreeSet<Id>,
}

impl Tables {
    pub fn get(&self, table: Table, key: Key) -> Option<&Row> {
        self.tables[table as usize].by_key.get(&key)
    }

    pub fn class(&self, id: Id) -> Option<&Class> {
        match self.get(Table::Class, (TOP, id))? {
            Row::Class(class) => Some(class),
            _ => None,
        }
    }

    pub fn named(&self, table: Table, parent: Id, name: &str) -> Option<Id> {
        self.tables[table as usize].by_name.get(&(parent, name.to_owned())).copied()
    }

    pub fn keys(&self, table: Table) -> Vec<Key> {
        self.tables[table as usize].by_key.keys().copied().collect()
    }

    pub fn after(&self, table: Table, parent: Id, id: Id) -> impl DoubleEndedIterator<Item = &Row> {
        let range = (Bound::Excluded((parent, id)), Bound::Included((parent, Id::MAX)));
        self.tables[table as usize].by_key.range(range).map(|(_, row)| row)
    }

    fn objects(&self, class_id: Id, after: Id) -> impl DoubleEndedIterator<Item = &Object> {
        self.after(Table::Object, class_id, after).filter_map(|row| match row {
            Row::Object(object) => Some(&**object),
            _ => None,
        })
    }

    /// Replaces or removes a row, and returns what was there.
    pub fn set(&mut self, table: Table, key: Key, row: Option<Row>) -> Option<Row> {
        if table == Table::Task {
            match &row {
                Some(Row::Task(task)) if task.status == WorkStatus::Running => {
                    self.running.insert(key.1)
                }
                _ => self.running.remove(&key.1),
            };
        }
        let rows = &mut self.tables[table as usize];
        let name = row.as_ref().and_then(Row::name).map(String::from);
        let before = match row {
            Some(row) => rows.by_key.insert(key, row),
            None => rows.by_key.remove(&key),
        };
        if let Some(name) = before.as_ref().and_then(Row::name) {
            rows.by_name.remove(&(key.0, name.to_owned()));
        }
        if let Some(name) = name {
            rows.by_name.insert((key.0, name), key.1);
        }
        before
    }

    /// Like a database sequence, this is not undone by a rollback.
    pub fn allocate(&mut self, table: Table, count: usize) -> Range<Id> {
        let last_id = &mut self.tables[table as usize].last_id;
        let first = *last_id + 1;
        *last_id += count as Id;
        first..*last_id + 1
    }

    pub fn reserve(&mut self, table: Table, through: Id) {
        let last_id = &mut self.tables[table as usize].last_id;
        *last_id = through.max(*last_id);
    }

    pub fn answer(&self, query: Query<'_>) -> Vec<Row> {
        match query {
            Query::Get { table, parent, id, .. } => {
                self.get(table, (parent, id)).cloned().into_iter().collect()
            }
            Query::Page { table, parent, after, limit } => {
                self.after(table, parent, after).take(limit).cloned().collect()
            }
            Query::Owned { table, owner, after, limit } => {
                let owned = self.after(table, TOP, after).filter(|row| row.owner() == Some(owner));
                owned.take(limit).cloned().collect()
            }
            Query::Named { table, parent, names } => (names.iter())
                .filter_map(|name| self.get(table, (parent, self.named(table, parent, name)?)))
                .cloned()
                .collect(),
            Query::Running { class_id } => {
                self.running().filter(|row| row.owner() == Some(class_id)).cloned().collect()
            }
            Query::Unclaimed { now, limit } => {
                let is_free = |row: &&Row| matches!(row, Row::Task(task) if task.is_claimable(now));
                self.running().filter(is_free).take(limit).cloned().collect()
            }
            Query::Scan(scan) => self.scan(scan),
            Query::LastObject { class_id } => {
                let last = self.objects(class_id, 0).next_back();
                last.map(|object| snapshot(object, false)).into_iter().collect()
            }
            Query::Tally { class_id, schema_revision } => {
                vec![Row::Tally(self.tally(class_id, schema_revision))]
            }
        }
    }

    fn running(&self) -> impl Iterator<Item = &Row> {
        self.running.iter().filter_map(|&id| self.get(Table::Task, (TOP, id)))
    }

    fn scan(&self, scan: Scan) -> Vec<Row> {
        let mut bytes_left = scan.total_bytes;
        (self.objects(scan.class_id, scan.after).take(scan.rows))
            .take_while(|object| object.id <= scan.through)
            .map_while(|object| {
                let bytes = object.data.as_str().len();
                let fits = bytes <= scan.object_bytes;
                bytes_left = bytes_left.checked_sub(if fits { bytes } else { 0 })?;
                Some(snapshot(object, fits))
            })
            .collect()
    }

    fn tally(&self, class_id: Id, schema_revision: i64) -> Tally {
        let mut tally = Tally::default();
        for object in self.objects(class_id, 0) {
            tally.objects += 1;
            if let Some(Row::Evidence(evidence)) = self.get(Table::Evidence, (class_id, object.id))
                && evidence.schema_revision == schema_revision
                && evidence.object_revision == object.revision
            {
                *(if evidence.valid { &mut tally.valid } else { &mut tally.invalid }) += 1;
            }
        }
        tally
    }
}

fn snapshot(object: &Object, with_data: bool) -> Row {
    let data = with_data.then(|| object.data.clone());
    Row::Snapshot(Snapshot { id: object.id, revision: object.revision, data })
}
