//! Going back to a good version: `correct` within an epoch, and `restore` into a new one.

use std::sync::Arc;

use serde::Serialize;
use stocktake_spec::document::{Document, Leaf, Marker, State};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
use stocktake_spec::{Change, Instant, Place, Version};

use super::CatalogAdmin;
use crate::log::{Commit, Snapshot};
use crate::marker::Marked;
use crate::rules::Draft;
use crate::storage::refuse_replica;
use crate::{Edition, Error, ReadError, Result, paths};

/// What a recovery did, or would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Recovery {
    /// The version that it writes.
    pub seq: u64,
    pub restore_epoch: u64,
    /// How that differs from the newest version that could be read.
    pub changes: Vec<Change>,
    /// Later versions that could not be read. Whatever they did is lost.
    pub lost: Vec<u64>,
    /// Embargo was turned on and every release time cleared, because history may be lost.
    pub frozen: bool,
}

impl Recovery {
    fn unacknowledged(&self) -> Error {
        let mut lines = vec!["this would discard later history:".to_string()];
        let changes = self.changes.iter().map(|Change { product, edition, from, to }| {
            format!("  edition {edition} of {product} goes from {from} to {to}")
        });
        let lost =
            self.lost.iter().map(|seq| format!("  version {seq} cannot be read, and is lost"));
        lines.extend(lost.chain(changes).take(50));
        let omitted = (self.changes.len() + self.lost.len()).saturating_sub(50);
        lines.extend((omitted > 0).then(|| format!("  and {omitted} more")));
        lines
            .extend(self.frozen.then(|| "  embargo goes on, and release times are cleared".into()));
        lines.push("Nothing was changed. To go ahead, repeat it with --acknowledge.".into());
        Error::refused(Code::NeedsAcknowledgement, lines.join("\n"))
    }
}

/// A version made from a good one, before it is written.
struct Planned {
    next: Version,
    newest_readable: Snapshot,
    report: Recovery,
}

/// Carries into `draft` what `later` took down. An edition that only `later` knows is entered as
/// withdrawn, so that no old journal or registration can record it again.
fn keep_takedowns(draft: &mut Draft, earlier: &Version, later: &Version) {
    for (product, leaf) in &later.products {
        if earlier.products.get(product).is_some_and(|same| Arc::ptr_eq(leaf, same)) {
            continue;
        }
        let empty = || Arc::new(Leaf { editions: Vec::new(), ..Leaf::clone(leaf) });
        draft.next().products.entry(product.clone()).or_insert_with(empty);
        for entry in &leaf.editions {
            let state = draft.so_far().entry(product, entry.edition_id).map(|ours| ours.state);
            if let (None, Some(entries)) = (state, draft.entries_mut(product)) {
                let at = entries.partition_point(|other| other.edition_id < entry.edition_id);
                entries.insert(at, entry.clone());
            }
            if state
                .is_none_or(|state| state != State::Withdrawn && entry.state == State::Withdrawn)
            {
                draft.set_state(product, entry.edition_id, State::Withdrawn);
            }
        }
    }
    for tombstone in later.retired.iter() {
        if earlier.tombstone(&tombstone.product_id, tombstone.edition_id).is_none() {
            draft.retire_as(tombstone.clone());
        }
    }
    draft.next().embargo |= later.embargo;
    let through = draft.so_far().retired_through().max(later.retired_through());
    if let Some(through) = through {
        draft.set_extension("retention", "retired_through", through.to_string().into());
    }
    if let Some(windows) = later.extension("retention", "windows") {
        draft.set_extension("retention", "windows", windows.clone());
    }
}

/// Finishes a draft in which an edition may have been given both an entry and a tombstone.
fn without_retired(mut draft: Draft) -> Version {
    draft.next();
    let mut next = draft.finish().unwrap_or_default();
    for tombstone in next.retired.clone().iter() {
        if next.entry(&tombstone.product_id, tombstone.edition_id).is_some()
            && let Some(leaf) = next.products.get_mut(&tombstone.product_id)
        {
            Arc::make_mut(leaf).editions.retain(|entry| entry.edition_id != tombstone.edition_id);
        }
    }
    next
}

