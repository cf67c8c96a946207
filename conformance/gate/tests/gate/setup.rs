//! Mistakes in what the gate is given, and files as editors save them.

use serde_json::json;
use stocktake_gate::{Request, Verdict};

use crate::repository::{Repository, expect, schema_path};

#[test]
fn a_schema_that_cannot_be_used_is_an_error_that_names_the_file_and_the_cause() {
    let repository = Repository::of(&["current"]);
    let path = schema_path("current");
    for (text, cause) in [
        (&br#"{"type": "text"}"#[..], "not valid JSON Schema at #/type"),
        (br#"{"pattern": "("}"#, "not valid JSON Schema at #/pattern"),
        (b"{\n<<<<<<< ours\n}", "it is not JSON: key must be a string at line 2"),
        (b"", "it is not JSON"),
        (b"\xff\xfe{\0}\0", "save it as UTF-8"),
        (br##"{"$ref": "#/$defs/gone"}"##, "which is not in the schema"),
        (br#"{"$ref": "other.json"}"#, "copy its target into $defs"),
        (br##"{"items": {"$ref": "#"}}"##, "cannot be cyclic"),
    ] {
        repository.write(&path, text);
        let error = repository.error();
        assert!(
            error.starts_with(&format!("cannot use {path}: ")) && error.contains(cause),
            "{error}"
        );
    }
    let repository = repository.commit();
    repository.write(&path, "{}");
    assert!(repository.error().starts_with(&format!("cannot use {path} at the base: ")));
}

#[test]
fn an_unknown_base_is_an_error_that_names_it() {
    let repository = Repository::of(&["current"]);
    for base in ["origin/main", "--all", "", "main:spec"] {
        let error = stocktake_gate::run(&Request::new(repository.path("spec"), base)).unwrap_err();
        assert!(
            error.to_string().starts_with(&format!("the base {base:?} is not a commit")),
            "{error}"
        );
    }
    let source = format!("file://{}", repository.path("").display());
    repository.git(&["clone", "--quiet", "--depth=1", &source, "shallow"]);
    let error = stocktake_gate::run(&Request::new(repository.path("shallow/spec"), "HEAD~1"));
    assert!(error.unwrap_err().to_string().contains("this clone is shallow"));
}

#[test]
fn a_missing_folder_or_repository_is_an_error() {
    assert!(Repository::empty().error().contains("is not a folder"));
    let repository = Repository::of(&["current"]);
    std::fs::remove_dir_all(repository.path(".git")).unwrap();
    repository.write(".git", "gitdir: nowhere");
    assert!(repository.error().contains("must be in a git working tree"));
}

#[test]
fn mistakes_in_the_other_files_are_errors() {
    let repository = Repository::with_behaviour(&["current"]);
    let row = json!({"operation": "seal", "from": "live", "to": "live", "guards": []});
    for (file, contents, cause) in [
        ("compatibility.json", json!({"format": 2, "more": 1}), "this release reads 1"),
        ("compatibility.json", json!({"format": 1, "waiver": []}), "unknown field `waiver`"),
        (
            "compatibility.json",
            json!({"format": 1, "versions": {"current": 1.1}}),
            "a format version",
        ),
        ("transitions.json", json!({"transitions": [row, row]}), "two rows for seal:live:live"),
    ] {
        repository.reset();
        repository.write(&format!("spec/{file}"), contents.to_string());
        assert!(repository.error().contains(cause), "{}", repository.error());
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let repository = Repository::with_behaviour(&["current"]);
    repository.change("current", "/$defs/seq/minimum", |it| *it = 2.into());
    let clean = repository.gate();
    for path in [
        &schema_path("current"),
        "spec/transitions.json",
        "spec/rules.md",
        "spec/compatibility.json",
    ] {
        repository.write(path, format!("\u{feff}{}", repository.read(path).replace('\n', "\r\n")));
    }
    expect(&clean, Verdict::Fail, &["fail stored-catalogs:current#/$defs/seq/minimum"]);
    assert_eq!(repository.gate().text(), clean.text());
}

#[cfg(unix)]
#[test]
fn a_schema_may_be_a_link_within_the_repository() {
    let repository = Repository::of(&["current"]);
    repository.write("shared/count.json", r#"{"type": "integer"}"#);
    std::os::unix::fs::symlink("../../shared/count.json", repository.path(&schema_path("count")))
        .unwrap();
    let repository = repository.commit();
    repository.write("shared/count.json", r#"{"type": "number"}"#);
    expect(&repository.gate(), Verdict::Fail, &["fail old-readers:count#/type"]);
}
