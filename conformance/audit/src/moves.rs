//! Puts each difference between two versions to the spec's model.
//!
//! The calls are not stored, so each move is worked out from its result and the event's kind, and
//! is given the benefit of the doubt wherever it turns on what only the caller knew.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use stocktake_spec::document::{Document, Entry, Kind, Leaf, Lifecycle};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::model::{self, Cause, Move, Newcomer, Objection, Table};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, Place, ProductId, Version};

use crate::Audit;
use crate::editions::manifest_path;
use crate::kept;
use crate::report::{Note, Site};
use crate::step::{Step, narrowed};

/// The rows that a version of this kind may use. Of two that allow a move, the laxer is first.
fn causes(kind: &str) -> &'static [Cause] {
    use Cause::*;
    match kind {
        "seal" => &[Seal],
        "release" => &[Release],
        "rollback" => &[Rollback],
        "withdraw" => &[Withdraw, Cancel],
        "retire" => &[Expunge, Prune],
        // The RFC gives a reinstatement the kind `restore`.
        "reinstate" | "restore" => &[Reinstate],
        "describe" | "embargo-change" => &[],
        _ => &[Seal, Release, Rollback, Withdraw, Cancel, Expunge, Prune, Reinstate],
    }
}

/// Checks `after` against the version before it, and counts the editions that moved.
pub(crate) fn check(audit: &Audit, step: &Step, after: &Version, site: Site) -> u64 {
    kept::header(&step.before, after, site);
    let products = step.touched(after);
    let mut by_folded_name = BTreeMap::<_, Vec<_>>::new();
    if step.changed.iter().any(|product| !step.before.products.contains_key(product)) {
        for leaf in after.products.values() {
            by_folded_name.entry(folded(&leaf.product_id)).or_default().push(leaf);
        }
    }
    let structures = after.products.values().filter(|leaf| leaf.kind == Kind::Structure).collect();
    let pair = Pair { audit, step, after, site, structures, by_folded_name };
    let judged = products.into_par_iter().filter(|product| !step.unread.contains(*product));
    judged.map(|product| pair.check(product)).sum()
}

fn folded(product: &ProductId) -> String {
    product.as_str().to_ascii_lowercase()
}

struct Pair<'a> {
    audit: &'a Audit<'a>,
    step: &'a Step,
    after: &'a Version,
    site: Site<'a>,
    structures: Vec<&'a Arc<Leaf>>,
    /// Empty unless the version adds a product.
    by_folded_name: BTreeMap<String, Vec<&'a Arc<Leaf>>>,
}

