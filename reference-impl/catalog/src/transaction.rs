//! The one retry loop through which every version is written.

use std::sync::Arc;

use stocktake_spec::Version;
use stocktake_spec::document::Event;
use stocktake_spec::outcome::{Code, Refusal};

use crate::log::{Commit, Snapshot};
use crate::marker::Marked;
use crate::rules::Draft;
use crate::storage::Head;
use crate::{Error, Result, Storage};

/// Every lost attempt is somebody else's commit, so only this many rivals can starve a writer.
const ATTEMPTS: u32 = 200;

/// One operation's attempts to write a version. Each attempt starts from a fresh head, so that
/// every precondition is judged again.
pub(crate) struct Transaction<'a> {
    storage: &'a Storage,
    op_id: String,
    attempts: u32,
    /// The epoch and seq of the attempt that was last lost.
    lost: Option<(u64, u64)>,
    head: Option<Arc<Head>>,
}

impl Storage {
    pub(crate) fn transaction(&self) -> Transaction<'_> {
        let op_id = format!("{:032x}", self.host().random());
        Transaction { storage: self, op_id, attempts: 0, lost: None, head: None }
    }

    /// Writes the version that `edit` makes of the head, if it changes anything. Returns the
    /// version that shows the result.
    pub(crate) async fn change<T>(
        &self,
        kind: &'static str,
        mut edit: impl FnMut(&mut Draft) -> Result<T, Refusal>,
    ) -> Result<(Arc<Version>, T)> {
        let mut transaction = self.transaction();
        loop {
            let mut draft = transaction.begin().await?;
            let result = edit(&mut draft)?;
            if let Some(version) = transaction.commit(draft, kind).await? {
                return Ok((version, result));
            }
        }
    }
}

impl Transaction<'_> {
    /// Makes the first attempt on a head that the caller has just read.
    pub fn starting_at(mut self, head: Arc<Head>) -> Self {
        self.head = Some(head);
        self
    }

    /// Counts an attempt, and waits if others have been lost.
    pub async fn pace(&mut self) -> Result<()> {
        self.attempts += 1;
        if self.attempts > ATTEMPTS {
            let message = format!("{ATTEMPTS} other commits came first. Try again.");
            return Err(Error::refused(Code::Unavailable, message));
        }
        if self.attempts > 2 {
            self.storage.objects().back_off(self.attempts - 3).await;
        }
        Ok(())
    }

    pub async fn begin(&mut self) -> Result<Draft> {
        let head = match self.head.take().filter(|_| self.attempts == 0) {
            Some(head) => Ok(head),
            None => self.storage.refresh_to_write().await,
        };
        let head = head.map_err(|error| self.after_loss(error.into()))?;
        self.confirm_loss(&head.marked)?;
        self.attempts += u32::from(self.attempts == 0);
        let draft = Draft::new(head.snapshot.version.clone(), self.storage.host().now());
        self.head = Some(head);
        Ok(draft)
    }

    /// A loss is certain only once the marker shows that the seq had not expired. Until then, the
    /// root that beat ours may be a stalled writer's, put where ours had been deleted.
    pub fn confirm_loss(&mut self, marked: &Marked) -> Result<()> {
        self.lost.take().map_or(Ok(()), |(epoch, seq)| still_retained(marked, epoch, seq))
    }

    pub fn after_loss(&self, error: Error) -> Error {
        if self.lost.is_some() { Error::unknown(error) } else { error }
    }

    /// Returns the version that shows the draft, or `None` if the attempt must be made again.
    pub async fn commit(&mut self, draft: Draft, kind: &str) -> Result<Option<Arc<Version>>> {
        let head = self.head.take().expect("`begin` comes before each `commit`");
        let Some(mut next) = draft.finish() else { return Ok(Some(head.snapshot.version.clone())) };
        let base = head.version().seq;
        self.stamp(&mut next, &head.marked, base + 1, base, kind);
        self.write(&head.marked, &head.snapshot, next).await
    }

    /// Fills in a version's header.
    pub fn stamp(&self, next: &mut Version, marked: &Marked, seq: u64, from: u64, kind: &str) {
        next.seq = seq;
        next.previous_inventory = (seq > 1).then_some(from);
        next.restore_epoch = marked.marker.restore_epoch;
        next.created_at = self.storage.host().now();
        next.event = Event {
            actor: self.storage.host().actor(),
            reason: self.storage.reason.as_deref().map(String::from),
            kind: kind.into(),
            op_id: Some(self.op_id.clone()),
        };
        if next.extension("statcat", "format_version").is_none() {
            next.set_extension("statcat", "format_version", "3".into());
        }
    }

    pub async fn write(
        &mut self,
        marked: &Arc<Marked>,
        base: &Snapshot,
        next: Version,
    ) -> Result<Option<Arc<Version>>> {
        let (storage, epoch, seq) = (self.storage, next.restore_epoch, next.seq);
        match storage.log().commit(storage.objects(), base, next).await? {
            Commit::Won(won) => {
                let after = storage.marker_after(marked).await.map_err(Error::unknown)?;
                still_retained(&after, epoch, seq)?;
                let version = won.version.clone();
                storage.hold(after, won);
                Ok(Some(version))
            }
            Commit::Lost => {
                self.lost = Some((epoch, seq));
                self.pace().await.map_err(Error::unknown)?;
                Ok(None)
            }
            Commit::Unknown(why) => Err(Error::unclear(why)),
        }
    }
}

fn still_retained(marked: &Marked, epoch: u64, seq: u64) -> Result<()> {
    if marked.marker.restore_epoch == epoch && marked.marker.first_seq <= seq {
        return Ok(());
    }
    Err(Error::unclear(format!(
        "version {seq} expired, or the catalog was restored, while it was being written."
    )))
}
