//! Copying an Inventory version by version, so that the copy may be on another kind of log.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use stocktake_spec::Version;
use stocktake_spec::document::{Document, Marker};
use stocktake_spec::outcome::{Code, Refusal};

use super::backup::{copy_documents, copy_editions, unusable};
use super::{CatalogAdmin, deletions};
use crate::log::{Commit, Snapshot};
use crate::paths::{self, Note};
use crate::storage::Head;
use crate::{Error, Progress, ReadError, Result, Storage, marker};

/// The field of a read-only copy's marker which says that the copy is not live-only.
const EVERYTHING: &str = "holds_everything";

pub(super) fn holds_everything(marker: &Marker) -> bool {
    marker.unknown.contains_key(EVERYTHING)
}

/// What one copy of an Inventory did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Transferred {
    /// The oldest version of the target's unbroken history.
    pub first_seq: u64,
    /// The target's newest version.
    pub seq: u64,
    pub versions_copied: u64,
    /// Versions that are damaged or missing in the source. History starts again after each.
    pub versions_lost: Vec<u64>,
    pub files_copied: usize,
    /// Editions that are damaged in the source. While there are any, the copy stays read-only.
    pub damaged: Vec<Refusal>,
}

async fn put_marker(target: &Storage, marker: &Marker) -> Result<()> {
    let path = paths::exact(target.log().marker_name());
    target.objects().put(&path, marker.encode().into()).await.map_err(Error::unknown)
}

impl CatalogAdmin {
    /// Brings the read-only Inventory at `target` up to this one, creating it if the location is
    /// empty. Every version keeps its seq, event and entries, embargoed ones included. Run one at
    /// a time for a target. `progress` hears of versions.
    pub async fn mirror_full(
        &self,
        target: &Storage,
        progress: &dyn Progress,
    ) -> Result<Transferred> {
        let head = self.storage.refresh().await?;
        Ok(self.copy_versions(&head, target, progress).await?.0)
    }

    /// Makes `target` a catalog of its own, with this one's history and recorded editions. Every
    /// writer must be stopped, and must use the target afterwards. Until this succeeds the target
    /// is read-only, and this can be run again.
    pub async fn copy_to(&self, target: &Storage, progress: &dyn Progress) -> Result<Transferred> {
        let (from, to) = (self.storage.objects(), target.objects());
        let head = self.storage.refresh_to_write().await?;
        self.refuse_unfinished_work().await?;
        let (mut report, marker) = self.copy_versions(&head, target, progress).await?;
        let listed = to.list(&Default::default()).await?;
        let stored: BTreeMap<_, _> = listed.into_iter().map(|o| (o.location, o.size)).collect();
        let (copied, _) = copy_editions(from, to, head.version(), &stored, progress).await?;
        let log = from.list(&deletions::folder()).await?;
        report.files_copied = copied.files_copied + copy_documents(from, to, &log, &stored).await?;
        report.damaged = copied.damaged;
        self.refuse_unfinished_work().await?;
        if self.storage.refresh().await?.version().seq != head.version().seq {
            let message = "the catalog changed while it was being copied. Stop every writer, then \
                           run this again: it goes on from where it is.";
            return Err(Error::refused(Code::WrongState, message));
        }
        if report.damaged.is_empty() {
            let unknown = head.marked.marker.unknown.clone();
            put_marker(target, &Marker { replica: false, unknown, ..marker }).await?;
        }
        Ok(report)
    }

    /// An edition on its way into the Inventory would be left behind, and never released.
    async fn refuse_unfinished_work(&self) -> Result<()> {
        let io = self.storage.objects();
        let listed = [io.list(&paths::inbox()).await?, io.list(&paths::products()).await?];
        for (note, remedy) in [
            (Note::Registration, "waits in the inbox. Run `refcat admin fold`"),
            (Note::Journal, "is half sealed. Run `refcat repair`"),
            (Note::Uploading, "is half uploaded. Upload it again or discard it"),
            (Note::Working, "is a WorkingCopy. Seal or discard it"),
        ] {
            if let Some(name) = listed.iter().flatten().find_map(|o| note.edition_at(&o.location)) {
                let message = format!(
                    "edition {} of {} {remedy}, then run this again.",
                    name.edition, name.product
                );
                return Err(
                    crate::error::refusal(Code::WrongState, &[name.edition], message).into()
                );
            }
        }
        Ok(())
    }

