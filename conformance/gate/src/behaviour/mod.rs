//! Compares what the two sides allow: their transition tables, their rules and their verdicts on
//! saved traces.

mod histories;
mod rules;
mod story;
mod table;
mod traces;

use crate::side::Side;
use crate::{Backends, Compared, Finding, Result};

pub fn compare(base: &Side, new: &Side, backends: Backends) -> Result<(Vec<Finding>, Compared)> {
    let mut findings = Vec::new();
    let (new_table, base_table) = (table::Written::read(new)?, table::Written::read(base)?);
    let compared = Compared {
        transitions: table::compare(&base_table, &new_table, new, &mut findings),
        rules: rules::compare(base, new, &mut findings)?,
        traces: traces::compare(base, [&base_table, &new_table], backends, &mut findings),
    };
    Ok((findings, compared))
}
