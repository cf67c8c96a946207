//! The file that marks a catalog, and is the authority on its epoch and oldest version.

use std::sync::Arc;

use futures::future::join3;
use object_store::path::Path;
use stocktake_spec::EditionId;
use stocktake_spec::document::{Document, Fields, FormatVersion, Marker};
use stocktake_spec::outcome::Code;

use crate::error::refusal;
use crate::paths::{exact, is_litter};
use crate::{Created, Error, Objects, ReadError, Result, Stored};

/// Files at the top of the layouts that came before this one.
const LEGACY: [&str; 2] = ["meta.duckdb", "bundle.manifest.json"];

/// A marker as it was read.
#[derive(Debug)]
pub struct Marked {
    pub marker: Marker,
    stored: Stored,
}

fn not_a_catalog(message: String) -> ReadError {
    refusal(Code::NotACatalog, &[], message).into()
}

/// Reads the marker called `name`. `known` saves decoding it again.
pub async fn read(
    io: &Objects,
    name: &str,
    known: Option<&Arc<Marked>>,
) -> Result<Arc<Marked>, ReadError> {
    let path = exact(name);
    let Some(stored) = io.get(&path).await? else {
        return Err(not_a_catalog(format!(
            "there is no catalog here: {name} is missing. Check the location, or make one with \
             `refcat create`."
        )));
    };
    let is_same = |known: &&Arc<Marked>| {
        known.stored.bytes == stored.bytes && known.stored.version == stored.version
    };
    if let Some(known) = known.filter(is_same) {
        return Ok(known.clone());
    }
    let marker = Marker::decode(&stored.bytes).map_err(|e| ReadError::undecodable(&path, e))?;
    if !(1..=crate::log::SEQ_MAX).contains(&marker.first_seq) {
        return Err(ReadError::invalid(path, "first_seq is out of range"));
    }
    Ok(Arc::new(Marked { marker, stored }))
}

/// Reads the marker for the first time, and refuses the layouts that came before this one.
pub(crate) async fn open(io: &Objects, name: &str) -> Result<Arc<Marked>, ReadError> {
    let [one, other] = LEGACY.map(exact);
    let (marked, one, other) =
        join3(read(io, name, None), io.exists(&one), io.exists(&other)).await;
    for (legacy, exists) in LEGACY.into_iter().zip([one, other]) {
        if exists? {
            return Err(not_a_catalog(format!(
                "this location holds an older layout, as {legacy} shows, and nothing in it was \
                 changed. Make a catalog somewhere else with `refcat create`, and load the \
                 sources into that."
            )));
        }
    }
    marked
}

/// The marker of a new catalog.
pub fn new(io: &Objects) -> Marker {
    Marker {
        format_version: FormatVersion::INVENTORY,
        catalog_id: EditionId::new(io.host().now(), io.host().random()),
        restore_epoch: 0,
        first_seq: 1,
        previous_first_seq: None,
        replica: false,
        unknown: Fields::new(),
    }
}

/// Marks an empty location as a catalog.
pub async fn create(io: &Objects, name: &str, marker: &Marker) -> Result<()> {
    let path = exact(name);
    let taken = || Error::refused(Code::AlreadyExists, "there is a catalog here already.");
    let is_content = |path: &Path| !path.filename().is_some_and(is_litter);
    if let Some(content) = io.find(is_content).await? {
        if io.exists(&path).await? {
            return Err(taken());
        }
        let message = format!(
            "this location is not empty: it holds {content}. Nothing was changed. Choose an empty \
             or new location."
        );
        return Err(not_a_catalog(message).into());
    }
    match io.create(&path, marker.encode().into()).await.map_err(Error::unknown)? {
        Created::Ours(_) => Ok(()),
        Created::Theirs(_) => Err(taken()),
    }
}

impl Marked {
    /// Replaces the marker if it is still as it was read. Answers as [`Objects::update`] does.
    pub(crate) async fn update(
        &self,
        io: &Objects,
        name: &str,
        next: &Marker,
    ) -> Result<Option<bool>> {
        let update = io.update(&exact(name), next.encode().into(), &self.stored.version).await;
        update.map_err(Error::unknown)
    }
}
