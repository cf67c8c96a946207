//! What an audit found. As JSON, this is the output of `stocktake audit --json`.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use parking_lot::Mutex;
use serde::Serialize;
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::check::{Checked, Flaw};
use stocktake_suite::harness::{Verdict, counted, grouped, printable};

/// Each list in a report is cut to this length, and the rest are counted.
pub const LISTED_MAX: usize = 1000;

/// Something said of one file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// The version in which it shows. None for the marker.
    pub seq: Option<u64>,
    /// From the top of the catalog.
    pub file: String,
    #[serde(flatten)]
    pub kind: Kind,
    pub message: String,
}

/// What a [`Finding`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Kind {
    /// A violation.
    #[serde(rename = "rule")]
    Broke(Rule),
    /// The audit could not tell, so its verdict is inconclusive at best.
    #[serde(rename = "doubt")]
    Doubt(Doubt),
    /// Allowed, but worth a look.
    #[serde(rename = "note")]
    Note(Note),
}

/// Why something could not be judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    Unreadable,
    Unsupported,
    HintAhead,
    RestorePending,
}

/// What is listed, and does not fail the audit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    EarlyRelease,
    LeafFormatting,
    Hint,
}

/// How much was read.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Counts {
    pub versions: u64,
    pub leaves: u64,
    /// Changes of an edition's place that were put to the model.
    pub transitions: u64,
    /// In the newest version.
    pub products: u64,
    pub editions: u64,
    pub files: u64,
    /// Zero if only the files' sizes were checked.
    pub bytes_hashed: u64,
}

/// The result of an audit. Each list is in order of seq, then file.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub catalog: String,
    pub first_seq: u64,
    /// None for a catalog with no versions.
    pub head_seq: Option<u64>,
    pub violations: Vec<Finding>,
    pub doubts: Vec<Finding>,
    pub notes: Vec<Finding>,
    /// How many more of each there were than [`LISTED_MAX`].
    pub omitted: Omitted,
    pub checked: Counts,
    pub sizes_only: bool,
    pub seconds: f64,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Omitted {
    pub violations: usize,
    pub doubts: usize,
    pub notes: usize,
}

/// Findings, from any thread. Which are kept does not depend on the order in which they come.
#[derive(Default)]
pub(crate) struct Findings(Mutex<[(BTreeSet<Finding>, usize); 3]>);

impl Findings {
    pub fn add(&self, kind: Kind, seq: Option<u64>, file: &str, message: impl Display) {
        let (kept, omitted) = &mut self.0.lock()[match kind {
            Kind::Broke(_) => 0,
            Kind::Doubt(_) => 1,
            Kind::Note(_) => 2,
        }];
        kept.insert(Finding { seq, file: file.into(), kind, message: message.to_string() });
        if kept.len() > LISTED_MAX {
            kept.pop_last();
            *omitted += 1;
        }
    }

    /// The findings about one file.
    pub fn at<'a>(&'a self, seq: Option<u64>, file: &'a str) -> Site<'a> {
        Site { findings: self, seq, file }
    }

    /// The violations, the doubts and the notes.
    pub fn into_lists(self) -> [(Vec<Finding>, usize); 3] {
        self.0.into_inner().map(|(kept, omitted)| (Vec::from_iter(kept), omitted))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    findings: &'a Findings,
    seq: Option<u64>,
    file: &'a str,
}

impl Site<'_> {
    pub fn broke(self, rule: Rule, message: impl Display) {
        self.findings.add(Kind::Broke(rule), self.seq, self.file, message);
    }

    /// Reports the result of one of the suite's checks.
    pub fn hold(self, checked: Checked) {
        if let Err(Flaw { rule, expected, found }) = checked {
            self.broke(rule, format!("expected that {expected}, but {found}"));
        }
    }

    pub fn doubt(self, doubt: Doubt, message: impl Display) {
        self.findings.add(Kind::Doubt(doubt), self.seq, self.file, message);
    }

    pub fn note(self, note: Note, message: impl Display) {
        self.findings.add(Kind::Note(note), self.seq, self.file, message);
    }

    /// What was read, unless storage failed, which is a doubt.
    pub fn read<T>(self, result: std::io::Result<T>) -> Option<T> {
        let doubt = |error| self.doubt(Doubt::Unreadable, format!("cannot read it: {error}"));
        result.map_err(doubt).ok()
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Broke(rule) => write!(f, "FAIL {rule}")?,
            Kind::Doubt(_) => write!(f, "not checked")?,
            Kind::Note(_) => write!(f, "note")?,
        }
        self.seq.iter().try_for_each(|seq| write!(f, " at seq {seq}"))?;
        writeln!(f, ", {}\n  {}", printable(&self.file), printable(&self.message))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        /// A terminal gets this many of each kind.
        const SHOWN_MAX: usize = 50;
        let lists = [
            ("note", &self.notes, self.omitted.notes),
            ("doubt", &self.doubts, self.omitted.doubts),
            ("violation", &self.violations, self.omitted.violations),
        ];
        let mut tally = String::new();
        for (name, list, omitted) in lists.into_iter().filter(|(_, list, _)| !list.is_empty()) {
            list.iter().take(SHOWN_MAX).try_for_each(|finding| finding.fmt(f))?;
            let all = list.len() + omitted;
            if all > SHOWN_MAX {
                let more = counted((all - SHOWN_MAX) as u64, &format!("more {name}"));
                writeln!(f, "… and {more}. --json lists up to {}.", grouped(LISTED_MAX as u64))?;
            }
            writeln!(f)?;
            tally = format!(", {}{tally}", counted(all as u64, name));
        }
        let checked = &self.checked;
        let [versions, transitions, products, editions, files] = [
            (checked.versions, "version"),
            (checked.transitions, "transition"),
            (checked.products, "product"),
            (checked.editions, "edition"),
            (checked.files, "file"),
        ]
        .map(|(count, name)| counted(count, name));
        let range = self.head_seq.map(|head| format!(" (seq {} to {head})", self.first_seq));
        let how = if self.sizes_only { "by size only" } else { "by size and SHA-256" };
        writeln!(
            f,
            "Read {versions}{} with {transitions} in {:.1} s.\n\
             The newest has {products} and {editions}. Checked {files} {how}.",
            range.unwrap_or_default(),
            self.seconds
        )?;
        writeln!(f, "{}: {}{tally}", printable(&self.catalog), self.verdict)
    }
}
