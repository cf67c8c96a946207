//! Checks on what a person typed, made before anything is written.

use stocktake_spec::Instant;
use stocktake_spec::outcome::Code;

use crate::{Error, Result, Storage};

impl Storage {
    /// Refuses unless the location holds a catalog. This reads no version, so it passes on a
    /// catalog whose Inventory is damaged.
    pub async fn check_marker(&self) -> Result<()> {
        Ok(self.open_marker().await.map(drop)?)
    }

    /// Refuses a catalog that takes no writes. Call it before many calls at once on a new handle,
    /// or each of them would read the whole Inventory for itself.
    pub async fn check_writable(&self) -> Result<()> {
        Ok(self.refresh_to_write().await.map(drop)?)
    }

    /// Refuses a release time that has passed by our clock or the server's. The next release run
    /// would publish such an edition, so a slip in the date must be confirmed first.
    pub async fn check_release_time(&self, time: Instant) -> Result<()> {
        self.check_marker().await?;
        let now = self.server_time().await?.max(self.host().now());
        if time > now {
            return Ok(());
        }
        let message = format!(
            "the release time {time} has passed: it is now {now}. The next release run would \
             publish the edition. Correct the time, or repeat this with --acknowledge."
        );
        Err(Error::refused(Code::NeedsAcknowledgement, message))
    }
}
