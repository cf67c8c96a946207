//! Each fault does what its documentation says, and runs repeat.
#![allow(clippy::unwrap_used)]

use std::cell::RefCell;

use futures::TryStreamExt;
use futures::executor::block_on;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutOptions};
use stocktake_faults::*;

/// Creates `a/file` under `fault`. Gives what the caller heard, what was stored at that moment,
/// and what was stored in the end.
fn create_under(fault: Fault, in_place: bool) -> (&'static str, Vec<String>, Vec<String>) {
    let heard = RefCell::new("nothing");
    let mut sim = Sim::new(0, Quirks::default(), None);
    let world = sim.handle().clone();
    let stored = || {
        world.inspect(0, |bucket| {
            let show = |(path, o): (&str, &Object)| {
                format!("{path}={}", String::from_utf8_lossy(&o.bytes))
            };
            bucket.starting_with("").map(show).collect()
        })
    };
    let store = world.store(0);
    sim.spawn(1, 1, async {
        let store = store;
        let mut options = PutOptions::from(PutMode::Create);
        if in_place {
            options.extensions.insert(InPlace);
        }
        *heard.borrow_mut() = match store.put_opts(&"a/file".into(), "hello".into(), options).await
        {
            Ok(_) => "ok",
            Err(object_store::Error::AlreadyExists { .. }) => "exists",
            Err(_) => "error",
        };
    });
    let planned = Planned { task: 1, writes_only: true, nth: 0, trouble: Trouble::Fault(fault) };
    let mut plan = Random::new(0, &[planned]);
    while sim.step(&mut plan).unwrap().fault.is_none() {}
    let at_once = stored();
    while sim.step(&mut plan).is_some() {}
    drop(sim);
    (heard.into_inner(), at_once, stored())
}

#[test]
fn each_fault_has_its_stated_effect() {
    let (none, whole) = (Vec::new, || vec!["a/file=hello".to_owned()]);
    assert_eq!(create_under(Fault::CrashBefore, false), ("nothing", none(), none()));
    assert_eq!(create_under(Fault::CrashAfter, false), ("nothing", whole(), whole()));
    assert_eq!(create_under(Fault::CrashInFlight, false), ("nothing", none(), whole()));
    assert_eq!(create_under(Fault::Error, false), ("error", none(), none()));
    assert_eq!(create_under(Fault::LostReply, false), ("error", whole(), whole()));
    assert_eq!(create_under(Fault::Late, false), ("error", none(), whole()));
    assert_eq!(create_under(Fault::Resent, false), ("exists", whole(), whole()));
    assert_eq!(create_under(Fault::Conflict, false), ("exists", none(), none()));
}

#[test]
fn a_crash_can_cut_a_put_at_any_byte() {
    for (sent, part) in ["", "h", "he", "hel", "hell"].into_iter().enumerate() {
        let fault = Fault::CrashDuring(sent as u32);
        assert_eq!(create_under(fault, true).2, [format!("a/file={part}")]);
        assert_eq!(create_under(fault, false).2, [format!("a/.file.4242.{sent:012x}.tmp={part}")]);
    }
}

/// Three tasks each write four objects, two at a time.
fn race(plan: &mut dyn Plan, tasks: &[TaskId]) -> Vec<Step> {
    let mut sim = Sim::new(0, Quirks::default(), None);
    for &task in tasks {
        let store = sim.handle().store(0);
        sim.spawn(task, task, async move {
            for round in 0..2 {
                let paths = [0, 1].map(|n| format!("{task}/{:016x}", round * 2 + n).into());
                let _ = futures::join!(
                    store.put(&paths[0], "x".into()),
                    store.put(&paths[1], "y".into())
                );
            }
        });
    }
    std::iter::from_fn(|| sim.step(plan)).map(|event| event.step()).collect()
}

#[test]
fn a_seed_and_a_trace_each_repeat_a_run() {
    let planned =
        [Planned { task: 2, writes_only: false, nth: 1, trouble: Trouble::Fault(Fault::Late) }];
    let run = |seed| race(&mut Random::new(seed, &planned), &[1, 2, 3]);
    for seed in 0..50 {
        let steps = run(seed);
        assert_eq!(steps, run(seed));
        assert_eq!(steps, race(&mut Guided::new(&steps), &[1, 2, 3]));
        let without_one: Vec<_> = steps.iter().filter(|step| step.task != 1).cloned().collect();
        assert_eq!(without_one, race(&mut Guided::new(&without_one), &[2, 3]));
    }
    assert!((1..50).any(|seed| run(seed) != run(0)));
}

#[test]
fn a_burst_fails_requests_in_a_row_and_a_stall_lets_others_finish() {
    let on_first =
        |trouble| Random::new(3, &[Planned { task: 1, writes_only: false, nth: 0, trouble }]);
    let steps = race(&mut on_first(Trouble::Burst(3)), &[1]);
    let faults: Vec<_> = steps[1..].iter().map(|step| step.fault).collect();
    assert_eq!(faults, [Some(Fault::Error), Some(Fault::Error), Some(Fault::Error), None]);

    let steps = race(&mut on_first(Trouble::Stall(100)), &[1, 2, 3]);
    assert!(steps[steps.len() - 4..].iter().all(|step| step.task == 1));
}

#[test]
fn shuffled_pages_hold_every_object_once() {
    let quirks = Quirks { shuffled_listings: true, page_size: Some(3), ..Quirks::default() };
    let store = Sim::new(0, quirks, None).handle().store(0);
    let names: Vec<_> = (10..30).map(|n| format!("d/{n}.json")).collect();
    for name in &names {
        block_on(store.put(&name.as_str().into(), "".into())).unwrap();
    }
    let listing = store.list(Some(&"d".into())).map_ok(|meta| meta.location.to_string());
    let mut listed: Vec<_> = block_on(listing.try_collect()).unwrap();
    assert_ne!(listed, names);
    listed.sort();
    assert_eq!(listed, names);
}

#[test]
fn clocks_are_skewed_frozen_or_in_another_zone() {
    let sim = Sim::new(0, Quirks::default(), None);
    let clock = |fault| Clock::new(sim.handle(), fault);
    let skewed = clock(ClockFault { skew_seconds: -2, zone_minutes: 1, ..Default::default() });
    let frozen = clock(ClockFault { frozen: true, ..Default::default() });
    block_on(sim.handle().sleep(std::time::Duration::from_secs(5)));
    assert_eq!((skewed.now_micros(), skewed.local_micros()), (3_000_000, 63_000_000));
    assert_eq!(frozen.now_micros(), 0);
}
