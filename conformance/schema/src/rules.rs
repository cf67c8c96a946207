//! The rules that this suite asserts. Their text lives in `rules.md` and nowhere else.

use stocktake_spec::rules::statements;
use stocktake_suite::harness::RuleText;

/// In the order of `rules.md`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    ImmutableRevisions,
    OneActive,
    ExpectedActive,
    ProofIsCurrent,
    ActivationQueues,
    CheckedWrites,
    TrueStatus,
    ObjectsUntouched,
    FreshComputed,
    OneRunningScan,
    LeaseFences,
    FinishedIsFinal,
    SupersededStops,
    ExactCounts,
    FindingsKept,
    HonestReadiness,
    ValuesRedacted,
    EventsWithChange,
    AllOrNothing,
    HonestReplies,
    FaithfulRestore,
    ScansFinish,
}

impl Rule {
    pub const COUNT: usize = Self::ScansFinish as usize + 1;

    pub fn id(self) -> &'static str {
        rules()[self as usize].id
    }
}

/// Every rule of the schema suite.
pub fn rules() -> Vec<RuleText> {
    let rows = statements(include_str!("../rules.md")).into_iter();
    rows.map(|row| RuleText {
        id: row.id,
        profile: row.profile,
        holds_when: row.holds_when,
        source: row.source,
        skipped: None,
    })
    .collect()
}
