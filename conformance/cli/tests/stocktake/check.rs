use std::path::Path;

use serde_json::Value;
use stocktake_suite::catalog::{CatalogSuite, Reference};
use stocktake_suite::harness::{Detail, Suite, Trace};

use crate::stocktake;

#[test]
fn a_real_folder_is_tested_and_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.txt"), "kept").unwrap();
    let (status, out, _) =
        stocktake(folder.path(), "check --backend reference --seed 3 --cases 4 --store . --json");
    let json: Value = serde_json::from_str(&out).unwrap();
    let backend = &json["backends"][0];
    assert_eq!((status, json["verdict"].as_str()), (3, Some("inconclusive")), "{out}");
    assert_eq!(
        (backend["name"].as_str(), backend["scenarios"].as_u64()),
        (Some("reference"), Some(4))
    );
    assert!(
        backend["storage_requests"].as_u64() > Some(1000)
            && backend["mix"]["committed"].as_f64() > Some(0.0)
    );
    assert_eq!(
        (&backend["rules"][0]["id"], &backend["rules"][0]["status"]),
        (&"one-history".into(), &"pass".into())
    );
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_bad_argument_is_a_usage_error_that_says_what_to_give() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, hint) in [
        ("check --time 30", "such as 30s"),
        ("check --seed 1 --shard 0/2", "from 1 to n"),
        ("check --shard 1/2", "--seed"),
        ("check --backend nothing", "reference"),
        ("check --store absent", "absent"),
        ("replay absent.json", "cannot read it"),
        ("replay .", "holds no .json file"),
    ] {
        let (status, _, error) = stocktake(folder.path(), arguments);
        assert!(status == 2 && error.contains(hint), "{arguments}: {status} {error}");
    }
}

#[test]
fn a_trace_replays_however_an_editor_saved_it_and_a_spoiled_one_is_named() {
    let (folder, backend) = (tempfile::tempdir().unwrap(), Reference::default());
    let suite = CatalogSuite::new(&backend);
    let case = suite.generate(5);
    let run = suite.run(&case.scenario, &mut case.plan(), Detail::Story).unwrap();
    let text = Trace::of(&suite, &case.scenario, &run).to_text();
    let replay = |text: &str| {
        std::fs::write(folder.path().join("saved.json"), text).unwrap();
        stocktake(folder.path(), "replay .")
    };
    let (status, out, _) = replay(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert!(status == 0 && out.contains(&run.story.to_string()), "{out}");
    for (spoiled, cause) in [
        (&text[..text.len() / 2], "it is not a trace"),
        (&text.replace("\"trace_format\": 1", "\"trace_format\": 2"), "Upgrade stocktake"),
        (&text.replace("\"act\": \"", "\"act\": \"un"), "scenario is not one of the catalog suite"),
        (&text.replace("\"reference\"", "\"theirs\""), "theirs"),
    ] {
        let (status, _, error) = replay(spoiled);
        assert!(status == 2 && error.contains("saved.json") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_bugs_that_the_suite_found_in_the_reference_stay_fixed() {
    let (status, out, error) = stocktake(Path::new("../../spec"), "replay traces");
    assert!(status == 0 && out.contains("on reference: pass"), "{out}{error}");
}
