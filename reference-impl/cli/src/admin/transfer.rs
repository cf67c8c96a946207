//! The Delta mirror, and moving a catalog to the other log.

use clap::Args;
use refcat_catalog::admin::Transferred;
use refcat_catalog::{CatalogAdmin, Storage};
use refcat_delta::LogKind;

use super::copy::{Pair, Repeat};
use crate::failure::{Failure, Result};
use crate::output::{Report, count};
use crate::progress::{self, Meter};

fn transferred(done: &Transferred) -> Report {
    let versions = count(done.versions_copied as usize, "version");
    let text = match done.seq {
        0 => "The catalog has no versions yet.".into(),
        seq => format!("Copied {versions}. The target has versions {} to {seq}.", done.first_seq),
    };
    let report = Report::new(done, text);
    match done.versions_lost.last() {
        None => report,
        Some(last) => report.line(format!(
            "Version {last} cannot be read in the catalog, so the target's history starts after it."
        )),
    }
}

/// Bring a Delta table of the Inventory's rows up to date, for queries and governance
///
/// The table is TARGET/inventory. It is never authoritative, and holds no edition's files. Unless
/// --full is given it holds only what is live, and is safe outside the embargo boundary. Run one
/// mirror at a time for a target.
#[derive(Args)]
pub struct Mirror {
    #[command(flatten)]
    pair: Pair,
    /// Every entry and tombstone, embargoed ones included, and every version with its event
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    repeat: Repeat,
}

impl Mirror {
    async fn once(&self, admin: &CatalogAdmin, target: &Storage) -> Result<Report> {
        if self.full {
            let done = admin.mirror_full(target, &Meter(progress::items("Mirroring", 0))).await?;
            let caution = "It holds embargoed entries too: guard it as you guard the catalog.";
            return Ok(transferred(&done).line(caution));
        }
        let done = admin.mirror_live(target).await?;
        let editions = count(done.editions, "live edition");
        let text = format!("The mirror is at its version {}, with {editions}.", done.seq);
        Ok(Report::new(&done, text))
    }

    pub async fn run(self) -> Result<Report> {
        let (admin, target) = self.pair.open(LogKind::Delta).await?;
        self.repeat.run(&admin, async || self.once(&admin, &target).await).await
    }
}

/// Copy the catalog, with its history, to a new catalog on either log
///
/// Stop every writer first, and point them at TARGET afterwards. The target is read-only until the
/// copy is complete, and a copy that was interrupted goes on when it is run again.
#[derive(Args)]
pub struct CopyCatalog {
    #[command(flatten)]
    pair: Pair,
    /// How the target's Inventory is stored: root-and-leaf, or delta for a Delta table
    #[arg(long, value_name = "LOG")]
    log: LogKind,
}

impl CopyCatalog {
    pub async fn run(self) -> Result<Report> {
        let (admin, target) = self.pair.open(self.log).await?;
        if target.log().marker_name() != self.log.log().marker_name() {
            return Err(Failure::usage(
                "the target is on the other log. Choose an empty location.",
            ));
        }
        let done = admin.copy_to(&target, &Meter(progress::items("Copying", 0))).await?;
        let report = done.damaged.iter().map(|d| &d.message).fold(transferred(&done), Report::line);
        let files = count(done.files_copied, "file");
        Ok(match done.damaged.len() {
            0 => {
                report.line(format!("Copied {files}. Point every writer and reader at the target."))
            }
            damaged => {
                let editions = count(damaged, "damaged edition");
                let text = format!(
                    "It lacks {editions}, so it is read-only. Mend that and run this again."
                );
                report.line(text).refused_if(true)
            }
        })
    }
}
