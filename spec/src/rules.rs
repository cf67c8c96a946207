//! The rules that the suite asserts. Their text lives in `spec/rules.md` and nowhere else.

use std::sync::LazyLock;

use crate::document::words;
use crate::operation::Profile;

words! {
    /// A rule's id.
    Rule {
        OneHistory = "one-history",
        HonestOutcome = "honest-outcome",
        WholeVersions = "whole-versions",
        ReaderForward = "reader-forward",
        ReaderFresh = "reader-fresh",
        OneHead = "one-head",
        LegalTransition = "legal-transition",
        StableIdentity = "stable-identity",
        FastForward = "fast-forward",
        ConditionalRollback = "conditional-rollback",
        NoResurrection = "no-resurrection",
        NarrowRepair = "narrow-repair",
        BytesPresent = "bytes-present",
        OneWorkingCopy = "one-working-copy",
        SealOrDiscard = "seal-or-discard",
        ReadsNeverWrite = "reads-never-write",
        Audited = "audited",
        BadHeadReported = "bad-head-reported",
        SafeNames = "safe-names",
        NoStaleRelease = "no-stale-release",
        NotBeforeDue = "not-before-due",
        NoSiblingRelease = "no-sibling-release",
        EmbargoInvisible = "embargo-invisible",
        StructuresFirst = "structures-first",
        FinalIsFinal = "final-is-final",
        WindowsKept = "windows-kept",
        ExpungedGone = "expunged-gone",
        RestoreAbandons = "restore-abandons",
        AtomicPublish = "atomic-publish",
        DurableCommit = "durable-commit",
        ContiguousRoots = "contiguous-roots",
        ValidDocuments = "valid-documents",
        WriteOrder = "write-order",
        MinimalWrite = "minimal-write",
        TidyCalls = "tidy-calls",
        HintOnly = "hint-only",
        KeepsUnknown = "keeps-unknown",
        ForeignUntouched = "foreign-untouched",
        Recovers = "recovers",
        ContendersCommit = "contenders-commit",
        ReadersCatchUp = "readers-catch-up",
        DueIsReleased = "due-is-released",
        InboxDrains = "inbox-drains",
        ReplicaConverges = "replica-converges",
        PruneCompletes = "prune-completes",
    }
}

/// The text of `spec/rules.md`.
pub const TEXT: &str = include_str!("../rules.md");

/// One row of the rule tables.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement<'a> {
    pub id: &'a str,
    pub profile: &'a str,
    pub holds_when: &'a str,
    pub source: &'a str,
}

/// The rules that a copy of `rules.md` states, in order.
pub fn statements(text: &str) -> Vec<Statement<'_>> {
    let rows = text.lines().filter_map(|line| {
        let mut cells = line.strip_prefix("| `")?.split('|').map(|cell| cell.trim());
        let id = cells.next()?.strip_suffix('`')?;
        Some(Statement {
            id,
            profile: cells.next()?,
            holds_when: cells.next()?,
            source: cells.next()?,
        })
    });
    rows.collect()
}

impl Rule {
    /// What the spec says about this rule.
    pub fn statement(self) -> &'static Statement<'static> {
        static STATEMENTS: LazyLock<Vec<Statement>> = LazyLock::new(|| statements(TEXT));
        &STATEMENTS[self as usize]
    }

    /// What goes wrong without this rule, from `spec/reasons.md`.
    pub fn reason(self) -> Option<&'static str> {
        let start = format!("- `{self}`: ");
        include_str!("../reasons.md").lines().find_map(|line| line.strip_prefix(&start))
    }

    /// The profile that a backend must declare to be held to this rule.
    pub fn profile(self) -> Profile {
        self.statement().profile.parse().expect("a test checks every rule's profile")
    }
}
