//! Deleting editions' files.

use std::time::Duration;

use clap::Args;
use indicatif::HumanBytes;
use refcat_catalog::admin::Deletion;
use stocktake_spec::{EditionId, ProductId};

use crate::arguments::duration;
use crate::failure::Result;
use crate::open::ChangeArgs;
use crate::output::{Report, count};
use crate::progress::spinner;

fn amount(deleted: &[Deletion]) -> String {
    let bytes = HumanBytes(deleted.iter().map(|deletion| deletion.bytes).sum());
    format!("{} ({bytes})", count(deleted.len(), "file"))
}

/// Retire old editions and delete their files. This is a dry run unless --apply is given
#[derive(Args)]
pub struct Prune {
    #[command(flatten)]
    change: ChangeArgs,
    /// For a catalog with no retention windows: retire and delete what was superseded or
    /// withdrawn at least this long ago
    #[arg(long, value_name = "LENGTH", value_parser = duration)]
    older_than: Option<Duration>,
    /// Do it, and record what was deleted in the catalog's deletion log
    #[arg(long)]
    apply: bool,
    /// Only say what would be done, which is the default
    #[arg(long, conflicts_with = "apply")]
    dry_run: bool,
}

impl Prune {
    pub async fn run(self) -> Result<Report> {
        let (admin, _spinner) = (self.change.admin().await?, spinner("Pruning"));
        let pruned = match self.apply {
            true => admin.prune(self.older_than).await?,
            false => admin.prune_dry_run(self.older_than).await?,
        };
        let mut report = Report::new(&pruned, "").field("dry_run", !self.apply);
        for name in &pruned.retired {
            report = report.line(format!("retire  {}  {}", name.product, name.edition));
        }
        for deletion in &pruned.deleted {
            report = report.line(format!("delete  {}", deletion.path));
        }
        for (product, why) in &pruned.stopped {
            report = report.line(format!("skip    {product}: {}", why.message));
        }
        if let Some(first_seq) = pruned.first_seq {
            report = report.line(format!("expire  versions below {first_seq}"));
        }
        let (editions, files) = (count(pruned.retired.len(), "edition"), amount(&pruned.deleted));
        let tombstones = count(pruned.expired_tombstones.len(), "tombstone");
        let summary = match self.apply {
            true => format!("Retired {editions}, deleted {files} and expired {tombstones}."),
            false => format!(
                "Dry run. With --apply, this would retire {editions}, delete {files} and expire \
                 {tombstones}."
            ),
        };
        Ok(report.line(summary).refused_if(!pruned.stopped.is_empty()))
    }
}

/// Delete editions that are not live, at once and for good
#[derive(Args)]
pub struct Expunge {
    #[command(flatten)]
    change: ChangeArgs,
    product: ProductId,
    #[arg(required = true, value_name = "EDITION")]
    editions: Vec<EditionId>,
}

impl Expunge {
    pub async fn run(self) -> Result<Report> {
        let _spinner = spinner("Expunging");
        let gone = self.change.admin().await?.expunge(&self.product, &self.editions).await?;
        let mut report =
            Report::new(&gone, format!("Deleted {}. Still to do:", amount(&gone.deleted)))
                .line(format!(
                    "  Purge from any CDN and from serving disks: {}",
                    gone.purge.join(" ")
                ))
                .line(format!("  Scrub the backups and copies made since {}.", gone.backups_since));
        for edition in &gone.descendants {
            report = report
                .line(format!("  Check whether the later edition {edition} repeats the values."));
        }
        Ok(report)
    }
}
