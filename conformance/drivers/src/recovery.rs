//! What must be true of a folder after a crash, before anyone has mended anything.

use std::path::{Path, PathBuf};

use stocktake_spec::document::{Entry, State};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::operation::{EditionRef, Operation, Profile};
use stocktake_spec::outcome::{Code, Outcome};
use stocktake_spec::{Instant, ProductId, Sha256, Version};
use stocktake_suite::catalog::{Abilities, stored_path};

use crate::{Problem, Process};

/// What was expected, and what was found instead.
type Shortfall = Option<(String, String)>;

/// Two processes that have just opened the catalog.
pub(crate) struct Recovery<'a> {
    pub reader: &'a mut Process,
    pub observer: &'a mut Process,
    pub now: Instant,
    pub abilities: &'a Abilities,
    pub folder: PathBuf,
}

impl Recovery<'_> {
    /// The catalog opens, it still has `acknowledged`, and its head's editions are whole. If not
    /// even its creation was acknowledged, it may also be absent.
    pub fn check(mut self, acknowledged: Option<&Version>) -> Result<Shortfall, Problem> {
        let Some(acknowledged) = acknowledged else {
            let refusal = self.refusal(Operation::ReadFull, Some(Code::NotACatalog))?;
            let expected = "an interrupted create leaves a whole catalog or none";
            return Ok(refusal.map(|refusal| (expected.into(), format!("a new reader {refusal}"))));
        };
        let seq = acknowledged.seq;
        let survives = match seq {
            0 => "the catalog, whose creation was acknowledged, can be read".into(),
            _ => format!("v{seq}, which was acknowledged, can be read"),
        };
        if let Some(refusal) = self.refusal(Operation::ReadFull, None)? {
            return Ok(Some((survives, format!("a new reader {refusal}"))));
        }
        let versions = self.observer.observe(seq.saturating_sub(1))?;
        // The interrupted call may have committed, and then expired the versions before its own.
        match versions.first().filter(|_| seq > 0) {
            None if seq > 0 => return Ok(Some((survives, "it is gone".into()))),
            Some(first) if first.seq == seq && first != acknowledged => {
                return Ok(Some((survives, "another version has its seq".into())));
            }
            _ => {}
        }
        let Some(head) = versions.last() else { return Ok(None) };
        for (product, entry) in head.all_entries() {
            if let Some(found) = self.missing(product, entry)? {
                let (seq, edition) = (head.seq, entry.edition_id);
                return Ok(Some((format!("{edition}, which v{seq} names, is whole"), found)));
            }
        }
        Ok(None)
    }

    fn refusal(
        &mut self,
        operation: Operation,
        allowed: Option<Code>,
    ) -> Result<Option<String>, Problem> {
        if !self.abilities.takes(&operation) {
            return Ok(None);
        }
        Ok(match self.reader.call(self.now, "recovery", &operation)? {
            Outcome::View { .. } | Outcome::Files { .. } => None,
            Outcome::Refused(refusal) if Some(refusal.code) == allowed => None,
            Outcome::Refused(refusal) => {
                Some(format!("is refused ({}): {}", refusal.code, refusal.message))
            }
            _ => Some("gets no definite answer".into()),
        })
    }

    /// What an edition lacks. Without the layout, only a live one can be reached.
    fn missing(&mut self, product: &ProductId, entry: &Entry) -> Result<Option<String>, Problem> {
        if self.abilities.profiles.contains(&Profile::Layout) {
            return Ok(
                whole(&self.folder, &EditionRef::new(product, entry.edition_id), entry).err()
            );
        } else if entry.state != State::Live {
            return Ok(None);
        }
        let (product, schema_version) = (product.clone(), entry.schema_version.clone());
        let refusal = self.refusal(Operation::Fetch { product, schema_version }, None)?;
        Ok(refusal.map(|refusal| format!("a fetch {refusal}")))
    }
}

fn whole(folder: &Path, name: &EditionRef, entry: &Entry) -> Result<(), String> {
    let verified = |path: String, digest: Sha256| match std::fs::read(folder.join(&path)) {
        Ok(bytes) if Sha256::of(&bytes) == digest => Ok(bytes),
        Ok(_) => Err(format!("{path} does not match its digest")),
        Err(_) => Err(format!("{path} is missing")),
    };
    let path = format!("products/{}/{}/manifest.json", name.product, name.edition);
    let manifest: Manifest = serde_json::from_slice(&verified(path, entry.manifest_sha256)?)
        .map_err(|error| format!("its manifest cannot be read: {error}"))?;
    manifest.files.iter().try_for_each(|file| {
        verified(stored_path(name, file.root, file.path.as_str()), file.digests.sha256).map(drop)
    })
}
