//! What a scenario is made of. Traces store these types, so a field is never renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stocktake_faults::{ClockFault, Quirks, TaskId};
use stocktake_spec::operation::Profile;
use stocktake_spec::{Place, Retention};

use super::{Abilities, Sight};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Operations, and the world that they run in. Once they have ended, the suite checks that the
/// catalog still works.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    /// For the actors' ids and jitter.
    pub seed: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quirks: Quirks,
    /// The actors whose clocks are wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clocks: BTreeMap<String, ClockFault>,
    /// The name of some litter, which lies in the new location and in each WorkingCopy's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub litter: Option<String>,
    /// They start in this order, and may overlap.
    pub actions: Vec<Action>,
}

/// One operation of one actor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// Below 1000. The suite's own calls have the tasks from there up.
    pub task: TaskId,
    pub actor: String,
    /// The actor starts a new process for it, which has read nothing yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cold: bool,
    /// It starts only when everything before it has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: bool,
    /// Time that passes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pause_seconds: u32,
    #[serde(flatten)]
    pub act: Act,
}

/// An edition to build.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// It may be an invalid id.
    pub product: String,
    /// It is at schema version 2, not 1.
    #[serde(skip_serializing_if = "is_default")]
    pub new_schema: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_structure: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_final: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_correction: bool,
    /// It keeps its predecessor's pool files.
    #[serde(skip_serializing_if = "is_default")]
    pub inherits: bool,
    /// Its files' names hold spaces, accents and signs that URLs escape.
    #[serde(skip_serializing_if = "is_default")]
    pub awkward_names: bool,
    /// Its pool file is large enough for a client to move it in pieces.
    #[serde(skip_serializing_if = "is_default")]
    pub is_large: bool,
    /// The name of one more file in its folder, which the layout may forbid.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_file: Option<String>,
    /// The revision of a shared code list that it holds.
    #[serde(skip_serializing_if = "is_default")]
    pub code_list: Option<u8>,
    /// It holds only a part of that list.
    #[serde(skip_serializing_if = "is_default")]
    pub is_partial: bool,
}

/// Names an edition by where it stands when an action starts. If `product` has none there, another
/// product's is taken, and if none has, the action does nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub product: String,
    pub place: Place,
    /// Counted from the newest, and wrapping round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nth: u8,
    /// Its id is then mistyped, and names no edition at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_mistyped: bool,
}

/// What a sealer does on finding that a product has a WorkingCopy already.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IfBusy {
    #[default]
    GiveUp,
    Resume,
    Discard,
}

/// A way in which stored bytes go bad.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Harm {
    Emptied,
    CutShort,
    /// Never a root.
    Deleted,
    /// Only `CURRENT` is put back as it once was.
    Stale,
    /// It is still well formed, and says something else. Never a root.
    Altered,
}

/// One of the objects that are stored for an edition.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Manifest,
    /// The first that it added.
    File,
    Journal,
    Registration,
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A way in which a version that is whole JSON is invalid.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forgery {
    OtherSeq,
    OtherEpoch,
    OwnPredecessor,
    WrongType,
    PathOfOtherHash,
    LeafMissing,
    LeafAltered,
    LeafOfOtherProduct,
    EditionTwice,
    TwoHeads,
}

/// What an action does. A `release_in` is in milliseconds from the action's start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    Create,
    /// Build editions, and seal them in one batch.
    Publish {
        drafts: Vec<Draft>,
        release_in: Option<i32>,
        if_busy: IfBusy,
    },
    /// Build an edition and leave it unsealed.
    Begin {
        draft: Draft,
    },
    /// Resume a WorkingCopy, by preference this product's, and seal it.
    Finish {
        product: String,
        release_in: Option<i32>,
    },
    Discard {
        pick: Pick,
    },
    /// Repair a product that has an unfinished seal, or else this one.
    Repair {
        product: String,
    },
    Read,
    ReadFull,
    Fetch {
        product: String,
        new_schema: bool,
    },
    Describe,
    /// Roll back the product of `target`, naming the target and the head or leaving them out.
    Rollback {
        target: Pick,
        names_target: bool,
        names_head: bool,
    },
    Withdraw {
        pick: Pick,
    },
    /// Correct from this many versions before the head.
    Correct {
        back: u8,
        acknowledge: bool,
    },
    SetEmbargo {
        on: bool,
    },
    /// Register an edition sealed elsewhere, or with `inbox` upload it. It is built on `base`, by
    /// default the head, and its id was made `age_seconds` ago.
    Send {
        draft: Draft,
        base: Option<Pick>,
        release_in: Option<i32>,
        age_seconds: u32,
        inbox: bool,
    },
    /// Send an edition again, with its own release time unless another is given.
    Resend {
        nth: u8,
        release_in: Option<i32>,
        inbox: bool,
    },
    Release {
        picks: Vec<Pick>,
    },
    ReleaseDue,
    Cancel {
        pick: Pick,
    },
    SupersedePending {
        pick: Pick,
    },
    ReleaseJob,
    Preflight,
    Export,
    SetRetention {
        windows: Retention,
    },
    Prune {
        dry_run: bool,
    },
    /// Expunge an edition, and with `descendants` the later ones of its product that are not live.
    Expunge {
        pick: Pick,
        descendants: bool,
    },
    Reinstate {
        pick: Pick,
    },
    /// Lose the newest `lose` versions, then restore from `back` before the head that is left.
    Restore {
        lose: u8,
        back: u8,
        acknowledge: bool,
    },
    /// Lose the roots, and perhaps the leaves, then rebuild the Inventory.
    Rebuild {
        lose_roots: bool,
        lose_leaves: bool,
        names_heads: bool,
    },
    DamageHint {
        harm: Harm,
    },
    /// Damage the version this many before the head.
    DamageVersion {
        back: u8,
        harm: Harm,
    },
    /// An invalid version appears, and is taken away again after the actor has tried to read and
    /// to write.
    Forge {
        forgery: Forgery,
    },
    /// Damage a part of an edition for as long as `during` takes, with nothing else going on.
    DamageFile {
        pick: Pick,
        part: Part,
        harm: Harm,
        during: Box<Act>,
    },
    /// A writer of a later minor format makes a version.
    LaterMinor,
    /// A writer of a later major format makes a version, which is taken away again after the
    /// actor has tried to read and to write.
    LaterMajor,
    /// A backup tool puts back a registration that had been removed.
    ReplayRegistration {
        nth: u8,
    },
    /// Try to use a location that holds another layout.
    Foreign {
        layout: u8,
    },
}

