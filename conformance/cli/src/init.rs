//! `stocktake init`: write a driver to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;
use stocktake_suite::harness::Verdict;

use crate::output::{Output, quoted};

/// Write the skeleton of a driver for your own backend
#[derive(Args)]
pub struct Init {
    /// In Python 3.11 or later
    #[arg(long, required = true)]
    python: bool,
    /// The file to write, which must not exist
    #[arg(default_value = "driver.py")]
    file: PathBuf,
}

impl Init {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let name = self.file.to_string_lossy();
        let written = File::create_new(&self.file)
            .and_then(|mut file| file.write_all(include_bytes!("../skeleton/driver.py")));
        if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            bail!("{name} exists, and is left as it was. Name another file");
        }
        written.with_context(|| format!("cannot write {name}"))?;
        let next = format!("stocktake check -- python3 {}", quoted(&name));
        output.text(format_args!(
            "Wrote {name}. Fill in its operations one by one, and run:\n\n  {next}\n"
        ));
        output.json(&json!({ "wrote": name, "next": next }))?;
        Ok(Verdict::Pass)
    }
}
