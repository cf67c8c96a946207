//! Each way of breaking a rule is reported once, under that rule and at its seq.

use serde_json::json;
use stocktake_audit::{LISTED_MAX, Report, Settings, Verdict};

use crate::stored::{NOW, Stored, id, root_path};
use crate::{audit, audit_both, brief, story, try_audit};

macro_rules! cases {
    ($audits:ident: $($name:ident: $expected:literal, |$c:ident| $change:expr;)+) => {$(
        #[test]
        fn $name() {
            for report in $audits(|$c| { $change; }) {
                assert_eq!(brief(&report.violations), $expected, "{report}");
                assert_eq!(report.verdict, Verdict::Fail);
            }
        }
    )+};
}

fn audit_roots(change: impl Fn(&mut Stored)) -> [Report; 1] {
    [audit(change)]
}

fn data(number: u32) -> String {
    format!("products/p/data/{}/été 50%.csv", id(number))
}

fn manifest(number: u32) -> String {
    format!("products/p/{}/manifest.json", id(number))
}

cases! { audit_roots:
    a_damaged_marker: "valid-documents@0", |c| c.write("catalog.json", b"{");
    a_root_that_is_cut_short: "valid-documents@4", |c| c.write(&root_path(4), b"{\"seq\":");
    a_root_without_a_field: "valid-documents@4",
        |c| c.commit_with("describe", json!({"event": {}}));
    a_root_off_its_schema: "valid-documents@4",
        |c| c.commit_with("describe", json!({"created_at": "2027-01-04T08:30:00-05:00"}));
    a_product_named_twice: "valid-documents@4", |c| {
        c.encode = |root| {
            let text = root.to_string();
            let twice = format!("\"products\":{{\"p\":{},", root["products"]["p"]);
            text.replace("\"products\":{", &twice).into_bytes()
        };
        c.commit("describe")
    };
    a_root_that_was_edited: "contiguous-roots@3", |c| {
        let text = std::fs::read_to_string(c.folder.join(root_path(2))).unwrap();
        c.write(&root_path(2), text.replace("a test", "another").as_bytes())
    };
    a_missing_root: "contiguous-roots@2", |c| c.remove(&root_path(2));
    a_stray_root_far_ahead: "contiguous-roots@4", |c| {
        c.root["seq"] = json!(999_999_999_998_u64);
        c.commit("describe")
    };
    a_lost_inventory: "contiguous-roots@1", |c| {
        (1..=3).for_each(|seq| c.remove(&root_path(seq)));
        c.remove("CURRENT")
    };
    a_root_under_another_name: "contiguous-roots@4", |c| c.commit_with("describe", json!({"seq": 5}));
    a_root_built_on_an_old_one: "contiguous-roots@4",
        |c| c.commit_with("describe", json!({"previous_inventory": 2}));
    a_root_of_another_epoch: "restore-abandons@4",
        |c| c.commit_with("describe", json!({"restore_epoch": 9}));
    an_event_without_an_actor: "audited@4",
        |c| c.commit_with("describe", json!({"event": {"actor": "", "kind": "describe"}}));

    a_leaf_that_was_edited: "valid-documents@3", |c| {
        c.write(&c.leaf_path("p"), b"{}");
        c.commit("describe")
    };
    a_missing_leaf: "write-order@3", |c| c.remove(&c.leaf_path("p"));
    a_leaf_off_its_schema: "valid-documents@4", |c| {
        c.entry("p", 2)["state_changed_at"] = "2027-01-04T08:30:00-05:00".into();
        c.commit("describe")
    };
    the_leaf_of_another_product: "valid-documents@4", |c| {
        c.root["products"]["q"] = c.root["products"]["p"].clone();
        c.commit("seal")
    };
    two_heads: "one-head@4", |c| c.set("p", 3, "live").commit("release");
    two_entries_for_one_edition: "stable-identity@4", |c| c.add("p", 3, 2, "withdrawn").commit("seal");
    an_entry_beside_its_tombstone: "stable-identity@4", |c| {
        c.root["retired"] = json!([{"product_id": "p", "edition_id": id(1), "retired_at": NOW}]);
        c.commit("retire")
    };
    a_restore_that_keeps_a_release_time: "restore-abandons@4", |c| {
        c.marker(json!({"first_seq": 4, "restore_epoch": 9}));
        c.embargo(true).commit_with("restore", json!({"restore_epoch": 9}))
    };
    a_replica_that_shows_more_than_is_live: "embargo-invisible@2 embargo-invisible@3",
        |c| c.marker(json!({"replica": true}));
}

