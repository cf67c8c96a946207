//! The operations that change the Inventory, other than a seal.

mod backup;
mod deletions;
mod export;
mod expunge;
mod inbox;
mod prune;
mod rebuild;
mod recovery;
mod release;
mod takedown;
mod transfer;
mod upload;

pub use backup::{BackupRecord, Copied};
pub use deletions::DeletionRecord;
pub use export::Exported;
pub use expunge::Expunged;
pub use inbox::JobReport;
pub use prune::{PruneReport, check_windows};
pub use recovery::Recovery;
pub use release::{HeldBack, REFUSALS_MAX, Released, last_refusals};
use stocktake_spec::EditionId;
use stocktake_spec::document::State;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
pub use takedown::TakenDown;
pub use transfer::Transferred;

use crate::error::refusal;
use crate::rules::expect_state;
pub use crate::sweep::Deletion;
use crate::{Description, Error, Result, Storage};

/// The operator's handle on a catalog. Unless a call says otherwise, a `u64` that it returns is
/// the seq of the version that it wrote.
#[derive(Clone)]
pub struct CatalogAdmin {
    storage: Storage,
}

impl CatalogAdmin {
    /// A handle on `storage`. It makes no request until it is used, so it can mend a catalog
    /// that does not open.
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone() }
    }

    /// The same handle, giving `reason` in the event of each version that it writes.
    pub fn because(&self, reason: &str) -> Self {
        Self { storage: self.storage.because(reason) }
    }

    /// The storage that it acts on.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Turns embargo on or off. No entry changes.
    pub async fn set_embargo(&self, on: bool) -> Result<u64> {
        let change = self.storage.change("embargo-change", |draft| {
            draft.next().embargo = on;
            Ok(())
        });
        Ok(change.await?.0.seq)
    }

    /// Replaces the catalog's description.
    pub async fn describe(&self, description: &Description) -> Result<u64> {
        let description = serde_json::to_value(description)
            .map_err(|error| Error::refused(Code::BadRequest, error.to_string()))?;
        let change = self.storage.change("describe", |draft| {
            draft.set_extension("statcat", "description", description.clone());
            Ok(())
        });
        Ok(change.await?.0.seq)
    }

    /// Withdraws an embargoed edition.
    pub async fn cancel(&self, name: &EditionRef) -> Result<u64> {
        let cancel = |draft: &mut crate::rules::Draft| {
            draft.shift(name, &[State::Embargoed], State::Withdrawn)
        };
        Ok(self.storage.change("withdraw", cancel).await?.0.seq)
    }

    /// Withdraws the other embargoed editions built on the same edition as `by`, and names them.
    pub async fn supersede_pending(&self, by: &EditionRef) -> Result<(u64, Vec<EditionId>)> {
        let EditionRef { product, edition } = by;
        let change = self.storage.change("withdraw", |draft| {
            let siblings =
                draft.siblings(product, expect_state(&draft.base, by, &[State::Embargoed])?);
            if siblings.is_empty() {
                let message = format!(
                    "no other embargoed edition of {product} is built on the same edition as \
                     {edition}, so there is nothing to supersede."
                );
                return Err(refusal(Code::WrongState, &[*edition], message));
            }
            for sibling in &siblings {
                draft.set_state(product, *sibling, State::Withdrawn);
            }
            Ok(siblings)
        });
        change.await.map(|(version, siblings)| (version.seq, siblings))
    }

    /// Brings `CURRENT` up to the newest version. Returns that version's seq, and whether the
    /// hint had to be moved.
    pub async fn advance_current(&self) -> Result<(u64, bool)> {
        let head = self.storage.refresh().await?;
        let moved = self.storage.log().announce(self.storage.objects(), &head.snapshot).await?;
        Ok((head.version().seq, moved))
    }
}
