//! Stopping an edition from being, or becoming, live.

use clap::Args;
use refcat_catalog::admin::TakenDown;
use serde_json::json;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{EditionId, ProductId};

use crate::failure::Result;
use crate::open::ChangeArgs;
use crate::output::Report;

/// The edition that a command changes.
#[derive(Args)]
pub struct Subject {
    #[command(flatten)]
    pub change: ChangeArgs,
    product: ProductId,
    edition: EditionId,
}

impl Subject {
    pub fn name(&self) -> EditionRef {
        EditionRef::new(&self.product, self.edition)
    }

    /// Reports that version `seq` has it in `state`.
    pub fn now(&self, state: &str, seq: u64) -> Report {
        let Self { product, edition, .. } = self;
        let json =
            json!({ "seq": seq, "product_id": product, "edition_id": edition, "state": state });
        Report::new(json, format!("{product}  {edition}  {state}"))
    }
}

/// Withdraw an embargoed edition, so that it is never released
///
/// An upload that is still in the inbox is stopped with `refcat discard`.
#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    subject: Subject,
}

impl Cancel {
    pub async fn run(self) -> Result<Report> {
        let subject = self.subject;
        let seq = subject.change.admin().await?.cancel(&subject.name()).await?;
        Ok(subject.now("withdrawn", seq))
    }
}

/// Keep this embargoed edition, and withdraw the others built on the same edition
#[derive(Args)]
pub struct SupersedePending {
    #[command(flatten)]
    subject: Subject,
}

impl SupersedePending {
    pub async fn run(self) -> Result<Report> {
        let subject = self.subject;
        let (seq, others) =
            subject.change.admin().await?.supersede_pending(&subject.name()).await?;
        let report = subject.now("embargoed", seq).field("withdrawn", &others);
        Ok(others
            .iter()
            .fold(report, |r, id| r.line(format!("{}  {id}  withdrawn", subject.product))))
    }
}

fn taken_down(product: &ProductId, down: &TakenDown) -> Report {
    let mut report = Report::new(down, "");
    for (edition, state) in [(down.withdrawn, "withdrawn"), (down.live, "live")] {
        if let Some(edition) = edition {
            report = report.line(format!("{product}  {edition}  {state}"));
        }
    }
    for EditionRef { product, edition } in &down.dependents {
        report =
            report.line(format!("Edition {edition} of {product} depends on the withdrawn one."));
    }
    report.line(format!("Purge from any CDN: {}", down.purge.join(" ")))
}

/// Make a superseded edition live again, and withdraw the live one
#[derive(Args)]
pub struct Rollback {
    #[command(flatten)]
    change: ChangeArgs,
    product: ProductId,
    /// The edition to make live [default: the nearest superseded ancestor]
    #[arg(long, value_name = "EDITION")]
    to: Option<EditionId>,
    /// Refuse unless this edition is the live one [default: the one live now]
    #[arg(long, value_name = "EDITION")]
    if_live: Option<EditionId>,
}

impl Rollback {
    pub async fn run(self) -> Result<Report> {
        let down =
            self.change.admin().await?.rollback(&self.product, self.to, self.if_live).await?;
        Ok(taken_down(&self.product, &down))
    }
}

/// Take down a live or superseded edition, with nothing in its place
#[derive(Args)]
pub struct Withdraw {
    #[command(flatten)]
    subject: Subject,
}

impl Withdraw {
    pub async fn run(self) -> Result<Report> {
        let down = self.subject.change.admin().await?.withdraw(&self.subject.name()).await?;
        Ok(taken_down(&self.subject.product, &down))
    }
}
