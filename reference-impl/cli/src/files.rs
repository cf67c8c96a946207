//! Plain files in a WorkingCopy or an edition.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::ProgressBar;
use refcat_catalog::{Edition, NewEdition, Storage, WorkingCopy, paths};
use serde_json::json;
use stocktake_spec::manifest::{File, FileRoot};
use stocktake_spec::outcome::Code;
use stocktake_spec::{EditionId, ProductId};

use crate::failure::{Failure, Result};
use crate::open::CatalogArg;
use crate::output::{Report, count};
use crate::progress;
use crate::working::resume_or_begin;

/// The name that a file was added under. In the pool, it lies below the adding edition's id.
pub fn given_name(file: &File) -> &str {
    match file.path.as_str().split_once('/') {
        Some((id, name)) if file.root == FileRoot::Data && id.parse::<EditionId>().is_ok() => name,
        _ => file.path.as_str(),
    }
}

pub fn rows_of(edition: &Edition) -> Report {
    let row = |file: &File| {
        json!({
            "name": given_name(file), "size": file.size, "path": edition.path_of(file).as_ref(),
            "root": file.root, "sha256": file.digests.sha256, "carried_from": file.carried_from,
        })
    };
    let rows = edition.manifest().files.iter().map(row).collect();
    Report::rows(rows, &["name", "size", "path"], "The edition has no files.")
}

/// Add plain files to a product's WorkingCopy, beginning one if there is none
///
/// A file replaces the one of the same name that the WorkingCopy inherited.
#[derive(Args)]
pub struct Add {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    /// Files, or folders to add with everything in them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// "data" files pass to later editions; "edition" files belong to this one alone
    #[arg(long, default_value = "data", value_name = "data|edition")]
    root: FileRoot,
}

/// Files by the names that they will have, each with its path and size.
type Found = BTreeMap<String, (PathBuf, u64)>;

/// What a folder holds, apart from litter.
fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let failed = |error| Failure::file("list", folder, error);
    let mut entries = Vec::new();
    for entry in folder.read_dir().map_err(failed)? {
        let path = entry.map_err(failed)?.path();
        if path.is_symlink() {
            return Err(Failure::file("add", &path, "it is a link. Name its target instead."));
        }
        if !paths::is_litter(&last_part(&path)?) {
            entries.push(path);
        }
    }
    Ok(entries)
}

/// Finds the files at or under `path`.
fn gather(path: &Path, name: String, found: &mut Found) -> Result<()> {
    let metadata = path.metadata().map_err(|error| Failure::file("read", path, error))?;
    if metadata.is_dir() {
        for inner in entries_of(path)? {
            gather(&inner, format!("{name}/{}", last_part(&inner)?), found)?;
        }
    } else if !metadata.is_file() {
        return Err(Failure::file("add", path, "it is not a regular file"));
    } else if let Some((other, _)) = found.insert(name.clone(), (path.into(), metadata.len())) {
        let why = format!("{} would be called {name} too. Rename one.", other.display());
        return Err(Failure::file("add", path, why));
    }
    Ok(())
}

fn last_part(path: &Path) -> Result<String> {
    let name = path.file_name().and_then(|name| name.to_str());
    let why = "give a path that ends in a name, written in UTF-8";
    name.map(String::from).ok_or_else(|| Failure::file("add", path, why))
}

/// The files at or under `paths`, named from the last part of each.
fn gather_all(paths: &[PathBuf]) -> Result<Found> {
    let mut found = Found::new();
    for path in paths {
        gather(path, last_part(path)?, &mut found)?;
    }
    Ok(found)
}

fn size_of(found: &Found) -> u64 {
    found.values().map(|(_, size)| size).sum()
}

/// Returns the WorkingCopy's id, and how many inherited files were replaced.
async fn add(
    storage: &Storage,
    product: &ProductId,
    root: FileRoot,
    found: &Found,
    bar: &ProgressBar,
) -> Result<(EditionId, usize)> {
    let mut copy = resume_or_begin(storage, product, NewEdition::default()).await?;
    let adding = found.iter().map(async |(name, (path, _))| {
        let file = std::fs::File::open(path).map_err(|e| Failure::file("read", path, e))?;
        Ok(copy.put_reader(root, name, bar.wrap_read(file)).await?)
    });
    storage.objects().few(adding).await.into_iter().collect::<Result<()>>()?;
    let is_replaced = |file: &File| found.contains_key(given_name(file));
    let replaced = copy.inherited().iter().filter(|file| is_replaced(file)).count();
    if replaced > 0 {
        copy.amend(copy.details().clone(), |file| !is_replaced(file)).await?;
    }
    Ok((copy.name().edition, replaced))
}

