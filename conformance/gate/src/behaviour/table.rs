//! Compares two transition tables row by row, and has the model show what each difference does.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use stocktake_spec::model::{self, Table, Transition};

use super::histories::{Search, Target};
use crate::finding::{Remedy, changes};
use crate::side::Side;
use crate::{Check, Finding, Level, Result};

const FILE: &str = "transitions.json";

/// A table as it is written, which may use words that this release's model does not know.
#[derive(Default, Deserialize)]
pub struct Written {
    #[serde(default)]
    guards: Vec<GuardText>,
    transitions: Vec<Row>,
}

#[derive(PartialEq, Deserialize)]
struct GuardText {
    name: String,
    rule: String,
    holds_when: String,
}

#[derive(Deserialize)]
struct Row {
    operation: String,
    from: String,
    to: String,
    guards: Vec<String>,
}

impl Row {
    fn name(&self) -> String {
        format!("{}:{}:{}", self.operation, self.from, self.to)
    }

    fn transition(&self) -> Option<Transition> {
        Some(Transition {
            operation: self.operation.parse().ok()?,
            from: self.from.parse().ok()?,
            to: self.to.parse().ok()?,
            guards: self.guards.iter().map(|guard| guard.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

impl Written {
    pub fn read(side: &Side) -> Result<Self> {
        let table: Self = side.json(FILE)?.unwrap_or_default();
        let mut names = BTreeSet::new();
        if let Some(row) = table.transitions.iter().find(|row| !names.insert(row.name())) {
            return Err(
                side.unusable(FILE, format!("it has two rows for {}; keep one", row.name()))
            );
        }
        Ok(table)
    }

    /// The rows that the model can run.
    pub fn runnable(&self) -> Table {
        let transitions = self.transitions.iter().filter_map(Row::transition).collect();
        let text = |GuardText { name, rule, holds_when }: &GuardText| {
            let (name, rule) = (name.parse().ok()?, rule.parse().ok()?);
            Some(model::GuardText { name, rule, holds_when: holds_when.clone() })
        };
        Table { guards: self.guards.iter().filter_map(text).collect(), transitions }
    }

    fn rows(&self) -> BTreeMap<String, (usize, &Row)> {
        self.transitions.iter().enumerate().map(|(at, row)| (row.name(), (at, row))).collect()
    }
}

/// Returns how many rows the base has.
pub fn compare(base: &Written, new: &Written, side: &Side, findings: &mut Vec<Finding>) -> usize {
    if base.transitions.is_empty() {
        return 0;
    }
    let (before, after) = (base.rows(), new.rows());
    let mut search = Search::new([base.runnable(), new.runnable()]);
    for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let sides = [&before, &after].map(|rows| rows.get(name));
        let guards = sides.map(|it| it.map(|(_, row)| BTreeSet::from_iter(&row.guards)));
        let Some((at, row)) = sides[1].or(sides[0]).filter(|_| guards[0] != guards[1]) else {
            continue;
        };
        let listed = |guards: Vec<&&String>| {
            guards.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ")
        };
        let change = match &guards {
            [None, _] => "is new".to_owned(),
            [_, None] => "was removed".to_owned(),
            [Some(old), Some(now)] => changes(
                listed(old.difference(now).collect()),
                listed(now.difference(old).collect()),
            ),
        };
        let message =
            format!("The transition {} → {} by `{}` {change}.", row.from, row.to, row.operation);
        let position = side.position(FILE, &format!("/transitions/{at}"));
        let mut finding = Finding::new((Level::Fail, Check::Behaviour), name, position, message)
            .advising(Remedy::Waiver, "Undo it.");
        let runnable: Option<Vec<_>> =
            sides.iter().flatten().map(|(_, row)| row.transition()).collect();
        match runnable.map(|rows| search.shortest(&Target::of(&rows))) {
            Some(Some(history)) => finding.history = history,
            Some(None) => {
                finding.level = Level::Inconclusive;
                finding
                    .details
                    .push("no history of up to three editions was found that shows it".into());
            }
            None => finding
                .details
                .push("there is no history, because the model lacks a word of this row".into()),
        }
        findings.push(finding);
    }
    for (at, guard) in new.guards.iter().enumerate() {
        if base.guards.iter().any(|old| old.name == guard.name && old != guard) {
            let position = side.position(FILE, &format!("/guards/{at}"));
            let (subject, message) = (
                format!("guard:{}", guard.name),
                format!("The guard `{}` was reworded.", guard.name),
            );
            let finding =
                Finding::new((Level::Reminder, Check::Behaviour), &subject, position, message);
            findings.push(finding.advising(Remedy::None, "Check that it means the same."));
        }
    }
    before.len()
}
