//! Python's clients, each in a process of its own.

use std::process::Command;

use stocktake_endpoint::{Activity, Dialect, Endpoint};
use stocktake_faults::{Event, Quirks, Random, Step, Verb};

use crate::drive;

fn run(script: &str, dialect: Dialect, seed: u64) -> Vec<Step> {
    let endpoint = Endpoint::bind(&["box"]).expect("loopback has a free port");
    let mut child = Command::new("python3")
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/endpoint/sdks.py"), script])
        .envs(endpoint.environment())
        .spawn()
        .expect("python3 is on the path");
    let quirks = dialect.fit(Quirks { page_size: Some(2), ..Default::default() });
    let activity = Activity::of(child.id(), Vec::new());
    let (status, events) =
        drive(endpoint, quirks, &mut Random::new(seed, &[]), activity, move || child.wait());
    assert!(status.expect("every request is implemented").expect("the child ran").success());
    events.iter().map(Event::step).collect()
}

#[test]
#[ignore = "needs boto3"]
fn boto3_works() {
    assert!(run("boto", Dialect::S3, 0).iter().any(|step| step.verb == Verb::Update));
}

#[test]
#[ignore = "needs azure-storage-blob"]
fn azures_sdk_works() {
    assert!(run("azure", Dialect::Azure, 0).iter().any(|step| step.verb == Verb::Update));
}

#[test]
#[ignore = "needs obstore"]
fn parallel_requests_are_scheduled_by_the_seed_alone() {
    let first = run("parallel", Dialect::S3, 1);
    assert_ne!(run("parallel", Dialect::S3, 2), first);
    for _ in 0..5 {
        assert_eq!(run("parallel", Dialect::S3, 1), first);
    }
}
