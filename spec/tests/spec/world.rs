//! Short ways to state a version and a move. Editions are named by small numbers.

use std::sync::Arc;

use serde_json::json;
use stocktake_spec::document::{Entry, Kind, Leaf, Lifecycle};
use stocktake_spec::model::{Cause, Move, Newcomer, Objection, Table};
use stocktake_spec::{EditionId, Instant, Place, ProductId, Version};

pub fn at(seconds: i64) -> Instant {
    Instant::default().plus_seconds(seconds)
}

/// An id made `number` seconds after 1970.
pub fn id(number: i64) -> EditionId {
    EditionId::new(at(number), 0)
}

pub fn prices() -> ProductId {
    "prices".parse().unwrap()
}

/// A `previous` of 0 stands for null.
pub fn entry(number: i64, previous: i64, state: &str) -> Entry {
    serde_json::from_value(json!({
        "edition_id": id(number),
        "previous": (previous > 0).then(|| id(previous)),
        "state": state,
        "manifest_sha256": "0".repeat(64),
        "schema_version": "1",
        "state_changed_at": at(number),
    }))
    .unwrap()
}

pub fn with(mut version: Version, product: &str, kind: Kind, editions: Vec<Entry>) -> Version {
    let leaf = Leaf { editions, ..Leaf::new(product.parse().unwrap(), kind, Lifecycle::Revisable) };
    version.products.insert(leaf.product_id.clone(), Arc::new(leaf));
    version
}

/// A version whose one product is `prices`.
pub fn version(entries: &[(i64, i64, &str)]) -> Version {
    let entries = entries.iter().map(|&(number, previous, state)| entry(number, previous, state));
    with(Version::default(), "prices", Kind::Data, entries.collect())
}

pub fn leaf(version: &mut Version) -> &mut Leaf {
    Arc::make_mut(version.products.get_mut(&prices()).unwrap())
}

pub fn wish(cause: Cause, number: i64, to: Place) -> Move {
    Move::new(cause, &prices(), id(number), to)
}

/// A seal that began open, of a revisable data edition.
pub fn seal(entry: Entry) -> Move {
    let wanted = Move::new(Cause::Seal, &prices(), entry.edition_id, entry.state.into());
    let (kind, lifecycle) = Default::default();
    let newcomer = Some(Newcomer { entry, kind, lifecycle, is_correction: false });
    Move { newcomer, began_open: true, ..wanted }
}

pub fn step(base: &Version, wanted: Move) -> Result<Version, Objection> {
    let step = Table::current().step(base, &[wanted]);
    step.objections[0].map_or(Ok(step.next), Err)
}

/// The places of editions 1 to `last` of `prices`.
pub fn places(version: &Version, last: i64) -> String {
    let places = (1..=last).map(|number| version.place(&prices(), id(number)).as_str());
    Vec::from_iter(places).join(" ")
}
