//! A repository whose `main` is the base, and whose working tree is the pull request.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use stocktake_gate::{Finding, Report, Request, Verdict};
use stocktake_spec::model::Table;
use stocktake_spec::{rules, schemas};
use tempfile::TempDir;

pub const UUID: &str = "01a2b3c4-0000-7000-8000-000000000001";

pub struct Repository(TempDir);

pub fn schema_path(kind: &str) -> String {
    format!("spec/schemas/{kind}.schema.json")
}

impl Repository {
    /// One commit, which holds no spec.
    pub fn empty() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.git(&["init", "--quiet", "--initial-branch=main"]);
        repository.commit()
    }

    /// Our schemas of these kinds, each at version 1.0.
    pub fn of(kinds: &[&str]) -> Self {
        let repository = Self::empty();
        for (kind, text) in schemas::ALL.iter().filter(|(kind, _)| kinds.contains(kind)) {
            repository.write(&schema_path(kind), text);
        }
        let versions: Value = kinds.iter().map(|kind| (*kind, "1.0")).collect();
        let stated = json!({"format": 1, "versions": versions});
        repository.write("spec/compatibility.json", format!("{stated:#}"));
        repository.commit()
    }

    /// The same, with the transition table and the rules.
    pub fn with_behaviour(kinds: &[&str]) -> Self {
        let repository = Self::of(kinds);
        repository.write("spec/transitions.json", Table::TEXT);
        repository.write("spec/rules.md", rules::TEXT);
        repository.commit()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn git(&self, arguments: &[&str]) {
        let mut git = Command::new("git");
        git.current_dir(self.0.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments);
        assert!(git.status().unwrap().success());
    }

    pub fn commit(self) -> Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=base"]);
        self
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), contents).unwrap();
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut value = serde_json::from_str(&self.read(path)).unwrap();
        change(&mut value);
        self.write(path, format!("{value:#}\n"));
    }

    /// Changes the value at `pointer` in the schema of `kind`.
    pub fn change(&self, kind: &str, pointer: &str, change: impl FnOnce(&mut Value)) {
        self.edit(&schema_path(kind), |schema| change(schema.pointer_mut(pointer).unwrap()));
    }

    /// Undoes every change to the working tree.
    pub fn reset(&self) {
        self.git(&["checkout", "--quiet", "."]);
    }

    pub fn request(&self) -> Request {
        Request::new(self.path("spec"), "main")
    }

    pub fn gate(&self) -> Report {
        stocktake_gate::run(&self.request()).unwrap()
    }

    pub fn error(&self) -> String {
        stocktake_gate::run(&self.request()).unwrap_err().to_string()
    }

    /// The line that a finding points at.
    pub fn line(&self, finding: &Finding) -> String {
        let text = self.read(&finding.position.file);
        text.lines().nth(finding.position.line - 1).unwrap().trim().into()
    }
}

pub fn push(list: &mut Value, item: impl Into<Value>) {
    list.as_array_mut().unwrap().push(item.into());
}

/// The report has this verdict and exactly these findings, each as its level and its id.
#[track_caller]
pub fn expect(report: &Report, verdict: Verdict, findings: &[&str]) {
    let found = report.findings.iter().map(|it| format!("{} {}", it.level.as_str(), it.id));
    assert_eq!(found.collect::<Vec<_>>(), findings, "\n{}", report.text());
    assert_eq!(report.verdict, verdict);
}
