//! The Markdown job summary, and GitHub's annotations.

use std::fmt::Write;

use stocktake_suite::harness::{Report, RuleStatus, Verdict, annotation, grouped, printable};

use super::Findings;

/// `text` as Markdown that shows just that.
fn literal(text: &str) -> String {
    let escaped = |c: char| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.into() };
    printable(text).chars().map(escaped).collect()
}

/// What there is to say about a backend that did not pass.
fn trouble(report: &Report) -> String {
    report
        .failure
        .as_ref()
        .map_or_else(|| printable(&report.reasons.join(" ")), ToString::to_string)
}

pub fn markdown(findings: &Findings) -> String {
    let mut text = format!("## stocktake check: {}\n\n", findings.verdict);
    text += "| Backend | Verdict | Rules passed | Scenarios | Storage requests | Seed |\n";
    text += "|---|---|--:|--:|--:|--:|\n";
    for report in findings.backends {
        let count = |wanted: fn(RuleStatus) -> bool| {
            report.rules.iter().filter(|r| wanted(r.status)).count()
        };
        let (passed, run) = (count(|s| s == RuleStatus::Pass), count(|s| s != RuleStatus::Skipped));
        let [scenarios, requests] =
            [report.scenarios + report.fixed_cases, report.storage_requests].map(grouped);
        let (name, Report { verdict, seed, .. }) = (literal(&report.name), report);
        _ = writeln!(
            text,
            "| {name} | {verdict} | {passed} of {run} | {scenarios} | {requests} | {seed} |"
        );
    }
    for report in findings.backends.iter().filter(|report| report.verdict != Verdict::Pass) {
        _ = writeln!(text, "\n### {}\n", literal(&report.name));
        // An indented block has no closing mark that a backend's text could supply.
        trouble(report).lines().for_each(|line| _ = writeln!(text, "    {line}"));
    }
    text
}

pub fn annotations(findings: &Findings) -> String {
    let troubled = findings.backends.iter().filter(|report| report.verdict != Verdict::Pass);
    let commands = troubled.map(|report| {
        let title = match &report.failure {
            Some(failure) => format!("{} breaks {}", report.name, failure.violation.rule),
            None => format!("{}: {}", report.name, report.verdict),
        };
        annotation("error", &[("title", &title)], trouble(report).trim_end())
    });
    commands.collect()
}
