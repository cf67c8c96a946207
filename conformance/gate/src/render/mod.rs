//! The report for a terminal, for GitHub, for a JUnit reader and for a browser.

use std::fmt::Write;

use minijinja::{Environment, context};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use refschema_engine::report::{self, Subject};
use stocktake_suite::harness::{annotation, counted};

use crate::schemas::budgets;
use crate::{Check, Compared, Counts, Error, Example, Finding, Level, Position, Report, Result};

/// A name in a schema or a catalog must not be able to start a line or move the cursor.
fn printable(text: &str) -> String {
    let escape =
        |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    text.chars().map(escape).collect()
}

fn origins(counts: Counts) -> String {
    let parts = [
        (counts.generated, format!("{} generated", counts.generated)),
        (counts.samples, counted(counts.samples, "sample")),
        (counts.catalog, format!("{} of the catalog", counts.catalog)),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|it| it.0 > 0).map(|it| it.1).collect();
    let total = counted(counts.total(), "document");
    if parts.is_empty() { total } else { format!("{total} ({})", parts.join(", ")) }
}

impl Finding {
    /// Everything but the heading, a line each.
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.message.clone()];
        lines.extend(self.details.iter().map(|detail| format!("  {detail}")));
        lines.extend(self.history.iter().zip(1..).map(|(step, at)| format!("  {at}. {step}")));
        if self.documents.total() > 0 {
            lines.push(format!("It affects {}.", origins(self.documents)));
        }
        lines.extend(self.examples.iter().map(|Example { name, pointer, value, .. }| {
            match (pointer.as_deref(), value) {
                (Some(""), Some(value)) => format!("  {name}: {value}"),
                (Some(pointer), Some(value)) => format!("  {name}: {pointer} is {value}"),
                (None | Some(""), _) => format!("  {name}"),
                (Some(pointer), None) => format!("  {name}: {pointer}"),
            }
        }));
        lines.push(self.advice.clone());
        lines.iter().map(|line| printable(line)).collect()
    }

    fn place(&self) -> String {
        format!("{}:{}", printable(&self.position.file), self.position.line)
    }
}

impl Report {
    /// The verdict and what it rests on, in one line.
    fn summary(&self) -> String {
        let mut documents = Counts::default();
        for kind in &self.kinds {
            documents.samples += kind.documents.samples;
            documents.generated += kind.documents.generated + kind.new_documents;
            documents.catalog += kind.documents.catalog;
        }
        let Compared { transitions, rules, traces } = self.behaviour;
        let mut checked = vec![counted(self.kinds.len() as u64, "schema"), origins(documents)];
        for (count, noun) in [(transitions, "transition"), (rules, "rule"), (traces, "trace")] {
            checked.extend((count > 0).then(|| counted(count as u64, noun)));
        }
        let (base, commit) =
            (printable(&self.base), self.base_commit.get(..10).unwrap_or_default());
        let verdict = self.verdict.to_string().to_uppercase();
        format!("{verdict} against {base} ({commit}): {}", checked.join(", "))
    }

    /// For a terminal.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for finding in &self.findings {
            let (level, check) = (finding.level.as_str(), finding.check.as_str());
            let lines = finding.lines().join("\n  ");
            _ = writeln!(text, "{}: {level} [{check}]\n  {lines}\n", finding.place());
        }
        text + &self.summary() + "\n"
    }

    /// Workflow commands that make GitHub show each finding at its line.
    pub fn annotations(&self) -> String {
        let mut commands = String::new();
        for finding in &self.findings {
            let command = match finding.level {
                Level::Fail | Level::Inconclusive => "error",
                Level::Accepted => "warning",
                Level::Reminder => "notice",
            };
            let Position { file, line } = &finding.position;
            let title = format!("{}: {}", finding.level.as_str(), finding.check.as_str());
            let properties = [("file", &**file), ("line", &line.to_string()), ("title", &title)];
            commands += &annotation(command, &properties, &finding.lines().join("\n"));
        }
        commands
    }

    /// JUnit XML: a case for each finding, and one for each check that found nothing.
    pub fn junit(&self) -> Result<String> {
        let mut suite = TestSuite::new("gate");
        for check in Check::ALL {
            let findings: Vec<_> = self.findings.iter().filter(|it| it.check == check).collect();
            let mut cases: Vec<_> = findings.iter().map(|finding| case(finding)).collect();
            if cases.is_empty() {
                let had_nothing = match check {
                    Check::Behaviour => self.behaviour.transitions + self.behaviour.rules == 0,
                    _ => self.kinds.is_empty(),
                };
                let status =
                    if had_nothing { TestCaseStatus::skipped() } else { TestCaseStatus::success() };
                cases.push(TestCase::new(check.as_str(), status));
            }
            for mut case in cases {
                case.set_classname(format!("gate.{}", check.as_str()));
                suite.add_test_case(case);
            }
        }
        let mut report = quick_junit::Report::new("stocktake gate");
        report.add_test_suite(suite);
        report.to_string().map_err(|error| Error(format!("cannot write JUnit XML: {error}")))
    }

    /// One page without scripts: the findings, then the engine's repair reports.
    pub fn html(&self) -> Result<String> {
        let mut repairs = Vec::new();
        for analysis in &self.analyses {
            let subject = Subject {
                class_name: &analysis.title,
                work: &analysis.work,
                generated_at: analysis.work.created_at,
                object_url: None,
                object_names: &analysis.names,
            };
            let section = minijinja::Value::from_safe_string(subject.render(&budgets())?);
            repairs.push(context! { title => analysis.title, section });
        }
        let view = |finding: &Finding| {
            let document = finding.examples.iter().find_map(|example| example.document.as_ref());
            context! {
                level => finding.level, check => finding.check, place => finding.place(),
                lines => finding.lines(), document => document.map(|it| format!("{it:#}")),
            }
        };
        let findings: Vec<_> = self.findings.iter().map(view).collect();
        let facts = context! { verdict => self.verdict, summary => self.summary(), kinds => self.kinds, findings, repairs };
        let body =
            Environment::new().render_named_str("gate.html", include_str!("gate.html"), facts);
        let body = body.map_err(|error| Error(format!("cannot write the HTML report: {error}")))?;
        Ok(report::document("Spec gate", &body, &budgets())?)
    }
}

fn case(finding: &Finding) -> TestCase {
    let mut status = match finding.level {
        Level::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Level::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Level::Accepted | Level::Reminder => TestCaseStatus::success(),
    };
    let text = format!("{}\n{}", finding.place(), finding.lines().join("\n"));
    status.set_message(printable(&finding.message)).set_description(&text);
    let mut case = TestCase::new(printable(&finding.id), status);
    if finding.level >= Level::Accepted {
        case.set_system_out(text);
    }
    case.extra.insert("file".into(), finding.position.file.as_str().into());
    case.extra.insert("line".into(), finding.position.line.to_string().into());
    case
}
