//! Calls that meet a damaged file, or a name that is taken.

use stocktake_spec::document::{Document, Registration};
use stocktake_spec::operation::{EditionRef, Operation, SealedEdition};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, Instant, Place, Sha256, Version};

use super::history::{Call, History};
use super::paths::{manifest_path, registration_path};
use super::{Checked, or_none};
use crate::catalog::{CATALOG, Part};

impl History {
    /// Checks that a call which must read a damaged file has not acted as if it were whole.
    pub(super) fn check_damage_seen(
        &self,
        next: &Version,
        changes: &[Change],
        call: &Call,
    ) -> Checked {
        use Operation::*;
        let Some((EditionRef { product, edition }, part)) = &self.damaged_file else {
            return Ok(());
        };
        let (seq, place) = (next.seq, next.place(product, *edition));
        let is_moved = changes.iter().any(|change| change.edition == *edition);
        let is_trusted = match (part, &call.operation) {
            (Part::Manifest | Part::File, Restore { .. } | Rebuild { .. }) => {
                place.state().is_some()
            }
            (Part::Manifest | Part::File, Reinstate { .. } | Correct { .. })
            | (Part::Registration, ReleaseJob)
            | (Part::Manifest, Release { .. } | ReleaseDue | ReleaseJob) => {
                is_moved && place.state().is_some()
            }
            _ => false,
        };
        ensure!(
            !is_trusted,
            Rule::BytesPresent,
            "{edition} is not made {place}, since its {part} is damaged",
            "v{seq} has it {place}"
        );
        let goes_live = |change: &&Change| change.product == *product && change.to == Place::Live;
        match (changes.iter().find(goes_live).map(|change| change.edition), part) {
            (Some(due), Part::Registration) => fail!(
                Rule::NoSiblingRelease,
                "{due} is held back, since a registration of {product} cannot be read",
                "v{seq} has it live"
            ),
            (Some(live), Part::Journal) if live == *edition => fail!(
                Rule::NoStaleRelease,
                "{edition} is embargoed, since its journal cannot say how its seal began",
                "v{seq} has it live"
            ),
            _ => Ok(()),
        }
    }

    /// Checks that an upload which succeeded has not passed over what an earlier one left.
    pub(super) fn check_uploaded(
        &self,
        call: &Call,
        sealed: &SealedEdition,
        asked: Option<Instant>,
    ) -> Checked {
        let (SealedEdition { product, edition, .. }, actor) = (sealed, &call.actor);
        let name = EditionRef::new(product, *edition);
        if self.is_settled(&name) || call.was_disturbed {
            return Ok(());
        }
        let is_whole = || {
            let hash = Sha256::of(sealed.manifest.as_bytes());
            self.world.inspect(CATALOG, |b| self.flaw_in_files(b, &name, hash).is_none())
        };
        ensure!(
            self.damaged_file != Some((name.clone(), Part::File)) || is_whole(),
            Rule::BytesPresent,
            "{actor} is refused, since a file of {edition} is there with other bytes",
            "its upload succeeded"
        );
        let stored = self.world.inspect(CATALOG, |bucket| {
            Registration::decode(&bucket.get(&registration_path(&name))?.bytes).ok()
        });
        if let Some(stored) = stored.filter(|stored| stored.release_at != asked) {
            let (asked, stored) = (or_none(asked), or_none(stored.release_at));
            fail!(
                Rule::NotBeforeDue,
                "the release time of {edition} is {asked}, since {actor}'s upload succeeded",
                "its registration has {stored}"
            );
        }
        Ok(())
    }

    /// Checks that the damage has not left an edition stuck on its way into the Inventory.
    pub fn check_got_past(&self) -> Checked {
        let (Some((name, part)), Some(call)) = (&self.damaged_file, self.calls.last()) else {
            return Ok(());
        };
        let (EditionRef { product, edition }, met) = (name, call.met);
        let has = |path: String| self.world.inspect(CATALOG, |bucket| bucket.get(&path).is_some());
        let rule = match (part, &call.operation, &call.outcome) {
            (Part::Journal, Operation::Repair { product: asked }, _)
                if asked == product
                    && !(met.damaged_head || met.restoring || met.outage)
                    && has(manifest_path(name)) =>
            {
                Rule::Recovers
            }
            (Part::Manifest, Operation::ReleaseJob, Some(Outcome::Committed { .. }))
                if has(registration_path(name)) =>
            {
                Rule::InboxDrains
            }
            _ => return Ok(()),
        };
        ensure!(
            !met.bad_file || call.was_faulted || self.is_settled(name),
            rule,
            "{edition} gets an entry or a tombstone, though its {part} is damaged",
            "it has neither"
        );
        Ok(())
    }
}
