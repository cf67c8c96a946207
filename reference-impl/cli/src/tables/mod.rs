//! The commands for editions that hold tables. `docs/editions.md` describes them.

mod load;
mod publish;
mod read;

use std::path::PathBuf;

use clap::Subcommand;

pub use self::publish::{RegistryArgs, SealArgs};
pub use self::read::AdminQuery;
use crate::failure::{Failure, Result};
use crate::open::CatalogArg;
use crate::output::Report;

#[derive(Subcommand)]
pub enum Command {
    Load(load::Load),
    Pull(load::Pull),
    DropTable(load::DropTable),
    Tables(read::Tables),
    Query(read::Query),
    Facets(read::Facets),
    Search(read::Search),
    Project(publish::Project),
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {
            Self::Load(command) => command.run().await,
            Self::Pull(command) => command.run().await,
            Self::DropTable(command) => command.run().await,
            Self::Tables(command) => command.run().await,
            Self::Query(command) => command.run().await,
            Self::Facets(command) => command.run().await,
            Self::Search(command) => command.run().await,
            Self::Project(command) => command.run().await,
        }
    }
}

/// The folder of a catalog in which tables are to be built.
fn local_folder(catalog: &CatalogArg) -> Result<PathBuf> {
    catalog.location()?.folder().map(Into::into).ok_or_else(|| {
        Failure::usage(
            "tables are built in a catalog on a local disk. Load and seal there, then run `refcat \
             admin upload`.",
        )
    })
}

/// The model that `--model` names.
#[cfg(not(feature = "embeddings"))]
async fn model(_: &str) -> Result<std::sync::Arc<dyn refcat_editions::Embedder>> {
    Err(Failure::usage("--model needs a refcat that was built with the feature `embeddings`."))
}

/// The model that `--model` names.
#[cfg(feature = "embeddings")]
async fn model(name: &str) -> Result<std::sync::Arc<dyn refcat_editions::Embedder>> {
    let _spinner = crate::progress::spinner("Getting the model");
    Ok(std::sync::Arc::new(refcat_editions::SentenceModel::open(name).await?))
}
