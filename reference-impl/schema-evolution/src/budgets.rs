//! The limits of a deployment.

use std::time::Duration;

use crate::Result;
use crate::error::refuse;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Limits shared by writes, imports, workers and restores. Sizes are of JSON without spacing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budgets {
    pub schema_bytes: usize,
    /// JSON values in a schema, and also its subschemas once references are expanded.
    pub schema_nodes: usize,
    pub object_bytes: usize,
    /// JSON values in an object.
    pub object_nodes: usize,
    /// Nesting of a schema or an object. At most 120.
    pub depth: usize,
    /// An object's values multiplied by the schema's expanded subschemas.
    pub validation_work: usize,
    pub regex_backtracks: usize,
    /// At most 100.
    pub batch_rows: usize,
    /// At most 16 MiB. A batch always has room for one object of `object_bytes`.
    pub batch_bytes: usize,
    /// How long a worker may stay silent before another takes its task over. A worker renews its
    /// lease with every batch, and cuts a batch short after a third of this time.
    pub lease: Duration,
    /// The checkpoint, findings and groups of one JSON report.
    pub report_bytes: usize,
    /// The findings of one HTML report, and also the context of its layout.
    pub html_assembly_bytes: usize,
    /// One rendered HTML report. At most 16 MiB.
    pub html_bytes: usize,
    pub template_fuel: u64,
    pub template_recursion: usize,
    pub backup_bytes: usize,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            schema_bytes: 64 * KIB,
            schema_nodes: 4_096,
            object_bytes: 2 * MIB,
            object_nodes: 16_384,
            depth: 64,
            validation_work: 1 << 24,
            regex_backtracks: 10_000,
            batch_rows: 64,
            batch_bytes: 8 * MIB,
            lease: Duration::from_secs(60),
            report_bytes: 16 * MIB,
            html_assembly_bytes: 4 * MIB,
            html_bytes: 16 * MIB,
            template_fuel: 50_000,
            template_recursion: 64,
            backup_bytes: 512 * MIB,
        }
    }
}

impl Budgets {
    /// For a program that checks documents which it trusts, however large they are.
    pub fn generous() -> Self {
        Self {
            schema_bytes: 4 * MIB,
            schema_nodes: 1 << 18,
            object_bytes: 256 * MIB,
            object_nodes: 1 << 25,
            validation_work: usize::MAX,
            regex_backtracks: 1_000_000,
            lease: Duration::from_secs(86_400),
            report_bytes: 1024 * MIB,
            html_assembly_bytes: 64 * MIB,
            ..Self::default()
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let lease_ms = usize::try_from(self.lease.as_millis()).unwrap_or(usize::MAX);
        for (name, value, most) in [
            ("depth", self.depth, 120),
            ("batch_rows", self.batch_rows, 100),
            ("batch_bytes", self.batch_bytes, 16 * MIB),
            ("html_bytes", self.html_bytes, 16 * MIB),
            ("lease, in milliseconds,", lease_ms, 86_400_000),
        ] {
            if !(1..=most).contains(&value) {
                refuse!(Invalid, "the budget {name} is {value}; set it between 1 and {most}");
            }
        }
        Ok(())
    }
}
