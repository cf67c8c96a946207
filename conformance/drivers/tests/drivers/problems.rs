//! Each way in which a driver can break the protocol is named, with its standard error.

use std::time::Duration;

use serde_json::json;
use stocktake_drivers::protocol::Request;
use stocktake_drivers::{Driver, Problem, Process};
use stocktake_spec::Instant;
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;

const HELLO: &str =
    r#"{"type":"hello","protocol":1,"name":"n","profiles":["inventory"],"storage":["own"],"x":1}"#;

fn shell(script: &str) -> Result<Process, Problem> {
    let driver = Driver::new(["sh", "-c", script]);
    Process::start(driver.to_command(), driver.patience(), || {})
}

/// A driver that says hello, and runs `script` when it gets its first call.
fn called(script: &str) -> Result<Process, Problem> {
    let mut process = shell(&format!("read a; echo '{HELLO}'; read a; echo clue >&2; {script}"))?;
    process.hello()?;
    process.send_call(Instant::default(), "call 1", &Operation::Create);
    Ok(process)
}

fn outcome(script: &str) -> Result<Outcome, Problem> {
    let mut process = called(script)?;
    let answer = process.answer(Duration::from_secs(60)).ok_or_else(|| process.silence())??;
    process.outcome(answer)
}

#[test]
fn unknown_fields_are_ignored() {
    let script = r#"echo '{"type":"reply","id":1,"result":{"outcome":"done","x":1},"x":1}'"#;
    assert_eq!(outcome(script), Ok(Outcome::Done));
}

#[test]
fn each_problem_is_named_with_the_call_and_the_standard_error() {
    let cases = [
        ("echo debugging", "stray line; print to standard error instead\n  > debugging"),
        ("echo", "stray line"),
        ("exit 7", "ended by itself, with exit status: 7"),
        (r#"echo '{"type":"ready"}'"#, "the answer due has the type \"reply\""),
        (r#"echo '{"type":"error","message":"oops"}'"#, "reported an error: oops"),
        (r#"echo '{"type":"reply","id":2,"result":{"outcome":"done"}}'"#, "replied with id 2"),
        (r#"echo '{"type":"reply","id":1,"result":{"outcome":"committed"}}'"#, "field `seq`"),
        ("cat /dev/zero", "more than 64 MiB"),
    ];
    for (script, expected) in cases {
        let said = outcome(script).unwrap_err().to_string();
        assert!(said.starts_with("driver problem during a call to create: "), "{said}");
        assert!(said.contains(expected) && said.ends_with("  | clue"), "{said}");
    }
}

#[test]
fn a_hang_is_a_problem() {
    let command = Driver::new(["sleep", "600"]).to_command();
    let mut process = Process::start(command, Duration::from_millis(50), || {}).unwrap();
    assert!(process.hello().unwrap_err().to_string().contains("during hello: it was silent"));
}

#[test]
fn a_driver_that_cannot_be_tested_is_refused_at_hello() {
    let cases =
        [(":1,", ":2,", "speaks protocol 2"), ("inventory", "embargo", "lack \"inventory\"")];
    for (old, new, expected) in cases {
        let mut process = shell(&format!("echo '{}'", HELLO.replace(old, new))).unwrap();
        assert!(process.hello().unwrap_err().what.contains(expected));
    }
    let missing = Process::start(Driver::new(["./absent"]).to_command(), Duration::ZERO, || {});
    assert!(missing.err().unwrap().what.starts_with("cannot start \"./absent\""));
}

#[test]
fn a_kill_reaches_the_processes_that_the_driver_started() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let process = shell(&format!("(sleep 60; echo survived) > '{}' & wait", pipe.display()));
    let reader = std::fs::File::open(&pipe).unwrap();
    drop(process);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "");
}

#[test]
fn requests_and_the_specs_examples_match_the_schema() {
    let read = |name| {
        std::fs::read_to_string(format!("{}/../../spec/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let schema = serde_json::from_str(&read("driver.schema.json")).unwrap();
    let schema = jsonschema::validator_for(&schema).unwrap();
    let begin = Operation::Begin { product: "cpi".into(), contents: Default::default() };
    let sent = [
        Request::Hello { protocol: 1 },
        Request::Open { actor: "a", catalog: "s3://c", replica: "s3://r", seed: 1 },
        Request::Call { id: 1, now: Instant::default(), reason: "r", operation: &begin },
        Request::Observe { after: 0 },
    ];
    let text = read("driver.md");
    let examples = text.lines().filter_map(|line| line.strip_prefix(['→', '←']));
    let examples: Vec<_> = examples.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!examples.is_empty());
    for message in sent.map(|request| json!(request)).iter().chain(&examples) {
        assert!(schema.is_valid(message), "{message}");
    }
    assert!(!schema.is_valid(&json!({"type": "reply", "id": 1, "result": {"outcome": "refused"}})));
}
