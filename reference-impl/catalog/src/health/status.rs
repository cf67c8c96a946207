//! The alerts that storage can show. `docs/runbooks.md` has a section for each id.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Serialize;
use stocktake_spec::document::{Registration, State};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
use stocktake_spec::{Instant, Place, Version};

use super::chain::{Examined, examine};
use super::{Fault, noted, unrecorded_in};
use crate::admin::{BackupRecord, last_refusals};
use crate::paths::Note;
use crate::rules::is_settled;
use crate::{CatalogAdmin, Error, Result, Storage, paths};

/// How long each thing may last before its alert fires.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// For what a running job clears at once: a due edition, a seal, a lagging replica.
    pub grace: Duration,
    pub pending: Duration,
    pub working_copy: Duration,
    pub backup: Duration,
}

/// What some alerts need besides the catalog. Without it, they are unchecked.
#[derive(Clone, Copy, Default)]
pub struct Witnesses<'a> {
    pub backup: Option<&'a Storage>,
    pub replica: Option<&'a Storage>,
    /// How many principals outside the allowlist can read the catalog.
    pub unlisted_readers: Option<usize>,
}

/// One condition that an operator should hear of.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Alert {
    pub id: &'static str,
    /// `None` if it could not be checked.
    pub firing: Option<bool>,
    /// What was found and what to do, or why it was not checked. Empty if all is well.
    pub message: String,
}

/// Every alert, and the figures behind them.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Status {
    /// The storage server's time.
    pub now: Instant,
    /// `None` if no head could be read.
    pub seq: Option<u64>,
    pub restore_epoch: Option<u64>,
    pub embargo: Option<bool>,
    /// How many editions stand in each place, other than unrecorded.
    pub editions: BTreeMap<Place, usize>,
    pub pending: Option<usize>,
    pub backup_age_seconds: Option<u64>,
    pub replica_lag_seconds: Option<u64>,
    pub alerts: Vec<Alert>,
}

impl Status {
    /// The id of every alert, in the order of [`Self::alerts`].
    pub const ALERTS: [&str; 12] = [
        "inventory-invalid",
        "current-behind",
        "release-missed",
        "release-refused",
        "old-pending",
        "sealed-unrecorded",
        "stale-working-copy",
        "clock-skew",
        "prune-deviation",
        "backup-old",
        "replica-lag",
        "unlisted-readers",
    ];

    fn alert(&mut self, id: &str) -> &mut Alert {
        self.alerts.iter_mut().find(|alert| alert.id == id).expect("every id is in `ALERTS`")
    }

    fn set(&mut self, id: &str, trouble: Option<String>) {
        let alert = self.alert(id);
        (alert.firing, alert.message) = (Some(trouble.is_some()), trouble.unwrap_or_default());
    }

    fn count(&mut self, id: &str, count: usize, what: &str, next_step: &str) {
        self.set(id, (count > 0).then(|| format!("{what}: {count}. {next_step}")));
    }
}

/// How long the oldest change to the live view that `replica` lacks has been waiting. `None` if
/// it has every live edition and no other.
pub async fn replica_lag(source: &Storage, replica: &Storage) -> Result<Option<Duration>> {
    let theirs = replica.refresh().await.map_err(crate::ReadError::for_public)?;
    let ours = source.refresh().await.map_err(crate::ReadError::for_public)?;
    let marker = &theirs.marked.marker;
    if !marker.replica || marker.catalog_id != ours.marked.marker.catalog_id {
        return Err(Error::refused(Code::NotACatalog, "it is not a replica of this catalog."));
    }
    let (ours, theirs) = (ours.version(), theirs.version());
    let added = (ours.all_entries())
        .filter(|(id, e)| e.state == State::Live && theirs.entry(id, e.edition_id).is_none())
        .map(|(_, entry)| entry.state_changed_at);
    let removed = theirs.all_entries().filter_map(|(id, copy)| {
        match (ours.entry(id, copy.edition_id), ours.tombstone(id, copy.edition_id)) {
            (Some(entry), _) => (entry.state != State::Live).then_some(entry.state_changed_at),
            (None, Some(tombstone)) => Some(tombstone.retired_at),
            (None, None) => Some(theirs.created_at),
        }
    });
    let Some(oldest) = added.chain(removed).min() else { return Ok(None) };
    Ok(Some(source.server_time().await?.since(oldest)))
}

