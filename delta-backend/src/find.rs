//! Finding the head, or one version, in the Delta log.
//!
//! The quick ways go on from a table in hand or from `_last_checkpoint`, and count only if they
//! end at a sound version. Every other answer comes from a listing.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures::future::join;
use object_store::path::Path;
use refcat_catalog::log::{SEQ_MAX, Snapshot};
use refcat_catalog::{Objects, ReadError, marker};
use serde::{Deserialize, Serialize};

use crate::contents::{Position, load};
use crate::kernel::decode_checkpoint;
use crate::layout::{self, Listing};
use crate::replay::{Entry, Meaning, Table};

/// The most commits that are fetched at once.
const WINDOW_MAX: u64 = 64;
/// A reader that is further behind than this looks for a checkpoint instead.
const FOLLOW_MAX: u64 = 256;
/// How often a search starts again because the log changed under it.
const LISTINGS_MAX: u32 = 8;

/// `_last_checkpoint`.
#[derive(Serialize, Deserialize)]
pub struct Hint {
    pub version: u64,
    pub size: u64,
}

impl Hint {
    /// A hint that is damaged is as good as none.
    pub async fn read(io: &Objects) -> Result<Option<Self>, ReadError> {
        let stored = unless_damaged(io.get(&layout::last_checkpoint()).await)?.flatten();
        let hint = stored.and_then(|stored| serde_json::from_slice::<Self>(&stored.bytes).ok());
        Ok(hint.filter(|hint| i64::try_from(hint.version).is_ok()))
    }
}

/// `None` for what is stored but of no use. A failure of storage stays an error.
pub fn unless_damaged<T>(result: Result<T, ReadError>) -> Result<Option<T>, ReadError> {
    match result {
        Err(ReadError::Invalid { .. } | ReadError::Unsupported { .. }) => Ok(None),
        other => other.map(Some),
    }
}

async fn entries(io: &Objects, from: u64, count: u64) -> Result<Vec<Option<Entry>>, ReadError> {
    io.all((from..from + count).map(|number| Entry::read(io, number))).await.into_iter().collect()
}

/// Applies commits up to the first that is absent. Gives up at a gap, or if that is far away.
async fn follow(
    io: &Objects,
    mut table: Table,
    mut window: u64,
) -> Result<Option<Table>, ReadError> {
    let limit = table.next + FOLLOW_MAX;
    while table.next < limit {
        let mut fetched = entries(io, table.next, window).await?.into_iter();
        let end = table.next + window;
        fetched.by_ref().map_while(|entry| entry).for_each(|entry| table.apply(&entry));
        if table.next < end {
            return Ok(fetched.all(|later| later.is_none()).then_some(table));
        }
        window = WINDOW_MAX.min(window * 2);
    }
    Ok(None)
}

/// The table in a checkpoint, unless that is absent or damaged.
async fn checkpointed(
    io: &Objects,
    number: u64,
    parts: &[Path],
) -> Result<Option<Table>, ReadError> {
    let reads = io.all(parts.iter().map(|part| io.get(part)));
    let (reads, entry) = join(reads, Entry::read(io, number)).await;
    let mut parts = Vec::new();
    for read in reads {
        let Some(stored) = unless_damaged(read)?.flatten() else { return Ok(None) };
        parts.push(stored.bytes);
    }
    let (actions, entry) = (decode_checkpoint(parts).ok(), entry?);
    let whole = actions.filter(|actions| actions.protocol.is_some() && actions.metadata.is_some());
    Ok(whole.map(|actions| Table::from_checkpoint(number, &actions, entry.as_ref())))
}

/// The newest version, if it is at `first_seq` or above.
pub async fn head(
    io: &Objects,
    first_seq: u64,
    held: Option<&Snapshot>,
    checkpoint_interval: u64,
) -> Result<Option<Snapshot>, ReadError> {
    let retained = held.filter(|held| held.version.seq >= first_seq).and_then(Position::of);
    let quick = if let Some(Position { table, .. }) = retained {
        let last = layout::commit(table.next - 1);
        // Looking at the last commit again is how a warm handle notices damage to it, or its loss.
        let (last, next) = join(io.head(&last), Entry::read(io, table.next)).await;
        match (last?.is_some_and(|last| last.e_tag == table.e_tag), next?) {
            (true, None) => return Ok(held.cloned()),
            (true, Some(next)) => {
                let mut table = table.clone();
                table.apply(&next);
                follow(io, table, 1).await?
            }
            (false, _) => None,
        }
    } else {
        let start = match Hint::read(io).await? {
            Some(Hint { version, .. }) => {
                checkpointed(io, version, &[layout::checkpoint(version)]).await?
            }
            None => Some(Table::default()),
        };
        // One window reaches past the next checkpoint, so a lost commit shows as a gap.
        let window = checkpoint_interval.saturating_add(1).min(WINDOW_MAX);
        match start {
            Some(start) => follow(io, start, window).await?,
            None => None,
        }
    };
    if let Some(table) = quick.filter(|table| table.seq >= first_seq)
        && let Some(found) = unless_damaged(load(io, table, held).await)?
    {
        return Ok(Some(found));
    }
    settled(io, |listing| async move {
        let table = newest(io, &listing).await?;
        if listing.commits.is_empty() && (listing.has_hint || !listing.others.is_empty()) {
            Err(ReadError::Lost)
        } else if listing.commits.is_empty() || (table.header.is_some() && table.seq < first_seq) {
            Ok(None)
        } else {
            load(io, table, held).await.map(Some)
        }
    })
    .await
}

