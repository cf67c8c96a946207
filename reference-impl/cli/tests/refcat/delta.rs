//! Catalogs on the Delta log, copies between the logs, and the mirror.

use crate::desk::{Desk, FUTURE};

#[test]
fn a_delta_catalog_is_found_by_its_marker() {
    let desk = Desk::new();
    desk.ok("create cat --log delta");
    desk.seal("cat", "rates", "one", "");
    desk.seal("cat", "rates", "two", "");
    desk.ok("admin rollback cat rates");
    assert_eq!(desk.served("cat", "rates"), "one");
    assert!(desk.files("cat").contains_key("inventory/_delta_log/00000000000000000002.json"));
    for line in ["doctor cat", "admin backup cat saved", "verify-catalog saved"] {
        desk.ok(line);
    }
    desk.says(1, "create cat", &["already"]);
    desk.says(2, "create other --log iceberg", &["root-and-leaf or delta"]);
}

#[test]
fn a_copy_on_the_other_log_has_the_same_history_and_takes_writes() {
    let (desk, _) = Desk::with_rates();
    desk.ok("admin copy cat moved --log delta");
    assert_eq!(desk.json(0, "admin history moved"), desk.json(0, "admin history cat"));
    desk.seal("moved", "rates", "three", "");
    desk.ok("verify-catalog moved");
    desk.says(2, "admin copy cat moved --log delta", &["a catalog of its own"]);
    desk.says(2, "admin copy cat moved --log root-and-leaf", &["the other log"]);
}

#[test]
fn a_mirror_is_live_only_unless_asked() {
    let (desk, _) = Desk::with_rates();
    desk.ok("admin mirror cat mirror");
    let before = desk.files("mirror");
    desk.ok("admin embargo cat on");
    desk.seal("cat", "rates", "three", FUTURE);
    desk.ok("admin mirror cat mirror --every 1s --rounds 1");
    assert_eq!(desk.files("mirror"), before);
    assert_eq!(desk.states("mirror", "rates"), ["live"]);
    desk.says(2, "admin mirror cat mirror --full", &["live-only"]);

    desk.ok("admin mirror cat full --full");
    assert_eq!(desk.states("full", "rates"), ["superseded", "live", "embargoed"]);
}
