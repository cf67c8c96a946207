//! The `stocktake` command, run as a user runs it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod check;
mod drivers;
mod gate;
mod rehearse;
mod report;
mod schema;
mod selftest;

use std::path::Path;
use std::process::Command;

const STOCKTAKE: &str = env!("CARGO_BIN_EXE_stocktake");

/// `stocktake`, to be run in `folder` and outside any CI job that runs these tests.
fn command(folder: &Path) -> Command {
    let mut command = Command::new(STOCKTAKE);
    command.current_dir(folder).env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
    command
}

/// The exit status, standard output and standard error of `stocktake`, run in `folder`.
fn stocktake(folder: &Path, arguments: &str) -> (i32, String, String) {
    let output = command(folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}
