//! Damaged documents get an error that names the file and the mend, and the mend works.

use serde_json::json;

use crate::desk::{Desk, FUTURE, root, table, text};

/// Spoils the document at `path` in each way in turn, calls `check`, and puts it back.
fn spoil(desk: &Desk, path: &str, check: impl Fn()) {
    let whole = desk.read(path);
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    // Between them, every kind of document reads one of these.
    let deep_fields = format!(
        r#""extensions":{{"x":{nested}}},"release_at":{nested},"started_at":{nested},"seq":{nested},"#
    );
    let spoilt: [Vec<u8>; 6] = [
        Vec::new(),
        whole[..whole.len() / 2].into(),
        vec![0xff, 0, 0xfe, 0x1b],
        "[1, 2]".into(),
        "{\"a\":".repeat(100_000).into(),
        whole.replacen('{', &format!("{{{deep_fields}"), 1).into(),
    ];
    for bytes in spoilt {
        desk.write(path, bytes);
        check();
    }
    std::fs::File::create(desk.path(path)).unwrap().set_len(1 << 30).unwrap();
    check();
    desk.write(path, whole);
}

#[test]
fn a_damaged_marker_root_or_leaf_stops_readers_and_writers() {
    let (desk, _) = Desk::with_rates();
    let before = desk.files("cat");
    for (path, mend) in [
        ("cat/catalog.json".into(), "backup"),
        (root(2), "refcat admin correct"),
        (desk.leaf(2, "rates"), "refcat admin correct"),
    ] {
        spoil(&desk, &path, || {
            for line in [
                "products cat",
                "admin rollback cat rates",
                "verify-catalog cat",
                "doctor cat",
                "status cat",
            ] {
                desk.says(1, line, &[&path[4..], mend]);
            }
        });
    }
    assert_eq!(desk.files("cat"), before);
}

#[test]
fn a_damaged_manifest_registration_or_working_copy_is_named() {
    let (desk, [_, live]) = Desk::with_rates();
    let manifest = format!("cat/products/rates/{live}/manifest.json");
    spoil(&desk, &manifest, || {
        for line in ["files cat rates", "begin cat rates", "verify-catalog cat", "doctor cat"] {
            desk.says(1, line, &[&manifest[4..], "backup"]);
        }
    });

    let begun = text(&desk.json(0, "begin cat rates")["edition_id"]);
    let claim = format!("cat/products/rates/working/{begun}.json");
    spoil(&desk, &claim, || desk.says(1, "seal cat rates", &[&claim[4..], "refcat discard"]));
    desk.write(&claim, "");
    desk.ok("discard cat rates");
    desk.seal("cat", "rates", "three", "");

    desk.ok("create build");
    let sent = desk.seal("build", "prices", "2.1", "");
    desk.ok(&format!("admin upload cat prices --from build {FUTURE}"));
    let letter = format!("cat/pending/prices/{sent}.json");
    spoil(&desk, &letter, || desk.says(1, "admin release-due cat", &[&letter[4..], "upload"]));
    desk.ok("admin release-due cat");
}

#[test]
fn a_damaged_hint_changes_nothing_that_is_read() {
    let (desk, _) = Desk::with_rates();
    spoil(&desk, "cat/CURRENT", || {
        assert_eq!(desk.served("cat", "rates"), "two");
        desk.says(0, "doctor cat", &["WARNING", "refcat admin advance-current"]);
        assert_eq!(desk.json(0, "admin advance-current cat")["moved"], true);
    });
}

