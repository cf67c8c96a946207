//! Each alert is raised by its cause, and cleared by its runbook.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use refcat_catalog::health::{Limits, Witnesses, status};
use refcat_catalog::{Host, Settings, Storage, SystemHost};
use refcat_stores::{Location, Options};
use serde_json::Value;
use stocktake_spec::Instant;

use crate::desk::{Desk, FUTURE, PAST, root, text};

#[track_caller]
fn assert_firing(desk: &Desk, options: &str, expected: &[&str]) {
    let status = desk.json(i32::from(!expected.is_empty()), &format!("status cat {options}"));
    let alerts = status["alerts"].as_array().unwrap().iter();
    let firing: Vec<_> = alerts.filter(|a| a["firing"] == true).map(|a| text(&a["id"])).collect();
    assert_eq!(firing, expected);
}

#[test]
fn the_inventory_and_its_hint() {
    let (desk, _) = Desk::with_rates();
    assert_firing(&desk, "--grace 0s", &[]);
    desk.remove("cat/CURRENT");
    assert_firing(&desk, "", &["current-behind"]);
    desk.ok("admin advance-current cat");
    desk.write(&root(3), "");
    assert_firing(&desk, "", &["inventory-invalid"]);
    let metrics = desk.ok("status cat --prometheus");
    assert!(metrics.contains("refcat_alert{alert=\"inventory-invalid\"} 1\n"));
    assert!(!metrics.contains("release-missed"), "what was not checked is not reported as well");
    desk.ok("admin correct cat --from-seq 2 --acknowledge");
    assert_firing(&desk, "", &[]);
    let metrics = desk.ok("status cat --prometheus");
    assert!(metrics.contains("# TYPE refcat_inventory_seq gauge\nrefcat_inventory_seq 4\n"));
    assert!(metrics.contains("refcat_editions{state=\"superseded\"} 1\n"));
}

#[test]
fn releases_that_were_missed_or_refused() {
    let (desk, _) = Desk::with_rates();
    desk.seal("cat", "later", "x", FUTURE);
    assert_firing(&desk, "", &[]);
    let ids = ["three", "four"].map(|contents| desk.seal("cat", "rates", contents, PAST));
    assert_firing(&desk, "", &["release-missed"]);
    desk.ends(1, "admin release-due cat");
    assert_firing(&desk, "", &["release-refused"]);
    desk.says(0, "admin held-back cat", &[&ids[0], "supersede-pending"]);
    desk.ok(&format!("admin supersede-pending cat rates {}", ids[1]));
    desk.ok("admin release-due cat");
    assert_firing(&desk, "", &[]);
    assert_eq!(desk.served("cat", "rates"), "four");
}

#[test]
fn work_that_was_left_unfinished() {
    let (desk, _) = Desk::with_rates();
    desk.ok("begin cat rates");
    assert_firing(&desk, "", &[]);
    assert_firing(&desk, "--working-copy-max 0s", &["stale-working-copy"]);
    desk.ok("create build");
    let sent = desk.seal("build", "prices", "2.1", "");
    desk.ok(&format!("admin upload cat prices --from build {PAST}"));
    assert_firing(&desk, "--pending-max 0s --grace 0s", &["release-missed", "old-pending"]);
    desk.remove("cat/pending");
    assert_firing(&desk, "--grace 0s", &["sealed-unrecorded"]);
    desk.says(0, "admin editions cat --state unrecorded", &[&sent]);
    desk.ok(&format!("discard cat prices {sent}"));
    assert_firing(&desk, "--grace 0s", &[]);
}

#[test]
fn backups_and_replicas_that_are_behind() {
    let (desk, _) = Desk::with_rates();
    let both = "--backup copy --replica replica --grace 0s";
    assert_firing(&desk, both, &["backup-old", "replica-lag"]);
    desk.ok("admin backup cat copy");
    desk.ok("admin export cat replica --live-only");
    desk.seal("cat", "later", "x", FUTURE);
    assert_firing(&desk, both, &[]);
    assert_firing(&desk, "--backup copy --backup-max 0s", &["backup-old"]);
    for change in ["admin rollback cat rates", "admin release cat later --acknowledge"] {
        desk.ok(change);
        assert_firing(&desk, both, &["replica-lag"]);
        desk.ok("admin export cat replica --live-only");
        assert_firing(&desk, both, &[]);
    }
}

#[test]
fn a_prune_that_strayed_or_did_not_finish() {
    let (desk, _) = Desk::with_rates();
    desk.ok("admin prune cat --older-than 0s --apply");
    assert_firing(&desk, "--grace 0s", &[]);
    let (name, bytes) = desk.files("cat/deletions").pop_first().unwrap();
    for (field, value) in [("finished_at", Value::Null), ("forecast", Value::Array(Vec::new()))] {
        let mut record: Value = serde_json::from_slice(&bytes).unwrap();
        record[field] = value;
        desk.write(&format!("cat/deletions/{name}"), record.to_string());
        assert_firing(&desk, "--grace 0s", &["prune-deviation"]);
    }
    desk.says(0, "admin deletions cat", &["(not forecast)"]);
    desk.ok("admin prune cat --older-than 0s --apply");
    assert_firing(&desk, "--grace 0s", &[]);
}

/// A machine whose clock is an hour fast.
struct Fast(SystemHost);

impl Host for Fast {
    fn now(&self) -> Instant {
        self.0.now().plus_seconds(3600)
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        self.0.sleep(length)
    }

    fn random(&self) -> u128 {
        self.0.random()
    }

    fn actor(&self) -> String {
        self.0.actor()
    }
}

#[tokio::test]
async fn a_clock_that_is_ahead() {
    let (desk, _) = Desk::with_rates();
    let store = Location::Local(desk.path("cat")).open(&Options::default()).unwrap().objects();
    let settings = Settings { host: Arc::new(Fast(SystemHost::default())), ..Settings::default() };
    let day = Duration::from_secs(86_400);
    let limits = Limits { grace: day, pending: day, working_copy: day, backup: day };
    let found = status(&Storage::new(store, settings), limits, Witnesses::default()).await.unwrap();
    let firing = found.alerts.iter().filter(|alert| alert.firing == Some(true));
    assert_eq!(firing.map(|alert| alert.id).collect::<Vec<_>>(), ["clock-skew"]);
}

#[test]
fn every_alert_has_a_runbook() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/runbooks.md");
    let runbooks = std::fs::read_to_string(path).unwrap();
    for id in refcat_catalog::health::Status::ALERTS {
        assert!(runbooks.contains(&format!("\n### {id}\n")), "{id} has none");
    }
}
