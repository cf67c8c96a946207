//! The arguments that name a driver, and what `check` and `replay` do with them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use serde_json::Value;
use stocktake_drivers::{Candidate, Driver, DriverSuite, KnownFailures, Mode};
use stocktake_suite::harness::{Report, Search, Verdict};

use crate::backends::Budget;
use crate::check::Check;
use crate::output::{Output, quoted};

const PATIENCE_SECONDS: u64 = 30;
const KNOWN_BYTES_MAX: u64 = 1 << 20;
/// The status of a program that an interrupt has ended.
const INTERRUPTED: i32 = 130;

#[derive(Args)]
#[command(next_help_heading = "Your own backend")]
pub struct DriverArgs {
    /// Run the driver in this mode only [default: check runs each that it declares storage for]
    #[arg(long, value_parser = mode(), requires = "command")]
    mode: Vec<Mode>,
    /// How long the driver may stay silent
    #[arg(long, value_name = "SECONDS", default_value_t = PATIENCE_SECONDS, requires = "command")]
    #[arg(value_parser = value_parser!(u64).range(1..=86_400))]
    patience: u64,
    /// The command that starts your driver, such as: -- python driver.py
    #[arg(last = true, value_name = "DRIVER", conflicts_with_all = ["backend", "store"])]
    command: Vec<String>,
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(Mode::ALL.map(Mode::name))
        .try_map(|name| serde_json::from_value(Value::String(name)))
}

/// What a plain `check` runs in each mode.
pub fn budget(mode: Mode) -> Budget {
    match mode {
        Mode::Endpoint => Budget { cases: 100, fixed_cases_max: 50 },
        Mode::Disk => Budget { cases: 20, fixed_cases_max: 200 },
        Mode::BlackBox => Budget { cases: 100, fixed_cases_max: 30 },
    }
}

/// Starts `driver`, to ask what it is.
pub fn greet(driver: &Driver) -> Result<Candidate> {
    static IS_LISTENING: AtomicBool = AtomicBool::new(false);
    if !IS_LISTENING.swap(true, Ordering::Relaxed) {
        clean_up_on_interrupt()?;
    }
    Ok(Candidate::greet(driver)?)
}

/// Has an interrupt stop the drivers, and remove their folders, before it ends this program.
fn clean_up_on_interrupt() -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let listen = |kind| runtime.block_on(async { signal(kind) });
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    std::thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        });
        // Holding this keeps the other threads from reporting their drivers' deaths as problems.
        let _silence = std::io::stderr().lock();
        stocktake_drivers::clean_up();
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

fn read_known(path: &Path) -> Result<KnownFailures> {
    ensure!(std::fs::metadata(path)?.len() <= KNOWN_BYTES_MAX, "it is over the limit of 1 MiB");
    Ok(std::fs::read_to_string(path)?.parse()?)
}

impl DriverArgs {
    pub fn is_given(&self) -> bool {
        !self.command.is_empty()
    }

    /// Starts the driver, if one was named.
    pub fn greet(&self) -> Result<Option<Candidate>> {
        if !self.is_given() {
            return Ok(None);
        }
        let driver = Driver { command: self.command.clone(), patience_seconds: self.patience };
        greet(&driver).map(Some)
    }

    /// These arguments as the end of a `replay` command.
    pub fn for_replay(&self) -> String {
        let is_usual = self.patience == PATIENCE_SECONDS;
        let patience = if is_usual { "".into() } else { format!(" --patience {}", self.patience) };
        let words: Vec<_> = self.command.iter().map(|word| quoted(word)).collect();
        if self.is_given() { format!("{patience} -- {}", words.join(" ")) } else { "".into() }
    }

    /// The mode in which to replay a trace that has `recipe`.
    pub fn mode_for(&self, recipe: &Value) -> Mode {
        self.mode.last().copied().or(DriverSuite::mode_of(recipe)).unwrap_or(Mode::Endpoint)
    }

    /// Searches in each mode, up to the first that finds a violation.
    pub fn check(
        &self,
        check: &Check,
        known: Option<&PathBuf>,
        output: Output,
    ) -> Result<Vec<Report>> {
        let read = |path: &PathBuf| {
            read_known(path).with_context(|| format!("cannot use {}", path.display()))
        };
        let known = known.map(read).transpose()?.unwrap_or_default();
        let candidate = self.greet()?.context("name a driver after --")?;
        let modes = if self.mode.is_empty() { candidate.modes() } else { self.mode.clone() };
        let (mut reports, mut notes) = (Vec::<Report>::new(), Vec::new());
        for &mode in &modes {
            if reports.iter().any(|report| report.failure.is_some()) {
                break;
            } else if self.mode.is_empty()
                && let Err(why) = mode.works_here()
            {
                let text = format!("No {mode} mode was run: {why}. To leave it out, use --mode.");
                notes.push((Verdict::Inconclusive, text));
                continue;
            }
            let usual = budget(mode);
            let mut search = Search { known: known.ids(), ..check.settings(usual) };
            // The fixed cases keep their share of a longer run, in which a case takes about 1 s.
            let cases = search.time.map_or(search.cases, |time| time.as_secs());
            let share = cases.saturating_mul(usual.fixed_cases_max as u64) / usual.cases;
            search.fixed_cases_max = share.max(1).try_into().unwrap_or(usize::MAX);
            reports.push(check.search(&candidate.suite(mode)?, &search, output)?);
        }
        let is_every_mode = self.mode.is_empty() && notes.is_empty();
        for rule in known.stale(&reports, is_every_mode) {
            let text = format!("{rule} is listed as known to fail, but did not. Remove its entry.");
            notes.push((Verdict::Fail, text));
        }
        // The last report carries what concerns them all, so that every format shows it.
        for (verdict, text) in notes {
            output.text(format_args!("{verdict}: {text}\n"));
            if let Some(last) = reports.last_mut() {
                last.verdict = last.verdict.max(verdict);
                last.reasons.push(text);
            }
        }
        Ok(reports)
    }
}
