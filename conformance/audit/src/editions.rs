//! Checks that every edition of the newest version has its manifest and its files.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use stocktake_spec::document::{Entry, Leaf};
use stocktake_spec::manifest::{File, FileRoot, Manifest};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, ProductId, Sha256, Version};

use crate::report::Site;
use crate::{Audit, Counts, Progress, Settings, documents};

/// A file that is missing or altered.
pub(crate) struct Damage {
    pub of: EditionRef,
    pub file: String,
    pub message: String,
}

pub(crate) fn manifest_path(product: &ProductId, edition: EditionId) -> String {
    format!("products/{product}/{edition}/manifest.json")
}

struct Check<'a> {
    audit: &'a Audit<'a>,
    seq: Option<u64>,
    sizes_only: bool,
    files: AtomicU64,
    bytes_hashed: AtomicU64,
}

pub(crate) fn check(
    audit: &Audit,
    version: &Version,
    settings: &Settings,
    checked: &mut Counts,
    progress: &(dyn Fn(Progress) + Sync),
) -> Vec<Damage> {
    let (files, bytes_hashed, done): (_, _, AtomicU64) = Default::default();
    let (seq, sizes_only) = (Some(version.seq), settings.sizes_only);
    let check = Check { audit, seq, sizes_only, files, bytes_hashed };
    let total = version.products.len() as u64;
    let product = |(_, leaf): (_, &std::sync::Arc<Leaf>)| {
        let damage = check.product(leaf);
        progress(Progress::Products { done: done.fetch_add(1, Relaxed) + 1, total });
        damage
    };
    let damage = version.products.par_iter().flat_map_iter(product).collect();
    (checked.products, checked.editions) = (total, version.all_entries().count() as u64);
    checked.files = check.files.into_inner();
    checked.bytes_hashed = check.bytes_hashed.into_inner();
    damage
}

impl Check<'_> {
    fn product(&self, leaf: &Leaf) -> Vec<Damage> {
        let product = &leaf.product_id;
        let damaged = |entry: &Entry, file, problem: String| Damage {
            of: EditionRef::new(product, entry.edition_id),
            message: format!("{problem}; {} of {product} is {}", entry.edition_id, entry.state),
            file,
        };
        let (mut damage, mut files, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        // Newest first, so that a shared file is reported with the last edition to be retired.
        for entry in leaf.editions.iter().rev() {
            let path = manifest_path(product, entry.edition_id);
            match self.manifest(leaf, entry, &path) {
                Err(problem) => damage.push(damaged(entry, path, problem)),
                Ok(listed) => {
                    for file in listed {
                        let path = match file.root {
                            FileRoot::Data => format!("products/{product}/data/{}", file.path),
                            _ => format!("products/{product}/{}/{}", entry.edition_id, file.path),
                        };
                        if seen.insert((path.clone(), file.size, file.digests.sha256)) {
                            files.push((entry, path, file));
                        }
                    }
                }
            }
        }
        damage.par_extend(files.into_par_iter().filter_map(|(entry, path, file)| {
            self.file_problem(&path, &file).map(|problem| damaged(entry, path, problem))
        }));
        damage
    }

    /// The files that it lists, or how it is damaged.
    fn manifest(&self, leaf: &Leaf, entry: &Entry, path: &str) -> Result<Vec<File>, String> {
        let site = self.audit.findings.at(self.seq, path);
        let Some(bytes) = site.read(self.audit.source.document(path)) else {
            return Ok(Vec::new());
        };
        let bytes = bytes.ok_or("it is missing")?;
        let found = Sha256::of(&bytes);
        if found != entry.manifest_sha256 {
            return Err(format!("its hash is {found}, not {}", entry.manifest_sha256));
        }
        let Some(manifest) = documents::checked::<Manifest>("manifest", &bytes, site) else {
            return Ok(Vec::new());
        };
        compare(leaf, entry, &manifest, site);
        Ok(manifest.files)
    }

    fn file_problem(&self, path: &str, file: &File) -> Option<String> {
        let (site, source) = (self.audit.findings.at(self.seq, path), self.audit.source);
        let listed = file.digests.sha256;
        let found = match self.sizes_only {
            true => site.read(source.size(path))?.map(|size| (size, listed)),
            false => site.read(source.digest(path))?,
        };
        self.files.fetch_add(1, Relaxed);
        let Some((size, hash)) = found else { return Some("it is missing".into()) };
        self.bytes_hashed.fetch_add(if self.sizes_only { 0 } else { size }, Relaxed);
        if size != file.size {
            return Some(format!("it has {size} bytes, not {}", file.size));
        }
        (hash != listed).then(|| format!("its hash is {hash}, not {listed}"))
    }
}

/// An entry repeats what its manifest says.
fn compare(leaf: &Leaf, entry: &Entry, manifest: &Manifest, site: Site) {
    let fields = [
        ("product_id", manifest.product_id == leaf.product_id),
        ("edition_id", manifest.edition_id == entry.edition_id),
        ("previous", manifest.previous == entry.previous),
        ("schema_version", manifest.schema_version == entry.schema_version),
    ];
    for (field, _) in fields.iter().filter(|(_, agrees)| !agrees) {
        site.broke(Rule::StableIdentity, format!("its {field} is not the one in its entry"));
    }
    let traits = &manifest.extensions.statcat;
    if (traits.kind, traits.lifecycle) != (leaf.kind, leaf.lifecycle) {
        let stated = format!("it states a {} {} product", traits.lifecycle, traits.kind);
        let recorded = format!("{} is {} {}", leaf.product_id, leaf.lifecycle, leaf.kind);
        site.broke(Rule::FinalIsFinal, format!("{stated}, but {recorded}"));
    }
}
