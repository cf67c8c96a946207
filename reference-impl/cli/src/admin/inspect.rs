//! Looking at editions in any state, and at the history.

use std::path::PathBuf;

use clap::Args;
use refcat_catalog::admin::last_refusals;
use refcat_catalog::{Edition, EmbargoReader, Error};
use serde_json::json;
use stocktake_spec::document::Event;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
use stocktake_spec::{EditionId, Place, ProductId};

use crate::failure::{Failure, Result};
use crate::files::rows_of;
use crate::open::CatalogArg;
use crate::output::Report;
use crate::public::{entry_json, fetch};

/// List editions in every state, oldest first
#[derive(Args)]
pub struct Editions {
    #[command(flatten)]
    catalog: CatalogArg,
    /// [default: every product]
    product: Option<ProductId>,
    /// Only these: embargoed, live, superseded, withdrawn, or retired or unrecorded, which are
    /// listed only when asked for
    #[arg(long, value_delimiter = ',')]
    state: Vec<Place>,
}

impl Editions {
    pub async fn run(self) -> Result<Report> {
        let storage = self.catalog.storage().await?;
        let inventory = EmbargoReader::new(&storage).inventory().await?;
        let version = inventory.version();
        let is_product = |id: &ProductId| self.product.as_ref().is_none_or(|wanted| wanted == id);
        let mut rows = Vec::new();
        for (product, entry) in version.all_entries().filter(|(id, _)| is_product(id)) {
            if self.state.is_empty() || self.state.contains(&entry.state.into()) {
                let mut row = entry_json((product, entry));
                row["release_at"] = json!(entry.release_at);
                rows.push(row);
            }
        }
        let mut others = Vec::new();
        if self.state.contains(&Place::Retired) {
            others.extend(version.retired.iter().map(|t| {
                (EditionRef::new(&t.product_id, t.edition_id), Place::Retired, t.retired_at)
            }));
        }
        if self.state.contains(&Place::Unrecorded) {
            let sealed = refcat_catalog::health::unrecorded(&storage, version).await?;
            others.extend(sealed.into_iter().map(|(name, at)| (name, Place::Unrecorded, at)));
        }
        for (EditionRef { product, edition }, state, since) in others {
            if is_product(&product) {
                rows.push(json!({
                    "product_id": product, "edition_id": edition, "state": state,
                    "previous": null, "since": since,
                }));
            }
        }
        if let Some(product) = &self.product
            && self.state.is_empty()
            && !version.products.contains_key(product)
        {
            let message = format!("no edition of {product} has been recorded.");
            return Err(Failure::refused(Code::NotFound, message));
        }
        let fields = ["product_id", "edition_id", "state", "previous", "release_at"];
        Ok(Report::rows(rows, &fields, "There are none."))
    }
}

/// One recorded edition.
#[derive(Args)]
pub struct EditionArgs {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    edition: EditionId,
}

impl EditionArgs {
    async fn open(&self) -> Result<Edition> {
        let reader = EmbargoReader::new(&self.catalog.storage().await?);
        Ok(reader.open_edition(&EditionRef::new(&self.product, self.edition)).await?)
    }
}

/// List the files of an edition in any state
#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    edition: EditionArgs,
}

impl Files {
    pub async fn run(self) -> Result<Report> {
        Ok(rows_of(&self.edition.open().await?))
    }
}

/// Fetch a file of an edition in any state
#[derive(Args)]
pub struct Get {
    #[command(flatten)]
    edition: EditionArgs,
    /// Its name or path, as `refcat admin files` shows them
    name: String,
    /// Write it here, not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Get {
    pub async fn run(self) -> Result<Report> {
        fetch(&self.edition.open().await?, &self.name, self.output.as_deref()).await
    }
}

/// Show who wrote each retained version, why, and what it changed
#[derive(Args)]
pub struct History {
    #[command(flatten)]
    catalog: CatalogArg,
    /// Only the versions that changed this product
    product: Option<ProductId>,
    /// Only the versions after this one
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    since: u64,
}

impl History {
    pub async fn run(self) -> Result<Report> {
        let (mut rows, mut lines) = (Vec::new(), Vec::new());
        let reader = EmbargoReader::new(&self.catalog.storage().await?);
        let walk = reader.history(self.since, |seq, read| match read {
            Ok((version, mut changes)) => {
                if let Some(product) = &self.product {
                    changes.retain(|change| change.product == *product);
                    if changes.is_empty() {
                        return;
                    }
                }
                let (at, Event { actor, reason, kind, .. }) = (version.created_at, &version.event);
                let why = reason.as_ref().map(|reason| format!(": {reason:?}")).unwrap_or_default();
                lines.push(format!("{seq}  {at}  {kind} by {actor}{why}"));
                lines.extend(changes.iter().map(|change| format!("    {}", super::moved(change))));
                rows.push(json!({
                    "seq": seq, "created_at": at, "kind": kind, "actor": actor, "reason": reason,
                    "restore_epoch": version.restore_epoch, "embargo": version.embargo,
                    "changes": changes,
                }));
            }
            Err(damage) => {
                let message = Error::from(damage).to_string();
                lines.push(format!("{seq}  {message}"));
                rows.push(json!({ "seq": seq, "damaged": message }));
            }
        });
        walk.await?;
        let text =
            if lines.is_empty() { "There are no versions.".into() } else { lines.join("\n") };
        Ok(Report::new(rows, text))
    }
}

/// Show what the last release run refused, and why
#[derive(Args)]
pub struct HeldBack {
    #[command(flatten)]
    catalog: CatalogArg,
}

impl HeldBack {
    pub async fn run(self) -> Result<Report> {
        let inventory = EmbargoReader::new(&self.catalog.storage().await?).inventory().await?;
        let (refused, omitted) = last_refusals(inventory.version());
        let mut report = Report::new(json!({ "refused": refused, "omitted": omitted }), "");
        for held in &refused {
            let (product, edition, since) = (&held.product_id, held.edition_id, held.since);
            report = report.line(format!("{product}  {edition}  since {since}: {}", held.reason));
        }
        Ok(match (refused.len(), omitted) {
            (0, _) => report.line("The last release run refused nothing."),
            (_, 0) => report,
            _ => report.line(format!("and {omitted} more")),
        })
    }
}
