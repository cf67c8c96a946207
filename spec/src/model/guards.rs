//! What each named guard means.

use super::{Guard, Move};
use crate::document::{Entry, Kind, Lifecycle, State};
use crate::{ProductId, SchemaVersion, Version};

/// A product's live entry at one schema version.
pub fn head<'a>(
    version: &'a Version,
    product: &ProductId,
    schema: &SchemaVersion,
) -> Option<&'a Entry> {
    version.entries(product).iter().find(|e| e.state == State::Live && e.schema_version == *schema)
}

/// The other embargoed entries built on the same edition at the same schema version.
pub fn siblings<'a>(
    version: &'a Version,
    product: &ProductId,
    of: &'a Entry,
) -> impl Iterator<Item = &'a Entry> + use<'a> {
    version.entries(product).iter().filter(move |other| {
        other.state == State::Embargoed
            && other.edition_id != of.edition_id
            && (other.previous, &other.schema_version) == (of.previous, &of.schema_version)
    })
}

/// Whether a product called `name` exists in `version` or could be added to it.
pub fn may_be_created(version: &Version, name: &str) -> bool {
    let Ok(id) = name.parse::<ProductId>() else { return false };
    if version.products.contains_key(&id) {
        return true;
    }
    let stem = name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    let is_device = ["con", "prn", "aux", "nul"].contains(&stem.as_str())
        || matches!(
            stem.as_bytes(),
            [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'1'..=b'9']
        );
    name.len() <= 128
        && !name.ends_with('.')
        && !is_device
        && !version.products.keys().any(|other| other.as_str().eq_ignore_ascii_case(name))
}

impl Guard {
    /// Whether the guard would let `wanted` be made, by itself, on `base`.
    pub fn holds(self, base: &Version, wanted: &Move) -> bool {
        match self {
            Self::StructuresLive => structures_live(base, wanted),
            other => holds(other, base, base, wanted),
        }
    }
}

/// Guards read the base. `so_far` holds the earlier moves of the same batch, and matters only
/// where two members compete for one name or one head.
pub(super) fn holds(guard: Guard, base: &Version, so_far: &Version, wanted: &Move) -> bool {
    let product = &wanted.product;
    let subject = wanted.subject(base);
    let head_in = |version| subject.and_then(|e| head(version, product, &e.schema_version));
    let head_id = head_in(base).map(|head| head.edition_id);
    let windows = || base.retention();
    match guard {
        Guard::IdIsFresh => base.retired_through().is_none_or(|through| wanted.edition > through),
        Guard::NameIsSafe => may_be_created(so_far, product.as_str()),
        Guard::SameTraits => match (so_far.products.get(product), &wanted.newcomer) {
            (Some(leaf), Some(new)) => (leaf.kind, leaf.lifecycle) == (new.kind, new.lifecycle),
            _ => true,
        },
        Guard::BuiltOnHead => subject.is_some_and(|entry| {
            let mut heads = base.entries(product).iter().filter(|e| e.state == State::Live);
            let taken = wanted.to.state() == Some(State::Live)
                && head_in(so_far).map(|head| head.edition_id) != head_id;
            !taken
                && match (head_id, entry.previous) {
                    (Some(head), previous) => previous == Some(head),
                    (None, Some(previous)) => heads.any(|head| head.edition_id == previous),
                    (None, None) => heads.next().is_none(),
                }
        }),
        Guard::SuccessorAllowed => {
            head_id.is_none()
                || base.products[product].lifecycle == Lifecycle::Revisable
                || wanted.newcomer.as_ref().is_some_and(|new| new.is_correction)
        }
        Guard::EmbargoOff => wanted.began_open && !base.embargo,
        Guard::NoSibling => subject.is_none_or(|e| siblings(base, product, e).next().is_none()),
        Guard::HasSibling => subject.is_some_and(|e| siblings(base, product, e).next().is_some()),
        // Judged on the resulting version, once the whole batch is in.
        Guard::StructuresLive => true,
        Guard::Due => subject.and_then(|entry| entry.release_at).is_some_and(|at| at <= wanted.now),
        Guard::YoungEnough => windows()
            .is_none_or(|w| wanted.edition.time() > wanted.now.minus_seconds(w.tombstone_seconds)),
        Guard::LiveAsExpected => head_id == wanted.if_live,
        Guard::SupersededWindowPassed => windows().zip(subject).is_some_and(|(w, entry)| {
            entry.state_changed_at <= wanted.now.minus_seconds(w.superseded_seconds)
        }),
        Guard::TombstoneWindowPassed => {
            windows().zip(base.tombstone(product, wanted.edition)).is_some_and(|(w, tombstone)| {
                let youngest = tombstone.retired_at.max(wanted.edition.time());
                youngest <= wanted.now.minus_seconds(w.tombstone_seconds)
            })
        }
    }
}

/// An artefact's home is a structure product with a live or embargoed edition that holds it whole.
pub(super) fn structures_live(next: &Version, wanted: &Move) -> bool {
    let entry = next.entry(&wanted.product, wanted.edition);
    let Some(artefacts) = entry.and_then(|entry| entry.artefacts.as_deref()) else { return true };
    artefacts.iter().all(|(urn, mine)| {
        let homes: Vec<_> = (next.products.values())
            .filter(|leaf| leaf.kind == Kind::Structure)
            .flat_map(|leaf| &leaf.editions)
            .filter(|entry| matches!(entry.state, State::Live | State::Embargoed))
            .filter_map(|entry| Some((entry.state, entry.artefacts.as_ref()?.get(urn)?)))
            .filter(|(_, whole)| whole.partial_of.is_none())
            .collect();
        homes.is_empty()
            || homes.iter().any(|(state, whole)| {
                *state == State::Live
                    && (whole.fingerprint == mine.fingerprint
                        || Some(&whole.fingerprint) == mine.partial_of.as_ref())
            })
    })
}
