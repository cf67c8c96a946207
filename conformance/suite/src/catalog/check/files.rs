//! Editions' files: there while an entry needs them, and gone when they should be.

use stocktake_faults::{Bucket, Effect};
use stocktake_spec::document::{Document, Journal, Root};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, EditionId, Place, Sha256, Version};

use super::Checked;
use super::history::{Call, CallId, History, Known};
use super::paths::{manifest_path, registration_path};
use crate::catalog::{CATALOG, REPLICA, Sight, stored_path};

/// The edition whose manifest is at `path`.
pub(super) fn manifest_of(path: &str) -> Option<EditionId> {
    path.strip_prefix("products/")?.strip_suffix("/manifest.json")?.split_once('/')?.1.parse().ok()
}

/// The edition that the note at `path` is about, if `path` is under a `folder` of such notes.
pub(super) fn note_of(path: &str, folder: &str) -> Option<EditionId> {
    let (above, name) = path.strip_suffix(".json")?.rsplit_once('/')?;
    let is_there =
        if folder == "pending" { above.starts_with("pending/") } else { above.ends_with(folder) };
    name.parse().ok().filter(|_| is_there)
}

impl History {
    pub(super) fn has_manifest(&self, known: &Known) -> bool {
        self.world.inspect(CATALOG, |bucket| bucket.get(&manifest_path(&known.name)).is_some())
    }

    /// Checks a change to an object in the catalog's store.
    pub(super) fn on_file(&mut self, id: CallId, path: &str, effect: &Effect) -> Checked {
        if !path.starts_with("products/") {
            return Ok(());
        }
        if effect.before.is_some() && effect.before != effect.after {
            self.check_unneeded(&self.calls[id], path, effect)?;
        }
        if effect.before.is_none() {
            self.check_not_brought_back(id, path)?;
        }
        if let Some((edition, bytes)) = note_of(path, "/journal").zip(effect.after.as_ref())
            && let (Some(known), Ok(journal)) = (self.known_mut(edition), Journal::decode(bytes))
        {
            known.journals.push((id, journal.sealed_at));
        }
        if let Some((edition, bytes)) = manifest_of(path).zip(effect.after.as_ref())
            && let (Some(known), Ok(manifest)) = (self.known_mut(edition), Manifest::decode(bytes))
        {
            let files = manifest
                .files
                .iter()
                .map(|file| stored_path(&known.name, file.root, file.path.as_str()));
            known.paths = files.chain([path.into()]).collect();
            known.manifest = Some(manifest);
        }
        Ok(())
    }

    /// An edition's own writer may have stalled, but no other has cause to write its files.
    fn check_not_brought_back(&self, id: CallId, path: &str) -> Checked {
        let call = &self.calls[id];
        let (Operation::Register { sealed, .. } | Operation::Upload { sealed, .. }) =
            &call.operation
        else {
            return Ok(());
        };
        let owner = path.split('/').skip_while(|part| *part != "data").nth(1);
        let Some(owner) = owner.and_then(|id| id.parse().ok()).filter(|id| *id != sealed.edition)
        else {
            return Ok(());
        };
        let expunged = |call: &Call| {
            matches!(&call.operation, Operation::Expunge { editions, .. } if editions.contains(&owner))
                && matches!(call.outcome, Some(Outcome::Committed { .. }))
        };
        let actor = &call.actor;
        ensure!(
            !self.calls.iter().any(expunged),
            Rule::ExpungedGone,
            "the files that {owner} added stay gone",
            "{actor} wrote {path} again"
        );
        Ok(())
    }

