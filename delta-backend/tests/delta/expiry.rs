//! Expiring versions, with stalled writers about.

use futures::executor::block_on;
use refcat_catalog::log::{Commit, InventoryLog};
use stocktake_spec::document::Document;

use crate::other_tools::compact;
use crate::world::{World, after, commit_path, seal};

fn expire(world: &mut World, first_seq: u64) -> u64 {
    world.marker.first_seq = first_seq;
    world.put(world.log.marker_name(), world.marker.encode());
    block_on(world.log.expire(&world.io, first_seq)).expect("the store answers")
}

#[test]
fn expiry_leaves_only_what_retained_versions_need() {
    let mut world = World::with_versions(3);
    compact(&world, 3);
    let base = world.last().clone();
    (0..8).for_each(|number| world.commit(|next| seal(next, number % 5)));
    assert!(matches!(world.attempt(&base, after(&base, |next| seal(next, 9))), Commit::Lost));
    for first_seq in [7, 11] {
        assert!(expire(&mut world, first_seq) > 0);
        assert_eq!(expire(&mut world, first_seq), 0);
        assert_eq!(world.version(first_seq - 1), Ok(None));
        world.assert_intact();
        assert_eq!(world.rows_by_kernel(), Ok(11));
    }
    for (path, bytes) in world.objects().into_iter().filter(|(p, _)| p.ends_with(".parquet")) {
        world.delete(&path);
        assert!(world.head(None).is_err(), "{path} was not needed");
        world.put(&path, bytes);
    }
}

#[test]
fn a_stalled_writer_in_the_expired_part_misleads_nobody() {
    let mut world = World::with_versions(10);
    expire(&mut world, 6);
    // It takes commit 4, just below the oldest that is kept, and writes a checkpoint and the hint.
    let base = world.history[4].clone();
    assert!(matches!(world.attempt(&base, after(&base, |next| seal(next, 9))), Commit::Won(_)));
    world.assert_intact();
    assert_eq!(world.rows_by_kernel(), Ok(10));
    // This reader has yet to see the new marker.
    world.marker.first_seq = 1;
    assert_eq!(world.head(Some(&base)), Ok(world.last().version.clone()));
}

#[test]
fn a_stalled_writer_cannot_take_a_retained_seq_in_place_of_a_compaction() {
    let mut world = World::with_versions(3);
    compact(&world, 3);
    world.commit(|next| seal(next, 0));
    expire(&mut world, 4);
    assert!(!world.objects().contains_key(&commit_path(2)));
    let base = &world.history[3];
    let stalled = block_on(world.log.commit(&world.io, base, after(base, |next| seal(next, 1))));
    assert!(matches!(stalled, Ok(Commit::Lost)));
}
