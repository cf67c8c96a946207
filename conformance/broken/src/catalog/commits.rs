//! Mistakes in writing a version.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::{Error as StoreError, ObjectStoreExt, PutMode, PutResult};
use refcat_catalog::log::Commit;
use refcat_catalog::paths;
use stocktake_faults::InPlace;
use stocktake_spec::Place;
use stocktake_spec::document::Leaf;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Outcome, Refusal};
use stocktake_spec::rules::Rule;

use super::log::entries_mut;
use super::process::Call;
use super::store::{Put, fatal, is_transient};
use super::{Bug, Need};

/// The size from which a body is sent in blocks. Real clients put it in the megabytes.
const BLOCK_BYTES: usize = 700;

/// The last put of a root was answered with "exists".
#[derive(Clone)]
struct Exists(bool);

#[derive(Clone)]
struct HintFailed;

/// The last commit was lost.
#[derive(Clone)]
struct Lost(bool);

async fn note_exists(call: Call, put: Put) -> object_store::Result<PutResult> {
    let (is_root, result) = (put.is_root(), put.send().await);
    if is_root {
        call.memory.keep(Exists(result.is_err() && !is_transient(&result)));
    }
    result
}

/// Whether `commit` was won only because the root that existed was read, and found to be ours.
fn met_itself(call: &Call, commit: &Commit) -> bool {
    matches!((commit, call.memory.take()), (Commit::Won(_), Some(Exists(true))))
}

fn failed(message: &str) -> Refusal {
    Refusal { code: Code::Unavailable, message: message.into(), editions: Vec::new() }
}

