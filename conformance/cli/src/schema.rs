//! The schema-evolution suite, as `check`, `replay` and `selftest` choose its adapter.

use anyhow::{Result, ensure};
use serde_json::Value;
use stocktake_broken::{About, Broken};
use stocktake_schema::{Flaw, SchemaSuite};

use crate::backends::Budget;

/// The suite on `--store`, or else in memory.
pub fn on_store(store: Option<&str>) -> Result<(SchemaSuite, Budget)> {
    let Some(url) = store else {
        return Ok((SchemaSuite::Memory, Budget { cases: 2000, fixed_cases_max: usize::MAX }));
    };
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        "the schema suite runs in memory or on PostgreSQL. Give --store postgres://USER@HOST/DATABASE"
    );
    Ok((SchemaSuite::Postgres(url.into()), Budget { cases: 200, fixed_cases_max: usize::MAX }))
}

/// The suite that a trace was saved from, unless `--store` names another.
pub fn from_recipe(recipe: &Value, store: Option<&str>) -> Result<SchemaSuite> {
    if let (None, Some(flaw)) = (store, Flaw::ALL.iter().find(|flaw| recipe == flaw.name())) {
        return Ok(SchemaSuite::Broken(*flaw));
    }
    ensure!(
        store.is_some() || recipe == "memory",
        "it was saved from {recipe}. Name a database with --store postgres://USER@HOST/DATABASE"
    );
    Ok(on_store(store)?.0)
}

/// The adapters that have a mistake.
pub fn broken() -> Vec<Broken> {
    let entry = |&flaw: &Flaw| {
        let about =
            About { name: flaw.name(), mistake: flaw.mistake(), source: "", rule: flaw.rule() };
        Broken::suite(about, move |trial| trial(&SchemaSuite::Broken(flaw)))
    };
    Flaw::ALL.iter().map(entry).collect()
}
