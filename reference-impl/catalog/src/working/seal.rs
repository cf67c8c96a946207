//! Turning WorkingCopies into editions.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use stocktake_spec::Instant;
use stocktake_spec::document::{Document, FormatVersion, Journal, State};
use stocktake_spec::manifest::{DATA_PATH, File, FileRoot, Manifest, ManifestExtensions, Tier};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};

use super::discard::{Decision, decide};
use super::repair::record;
use super::{Details, WorkingCopy};
use crate::edition::{digest, producer};
use crate::error::refusal;
use crate::paths::{self, Note};
use crate::rules::{Draft, Intent};
use crate::{Batch, Created, Edition, Error, ReadError, Result, Settled, Storage};

/// A publisher's own test of a WorkingCopy, which must pass before anything is sealed.
#[async_trait]
pub trait SealCheck: Send + Sync {
    /// Says what is wrong, if anything is.
    async fn check(&self, copy: &WorkingCopy) -> Result<(), String>;
}

/// How to seal.
#[derive(Clone, Default)]
pub struct SealOptions {
    /// Record the edition as embargoed until this time, even if embargo is off.
    pub release_at: Option<Instant>,
    pub checks: Vec<Arc<dyn SealCheck>>,
}

/// An edition that was sealed and recorded.
#[derive(Debug, Clone, PartialEq)]
pub struct Sealed {
    pub edition: EditionRef,
    /// A version that shows it.
    pub seq: u64,
    pub state: State,
    /// Why it is embargoed and not live.
    pub held_because: Option<String>,
}

impl WorkingCopy {
    /// Seals it and records it: live if embargo is off, and otherwise embargoed.
    ///
    /// After a refusal by a check, or for storage trouble, it can be resumed as it was.
    pub async fn seal(self, options: &SealOptions) -> Result<Sealed> {
        let storage = self.storage.clone();
        let Batch { seq, mut members } = Self::seal_all(&storage, vec![self], options).await?;
        let Settled { edition, state, held_because } = members.swap_remove(0);
        Ok(Sealed { edition, seq, state: state?, held_because })
    }

    /// Seals WorkingCopies of `storage` in one version. One that is refused does not stop the
    /// others. The members come back in the same order.
    pub async fn seal_all(
        storage: &Storage,
        copies: Vec<Self>,
        options: &SealOptions,
    ) -> Result<Batch> {
        let io = storage.objects();
        let mut products = HashSet::new();
        if let Some(twice) = copies.iter().find(|copy| !products.insert(&copy.name.product)) {
            let message = format!("the batch names {} twice. Name it once.", twice.name.product);
            return Err(Error::refused(Code::BadRequest, message));
        }
        let head = storage.refresh_to_write().await?;
        let (base, now) = (head.version(), storage.host().now());
        let release_at = options.release_at;
        let intent = Intent { release: !base.embargo && release_at.is_none(), release_at };

        // A refusal that is plain already costs nothing, and leaves the WorkingCopy as it was.
        let mut draft = Draft::new(head.snapshot.version.clone(), now);
        draft.index_names(copies.len());
        let mut early = Vec::with_capacity(copies.len());
        for copy in &copies {
            let is_recorded = base.entry(&copy.name.product, copy.name.edition).is_some();
            early.push(if is_recorded {
                Ok(false)
            } else {
                copy.check_on(&mut draft).map(|()| true)
            });
        }
        let preparing = copies.iter().zip(early).map(|(copy, early)| async move {
            match early? {
                true => copy.prepare(options, intent, now).await.map(Some),
                false => Ok::<_, Refusal>(None),
            }
        });
        let prepared = io.all(preparing).await;
        // Storage trouble must not split a batch that the rules would take whole.
        let mut refusals = prepared.iter().filter_map(|prepared| prepared.as_ref().err());
        if let Some(trouble) = refusals.find(|refusal| refusal.code == Code::Unavailable) {
            return Err(trouble.clone().into());
        }

        // From the first manifest on, a repair may finish this seal, so no failure is a refusal.
        let mut publishing = Vec::new();
        let mut refused = Vec::with_capacity(copies.len());
        for (copy, prepared) in copies.iter().zip(prepared) {
            refused.push(
                prepared.map(|manifest| publishing.push(copy.publish(manifest, intent))).err(),
            );
        }
        let sealed: Result<Vec<_>, _> = io.all(publishing).await.into_iter().collect();
        let sealed = sealed.map_err(Error::unknown)?;
        let batch = record(storage, head, &sealed).await.map_err(Error::unknown)?;
        let mut recorded = batch.members.into_iter();
        let members = copies.iter().zip(refused).filter_map(|(copy, refusal)| match refusal {
            Some(refusal) => Some(Settled::new(&copy.name, Err(refusal))),
            None => recorded.next(),
        });
        Ok(Batch { seq: batch.seq, members: members.collect() })
    }

