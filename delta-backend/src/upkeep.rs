//! Checkpoints, and deleting what no retained version needs.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use object_store::path::Path;
use refcat_catalog::{Objects, ReadError};
use stocktake_spec::document::Leaf;
use stocktake_spec::outcome::Refusal;

use crate::actions::push_line;
use crate::find::{Hint, entry_of, last_version, table_at, unless_damaged, walk};
use crate::kernel::encode_checkpoint;
use crate::layout::{self, Listing};
use crate::replay::Table;
use crate::rows::DataFile;
use crate::write::cannot_write;

/// Writes a checkpoint of `table`, and returns the hint that would name it.
///
/// It holds no `remove` actions, or it would grow with history. They serve only to keep `VACUUM`
/// from files that old versions need, and the table's retention property does that.
async fn write_checkpoint(io: &Objects, table: &Table) -> Result<Hint, Refusal> {
    if let Some(obstacle) = table.definition.obstacle_to_writing() {
        return Err(cannot_write(obstacle));
    }
    let mut actions = Vec::new();
    table.files.values().for_each(|add| push_line(&mut actions, "add", add));
    table.transactions.values().for_each(|txn| push_line(&mut actions, "txn", txn));
    let bytes = encode_checkpoint(&table.definition, &actions).map_err(cannot_write)?;
    let (version, size) = (table.next - 1, 2 + table.files.len() + table.transactions.len());
    io.put(&layout::checkpoint(version), bytes).await?;
    Ok(Hint { version, size: size as u64 })
}

async fn point_at(io: &Objects, hint: &Hint) -> Result<(), Refusal> {
    io.put(&layout::last_checkpoint(), serde_json::json!(hint).to_string().into()).await
}

/// Writes a checkpoint of `table`, and points `_last_checkpoint` at it.
pub async fn checkpoint(io: &Objects, table: &Table) -> Result<(), Refusal> {
    point_at(io, &write_checkpoint(io, table).await?).await
}

/// Writes a checkpoint of `table` unless `_last_checkpoint` names one from `due` on.
pub async fn catch_up(io: &Objects, table: &Table, due: u64) -> Result<bool, Refusal> {
    if let Some(Hint { version, .. }) = Hint::read(io).await?.filter(|hint| hint.version >= due)
        && io.exists(&layout::checkpoint(version)).await?
        && io.exists(&layout::commit(version)).await?
    {
        return Ok(false);
    }
    checkpoint(io, table).await.map(|()| true)
}

/// Deletes the checkpoints of commits that were lost, whose numbers are about to be used again.
pub async fn delete_abandoned(io: &Objects, listing: &Listing) -> Result<(), Refusal> {
    let ahead = listing.others.iter().filter(|(number, _)| *number >= listing.end());
    let hint = listing.has_hint.then(layout::last_checkpoint);
    io.delete_all(&ahead.map(|(_, path)| path.clone()).chain(hint).collect::<Vec<_>>()).await
}

/// Checkpoints the version `first_seq`, then deletes what only earlier ones need.
pub async fn expire(io: &Objects, first_seq: u64) -> Result<u64, Refusal> {
    let listing = Listing::read(io).await?;
    // Another tool's commits after this one stay. A stalled writer could take the number of one
    // for a version at `first_seq`, and the marker would not tell it that it had come too late.
    let Some(last) = last_version(io, &listing, first_seq.saturating_sub(1)).await? else {
        return Ok(0);
    };
    let Some(floor) = entry_of(io, &listing, first_seq).await? else { return Ok(0) };
    let table = table_at(io, &listing, floor.number).await?;
    // Either a later expiry has been here first, or the older versions are needed to mend this one.
    if table.sound_header().is_err() {
        return Ok(0);
    }
    let hint = write_checkpoint(io, &table).await?;
    if Hint::read(io).await?.is_none_or(|stored| stored.version < hint.version) {
        point_at(io, &hint).await?;
    }
    let mut doomed = unneeded_data(io, &listing, &table).await?;
    let others = listing.others.iter().filter(|(number, _)| *number < floor.number);
    doomed.extend(others.map(|(_, path)| path.clone()));
    io.delete_all(&doomed).await?;
    // These go last, since they are what tells the next prune that there is work to do.
    let commits = listing.commits.iter().filter(|number| **number <= last.number);
    let commits: Vec<_> = commits.copied().map(layout::commit).collect();
    io.delete_all(&commits).await?;
    Ok((doomed.len() + commits.len()) as u64)
}

/// The data files that neither `floor` nor any later table has. Those of lost commits are among
/// them: until its number has expired, nobody can be sure that a commit was lost.
async fn unneeded_data(
    io: &Objects,
    listing: &Listing,
    floor: &Table,
) -> Result<Vec<Path>, ReadError> {
    let needed = floor.files.keys().map(|name| layout::data(name));
    let needed = needed.collect::<Result<BTreeSet<_>, _>>()?;
    let mut stored = layout::data_files(io).await?;
    stored.retain(|path| !needed.contains(path));
    let written_for = |path: &Path| path.filename().and_then(layout::written_for);
    // Another tool's file may belong to a commit still to come, unless one has removed it.
    let mut removed = BTreeSet::new();
    if stored.iter().any(|path| written_for(path).is_none()) {
        let first = listing.commits.first().copied().unwrap_or_default();
        walk(io, listing, (first, floor.next), |entry| {
            removed.extend(entry.actions.removes.iter().flat_map(|r| layout::data(&r.path)));
            ControlFlow::Continue(())
        })
        .await?;
    }
    stored.retain(|path| written_for(path).map_or(removed.contains(path), |n| n < floor.next));
    Ok(stored)
}

/// The entries in every data file that survives.
pub async fn remnants(io: &Objects) -> Result<Vec<Leaf>, ReadError> {
    let (paths, mut leaves) = (layout::data_files(io).await?, Vec::new());
    for read in io.all(paths.iter().map(|path| io.get(path))).await {
        let file = unless_damaged(read)?.flatten().and_then(|s| DataFile::decode(s.bytes).ok());
        let parts = file.into_iter().flat_map(|file| file.parts.into_values());
        leaves.extend(parts.filter_map(|part| part.leaf.map(std::sync::Arc::unwrap_or_clone)));
    }
    Ok(leaves)
}