fn freeze(version: &mut Version) {
    version.embargo = true;
    for leaf in version.products.values_mut() {
        if leaf.editions.iter().any(|entry| entry.release_at.is_some()) {
            Arc::make_mut(leaf).editions.iter_mut().for_each(|entry| entry.release_at = None);
        }
    }
}

impl CatalogAdmin {
    /// Writes the next version from the good version `from_seq`, even over a damaged head. What
    /// later versions withdrew or retired stays so. If anything else is undone, or a later
    /// version cannot be read, `acknowledge` must be set.
    pub async fn correct(&self, from_seq: u64, acknowledge: bool) -> Result<Recovery> {
        let mut transaction = self.storage.transaction();
        loop {
            let marked =
                self.storage.open_marker().await.map_err(|e| transaction.after_loss(e.into()))?;
            transaction.confirm_loss(&marked)?;
            refuse_replica(&marked)?;
            let Planned { mut next, newest_readable, report } =
                self.plan_recovery(&marked, marked.marker.first_seq, from_seq, false).await?;
            let undoes_nothing = report.changes.is_empty() && report.lost.is_empty();
            if !acknowledge && !undoes_nothing {
                return Err(report.unacknowledged());
            }
            transaction.stamp(&mut next, &marked, report.seq, from_seq, "correct");
            if transaction.write(&marked, &newest_readable, next).await?.is_some() {
                return Ok(report);
            }
        }
    }

    /// Starts a new epoch from the good version `from_seq`, after storage was put back from a
    /// backup or failed over. Every writer must be stopped. Later history may be missing, so
    /// embargo goes on, release times are cleared, and `acknowledge` must be set.
    pub async fn restore(&self, from_seq: u64, acknowledge: bool) -> Result<Recovery> {
        let (io, log) = (self.storage.objects(), self.storage.log());
        let marked = self.storage.open_marker().await?;
        refuse_replica(&marked)?;
        let Marker { first_seq, previous_first_seq, .. } = marked.marker;
        let oldest = match previous_first_seq {
            Some(before) if log.stored_since(io, first_seq - 1).await?.is_empty() => before,
            _ => first_seq,
        };
        let Planned { next, newest_readable, report } =
            self.plan_recovery(&marked, oldest, from_seq, true).await?;
        if !acknowledge {
            return Err(report.unacknowledged());
        }
        let begun = NewEpoch { marked, oldest, from_seq, seq: report.seq };
        Ok(Recovery {
            restore_epoch: self.start_epoch(begun, &newest_readable, next).await?,
            ..report
        })
    }

    async fn plan_recovery(
        &self,
        marked: &Marked,
        oldest: u64,
        from_seq: u64,
        is_restore: bool,
    ) -> Result<Planned> {
        let (io, log, now) =
            (self.storage.objects(), self.storage.log(), self.storage.host().now());
        let good = if from_seq < oldest { None } else { log.version(io, from_seq, None).await? };
        let good = good.ok_or_else(|| {
            let message = format!(
                "version {from_seq} is not retained. `refcat verify-catalog \
                 --find-newest-consistent` names one that is."
            );
            Error::refused(Code::NotFound, message)
        })?;
        if !is_restore && good.version.restore_epoch != marked.marker.restore_epoch {
            let message = "the catalog is between epochs. Run `refcat admin restore`.";
            return Err(Error::refused(Code::RestorePending, message));
        }
        let mut draft = Draft::new(good.version.clone(), now);
        let (mut newest, mut lost, mut seq) = (good, Vec::new(), from_seq + 1);
        let stored = log.stored_since(io, from_seq).await?;
        while let Some(&listed) = stored.get(stored.partition_point(|listed| *listed < seq)) {
            match log.version(io, seq, Some(&newest)).await {
                Ok(Some(later)) => {
                    keep_takedowns(&mut draft, &newest.version, &later.version);
                    newest = later;
                }
                Err(ReadError::Invalid { .. }) => lost.push(seq),
                Err(error) => return Err(error.into()),
                Ok(None) => {
                    lost.push(seq);
                    seq = seq.max(listed - 1);
                }
            }
            seq += 1;
        }
        if !is_restore && self.storage.open_marker().await?.marker.first_seq > from_seq {
            return Err(Error::refused(Code::NotFound, format!("version {from_seq} has expired.")));
        }
        let frozen = is_restore || !lost.is_empty();
        let trusted = (!frozen).then_some(&*newest.version);
        let mut next = self.retire_damaged(without_retired(draft), trusted, now).await?;
        if frozen {
            freeze(&mut next);
        }
        let (changes, restore_epoch) =
            (newest.version.changes_to(&next), marked.marker.restore_epoch);
        let seq = seq.max(marked.marker.first_seq);
        let report = Recovery { seq, restore_epoch, changes, lost, frozen };
        Ok(Planned { next, newest_readable: newest, report })
    }