impl Pair<'_> {
    fn check(&self, product: &ProductId) -> u64 {
        let new = self.after.products.get(product);
        let is_changed = self.step.changed.contains(product);
        let old = if is_changed { self.step.before.products.get(product) } else { new };
        let mut base = narrowed(&self.step.before, product, old);
        let next = narrowed(self.after, product, new);
        base.embargo |= next.embargo;
        kept::product(product, &base, &next, self.step.format, self.site);

        let changes = base.changes_to(&next);
        let schema = |c: &Change| next.entry(product, c.edition).map(|e| &e.schema_version);
        // A head that makes way for another is the model's to move.
        let (displaced, asked): (Vec<_>, Vec<_>) = changes.iter().partition(|change| {
            change.from == Place::Live
                && changes.iter().any(|c| c.to == Place::Live && schema(c) == schema(change))
        });
        let moves: Vec<_> =
            asked.iter().filter_map(|c| Some((*c, self.explain(c, &base, &next)?))).collect();
        let is_explained = moves.len() == asked.len();
        let (asked, moves): (Vec<_>, Vec<_>) = moves.into_iter().unzip();

        let twins = self.by_folded_name.get(&folded(product)).filter(|_| old.is_none());
        let has_artefacts = next.entries(product).iter().any(|entry| entry.artefacts.is_some());
        let others = twins.into_iter().chain(has_artefacts.then_some(&self.structures)).flatten();
        let others = others.filter(|leaf| leaf.product_id != *product);
        base.products.extend(others.map(|&leaf| (leaf.product_id.clone(), leaf.clone())));

        let table = Table::current();
        let step = table.step(&base, &moves);
        for (change, objection) in asked.iter().zip(&step.objections) {
            let guard = match objection {
                Some(Objection::Guard(guard)) => table.guard(*guard),
                _ => None,
            };
            if let Some(guard) = guard {
                let (name, text) = (guard.name, guard.holds_when.replace('`', ""));
                self.site.broke(
                    guard.rule,
                    format!("{}, but {name} does not hold: {text}", told(change)),
                );
            }
        }
        if is_explained && step.objections.iter().all(Option::is_none) {
            for change in displaced {
                let due = step.next.place(product, change.edition);
                if change.to != due {
                    self.site
                        .broke(Rule::LegalTransition, format!("{}, not to {due}", told(change)));
                }
            }
            if step.next.retired_through() > next.retired_through() {
                let message = format!("a tombstone of {product} is gone, above retired_through");
                self.site.broke(Rule::NoResurrection, message);
            }
        }
        changes.len() as u64
    }

    /// The move that would make `change`, if the table has one.
    fn explain(&self, change: &Change, base: &Version, next: &Version) -> Option<Move> {
        let Change { product, edition, from, to } = change;
        let kind = &self.after.event.kind;
        let is_alone = (*from, *to) != (Place::Live, Place::Superseded);
        let find = |causes: &[Cause]| {
            let has_row = |&cause: &Cause| Table::current().row(cause, *from, *to).is_some();
            causes.iter().copied().find(has_row).filter(|_| is_alone)
        };
        let cause = find(causes(kind)).or_else(|| {
            let is_back = matches!(from, Place::Withdrawn | Place::Retired) && to.state().is_some();
            let rule = if is_back { Rule::NoResurrection } else { Rule::LegalTransition };
            let other = find(causes(""));
            let why = match other {
                Some(_) => format!("which a version of kind {kind:?} may not do"),
                None if is_alone => "which no operation may do".into(),
                None => "though no edition took its place".into(),
            };
            self.site.broke(rule, format!("{}, {why}", told(change)));
            other
        })?;
        let now = self.after.created_at;
        let old = base.entry(product, *edition);
        if let Some(at) = old.and_then(|entry| entry.release_at).filter(|at| now < *at)
            && *to == Place::Live
        {
            let message = format!("{edition} of {product} was due at {at}, and went live at {now}");
            self.site.note(Note::EarlyRelease, message + ". Only a release by name may do that");
        }
        let new = next.entry(product, *edition).filter(|_| old.is_none());
        let head = old.and_then(|entry| model::head(base, product, &entry.schema_version));
        Some(Move {
            newcomer: new.map(|entry| self.newcomer(&next.products[product], entry)),
            began_open: true,
            if_live: head.map(|head| head.edition_id),
            now,
            ..Move::new(cause, product, *edition, *to)
        })
    }

    fn newcomer(&self, leaf: &Leaf, entry: &Entry) -> Newcomer {
        // A manifest that has been deleted since may have stated a correction.
        let states_correction = || {
            let bytes =
                self.audit.source.document(&manifest_path(&leaf.product_id, entry.edition_id));
            let manifest = bytes.ok().flatten().and_then(|bytes| Manifest::decode(&bytes).ok());
            manifest.is_none_or(|manifest| manifest.extensions.statcat.correction.is_some())
        };
        let is_correction =
            leaf.lifecycle == Lifecycle::Final && entry.previous.is_some() && states_correction();
        Newcomer { entry: entry.clone(), kind: leaf.kind, lifecycle: leaf.lifecycle, is_correction }
    }
}

fn told(Change { product, edition, from, to }: &Change) -> String {
    format!("{edition} of {product} went from {from} to {to}")
}