/// Evaluates every alert. A damaged catalog is an alert, and not an error.
pub async fn status(storage: &Storage, limits: Limits, with: Witnesses<'_>) -> Result<Status> {
    // Storage is listed before the head is read, so that what was recorded meanwhile is settled.
    let io = storage.objects();
    let marked = storage.open_marker().await;
    if let Err(error @ (crate::ReadError::Refused(_) | crate::ReadError::Unreadable { .. })) =
        &marked
    {
        return Err(error.clone().into());
    }
    let (products, inbox) = (io.list(&paths::products()).await?, io.list(&paths::inbox()).await?);
    let unchecked = |id| Alert { id, firing: None, message: "the Inventory is unreadable".into() };
    let now = storage.server_time().await?;
    let mut status = Status { now, alerts: Status::ALERTS.map(unchecked).into(), ..<_>::default() };
    let is_older = |time: Instant, limit: Duration| now.since(time) >= limit;

    match examine(storage).await {
        Err(error) => {
            status.set("inventory-invalid", Some(Fault::new(error, true).conceal().message));
        }
        Ok(Examined { head, faults, current_behind }) => {
            let version = head.version();
            describe(&mut status, version);
            status.set("inventory-invalid", faults.into_iter().next().map(|f| f.conceal().message));
            // The hint is written just after its root.
            let is_late = current_behind > 1 || is_older(version.created_at, limits.grace);
            let behind = if is_late { current_behind as usize } else { 0 };
            let next_step = "Run `refcat admin advance-current`.";
            status.count("current-behind", behind, "versions that CURRENT lacks", next_step);

            let mut waiting: Vec<_> = noted(&inbox, Note::Registration).collect();
            waiting.retain(|(name, _)| !is_settled(version, name));
            status.pending = Some(waiting.len());
            check_releases(&mut status, storage, version, &waiting, limits.grace).await;
            let old = waiting.iter().filter(|(_, at)| is_older(*at, limits.pending)).count();
            let next_step = "Run `refcat admin fold`.";
            status.count("old-pending", old, "uploads left in the inbox", next_step);

            let registered: HashSet<_> = waiting.iter().map(|(name, _)| name).collect();
            let mut sealed = unrecorded_in(&products, version);
            sealed.retain(|(name, at)| !registered.contains(name) && is_older(*at, limits.grace));
            let next_step =
                "Run `refcat repair`; `refcat admin editions --state unrecorded` lists the rest.";
            status.count("sealed-unrecorded", sealed.len(), "unrecorded editions", next_step);
            let stale = noted(&products, Note::Working).filter(|(name, _)| {
                !is_settled(version, name) && is_older(name.edition.time(), limits.working_copy)
            });
            let next_step = "`refcat working` lists them. Seal or discard each.";
            status.count("stale-working-copy", stale.count(), "old WorkingCopies", next_step);
        }
    }

    status.set("clock-skew", storage.release_clock().await.err().map(|error| error.to_string()));
    let deviation = match CatalogAdmin::new(storage).last_prune().await {
        Ok(record) => record.and_then(|record| record.deviation(now, limits.grace)),
        Err(error) => Some(Fault::new(error, true).conceal().message),
    };
    status.set("prune-deviation", deviation);
    let catalog_id = marked.ok().map(|marked| marked.marker.catalog_id);
    match with.backup {
        None => status.alert("backup-old").message = "give --backup".into(),
        Some(backup) => {
            let taken_at = match BackupRecord::read(backup).await {
                Ok(Some(record)) if catalog_id.is_some_and(|id| id != record.catalog_id) => {
                    Err("that is a backup of another catalog.".into())
                }
                Ok(record) => (record.and_then(|record| record.taken_at))
                    .ok_or_else(|| "no backup has finished there.".into()),
                Err(error) => Err(Error::from(error).to_string()),
            };
            status.backup_age_seconds = taken_at.as_ref().ok().map(|at| now.since(*at).as_secs());
            let trouble = taken_at.map_or_else(Some, |at| {
                is_older(at, limits.backup).then(|| format!("the backup was taken at {at}."))
            });
            status.set("backup-old", trouble.map(|t| format!("{t} Run `refcat admin backup`.")));
        }
    }
    match with.replica {
        None => status.alert("replica-lag").message = "give --replica".into(),
        Some(_) if status.seq.is_none() => {}
        Some(replica) => {
            let lag = replica_lag(storage, replica).await;
            status.replica_lag_seconds = lag.as_ref().ok().map(|l| l.unwrap_or_default().as_secs());
            let trouble = match lag {
                Err(error) => Some(format!("the replica cannot be compared: {error}")),
                Ok(lag) => lag.filter(|lag| *lag >= limits.grace).map(|lag| {
                    let seconds = lag.as_secs();
                    format!("it is {seconds} s behind. Run `refcat admin export --live-only`.")
                }),
            };
            status.set("replica-lag", trouble);
        }
    }
    match with.unlisted_readers {
        None => {
            status.alert("unlisted-readers").message =
                "give --role-assignments and --allowlist".into();
        }
        Some(count) => {
            let next_step = "`refcat admin preflight` names them.";
            status.count("unlisted-readers", count, "readers outside the allowlist", next_step);
        }
    }
    Ok(status)
}

