//! A scratch folder in which to run commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const PAST: &str = "--release-at 2020-01-06T08:30-05:00 --acknowledge";
pub const FUTURE: &str = "--release-at 2091-03-05T08:30-05:00";

pub struct Desk {
    folder: tempfile::TempDir,
    pub variables: Vec<(String, String)>,
}

/// How a command ended.
#[derive(Debug, PartialEq)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn said(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

impl Desk {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// With a catalog `cat`, in which `rates` has two editions: the ids that come with it.
    pub fn with_rates() -> (Self, [String; 2]) {
        let desk = Self::new();
        desk.ok("create cat");
        let ids = ["one", "two"].map(|contents| desk.seal("cat", "rates", contents, ""));
        (desk, ids)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path)).unwrap();
    }

    /// Every file under `folder`, by its path there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        fn walk(top: &Path, folder: &Path, files: &mut BTreeMap<String, Vec<u8>>) {
            for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    walk(top, &path, files);
                } else {
                    let name = path.strip_prefix(top).unwrap().to_str().unwrap().replace('\\', "/");
                    files.insert(name, std::fs::read(&path).unwrap());
                }
            }
        }
        let mut files = BTreeMap::new();
        walk(&self.path(folder), &self.path(folder), &mut files);
        files
    }

    /// The path of the leaf that the root `seq` of `cat` has for `product`.
    pub fn leaf(&self, seq: u64, product: &str) -> String {
        let root: Value = serde_json::from_str(&self.read(&root(seq))).unwrap();
        format!("cat/{}", text(&root["products"][product]["leaf"]))
    }

    /// `line` is split at spaces. No cloud setting is inherited.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_refcat"));
        for (name, _) in std::env::vars().filter(|(name, _)| is_cloud_setting(name)) {
            command.env_remove(name);
        }
        command.args(line.split_whitespace()).current_dir(&self.folder);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        let ran = Ran { status: output.status.code(), stdout, stderr };
        assert!(matches!(ran.status, Some(0..=3)), "refcat {line} crashed: {ran:?}");
        ran
    }

    /// What a command that must end with `status` printed.
    #[track_caller]
    pub fn ends(&self, status: i32, line: &str) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.status, Some(status), "refcat {line}\n{}", ran.said());
        ran
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.ends(0, line).stdout
    }

    #[track_caller]
    pub fn json(&self, status: i32, line: &str) -> Value {
        serde_json::from_str(&self.ends(status, &format!("{line} --json")).stdout).unwrap()
    }

    /// Asserts that a command ends with `status` and says each of `words`.
    #[track_caller]
    pub fn says(&self, status: i32, line: &str, words: &[&str]) {
        let said = self.ends(status, line).said();
        for word in words {
            assert!(said.contains(word), "refcat {line} does not say {word:?}:\n{said}");
        }
    }

    /// Seals an edition whose `table.csv` holds `contents`, and returns its id.
    #[track_caller]
    pub fn seal(&self, catalog: &str, product: &str, contents: &str, options: &str) -> String {
        self.write("table.csv", contents);
        self.ok(&format!("add {catalog} {product} table.csv"));
        let sealed = self.json(0, &format!("seal {catalog} {product} {options}"));
        text(&sealed["editions"][0]["edition_id"])
    }

    /// What the public reads in a product's `table.csv`.
    #[track_caller]
    pub fn served(&self, catalog: &str, product: &str) -> String {
        self.ok(&format!("get {catalog} {product} table.csv"))
    }

    /// The states of a product's editions, oldest first.
    pub fn states(&self, catalog: &str, product: &str) -> Vec<String> {
        let rows = self.json(0, &format!("admin editions {catalog} {product}"));
        rows.as_array().unwrap().iter().map(|row| text(&row["state"])).collect()
    }

    /// The commands that `refcat <group> --help` lists.
    pub fn commands(&self, group: &str) -> Vec<String> {
        let help = self.ok(&format!("{group} --help"));
        let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
        let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        names.filter(|name| !matches!(*name, "" | "help")).map(String::from).collect()
    }
}

pub fn is_cloud_setting(name: &str) -> bool {
    name.starts_with("AZURE_") || name.starts_with("AWS_")
}

pub fn root(seq: u64) -> String {
    format!("cat/inventory/{seq:012}.json")
}

/// Where the `table.csv` that an edition of `cat` added is.
pub fn table(product: &str, edition: &str) -> String {
    format!("cat/products/{product}/data/{edition}/table.csv")
}
