use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use stocktake_spec::rules::Rule;

fn stocktake(folder: &Path, arguments: &str) -> Output {
    let mut command = crate::command(folder);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "job.md");
    command.args(arguments.split(' ')).output().unwrap()
}

/// A folder whose `out` holds the report of a backend that shows an embargoed edition early.
fn failed_check() -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let check = "check --broken embargo-outside-retry --seed 1 --report out --traces <b>&`*\"";
    let output = stocktake(folder.path(), check);
    assert_eq!(output.status.code(), Some(1));
    (folder, String::from_utf8(output.stdout).unwrap())
}

#[test]
fn one_failure_is_told_alike_in_every_format() {
    let (folder, terminal) = failed_check();
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let json: Value = serde_json::from_str(&read("out/report.json")).unwrap();
    let failure = &json["backends"][0]["failure"];
    assert_eq!((&json["verdict"], &failure["rule"]), (&"fail".into(), &"no-stale-release".into()));
    let (page, junit) = (read("out/index.html"), read("out/junit.xml"));
    for text in [&terminal, &page, &junit, &read("out/summary.md"), &read("job.md")] {
        assert!(text.contains(failure["expected"].as_str().unwrap()), "{text}");
    }
    assert_eq!(junit.matches("<failure").count(), 1);
    assert_eq!(
        terminal.matches("\n::error title=embargo-outside-retry breaks no-stale-release::").count(),
        1
    );
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>&") && page.len() < 1_000_000);
}

#[test]
fn an_inconclusive_run_is_not_green_in_junit() {
    let folder = tempfile::tempdir().unwrap();
    let output =
        stocktake(folder.path(), "check --backend reference --seed 1 --time 1ms --report out");
    assert_eq!(output.status.code(), Some(3));
    let junit = std::fs::read_to_string(folder.path().join("out/junit.xml")).unwrap();
    assert!(junit.contains("<error message=\"Never exercised"), "{junit}");
}

#[test]
fn explain_gives_the_rule_its_reason_and_a_story() {
    let explain = |arguments: &str| stocktake(Path::new("."), arguments);
    let told: Value =
        serde_json::from_slice(&explain("explain no-stale-release --json").stdout).unwrap();
    assert_eq!(told["why"].as_str(), Rule::NoStaleRelease.reason());
    assert!(told["example"]["story"].to_string().contains("embargo on"), "{told}");
    let listing = String::from_utf8(explain("explain").stdout).unwrap();
    assert!(
        Rule::ALL.iter().all(|rule| rule.reason().is_some() && listing.contains(rule.as_str()))
    );
    assert_eq!(explain("explain no-such-rule").status.code(), Some(2));
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/jobs/report.sh runs it"]
fn the_page_works_in_a_browser() {
    let (folder, _) = failed_check();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stocktake/browse.py");
    let page = folder.path().join("out/index.html");
    assert!(Command::new("python").arg(script).arg(page).status().unwrap().success());
}
