//! `stocktake gate` on temporary git repositories. The gate's own crate tests its findings.

#[allow(dead_code)]
#[path = "../../../gate/tests/gate/repository.rs"]
mod repository;

use std::process::Output;

use repository::{Repository, UUID, push};
use serde_json::{Value, json};

fn gate(repository: &Repository, arguments: &str, on_github: bool) -> Output {
    let mut command = crate::command(&repository.path(""));
    command.env("GITHUB_ACTIONS", on_github.to_string());
    command.arg("gate").args(arguments.split(' ')).output().unwrap()
}

#[track_caller]
fn expect(repository: &Repository, arguments: &str, status: i32, words: &str) {
    let output = gate(repository, arguments, false);
    let text = String::from_utf8(if status == 2 { output.stderr } else { output.stdout }).unwrap();
    assert!(output.status.code() == Some(status) && text.contains(words), "{words}?\n{text}");
}

#[test]
fn each_kind_of_change_to_a_schema_gets_its_verdict_and_exit_status() {
    let repository = Repository::of(&["leaf"]);
    expect(&repository, "--base main", 0, "PASS against main");
    type Change = fn(&mut Value);
    let changes: [(&str, Change, i32, &str); 10] = [
        ("/description", |it| *it = "Reworded.".into(), 0, "PASS"),
        (
            "/$defs/kind",
            |it| *it = json!({"anyOf": [{"const": "data"}, {"const": "structure"}]}),
            0,
            "PASS",
        ),
        (
            "/properties",
            |it| it["owner"] = json!({"type": "string"}),
            0,
            "minor version was not raised",
        ),
        ("/required", |it| push(it, "owner"), 1, "fail [stored-catalogs]"),
        ("/$defs/product_id/pattern", |it| *it = "^[a-z]+$".into(), 1, "fail [stored-catalogs]"),
        (
            "/$defs/entry/properties/artefacts/type",
            |it| *it = "object".into(),
            1,
            "fail [stored-catalogs]",
        ),
        ("/$defs/entry/properties/state/enum", |it| push(it, "paused"), 1, "fail [old-readers]"),
        ("/required", |it| *it = json!([]), 1, "fail [old-readers]"),
        ("", |it| it["additionalProperties"] = false.into(), 1, "Unknown fields must be ignored"),
        (
            "/type",
            |it| *it = "record".into(),
            2,
            "leaf.schema.json: the schema is not valid JSON Schema",
        ),
    ];
    for (pointer, change, status, words) in changes {
        repository.reset();
        repository.change("leaf", pointer, change);
        expect(&repository, "--base main", status, words);
    }
}

#[test]
fn a_new_transition_fails_with_its_history() {
    let repository = Repository::with_behaviour(&["current"]);
    let row = json!({"operation": "release", "from": "withdrawn", "to": "live", "guards": []});
    repository.edit("spec/transitions.json", |table| push(&mut table["transitions"], row));
    expect(&repository, "--base main", 1, "3. release A: A withdrawn → live.");
}

#[test]
fn what_cannot_be_checked_is_never_green() {
    let repository = Repository::of(&["pending"]);
    expect(&repository, "--base origin/main", 2, "the base \"origin/main\" is not a commit");
    expect(&repository, "--base main --spec api", 2, "api is not a folder");
    expect(&repository, "--base main --catalog nowhere", 2, "nowhere is not a folder");
    expect(&repository, "--base main~1", 3, "The corpus is empty");
    repository.write(&format!("catalog/pending/prices/{UUID}.json"), "{");
    expect(&repository, "--base main --catalog catalog", 3, "pending 1 of the catalog: ");
    expect(&repository, "--base main --catalog catalog --show-values", 3, UUID);
}

#[test]
fn reports_are_saved_and_annotations_stay_out_of_the_json() {
    let repository = Repository::of(&["current"]);
    repository.change("current", "/required", |it| push(it, "owner"));
    let annotation = "::error file=spec/schemas/current.schema.json,line=6,";
    let output = gate(&repository, "--base main --json --report out/gate", true);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&report["verdict"], &report["findings"][0]["line"]), (&json!("fail"), &json!(6)));
    assert!(output.stderr.starts_with(annotation.as_bytes()));
    assert_eq!(repository.read("out/gate/gate.json").as_bytes(), output.stdout);
    assert!(repository.read("out/gate/gate.xml").contains("<failure"));
    assert!(repository.read("out/gate/gate.html").starts_with("<!doctype html>"));
    for on_github in [true, false] {
        let text = String::from_utf8(gate(&repository, "--base main", on_github).stdout).unwrap();
        assert_eq!(text.contains(annotation), on_github);
    }
}