#[test]
fn a_later_major_version_is_refused_by_name() {
    let (desk, _) = Desk::with_rates();
    desk.write(&root(3), r#"{"format_version": "2.0"}"#);
    for line in ["products cat", "admin correct cat --from-seq 2 --acknowledge"] {
        desk.says(1, line, &["000000000003.json", "format 2.0"]);
    }
}

#[test]
fn correct_mends_a_damaged_head() {
    let (desk, _) = Desk::with_rates();
    desk.write(&root(2), "{");
    assert_eq!(desk.json(0, "verify-catalog cat --find-newest-consistent")["newest_consistent"], 1);
    desk.says(1, "admin correct cat --from-seq 1", &["version 2 cannot be read", "--acknowledge"]);
    desk.ok("admin correct cat --from-seq 1 --acknowledge");
    assert_eq!(desk.served("cat", "rates"), "one");
    desk.ok("verify-catalog cat");
    desk.says(0, "doctor cat", &["WARNING", "000000000002.json"]);
}

#[test]
fn verification_finds_a_changed_byte_a_changed_root_and_a_lost_version() {
    let (desk, [_, live]) = Desk::with_rates();
    let file = table("rates", &live);
    desk.write(&file, "twO");
    desk.says(1, "verify-catalog cat", &[&file[4..], "has changed"]);
    assert_eq!(desk.ends(1, "get cat rates table.csv").stdout, "");
    let found = desk.json(0, "verify-catalog cat --find-newest-consistent");
    assert_eq!((&found["newest_consistent"], &found["newest_readable"]), (&json!(1), &json!(2)));
    desk.remove(&file);
    desk.says(1, "verify-catalog cat", &["is missing"]);
    desk.says(1, "doctor cat", &["is missing"]);
    desk.write(&file, "two");

    for (seq, status, line) in [(2, 1, "verify-catalog cat"), (1, 0, "doctor cat")] {
        let whole = desk.read(&root(seq));
        desk.write(&root(seq), whole.replace("\"embargo\":false", "\"embargo\":true"));
        desk.says(status, line, &[&root(seq)[4..]]);
        desk.write(&root(seq), whole);
    }
    desk.remove(&root(2));
    desk.says(1, "verify-catalog cat", &["version 2 is missing", "restore --from-seq 1"]);
    desk.ok("admin restore cat --from-seq 1 --acknowledge");
    desk.ok("verify-catalog cat");
}

#[test]
fn verification_checks_the_weaker_digests_too() {
    let (desk, _) = Desk::with_rates();
    desk.ok("create build");
    let sent = desk.seal("build", "prices", "2.1", "");
    desk.ok("admin upload cat prices --from build");
    let manifest = format!("cat/products/prices/{sent}/manifest.json");
    let mut wrong: serde_json::Value = serde_json::from_str(&desk.read(&manifest)).unwrap();
    wrong["files"][0]["digests"]["crc32c"] = json!("00000000");
    desk.write(&manifest, wrong.to_string());
    desk.ok("admin fold cat");
    desk.says(1, "verify-catalog cat --show-embargoed", &["CRC32C"]);
}

#[test]
fn a_lost_inventory_is_rebuilt_with_nothing_live_that_was_not_named() {
    let (desk, [_, live]) = Desk::with_rates();
    desk.seal("cat", "prices", "2.1", "");
    desk.remove("cat/inventory");
    desk.remove("cat/CURRENT");
    for line in ["verify-catalog cat", "begin cat rates", "admin backup cat copy"] {
        desk.says(1, line, &["rebuild-inventory"]);
    }
    desk.ok(&format!("admin rebuild-inventory cat --head rates@{live}"));
    assert_eq!(desk.states("cat", "rates"), ["superseded", "live"]);
    assert_eq!(desk.states("cat", "prices"), ["embargoed"]);
}

#[test]
fn a_manifest_cannot_reach_outside_its_product() {
    let (desk, [_, live]) = Desk::with_rates();
    desk.write("outside.txt", "mine");
    desk.ok("create build");
    let sent = desk.seal("build", "prices", "2.1", "");
    desk.ok("admin upload cat prices --from build");
    let manifest = format!("cat/products/prices/{sent}/manifest.json");
    let (whole, own) = (desk.read(&manifest), format!("{sent}/table.csv"));
    let absolute = desk.path("outside.txt").to_str().unwrap().replace('\\', "/");
    let neighbour = format!("../../rates/data/{live}/table.csv");
    let paths = ["../../../../outside.txt", &absolute, &neighbour, r"..\\..\\outside.txt"];
    let moved_pool = whole.replace("../data/", "../../rates/data/").replace(&own, &neighbour[17..]);
    for bad in paths.map(|path| whole.replace(&own, path)).into_iter().chain([moved_pool]) {
        desk.write(&manifest, bad);
        desk.says(1, &format!("admin reinstate cat prices {sent}"), &[&manifest[4..], "damaged"]);
        desk.ok(&format!("admin expunge cat prices {sent}"));
        assert_eq!(desk.read("outside.txt"), "mine");
        assert_eq!(desk.served("cat", "rates"), "two");
    }
}
