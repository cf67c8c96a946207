//! Recording sealed editions, for their own sealer or for one that died.

use std::sync::Arc;

use stocktake_spec::ProductId;
use stocktake_spec::document::Journal;
use stocktake_spec::operation::EditionRef;

use crate::paths::Note;
use crate::rules::{Intent, is_forgotten, is_settled};
use crate::storage::Head;
use crate::{Batch, Edition, Error, Objects, ReadError, Result, Storage};

/// Finishes the interrupted seals of `product`, and touches no edition without a journal.
pub async fn repair(storage: &Storage, product: &ProductId) -> Result<Batch> {
    let head = storage.refresh_to_write().await?;
    Ok(finish_seals(storage, head, product).await?.1)
}

/// Returns the head as it is afterwards, and the editions that were settled.
pub(super) async fn finish_seals(
    storage: &Storage,
    head: Arc<Head>,
    product: &ProductId,
) -> Result<(Arc<Head>, Batch)> {
    let io = storage.objects();
    let mut sealed = Vec::new();
    for object in io.list(&Note::Journal.folder(product)).await? {
        let Some(name) = Note::Journal.edition_at(&object.location) else { continue };
        if is_settled(head.version(), &name) {
            tidy(io, &name).await;
            continue;
        }
        // Without a manifest the seal may be under way, or can be resumed.
        let Some(edition) = Edition::read(io, &name).await? else { continue };
        let journal = match io.document::<Journal>(&object.location).await {
            Ok(None) => continue,
            Err(ReadError::Invalid { .. }) => None,
            read => read?,
        };
        // A journal from an earlier try says nothing about the seal that wrote this manifest.
        let journal = journal.filter(|journal| journal.sealed_at == edition.manifest().created_at);
        let intent =
            journal.map(|Journal { release, release_at, .. }| Intent { release, release_at });
        sealed.push((edition, intent.unwrap_or_default()));
    }
    let mut batch = Batch { seq: head.version().seq, members: Vec::new() };
    // One at a time, since a later one may be built on an earlier one.
    let mut head = head;
    for one in sealed.chunks(1) {
        let is_begun = !batch.members.is_empty();
        let recorded = record(storage, head.clone(), one).await;
        let recorded =
            recorded.map_err(|error| if is_begun { Error::unknown(error) } else { error })?;
        batch.seq = recorded.seq;
        batch.members.extend(recorded.members);
        head = storage.held().unwrap_or(head);
    }
    Ok((head, batch))
}

/// Records editions whose manifests and journals exist, then removes their notes.
pub(super) async fn record(
    storage: &Storage,
    head: Arc<Head>,
    sealed: &[(Edition, Intent)],
) -> Result<Batch> {
    let mut transaction = storage.transaction().starting_at(head);
    let (version, members) = loop {
        let mut draft = transaction.begin().await?;
        let members = draft.seal(sealed);
        let is_new = |name: &EditionRef| draft.base.entry(&name.product, name.edition).is_none();
        let records_any = members.iter().any(|m| m.state.is_ok() && is_new(&m.edition));
        let kind = if records_any { "seal" } else { "retire" };
        if let Some(version) = transaction.commit(draft, kind).await? {
            break (version, members);
        }
    };
    let io = storage.objects();
    io.all(sealed.iter().map(|(edition, _)| tidy(io, edition.name()))).await;
    for EditionRef { product, edition } in sealed.iter().map(|(edition, _)| edition.name()) {
        let was_recorded = version.tombstone(product, *edition).is_some_and(|t| !t.unrecorded);
        if was_recorded || is_forgotten(&version, &EditionRef::new(product, *edition)) {
            return Err(Error::unclear(format!(
                "edition {edition} of {product} is retired or past the tombstone window, and a \
                 repair may have recorded it before that."
            )));
        }
    }
    Ok(Batch { seq: version.seq, members })
}

/// The journal goes last, so that the next repair tidies whatever this leaves.
async fn tidy(io: &Objects, name: &EditionRef) {
    if io.delete(&Note::Working.of(name)).await.is_ok() {
        let _ = io.delete(&Note::Journal.of(name)).await;
    }
}
