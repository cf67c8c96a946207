//! Version numbers, migrators and waivers.

use serde_json::{Value, json};
use stocktake_gate::Verdict::{Fail, Pass};
use stocktake_spec::document::FormatVersion;
use stocktake_spec::schemas;

use crate::repository::{Repository, expect, push};

const FILE: &str = "spec/compatibility.json";
const BREAK: &str = "stored-catalogs:catalog#/required:owner";

fn breaking(version: &str) -> Repository {
    let repository = Repository::of(&["catalog"]);
    repository.change("catalog", "/required", |required| push(required, "owner"));
    repository.edit(FILE, |stated| stated["versions"]["catalog"] = version.into());
    repository
}

fn waive(repository: &Repository, finding: &str, reason: &str) {
    let waiver = json!({"finding": finding, "reason": reason, "reviewed_by": "the format owners"});
    repository.edit(FILE, |stated| stated["waivers"] = json!([waiver]));
}

#[test]
fn a_minor_version_cannot_break_even_with_a_waiver() {
    let repository = breaking("1.1");
    waive(&repository, BREAK, "It is small.");
    let findings =
        [&format!("fail {BREAK}"), "fail version:catalog:minor", "reminder version:waiver:0"];
    expect(&repository.gate(), Fail, &findings);
}

#[test]
fn a_major_version_needs_a_migrator_that_exists() {
    let repository = breaking("2.0");
    repository.change("catalog", "/$defs/format_version/pattern", |it| *it = r"^2\.[0-9]+$".into());
    let migrator = json!({"kind": "catalog", "from": 1, "to": 2, "path": "tools/add_owner.py"});
    repository.edit(FILE, |stated| stated["migrators"] = json!([migrator]));
    let report = repository.gate();
    let major = report.findings.iter().find(|it| it.id == "version:catalog:major").unwrap();
    assert!(report.verdict == Fail && major.details[0].contains("is not a file"));

    repository.write("tools/add_owner.py", "");
    let findings = [
        &format!("accepted {BREAK}"),
        "accepted stored-catalogs:catalog#/$defs/format_version/pattern",
        "accepted old-readers:catalog#/$defs/format_version/pattern",
        "accepted version:catalog:major",
    ];
    expect(&repository.gate(), Pass, &findings);
    repository.edit(FILE, |stated| stated["migrators"][0]["to"] = 3.into());
    assert_eq!(repository.gate().verdict, Fail);
}

#[test]
fn a_major_version_may_have_a_reviewed_waiver_instead() {
    let repository = breaking("2.0");
    let unmarked = "reminder version:catalog:unmarked";
    expect(
        &repository.gate(),
        Fail,
        &[&format!("fail {BREAK}"), "fail version:catalog:major", unmarked],
    );
    waive(&repository, "version:catalog:major", " ");
    assert!(repository.error().contains("needs both a reason and reviewed_by"));
    waive(&repository, "version:catalog:major", "No 1.x catalog was ever deployed.");
    let report = repository.gate();
    expect(
        &report,
        Pass,
        &[&format!("accepted {BREAK}"), "accepted version:catalog:major", unmarked],
    );
    assert!(report.findings[0].advice.ends_with("No 1.x catalog was ever deployed."));
}

#[test]
fn a_waiver_covers_only_the_change_that_adds_it() {
    let repository = breaking("2.0");
    waive(&repository, "version:catalog:major", "Nothing is deployed.");
    let repository = repository.commit();
    expect(&repository.gate(), Pass, &[]);
    repository.edit(FILE, |stated| stated["versions"]["catalog"] = "3.0".into());
    assert_eq!(repository.gate().verdict, Fail);
}

#[test]
fn a_version_cannot_go_back_or_vanish() {
    let repository = Repository::of(&["catalog"]);
    for versions in [json!({"catalog": "0.9"}), json!({})] {
        repository.edit(FILE, |stated| stated["versions"] = versions);
        expect(&repository.gate(), Fail, &["fail version:catalog:lowered"]);
    }
}

#[test]
fn our_spec_states_the_versions_that_our_documents_are_written_in() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../spec/compatibility.json");
    let stated: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for (kind, _) in schemas::ALL {
        let written =
            if *kind == "manifest" { FormatVersion::MANIFEST } else { FormatVersion::INVENTORY };
        assert_eq!(stated["versions"][kind], written.to_string(), "{kind}");
    }
}
