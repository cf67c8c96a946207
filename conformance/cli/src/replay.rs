//! `stocktake replay`: run saved traces again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use stocktake_drivers::{Candidate, Mode};
use stocktake_schema::SchemaSuite;
use stocktake_suite::catalog::CatalogSuite;
use stocktake_suite::harness::{Failure, Story, Suite, Trace, Verdict};

use crate::backends::{BuiltIn, from_recipe};
use crate::driver::DriverArgs;
use crate::output::Output;
use crate::store::ScratchStore;
use crate::unsynced::Unsynced;

/// Real processes keep no schedule, so a black box's trace is tried this often before it passes.
const BLACK_BOX_TRIES: usize = 50;

/// Run a saved trace again, or a folder of them as regression cases
#[derive(Args)]
pub struct Replay {
    /// A trace, or a folder whose .json files are traces
    #[arg(required = true)]
    traces: Vec<PathBuf>,
    /// Use this backend [default: the one that each trace was saved from]
    #[arg(long, value_enum)]
    backend: Option<BuiltIn>,
    /// Use a real store, in a scratch place that is removed
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    #[command(flatten)]
    driver: DriverArgs,
}

#[derive(Serialize)]
struct Replayed {
    trace: PathBuf,
    backend: String,
    verdict: Verdict,
    failure: Option<Failure>,
    /// What happened, if nothing failed.
    #[serde(skip)]
    story: Story,
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries =
        std::fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.with_context(|| format!("cannot list {}", path.display()))?;
    let is_hidden = |file: &Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|file| {
        !is_hidden(file) && file.extension().is_some_and(|e| e.eq_ignore_ascii_case("json"))
    });
    ensure!(
        !files.is_empty(),
        "{} holds no .json file. Give a trace, or a folder of them",
        path.display()
    );
    files.sort();
    Ok(files)
}

fn replay_on<S: Suite>(suite: &S, path: &Path, trace: &Trace) -> Result<Replayed> {
    let run = trace.replay(suite)?;
    let story = run.story.clone();
    let failure = Failure::of(suite, &serde_json::from_value(trace.scenario.clone())?, run);
    let verdict = if failure.is_some() { Verdict::Fail } else { Verdict::Pass };
    Ok(Replayed { trace: path.into(), backend: suite.backend(), verdict, failure, story })
}

impl Replay {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let files =
            self.traces.iter().map(|path| files_in(path)).collect::<Result<Vec<_>>>()?.concat();
        let (candidate, mut results) = (self.driver.greet()?, Vec::new());
        for path in &files {
            let result = self
                .replay(path, candidate.as_ref())
                .with_context(|| format!("cannot replay {}", path.display()))?;
            output.text(format_args!(
                "{} on {}: {}\n",
                path.display(),
                result.backend,
                result.verdict
            ));
            match &result.failure {
                Some(failure) => output.text(format_args!("\n{failure}\n")),
                None if files.len() == 1 => output.text(format_args!("\n{}", result.story)),
                None => {}
            }
            results.push(result);
        }
        let verdict =
            results.iter().map(|result| result.verdict).max().unwrap_or(Verdict::Inconclusive);
        output.json(&json!({ "verdict": verdict, "traces": results }))?;
        Ok(verdict)
    }

    fn replay(&self, path: &Path, candidate: Option<&Candidate>) -> Result<Replayed> {
        let trace = Trace::read(path)?;
        if let Some(candidate) = candidate {
            return self.on_driver(path, &trace, candidate);
        } else if let (None, Some(bug)) = (self.backend, Unsynced::of_recipe(&trace.backend)) {
            return self.on_driver(path, &trace, &bug.candidate()?);
        }
        match &*trace.suite {
            CatalogSuite::NAME => self.catalog_suite(path, &trace),
            SchemaSuite::NAME => {
                let suite = crate::schema::from_recipe(&trace.backend, self.store.as_deref())?;
                replay_on(&suite, path, &trace)
            }
            other => {
                bail!("it is from the suite {other:?}, which this release lacks. Upgrade stocktake")
            }
        }
    }

    fn on_driver(&self, path: &Path, trace: &Trace, candidate: &Candidate) -> Result<Replayed> {
        ensure!(trace.suite == CatalogSuite::NAME, "a driver can run only the catalog suite");
        let mode = self.driver.mode_for(&trace.backend);
        let suite = candidate.suite(mode)?;
        let mut replayed = replay_on(&suite, path, trace)?;
        for _ in 1..if mode == Mode::BlackBox { BLACK_BOX_TRIES } else { 1 } {
            if replayed.failure.is_none() {
                replayed = replay_on(&suite, path, trace)?;
            }
        }
        Ok(replayed)
    }

    fn catalog_suite(&self, path: &Path, trace: &Trace) -> Result<Replayed> {
        let backend =
            self.backend.map_or_else(|| from_recipe(&trace.backend), |b| Ok(b.backend()))?;
        let store = self.store.as_deref().map(ScratchStore::open).transpose()?;
        let mut suite = CatalogSuite::new(&*backend);
        if let Some(store) = &store {
            suite = suite.on_store(store.real());
        }
        let replayed = replay_on(&suite, path, trace)?;
        store.map(ScratchStore::remove).transpose()?;
        Ok(replayed)
    }
}
