//! Writing a version: new files for the products that changed, then one exclusive commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use refcat_catalog::log::{Commit, Snapshot};
use refcat_catalog::{Created, Objects, ReadError};
use serde_json::json;
use stocktake_spec::document::{Document, Event, Tombstone};
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{ProductId, Version};

use crate::actions::{Definition, uuid};
use crate::contents::{Files, Position, load, parts_among};
use crate::find::{newest, unless_damaged};
use crate::header::{Header, Sum};
use crate::kernel::{Change, NewFile};
use crate::layout::{self, Listing};
use crate::replay::{ENGINE, Entry, Meaning, SEQ_PARAMETER, Table};
use crate::rows::{COLUMNS, DataFile, Part, SORTED_BY, Stamp};
use crate::{DeltaLog, upkeep};

/// How many of other tools' commits one version steps past before it gives up.
const UPKEEP_MAX: u32 = 64;

type Parts = BTreeMap<ProductId, Part>;

/// What a commit is built on.
struct Footing {
    table: Table,
    /// The base's rows. Unless the commit is whole, they are in the table's files.
    files: Files,
    /// The table's files are not known to hold the base, so all are replaced.
    whole: bool,
}

pub fn cannot_write(why: impl std::fmt::Display) -> Refusal {
    let message = format!(
        "cannot write to the Delta table in inventory/: {why}. Undo what was changed in it, or \
         move the catalog to a new table with `refcat admin copy`."
    );
    Refusal { code: Code::Unsupported, message, editions: Vec::new() }
}

pub async fn commit(
    log: &DeltaLog,
    io: &Objects,
    base: &Snapshot,
    next: Version,
    starts_epoch: bool,
) -> Result<Commit, Refusal> {
    let Position { table, files } = Position::of(base).cloned().unwrap_or_default();
    let mut on = Footing { whole: table.header.is_none(), table, files };
    if starts_epoch || base.version.seq + 1 != next.seq {
        let listing = Listing::read(io).await?;
        if starts_epoch {
            upkeep::delete_abandoned(io, &listing).await?;
        }
        (on.table, on.whole) = (newest(io, &listing).await?, true);
    }
    for _ in 0..UPKEEP_MAX {
        if on.table.seq >= next.seq {
            return Ok(Commit::Lost);
        }
        let (number, path) = (on.table.next, layout::commit(on.table.next));
        let (bytes, files) = prepare(log, io, &on, &base.version, &next).await?;
        // Our bytes hold our op_id, so they are ours whatever the reply, and no others are.
        let theirs = match io.create(&path, bytes.clone()).await {
            Ok(Created::Ours(e_tag)) => {
                on.table.apply(&Entry::parse(number, &bytes, e_tag));
                if starts_epoch || log.checkpoint_due(&on.table) == Some(number) {
                    // Readers go on from an older checkpoint, so a failure costs them only time.
                    let _ = upkeep::checkpoint(io, &on.table).await;
                }
                let position = Arc::new(Position { table: on.table, files });
                return Ok(Commit::Won(Snapshot { version: Arc::new(next), position }));
            }
            Ok(Created::Theirs(theirs)) => Entry::parse(number, &theirs, None),
            Err(failure) => return Ok(Commit::Unknown(failure.message)),
        };
        match &theirs.meaning {
            Meaning::Version(_) | Meaning::Foreign(_) => return Ok(Commit::Lost),
            Meaning::Damaged(why) => {
                return Ok(Commit::Unknown(Refusal::from(why.clone()).message));
            }
            // It took no seq, so the base is still the head, though its rows may have moved.
            Meaning::Upkeep => on.table.apply(&theirs),
        }
        if !on.whole {
            let moved = unless_damaged(load(io, on.table.clone(), Some(base)).await)?;
            match moved.as_ref().and_then(Position::of) {
                Some(moved) => on.files.clone_from(&moved.files),
                None => on.whole = true,
            }
        }
    }
    let busy = format!("{UPKEEP_MAX} commits by another tool came first");
    Err(ReadError::unreadable(layout::commit(on.table.next), busy).into())
}

