//! Sealing WorkingCopies, of which some may hold tables.

use refcat_catalog::{Batch, SealOptions, Storage, WorkingCopy};

use crate::failure::Result;
use crate::open::CatalogArg;
#[cfg(feature = "editions")]
pub use crate::tables::SealArgs;

/// `refcat_editions::TABLES_FIELD`, which a build without that crate has to know too.
const TABLES_FIELD: &str = "refcat_tables";

async fn holds_tables(copy: &WorkingCopy) -> Result<bool> {
    let is_marked = copy.details().producer_fields.contains_key(TABLES_FIELD);
    if is_marked || copy.is_from_scratch() {
        return Ok(is_marked);
    }
    let predecessor = copy.predecessor().await?;
    Ok(predecessor.is_some_and(|e| e.manifest().producer_fields.contains_key(TABLES_FIELD)))
}

/// Seals `copies` in one version.
pub async fn seal(
    catalog: &CatalogArg,
    storage: &Storage,
    copies: Vec<WorkingCopy>,
    options: &SealOptions,
    arguments: &SealArgs,
) -> Result<Batch> {
    let kinds = storage.objects().all(copies.iter().map(holds_tables)).await;
    let (mut tables, mut others) = (Vec::new(), Vec::new());
    for (copy, holds_tables) in copies.into_iter().zip(kinds) {
        if holds_tables? { &mut tables } else { &mut others }.push(copy);
    }
    arguments.seal(catalog, storage, tables, others, options).await
}

/// This build has no options for tables.
#[cfg(not(feature = "editions"))]
#[derive(clap::Args)]
pub struct SealArgs {}

#[cfg(not(feature = "editions"))]
impl SealArgs {
    async fn seal(
        &self,
        _: &CatalogArg,
        storage: &Storage,
        tables: Vec<WorkingCopy>,
        others: Vec<WorkingCopy>,
        options: &SealOptions,
    ) -> Result<Batch> {
        if let Some(copy) = tables.first() {
            return Err(crate::failure::Failure::usage(format!(
                "{} holds tables. Seal it with a refcat that was built with the feature `editions`.",
                copy.name().product
            )));
        }
        Ok(WorkingCopy::seal_all(storage, others, options).await?)
    }
}
