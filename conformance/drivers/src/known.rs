//! The known-failures file: rules that a backend is known to break, each with its reason.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use stocktake_spec::rules::Rule;
use stocktake_suite::harness::{Report, RuleStatus};

/// A TOML file with one `rule-id = "reason"` a line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KnownFailures(BTreeMap<Rule, String>);

/// Why a text is not a known-failures file.
#[derive(Debug, thiserror::Error)]
pub enum KnownFailuresError {
    #[error("each line must be rule-id = \"reason\": {0}")]
    Syntax(#[from] toml::de::Error),
    #[error("{0:?} is not a rule; `stocktake explain` lists them")]
    NoSuchRule(String),
    #[error("{0} has no reason; say why it fails, or link to where that is tracked")]
    NoReason(Rule),
}

impl FromStr for KnownFailures {
    type Err = KnownFailuresError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let entries: BTreeMap<String, String> = toml::from_str(text)?;
        let entry = |(id, reason): (String, String)| match id.parse() {
            Ok(rule) if reason.trim().is_empty() => Err(KnownFailuresError::NoReason(rule)),
            Ok(rule) => Ok((rule, reason)),
            Err(_) => Err(KnownFailuresError::NoSuchRule(id)),
        };
        entries.into_iter().map(entry).collect::<Result<_, _>>().map(Self)
    }
}

impl KnownFailures {
    /// The ids of the rules listed.
    pub fn ids(&self) -> BTreeSet<String> {
        self.0.keys().map(Rule::to_string).collect()
    }

    /// The rules listed that held wherever `reports` put them to the test. If those are of
    /// `every_mode`, a rule that none can test is stale too.
    pub fn stale(&self, reports: &[Report], every_mode: bool) -> Vec<Rule> {
        let is_stale = |rule: &Rule| {
            let id = rule.to_string();
            let lines = reports.iter().flat_map(|report| &report.rules);
            let statuses: Vec<_> = lines.filter(|l| l.text.id == id).map(|l| l.status).collect();
            let is_tested = statuses.contains(&RuleStatus::Pass)
                || (every_mode && !statuses.contains(&RuleStatus::Unexercised));
            is_tested && !statuses.contains(&RuleStatus::Fail)
        };
        // A search that stopped at another failure had no chance to find these.
        let is_complete = reports.iter().all(|report| report.failure.is_none());
        self.0.keys().copied().filter(|rule| is_complete && is_stale(rule)).collect()
    }

    /// Each rule with its reason.
    pub fn entries(&self) -> impl Iterator<Item = (Rule, &str)> {
        self.0.iter().map(|(rule, reason)| (*rule, reason.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_needs_a_real_rule_and_a_reason() {
        let known: KnownFailures = "\u{feff}# Ours\r\nsafe-names = \"later\"\r\n".parse().unwrap();
        assert_eq!(Vec::from_iter(known.entries()), [(Rule::SafeNames, "later")]);
        let refusal = |text: &str| text.parse::<KnownFailures>().unwrap_err().to_string();
        assert!(refusal("safe-name = \"later\"").contains("\"safe-name\" is not a rule"));
        assert!(refusal("safe-names = \" \"").contains("no reason"));
        assert!(refusal("safe-names").contains("rule-id = \"reason\""));
    }
}
