//! What the checker remembers: calls, versions and editions.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use object_store::path::Path;
use stocktake_faults::{BucketId, Clock, Handle, ProcessId, TaskId};
use stocktake_spec::document::{Entry, Fields, Fingerprint, State};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::model::{Cause, Move, Newcomer, Table};
use stocktake_spec::operation::{Contents, EditionRef, Operation, SealedEdition};
use stocktake_spec::outcome::{Fate, Outcome};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Instant, Place, ProductId, Sha256, Version};

use super::layout::Layout;
use crate::catalog::{Part, Sight};

/// An index into [`History::calls`].
pub type CallId = usize;

/// One call of one actor.
pub struct Call {
    pub task: TaskId,
    pub actor: String,
    pub process: ProcessId,
    pub bucket: BucketId,
    pub clock: Clock,
    pub operation: Operation,
    /// Absent while it runs, and for good if its process died.
    pub outcome: Option<Outcome>,
    pub is_running: bool,
    /// Faults had stopped when it began.
    pub is_calm: bool,
    /// The true time, and the actor's, when it began.
    pub began_at: Instant,
    pub clock_began_at: Instant,
    /// The oldest call that its process was making when it began, which may be itself.
    pub oldest_of_process: CallId,
    /// The head when it began, as an index into [`History::seen`].
    pub first: usize,
    /// The newest version that it can have read before it acted on what it read.
    pub decided: usize,
    pub has_acted: bool,
    pub wrote: Vec<usize>,
    pub was_faulted: bool,
    /// Something else changed storage while it ran.
    pub was_disturbed: bool,
    /// What was wrong with the catalog at some time while it ran.
    pub met: Impairments,
    pub effects: u32,
    /// The seq in `CURRENT` when it last read that, if that was a version's.
    pub hint_read: Option<u64>,
    pub leaf_writes: u32,
    pub root_writes: u32,
}

/// Ways in which the catalog can be out of order through no fault of the backend.
#[derive(Debug, Clone, Copy, Default)]
pub struct Impairments {
    pub damaged_head: bool,
    pub later_major: bool,
    /// An invalid version lies above the head.
    pub forged_head: bool,
    pub bad_file: bool,
    /// A restore or rebuild has begun, and no new epoch has.
    pub restoring: bool,
    /// Versions were deleted, and no new epoch has begun.
    pub outage: bool,
    pub bad_hint: bool,
}

impl Impairments {
    pub fn add(&mut self, other: Self) {
        self.damaged_head |= other.damaged_head;
        self.later_major |= other.later_major;
        self.forged_head |= other.forged_head;
        self.bad_file |= other.bad_file;
        self.restoring |= other.restoring;
        self.outage |= other.outage;
        self.bad_hint |= other.bad_hint;
    }
}

/// One version, from the moment it appeared.
#[derive(Default)]
pub struct Seen {
    pub version: Arc<Version>,
    /// Absent for the empty catalog, and for a version that the suite wrote.
    pub by: Option<CallId>,
    /// The object whose arrival made it.
    pub path: Option<Path>,
    pub at_micros: i64,
    pub is_damaged: bool,
    pub is_deleted: bool,
    /// How many calls had begun when it was deleted.
    pub deleted_after: usize,
}

/// One edition that some call has made or named.
pub struct Known {
    pub name: EditionRef,
    pub previous: Option<EditionId>,
    /// Absent if it was resumed, and it is unclear which `begin` had made it.
    pub contents: Option<Contents>,
    /// Every file was in place before any seal began.
    pub is_complete: bool,
    /// A `begin` returned it.
    pub was_granted: bool,
    /// A seal, discard or expunge of it has begun.
    pub is_closing: bool,
    pub was_discarded: bool,
    /// The calls that seal it, or send it in.
    pub carriers: Vec<CallId>,
    /// Each call that wrote a journal for it, with the time in that journal.
    pub journals: Vec<(CallId, Instant)>,
    /// One of the carriers took effect.
    pub was_carried: bool,
    pub sent: Option<SealedEdition>,
    /// Its manifest, once that has been seen.
    pub manifest: Option<Manifest>,
    /// Where its manifest and its listed files are stored.
    pub paths: Vec<String>,
    pub first_entry: Option<Entry>,
    pub was_live: bool,
    /// Its journal was once damaged, so how its seal began may have been forgotten.
    pub lost_journal: bool,
    pub retired_at_micros: Option<i64>,
}

