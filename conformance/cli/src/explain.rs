//! `stocktake explain`: a rule, why it exists, and a smallest way to break it.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::rule_text;
use stocktake_suite::harness::{RuleText, Verdict, unlinked};

use crate::output::Output;
use crate::selftest::broken_backends;

/// Say what a rule requires and why, and show a smallest history that breaks it
#[derive(Args)]
pub struct Explain {
    /// A rule's id [default: list them all]
    rule: Option<String>,
}

fn all_rules() -> Vec<RuleText> {
    Rule::ALL.iter().copied().map(rule_text).chain(stocktake_schema::rules()).collect()
}

impl Explain {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let rules = all_rules();
        let Some(wanted) = self.rule else {
            let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
            for RuleText { id, profile, holds_when, .. } in &rules {
                output.text(format_args!("{id:width$}  {profile:10}  {holds_when}\n"));
            }
            output.json(&json!({ "rules": rules }))?;
            return Ok(Verdict::Pass);
        };
        let rule = rules.iter().find(|rule| rule.id == wanted).with_context(|| {
            format!("there is no rule {wanted:?}. `stocktake explain` lists them")
        })?;
        let RuleText { id, profile, holds_when, source, .. } = rule;
        let why = id.parse().ok().and_then(Rule::reason);
        output
            .text(format_args!("{id} ({profile} profile; {})\n  {holds_when}\n", unlinked(source)));
        why.iter().for_each(|why| output.text(format_args!("\nWhy\n  {why}\n")));
        let example = match stocktake_broken::story(&broken_backends(), id) {
            Ok(example) => example,
            Err(problem) => {
                eprintln!("note: no example can be run here: {problem}");
                None
            }
        };
        if let Some((about, failure)) = &example {
            let (name, mistake, found) = (about.name, about.mistake, &failure.violation);
            output.text(format_args!(
                "\nHow the backend {name} breaks it\n  {mistake}\n\n{}\n",
                failure.story
            ));
            output.text(format_args!(
                "  Expected: {}\n  Found:    {}\n",
                found.expected, found.found
            ));
        }
        let example = example.map(|(about, failure)| {
            let (story, found) = (failure.story.lines, failure.violation);
            json!({ "backend": about.name, "mistake": about.mistake, "story": story,
                    "expected": found.expected, "found": found.found })
        });
        output.json(&json!({ "rule": rule, "why": why, "example": example }))?;
        Ok(Verdict::Pass)
    }
}
