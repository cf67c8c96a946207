//! A minimal failure for each rule.

use stocktake_suite::harness::{Failure, Problem, Search};

use crate::{About, Broken};

/// A minimal failure of `rule`, and the backend that makes it. `None` if none of `all` does.
pub fn story(all: &[Broken], rule: &str) -> Result<Option<(About, Failure)>, Problem> {
    let Some(broken) = all.iter().find(|broken| broken.about.rule == rule) else { return Ok(None) };
    let hunt = broken.hunt(&Search { cases: 50_000, ..Search::default() })?;
    Ok(hunt.failure.map(|failure| (broken.about, failure)))
}
