//! `stocktake probe`: test a store by itself.

use anyhow::{Result, bail};
use clap::{Args, value_parser};
use stocktake_probe::Settings;
use stocktake_suite::harness::Verdict;

use crate::output::Output;

/// Test whether a store keeps the promises that a catalog depends on
#[derive(Args)]
pub struct Probe {
    /// A folder, or an az:// or s3:// URL. Only a scratch place under it is written, and removed.
    #[arg(value_name = "URL")]
    location: String,
    /// How many races of each kind to run
    #[arg(long, value_name = "N", default_value_t = Settings::default().races)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    races: u32,
    /// How many writers take part in each
    #[arg(long, value_name = "N", default_value_t = Settings::default().writers)]
    #[arg(value_parser = value_parser!(u16).range(2..=256))]
    writers: u16,
}

impl Probe {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let Self { location, races, writers } = self;
        let (location, settings) =
            (location.parse()?, Settings { races, writers, environment: None });
        let bar = output.progress("probe", Some(stocktake_probe::Check::ALL.len() as u64));
        let probe = stocktake_probe::probe(&location, &settings, |check| {
            bar.set_prefix(check.id());
            bar.inc(1);
        });
        let report = tokio::runtime::Runtime::new()?.block_on(async {
            tokio::select! {
                report = probe => Some(report),
                _ = tokio::signal::ctrl_c() => None,
            }
        });
        bar.finish_and_clear();
        let Some(report) = report.transpose()? else { bail!("interrupted") };
        output.text(format_args!("{report}\n"));
        output.json(&report)?;
        Ok(match report.verdict {
            stocktake_probe::Verdict::Pass => Verdict::Pass,
            stocktake_probe::Verdict::Fail => Verdict::Fail,
            stocktake_probe::Verdict::Inconclusive => Verdict::Inconclusive,
        })
    }
}
