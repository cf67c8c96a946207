//! Tells which kind of document a file holds, from its path.

use object_store::path::Path;
use refcat_catalog::paths::{self, Note};

/// The kind of the document at `path` in a catalog.
pub fn kind_in_catalog(path: &Path) -> Option<&'static str> {
    let text = path.as_ref();
    let is_leaf = text.strip_prefix("inventory/leaves/").is_some_and(|it| it.ends_with(".json"));
    let kinds = [
        ("catalog", text == "catalog.json"),
        ("current", *path == paths::current()),
        ("root", paths::seq_of(path).is_some()),
        ("leaf", is_leaf),
        ("manifest", paths::manifest_of(path).is_some()),
        ("journal", Note::Journal.edition_at(path).is_some()),
        ("pending", Note::Registration.edition_at(path).is_some()),
    ];
    kinds.into_iter().find_map(|(kind, is_it)| is_it.then_some(kind))
}

/// The kind of a sample in the spec's folder: by its place in a catalog that is kept there, or by
/// a folder that is named after the kind, or by its own name.
pub fn kind_of_sample<'a>(path: &str, kinds: &[&'a str]) -> Option<&'a str> {
    let parts: Vec<_> = path.split('/').collect();
    let (file, folders) = parts.split_last()?;
    if folders.first().is_none_or(|top| ["schemas", "traces"].contains(top)) {
        return None;
    }
    let known = |name: &str| kinds.iter().copied().find(|kind| *kind == name);
    let in_catalog =
        |from: usize| known(kind_in_catalog(&Path::parse(parts[from..].join("/")).ok()?)?);
    let by_name = || {
        let starts =
            |kind: &&str| file.strip_prefix(kind).is_some_and(|it| it.starts_with(['.', '-']));
        kinds.iter().copied().filter(starts).max_by_key(|kind| kind.len())
    };
    (1..parts.len())
        .find_map(in_catalog)
        .or_else(|| folders.iter().rev().find_map(|folder| known(folder)))
        .or_else(by_name)
}

/// Whether a sample is there to be refused.
pub fn is_counterexample(path: &str) -> bool {
    path.split(['/', '.', '-']).any(|word| word == "invalid")
}
