//! `refcat verify-catalog`.

use clap::Args;
use indicatif::HumanBytes;
use refcat_catalog::ReadError;
use refcat_catalog::health::{Consistent, FileCheck, Verification, Verifier};
use stocktake_spec::outcome::Code;

use super::{Discretion, fault_lines};
use crate::failure::{Exit, Result};
use crate::open::CatalogArg;
use crate::output::{Report, count};
use crate::progress::{self, Meter};

/// Check every leaf, manifest and file digest of the newest version. This changes nothing
#[derive(Args)]
pub struct VerifyCatalog {
    #[command(flatten)]
    catalog: CatalogArg,
    /// Go back through the versions, and name the newest that is whole
    #[arg(long)]
    find_newest_consistent: bool,
    #[command(flatten)]
    discretion: Discretion,
}

fn on_any_thread(check: FileCheck) -> FileCheck {
    let task = tokio::spawn(check);
    Box::pin(async { task.await.unwrap_or_else(|e| Err(ReadError::unreadable("a file", e))) })
}

fn with_verdict(report: Report, exit: Exit) -> Report {
    let verdict = match exit {
        Exit::Done => "pass",
        Exit::Unknown => "inconclusive",
        _ => "fail",
    };
    Report { exit, ..report.field("verdict", verdict) }
}

fn verified(found: &Verification) -> Report {
    let Verification { seq, editions, files, bytes, faults } = found;
    let (editions, files) = (count(*editions, "edition"), count(*files, "file"));
    let (what, exit) = match faults.len() {
        0 => ("is whole".into(), Exit::Done),
        _ if faults.iter().all(|fault| fault.code == Code::Unavailable) => {
            ("could not all be read".into(), Exit::Unknown)
        }
        number => (format!("has {}", count(number, "fault")), Exit::Refused),
    };
    let text = match seq {
        Some(seq) => format!("Version {seq} {what}: {editions}, {files}, {}.", HumanBytes(*bytes)),
        None => "The newest version cannot be read.".into(),
    };
    with_verdict(fault_lines(faults).fold(Report::new(found, text), Report::line), exit)
}

fn searched(found: &Consistent) -> Report {
    let Consistent { newest_consistent, newest_readable, passed_over } = found;
    let mut report = Report::new(found, "");
    let mut rows = Vec::new();
    for run in passed_over.chunk_by(|(_, one), (_, other)| one == other) {
        let ((newest, fault), (oldest, _)) = (&run[0], &run[run.len() - 1]);
        report = report.line(match run.len() {
            1 => format!("Version {newest}: {}", fault.message),
            _ => format!("Versions {oldest} to {newest}: {}", fault.message),
        });
        rows.extend(run.iter().map(|(seq, f)| serde_json::json!({ "seq": seq, "fault": f })));
    }
    let is_unknown = passed_over.last().is_some_and(|(_, fault)| fault.code == Code::Unavailable);
    let (conclusion, exit) = match newest_consistent {
        Some(seq) => (format!("The newest consistent version is {seq}."), Exit::Done),
        None if is_unknown => ("Storage failed, so the search stopped.".into(), Exit::Unknown),
        None => ("No stored version is whole.".into(), Exit::Refused),
    };
    report = report.field("passed_over", rows).line(conclusion);
    if let Some(seq) = newest_readable.filter(|_| newest_readable != newest_consistent) {
        report = report.line(format!(
            "Version {seq} can be read. A restore from it keeps more, and retires only the damaged \
             editions."
        ));
    }
    with_verdict(report, exit)
}

impl VerifyCatalog {
    pub async fn run(self) -> Result<Report> {
        let (storage, meter) = (self.catalog.storage().await?, Meter(progress::bytes("Verifying")));
        let mut verifier = Verifier::new(&storage, &meter).spawning(on_any_thread);
        if self.find_newest_consistent {
            let mut found = verifier.newest_consistent().await?;
            self.discretion.apply(found.passed_over.iter_mut().map(|(_, fault)| fault));
            return Ok(searched(&found));
        }
        let mut found = verifier.head().await?;
        self.discretion.apply(&mut found.faults);
        Ok(verified(&found))
    }
}
