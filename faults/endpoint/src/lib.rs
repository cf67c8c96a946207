//! A loopback Azure Blob and S3 endpoint in front of the simulated store. It knows nothing of
//! catalogs.
//!
//! An [`Endpoint`] belongs to one client process, and has no thread. [`Endpoint::serve`] is a
//! future for a [`Sim`](stocktake_faults::Sim) task: it blocks inside `poll` until the client has
//! sent all the requests that it is going to, and then waits on each as a step. So an unmodified
//! client is scheduled, and suffers faults, just as a future does.
//!
//! | Fault | What the client gets |
//! |---|---|
//! | error | 503 |
//! | lost reply, late | The connection closes with no reply |
//! | resent | The reply to the second copy |
//! | conflict | 409, with nothing stored |
//! | any crash | Nothing: the task is dropped, and its owner kills the process |
//!
//! Signatures are not checked. Staged blocks and parts are visible to nobody else, so only their
//! commit is a step.

mod activity;
mod azure;
mod connection;
mod http;
mod listing;
mod objects;
mod s3;
mod server;

pub use activity::Activity;
pub use server::{Endpoint, Stop};

use stocktake_faults::Quirks;

/// Which cloud's protocol a client speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Azure,
    S3,
}

impl Dialect {
    /// `quirks`, without those that this cloud never shows.
    pub fn fit(self, quirks: Quirks) -> Quirks {
        Quirks { strict_delete: self == Self::Azure, no_conditional_update: false, ..quirks }
    }

    /// The URL by which clients know a bucket.
    pub fn location(self, bucket: &str) -> String {
        match self {
            Self::Azure => format!("az://{bucket}"),
            Self::S3 => format!("s3://{bucket}"),
        }
    }
}