fn describe(status: &mut Status, version: &Version) {
    (status.seq, status.embargo) = (Some(version.seq), Some(version.embargo));
    status.restore_epoch = Some(version.restore_epoch);
    for state in State::ALL {
        let count = version.all_entries().filter(|(_, entry)| entry.state == *state).count();
        status.editions.insert((*state).into(), count);
    }
    status.editions.insert(Place::Retired, version.retired.len());
}

/// A due edition that no run has refused is one that no run has seen.
async fn check_releases(
    status: &mut Status,
    storage: &Storage,
    version: &Version,
    waiting: &[(EditionRef, Instant)],
    grace: Duration,
) {
    let (io, cutoff) = (storage.objects(), status.now.minus_seconds(grace.as_secs()));
    let paths: Vec<_> = waiting.iter().map(|(name, _)| Note::Registration.of(name)).collect();
    let letters = io.all(paths.iter().map(|path| io.document::<Registration>(path))).await;
    let in_inbox = letters.into_iter().flatten().flatten().map(|r| (r.edition_id, r.release_at));
    let recorded = version.all_entries().filter(|(_, entry)| entry.state == State::Embargoed);
    let (mut refused, omitted) = last_refusals(version);
    let explained: HashSet<_> = refused.iter().map(|held| held.edition_id).collect();
    let missed = (recorded.map(|(_, entry)| (entry.edition_id, entry.release_at)).chain(in_inbox))
        .filter(|(id, at)| at.is_some_and(|at| at <= cutoff) && !explained.contains(id))
        .count()
        .saturating_sub(omitted as usize);
    let next_step = "Run `refcat admin release-due`, and find out why the job did not.";
    status.count("release-missed", missed, "editions past their release time", next_step);
    // One that an operator has since released or cancelled needs no more attention.
    refused.retain(|held| {
        let entry = version.entry(&held.product_id, held.edition_id);
        entry.is_none_or(|entry| entry.state == State::Embargoed)
    });
    let (count, next_step) =
        (refused.len().saturating_add(omitted as usize), "`refcat admin held-back` says why.");
    status.count("release-refused", count, "editions that the last run refused", next_step);
}
