//! Releasing embargoed editions, by name or by the clock.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::json;
use stocktake_spec::document::State;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, ProductId, Version};

use super::CatalogAdmin;
use crate::error::refusal;
use crate::rules::{Draft, expect_state};
use crate::{Batch, Edition, Result, Settled};

/// How many refusals a version lists. The rest are only counted.
pub const REFUSALS_MAX: usize = 500;

/// A refusal by the last release run, as the Inventory keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeldBack {
    pub product_id: ProductId,
    pub edition_id: EditionId,
    /// `fold` or `release`.
    pub step: String,
    pub rule: String,
    pub reason: String,
    /// When a run first refused it for this rule.
    pub since: Instant,
}

/// What the last release run refused, and how many more it did not list.
pub fn last_refusals(version: &Version) -> (Vec<HeldBack>, u64) {
    let Some(release) = version.extension("statcat", "release") else { return (Vec::new(), 0) };
    let listed = Vec::deserialize(&release["refused"]).unwrap_or_default();
    (listed, release["omitted"].as_u64().unwrap_or(0))
}

/// The result of a scheduled release.
#[derive(Debug, Clone, PartialEq)]
pub struct Released {
    /// The time that release times were compared with.
    pub now: Instant,
    /// Every edition that was due.
    pub batch: Batch,
    /// Whether a version was written: something went live, or the refusals changed.
    pub wrote: bool,
}

/// Whether each manifest is the one recorded. Kept across attempts, since neither can change.
pub(super) type Verified = HashMap<EditionRef, Result<(), Refusal>>;

pub(super) fn due(version: &Version, now: Instant) -> Vec<EditionRef> {
    let due = version.all_entries().filter(|(_, entry)| {
        entry.state == State::Embargoed && entry.release_at.is_some_and(|at| at <= now)
    });
    due.map(|(product, entry)| EditionRef::new(product, entry.edition_id)).collect()
}

/// Stores the run's refusals, if they are not the ones stored already.
fn keep_refusals(draft: &mut Draft, refusals: &[(&str, &EditionRef, &Refusal)]) {
    let (before, omitted_before) = last_refusals(&draft.base);
    let mut is_same = before.len() == refusals.len().min(REFUSALS_MAX);
    let mut listed = Vec::new();
    for (step, name, refusal) in refusals.iter().take(REFUSALS_MAX) {
        let rule = refusal.code.as_str();
        let earlier = before.iter().find(|held| {
            held.edition_id == name.edition && held.step == *step && held.rule == rule
        });
        is_same &= earlier.is_some();
        listed.push(HeldBack {
            product_id: name.product.clone(),
            edition_id: name.edition,
            step: step.to_string(),
            rule: rule.into(),
            reason: refusal.message.clone(),
            since: earlier.map_or(draft.now, |earlier| earlier.since),
        });
    }
    let omitted = (refusals.len() - listed.len()) as u64;
    if !is_same || omitted != omitted_before {
        draft.set_extension("statcat", "release", json!({ "refused": listed, "omitted": omitted }));
    }
}

impl CatalogAdmin {
    /// Checks the manifests of `names`, then releases in `draft` those that the rules allow.
    pub(super) async fn release_in(
        &self,
        draft: &mut Draft,
        names: &[EditionRef],
        verified: &mut Verified,
    ) -> Vec<Settled> {
        let io = self.storage.objects();
        let (mut unchecked, mut reads) = (Vec::new(), Vec::new());
        for name in names.iter().filter(|name| !verified.contains_key(name)) {
            if let Ok(entry) = expect_state(&draft.base, name, &[State::Embargoed]) {
                unchecked.push(name.clone());
                reads.push(Edition::pinned_manifest(io, name, entry.manifest_sha256));
            }
        }
        let checked =
            io.all(reads).await.into_iter().map(|read| read.map(drop).map_err(Refusal::from));
        verified.extend(unchecked.into_iter().zip(checked));
        let flaw = |name| verified.get(name).and_then(|checked| checked.as_ref().err());
        let sound: Vec<_> = names.iter().filter(|name| flaw(name).is_none()).collect();
        let mut results = draft.release(&sound).into_iter();
        let settle = |name| {
            let result = flaw(name).map_or_else(|| results.next(), |flaw| Some(Err(flaw.clone())));
            Some(Settled::new(name, result?.map(|()| State::Live)))
        };
        names.iter().filter_map(settle).collect()
    }

    /// Makes embargoed editions live in one version, whatever their release times. One that is
    /// refused does not stop the others.
    pub async fn release(&self, names: &[EditionRef]) -> Result<Batch> {
        let mut seen = BTreeSet::new();
        let names: Vec<_> = names.iter().filter(|name| seen.insert(*name)).cloned().collect();
        let (mut transaction, mut verified) = (self.storage.transaction(), Verified::new());
        loop {
            let mut draft = transaction.begin().await?;
            let members = self.release_in(&mut draft, &names, &mut verified).await;
            if let Some(version) = transaction.commit(draft, "release").await? {
                return Ok(Batch { seq: version.seq, members });
            }
        }
    }

    /// Makes live, in one version, every edition that is due by the
    /// [release clock](crate::Storage::release_clock), and records why any was held back.
    pub async fn release_due(&self) -> Result<Released> {
        self.release_due_after(&[]).await
    }

    /// `folded` is what the inbox gave, if it was folded first.
    pub(super) async fn release_due_after(&self, folded: &[Settled]) -> Result<Released> {
        let (mut transaction, mut verified) = (self.storage.transaction(), Verified::new());
        let mut draft = transaction.begin().await?;
        let now = self.storage.release_clock().await?;
        loop {
            let (base, names) = (draft.base.seq, due(&draft.base, now));
            hold_behind_inbox(&names, folded, &mut verified);
            let members = self.release_in(&mut draft, &names, &mut verified).await;
            let steps =
                folded.iter().map(|m| ("fold", m)).chain(members.iter().map(|m| ("release", m)));
            let refusals: Vec<_> = steps
                .filter_map(|(step, m)| Some((step, &m.edition, m.state.as_ref().err()?)))
                .collect();
            keep_refusals(&mut draft, &refusals);
            if let Some(version) = transaction.commit(draft, "release").await? {
                let batch = Batch { seq: version.seq, members };
                return Ok(Released { now, batch, wrote: version.seq != base });
            }
            draft = transaction.begin().await?;
        }
    }
}

/// A registration that could not be read may be a correction of what is due, so its product waits.
pub(super) fn hold_behind_inbox(due: &[EditionRef], folded: &[Settled], verified: &mut Verified) {
    for Settled { edition: unread, state, .. } in folded {
        let Err(Refusal { code, message, .. }) = state else { continue };
        if matches!(code, Code::Unavailable | Code::Invalid | Code::Unsupported) {
            for name in due.iter().filter(|name| name.product == unread.product) {
                let message = format!("an upload that may replace it is unreadable: {message}");
                verified.insert(name.clone(), Err(refusal(*code, &[unread.edition], message)));
            }
        }
    }
}
