//! Getting an edition's files to where DuckDB can read them, and knowing that they are its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use refcat_catalog::{Edition, ReadError};
use stocktake_spec::manifest::{self, FileRoot};

use crate::Result;
use crate::error::About;

type Stamp = Option<(u64, SystemTime)>;

fn stamp(path: &Path) -> Stamp {
    let found = path.metadata().ok()?;
    Some((found.len(), found.modified().ok()?))
}

pub struct Files {
    /// `None` for a WorkingCopy, whose files nothing has hashed yet.
    edition: Option<Edition>,
    /// Where the edition's own files are.
    pub folder: PathBuf,
    pub pool: PathBuf,
    is_copy: bool,
    /// How each checked file looked before it was hashed.
    stamps: Vec<(PathBuf, Stamp)>,
}

impl Files {
    pub fn unsealed(folder: &Path, pool: &Path) -> Self {
        let (folder, pool) = (folder.into(), pool.into());
        Self { edition: None, folder, pool, is_copy: false, stamps: Vec::new() }
    }

    /// The files where they lie in `catalog`. All of them are checked now.
    pub async fn in_place(edition: Edition, catalog: &Path) -> Result<Self> {
        let catalog = std::path::absolute(catalog).about("use", catalog)?;
        let folder = catalog
            .join(refcat_catalog::paths::own_folder(edition.name(), FileRoot::Edition).as_ref());
        let mut files = Self::unsealed(&folder, &folder.with_file_name("data"));
        let paths = edition.manifest().files.iter().map(|file| files.path_of(file));
        files.stamps = paths.map(|path| (path.clone(), stamp(&path))).collect();
        edition.verify().await?;
        Ok(Self { edition: Some(edition), ..files })
    }

    /// Copies under `home`, each made and checked when it is first needed.
    pub fn copied(edition: Edition, home: &Path) -> Self {
        let files = Self::unsealed(&home.join("edition"), &home.join("data"));
        Self { edition: Some(edition), is_copy: true, ..files }
    }

    fn path_of(&self, file: &manifest::File) -> PathBuf {
        let root = if file.root == FileRoot::Data { &self.pool } else { &self.folder };
        root.join(file.path.as_str())
    }

    pub fn edition(&self) -> Option<&Edition> {
        self.edition.as_ref()
    }

    /// A file that the manifest lists, on local disk. `None` if it lists no such file.
    pub async fn get(&self, root: FileRoot, name: &str) -> Result<Option<PathBuf>> {
        let Some(edition) = &self.edition else {
            let path = if root == FileRoot::Data { &self.pool } else { &self.folder }.join(name);
            return Ok(path.exists().then_some(path));
        };
        let Some(file) = edition.file(root, name) else { return Ok(None) };
        let path = self.path_of(file);
        if self.is_copy && !path.exists() {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder).about("create", folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder).about("write in", folder)?;
            let mut written = Ok(());
            let mut write = |piece: &[u8]| draft.write_all(piece);
            edition
                .stream(file, |piece| {
                    if written.is_ok() {
                        written = write(&piece)
                    }
                })
                .await?;
            written.about("write", &path)?;
            draft.persist(&path).about("write", &path)?;
        }
        Ok(Some(path))
    }

    /// The bytes of one of the edition's own files.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(path) = self.get(FileRoot::Edition, name).await? else { return Ok(None) };
        let bytes = fs::read(&path);
        self.check_unchanged()?;
        bytes.map(Some).about("read", &path)
    }

    /// Fails if a file has been replaced, touched or removed since it was checked.
    pub fn check_unchanged(&self) -> Result<()> {
        match self.stamps.iter().find(|(path, then)| stamp(path) != *then) {
            None => Ok(()),
            Some((path, _)) => {
                let detail = "it has been changed or removed since the edition was opened";
                Err(ReadError::unreadable(path.display(), detail).into())
            }
        }
    }
}