    /// Appends to `target` the versions up to `head` that it lacks. Returns its marker too.
    async fn copy_versions(
        &self,
        head: &Head,
        target: &Storage,
        progress: &dyn Progress,
    ) -> Result<(Transferred, Marker)> {
        let (io, log) = (target.objects(), target.log());
        let (mut marker, mut last) = self.open_copy(head, target).await?;
        let from = marker.first_seq.max(head.marked.marker.first_seq).max(last.version.seq + 1);
        let (mut report, mut near) = (Transferred::default(), head.snapshot.clone());
        progress.expect((head.version().seq + 1).saturating_sub(from));
        for seq in from..=head.version().seq {
            progress.advance(1);
            let Some(read) = self.version_up_to(head, seq, &near).await? else {
                report.versions_lost.push(seq);
                continue;
            };
            let next = Version::clone(&read.version);
            let follows = last.version.seq + 1 == seq && marker.restore_epoch == next.restore_epoch;
            let outcome = if follows {
                log.commit(io, &last, next).await
            } else {
                (marker.first_seq, marker.restore_epoch) = (seq, next.restore_epoch);
                put_marker(target, &marker).await?;
                log.start_epoch(io, &last, next).await
            };
            (last, near) = match outcome.map_err(Error::unknown)? {
                Commit::Won(won) => (won, read),
                Commit::Lost => {
                    return Err(Error::unclear("another copy is writing to the target."));
                }
                Commit::Unknown(why) => return Err(Error::unclear(why)),
            };
            report.versions_copied += 1;
        }
        (report.first_seq, report.seq) = (marker.first_seq, last.version.seq);
        Ok((report, marker))
    }

    /// A version of this catalog, unless it is damaged or gone.
    async fn version_up_to(
        &self,
        head: &Head,
        seq: u64,
        near: &Snapshot,
    ) -> Result<Option<Snapshot>> {
        if seq == head.version().seq {
            return Ok(Some(head.snapshot.clone()));
        }
        match self.storage.log().version(self.storage.objects(), seq, Some(near)).await {
            Err(ReadError::Invalid { .. }) => Ok(None),
            read => Ok(read?),
        }
    }

    /// The marker and newest version of `target`, once it is known to hold nothing but an earlier
    /// part of this history.
    async fn open_copy(&self, head: &Head, target: &Storage) -> Result<(Marker, Snapshot)> {
        let (io, log, ours) = (target.objects(), target.log(), &head.marked.marker);
        if !io.exists(&paths::exact(log.marker_name())).await? {
            let mut marker = Marker { replica: true, previous_first_seq: None, ..ours.clone() };
            marker.unknown.insert(EVERYTHING.into(), true.into());
            marker::create(io, log.marker_name(), &marker).await?;
        }
        let marker = target.open_marker().await?.marker.clone();
        if !marker.replica {
            return Err(unusable("the target is a catalog of its own"));
        } else if marker.catalog_id != ours.catalog_id {
            return Err(unusable("the target is a copy of another catalog"));
        } else if !holds_everything(&marker) {
            return Err(unusable("the target is live-only, so it may be open to anyone"));
        }
        let last = match target.refresh().await {
            Ok(last) => last.snapshot.clone(),
            // The marker names a first version that has yet to be written.
            Err(ReadError::Lost)
                if log.stored_since(io, marker.first_seq - 1).await?.is_empty() =>
            {
                Snapshot::default()
            }
            Err(error) => return Err(error.into()),
        };
        let seq = last.version.seq.max(marker.first_seq - 1);
        let same = match last.version.seq {
            seq if seq < ours.first_seq => None,
            seq => self.version_up_to(head, seq, &head.snapshot).await?,
        };
        let differs = |ours: Arc<Version>| ours != last.version;
        if seq > head.version().seq || same.map(|same| same.version).is_some_and(differs) {
            return Err(unusable(&format!("the catalog no longer has the target's version {seq}")));
        }
        Ok((marker, last))
    }
}
