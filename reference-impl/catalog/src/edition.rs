//! A sealed edition's manifest and files: reading, checking and copying them.

use std::sync::Arc;

use bytes::Bytes;
use md5::Md5;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use sha2::Digest;
use stocktake_spec::document::{Document, Entry, Producer};
use stocktake_spec::manifest::{DATA_PATH, Digests, File, FileRoot, Manifest};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, ProductId, Sha256};

use crate::error::refusal;
use crate::objects::{PIECE_BYTES, write_failed};
use crate::{Created, Objects, ReadError, Result, paths};

pub(crate) fn producer() -> Producer {
    Producer { name: "refcat".into(), version: env!("CARGO_PKG_VERSION").into() }
}

/// One sealed edition, and the way to its files.
#[derive(Clone)]
pub struct Edition {
    io: Objects,
    name: EditionRef,
    manifest: Arc<Manifest>,
    bytes: Bytes,
    hash: Sha256,
}

impl Edition {
    /// Reads an edition by its manifest alone, whatever any Inventory says of it. That is how an
    /// edition sealed in one place is handed to an upload.
    pub async fn read(io: &Objects, name: &EditionRef) -> Result<Option<Self>, ReadError> {
        let stored = io.get(&paths::manifest(name)).await?;
        stored.map(|stored| Self::decode(io, name, stored.bytes)).transpose()
    }

    /// Reads the edition that `entry` records, and checks that it is the same one.
    pub async fn recorded(
        io: &Objects,
        product: &ProductId,
        entry: &Entry,
    ) -> Result<Self, ReadError> {
        let name = EditionRef::new(product, entry.edition_id);
        Self::decode(io, &name, Self::pinned_manifest(io, &name, entry.manifest_sha256).await?)
    }

    pub(crate) async fn pinned_manifest(
        io: &Objects,
        name: &EditionRef,
        hash: Sha256,
    ) -> Result<Bytes, ReadError> {
        let path = paths::manifest(name);
        match io.get(&path).await? {
            Some(stored) if Sha256::of(&stored.bytes) == hash => Ok(stored.bytes),
            Some(_) => {
                Err(ReadError::invalid(path, "it is not the one that the Inventory records"))
            }
            None => Err(ReadError::invalid(path, "it is missing")),
        }
    }

    pub(crate) fn decode(io: &Objects, name: &EditionRef, bytes: Bytes) -> Result<Self, ReadError> {
        let path = || paths::manifest(name);
        let manifest = Manifest::decode(&bytes).map_err(|e| ReadError::undecodable(&path(), e))?;
        if (&manifest.product_id, manifest.edition_id) != (&name.product, name.edition) {
            return Err(ReadError::invalid(path(), "it describes another edition"));
        }
        if manifest.data_path != DATA_PATH {
            return Err(ReadError::invalid(path(), "its data_path is not the product's pool"));
        }
        Ok(Self::new(io, manifest, bytes))
    }

    pub(crate) fn new(io: &Objects, manifest: Manifest, bytes: Bytes) -> Self {
        let name = EditionRef::new(&manifest.product_id, manifest.edition_id);
        Self { io: io.clone(), name, manifest: manifest.into(), hash: Sha256::of(&bytes), bytes }
    }

    /// Its id.
    pub fn id(&self) -> EditionId {
        self.name.edition
    }

    /// Its product and id.
    pub fn name(&self) -> &EditionRef {
        &self.name
    }

    /// Its manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The hash of its manifest's stored bytes.
    pub fn manifest_sha256(&self) -> Sha256 {
        self.hash
    }

    /// Where one of its files is, from the top of the catalog.
    pub fn path_of(&self, file: &File) -> Path {
        paths::file(&self.name, file)
    }

    /// The listed file with this root and path.
    pub fn file(&self, root: FileRoot, path: &str) -> Option<&File> {
        self.manifest.files.iter().find(|file| file.root == root && file.path.as_str() == path)
    }

    /// Reads a listed file a piece at a time. The pieces can be trusted only if this succeeds:
    /// it fails unless, together, they match the manifest.
    pub async fn stream(&self, file: &File, mut take: impl FnMut(Bytes)) -> Result<(), ReadError> {
        let (path, mut sha256) = (self.path_of(file), sha2::Sha256::new());
        let size = scan(&self.io, &path, |piece| {
            sha256.update(&piece);
            take(piece);
        });
        match size.await? {
            None => Err(ReadError::invalid(path, "it is missing")),
            Some(size) if size == file.size && sha256.finalize()[..] == file.digests.sha256.0 => {
                Ok(())
            }
            Some(_) => Err(ReadError::invalid(path, "it has changed since it was sealed")),
        }
    }

