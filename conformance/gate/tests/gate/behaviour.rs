//! Changes to the transition table and the rules.

use serde_json::{Value, json};
use stocktake_gate::Level;
use stocktake_gate::Verdict::{Fail, Inconclusive, Pass};
use stocktake_spec::model::Table;

use crate::repository::{Repository, expect, push};

const TABLE: &str = "spec/transitions.json";

fn rows(table: &mut Value) -> &mut Vec<Value> {
    table["transitions"].as_array_mut().unwrap()
}

fn with_row(operation: &str, from: &str, to: &str) -> Repository {
    let repository = Repository::with_behaviour(&["current"]);
    let row = json!({"operation": operation, "from": from, "to": to, "guards": []});
    repository.edit(TABLE, |table| rows(table).push(row));
    repository
}

#[test]
fn a_new_transition_from_withdrawn_to_live_fails_with_a_shortest_history() {
    let repository = with_row("release", "withdrawn", "live");
    let report = repository.gate();
    expect(&report, Fail, &["fail behaviour:release:withdrawn:live"]);
    let history = [
        "seal A: A unrecorded → live",
        "withdraw A: A live → withdrawn",
        "release A: A withdrawn → live. The new table allows this, and the base refuses: it has \
         no row for withdrawn → live.",
    ];
    assert_eq!(report.findings[0].history, history);
    assert_eq!(report.findings[0].position.line, repository.read(TABLE).lines().count() - 7);

    let waiver =
        json!({"finding": report.findings[0].id, "reason": "Agreed.", "reviewed_by": "owners"});
    repository.edit("spec/compatibility.json", |stated| stated["waivers"] = json!([waiver]));
    expect(&repository.gate(), Pass, &["accepted behaviour:release:withdrawn:live"]);
}

#[test]
fn a_row_that_the_model_cannot_run_fails_without_a_history() {
    let report = with_row("pause", "live", "paused").gate();
    expect(&report, Fail, &["fail behaviour:pause:live:paused"]);
    assert!(report.findings[0].history.is_empty());
}

#[test]
fn a_difference_that_no_history_shows_is_inconclusive() {
    let repository = Repository::with_behaviour(&["current"]);
    repository.edit(TABLE, |table| {
        let is_it = |row: &&mut Value| row["operation"] == "cancel";
        push(&mut rows(table).iter_mut().find(is_it).unwrap()["guards"], "name-is-safe");
    });
    expect(
        &repository.gate(),
        Inconclusive,
        &["inconclusive behaviour:cancel:embargoed:withdrawn"],
    );
}

#[test]
fn the_order_of_rows_and_guards_does_not_matter() {
    let repository = Repository::with_behaviour(&["current"]);
    repository.edit(TABLE, |table| {
        rows(table).reverse();
        rows(table).iter_mut().for_each(|row| row["guards"].as_array_mut().unwrap().reverse());
    });
    expect(&repository.gate(), Pass, &[]);
}

#[test]
fn a_removed_or_moved_rule_fails_and_a_reworded_one_is_mentioned() {
    let repository = Repository::with_behaviour(&["current"]);
    let text = repository.read("spec/rules.md");
    let text = text
        .lines()
        .filter(|line| !line.starts_with("| `one-head`"))
        .collect::<Vec<_>>()
        .join("\n");
    let text = text.replace("| `audited` | inventory |", "| `audited` | layout |");
    repository.write(
        "spec/rules.md",
        text.replace("| `recovers` | inventory | ", "| `recovers` | inventory | Now: "),
    );
    let report = repository.gate();
    let findings = [
        "fail behaviour:rule:one-head",
        "fail behaviour:rule:audited",
        "reminder behaviour:rule:recovers",
    ];
    expect(&report, Fail, &findings);
    assert!(repository.line(&report.findings[1]).starts_with("| `audited`"));
}

#[test]
fn deleting_the_table_removes_every_row() {
    let repository = Repository::with_behaviour(&["current"]);
    std::fs::remove_file(repository.path(TABLE)).unwrap();
    let report = repository.gate();
    assert_eq!((report.verdict, report.findings.len()), (Fail, Table::current().transitions.len()));
}

#[test]
#[ignore = "runs the gate once for each row and guard; .ci/jobs/gate.sh runs it"]
fn removing_any_one_row_or_guard_is_shown_by_a_history() {
    let repository = Repository::with_behaviour(&["current"]);
    let (mut changes, mut unshown) = (0, Vec::new());
    for (at, row) in Table::current().transitions.iter().enumerate() {
        for guard in std::iter::once(None).chain((0..row.guards.len()).map(Some)) {
            repository.write(TABLE, Table::TEXT);
            repository.edit(TABLE, |table| match guard {
                Some(guard) => {
                    drop(rows(table)[at]["guards"].as_array_mut().unwrap().remove(guard))
                }
                None => drop(rows(table).remove(at)),
            });
            let report = repository.gate();
            let [finding] = &report.findings[..] else { panic!("{}", report.text()) };
            let named = guard.map_or("no row".into(), |guard| format!("`{}`", row.guards[guard]));
            let is_shown = finding.history.last().is_some_and(|last| last.contains(&named));
            if finding.level != Level::Fail || !is_shown {
                unshown.push(format!("{} {named}", finding.id));
            }
            changes += 1;
        }
    }
    println!("{changes} changes to the table");
    // Such an id is too old to fold anyway, and a withdrawn edition's product exists.
    let redundant = [
        "behaviour:fold:unrecorded:embargoed `id-is-fresh`",
        "behaviour:reinstate:withdrawn:superseded `name-is-safe`",
    ];
    assert_eq!(unshown, redundant);
}
