//! Copies between the two logs, mirrors and backups.

use std::sync::Arc;

use futures::executor::block_on;
use refcat_catalog::{
    CatalogAdmin, EmbargoReader, NewEdition, SealOptions, Settings, Storage, WorkingCopy,
};
use refcat_delta::LogKind::{self, Delta, RootAndLeaf};
use stocktake_faults::{Fault, Handle, Planned, Quirks, Random, Sim, Trouble};
use stocktake_spec::Version;
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;

use crate::world::{START, Scripted, commit_path, product};

/// Numbered locations, on one clock.
struct Places(Handle, Arc<Scripted>);

impl Places {
    fn new() -> Self {
        Self::of(&Sim::new(START, Quirks::default(), None))
    }

    fn of(sim: &Sim) -> Self {
        Self(sim.handle().clone(), Arc::default())
    }

    fn at(&self, place: u8, log: LogKind) -> Storage {
        let settings = Settings { log: log.log(), host: self.1.clone(), ..Settings::default() };
        Storage::new(self.0.store(place), settings)
    }

    fn admin(&self, place: u8, log: LogKind) -> CatalogAdmin {
        CatalogAdmin::new(&self.at(place, log))
    }
}

pub fn seal(storage: &Storage, number: usize) -> EditionRef {
    block_on(async {
        let copy = WorkingCopy::create(storage, &product(number), NewEdition::default()).await?;
        let name = copy.name().clone();
        copy.put_file(FileRoot::Edition, "table.csv", name.edition.to_string().into()).await?;
        copy.seal(&SealOptions::default()).await.map(|_| name)
    })
    .expect("the seal has no rival")
}

/// Makes a catalog with an edition in each state and a tombstone. Returns the embargoed edition.
pub fn populate(storage: &Storage) -> refcat_catalog::Result<EditionRef> {
    let admin = CatalogAdmin::new(storage).because("rehearsal");
    block_on(refcat_catalog::Catalog::create(storage))?;
    let sealed = [0, 1, 2, 0, 1].map(|number| seal(storage, number));
    block_on(admin.withdraw(&sealed[2]))?;
    block_on(admin.expunge(&product(0), &[sealed[0].edition]))?;
    block_on(admin.set_embargo(true))?;
    Ok(seal(storage, 1))
}

fn history(storage: &Storage) -> Vec<Arc<Version>> {
    let mut versions = Vec::new();
    let reader = EmbargoReader::new(storage);
    let visit = |_, read: Result<(&Arc<Version>, _), _>| versions.extend(read.map(|r| r.0.clone()));
    block_on(reader.history(0, visit)).expect("the store answers");
    versions
}

#[test]
fn a_catalog_goes_to_delta_and_back_with_its_history() {
    let places = Places::new();
    let embargoed = populate(&places.at(0, RootAndLeaf)).unwrap();
    block_on(places.admin(0, RootAndLeaf).copy_to(&places.at(1, Delta), &())).unwrap();
    block_on(places.admin(1, Delta).copy_to(&places.at(2, RootAndLeaf), &())).unwrap();
    let original = history(&places.at(0, RootAndLeaf));
    assert_eq!(original.len(), 9);
    for (place, log) in [(1, Delta), (2, RootAndLeaf)] {
        assert_eq!(history(&places.at(place, log)), original);
        let released = block_on(places.admin(place, log).release(std::slice::from_ref(&embargoed)));
        assert_eq!(released.unwrap().seq, 10);
        let reader = EmbargoReader::new(&places.at(place, log));
        block_on(block_on(reader.open_edition(&embargoed)).unwrap().verify()).unwrap();
    }
}

