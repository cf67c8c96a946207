//! What a change costs, counted in requests and bytes.

use refcat_catalog::log::InventoryLog;
use refcat_delta::DeltaLog;
use stocktake_faults::{Quirks, Random, Sim, Verb};

use crate::world::{START, World, after, seal};

/// The requests that ten one-product changes make, each from a new handle, and the bytes written.
fn cost_after(log: DeltaLog, products: usize, versions: usize) -> (usize, usize) {
    let mut world;
    let mut sim = Sim::new(START, Quirks::default(), None);
    world = World::on(sim.handle().clone(), log);
    world.commit(|next| (0..products).for_each(|number| seal(next, number)));
    let edit = |next: &mut stocktake_spec::Version| {
        let leaf = next.products.values_mut().next().expect("there are products");
        let entry = &mut std::sync::Arc::make_mut(leaf).editions[0];
        entry.state_changed_at = entry.state_changed_at.plus_seconds(1);
    };
    (0..versions).for_each(|_| world.commit(edit));
    let World { io, marker, .. } = &world;
    sim.spawn(0, 0, async move {
        for _ in 0..10 {
            let head = log.head(io, marker, None).await.ok().flatten().expect("there is a head");
            assert!(log.commit(io, &head, after(&head, edit)).await.is_ok());
        }
    });
    let mut plan = Random::new(0, &[]);
    let events: Vec<_> = std::iter::from_fn(|| sim.step(&mut plan)).collect();
    assert!(events.iter().all(|event| event.verb != Verb::List));
    let written = events.iter().filter_map(|event| event.effect.as_ref()?.after.as_ref());
    (events.len(), written.map(|bytes| bytes.len()).sum())
}

#[test]
fn the_cost_of_a_change_does_not_grow_with_history() {
    let log = DeltaLog::default();
    let (early, late) = (cost_after(log, 5, 10), cost_after(log, 5, 200));
    assert_eq!(late.0, early.0);
    assert!(late.1 < early.1 * 102 / 100, "{late:?} after {early:?}");
}

#[test]
fn a_one_product_change_rewrites_one_small_file_of_seven_thousand_rows() {
    let mut world = World::new(DeltaLog::default());
    world.commit(|next| (0..7000).for_each(|number| seal(next, number)));
    let before = world.objects();
    world.commit(|next| seal(next, 3500));
    let mut new = world.objects();
    new.retain(|path, _| !before.contains_key(path));
    let size = |objects: &std::collections::BTreeMap<_, bytes::Bytes>| {
        objects.values().map(|bytes| bytes.len()).sum::<usize>()
    };
    assert_eq!(new.len(), 2, "one data file and one commit");
    assert!(size(&new) * 12 < size(&before));
    assert_eq!(world.head(None), Ok(world.last().version.clone()));
}
