//! Where the table's files are, and what their names say.

use std::collections::BTreeMap;

use object_store::ObjectMeta;
use object_store::path::Path;
use refcat_catalog::{Objects, ReadError, paths};
use stocktake_spec::Sha256;

pub const MARKER: &str = "delta-catalog.json";
const LOG: &str = "inventory/_delta_log";

pub fn commit_name(version: u64) -> String {
    format!("{version:020}.json")
}

pub fn checkpoint_name(version: u64) -> String {
    format!("{version:020}.checkpoint.parquet")
}

pub fn commit(version: u64) -> Path {
    format!("{LOG}/{}", commit_name(version)).into()
}

pub fn checkpoint(version: u64) -> Path {
    format!("{LOG}/{}", checkpoint_name(version)).into()
}

pub fn last_checkpoint() -> Path {
    format!("{LOG}/_last_checkpoint").into()
}

/// The file that an action names. No name can lead out of the table's folder.
pub fn data(name: &str) -> Result<Path, ReadError> {
    Path::from_url_path(format!("{}/{name}", paths::inventory()))
        .map_err(|_| ReadError::invalid(LOG, format!("it names {name:?}, outside the table")))
}

/// A data file is named by the only commit that may add it, and by its bytes.
pub fn data_name(version: u64, bytes: &[u8]) -> String {
    format!("part-{version:020}-{}.parquet", &Sha256::of(bytes).to_string()[..32])
}

/// The commit that a data file was written for, unless another tool named it.
pub fn written_for(name: &str) -> Option<u64> {
    let (version, hash) = name.strip_prefix("part-")?.strip_suffix(".parquet")?.split_once('-')?;
    version_in(version).filter(|_| hash.len() == 32)
}

fn version_in(digits: &str) -> Option<u64> {
    let is_plain = digits.len() == 20 && digits.bytes().all(|digit| digit.is_ascii_digit());
    digits.parse::<i64>().ok().filter(|_| is_plain).map(i64::unsigned_abs)
}

/// The version that a file of the log belongs to, and the rest of its name.
fn in_log(path: &Path) -> Option<(u64, &str)> {
    let name = path.as_ref().strip_prefix(LOG)?.strip_prefix('/')?;
    let (digits, rest) = name.split_once('.').filter(|_| !paths::is_litter(name))?;
    Some((version_in(digits)?, rest))
}

fn is_data(path: &Path) -> bool {
    path.extension() == Some("parquet")
        && !path.parts().any(|part| part.as_ref().starts_with(['_', '.']))
}

/// Every Parquet file in the table's folder, whether or not a version uses it.
pub async fn data_files(io: &Objects) -> Result<Vec<Path>, ReadError> {
    let listed = io.list(&paths::inventory()).await?;
    Ok(listed.into_iter().map(|object| object.location).filter(is_data).collect())
}

/// The files of the commits below `end`: data, the log before the last commit, that commit, and
/// what describes it.
pub async fn in_copying_order(io: &Objects, end: u64) -> Result<Vec<Vec<ObjectMeta>>, ReadError> {
    let mut rounds = vec![Vec::new(); 4];
    for object in io.list(&paths::inventory()).await? {
        let written_for = object.location.filename().and_then(written_for);
        let round = match in_log(&object.location) {
            None if is_data(&object.location) && written_for.is_none_or(|n| n < end) => 0,
            Some((number, _)) if number + 1 < end => 1,
            Some((number, "json")) if number < end => 2,
            Some((number, _)) if number < end => 3,
            _ => continue,
        };
        rounds[round].push(object);
    }
    Ok(rounds)
}

/// What a listing of the log showed. It may have missed whatever was written meanwhile.
#[derive(Default, PartialEq)]
pub struct Listing {
    /// In ascending order.
    pub commits: Vec<u64>,
    /// The files of each checkpoint.
    pub checkpoints: BTreeMap<u64, Vec<Path>>,
    /// Every file but the commits that belongs to a version: checkpoints, checksums and so on.
    pub others: Vec<(u64, Path)>,
    pub has_hint: bool,
}

impl Listing {
    pub async fn read(io: &Objects) -> Result<Self, ReadError> {
        let mut listing = Self::default();
        for object in io.list(&LOG.into()).await? {
            listing.has_hint |= object.location.filename() == Some("_last_checkpoint");
            let Some((version, rest)) = in_log(&object.location) else { continue };
            if rest == "json" {
                listing.commits.push(version);
                continue;
            }
            if rest.starts_with("checkpoint.") && rest.ends_with(".parquet") {
                let parts = listing.checkpoints.entry(version).or_default();
                // The one-file form sorts after the many-part form, and makes it needless.
                if rest == "checkpoint.parquet" {
                    parts.clear();
                }
                parts.push(object.location.clone());
            }
            listing.others.push((version, object.location));
        }
        Ok(listing)
    }

    /// One more than the highest commit.
    pub fn end(&self) -> u64 {
        self.commits.last().map_or(0, |last| last + 1)
    }
}
