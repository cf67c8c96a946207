//! What a run does. Operations name things by position, so they keep a meaning as others are removed.

use refschema_engine::Policy;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stocktake_faults::TaskId;

/// Stands in objects, as a value and as a name, and in no schema.
pub(crate) const SECRET: &str = "embargoed-figure";
/// The budget of the engine under test, which only [`Data::Oversize`] is over.
pub(crate) const OBJECT_BYTES: usize = 200;
pub(crate) const LEASE_SECONDS: u8 = 60;

/// One class, which starts without a schema, and what is done to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    pub batch_rows: u8,
    pub has_computed_field: bool,
    pub objects: Vec<Data>,
    /// They start in this order, and may overlap.
    pub operations: Vec<(TaskId, Operation)>,
}

/// One call, or one worker. Each `nth` counts back from the newest that applies, and wraps.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create {
        data: Data,
    },
    Update {
        nth: u8,
        data: Data,
    },
    Delete {
        nth: u8,
    },
    /// To a second class.
    MoveOut {
        nth: u8,
    },
    MoveBack,
    Stage {
        shape: Shape,
    },
    Abandon {
        nth: u8,
    },
    Analyse {
        nth: u8,
    },
    Revalidate,
    Cancel {
        nth: u8,
    },
    /// If strict, on the revision's latest analysis, or failing that on another's.
    Activate {
        nth: u8,
        strict: bool,
    },
    /// A strict import of one object. It may activate the newest staged revision, strictly or not.
    Import {
        data: Data,
        activate_strictly: Option<bool>,
        dry_run: bool,
    },
    Report,
    /// Takes a backup, and restores it.
    Restore,
    /// Runs scans until none is waiting, or shuts down after so many batches.
    Work {
        batches_max: Option<u8>,
    },
    Wait {
        seconds: u8,
    },
}

/// An object's contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    /// Satisfies every [`Shape`].
    Full,
    OnlyA,
    Empty,
    WithText,
    Oversize,
}

impl Data {
    pub(crate) fn value(self) -> Value {
        match self {
            Self::Full => json!({"a": 1, "b": 2}),
            Self::OnlyA => json!({"a": 1}),
            Self::Empty => json!({}),
            Self::WithText => json!({"a": SECRET, "b": 3, SECRET: SECRET}),
            Self::Oversize => json!({"a": 1, "b": 2, "c": "x".repeat(OBJECT_BYTES)}),
        }
    }
}

/// A policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Free,
    Anything,
    NeedsA,
    NeedsB,
    OnlyIntegers,
}

impl Shape {
    pub(crate) const ALL: [Self; 5] =
        [Self::Free, Self::Anything, Self::NeedsA, Self::NeedsB, Self::OnlyIntegers];

    /// Each schema gives the computed field, `b`, a default of its own.
    pub(crate) fn policy(self) -> Policy {
        let mut schema = match self {
            Self::Free => return Policy::none(),
            Self::Anything => json!({}),
            Self::NeedsA => json!({"required": ["a"]}),
            Self::NeedsB => json!({"required": ["b"]}),
            Self::OnlyIntegers => json!({"additionalProperties": {"type": "integer"}}),
        };
        schema["properties"] = json!({"b": {"default": self.default_b()}});
        Policy::enforced(&schema)
    }

    pub(crate) fn default_b(self) -> Value {
        if self == Self::Free { Value::Null } else { (10 + self as u8).into() }
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Free => "no schema",
            Self::Anything => "a schema that allows anything",
            Self::NeedsA => "a schema that requires a",
            Self::NeedsB => "a schema that requires b",
            Self::OnlyIntegers => "a schema that allows only integers",
        }
    }
}