/// The table at the commit where `seq` is if no other tool has committed between it and `near`.
async fn guess(
    io: &Objects,
    seq: u64,
    near: &Table,
    checkpoint_interval: u64,
) -> Result<Option<Table>, ReadError> {
    let end = near.next.saturating_add(seq).saturating_sub(near.seq);
    let Some(number) = end.checked_sub(1).filter(|_| seq <= SEQ_MAX) else { return Ok(None) };
    let start = match number - number % checkpoint_interval.max(1) {
        at if near.next <= end && (at <= near.next || near.next == number) => Some(near.clone()),
        0 => Some(Table::default()),
        at => checkpointed(io, at, &[layout::checkpoint(at)]).await?,
    };
    let Some(start) = start else { return Ok(None) };
    advanced(io, &Listing::default(), start, end).await.map(Some)
}

/// The version at `seq`.
pub async fn version(
    io: &Objects,
    seq: u64,
    near: Option<&Snapshot>,
    checkpoint_interval: u64,
) -> Result<Option<Snapshot>, ReadError> {
    let none = Table::default();
    let from = near.and_then(Position::of).map_or(&none, |near| &near.table);
    // The version in hand may have been damaged since, so it is not its own answer.
    let from = if from.seq == seq { &none } else { from };
    if let Some(table) = guess(io, seq, from, checkpoint_interval).await?
        && table.seq == seq
        && let Some(found) = unless_damaged(load(io, table, near).await)?
    {
        return Ok(Some(found));
    }
    let found = settled(io, |listing| async move {
        let Some(entry) = entry_of(io, &listing, seq).await? else { return Ok(None) };
        if let Meaning::Foreign(why) | Meaning::Damaged(why) = entry.meaning {
            return Err(why);
        }
        load(io, table_at(io, &listing, entry.number).await?, near).await.map(Some)
    });
    match found.await {
        // Expiry deletes a version piece by piece.
        Err(invalid @ ReadError::Invalid { .. }) => {
            let marked = marker::read(io, layout::MARKER, None).await?;
            let oldest = marked.marker.previous_first_seq.unwrap_or(marked.marker.first_seq);
            if seq < oldest { Ok(None) } else { Err(invalid) }
        }
        other => other,
    }
}

/// The seqs above `since` that commits have taken.
pub async fn stored_since(io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
    let (listing, mut seqs) = (Listing::read(io).await?, Vec::new());
    let last = last_version(io, &listing, since).await?;
    numbered_after(io, &listing, last.as_ref(), |seq, _| {
        seqs.extend((seq > since).then_some(seq));
        ControlFlow::Continue(())
    })
    .await?;
    seqs.sort_unstable();
    seqs.dedup();
    Ok(seqs)
}

/// Runs `search` on a listing. Expiry can take files from under it, so damage is believed only
/// if a second listing is the same.
async fn settled<T, F: Future<Output = Result<T, ReadError>>>(
    io: &Objects,
    search: impl Fn(Arc<Listing>) -> F,
) -> Result<T, ReadError> {
    let mut listing = Arc::new(Listing::read(io).await?);
    for _ in 0..LISTINGS_MAX {
        let damage = match search(listing.clone()).await {
            Err(damage @ (ReadError::Invalid { .. } | ReadError::Lost)) => damage,
            other => return other,
        };
        let again = Listing::read(io).await?;
        if again == *listing {
            return Err(damage);
        }
        listing = again.into();
    }
    Err(ReadError::unreadable("the Delta log", "it keeps changing"))
}

