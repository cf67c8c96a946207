//! What a probe found.

use std::fmt;

use serde::{Serialize, Serializer};

/// One promise that a store is tested for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    SecondCreate,
    CreateRace,
    StaleIfMatch,
    MissingIfMatch,
    UpdateRace,
    CommitConditions,
    AbortedUpload,
    ReadAfter404,
    DateSkew,
}

impl Check {
    /// Every check, in the order in which they run.
    pub const ALL: [Self; 9] = [
        Self::SecondCreate,
        Self::CreateRace,
        Self::StaleIfMatch,
        Self::MissingIfMatch,
        Self::UpdateRace,
        Self::CommitConditions,
        Self::AbortedUpload,
        Self::ReadAfter404,
        Self::DateSkew,
    ];

    /// The name in reports.
    pub fn id(self) -> &'static str {
        self.words().0
    }

    /// What a catalog risks on a store that fails this check.
    pub fn risk(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::SecondCreate => ("second-create", "a commit can overwrite an earlier one"),
            Self::CreateRace => ("create-race", "one of two simultaneous commits can be lost"),
            Self::StaleIfMatch => ("stale-if-match", "a slow prune can undo a restore or a prune"),
            Self::MissingIfMatch => (
                "missing-if-match",
                "a slow writer can bring back a deleted catalog.json or CURRENT",
            ),
            Self::UpdateRace => ("update-race", "one of two changes to catalog.json can be lost"),
            Self::CommitConditions => {
                ("commit-conditions", "a root that is uploaded in parts can overwrite a commit")
            }
            Self::AbortedUpload => ("aborted-upload", "a crash can leave a partial root"),
            Self::ReadAfter404 => ("read-after-404", "a reader can miss a release or a withdrawal"),
            Self::DateSkew => ("date-skew", "a scheduled release can be refused, late or early"),
        }
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

/// How one check ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// No violation was seen.
    Pass,
    Fail,
    /// The store says that it lacks the feature, and a catalog can do without it.
    Unsupported,
    /// An error hid the answer.
    Inconclusive,
}

/// One check's result.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub id: Check,
    pub status: Status,
    /// What was seen.
    pub detail: String,
    /// For a failure, what it puts at risk.
    pub risk: Option<&'static str>,
}

impl Finding {
    pub(crate) fn new(id: Check, status: Status, detail: String) -> Self {
        Self { id, status, detail, risk: (status == Status::Fail).then(|| id.risk()) }
    }
}

/// Whether the store can host a catalog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

/// Everything that one probe found.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub location: String,
    pub checks: Vec<Finding>,
    /// The scratch prefix and the error, if it could not be removed.
    pub left_behind: Option<String>,
}

impl Report {
    pub(crate) fn new(location: String, checks: Vec<Finding>, left_behind: Option<String>) -> Self {
        let any = |status| checks.iter().any(|finding| finding.status == status);
        let verdict = match (any(Status::Fail), any(Status::Inconclusive)) {
            (true, _) => Verdict::Fail,
            (false, true) => Verdict::Inconclusive,
            (false, false) => Verdict::Pass,
        };
        Self { verdict, location, checks, left_behind }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { id, status, detail, risk } in &self.checks {
            let status = match status {
                Status::Pass => "pass",
                Status::Fail => "FAIL",
                Status::Unsupported => "unsupported",
                Status::Inconclusive => "inconclusive",
            };
            writeln!(f, "{:<18} {status:<13} {detail}", id.id())?;
            if let Some(risk) = risk {
                writeln!(f, "{:<32} so {risk}", "")?;
            }
        }
        if let Some(left_behind) = &self.left_behind {
            writeln!(f, "\nDelete this by hand, since the probe could not: {left_behind}")?;
        }
        let location = &self.location;
        match self.verdict {
            Verdict::Pass => write!(f, "\npass: nothing seen stops {location} hosting a catalog"),
            Verdict::Fail => write!(f, "\nfail: {location} is not safe for a catalog"),
            Verdict::Inconclusive => {
                write!(f, "\ninconclusive: errors from {location} hid an answer; run it again")
            }
        }
    }
}
