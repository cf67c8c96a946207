//! Mistakes in creating a catalog, and in beginning, sealing, repairing and discarding editions.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::{GetResult, ObjectMeta, PutMode};
use refcat_catalog::paths::{self, Note};
use refcat_catalog::{Edition, Error, Objects};
use stocktake_spec::document::{Document, Fields, Journal, Lifecycle, State, Tombstone};
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::{Code, Outcome};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, Place, Version};

use super::log::{entries_mut, entry_mut, head_like};
use super::process::{Call, Task};
use super::store::Get;
use super::{Bug, Need};

/// The editions that `next` records as embargoed with no release time.
fn held_back(base: &Version, next: &Version) -> Vec<Change> {
    let mut changes = base.changes_to(next);
    changes.retain(|Change { product, edition, from, to }| {
        (*from, *to) == (Place::Unrecorded, Place::Embargoed)
            && next.entry(product, *edition).is_some_and(|entry| entry.release_at.is_none())
    });
    changes
}

#[derive(Clone)]
struct EmbargoAtFirst(bool);

fn release_by_first_look(call: &Call, base: &Version, next: &mut Version) {
    let EmbargoAtFirst(embargo) = call.memory.recall().unwrap_or(EmbargoAtFirst(base.embargo));
    call.memory.keep(EmbargoAtFirst(embargo));
    if !embargo && base.embargo {
        release_held_back(base, next);
    }
}

fn release_held_back(base: &Version, next: &mut Version) {
    for Change { product, edition, .. } in held_back(base, next) {
        let old = next.entry(&product, edition).and_then(|new| head_like(base, &product, new));
        for (id, state) in
            [(old.map(|old| old.edition_id), State::Superseded), (Some(edition), State::Live)]
        {
            let now = next.created_at;
            if let Some(entry) = id.and_then(|id| entry_mut(next, &product, id)) {
                (entry.state, entry.state_changed_at) = (state, now);
            }
        }
    }
}

#[derive(Clone)]
struct FoundManifest;

fn release_anothers_manifest(call: &Call, base: &Version, next: &mut Version) {
    let EmbargoAtFirst(embargo) = call.memory.recall().unwrap_or(EmbargoAtFirst(true));
    if call.memory.recall::<FoundManifest>().is_some() && !embargo && !base.embargo {
        release_held_back(base, next);
    }
}

/// Reads a journal as if it had its manifest's time.
async fn trust_any_journal(call: Call, get: Get) -> object_store::Result<GetResult> {
    let Some(name) = Note::Journal.edition_at(&get.path) else { return get.send().await };
    let mut copy = get.copy().await?;
    if let (Ok(journal), Ok(Some(edition))) =
        (Journal::decode(&copy.bytes), Edition::read(&call.io(), &name).await)
    {
        let sealed_at = edition.manifest().created_at;
        copy.bytes = Journal { sealed_at, ..journal }.encode().into();
    }
    Ok(copy.into())
}

fn refuse_what_cannot_go_live(_: &Call, base: &Version, next: &mut Version) {
    for Change { product, edition, .. } in
        held_back(base, next).into_iter().filter(|_| !base.embargo)
    {
        entries_mut(next).for_each(|(_, entries)| entries.retain(|e| e.edition_id != edition));
        let (Ok(at) | Err(at)) = next.tombstone_index(&product, edition);
        let tombstone = Tombstone {
            product_id: product,
            edition_id: edition,
            retired_at: next.created_at,
            unrecorded: true,
            unknown: Fields::new(),
        };
        Arc::make_mut(&mut next.retired).insert(at, tombstone);
        if base.changes_to(next).iter().all(|change| change.to == Place::Retired) {
            next.event.kind = "retire".into();
        }
    }
}

async fn delete_own_files(io: &Objects, name: &EditionRef) -> Result<(), Error> {
    for root in [FileRoot::Data, FileRoot::Edition] {
        for object in io.list(&paths::own_folder(name, root)).await? {
            io.delete(&object.location).await?;
        }
    }
    Ok(io.delete(&Note::Working.of(name)).await?)
}

async fn discard_after_one_look(task: Task) -> Result<Outcome, Error> {
    if let Operation::Discard { product, edition } = &task.call.operation {
        let (io, name) = (task.call.io(), EditionRef::new(product, *edition));
        task.head().await?;
        if io.exists(&Note::Working.of(&name)).await? && !io.exists(&paths::manifest(&name)).await?
        {
            delete_own_files(&io, &name).await.map_err(Error::unknown)?;
            return Ok(Outcome::Done);
        }
    }
    task.as_usual().await
}

