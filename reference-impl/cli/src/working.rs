//! Making a catalog, and taking WorkingCopies from their beginning to a seal or a discard.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use refcat_catalog::paths::{self, Note};
use refcat_catalog::{
    Batch, Catalog, CatalogAdmin, Details, NewEdition, SealOptions, Storage, WorkingCopy, repair,
};
use serde_json::json;
use stocktake_spec::document::{Fields, Kind, Lifecycle};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;
use stocktake_spec::{EditionId, ProductId, SchemaVersion};

use crate::arguments::{ReleaseTime, read_json};
use crate::failure::{Failure, Result};
use crate::files::{given_name, own_files};
use crate::open::{CatalogArg, ChangeArgs};
use crate::output::{Report, table_of};
use crate::{progress, sealing};

/// Make an empty catalog in a new or empty location
#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    catalog: CatalogArg,
    /// Turn embargo on, so that a seal does not publish
    #[arg(long)]
    embargo: bool,
    /// How the Inventory is stored: root-and-leaf, or delta for a Delta table
    #[arg(long, value_name = "LOG", default_value_t)]
    log: refcat_delta::LogKind,
}

impl Create {
    pub async fn run(self) -> Result<Report> {
        let location = self.catalog.location()?;
        let storage = crate::open::storage_on(&location, self.log).await?;
        Catalog::create(&storage).await?;
        if self.embargo {
            CatalogAdmin::new(&storage).set_embargo(true).await?;
        }
        let effect = if self.embargo { "is on" } else { "is off, so each seal goes live at once" };
        let text = format!("Created a catalog at {location}. Embargo {effect}.");
        Ok(Report::new(json!({ "location": location.to_string(), "embargo": self.embargo }), text))
    }
}

/// What kind of edition to begin.
#[derive(Args)]
pub struct NewEditionArgs {
    /// The schema of the stores in it [default: 1]
    #[arg(long, value_name = "VERSION")]
    schema_version: Option<SchemaVersion>,
    /// Fixed by a product's first edition [default: data]
    #[arg(long, value_name = "data|structure")]
    kind: Option<Kind>,
    /// Fixed by a product's first edition [default: revisable]
    #[arg(long, value_name = "revisable|final")]
    lifecycle: Option<Lifecycle>,
    /// Inherit no files from the live edition
    #[arg(long)]
    from_scratch: bool,
    /// Why a final product gets a further edition
    #[arg(long, value_name = "TEXT")]
    correction: Option<String>,
    /// JSON with the manifest's artefacts, bindings, structure_source or producer_fields
    #[arg(long, value_name = "FILE")]
    details: Option<PathBuf>,
}

/// A misspelt "artefacts" that was passed over would switch off the structures-first rule.
fn read_details(path: &Path) -> Result<Details> {
    let (given, known): (Fields, _) = (read_json(path)?, json!(Details::default()));
    if let Some(field) = given.keys().find(|field| known.get(field).is_none()) {
        let why = format!("{field:?} is not a field. `refcat begin --help` lists those there are.");
        return Err(Failure::file("use", path, why));
    }
    serde_json::from_value(given.into()).map_err(|error| Failure::file("use", path, error))
}

impl NewEditionArgs {
    pub fn read(self) -> Result<NewEdition> {
        let Self { schema_version, kind, lifecycle, from_scratch, correction, details } = self;
        let mut details = details.as_deref().map(read_details).transpose()?.unwrap_or_default();
        details.correction = correction.or(details.correction);
        let schema_version = schema_version.unwrap_or_default();
        Ok(NewEdition { schema_version, kind, lifecycle, from_scratch, details })
    }
}

/// The product's WorkingCopy, or a new one of the given kind if it has none.
pub async fn resume_or_begin(
    storage: &Storage,
    product: &ProductId,
    new: NewEdition,
) -> Result<WorkingCopy> {
    match WorkingCopy::resume(storage, product).await {
        Err(error) if error.code() == Some(Code::NotFound) => {
            Ok(WorkingCopy::create(storage, product, new).await?)
        }
        resumed => Ok(resumed?),
    }
}

/// Begin a product's next edition as a WorkingCopy, on its live edition
#[derive(Args)]
pub struct Begin {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    #[command(flatten)]
    new: NewEditionArgs,
}

impl Begin {
    pub async fn run(self) -> Result<Report> {
        let (new, product) = (self.new.read()?, self.product);
        let copy = WorkingCopy::create(&self.catalog.storage().await?, &product, new).await?;
        let (edition, previous) = (copy.name().edition, copy.previous());
        let json = json!({ "product_id": product, "edition_id": edition, "previous": previous });
        Ok(Report::new(json, format!("Began WorkingCopy {edition} of {product}.")))
    }
}

/// Every edition that has this kind of note, in any product.
async fn noted(storage: &Storage, note: Note) -> Result<Vec<EditionRef>> {
    storage.check_marker().await?;
    let listed = storage.objects().list(&paths::products()).await?;
    Ok(listed.iter().filter_map(|object| note.edition_at(&object.location)).collect())
}

async fn products_noted(storage: &Storage, note: Note) -> Result<BTreeSet<ProductId>> {
    Ok(noted(storage, note).await?.into_iter().map(|name| name.product).collect())
}

/// List the WorkingCopies, or the files in one product's
#[derive(Args)]
pub struct Working {
    #[command(flatten)]
    catalog: CatalogArg,
    product: Option<ProductId>,
}

