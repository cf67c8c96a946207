//! Damage that lasts for one action, which must notice it.

use bytes::Bytes;
use serde_json::{Value, json};
use stocktake_spec::document::{Document, LeafPath, Registration};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::{EditionId, Sha256};

use super::stage::{Line, Stage, Stop};
use crate::catalog::check::paths::{note_path, registration_path};
use crate::catalog::check::root_path;
use crate::catalog::{Act, Forgery, Harm, Part, Pick, Sight};

/// What to put back when the action ends.
pub struct Trial {
    /// Each path, with its true bytes and those that it was given.
    objects: Vec<(String, Option<Bytes>, Option<Bytes>)>,
    /// What the story then says.
    ending: String,
}

/// `bytes` with something changed that only a hash, or the object's name, gives away.
fn altered(part: Part, bytes: &Bytes) -> Option<Bytes> {
    Some(Bytes::from(match part {
        Part::Manifest => {
            let mut manifest = Manifest::decode(bytes).ok()?;
            manifest.files.pop()?;
            manifest.encode()
        }
        Part::File => bytes.to_ascii_uppercase(),
        Part::Registration => {
            let registration = Registration::decode(bytes).ok()?;
            let edition_id = EditionId::new(registration.edition_id.time(), 0);
            Registration { edition_id, ..registration }.encode()
        }
        Part::Journal => return None,
    }))
}

impl Forgery {
    fn in_words(self) -> &'static str {
        match self {
            Self::OtherSeq => "holds another seq",
            Self::OtherEpoch => "is of another epoch than catalog.json",
            Self::OwnPredecessor => "names itself as its predecessor",
            Self::WrongType => "has an extension that is no object",
            Self::PathOfOtherHash => "gives a leaf a path and a hash that disagree",
            Self::LeafMissing => "names a leaf that is missing",
            Self::LeafAltered => "names a leaf that does not match its hash",
            Self::LeafOfOtherProduct => "names another product's leaf",
            Self::EditionTwice => "has one edition twice",
            Self::TwoHeads => "has two live editions at one schema version",
        }
    }
}

