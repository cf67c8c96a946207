//! The public commands. They hold a [`Catalog`], so they cannot write or see what is not live.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use refcat_catalog::{Edition, LiveInventory};
use serde_json::{Value, json};
use stocktake_spec::document::Entry;
use stocktake_spec::outcome::Code;
use stocktake_spec::{ProductId, SchemaVersion};

use crate::failure::{Failure, Result};
use crate::files::{given_name, rows_of};
use crate::open::CatalogArg;
use crate::output::{self, Report, count};
use crate::{arguments, progress};

pub fn entry_json((product, entry): (&ProductId, &Entry)) -> Value {
    json!({
        "product_id": product,
        "edition_id": entry.edition_id,
        "state": entry.state,
        "previous": entry.previous,
        "schema_version": entry.schema_version,
        "since": entry.state_changed_at,
    })
}

/// List the products that have a live edition
#[derive(Args)]
pub struct Products {
    #[command(flatten)]
    catalog: CatalogArg,
}

impl Products {
    pub async fn run(self) -> Result<Report> {
        let rows = self.catalog.public().await?.live().entries().map(entry_json).collect();
        let fields = ["product_id", "edition_id", "schema_version", "since"];
        Ok(Report::rows(rows, &fields, "No product is live."))
    }
}

/// List a product's live editions: one for each schema version
#[derive(Args)]
pub struct Editions {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
}

impl Editions {
    pub async fn run(self) -> Result<Report> {
        let (live, product) = (self.catalog.public_of(&self.product).await?.live(), &self.product);
        let rows: Vec<_> = live.editions(product).map(|e| entry_json((product, e))).collect();
        if rows.is_empty() {
            live.head(product, None)?;
        }
        Ok(Report::rows(rows, &["edition_id", "state", "previous", "schema_version", "since"], ""))
    }
}

/// A product's live edition.
#[derive(Args)]
pub struct HeadArgs {
    #[command(flatten)]
    pub catalog: CatalogArg,
    pub product: ProductId,
    /// Which head, if the product is live at several schema versions
    #[arg(long, value_name = "VERSION")]
    pub schema_version: Option<SchemaVersion>,
}

impl HeadArgs {
    pub async fn view(&self) -> Result<Edition> {
        let catalog = self.catalog.public_of(&self.product).await?;
        Ok(catalog.view(&self.product, self.schema_version.as_ref()).await?)
    }
}

/// List the files of a product's live edition
#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    head: HeadArgs,
}

impl Files {
    pub async fn run(self) -> Result<Report> {
        Ok(rows_of(&self.head.view().await?))
    }
}

/// Fetch a file of a product's live edition, checked against its digest
#[derive(Args)]
pub struct Get {
    #[command(flatten)]
    head: HeadArgs,
    /// Its name or path, as `refcat files` shows them
    name: String,
    /// Write it here, not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Get {
    pub async fn run(self) -> Result<Report> {
        fetch(&self.head.view().await?, &self.name, self.output.as_deref()).await
    }
}

/// Copies one file out. No byte is handed over until all of them have been checked.
pub async fn fetch(edition: &Edition, name: &str, output: Option<&Path>) -> Result<Report> {
    if output.is_none() && output::is_json() {
        return Err(Failure::usage("stdout cannot hold both the file and JSON. Add --output."));
    }
    let named = edition.manifest().files.iter();
    let named = named.filter(|f| given_name(f) == name || edition.path_of(f).as_ref() == name);
    let file = match named.collect::<Vec<_>>()[..] {
        [file] => file,
        [] => {
            let message = format!("the edition has no file {name}. `refcat files` lists them.");
            return Err(Failure::refused(Code::NotFound, message));
        }
        _ => {
            return Err(Failure::usage(format!("several files are called {name}. Give its path.")));
        }
    };
    let failed = |error| Failure::file("write", output.unwrap_or(Path::new("the output")), error);
    let mut spool = tempfile::tempfile().map_err(failed)?;
    let (bar, mut written) = (progress::bytes("Fetching"), Ok(()));
    bar.set_length(file.size);
    let streamed = edition.stream(file, |piece| {
        bar.inc(piece.len() as u64);
        if written.is_ok() {
            written = spool.write_all(&piece);
        }
    });
    streamed.await?;
    drop(bar);
    written.and_then(|()| spool.rewind()).map_err(failed)?;
    let Some(output) = output else {
        return match std::io::copy(&mut spool, &mut std::io::stdout().lock()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(failed(error)),
            _ => Ok(Report::printed()),
        };
    };
    (std::fs::File::create(output).and_then(|mut to| std::io::copy(&mut spool, &mut to)))
        .map_err(failed)?;
    let json =
        json!({ "edition_id": edition.id(), "size": file.size, "sha256": file.digests.sha256 });
    Ok(Report::new(json, format!("Wrote {}.", output.display())))
}

/// Show the catalog's DCAT description
#[derive(Args)]
pub struct ShowDescription {
    #[command(flatten)]
    catalog: CatalogArg,
}

impl ShowDescription {
    pub async fn run(self) -> Result<Report> {
        let json = json!(self.catalog.public().await?.live().description().unwrap_or_default());
        Ok(Report::new(&json, format!("{json:#}")))
    }
}

/// Poll the catalog as a serving process does, and print each change to the live view
///
/// When a poll fails, the last good view stands, and its staleness is printed.
#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    catalog: CatalogArg,
    /// The time between polls
    #[arg(long, value_name = "LENGTH", default_value = "5s", value_parser = arguments::interval)]
    every: Duration,
    /// Stop after this many polls
    #[arg(long, value_name = "N")]
    polls: Option<u64>,
}

impl Watch {
    pub async fn run(self) -> Result<Report> {
        let catalog = self.catalog.public().await?;
        let (mut shown, mut was_failing) = (LiveInventory::default(), true);
        for poll in 0..self.polls.unwrap_or(u64::MAX) {
            if poll > 0 {
                tokio::time::sleep(self.every).await;
                let _ = catalog.refresh().await;
            }
            let (live, failure) = (catalog.live(), catalog.freshness().failure);
            let (came, went) = (only_in(&live, &shown), only_in(&shown, &live));
            if was_failing || failure.is_some() || !came.is_empty() || !went.is_empty() {
                let (total, stale) = (live.entries().count(), catalog.staleness().as_secs_f64());
                let (editions, at) = (count(total, "live edition"), catalog.freshness().as_of);
                let text = match &failure {
                    None => format!("{at}  {editions}: {} came, {} went", came.len(), went.len()),
                    Some(why) => format!("{at}  holding {editions}, {stale:.0} s stale: {why}"),
                };
                let json = json!({
                    "as_of": at, "live": total, "came": came, "went": went,
                    "staleness_seconds": stale, "failure": failure.as_ref().map(|f| f.to_string()),
                });
                if Report::new(json, text).print().is_err() {
                    break;
                }
            }
            (shown, was_failing) = (live, failure.is_some());
        }
        Ok(Report::printed().refused_if(catalog.freshness().failure.is_some()))
    }
}

fn only_in(one: &LiveInventory, other: &LiveInventory) -> Vec<Value> {
    let new =
        one.entries().filter(|(id, e)| other.editions(id).all(|o| o.edition_id != e.edition_id));
    new.map(|(id, entry)| json!({ "product_id": id, "edition_id": entry.edition_id })).collect()
}