    fn check_unneeded(&self, call: &Call, path: &str, effect: &Effect) -> Checked {
        let (head, actor) = (self.head(), &call.actor);
        for known in
            self.editions.iter().filter(|known| known.paths.iter().any(|listed| listed == path))
        {
            let EditionRef { product, edition } = &known.name;
            if self.tainted.contains(product) {
                continue;
            }
            self.raise(Rule::BytesPresent);
            let (place, seq) = (head.place(product, *edition), head.seq);
            let change = if effect.after.is_some() { "replaced" } else { "deleted" };
            ensure!(
                place.state().is_none(),
                Rule::BytesPresent,
                "{edition} keeps its files, since it is {place} in v{seq}",
                "{actor} {change} {path}"
            );
            let has_waited = || {
                let manifest = manifest_path(&known.name);
                self.world.inspect(CATALOG, |bucket| {
                    bucket
                        .get(&manifest)
                        .is_some_and(|o| o.written_at_micros < call.began_at.micros())
                })
            };
            ensure!(
                !matches!(call.operation, Operation::Prune { .. })
                    || self.window(call).any(|version| Self::settles(version, &known.name))
                    || !has_waited(),
                Rule::BytesPresent,
                "{edition} keeps its files, since it may yet be recorded",
                "{actor} {change} {path}"
            );
            if let Some(tombstone) = head.tombstone(product, *edition)
                && matches!(call.operation, Operation::Prune { .. })
                && manifest_of(path) == Some(*edition)
                && known.first_entry.is_some()
            {
                self.raise(Rule::WindowsKept);
                let has_passed = |version: &Version| {
                    version.retention().is_some_and(|w| {
                        tombstone.retired_at <= self.now().minus_seconds(w.data_seconds)
                    })
                };
                ensure!(
                    self.window(call).any(has_passed),
                    Rule::WindowsKept,
                    "{edition} keeps its files until the data window has passed",
                    "{actor} deleted {path} before that"
                );
            }
        }
        Ok(())
    }

    /// Checks the files of each edition that `next` gives an entry or makes live.
    pub(super) fn check_new_entries(
        &self,
        next: &Version,
        changes: &[Change],
        call: &Call,
    ) -> Checked {
        if self.sight < Sight::Editions {
            return Ok(());
        }
        // These verify whatever they enter, so lost history is no excuse.
        let verifies = matches!(
            call.operation,
            Operation::Reinstate { .. } | Operation::Restore { .. } | Operation::Rebuild { .. }
        );
        let is_correction = matches!(call.operation, Operation::Correct { .. });
        for Change { product, edition, from, .. } in changes {
            let Some(entry) = next.entry(product, *edition).filter(|_| from.state().is_none())
            else {
                continue;
            };
            if self.tainted.contains(product) && !verifies {
                continue;
            }
            self.raise(Rule::BytesPresent);
            let (name, seq, state) = (EditionRef::new(product, *edition), next.seq, entry.state);
            let flaw = self.world.inspect(CATALOG, |bucket| {
                self.flaw_in_files(bucket, &name, entry.manifest_sha256)
            });
            if let Some(flaw) = flaw {
                fail!(
                    Rule::BytesPresent,
                    "{edition} has its files, since v{seq} makes it {state}",
                    "{flaw}"
                );
            }
            if let Some(known) = self.known(*edition).filter(|_| !verifies && !is_correction) {
                self.check_sealed(known)?;
            }
        }
        Ok(())
    }

    pub(super) fn flaw_in_files(
        &self,
        bucket: &Bucket,
        name: &EditionRef,
        manifest_sha256: Sha256,
    ) -> Option<String> {
        let flaw_in = |path: String, hash: Sha256| match bucket.get(&path) {
            None => Some(format!("{path} is missing")),
            Some(object) => (Sha256::of(&object.bytes) != hash)
                .then(|| format!("{path} does not match its digest")),
        };
        flaw_in(manifest_path(name), manifest_sha256).or_else(|| {
            let mut files = self.known(name.edition)?.manifest.as_ref()?.files.iter();
            files.find_map(|file| {
                flaw_in(stored_path(name, file.root, file.path.as_str()), file.digests.sha256)
            })
        })
    }

