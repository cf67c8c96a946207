//! `refcat doctor`, and its support bundle.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use refcat_catalog::health::{Checkup, Finding, Level, checkup};
use refcat_stores::Location;
use serde_json::json;

use super::{Discretion, fault_lines, folder};
use crate::failure::{Exit, Failure, Result};
use crate::litter::Litter;
use crate::open::CatalogArg;
use crate::output::Report;
use crate::progress::spinner;

/// Check the layout, the chain of versions, file sizes and unfinished work. This changes nothing
#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    catalog: CatalogArg,
    /// Also write a support bundle to this new file: JSON with no credential, no data and no name
    /// of an edition that is not public
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    discretion: Discretion,
}

fn on_disk(location: &Location, folder: &Path) -> [Finding; 2] {
    let place = match folder::hazard(folder) {
        None => Finding::new("location", Level::Ok, "no sign of a synced folder or network share"),
        Some(hazard) => {
            let message = format!(
                "this seems to be in {hazard}, where two machines can both win one commit. Move \
                 it to a local disk or to blob storage."
            );
            Finding::new("location", Level::Warning, message)
        }
    };
    let litter = match Litter::abandoned(location).count() {
        0 => Finding::new("temporary-files", Level::Ok, "none abandoned"),
        count => {
            let message = format!("{count} abandoned. `refcat admin prune --apply` removes them.");
            Finding::new("temporary-files", Level::Warning, message)
        }
    };
    [place, litter]
}

fn write_bundle(path: &Path, location: &Location, mut found: Checkup) -> Result<()> {
    let faults = found.findings.iter_mut().flat_map(|finding| &mut finding.faults);
    Discretion { show_embargoed: false }.apply(faults);
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names: Vec<_> =
        names.filter(|name| name.starts_with("AZURE_") || name.starts_with("AWS_")).collect();
    names.sort();
    let bundle = json!({
        "format_version": "1.0",
        "refcat": env!("CARGO_PKG_VERSION"),
        "system": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        "storage": match location {
            Location::Local(_) => "folder",
            Location::Azure { .. } => "azure",
            Location::S3 { .. } => "s3",
        },
        "variables_set": names,
        "marker": found.marker,
        "findings": found.findings,
    });
    (std::fs::File::create_new(path).and_then(|mut file| writeln!(file, "{bundle:#}")))
        .map_err(|error| Failure::file("write", path, error))
}

impl Doctor {
    pub async fn run(self) -> Result<Report> {
        let (location, _spinner) = (self.catalog.location()?, spinner("Checking"));
        let looked = async { Ok::<_, Failure>(checkup(&self.catalog.storage().await?).await?) };
        // Storage that cannot be reached is when a bundle is most wanted.
        let mut found = looked.await.unwrap_or_else(|failure| Checkup {
            marker: None,
            findings: vec![Finding::new("storage", Level::Fault, failure.message)],
        });
        if let Some(folder) = location.folder().filter(|_| found.marker.is_some()) {
            found.findings.extend(on_disk(&location, folder));
        }
        if let Some(path) = &self.bundle {
            write_bundle(path, &location, found.clone())?;
        }
        self.discretion.apply(found.findings.iter_mut().flat_map(|finding| &mut finding.faults));
        let worst = found.findings.iter().map(|finding| finding.level).max();
        let is_sound = worst < Some(Level::Fault);
        let mut report = Report::new(&found, "");
        for Finding { check, level, message, faults } in &found.findings {
            let level = match level {
                Level::Ok => "ok",
                Level::Warning => "WARNING",
                Level::Fault => "FAULT",
            };
            report = report.line(format!("{level:9}{check:17}{message}"));
            report = fault_lines(faults).fold(report, Report::line);
        }
        if let Some(path) = &self.bundle {
            report = report.line(format!("Wrote the support bundle {}.", path.display()));
        }
        if found.findings.iter().any(|finding| finding.check == "storage") {
            report.exit = Exit::Usage;
        }
        Ok(report.field("verdict", if is_sound { "pass" } else { "fail" }).refused_if(!is_sound))
    }
}
