//! Mistakes in finding and showing the head.

use std::sync::Arc;

use object_store::{Error as StoreError, GetOptions, GetRange, ObjectStore};
use refcat_catalog::log::{InventoryLog, RootAndLeaf};
use refcat_catalog::{Catalog, Error, Objects, ReadError, paths};
use stocktake_spec::document::{Current, Document, Root, State};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::{Code, Outcome, Row};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Sha256, Version};

use super::store::is_transient;
use super::{Bug, Need};

/// Where the first of two requests for `CURRENT` ends: after its seq, and before its hash.
const FIRST_BYTES: u64 = 24;

fn view(rows: Vec<Row>) -> Outcome {
    let mut products: Vec<_> = rows.iter().map(|row| row.product.clone()).collect();
    products.dedup();
    Outcome::View { products, rows }
}

async fn hint_in_two_requests(io: &Objects) -> Option<Current> {
    let mut bytes = Vec::new();
    for range in [GetRange::Bounded(0..FIRST_BYTES), GetRange::Offset(FIRST_BYTES)] {
        let options = GetOptions { range: Some(range), ..GetOptions::default() };
        let got = io.store().get_opts(&paths::current(), options).await.ok()?;
        bytes.extend(got.bytes().await.ok()?);
    }
    Current::decode(&bytes).ok()
}

pub fn bugs() -> Vec<Bug> {
    vec![
        Bug::new("hint-is-trusted", Rule::ReaderFresh, Need::StaleHints)
            .mistake("A new reader takes the root that CURRENT names for the head, with no probe")
            .source("Amendment 4")
            .during(calls!(Read | ReadFull | Fetch { .. }))
            .head(async |_, probe| {
                if probe.held.is_none()
                    && let Ok(Some(Current { seq, .. })) =
                        probe.io.document(&paths::current()).await
                {
                    return probe.version(seq).await;
                }
                probe.run().await
            }),
        Bug::new("damaged-hint-is-fatal", Rule::HintOnly, Need::DamagedHints)
            .mistake("A catalog whose CURRENT is empty or cut short cannot be opened")
            .source("apache/iceberg#1443")
            .head(async |_, probe| {
                if probe.held.is_none() {
                    probe.io.document::<Current>(&paths::current()).await?;
                }
                probe.run().await
            }),
        Bug::new("hint-read-in-two", Rule::HonestOutcome, Need::Races)
            .mistake("CURRENT is read in two requests, and a mix of two hints is taken for damage")
            .source("lance-format/lance#1362")
            .head(async |_, probe| {
                if probe.held.is_none()
                    && let Some(hint) = hint_in_two_requests(&probe.io).await
                    && let Some(root) = probe.io.get(&paths::root(hint.seq)).await?
                    && Root::decode(&root.bytes)
                        .is_ok_and(|r| r.restore_epoch == hint.restore_epoch)
                    && Sha256::of(&root.bytes) != hint.root_sha256
                {
                    return Err(ReadError::invalid(
                        paths::root(hint.seq),
                        "CURRENT has another hash",
                    ));
                }
                probe.run().await
            }),
        Bug::new("throttled-probe-is-absent", Rule::ReaderFresh, Need::Errors)
            .mistake("A probe that is still throttled after a retry counts as absent")
            .source("lance-format/lance#7931")
            .get(async |_, get| {
                let got = get.send().await;
                if !(is_transient(&got) && get.options.head && paths::seq_of(&get.path).is_some()) {
                    return got;
                }
                let path = get.path.to_string();
                get.send()
                    .await
                    .map_err(|error| StoreError::NotFound { path, source: error.into() })
            }),
        Bug::new("expired-root-ends-the-log", Rule::ReadersCatchUp, Need::Prunes)
            .mistake("A warm reader takes an expired root for the end of the log")
            .source("apache/paimon#807, Amendment 3")
            .during(calls!(Read))
            .head(async |_, probe| match &probe.held {
                Some(held) if !probe.io.exists(&paths::root(held.version.seq + 1)).await? => {
                    Ok(probe.held)
                }
                _ => probe.run().await,
            }),
        Bug::new("falls-back-from-damage", Rule::BadHeadReported, Need::DamagedRoots)
            .mistake("When the newest root is damaged, the one before is served")
            .source("Amendment 12")
            .during(calls!(Read | ReadFull | Fetch { .. }))
            .head(async |_, probe| match probe.run().await {
                Err(ReadError::Invalid { path, .. }) => {
                    probe.version(paths::seq_of(&path.into()).unwrap_or(1) - 1).await
                }
                found => found,
            }),
        Bug::new("slow-refresh-wins", Rule::ReaderForward, Need::Races)
            .mistake("Each refresh shows what it found, even if a later one has finished first")
            .during(calls!(Read))
            .perform(async |task| {
                let live = Catalog::open(&task.call.sound_storage()).await?.live();
                Ok(view(live.entries().map(|(product, entry)| Row::of(product, entry)).collect()))
            }),
        Bug::new("floor-ignores-epoch", Rule::RestoreAbandons, Need::NewEpochs)
            .mistake("A reader keeps its view until the seq passes it, whatever the epoch")
            .source("apache/paimon#4445, Amendment 7")
            .during(calls!(Read))
            .perform(async |task| {
                let head = task.head().await?;
                let held = task.call.cache.recall::<Arc<Version>>();
                let shown = held.filter(|held| held.seq >= head.seq).unwrap_or(head);
                task.call.cache.keep(shown.clone());
                let live = shown.all_entries().filter(|(_, entry)| entry.state == State::Live);
                Ok(view(live.map(|(product, entry)| Row::of(product, entry)).collect()))
            }),
        Bug::new("reader-mends-hint", Rule::ReadsNeverWrite, Need::StaleHints)
            .mistake("A reader that has probed past CURRENT brings it up to date")
            .during(calls!(Read))
            .head(async |_, probe| {
                let head = probe.run().await?;
                if let Some(head) = &head {
                    let _ = RootAndLeaf.announce(&probe.io, head).await;
                }
                Ok(head)
            }),
        Bug::new("error-names-states", Rule::EmbargoInvisible, Need::Fetches)
            .mistake(
                "A public fetch looks in the full Inventory, and its error names the states there",
            )
            .source("Amendment 22")
            .during(calls!(Fetch { .. }))
            .perform(async |task| {
                if let Operation::Fetch { product, .. } = &task.call.operation {
                    let head = task.head().await?;
                    let states: Vec<_> =
                        head.entries(product).iter().map(|e| e.state.as_str()).collect();
                    if !states.is_empty() && !states.contains(&State::Live.as_str()) {
                        let message =
                            format!("{product} has no live edition, only {}.", states.join(", "));
                        return Err(Error::refused(Code::NotFound, message));
                    }
                }
                task.as_usual().await
            }),
    ]
}
