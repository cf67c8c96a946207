//! The `stocktake` command.

mod audit;
mod backends;
mod broken_delta;
mod check;
mod driver;
mod explain;
mod gate;
mod init;
mod output;
mod probe;
mod rehearse;
mod replay;
mod report;
mod schema;
mod selftest;
mod serve;
mod store;
mod unsynced;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Injects crashes, races and stale releases into a catalog backend, and checks every rule.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 pass, 1 violation, 2 usage or set-up error, 3 inconclusive."
)]
struct Arguments {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Replay(replay::Replay),
    Explain(explain::Explain),
    Selftest(selftest::Selftest),
    Audit(audit::Audit),
    Probe(probe::Probe),
    Init(init::Init),
    Gate(gate::Gate),
    Rehearse(rehearse::Rehearse),
    #[command(hide = true)]
    Driver(serve::Serve),
}

fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let output = Output { json };
    let result = match command {
        Command::Check(check) => check.run(output),
        Command::Replay(replay) => replay.run(output),
        Command::Explain(explain) => explain.run(output),
        Command::Selftest(selftest) => selftest.run(output),
        Command::Audit(audit) => audit.run(output),
        Command::Probe(probe) => probe.run(output),
        Command::Init(init) => init.run(output),
        Command::Gate(gate) => gate.run(output),
        Command::Rehearse(rehearse) => rehearse.run(output),
        Command::Driver(serve) => serve.run(),
    };
    stocktake_drivers::clean_up();
    output.exit(result)
}