    /// Checks that a release job has not passed over an upload that rivals what it releases.
    pub(super) fn check_inbox(&self, next: &Version, changes: &[Change], call: &Call) -> Checked {
        if call.operation != Operation::ReleaseJob || self.sight < Sight::Editions {
            return Ok(());
        }
        for Change { product, edition, .. } in changes.iter().filter(|c| c.to == Place::Live) {
            let Some(entry) = next.entry(product, *edition) else { continue };
            let is_rival = |known: &&Known| {
                let path = registration_path(&known.name);
                let sent_at =
                    self.world.inspect(CATALOG, |b| Some(b.get(&path)?.written_at_micros));
                known.name.product == *product
                    && sent_at.is_some_and(|at| at < call.began_at.micros())
                    && !self.is_settled(&known.name)
                    && known.previous == entry.previous
                    && known
                        .contents
                        .as_ref()
                        .is_some_and(|c| c.schema_version == entry.schema_version)
            };
            if let Some(rival) = self.editions.iter().find(is_rival).map(|k| k.name.edition) {
                let seq = next.seq;
                fail!(
                    Rule::NoSiblingRelease,
                    "{edition} is held back, since {rival} is in the inbox and has the same base",
                    "v{seq} has it live"
                );
            }
        }
        Ok(())
    }

    /// Checks that nothing which `editions` had added by `micros` is left. What a stalled writer
    /// puts there afterwards is for the next prune.
    pub(super) fn check_expunged(&self, editions: &[EditionId], micros: i64) -> Checked {
        for known in editions
            .iter()
            .filter_map(|id| self.known(*id))
            .filter(|_| self.sight >= Sight::Editions)
        {
            self.raise(Rule::ExpungedGone);
            let (edition, folder) =
                (known.name.edition, format!("products/{}/", known.name.product));
            let texts = || {
                known
                    .contents
                    .iter()
                    .flat_map(|contents| &contents.files)
                    .map(|file| file.text.as_bytes())
            };
            let left = self.world.inspect(CATALOG, |bucket| {
                let mut old = bucket
                    .starting_with(&folder)
                    .filter(|(_, object)| object.written_at_micros < micros);
                old.find(|(_, object)| texts().any(|text| *text == object.bytes))
                    .map(|(path, _)| path.to_string())
            });
            if let Some(path) = left.filter(|_| !self.tainted.contains(&known.name.product)) {
                fail!(
                    Rule::ExpungedGone,
                    "the files that {edition} added are gone",
                    "{path} can still be read"
                );
            }
        }
        Ok(())
    }

    /// Checks that no settled edition still has a note under `prefix`, in a `folder` of that name.
    pub fn check_tidied(&self, prefix: &str, folder: &str) -> Checked {
        let is_settled = |path: &&str| {
            note_of(path, folder)
                .and_then(|id| self.known(id))
                .is_some_and(|k| self.is_settled(&k.name))
        };
        let left = self.world.inspect(CATALOG, |bucket| {
            bucket.starting_with(prefix).map(|(path, _)| path).find(is_settled).map(String::from)
        });
        match left.filter(|_| self.sight >= Sight::Editions) {
            Some(path) => fail!(
                Rule::InboxDrains,
                "the notes of settled editions are removed",
                "{path} is still there"
            ),
            None => Ok(()),
        }
    }

    /// Checks that the replica has the description, and no file that the live view does not need.
    pub fn check_replica_files(&self) -> Checked {
        let root = self.world.inspect(REPLICA, |bucket| {
            let (_, newest) = bucket.starting_with("inventory/0").last()?;
            Root::decode(&newest.bytes).ok().filter(|_| self.sight == Sight::Layout)
        });
        ensure!(
            root.is_none_or(|root| {
                root.extensions.get("statcat").and_then(|section| section.get("description"))
                    == self.head().extension("statcat", "description")
            }),
            Rule::ReplicaConverges,
            "the replica has the catalog's description",
            "it does not"
        );
        let live = self
            .editions
            .iter()
            .filter(|k| self.head().place(&k.name.product, k.name.edition) == Place::Live);
        let is_needed =
            |path: &str| live.clone().any(|known| known.paths.iter().any(|listed| listed == path));
        let extra = self.world.inspect(REPLICA, |bucket| {
            bucket
                .starting_with("products/")
                .map(|(path, _)| path)
                .find(|path| !is_needed(path))
                .map(String::from)
        });
        match extra.filter(|_| self.sight >= Sight::Editions) {
            Some(path) => fail!(
                Rule::ReplicaConverges,
                "the replica holds only live editions' files",
                "it still has {path}"
            ),
            None => Ok(()),
        }
    }
}
