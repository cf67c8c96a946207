//! The release job, which folds the inbox and releases what is due, and its pre-flight.

use std::sync::Arc;

use stocktake_spec::Instant;
use stocktake_spec::document::{Registration, State};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};

use super::release::{Verified, due, hold_behind_inbox};
use super::{CatalogAdmin, Released};
use crate::error::refusal;
use crate::paths::{self, Note};
use crate::rules::{Candidate, Draft, is_settled};
use crate::storage::Head;
use crate::{Batch, Edition, Error, ReadError, Result, Settled};

/// What a release job did, or what a pre-flight says that it would do.
#[derive(Debug, Clone, PartialEq)]
pub struct JobReport {
    /// The registrations that had not been settled before.
    pub folded: Batch,
    /// Whether folding wrote a version.
    pub fold_wrote: bool,
    pub released: Released,
}

/// What a registration turned out to be.
enum Letter {
    /// Settled before, or removed since the listing.
    Spent,
    Upload(Edition, Option<Instant>),
    /// Its edition can never be recorded.
    Broken(Refusal),
    /// It stays in the inbox for the next run.
    Unread(Refusal),
}

/// Records each upload as embargoed, and tombstones each that is refused for good.
fn fold_in(draft: &mut Draft, inbox: &[(EditionRef, Letter)], clock: Instant) -> Vec<Settled> {
    draft.index_names(inbox.len());
    let mut members = Vec::new();
    for (name, letter) in inbox {
        let state = match letter {
            _ if is_settled(&draft.base, name) => continue,
            Letter::Spent => continue,
            Letter::Unread(why) | Letter::Broken(why) => Err(why.clone()),
            Letter::Upload(edition, release_at) => (draft.check_age(name, clock))
                .and_then(|()| draft.check_new(Candidate::of(edition)))
                .map(|()| draft.enter(edition, State::Embargoed, *release_at))
                .map(|()| State::Embargoed),
        };
        if state.is_err() && !matches!(letter, Letter::Unread(_)) {
            draft.retire(name);
        }
        members.push(Settled::new(name, state));
    }
    members
}

impl CatalogAdmin {
    async fn read_inbox(&self, head: &Head) -> Result<Vec<(EditionRef, Letter)>> {
        let io = self.storage.objects();
        let listed = io.list(&paths::inbox()).await?;
        let names: Vec<_> = listed
            .iter()
            .filter_map(|object| Note::Registration.edition_at(&object.location))
            .collect();
        let letters = io.all(names.iter().map(|name| self.read_letter(head, name))).await;
        Ok(names.into_iter().zip(letters).collect())
    }

    async fn read_letter(&self, head: &Head, name: &EditionRef) -> Letter {
        if is_settled(head.version(), name) {
            return Letter::Spent;
        }
        let (io, path) = (self.storage.objects(), Note::Registration.of(name));
        let reads =
            futures::future::join(io.document::<Registration>(&path), Edition::read(io, name));
        let broken = |flaw: &str| {
            let message = format!("{} {flaw}. Upload a new edition.", paths::manifest(name));
            Letter::Broken(refusal(Code::CheckFailed, &[name.edition], message))
        };
        match reads.await {
            (Ok(None), _) => Letter::Spent,
            (Err(error), _) => Letter::Unread(error.into()),
            (Ok(Some(registration)), _) if registration.edition_id != name.edition => {
                Letter::Unread(ReadError::invalid(path, "it names another edition").into())
            }
            (Ok(Some(registration)), Ok(Some(edition))) => {
                Letter::Upload(edition, registration.release_at)
            }
            (_, Ok(None)) => broken("is missing"),
            (_, Err(ReadError::Invalid { detail, .. })) => {
                broken(&format!("is damaged ({detail})"))
            }
            (_, Err(error)) => Letter::Unread(error.into()),
        }
    }

    /// Records the inbox in one version, and removes the registrations that are then settled.
    /// Also says whether a version was written.
    pub async fn fold(&self) -> Result<(Batch, bool)> {
        let io = self.storage.objects();
        let head = self.storage.refresh_to_write().await?;
        let clock = self.storage.release_clock().await?;
        let inbox = self.read_inbox(&head).await?;
        let mut transaction = self.storage.transaction().starting_at(head);
        let (base, version, members) = loop {
            let mut draft = transaction.begin().await?;
            let (base, members) = (draft.base.seq, fold_in(&mut draft, &inbox, clock));
            let kind = if members.iter().any(|m| m.state.is_ok()) { "seal" } else { "retire" };
            if let Some(version) = transaction.commit(draft, kind).await? {
                break (base, version, members);
            }
        };
        let settled = inbox.iter().filter(|(name, _)| is_settled(&version, name));
        // One that stays is dropped without effect by the next run.
        let _ = io
            .delete_all(&settled.map(|(n, _)| Note::Registration.of(n)).collect::<Vec<_>>())
            .await;
        Ok((Batch { seq: version.seq, members }, version.seq != base))
    }

    /// Brings `CURRENT` up to date, folds the inbox, and releases what is due in one version.
    pub async fn release_job(&self) -> Result<JobReport> {
        // A stale hint only slows readers down, which is no reason to hold up a release.
        let _ = self.advance_current().await;
        let (folded, fold_wrote) = self.fold().await?;
        let released = self.release_due_after(&folded.members).await;
        let released =
            released.map_err(|error| if fold_wrote { Error::unknown(error) } else { error })?;
        Ok(JobReport { folded, fold_wrote, released })
    }

    /// Says what the release job would do at `at`, and changes nothing. By default that is the
    /// next release time still to come, or now if there is none.
    pub async fn preflight(&self, at: Option<Instant>) -> Result<JobReport> {
        let head = self.storage.refresh_to_write().await?;
        let clock = self.storage.release_clock().await?;
        let inbox = self.read_inbox(&head).await?;
        let (base, seq) = (head.snapshot.version.clone(), head.version().seq);
        let mut draft = Draft::new(base.clone(), clock);
        let folded = fold_in(&mut draft, &inbox, clock);
        let after = draft.finish().map_or(base, Arc::new);
        let times = after.all_entries().filter_map(|(_, entry)| entry.release_at);
        let now = at.or_else(|| times.filter(|time| *time > clock).min()).unwrap_or(clock);
        let (names, mut verified) = (due(&after, now), Verified::new());
        hold_behind_inbox(&names, &folded, &mut verified);
        let members = self.release_in(&mut Draft::new(after, now), &names, &mut verified).await;
        Ok(JobReport {
            folded: Batch { seq, members: folded },
            fold_wrote: false,
            released: Released { now, batch: Batch { seq, members }, wrote: false },
        })
    }
}
