//! The root-and-leaf layout, as each write to the store leaves it.

use std::hash::BuildHasher;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::de::IgnoredAny;
use stocktake_faults::{Answer, Effect, Event, Handle, Verb};
use stocktake_spec::document::{Document, Leaf, Marker, Registration, Root, State};
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Sha256, Version};

use super::files::{manifest_of, note_of};
use super::history::{Call, CallId, History};
use super::paths::note_path;
use super::{Checked, validate};
use crate::catalog::{CATALOG, Sight};

/// What has been written in the layout so far.
#[derive(Default)]
pub struct Layout {
    pub(super) marker: Option<Marker>,
    leaves: FxHashMap<Sha256, Arc<Leaf>>,
    /// The hashes of every root that was ever stored, with its seq.
    pub(super) roots: Vec<(u64, Sha256)>,
    /// The hash of each path that was ever written.
    written: FxHashSet<u64>,
    /// Each `CURRENT` that was ever written.
    pub hints: Vec<Bytes>,
    /// The store has turned out not to offer conditional replacement.
    pub lacks_update: bool,
}

pub fn root_path(seq: u64) -> String {
    format!("inventory/{seq:012}.json")
}

/// The seq of the root at `path`.
pub fn seq_of(path: &str) -> Option<u64> {
    path.strip_prefix("inventory/")?
        .strip_suffix(".json")
        .filter(|digits| digits.len() == 12)?
        .parse()
        .ok()
}

fn hash_of_leaf(path: &str) -> Option<Sha256> {
    path.strip_prefix("inventory/leaves/")?.strip_suffix(".json")?.parse().ok()
}

fn decode<D: Document>(kind: &str, path: &str, bytes: &[u8]) -> Checked<D> {
    validate(kind, path, bytes)?;
    match D::decode(bytes) {
        Ok(document) => Ok(document),
        Err(error) => fail!(Rule::ValidDocuments, "{path} can be read", "{error}"),
    }
}

/// Like [`decode`], for a document that a reader may meet at any moment.
fn decode_whole<D: Document>(kind: &str, path: &str, bytes: &[u8]) -> Checked<D> {
    decode(kind, path, bytes).or_else(|flaw| {
        let (is_cut, length) =
            (serde_json::from_slice::<IgnoredAny>(bytes).is_err_and(|e| e.is_eof()), bytes.len());
        ensure!(
            !is_cut,
            Rule::AtomicPublish,
            "{path} is whole from the moment it exists",
            "it ends after {length} bytes"
        );
        Err(flaw)
    })
}

impl Layout {
    /// The marker's `first_seq`, if the layout is in sight.
    pub fn first_seq(&self) -> Option<u64> {
        self.marker.as_ref().map(|marker| marker.first_seq)
    }

    /// An edition that some stored leaf has as withdrawn.
    pub fn withdrawal_on_record(&self, world: &Handle) -> Option<EditionId> {
        world.inspect(CATALOG, |bucket| {
            let stored = bucket
                .starting_with("inventory/leaves/")
                .filter_map(|(path, _)| self.leaves.get(&hash_of_leaf(path)?));
            stored
                .flat_map(|leaf| &leaf.editions)
                .find(|e| e.state == State::Withdrawn)
                .map(|e| e.edition_id)
        })
    }

    fn was_written(&self, path: &str) -> bool {
        self.written.contains(&FxBuildHasher.hash_one(path))
    }

    /// Checks and remembers a new leaf.
    pub fn add_leaf(&mut self, path: &str, bytes: &[u8]) -> Checked {
        let leaf: Leaf = decode_whole("leaf", path, bytes)?;
        let (hash, product, rule) = (Sha256::of(bytes), &leaf.product_id, Rule::ValidDocuments);
        ensure!(
            hash_of_leaf(path) == Some(hash),
            rule,
            "a leaf is named by its hash",
            "one of {product} is not"
        );
        ensure!(
            leaf.encode() == bytes && leaf.editions.is_sorted_by_key(|entry| entry.edition_id),
            rule,
            "a leaf has the spacing and order of spec/documents.md",
            "one of {product} does not"
        );
        self.leaves.insert(hash, Arc::new(leaf));
        Ok(())
    }

    /// Checks and remembers a new root, and returns the version that it makes.
    pub fn add_root(&mut self, path: &str, bytes: &[u8]) -> Checked<(Version, Option<Sha256>)> {
        let root: Root = decode_whole("root", path, bytes)?;
        let (seq, rule) = (root.seq, Rule::ValidDocuments);
        ensure!(
            seq_of(path) == Some(seq),
            rule,
            "{path} holds the seq in its name",
            "it holds {seq}"
        );
        ensure!(
            root.retired.is_sorted_by_key(|t| (&t.product_id, t.edition_id)),
            rule,
            "the tombstones of v{seq} are sorted",
            "they are not"
        );
        let mut products = std::collections::BTreeMap::new();
        for (product, pointer) in root.products {
            let Some(leaf) = self.leaves.get(&pointer.leaf_sha256) else {
                fail!(
                    Rule::WriteOrder,
                    "the leaf of {product} is written before v{seq}, which names it",
                    "it is not there yet"
                );
            };
            ensure!(
                pointer.leaf.0 == pointer.leaf_sha256 && leaf.product_id == product,
                rule,
                "v{seq} names a leaf of {product} by its hash",
                "it names another"
            );
            products.insert(product, leaf.clone());
        }
        self.roots.push((seq, Sha256::of(bytes)));
        let Root {
            previous_inventory,
            restore_epoch,
            created_at,
            embargo,
            event,
            retired,
            extensions,
            ..
        } = root;
        let version = Version {
            seq,
            previous_inventory,
            restore_epoch,
            created_at,
            embargo,
            event,
            products,
            retired,
            extensions,
        };
        Ok((version, root.parent_sha256))
    }

