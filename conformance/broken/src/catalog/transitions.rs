//! Mistakes in releasing and rolling back.

use std::sync::Arc;
use std::time::SystemTime;

use refcat_catalog::Error;
use stocktake_faults::Clock;
use stocktake_spec::document::{Entry, Kind, State};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::{Code, Outcome};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, EditionId, Place, ProductId, Version};

use super::log::{entries_mut, entry_mut, head_like};
use super::process::Task;
use super::{Bug, Need};

/// Rolls back to the edition that `choose` takes for the default, given the only head.
async fn roll_back(
    task: Task,
    choose: fn(&Version, &ProductId, &Entry) -> Option<EditionId>,
) -> Result<Outcome, Error> {
    if let Operation::Rollback { product, to: None, if_live } = &task.call.operation {
        let version = task.head().await?;
        let mut heads = version.entries(product).iter().filter(|e| e.state == State::Live);
        if let (Some(head), None) = (heads.next(), heads.next())
            && if_live.is_none_or(|expected| expected == head.edition_id)
            && let to @ Some(_) = choose(&version, product, head)
        {
            let (product, if_live) = (product.clone(), Some(head.edition_id));
            return task.delegate(&Operation::Rollback { product, to, if_live }).await;
        }
    }
    task.as_usual().await
}

fn latest_ancestor(version: &Version, product: &ProductId, head: &Entry) -> Option<EditionId> {
    let parent = |entry: &&Entry| {
        let parent = version.entry(product, entry.previous?);
        parent.filter(|parent| parent.schema_version == head.schema_version)
    };
    let ancestors = std::iter::successors(parent(&head), parent);
    let ids = ancestors.filter(|e| e.state == State::Superseded).map(|e| e.edition_id);
    ids.max_by_key(|id| id.time())
}

fn latest_superseded(version: &Version, product: &ProductId, _: &Entry) -> Option<EditionId> {
    let superseded = version.entries(product).iter().filter(|e| e.state == State::Superseded);
    superseded.max_by_key(|entry| entry.state_changed_at).map(|entry| entry.edition_id)
}

/// Hides every embargoed edition that the call does not name, or that is not due first.
fn without_siblings(operation: &Operation, version: &mut Version) {
    for (_, entries) in entries_mut(version) {
        let is_named = |entry: &Entry| match operation {
            Operation::Release { editions } => {
                editions.iter().any(|e| e.edition == entry.edition_id)
            }
            _ => entry.release_at.is_some(),
        };
        let candidates = entries.iter().filter(|e| e.state == State::Embargoed && is_named(e));
        let first = candidates.min_by_key(|entry| entry.release_at).map(|entry| entry.edition_id);
        for entry in entries.iter_mut().filter(|e| e.state == State::Embargoed) {
            if first.is_some_and(|first| first != entry.edition_id) {
                entry.previous = Some(entry.edition_id);
            }
        }
    }
}

