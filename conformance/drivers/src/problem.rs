//! A driver's own failure, which says nothing about its backend.

use std::fmt;

/// A driver broke the driver protocol. This is never a violation of a rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// What happened, as a clause about the driver.
    pub what: String,
    /// The request that it was answering.
    pub during: Option<String>,
    /// The end of its standard error.
    pub stderr: String,
}

impl Problem {
    /// A problem that no running process is behind.
    pub fn new(what: impl ToString) -> Self {
        Self { what: what.to_string(), during: None, stderr: String::new() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("driver problem")?;
        if let Some(during) = &self.during {
            write!(f, " during {during}")?;
        }
        write!(f, ": {}", self.what)?;
        if !self.stderr.is_empty() {
            f.write_str("\nIts standard error ends:")?;
        }
        self.stderr.lines().try_for_each(|line| write!(f, "\n  | {line}"))
    }
}

impl std::error::Error for Problem {}

impl From<Problem> for stocktake_suite::harness::Problem {
    fn from(problem: Problem) -> Self {
        Self::new(problem)
    }
}
