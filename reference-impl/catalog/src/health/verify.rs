//! Checking every manifest and file that a version names.

use std::collections::{BTreeMap, HashMap};

use futures::future::BoxFuture;
use object_store::path::Path;
use serde::Serialize;
use stocktake_spec::document::State;
use stocktake_spec::manifest::File;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
use stocktake_spec::{Sha256, Version};

use super::Fault;
use super::chain::examine;
use crate::edition::digest;
use crate::log::Snapshot;
use crate::{Edition, Objects, Progress, ReadError, Result, Storage};

/// Files up to this size are read as many at a time as documents are.
const SMALL_BYTES_MAX: u64 = 1 << 20;
/// How often a check starts again because a prune may have deleted files from under it.
const ATTEMPTS: u32 = 3;

/// The hashing of one file, which can run on any thread.
pub type FileCheck = BoxFuture<'static, Result<(), ReadError>>;

/// What the check of one version found.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Verification {
    /// `None` if no head could be read.
    pub seq: Option<u64>,
    pub editions: usize,
    /// A file that several editions list counts once.
    pub files: usize,
    pub bytes: u64,
    pub faults: Vec<Fault>,
}

/// The result of a search, from the newest version down, for one with nothing missing.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Consistent {
    /// The newest version whose every manifest and file is whole.
    pub newest_consistent: Option<u64>,
    /// The newest version whose entries can be read, whatever has become of its files.
    pub newest_readable: Option<u64>,
    /// The later versions, newest first, each with its first fault.
    pub passed_over: Vec<(u64, Fault)>,
}

/// A file as a manifest states it: path, size and the three digests.
type Stated = (Path, u64, Sha256, String, String);

fn stated(edition: &Edition, file: &File) -> Stated {
    let (md5, crc32c) = (file.digests.md5.to_lowercase(), file.digests.crc32c.to_lowercase());
    (edition.path_of(file), file.size, file.digests.sha256, md5, crc32c)
}

fn check_size(path: &Path, found: Option<u64>, size: u64) -> Result<(), ReadError> {
    match found {
        None => Err(ReadError::invalid(path, "it is missing")),
        Some(found) if found == size => Ok(()),
        Some(found) => Err(ReadError::invalid(path, format!("it has {found} bytes, not {size}"))),
    }
}

async fn check_digests(io: Objects, stated: Stated) -> Result<(), ReadError> {
    let (path, size, sha256, md5, crc32c) = stated;
    let (found, digests) = match digest(&io, &path).await {
        Err(_) if !io.exists(&path).await? => return check_size(&path, None, size),
        read => read?,
    };
    check_size(&path, Some(found), size)?;
    if digests.sha256 != sha256 {
        Err(ReadError::invalid(path, "it has changed since it was sealed"))
    } else if (digests.md5, digests.crc32c) != (md5, crc32c) {
        Err(ReadError::invalid(path, "its manifest states another MD5 or CRC32C"))
    } else {
        Ok(())
    }
}

/// Checks versions against storage, reading no manifest or file twice.
pub struct Verifier<'a> {
    storage: &'a Storage,
    progress: &'a dyn Progress,
    spawn: fn(FileCheck) -> FileCheck,
    /// If there is a listing, files are compared with it and not read.
    pub(super) sizes: Option<HashMap<Path, u64>>,
    editions: HashMap<(EditionRef, Sha256), Result<Edition, ReadError>>,
    files: HashMap<Stated, Result<(), ReadError>>,
}

impl<'a> Verifier<'a> {
    /// `progress` hears of bytes.
    pub fn new(storage: &'a Storage, progress: &'a dyn Progress) -> Self {
        let (editions, files) = (HashMap::new(), HashMap::new());
        Self { storage, progress, spawn: |check| check, sizes: None, editions, files }
    }

    /// Hands each file's check to `spawn`, so that a runtime can hash on all of its threads.
    pub fn spawning(self, spawn: fn(FileCheck) -> FileCheck) -> Self {
        Self { spawn, ..self }
    }

