//! The live tables as Delta tables, for tools that read nothing else.
//!
//! Each is regenerated, never patched: it has one version and one Parquet file, so no history can
//! keep the values of an edition that has been taken down.

use std::collections::BTreeMap;
use std::path::Path;

use object_store::ObjectStoreExt;
use object_store::path::Path as Key;
use refcat_catalog::{Catalog, Edition, LiveInventory, Objects, paths};
use refcat_delta::plain::{FIRST_COMMIT, first_commit};
use serde::Serialize;
use stocktake_spec::outcome::Code;
use stocktake_spec::{EditionId, ProductId};

use crate::error::{About, unavailable};
use crate::{EditionView, Error, Result, disk};

const MARKER: &str = "_projection.json";
const MARKER_TEXT: &str = "{\"format\":\"refcat-delta-projection 1\"}\n";
/// How often to start again because a release or rollback came meanwhile.
const ROUNDS_MAX: usize = 8;

/// What [`project`] did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Projected {
    /// Each as `<product>/<table>`.
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// Products that could not be read, and why. They have no projection.
    pub failed: BTreeMap<String, String>,
}

/// The newest live edition of each product.
fn heads(live: &LiveInventory) -> BTreeMap<ProductId, EditionId> {
    live.entries().map(|(product, entry)| (product.clone(), entry.edition_id)).collect()
}

/// Written last, this says that a product's projection is whole, and of which edition.
fn receipt(product: &ProductId, edition: EditionId) -> Key {
    Key::from(format!("{product}/_edition-{edition}"))
}

async fn claim(target: &Objects, stored: &[Key]) -> Result<()> {
    let marker = Key::from(MARKER);
    match target.get(&marker).await? {
        Some(found) if found.bytes == MARKER_TEXT => Ok(()),
        None if stored.iter().all(|key| key.filename().is_some_and(paths::is_litter)) => {
            Ok(target.put(&marker, MARKER_TEXT.into()).await?)
        }
        _ => Err(Error::refused(
            Code::AlreadyExists,
            "the target holds something other than a projection, and was left as it is. Choose an \
             empty location.",
        )),
    }
}

/// Writes the edition's tables, and returns their names.
async fn write(edition: Edition, target: &Objects) -> Result<Vec<String>> {
    let (name, mut tables) = (edition.name().clone(), Vec::new());
    if !edition.manifest().producer_fields.contains_key(crate::TABLES_FIELD) {
        return Ok(tables);
    }
    let view = EditionView::open(edition, None).await?;
    for dataset in view.datasets() {
        let (table, part) =
            (format!("{}/{}", name.product, dataset.name), format!("{}.parquet", name.edition));
        let file = view.save_table(dataset, &part).await?;
        let note = format!("edition {}", name.edition);
        let commit = first_commit(std::slice::from_ref(&file), &note, &**target.host())
            .map_err(unavailable)?;
        let (part, log) =
            (Key::from(format!("{table}/{part}")), Key::from(format!("{table}/{FIRST_COMMIT}")));
        upload(&file, target, &part).await?;
        target.put(&log, commit.into()).await?;
        tables.push(table);
    }
    Ok(tables)
}

async fn upload(file: &Path, target: &Objects, key: &Key) -> Result<()> {
    let bytes = std::fs::read(file).about("read", file)?;
    let stored = target.store().put(key, bytes.into()).await;
    stored.map(drop).map_err(|cause| unavailable(format!("cannot write {key}: {cause}")))
}

/// Removes what a store on disk neither lists nor deletes: unfinished writes and empty folders.
fn sweep(folder: &Path) -> Result<()> {
    for entry in folder.read_dir().about("list", folder)? {
        let entry = entry.about("list", folder)?;
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            sweep(&entry.path())?;
            let _ = std::fs::remove_dir(entry.path());
        } else if paths::is_litter(&entry.file_name().to_string_lossy()) {
            disk::remove(&entry.path())?;
        }
    }
    Ok(())
}

async fn round(
    catalog: &Catalog,
    live: &LiveInventory,
    target: &Objects,
    done: &mut Projected,
) -> Result<()> {
    let stored: Vec<_> =
        target.list(&Key::default()).await?.into_iter().map(|o| o.location).collect();
    claim(target, &stored).await?;
    let mut by_product: BTreeMap<String, Vec<Key>> = BTreeMap::new();
    for key in stored {
        if let Some((product, _)) = key.as_ref().split_once('/') {
            by_product.entry(product.into()).or_default().push(key);
        }
    }
    let mut due = heads(live);
    due.retain(|product, edition| {
        let held = by_product.get(product.as_str());
        let is_current = held.is_some_and(|keys| keys.contains(&receipt(product, *edition)));
        !is_current || by_product.remove(product.as_str()).is_none()
    });
    // All that is stale goes before anything is written, so no failure can keep it there.
    let (receipts, rest): (Vec<_>, Vec<_>) =
        by_product.into_values().flatten().partition(|key| key.parts().count() == 2);
    target.delete_all(&receipts).await?;
    target.delete_all(&rest).await?;
    let logs =
        rest.iter().filter_map(|key| key.as_ref().strip_suffix(FIRST_COMMIT)?.strip_suffix('/'));
    done.removed.extend(logs.map(Into::into));

    for (product, id) in due {
        let schema =
            live.editions(&product).find(|e| e.edition_id == id).map(|e| &e.schema_version);
        let written = async { write(catalog.view(&product, schema).await?, target).await };
        match written.await {
            Ok(tables) => {
                target.put(&receipt(&product, id), Default::default()).await?;
                done.failed.remove(product.as_str());
                done.removed.retain(|table| !tables.contains(table));
                done.written.extend(tables);
            }
            Err(error) => drop(done.failed.insert(product.to_string(), error.to_string())),
        }
    }
    Ok(())
}

/// Makes `target` hold a Delta table `<product>/<table>` for each live table, and nothing else.
/// `folder` is where `target` is, if that is on a local disk. Run one at a time on a target.
pub async fn project(
    catalog: &Catalog,
    target: &Objects,
    folder: Option<&Path>,
) -> Result<Projected> {
    let (mut live, mut done) = (catalog.refresh().await?, Projected::default());
    for _ in 0..ROUNDS_MAX {
        round(catalog, &live, target, &mut done).await?;
        folder.map(sweep).transpose()?;
        let before = std::mem::replace(&mut live, catalog.refresh().await?);
        if heads(&before) == heads(&live) {
            return Ok(done);
        }
    }
    Err(Error::unknown(unavailable("the catalog kept changing. Run this again.")))
}
