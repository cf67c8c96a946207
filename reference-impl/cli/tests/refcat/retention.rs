//! Prune, expunge and the deletion log.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::desk::{Desk, table};

#[test]
fn prune_is_a_dry_run_until_applied_and_then_logs_what_it_deleted() {
    let (desk, [old, _]) = Desk::with_rates();
    let before = desk.files("cat");
    let forecast = desk.json(0, "admin prune cat --older-than 0s");
    desk.says(2, "admin prune cat --apply", &["--older-than"]);
    assert_eq!(desk.files("cat"), before);
    assert_eq!(forecast["deleted"].as_array().unwrap().len(), 2);
    desk.ok("admin prune cat --older-than 0s --apply --reason tidy");
    assert!(!desk.path(&table("rates", &old)).exists());
    let log = &desk.json(0, "admin deletions cat")[0];
    assert_eq!((&log["deleted"], &log["forecast"]), (&forecast["deleted"], &forecast["deleted"]));
    assert_eq!(log["reason"], "tidy");
    desk.ok("verify-catalog cat");
}

#[test]
fn windows_out_of_order_are_refused() {
    let (desk, _) = Desk::with_rates();
    let set = "admin retention cat --backup 35d --superseded 90d --tombstone 400d --inventory 7d";
    desk.says(2, set, &["--data is missing"]);
    desk.says(2, &format!("{set} --data 30d"), &["backup window is longer"]);
    desk.says(2, &format!("{set} --data 40"), &["with its unit"]);
    desk.says(2, &format!("{set} --data 6m"), &["6min", "months"]);
    desk.says(0, &format!("{set} --data 6w"), &["42d"]);
    desk.says(2, "admin retention cat --poll 11000min", &["poll interval"]);
    assert_eq!(desk.json(0, "admin prune cat --apply")["retired"], json!([]));
}

#[test]
fn prune_removes_abandoned_temporary_files_and_no_others() {
    let (desk, _) = Desk::with_rates();
    let abandoned = [".CURRENT.812.9f3a.tmp", "inventory/000000000003.json#1"];
    for name in abandoned.into_iter().chain(["notes#draft", ".notes.tmp"]) {
        let file = std::fs::File::create(desk.path(&format!("cat/{name}"))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(200_000)).unwrap();
    }
    desk.write("cat/CURRENT#1", "a running writer's");
    desk.says(0, "doctor cat", &["2 abandoned"]);
    let before = desk.files("cat");
    assert_eq!(
        desk.json(0, "admin prune cat --older-than 9d")["temporary_files"],
        json!(abandoned)
    );
    assert_eq!(desk.files("cat"), before);
    desk.ok("admin prune cat --older-than 9d --apply");
    let after = desk.files("cat");
    assert_eq!(
        before.keys().filter(|name| !after.contains_key(*name)).collect::<Vec<_>>(),
        abandoned
    );
}

#[test]
fn expunge_leaves_no_byte_behind_and_says_what_else_to_do() {
    let (desk, _) = Desk::with_rates();
    let leaked = desk.seal("cat", "rates", "CONFIDENTIAL", "");
    desk.write(&format!("{}#1", table("rates", &leaked)), "CONFIDENTIAL");
    desk.write("notes.txt", "inherits the table");
    desk.ok("add cat rates notes.txt");
    let heir = crate::desk::text(&desk.json(0, "seal cat rates")["editions"][0]["edition_id"]);
    desk.says(1, &format!("admin expunge cat rates {leaked}"), &[&heir]);
    desk.says(1, &format!("admin expunge cat rates {leaked} {heir}"), &["is live"]);
    desk.says(0, &format!("admin withdraw cat rates {heir}"), &["/products/rates/*"]);
    desk.says(0, &format!("admin expunge cat rates {leaked} {heir}"), &["CDN", "backups"]);
    assert!(desk.files("cat").values().all(|bytes| bytes != b"CONFIDENTIAL"));
    assert_eq!(desk.json(0, "admin deletions cat").as_array().unwrap().len(), 1);
    desk.says(0, "admin deletions cat", &["expunge", &table("rates", &leaked)[4..]]);
}
