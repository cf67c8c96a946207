//! A WorkingCopy's places on disk, and the engine that writes there.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use refcat_catalog::Host;
use refcat_catalog::paths::Note;
use stocktake_spec::EditionId;
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::outcome::Code;

use crate::contents::Contents;
use crate::error::{About, bad_request};
use crate::sql::Engine;
use crate::{Error, Result, disk};

/// The folder, within an edition's part of the pool, that holds its Parquet files.
const TABLES: &str = "tables";

/// Whether a path in the pool is one of some edition's Parquet files.
pub fn is_table_file(path: &str) -> bool {
    matches!(path.split('/').collect::<Vec<_>>()[..], [_, TABLES, name] if name.ends_with(".parquet"))
}

/// Keeps other processes from changing or sealing the WorkingCopy. The system releases it when
/// the process ends, however it ends.
pub struct Lock {
    /// Named as a temporary file is, which a seal never lists.
    path: PathBuf,
    _file: File,
}

impl Lock {
    fn take(folder: &Path) -> Result<Self> {
        let path = folder.join(".lock.tmp");
        let file = File::create(&path).about("write", &path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self { path, _file: file }),
            Err(TryLockError::Error(cause)) => Err(cause).about("lock", &path),
            Err(TryLockError::WouldBlock) => Err(Error::refused(
                Code::WorkingCopyExists,
                "another load, query or seal is using this WorkingCopy. Wait for it to end.",
            )),
        }
    }
}

impl Drop for Lock {
    /// Until the seal, the file stays, or two processes could each lock a file of that name.
    fn drop(&mut self) {
        if self.path.with_file_name(refcat_catalog::paths::MANIFEST).exists() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub struct Workshop {
    pub engine: Engine,
    pub edition: EditionId,
    pub host: Arc<dyn Host>,
    /// The edition's own folder.
    pub folder: PathBuf,
    /// The product's `data/`.
    pub pool: PathBuf,
    /// Inside the catalog, so that embargoed data never lies outside it.
    pub scratch: PathBuf,
}

impl Workshop {
    pub fn open(copy: &refcat_catalog::WorkingCopy, catalog: &Path) -> Result<(Self, Lock)> {
        let catalog = std::path::absolute(catalog).about("use", catalog)?;
        if !catalog.join(Note::Working.of(copy.name()).as_ref()).exists() {
            let catalog = catalog.display();
            return Err(bad_request(format!("the WorkingCopy is not in the folder {catalog}.")));
        }
        // DuckDB takes what follows it in a database's path for options.
        if catalog.to_string_lossy().contains('?') {
            return Err(bad_request(
                "DuckDB cannot write in a folder with ? in its path. Rename it.",
            ));
        }
        let folder = catalog.join(copy.folder(FileRoot::Edition).as_ref());
        disk::make_folder(&folder)?;
        let lock = Lock::take(&folder)?;
        let (pool, scratch) = (folder.with_file_name("data"), folder.join(".scratch"));
        let (engine, host) =
            (Engine::open(&scratch.join("spill"))?, copy.storage().objects().host());
        let edition = copy.name().edition;
        Ok((Self { engine, edition, host: host.clone(), folder, pool, scratch }, lock))
    }

    pub fn uuid(&self) -> String {
        EditionId::new(self.host.now(), self.host.random()).to_string()
    }

    /// A new name for a file that lasts until the next [`Self::tidy`].
    pub fn scratch_file(&self) -> PathBuf {
        // If this fails, so does writing the file, and that says why.
        let _ = fs::create_dir_all(&self.scratch);
        self.scratch.join(format!(".{:032x}.tmp", self.host.random()))
    }

    /// A new name for a Parquet file, from the pool.
    pub fn new_pool_path(&self) -> String {
        format!("{}/{TABLES}/{:032x}.parquet", self.edition, self.host.random())
    }

    /// Writes a file of the edition under another name, then moves it into place.
    pub fn install(&self, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.scratch_file();
        write(&draft)?;
        disk::install(&draft, &self.folder.join(name))
    }

    pub fn install_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.install(name, |draft| fs::write(draft, bytes).about("write", draft))
    }

    /// Removes the scratch files, and the edition's Parquet files that `contents` does not use.
    pub fn tidy(&self, contents: &Contents) -> Result<()> {
        let own = self.pool.join(self.edition.to_string()).join(TABLES);
        if own.is_dir() {
            let used: std::collections::HashSet<_> =
                contents.files().map(|f| self.pool.join(&f.path)).collect();
            for entry in fs::read_dir(&own).about("list", &own)? {
                let path = entry.about("list", &own)?.path();
                if path.extension().is_some_and(|end| end == "parquet") && !used.contains(&path) {
                    disk::remove(&path)?;
                }
            }
        }
        disk::remove(&self.scratch)
    }
}