    /// Everything before the manifest: checks, digests, the decision and the journal.
    async fn prepare(
        &self,
        options: &SealOptions,
        intent: Intent,
        now: Instant,
    ) -> Result<Manifest, Refusal> {
        let (io, EditionRef { product, edition }) = (self.storage.objects(), &self.name);
        for check in &options.checks {
            check.check(self).await.map_err(|flaw| {
                let message = format!("edition {edition} of {product} was not sealed: {flaw}");
                refusal(Code::CheckFailed, &[*edition], message)
            })?;
        }
        let files = self.files().await;
        // A discard that has won is the likelier cause of a file that vanished, so ask it first.
        if decide(io, &self.name, Decision::Seal).await? == Decision::Discard {
            let message = format!(
                "edition {edition} of {product} was discarded. Run `refcat discard` if it is still \
                 listed, then build a new one."
            );
            return Err(refusal(Code::Discarded, &[*edition], message));
        }
        let Details {
            artefacts,
            bindings,
            structure_source,
            content_fingerprint,
            producer_fields,
            ..
        } = self.plan.details.clone();
        let manifest = Manifest {
            format_version: FormatVersion::MANIFEST,
            product_id: product.clone(),
            edition_id: *edition,
            previous: self.plan.previous,
            created_at: now,
            producer: producer(),
            schema_version: self.plan.schema_version.clone(),
            data_path: DATA_PATH.into(),
            files: files?,
            bindings,
            artefacts,
            content_fingerprint,
            producer_fields,
            structure_source: structure_source.map(Arc::new),
            extensions: ManifestExtensions { statcat: self.traits() },
        };
        let journal = Journal {
            format_version: None,
            product_id: product.clone(),
            edition_id: *edition,
            previous: self.plan.previous,
            sealed_at: now,
            release: intent.release,
            release_at: intent.release_at,
        };
        io.put(&Note::Journal.of(&self.name), journal.encode().into()).await?;
        Ok(manifest)
    }

    /// The inherited files, whose digests are reused, and its own, which are hashed.
    async fn files(&self) -> Result<Vec<File>, ReadError> {
        let io = self.storage.objects();
        let folders = [FileRoot::Data, FileRoot::Edition].map(|root| (root, self.folder(root)));
        let listings = io.all(folders.iter().map(|(_, folder)| io.list(folder))).await;
        let mut own = Vec::new();
        for ((root, _), listing) in folders.iter().zip(listings) {
            let is_content = |path: &object_store::path::Path| {
                !path.filename().is_some_and(paths::is_litter) && paths::manifest_of(path).is_none()
            };
            own.extend(
                listing?.into_iter().map(|o| o.location).filter(is_content).map(|p| (*root, p)),
            );
        }
        let digests = io.few(own.iter().map(|(_, path)| digest(io, path))).await;
        let mut files = self.plan.inherited.clone();
        for ((root, location), digested) in own.iter().zip(digests) {
            let (size, digests) = digested?;
            // Both `products/<product>/data/` and `products/<product>/<edition>/` have three parts.
            let relative = location.as_ref().splitn(4, '/').last().unwrap_or_default();
            let path = relative.parse().map_err(|error| {
                refusal(Code::BadName, &[], format!("{error}. Rename {location} and seal again."))
            })?;
            let tier = match root {
                FileRoot::Data => Tier::Remote,
                FileRoot::Edition if relative.starts_with("search/") => Tier::Lazy,
                FileRoot::Edition => Tier::Required,
            };
            files.push(File { path, size, digests, root: *root, tier, carried_from: None });
        }
        files.sort_by(|a, b| (a.root, &a.path).cmp(&(b.root, &b.path)));
        Ok(files)
    }

    /// Writes the manifest. If another handle's is there, or the edition is recorded already,
    /// that one stands, and this seal cannot know that it may go live.
    async fn publish(
        &self,
        manifest: Option<Manifest>,
        intent: Intent,
    ) -> Result<(Edition, Intent), Refusal> {
        let (io, path) = (self.storage.objects(), paths::manifest(&self.name));
        let theirs = match manifest {
            Some(manifest) => {
                let bytes = Bytes::from(manifest.encode());
                match io.create(&path, bytes.clone()).await? {
                    Created::Ours(_) => return Ok((Edition::new(io, manifest, bytes), intent)),
                    Created::Theirs(theirs) => Edition::decode(io, &self.name, theirs)?,
                }
            }
            None => {
                let missing = || ReadError::invalid(&path, "it is missing");
                Edition::read(io, &self.name).await?.ok_or_else(missing)?
            }
        };
        Ok((theirs, Intent { release: false, ..intent }))
    }
}