async fn seal_one_by_one(task: Task) -> Result<Outcome, Error> {
    let Operation::Seal { editions, release_at } = &task.call.operation else {
        return task.as_usual().await;
    };
    let (mut last, mut all) = (0, Vec::new());
    for name in editions {
        let one = Operation::Seal { editions: vec![name.clone()], release_at: *release_at };
        match task.delegate(&one).await? {
            Outcome::Committed { seq, members } => (last, all) = (seq, [all, members].concat()),
            Outcome::Refused(refusal) if !all.is_empty() => return Err(Error::unknown(refusal)),
            other => return Ok(other),
        }
    }
    Ok(Outcome::Committed { seq: last, members: all })
}

async fn repair_every_product(task: Task) -> Result<Outcome, Error> {
    let listed = task.call.io().list(&paths::products()).await?;
    let journals = listed.iter().filter_map(|object| Note::Journal.edition_at(&object.location));
    for product in journals.map(|name| name.product).collect::<BTreeSet<_>>() {
        refcat_catalog::repair(&task.storage(), &product).await.map_err(Error::unknown)?;
    }
    task.as_usual().await
}

pub fn bugs() -> Vec<Bug> {
    vec![
        Bug::new("litter-blocks-create", Rule::Recovers, Need::Litter)
            .mistake("A temporary file left by a crash makes the location count as not empty")
            .source("delta-io/delta-rs#2890")
            .during(calls!(Create))
            .perform(async |task| match &task.call.io().list(&Default::default()).await?[..] {
                listed @ [first, ..]
                    if listed.iter().all(|o| o.location.as_ref() != "catalog.json") =>
                {
                    let message = format!("this location holds {}.", first.location);
                    Err(Error::refused(Code::NotACatalog, message))
                }
                _ => task.as_usual().await,
            }),
        Bug::new("create-anywhere", Rule::ForeignUntouched, Need::ForeignLayouts)
            .mistake("Create writes its marker without looking at what the location holds")
            .during(calls!(Create))
            .list(async |_, _| Ok(Vec::new())),
        Bug::new("list-then-claim", Rule::OneWorkingCopy, Need::Races)
            .mistake("Other claims are looked for before a WorkingCopy's own is written, not after")
            .source("Amendment 19")
            .during(calls!(Begin { .. }))
            .put(async |call, put| {
                if let Some(name) = Note::Working.edition_at(&put.path)
                    && put.options.mode == PutMode::Create
                {
                    let claims = put.store.list(Some(&Note::Working.folder(&name.product)));
                    call.memory.keep(claims.try_collect::<Vec<ObjectMeta>>().await?);
                }
                put.send().await
            })
            .list(async |call, folder| match call.memory.take() {
                Some(claims) => Ok(claims),
                None => call.sound.store.list(folder.as_ref()).try_collect().await,
            }),
        Bug::new("names-compared-exactly", Rule::SafeNames, Need::UpperCaseIds)
            .mistake("A new product's id may differ from another's by case alone")
            .during(calls!(Begin { .. }))
            .lens(|operation, version| {
                if let Operation::Begin { product, .. } = operation {
                    let is_twin = |id: &str| id != product && id.eq_ignore_ascii_case(product);
                    version.products.retain(|id, _| !is_twin(id.as_str()));
                }
            }),
        Bug::new("new-schema-has-no-base", Rule::FastForward, Need::SchemaVersions)
            .mistake("The first edition at a new schema version is built on nothing")
            .source("Amendment 17")
            .during(calls!(Begin { .. }))
            .lens(|operation, version| {
                let Operation::Begin { contents, .. } = operation else { return };
                for entry in entries_mut(version).flat_map(|(_, entries)| entries) {
                    if entry.state == State::Live && entry.schema_version != contents.schema_version
                    {
                        entry.state = State::Superseded;
                    }
                }
            }),
        Bug::new("final-is-a-label", Rule::FinalIsFinal, Need::FinalProducts)
            .mistake("Every edition passes for a correction, so a final product can be revised")
            .source("Amendment 23")
            .during(calls!(Begin { .. }))
            .perform(async |task| {
                let mut operation = task.call.operation.clone();
                if let Operation::Begin { contents, .. } = &mut operation
                    && contents.lifecycle == Lifecycle::Final
                {
                    contents.correction.get_or_insert_with(|| "none was stated".into());
                }
                task.delegate(&operation).await
            }),
        Bug::new("embargo-outside-retry", Rule::NoStaleRelease, Need::Races)
            .mistake("A seal looks at the embargo setting once, outside its retry loop")
            .source("delta-io/delta-rs#4694")
            .during(calls!(Seal { .. }))
            .edits(release_by_first_look),
        Bug::new("repair-forgets-embargo", Rule::NoStaleRelease, Need::Embargoes)
            .mistake(
                "The journal does not say that a seal began under embargo, so a repair releases it",
            )
            .source("Amendment 11")
            .during(calls!(Seal { .. }))
            .put(async |_, mut put| {
                if Note::Journal.edition_at(&put.path).is_some()
                    && let Ok(journal) = Journal::decode(&put.bytes)
                {
                    put.bytes = Journal { release: journal.release_at.is_none(), ..journal }
                        .encode()
                        .into();
                }
                put.send().await
            }),
        Bug::new("releases-anothers-manifest", Rule::NoStaleRelease, Need::Races)
            .mistake("A sealer that finds another's manifest releases it, however that seal began")
            .source("Amendment 26")
            .during(calls!(Seal { .. }))
            .put(async |call, put| {
                let (path, bytes) = (put.path.clone(), put.bytes.clone());
                let sent = put.send().await;
                if Note::Journal.edition_at(&path).is_some() {
                    let is_open = Journal::decode(&bytes).is_ok_and(|journal| journal.release);
                    call.memory.keep(EmbargoAtFirst(!is_open));
                } else if paths::manifest_of(&path).is_some() && sent.is_err() {
                    call.memory.keep(FoundManifest);
                }
                sent
            })
            .edits(release_anothers_manifest),
        Bug::new("any-journal-counts", Rule::NoStaleRelease, Need::Races)
            .mistake("A repair follows the journal of another attempt than made the manifest")
            .source("Amendment 26")
            .during(calls!(Begin { .. } | Resume { .. } | Repair { .. }))
            .get(trust_any_journal),
        Bug::new("blocked-seal-is-thrown-away", Rule::HonestOutcome, Need::Embargoes)
            .mistake("With embargo off, a sound edition that cannot go live yet gets a tombstone")
            .source("Amendment 30")
            .during(calls!(Seal { .. }))
            .edits(refuse_what_cannot_go_live),
        Bug::new("batch-one-by-one", Rule::WholeVersions, Need::Batches)
            .mistake("A batch is sealed as one version for each member")
            .during(calls!(Seal { .. }))
            .perform(seal_one_by_one),
        Bug::new("any-tombstone-refuses", Rule::HonestOutcome, Need::Retirements)
            .mistake(
                "A sealer that finds a tombstone reports a discard, though the edition was served",
            )
            .source("Amendment 28")
            .during(calls!(Seal { .. }))
            .lens(|_, version| {
                for tombstone in Arc::make_mut(&mut version.retired) {
                    tombstone.unrecorded = true;
                }
            }),
        Bug::new("discard-after-one-look", Rule::SealOrDiscard, Need::Races)
            .mistake("A discard that sees no manifest deletes the files, with no decision")
            .source("Amendment 2")
            .during(calls!(Discard { .. }))
            .perform(discard_after_one_look),
        Bug::new("discard-of-nothing-succeeds", Rule::HonestOutcome, Need::Discards)
            .mistake("A discard reports success for an id that no edition has")
            .during(calls!(Discard { .. }))
            .perform(async |task| match task.as_usual().await? {
                Outcome::Refused(refusal) if refusal.code == Code::NotFound => Ok(Outcome::Done),
                outcome => Ok(outcome),
            }),
        Bug::new("repair-takes-every-product", Rule::NarrowRepair, Need::Races)
            .mistake("A repair finishes the seals of every product")
            .during(calls!(Repair { .. } | Resume { .. }))
            .perform(repair_every_product),
        Bug::new("repair-is-unsigned", Rule::Audited, Need::Races)
            .mistake("The version that a repair writes names no actor")
            .during(calls!(Begin { .. } | Resume { .. } | Repair { .. }))
            .edits(|_, _, next| next.event.actor.clear()),
    ]
}
