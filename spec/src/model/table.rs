//! The transition table, as `spec/transitions.json` states it.

use serde::Deserialize;

use crate::Place;
use crate::document::words;
use crate::rules::Rule;

words! {
    /// An operation as the table names it. A repair uses the rows of `seal`.
    Cause {
        Seal = "seal",
        Discard = "discard",
        Register = "register",
        Fold = "fold",
        Release = "release",
        ReleaseDue = "release-due",
        Cancel = "cancel",
        SupersedePending = "supersede-pending",
        Rollback = "rollback",
        Withdraw = "withdraw",
        Prune = "prune",
        Expunge = "expunge",
        Reinstate = "reinstate",
    }
}

words! {
    /// A named precondition.
    Guard {
        IdIsFresh = "id-is-fresh",
        NameIsSafe = "name-is-safe",
        SameTraits = "same-traits",
        BuiltOnHead = "built-on-head",
        SuccessorAllowed = "successor-allowed",
        EmbargoOff = "embargo-off",
        NoSibling = "no-sibling",
        StructuresLive = "structures-live",
        Due = "due",
        YoungEnough = "young-enough",
        HasSibling = "has-sibling",
        LiveAsExpected = "live-as-expected",
        SupersededWindowPassed = "superseded-window-passed",
        TombstoneWindowPassed = "tombstone-window-passed",
    }
}

/// A guard's meaning, and the rule that a backend breaks by ignoring it.
#[derive(Debug, Clone, Deserialize)]
pub struct GuardText {
    pub name: Guard,
    pub rule: Rule,
    pub holds_when: String,
}

/// One allowed move.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Transition {
    pub operation: Cause,
    pub from: Place,
    pub to: Place,
    pub guards: Vec<Guard>,
}

/// Every allowed move. Anything else is forbidden.
#[derive(Debug, Clone, Deserialize)]
pub struct Table {
    pub guards: Vec<GuardText>,
    pub transitions: Vec<Transition>,
}

impl Table {
    /// The text of `spec/transitions.json`.
    pub const TEXT: &str = include_str!("../../transitions.json");

    /// The table of this release.
    pub fn current() -> &'static Self {
        static TABLE: std::sync::LazyLock<Table> = std::sync::LazyLock::new(|| {
            serde_json::from_str(Table::TEXT).expect("a test reads the shipped table")
        });
        &TABLE
    }

    /// The row for a move, if it is allowed at all.
    pub fn row(&self, operation: Cause, from: Place, to: Place) -> Option<&Transition> {
        self.transitions
            .iter()
            .find(|row| (row.operation, row.from, row.to) == (operation, from, to))
    }

    /// What the table says about a guard.
    pub fn guard(&self, name: Guard) -> Option<&GuardText> {
        self.guards.iter().find(|guard| guard.name == name)
    }
}