/// Stores the new data files. Returns the commit's bytes, and all the files that it leaves.
async fn prepare(
    log: &DeltaLog,
    io: &Objects,
    on: &Footing,
    base: &Version,
    next: &Version,
) -> Result<(Bytes, Files), Refusal> {
    if let Some(obstacle) = on.table.definition.obstacle_to_writing() {
        return Err(cannot_write(obstacle));
    }
    let (mut files, parts) = regroup(on, base, next);
    let removes = on.table.files.values().filter(|add| !files.contains_key(&add.path));
    let removes: Vec<_> = removes.cloned().collect();
    let mut files_sum =
        removes.iter().fold(on.table.files_sum, |sum, add| sum.minus(Sum::of(add.path.as_bytes())));
    let (mut adds, mut puts) = (Vec::new(), Vec::new());
    for parts in split(parts, log.rows_per_file) {
        let (file, bytes) = DataFile::encode(parts).map_err(cannot_write)?;
        let name = layout::data_name(on.table.next, &bytes);
        let mut products = file.parts.keys().map(ProductId::to_string);
        let range =
            products.next().map(|first| (first.clone(), products.next_back().unwrap_or(first)));
        let rows = file.parts.values().map(Part::rows).sum::<usize>() as u64;
        files_sum = files_sum.plus(Sum::of(name.as_bytes()));
        files.insert(name.as_str().into(), Arc::new(file));
        let path = layout::data(&name)?;
        adds.push(NewFile { name, size: bytes.len() as u64, rows, range });
        puts.push(async move { io.put(&path, bytes).await });
    }
    let header = Header::of(next, on.whole, files_sum, files.values().map(|file| file.sum).sum());
    let Event { actor, kind, .. } = &next.event;
    let change = Change {
        definition: &if on.whole {
            define(log, io, &on.table)
        } else {
            on.table.definition.clone()
        },
        defines: on.whole,
        engine_info: &format!("{ENGINE}/{}", env!("CARGO_PKG_VERSION")),
        adds,
        sorted_by: Some(SORTED_BY),
        removes,
        info: vec![
            ("userName", json!(actor)),
            ("operationParameters", json!({SEQ_PARAMETER: next.seq.to_string(), "event": kind})),
            ("userMetadata", String::from_utf8_lossy(&header.encode()).into()),
        ],
    };
    let bytes = change.encode(&**io.host()).map_err(cannot_write)?;
    io.all(puts).await.into_iter().collect::<Result<(), _>>()?;
    Ok((bytes.into(), files))
}

/// The table's definition. Its properties tell other tools to leave history to the catalog.
fn define(log: &DeltaLog, io: &Objects, table: &Table) -> Definition {
    let id = table.definition.metadata["id"].as_str().map(String::from);
    let properties = json!({
        "delta.checkpointInterval": log.checkpoint_interval.to_string(),
        "delta.enableExpiredLogCleanup": "false",
        "delta.logRetentionDuration": "interval 18250 days",
        "delta.deletedFileRetentionDuration": "interval 18250 days",
    });
    let id = id.unwrap_or_else(|| uuid(&**io.host()));
    Definition::new(id, &COLUMNS, properties, io.host().now().millis())
}

fn tombstones<'a>(version: &'a Version, product: &ProductId) -> &'a [Tombstone] {
    let from = version.retired.partition_point(|tombstone| tombstone.product_id < *product);
    let count = version.retired[from..].partition_point(|t| t.product_id == *product);
    &version.retired[from..from + count]
}

/// The products whose rows differ between two versions.
fn changed<'a>(base: &'a Version, next: &'a Version) -> BTreeSet<&'a ProductId> {
    let (mut changed, mut old) = (BTreeSet::new(), base.products.iter().peekable());
    for (id, leaf) in &next.products {
        if old.next_if(|(_, same)| Arc::ptr_eq(same, leaf)).is_some() {
            continue;
        }
        while let Some((gone, _)) = old.next_if(|(other, _)| *other < id) {
            changed.insert(gone);
        }
        if old.next_if(|(other, _)| *other == id).is_none_or(|(_, same)| same != leaf) {
            changed.insert(id);
        }
    }
    changed.extend(old.map(|(gone, _)| gone));
    if !Arc::ptr_eq(&base.retired, &next.retired) {
        let retired = base.retired.iter().chain(next.retired.iter()).map(|t| &t.product_id);
        changed.extend(retired.filter(|id| tombstones(base, id) != tombstones(next, id)));
    }
    changed
}

