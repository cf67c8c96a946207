//! The schema suite, through `check`, `selftest` and `replay`.

use serde_json::Value;

fn run(arguments: &[&str]) -> (Option<i32>, Value) {
    let mut command = crate::command(".".as_ref());
    let output = command.arg("--json").args(arguments).output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn too_few_scenarios_are_inconclusive_and_a_store_must_be_postgres() {
    let (status, result) = run(&["check", "--suite=schema", "--cases=0"]);
    assert_eq!((status, &result["backends"][0]["name"]), (Some(3), &"memory".into()));
    let (status, result) = run(&["check", "--suite=schema", "--store=."]);
    assert!(status == Some(2) && result["error"].as_str().unwrap().contains("postgres://"));
}

#[test]
fn the_trace_of_a_broken_adapter_replays() {
    let folder = tempfile::tempdir().unwrap();
    let traces = folder.path().to_str().unwrap();
    assert_eq!(run(&["selftest", "live-lease-stolen", "--seed=1", "--traces", traces]).0, Some(0));
    let (status, result) = run(&["replay", traces]);
    assert_eq!(
        (status, &result["traces"][0]["failure"]["rule"]),
        (Some(1), &"lease-fences".into())
    );
}
