//! Applying SDMX-CSV's merge, replace and delete rows to a table, in the order of the file.
//!
//! Each row becomes an event for every observation that it matches, and the table's own row is
//! the first event. A value is then the one that the last event to set that column gave it.

use super::files::Files;
use super::plan::Plan;
use crate::contents::label_of;
use crate::error::bad_input;
use crate::working::Workshop;
use crate::{Result, Role, sql};

/// Each way of leaving dimensions open costs a join.
const PATTERNS_MAX: usize = 256;

/// Makes the table `changes`: a line, a kind, and for each column a value `v` and whether the row
/// gives it, `g`. The kinds are merge, replace, delete, unset (some values) and group (attributes).
fn read_changes(workshop: &Workshop, plan: &Plan, rows: &str) -> Result<()> {
    let (dataset, key) = (&plan.dataset, plan.dataset.key_positions());
    let (stores, for_group) = (plan.stores_values(), plan.is_for_group());
    let columns = dataset.columns.iter().enumerate().map(|(at, column)| {
        let (cell, value) = (plan.cell(at), plan.value(at));
        if key.contains(&at) {
            return format!(
                "if({cell} = '~' AND {for_group}, NULL, {value}) AS v{at}, true AS g{at}"
            );
        }
        // An attribute's label goes wherever its code does.
        let owner = dataset.columns.iter().position(|owner| label_of(&owner.name) == column.name);
        let given = match owner.filter(|_| column.role == Role::Label) {
            Some(owner) if key.contains(&owner) => format!("{stores} AND {cell} IS NOT NULL"),
            owner => format!("{} IS NOT NULL", plan.cell(owner.unwrap_or(at))),
        };
        format!("if({stores}, {value}, NULL) AS v{at}, {given} AS g{at}")
    });
    workshop.engine.run(&format!(
        "CREATE OR REPLACE TEMP TABLE changes AS SELECT line, CASE \
         WHEN NOT {stores} THEN if({}, 'unset', 'delete') WHEN {for_group} THEN 'group' \
         WHEN {} = 'R' THEN 'replace' ELSE 'merge' END AS kind, {} FROM {rows}",
        plan.gives(&[Role::Measure, Role::Attribute, Role::Dimension, Role::Time]),
        plan.action(),
        sql::list(columns),
    ))
}

/// For each set of dimensions that some rows give: those rows, and when one matches the row `held`.
fn patterns(workshop: &Workshop, plan: &Plan) -> Result<Vec<(String, String)>> {
    let key = plan.dataset.key_positions();
    let open = sql::list(key.iter().map(|at| format!("v{at} IS NULL")));
    let found = workshop.engine.texts(&format!("SELECT DISTINCT {open} FROM changes"))?;
    if found.len() > PATTERNS_MAX {
        let flaw = format!("its rows leave dimensions open in over {PATTERNS_MAX} ways. Split it.");
        return Err(bad_input(&plan.table.source.origin, flaw));
    }
    let pattern = |open: &Vec<String>| {
        let each = key.iter().zip(open);
        let rows = sql::all(each.clone().map(|(at, open)| format!("(v{at} IS NULL) = {open}")));
        let given = each.filter(|(_, open)| *open == "false");
        let equal = sql::all(given.map(|(at, _)| format!("change.v{at} = held.v{at}")));
        (format!("(FROM changes WHERE {rows}) change"), equal)
    };
    Ok(found.iter().map(pattern).collect())
}

/// Sets the table's files, and returns how many rows were read.
pub fn apply(workshop: &Workshop, plan: &mut Plan, rows: &str) -> Result<u64> {
    let (engine, origin) = (&workshop.engine, &plan.table.source.origin);
    let (key, width) = (plan.dataset.key_positions(), plan.dataset.columns.len());
    if key.is_empty() {
        let flaw = "its actions need a key, and the table has none. Load the dataflow's structure \
                    first, or name the key with --key.";
        return Err(bad_input(origin, flaw));
    }
    read_changes(workshop, plan, rows)?;
    let (whole, rows_read) = ("kind IN ('merge', 'replace')", engine.count("changes")?);
    if engine.count("changes WHERE kind IN ('delete', 'unset')")? == 0 {
        plan.refuse_repeated_keys(engine, rows)?;
    } else if plan.dataset.files.is_empty() && engine.count(&format!("changes WHERE {whole}"))? == 0
    {
        let flaw = "it holds delete actions and no observations, and there are no rows to delete \
                    from. Load the dataflow's data first.";
        return Err(bad_input(origin, flaw));
    }

    let (files, patterns) = (Files::new(workshop, &plan.dataset), patterns(workshop, plan)?);
    let matched =
        patterns.iter().map(|(rows, equal)| format!("EXISTS (FROM {rows} WHERE {equal})"));
    let matched = sql::any(matched);
    let touched = files.touched_by(&matched)?;
    let (key_columns, held) = (files.key(), files.scan(&touched)?);
    let as_event = sql::list((0..width).map(|at| format!("v{at}, true AS g{at}")));
    engine.run(&format!(
        "CREATE OR REPLACE TEMP TABLE events AS FROM changes WHERE {whole}; \
         INSERT INTO events SELECT 0, 'replace', {as_event} FROM {held} held WHERE {matched}; \
         CREATE OR REPLACE TEMP TABLE keys AS SELECT DISTINCT {key_columns} FROM events"
    ))?;
    let side = |at| if key.contains(&at) { "held" } else { "change" };
    let spread = sql::list((0..width).map(|at| format!("{}.v{at}, g{at}", side(at))));
    for (rows, equal) in &patterns {
        engine.run(&format!(
            "INSERT INTO events SELECT line, kind, {spread} FROM {rows}, keys held \
             WHERE NOT {whole} AND {equal}"
        ))?;
    }
    let unused = "SELECT line FROM changes WHERE kind = 'group' EXCEPT SELECT line FROM events";
    if let [line] = &engine.row(&format!("{unused} ORDER BY line LIMIT 1"))?[..] {
        let flaw = "the row has no value and lacks a dimension, so it sets attributes of a series \
                    or group, and no observation belongs to that one. Correct or remove it.";
        return Err(bad_input(plan.table.place(line), flaw));
    }

    // A replace row clears what it omits, except attributes that belong to a series or group.
    let of_groups = sql::list((0..width).map(|at| format!("bool_or(g{at})")));
    let of_groups = engine.row(&format!("SELECT {of_groups} FROM changes WHERE kind = 'group'"))?;
    let values = (0..width).map(|at| {
        let clears = if of_groups[at] == "true" { "'delete'" } else { "'delete', 'replace'" };
        match key.contains(&at) {
            true => format!("v{at}"),
            false => {
                format!("arg_max_null(v{at}, line) FILTER (g{at} OR kind IN ({clears})) AS v{at}")
            }
        }
    });
    let last = |kinds: &str| format!("max(line) FILTER ({kinds})");
    let revised = files.write(&format!(
        "SELECT {} FROM events GROUP BY {key_columns} HAVING {} > coalesce({}, -1) \
         ORDER BY {}, {key_columns}",
        sql::list(values),
        last(whole),
        last("kind = 'delete'"),
        last(whole),
    ))?;
    let mut kept = files.without(&touched, &matched)?;
    kept.extend((revised.rows > 0).then_some(revised));
    plan.dataset.files = kept;
    engine.run("DROP TABLE changes; DROP TABLE events; DROP TABLE keys")?;
    Ok(rows_read)
}
