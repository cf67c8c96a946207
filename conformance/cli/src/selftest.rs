//! `stocktake selftest`: show that the suite catches backends that are known to be broken.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, value_parser};
use serde_json::json;
use stocktake_broken::{Broken, Markdown, Tally, Totals};
use stocktake_suite::harness::{Search, Verdict};

use crate::output::Output;

/// Every broken backend, of every suite.
pub fn broken_backends() -> Vec<Broken> {
    let mut all = Vec::new();
    all.extend(stocktake_broken::catalog::all());
    all.extend(crate::schema::broken());
    all.extend(crate::broken_delta::all());
    all.extend(crate::unsynced::broken());
    all
}

/// Show that random scenarios catch each of the built-in broken backends
#[derive(Args)]
pub struct Selftest {
    /// Only these backends, or those of these rules. The story of each failure is printed
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// List the backends and their mistakes, and run nothing
    #[arg(long)]
    list: bool,
    /// The same seed gives the same scenarios [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// Hunt each backend on this many seeds, counting up from the first, and show medians
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1000))]
    seeds: u16,
    /// A backend has escaped after this many scenarios
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    cases: u64,
    /// A backend has escaped after this long
    #[arg(long, default_value = "5m", value_parser = crate::check::duration)]
    time: Duration,
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Save each backend's shortest trace here, as NAME.json
    #[arg(long, value_name = "DIR")]
    traces: Option<PathBuf>,
    /// Write the results here as a Markdown table
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
}

impl Selftest {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let chosen = self.chosen()?;
        if self.list {
            let all: Vec<_> = chosen.iter().map(|broken| broken.about).collect();
            for about in &all {
                output
                    .text(format_args!("{:34} {:24} {}\n", about.name, about.rule, about.mistake));
            }
            output.json(&json!({ "broken": all }))?;
            return Ok(Verdict::Pass);
        }
        if let Some(folder) = &self.traces {
            std::fs::create_dir_all(folder).with_context(|| {
                format!("cannot make {}. Choose another folder with --traces", folder.display())
            })?;
        }
        // A file that cannot be written is refused before the run, not after it.
        self.write_table("")?;
        let first_seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());
        let usual = Search { cases: self.cases, time: Some(self.time), ..Search::default() };
        let usual = Search { threads: self.threads.map_or(usual.threads, usize::from), ..usual };
        output.text(Tally::heading() + "\n");
        let bar = output.progress("selftest", Some(chosen.len() as u64 * u64::from(self.seeds)));
        let (mut all, mut not_run) = (Vec::new(), Vec::new());
        for broken in &chosen {
            if broken.about.rule == crate::unsynced::RULE
                && let Err(why) = stocktake_drivers::Mode::Disk.works_here()
            {
                let name = broken.about.name;
                bar.suspend(|| output.text(format_args!("{name} needs disk mode, and {why}\n")));
                not_run.push(name);
                continue;
            }
            let (name, mut hunts) = (broken.about.name, Vec::new());
            for nth in 0..self.seeds {
                let search = Search { seed: first_seed.wrapping_add(nth.into()), ..usual.clone() };
                hunts.push(broken.hunt(&search).with_context(|| format!("cannot run {name}"))?);
                bar.inc(1);
            }
            bar.suspend(|| self.show(broken, &Tally(&hunts), output))?;
            hunts.iter_mut().for_each(|hunt| hunt.failure = None);
            all.extend(hunts);
        }
        bar.finish_and_clear();
        let verdicts =
            all.iter().map(|hunt| if hunt.caught { Verdict::Pass } else { Verdict::Fail });
        let verdict = verdicts.max().unwrap_or(Verdict::Inconclusive);
        output.text(format_args!("\n{}\nselftest: {verdict} (seed {first_seed})\n", Totals(&all)));
        output.json(
            &json!({ "verdict": verdict, "seed": first_seed, "broken": all, "not_run": not_run }),
        )?;
        self.write_table(&Markdown(&all).to_string())?;
        Ok(verdict)
    }

    fn write_table(&self, text: &str) -> Result<()> {
        let Some(path) = &self.table else { return Ok(()) };
        std::fs::write(path, text).with_context(|| {
            format!("cannot write {}. Choose another file with --table", path.display())
        })
    }

    fn chosen(&self) -> Result<Vec<Broken>> {
        let is_named =
            |broken: &Broken, name: &str| [broken.about.name, broken.about.rule].contains(&name);
        let mut all = broken_backends();
        if let Some(name) = self.names.iter().find(|name| !all.iter().any(|b| is_named(b, name))) {
            bail!(
                "no broken backend or rule is called {name:?}. `stocktake selftest --list` names them"
            );
        }
        all.retain(|b| self.names.is_empty() || self.names.iter().any(|name| is_named(b, name)));
        Ok(all)
    }

    /// Prints a backend's line, and tells and saves its shortest failure if that was asked for.
    fn show(&self, broken: &Broken, tally: &Tally, output: Output) -> Result<()> {
        output.text(format_args!("{tally}\n"));
        let Some(failure) = tally.shortest() else { return Ok(()) };
        if !self.names.is_empty() {
            output.text(format_args!("\n{}.\n{failure}\n", broken.about.mistake));
        }
        let Some(folder) = &self.traces else { return Ok(()) };
        let path = folder.join(format!("{}.json", broken.about.name));
        std::fs::write(&path, failure.trace.to_text())
            .with_context(|| format!("cannot save {}", path.display()))
    }
}
