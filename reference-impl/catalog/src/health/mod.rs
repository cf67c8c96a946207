//! Looking a catalog over. Nothing here writes.

use stocktake_spec::operation::EditionRef;
use stocktake_spec::{Instant, Version};

use crate::rules::is_settled;
use crate::{Result, Storage, paths};

/// The editions that have a manifest but no place in `version`, with when each manifest was stored.
pub async fn unrecorded(
    storage: &Storage,
    version: &Version,
) -> Result<Vec<(EditionRef, Instant)>> {
    let listed = storage.objects().list(&paths::products()).await?;
    let sealed = listed.iter().filter_map(|object| {
        let stored_at = Instant::from_micros(object.last_modified.timestamp_micros());
        Some((paths::manifest_of(&object.location)?, stored_at))
    });
    Ok(sealed.filter(|(name, _)| !is_settled(version, name)).collect())
}