    /// Tombstones each edition whose files are not whole. One that stands as it does in
    /// `trusted` is not read again.
    async fn retire_damaged(
        &self,
        version: Version,
        trusted: Option<&Version>,
        now: Instant,
    ) -> Result<Version> {
        let (io, version) = (self.storage.objects(), Arc::new(version));
        let (mut names, mut checks) = (Vec::new(), Vec::new());
        for (product, entry) in version.all_entries() {
            if trusted
                .is_none_or(|v| v.place(product, entry.edition_id) != Place::from(entry.state))
            {
                names.push(EditionRef::new(product, entry.edition_id));
                checks.push(
                    async move { Edition::recorded(io, product, entry).await?.verify().await },
                );
            }
        }
        let mut draft = Draft::new(version.clone(), now);
        for (name, checked) in names.iter().zip(io.some(checks).await) {
            match checked {
                Err(ReadError::Invalid { .. }) => draft.retire(name),
                other => other?,
            }
        }
        Ok(without_retired(draft))
    }

    /// Names a never-used epoch in the marker, then writes its first version. Until that exists,
    /// readers hold, writers refuse, and this can be done again.
    pub(super) async fn start_epoch(
        &self,
        begun: NewEpoch,
        base: &Snapshot,
        mut next: Version,
    ) -> Result<u64> {
        let (storage, io, log) = (&self.storage, self.storage.objects(), self.storage.log());
        let NewEpoch { marked, oldest, from_seq, seq } = begun;
        let millis = storage.server_time().await?.millis().unsigned_abs();
        let restore_epoch = millis.max(marked.marker.restore_epoch.saturating_add(1));
        let previous_first_seq = Some(oldest);
        let marker =
            Marker { restore_epoch, first_seq: seq, previous_first_seq, ..marked.marker.clone() };
        if marked.update(io, log.marker_name(), &marker).await?.is_none() {
            let path = paths::exact(log.marker_name());
            io.put(&path, marker.encode().into()).await.map_err(Error::unknown)?;
        }
        let marked = storage.marker_after(&marked).await.map_err(Error::unknown)?;
        let interfered =
            || Error::unclear("another writer is running. Stop it, then run this again.");
        if marked.marker != marker {
            return Err(interfered());
        }
        storage.transaction().stamp(&mut next, &marked, seq, from_seq, "restore");
        match log.start_epoch(io, base, next).await.map_err(Error::unknown)? {
            Commit::Won(won) => drop(storage.hold(marked, won)),
            Commit::Lost => return Err(interfered()),
            Commit::Unknown(why) => return Err(Error::unclear(why)),
        }
        Ok(restore_epoch)
    }
}

/// Where a new epoch comes from, and where it starts.
pub(super) struct NewEpoch {
    pub marked: Arc<Marked>,
    /// The oldest version that a second attempt may start from.
    pub oldest: u64,
    pub from_seq: u64,
    pub seq: u64,
}