/// An id that no edition has. It is too new to pass for one whose tombstone has expired.
pub fn mistyped() -> EditionId {
    EditionId::new(Instant::default().plus_seconds(200 * 365 * 86_400), 0)
}

/// Something that a story may mention.
pub enum Moment {
    Began(CallId),
    Ended(CallId),
    Version(usize),
    /// Something that the suite did to the world.
    Aside(String),
}

/// Everything that has happened in one run.
pub struct History {
    pub world: Handle,
    pub sight: Sight,
    pub table: Arc<Table>,
    pub calls: Vec<Call>,
    pub running: Vec<CallId>,
    /// In order of appearance, starting with the empty catalog.
    pub seen: Vec<Seen>,
    pub editions: Vec<Known>,
    pub impaired: Impairments,
    pub damaged_file: Option<(EditionRef, Part)>,
    /// Products that a lost version had changed. What only that version knew cannot be asked of
    /// anyone (amendment 7).
    pub tainted: BTreeSet<ProductId>,
    /// The newest version that each process is known to have shown.
    pub shown: Vec<(ProcessId, usize)>,
    pub is_created: bool,
    pub layout: Layout,
    /// Each moment, with how many steps had been taken by then.
    pub moments: Vec<(usize, Moment)>,
    pub steps: usize,
    pub exercised: Vec<Cell<u64>>,
}

impl History {
    pub fn new(world: &Handle, sight: Sight, table: Arc<Table>) -> Self {
        Self {
            world: world.clone(),
            sight,
            table,
            calls: Vec::with_capacity(48),
            running: Vec::new(),
            seen: vec![Seen::default()],
            editions: Vec::new(),
            impaired: Impairments::default(),
            damaged_file: None,
            tainted: BTreeSet::new(),
            shown: Vec::new(),
            is_created: false,
            layout: Layout::default(),
            moments: Vec::with_capacity(128),
            steps: 0,
            exercised: vec![Cell::new(0); Rule::ALL.len()],
        }
    }

    /// Counts that a rule's premise arose.
    pub fn raise(&self, rule: Rule) {
        self.exercised[rule as usize].update(|count| count + 1);
    }

    pub fn note(&mut self, moment: Moment) {
        self.moments.push((self.steps, moment));
    }

    pub fn now(&self) -> Instant {
        Instant::from_micros(self.world.now_micros())
    }

    pub fn newest(&self) -> usize {
        self.seen.len() - 1
    }

    /// The newest version, even if it has since been damaged or deleted.
    pub fn head(&self) -> &Arc<Version> {
        &self.seen[self.newest()].version
    }

    /// The index of the stored version with this seq.
    pub fn index_of(&self, seq: u64) -> Option<usize> {
        self.seen.iter().rposition(|seen| seen.version.seq == seq && !seen.is_deleted)
    }

