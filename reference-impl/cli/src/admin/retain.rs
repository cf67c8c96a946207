//! Deleting editions' files.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::Args;
use indicatif::HumanBytes;
use refcat_catalog::CatalogAdmin;
use refcat_catalog::admin::{Deletion, DeletionRecord};
use stocktake_spec::{EditionId, ProductId};

use crate::arguments::window;
use crate::failure::Result;
use crate::litter::Litter;
use crate::open::{CatalogArg, ChangeArgs};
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
    #[arg(long, value_name = "LENGTH", value_parser = window)]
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
            true => admin.prune_logged(self.older_than).await?,
            false => admin.prune_dry_run(self.older_than).await?,
        };
        let litter = Litter::abandoned(&self.change.catalog.location()?);
        let mut report = Report::new(&pruned, "").field("dry_run", !self.apply);
        report = litter.settle(report, self.apply);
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
        let admin = self.change.admin().await?;
        let gone = admin.expunge_logged(&self.product, &self.editions).await?;
        let location = self.change.catalog.location()?;
        let litter = Litter::of_expunged(&location, &self.product, &self.editions, &gone.deleted);
        let mut report = litter
            .settle(Report::new(&gone, ""), true)
            .line(format!("Deleted {}. Still to do:", amount(&gone.deleted)))
            .line(format!("  Purge from any CDN and from serving disks: {}", gone.purge.join(" ")))
            .line(format!("  Scrub the backups and copies made since {}.", gone.backups_since));
        for edition in &gone.descendants {
            report = report
                .line(format!("  Check whether the later edition {edition} repeats the values."));
        }
        Ok(report)
    }
}

/// Show the deletion log: what each prune and expunge deleted
#[derive(Args)]
pub struct Deletions {
    #[command(flatten)]
    catalog: CatalogArg,
    /// How many of the newest runs to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    last: usize,
}

impl Deletions {
    pub async fn run(self) -> Result<Report> {
        let records =
            CatalogAdmin::new(&self.catalog.storage().await?).deletions(self.last).await?;
        let mut report = Report::new(&records, if records.is_empty() { "No runs." } else { "" });
        for record in &records {
            let DeletionRecord { started_at, kind, actor, deleted, .. } = record;
            let end =
                if record.finished_at.is_some() { amount(deleted) } else { "unfinished".into() };
            report = report.line(format!("{started_at}  {kind} by {actor}: {end}"));
            let mut forecast: Option<BTreeSet<_>> =
                record.forecast.as_ref().map(|all| all.iter().map(|d| &d.path).collect());
            for Deletion { path, .. } in deleted {
                let is_foreseen = forecast.as_mut().is_none_or(|forecast| forecast.remove(path));
                let note = if is_foreseen { "" } else { "  (not forecast)" };
                report = report.line(format!("    deleted   {path}{note}"));
            }
            let left = forecast.into_iter().flatten().map(|path| format!("    forecast  {path}"));
            let skipped = record.stopped.iter().map(|product| format!("    skipped   {product}"));
            report = left.chain(skipped).fold(report, Report::line);
        }
        Ok(report)
    }
}