/// Hands `visit` each commit from `from` to below `end`. One that the listing missed is read too.
pub async fn walk(
    io: &Objects,
    listing: &Listing,
    (mut from, end): (u64, u64),
    mut visit: impl FnMut(Entry) -> ControlFlow<()>,
) -> Result<(), ReadError> {
    let mut window = 4;
    while from < end {
        let count = window.min(end - from);
        let fetched = entries(io, from, count).await?;
        let is_in_gap = fetched.last().is_some_and(Option::is_none);
        if fetched.into_iter().flatten().try_for_each(&mut visit).is_break() {
            break;
        }
        from += count;
        if is_in_gap {
            let listed = listing.commits.partition_point(|number| *number < from);
            from = listing.commits.get(listed).copied().unwrap_or(end);
        }
        window = WINDOW_MAX.min(window * 4);
    }
    Ok(())
}

/// Hands `visit` each commit after the version `last` that takes a seq, with that seq.
async fn numbered_after(
    io: &Objects,
    listing: &Listing,
    last: Option<&Entry>,
    mut visit: impl FnMut(u64, Entry) -> ControlFlow<()>,
) -> Result<(), ReadError> {
    let mut table = Table::default();
    last.inspect(|last| table.apply(last));
    let from = table.next.max(listing.commits.first().copied().unwrap_or_default());
    walk(io, listing, (from, listing.end()), |entry| {
        table.apply(&entry);
        match entry.meaning {
            Meaning::Upkeep => ControlFlow::Continue(()),
            _ => visit(table.seq, entry),
        }
    })
    .await
}

/// The commit of the last listed version that is at or below `seq`, by bisection.
pub async fn last_version(
    io: &Objects,
    listing: &Listing,
    seq: u64,
) -> Result<Option<Entry>, ReadError> {
    let (mut low, mut high, mut best) = (0, listing.commits.len(), None);
    // Where it is if no other tool has committed.
    let mut guess = Some(listing.commits.partition_point(|number| *number < seq).max(1) - 1);
    while low < high && seq > 0 {
        let middle = guess.take().unwrap_or(low.midpoint(high));
        let mut found = None;
        for at in (low..=middle).rev() {
            let entry = Entry::read(io, listing.commits[at]).await?;
            found = entry.and_then(|entry| Some((at, entry.header()?.seq, entry)));
            if found.is_some() {
                break;
            }
        }
        match found {
            Some((_, its_seq, entry)) if its_seq == seq => return Ok(Some(entry)),
            Some((at, its_seq, _)) if its_seq > seq => high = at,
            Some((_, _, entry)) => (low, best) = (middle + 1, Some(entry)),
            None => low = middle + 1,
        }
    }
    Ok(best)
}

/// The commit that took `seq`.
pub async fn entry_of(
    io: &Objects,
    listing: &Listing,
    seq: u64,
) -> Result<Option<Entry>, ReadError> {
    let last = last_version(io, listing, seq).await?;
    if last.as_ref().and_then(Entry::header).is_some_and(|header| header.seq == seq) {
        return Ok(last);
    }
    let mut found = None;
    numbered_after(io, listing, last.as_ref(), |its_seq, entry| {
        found = (its_seq == seq).then_some(entry);
        if its_seq < seq { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
    .await?;
    Ok(found)
}

async fn advanced(
    io: &Objects,
    listing: &Listing,
    mut table: Table,
    end: u64,
) -> Result<Table, ReadError> {
    walk(io, listing, (table.next, end), |entry| {
        table.apply(&entry);
        ControlFlow::Continue(())
    })
    .await?;
    table.skip_to(end);
    Ok(table)
}

/// The table just after commit `number`, which is a version.
pub async fn table_at(io: &Objects, listing: &Listing, number: u64) -> Result<Table, ReadError> {
    let mut flawed = None;
    for (at, parts) in listing.checkpoints.range(..=number).rev() {
        let Some(start) = checkpointed(io, *at, parts).await? else { continue };
        let table = advanced(io, listing, start, number + 1).await?;
        // The checkpoint may be at fault. If an older one fails too, the commits are.
        if table.flaw.is_none() || flawed.is_some() {
            return Ok(table);
        }
        flawed = Some(table);
    }
    let table = advanced(io, listing, Table::default(), number + 1).await?;
    Ok(flawed.filter(|_| table.flaw.is_some()).unwrap_or(table))
}

/// The table after the last listed commit, sound or not.
pub async fn newest(io: &Objects, listing: &Listing) -> Result<Table, ReadError> {
    let table = match last_version(io, listing, u64::MAX).await? {
        Some(last) => table_at(io, listing, last.number).await?,
        None => Table::default(),
    };
    advanced(io, listing, table, listing.end()).await
}
