//! Mistakes in the inbox and the replica.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::path::Path;
use object_store::{Error, GetResult, ObjectStoreExt};
use refcat_catalog::EmbargoReader;
use refcat_catalog::paths::{self, Note};
use stocktake_spec::document::State;
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::stored_path;

use super::log::entries_mut;
use super::process::{Call, Task};
use super::store::{Cached, Get};
use super::{Bug, Need};

fn is_registration(path: &Path) -> bool {
    Note::Registration.edition_at(path).is_some()
}

async fn cache_manifests(call: Call, get: Get) -> object_store::Result<GetResult> {
    if get.options.head || paths::manifest_of(&get.path).is_none() {
        return get.send().await;
    }
    let known = || call.cache.recall::<BTreeMap<Path, Cached>>().unwrap_or_default();
    if let Some(manifest) = known().remove(&get.path) {
        return Ok(manifest.into());
    }
    let (manifest, mut known) = (get.copy().await?, known());
    known.insert(get.path, manifest.clone());
    call.cache.keep(known);
    Ok(manifest.into())
}

async fn copy_inherited(task: Task) -> Result<Outcome, refcat_catalog::Error> {
    if let Operation::Register { sealed, .. } | Operation::Upload { sealed, .. } =
        &task.call.operation
    {
        task.head().await?;
        let name = EditionRef::new(&sealed.product, sealed.edition);
        for file in &sealed.inherited {
            let path = Path::parse(stored_path(&name, file.root, &file.path));
            let path = path.expect("a manifest's paths are valid");
            let _ = task.call.io().create(&path, file.text.clone().into()).await?;
        }
    }
    task.as_usual().await
}

pub fn bugs() -> Vec<Bug> {
    vec![
        Bug::new("registration-counts-twice", Rule::NoResurrection, Need::Uploads)
            .mistake("A registration that is still there records a withdrawn edition again")
            .source("Amendment 8")
            .during(calls!(ReleaseJob))
            .lens(|_, version| {
                entries_mut(version)
                    .for_each(|(_, all)| all.retain(|e| e.state != State::Withdrawn));
            }),
        Bug::new("old-registration-folded", Rule::NoResurrection, Need::Uploads)
            .mistake("The release job caches manifests, and folds an edition that was retired")
            .source("apache/paimon#2326")
            .during(calls!(ReleaseJob))
            .get(cache_manifests)
            .lens(|_, version| {
                version.retired = Arc::default();
                Arc::make_mut(&mut version.extensions).shift_remove("retention");
            }),
        Bug::new("unread-registration-skipped", Rule::NoSiblingRelease, Need::Errors)
            .mistake("A registration that cannot be read is skipped, and its product is released")
            .source("Amendment 29")
            .during(calls!(ReleaseJob))
            .get(async |_, get| match get.send().await {
                Err(error) if is_registration(&get.path) => {
                    Err(Error::NotFound { path: get.path.to_string(), source: error.into() })
                }
                got => got,
            }),
        Bug::new("inbox-emptied-on-reading", Rule::WriteOrder, Need::Uploads)
            .mistake("A registration is deleted as it is read, before its edition is recorded")
            .during(calls!(ReleaseJob))
            .get(async |_, get| {
                let got = get.send().await?;
                if is_registration(&get.path) {
                    get.store.delete(&get.path).await?;
                }
                Ok(got)
            }),
        Bug::new("inbox-never-emptied", Rule::InboxDrains, Need::Uploads)
            .mistake("The release job leaves the registrations that it has settled")
            .during(calls!(ReleaseJob))
            .spares(is_registration),
        Bug::new("upload-note-stays", Rule::TidyCalls, Need::Uploads)
            .mistake("An upload that has finished leaves the note which says that it is under way")
            .during(calls!(Upload { .. }))
            .spares(|_| true),
        Bug::new("registration-ends-in-newline", Rule::ValidDocuments, Need::Uploads)
            .mistake("A registration gets a final newline, which the spec's bytes do not have")
            .put(async |_, mut put| {
                if is_registration(&put.path) {
                    put.bytes = [&put.bytes[..], b"\n"].concat().into();
                }
                put.send().await
            }),
        Bug::new("upload-copies-inherited", Rule::ExpungedGone, Need::Expunges)
            .mistake("An upload copies every listed file that is missing, inherited or not")
            .source("Amendment 31")
            .during(calls!(Register { .. } | Upload { .. }))
            .perform(copy_inherited),
        Bug::new("replica-copies-leaves", Rule::EmbargoInvisible, Need::Exports)
            .mistake("The replica is a filtered copy: a live product keeps its whole leaf")
            .source("Amendment 21")
            .during(calls!(Export))
            .commit(async |call, mut attempt| {
                if let Ok(source) = EmbargoReader::new(&call.sound_storage()).inventory().await {
                    for (product, leaf) in &mut attempt.next.products {
                        *leaf = source.version().products.get(product).unwrap_or(leaf).clone();
                    }
                }
                attempt.write().await
            }),
        Bug::new("replica-only-grows", Rule::ReplicaConverges, Need::Exports)
            .mistake("An export leaves the files of editions that are no longer live")
            .during(calls!(Export))
            .spares(|_| true),
    ]
}
