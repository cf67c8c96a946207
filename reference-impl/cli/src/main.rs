//! `refcat`: the command line of the reference catalog.
//!
//! A command is a struct of arguments whose `run` returns a [`Report`] or a [`Failure`]. Only
//! [`output`] prints, so every command has the same `--json` and the same exit statuses.

mod access;
mod admin;
mod arguments;
mod failure;
mod files;
mod health;
mod litter;
mod open;
mod output;
mod progress;
mod public;
mod sealing;
#[cfg(feature = "editions")]
mod tables;
mod working;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::output::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
A first catalog:
  refcat create stats
  refcat add stats rates rates.csv
  refcat seal stats rates
  refcat editions stats rates

CATALOG is a folder, az://container/prefix, abfss://container@account.dfs.core.windows.net/prefix \
or s3://bucket/prefix. Credentials come from the usual AZURE_* and AWS_* variables.

Exit status: 0 done, 1 refused or a fault found, 2 usage or set-up error, 3 outcome unknown.";

/// Keeps tables as immutable editions, and decides which are live.
#[derive(Parser)]
#[command(name = "refcat", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Create(working::Create),
    Begin(working::Begin),
    Add(files::Add),
    AddAll(files::AddAll),
    Remove(files::Remove),
    Working(working::Working),
    Seal(working::Seal),
    Discard(working::Discard),
    Repair(working::Repair),
    Products(public::Products),
    Editions(public::Editions),
    Files(public::Files),
    Get(public::Get),
    Description(public::ShowDescription),
    Watch(public::Watch),
    Status(health::Status),
    Doctor(health::Doctor),
    VerifyCatalog(health::VerifyCatalog),
    #[cfg(feature = "editions")]
    #[command(flatten)]
    Tables(tables::Command),
    Admin(admin::Admin),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self) -> Result<Report> {
        match self {
            Self::Create(command) => command.run().await,
            Self::Begin(command) => command.run().await,
            Self::Add(command) => command.run().await,
            Self::AddAll(command) => command.run().await,
            Self::Remove(command) => command.run().await,
            Self::Working(command) => command.run().await,
            Self::Seal(command) => command.run().await,
            Self::Discard(command) => command.run().await,
            Self::Repair(command) => command.run().await,
            Self::Products(command) => command.run().await,
            Self::Editions(command) => command.run().await,
            Self::Files(command) => command.run().await,
            Self::Get(command) => command.run().await,
            Self::Description(command) => command.run().await,
            Self::Watch(command) => command.run().await,
            Self::Status(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::VerifyCatalog(command) => command.run().await,
            #[cfg(feature = "editions")]
            Self::Tables(command) => command.run().await,
            Self::Admin(command) => command.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "refcat", &mut script);
                let script = String::from_utf8_lossy(&script);
                Ok(Report::new(json!({ "script": script }), script))
            }
        }
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    output::use_json(cli.json);
    output::finish(match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime.block_on(cli.command.run()),
        Err(error) => Err(Failure::usage(format!("cannot start: {error}"))),
    })
}