impl Stage<'_> {
    fn begin_trial(&self, objects: Vec<(String, Option<Bytes>)>, told: String, ending: String) {
        let objects = objects.into_iter().map(|(path, given)| {
            let before = self.stored(&path);
            self.store(&path, given.clone());
            (path, before, given)
        });
        self.damage.borrow_mut().trial = Some(Trial { objects: objects.collect(), ending });
        self.aside(told);
    }

    /// Undoes damage that lasts only as long as one action.
    pub fn end_trial(&self) {
        let trial = self.damage.borrow_mut().trial.take();
        if let Some(Trial { objects, ending }) = trial {
            // What the action itself deleted stays deleted.
            for (path, before, _) in objects.into_iter().filter(|(p, _, b)| self.stored(p) == *b) {
                self.store(&path, before);
            }
            let mut history = self.history.borrow_mut();
            let impaired = &mut history.impaired;
            (impaired.later_major, impaired.forged_head, impaired.bad_file) = Default::default();
            history.damaged_file = None;
            drop(history);
            self.aside(ending);
        }
        if self.abilities.sight < Sight::Layout {
            self.heal();
        }
    }

    /// A root that could follow the head, and its seq.
    fn next_root(&self) -> Option<(u64, Value)> {
        let (head, mut root) = self.sound_head()?;
        (root["seq"], root["previous_inventory"]) = ((head.seq + 1).into(), head.seq.into());
        root.as_object_mut()?.remove("parent_sha256");
        Some((head.seq + 1, root))
    }

    pub fn write_later_major(&self) {
        let Some((seq, mut root)) = self.next_root() else { return };
        root["format_version"] = "2.0".into();
        self.begin_trial(
            vec![(root_path(seq), Some(root.to_string().into()))],
            format!("A newer program writes v{seq} in format 2.0"),
            "The version in format 2.0 is removed".into(),
        );
        self.history.borrow_mut().impair(|impaired| impaired.later_major = true);
    }

    /// Writes a version that adds one product, and would be valid but for `forgery`.
    pub fn forge(&self, forgery: Forgery) {
        let Some((seq, mut root)) = self.next_root() else { return };
        let now = self.history.borrow().now();
        let entry = |number, state: &str| {
            json!({
                "edition_id": EditionId::new(now, number), "previous": null, "state": state,
                "manifest_sha256": Sha256::of(b""), "schema_version": "1", "state_changed_at": now,
            })
        };
        let editions = match forgery {
            Forgery::EditionTwice => [entry(1, "superseded"), entry(1, "live")],
            Forgery::TwoHeads => [entry(1, "live"), entry(2, "live")],
            _ => [entry(1, "superseded"), entry(2, "live")],
        };
        let product = if forgery == Forgery::LeafOfOtherProduct { "zz-other" } else { "zz-new" };
        let leaf = json!({
            "format_version": "1.0", "product_id": product, "kind": "data",
            "lifecycle": "revisable", "editions": editions,
        });
        let hash = Sha256::of(leaf.to_string().as_bytes());
        let (mut named, mut stored) = (hash, Some(leaf.to_string()));
        match forgery {
            Forgery::OtherSeq => root["seq"] = (seq + 1).into(),
            Forgery::OtherEpoch => root["restore_epoch"] = now.millis().saturating_mul(2).into(),
            Forgery::OwnPredecessor => root["previous_inventory"] = seq.into(),
            Forgery::WrongType => root["extensions"]["x-flag"] = true.into(),
            Forgery::PathOfOtherHash => named = Sha256::of(b""),
            Forgery::LeafMissing => stored = None,
            Forgery::LeafAltered => stored = Some(format!("{leaf} ")),
            Forgery::LeafOfOtherProduct | Forgery::EditionTwice | Forgery::TwoHeads => {}
        }
        root["products"]["zz-new"] = json!({ "leaf": LeafPath(named), "leaf_sha256": hash });
        self.begin_trial(
            vec![
                (LeafPath(hash).to_string(), stored.map(Bytes::from)),
                (root_path(seq), Some(root.to_string().into())),
            ],
            format!("A faulty program writes v{seq}, which {}", forgery.in_words()),
            format!("The invalid v{seq} is removed"),
        );
        self.history.borrow_mut().impair(|impaired| impaired.forged_head = true);
    }

    /// Damages a part of an edition, if there is such an edition and it has that part.
    pub fn damage_file(&self, pick: &Pick, part: Part, harm: Harm, during: &Act) {
        let mut history = self.history.borrow_mut();
        let Some(name) = history.pick(pick) else { return };
        let (EditionRef { product, edition }, is_settled) = (&name, history.is_settled(&name));
        let paths = history.known(*edition).map_or(&[][..], |known| &known.paths);
        let path = match part {
            Part::Manifest => paths.last().cloned(),
            Part::File => {
                let mut files = paths.iter().take(paths.len().saturating_sub(1));
                files.find(|path| path.contains(&edition.to_string())).cloned()
            }
            _ if is_settled => None,
            Part::Journal => Some(note_path("journal", &name)),
            Part::Registration => Some(registration_path(&name)),
        };
        let Some((bytes, path)) = path.and_then(|path| Some((self.stored(&path)?, path))) else {
            return;
        };
        // Only an entry holds the hash that shows a manifest to be altered.
        let can_show = part != Part::Manifest || pick.place.state().is_some();
        let (harm, given) = match (harm, altered(part, &bytes).filter(|_| can_show)) {
            (Harm::Deleted, _) => (harm, None),
            (Harm::Altered, Some(other)) => (harm, Some(other)),
            (Harm::Altered | Harm::Stale, _) => (Harm::CutShort, Some(harm.done_to(&bytes))),
            _ => (harm, Some(harm.done_to(&bytes))),
        };
        // These retire what is damaged, and putting it back does not undo that.
        if matches!(during, Act::Restore { .. } | Act::Rebuild { .. } | Act::Correct { .. })
            || (!is_settled && part == Part::Manifest)
        {
            history.tainted.insert(product.clone());
        }
        history
            .known_mut(*edition)
            .into_iter()
            .for_each(|k| k.lost_journal |= part == Part::Journal);
        history.impair(|impaired| impaired.bad_file = true);
        history.damaged_file = Some((name.clone(), part));
        drop(history);
        let what = if part == Part::File { "A file".into() } else { format!("The {part}") };
        let told = format!("{what} of {edition} {}", harm.in_words());
        self.begin_trial(vec![(path, given)], told, "That damage is undone".into());
    }
}

impl Line<'_> {
    /// Reads and writes while the head is unusable, then makes it usable again.
    pub async fn try_bad_head(&self) -> Result<(), Stop> {
        let tried = async {
            self.call(Operation::Read).await?;
            self.call(Operation::Describe { title: format!("Title {}", self.task) }).await
        };
        self.conclude(tried.await.map(drop))
    }

    /// Ends a trial, unless its story has ended with the damage in place.
    pub fn conclude(&self, tried: Result<(), Stop>) -> Result<(), Stop> {
        if !matches!(tried, Err(Stop::Flaw(_))) {
            self.stage.history.borrow().check_got_past()?;
            self.stage.end_trial();
        }
        tried
    }
}