    /// Reads a whole listed file, and checks it against the manifest.
    pub async fn contents(&self, file: &File) -> Result<Vec<u8>, ReadError> {
        let mut contents = Vec::new();
        self.stream(file, |piece| contents.extend_from_slice(&piece)).await?;
        Ok(contents)
    }

    /// Checks every listed file against the manifest.
    pub async fn verify(&self) -> Result<(), ReadError> {
        let checks = self.manifest.files.iter().map(|file| self.stream(file, drop));
        self.io.few(checks).await.into_iter().collect()
    }

    /// The same edition as it would be in another store.
    pub(crate) fn at(&self, io: &Objects) -> Self {
        Self { io: io.clone(), ..self.clone() }
    }

    /// Copies a listed file to the same path in `target`, checking it on the way. A file that
    /// fails the check never appears there.
    pub(crate) async fn copy_file(&self, file: &File, target: &Objects) -> Result<(), Refusal> {
        let path = self.path_of(file);
        if file.size <= PIECE_BYTES {
            return match target.create(&path, self.contents(file).await?.into()).await? {
                Created::Ours(_) => Ok(()),
                Created::Theirs(_) => Err(self.name_taken(&path)),
            };
        }
        let mut upload =
            target.store().put_multipart(&path).await.map_err(|e| write_failed(&path, e))?;
        let copied = self.copy_pieces(file, &path, upload.as_mut()).await;
        if copied.is_err() {
            let _ = upload.abort().await;
        }
        copied
    }

    async fn copy_pieces(
        &self,
        file: &File,
        path: &Path,
        upload: &mut dyn MultipartUpload,
    ) -> Result<(), Refusal> {
        let (mut offset, mut sha256) = (0, sha2::Sha256::new());
        while offset < file.size {
            let Some((piece, _)) = self.io.piece(path, offset, Some(file.size)).await? else {
                break;
            };
            offset += piece.len() as u64;
            sha256.update(&piece);
            upload.put_part(piece.into()).await.map_err(|error| write_failed(path, error))?;
        }
        if sha256.finalize()[..] != file.digests.sha256.0 {
            return Err(ReadError::invalid(path, "it has changed since it was sealed").into());
        }
        upload.complete().await.map(drop).map_err(|error| write_failed(path, error))
    }

    pub(crate) async fn copy_manifest(&self, target: &Objects) -> Result<(), Refusal> {
        let path = paths::manifest(&self.name);
        match target.create(&path, self.bytes.clone()).await? {
            Created::Ours(_) => Ok(()),
            Created::Theirs(_) => Err(self.name_taken(&path)),
        }
    }

    pub(crate) fn name_taken(&self, path: &Path) -> Refusal {
        let message = format!(
            "{path} is there already with other contents, and was left as it is. Build the edition \
             again, so that it gets a new id and new file names."
        );
        refusal(Code::CheckFailed, &[self.id()], message)
    }
}

/// Hands a file to `take` in bounded pieces, and returns its size; `None` if it is absent.
async fn scan(
    io: &Objects,
    path: &Path,
    mut take: impl FnMut(Bytes),
) -> Result<Option<u64>, ReadError> {
    let (mut offset, mut size) = (0, None);
    while size.is_none_or(|size| offset < size) {
        let Some((piece, whole)) = io.piece(path, offset, size).await? else { return Ok(None) };
        (offset, size) = (offset + piece.len() as u64, Some(whole));
        take(piece);
    }
    Ok(size)
}

/// A stored file's size and digests.
pub(crate) async fn digest(io: &Objects, path: &Path) -> Result<(u64, Digests), ReadError> {
    let (mut sha256, mut md5, mut crc32c) = (sha2::Sha256::new(), Md5::new(), 0);
    let size = scan(io, path, |piece| {
        sha256.update(&piece);
        md5.update(&piece);
        crc32c = crc32c::crc32c_append(crc32c, &piece);
    });
    let size = size.await?.ok_or_else(|| ReadError::unreadable(path, "it has been deleted"))?;
    let digests = Digests {
        sha256: Sha256(sha256.finalize().into()),
        md5: format!("{:032x}", u128::from_be_bytes(md5.finalize().into())),
        crc32c: format!("{crc32c:08x}"),
    };
    Ok((size, digests))
}
