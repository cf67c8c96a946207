//! Writing a table's Parquet files. A file is never changed: it is kept, or rewritten under a new
//! name.

use std::collections::BTreeMap;

use crate::error::About;
use crate::working::Workshop;
use crate::{DataFile, Dataset, Member, Result, Role, disk, sql};

/// A dimension with more values than this is not searchable by them.
const MEMBERS_MAX: usize = 10_000;

pub struct Files<'a> {
    workshop: &'a Workshop,
    dataset: &'a Dataset,
}

/// Makes `key` the table's key, unless its rows repeat or lack it.
pub fn rekey(workshop: &Workshop, dataset: &mut Dataset, key: Vec<String>) -> Result<bool> {
    let keyed = Dataset { key, ..dataset.clone() };
    let (files, positions) = (Files::new(workshop, &keyed), keyed.key_positions());
    let (rows, key) = (files.scan(&keyed.files)?, files.key());
    let lacks = sql::any(positions.iter().map(|at| format!("v{at} IS NULL")));
    let fits = positions.len() == keyed.key.len()
        && !positions.is_empty()
        && workshop
            .engine
            .count(&format!("(SELECT DISTINCT {key} FROM {rows} WHERE NOT {lacks})"))?
            == keyed.rows();
    if fits {
        *dataset = keyed;
    }
    Ok(fits)
}

impl<'a> Files<'a> {
    pub fn new(workshop: &'a Workshop, dataset: &'a Dataset) -> Self {
        Self { workshop, dataset }
    }

    pub fn scan(&self, files: &[DataFile]) -> Result<String> {
        self.dataset.scan(&self.workshop.pool, files)
    }

    /// The key's columns, as a select list.
    pub fn key(&self) -> String {
        sql::list(self.dataset.key_positions().into_iter().map(|at| format!("v{at}")))
    }

    /// Writes the rows of a query with the columns `v0`, `v1`… to a new file in the pool.
    pub fn write(&self, query: &str) -> Result<DataFile> {
        let (draft, path) = (self.workshop.scratch_file(), self.workshop.new_pool_path());
        let ids = (1..).zip(&self.dataset.columns);
        let ids = sql::list(ids.map(|(id, column)| format!("{}: {id}", sql::name(&column.name))));
        let copy = format!(
            "COPY (SELECT {} FROM ({query})) TO {} (FORMAT parquet, COMPRESSION zstd, \
             COMPRESSION_LEVEL 1, FIELD_IDS {{{ids}}})",
            self.dataset.named_columns(),
            sql::path(&draft)?
        );
        let rows = self.workshop.engine.write(&copy, &[])?;
        let bytes = draft.metadata().about("read", &draft)?.len();
        disk::install(&draft, &self.workshop.pool.join(&path))?;
        Ok(DataFile { path, rows, bytes })
    }

    /// False if the keys in `files` are certainly distinct.
    pub fn may_repeat_keys(&self, files: &[DataFile]) -> Result<bool> {
        if self.dataset.key.is_empty() {
            return Ok(false);
        }
        let hashes = format!("SELECT DISTINCT hash({}) FROM {}", self.key(), self.scan(files)?);
        let rows: u64 = files.iter().map(|file| file.rows).sum();
        Ok(self.workshop.engine.count(&format!("({hashes})"))? < rows)
    }

    /// A condition on the row `held`: its key is in `file`.
    pub fn shares_key_with(&self, file: &DataFile) -> Result<String> {
        if self.dataset.key.is_empty() {
            return Ok("false".into());
        }
        let equal =
            self.dataset.key_positions().into_iter().map(|at| format!("new.v{at} = held.v{at}"));
        let rows = self.scan(std::slice::from_ref(file))?;
        Ok(format!("EXISTS (FROM {rows} new WHERE {})", sql::all(equal)))
    }

    /// The table's files that have a row `held` for which `condition` is true.
    pub fn touched_by(&self, condition: &str) -> Result<Vec<DataFile>> {
        let mut touched = Vec::new();
        // Most appends touch nothing, which one query over a whole group of files can show.
        let mut groups = vec![&self.dataset.files[..]];
        while let Some(group) = groups.pop() {
            let rows = format!("(FROM {} held WHERE {condition} LIMIT 1)", self.scan(group)?);
            match group {
                _ if self.workshop.engine.count(&rows)? == 0 => {}
                [file] => touched.push(file.clone()),
                _ => groups.extend(group.chunks(group.len().div_ceil(2)).rev()),
            }
        }
        Ok(touched)
    }

    /// The table's files, with each of `touched` rewritten without the rows that meet `condition`.
    pub fn without(&self, touched: &[DataFile], condition: &str) -> Result<Vec<DataFile>> {
        let mut files = Vec::new();
        for file in &self.dataset.files {
            if touched.contains(file) {
                let rows = self.scan(std::slice::from_ref(file))?;
                files.push(self.write(&format!("FROM {rows} held WHERE NOT ({condition})"))?);
            } else {
                files.push(file.clone());
            }
        }
        files.retain(|file| file.rows > 0);
        Ok(files)
    }

    /// Brings each dimension's members up to date, reading only the files that `before` lacks
    /// unless one of those has gone.
    pub fn update_members(&self, dataset: &mut Dataset, before: &[DataFile]) -> Result<()> {
        let is_growth =
            !before.is_empty() && before.iter().all(|file| dataset.files.contains(file));
        let unread = dataset.files.iter().filter(|file| !is_growth || !before.contains(file));
        let rows = self.scan(&unread.cloned().collect::<Vec<_>>())?;
        for (at, column) in dataset.columns.iter_mut().enumerate() {
            if column.role != Role::Dimension {
                continue;
            }
            let known = column.members.take().filter(|_| is_growth);
            // With no members to add to, the column is new or has too many. Both are told by all rows.
            let rows =
                if is_growth && known.is_none() { &self.scan(&self.dataset.files)? } else { &rows };
            let label = self.dataset.label_position(&column.name);
            let label = label.map_or("NULL::VARCHAR".into(), |at| format!("max(v{at})"));
            let found = |rows: &str| {
                self.workshop.engine.rows(&format!(
                    "SELECT v{at}, {label} FROM {rows} WHERE v{at} IS NOT NULL GROUP BY v{at} LIMIT {}",
                    MEMBERS_MAX + 1
                ))
            };
            // A column of names or ids shows itself early, and then costs no more.
            let is_long = self.dataset.rows() > 10 * MEMBERS_MAX as u64;
            if is_long
                && found(&format!("(FROM {rows} LIMIT {})", 2 * MEMBERS_MAX))?.len() > MEMBERS_MAX
            {
                continue;
            }
            let mut members: BTreeMap<_, _> =
                known.into_iter().flatten().map(|m| (m.code, m.label)).collect();
            for mut row in found(rows)? {
                let held = members.entry(row[0].take().unwrap_or_default()).or_default();
                *held = row[1].take().or(held.take());
            }
            let is_few = members.len() <= MEMBERS_MAX;
            let members = members.into_iter().map(|(code, label)| Member { code, label });
            column.members = is_few.then(|| members.collect());
        }
        Ok(())
    }
}
