//! The messages of `spec/driver.md`.

use serde::{Deserialize, Serialize};
use stocktake_spec::operation::{Operation, Profile};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};

/// The version of the protocol that this crate speaks.
pub const PROTOCOL: u32 = 1;

/// A line that Stocktake writes.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request<'a> {
    Hello { protocol: u32 },
    Open { actor: &'a str, catalog: &'a str, replica: &'a str, seed: u64 },
    Call { id: u64, now: Instant, reason: &'a str, operation: &'a Operation },
    Observe { after: u64 },
}

/// A line that a driver writes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Answer {
    Hello(Hello),
    Ready,
    Reply { id: u64, result: Outcome },
    Versions { versions: Vec<Version> },
    Error { message: String },
}

/// What a driver says of itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub name: String,
    pub profiles: Vec<Profile>,
    pub storage: Vec<Storage>,
    /// The `op` of each operation that is not written yet.
    #[serde(default)]
    pub lacks: Vec<String>,
}

/// A kind of location that a driver can open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    S3,
    Azure,
    Disk,
    Own,
}

impl Request<'_> {
    /// How a problem names this request.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Hello { .. } => "hello".into(),
            Self::Open { .. } => "open".into(),
            Self::Observe { .. } => "observe".into(),
            Self::Call { operation, .. } => {
                let fields = serde_json::to_value(operation).unwrap_or_default();
                format!("a call to {}", fields["op"].as_str().unwrap_or_default())
            }
        }
    }
}

impl Hello {
    /// Why this driver cannot be tested, if it cannot.
    pub(crate) fn flaw(&self) -> Option<String> {
        Some(if self.protocol != PROTOCOL {
            format!("it speaks protocol {}, and this release speaks {PROTOCOL}", self.protocol)
        } else if !self.profiles.contains(&Profile::Inventory) {
            "its profiles lack \"inventory\", which every backend needs".into()
        } else if self.storage.is_empty() {
            "its storage is empty; list any of \"s3\", \"azure\", \"disk\" and \"own\"".into()
        } else {
            return None;
        })
    }
}
