//! The public side of a catalog: it cannot write, and sees live editions only.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stocktake_spec::document::{Entry, Fields, State};
use stocktake_spec::outcome::Code;
use stocktake_spec::{Instant, ProductId, SchemaVersion, Version};

use crate::{Edition, Error, ReadError, Result, Storage, marker};

/// The catalog's DCAT record. Any field may be a string or, for text, a map by language.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub identifier: Value,
    pub title: Value,
    pub description: Value,
    pub publisher: Value,
    pub homepage: Value,
    pub language: Value,
    pub licence: Value,
    pub theme_taxonomy: Value,
    pub issued: Value,
    pub modified: Value,
    #[serde(flatten)]
    pub unknown: Fields,
}

/// The live entries of one version. It has no seq, since that counts embargoed changes too.
#[derive(Clone, Default)]
pub struct LiveInventory(pub(crate) Arc<Version>);

impl LiveInventory {
    /// The products that have a live edition.
    pub fn products(&self) -> impl Iterator<Item = &ProductId> {
        self.0.products.keys().filter(|product| self.editions(product).next().is_some())
    }

    /// A product's live entries: one for each schema version that it is served at.
    pub fn editions(&self, product: &ProductId) -> impl Iterator<Item = &Entry> + use<'_> {
        self.0.entries(product).iter().filter(|entry| entry.state == State::Live)
    }

    /// Every live entry, with its product.
    pub fn entries(&self) -> impl Iterator<Item = (&ProductId, &Entry)> {
        self.0.all_entries().filter(|(_, entry)| entry.state == State::Live)
    }

    /// A product's head. `schema` may be left out unless it has several.
    pub fn head(&self, product: &ProductId, schema: Option<&SchemaVersion>) -> Result<&Entry> {
        let at_schema = |entry: &&Entry| schema.is_none_or(|s| entry.schema_version == *s);
        let heads: Vec<_> = self.editions(product).filter(at_schema).collect();
        match (&heads[..], schema) {
            ([head], _) => Ok(head),
            ([], Some(schema)) => Err(Error::refused(
                Code::NotFound,
                format!("there is no product {product} at schema version {schema}."),
            )),
            ([], None) => Err(Error::refused(
                Code::NotFound,
                format!("there is no product {product}. `refcat products` lists those there are."),
            )),
            (several, _) => {
                let schemas: Vec<_> = several.iter().map(|e| e.schema_version.as_str()).collect();
                let schemas = schemas.join(" and ");
                let message = format!("{product} is live at schema versions {schemas}. Name one.");
                Err(Error::refused(Code::BadRequest, message))
            }
        }
    }

    /// The catalog's description, if it has one.
    pub fn description(&self) -> Option<Description> {
        Description::deserialize(self.0.extension("statcat", "description")?).ok()
    }
}

/// How up to date a [`Catalog`] is.
#[derive(Debug, Clone, PartialEq)]
pub struct Freshness {
    /// When the last refresh that succeeded began. Whatever was committed by then is in view.
    pub as_of: Instant,
    /// Why the last refresh failed, if it did.
    pub failure: Option<Error>,
}

/// A catalog as the public sees it. Clones share one view, which never moves back.
#[derive(Clone)]
pub struct Catalog {
    storage: Storage,
    freshness: Arc<Mutex<Freshness>>,
}

impl Catalog {
    /// Makes an empty catalog in an empty location.
    pub async fn create(storage: &Storage) -> Result<Self> {
        let io = storage.objects();
        let as_of = storage.host().now();
        marker::create(io, storage.log().marker_name(), &marker::new(io)).await?;
        Ok(Self::fresh_as_of(storage, as_of))
    }

    /// Opens a catalog. This never writes.
    pub async fn open(storage: &Storage) -> Result<Self> {
        let catalog = Self::fresh_as_of(storage, Instant::default());
        catalog.refresh().await?;
        Ok(catalog)
    }

    /// Opens a catalog in order to read one product. That takes one leaf where [`Self::open`]
    /// takes them all, so other products may be missing from the view.
    pub async fn open_product(storage: &Storage, product: &ProductId) -> Result<Self> {
        Self::open(&storage.narrowed_to(product)).await
    }

    fn fresh_as_of(storage: &Storage, as_of: Instant) -> Self {
        let freshness = Arc::new(Mutex::new(Freshness { as_of, failure: None }));
        Self { storage: storage.clone(), freshness }
    }

    /// Catches up, fetching only the leaves that changed. On failure the view stays as it was.
    pub async fn refresh(&self) -> Result<LiveInventory> {
        let began = self.storage.host().now();
        let head = self.storage.refresh().await.map_err(|error| Error::from(error.for_public()));
        let mut freshness = self.freshness.lock().unwrap_or_else(PoisonError::into_inner);
        freshness.failure = head.as_ref().err().cloned();
        let head = head?;
        freshness.as_of = freshness.as_of.max(began);
        Ok(LiveInventory(head.snapshot.version.clone()))
    }

    /// The view as of the last refresh. This makes no request.
    pub fn live(&self) -> LiveInventory {
        let held = self.storage.held();
        held.map(|head| LiveInventory(head.snapshot.version.clone())).unwrap_or_default()
    }

    /// When the view was last known to be current, and what has gone wrong since.
    pub fn freshness(&self) -> Freshness {
        self.freshness.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// How long ago the view was last known to be current.
    pub fn staleness(&self) -> Duration {
        self.storage.host().now().since(self.freshness().as_of)
    }

    /// Opens a product's head as of the last refresh.
    pub async fn view(
        &self,
        product: &ProductId,
        schema: Option<&SchemaVersion>,
    ) -> Result<Edition> {
        let live = self.live();
        let edition =
            Edition::recorded(self.storage.objects(), product, live.head(product, schema)?);
        Ok(edition.await.map_err(ReadError::for_public)?)
    }
}
