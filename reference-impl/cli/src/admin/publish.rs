//! From an edition sealed somewhere else to its release.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use refcat_catalog::admin::JobReport;
use refcat_catalog::{Batch, CatalogAdmin, Edition, EmbargoReader, Error, Settled, Storage};
use serde_json::json;
use stocktake_spec::document::State;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
use stocktake_spec::{Instant, Version};

use crate::access::AccessArgs;
use crate::arguments::{Choice, ReleaseTime, instant, read_json};
use crate::failure::{Failure, Result};
use crate::open::{self, CatalogArg, ChangeArgs};
use crate::output::{Report, count};
use crate::progress;

/// The edition that `choice` means: the one named, or the product's only one in the first of
/// `states` that it has any in.
fn resolve(version: &Version, choice: &Choice, states: &[State]) -> Result<EditionRef> {
    let Choice { product, edition } = choice;
    if let Some(edition) = edition {
        return Ok(EditionRef::new(product, *edition));
    }
    for state in states {
        let entries = version.entries(product).iter().filter(|entry| entry.state == *state);
        match entries.collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(EditionRef::new(product, only.edition_id)),
            _ => {
                return Err(Failure::usage(format!(
                    "{product} has several {state} editions. Name one as {product}@EDITION; \
                     `refcat admin editions` lists them."
                )));
            }
        }
    }
    let states: Vec<_> = states.iter().map(|state| state.as_str()).collect();
    let message = format!("{product} has no {} edition.", states.join(" or "));
    Err(Failure::refused(Code::NotFound, message))
}

/// Copy in editions that were sealed in another catalog, and leave them in the inbox
///
/// Every file is verified where it lands, and the manifest goes last. If an upload is interrupted,
/// run it again: it copies only what is missing. The release job records and releases them.
#[derive(Args)]
pub struct Upload {
    #[command(flatten)]
    change: ChangeArgs,
    /// Without @EDITION, the product's embargoed edition in the source, or else its live one
    #[arg(required = true, value_name = "PRODUCT[@EDITION]")]
    editions: Vec<Choice>,
    /// The catalog that they were sealed in
    #[arg(long, value_name = "CATALOG")]
    from: String,
    #[command(flatten)]
    time: ReleaseTime,
    /// Record each as embargoed now, in a version of its own, and not through the inbox
    #[arg(long)]
    register: bool,
}

impl Upload {
    pub async fn run(self) -> Result<Report> {
        let (admin, source) =
            (self.change.admin().await?, open::storage(&self.from.parse()?).await?);
        admin.storage().check_writable().await?;
        let before = EmbargoReader::new(admin.storage()).inventory().await?;
        let given = self.time.confirmed(admin.storage()).await?;
        let theirs = EmbargoReader::new(&source).inventory().await?;
        let mut chosen = Vec::new();
        for choice in &self.editions {
            let name = resolve(theirs.version(), choice, &[State::Embargoed, State::Live])?;
            let entry = theirs.version().entry(&name.product, name.edition);
            let Some(entry) = entry.filter(|entry| entry.state != State::Withdrawn) else {
                let EditionRef { product, edition } = name;
                let place = theirs.version().place(&product, edition);
                let message = format!("edition {edition} of {product} is {place} in the source.");
                return Err(Failure::refused(Code::WrongState, message));
            };
            chosen.push((name, entry));
        }
        let bar = progress::items("Uploading", chosen.len());
        let uploads = chosen.iter().map(async |(name, entry)| {
            let edition = Edition::recorded(source.objects(), &name.product, entry).await?;
            let sent = match self.register {
                true => admin.register(&edition, given).await.map(|(_, state)| Some(state)),
                false => admin.upload(&edition, given).await.map(|()| {
                    before.version().entry(&name.product, name.edition).map(|entry| entry.state)
                }),
            };
            bar.inc(1);
            sent
        });
        let results = admin.storage().objects().some(uploads).await;
        let (mut report, mut rows) = (Report::printed(), Vec::new());
        for ((EditionRef { product, edition }, _), result) in chosen.iter().zip(results) {
            let result = result.map(|state| state.map_or("pending", State::as_str));
            let result = result.map_err(|error: Error| Failure::from(error));
            let fate = result.as_deref().unwrap_or_else(|failure| &failure.message);
            report = report.line(format!("{product}  {edition}  {fate}"));
            report.exit = result.as_ref().err().map_or(report.exit, |f| f.exit.max(report.exit));
            rows.push(json!({
                "product_id": product, "edition_id": edition,
                "state": result.as_ref().ok(), "refused": result.as_ref().err(),
            }));
        }
        let when = given
            .map_or("none, so only `refcat admin release` publishes".into(), |t| t.to_string());
        Ok(report
            .line(format!("Release time: {when}"))
            .field("release_at", given)
            .field("editions", rows))
    }
}

/// Record the inbox as embargoed editions, in one version
#[derive(Args)]
pub struct Fold {
    #[command(flatten)]
    change: ChangeArgs,
}

impl Fold {
    pub async fn run(self) -> Result<Report> {
        let _spinner = progress::spinner("Folding");
        let (batch, _) = self.change.admin().await?.fold().await?;
        Ok(Report::batch(&batch, "The inbox is empty."))
    }
}

