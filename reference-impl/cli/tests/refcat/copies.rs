//! Backups, full exports and the continuous replica.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::desk::{Desk, FUTURE, root, table};

#[test]
fn a_backup_is_incremental_and_leaves_out_the_inbox() {
    let (desk, _) = Desk::with_rates();
    desk.seal("cat", "later", "x", FUTURE);
    desk.ok("create build");
    let sent = desk.seal("build", "prices", "2.1", "");
    desk.ok(&format!("admin upload cat prices --from build {FUTURE}"));
    let before = desk.files("cat");
    desk.ok("admin backup cat copy");
    assert_eq!(desk.files("cat"), before);
    assert!(desk.files("copy").keys().all(|path| !path.contains(&sent)));
    assert_eq!(desk.json(0, "admin history copy"), desk.json(0, "admin history cat"));
    assert_eq!(desk.json(0, "admin backup cat copy")["files_copied"], 0);
    desk.seal("cat", "rates", "three", "");
    assert_eq!(desk.json(0, "admin backup cat copy")["files_copied"], 4);
    assert_eq!(desk.json(0, "verify-catalog copy")["editions"], 4);
}

#[test]
fn only_a_full_export_deletes_what_was_expunged() {
    let (desk, [old, _]) = Desk::with_rates();
    for _ in 0..2 {
        desk.ok("admin backup cat copy");
        desk.ok("admin export cat mirror --full");
        desk.ok(&format!("admin expunge cat rates {old}"));
    }
    let holds_it = |folder| desk.files(folder).values().any(|bytes| bytes == b"one");
    assert_eq!((holds_it("copy"), holds_it("mirror")), (true, false));
    desk.ok("verify-catalog mirror");

    // One edition comes back: copy its bytes, reinstate it, roll back.
    for (path, bytes) in desk.files("copy/products").iter().filter(|(path, _)| path.contains(&old))
    {
        desk.write(&format!("cat/products/{path}"), bytes);
    }
    desk.ok(&format!("admin reinstate cat rates {old}"));
    desk.ok("admin rollback cat rates");
    assert_eq!(desk.served("cat", "rates"), "one");
}

#[test]
fn a_copy_never_overwrites_anything_but_its_own_past() {
    let (desk, _) = Desk::with_rates();
    desk.write("papers/notes.txt", "mine");
    desk.ok("create other");
    desk.ok("admin backup other others-copy");
    desk.ok("admin export cat replica --live-only");
    desk.ok("admin backup cat forked");
    desk.ok("admin rollback forked rates");
    desk.ok("admin embargo cat on");
    desk.ok("admin backup cat ahead");
    desk.ok("admin embargo ahead off");
    let refuses = |target: &str| {
        let before = desk.files(target);
        desk.says(2, &format!("admin backup cat {target}"), &["Choose "]);
        desk.says(2, &format!("admin export cat {target} --full"), &["Choose "]);
        assert_eq!(desk.files(target), before);
    };
    for target in ["papers", "other", "others-copy", "replica", "forked", "ahead", "cat"] {
        refuses(target);
    }
    desk.says(2, "admin export cat forked --live-only --every 1s", &["a catalog of its own"]);
    desk.says(2, "admin backup cat cat/inner", &["inside the other"]);
    desk.says(2, "admin export cat new", &["--live-only", "--full"]);
    desk.ok("admin backup cat before-restore");
    desk.ok("admin restore cat --from-seq 3 --acknowledge");
    refuses("before-restore");
}

#[test]
fn damage_in_the_source_spoils_neither_the_rest_nor_an_earlier_copy() {
    let (desk, [old, _]) = Desk::with_rates();
    desk.ok("admin export cat mirror --full");
    desk.write(&table("rates", &old), "onE");
    desk.says(1, "admin backup cat copy", &[&old, "incomplete"]);
    assert_eq!(desk.served("copy", "rates"), "two");
    desk.says(1, "status cat --backup copy", &["no backup has finished"]);
    desk.remove(&format!("cat/products/rates/{old}"));
    desk.ends(1, "admin export cat mirror --full");
    desk.ok("verify-catalog mirror");
}

/// Ends a process that would otherwise run for ever, also when the test fails.
struct Running(std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Starts a command, and returns a function that waits for a line of its output to fit.
fn follow(desk: &Desk, line: &str) -> impl FnMut(fn(&Value) -> bool) -> Value + use<> {
    let mut child = Running(desk.command(line).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stdout.take().unwrap()).lines();
    move |fits| {
        let _running = &child;
        lines.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).find(fits).unwrap()
    }
}

#[test]
fn a_continuous_export_follows_a_rollback_and_outlasts_a_failure() {
    let (desk, _) = Desk::with_rates();
    let mut next =
        follow(&desk, "admin export cat replica --live-only --every 50ms --rounds 2000 --json");
    next(|round| round["seq"] == 1);
    desk.ok("admin rollback cat rates");
    next(|round| round["seq"] == 2 && round["lag_seconds"].is_number());
    assert_eq!(desk.served("replica", "rates"), "one");
    assert!(desk.files("replica").values().all(|bytes| bytes != b"two"));
    desk.write(&root(4), "");
    assert!(next(|round| round["error"]["code"] == "invalid")["lag_seconds"].as_f64() > Some(0.));
    desk.ok("admin correct cat --from-seq 3 --acknowledge");
    next(|round| round["error"].is_null());
    desk.says(1, "begin replica rates", &["read-only"]);
}

#[test]
fn a_watcher_holds_its_view_while_the_head_is_damaged() {
    let (desk, _) = Desk::with_rates();
    let mut next = follow(&desk, "watch cat --every 50ms --polls 2000 --json");
    next(|poll| poll["live"] == 1);
    desk.write(&root(3), "");
    let held = next(|poll| poll["failure"].is_string());
    assert!(held["live"] == 1 && held["staleness_seconds"].as_f64() > Some(0.));
    desk.ok("admin restore cat --from-seq 1 --acknowledge");
    assert_eq!(next(|poll| poll["failure"].is_null())["came"].as_array().unwrap().len(), 1);
}
