use serde_json::Value;

use crate::stocktake;

const SMALL: &str = "rehearse --products 9 --release 3 --pods 2";

#[test]
fn both_logs_are_rehearsed_in_a_folder_that_is_left_empty() {
    for log in ["root-and-leaf", "delta"] {
        let folder = tempfile::tempdir().unwrap();
        let arguments = format!("{SMALL} --log {log} --poll 100ms --store . --json");
        let (status, out, err) = stocktake(folder.path(), &arguments);
        let json: Value = serde_json::from_str(&out).unwrap();
        assert_eq!((status, &json["simulated"]), (0, &false.into()), "{out}{err}");
        assert_eq!((&json["released"], &json["versions"]), (&3.into(), &1.into()));
        for field in ["release_ms", "one_product_ms", "requests"] {
            assert!(json[field].as_f64() > Some(0.0), "{field}");
        }
        assert_eq!(json["round_trips"], if log == "delta" { 7 } else { 9 });
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn an_early_release_fails_and_is_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = format!("{SMALL} --skew 3s --server-skew 3s --duplicates 1 --report out");
    let (status, out, err) = stocktake(folder.path(), &arguments);
    assert_eq!(status, 1, "{out}{err}");
    let page = std::fs::read_to_string(folder.path().join("out/rehearsal.html")).unwrap();
    for text in ["2 editions went live", "(simulated)", "supersede-pending"] {
        assert!(out.contains(text) && page.contains(text), "{text}");
    }
    assert_eq!(page.matches("<title>switched at -").count(), 2);
}

#[test]
fn bad_options_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("--tz Toronto", "America/Toronto"),
        ("--at 25:00", "such as 08:30"),
        ("--latency 20", "with its unit"),
        ("--duplicates 4", "no more --duplicates"),
        ("--store missing", "missing"),
    ];
    for (options, hint) in cases {
        let (status, _, err) = stocktake(folder.path(), &format!("{SMALL} {options}"));
        assert!(status == 2 && err.contains(hint), "{options}: {err}");
    }
}