pub fn bugs() -> Vec<Bug> {
    vec![
        Bug::new("create-then-fill", Rule::AtomicPublish, Need::Crashes)
            .mistake("A root is created under its own name, then filled")
            .source("apache/hudi#17963")
            .put(async |_, mut put| {
                if put.is_root() {
                    put.options.extensions.insert(InPlace);
                }
                put.send().await
            }),
        Bug::new("check-then-put", Rule::AtomicPublish, Need::Races)
            .mistake("A commit looks for its root, then puts it with no condition")
            .source("seaweedfs/seaweedfs#8800")
            .put(async |_, mut put| {
                if put.is_root() {
                    match put.store.head(&put.path).await {
                        Err(StoreError::NotFound { .. }) => put.options.mode = PutMode::Overwrite,
                        taken => drop(taken?),
                    }
                }
                put.send().await
            }),
        Bug::new("blocks-lose-condition", Rule::AtomicPublish, Need::Races)
            .mistake("A large root is uploaded in blocks, which drops the condition")
            .source("apache/opendal#7990")
            .put(async |_, put| {
                if !put.is_root() || put.bytes.len() < BLOCK_BYTES {
                    return put.send().await;
                }
                let mut upload = put.store.put_multipart(&put.path).await?;
                upload.put_part(put.bytes.into()).await?;
                upload.complete().await
            }),
        Bug::new("only-409-is-a-race", Rule::ContendersCommit, Need::Status412)
            .mistake("A 412 on a root is taken for a failure of the store, not a lost race")
            .source("apache/arrow-rs-object-store#829")
            .put(async |_, put| match (put.is_root(), put.send().await) {
                (true, Err(error @ StoreError::Precondition { .. })) => Err(fatal(error)),
                (_, result) => result,
            }),
        Bug::new("timeout-means-refused", Rule::HonestOutcome, Need::LatePuts)
            .mistake("After a timeout the writer looks once, and refuses if its root is not there")
            .source("apache/iceberg#3717")
            .put(async |_, put| match (put.is_root(), put.send().await) {
                (true, Err(error @ StoreError::Generic { .. })) => Err(fatal(error)),
                (_, result) => result,
            })
            .commit(async |_, attempt| {
                let (io, seq) = (attempt.io.clone(), attempt.next.seq);
                match attempt.write().await? {
                    Commit::Unknown(_) if io.exists(&paths::root(seq)).await == Ok(false) => {
                        Err(failed("the commit did not go through"))
                    }
                    settled => Ok(settled),
                }
            }),
        Bug::new("own-commit-is-a-conflict", Rule::HonestOutcome, Need::RepeatedPuts)
            .mistake("\"Exists\" is taken for a lost race, even when the root is the writer's own")
            .source("earth-mover/icechunk#2099, Amendment 1")
            .put(note_exists)
            .commit(async |call, attempt| {
                let commit = attempt.write().await?;
                Ok(if met_itself(&call, &commit) { Commit::Lost } else { commit })
            }),
        Bug::new("winner-cleans-up", Rule::BytesPresent, Need::RepeatedPuts)
            .mistake(
                "Told \"exists\" of its own root, a writer deletes its edition as a loser would",
            )
            .source("lance-format/lance#8123")
            .put(note_exists)
            .commit(async |call, attempt| {
                let (io, changes) =
                    (attempt.io.clone(), attempt.base.version.changes_to(&attempt.next));
                let commit = attempt.write().await?;
                if met_itself(&call, &commit) {
                    for change in changes.iter().filter(|change| change.from == Place::Unrecorded) {
                        let name = EditionRef::new(&change.product, change.edition);
                        let _ = io.delete(&paths::manifest(&name)).await;
                    }
                }
                Ok(commit)
            }),
        Bug::new("hint-failure-aborts", Rule::HonestOutcome, Need::Errors)
            .mistake("A failed write of CURRENT fails a commit that has landed")
            .source("apache/iceberg#9333")
            .put(async |call, put| {
                let (is_hint, result) = (put.path == paths::current(), put.send().await);
                if is_hint && is_transient(&result) {
                    call.memory.keep(HintFailed);
                    return result.map_err(fatal);
                }
                result
            })
            .commit(async |call, attempt| {
                let commit = attempt.write().await?;
                call.memory
                    .take()
                    .map_or(Ok(commit), |HintFailed| Err(failed("cannot write CURRENT")))
            }),
        Bug::new("retry-keeps-old-products", Rule::OneHistory, Need::Races)
            .mistake("A retry takes the next seq, but keeps the products of its first attempt")
            .source("apache/iceberg-go#976")
            .commit(async |call, mut attempt| {
                if let Some(products) = call.memory.take() {
                    attempt.next.products = products;
                }
                let (products, commit) = (attempt.next.products.clone(), attempt.write().await?);
                if matches!(commit, Commit::Lost) {
                    call.memory.keep(products);
                }
                Ok(commit)
            }),
        Bug::new("loss-is-not-checked", Rule::HonestOutcome, Need::Prunes)
            .mistake(
                "A writer that reads another's root starts again, even if that seq has expired",
            )
            .source("Amendment 27")
            .during(calls!(
                Describe { .. }
                    | SetEmbargo { .. }
                    | SetRetention { .. }
                    | Withdraw { .. }
                    | Cancel { .. }
                    | Rollback { .. }
                    | Release { .. }
            ))
            .commit(async |call, attempt| {
                let commit = attempt.write().await?;
                call.memory.keep(Lost(matches!(commit, Commit::Lost)));
                Ok(commit)
            })
            .perform(async |task| {
                let (outcome, lost) = (task.as_usual().await?, task.call.memory.take());
                match (outcome, lost) {
                    (Outcome::Unknown { message }, Some(Lost(true)))
                        if message.contains("expired") =>
                    {
                        task.as_usual().await
                    }
                    (outcome, _) => Ok(outcome),
                }
            }),
        Bug::new("every-leaf-rewritten", Rule::MinimalWrite, Need::SeveralProducts)
            .mistake("A seal writes the leaf of every product")
            .during(calls!(Seal { .. }))
            .commit(async |_, mut attempt| {
                if attempt.next.products.len() > 1 {
                    // Without its position, the log knows of no leaf that is stored already.
                    attempt.base.position = Arc::new(());
                }
                attempt.write().await
            }),
        Bug::new("newer-fields-dropped", Rule::KeepsUnknown, Need::LaterMinors)
            .mistake("An entry is written back without the fields that the writer does not know")
            .source("slatedb/slatedb#779")
            .edits(|_, _, next| {
                for entry in entries_mut(next).flat_map(|(_, entries)| entries) {
                    entry.unknown.clear();
                }
            }),
        Bug::new("ids-in-lower-case", Rule::LegalTransition, Need::UpperCaseIds)
            .mistake("Product ids are folded to lower case when a version is written")
            .source("pgEdge/coldfront#66")
            .edits(|_, _, next| {
                let mut products = BTreeMap::new();
                for (id, leaf) in &next.products {
                    let product_id = id.as_str().to_ascii_lowercase().parse().unwrap_or(id.clone());
                    products.insert(
                        product_id.clone(),
                        Arc::new(Leaf { product_id, ..Leaf::clone(leaf) }),
                    );
                }
                next.products = products;
            }),
    ]
}
