//! `stocktake audit`.

use stocktake_audit::{Progress, Settings};
use stocktake_suite::harness::Verdict;

use crate::output::Output;

/// Check the whole retained history of a stored catalog, without changing it
#[derive(clap::Args)]
pub struct Audit {
    /// A folder, or an az://, abfss:// or s3:// URL
    // Parsed in `run`, since clap would quote a bad URL back, with any secret in it.
    catalog: String,
    /// Check the size of each edition's files, and do not read them
    #[arg(long)]
    sizes_only: bool,
}

impl Audit {
    pub fn run(self, output: Output) -> anyhow::Result<Verdict> {
        let location = self.catalog.parse()?;
        let settings = Settings { sizes_only: self.sizes_only, ..Settings::default() };
        let bar = output.progress("versions", Some(0));
        let report = stocktake_audit::audit(&location, &settings, |progress| {
            let (label, done, total) = match progress {
                Progress::Versions { done, total } => ("versions", done, total),
                Progress::Products { done, total } => ("products", done, total),
            };
            if done == 1 {
                bar.set_prefix(label);
                bar.set_length(total);
            }
            bar.set_position(done);
        });
        bar.finish_and_clear();
        let report = report?;
        output.text(&report);
        output.json(&report)?;
        Ok(report.verdict)
    }
}
