//! What can be measured, and its name.

use std::fmt;
use std::str::FromStr;

/// One piece of work. A number is how many products it changes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job {
    /// Seals WorkingCopies of one small file each, in one version.
    Seal(usize),
    /// Part of the seal of one WorkingCopy of 1 MiB.
    SealPhase(Phase),
    Fold(usize),
    /// Releases what is due, on a warm handle, after the fold.
    Release(usize),
    /// The whole release job on a new handle: it reads everything, folds and releases.
    ColdJob(usize),
    Rollback,
    ColdOpen,
    /// A warm reader's refresh.
    Refresh(usize),
    Verify,
}

/// The parts of a seal, in order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    /// Up to the decision to seal, which follows the digests.
    Hashing,
    /// The journal and the manifest.
    Manifest,
    /// The version, and the removal of the notes.
    Commit,
}

impl Job {
    /// Every job that is measured.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::Seal(1), Self::Seal(30), Self::Seal(300)];
        all.extend([Phase::Hashing, Phase::Manifest, Phase::Commit].map(Self::SealPhase));
        all.extend([30, 300, 3000].map(Self::Fold));
        all.extend([1, 30, 300, 3000].map(Self::Release));
        all.extend([Self::ColdJob(300), Self::Rollback, Self::ColdOpen]);
        all.extend([Self::Refresh(0), Self::Refresh(30), Self::Refresh(300), Self::Verify]);
        all
    }

    /// How many products one run changes.
    pub fn products(self) -> usize {
        match self {
            Self::Seal(n) | Self::Fold(n) | Self::Release(n) => n,
            Self::ColdJob(n) | Self::Refresh(n) => n,
            Self::SealPhase(_) | Self::Rollback => 1,
            Self::ColdOpen | Self::Verify => 0,
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Seal(n) => format!("seal-{n}"),
            Self::SealPhase(phase) => format!("seal-{phase:?}").to_lowercase(),
            Self::Fold(n) => format!("fold-{n}"),
            Self::Release(n) => format!("release-{n}"),
            Self::ColdJob(n) => format!("cold-job-{n}"),
            Self::Rollback => "rollback".into(),
            Self::ColdOpen => "cold-open".into(),
            Self::Refresh(n) => format!("refresh-{n}"),
            Self::Verify => "verify".into(),
        })
    }
}

impl FromStr for Job {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::all().into_iter().find(|job| job.to_string() == text).ok_or_else(|| {
            let names: Vec<_> = Self::all().iter().map(Self::to_string).collect();
            format!("choose from {}", names.join(", "))
        })
    }
}
