//! What the gate reports. As JSON, this is the output of `stocktake gate --json`.

use std::collections::HashMap;

use refschema_engine::{Id, Work};
use serde::Serialize;
use serde_json::Value;

use crate::Verdict;

/// The outcome of one comparison.
#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub base: String,
    pub base_commit: String,
    /// Most serious first.
    pub findings: Vec<Finding>,
    /// Each kind of document that both sides have.
    pub kinds: Vec<Kind>,
    pub behaviour: Compared,
    #[serde(skip)]
    pub(crate) analyses: Vec<Analysis>,
}

pub(crate) fn verdict(findings: &[Finding]) -> Verdict {
    match findings.iter().map(|finding| finding.level).min() {
        Some(Level::Fail) => Verdict::Fail,
        Some(Level::Inconclusive) => Verdict::Inconclusive,
        _ => Verdict::Pass,
    }
}

/// How a finding bears on the verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Fail,
    Inconclusive,
    /// A migrator or a waiver covers it.
    Accepted,
    Reminder,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Inconclusive => "inconclusive",
            Self::Accepted => "accepted",
            Self::Reminder => "reminder",
        }
    }
}

/// The question that a finding answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    StoredCatalogs,
    OldReaders,
    UnknownFields,
    Version,
    Behaviour,
    Corpus,
}

impl Check {
    pub const ALL: [Self; 6] = [
        Self::StoredCatalogs,
        Self::OldReaders,
        Self::UnknownFields,
        Self::Version,
        Self::Behaviour,
        Self::Corpus,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::StoredCatalogs => "stored-catalogs",
            Self::OldReaders => "old-readers",
            Self::UnknownFields => "unknown-fields",
            Self::Version => "version",
            Self::Behaviour => "behaviour",
            Self::Corpus => "corpus",
        }
    }
}

/// A place in the working tree.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    /// Relative to the top of the repository.
    pub file: String,
    pub line: usize,
}

/// One cause, however many documents it affects.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// The same from run to run. A waiver quotes it.
    pub id: String,
    pub level: Level,
    pub check: Check,
    /// The kind of document, for a finding about one.
    pub kind: Option<String>,
    #[serde(flatten)]
    pub position: Position,
    pub message: String,
    /// What was edited, or the like.
    pub details: Vec<String>,
    /// How many documents it affects.
    pub documents: Counts,
    /// A few of them.
    pub examples: Vec<Example>,
    /// Steps from an empty catalog. The two sides disagree on the last.
    pub history: Vec<String>,
    /// What to do, or what has covered it.
    pub advice: String,
    #[serde(skip)]
    pub(crate) remedy: Remedy,
}

/// What can make a finding acceptable, short of undoing the change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Remedy {
    None,
    Waiver,
    MajorVersion,
}

impl Finding {
    /// `subject` makes the id unique within the check.
    pub(crate) fn new(
        (level, check): (Level, Check),
        subject: &str,
        position: Position,
        message: String,
    ) -> Self {
        Self {
            id: format!("{}:{subject}", check.as_str()),
            level,
            check,
            kind: None,
            position,
            message,
            details: Vec::new(),
            documents: Counts::default(),
            examples: Vec::new(),
            history: Vec::new(),
            advice: String::new(),
            remedy: Remedy::None,
        }
    }

    pub(crate) fn about(self, kind: &str) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    pub(crate) fn advising(self, remedy: Remedy, advice: &str) -> Self {
        Self { remedy, advice: advice.into(), ..self }
    }

    pub(crate) fn order(&self) -> impl Ord {
        (self.level, self.check, &self.position, &self.id)
    }
}

/// "loses a", "gains b" or "loses a and gains b". Either list may be empty.
pub(crate) fn changes(lost: String, gained: String) -> String {
    let changes = [("loses", lost), ("gains", gained)].into_iter().filter(|it| !it.1.is_empty());
    changes.map(|(verb, list)| format!("{verb} {list}")).collect::<Vec<_>>().join(" and ")
}

/// Documents, by where they came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub samples: u64,
    pub generated: u64,
    pub catalog: u64,
}

impl Counts {
    pub fn total(self) -> u64 {
        self.samples + self.generated + self.catalog
    }
}

/// A document that shows a finding. Those of a catalog have a number for a name, and no more.
#[derive(Debug, Clone, Serialize)]
pub struct Example {
    pub name: String,
    /// A JSON Pointer to the part that is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    /// That part as JSON, cut short if it is long. Absent for a large object or array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The whole of a small generated document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<Value>,
}

/// What was checked for one kind of document.
#[derive(Debug, Clone, Serialize)]
pub struct Kind {
    pub name: String,
    /// Those that are valid at the base, and were checked against the new schema.
    pub documents: Counts,
    /// How many were generated from the new schema and checked against the base's.
    pub new_documents: u64,
    /// The fields that only the new schema declares, with `*` for any item or key.
    pub added_fields: Vec<String>,
    #[serde(skip)]
    pub(crate) position: Position,
    /// Some document is valid on both sides.
    #[serde(skip)]
    pub(crate) overlaps: bool,
}

/// How much of the base's behaviour was compared.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Compared {
    pub transitions: usize,
    pub rules: usize,
    pub traces: usize,
}

/// The engine's analysis of some failing documents, for the repair report.
#[derive(Debug)]
pub(crate) struct Analysis {
    pub title: String,
    pub work: Work,
    pub names: HashMap<Id, String>,
}
