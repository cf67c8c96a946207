//! The three ways to run a driver.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::protocol::Storage;

/// How a driver's storage is provided and struck.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Its S3 or Azure client talks to the simulated store, under every fault.
    Endpoint,
    /// Its system calls are recorded, and it must recover from each state that they could leave.
    Disk,
    /// Real processes race on storage of their own, and are killed.
    BlackBox,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Endpoint, Self::Disk, Self::BlackBox];

    /// Its name, on the command line and in traces.
    pub fn name(self) -> &'static str {
        match self {
            Self::Endpoint => "endpoint",
            Self::Disk => "disk",
            Self::BlackBox => "black-box",
        }
    }

    /// A driver must declare one of these.
    pub(crate) fn storage(self) -> &'static [Storage] {
        match self {
            Self::Endpoint => &[Storage::S3, Storage::Azure],
            Self::Disk => &[Storage::Disk],
            Self::BlackBox => &[Storage::Own, Storage::Disk],
        }
    }

    /// Whether this machine can run it, or why not.
    pub fn works_here(self) -> Result<(), String> {
        if self == Self::Disk { stocktake_disk::strace_works() } else { Ok(()) }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
