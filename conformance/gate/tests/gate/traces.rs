//! The base's saved traces.

use stocktake_gate::Verdict::{Fail, Inconclusive, Pass};
use stocktake_spec::Place;
use stocktake_suite::catalog::{Act, CatalogSuite, Reference, Scenario};
use stocktake_suite::harness::{Case, Detail, Suite, Trace};

use crate::repository::{Repository, expect};

const TRACE: &str = "spec/traces/two-editions.json";
const CHANGED: &str = "fail behaviour:trace:traces/two-editions.json";

/// The base has a passing trace in which one edition supersedes another.
fn with_trace() -> Repository {
    let backend = Reference::default();
    let suite = CatalogSuite::new(&backend);
    let scenario = Scenario::scripted(vec![Act::publish("prices"), Act::publish("prices")], 0);
    let case = Case { name: None, scenario, troubles: Vec::new(), seed: 1 };
    let run = suite.run(&case.scenario, &mut case.plan(), Detail::Events).unwrap();
    let repository = Repository::with_behaviour(&["current"]);
    repository.write(TRACE, Trace::of(&suite, &case.scenario, &run).to_text());
    repository.commit()
}

fn forbid_superseding(repository: &Repository) {
    repository.edit("spec/transitions.json", |table| {
        let rows = table["transitions"].as_array_mut().unwrap();
        rows.retain(|row| row["operation"] != "seal" || row["to"] != Place::Superseded.as_str());
    });
}

#[test]
fn a_trace_whose_verdict_changes_fails_even_if_it_is_deleted() {
    let repository = with_trace();
    let report = repository.gate();
    expect(&report, Pass, &[]);
    assert_eq!(report.behaviour.traces, 1);

    forbid_superseding(&repository);
    std::fs::remove_file(repository.path(TRACE)).unwrap();
    let report = repository.gate();
    expect(&report, Fail, &[CHANGED, "fail behaviour:seal:live:superseded"]);
    assert_eq!(report.findings[0].details[0], "base: passes");
    assert!(report.findings[0].details[1].starts_with("now: breaks `legal-transition`"));
}

#[test]
fn a_trace_that_passed_when_it_was_saved_must_still_pass() {
    let repository = with_trace();
    forbid_superseding(&repository);
    expect(&repository.commit().gate(), Fail, &[CHANGED]);
}

#[test]
fn a_trace_that_cannot_be_replayed_is_inconclusive() {
    let repository = with_trace();
    repository.edit(TRACE, |trace| trace["trace_format"] = 99.into());
    expect(&repository.commit().gate(), Inconclusive, &[&CHANGED.replace("fail", "inconclusive")]);
}