    /// The versions that have been the head since `call` began.
    pub fn window(&self, call: &Call) -> impl Iterator<Item = &Version> + Clone + use<'_> {
        self.seen[call.first..].iter().map(|seen| &*seen.version)
    }

    /// Those of them that it can have read before it acted.
    pub fn early_window(&self, call: &Call) -> impl Iterator<Item = &Version> + use<'_> {
        self.seen[call.first..=call.decided].iter().map(|seen| &*seen.version)
    }

    pub fn known(&self, edition: EditionId) -> Option<&Known> {
        self.editions.iter().find(|known| known.name.edition == edition)
    }

    pub fn known_mut(&mut self, edition: EditionId) -> Option<&mut Known> {
        self.editions.iter_mut().find(|known| known.name.edition == edition)
    }

    /// Changes what is wrong with the catalog, for every call that is running too.
    pub fn impair(&mut self, change: impl FnOnce(&mut Impairments)) {
        change(&mut self.impaired);
        for &id in &self.running {
            self.calls[id].met.add(self.impaired);
        }
    }

    /// Notes that storage was changed, by `by` or else by the suite.
    pub fn disturb(&mut self, by: Option<CallId>) {
        for &id in self.running.iter().filter(|id| Some(**id) != by) {
            self.calls[id].was_disturbed = true;
        }
    }

    /// Exempts the products that the version at `index` changed.
    pub fn taint(&mut self, index: usize) {
        let changes = self.seen[index - 1].version.changes_to(&self.seen[index].version);
        self.tainted.extend(changes.into_iter().map(|change| change.product));
    }

    /// The calls that carry `known` and have not been told that they failed to.
    pub fn standing<'a>(&'a self, known: &'a Known) -> impl Iterator<Item = &'a Call> + Clone {
        let calls = known.carriers.iter().map(|id| &self.calls[*id]);
        calls.filter(|call| match &call.outcome {
            Some(Outcome::Refused(_)) => false,
            Some(Outcome::Committed { members, .. }) => !(members.iter())
                .any(|m| m.edition == known.name.edition && matches!(m.fate, Fate::Refused(_))),
            _ => true,
        })
    }

    /// Whether `version` may have had, and lost, a tombstone for the edition.
    pub fn is_forgotten(version: &Version, name: &EditionRef) -> bool {
        version.place(&name.product, name.edition) == Place::Unrecorded
            && Some(name.edition) <= version.retired_through()
    }

    /// Whether the head has had its last word on recording an edition.
    pub fn is_settled(&self, name: &EditionRef) -> bool {
        Self::settles(self.head(), name)
    }

    pub fn settles(version: &Version, name: &EditionRef) -> bool {
        version.place(&name.product, name.edition) != Place::Unrecorded
            || Self::is_forgotten(version, name)
    }
}

impl Call {
    /// The earliest that its release clock can have read, since `Date` has whole seconds.
    pub fn earliest_now(&self) -> Instant {
        self.clock_began_at.min(self.began_at.minus_seconds(1))
    }

    /// The times that its clock, or the store's, can have shown up to `now`.
    pub fn plausible_times(&self, now: Instant) -> RangeInclusive<Instant> {
        let latest = Instant::from_micros(self.clock.now_micros()).max(now).plus_seconds(1);
        self.earliest_now().minus_seconds(1)..=latest
    }

    /// The release time that it gives to the editions that it carries.
    pub fn release_at(&self) -> Option<Instant> {
        match self.operation {
            Operation::Seal { release_at, .. }
            | Operation::Register { release_at, .. }
            | Operation::Upload { release_at, .. } => release_at,
            _ => None,
        }
    }
}

impl Known {
    pub fn new(name: EditionRef, previous: Option<EditionId>, contents: Option<Contents>) -> Self {
        Self {
            name,
            previous,
            contents,
            is_complete: false,
            was_granted: false,
            is_closing: false,
            was_discarded: false,
            carriers: Vec::new(),
            journals: Vec::new(),
            was_carried: false,
            sent: None,
            manifest: None,
            paths: Vec::new(),
            first_entry: None,
            was_live: false,
            lost_journal: false,
            retired_at_micros: None,
        }
    }

    /// The edition as it was asked for, whatever the backend then recorded.
    pub fn newcomer(&self) -> Option<Newcomer> {
        let contents = self.contents.as_ref()?;
        let artefacts = contents.artefacts.iter().map(|artefact| {
            let (fingerprint, partial_of) =
                (artefact.fingerprint.clone(), artefact.partial_of.clone());
            (artefact.urn.clone(), Fingerprint { fingerprint, partial_of, unknown: Fields::new() })
        });
        let entry = Entry {
            edition_id: self.name.edition,
            previous: self.previous,
            state: State::Embargoed,
            manifest_sha256: Sha256([0; 32]),
            schema_version: contents.schema_version.clone(),
            state_changed_at: Instant::default(),
            release_at: None,
            structure_source: None,
            artefacts: (!contents.artefacts.is_empty()).then(|| Arc::new(artefacts.collect())),
            unknown: Fields::new(),
        };
        let is_correction = contents.correction.is_some();
        Some(Newcomer { entry, kind: contents.kind, lifecycle: contents.lifecycle, is_correction })
    }

    /// The move that would take it to `to`.
    pub fn moving(&self, cause: Cause, to: Place, now: Instant) -> Move {
        let plain = Move::new(cause, &self.name.product, self.name.edition, to);
        Move { newcomer: self.newcomer(), now, ..plain }
    }
}
