//! Whatever version goes in comes out again.

use std::sync::Arc;

use refcat_catalog::log::Commit;
use serde_json::{Value, json};
use stocktake_spec::Version;
use stocktake_spec::document::{Kind, Lifecycle, State, Tombstone};

use crate::world::{SMALL, World, after, checkpoint_path, commit_path, product, seal};

fn retire_oldest(version: &mut Version, number: usize) {
    let Some(leaf) = version.products.get_mut(&product(number)) else { return };
    let Some(entry) = Arc::make_mut(leaf).editions.drain(..).next() else { return };
    let retired = Arc::make_mut(&mut version.retired);
    retired.push(Tombstone {
        product_id: product(number),
        edition_id: entry.edition_id,
        retired_at: entry.state_changed_at,
        unrecorded: number.is_multiple_of(2),
        unknown: entry.unknown,
    });
    retired.sort_by_key(|t| (t.product_id.clone(), t.edition_id));
}

#[test]
fn any_mix_of_changes_reads_back_cold_and_warm() {
    let mut world = World::new(SMALL);
    for _ in 0..40 {
        let dice = world.io.host().random().to_be_bytes().map(usize::from);
        world.commit(|next| {
            for roll in dice.chunks(2).take(dice[15] % 4) {
                match (roll[0] % 8, roll[1] % 9) {
                    (0..4, number) => seal(next, number),
                    (4 | 5, number) => retire_oldest(next, number),
                    (6, number) => drop(next.products.remove(&product(number))),
                    _ => drop(Arc::make_mut(&mut next.retired).pop()),
                }
            }
        });
    }
    let seen = |test: fn(&Version) -> bool| world.history.iter().any(|s| test(&s.version));
    assert!(seen(|v| v.products.values().any(|leaf| leaf.editions.is_empty())));
    assert!(seen(|v| !v.retired.is_empty()));
    world.assert_intact();
    let last = &world.last().version;
    assert_eq!(
        world.rows_by_kernel(),
        Ok((last.all_entries().count() + last.retired.len()) as u64)
    );
}

#[test]
fn every_field_survives_with_those_of_a_later_minor_format() {
    let mut world = World::with_versions(2);
    world.commit(|next| {
        next.embargo = true;
        next.event.reason = Some("a \"reason\"\non two lines, à la carte".into());
        next.set_extension("later", "field", json!({"z": 1, "a": [null]}));
        let leaf = Arc::make_mut(next.products.get_mut(&product(0)).unwrap());
        (leaf.kind, leaf.lifecycle) = (Kind::Structure, Lifecycle::Final);
        leaf.format_version = "1.2".parse().unwrap();
        leaf.unknown.insert("owner".into(), "someone".into());
        let entry = &mut leaf.editions[0];
        (entry.state, entry.release_at) = (State::Embargoed, "9999-01-01T00:00:00.000001Z".parse().ok());
        entry.unknown.extend([("z".into(), json!(1)), ("a".into(), json!({}))]);
        entry.artefacts = serde_json::from_value(json!({"urn:x": {"fingerprint": "f"}})).unwrap();
        entry.structure_source = serde_json::from_value(json!({
            "registry": "r", "query": "q", "retrieved_at": "2027-01-04T13:30:00Z", "fingerprints": {},
        }))
        .unwrap();
    });
    world.commit(|next| retire_oldest(next, 0));
    for wanted in &world.history[1..] {
        // As text, which compares the order of fields too.
        let found = world.version(wanted.version.seq).unwrap().unwrap();
        assert_eq!(json!(found).to_string(), json!(wanted.version).to_string());
    }
}

#[test]
fn of_two_commits_on_one_base_the_second_is_lost_even_on_another_product() {
    let mut world = World::with_versions(9);
    let base = world.last().clone();
    world.commit(|next| seal(next, 0));
    assert!(matches!(world.attempt(&base, after(&base, |next| seal(next, 4))), Commit::Lost));
    world.assert_intact();
}

#[test]
fn the_same_host_writes_the_same_bytes() {
    let objects = World::with_versions(9).objects();
    assert!(objects.contains_key(&checkpoint_path(8)));
    assert_eq!(World::with_versions(9).objects(), objects);
}

#[test]
fn a_commit_shows_its_header_to_any_delta_reader() {
    let commit = World::with_versions(2).get(&commit_path(1));
    let first: Value =
        serde_json::Deserializer::from_slice(&commit).into_iter().next().unwrap().unwrap();
    let header: Value =
        serde_json::from_str(first["commitInfo"]["userMetadata"].as_str().unwrap()).unwrap();
    assert_eq!((&header["seq"], &header["event"]["actor"]), (&json!(2), &json!("tester")));
}