    /// Allows for a root that the suite has damaged, which a later one may link to.
    pub fn add_damaged(&mut self, seq: u64, bytes: &[u8]) {
        self.roots.push((seq, Sha256::of(bytes)));
    }
}

impl History {
    pub(super) fn count_write(&mut self, id: CallId, event: &Event) {
        let path = event.path.as_ref();
        self.layout.lacks_update |=
            (event.verb, event.answer, event.fault) == (Verb::Update, Answer::Failed, None);
        if event.verb.is_write() && path.starts_with("inventory/") {
            self.calls[id].leaf_writes += u32::from(hash_of_leaf(path).is_some());
            self.calls[id].root_writes += u32::from(seq_of(path).is_some());
        }
    }

    pub(super) fn check_minimal(&self, call: &Call) -> Checked {
        let [at] = call.wrote[..] else { return Ok(()) };
        if self.sight < Sight::Layout
            || call.was_faulted
            || call.was_disturbed
            || super::versions::is_recovery(&call.operation)
        {
            return Ok(());
        }
        let changed =
            super::invariants::changed_leaves(&self.seen[at - 1].version, &self.seen[at].version)
                .count();
        self.raise(Rule::MinimalWrite);
        let (Call { actor, leaf_writes, root_writes, .. }, seq) = (call, self.seen[at].version.seq);
        ensure!(
            *leaf_writes as usize <= changed && *root_writes == 1,
            Rule::MinimalWrite,
            "v{seq} takes one root, and a leaf for each of the products that it changes: {changed}",
            "{actor} wrote leaves {leaf_writes} times and roots {root_writes}"
        );
        Ok(())
    }

    pub(super) fn on_layout_write(
        &mut self,
        id: CallId,
        event: &Event,
        effect: &Effect,
    ) -> Checked {
        let path = event.path.as_ref();
        let Some(bytes) = &effect.after else { return self.check_deletion(&self.calls[id], path) };
        self.layout.written.insert(FxBuildHasher.hash_one(path));
        if effect.before == effect.after {
            return Ok(());
        }
        let (seq, actor) = (seq_of(path), &self.calls[id].actor);
        if seq.is_some() || hash_of_leaf(path).is_some() {
            self.raise(Rule::AtomicPublish);
            self.raise(Rule::ValidDocuments);
            let is_damaged =
                seq.and_then(|seq| self.index_of(seq)).is_some_and(|at| self.seen[at].is_damaged);
            let rule = if is_damaged || self.impaired.later_major {
                Rule::BadHeadReported
            } else {
                Rule::AtomicPublish
            };
            ensure!(
                effect.before.is_none(),
                rule,
                "{path} never changes once it exists",
                "{actor} replaced it"
            );
            return match seq {
                Some(_) => self.on_root(id, event, bytes),
                None => self.layout.add_leaf(path, bytes),
            };
        }
        match path {
            "catalog.json" => self.on_marker(id, decode("catalog", path, bytes)?),
            "CURRENT" => self.on_hint(id, &decode("current", path, bytes)?, bytes),
            _ => self.check_note(path, bytes),
        }
    }

    fn on_root(&mut self, id: CallId, event: &Event, bytes: &[u8]) -> Checked {
        let (version, parent) = self.layout.add_root(event.path.as_ref(), bytes)?;
        let (seq, rule) = (version.seq, Rule::ContiguousRoots);
        let Some(Marker { first_seq, restore_epoch, .. }) = self.layout.marker else {
            fail!(Rule::WriteOrder, "catalog.json is written before any root", "v{seq} came first");
        };
        let starts_epoch = version.restore_epoch > self.head().restore_epoch;
        if starts_epoch {
            ensure!(
                (restore_epoch, first_seq) == (version.restore_epoch, seq),
                Rule::RestoreAbandons,
                "catalog.json names the new epoch and its first seq before v{seq} is written",
                "it does not"
            );
        }
        // A stalled writer's root below `first_seq` is no version, and nobody may take it for one.
        if seq < first_seq {
            return Ok(());
        }
        self.raise(rule);
        let newest = self.head().seq;
        if !starts_epoch {
            ensure!(
                version.restore_epoch == restore_epoch,
                Rule::RestoreAbandons,
                "nothing is written in an epoch that catalog.json has left",
                "v{seq} was"
            );
            ensure!(
                seq == newest + 1,
                rule,
                "the root after v{newest} has the next seq",
                "it is v{seq}"
            );
            ensure!(
                parent.is_none_or(|parent| self.layout.roots.contains(&(newest, parent))),
                rule,
                "the parent_sha256 of v{seq} is the hash of v{newest}",
                "it is not"
            );
        }
        let later_field = b"\"previous_root_sha256\"";
        ensure!(
            self.seen[self.newest()].by.is_some()
                || !bytes.windows(later_field.len()).any(|part| part == later_field),
            Rule::KeepsUnknown,
            "v{seq} drops the unknown top-level fields of v{newest}, which describe only that",
            "it repeats them"
        );
        self.on_version(version, id, Some(event.path.clone()))
    }

