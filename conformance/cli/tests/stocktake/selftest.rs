use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use stocktake_spec::rules::Rule;

use crate::stocktake;

fn broken(folder: &Path, arguments: &str) -> (i32, Vec<Value>) {
    let (status, out, _) = stocktake(folder, arguments);
    (status, serde_json::from_str::<Value>(&out).unwrap()["broken"].as_array().unwrap().clone())
}

#[test]
fn every_rule_has_a_broken_backend_and_no_two_share_a_name() {
    let (_, all) = broken(Path::new("."), "selftest --list --json");
    let each = |field: &str| BTreeSet::from_iter(all.iter().map(|b| b[field].as_str().unwrap()));
    assert_eq!(each("name").len(), all.len());
    assert_eq!(Rule::ALL.iter().find(|rule| !each("rule").contains(rule.as_str())), None);
}

#[test]
fn a_catch_is_saved_and_fails_again_on_its_backend_alone() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "selftest check-then-put --seed 1 --seeds 2 --traces . --table table.md --json";
    let (status, hunts) = broken(folder.path(), arguments);
    assert_eq!((status, hunts.len()), (0, 2));
    for hunt in hunts {
        assert_eq!((&hunt["caught"], &hunt["rule"]), (&true.into(), &"atomic-publish".into()));
        assert!(hunt["seconds"].is_f64() && hunt["operations"].as_u64().unwrap() <= 3, "{hunt}");
    }
    let table = std::fs::read_to_string(folder.path().join("table.md")).unwrap();
    assert!(table.starts_with("Caught 2 of 2.") && table.contains("| `check-then-put` |"));
    assert_eq!(stocktake(folder.path(), "replay check-then-put.json").0, 1);
    assert_eq!(stocktake(folder.path(), "replay check-then-put.json --backend reference").0, 0);
}

#[test]
fn an_escape_fails_and_a_bad_argument_is_a_usage_error() {
    let folder = tempfile::tempdir().unwrap();
    let (status, out, _) = stocktake(folder.path(), "selftest check-then-put --seed 7 --cases 0");
    assert!(status == 1 && out.contains("ESCAPED on seed 7"), "{out}");
    for (arguments, hint) in
        [("selftest nothing", "--list"), ("selftest --table a/b.md", "--table")]
    {
        let (status, _, error) = stocktake(folder.path(), arguments);
        assert!(status == 2 && error.contains(hint), "{error}");
    }
}
