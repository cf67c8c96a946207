//! Replays each of the base's traces, with the checker on one table and then on the other.

use stocktake_suite::catalog::{CatalogSuite, Reference};
use stocktake_suite::harness::{Suite, Trace, Violation};

use super::table::Written;
use crate::finding::Remedy;
use crate::side::{Side, text_of};
use crate::{Backends, Check, Finding, Level};

/// What a trace's checker found: as it was saved, if that can be compared, and on each table.
struct Verdicts {
    passed_when_saved: bool,
    base: Option<Violation>,
    new: Option<Violation>,
}

/// Returns how many traces were replayed.
pub fn compare(
    base: &Side,
    tables: [&Written; 2],
    backends: Backends,
    findings: &mut Vec<Finding>,
) -> usize {
    // Where there is no table, this is some other project's spec.
    if tables[0].runnable().transitions.is_empty() {
        return 0;
    }
    let mut replayed = 0;
    for (path, bytes) in base.files.iter().filter(|(path, _)| path.starts_with("traces/")) {
        let (level, message, details) = match replay(bytes, tables, backends) {
            Ok(verdicts) => {
                replayed += 1;
                let Some(details) = verdicts.change() else { continue };
                (Level::Fail, "The verdict on this trace changes.", details)
            }
            Err(why) => (Level::Inconclusive, "This trace could not be replayed.", vec![why]),
        };
        let (subject, position) = (format!("trace:{path}"), base.position(path, ""));
        let finding = Finding::new((level, Check::Behaviour), &subject, position, message.into());
        let advice = "`stocktake replay` tells its story.";
        findings.push(Finding { details, ..finding }.advising(Remedy::Waiver, advice));
    }
    replayed
}

fn replay(bytes: &[u8], tables: [&Written; 2], backends: Backends) -> Result<Verdicts, String> {
    let trace = text_of(bytes)?.parse::<Trace>().map_err(|error| error.to_string())?;
    if trace.suite != CatalogSuite::NAME {
        return Err(format!("it is from the suite {:?}, which has no table", trace.suite));
    }
    let backend = backends(&trace.backend).unwrap_or_else(|| Box::new(Reference::default()));
    let [base, new] = tables.map(|table| {
        let run = trace.replay(&CatalogSuite::new(&*backend).with_table(table.runnable()));
        run.map(|run| run.violation).map_err(|problem| problem.0)
    });
    let passed_when_saved = trace.violation.is_none() && backend.recipe() == trace.backend;
    Ok(Verdicts { passed_when_saved, base: base?, new: new? })
}

impl Verdicts {
    fn change(&self) -> Option<Vec<String>> {
        let rule = |verdict: &Option<Violation>| verdict.as_ref().map(|it| it.rule.clone());
        let told = |verdict: &Option<Violation>| match verdict {
            Some(Violation { rule, expected, found }) => {
                format!("breaks `{rule}`. Expected: {expected}. Found: {found}.")
            }
            None => "passes".into(),
        };
        let before = if rule(&self.base) != rule(&self.new) {
            format!("base: {}", told(&self.base))
        } else if self.passed_when_saved && self.new.is_some() {
            "when it was saved: passes".into()
        } else {
            return None;
        };
        Some(vec![before, format!("now: {}", told(&self.new))])
    }
}
