//! What an edition's manifest must say, given what the edition was built from.

use md5::{Digest, Md5};
use stocktake_spec::manifest::{Digests, File, FileRoot, Tier};
use stocktake_spec::operation::{Contents, TextFile};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Sha256};

use super::Checked;
use super::history::{History, Known};

/// Whether the layout forbids a WorkingCopy to hold `file`.
pub fn is_reserved(file: &TextFile) -> bool {
    is_litter(&file.path) || (file.root, &*file.path) == (FileRoot::Edition, "manifest.json")
}

pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let without_count = name.trim_end_matches(|c: char| c.is_ascii_digit());
    [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
        || name.strip_prefix('.').is_some_and(|rest| rest.ends_with(".tmp"))
        || (without_count != name && without_count.ends_with('#'))
}

/// The files that `edition` adds, each under the path that its manifest lists.
pub fn own_files(edition: EditionId, contents: &Contents) -> Vec<TextFile> {
    let mut own = contents.files.clone();
    for file in own.iter_mut().filter(|file| file.root == FileRoot::Data) {
        file.path = format!("{edition}/{}", file.path);
    }
    own
}

fn listing(file: &TextFile) -> Option<File> {
    let bytes = file.text.as_bytes();
    let digests = Digests {
        sha256: Sha256::of(bytes),
        md5: format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into())),
        crc32c: format!("{:08x}", crc32c::crc32c(bytes)),
    };
    let (path, size, root) = (file.path.parse().ok()?, bytes.len() as u64, file.root);
    Some(File { path, size, digests, root, tier: Tier::Required, carried_from: None })
}

impl History {
    /// What a manifest lists, if it adds `own` and inherits from `parent`.
    pub fn files_listed(&self, own: &[TextFile], parent: Option<EditionId>) -> Vec<File> {
        let manifest = parent.and_then(|id| self.known(id)?.manifest.as_ref());
        let pool = manifest.iter().flat_map(|m| &m.files).filter(|f| f.root == FileRoot::Data);
        let inherited =
            pool.map(|file| File { carried_from: file.carried_from.or(parent), ..file.clone() });
        let mut files: Vec<_> = inherited.chain(own.iter().filter_map(listing)).collect();
        files.sort_by(|one, other| (one.root, &one.path).cmp(&(other.root, &other.path)));
        files
    }

    /// Checks the manifest that a seal wrote, once the edition is recorded.
    pub(super) fn check_sealed(&self, known: &Known) -> Checked {
        let Known { is_complete: true, sent: None, contents: Some(contents), .. } = known else {
            return Ok(());
        };
        let (Some(manifest), edition) = (&known.manifest, known.name.edition) else {
            return Ok(());
        };
        let traits = &manifest.extensions.statcat;
        ensure!(
            (&manifest.product_id, manifest.edition_id, manifest.previous)
                == (&known.name.product, edition, known.previous)
                && (&manifest.schema_version, &manifest.artefacts)
                    == (&contents.schema_version, &contents.artefacts)
                && (traits.kind, traits.lifecycle, &traits.correction)
                    == (contents.kind, contents.lifecycle, &contents.correction),
            Rule::StableIdentity,
            "the manifest of {edition} describes it as it was begun",
            "it says something else"
        );
        let parent = known.previous.filter(|_| contents.inherit);
        let (due, rule) =
            (self.files_listed(&own_files(edition, contents), parent), Rule::BytesPresent);
        let is_in = |files: &[File], file: &File| files.iter().any(|other| other.path == file.path);
        if let Some(File { path, .. }) = due.iter().find(|file| !is_in(&manifest.files, file)) {
            fail!(rule, "the manifest of {edition} lists {path}", "it does not");
        }
        if let Some(File { path, .. }) = manifest.files.iter().find(|file| !is_in(&due, file)) {
            fail!(rule, "the manifest of {edition} lists only its files", "it lists {path}");
        }
        // The producer chooses each tier.
        let differs =
            |(due, found): &(&File, &File)| File { tier: found.tier, ..(*due).clone() } != **found;
        if let Some((File { path, .. }, _)) = due.iter().zip(&manifest.files).find(differs) {
            fail!(
                rule,
                "the manifest of {edition} has {path} in order, with its size, digests and origin",
                "one of those is wrong"
            );
        }
        Ok(())
    }
}
