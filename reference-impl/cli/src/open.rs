//! From a location on the command line to a [`Storage`].

use std::sync::Arc;

use clap::Args;
use refcat_catalog::{Catalog, CatalogAdmin, Settings, Storage, SystemHost};
use refcat_delta::LogKind;
use refcat_stores::{Location, Options};

use crate::failure::Result;

/// The catalog that a command acts on.
#[derive(Args)]
pub struct CatalogArg {
    /// A folder, or an az://, abfss:// or s3:// URL
    // Text, since clap would quote a bad value back, and a pasted URL may hold a signature.
    #[arg(value_hint = clap::ValueHint::DirPath)]
    catalog: String,
}

impl CatalogArg {
    pub fn location(&self) -> Result<Location> {
        Ok(self.catalog.parse()?)
    }

    pub async fn storage(&self) -> Result<Storage> {
        storage(&self.location()?).await
    }

    /// The public view of one product.
    pub async fn public_of(&self, product: &stocktake_spec::ProductId) -> Result<Catalog> {
        Ok(Catalog::open_product(&self.storage().await?, product).await?)
    }

    /// The public view.
    pub async fn public(&self) -> Result<Catalog> {
        Ok(Catalog::open(&self.storage().await?).await?)
    }
}

/// The catalog that a command changes, and why.
#[derive(Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    pub catalog: CatalogArg,
    /// Why, for the audit event
    #[arg(long, value_name = "TEXT", display_order = 800)]
    reason: Option<String>,
}

impl ChangeArgs {
    pub async fn storage(&self) -> Result<Storage> {
        let storage = self.catalog.storage().await?;
        Ok(self.reason.as_ref().map(|reason| storage.because(reason)).unwrap_or(storage))
    }

    pub async fn admin(&self) -> Result<CatalogAdmin> {
        Ok(CatalogAdmin::new(&self.storage().await?))
    }
}

/// The storage at `location`. The actor is whoever the credential names.
pub async fn storage(location: &Location) -> Result<Storage> {
    storage_on(location, LogKind::default()).await
}

/// The same, on `log` unless the location's marker names another.
pub async fn storage_on(location: &Location, log: LogKind) -> Result<Storage> {
    let store = location.open(&Options::default())?;
    let host = Arc::new(SystemHost { principal: Some(store.principal().await?) });
    let settings = Settings { host, log: log.log(), ..Settings::default() };
    Ok(refcat_delta::storage(store.objects(), settings).await?)
}