impl Act {
    /// What the actor itself does: this act, or the one that goes on during it.
    pub fn proper(&self) -> &Self {
        match self {
            Self::DamageFile { during, .. } => during.proper(),
            act => act,
        }
    }

    /// Whether it can be done to a backend.
    pub fn suits(&self, backend: &Abilities) -> bool {
        use Act::*;
        let tampers = |sight| backend.takes_tampering && backend.sight >= sight;
        match self {
            Publish { release_in: Some(_), .. }
            | Finish { release_in: Some(_), .. }
            | SetEmbargo { .. }
            | Send { inbox: false, .. }
            | Resend { inbox: false, .. }
            | Release { .. }
            | ReleaseDue
            | Cancel { .. }
            | SupersedePending { .. } => backend.has(Profile::Embargo),
            Send { .. } | Resend { .. } | ReleaseJob | Preflight | Export => {
                backend.has(Profile::Publishing)
            }
            ReplayRegistration { .. } => {
                backend.has(Profile::Publishing) && tampers(Sight::Editions)
            }
            SetRetention { .. } | Prune { .. } | Expunge { .. } => backend.has(Profile::Retention),
            Reinstate { .. } | Restore { .. } | Rebuild { .. } => backend.has(Profile::Restore),
            DamageVersion { .. } => tampers(Sight::Requests),
            DamageFile { during, .. } => tampers(Sight::Editions) && during.suits(backend),
            DamageHint { .. } | Forge { .. } | LaterMinor | LaterMajor | Foreign { .. } => {
                tampers(Sight::Layout)
            }
            _ => true,
        }
    }
}

impl Draft {
    /// A plain edition of `product`.
    pub fn of(product: &str) -> Self {
        Self { product: product.into(), ..Self::default() }
    }
}

impl Pick {
    /// The newest edition of `product` at `place`.
    pub fn of(product: &str, place: Place) -> Self {
        Self { product: product.into(), place, nth: 0, is_mistyped: false }
    }
}

impl Scenario {
    /// How many sealers the suite has race once faults have stopped, at the least.
    pub(super) fn extra_sealers(&self) -> usize {
        [3, 0, 0, 1][self.seed as usize % 4]
    }

    /// Changes the seed, if need be, to one for which the suite adds no sealers of new products.
    pub fn leave_out_extra_sealers(&mut self) {
        if self.extra_sealers() > 0 {
            self.seed = self.seed & !3 | 1;
        }
    }

    /// A scenario in which each act starts when the one before has ended, except the last
    /// `racing`, which overlap and each have an actor of their own.
    pub fn scripted(acts: impl IntoIterator<Item = Act>, racing: usize) -> Self {
        let acts: Vec<_> = acts.into_iter().collect();
        let first_racer = acts.len().saturating_sub(racing);
        let mut actions: Vec<Action> = Vec::new();
        for (at, act) in acts.into_iter().enumerate() {
            let (kind, waits) = (act.usual_actor(), at <= first_racer);
            let rivals = actions.iter().skip(first_racer).filter(|a| a.actor.starts_with(kind));
            let actor = actor_name(kind, rivals.count());
            actions.push(Action {
                task: at as TaskId,
                actor,
                cold: false,
                waits,
                pause_seconds: 0,
                act,
            });
        }
        Self { actions, ..Self::default() }
    }
}

/// `sealer`, `sealer-2` and so on.
pub(super) fn actor_name(kind: &str, index: usize) -> String {
    if index == 0 { kind.into() } else { format!("{kind}-{}", index + 1) }
}

impl Act {
    /// The kind of actor that does this.
    pub(super) fn usual_actor(&self) -> &'static str {
        use Act::*;
        match self.proper() {
            Publish { .. } | Begin { .. } | Finish { .. } | Discard { .. } | Repair { .. } => {
                "sealer"
            }
            Read | ReadFull | Fetch { .. } => "reader",
            _ => "admin",
        }
    }
}
