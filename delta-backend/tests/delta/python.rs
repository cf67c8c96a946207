//! Python's `deltalake`, as a reader and as another writer.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use futures::executor::block_on;
use object_store::local::LocalFileSystem;
use refcat_catalog::{Catalog, CatalogAdmin, EmbargoReader, Settings, Storage, SystemHost};
use refcat_delta::plain;
use serde_json::{Value, json};
use stocktake_spec::outcome::Code;

use crate::copies::{populate, seal};
use crate::world::SMALL;

fn deltalake(job: &str, table: &Path) -> Value {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/delta/other_tool.py");
    let run = Command::new("python3").args([script, job]).arg(table).output();
    let run = run.expect("python3 is on the path");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    serde_json::from_slice(&run.stdout).expect("the script prints JSON")
}

fn disk(folder: &Path) -> Arc<LocalFileSystem> {
    Arc::new(LocalFileSystem::new_with_prefix(folder).expect("the folder exists"))
}

fn open(folder: &Path) -> Storage {
    Storage::new(disk(folder), Settings { log: Arc::new(SMALL), ..Settings::default() })
}

/// What the public side of the catalog shows, as the script prints it.
fn live_view(folder: &Path) -> Value {
    let live = block_on(Catalog::open(&open(folder))).expect("the catalog opens").live();
    let rows = live.entries().map(|(product, entry)| {
        json!([product, entry.edition_id, entry.manifest_sha256, entry.state_changed_at.micros()])
    });
    rows.collect()
}

/// Each version's seq and event, and the whole of it.
fn history(folder: &Path) -> (Vec<Value>, Vec<Value>) {
    let (reader, mut all) = (EmbargoReader::new(&open(folder)), (Vec::new(), Vec::new()));
    let read = reader.history(0, |seq, read| {
        let version = read.expect("no version is damaged").0;
        all.extend([(json!([seq, version.event, version.embargo]), json!(version))]);
    });
    block_on(read).expect("the folder can be read");
    all
}

#[test]
#[ignore = "needs deltalake"]
fn deltalake_finds_exactly_the_live_view_and_every_event() {
    let folder = tempfile::tempdir().unwrap();
    let embargoed = populate(&open(folder.path())).unwrap();
    let seen = deltalake("read", &folder.path().join("inventory"));
    assert_eq!(seen["live"], live_view(folder.path()));
    assert_eq!(seen["live_by_sql"], json!(2));
    assert_eq!(seen["history"], json!(history(folder.path()).0));
    let rows = json!([
        ["embargoed", 9, "seal", null],
        ["live", 4, "seal", null],
        ["live", 5, "seal", null],
        ["retired", 7, "retire", "rehearsal"],
        ["superseded", 5, "seal", null],
        ["withdrawn", 6, "withdraw", "rehearsal"],
    ]);
    assert_eq!(seen["rows"], rows);

    let mirror = tempfile::tempdir().unwrap();
    block_on(CatalogAdmin::new(&open(folder.path())).mirror_live(&open(mirror.path()))).unwrap();
    let mirrored = deltalake("read", &mirror.path().join("inventory"));
    assert_eq!((&mirrored["live"], mirrored["rows"].as_array().unwrap().len()), (&seen["live"], 2));
    let secret = embargoed.edition.to_string();
    assert!(seen["everything"].as_str().unwrap().contains(&secret));
    assert!(!mirrored["everything"].as_str().unwrap().contains(&secret));
}

#[test]
#[ignore = "needs deltalake"]
fn its_compaction_checkpoint_and_vacuum_change_nothing_that_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, table) = (folder.path(), folder.path().join("inventory"));
    let warm = open(folder);
    let embargoed = populate(&warm).unwrap();
    let before = (live_view(folder), history(folder));
    assert!(deltalake("maintain", &table)["files_merged"].as_u64() > Some(1));
    assert_eq!((live_view(folder), history(folder)), before);

    assert_eq!(block_on(CatalogAdmin::new(&warm).release(&[embargoed])).unwrap().seq, 10);
    seal(&open(folder), 5);
    assert_eq!(deltalake("read", &table)["live"], live_view(folder));

    // Overriding the table's retention destroys the past, and leaves the present.
    let live = live_view(folder);
    assert!(deltalake("purge", &table)["files_deleted"].as_u64() > Some(1));
    assert_eq!(live_view(folder), live);
    seal(&open(folder), 6);
    assert_eq!(deltalake("read", &table)["live"], live);
}

#[test]
#[ignore = "needs deltalake"]
fn its_update_cannot_publish_an_embargoed_edition() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, table) = (folder.path(), folder.path().join("inventory"));
    populate(&open(folder)).unwrap();
    let live = live_view(folder);
    deltalake("publish", &table);
    assert_eq!(block_on(Catalog::open(&open(folder))).err().unwrap().code(), Some(Code::Invalid));
    block_on(CatalogAdmin::new(&open(folder)).correct(9, true)).unwrap();
    assert_eq!((&live_view(folder), &deltalake("read", &table)["live"]), (&live, &live));
}

#[test]
#[ignore = "needs deltalake"]
fn a_plain_table_goes_to_parquet_and_back() {
    let [theirs, ours] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let written = deltalake("write_partitioned", theirs.path());
    let part = ours.path().join("all rows.parquet");
    assert_eq!(
        plain::to_parquet(disk(theirs.path()), std::fs::File::create(&part).unwrap()),
        Ok(3)
    );
    std::fs::create_dir(ours.path().join("_delta_log")).unwrap();
    let commit = plain::first_commit(&[part], "a note", &SystemHost::default()).unwrap();
    std::fs::write(ours.path().join(plain::FIRST_COMMIT), commit).unwrap();
    assert_eq!(deltalake("read_plain", ours.path()), written);
}