#[test]
fn a_copy_that_dies_at_any_write_is_read_only_and_goes_on() {
    for (from, to) in [(RootAndLeaf, Delta), (Delta, RootAndLeaf)] {
        for nth in 0.. {
            let mut sim = Sim::new(START, Quirks::default(), None);
            let places = Places::of(&sim);
            populate(&places.at(0, from)).unwrap();
            // The history starts in a later epoch.
            block_on(places.admin(0, from).restore(9, true)).unwrap();
            seal(&places.at(0, from), 3);
            let (admin, target) = (places.admin(0, from), places.at(1, to));
            sim.spawn(0, 0, async move { drop(admin.copy_to(&target, &()).await) });
            let trouble = Trouble::Fault(Fault::CrashBefore);
            let mut plan = Random::new(0, &[Planned { task: 0, writes_only: true, nth, trouble }]);
            if std::iter::from_fn(|| sim.step(&mut plan)).all(|event| event.fault.is_none()) {
                assert!(nth > 10);
                break;
            }
            assert!(block_on(places.admin(1, to).set_embargo(false)).is_err());
            block_on(places.admin(0, from).copy_to(&places.at(1, to), &())).unwrap();
            assert_eq!(history(&places.at(1, to)), history(&places.at(0, from)));
        }
    }
}

#[test]
fn a_copy_would_rather_refuse_than_leave_a_working_copy_behind() {
    let places = Places::new();
    let source = places.at(0, RootAndLeaf);
    populate(&source).unwrap();
    block_on(WorkingCopy::create(&source, &product(7), NewEdition::default())).unwrap();
    let refused = block_on(CatalogAdmin::new(&source).copy_to(&places.at(1, Delta), &()));
    assert_eq!(refused.unwrap_err().code(), Some(Code::WrongState));
}

#[test]
fn a_full_mirror_follows_commits_corrections_and_restores() {
    let places = Places::new();
    let (admin, mirror) = (places.admin(0, Delta), places.at(1, Delta));
    let update = || block_on(places.admin(0, Delta).mirror_full(&mirror, &())).unwrap();
    populate(admin.storage()).unwrap();
    assert_eq!((update().versions_copied, update().versions_copied), (9, 0));
    seal(admin.storage(), 3);
    places.0.tamper(0, &commit_path(9).into(), Some("{".into()));
    block_on(admin.correct(9, true)).unwrap();
    let done = update();
    assert_eq!((done.versions_lost, done.first_seq, done.seq), (vec![10], 11, 11));
    block_on(admin.restore(11, true)).unwrap();
    assert_eq!(update().seq, 12);
    assert_eq!(history(&mirror), history(admin.storage()));
    let write = block_on(CatalogAdmin::new(&mirror).set_embargo(false));
    assert_eq!(write.unwrap_err().code(), Some(Code::ReadOnly));
}

#[test]
fn a_full_mirror_refuses_a_history_that_has_parted_from_it() {
    let places = Places::new();
    populate(&places.at(0, Delta)).unwrap();
    let update = || block_on(places.admin(0, Delta).mirror_full(&places.at(1, Delta), &()));
    update().unwrap();
    places.0.tamper(0, &commit_path(8).into(), None);
    assert_eq!(update().unwrap_err().code(), Some(Code::NotACatalog));
    seal(&places.at(0, Delta), 4);
    assert_eq!(update().unwrap_err().code(), Some(Code::NotACatalog));
}

#[test]
fn live_only_and_full_mirrors_never_share_a_target() {
    let places = Places::new();
    let admin = places.admin(0, RootAndLeaf);
    populate(admin.storage()).unwrap();
    let (live, full) = (places.at(1, Delta), places.at(2, Delta));
    assert_eq!(block_on(admin.mirror_live(&live)).unwrap().editions, 2);
    block_on(admin.mirror_full(&full, &())).unwrap();
    assert_eq!(block_on(admin.mirror_live(&full)).unwrap_err().code(), Some(Code::NotACatalog));
    assert_eq!(
        block_on(admin.mirror_full(&live, &())).unwrap_err().code(),
        Some(Code::NotACatalog)
    );
}

#[test]
fn a_backup_of_a_delta_catalog_opens_with_its_history() {
    let places = Places::new();
    let admin = places.admin(0, Delta);
    populate(admin.storage()).unwrap();
    for _ in 0..2 {
        block_on(admin.backup(&places.at(1, RootAndLeaf), &())).unwrap();
        let opened = block_on(refcat_delta::storage(places.0.store(1), Settings::default()));
        assert_eq!(history(&opened.unwrap()), history(admin.storage()));
        (3..6).for_each(|number| drop(seal(admin.storage(), number)));
    }
}
