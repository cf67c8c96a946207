//! Adds the documents of a real catalog to the corpus, a batch at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::samples::kind_in_catalog;
use crate::schemas::{Kinds, Origin, Stored, budgets};
use crate::{Check, Error, Finding, Level, Result};

const BATCH_BYTES: u64 = 32 << 20;
const READS_AT_ONCE: usize = 32;

pub fn inspect(
    store: &Arc<dyn ObjectStore>,
    kinds: &mut Kinds<'_>,
    show_values: bool,
) -> Result<Vec<Finding>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error(format!("cannot read the catalog: {error}")))?;
    // A storage error quotes the path, and so may name an embargoed edition.
    let explain = |error: object_store::Error| match error {
        _ if show_values => error.to_string(),
        object_store::Error::NotFound { .. } => "its bucket or container does not exist".into(),
        object_store::Error::PermissionDenied { .. } => "permission was denied".into(),
        object_store::Error::Unauthenticated { .. } => "the credentials were refused".into(),
        _ => "storage failed, and --show-values gives its message".to_owned(),
    };
    let mut by_kind = BTreeMap::<_, Vec<ObjectMeta>>::new();
    let listing = runtime.block_on(async {
        let mut objects = store.list(None);
        while let Some(object) = objects.try_next().await? {
            if let Some(kind) = kind_in_catalog(&object.location) {
                by_kind.entry(kind).or_default().push(object);
            }
        }
        Ok(())
    });
    listing.map_err(|error| Error(format!("cannot list the catalog: {}", explain(error))))?;

    let size_max = budgets().object_bytes as u64;
    let read = async |object: &ObjectMeta| match object.size > size_max {
        true => Ok(None),
        false => store.get(&object.location).await?.bytes().await.map(Some),
    };
    for (kind, mut objects) in by_kind {
        let Some(trial) = kinds.stored(kind) else { continue };
        objects.sort_by(|one, other| one.location.cmp(&other.location));
        let (mut bytes, mut number) = (0, 0);
        let is_full = |object: &ObjectMeta| {
            bytes += object.size;
            bytes >= BATCH_BYTES && std::mem::take(&mut bytes) > 0
        };
        for batch in objects.split_inclusive(is_full) {
            let reads = stream::iter(batch).map(read).buffered(READS_AT_ONCE).collect::<Vec<_>>();
            let mut documents = Vec::new();
            for (object, contents) in batch.iter().zip(runtime.block_on(reads)) {
                number += 1;
                let name = match show_values {
                    true => object.location.to_string(),
                    false => format!("{kind} {number} of the catalog"),
                };
                let document = match contents {
                    Ok(Some(bytes)) => Stored::read(Origin::Catalog, &name, &bytes),
                    Ok(None) => Err(format!("it is over the limit of {} MiB", size_max >> 20)),
                    // It was pruned after the listing, so it is no longer stored.
                    Err(object_store::Error::NotFound { .. }) => continue,
                    Err(error) => Err(explain(error)),
                };
                match document {
                    Ok(document) => documents.push(document),
                    Err(why) => trial.skip(Origin::Catalog, &name, &why),
                }
            }
            trial.inspect(documents)?;
        }
    }
    if kinds.catalog_documents() > 0 {
        return Ok(Vec::new());
    }
    let message = "The catalog holds no document that is valid at the base.".into();
    let finding =
        Finding::new((Level::Inconclusive, Check::Corpus), "catalog", kinds.position(), message);
    let advice = "Give --catalog the location that holds catalog.json.".into();
    Ok(vec![Finding { advice, ..finding }])
}
