//! Retention: retiring old editions, deleting their files, and expiring tombstones and versions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use stocktake_spec::document::{Marker, State};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, ProductId, Retention, Version};

use super::{CatalogAdmin, Deletion};
use crate::paths::Note;
use crate::rules::Draft;
use crate::sweep::Holdings;
use crate::{Error, ReadError, Result};

/// What a prune did, or in a dry run would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct PruneReport {
    /// The last version that it wrote.
    pub seq: Option<u64>,
    pub retired: Vec<EditionRef>,
    pub deleted: Vec<Deletion>,
    pub expired_tombstones: Vec<EditionRef>,
    /// The oldest version that is kept, if versions were expired.
    pub first_seq: Option<u64>,
    /// Products whose files were left, in whole or in part, for the next prune.
    pub stopped: Vec<(ProductId, Refusal)>,
}

/// Refuses windows whose order would let a backup or a reader outlive what it needs.
pub fn check_windows(windows: &Retention) -> Result<()> {
    let flaw = if windows.backup_seconds > windows.data_seconds {
        "the backup window is longer than the data window, so a backup could name deleted files"
    } else if windows.data_seconds > windows.tombstone_seconds {
        "the data window is longer than the tombstone window, so files could outlive their record"
    } else if windows.poll_seconds >= windows.inventory_seconds {
        "the Inventory window is not longer than the poll interval, so readers could fall behind it"
    } else if windows.keep_versions == 0 {
        "no version would be kept"
    } else {
        return Ok(());
    };
    let message = format!(
        "{flaw}. Choose backup ≤ data ≤ tombstone and poll < inventory, and keep 1 version or more."
    );
    Err(Error::refused(Code::BadRequest, message))
}

/// The instants at or before which things have passed their windows.
#[derive(Clone, Copy)]
struct Cutoffs {
    retire: Instant,
    delete: Instant,
    forget: Option<Instant>,
}

impl Cutoffs {
    fn of(version: &Version, now: Instant, older_than: Option<Duration>) -> Result<Self> {
        match (version.retention(), older_than) {
            (Some(windows), None) => {
                check_windows(&windows)?;
                Ok(Self {
                    retire: now.minus_seconds(windows.superseded_seconds),
                    delete: now.minus_seconds(windows.data_seconds),
                    forget: Some(now.minus_seconds(windows.tombstone_seconds)),
                })
            }
            (None, Some(age)) => {
                let (retire, delete) =
                    (now.minus_seconds(age.as_secs()), Instant::from_micros(i64::MAX));
                Ok(Self { retire, delete, forget: None })
            }
            (Some(_), Some(_)) => Err(Error::refused(
                Code::BadRequest,
                "this catalog has retention windows, which an age would override. Give no age.",
            )),
            (None, None) => Err(Error::refused(
                Code::BadRequest,
                "this catalog has no retention windows. Set them with `refcat admin retention`, or \
                 give an age with --older-than.",
            )),
        }
    }

    fn may_forget(&self, version: &Version, name: &EditionRef) -> bool {
        let tombstone = version.tombstone(&name.product, name.edition);
        tombstone.is_some_and(|t| Some(t.retired_at.max(name.edition.time())) <= self.forget)
    }
}

impl CatalogAdmin {
    /// Stores the retention windows.
    pub async fn set_retention(&self, windows: &Retention) -> Result<u64> {
        check_windows(windows)?;
        let change = self.storage.change("describe", |draft| {
            draft.set_extension("retention", "windows", json!(windows));
            Ok(())
        });
        Ok(change.await?.0.seq)
    }

    /// Says what [`Self::prune`] would do, and changes nothing.
    pub async fn prune_dry_run(&self, older_than: Option<Duration>) -> Result<PruneReport> {
        self.run_prune(older_than, true).await
    }

    /// Does what the retention windows allow. A catalog without windows takes `older_than`
    /// instead: that retires and deletes at once, skips any product that is being worked on, and
    /// keeps every tombstone and version.
    pub async fn prune(&self, older_than: Option<Duration>) -> Result<PruneReport> {
        self.run_prune(older_than, false).await
    }

    async fn run_prune(&self, older_than: Option<Duration>, dry_run: bool) -> Result<PruneReport> {
        let mut report = PruneReport::default();
        let mut transaction = self.storage.transaction();
        let mut draft = transaction.begin().await?;
        let now = self.storage.release_clock().await?;
        let (cutoffs, version) = loop {
            let (base, cutoffs) = (draft.base.clone(), Cutoffs::of(&draft.base, now, older_than)?);
            report.retired = self.retire_old(&mut draft, cutoffs).await?;
            if dry_run {
                break (cutoffs, draft.finish().map_or(base, Arc::new));
            }
            if let Some(version) = transaction.commit(draft, "retire").await? {
                report.seq = (version.seq != base.seq).then_some(version.seq);
                break (cutoffs, version);
            }
            draft = transaction.begin().await?;
        };
        let swept = self.sweep_retired(&version, cutoffs, dry_run, &mut report).await;
        report.expired_tombstones =
            swept.into_iter().filter(|n| cutoffs.may_forget(&version, n)).collect();
        let rest = async {
            if !dry_run && !report.expired_tombstones.is_empty() {
                self.forget(now, &mut report).await?;
            }
            report.first_seq = self.expire_versions(now, dry_run).await?;
            Ok(())
        };
        rest.await.map_err(|error: Error| if dry_run { error } else { Error::unknown(error) })?;
        Ok(report)
    }

