//! Checking and completing a WorkingCopy's files, so that the catalog can seal them.

use std::collections::HashSet;
use std::sync::Arc;

use refcat_catalog::{Batch, Sealed, Storage};
use stocktake_spec::Instant;
use stocktake_spec::outcome::Code;

use super::{Lock, WorkingCopy};
use crate::{Check, Embedder, Error, Indexed, Result, lake};

/// How to seal.
#[derive(Clone, Default)]
pub struct SealOptions {
    /// Record the edition as embargoed until this time, even if embargo is off.
    pub release_at: Option<Instant>,
    /// Each must pass, or nothing is sealed.
    pub checks: Vec<Arc<dyn Check>>,
    /// See [`WorkingCopy::build_index`].
    pub embedder: Option<Arc<dyn Embedder>>,
}

/// A WorkingCopy that has passed its checks and has all of its files.
pub struct Prepared {
    copy: refcat_catalog::WorkingCopy,
    indexed: Indexed,
    lock: Lock,
}

impl Prepared {
    /// What went into its search index.
    pub fn indexed(&self) -> Indexed {
        self.indexed
    }

    /// Seals `prepared`, and `others` that hold no tables, in one version.
    pub async fn seal_all(
        storage: &Storage,
        prepared: Vec<Self>,
        mut others: Vec<refcat_catalog::WorkingCopy>,
        options: &refcat_catalog::SealOptions,
    ) -> Result<Batch> {
        let (mut copies, _locks): (Vec<_>, Vec<_>) =
            prepared.into_iter().map(|p| (p.copy, p.lock)).unzip();
        copies.append(&mut others);
        refcat_catalog::WorkingCopy::seal_all(storage, copies, options).await
    }
}

impl WorkingCopy {
    /// Seals it and records it: live if embargo is off, and otherwise embargoed. After a refusal
    /// by a check, it can be resumed as it was.
    pub async fn seal(self, options: &SealOptions) -> Result<Sealed> {
        let Prepared { copy, lock: _lock, .. } = self.prepare(options).await?;
        copy.seal(&refcat_catalog::SealOptions {
            release_at: options.release_at,
            ..Default::default()
        })
        .await
    }

    /// Everything of a seal that concerns tables. [`Prepared::seal_all`] does the rest.
    pub async fn prepare(mut self, options: &SealOptions) -> Result<Prepared> {
        self.check_open().await?;
        self.settle().await?;
        let mut verdict = self.check_files().await;
        if !options.checks.is_empty() {
            let view = self.view()?;
            for check in &options.checks {
                verdict = match verdict {
                    Ok(()) => check.check(&view).await,
                    refused => refused,
                };
            }
        }
        verdict.map_err(|flaw| {
            let message = format!("{} was not sealed: {flaw}", self.name().product);
            Error::refused(Code::CheckFailed, message)
        })?;
        let (workshop, datasets) = (&self.workshop, &self.contents.datasets);
        let now = workshop.host.now();
        workshop.install(lake::FILE, |file| lake::write(&workshop.engine, file, datasets, now))?;
        let indexed = self.build_index(options.embedder.as_deref()).await?;
        Ok(Prepared { copy: self.copy, indexed, lock: self.lock })
    }

    /// Every Parquet file that the tables use must be there, and be one that the seal will list.
    async fn check_files(&self) -> Result<(), String> {
        let own = format!("{}/", self.workshop.edition);
        let inherited: HashSet<_> = self.copy.inherited().iter().map(|f| f.path.as_str()).collect();
        for file in self.contents.files() {
            let size = self.workshop.pool.join(&file.path).metadata().map(|found| found.len());
            let is_listed = file.path.starts_with(&own) || inherited.contains(file.path.as_str());
            if !is_listed || size.ok() != Some(file.bytes) {
                let path = &file.path;
                return Err(format!(
                    "data/{path} has been removed or changed. Load its table again."
                ));
            }
        }
        if self.contents.datasets.is_empty()
            && self.contents.artefacts.is_empty()
            && inherited.is_empty()
        {
            let pool = self.copy.folder(stocktake_spec::manifest::FileRoot::Data);
            if self.copy.storage().objects().list(&pool).await.is_ok_and(|own| own.is_empty()) {
                return Err("it holds no table or structure. Load one, or discard it.".into());
            }
        }
        Ok(())
    }
}
