//! The files that `check --report` writes, and what GitHub Actions shows of them.

mod junit;
pub mod morning;
mod page;
mod summary;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use stocktake_suite::harness::{Report, Verdict};

use crate::output::Output;

/// The result of a whole `check`.
#[derive(Serialize)]
pub struct Findings<'a> {
    pub verdict: Verdict,
    pub backends: &'a [Report],
}

/// Makes the folder before a long run, so that a bad path costs nothing.
pub fn prepare(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make {}. Give --report another folder", folder.display()))
}

pub fn write(folder: &Path, name: &str, text: String) -> Result<()> {
    let path = folder.join(name);
    std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
}

impl Findings<'_> {
    /// Writes the page, JUnit XML, JSON and Markdown into `folder`.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let files = [
            ("index.html", page::render(self)?),
            ("junit.xml", junit::render(self)?),
            ("report.json", serde_json::to_string_pretty(self)? + "\n"),
            ("summary.md", summary::markdown(self)),
        ];
        files.into_iter().try_for_each(|(name, text)| write(folder, name, text))
    }

    /// On GitHub Actions, annotates the run and adds to the job's summary.
    pub fn tell_github(&self, output: Output) -> Result<()> {
        output.annotate(&summary::annotations(self));
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return Ok(()) };
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(summary::markdown(self).as_bytes()))
            .context("cannot add to the file that GITHUB_STEP_SUMMARY names")
    }
}
