//! From a table's files to a version, reading only the files that are not in hand.

use std::collections::BTreeMap;
use std::sync::Arc;

use refcat_catalog::log::Snapshot;
use refcat_catalog::{Objects, ReadError};
use stocktake_spec::document::{Leaf, Tombstone};
use stocktake_spec::{ProductId, Version};

use crate::header::{Header, Sum};
use crate::layout;
use crate::replay::Table;
use crate::rows::{DataFile, Part};

pub type Files = BTreeMap<Arc<str>, Arc<DataFile>>;

/// What the log remembers about a version. The default value is the empty catalog's.
#[derive(Clone, Default)]
pub struct Position {
    pub table: Table,
    /// Has the same keys as the table's files.
    pub files: Files,
}

impl Position {
    pub fn of(snapshot: &Snapshot) -> Option<&Self> {
        snapshot.position.downcast_ref()
    }
}

/// The parts in `file` whose products are keys of `wanted`.
pub fn parts_among<'a, T>(
    file: &'a DataFile,
    wanted: &BTreeMap<ProductId, T>,
) -> Vec<(&'a ProductId, &'a Part)> {
    let Some((first, last)) = file.parts.keys().next().zip(file.parts.keys().next_back()) else {
        return Vec::new();
    };
    wanted.range(first..=last).filter_map(|(id, _)| file.parts.get_key_value(id)).collect()
}

async fn read_file(io: &Objects, name: &Arc<str>) -> Result<(Arc<str>, Arc<DataFile>), ReadError> {
    let path = layout::data(name)?;
    let invalid = |why: &str| ReadError::invalid(&path, why);
    let bytes = io.get(&path).await?.ok_or_else(|| invalid("it is missing"))?.bytes;
    if layout::written_for(name).is_some_and(|number| layout::data_name(number, &bytes) != **name) {
        return Err(invalid("its bytes do not match its name"));
    }
    Ok((name.clone(), Arc::new(DataFile::decode(bytes).map_err(|why| invalid(&why))?)))
}

/// The version that `table` holds. It shares with `near` whatever is the same in both.
pub async fn load(
    io: &Objects,
    table: Table,
    near: Option<&Snapshot>,
) -> Result<Snapshot, ReadError> {
    let header = table.sound_header()?.clone();
    let nothing = (&Version::default(), &Position::default());
    let (old, known) =
        near.and_then(|near| Some((&*near.version, Position::of(near)?))).unwrap_or(nothing);
    let (mut files, mut reads) = (Files::new(), Vec::new());
    for name in table.files.keys() {
        match known.files.get(name) {
            Some(file) => drop(files.insert(name.clone(), file.clone())),
            None => reads.push(read_file(io, name)),
        }
    }
    for read in io.all(reads).await {
        let (name, file) = read?;
        files.insert(name, file);
    }
    if files.values().map(|file| file.sum).sum::<Sum>() != header.rows_sum {
        let why = format!("the table's rows are not those of version {}", header.seq);
        return Err(ReadError::invalid(layout::commit(table.next - 1), why));
    }
    let version = assemble(&header, &files, old, known);
    Ok(Snapshot { version: Arc::new(version), position: Arc::new(Position { table, files }) })
}

fn assemble(header: &Header, files: &Files, old: &Version, known: &Position) -> Version {
    // Every product with a row in a file that came or went, and all of its rows now.
    let mut touched: BTreeMap<ProductId, Vec<&Part>> = BTreeMap::new();
    for (one, other) in [(files, &known.files), (&known.files, files)] {
        for (_, file) in one.iter().filter(|(name, _)| !other.contains_key(*name)) {
            touched.extend(file.parts.keys().map(|id| (id.clone(), Vec::new())));
        }
    }
    for file in files.values() {
        for (id, part) in parts_among(file, &touched) {
            touched.entry(id.clone()).or_default().push(part);
        }
    }
    let mut products = old.products.clone();
    for leaf in known.table.header.iter().flat_map(|old| &old.empty_products) {
        products.remove(&leaf.product_id);
    }
    let shared = |leaf: &Arc<Leaf>| {
        old.products.get(&leaf.product_id).filter(|same| *same == leaf).unwrap_or(leaf).clone()
    };
    let is_untouched = |tombstone: &&Tombstone| !touched.contains_key(&tombstone.product_id);
    let mut retired: Vec<_> = old.retired.iter().filter(is_untouched).cloned().collect();
    for (id, parts) in &touched {
        let mut merged = Part::default();
        let part = match parts[..] {
            [only] => only,
            _ => {
                parts.iter().for_each(|part| merged.merge(part));
                &merged
            }
        };
        match &part.leaf {
            Some(leaf) => products.insert(id.clone(), shared(leaf)),
            None => products.remove(id),
        };
        retired.extend_from_slice(&part.tombstones);
    }
    products.extend(header.empty_products.iter().map(|l| (l.product_id.clone(), shared(l))));
    retired.sort_by(|one, other| one.product_id.cmp(&other.product_id));
    let retired = if retired == *old.retired { old.retired.clone() } else { Arc::new(retired) };
    Version { products, retired, ..header.version() }
}
