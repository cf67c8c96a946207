//! Compares the rules that `rules.md` states.

use stocktake_spec::rules::statements;

use crate::finding::Remedy;
use crate::side::{RULES, Side};
use crate::{Check, Finding, Level, Result};

/// Returns how many rules the base has.
pub fn compare(base: &Side, new: &Side, findings: &mut Vec<Finding>) -> Result<usize> {
    let before = statements(base.text(RULES)?.unwrap_or_default());
    let after = statements(new.text(RULES)?.unwrap_or_default());
    let mut report = |level, id: &str, near: &str, change: String, advice| {
        let (position, message) =
            (new.position_of(RULES, near), format!("The rule `{id}` {change}."));
        let finding =
            Finding::new((level, Check::Behaviour), &format!("rule:{id}"), position, message);
        let remedy = if level == Level::Fail { Remedy::Waiver } else { Remedy::None };
        findings.push(finding.advising(remedy, advice));
    };
    // A rule that is gone is reported at the one that came before it.
    let mut near = "";
    for old in &before {
        let kept = after.iter().find(|rule| rule.id == old.id);
        near = kept.map_or(near, |rule| rule.id);
        match kept {
            None => report(Level::Fail, old.id, near, "was removed".into(), "Put it back."),
            Some(rule) if rule.profile != old.profile => {
                let change = format!("moved from the {} profile to {}", old.profile, rule.profile);
                report(Level::Fail, old.id, near, change, "Move it back.");
            }
            Some(rule) if rule.holds_when != old.holds_when => {
                let advice = "Check that it means the same.";
                report(Level::Reminder, old.id, near, "was reworded".into(), advice);
            }
            Some(_) => {}
        }
    }
    let is_new = |id: &str| !before.is_empty() && before.iter().all(|old| old.id != id);
    for rule in after.iter().filter(|rule| is_new(rule.id)) {
        let advice = "Backends that conform today may stop conforming.";
        report(Level::Reminder, rule.id, rule.id, "is new".into(), advice);
    }
    Ok(before.len())
}
