//! Moving finished files into place so that they survive a power cut.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use crate::Result;
use crate::error::About;

fn sync_folder(folder: &Path) -> Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    File::open(folder).and_then(|folder| folder.sync_all()).about("sync", folder)
}

/// Makes `folder` and any missing parents.
pub fn make_folder(folder: &Path) -> Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    make_folder(parent)?;
    fs::create_dir_all(folder).about("create", folder)?;
    sync_folder(parent)
}

/// Renames `finished` to `target`, which holds either its old bytes or all of the new ones.
pub fn install(finished: &Path, target: &Path) -> Result<()> {
    let file = File::options().write(true).open(finished);
    file.and_then(|file| file.sync_all()).about("sync", finished)?;
    let folder = target.parent().unwrap_or(target);
    make_folder(folder)?;
    fs::rename(finished, target).about("write", target)?;
    sync_folder(folder)
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.about("remove", path),
    }
}