impl Working {
    pub async fn run(self) -> Result<Report> {
        let storage = self.catalog.storage().await?;
        let Some(product) = self.product else {
            let row = |EditionRef { product, edition }| {
                let begun = edition.time();
                json!({ "product_id": product, "edition_id": edition, "begun": begun })
            };
            let rows = noted(&storage, Note::Working).await?.into_iter().map(row).collect();
            let fields = ["product_id", "edition_id", "begun"];
            return Ok(Report::rows(rows, &fields, "There is no WorkingCopy."));
        };
        let copy = WorkingCopy::peek(&storage, &product).await?;
        let inherited = copy.inherited().iter().map(|file| {
            json!({ "name": given_name(file), "size": file.size, "carried_from": file.carried_from })
        });
        let own = own_files(&copy).await?.into_iter();
        let own =
            own.map(|(_, name, size)| json!({ "name": name, "size": size, "carried_from": null }));
        let files: Vec<_> = inherited.chain(own).collect();
        let (edition, table) =
            (copy.name().edition, table_of(&files, &["name", "size", "carried_from"]));
        let json = json!({ "edition_id": edition, "previous": copy.previous(), "files": files });
        Ok(Report::new(json, format!("WorkingCopy {edition} of {product}\n{table}")))
    }
}

/// Finishes interrupted seals, one product at a time since each writes a version.
async fn repair_all(storage: &Storage, products: &BTreeSet<ProductId>) -> Result<Batch> {
    let io = storage.objects();
    let folders: Vec<_> = products.iter().map(|product| Note::Journal.folder(product)).collect();
    let mut all = Batch::default();
    for (product, journals) in products.iter().zip(io.all(folders.iter().map(|f| io.list(f))).await)
    {
        if !journals?.is_empty() {
            let batch = repair(storage, product).await?;
            all.seq = batch.seq;
            all.members.extend(batch.members);
        }
    }
    Ok(all)
}

/// Seal WorkingCopies as editions, all in one version
///
/// With embargo off and no release time, they go live at once. Otherwise they are embargoed.
/// If a seal is interrupted, run it again.
#[derive(Args)]
pub struct Seal {
    #[command(flatten)]
    change: ChangeArgs,
    #[arg(required_unless_present = "all", value_name = "PRODUCT")]
    products: Vec<ProductId>,
    /// Seal every WorkingCopy in the catalog
    #[arg(long, conflicts_with = "products")]
    all: bool,
    #[command(flatten)]
    time: ReleaseTime,
    #[command(flatten)]
    tables: sealing::SealArgs,
}

impl Seal {
    pub async fn run(self) -> Result<Report> {
        let (storage, _spinner) = (self.change.storage().await?, progress::spinner("Sealing"));
        let options =
            SealOptions { release_at: self.time.confirmed(&storage).await?, checks: Vec::new() };
        let mut products = BTreeSet::from_iter(self.products);
        if self.all {
            products = products_noted(&storage, Note::Working).await?;
        }
        storage.check_writable().await?;
        let mut batch = repair_all(&storage, &products).await?;
        let resumed = products.iter().map(|product| WorkingCopy::resume(&storage, product));
        let mut copies = Vec::new();
        for (product, copy) in products.iter().zip(storage.objects().all(resumed).await) {
            let is_done = self.all || batch.members.iter().any(|m| m.edition.product == *product);
            match copy {
                Err(error) if is_done && error.code() == Some(Code::NotFound) => {}
                copy => copies.push(copy?),
            }
        }
        if !copies.is_empty() {
            let catalog = &self.change.catalog;
            let sealed = sealing::seal(catalog, &storage, copies, &options, &self.tables).await?;
            batch.seq = sealed.seq;
            batch.members.extend(sealed.members);
        }
        Ok(Report::batch(&batch, "There is no WorkingCopy to seal."))
    }
}

/// Throw away a WorkingCopy, or an edition that was sealed or uploaded but never recorded
#[derive(Args)]
pub struct Discard {
    #[command(flatten)]
    change: ChangeArgs,
    product: ProductId,
    /// [default: the product's WorkingCopy]
    edition: Option<EditionId>,
}

impl Discard {
    pub async fn run(self) -> Result<Report> {
        let (storage, product) = (self.change.storage().await?, &self.product);
        storage.check_marker().await?;
        let name = match (self.edition, &WorkingCopy::claims(&storage, product).await?[..]) {
            (Some(edition), _) => EditionRef::new(product, edition),
            (None, [only]) => only.clone(),
            (None, []) => {
                return Err(Failure::refused(
                    Code::NotFound,
                    format!("{product} has no WorkingCopy."),
                ));
            }
            (None, _) => {
                let message = "several editions claim to be the WorkingCopy. Name one; `refcat \
                               working` lists them.";
                return Err(Failure::usage(message));
            }
        };
        let seq = WorkingCopy::discard_edition(&storage, &name).await?.tombstoned_in;
        let json = json!({ "product_id": product, "edition_id": name.edition, "seq": seq });
        Ok(Report::new(json, format!("Discarded {} of {product}.", name.edition)))
    }
}

/// Finish seals that were interrupted after their manifest was written
#[derive(Args)]
pub struct Repair {
    #[command(flatten)]
    change: ChangeArgs,
    /// [default: every product]
    #[arg(value_name = "PRODUCT")]
    products: Vec<ProductId>,
}

impl Repair {
    pub async fn run(self) -> Result<Report> {
        let storage = self.change.storage().await?;
        let seq = refcat_catalog::EmbargoReader::new(&storage).inventory().await?.version().seq;
        let mut products = BTreeSet::from_iter(self.products);
        if products.is_empty() {
            products = products_noted(&storage, Note::Journal).await?;
        }
        let batch = repair_all(&storage, &products).await?;
        Ok(Report::batch(&Batch { seq: seq.max(batch.seq), ..batch }, "No seal needed finishing."))
    }
}
