//! Filling a catalog with products, through the calls that a publisher uses.

use bytes::Bytes;
use object_store::path::Path;
use refcat_catalog::{Catalog, NewEdition, Objects, Result, SealOptions, Storage, WorkingCopy};
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{Instant, ProductId};

/// The one file of each edition.
pub const TABLE: Bytes = Bytes::from_static(b"period,value\n2026-11,6.9\n2026-12,6.8\n");

/// The products at these places in an order that visits all `total` of them, far apart.
pub fn products(places: std::ops::Range<usize>, total: usize) -> Vec<ProductId> {
    // The stride is a prime above any total, so no product comes twice.
    let number = |place| 10_000_000 + place as u64 * 1_000_003 % total as u64;
    places.map(|place| number(place).to_string().parse().expect("digits are an id")).collect()
}

/// A WorkingCopy of each product, holding `contents` as its one file.
pub async fn working_copies(
    storage: &Storage,
    products: &[ProductId],
    contents: &Bytes,
) -> Result<Vec<WorkingCopy>> {
    let mut copies = Vec::with_capacity(products.len());
    for product in products {
        let new = NewEdition { from_scratch: true, ..NewEdition::default() };
        let copy = WorkingCopy::create(storage, product, new).await?;
        copy.put_file(FileRoot::Data, "table.csv", contents.clone()).await?;
        copies.push(copy);
    }
    Ok(copies)
}

/// Seals a new edition of each product, in one version.
pub async fn seal(
    storage: &Storage,
    products: &[ProductId],
    release_at: Option<Instant>,
) -> Result<Vec<EditionRef>> {
    let copies = working_copies(storage, products, &TABLE).await?;
    let options = SealOptions { release_at, ..SealOptions::default() };
    let batch = WorkingCopy::seal_all(storage, copies, &options).await?;
    batch.members.into_iter().map(|member| Ok(member.state.map(|_| member.edition)?)).collect()
}

/// Makes a catalog of `total` products, each with one live edition.
pub async fn create(storage: &Storage, total: usize) -> Result<()> {
    Catalog::create(storage).await?;
    seal(storage, &products(0..total, total), None).await.map(drop)
}

/// Copies the objects that `wanted` accepts.
pub async fn copy(from: &Objects, to: &Objects, wanted: impl Fn(&Path) -> bool) -> Result<()> {
    let listed = from.list(&Path::default()).await?;
    let paths = listed.iter().map(|object| &object.location).filter(|path| wanted(path));
    let copies = paths.map(|path| async move {
        if let Some(stored) = from.get(path).await? {
            to.put(path, stored.bytes).await?;
        }
        Ok::<_, refcat_catalog::Error>(())
    });
    to.all(copies).await.into_iter().collect()
}