/// `verb` says what happened to the editions that were due.
fn job_report(job: &JobReport, verb: &str) -> Report {
    let (folded, due, now) = (&job.folded, &job.released.batch, job.released.now);
    let refused_uploads = folded.members.iter().filter(|member| member.state.is_err());
    let members: Vec<Settled> = refused_uploads.chain(&due.members).cloned().collect();
    let (released, held_back) = (due.accepted().count(), members.len() - due.accepted().count());
    let editions = count(released, "edition");
    Report::batch(&Batch { seq: due.seq, members }, "")
        .field("now", now)
        .field("folded", folded.accepted().count())
        .field("released", released)
        .field("held_back", held_back)
        .line(format!("At {now}: {editions} {verb}, {held_back} held back."))
}

/// Say what the release job would publish and hold back. This changes nothing
#[derive(Args)]
pub struct Preflight {
    #[command(flatten)]
    catalog: CatalogArg,
    /// When the job will run [default: the next release time]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    at: Option<Instant>,
    #[command(flatten)]
    access: AccessArgs,
    /// A JSON object of the structure registry's fingerprints by URN, to compare with those that
    /// the due editions were built from
    #[arg(long, value_name = "FILE")]
    registry_fingerprints: Option<PathBuf>,
    #[cfg(feature = "editions")]
    #[command(flatten)]
    registries: crate::tables::RegistryArgs,
}

/// The artefacts of due editions that the registry has changed or dropped since they were built.
async fn drifted(
    storage: &Storage,
    job: &JobReport,
    registry: &BTreeMap<String, String>,
) -> Result<Vec<(EditionRef, String)>> {
    let (io, mut drifted) = (storage.objects(), Vec::new());
    let due = job.released.batch.accepted().map(|member| Edition::read(io, &member.edition));
    for edition in io.all(due).await {
        let Some(edition) = edition? else { continue };
        let built_from = edition.manifest().structure_source.iter().flat_map(|s| &s.fingerprints);
        let changed = built_from.filter(|(urn, used)| registry.get(*urn) != Some(used));
        drifted.extend(changed.map(|(urn, _)| (edition.name().clone(), urn.clone())));
    }
    Ok(drifted)
}

impl Preflight {
    pub async fn run(self) -> Result<Report> {
        let outsiders = self.access.outsiders()?;
        let registry = self.registry_fingerprints.as_deref().map(read_json).transpose()?;
        let (storage, _spinner) = (self.catalog.storage().await?, progress::spinner("Checking"));
        let job = CatalogAdmin::new(&storage).preflight(self.at).await?;
        let mut report =
            job_report(&job, "would be released").field("unlisted_readers", &outsiders);
        if let Some(registry) = registry {
            let mut rows = Vec::new();
            for (EditionRef { product, edition }, urn) in drifted(&storage, &job, &registry).await?
            {
                report = report.refused_if(true).line(format!(
                    "Edition {edition} of {product} was built from a version of {urn} that the \
                     registry no longer has. The job will still release it, unless it is cancelled."
                ));
                rows.push(json!({ "product_id": product, "edition_id": edition, "urn": urn }));
            }
            report = report.field("registry_changes", rows);
        }
        #[cfg(feature = "editions")]
        let report = self.registries.check(&storage, report).await?;
        Ok(match outsiders {
            None => {
                report.line("Readers were not checked: give --role-assignments and --allowlist.")
            }
            Some(none) if none.is_empty() => report.line("Every reader is on the allowlist."),
            Some(outsiders) => outsiders.iter().fold(report.refused_if(true), Report::line),
        })
    }
}

/// Run the release job: fold the inbox, then make every due edition live in one version
///
/// "Due" is judged by the storage server's clock. One refusal does not stop the others, and
/// `refcat admin held-back` shows it afterwards.
#[derive(Args)]
pub struct ReleaseDue {
    #[command(flatten)]
    change: ChangeArgs,
}

impl ReleaseDue {
    pub async fn run(self) -> Result<Report> {
        let _spinner = progress::spinner("Releasing");
        Ok(job_report(&self.change.admin().await?.release_job().await?, "released"))
    }
}

/// Make embargoed editions live now, in one version
#[derive(Args)]
pub struct Release {
    #[command(flatten)]
    change: ChangeArgs,
    /// Without @EDITION, the product's only embargoed edition
    #[arg(required = true, value_name = "PRODUCT[@EDITION]")]
    editions: Vec<Choice>,
    /// Publish even those whose release time is still to come
    #[arg(long)]
    acknowledge: bool,
}

impl Release {
    pub async fn run(self) -> Result<Report> {
        let admin = self.change.admin().await?;
        let inventory = EmbargoReader::new(admin.storage()).inventory().await?;
        let version = inventory.version();
        let names =
            self.editions.iter().map(|choice| resolve(version, choice, &[State::Embargoed]));
        let names = names.collect::<Result<Vec<_>>>()?;
        let timed = names
            .iter()
            .filter_map(|n| Some((version.entry(&n.product, n.edition)?.release_at?, n)));
        if let Some((time, EditionRef { product, edition })) =
            timed.max().filter(|_| !self.acknowledge)
            && time > admin.storage().release_clock().await?
        {
            let message = format!(
                "edition {edition} of {product} is not due until {time}, and nothing was released. \
                 To publish it early, repeat this with --acknowledge."
            );
            return Err(Failure::refused(Code::NeedsAcknowledgement, message));
        }
        Ok(Report::batch(&admin.release(&names).await?, ""))
    }
}
