//! Throwing away an edition that was never recorded.

use std::collections::BTreeSet;

use bytes::Bytes;
use stocktake_spec::Version;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};

use super::WorkingCopy;
use crate::error::refusal;
use crate::paths::Note;
use crate::rules::is_settled;
use crate::sweep::Holdings;
use crate::{Created, Error, Objects, Result, Storage};

/// Which of the two ends a WorkingCopy came to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Decision {
    Seal,
    Discard,
}

/// Settles, by one exclusive create, whether an edition is sealed or discarded.
pub(super) async fn decide(
    io: &Objects,
    name: &EditionRef,
    wanted: Decision,
) -> Result<Decision, Refusal> {
    let bytes: &[u8] = match wanted {
        Decision::Seal => b"{\"decision\":\"seal\"}\n",
        Decision::Discard => b"{\"decision\":\"discard\"}\n",
    };
    let theirs = match io.create(&Note::Decided.of(name), Bytes::from_static(bytes)).await? {
        Created::Ours(_) => return Ok(wanted),
        Created::Theirs(theirs) => serde_json::from_slice::<serde_json::Value>(&theirs).ok(),
    };
    // A damaged decision is taken to be the other side's, which is safe for both.
    Ok(match (theirs.as_ref().and_then(|theirs| theirs["decision"].as_str()), wanted) {
        (Some("seal"), _) => Decision::Seal,
        (Some("discard"), _) | (_, Decision::Seal) => Decision::Discard,
        (_, Decision::Discard) => Decision::Seal,
    })
}

/// The result of a discard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Discarded {
    /// The version that holds its tombstone, if it had got far enough to need one.
    pub tombstoned_in: Option<u64>,
}

fn refuse_recorded(version: &Version, name: &EditionRef) -> Result<(), Refusal> {
    let EditionRef { product, edition } = name;
    let was_recorded = version.tombstone(product, *edition).is_some_and(|t| !t.unrecorded);
    if was_recorded || version.entry(product, *edition).is_some() {
        let message = format!(
            "edition {edition} of {product} has been recorded, and is {}. `refcat admin cancel`, \
             `withdraw` and `expunge` act on recorded editions.",
            version.place(product, *edition)
        );
        return Err(refusal(Code::WrongState, &[*edition], message));
    }
    Ok(())
}

impl WorkingCopy {
    /// Throws it away, with its own files.
    pub async fn discard(self) -> Result<Discarded> {
        Self::discard_edition(&self.storage, &self.name).await
    }

    /// Throws away a WorkingCopy, or a sealed or uploaded edition that was never recorded.
    pub async fn discard_edition(storage: &Storage, name: &EditionRef) -> Result<Discarded> {
        let (io, doomed) = (storage.objects(), BTreeSet::from([name.edition]));
        let head = storage.refresh_to_write().await?;
        refuse_recorded(head.version(), name)?;
        let is_claimed = io.exists(&Note::Working.of(name)).await?;
        if !is_claimed
            && !is_settled(head.version(), name)
            && !Holdings::read(io, head.version(), &name.product, &doomed).await?.has(name.edition)
        {
            let EditionRef { product, edition } = name;
            let message = format!("{product} has no WorkingCopy or upload {edition} to discard.");
            return Err(refusal(Code::NotFound, &[*edition], message).into());
        }
        let has_won = is_claimed
            && decide(io, name, Decision::Discard).await.map_err(Error::unknown)?
                == Decision::Discard;
        // Once a seal has won, only a tombstone can stop it or a repair from recording the edition.
        let tombstoning = storage.change("retire", |draft| {
            refuse_recorded(&draft.base, name)?;
            if !has_won && !is_settled(&draft.base, name) {
                draft.retire(name);
            }
            Ok(())
        });
        let (version, ()) = tombstoning
            .await
            .map_err(|error| if has_won { Error::unknown(error) } else { error })?;
        let swept = async {
            Holdings::read(io, &version, &name.product, &doomed)
                .await?
                .plan(&doomed, false)
                .run(io)
                .await
        };
        let swept = swept.await;
        // The product is free for a new WorkingCopy even if some file could not be deleted.
        let freed = io.delete_all(&[Note::Working.of(name), Note::Registration.of(name)]).await;
        swept.and(freed).map_err(Error::unknown)?;
        let has_tombstone = version.tombstone(&name.product, name.edition).is_some();
        Ok(Discarded { tombstoned_in: has_tombstone.then_some(version.seq) })
    }
}
