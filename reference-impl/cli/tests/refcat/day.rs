//! A publisher's whole day, on each kind of storage.

use std::time::Duration;

use serde_json::json;

use crate::desk::{Desk, FUTURE, PAST, is_cloud_setting, text};

#[test]
fn a_day_in_a_folder() {
    day(&Desk::new(), "site", false);
}

#[test]
#[ignore = "needs Azurite, which .ci/jobs/refcat.sh starts"]
fn a_day_on_azurite() {
    day_in_the_cloud("az", ["AZURE_STORAGE_ENDPOINT", "AZURE_STORAGE_ACCOUNT_KEY"]);
}

#[test]
#[ignore = "needs MinIO, which .ci/jobs/refcat.sh starts"]
fn a_day_on_minio() {
    day_in_the_cloud("s3", ["AWS_ENDPOINT_URL", "AWS_SECRET_ACCESS_KEY"]);
}

fn day_in_the_cloud(scheme: &str, [endpoint, key]: [&str; 2]) {
    let is_local = std::env::var(endpoint).is_ok_and(|url| url.starts_with("http://127.0.0.1:"));
    assert!(is_local && std::env::var(key).is_ok(), "start the server with .ci/servers.sh");
    let mut desk = Desk::new();
    desk.variables.extend(std::env::vars().filter(|(name, _)| is_cloud_setting(name)));
    day(&desk, &format!("{scheme}://stocktake/day-{}", std::process::id()), true);
}

fn day(desk: &Desk, site: &str, expires_versions: bool) {
    let [cat, replica, backup, standby] =
        ["main", "replica", "backup", "standby"].map(|name| format!("{site}/{name}"));
    desk.ok(&format!("create {cat} --embargo"));
    desk.ok("create build");

    // Yesterday's release. One file is large enough to go up in parts.
    desk.write("large.bin", "0123456789abcdef".repeat(9 << 16));
    desk.ok("add build census large.bin");
    desk.seal("build", "census", "counted", "");
    let good = desk.seal("build", "jobs", "6.8", "");
    desk.ok(&format!("admin upload {cat} census jobs --from build {PAST}"));
    assert_eq!(desk.json(0, &format!("admin release-due {cat}"))["released"], 2);

    // Overnight: one edition for this morning, and one for much later.
    let wrong = desk.seal("build", "jobs", "68", "");
    desk.seal("build", "prices", "2.1", "");
    desk.ok(&format!("admin upload {cat} jobs --from build {PAST}"));
    desk.ok(&format!("admin upload {cat} prices --from build {FUTURE}"));
    assert_eq!(desk.json(0, &format!("admin fold {cat}"))["editions"][1]["state"], "embargoed");
    let forecast = desk.json(0, &format!("admin preflight {cat} --at 2021-01-01T00:00Z"));
    assert_eq!(forecast["editions"][0]["edition_id"], wrong);
    assert_eq!(desk.served(&cat, "jobs"), "6.8");

    let released = desk.json(0, &format!("admin release-due {cat}"));
    assert_eq!(released["editions"], forecast["editions"]);
    assert_eq!(desk.served(&cat, "jobs"), "68");
    desk.says(1, &format!("editions {cat} prices"), &["there is no product"]);
    desk.ok(&format!("admin export {cat} {replica} --live-only"));
    assert_eq!(desk.served(&replica, "jobs"), "68");

    let undone = desk.json(0, &format!("admin rollback {cat} jobs --if-live {wrong}"));
    assert_eq!((&undone["live"], &undone["purge"][0]), (&json!(good), &json!("/products/jobs/*")));
    assert_eq!(
        desk.json(0, &format!("admin export {cat} {replica} --live-only"))["files_deleted"],
        2
    );
    assert_eq!(desk.served(&replica, "jobs"), "6.8");

    desk.ok(&format!(
        "admin retention {cat} --backup 0s --data 0s --superseded 0s --tombstone 30d \
         --inventory 1s --poll 0s --keep-versions 2"
    ));
    // The server's clock has whole seconds, so even a window of nothing takes a moment to pass.
    let (mut deleted, mut has_expired) = (Vec::new(), false);
    for _ in 0..60 {
        let pruned = desk.json(0, &format!("admin prune {cat} --apply"));
        deleted.extend(pruned["deleted"].as_array().unwrap().iter().map(|d| text(&d["path"])));
        has_expired |= !pruned["first_seq"].is_null();
        if !deleted.is_empty() && has_expired == expires_versions {
            break;
        }
        std::thread::sleep(Duration::from_millis(300));
    }
    assert!(deleted.len() == 2 && deleted.iter().all(|path| path.contains(&wrong)), "{deleted:?}");
    assert_eq!(has_expired, expires_versions);
    // A window may have passed between the last forecast and its prune.
    desk.ok(&format!("admin prune {cat} --apply"));

    desk.ok(&format!("admin backup {cat} {backup}"));
    desk.ok(&format!("status {cat} --backup {backup} --replica {replica}"));
    desk.ok(&format!("doctor {cat}"));

    // The site is lost, and comes back from the backup.
    desk.ok(&format!("admin export {backup} {standby} --full"));
    let found = desk.json(0, &format!("verify-catalog {standby} --find-newest-consistent"));
    let restore = format!("admin restore {standby} --from-seq {}", found["newest_consistent"]);
    desk.says(1, &restore, &["--acknowledge"]);
    assert!(desk.json(0, &format!("{restore} --acknowledge"))["restore_epoch"].as_u64() > Some(0));
    assert_eq!(desk.served(&standby, "jobs"), "6.8");
    let waiting = &desk.json(0, &format!("admin editions {standby} prices"))[0];
    assert_eq!((&waiting["state"], &waiting["release_at"]), (&json!("embargoed"), &json!(null)));
    desk.ok(&format!("admin release {standby} prices"));
    desk.ok(&format!("admin export {standby} {replica} --live-only"));
    assert_eq!(desk.served(&replica, "prices"), "2.1");
    assert_eq!(desk.json(0, &format!("verify-catalog {replica}"))["files"], 4);
}
