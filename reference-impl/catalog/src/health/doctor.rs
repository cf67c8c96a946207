//! A quick look at every part of a catalog, which reads documents but no edition's files.

use object_store::ObjectMeta;
use serde::Serialize;
use stocktake_spec::Version;
use stocktake_spec::document::{Journal, Marker, Registration};
use stocktake_spec::operation::EditionRef;

use super::chain::{Examined, breaks, examine};
use super::{Fault, Verifier, noted, unrecorded_in};
use crate::paths::Note;
use crate::rules::is_settled;
use crate::{Edition, ReadError, Result, Storage, WorkingCopy, paths};

/// How many of the newest versions have their links checked.
const CHAIN_MAX: u64 = 100;

/// How bad a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// The catalog works, but someone should look.
    Warning,
    Fault,
}

/// The result of one check.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub faults: Vec<Fault>,
}

impl Finding {
    /// A finding with no faults.
    pub fn new(check: &'static str, level: Level, message: impl Into<String>) -> Self {
        Self { check, level, message: message.into(), faults: Vec::new() }
    }

    fn of(check: &'static str, message: impl Into<String>, faults: Vec<Fault>) -> Self {
        let level = if faults.is_empty() { Level::Ok } else { Level::Fault };
        Self { faults, ..Self::new(check, level, message) }
    }

    /// A count of things that should not be there for long.
    fn leftovers(check: &'static str, count: usize, advice: &str, faults: Vec<Fault>) -> Self {
        match count {
            0 => Self::of(check, "none", faults),
            _ => Self::of(check, format!("{count}. {advice}"), faults).at_least(Level::Warning),
        }
    }

    fn at_least(self, level: Level) -> Self {
        Self { level: self.level.max(level), ..self }
    }
}

/// Everything that a checkup found.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Checkup {
    /// `None` if the location holds no catalog that can be read.
    pub marker: Option<Marker>,
    pub findings: Vec<Finding>,
}

/// Checks the layout, the Inventory, the manifests, the sizes of files, and work in progress.
/// Fails only if storage cannot be reached.
pub async fn checkup(storage: &Storage) -> Result<Checkup> {
    let failed = |check, what, error| match error {
        ReadError::Unreadable { .. } => Err(error),
        _ => Ok(Finding::of(check, what, vec![Fault::new(error, true)])),
    };
    let marker = match storage.open_marker().await {
        Ok(marked) => marked.marker.clone(),
        Err(error) => {
            let findings = vec![failed("layout", "it does not open", error)?];
            return Ok(Checkup { marker: None, findings });
        }
    };
    let kind = if marker.replica { "a live-only replica" } else { "a catalog" };
    let (format, name) = (marker.format_version, storage.log().marker_name());
    let layout = format!("{kind} of format {format}, marked by {name}");
    let mut findings = vec![Finding::new("layout", Level::Ok, layout)];
    match examine(storage).await {
        Ok(examined) => findings.extend(look_inside(storage, examined).await?),
        Err(error) => findings.push(failed("inventory", "the head cannot be read", error)?),
    }
    findings.push(match storage.release_clock().await {
        Ok(_) => Finding::new("clock", Level::Ok, "not ahead of the storage server's"),
        Err(error) => Finding::new("clock", Level::Warning, error.to_string()),
    });
    Ok(Checkup { marker: Some(marker), findings })
}

async fn look_inside(storage: &Storage, examined: Examined) -> Result<Vec<Finding>> {
    let (io, Examined { head, faults, current_behind }) = (storage.objects(), examined);
    let (version, first_seq) = (head.version(), head.marked.marker.first_seq);
    let (seq, embargo) = (version.seq, if version.embargo { "on" } else { "off" });
    let summary =
        format!("version {seq}, in epoch {}, with embargo {embargo}", version.restore_epoch);
    let mut findings = vec![Finding::of("inventory", summary, faults)];

    // `correct` leaves a damaged version behind it, and the head does not depend on that.
    let first = first_seq.max((seq + 1).saturating_sub(CHAIN_MAX));
    let faults = breaks(storage, &head, first).await;
    findings.push(match (seq, faults.is_empty()) {
        (0, _) => Finding::new("chain", Level::Ok, "no version has been written"),
        (_, true) => {
            Finding::new("chain", Level::Ok, format!("versions {first} to {seq} are whole"))
        }
        (_, false) => {
            let paths: Vec<_> = faults.iter().filter_map(|fault| fault.path.as_deref()).collect();
            let message = format!(
                "earlier versions are damaged or missing: {}. Readers do not need them. Put them \
                 back from a backup to keep the audit trail.",
                paths.join(", ")
            );
            Finding::new("chain", Level::Warning, message)
        }
    });
    findings.push(match current_behind {
        0 => Finding::new("current", Level::Ok, "not behind"),
        _ => {
            let message = "missing, damaged or behind. Run `refcat admin advance-current`.";
            Finding::new("current", Level::Warning, message)
        }
    });

    let mut listed = io.list(&paths::products()).await?;
    listed.extend(io.list(&paths::inbox()).await?);
    let mut verifier = Verifier::new(storage, &());
    verifier.sizes = Some(listed.iter().map(|o| (o.location.clone(), o.size)).collect());
    let found = verifier.version(version).await;
    let summary =
        format!("{} checked by size. `refcat verify-catalog` checks digests.", found.files);
    findings.push(Finding::of("files", summary, found.faults));
    findings.extend(work_in_progress(storage, version, &listed).await);
    Ok(findings)
}

async fn work_in_progress(
    storage: &Storage,
    version: &Version,
    listed: &[ObjectMeta],
) -> [Finding; 4] {
    let io = storage.objects();
    let open = |note| -> Vec<EditionRef> {
        noted(listed, note).map(|(name, _)| name).filter(|n| !is_settled(version, n)).collect()
    };
    let [working, journals, uploads] = [Note::Working, Note::Journal, Note::Registration].map(open);
    let mut sealed = unrecorded_in(listed, version);
    sealed.retain(|(name, _)| !uploads.contains(name));
    let faults = |reads: Vec<Option<ReadError>>| -> Vec<Fault> {
        reads.into_iter().flatten().map(|error| Fault::new(error, false)).collect()
    };
    let claims = working.iter().map(async |name| WorkingCopy::check_claim(io, name).await.err());
    let entries = journals
        .iter()
        .map(async |name| io.document::<Journal>(&Note::Journal.of(name)).await.err());
    let letters = uploads.iter().map(async |name| {
        let letter = io.document::<Registration>(&Note::Registration.of(name)).await;
        letter.err().or(Edition::read(io, name).await.err())
    });
    let manifests = sealed.iter().map(async |(name, _)| Edition::read(io, name).await.err());
    let listing = "`refcat admin editions --state unrecorded` lists them.";
    let finishing = "If no seal is running, run `refcat repair`, or `refcat seal` again.";
    [
        Finding::of("working-copies", working.len().to_string(), faults(io.all(claims).await)),
        Finding::leftovers("journals", journals.len(), finishing, faults(io.all(entries).await)),
        Finding::of("inbox", uploads.len().to_string(), faults(io.all(letters).await)),
        Finding::leftovers("unrecorded", sealed.len(), listing, faults(io.all(manifests).await)),
    ]
}
