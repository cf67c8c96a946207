//! Backups, full exports and the live-only replica.

use std::time::{Duration, Instant};

use clap::Args;
use refcat_catalog::admin::Copied;
use refcat_catalog::health::replica_lag;
use refcat_catalog::{CatalogAdmin, EmbargoReader, Storage};
use refcat_delta::LogKind;
use refcat_stores::Location;
use serde_json::json;

use crate::arguments::interval;
use crate::failure::{Failure, Result};
use crate::open::{self, CatalogArg};
use crate::output::{Report, count};
use crate::progress::{self, Meter};

/// A catalog, and where its copy goes.
#[derive(Args)]
pub struct Pair {
    #[command(flatten)]
    catalog: CatalogArg,
    /// An empty location, or one that this command has written to before
    #[arg(value_hint = clap::ValueHint::DirPath)]
    target: String,
}

/// A location as a path in which one that is inside another starts with it.
fn as_path(location: &Location) -> std::path::PathBuf {
    let Some(folder) = location.folder() else { return location.to_string().into() };
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    let resolved = folder.ancestors().find_map(|existing| {
        Some(existing.canonicalize().ok()?.join(folder.strip_prefix(existing).ok()?))
    });
    resolved.unwrap_or(folder)
}

impl Pair {
    /// A new target takes `log`.
    pub async fn open(&self, log: LogKind) -> Result<(CatalogAdmin, Storage)> {
        let (source, target) = (self.catalog.location()?, self.target.parse()?);
        let (one, other) = (as_path(&source), as_path(&target));
        if one.starts_with(&other) || other.starts_with(&one) {
            return Err(Failure::usage("one location is inside the other. Choose another target."));
        }
        let source = self.catalog.storage().await?;
        source.check_marker().await?;
        Ok((CatalogAdmin::new(&source), open::storage_on(&target, log).await?))
    }
}

fn copied(copy: &Copied) -> Report {
    let (editions, files) = (count(copy.editions, "edition"), count(copy.files_copied, "file"));
    let report = copy.damaged.iter().map(|d| &d.message).fold(Report::new(copy, ""), Report::line);
    let report = report.line(format!(
        "The copy is at version {}, with {editions}. Copied {files} and deleted {}.",
        copy.seq, copy.files_deleted
    ));
    match copy.damaged.len() {
        0 => report.line("It holds embargoed editions too: guard it as you guard the catalog."),
        damaged => report
            .line(format!("It is incomplete: it lacks {}.", count(damaged, "damaged edition")))
            .refused_if(true),
    }
}

/// Copy the Inventory and every recorded edition, in dependency order
///
/// Run again on the same target, it copies only what is new, and never deletes. The inbox and
/// WorkingCopies are left out. `refcat verify-catalog TARGET` proves the backup.
#[derive(Args)]
pub struct Backup {
    #[command(flatten)]
    pair: Pair,
}

impl Backup {
    pub async fn run(self) -> Result<Report> {
        let (admin, target) = self.pair.open(LogKind::default()).await?;
        Ok(copied(&admin.backup(&target, &Meter(progress::items("Copying", 0))).await?))
    }
}

/// Bring a live-only replica, or a full copy, up to date. Run one export at a time for a target
#[derive(Args)]
#[group(id = "extent", required = true, multiple = false, args = ["live_only", "full"])]
pub struct Export {
    #[command(flatten)]
    pair: Pair,
    /// Only what is live, in a read-only replica that is safe outside the embargo boundary
    #[arg(long)]
    live_only: bool,
    /// Everything that a backup holds, embargoed editions included, deleting what is retired
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    repeat: Repeat,
}

/// Whether a command keeps its target up to date.
#[derive(Args)]
pub struct Repeat {
    /// Keep running, with this long between rounds. A round that fails is tried again
    #[arg(long, value_name = "LENGTH", value_parser = interval)]
    every: Option<Duration>,
    /// Stop after this many rounds
    #[arg(long, value_name = "N", requires = "every")]
    rounds: Option<std::num::NonZeroU64>,
}

impl Export {
    async fn once(&self, admin: &CatalogAdmin, target: &Storage) -> Result<Report> {
        if self.full {
            let meter = Meter(progress::items("Copying", 0));
            return Ok(copied(&admin.export_full(target, &meter).await?));
        }
        let _spinner = progress::spinner("Exporting");
        // A replica that does not exist yet has no lag, and the export reports any other trouble.
        let (waited, began) = (replica_lag(admin.storage(), target).await.ok(), Instant::now());
        let done = admin.export_live(target).await?;
        let lag = waited.map(|waited| waited.map_or(0., |w| (w + began.elapsed()).as_secs_f64()));
        let (editions, files) = (count(done.editions, "edition"), count(done.files_copied, "file"));
        let text = format!(
            "The replica is at its version {}, with {editions}. Copied {files} and deleted {}.{}",
            done.seq,
            done.files_deleted,
            lag.map(|lag| format!(" Lag: {lag:.1} s.")).unwrap_or_default()
        );
        Ok(Report::new(&done, text).field("lag_seconds", lag))
    }

    pub async fn run(self) -> Result<Report> {
        let (admin, target) = self.pair.open(LogKind::default()).await?;
        self.repeat.run(&admin, async || self.once(&admin, &target).await).await
    }
}

impl Repeat {
    /// Calls `once`, and if asked to, again whenever the catalog has changed.
    pub async fn run(
        &self,
        admin: &CatalogAdmin,
        once: impl AsyncFn() -> Result<Report>,
    ) -> Result<Report> {
        let Some(every) = self.every else { return once().await };
        let reader = EmbargoReader::new(admin.storage());
        let (mut exported, mut current_at) = (None, None);
        let mut last = Report::printed();
        for round in 0..self.rounds.map_or(u64::MAX, u64::from) {
            if round > 0 {
                tokio::time::sleep(every).await;
            }
            let began = Instant::now();
            let seen = reader.inventory().await.ok();
            let seen = seen.map(|seen| (seen.version().restore_epoch, seen.version().seq));
            if seen.is_some() && seen == exported {
                current_at = Some(began);
                continue;
            }
            let report = match once().await {
                // Trying again cannot mend a wrong target.
                Err(failure) if round == 0 && failure.code == "not-a-catalog" => {
                    return Err(failure);
                }
                Err(failure) => failed_round(failure, current_at),
                Ok(report) => report,
            };
            let is_done = report.exit == crate::failure::Exit::Done;
            (exported, last.exit) = (seen.filter(|_| is_done), report.exit);
            current_at = is_done.then_some(began).or(current_at);
            // An export keeps going when nobody reads its output.
            let _ = report.print();
        }
        Ok(last)
    }
}

/// With the source unread, the lag is at most the time since the target was known to be current.
fn failed_round(failure: Failure, current_at: Option<Instant>) -> Report {
    let lag = current_at.map(|time| time.elapsed().as_secs_f64());
    let bound = lag.map(|lag| format!(" Lag: up to {lag:.1} s.")).unwrap_or_default();
    let text = format!("The export failed, and will be tried again: {}{bound}", failure.message);
    Report { exit: failure.exit, json: json!({ "error": failure, "lag_seconds": lag }), text }
}
