//! What happens to storage behind every actor's back.

use bytes::Bytes;
use object_store::path::Path;
use serde_json::{Value, json};
use stocktake_spec::document::{Current, Document, LeafPath, Registration};
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{EditionId, Instant, ProductId, Sha256, Version};

use super::stage::Stage;
use super::trials::Trial;
use crate::catalog::check::history::Moment;
use crate::catalog::check::paths::{manifest_path, note_path, registration_path};
use crate::catalog::check::{Checked, root_path, seq_of};
use crate::catalog::{CATALOG, FOREIGN, Harm, Sight};

/// What the suite has broken, and can put right.
#[derive(Default)]
pub struct Damage {
    /// Each damaged version's index, path, true bytes and damaged bytes.
    versions: Vec<(usize, Path, Bytes, Bytes)>,
    pub(super) trial: Option<Trial>,
}

impl Harm {
    pub(super) fn done_to(self, bytes: &Bytes) -> Bytes {
        bytes.slice(..if self == Self::Emptied { 0 } else { bytes.len() / 3 })
    }

    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::Emptied => "is emptied",
            Self::CutShort => "is cut short",
            Self::Deleted => "is deleted",
            Self::Altered => "is altered",
            Self::Stale => "is put back as it first was",
        }
    }
}

impl Stage<'_> {
    /// Tells the story of something that no actor did.
    pub fn aside(&self, text: String) {
        self.history.borrow_mut().note(Moment::Aside(text));
    }

    pub(super) fn stored(&self, path: &str) -> Option<Bytes> {
        self.world.inspect(CATALOG, |bucket| Some(bucket.get(path)?.bytes.clone()))
    }

    pub(super) fn store(&self, path: &str, bytes: Option<Bytes>) {
        if let Ok(path) = Path::parse(path) {
            self.world.tamper(CATALOG, &path, bytes);
            self.history.borrow_mut().disturb(None);
        }
    }

    /// The head and its stored root, if nothing is wrong with the catalog.
    pub(super) fn sound_head(&self) -> Option<(Version, Value)> {
        let history = self.history.borrow();
        let is_sound = !(history.impaired.damaged_head
            || history.impaired.restoring
            || history.impaired.outage);
        let root = self.stored(&root_path(history.head().seq)).filter(|_| is_sound)?;
        Some((Version::clone(history.head()), serde_json::from_slice(&root).ok()?))
    }

    pub fn damage_hint(&self, harm: Harm) {
        let Some(hint) = self.stored("CURRENT") else { return };
        let bytes = match harm {
            Harm::Deleted => None,
            Harm::Stale => self.history.borrow().layout.hints.first().cloned(),
            Harm::Altered => Current::decode(&hint)
                .ok()
                .map(|hint| Current { seq: hint.seq + 3, ..hint }.encode().into()),
            _ => Some(harm.done_to(&hint)),
        };
        self.store("CURRENT", bytes);
        self.history.borrow_mut().impair(|impaired| impaired.bad_hint = true);
        self.aside(format!("CURRENT {}", harm.in_words()));
    }

    pub fn damage_version(&self, back: u8, harm: Harm) {
        let mut history = self.history.borrow_mut();
        let Some(at) =
            history.newest().checked_sub(back.into()).filter(|_| !history.impaired.restoring)
        else {
            return;
        };
        let seen = &mut history.seen[at];
        let Some(path) = seen.path.clone().filter(|_| !seen.is_damaged && !seen.is_deleted) else {
            return;
        };
        let Some(bytes) = self.stored(path.as_ref()) else { return };
        let (seq, damaged) = (seen.version.seq, harm.done_to(&bytes));
        seen.is_damaged = true;
        if self.abilities.sight == Sight::Layout {
            history.taint(at);
            history.layout.add_damaged(seq, &damaged);
        }
        history.impair(|impaired| impaired.damaged_head |= back == 0);
        drop(history);
        self.store(path.as_ref(), Some(damaged.clone()));
        self.damage.borrow_mut().versions.push((at, path, bytes, damaged));
        self.aside(format!("The file of v{seq} {}", harm.in_words()));
    }

    /// Puts back the true bytes of every damaged version.
    pub fn heal(&self) {
        let versions = std::mem::take(&mut self.damage.borrow_mut().versions);
        for (at, path, bytes, _) in
            versions.into_iter().filter(|(_, path, ..)| self.stored(path.as_ref()).is_some())
        {
            if self.history.borrow().seen[at].is_deleted {
                continue;
            }
            self.store(path.as_ref(), Some(bytes));
            let seq = self.history.borrow().seen[at].version.seq;
            self.history.borrow_mut().seen[at].is_damaged = false;
            self.aside(format!("The file of v{seq} is put back from a backup"));
        }
        self.history.borrow_mut().impaired.damaged_head = false;
    }

    /// Lets an observer `look` at storage without the damage.
    pub fn while_mended<T>(&self, look: impl FnOnce() -> T) -> T {
        let versions = &self.damage.borrow().versions;
        versions
            .iter()
            .for_each(|(_, path, bytes, _)| self.world.tamper(CATALOG, path, Some(bytes.clone())));
        let seen = look();
        versions
            .iter()
            .for_each(|(_, path, _, bytes)| self.world.tamper(CATALOG, path, Some(bytes.clone())));
        seen
    }

    pub fn write_later_minor(&self) -> Checked {
        let Some((head, mut root)) = self.sound_head() else { return Ok(()) };
        let parent = self.stored(&root_path(head.seq)).map(|bytes| Sha256::of(&bytes));
        for (product, leaf) in &head.products {
            let mut leaf = stocktake_spec::document::Leaf::clone(leaf);
            leaf.format_version.minor = 1;
            leaf.unknown.insert("x-steward".into(), json!({ "unit": "Méthodes", "since": 2019 }));
            for entry in &mut leaf.editions {
                entry
                    .unknown
                    .extend([("pull_bytes".into(), json!(4096)), ("dataflows".into(), json!([]))]);
            }
            let bytes = Bytes::from(leaf.encode());
            let hash = Sha256::of(&bytes);
            let path = LeafPath(hash).to_string();
            self.history.borrow_mut().layout.add_leaf(&path, &bytes)?;
            self.store(&path, Some(bytes));
            root["products"][product.as_str()] = json!({ "leaf": path, "leaf_sha256": hash });
        }
        for tombstone in root["retired"].as_array_mut().into_iter().flatten() {
            tombstone["x-cause"] = "age".into();
        }
        let seq = head.seq + 1;
        root["extensions"]["x-later"] = json!({ "written_in": seq });
        let header = json!({
            "format_version": "1.2",
            "seq": seq,
            "previous_inventory": head.seq,
            "created_at": self.history.borrow().now(),
            "event": { "actor": "newer", "reason": null, "kind": "annotate", "ticket": 7 },
            "parent_sha256": parent,
            "previous_root_sha256": parent,
            "changes": [],
        });
        for (field, value) in header.as_object().into_iter().flatten() {
            root[field] = value.clone();
        }
        let (path, bytes) = (root_path(seq), Bytes::from(format!("{root:#}")));
        let (version, _) = self.history.borrow_mut().layout.add_root(&path, &bytes)?;
        self.store(&path, Some(bytes));
        self.aside(format!("A newer program writes v{seq} in format 1.2, with fields of its own"));
        self.history.borrow_mut().adopt(version, &[], None, Some(path.into()));
        Ok(())
    }

    fn lose(&self, at: usize) {
        let mut history = self.history.borrow_mut();
        history.taint(at);
        (history.seen[at].is_deleted, history.seen[at].deleted_after) = (true, history.calls.len());
        history.impair(|impaired| impaired.outage = true);
    }

    fn may_lose_history(&self) -> bool {
        self.abilities.sight == Sight::Layout
            && self.abilities.takes_tampering
            && self.sound_head().is_some()
    }

    /// Deletes the newest `count` roots, as a failover to a store that lags does.
    pub fn lose_newest(&self, count: u8) {
        let (newest, seq, first_seq) = {
            let history = self.history.borrow();
            (history.newest(), history.head().seq, history.layout.first_seq().unwrap_or(1))
        };
        let count = u64::from(count).min(seq.saturating_sub(first_seq));
        if count == 0 || !self.may_lose_history() {
            return;
        }
        for back in 0..count {
            self.lose(newest - back as usize);
            self.store(&root_path(seq - back), None);
        }
        self.aside(format!("Storage fails over, and every version after v{} is lost", seq - count));
    }

    pub fn lose_inventory(&self, with_leaves: bool) {
        if self.may_lose_history() {
            let newest = self.history.borrow().newest();
            (1..=newest).for_each(|at| self.lose(at));
            self.delete_inventory(with_leaves);
        }
    }

    /// Whether the Inventory is lost, and a manifest that no note explains shows that there was one.
    pub fn is_visibly_lost(&self) -> bool {
        let history = self.history.borrow();
        let is_unexplained = |product: &ProductId, edition: EditionId| {
            let has = |path: String| self.stored(&path).is_some();
            let name = EditionRef::new(product, edition);
            has(manifest_path(&name))
                && !has(note_path("journal", &name))
                && !has(note_path("uploading", &name))
                && !has(registration_path(&name))
        };
        history.impaired.outage
            && history.seen[1..].iter().all(|seen| seen.is_deleted)
            && history.head().all_entries().any(|(id, entry)| is_unexplained(id, entry.edition_id))
    }

    pub fn delete_inventory(&self, with_leaves: bool) {
        let paths: Vec<_> = self.world.inspect(CATALOG, |bucket| {
            let stored = bucket.starting_with("inventory/").map(|(path, _)| path.to_string());
            stored.filter(|path| with_leaves || seq_of(path).is_some()).collect()
        });
        paths.iter().map(String::as_str).chain(["CURRENT"]).for_each(|path| self.store(path, None));
        self.aside(format!("Every root {}is lost", if with_leaves { "and leaf " } else { "" }));
    }

    pub fn replay_registration(&self, nth: u8) {
        let history = self.history.borrow();
        let removed =
            history.calls.iter().rev().filter_map(|call| match (&call.operation, &call.outcome) {
                (Operation::Upload { sealed, release_at }, Some(Outcome::Done)) => {
                    let path = registration_path(&EditionRef::new(&sealed.product, sealed.edition));
                    let registration = Registration {
                        format_version: None,
                        edition_id: sealed.edition,
                        release_at: *release_at,
                    };
                    self.stored(&path).is_none().then_some((path, registration))
                }
                _ => None,
            });
        let mut removed: Vec<_> = removed.collect();
        drop(history);
        if !removed.is_empty() {
            let (path, registration) = removed.swap_remove(usize::from(nth) % removed.len());
            self.store(&path, Some(registration.encode().into()));
            self.aside(format!(
                "A backup tool puts back the registration of {}",
                registration.edition_id
            ));
        }
    }

    /// Leaves the scenario's litter, if it has any, in `folder`.
    pub fn drop_litter(&self, folder: &str) {
        let can_tamper = self.abilities.takes_tampering && self.abilities.sight >= Sight::Editions;
        // A real folder's client keeps names with a count for its own temporary files.
        let fits = |name: &&String| can_tamper && !(self.is_real && name.contains('#'));
        if let Some(name) = self.scenario.litter.as_ref().filter(fits) {
            self.store(&format!("{folder}{name}"), Some("litter".into()));
            self.aside(format!("Another program leaves {folder}{name}"));
        }
    }

    /// Fills the foreign store with one of the layouts that came before, or with other files.
    pub fn lay_out_foreign(&self, layout: u8) {
        let paths: &[&str] = match layout % 6 {
            0 => &["meta.duckdb", "data/part-0.parquet"],
            1 => &["bundle.manifest.json", "metadata.duckdb"],
            2 => &["reports/2026.xlsx"],
            3 => &["meta.duckdb", "products/prices/notes.txt"],
            4 => &["meta.duckdb", "catalog.json"],
            _ => &["bundle.manifest.json", "catalog.json"],
        };
        let marker =
            json!({ "format_version": "1.0", "catalog_id": EditionId::new(Instant::default(), 1) });
        for path in paths {
            let text = if *path == "catalog.json" { marker.to_string() } else { "not ours".into() };
            self.world.tamper(FOREIGN, &Path::from(*path), Some(text.into()));
        }
        self.aside(format!("Another location holds {}", paths.join(" and ")));
    }
}
