//! The settings that the Inventory holds.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use refcat_catalog::{CatalogAdmin, Description, EmbargoReader};
use serde_json::json;
use stocktake_spec::Retention;

use crate::arguments::{self, duration_text, read_json};
use crate::failure::{Failure, Result};
use crate::open::ChangeArgs;
use crate::output::Report;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

/// Show embargo, or turn it on or off. While it is on, a seal does not publish
///
/// Turning it off releases nothing that is embargoed already.
#[derive(Args)]
pub struct Embargo {
    #[command(flatten)]
    change: ChangeArgs,
    switch: Option<Switch>,
}

impl Embargo {
    pub async fn run(self) -> Result<Report> {
        let admin = self.change.admin().await?;
        let (seq, on) = match self.switch.map(|switch| switch == Switch::On) {
            Some(on) => (admin.set_embargo(on).await?, on),
            None => {
                let inventory = EmbargoReader::new(admin.storage()).inventory().await?;
                (inventory.version().seq, inventory.version().embargo)
            }
        };
        let text = if on { "Embargo is on." } else { "Embargo is off." };
        Ok(Report::new(json!({ "seq": seq, "embargo": on }), text))
    }
}

/// Replace the catalog's DCAT description, which is public at once
#[derive(Args)]
pub struct Describe {
    #[command(flatten)]
    change: ChangeArgs,
    /// JSON, in the form that `refcat description` prints
    file: PathBuf,
}

impl Describe {
    pub async fn run(self) -> Result<Report> {
        let description: Description = read_json(&self.file)?;
        let seq = self.change.admin().await?.describe(&description).await?;
        Ok(Report::new(json!({ "seq": seq }), format!("Version {seq} holds the description.")))
    }
}

/// Show or set the retention windows. A window that is not given stays as it is
///
/// They must satisfy backup <= data <= tombstone, and poll < inventory.
#[derive(Args)]
pub struct SetRetention {
    #[command(flatten)]
    change: ChangeArgs,
    /// How long backups are kept
    #[arg(long, value_name = "LENGTH", value_parser = arguments::window)]
    backup: Option<Duration>,
    /// From an edition's retirement to the deletion of its files
    #[arg(long, value_name = "LENGTH", value_parser = arguments::window)]
    data: Option<Duration>,
    /// From being superseded or withdrawn to retirement, which ends the chance of a rollback
    #[arg(long, value_name = "LENGTH", value_parser = arguments::window)]
    superseded: Option<Duration>,
    /// From retirement to the end of the tombstone
    #[arg(long, value_name = "LENGTH", value_parser = arguments::window)]
    tombstone: Option<Duration>,
    /// From a version being replaced to its deletion
    #[arg(long, value_name = "LENGTH", value_parser = arguments::window)]
    inventory: Option<Duration>,
    /// The longest poll interval of any reader, plus its time to fetch [at first: 5min]
    #[arg(long, value_name = "LENGTH", value_parser = arguments::window)]
    poll: Option<Duration>,
    /// How many of the newest versions are kept whatever their age [at first: 100]
    #[arg(long, value_name = "N")]
    keep_versions: Option<u64>,
}

impl SetRetention {
    fn applied_to(&self, old: Option<Retention>) -> Result<Retention> {
        let window = |name: &str, given: Option<Duration>, stored: Option<u64>| {
            given.map(|length| length.as_secs()).or(stored).ok_or_else(|| {
                Failure::usage(format!(
                    "--{name} is missing. The first time, give --backup, --data, --superseded, \
                     --tombstone and --inventory."
                ))
            })
        };
        Ok(Retention {
            backup_seconds: window("backup", self.backup, old.map(|o| o.backup_seconds))?,
            data_seconds: window("data", self.data, old.map(|o| o.data_seconds))?,
            superseded_seconds: window(
                "superseded",
                self.superseded,
                old.map(|o| o.superseded_seconds),
            )?,
            tombstone_seconds: window(
                "tombstone",
                self.tombstone,
                old.map(|o| o.tombstone_seconds),
            )?,
            inventory_seconds: window(
                "inventory",
                self.inventory,
                old.map(|o| o.inventory_seconds),
            )?,
            poll_seconds: window("poll", self.poll, Some(old.map_or(300, |o| o.poll_seconds)))?,
            keep_versions: self.keep_versions.unwrap_or(old.map_or(100, |o| o.keep_versions)),
        })
    }

    pub async fn run(self) -> Result<Report> {
        let storage = self.change.storage().await?;
        let inventory = EmbargoReader::new(&storage).inventory().await?;
        let (mut seq, mut windows) = (inventory.version().seq, inventory.version().retention());
        let given =
            [self.backup, self.data, self.superseded, self.tombstone, self.inventory, self.poll];
        if given.iter().any(Option::is_some) || self.keep_versions.is_some() {
            let next = windows.insert(self.applied_to(windows)?);
            seq = CatalogAdmin::new(&storage).set_retention(next).await?;
        }
        let report = Report::new(json!({ "seq": seq, "windows": windows }), "");
        let Some(windows) = windows else { return Ok(report.line("No windows are set.")) };
        let named = [
            ("backup", windows.backup_seconds),
            ("data", windows.data_seconds),
            ("superseded", windows.superseded_seconds),
            ("tombstone", windows.tombstone_seconds),
            ("inventory", windows.inventory_seconds),
            ("poll", windows.poll_seconds),
        ];
        let lines = named.map(|(name, seconds)| format!("{name:15}{}", duration_text(seconds)));
        Ok(report.line(lines.join("\n")).line(format!("keep-versions  {}", windows.keep_versions)))
    }
}
