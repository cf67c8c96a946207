//! A folder's contents as a value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Everything under a folder, by relative path: a file's bytes, or `None` for a folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Tree(pub BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Tree {
    /// What `folder` holds now.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let (mut tree, mut unread) = (Self::default(), vec![PathBuf::new()]);
        while let Some(inner) = unread.pop() {
            for entry in fs::read_dir(folder.join(&inner))? {
                let entry = entry?;
                let (path, is_folder) =
                    (inner.join(entry.file_name()), entry.file_type()?.is_dir());
                unread.extend(is_folder.then(|| path.clone()));
                tree.0.insert(path, (!is_folder).then(|| fs::read(entry.path())).transpose()?);
            }
        }
        Ok(tree)
    }

    /// Makes `folder`, which holds `old`, hold this. Files that are to differ are made afresh, so
    /// no hard link joins them to another.
    pub fn replace(&self, old: &Self, folder: &Path) -> io::Result<()> {
        for (path, content) in old.apart_from(self).rev() {
            match content {
                Some(_) => fs::remove_file(folder.join(path))?,
                None => fs::remove_dir(folder.join(path))?,
            }
        }
        self.apart_from(old).try_for_each(|(path, content)| match content {
            Some(bytes) => fs::write(folder.join(path), bytes),
            None => fs::create_dir(folder.join(path)),
        })
    }

    fn apart_from<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl DoubleEndedIterator<Item = (&'a PathBuf, &'a Option<Vec<u8>>)> {
        self.0.iter().filter(|(path, content)| other.0.get(*path) != Some(content))
    }

    /// Each way in which this differs from `whole`, as a path and a phrase such as "is missing".
    /// What a missing folder held is left out.
    pub fn damage<'a>(&'a self, whole: &'a Self) -> Vec<(&'a Path, &'static str)> {
        let has_parent = |tree: &Self, path: &Path| {
            path.parent().is_none_or(|up| up.as_os_str().is_empty() || tree.0.contains_key(up))
        };
        let changed = whole.apart_from(self).filter(|(path, _)| has_parent(self, path));
        let changed = changed.map(|(path, was)| {
            let phrase = match (self.0.get(path), was) {
                (None, _) => "is missing",
                (Some(Some(now)), _) if now.is_empty() => "is empty",
                (Some(Some(now)), Some(was)) if was.starts_with(now) => "is cut short",
                _ => "has other contents",
            };
            (&**path, phrase)
        });
        let back = self.0.keys().filter(|p| !whole.0.contains_key(*p) && has_parent(whole, p));
        changed.chain(back.map(|path| (&**path, "is back"))).collect()
    }
}
