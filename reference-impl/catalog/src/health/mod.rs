//! Looking a catalog over. Nothing here writes.
//!
//! What these checks find goes to dashboards and support tickets, which are outside the embargo
//! boundary. So an [`Alert`] only counts editions, and a [`Fault`] can be [concealed](Fault::conceal).

mod chain;
mod doctor;
mod fault;
mod status;
mod verify;

pub use doctor::{Checkup, Finding, Level, checkup};
pub use fault::Fault;
use object_store::ObjectMeta;
pub use status::{Alert, Limits, Status, Witnesses, replica_lag, status};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{Instant, Version};
pub use verify::{Consistent, FileCheck, Verification, Verifier};

use crate::paths::Note;
use crate::rules::is_settled;
use crate::{Result, Storage, paths};

fn stored_at(object: &ObjectMeta) -> Instant {
    Instant::from_micros(object.last_modified.timestamp_micros())
}

/// The editions that have this note in `listed`, with when each note was stored.
fn noted(listed: &[ObjectMeta], note: Note) -> impl Iterator<Item = (EditionRef, Instant)> {
    listed.iter().filter_map(move |o| Some((note.edition_at(&o.location)?, stored_at(o))))
}

fn unrecorded_in(listed: &[ObjectMeta], version: &Version) -> Vec<(EditionRef, Instant)> {
    let sealed =
        listed.iter().filter_map(|o| Some((paths::manifest_of(&o.location)?, stored_at(o))));
    sealed.filter(|(name, _)| !is_settled(version, name)).collect()
}

/// The editions that have a manifest but no place in `version`, with when each manifest was stored.
pub async fn unrecorded(
    storage: &Storage,
    version: &Version,
) -> Result<Vec<(EditionRef, Instant)>> {
    Ok(unrecorded_in(&storage.objects().list(&paths::products()).await?, version))
}
