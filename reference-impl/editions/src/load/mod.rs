//! Loading inputs into tables.
//!
//! A clean file goes from DuckDB's reader to one Parquet file in a single pass, with every check
//! inside that query. If the pass fails, the rows are numbered and surveyed: that finds the line
//! to blame, a number that needs a wider type, or SDMX actions to apply in order.

mod actions;
mod cells;
mod files;
mod numbers;
mod plan;

use serde::Serialize;

use self::files::Files;
pub(crate) use self::files::rekey;
use self::plan::Plan;
use crate::contents::Contents;
use crate::error::bad_input;
use crate::input::dialect::{Dialect, Layout};
use crate::input::{Inputs, Source, Table};
use crate::working::Workshop;
use crate::{DataFile, Lineage, Result, sdmx};

/// The rows of a file up to this size keep their order. Beyond it, that costs a tenth of the time.
const ORDERED_BYTES_MAX: u64 = 32 << 20;

/// What a load does with the rows that a table has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Drops them.
    Replace,
    /// Keeps them. Where the table has a key, a row with a known key revises the one it matches.
    Append,
}

/// What separates a number's whole part from its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// How to load. The defaults suit files as statistical agencies publish them.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    /// By default [`Mode::Replace`], except for a file with SDMX delete or attribute rows.
    pub mode: Option<Mode>,
    /// By default the table of the file's dataflow, or `observations`.
    pub table: Option<String>,
    /// The columns that identify a row, for a new table.
    pub key: Vec<String>,
    /// New columns to store as numbers.
    pub numbers: Vec<String>,
    /// New columns to store as text.
    pub texts: Vec<String>,
    /// Texts that stand for no value in a number column, besides `NaN` and `#N/A`.
    pub missing: Vec<String>,
    pub decimal_mark: Option<DecimalMark>,
    /// A WHATWG label such as `windows-1252`, for text that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
}

/// What one input did to one table.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Loaded {
    pub source: String,
    pub table: String,
    pub rows_read: u64,
    pub appended: bool,
    /// The rows that the table now has.
    pub rows: u64,
}

/// What a load did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct LoadReport {
    pub tables: Vec<Loaded>,
    /// The URNs of the structures that were read.
    pub artefacts: Vec<String>,
    /// What was passed over, and why.
    pub notes: Vec<String>,
}

/// Structures go first and descriptions last, so the order of `sources` matters only among rows.
pub(crate) fn load(
    workshop: &Workshop,
    contents: &mut Contents,
    sources: &[Source],
    options: &LoadOptions,
) -> Result<LoadReport> {
    let Inputs { structures, tables, cubes, notes } = Inputs::read(workshop, sources, options)?;
    let artefacts = structures.iter().map(sdmx::Artefact::urn).collect();
    let mut report = LoadReport { tables: Vec::new(), artefacts, notes };
    sdmx::adopt(workshop, contents, structures)?;
    for table in &tables {
        load_table(workshop, contents, table, options, &mut report)?;
    }
    for cube in cubes {
        let is_loaded = |name: &str| report.tables.iter().any(|loaded| loaded.table == name);
        let mut candidates: Vec<_> = contents.datasets.iter_mut().collect();
        candidates.sort_by_key(|dataset| !is_loaded(&dataset.name));
        cube.describe(candidates.into_iter())?;
    }
    Ok(report)
}

fn load_table(
    workshop: &Workshop,
    contents: &mut Contents,
    table: &Table,
    options: &LoadOptions,
    report: &mut LoadReport,
) -> Result<()> {
    let layout = Layout::of(table)?;
    let mut plan = Plan::new(workshop, contents, table, &layout, options)?;
    // Several files for one table are its parts.
    let is_part = report.tables.iter().any(|loaded| loaded.table == plan.dataset.name);
    let mode = if is_part { Some(Mode::Append) } else { options.mode };
    let held = plan.dataset.files.clone();
    let is_small = table.source.path.metadata().is_ok_and(|file| file.len() <= ORDERED_BYTES_MAX);
    workshop.engine.run(&format!("SET preserve_insertion_order = {is_small}"))?;
    let put = put_rows(workshop, &mut plan, mode);
    workshop.engine.run("RESET preserve_insertion_order")?;
    let (rows_read, appended) = put?;
    if rows_read == 0 && !appended {
        let flaw = "it has a header and no rows, so it would leave the table empty. Get it again.";
        return Err(bad_input(&table.source.origin, flaw));
    }

    report.notes.extend(plan.note_on_numbers());
    let mut dataset = plan.dataset;
    Files::new(workshop, &dataset.clone()).update_members(&mut dataset, &held)?;
    let (source, name) = (table.source.origin.clone(), dataset.name.clone());
    contents.lineage.retain(|record| appended || record.dataset != name);
    contents.lineage.push(Lineage {
        dataset: name.clone(),
        source: source.clone(),
        activity: if appended { "append" } else { "replace" }.into(),
        rows: rows_read,
        edition_id: workshop.edition,
        recorded_at: workshop.host.now(),
    });
    report.tables.push(Loaded { source, table: name, rows_read, appended, rows: dataset.rows() });
    match contents.datasets.iter_mut().find(|held| held.name == dataset.name) {
        Some(held) => *held = dataset,
        None => contents.datasets.push(dataset),
    }
    Ok(())
}

/// Sets the table's files. Returns how many rows were read, and whether the old ones were kept.
fn put_rows(workshop: &Workshop, plan: &mut Plan, mode: Option<Mode>) -> Result<(u64, bool)> {
    let mut numbered = None;
    let direct = plan.table.direct()?;
    let written =
        direct.map(|rows| Files::new(workshop, &plan.dataset).write(&plan.checked(&rows)));
    let new = if let Some(Ok(new)) = written {
        new
    } else {
        let rows = numbered.insert(plan.table.numbered(workshop)?);
        let has_actions = plan.survey(&workshop.engine, rows)?;
        let append = mode.map_or(has_actions, |mode| mode == Mode::Append);
        if !append {
            plan.dataset.files.clear();
        }
        numbers::widen(workshop, plan, rows)?;
        if has_actions {
            return Ok((actions::apply(workshop, plan, rows)?, append));
        }
        Files::new(workshop, &plan.dataset).write(&plan.typed(rows))?
    };

    let numbered = || numbered.clone().map_or_else(|| plan.table.numbered(workshop), Ok);
    let (files, append) = (Files::new(workshop, &plan.dataset), mode == Some(Mode::Append));
    if files.may_repeat_keys(std::slice::from_ref(&new))? {
        plan.refuse_repeated_keys(&workshop.engine, &numbered()?)?;
    }
    let mut kept: Vec<DataFile> = Vec::new();
    if append {
        let revised = files.shares_key_with(&new)?;
        let touched = files.touched_by(&revised)?;
        if plan.layout.dialect == Dialect::Sdmx && !touched.is_empty() {
            let rows = numbered()?;
            return Ok((actions::apply(workshop, plan, &rows)?, true));
        }
        kept = files.without(&touched, &revised)?;
    }
    let rows_read = new.rows;
    kept.extend((new.rows > 0).then_some(new));
    plan.dataset.files = kept;
    Ok((rows_read, append))
}
