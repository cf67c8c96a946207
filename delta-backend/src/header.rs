//! What a version holds besides its rows. It is the `userMetadata` of the version's commit, which
//! every Delta reader shows in the table's history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stocktake_spec::document::{Document, Event, Extensions, FormatVersion, Leaf};
use stocktake_spec::{Instant, Sha256, Version};

/// A checksum of a set: the sum of its members' hashes, so neither order nor grouping matters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Sum(u64);

impl Sum {
    pub fn of(member: &[u8]) -> Self {
        let hash = Sha256::of(member).0;
        Self(u64::from_be_bytes(std::array::from_fn(|at| hash[at])))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl std::iter::Sum for Sum {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::default(), Self::plus)
    }
}

impl From<Sum> for String {
    fn from(sum: Sum) -> Self {
        format!("{:016x}", sum.0)
    }
}

impl TryFrom<String> for Sum {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    pub format_version: FormatVersion,
    pub seq: u64,
    pub previous_inventory: Option<u64>,
    pub restore_epoch: u64,
    pub created_at: Instant,
    pub embargo: bool,
    pub event: Event,
    pub extensions: Arc<Extensions>,
    /// A product with no entries has no row to hold its kind and lifecycle.
    pub empty_products: Vec<Arc<Leaf>>,
    /// The commit adds every file of the table, so no earlier commit is needed to read it.
    pub whole: bool,
    /// Over the names of the table's files, which proves a replay of the log.
    pub files_sum: Sum,
    /// Over the table's rows, which proves the files, even after another tool has rewritten them.
    pub rows_sum: Sum,
}

impl Document for Header {
    const INDENTED: bool = false;

    fn format_version(&self) -> Option<FormatVersion> {
        Some(self.format_version)
    }
}

impl Header {
    pub fn of(version: &Version, whole: bool, files_sum: Sum, rows_sum: Sum) -> Self {
        let empty = version.products.values().filter(|leaf| leaf.editions.is_empty());
        Self {
            format_version: FormatVersion::INVENTORY,
            seq: version.seq,
            previous_inventory: version.previous_inventory,
            restore_epoch: version.restore_epoch,
            created_at: version.created_at,
            embargo: version.embargo,
            event: version.event.clone(),
            extensions: version.extensions.clone(),
            empty_products: empty.cloned().collect(),
            whole,
            files_sum,
            rows_sum,
        }
    }

    /// The version, with no products or tombstones yet.
    pub fn version(&self) -> Version {
        Version {
            seq: self.seq,
            previous_inventory: self.previous_inventory,
            restore_epoch: self.restore_epoch,
            created_at: self.created_at,
            embargo: self.embargo,
            event: self.event.clone(),
            extensions: self.extensions.clone(),
            ..Version::default()
        }
    }
}
