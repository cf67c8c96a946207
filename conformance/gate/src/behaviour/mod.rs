//! Compares what the two sides allow: their transition tables and their rules.

mod histories;
mod rules;
mod story;
mod table;

use crate::side::Side;
use crate::{Compared, Finding, Result};

pub fn compare(base: &Side, new: &Side) -> Result<(Vec<Finding>, Compared)> {
    let mut findings = Vec::new();
    let (new_table, base_table) = (table::Written::read(new)?, table::Written::read(base)?);
    let compared = Compared {
        transitions: table::compare(&base_table, &new_table, new, &mut findings),
        rules: rules::compare(base, new, &mut findings)?,
        traces: 0,
    };
    Ok((findings, compared))
}
