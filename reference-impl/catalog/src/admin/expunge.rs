//! Removing confidential editions at once.

use std::collections::BTreeSet;

use serde::Serialize;
use stocktake_spec::document::State;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, Place, ProductId, Version};

use super::takedown::purge_paths;
use super::{CatalogAdmin, Deletion};
use crate::error::refusal;
use crate::rules::expect_state;
use crate::sweep::Holdings;
use crate::{Error, Result};

/// The result of an expunge, with what is left for people to do.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Expunged {
    pub seq: u64,
    pub deleted: Vec<Deletion>,
    /// Later editions built on the expunged ones, which may repeat their values in other files.
    pub descendants: Vec<EditionId>,
    /// Paths that a CDN in front of the catalog must forget.
    pub purge: Vec<String>,
    /// Backups made since this time may hold the files, and need scrubbing.
    pub backups_since: Instant,
}

/// Refuses if an edition that stays lists a file that `doomed` introduced.
fn check_unshared(
    holdings: &Holdings,
    version: &Version,
    product: &ProductId,
    doomed: &BTreeSet<EditionId>,
) -> Result<(), Refusal> {
    let introduced = holdings.introduced_by(doomed);
    let is_swept = |id: EditionId| doomed.contains(&id) && !holdings.editions.contains_key(&id);
    let staying = version.entries(product).iter().filter(|e| !doomed.contains(&e.edition_id));
    let sharers: Vec<_> = (staying.filter_map(|entry| holdings.editions.get(&entry.edition_id)))
        .filter(|edition| {
            edition.manifest().files.iter().any(|file| {
                introduced.contains(&edition.path_of(file))
                    || file.carried_from.is_some_and(is_swept)
            })
        })
        .map(|edition| edition.id())
        .collect();
    if sharers.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = sharers.iter().map(ToString::to_string).collect();
    let message = format!(
        "these editions of {product} list files that would be expunged: {}. Take them down too \
         and expunge them all together.",
        names.join(", ")
    );
    Err(refusal(Code::SharedFiles, &sharers, message))
}

fn descendants(holdings: &Holdings, doomed: &BTreeSet<EditionId>) -> Vec<EditionId> {
    let parent = |id: &EditionId| holdings.editions.get(id)?.manifest().previous;
    let descends = |id: &EditionId| {
        let ancestors = std::iter::successors(parent(id), parent);
        !doomed.contains(id) && ancestors.take(holdings.editions.len()).any(|a| doomed.contains(&a))
    };
    holdings.editions.keys().copied().filter(descends).collect()
}

impl CatalogAdmin {
    /// Tombstones editions that are not live, then deletes their files without waiting for any
    /// window. If the outcome is unknown, calling it again finishes the work.
    pub async fn expunge(&self, product: &ProductId, editions: &[EditionId]) -> Result<Expunged> {
        let (io, doomed) =
            (self.storage.objects(), editions.iter().copied().collect::<BTreeSet<_>>());
        let Some(oldest) = doomed.first() else {
            return Err(Error::refused(Code::BadRequest, "name at least one edition to expunge."));
        };
        let mut transaction = self.storage.transaction();
        let (version, descendants) = loop {
            let mut draft = transaction.begin().await?;
            let base = draft.base.clone();
            let holdings = Holdings::read(io, &base, product, &doomed).await?;
            for name in doomed.iter().map(|id| EditionRef::new(product, *id)) {
                match base.place(product, name.edition) {
                    Place::Retired => continue,
                    Place::Unrecorded if holdings.has(name.edition) => {}
                    _ => {
                        let not_live = [State::Embargoed, State::Superseded, State::Withdrawn];
                        expect_state(&base, &name, &not_live)?;
                    }
                }
                draft.retire(&name);
            }
            check_unshared(&holdings, &base, product, &doomed)?;
            // Deleting bytes is audited even when every edition was retired already.
            draft.next();
            if let Some(version) = transaction.commit(draft, "retire").await? {
                break (version, descendants(&holdings, &doomed));
            }
        };
        // Read again, for whatever was written between the listing and the tombstone.
        let holdings =
            Holdings::read(io, &version, product, &doomed).await.map_err(Error::unknown)?;
        let sweep = holdings.plan(&doomed, true);
        sweep.run(io).await.map_err(Error::unknown)?;
        let (purge, backups_since) = (purge_paths(product), oldest.time());
        Ok(Expunged { seq: version.seq, deleted: sweep.log, descendants, purge, backups_since })
    }
}
