//! A minimal failure for each rule.

use stocktake_suite::harness::{Failure, Problem, Search, Trace};

use crate::{About, Broken};

macro_rules! saved {
    ($($rule:literal)+) => {
        &[$(($rule, include_str!(concat!("../stories/", $rule, ".json")))),+]
    };
}

/// The shortest trace that was found for each rule, so that its story is the same in every release.
const SAVED: &[(&str, &str)] = saved! {
    "atomic-publish" "audited" "bad-head-reported" "bytes-present" "conditional-rollback"
    "contenders-commit" "contiguous-roots" "due-is-released" "embargo-invisible" "expunged-gone"
    "fast-forward" "final-is-final" "foreign-untouched" "hint-only" "honest-outcome" "inbox-drains"
    "keeps-unknown" "legal-transition" "minimal-write" "narrow-repair" "no-resurrection"
    "no-sibling-release" "no-stale-release" "not-before-due" "one-head" "one-history"
    "one-working-copy" "prune-completes" "reader-forward" "reader-fresh" "readers-catch-up"
    "reads-never-write" "recovers" "replica-converges" "restore-abandons" "safe-names"
    "seal-or-discard" "stable-identity" "structures-first" "tidy-calls" "valid-documents"
    "whole-versions" "windows-kept" "write-order"
};

/// A minimal failure of `rule`, and the backend that makes it. `None` if none of `all` does.
///
/// It is replayed if a trace is saved for the rule, and otherwise searched for.
pub fn story(all: &[Broken], rule: &str) -> Result<Option<(About, Failure)>, Problem> {
    let saved = SAVED.iter().find(|(id, _)| *id == rule);
    let trace = saved.map(|(_, text)| text.parse::<Trace>()).transpose().map_err(Problem::new)?;
    let tells_it = |broken: &&Broken| {
        broken.about.rule == rule && trace.as_ref().is_none_or(|t| t.backend == broken.about.name)
    };
    let Some(broken) = all.iter().find(tells_it) else { return Ok(None) };
    let failure = match &trace {
        Some(trace) => broken.with(|suite| suite.failure_in(trace))?,
        None => broken.hunt(&Search { cases: 50_000, ..Search::default() })?.failure,
    };
    Ok(failure.map(|failure| (broken.about, failure)))
}
