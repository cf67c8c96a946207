//! `refcat admin`: the commands that see or change what the public cannot.

mod copy;
mod inspect;
mod publish;
mod recover;
mod retain;
mod settings;
mod takedown;
mod transfer;

use clap::{Args, Subcommand};
use stocktake_spec::Change;

use crate::failure::Result;
use crate::output::Report;

/// Release, roll back, prune, export and restore. These commands can see embargoed editions
#[derive(Args)]
pub struct Admin {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Editions(inspect::Editions),
    Files(inspect::Files),
    Get(inspect::Get),
    #[cfg(feature = "editions")]
    Query(crate::tables::AdminQuery),
    History(inspect::History),
    HeldBack(inspect::HeldBack),
    Embargo(settings::Embargo),
    Describe(settings::Describe),
    Upload(publish::Upload),
    Fold(publish::Fold),
    Preflight(publish::Preflight),
    ReleaseDue(publish::ReleaseDue),
    Release(publish::Release),
    Cancel(takedown::Cancel),
    SupersedePending(takedown::SupersedePending),
    Rollback(takedown::Rollback),
    Withdraw(takedown::Withdraw),
    Retention(settings::SetRetention),
    Prune(retain::Prune),
    Expunge(retain::Expunge),
    Deletions(retain::Deletions),
    Export(copy::Export),
    Mirror(transfer::Mirror),
    Copy(transfer::CopyCatalog),
    Backup(copy::Backup),
    Reinstate(recover::Reinstate),
    Correct(recover::Correct),
    Restore(recover::Restore),
    RebuildInventory(recover::RebuildInventory),
    AdvanceCurrent(recover::AdvanceCurrent),
}

impl Admin {
    pub async fn run(self) -> Result<Report> {
        match self.command {
            Command::Editions(command) => command.run().await,
            Command::Files(command) => command.run().await,
            Command::Get(command) => command.run().await,
            #[cfg(feature = "editions")]
            Command::Query(command) => command.run().await,
            Command::History(command) => command.run().await,
            Command::HeldBack(command) => command.run().await,
            Command::Embargo(command) => command.run().await,
            Command::Describe(command) => command.run().await,
            Command::Upload(command) => command.run().await,
            Command::Fold(command) => command.run().await,
            Command::Preflight(command) => command.run().await,
            Command::ReleaseDue(command) => command.run().await,
            Command::Release(command) => command.run().await,
            Command::Cancel(command) => command.run().await,
            Command::SupersedePending(command) => command.run().await,
            Command::Rollback(command) => command.run().await,
            Command::Withdraw(command) => command.run().await,
            Command::Retention(command) => command.run().await,
            Command::Prune(command) => command.run().await,
            Command::Expunge(command) => command.run().await,
            Command::Deletions(command) => command.run().await,
            Command::Export(command) => command.run().await,
            Command::Mirror(command) => command.run().await,
            Command::Copy(command) => command.run().await,
            Command::Backup(command) => command.run().await,
            Command::Reinstate(command) => command.run().await,
            Command::Correct(command) => command.run().await,
            Command::Restore(command) => command.run().await,
            Command::RebuildInventory(command) => command.run().await,
            Command::AdvanceCurrent(command) => command.run().await,
        }
    }
}

fn moved(Change { product, edition, from, to }: &Change) -> String {
    format!("{product}  {edition}  {from} -> {to}")
}