    /// Checks the newest version: every leaf, every manifest and every digest of every file.
    pub async fn head(&mut self) -> Result<Verification> {
        self.storage.check_marker().await?;
        let mut found = Verification::default();
        for _ in 0..ATTEMPTS {
            let examined = match examine(self.storage).await {
                Ok(examined) => examined,
                Err(error) => {
                    let faults = vec![Fault::new(error, true)];
                    return Ok(Verification { faults, ..Verification::default() });
                }
            };
            if found.seq == Some(examined.head.version().seq) {
                break;
            }
            found = self.version(examined.head.version()).await;
            found.faults.splice(..0, examined.faults);
            if found.faults.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// Finds the version to restore or correct from. This works on a catalog that does not open.
    pub async fn newest_consistent(&mut self) -> Result<Consistent> {
        let (io, log) = (self.storage.objects(), self.storage.log());
        let marker = &self.storage.open_marker().await?.marker;
        let mut stored = log.stored_since(io, marker.first_seq - 1).await?;
        // An unfinished restore is run again from the versions that it was leaving behind.
        if let Some(before) = marker.previous_first_seq.filter(|_| stored.is_empty()) {
            stored = log.stored_since(io, before.saturating_sub(1)).await?;
        }
        let (mut found, mut near) = (Consistent::default(), Snapshot::default());
        for seq in stored.into_iter().rev() {
            let faults = match log.version(io, seq, Some(&near)).await {
                Ok(None) => continue,
                Ok(Some(snapshot)) => {
                    near = snapshot;
                    found.newest_readable.get_or_insert(seq);
                    self.version(&near.version).await.faults
                }
                Err(error) => vec![Fault::new(error, true)],
            };
            // A version that may be whole must not be passed over for an older one.
            let fault = faults.into_iter().min_by_key(|fault| fault.code == Code::Unavailable);
            let Some(fault) = fault else {
                found.newest_consistent = Some(seq);
                break;
            };
            let is_unknown = fault.code == Code::Unavailable;
            found.passed_over.push((seq, fault));
            if is_unknown {
                break;
            }
        }
        Ok(found)
    }

    pub(super) async fn version(&mut self, version: &Version) -> Verification {
        let io = self.storage.objects();
        let keyed: Vec<_> = (version.all_entries())
            .map(|(id, e)| ((EditionRef::new(id, e.edition_id), e.manifest_sha256), e))
            .collect();
        let unread: Vec<_> = keyed.iter().filter(|(k, _)| !self.editions.contains_key(k)).collect();
        let reads = unread.iter().map(|(key, entry)| Edition::recorded(io, &key.0.product, entry));
        let reads = io.all(reads).await;
        self.editions.extend(unread.into_iter().map(|(key, _)| key.clone()).zip(reads));

        let (mut faults, mut files) = (Vec::new(), BTreeMap::<Stated, bool>::new());
        for (key, entry) in &keyed {
            // A withdrawn edition may be one that was cancelled before anyone saw it.
            let is_public = matches!(entry.state, State::Live | State::Superseded);
            match &self.editions[key] {
                Ok(edition) => edition.manifest().files.iter().for_each(|file| {
                    *files.entry(stated(edition, file)).or_default() |= is_public;
                }),
                Err(error) => faults.push(Fault::new(error.clone(), is_public)),
            }
        }
        self.check_files(files.keys().filter(|f| !self.files.contains_key(*f)).collect()).await;
        faults.extend(files.iter().filter_map(|(file, is_public)| {
            Some(Fault::new(self.files[file].clone().err()?, *is_public))
        }));
        let bytes = files.keys().fold(0, |sum: u64, file| sum.saturating_add(file.1));
        let (seq, editions, files) = (Some(version.seq), keyed.len(), files.len());
        Verification { seq, editions, files, bytes, faults }
    }

    async fn check_files(&mut self, files: Vec<&Stated>) {
        if let Some(sizes) = &self.sizes {
            let compare = |file: &Stated| check_size(&file.0, sizes.get(&file.0).copied(), file.1);
            self.files.extend(files.into_iter().map(|file| (file.clone(), compare(file))));
            return;
        }
        let (io, progress, spawn) = (self.storage.objects(), self.progress, self.spawn);
        files.iter().for_each(|file| progress.expect(file.1));
        let check = async |file: &Stated| {
            let checked = spawn(Box::pin(check_digests(io.clone(), file.clone()))).await;
            progress.advance(file.1);
            (file.clone(), checked)
        };
        let (small, large): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.1 <= SMALL_BYTES_MAX);
        self.files.extend(io.all(small.into_iter().map(&check)).await);
        self.files.extend(io.some(large.into_iter().map(&check)).await);
    }
}
