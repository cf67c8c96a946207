//! Entering editions from their manifests: one by `reinstate`, or all after the Inventory is lost.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use stocktake_spec::document::State;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Place, ProductId, Version};

use super::recovery::NewEpoch;
use super::{CatalogAdmin, Recovery};
use crate::error::refusal;
use crate::log::Snapshot;
use crate::rules::{Candidate, Draft, expect_state};
use crate::storage::refuse_replica;
use crate::{Edition, Error, ReadError, Result, paths};

type Heads = BTreeMap<ProductId, Vec<EditionId>>;

fn no_manifest(name: &EditionRef) -> Refusal {
    let message = format!(
        "{} is missing or damaged, or a file that it lists is. Copy the edition's files back first.",
        paths::manifest(name)
    );
    refusal(Code::NotFound, &[name.edition], message)
}

/// The state that the named heads give to themselves and their ancestors.
fn states_under(
    heads: &Heads,
    editions: &BTreeMap<EditionRef, Edition>,
) -> Result<HashMap<EditionRef, State>, Refusal> {
    let (mut states, mut slots) = (HashMap::new(), HashSet::new());
    for (product, head) in heads.iter().flat_map(|(p, ids)| ids.iter().map(move |id| (p, *id))) {
        let name = EditionRef::new(product, head);
        let mut edition = editions.get(&name).ok_or_else(|| no_manifest(&name))?;
        if !slots.insert((product, &edition.manifest().schema_version)) {
            let message = format!("{product} is given two heads at one schema version. Name one.");
            return Err(refusal(Code::BadRequest, &[head], message));
        }
        states.insert(name, State::Live);
        while let Some(older) = edition.manifest().previous.map(|id| EditionRef::new(product, id))
            && let Some(found) = editions.get(&older).filter(|_| !states.contains_key(&older))
        {
            states.insert(older, State::Superseded);
            edition = found;
        }
    }
    Ok(states)
}

/// Two editions on one base mean that one was rolled back or refused, and only the lost
/// Inventory knew which.
fn refuse_forks(heads: &Heads, editions: &BTreeMap<EditionRef, Edition>) -> Result<(), Refusal> {
    let mut bases = HashMap::new();
    for (name, edition) in editions.iter().filter(|(name, _)| !heads.contains_key(&name.product)) {
        let base = (&name.product, &edition.manifest().schema_version, edition.manifest().previous);
        if let Some(other) = bases.insert(base, name.edition) {
            let EditionRef { product, edition } = name;
            let message = format!(
                "editions {other} and {edition} of {product} are built on the same edition, so \
                 one may have been rolled back. Restore from a backup, or name the head of {product}."
            );
            return Err(refusal(Code::WrongState, &[other, *edition], message));
        }
    }
    Ok(())
}

impl CatalogAdmin {
    /// Enters a withdrawn, retired or unrecorded edition as superseded, once every file of it
    /// has been verified. A rollback can then make it live. Prune and expunge must be stopped.
    pub async fn reinstate(&self, name: &EditionRef) -> Result<u64> {
        let EditionRef { product, edition: id } = name;
        self.storage.refresh_to_write().await?;
        let edition =
            Edition::read(self.storage.objects(), name).await?.ok_or_else(|| no_manifest(name))?;
        edition.verify().await?;
        let change = self.storage.change("reinstate", |draft| {
            if draft.base.entry(product, *id).is_some() {
                let entry = expect_state(&draft.base, name, &[State::Withdrawn])?;
                if entry.manifest_sha256 != edition.manifest_sha256() {
                    let flaw = "it is not the one that the Inventory records";
                    return Err(ReadError::invalid(paths::manifest(name), flaw).into());
                }
                draft.set_state(product, *id, State::Superseded);
                return Ok(());
            }
            draft.check_product(Candidate::of(&edition))?;
            if let Ok(at) = draft.base.tombstone_index(product, *id) {
                Arc::make_mut(&mut draft.next().retired).remove(at);
            }
            draft.enter(&edition, State::Superseded, None);
            Ok(())
        });
        Ok(change.await?.0.seq)
    }

    /// Makes a new Inventory from the manifests, when every version is lost. Every writer must be
    /// stopped. The named `heads` go live and their ancestors are superseded. Every other edition
    /// is embargoed with no release time, since it may have been withdrawn.
    pub async fn rebuild_inventory(&self, heads: &Heads) -> Result<Recovery> {
        let (io, log) = (self.storage.objects(), self.storage.log());
        let marked = self.storage.open_marker().await?;
        refuse_replica(&marked)?;
        if let Some(seq) = log.stored_since(io, 0).await?.last() {
            let message = format!(
                "version {seq} survives, and knows more than the manifests do. Use `refcat admin \
                 restore` or `refcat admin correct`."
            );
            return Err(Error::refused(Code::WrongState, message));
        }
        for leaf in log.remnants(io).await? {
            if let Some(entry) = leaf.editions.iter().find(|entry| entry.state == State::Withdrawn)
            {
                let message = format!(
                    "a surviving leaf shows that edition {} of {} was withdrawn, which no manifest \
                     records. Restore the Inventory from a backup.",
                    entry.edition_id, leaf.product_id
                );
                return Err(refusal(Code::WrongState, &[entry.edition_id], message).into());
            }
        }
        let listed = io.list(&paths::products()).await?;
        let names: Vec<_> = listed.iter().filter_map(|o| paths::manifest_of(&o.location)).collect();
        let mut reads = Vec::new();
        for name in &names {
            reads.push(async move {
                let Some(edition) = Edition::read(io, name).await? else { return Ok(None) };
                edition.verify().await.map(|()| Some(edition))
            });
        }
        let mut editions = BTreeMap::new();
        for (name, read) in names.iter().zip(io.some(reads).await) {
            match read {
                Err(ReadError::Invalid { .. }) => {}
                read => editions.extend(read?.map(|edition| (name.clone(), edition))),
            }
        }
        refuse_forks(heads, &editions)?;
        let states = states_under(heads, &editions)?;
        let mut draft = Draft::new(Arc::default(), self.storage.host().now());
        draft.index_names(names.len());
        draft.next().embargo = true;
        // Named editions go first, so that theirs is the spelling and kind that a product keeps.
        let (named, others): (Vec<_>, Vec<_>) = names.iter().partition(|n| states.contains_key(n));
        for name in named.into_iter().chain(others) {
            match editions.get(name).filter(|e| draft.check_product(Candidate::of(e)).is_ok()) {
                Some(edition) => {
                    draft.enter(
                        edition,
                        states.get(name).copied().unwrap_or(State::Embargoed),
                        None,
                    );
                }
                None => draft.retire(name),
            }
        }
        let (next, seq) = (draft.finish().unwrap_or_default(), marked.marker.first_seq);
        let mut changes = Version::default().changes_to(&next);
        changes.retain(|change| change.to != Place::Unrecorded);
        let begun = NewEpoch { marked, oldest: seq, from_seq: seq - 1, seq };
        let restore_epoch = self.start_epoch(begun, &Snapshot::default(), next).await?;
        Ok(Recovery { seq, restore_epoch, changes, lost: Vec::new(), frozen: true })
    }
}
