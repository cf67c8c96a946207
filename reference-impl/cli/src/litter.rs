//! The temporary files that interrupted writes leave in a folder. The store neither lists nor
//! deletes `name#N`, so they are handled here, on the file system itself.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use refcat_catalog::admin::Deletion;
use refcat_catalog::paths;
use refcat_stores::Location;
use stocktake_spec::{EditionId, ProductId};

use crate::output::Report;

/// A younger one may be a running writer's. If that were removed, a second writer could take the
/// same name, and the first would publish the second's unfinished bytes.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// The name that the temporary file `name` was to get: `target#1` or `.target.<pid>.<hex>.tmp`.
fn target_of(name: &str) -> Option<&str> {
    let is_all = |text: &str, radix| !text.is_empty() && text.chars().all(|c| c.is_digit(radix));
    if let Some((target, _)) = name.rsplit_once('#').filter(|(_, count)| is_all(count, 10)) {
        return Some(target);
    }
    let (rest, hex) = name.strip_prefix('.')?.strip_suffix(".tmp")?.rsplit_once('.')?;
    let (target, pid) = rest.rsplit_once('.')?;
    (is_all(hex, 16) && is_all(pid, 10)).then_some(target)
}

/// Temporary files that can go. There are none in cloud storage.
#[derive(Default)]
pub struct Litter {
    /// Each by its path in the catalog and on disk.
    files: Vec<(String, PathBuf)>,
    errors: Vec<String>,
}

impl Litter {
    /// Those anywhere in the catalog that no writer can still be using.
    pub fn abandoned(location: &Location) -> Self {
        Self::find(location, "", &|_| false)
    }

    /// Those that may hold bytes of expunged editions, whatever their age.
    pub fn of_expunged(
        location: &Location,
        product: &ProductId,
        editions: &[EditionId],
        deleted: &[Deletion],
    ) -> Self {
        let deleted: HashSet<_> = deleted.iter().map(|deletion| &*deletion.path).collect();
        let ids: Vec<_> = editions.iter().map(ToString::to_string).collect();
        let is_doomed = |target: &str| {
            deleted.contains(target)
                || target.split('/').any(|part| ids.iter().any(|id| id == part))
        };
        Self::find(location, &format!("{}/", paths::product(product)), &is_doomed)
    }

    fn find(location: &Location, within: &str, is_doomed: &dyn Fn(&str) -> bool) -> Self {
        let mut litter = Self::default();
        let Some(top) = location.folder() else { return litter };
        let mut folders = vec![within.to_owned()];
        while let Some(folder) = folders.pop() {
            match litter.look_in(top, &folder, is_doomed, &mut folders) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    litter.errors.push(format!("cannot look through {folder}: {error}"));
                }
                _ => {}
            }
        }
        litter.files.sort();
        litter
    }

    /// Links are not followed, so nothing outside the catalog is reached.
    fn look_in(
        &mut self,
        top: &Path,
        folder: &str,
        is_doomed: &dyn Fn(&str) -> bool,
        folders: &mut Vec<String>,
    ) -> std::io::Result<()> {
        for entry in top.join(folder).read_dir()? {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            if entry.file_type()?.is_dir() {
                folders.push(format!("{folder}{name}/"));
            } else if let Some(target) = target_of(&name) {
                let written = entry.metadata().and_then(|metadata| metadata.modified());
                let age = written.ok().and_then(|time| time.elapsed().ok());
                if age >= Some(ABANDONED_AFTER) || is_doomed(&format!("{folder}{target}")) {
                    self.files.push((format!("{folder}{name}"), entry.path()));
                }
            }
        }
        Ok(())
    }

    /// Adds them to `report`, having removed them if `apply` is set.
    pub fn settle(mut self, mut report: Report, apply: bool) -> Report {
        let mut gone = Vec::new();
        for (name, path) in self.files {
            match apply.then(|| std::fs::remove_file(path)) {
                Some(Err(error)) if error.kind() != std::io::ErrorKind::NotFound => {
                    self.errors.push(format!("cannot remove {name}: {error}"));
                }
                _ => {
                    report = report.line(format!("delete  {name} (temporary)"));
                    gone.push(name);
                }
            }
        }
        let report = report.field("temporary_files", gone).field("temporary_errors", &self.errors);
        self.errors.iter().fold(report.refused_if(!self.errors.is_empty()), Report::line)
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }
}
