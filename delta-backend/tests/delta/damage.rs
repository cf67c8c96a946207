//! Damage is either of no consequence or reported, and what is reported can be corrected.

use futures::executor::block_on;
use refcat_catalog::log::InventoryLog;
use refcat_catalog::{CatalogAdmin, ReadError};

use crate::world::{World, checkpoint_path, commit_path};

const HINT: &str = "inventory/_delta_log/_last_checkpoint";

#[test]
fn hints_and_checkpoints_can_be_damaged_stale_or_missing() {
    let damages: [fn(&World); 7] = [
        |world| world.delete(HINT),
        |world| world.put(HINT, ""),
        |world| world.put(HINT, r#"{"version":4,"size":1}"#),
        |world| world.put(HINT, r#"{"version":18446744073709551615,"size":1}"#),
        |world| world.delete(&checkpoint_path(8)),
        |world| world.put(&checkpoint_path(8), "PAR1"),
        |world| world.put(&checkpoint_path(8), world.get(&checkpoint_path(4))),
    ];
    for damage in damages {
        let world = World::with_versions(10);
        damage(&world);
        assert_eq!(world.head(None), Ok(world.last().version.clone()));
        assert_eq!(world.version(9), Ok(Some(world.history[9].version.clone())));
    }
}

#[test]
fn announcing_writes_a_checkpoint_that_was_missed() {
    let world = World::with_versions(10);
    let announce = || block_on(world.log.announce(&world.io, world.last()));
    assert_eq!(announce(), Ok(false));
    world.delete(&checkpoint_path(8));
    assert_eq!((announce(), announce()), (Ok(true), Ok(false)));
    assert_eq!(world.rows_by_kernel(), Ok(10));
}

#[test]
fn a_file_cut_short_never_gives_another_head() {
    let world = World::with_versions(6);
    let mut reported = 0;
    for (path, bytes) in world.objects().into_iter().filter(|(p, _)| p.starts_with("inventory")) {
        let lines = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
        for length in lines.map(|(at, _)| at).take(4).chain([0, bytes.len() / 2]) {
            world.put(&path, bytes.slice(..length));
            match world.head(None) {
                Err(ReadError::Invalid { .. }) => reported += 1,
                head => assert_eq!(head, Ok(world.last().version.clone()), "{path} at {length}"),
            }
        }
        world.put(&path, bytes);
    }
    assert!(reported > 10);
}

#[test]
fn a_flipped_bit_in_parquet_never_gives_another_head() {
    let world = World::with_versions(5);
    for (path, bytes) in world.objects().into_iter().filter(|(p, _)| p.ends_with(".parquet")) {
        for at in (0..bytes.len()).step_by(bytes.len() / 12) {
            let mut flipped = bytes.to_vec();
            flipped[at] ^= 1 << (at % 8);
            world.put(&path, flipped);
            match world.head(None) {
                Err(ReadError::Invalid { path: named, .. }) => assert_eq!(named, path),
                head => assert_eq!(head, Ok(world.last().version.clone()), "{path} at {at}"),
            }
        }
        world.put(&path, bytes);
    }
}

#[test]
fn a_lost_commit_is_not_taken_for_the_end_of_the_log() {
    let world = World::with_versions(8);
    world.delete(&commit_path(6));
    assert_eq!(world.head(None), Err(ReadError::invalid(commit_path(6), "it is missing")));
    assert_eq!(block_on(world.log.stored_since(&world.io, 5)), Ok(vec![6, 8]));
}

#[test]
fn a_log_with_only_its_checkpoints_left_is_lost() {
    let world = World::with_versions(6);
    (0..6).for_each(|number| world.delete(&commit_path(number)));
    assert_eq!(world.head(None), Err(ReadError::Lost));
}

#[test]
fn a_later_major_format_is_refused() {
    let world = World::with_versions(3);
    let text = String::from_utf8(world.get(&commit_path(2)).into()).unwrap();
    world.put(&commit_path(2), text.replace(r#"\"1.0\""#, r#"\"2.0\""#));
    assert!(matches!(world.head(Some(world.last())), Err(ReadError::Unsupported { .. })));
}

#[test]
fn correct_mends_a_corrupt_commit_for_every_delta_reader() {
    for (corrupt, good) in [(6, 6), (5, 5)] {
        let world = World::with_versions(7);
        world.put(&commit_path(corrupt), "{\"commitIn");
        assert!(matches!(world.head(None), Err(ReadError::Invalid { .. })));
        assert!(world.rows_by_kernel().is_err());

        let done = block_on(CatalogAdmin::new(&world.storage()).correct(good, true)).unwrap();
        assert_eq!((done.seq, done.lost), (8, (good + 1..8).collect()));
        assert_eq!(world.rows_by_kernel(), Ok(good));
        // As if the writer had died before its checkpoint.
        world.delete(&checkpoint_path(7));
        assert_eq!(world.head(None).unwrap().seq, 8);
        assert_eq!(world.head(Some(&world.history[2])), world.head(None));
    }
}

#[test]
fn a_restore_removes_the_checkpoints_of_lost_commits() {
    let mut world = World::with_versions(10);
    (6..10).for_each(|number| world.delete(&commit_path(number)));
    let done = block_on(CatalogAdmin::new(&world.storage()).restore(6, true)).unwrap();
    world.marker.first_seq = done.seq;
    assert_eq!(world.head(None).unwrap().restore_epoch, done.restore_epoch);
    assert_eq!(world.rows_by_kernel(), Ok(6));
}