    fn on_marker(&mut self, id: CallId, marker: Marker) -> Checked {
        let (first_seq, epoch, catalog_id) =
            (marker.first_seq, marker.restore_epoch, marker.catalog_id);
        let Some(old) = self.layout.marker.replace(marker) else { return Ok(()) };
        ensure!(
            catalog_id == old.catalog_id,
            Rule::OneHistory,
            "the catalog keeps its id",
            "catalog.json was made anew"
        );
        ensure!(
            epoch >= old.restore_epoch,
            Rule::RestoreAbandons,
            "the epoch never goes back",
            "it did"
        );
        if epoch > old.restore_epoch || first_seq == old.first_seq {
            return Ok(());
        }
        let (before, head, rule) = (old.first_seq, self.head().seq, Rule::ContiguousRoots);
        ensure!(
            (before..=head).contains(&first_seq),
            rule,
            "first_seq stays between {before} and the head, {head}",
            "it is {first_seq}"
        );
        self.raise(Rule::WindowsKept);
        let replaced_at = self.index_of(first_seq).map(|at| self.seen[at].version.created_at);
        let allows = |version: &Version| {
            version.retention().is_some_and(|w| {
                head + 1 - first_seq >= w.keep_versions
                    && replaced_at <= Some(self.now().minus_seconds(w.inventory_seconds))
            })
        };
        ensure!(
            self.window(&self.calls[id]).any(allows),
            Rule::WindowsKept,
            "versions are kept for the Inventory window, and the newest whatever their age",
            "those below v{first_seq} were expired early"
        );
        Ok(())
    }

    /// Checks a manifest, journal or registration, and that what must come before it has.
    fn check_note(&self, path: &str, bytes: &[u8]) -> Checked {
        let (edition, kind) =
            match (manifest_of(path), note_of(path, "/journal"), note_of(path, "pending")) {
                (Some(edition), ..) => (edition, "manifest"),
                (_, Some(edition), _) => (edition, "journal"),
                (.., Some(edition)) => (edition, "pending"),
                _ => return Ok(()),
            };
        self.raise(Rule::ValidDocuments);
        validate(kind, path, bytes)?;
        let Some(known) = self.known(edition).filter(|_| kind != "journal") else { return Ok(()) };
        let rule = Rule::WriteOrder;
        self.raise(rule);
        if kind == "pending" {
            let is_exact = Registration::decode(bytes)
                .is_ok_and(|registration| registration.encode() == bytes);
            ensure!(
                is_exact,
                Rule::ValidDocuments,
                "a registration has the bytes of spec/documents.md",
                "that of {edition} does not"
            );
            ensure!(
                !known.paths.is_empty(),
                rule,
                "the manifest of {edition} is written before its registration",
                "it is not there yet"
            );
            return Ok(());
        }
        if let Some(file) = known.paths.iter().find(|file| !self.layout.was_written(file)) {
            fail!(
                rule,
                "the files of {edition} are written before its manifest",
                "{file} is not there yet"
            );
        }
        ensure!(
            known.sent.is_some() || self.layout.was_written(&note_path("journal", &known.name)),
            rule,
            "the journal of {edition} is written before its manifest",
            "it is not there yet"
        );
        Ok(())
    }

    fn check_deletion(&self, call: &Call, path: &str) -> Checked {
        let actor = &call.actor;
        ensure!(
            hash_of_leaf(path).is_none(),
            Rule::AtomicPublish,
            "a leaf is never deleted",
            "{actor} deleted one"
        );
        if let Some((seq, first_seq)) = seq_of(path).zip(self.layout.first_seq()) {
            self.raise(Rule::ContiguousRoots);
            ensure!(
                seq < first_seq,
                Rule::ContiguousRoots,
                "every root from first_seq, {first_seq}, is kept",
                "{actor} deleted v{seq}"
            );
        }
        let noted = note_of(path, "/journal")
            .or_else(|| note_of(path, "pending"))
            .and_then(|id| self.known(id));
        let Some(known) = noted.filter(|known| self.has_manifest(known)) else { return Ok(()) };
        self.raise(Rule::WriteOrder);
        let EditionRef { product, edition } = &known.name;
        ensure!(
            self.is_settled(&known.name)
                || self.tainted.contains(product)
                || matches!(call.operation, Operation::Discard { .. }),
            Rule::WriteOrder,
            "{path} stays until {edition} has an entry or a tombstone",
            "{actor} deleted it first"
        );
        Ok(())
    }
}
