//! `stocktake gate`: compare the spec with its base.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use refcat_stores::{Location, Options};
use stocktake_gate::{Report, Request, Verdict};

use crate::backends::from_recipe;
use crate::output::Output;

/// Check that a change to the spec breaks neither stored catalogs nor old readers
#[derive(Args)]
pub struct Gate {
    /// The commit to compare the working tree with, such as origin/main
    #[arg(long, value_name = "REF")]
    base: String,
    /// The spec's folder, which holds schemas/ or *.schema.json
    #[arg(long, value_name = "DIR", default_value = "spec")]
    spec: PathBuf,
    /// Also check every document of this catalog, which is only read
    #[arg(long, value_name = "URL")]
    catalog: Option<String>,
    /// Let the reports hold the catalog's ids and values, which may be embargoed
    #[arg(long, requires = "catalog")]
    show_values: bool,
    /// Write gate.html, gate.xml (JUnit) and gate.json to this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

impl Gate {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let mut request = Request::new(self.spec, &self.base);
        request.show_values = self.show_values;
        request.backends = |recipe| from_recipe(recipe).ok();
        if let Some(location) = self.catalog {
            let location: Location = location.parse()?;
            let exists = location.folder().is_none_or(Path::is_dir);
            ensure!(exists, "the catalog {location} is not a folder. Check --catalog");
            request.catalog = Some(location.open(&Options::default())?.objects());
        }
        let report = stocktake_gate::run(&request)?;
        output.text(report.text());
        if let Some(folder) = &self.report {
            save(&report, folder)?;
        }
        output.json(&report)?;
        output.annotate(&report.annotations());
        Ok(report.verdict)
    }
}

fn save(report: &Report, folder: &Path) -> Result<()> {
    let files = [
        ("gate.html", report.html()?),
        ("gate.xml", report.junit()?),
        ("gate.json", serde_json::to_string_pretty(report)? + "\n"),
    ];
    std::fs::create_dir_all(folder)
        .and_then(|()| {
            files.iter().try_for_each(|(name, it)| std::fs::write(folder.join(name), it))
        })
        .with_context(|| format!("cannot write the report to {}", folder.display()))
}