pub fn bugs() -> Vec<Bug> {
    vec![
        Bug::new("release-keeps-old-head", Rule::OneHead, Need::Embargoes)
            .mistake("A release makes an edition live without superseding the head")
            .during(calls!(Release { .. } | ReleaseDue | ReleaseJob))
            .edits(|_, base, next| {
                for Change { product, edition, to, .. } in base.changes_to(next) {
                    if let Some(entry) = entry_mut(next, &product, edition).filter(|_| to == Place::Superseded) {
                        entry.state = State::Live;
                    }
                }
            }),
        Bug::new("release-ignores-base", Rule::FastForward, Need::Embargoes)
            .mistake("A release does not check that the edition is still built on the head")
            .during(calls!(Release { .. } | ReleaseDue))
            .lens(|_, version| {
                let real = version.clone();
                for (product, entries) in entries_mut(version) {
                    for entry in entries.iter_mut().filter(|e| e.state == State::Embargoed) {
                        entry.previous = head_like(&real, product, entry).map(|head| head.edition_id);
                    }
                }
            }),
        Bug::new("first-sibling-wins", Rule::NoSiblingRelease, Need::Embargoes)
            .mistake("Of two embargoed editions on one base, the first to be due or named goes live")
            .source("Amendment 10")
            .during(calls!(Release { .. } | ReleaseDue))
            .lens(without_siblings),
        Bug::new("data-before-structures", Rule::StructuresFirst, Need::Structures)
            .mistake("An edition goes live whether or not the structures that it uses are live")
            .source("Amendment 20")
            .during(calls!(Seal { .. } | Release { .. } | ReleaseDue))
            .lens(|operation, version| {
                let is_sealed = |product: &ProductId| {
                    matches!(operation, Operation::Seal { editions, .. } if editions.iter().any(|e| e.product == *product))
                };
                for (_, leaf) in version.products.iter_mut().filter(|(id, _)| !is_sealed(id)) {
                    Arc::make_mut(leaf).kind = Kind::Data;
                }
            }),
        Bug::new("one-product-a-run", Rule::DueIsReleased, Need::ReleaseTimes)
            .mistake("A scheduled release stops after the first product that has a release time")
            .during(calls!(ReleaseDue | ReleaseJob))
            .lens(|_, version| {
                let scheduled = entries_mut(version).map(|(_, entries)| entries);
                let scheduled = scheduled.filter(|all| all.iter().any(|e| e.release_at.is_some()));
                scheduled.skip(1).flatten().for_each(|entry| entry.release_at = None);
            }),
        Bug::new("own-clock-releases", Rule::NotBeforeDue, Need::WrongClocks)
            .mistake("A scheduled release goes by its own clock, and ignores the store's")
            .during(calls!(ReleaseDue | ReleaseJob))
            .get(async |_, get| {
                let mut got = get.send().await?;
                got.extensions.remove::<SystemTime>();
                Ok(got)
            }),
        Bug::new("never-ahead-of-date", Rule::Recovers, Need::ReleaseTimes)
            .mistake("A release is refused if its clock is ahead of Date, which drops fractions")
            .source("Amendment 24")
            .during(calls!(ReleaseDue | ReleaseJob))
            .perform(async |task| {
                let (storage, head) = (task.storage(), task.head().await?);
                if head.all_entries().any(|(_, entry)| entry.release_at.is_some())
                    && storage.objects().host().now() > storage.server_time().await?
                {
                    return Err(Error::refused(Code::ClockSkew, "this clock is ahead of the store's."));
                }
                task.as_usual().await
            }),
        Bug::new("local-time-as-utc", Rule::LegalTransition, Need::OtherZones)
            .mistake("The machine's local time is taken for UTC")
            .source("apache/hudi#8631")
            .now(Clock::local_micros),
        Bug::new("rollback-by-timestamp", Rule::ConditionalRollback, Need::WrongClocks)
            .mistake("A rollback goes to the ancestor with the latest timestamp, not the nearest")
            .source("apache/paimon#9437")
            .during(calls!(Rollback { .. }))
            .perform(|task| roll_back(task, latest_ancestor)),
        Bug::new("rollback-to-last-superseded", Rule::ConditionalRollback, Need::Rollbacks)
            .mistake("A rollback goes to the edition last superseded, which may be no ancestor")
            .source("Amendment 16")
            .during(calls!(Rollback { .. }))
            .perform(|task| roll_back(task, latest_superseded)),
        Bug::new("rollback-relinks", Rule::StableIdentity, Need::Rollbacks)
            .mistake("A rollback makes the withdrawn head the predecessor of its target")
            .during(calls!(Rollback { .. }))
            .edits(|_, base, next| {
                let changes = base.changes_to(next);
                let find = |place| changes.iter().find(|change| change.to == place);
                if let Some((old, new)) = find(Place::Withdrawn).zip(find(Place::Live))
                    && let Some(entry) = entry_mut(next, &new.product, new.edition)
                {
                    entry.previous = Some(old.edition);
                }
            }),
    ]
}
