//! The files that say who can read a catalog, and who may.

use std::path::PathBuf;

use clap::Args;
use refcat_catalog::access::{Allowlist, Reader, Readers};

use crate::arguments::{read_json, read_text};
use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct AccessArgs {
    /// The output of `az role assignment list --scope CONTAINER --include-inherited`. Repeat it
    /// for further lists, such as eligible assignments
    #[arg(long, value_name = "FILE", requires = "allowlist")]
    role_assignments: Vec<PathBuf>,
    /// The object ids of the principals that may read the catalog, one a line
    #[arg(long, value_name = "FILE", requires = "role_assignments")]
    allowlist: Option<PathBuf>,
}

impl AccessArgs {
    /// The principals that can read and may not. `None` if no files were given.
    pub fn outsiders(&self) -> Result<Option<Vec<Reader>>> {
        let Some(path) = &self.allowlist else { return Ok(None) };
        let allowed: Allowlist =
            read_text(path)?.parse().map_err(|why| Failure::file("use", path, why))?;
        let mut readers = Readers::default();
        for path in &self.role_assignments {
            readers.add_azure(&read_json(path)?).map_err(|why| Failure::file("use", path, why))?;
        }
        Ok(Some(readers.outside(&allowed)))
    }
}
