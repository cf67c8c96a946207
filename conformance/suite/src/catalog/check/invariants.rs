//! What must be true of a version, and of one after another, whoever wrote them and why.

use std::sync::Arc;

use stocktake_spec::document::{Entry, Leaf, State};
use stocktake_spec::rules::Rule;
use stocktake_spec::{ProductId, Version};

use super::Checked;

/// The products of `next` whose leaves are not the very ones that `base` has.
pub(super) fn changed_leaves<'a>(
    base: &'a Version,
    next: &'a Version,
) -> impl Iterator<Item = (&'a ProductId, &'a Arc<Leaf>)> {
    let is_same = |id, leaf| base.products.get(id).is_some_and(|old| Arc::ptr_eq(old, leaf));
    next.products.iter().filter(move |(id, leaf)| !is_same(*id, leaf))
}

/// Checks `next` by itself. Leaves that it shares with `checked` are taken to be sound.
pub fn check_version(checked: &Version, next: &Version) -> Checked {
    let seq = next.seq;
    ensure!(!next.event.actor.is_empty(), Rule::Audited, "v{seq} names its actor", "it names none");
    for (product, leaf) in changed_leaves(checked, next) {
        for (at, entry) in leaf.editions.iter().enumerate() {
            let Entry { edition_id: edition, state, schema_version: schema, .. } = entry;
            let earlier = &leaf.editions[..at];
            ensure!(
                earlier.iter().all(|other| other.edition_id != *edition),
                Rule::StableIdentity,
                "{edition} appears once in v{seq}",
                "it has two entries"
            );
            let is_head = |e: &&Entry| e.state == State::Live && e.schema_version == *schema;
            if is_head(&entry)
                && let Some(other) = earlier.iter().find(is_head).map(|other| other.edition_id)
            {
                fail!(
                    Rule::OneHead,
                    "{product} has one live edition at schema version {schema}",
                    "v{seq} has both {other} and {edition} live"
                );
            }
            ensure!(
                entry.release_at.is_none() || *state == State::Embargoed,
                Rule::LegalTransition,
                "only an embargoed entry has a release time",
                "{edition} is {state} in v{seq}, and has one"
            );
        }
    }
    for tombstone in next.retired.iter() {
        let edition = tombstone.edition_id;
        ensure!(
            next.entry(&tombstone.product_id, edition).is_none(),
            Rule::StableIdentity,
            "{edition} appears once in v{seq}",
            "it has both an entry and a tombstone"
        );
    }
    Ok(())
}

/// Checks that an entry's identity is that of `first`.
pub(super) fn check_identity(first: &Entry, entry: &Entry, seq: u64) -> Checked {
    let edition = entry.edition_id;
    let differences = [
        ("predecessor", first.previous != entry.previous),
        ("manifest hash", first.manifest_sha256 != entry.manifest_sha256),
        ("schema version", first.schema_version != entry.schema_version),
    ];
    match differences.into_iter().find(|(_, differs)| *differs) {
        Some((field, _)) => {
            fail!(Rule::StableIdentity, "{edition} keeps its {field}", "v{seq} has another")
        }
        None => Ok(()),
    }
}

/// Checks that `next` keeps from `base` what no operation changes.
pub fn check_carried(base: &Version, next: &Version) -> Checked {
    let (seq, from) = (next.seq, base.seq);
    let dropped = |what: String| -> Checked {
        fail!(
            Rule::KeepsUnknown,
            "v{seq} carries forward {what}",
            "it does not, though v{from} had that"
        )
    };
    for (product, leaf) in changed_leaves(base, next) {
        let Some(old) = base.products.get(product) else { continue };
        let (kind, lifecycle) = (old.kind, old.lifecycle);
        ensure!(
            (leaf.kind, leaf.lifecycle) == (kind, lifecycle),
            Rule::FinalIsFinal,
            "{product} stays a {lifecycle} {kind} product",
            "v{seq} changes that"
        );
        if !old.unknown.iter().eq(&leaf.unknown) {
            dropped(format!("the unknown fields of the leaf of {product}"))?;
        }
        for (before, entry) in
            leaf.editions.iter().filter_map(|e| Some((old.entry(e.edition_id)?, e)))
        {
            check_identity(before, entry, seq)?;
            if !before.unknown.iter().eq(&entry.unknown) {
                dropped(format!("the unknown fields of the entry of {}", entry.edition_id))?;
            }
        }
    }
    for before in base.retired.iter().filter(|tombstone| !tombstone.unknown.is_empty()) {
        let after = next.tombstone(&before.product_id, before.edition_id);
        if after.is_some_and(|after| after.unknown != before.unknown) {
            dropped(format!("the unknown fields of the tombstone of {}", before.edition_id))?;
        }
    }
    for (name, section) in base.extensions.iter() {
        if !matches!(&**name, "statcat" | "retention") && next.extensions.get(name) != Some(section)
        {
            dropped(format!("the extension {name}"))?;
        }
    }
    Ok(())
}
