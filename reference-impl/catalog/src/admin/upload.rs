//! Copying in an edition that was sealed somewhere else.

use std::collections::HashSet;

use bytes::Bytes;
use stocktake_spec::document::{Document, Entry, Registration, State};
use stocktake_spec::manifest::{File, FileRoot};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{Instant, Version};

use super::CatalogAdmin;
use crate::error::refusal;
use crate::paths::Note;
use crate::rules::{Candidate, Draft};
use crate::{Created, Edition, Error, ReadError, Result};

fn other_time(name: &EditionRef, time: Option<Instant>) -> Refusal {
    let EditionRef { product, edition } = name;
    let time = time.map_or("no release time".into(), |time| format!("the release time {time}"));
    let message = format!(
        "edition {edition} of {product} is here already, with {time}. To change that, cancel or \
         discard it and send a new edition."
    );
    refusal(Code::AlreadyExists, &[*edition], message)
}

/// The edition's entry, if an earlier try of the same call has recorded it.
fn recorded_already<'a>(
    version: &'a Version,
    edition: &Edition,
    release_at: Option<Instant>,
) -> Result<Option<&'a Entry>, Refusal> {
    let name = edition.name();
    match version.entry(&name.product, name.edition) {
        Some(entry) if entry.manifest_sha256 != edition.manifest_sha256() => {
            Err(edition.name_taken(&crate::paths::manifest(name)))
        }
        Some(entry) if entry.state == State::Embargoed && entry.release_at != release_at => {
            Err(other_time(name, entry.release_at))
        }
        entry => Ok(entry),
    }
}

impl CatalogAdmin {
    /// Copies `source` in, and leaves a registration for the release job. This writes no
    /// version. If it is interrupted, calling it again copies only what is missing.
    pub async fn upload(&self, source: &Edition, release_at: Option<Instant>) -> Result<()> {
        let (io, name) = (self.storage.objects(), source.name());
        let release_at = release_at.map(Instant::rounded_up_to_millis);
        if !self.copy_in(source, release_at).await? {
            return Ok(());
        }
        let ours = Registration { format_version: None, edition_id: name.edition, release_at };
        let path = Note::Registration.of(name);
        let created = io.create(&path, ours.encode().into()).await.map_err(Error::unknown)?;
        let _ = io.delete(&Note::Uploading.of(name)).await;
        let Created::Theirs(theirs) = created else { return Ok(()) };
        match Registration::decode(&theirs).map_err(|e| ReadError::undecodable(&path, e))? {
            same if same.release_at == release_at => Ok(()),
            other => Err(other_time(name, other.release_at).into()),
        }
    }

    /// Copies `source` in and records it as embargoed. Returns a version that shows it, and its
    /// state there.
    pub async fn register(
        &self,
        source: &Edition,
        release_at: Option<Instant>,
    ) -> Result<(u64, State)> {
        self.copy_in(source, release_at).await?;
        let change = self.storage.change("seal", |draft| {
            if let Some(entry) = recorded_already(&draft.base, source, release_at)? {
                return Ok(entry.state);
            }
            draft.check_new(Candidate::of(source))?;
            draft.enter(source, State::Embargoed, release_at);
            Ok(State::Embargoed)
        });
        let (version, state) = change.await?;
        let _ = self.storage.objects().delete(&Note::Uploading.of(source.name())).await;
        Ok((version.seq, state))
    }

    /// Copies the files, checks each where it landed, and writes the manifest last. Returns false
    /// if the edition is recorded already.
    async fn copy_in(&self, source: &Edition, release_at: Option<Instant>) -> Result<bool> {
        let (io, name) = (self.storage.objects(), source.name());
        let head = self.storage.refresh_to_write().await?;
        if recorded_already(head.version(), source, release_at)?.is_some() {
            return Ok(false);
        }
        let now = self.storage.host().now();
        Draft::new(head.snapshot.version.clone(), now).check_new(Candidate::of(source))?;
        let base =
            source.manifest().previous.and_then(|id| head.version().entry(&name.product, id));
        let predecessor = match base {
            Some(base) => Some(Edition::recorded(io, &name.product, base).await?),
            None => None,
        };
        let identity = |file: &File| (file.path.clone(), file.digests.sha256);
        let inherited: HashSet<_> = (predecessor.iter().flat_map(|p| &p.manifest().files))
            .filter(|file| file.root == FileRoot::Data)
            .map(identity)
            .collect();
        // Inherited files are never copied again: that could bring back what was expunged.
        let own: Vec<_> = (source.manifest().files.iter())
            .filter(|file| file.root == FileRoot::Edition || !inherited.contains(&identity(file)))
            .collect();
        if let Some(file) =
            own.iter().find(|f| f.root == FileRoot::Data && f.carried_from.is_some())
        {
            let message = format!(
                "edition {} inherits {}, which its predecessor here does not list. Build it again \
                 from the live edition.",
                name.edition, file.path
            );
            return Err(refusal(Code::CheckFailed, &[name.edition], message).into());
        }
        io.put(&Note::Uploading.of(name), Bytes::from_static(b"{}\n")).await?;
        let copies = own.into_iter().map(|file| self.copy_verified(source, file));
        io.few(copies).await.into_iter().collect::<Result<(), _>>()?;
        source.copy_manifest(io).await?;
        Ok(true)
    }

    async fn copy_verified(&self, source: &Edition, file: &File) -> Result<(), Refusal> {
        let (io, path) = (self.storage.objects(), source.path_of(file));
        let was_there = io.exists(&path).await?;
        if !was_there {
            source.copy_file(file, io).await?;
        }
        match source.at(io).stream(file, drop).await {
            // A discard or a prune may have taken it since.
            Err(ReadError::Invalid { .. }) if !io.exists(&path).await? => {
                Err(ReadError::unreadable(&path, "it was deleted while being checked").into())
            }
            Err(ReadError::Invalid { .. }) if was_there => Err(source.name_taken(&path)),
            checked => Ok(checked?),
        }
    }
}