    async fn retire_old(&self, draft: &mut Draft, cutoffs: Cutoffs) -> Result<Vec<EditionRef>> {
        let (io, base) = (self.storage.objects(), draft.base.clone());
        let mut retired = Vec::new();
        for (product, leaf) in &base.products {
            let old = leaf.editions.iter().filter(|entry| {
                matches!(entry.state, State::Superseded | State::Withdrawn)
                    && entry.state_changed_at <= cutoffs.retire
            });
            let old: Vec<_> = old.map(|entry| EditionRef::new(product, entry.edition_id)).collect();
            let mut is_busy = false;
            if cutoffs.forget.is_none() && !old.is_empty() {
                for note in [Note::Working, Note::Journal] {
                    is_busy |= !io.list(&note.folder(product)).await?.is_empty();
                }
            }
            retired.extend(old.into_iter().filter(|_| !is_busy).inspect(|name| draft.retire(name)));
        }
        Ok(retired)
    }

    /// Deletes the files of the editions retired long enough ago, and names those now gone.
    async fn sweep_retired(
        &self,
        version: &Version,
        cutoffs: Cutoffs,
        dry_run: bool,
        report: &mut PruneReport,
    ) -> Vec<EditionRef> {
        let io = self.storage.objects();
        let mut doomed: BTreeMap<&ProductId, BTreeSet<EditionId>> = BTreeMap::new();
        for tombstone in version.retired.iter().filter(|t| t.retired_at <= cutoffs.delete) {
            doomed.entry(&tombstone.product_id).or_default().insert(tombstone.edition_id);
        }
        let mut sweeps = Vec::new();
        for (product, editions) in &doomed {
            sweeps.push(async move {
                let sweep =
                    Holdings::read(io, version, product, editions).await?.plan(editions, false);
                if !dry_run {
                    sweep.run(io).await?;
                }
                Ok::<_, Refusal>(sweep.log)
            });
        }
        let mut gone = Vec::new();
        for ((product, editions), swept) in doomed.iter().zip(io.all(sweeps).await) {
            match swept {
                Ok(log) => {
                    report.deleted.extend(log);
                    gone.extend(editions.iter().map(|id| EditionRef::new(product, *id)));
                }
                Err(failure) => report.stopped.push(((*product).clone(), failure)),
            }
        }
        gone
    }

    /// Drops the tombstones of swept editions. `retired_through` takes over their work.
    async fn forget(&self, now: Instant, report: &mut PruneReport) -> Result<()> {
        let swept = &report.expired_tombstones;
        let change = self.storage.change("retire", |draft| {
            let base = draft.base.clone();
            let Ok(cutoffs) = Cutoffs::of(&base, now, None) else { return Ok(BTreeSet::new()) };
            let expired: BTreeSet<_> =
                swept.iter().filter(|n| cutoffs.may_forget(&base, n)).cloned().collect();
            if let Some(last) = expired.iter().map(|name| name.edition).max() {
                let through = base.retired_through().map_or(last, |through| through.max(last));
                draft.set_extension("retention", "retired_through", through.to_string().into());
                Arc::make_mut(&mut draft.next().retired)
                    .retain(|t| !expired.contains(&EditionRef::new(&t.product_id, t.edition_id)));
            }
            Ok(expired)
        });
        let (version, expired) = change.await?;
        report.seq = (!expired.is_empty()).then_some(version.seq).or(report.seq);
        let decisions: Vec<_> = expired.iter().map(|name| Note::Decided.of(name)).collect();
        let _ = self.storage.objects().delete_all(&decisions).await;
        report.expired_tombstones = expired.into_iter().collect();
        Ok(())
    }

    /// Raises `first_seq`, and only then deletes below it. Returns it, if anything is expired.
    async fn expire_versions(&self, now: Instant, dry_run: bool) -> Result<Option<u64>> {
        let (io, log) = (self.storage.objects(), self.storage.log());
        let head = self.storage.refresh().await?;
        let Some(windows) = head.version().retention() else { return Ok(None) };
        let (oldest, cutoff) =
            (head.marked.marker.first_seq, now.minus_seconds(windows.inventory_seconds));
        let (mut first_seq, mut near) = (oldest, head.snapshot.clone());
        // A version was replaced when the next one was made.
        for seq in
            oldest + 1..=(head.version().seq + 1).saturating_sub(windows.keep_versions.max(1))
        {
            match log.version(io, seq, Some(&near)).await {
                Ok(Some(next)) if next.version.created_at <= cutoff => {
                    (first_seq, near) = (seq, next)
                }
                Ok(_) => break,
                Err(unreadable @ ReadError::Unreadable { .. }) => return Err(unreadable.into()),
                Err(_) => {}
            }
        }
        if dry_run {
            return Ok((first_seq > oldest).then_some(first_seq));
        }
        if first_seq > oldest {
            let next = Marker { first_seq, previous_first_seq: None, ..head.marked.marker.clone() };
            // Without conditional update, a stalled prune could lower it again. Nothing expires.
            if head.marked.update(io, log.marker_name(), &next).await?.is_none() {
                return Ok(None);
            }
        }
        // Whoever raised it, the stored marker is what allows deletion.
        let marked = self.storage.marker_after(&head.marked).await?;
        let Marker { first_seq, previous_first_seq, .. } = marked.marker;
        if first_seq == 1 || previous_first_seq.is_some() {
            return Ok(None);
        }
        Ok((log.expire(io, first_seq).await? > 0 || first_seq > oldest).then_some(first_seq))
    }
}
