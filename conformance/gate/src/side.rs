//! The spec's files on one side of the comparison.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::git::Repository;
use crate::{Error, Position, Result};

pub struct Side {
    /// Paths are relative to the spec's folder. Only the base holds samples and traces.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The top of the working tree.
    pub top: PathBuf,
    prefix: String,
    is_base: bool,
}

pub const RULES: &str = "rules.md";

fn is_read(path: &str) -> bool {
    let is_hidden = path.split('/').any(|part| part.starts_with('.'));
    !is_hidden && (path.ends_with(".json") || path.ends_with("/CURRENT") || path == RULES)
}

/// Bytes as text, without a byte-order mark.
pub fn text_of(bytes: &[u8]) -> std::result::Result<&str, &'static str> {
    let text = std::str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}'))
}

impl Side {
    /// The base, the working tree and the base's commit id.
    pub fn both(spec: &Path, base: &str) -> Result<(Self, Self, String)> {
        let repository = Repository::around(spec)?;
        let commit = repository.commit(base)?;
        let side = |files, is_base| Self {
            files,
            top: repository.top.clone(),
            prefix: repository.prefix.clone(),
            is_base,
        };
        let base = side(repository.files(&commit, is_read)?.into_iter().collect(), true);
        let mut new = side(BTreeMap::new(), false);
        new.load(spec, "")?;
        Ok((base, new, commit))
    }

    fn load(&mut self, folder: &Path, within: &str) -> Result<()> {
        let unreadable =
            |path: &Path, error| Error(format!("cannot read {}: {error}", path.display()));
        for entry in folder.read_dir().map_err(|error| unreadable(folder, error))? {
            let path = entry.map_err(|error| unreadable(folder, error))?.path();
            let name = format!("{within}{}", path.file_name().unwrap_or_default().display());
            if path.is_dir() {
                if name == "schemas" || (!within.is_empty() && !path.is_symlink()) {
                    self.load(&path, &format!("{name}/"))?;
                }
            } else if is_read(&name) {
                let contents = std::fs::read(&path).map_err(|error| unreadable(&path, error))?;
                self.files.insert(name, contents);
            }
        }
        Ok(())
    }

    /// Each kind of document with the path of its schema.
    pub fn schemas(&self) -> Result<BTreeMap<&str, &str>> {
        let has_folder = self.files.keys().any(|path| path.starts_with("schemas/"));
        let mut schemas = BTreeMap::new();
        for path in self.files.keys() {
            let kind = match path.strip_prefix("schemas/") {
                Some(name) => name.strip_suffix(".schema.json").or(name.strip_suffix(".json")),
                None if has_folder || path.contains('/') => None,
                None => path.strip_suffix(".schema.json"),
            };
            if let Some(twin) = kind.and_then(|kind| schemas.insert(kind, path.as_str())) {
                return Err(self.unusable(path, format!("{twin} is for the same kind; remove one")));
            }
        }
        Ok(schemas)
    }

    /// A path as it is from the top of the repository.
    pub fn full(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    pub fn unusable(&self, path: &str, why: impl std::fmt::Display) -> Error {
        let side = if self.is_base { " at the base" } else { "" };
        Error(format!("cannot use {}{side}: {why}", self.full(path)))
    }

    pub fn text(&self, path: &str) -> Result<Option<&str>> {
        let text = self.files.get(path).map(|bytes| text_of(bytes)).transpose();
        text.map_err(|why| self.unusable(path, format!("{why}; save it as UTF-8")))
    }

    pub fn json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let parsed = self.text(path)?.map(serde_json::from_str).transpose();
        parsed.map_err(|error| match error.is_data() {
            true => self.unusable(path, error),
            false => self.unusable(path, format!("it is not JSON: {error}")),
        })
    }

    /// Where the value at `pointer` starts, or else the nearest value around it that exists.
    pub fn position(&self, path: &str, pointer: &str) -> Position {
        let text = self.text(path).ok().flatten().unwrap_or_default();
        let mut value = text.trim_start();
        for part in pointer.split('/').skip(1) {
            let name = crate::pointer::unescaped(part);
            let member = || serde_json::from_str::<HashMap<String, _>>(value).ok()?.remove(&name);
            let item = || {
                let items = serde_json::from_str::<Vec<&RawValue>>(value).ok()?;
                items.get(part.parse::<usize>().ok()?).copied()
            };
            let Some(inner) = member().or_else(item) else { break };
            value = inner.get();
        }
        self.position_of(path, value)
    }

    /// Where `part` starts, which is a slice of the file's text.
    pub fn position_of(&self, path: &str, part: &str) -> Position {
        let text = self.text(path).ok().flatten().unwrap_or_default();
        let before = (part.as_ptr().addr().checked_sub(text.as_ptr().addr()))
            .and_then(|offset| text.get(..offset));
        Position {
            file: self.full(path),
            line: before.unwrap_or_default().matches('\n').count() + 1,
        }
    }
}
