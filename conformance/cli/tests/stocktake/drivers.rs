//! `check` and `replay` on drivers, and `init` and `probe`.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::STOCKTAKE;

const REFERENCE: [&str; 3] = ["--", STOCKTAKE, "driver"];

/// A backend that says each call has committed, and stores nothing.
const LIAR: &str = r#"
while read -r line; do case $line in
  *'"hello"'*) echo '{"type":"hello","protocol":1,"name":"liar","profiles":["inventory"],"storage":["own"]}';;
  *'"open"'*) echo '{"type":"ready"}';;
  *'"observe"'*) echo '{"type":"versions","versions":[]}';;
  *) id=${line#*\"id\":}; echo '{"type":"reply","id":'${id%%,*}',"result":{"outcome":"committed","seq":9}}';;
esac; done"#;

/// A working folder, which is also the folder for temporary files.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(desk.0.path().join("tmp")).unwrap();
        desk
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The exit status and the JSON. No run may leave a temporary file.
    fn run(&self, words: &str, more: &[&str]) -> (i32, Value) {
        self.run_as(Command::new(STOCKTAKE), words, more)
    }

    fn run_as(&self, mut command: Command, words: &str, more: &[&str]) -> (i32, Value) {
        let temporary = self.0.path().join("tmp");
        command.arg("--json").args(words.split(' ')).args(more);
        let output = command.current_dir(&self.0).env("TMPDIR", &temporary).output().unwrap();
        assert_eq!(temporary.read_dir().unwrap().count(), 0);
        (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
    }
}

fn rule<'a>(report: &'a Value, id: &str) -> &'a Value {
    let rules = report["backends"][0]["rules"].as_array().unwrap();
    rules.iter().find(|rule| rule["id"] == id).unwrap()
}

fn reasons(report: &Value) -> String {
    report["backends"][0]["reasons"].to_string()
}

fn error(json: &Value) -> &str {
    json["error"].as_str().unwrap()
}

#[test]
fn the_reference_holds_as_a_black_box_and_so_a_known_failure_is_stale() {
    let desk = Desk::new();
    desk.write("known.toml", "one-head = \"mended long ago\"");
    let words = "check --seed 1 --cases 6 --mode black-box --known-failures known.toml";
    let (status, report) = desk.run(words, &REFERENCE);
    assert_eq!(report["backends"][0]["failure"], Value::Null);
    assert_eq!(rule(&report, "one-head")["status"], "pass");
    assert!(reasons(&report).contains("one-head is listed as known to fail"));
    assert_eq!(status, 1);
}

#[test]
fn a_failure_replays_only_with_the_driver_named_again_and_can_be_listed_as_known() {
    let desk = Desk::new();
    desk.write("my liar.sh", LIAR);
    let liar = ["--", "sh", "my liar.sh"];
    let (status, report) = desk.run("check --seed 1 --cases 3", &liar);
    let failure = &report["backends"][0]["failure"];
    let replay = failure["replay"].as_str().unwrap().strip_prefix("stocktake ").unwrap();
    let replay = replay.strip_suffix(" -- sh 'my liar.sh'").unwrap();
    assert_eq!((status, desk.run(replay, &liar).0), (1, 1));
    assert_eq!(desk.run(replay, &REFERENCE).0, 0);

    assert!(!desk.read(replay.strip_prefix("replay ").unwrap()).contains("liar.sh"));
    let (status, refusal) = desk.run(replay, &[]);
    assert!(status == 2 && error(&refusal).contains("a trace holds no command"), "{refusal}");

    let id = failure["rule"].as_str().unwrap();
    desk.write("known.toml", &format!("{id} = \"it lies\""));
    let (status, report) = desk.run("check --seed 1 --cases 3 --known-failures known.toml", &liar);
    assert_eq!((status, &rule(&report, id)["status"]), (3, &"fail".into()), "{report}");
}

#[test]
fn a_drivers_own_fault_is_no_violation() {
    let desk = Desk::new();
    let script = LIAR.replace("*) id=", "*) echo clue >&2; exit 9; id=");
    let (status, said) = desk.run("check", &["--", "sh", "-c", &script]);
    assert_eq!(status, 2);
    assert!(error(&said).contains("exit status: 9") && error(&said).ends_with("| clue"), "{said}");
    let (status, said) = desk.run("check --mode endpoint", &REFERENCE);
    assert!(status == 2 && error(&said).contains(r#"["s3","azure"]"#), "{said}");
}

#[test]
fn without_strace_disk_mode_is_said_to_be_missing() {
    let desk = Desk::new();
    let bare = || {
        let mut command = Command::new(STOCKTAKE);
        command.env("PATH", desk.0.path());
        command
    };
    let (status, report) = desk.run_as(bare(), "check --seed 1 --cases 1", &REFERENCE);
    assert!(reasons(&report).contains("No disk mode was run"));
    assert_eq!(status, 3);
    let (status, report) = desk.run_as(bare(), "selftest durable-commit", &[]);
    assert_eq!((status, report["not_run"].as_array().unwrap().len()), (3, 2));
}

#[test]
#[ignore = "needs strace"]
fn disk_mode_passes_the_reference_and_catches_each_missing_sync() {
    let desk = Desk::new();
    let (status, report) = desk.run("check --seed 1 --cases 10 --mode disk", &REFERENCE);
    assert_eq!(status, 0, "{report}");
    assert!(rule(&report, "durable-commit")["exercised"].as_u64() > Some(50));
    assert_eq!(desk.run("selftest durable-commit --seed 1 --traces caught", &[]).0, 0);
    for name in ["no-file-fsync", "no-directory-fsync"] {
        let replay = format!("replay caught/{name}.json");
        assert_eq!((desk.run(&replay, &[]).0, desk.run(&replay, &REFERENCE).0), (1, 0));
    }
}

#[test]
fn init_overwrites_nothing() {
    let desk = Desk::new();
    desk.write("driver.py", "mine");
    assert_eq!(desk.run("init --python", &[]).0, 2);
    assert_eq!(desk.read("driver.py"), "mine");
}

#[test]
#[ignore = "needs Python"]
fn the_skeleton_gets_a_verdict_as_it_is() {
    let desk = Desk::new();
    assert_eq!(desk.run("init --python", &[]).0, 0);
    let (status, report) = desk.run("check -- python3 driver.py", &[]);
    assert!(
        status == 3 && reasons(&report).contains("never sent: begin, correct, create"),
        "{report}"
    );
}

#[test]
fn a_folder_passes_the_probe_and_is_left_empty() {
    let (status, report) = Desk::new().run("probe tmp --races 3", &[]);
    assert_eq!((status, &report["checks"][0]["status"]), (0, &"pass".into()));
}
