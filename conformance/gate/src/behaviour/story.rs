//! A small catalog that the model moves through, and the words for each step.

use std::sync::Arc;

use stocktake_spec::document::{Entry, Fingerprint, Kind, Lifecycle, State};
use stocktake_spec::model::{Cause, Guard, Move, Newcomer, head};
use stocktake_spec::{EditionId, Instant, Place, ProductId, SchemaVersion, Sha256, Version};

const NAMES: [&str; 3] = ["A", "B", "C"];
const WINDOW_SECONDS: i64 = 86_400;

/// A step's one departure from the circumstances that every guard allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Twist {
    None,
    UnsafeName,
    OtherLifecycle,
    OffHead,
    EmbargoOn,
    Structure,
    NotDue,
    Early,
    Late,
    OtherHead,
}

impl Twist {
    /// What may make `guard` refuse, beyond the order of the steps.
    pub fn against(guard: Guard) -> Self {
        match guard {
            Guard::IdIsFresh | Guard::NoSibling | Guard::HasSibling => Self::None,
            Guard::NameIsSafe => Self::UnsafeName,
            Guard::SameTraits | Guard::SuccessorAllowed => Self::OtherLifecycle,
            Guard::BuiltOnHead => Self::OffHead,
            Guard::EmbargoOff => Self::EmbargoOn,
            Guard::StructuresLive => Self::Structure,
            Guard::Due => Self::NotDue,
            Guard::YoungEnough => Self::Late,
            Guard::LiveAsExpected => Self::OtherHead,
            Guard::SupersededWindowPassed | Guard::TombstoneWindowPassed => Self::Early,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::None => "",
            Self::UnsafeName => ", in a product named \"nul\"",
            Self::OtherLifecycle => ", with a manifest of the other lifecycle",
            Self::OffHead => ", not built on the head",
            Self::EmbargoOn => ", begun with embargo on",
            Self::Structure => ", in a structure product whose code list the data does not match",
            Self::NotDue => ", with no release time",
            Self::Early => ", before the retention windows pass",
            Self::Late => ", after the retention windows pass",
            Self::OtherHead => ", expecting some other head",
        }
    }
}

#[derive(Clone)]
pub struct Story {
    pub version: Version,
    editions: Vec<(ProductId, EditionId)>,
    now: Instant,
    pub lines: Vec<String>,
}

/// A move, with what is needed to tell it.
pub struct Step {
    pub wanted: Move,
    edition: usize,
    twist: Twist,
}

impl Story {
    pub fn empty() -> Self {
        let mut version = Version::default();
        let windows = serde_json::json!({
            "backup_seconds": 0, "data_seconds": 0, "superseded_seconds": WINDOW_SECONDS,
            "tombstone_seconds": WINDOW_SECONDS, "inventory_seconds": 0, "poll_seconds": 0,
            "keep_versions": 0,
        });
        version.set_extension("retention", "windows", windows);
        let now = Instant::default().plus_seconds(WINDOW_SECONDS * 10);
        Self { version, editions: Vec::new(), now, lines: Vec::new() }
    }

    /// The editions that a step may be about: those so far, and a new one.
    pub fn choices(&self) -> std::ops::Range<usize> {
        0..NAMES.len().min(self.editions.len() + 1)
    }

    pub fn place(&self, edition: usize) -> Place {
        let known = self.editions.get(edition);
        known.map_or(Place::Unrecorded, |(product, id)| self.version.place(product, *id))
    }

    /// Equal for two stories whose futures are the same, leaving aside the time that has passed.
    pub fn key(&self) -> impl std::hash::Hash + Eq + use<> {
        let index = |id| self.editions.iter().position(|known| Some(known.1) == id);
        let facts = |(at, (product, id)): (usize, &(ProductId, EditionId))| {
            let entry = self.version.entry(product, *id);
            let entry = entry.map(|it| (index(it.previous), it.release_at.is_some()));
            let lifecycle = self.version.products.get(product).map(|leaf| leaf.lifecycle);
            (product.clone(), self.place(at), entry, lifecycle)
        };
        let editions: Vec<_> = self.editions.iter().enumerate().map(facts).collect();
        (editions, index(self.version.retired_through()))
    }

    pub fn step(&self, cause: Cause, edition: usize, to: Place, twist: Twist) -> Option<Step> {
        let name = match twist {
            Twist::UnsafeName => "nul",
            Twist::Structure => "codes",
            _ => "prices",
        };
        let (product, id) = match self.editions.get(edition) {
            Some(_) if name != "prices" => return None,
            Some(known) => known.clone(),
            None => (name.parse().ok()?, EditionId::new(self.now, edition as u128)),
        };
        let waits = twist == Twist::Late || (cause == Cause::Prune && twist != Twist::Early);
        let now = self.now.plus_seconds(if waits { WINDOW_SECONDS * 2 } else { 0 });
        let schema_version = SchemaVersion::default();
        let head = head(&self.version, &product, &schema_version).map(|head| head.edition_id);
        let stranger = EditionId::new(Instant::default(), 0);
        let lifecycle = self.version.products.get(&product).map(|leaf| leaf.lifecycle);
        let is_final = (lifecycle == Some(Lifecycle::Final)) != (twist == Twist::OtherLifecycle);
        let kind = if product.as_str() == "codes" { Kind::Structure } else { Kind::Data };
        let code_list = Fingerprint { fingerprint: kind.to_string(), ..Fingerprint::default() };
        let entry = Entry {
            edition_id: id,
            previous: if twist == Twist::OffHead { head.xor(Some(stranger)) } else { head },
            state: State::Embargoed,
            manifest_sha256: Sha256([0; 32]),
            schema_version,
            state_changed_at: now,
            release_at: (twist != Twist::NotDue).then_some(now),
            structure_source: None,
            artefacts: Some(Arc::new([("codes".into(), code_list)].into())),
            unknown: Default::default(),
        };
        let lifecycle = if is_final { Lifecycle::Final } else { Lifecycle::Revisable };
        let wanted = Move {
            newcomer: Some(Newcomer { entry, kind, lifecycle, is_correction: false }),
            began_open: twist != Twist::EmbargoOn,
            if_live: if twist == Twist::OtherHead { Some(stranger) } else { head },
            now,
            ..Move::new(cause, &product, id, to)
        };
        Some(Step { wanted, edition, twist })
    }

    /// The story once `step` has led to `version`.
    pub fn then(&self, step: &Step, version: Version) -> Self {
        let Step { wanted, edition, twist } = step;
        let mut next = Self { version, now: wanted.now, ..self.clone() };
        if *edition == self.editions.len() {
            next.editions.push((wanted.product.clone(), wanted.edition));
        }
        let how = match twist {
            Twist::None if wanted.now > self.now => Twist::Late.words(),
            Twist::OtherLifecycle if !self.version.products.contains_key(&wanted.product) => {
                ", in a final product"
            }
            _ => twist.words(),
        };
        let moved = next.choices().filter(|at| at == edition || self.place(*at) != next.place(*at));
        let moved =
            moved.map(|at| format!("{} {} → {}", NAMES[at], self.place(at), next.place(at)));
        let moved = moved.collect::<Vec<_>>().join(", ");
        next.lines.push(format!("{} {}{how}: {moved}", wanted.cause, NAMES[*edition]));
        next
    }
}
