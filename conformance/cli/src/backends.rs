//! The backends that are built in.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use refcat_delta::DeltaLog;
use serde_json::Value;
use stocktake_suite::catalog::{Backend, Reference};

/// A backend that `--backend` can name.
#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum BuiltIn {
    /// The reference catalog, on the root-and-leaf log
    Reference,
    /// The same catalog, with its Inventory in a Delta table
    Delta,
}

/// How much a plain `check` runs, so that it takes about ten seconds in all.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub cases: u64,
    pub fixed_cases_max: usize,
}

impl BuiltIn {
    pub fn backend(self) -> Box<dyn Backend> {
        match self {
            Self::Reference => Box::new(Reference::default()),
            Self::Delta => Box::new(Reference::on_log("delta", Arc::new(DeltaLog::SMALL))),
        }
    }

    pub fn budget(self) -> Budget {
        match self {
            Self::Reference => Budget { cases: 4000, fixed_cases_max: usize::MAX },
            Self::Delta => Budget { cases: 400, fixed_cases_max: 100 },
        }
    }
}

/// The broken catalog with this name.
pub fn broken(name: &str) -> Option<Box<dyn Backend>> {
    let all = crate::selftest::broken_backends();
    all.iter().find(|broken| broken.about.name == name)?.catalog_backend()
}

/// The backend that a trace was saved from.
pub fn from_recipe(recipe: &Value) -> Result<Box<dyn Backend>> {
    ensure!(
        recipe.get("driver").is_none(),
        "it was saved from a driver, and a trace holds no command. Add yours, such as: -- python driver.py"
    );
    let named = recipe.as_str().and_then(|name| BuiltIn::from_str(name, false).ok());
    named.map(BuiltIn::backend).or_else(|| broken(recipe.as_str()?)).with_context(|| {
        format!("it was saved from {recipe}, which is not built in. Name one with --backend")
    })
}
