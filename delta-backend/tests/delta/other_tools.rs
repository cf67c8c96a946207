//! Commits by other Delta writers. `python.rs` has a real one make them.

use futures::executor::block_on;
use refcat_catalog::log::{Commit, InventoryLog};
use refcat_catalog::{CatalogAdmin, ReadError};
use serde_json::{Value, json};
use stocktake_spec::outcome::Code;

use crate::world::{World, after, commit_path, seal};

/// The data file that commit `number` added last.
fn added_by(world: &World, number: u64) -> String {
    let bytes = world.get(&commit_path(number));
    let lines = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().flatten();
    let paths = lines.filter_map(|line| line["add"]["path"].as_str().map(String::from));
    paths.last().expect("it adds a file")
}

fn commit_actions(world: &World, number: u64, actions: &[Value]) {
    world.put(&commit_path(number), actions.iter().map(|a| format!("{a}\n")).collect::<String>());
}

fn remove(path: &str, data_change: bool) -> Value {
    json!({"remove": {"path": path, "dataChange": data_change, "deletionTimestamp": 0}})
}

/// Has commit `number` move the rows that the commit before it added to a file of another name.
pub fn compact(world: &World, number: u64) {
    let (old, new) = (added_by(world, number - 1), format!("compacted-{number}.parquet"));
    let bytes = world.get(&format!("inventory/{old}"));
    let add = json!({"add": {
        "path": new, "partitionValues": {}, "size": bytes.len(), "modificationTime": 0, "dataChange": false,
    }});
    world.put(&format!("inventory/{new}"), bytes);
    commit_actions(
        world,
        number,
        &[json!({"commitInfo": {"operation": "OPTIMIZE"}}), remove(&old, false), add],
    );
}

#[test]
fn a_compaction_takes_no_seq_and_does_not_beat_a_commit() {
    let mut world = World::with_versions(3);
    for number in [3, 4, 5] {
        compact(&world, number);
    }
    world.assert_intact();
    // Each is built on a snapshot from before the compaction.
    world.commit(|next| seal(next, 2));
    compact(&world, 7);
    world.commit(|next| seal(next, 2));
    assert_eq!(world.last().version.seq, 5);
    world.assert_intact();
    assert_eq!(world.rows_by_kernel(), Ok(5));
}

#[test]
fn a_version_behind_a_compaction_still_beats_a_commit() {
    let mut world = World::with_versions(3);
    let base = world.last().clone();
    compact(&world, 3);
    world.commit(|next| seal(next, 0));
    assert!(matches!(world.attempt(&base, after(&base, |next| seal(next, 1))), Commit::Lost));
}

#[test]
fn a_change_to_the_rows_is_never_served_and_correct_undoes_it() {
    for admits_it in [true, false] {
        let world = World::with_versions(6);
        commit_actions(&world, 6, &[remove(&added_by(&world, 5), admits_it)]);
        for held in [None, Some(world.last())] {
            assert!(matches!(world.head(held), Err(ReadError::Invalid { .. })));
        }
        let done = block_on(CatalogAdmin::new(&world.storage()).correct(6, true)).unwrap();
        assert_eq!(world.head(None).unwrap().seq, done.seq);
        assert_eq!(world.rows_by_kernel(), Ok(6));
    }
}

#[test]
fn a_file_outside_the_table_is_never_read() {
    let world = World::with_versions(1);
    let add =
        json!({"add": {"path": "../x", "size": 1, "modificationTime": 0, "dataChange": false}});
    commit_actions(&world, 1, &[add]);
    assert!(format!("{:?}", world.head(None)).contains("outside the table"));
    let world = World::with_versions(1);
    let add = json!({"add": {
        "path": "file:///x", "partitionValues": {}, "size": 1, "modificationTime": 0, "dataChange": true,
    }});
    commit_actions(&world, 1, &[add]);
    assert!(world.rows_by_kernel().unwrap_err().contains("outside its own folder"));
}

#[test]
fn a_raised_protocol_stops_writers_and_then_readers() {
    let world = World::with_versions(2);
    commit_actions(
        &world,
        2,
        &[json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 4}})],
    );
    world.assert_intact();
    let next = after(world.last(), |next| seal(next, 0));
    let refused = block_on(world.log.commit(&world.io, world.last(), next)).err().unwrap();
    assert_eq!(refused.code, Code::Unsupported);
    commit_actions(
        &world,
        3,
        &[json!({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}})],
    );
    assert!(matches!(world.head(None), Err(ReadError::Unsupported { .. })));
}
