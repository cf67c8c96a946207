//! Reads a folder as it was at a commit, without touching the working tree or the index.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Error, Result};

pub struct Repository {
    /// The folder that commands run in, and that paths are relative to.
    folder: PathBuf,
    /// That folder from the top of the repository: empty, or ending in a slash.
    pub prefix: String,
    pub top: PathBuf,
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').into()
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        if !folder.is_dir() {
            let folder = folder.display();
            return Err(Error(format!("{folder} is not a folder; name the spec's with --spec")));
        }
        let mut found = Self { folder: folder.into(), prefix: String::new(), top: PathBuf::new() };
        found.top = line(&found.git(&["rev-parse", "--show-toplevel"], b"")?).into();
        found.prefix = line(&found.git(&["rev-parse", "--show-prefix"], b"")?);
        Ok(found)
    }

    /// The id of the commit that `name` stands for.
    pub fn commit(&self, name: &str) -> Result<String> {
        let resolve = |name: &str| {
            self.git(&["rev-parse", "--verify", "--end-of-options", name], b"").map(|id| line(&id))
        };
        resolve(name).and_then(|id| resolve(&format!("{id}^{{commit}}"))).map_err(|_| {
            let shallow = self.git(&["rev-parse", "--is-shallow-repository"], b"");
            let advice = match shallow.is_ok_and(|answer| line(&answer) == "true") {
                true => {
                    "this clone is shallow, so run `git fetch --unshallow` or set fetch-depth: 0"
                }
                false => "check the name, or fetch it first",
            };
            Error(format!("the base {name:?} is not a commit in {}; {advice}", self.top.display()))
        })
    }

    /// The files under the folder at `commit` that are `wanted`, with their contents.
    pub fn files(&self, commit: &str, wanted: fn(&str) -> bool) -> Result<Vec<(String, Vec<u8>)>> {
        let listing = line(&self.git(&["ls-tree", "-r", "-z", commit], b"")?);
        let (mut paths, mut requests) = (Vec::new(), String::new());
        for (facts, path) in listing.split('\0').filter_map(|entry| entry.split_once('\t')) {
            let [mode, "blob", id] = facts.split(' ').collect::<Vec<_>>()[..] else { continue };
            if wanted(path) {
                paths.push(path);
                requests += &match mode {
                    "120000" if !path.contains('\n') => format!("{commit}:{}{path}\n", self.prefix),
                    _ => format!("{id}\n"),
                };
            }
        }
        let output =
            self.git(&["cat-file", "--batch", "--follow-symlinks"], requests.as_bytes())?;
        let mut rest = &output[..];
        let mut next = || {
            let (header, body) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
            let header = line(header);
            let size = header.split_once(" blob ")?.1.parse().ok()?;
            rest = body.get(size + 1..)?;
            Some(body[..size].to_vec())
        };
        let read = |path: &str| {
            let contents = next().ok_or_else(|| {
                let prefix = &self.prefix;
                Error(format!(
                    "{prefix}{path} at the base is missing or a link out of the repository"
                ))
            });
            Ok((path.into(), contents?))
        };
        paths.into_iter().map(read).collect()
    }

    fn git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let cannot_run = |error| Error(format!("cannot run git, which reads the base: {error}"));
        let mut command = Command::new("git");
        // A hook sets these, and git would then take the spec's folder for the top.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        command.current_dir(&self.folder).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(cannot_run)?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // If git stops reading, its exit status says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output().map_err(cannot_run)
        })?;
        if !output.status.success() {
            let (folder, why) = (self.folder.display(), line(&output.stderr));
            return Err(Error(format!(
                "{folder} must be in a git working tree, and git says: {why}"
            )));
        }
        Ok(output.stdout)
    }
}
