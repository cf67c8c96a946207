//! Mistakes in `correct`, `restore` and `rebuild`.

use refcat_catalog::log::{Commit, InventoryLog, RootAndLeaf};
use stocktake_spec::Version;
use stocktake_spec::document::State;
use stocktake_spec::outcome::Refusal;
use stocktake_spec::rules::Rule;

use super::log::{Attempt, entries_mut};
use super::{Bug, Need};

/// Commits what `edit` makes of the attempt, given the good version that it starts from.
async fn from_good(
    mut attempt: Attempt,
    edit: fn(&Version, &mut Version),
) -> Result<Commit, Refusal> {
    let seq = attempt.next.previous_inventory.unwrap_or_default();
    if let Some(good) = RootAndLeaf.version(&attempt.io, seq, None).await? {
        edit(&good.version, &mut attempt.next);
    }
    attempt.write().await
}

pub fn bugs() -> Vec<Bug> {
    vec![
        Bug::new("correct-undoes-takedowns", Rule::NoResurrection, Need::Corrections)
            .mistake("A correction copies the good version's entries, whatever was withdrawn since")
            .source("Amendment 13")
            .during(calls!(Correct { .. }))
            .commit(|_, attempt| {
                from_good(attempt, |good, next| {
                    for (product, entries) in entries_mut(next) {
                        for entry in entries {
                            *entry = good.entry(product, entry.edition_id).unwrap_or(entry).clone();
                        }
                    }
                })
            }),
        Bug::new("correct-drops-later-editions", Rule::NoResurrection, Need::Corrections)
            .mistake("A correction leaves out the editions that only later versions know")
            .source("Amendment 32")
            .during(calls!(Correct { .. }))
            .commit(|_, attempt| {
                from_good(attempt, |good, next| {
                    for (product, entries) in entries_mut(next) {
                        entries.retain(|entry| good.entry(product, entry.edition_id).is_some());
                    }
                })
            }),
        Bug::new("restore-keeps-embargo-off", Rule::RestoreAbandons, Need::NewEpochs)
            .mistake("A restore keeps the good version's embargo setting, though history is lost")
            .source("Amendment 7")
            .during(calls!(Restore { .. }))
            .commit(|_, attempt| from_good(attempt, |good, next| next.embargo = good.embargo)),
        Bug::new("lost-is-empty", Rule::ContiguousRoots, Need::NewEpochs)
            .mistake("A writer takes a catalog with no root for an empty one, manifests or not")
            .source("Amendment 25")
            .during(calls!(Describe { .. } | SetEmbargo { .. } | SetRetention { .. }))
            .list(async |_, _| Ok(Vec::new())),
        Bug::new("rebuild-guesses-heads", Rule::NoResurrection, Need::NewEpochs)
            .mistake("A rebuild makes each product's newest edition live, withdrawn or not")
            .source("Amendment 14")
            .during(calls!(Rebuild { .. }))
            .edits(|_, _, next| {
                for (_, entries) in entries_mut(next) {
                    let has_head = entries.iter().any(|entry| entry.state == State::Live);
                    if let Some(newest) = entries.last_mut().filter(|_| !has_head) {
                        newest.state = State::Live;
                    }
                }
            }),
    ]
}
