//! What must not fail.

use serde_json::{Value, json};
use stocktake_audit::{Error, Report, Settings, Verdict};

use crate::stored::{Stored, id, pretty, root_path};
use crate::{audit, audit_both, brief, story, try_audit};

#[track_caller]
fn passes(report: &Report, notes: &str) {
    assert_eq!((report.verdict, &*brief(&report.notes)), (Verdict::Pass, notes), "{report}");
}

#[test]
fn a_history_that_uses_every_kind_of_move_passes() {
    let reports = audit_both(|c| {
        c.embargo(true).commit("embargo-change");
        c.set("p", 2, "superseded").set("p", 3, "live").commit("release");
        c.set("p", 3, "withdrawn").set("p", 2, "live").commit("rollback");
        c.add("p", 4, 2, "embargoed").commit("seal");
        c.set("p", 4, "withdrawn").set("p", 1, "withdrawn").commit("withdraw");
        c.set("p", 3, "superseded").commit("reinstate");
        c.windows(0).retire("p", 1).commit("retire").expire(1);
        c.remove(&format!("products/p/{}/manifest.json", id(1)));
    });
    for report in reports {
        passes(&report, "");
        let checked = report.checked;
        assert_eq!((checked.versions, checked.transitions, checked.files), (12, 14, 3));
    }
    let corrected = audit_both(|c| c.succeed_final(Some("wrong base year")));
    for report in corrected.iter().chain(&audit_both(|c| c.seal_with_codes("whole"))) {
        passes(report, "");
    }
}

#[test]
fn a_new_catalog_passes_even_in_the_middle_of_its_first_seal() {
    let sealing = |c: &mut Stored| {
        c.add("p", 1, 0, "live").write(&format!("products/p/journal/{}.json", id(1)), b"{}");
    };
    passes(&try_audit(&Settings::default(), sealing).unwrap(), "");
}

#[test]
fn an_early_release_is_listed_and_not_failed() {
    let early = json!({"created_at": "2027-01-04T13:29:59Z"});
    let release = |c: &mut Stored| {
        c.set("p", 2, "superseded").set("p", 3, "live").commit_with("release", early);
    };
    passes(&audit(release), "early-release@4");
}

#[test]
fn any_formatting_is_accepted() {
    let formats: [fn(&Value) -> Vec<u8>; 3] = [
        |document| document.to_string().into_bytes(),
        |document| format!("\u{feff}{document:#}").replace('\n', "\r\n").into_bytes(),
        |document| {
            let reversed = document.as_object().unwrap().clone().into_iter().rev().collect();
            let text = Value::Object(reversed).to_string().replace("\":", "\" :\t");
            text.replace("\"p", "\"\\u0070").into_bytes()
        },
    ];
    for encode in formats {
        let report = audit(|c| {
            c.encode = encode;
            c.marker(json!({}));
            c.add("q", 4, 0, "live").commit("seal").commit("describe");
        });
        passes(&report, "leaf-formatting@0");
    }
}

#[test]
fn a_later_minor_version_is_read() {
    let report = audit(|c| {
        c.marker(json!({"format_version": "1.7", "region": "north"}));
        c.leaf("p")["format_version"] = "1.1".into();
        c.entry("p", 2)["pull_bytes"] = 7.into();
        c.commit_with("reindex", json!({"format_version": "1.2", "changes": []}));
        c.set("p", 3, "withdrawn").commit("withdraw");
    });
    passes(&report, "");
}

#[test]
fn expired_and_abandoned_roots_do_not_count() {
    let expired = audit(|c| {
        c.marker(json!({"first_seq": 3}));
        c.remove(&root_path(2));
        c.write("inventory/.000000000004.json.1.tmp", b"{");
    });
    passes(&expired, "");
    let restored = audit(|c| {
        c.marker(json!({"first_seq": 4, "previous_first_seq": 1, "restore_epoch": 9}));
        c.set("p", 3, "withdrawn").embargo(true);
        c.commit_with("restore", json!({"restore_epoch": 9, "previous_inventory": 2}));
    });
    passes(&restored, "");
}

#[test]
fn a_correction_may_go_back_on_a_release() {
    let report = audit(|c| {
        c.set("p", 1, "live").set("p", 2, "withdrawn").set("p", 3, "withdrawn");
        c.commit_with("correct", json!({"previous_inventory": 1}));
    });
    passes(&report, "");
}

#[test]
fn a_damaged_hint_is_only_noted() {
    passes(&audit(|c| c.write("CURRENT", b"")), "hint@0");
    passes(&audit(|c| c.remove("CURRENT")), "");
}

#[test]
fn what_cannot_be_judged_is_inconclusive() {
    let doubts = |report: Report| {
        assert_eq!(report.verdict, Verdict::Inconclusive, "{report}");
        brief(&report.doubts)
    };
    let major = pretty(&json!({"format_version": "2.0"}));
    assert_eq!(doubts(audit(|c| c.write(&root_path(4), &major))), "unsupported@4");
    assert_eq!(doubts(audit(|c| c.remove(&root_path(3)))), "hint-ahead@3");
    let in_the_way = |c: &mut Stored| c.write(&format!("{}/x", root_path(4)), b"");
    assert_eq!(doubts(audit(in_the_way)), "unreadable@4");
    let begun = json!({"first_seq": 4, "previous_first_seq": 1, "restore_epoch": 9});
    assert_eq!(doubts(audit(|c| c.marker(begun))), "restore-pending@4");
}

#[test]
fn something_that_is_no_catalog_is_refused_and_not_judged() {
    let changes: [fn(&mut Stored); 4] = [
        |c| c.remove("catalog.json"),
        |c| drop(c.write("meta.duckdb", b"")),
        |c| drop(c.write("delta-catalog.json", b"")),
        |c| c.marker(json!({"format_version": "2.0"})),
    ];
    for change in changes {
        assert!(matches!(try_audit(&Settings::default(), change), Err(Error::NotACatalog(_))));
    }
}

#[test]
fn an_edition_that_is_expunged_during_the_audit_is_not_missed() {
    let folder = tempfile::tempdir().unwrap();
    let mut catalog = Stored::create(folder.path().into());
    story(&mut catalog);
    let catalog = std::sync::Mutex::new(catalog);
    let location = folder.path().to_str().unwrap().parse().unwrap();
    let report = stocktake_audit::audit(&location, &Settings::default(), |progress| {
        if let stocktake_audit::Progress::Versions { done: 3, .. } = progress {
            let mut catalog = catalog.lock().unwrap();
            catalog.retire("p", 1).commit("retire");
            catalog.remove(&format!("products/p/{}/manifest.json", id(1)));
        }
    });
    let report = report.unwrap();
    passes(&report, "");
    assert_eq!(report.head_seq, Some(4));
}
