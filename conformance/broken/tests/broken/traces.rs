//! The saved traces: a story for each rule, and a counterexample for each amendment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use stocktake_broken::catalog::all;
use stocktake_broken::{About, AnySuite, story};
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::{CatalogSuite, Reference, Scenario};
use stocktake_suite::harness::{Failure, Trace};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Checks that the reference survives `failure`, and that it needs each of its operations.
fn told(about: About, failure: &Failure) -> String {
    let (name, trace) = (about.name, &failure.trace);
    assert_eq!(failure.violation.rule, about.rule, "{name}");
    let on_reference = CatalogSuite::new(&Reference::default()).failure_in(trace).unwrap();
    assert!(on_reference.is_none(), "the reference fails the trace of {name}");

    let broken = all().into_iter().find(|broken| broken.about == about).unwrap();
    let scenario: Scenario = serde_json::from_value(trace.scenario.clone()).unwrap();
    for task in scenario.actions.iter().map(|action| action.task) {
        let (mut smaller, mut trace) = (scenario.clone(), trace.clone());
        smaller.actions.retain(|action| action.task != task);
        trace.steps.retain(|step| step.task != task);
        trace.scenario = serde_json::to_value(smaller).unwrap();
        let left = broken.with(|suite| suite.failure_in(&trace)).unwrap();
        assert!(left.is_none_or(|left| left.violation.rule != about.rule), "{name}: {task} can go");
    }
    format!("== {name}: {}\n{failure}\n", about.mistake)
}

#[test]
fn each_rule_has_a_minimal_story() {
    let all = all();
    // Only disk mode cuts the power, and the command's own test holds it to this.
    let rules = Rule::ALL.iter().filter(|rule| **rule != Rule::DurableCommit);
    let stories = rules.map(|rule| {
        let found = story(&all, rule.as_str()).unwrap();
        let (about, failure) = found.unwrap_or_else(|| panic!("nothing breaks {rule}"));
        told(about, &failure)
    });
    let stories: String = stories.collect();
    insta::assert_snapshot!(stories);
}

#[test]
fn each_amendment_links_the_counterexamples_of_its_backends() {
    let text = std::fs::read_to_string(in_repository("spec/amendments.md")).unwrap();
    let (all, mut linked, mut stories) = (all(), BTreeSet::new(), String::new());
    for section in text.split("\n## ").skip(1) {
        let (number, _) = section.split_once('.').unwrap();
        let source = format!("Amendment {number}");
        let own: Vec<_> = all.iter().filter(|b| b.about.source.ends_with(&source)).collect();
        assert_eq!(own.is_empty(), section.contains("No counterexample"), "{source}");
        for broken in own {
            let file = format!("counterexamples/{}.json", broken.about.name);
            assert!(section.contains(&format!("]({file})")), "{source} does not link {file}");
            let path = in_repository("spec").join(file);
            let trace = Trace::read(&path).unwrap();
            assert_eq!(trace.backend, broken.about.name);
            let failure = broken.with(|suite| suite.failure_in(&trace)).unwrap();
            let failure = failure.unwrap_or_else(|| panic!("{} no longer fails", path.display()));
            stories += &told(broken.about, &failure);
            linked.insert(path);
        }
    }
    let saved = std::fs::read_dir(in_repository("spec/counterexamples")).unwrap();
    assert_eq!(BTreeSet::from_iter(saved.map(|file| file.unwrap().path())), linked);
    insta::assert_snapshot!(stories);
}
