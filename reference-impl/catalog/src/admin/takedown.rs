//! Rollback and withdrawal.

use serde::Serialize;
use stocktake_spec::document::{Kind, State};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, ProductId, Version};

use super::CatalogAdmin;
use crate::error::refusal;
use crate::rules::{entry_of, expect_state, head_at, heads, unmatched_among};
use crate::{Error, Result};

/// The result of a rollback or a withdrawal.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TakenDown {
    pub seq: u64,
    pub withdrawn: Option<EditionId>,
    /// The edition that a rollback made live.
    pub live: Option<EditionId>,
    /// Embargoed editions built on the withdrawn one, and editions whose structures it held.
    pub dependents: Vec<EditionRef>,
    /// Paths that a CDN in front of the catalog must forget.
    pub purge: Vec<String>,
}

pub(super) fn purge_paths(product: &ProductId) -> Vec<String> {
    vec![format!("/products/{product}/*"), "/CURRENT".into()]
}

fn taken_down(
    after: &Version,
    product: &ProductId,
    withdrawn: Option<EditionId>,
    live: Option<EditionId>,
) -> TakenDown {
    let built_on_it = (after.entries(product).iter())
        .filter(|e| e.state == State::Embargoed && withdrawn.is_some() && e.previous == withdrawn);
    let mut dependents: Vec<_> =
        built_on_it.map(|e| EditionRef::new(product, e.edition_id)).collect();
    let is_home = after.products.get(product).is_some_and(|leaf| leaf.kind == Kind::Structure);
    let held = withdrawn.and_then(|id| after.entry(product, id)?.artefacts.as_ref());
    if let Some(held) = held.filter(|_| is_home) {
        let users = after.all_entries().filter(|(other, entry)| {
            *other != product
                && matches!(entry.state, State::Live | State::Embargoed)
                && entry
                    .artefacts
                    .iter()
                    .flat_map(|all| all.keys())
                    .any(|urn| held.contains_key(urn))
        });
        let users: Vec<_> =
            users.map(|(id, entry)| EditionRef::new(id, entry.edition_id)).collect();
        let unmatched = unmatched_among(after, &users.iter().collect::<Vec<_>>());
        let has_head = heads(after, product).next().is_some();
        let stranded =
            users.into_iter().zip(unmatched).filter(|(_, why)| why.is_some() || !has_head);
        dependents.extend(stranded.map(|(user, _)| user));
    }
    TakenDown { seq: after.seq, withdrawn, live, dependents, purge: purge_paths(product) }
}

/// Fills in a rollback's defaults: its target, and the head that it expects.
fn resolve(
    seen: &Version,
    product: &ProductId,
    to: Option<EditionId>,
    if_live: Option<EditionId>,
) -> Result<(EditionId, Option<EditionId>), Refusal> {
    let entry = |edition| entry_of(seen, &EditionRef::new(product, edition));
    let live = match (to, if_live) {
        (Some(to), Some(_)) => return Ok((to, if_live)),
        (Some(to), None) => return Ok((to, head_at(seen, product, &entry(to)?.schema_version))),
        (None, Some(stated)) => entry(stated)?,
        (None, None) => match heads(seen, product).collect::<Vec<_>>()[..] {
            [only] => only,
            [] => {
                let message = format!("{product} has no live edition. Name one to roll back to.");
                return Err(refusal(Code::NotFound, &[], message));
            }
            ref several => {
                let ids: Vec<_> = several.iter().map(|head| head.edition_id).collect();
                let message = format!(
                    "{product} is live at several schema versions. Name the edition to take down, \
                     or the one to roll back to."
                );
                return Err(refusal(Code::BadRequest, &ids, message));
            }
        },
    };
    let mut ancestor = live;
    // Bounded, since damaged links could form a ring.
    for _ in seen.entries(product) {
        match ancestor.previous.and_then(|previous| seen.entry(product, previous)) {
            Some(older) if older.schema_version == live.schema_version => ancestor = older,
            _ => break,
        }
        if ancestor.state == State::Superseded {
            return Ok((ancestor.edition_id, Some(live.edition_id)));
        }
    }
    let message = format!(
        "edition {} of {product} has no superseded ancestor to go back to. `refcat admin withdraw` \
         takes it down with nothing in its place.",
        live.edition_id
    );
    Err(refusal(Code::NotFound, &[live.edition_id], message))
}

impl CatalogAdmin {
    /// Makes the superseded edition `to` live and withdraws `if_live`, unless another edition has
    /// become live. By default `if_live` is the head when the call starts, and `to` its nearest
    /// superseded ancestor.
    pub async fn rollback(
        &self,
        product: &ProductId,
        to: Option<EditionId>,
        if_live: Option<EditionId>,
    ) -> Result<TakenDown> {
        let mut resolved = None;
        let change = self.storage.change("rollback", |draft| {
            // Once only: a retry that chose again could undo a release that it never saw.
            let (to, expected) = match resolved {
                Some(resolved) => resolved,
                None => *resolved.insert(resolve(&draft.base, product, to, if_live)?),
            };
            let target = EditionRef::new(product, to);
            let head =
                head_at(&draft.base, product, &entry_of(&draft.base, &target)?.schema_version);
            if head != expected {
                let name = |id: Option<EditionId>| id.map_or("none".into(), |id| id.to_string());
                let (now, then) = (name(head), name(expected));
                let message = format!(
                    "the live edition of {product} is {now}, not {then}, so nothing was rolled \
                     back. Look at what is live, and decide again."
                );
                let named: Vec<_> = expected.into_iter().chain(head).collect();
                return Err(refusal(Code::LiveChanged, &named, message));
            }
            expect_state(&draft.base, &target, &[State::Superseded])?;
            if let Some(head) = head {
                draft.set_state(product, head, State::Withdrawn);
            }
            draft.set_state(product, to, State::Live);
            Ok((head, to))
        });
        match (change.await, resolved) {
            (Ok((after, (head, to))), _) => Ok(taken_down(&after, product, head, Some(to))),
            (Err(Error::Unknown { message, .. }), Some((to, if_live))) => {
                let guard = if_live.map(|id| format!(" --if-live {id}")).unwrap_or_default();
                let message = format!("{message} Repeat it with --to {to}{guard}, which is safe.");
                Err(Error::Unknown { message, editions: [to].into_iter().chain(if_live).collect() })
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Takes down a live or superseded edition, with nothing in its place.
    pub async fn withdraw(&self, name: &EditionRef) -> Result<TakenDown> {
        let change = self.storage.change("withdraw", |draft| {
            draft.shift(name, &[State::Live, State::Superseded], State::Withdrawn)
        });
        Ok(taken_down(&change.await?.0, &name.product, Some(name.edition), None))
    }
}
