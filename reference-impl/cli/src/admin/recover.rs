//! Mending a catalog.

use std::collections::BTreeMap;

use clap::Args;
use refcat_catalog::CatalogAdmin;
use refcat_catalog::admin::Recovery;
use refcat_catalog::log::SEQ_MAX;
use serde_json::json;

use super::takedown::Subject;
use crate::arguments::Choice;
use crate::failure::{Failure, Result};
use crate::open::{CatalogArg, ChangeArgs};
use crate::output::Report;
use crate::progress::spinner;

/// Enter a withdrawn, retired or unrecorded edition as superseded, once its files verify
///
/// Stop prune and expunge first. `refcat admin rollback --to` can then make it live.
#[derive(Args)]
pub struct Reinstate {
    #[command(flatten)]
    subject: Subject,
}

impl Reinstate {
    pub async fn run(self) -> Result<Report> {
        let (subject, _spinner) = (self.subject, spinner("Verifying"));
        let seq = subject.change.admin().await?.reinstate(&subject.name()).await?;
        Ok(subject.now("superseded", seq))
    }
}

/// The good version to go back to.
#[derive(Args)]
pub struct Source {
    #[command(flatten)]
    change: ChangeArgs,
    /// The good version, which `refcat verify-catalog --find-newest-consistent` names
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..=SEQ_MAX))]
    from_seq: u64,
    /// Accept the loss of later history. Without this, the loss is only listed
    #[arg(long)]
    acknowledge: bool,
}

fn recovered(recovery: &Recovery) -> Report {
    let Recovery { seq, restore_epoch, changes, lost, frozen } = recovery;
    let mut report =
        Report::new(recovery, format!("Wrote version {seq}, in epoch {restore_epoch}."));
    let lost = lost.iter().map(|seq| format!("version {seq} could not be read, and is lost"));
    for line in changes.iter().map(super::moved).chain(lost) {
        report = report.line(format!("  {line}"));
    }
    if *frozen {
        report = report.line(
            "Embargo is on, and no release time is set. Repeat any withdrawal that was lost, then \
             purge the CDN.",
        );
    }
    report
}

/// Write the next version from a good one, over a damaged or wrong head
///
/// What later versions withdrew or retired stays so.
#[derive(Args)]
pub struct Correct {
    #[command(flatten)]
    source: Source,
}

impl Correct {
    pub async fn run(self) -> Result<Report> {
        let (Source { change, from_seq, acknowledge }, _spinner) =
            (self.source, spinner("Correcting"));
        Ok(recovered(&change.admin().await?.correct(from_seq, acknowledge).await?))
    }
}

/// Start a new epoch from a good version, after a failover or a copy from a backup
///
/// Stop every writer first. Embargo goes on, and release times are cleared.
#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    source: Source,
}

impl Restore {
    pub async fn run(self) -> Result<Report> {
        let (Source { change, from_seq, acknowledge }, _spinner) =
            (self.source, spinner("Restoring"));
        Ok(recovered(&change.admin().await?.restore(from_seq, acknowledge).await?))
    }
}

/// Make a new Inventory from the manifests, when every version is lost
///
/// Stop every writer first. Editions are recorded as embargoed, apart from the named heads and
/// their ancestors.
#[derive(Args)]
pub struct RebuildInventory {
    #[command(flatten)]
    change: ChangeArgs,
    /// An edition to make live. Repeat it for each head
    #[arg(long, value_name = "PRODUCT@EDITION")]
    head: Vec<Choice>,
}

impl RebuildInventory {
    pub async fn run(self) -> Result<Report> {
        let mut heads: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Choice { product, edition } in self.head {
            let unnamed = || Failure::usage(format!("name the edition too: {product}@EDITION."));
            let edition = edition.ok_or_else(unnamed)?;
            heads.entry(product).or_default().push(edition);
        }
        let _spinner = spinner("Rebuilding");
        Ok(recovered(&self.change.admin().await?.rebuild_inventory(&heads).await?))
    }
}

/// Point CURRENT at the newest version. This is always safe
#[derive(Args)]
pub struct AdvanceCurrent {
    #[command(flatten)]
    catalog: CatalogArg,
}

impl AdvanceCurrent {
    pub async fn run(self) -> Result<Report> {
        let (seq, moved) =
            CatalogAdmin::new(&self.catalog.storage().await?).advance_current().await?;
        let text = match moved {
            true => format!("Moved CURRENT to version {seq}."),
            false => format!("Nothing to move: the newest version is {seq}."),
        };
        Ok(Report::new(json!({ "seq": seq, "moved": moved }), text))
    }
}
