//! JUnit XML: a suite for each backend, and a case for each rule.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use stocktake_suite::harness::{Report, RuleReport, RuleStatus, Verdict};

use super::Findings;

fn saying(mut status: TestCaseStatus, message: &str) -> TestCaseStatus {
    status.set_message(message);
    status
}

fn status(report: &Report, rule: &RuleReport) -> TestCaseStatus {
    let skipped = |why: &str| saying(TestCaseStatus::skipped(), why);
    match (&report.failure, rule.status) {
        (Some(failure), _) if failure.violation.rule == rule.text.id => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_description(failure.to_string());
            saying(status, &failure.violation.found)
        }
        (_, RuleStatus::Pass) => TestCaseStatus::success(),
        (_, RuleStatus::Fail) => skipped("a known failure"),
        (_, RuleStatus::Skipped) => skipped(rule.text.skipped.as_deref().unwrap_or_default()),
        (_, RuleStatus::Unexercised) => skipped("never exercised"),
    }
}

pub fn render(findings: &Findings) -> Result<String> {
    let mut all = quick_junit::Report::new("stocktake check");
    for report in findings.backends {
        let mut suite = TestSuite::new(&*report.name);
        suite.set_time(Duration::from_secs_f64(report.seconds));
        let mut cases: Vec<_> = report
            .rules
            .iter()
            .map(|rule| TestCase::new(rule.text.id, status(report, rule)))
            .collect();
        // A run that is not a pass must not look like one, though no single rule failed.
        if report.verdict != Verdict::Pass && report.failure.is_none() {
            let status = TestCaseStatus::non_success(NonSuccessKind::Error);
            cases.push(TestCase::new("verdict", saying(status, &report.reasons.join(" "))));
        }
        for mut case in cases {
            case.set_classname(&*report.name);
            suite.add_test_case(case);
        }
        all.add_test_suite(suite);
    }
    Ok(all.to_string()?)
}
