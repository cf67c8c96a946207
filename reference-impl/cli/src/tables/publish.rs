//! What tables add to sealing and to the pre-flight, and their projection as Delta.

use std::sync::Arc;

use clap::Args;
use refcat_catalog::{Batch, Error, Settled, Storage};
use refcat_editions::{Confidentiality, NoRows, Prepared, SealOptions, WorkingCopy, project, sdmx};
use refcat_stores::{Location, Options};
use stocktake_spec::outcome::Code;

use super::{local_folder, model};
use crate::failure::{Failure, Result};
use crate::open::CatalogArg;
use crate::output::{Report, count};
use crate::progress;

/// The options of `refcat seal` that concern tables.
#[derive(Args)]
pub struct SealArgs {
    /// Refuse a table in which a value has CONF_STATUS or OBS_CONF N, C, D or S
    #[arg(long)]
    check_confidentiality: bool,
    /// Refuse if this query returns any row; repeat it for more checks
    #[arg(long, value_name = "SQL")]
    check: Vec<String>,
    /// Store embeddings, with the sentence model in this folder or of this Hugging Face name
    #[arg(long)]
    model: Option<String>,
}

/// Each prepared WorkingCopy keeps a file open until the batch is in.
fn allow_open_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

impl SealArgs {
    async fn options(&self) -> Result<SealOptions> {
        let mut options = SealOptions::default();
        options.checks.extend(self.check.iter().map(|query| Arc::new(NoRows(query.clone())) as _));
        options.checks.extend(self.check_confidentiality.then(|| Arc::new(Confidentiality) as _));
        if let Some(name) = &self.model {
            options.embedder = Some(model(name).await?);
        }
        Ok(options)
    }

    /// One that fails a check is left as it was, and does not stop the others.
    pub async fn seal(
        &self,
        catalog: &CatalogArg,
        storage: &Storage,
        tables: Vec<refcat_catalog::WorkingCopy>,
        others: Vec<refcat_catalog::WorkingCopy>,
        release: &refcat_catalog::SealOptions,
    ) -> Result<Batch> {
        let options = self.options().await?;
        if let Some(other) = others.first().filter(|_| !options.checks.is_empty()) {
            let product = &other.name().product;
            let message =
                format!("{product} holds no tables to check. Seal it without the checks.");
            return Err(Failure::refused(Code::CheckFailed, message));
        }
        allow_open_files();
        let (mut prepared, mut refused) = (Vec::new(), Vec::new());
        for copy in tables {
            let edition = copy.name().clone();
            match WorkingCopy::open(copy, &local_folder(catalog)?).await?.prepare(&options).await {
                Err(Error::Refused(refusal)) if refusal.code == Code::CheckFailed => {
                    refused.push(Settled { edition, state: Err(refusal), held_because: None });
                }
                ready => prepared.push(ready?),
            }
        }
        let mut batch = Prepared::seal_all(storage, prepared, others, release).await?;
        batch.members.extend(refused);
        batch.members.sort_by(|a, b| a.edition.product.cmp(&b.edition.product));
        Ok(batch)
    }
}

/// The option of `refcat admin preflight` that concerns pulled structures.
#[derive(Args)]
pub struct RegistryArgs {
    /// Fetch each pending edition's structures again from the registry that it names, and compare
    #[arg(long)]
    ask_registries: bool,
}

impl RegistryArgs {
    pub async fn check(&self, storage: &Storage, mut report: Report) -> Result<Report> {
        if !self.ask_registries {
            return Ok(report);
        }
        let found = sdmx::preflight(storage).await?;
        for sdmx::Drift { product_id, edition_id, changed, unchecked } in &found.drifts {
            let edition = format!("Edition {edition_id} of {product_id}");
            if !changed.is_empty() {
                report = report.line(format!(
                    "{edition} was built before the registry changed {}. The job will still \
                     release it, unless it is cancelled.",
                    changed.join(", ")
                ));
            }
            if let Some(why) = unchecked {
                report = report.line(format!("{edition} could not be checked: {why}"));
            }
        }
        let agreeing = count(found.editions - found.drifts.len(), "pending edition");
        let report = report.line(format!("The registries confirm the structures of {agreeing}."));
        Ok(report.refused_if(!found.drifts.is_empty()).field("registries", found))
    }
}

/// Keep a Delta table of each live table at TARGET, and nothing else
///
/// Run it after each release, rollback and withdrawal. What is no longer live is removed, with
/// its history.
#[derive(Args)]
pub struct Project {
    #[command(flatten)]
    catalog: CatalogArg,
    /// An empty location, or an earlier projection
    target: String,
}

impl Project {
    pub async fn run(self) -> Result<Report> {
        let (catalog, _spinner) = (self.catalog.public().await?, progress::spinner("Projecting"));
        let location: Location = self.target.parse()?;
        let target =
            Storage::new(location.open(&Options::default())?.objects(), Default::default());
        let done = project(&catalog, target.objects(), location.folder()).await?;
        let (written, removed) = (count(done.written.len(), "table"), done.removed.len());
        let report =
            Report::new(&done, format!("Wrote {written} at {location}, and removed {removed}."));
        let failures =
            done.failed.iter().map(|(product, why)| format!("{product} is left out: {why}"));
        Ok(failures.fold(report, Report::line).refused_if(!done.failed.is_empty()))
    }
}
