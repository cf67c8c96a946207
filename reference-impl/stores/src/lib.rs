//! Opens a folder, an Azure container or an S3 bucket as the storage of a catalog.
//!
//! ```
//! use refcat_stores::{Location, Options};
//!
//! let location: Location = "catalogs/main".parse()?;
//! let objects = location.open(&Options::default())?.objects();
//! # Ok::<(), refcat_stores::Error>(())
//! ```
//!
//! Whatever the location, the store is confined to its prefix, an acknowledged put is durable,
//! and the reply to a HEAD carries the server's `Date` as a [`std::time::SystemTime`] among its
//! extensions. Opening sends no request and creates nothing.

mod azure;
mod connector;
mod local;
mod location;
mod pool;
mod principal;
mod s3;
mod scratch;
mod settings;
mod store;

pub use connector::Route;
pub use location::Location;
pub use scratch::Scratch;
pub use settings::Options;
pub use store::Store;

/// Why a location cannot be used. No message holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text does not name a location.
    #[error("{0}")]
    Location(String),
    /// The environment does not say how to reach the location.
    #[error("{0}")]
    Settings(String),
    #[error("cannot use {}: {cause}. Check that it is a folder that you may write to", path.display())]
    Folder { path: std::path::PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Storage(#[from] object_store::Error),
}