/// Like add, for many products at once: each folder in FOLDER holds the files of the product that
/// it is named after
#[derive(Args)]
pub struct AddAll {
    #[command(flatten)]
    catalog: CatalogArg,
    folder: PathBuf,
}

impl AddAll {
    fn products(&self) -> Result<BTreeMap<ProductId, Found>> {
        let mut products = BTreeMap::new();
        for folder in entries_of(&self.folder)? {
            let product = last_part(&folder)?.parse();
            let product = product.map_err(|error| Failure::file("add", &folder, error))?;
            let found = gather_all(&entries_of(&folder)?)?;
            products.extend((!found.is_empty()).then_some((product, found)));
        }
        Ok(products)
    }

    pub async fn run(self) -> Result<Report> {
        let products = self.products()?;
        if products.is_empty() {
            return Err(Failure::file("add", &self.folder, "it has no folder with files in it"));
        }
        let (storage, bar) = (self.catalog.storage().await?, progress::bytes("Adding"));
        bar.set_length(products.values().map(size_of).sum());
        storage.check_writable().await?;
        let adding =
            products.iter().map(|(id, found)| add(&storage, id, FileRoot::Data, found, &bar));
        let results = storage.objects().some(adding).await;
        let (mut report, mut rows) = (Report::printed(), Vec::new());
        for (product, result) in products.keys().zip(&results) {
            if let Err(failure) = result {
                report.exit = report.exit.max(failure.exit);
                report = report.line(format!("{product}: {}", failure.message));
            }
            let (edition, refused) =
                (result.as_ref().ok().map(|(id, _)| id), result.as_ref().err());
            rows.push(json!({ "product_id": product, "edition_id": edition, "refused": refused }));
        }
        let added = count(results.iter().flatten().count(), "product");
        let summary = format!("Added files to {added}. `refcat seal --all` makes them editions.");
        Ok(report.line(summary).field("editions", rows))
    }
}

impl Add {
    pub async fn run(self) -> Result<Report> {
        let (found, product) = (gather_all(&self.files)?, &self.product);
        if found.is_empty() {
            return Err(Failure::usage("there are no files in those folders."));
        }
        let (storage, bar) = (self.catalog.storage().await?, progress::bytes("Adding"));
        bar.set_length(size_of(&found));
        let (edition, replaced) = add(&storage, product, self.root, &found, &bar).await?;
        let added: Vec<_> = found.keys().collect();
        let text = format!(
            "Added {} to WorkingCopy {edition} of {product}. `refcat seal` makes it an edition.",
            count(added.len(), "file")
        );
        let json = json!({
            "product_id": product, "edition_id": edition, "added": added, "replaced": replaced,
        });
        Ok(Report::new(json, text))
    }
}

/// Take files out of a product's WorkingCopy, whether added or inherited
#[derive(Args)]
pub struct Remove {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

/// The files that a WorkingCopy has added, with their names and sizes.
pub async fn own_files(copy: &WorkingCopy) -> Result<Vec<(FileRoot, String, u64)>> {
    let mut files = Vec::new();
    for root in FileRoot::ALL {
        let folder = copy.folder(*root);
        for object in copy.storage().objects().list(&folder).await? {
            if !object.location.filename().is_some_and(paths::is_litter) {
                let name = &object.location.as_ref()[folder.as_ref().len() + 1..];
                files.push((*root, name.into(), object.size));
            }
        }
    }
    Ok(files)
}

impl Remove {
    pub async fn run(self) -> Result<Report> {
        let mut copy = WorkingCopy::resume(&self.catalog.storage().await?, &self.product).await?;
        let own = own_files(&copy).await?;
        let held = || copy.inherited().iter().map(given_name).chain(own.iter().map(|f| &*f.1));
        if let Some(name) = self.names.iter().find(|name| held().all(|held| held != *name)) {
            let message =
                format!("the WorkingCopy has no file {name}. `refcat working` lists them.");
            return Err(Failure::refused(Code::NotFound, message));
        }
        for (root, name, _) in own.iter().filter(|(_, name, _)| self.names.contains(name)) {
            copy.remove_file(*root, name).await?;
        }
        let keep = |file: &File| self.names.iter().all(|name| name != given_name(file));
        copy.amend(copy.details().clone(), keep).await?;
        let text = format!("Removed {}.", count(self.names.len(), "file"));
        Ok(Report::new(json!({ "edition_id": copy.name().edition, "removed": self.names }), text))
    }
}