/// The files that stay, and the rows to write: those of the changed products, and those that
/// shared a file with them.
fn regroup(on: &Footing, base: &Version, next: &Version) -> (Files, Parts) {
    let mut wanted: BTreeMap<ProductId, bool> =
        changed(base, next).into_iter().map(|id| (id.clone(), false)).collect();
    let (mut kept, mut opened) = (Files::new(), Vec::new());
    for (name, file) in &on.files {
        let held = parts_among(file, &wanted);
        wanted.extend(held.iter().map(|(id, _)| ((*id).clone(), true)));
        if on.whole || !held.is_empty() {
            opened.push(file.clone());
        } else {
            kept.insert(name.clone(), file.clone());
        }
    }
    // A new product joins the file that it sorts into, so that small files do not pile up.
    let starts: BTreeMap<_, _> = on
        .files
        .iter()
        .filter_map(|(name, file)| Some((file.parts.keys().next()?, name)))
        .collect();
    for (id, _) in wanted.iter().filter(|(_, is_held)| !**is_held) {
        let home = starts.range::<&ProductId, _>(..=id).next_back().or(starts.first_key_value());
        opened.extend(home.and_then(|(_, name)| kept.remove(*name)));
    }
    let mut parts = Parts::new();
    for (id, part) in opened.iter().flat_map(|file| &file.parts) {
        parts.entry(id.clone()).or_default().merge(part);
    }
    let Event { actor, reason, kind, .. } = next.event.clone();
    let stamp = Arc::new(Stamp { seq: next.seq as i64, kind, actor, reason });
    for id in wanted.into_keys() {
        let part = restamped(&parts.remove(&id).unwrap_or_default(), next, &id, &stamp);
        if part.rows() > 0 {
            parts.insert(id, part);
        }
    }
    (kept, parts)
}

/// A product's rows in `next`. One that is as it was in `old` keeps its stamp.
fn restamped(old: &Part, next: &Version, id: &ProductId, stamp: &Arc<Stamp>) -> Part {
    let (entries, tombstones) = (next.entries(id), tombstones(next, id));
    let entries = entries.iter().map(|entry| {
        let at = old.entries().binary_search_by_key(&entry.edition_id, |old| old.edition_id);
        (entry.edition_id, at.is_ok_and(|at| old.entries()[at] == *entry))
    });
    let retired = tombstones.iter().map(|tombstone| {
        let at = old.tombstones.binary_search_by_key(&tombstone.edition_id, |old| old.edition_id);
        (tombstone.edition_id, at.is_ok_and(|at| old.tombstones[at] == *tombstone))
    });
    let stamps = entries.chain(retired).map(|(edition, is_same)| {
        (edition, old.stamps.get(&edition).filter(|_| is_same).unwrap_or(stamp).clone())
    });
    let leaf = next.products.get(id).filter(|leaf| !leaf.editions.is_empty()).cloned();
    Part { leaf, tombstones: tombstones.to_vec(), stamps: stamps.collect() }
}

/// Files of about equal size, each with whole products.
fn split(parts: Parts, rows_per_file: usize) -> Vec<Parts> {
    let rows: usize = parts.values().map(Part::rows).sum();
    let share = rows.div_ceil(rows.div_ceil(rows_per_file.max(1)).max(1));
    let (mut files, mut file, mut filled) = (Vec::new(), Parts::new(), 0);
    for (id, part) in parts {
        filled += part.rows();
        file.insert(id, part);
        if filled >= share {
            files.push(std::mem::take(&mut file));
            filled = 0;
        }
    }
    files.extend((filled > 0).then_some(file));
    files
}
