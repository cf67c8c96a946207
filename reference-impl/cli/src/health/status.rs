//! `refcat status`, for people, scripts and Prometheus.

use std::time::Duration;

use clap::Args;
use refcat_catalog::Storage;
use refcat_catalog::health::{self, Alert, Limits, Witnesses};

use crate::access::AccessArgs;
use crate::arguments::duration;
use crate::failure::{Failure, Result};
use crate::open::{self, CatalogArg};
use crate::output::{self, Report};
use crate::progress::spinner;

/// Evaluate the alerts that storage can show. The exit status is 1 if any fires
#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    catalog: CatalogArg,
    /// Print Prometheus's text format, and exit with 0 whatever fires
    #[arg(long)]
    prometheus: bool,
    /// The newest backup, to check its age
    #[arg(long, value_name = "LOCATION")]
    backup: Option<String>,
    /// The live-only replica, to check its lag
    #[arg(long, value_name = "LOCATION")]
    replica: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
    /// How late a release, a seal, a prune or the replica may be
    #[arg(long, value_name = "LENGTH", default_value = "2m", value_parser = duration)]
    grace: Duration,
    /// How long an upload may wait in the inbox
    #[arg(long, value_name = "LENGTH", default_value = "4d", value_parser = duration)]
    pending_max: Duration,
    /// How long a WorkingCopy may stay open
    #[arg(long, value_name = "LENGTH", default_value = "7d", value_parser = duration)]
    working_copy_max: Duration,
    /// How old the backup may be
    #[arg(long, value_name = "LENGTH", default_value = "26h", value_parser = duration)]
    backup_max: Duration,
}

async fn opened(location: Option<&String>) -> Result<Option<Storage>> {
    let Some(location) = location else { return Ok(None) };
    open::storage(&location.parse()?).await.map(Some)
}

/// Every label is one of our own words, so nothing needs escaping.
fn prometheus(status: &health::Status) -> String {
    let mut text = String::new();
    let mut gauge = |name: &str, help: &str, samples: Vec<(String, u64)>| {
        if !samples.is_empty() {
            text += &format!("# HELP refcat_{name} {help}\n# TYPE refcat_{name} gauge\n");
            text.extend(samples.iter().map(|(labels, n)| format!("refcat_{name}{labels} {n}\n")));
        }
    };
    let alerts = (status.alerts.iter())
        .filter_map(|alert| Some((format!("{{alert=\"{}\"}}", alert.id), alert.firing?.into())));
    gauge(
        "alert",
        "Whether the alert fires. One that was not checked is absent.",
        alerts.collect(),
    );
    let editions =
        status.editions.iter().map(|(state, n)| (format!("{{state=\"{state}\"}}"), *n as u64));
    gauge("editions", "Editions in each state.", editions.collect());
    let now = status.now.millis().unsigned_abs() / 1000;
    for (name, help, value) in [
        ("inventory_seq", "The newest version.", status.seq),
        ("restore_epoch", "The epoch, which each restore raises.", status.restore_epoch),
        ("embargo", "Whether embargo is on.", status.embargo.map(u64::from)),
        ("pending_uploads", "Uploads in the inbox.", status.pending.map(|n| n as u64)),
        ("backup_age_seconds", "The age of the backup.", status.backup_age_seconds),
        ("replica_lag_seconds", "How far behind the replica is.", status.replica_lag_seconds),
        ("status_timestamp_seconds", "When these figures were taken.", Some(now)),
    ] {
        gauge(name, help, value.map(|value| (String::new(), value)).into_iter().collect());
    }
    text
}

fn summary(status: &health::Status) -> String {
    let Some((seq, embargo)) = status.seq.zip(status.embargo) else {
        return "The newest version cannot be read.".into();
    };
    let counts = status.editions.iter().map(|(state, count)| format!("{count} {state}"));
    let (counts, embargo) = (counts.collect::<Vec<_>>(), if embargo { "on" } else { "off" });
    format!("Version {seq}, with embargo {embargo}. Editions: {}.", counts.join(", "))
}

impl Status {
    pub async fn run(self) -> Result<Report> {
        if self.prometheus && output::is_json() {
            return Err(Failure::usage("give --prometheus or --json, not both."));
        }
        let unlisted_readers = self.access.outsiders()?.map(|outsiders| outsiders.len());
        let (storage, _spinner) = (self.catalog.storage().await?, spinner("Checking"));
        let (backup, replica) =
            (opened(self.backup.as_ref()).await?, opened(self.replica.as_ref()).await?);
        let with =
            Witnesses { backup: backup.as_ref(), replica: replica.as_ref(), unlisted_readers };
        let limits = Limits {
            grace: self.grace,
            pending: self.pending_max,
            working_copy: self.working_copy_max,
            backup: self.backup_max,
        };
        let status = health::status(&storage, limits, with).await?;
        if self.prometheus {
            return Ok(Report::new(&status, prometheus(&status)));
        }
        let line = |Alert { id, firing, message }: &Alert| {
            let state = firing.map_or("unchecked", |firing| if firing { "FIRING" } else { "ok" });
            format!("{state:11}{id:20}{message}").trim_end().to_owned()
        };
        let report = Report::new(&status, summary(&status));
        let report = status.alerts.iter().map(line).fold(report, Report::line);
        Ok(report.refused_if(status.alerts.iter().any(|alert| alert.firing == Some(true))))
    }
}