cases! { audit_both:
    a_seal_that_went_live_under_embargo: "no-stale-release@5",
        |c| c.embargo(true).commit("embargo-change").add("q", 4, 0, "live").commit("seal");
    a_seal_that_lifted_the_embargo: "legal-transition@5",
        |c| c.embargo(true).commit("embargo-change").embargo(false).commit("seal");
    a_seal_on_an_old_base: "fast-forward@4",
        |c| c.set("p", 2, "superseded").add("p", 4, 1, "live").commit("seal");
    a_release_beside_a_sibling: "no-sibling-release@5", |c| {
        c.add("p", 4, 2, "embargoed").commit("seal");
        c.set("p", 2, "superseded").set("p", 3, "live").commit("release")
    };
    a_release_time_that_moved: "not-before-due@4", |c| c.set("p", 3, "embargoed").commit("seal");
    a_release_that_calls_itself_a_seal: "legal-transition@4",
        |c| c.set("p", 2, "superseded").set("p", 3, "live").commit("seal");
    a_head_superseded_by_nothing: "legal-transition@4", |c| c.set("p", 2, "superseded").commit("seal");
    a_rollback_that_leaves_the_head_superseded: "legal-transition@4",
        |c| c.set("p", 2, "superseded").set("p", 1, "live").commit("rollback");
    a_lost_commit: "legal-transition@4", |c| {
        c.entries("p").pop();
        c.commit("seal")
    };
    a_product_that_is_gone: "legal-transition@5 legal-transition@5", |c| {
        c.add("q", 4, 0, "live").commit("seal").root["products"].as_object_mut().unwrap().remove("q");
        c.commit("seal")
    };
    a_withdrawn_edition_that_is_back: "no-resurrection@5",
        |c| c.set("p", 2, "withdrawn").commit("withdraw").set("p", 2, "live").commit("release");
    an_edition_recorded_after_its_tombstone_expired: "no-resurrection@7",
        |c| c.windows(0).retire("p", 3).commit("retire").expire(3).add("p", 3, 2, "embargoed").commit("seal");
    a_tombstone_that_expired_early: "windows-kept@6",
        |c| c.windows(60).retire("p", 1).commit("retire").expire(1);
    a_tombstone_that_left_no_trace: "no-resurrection@6",
        |c| c.windows(0).retire("p", 1).commit("retire").expire(0);
    a_recorded_edition_marked_unrecorded: "seal-or-discard@4", |c| {
        c.retire("p", 1).root["retired"][0]["unrecorded"] = true.into();
        c.commit("retire")
    };
    a_predecessor_that_changed: "stable-identity@4 stable-identity@4", |c| {
        c.entry("p", 2)["previous"] = id(9).into();
        c.commit("seal")
    };
    a_name_that_differs_only_by_case: "safe-names@4", |c| c.add("P", 4, 0, "live").commit("seal");
    a_final_edition_succeeded_without_a_correction: "final-is-final@5", |c| c.succeed_final(None);
    data_that_is_live_ahead_of_its_structures: "structures-first@4", |c| c.seal_with_codes("newer");
    a_later_field_that_was_dropped: "keeps-unknown@5", |c| {
        c.leaf("p")["format_version"] = "1.1".into();
        c.entry("p", 2)["pull_bytes"] = 7.into();
        c.commit("describe").entry("p", 2).as_object_mut().unwrap().remove("pull_bytes");
        c.commit("describe")
    };
    an_extension_that_was_dropped: "keeps-unknown@5",
        |c| c.commit_with("describe", json!({"extensions": {"search": {}}})).commit("describe");

    a_correction_that_undoes_a_withdrawal: "no-resurrection@5", |c| {
        c.set("p", 2, "withdrawn").commit("withdraw");
        c.set("p", 2, "live").commit_with("correct", json!({"previous_inventory": 3}))
    };
    a_correction_that_releases: "legal-transition@4",
        |c| c.set("p", 2, "superseded").set("p", 3, "live").commit("correct");
    a_correction_that_lifts_the_embargo: "no-stale-release@5", |c| {
        c.embargo(true).commit("embargo-change");
        c.embargo(false).commit_with("correct", json!({"previous_inventory": 3}))
    };

    a_missing_manifest: "bytes-present@3", |c| c.remove(&manifest(1));
    an_edited_manifest: "bytes-present@3", |c| c.write(&manifest(3), b"{}");
    a_missing_file: "bytes-present@3", |c| c.remove(&data(2));
    an_edited_file: "bytes-present@3", |c| c.write(&data(2), b"2027,2\n");
}

#[test]
fn a_violation_names_its_file() {
    let report = audit(|c| c.remove(&data(2)));
    let expected = json!({
        "seq": 3, "file": data(2), "rule": "bytes-present",
        "message": format!("it is missing; {} of p is live", id(2)),
    });
    assert_eq!(json!(report)["violations"], json!([expected]));
}

#[test]
fn checking_sizes_only_sees_a_short_file_and_not_an_edited_one() {
    let damage = |c: &mut Stored| {
        story(c);
        c.write(&data(1), b"2027,2\n");
        c.write(&data(2), b"2027");
    };
    let report = try_audit(&Settings { sizes_only: true, ..Settings::default() }, damage).unwrap();
    assert_eq!(Vec::from_iter(report.violations.iter().map(|v| &*v.file)), [data(2)]);
}

#[test]
fn a_flood_of_violations_is_cut_short_and_counted() {
    let report = audit(|c| {
        for number in 0..LISTED_MAX + 5 {
            c.root["products"][format!("q{number}")] = c.root["products"]["p"].clone();
        }
        c.commit("seal");
    });
    assert_eq!((report.violations.len(), report.omitted.violations), (LISTED_MAX, 5));
}
