//! Walks the whole retained history of a stored catalog, read-only, and reports each broken rule.
//!
//! ```no_run
//! let report = stocktake_audit::audit(&"stats".parse()?, &Default::default(), |_| {})?;
//! println!("{report}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It judges with the spec's model, and shares no rule with any implementation.

mod alone;
mod delta;
mod documents;
mod editions;
mod history;
mod kept;
mod log;
mod marker;
mod moves;
mod report;
mod root_text;
mod roots;
mod source;
mod step;
mod walk;

use std::collections::BTreeMap;
use std::time::Instant;

use refcat_stores::{Location, Options};
pub use report::{Counts, Doubt, Finding, Kind, LISTED_MAX, Note, Omitted, Report};
use stocktake_spec::document::Marker;
use stocktake_spec::rules::Rule;
pub use stocktake_suite::harness::Verdict;

use crate::delta::Delta;
use crate::history::History;
use crate::log::Log;
use crate::report::Findings;
use crate::roots::Roots;
use crate::source::Source;

/// Choices for [`audit`].
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Check the size of each edition's files, and do not read them.
    pub sizes_only: bool,
    /// Variables to use in place of the process's environment.
    pub environment: Option<BTreeMap<String, String>>,
}

/// How far an audit has come.
#[derive(Debug, Clone, Copy)]
pub enum Progress {
    Versions { done: u64, total: u64 },
    Products { done: u64, total: u64 },
}

/// Why no audit could be made. None of these is a verdict on the catalog.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Open(#[from] refcat_stores::Error),
    #[error("cannot read {what}: {source}; check the location, and that you may read and list it")]
    Unreadable { what: String, source: std::io::Error },
    #[error("{0}")]
    NotACatalog(String),
    #[error("a restore began during the audit; run it again once that has finished")]
    Restored,
    #[error("cannot start threads: {0}")]
    Threads(String),
}

/// What every part of one audit shares.
struct Audit<'a> {
    source: &'a Source,
    marker_name: &'static str,
    marker: Marker,
    findings: &'a Findings,
    /// For what a second reading finds again.
    unheard: &'a Findings,
}

impl<'a> Audit<'a> {
    /// Checks the versions, then the editions of the newest, and gives the last seq that it read.
    fn walk<L: Log<'a>>(
        &'a self,
        settings: &Settings,
        checked: &mut Counts,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Option<u64>, Error> {
        let mut history = History::<L>::new(self);
        history.catch_up(checked, progress)?;
        let damage = editions::check(self, history.newest(), settings, checked, progress);
        if !damage.is_empty() {
            let seq = Some(history.newest().seq);
            // An edition that has been retired since may have lost its files with good reason.
            history.catch_up(checked, &|_| {})?;
            for found in damage {
                if history.newest().entry(&found.of.product, found.of.edition).is_some() {
                    self.findings.at(seq, &found.file).broke(Rule::BytesPresent, found.message);
                }
            }
        }
        history.finish()
    }
}

/// Requests in flight to a cloud store, where waiting costs more than checking.
const REQUESTS_MAX: usize = 64;

/// Audits the catalog at `location`, which may be in use. This blocks, and runs its own threads.
pub fn audit(
    location: &Location,
    settings: &Settings,
    progress: impl Fn(Progress) + Sync,
) -> Result<Report, Error> {
    let options = Options { environment: settings.environment.clone(), retries: true };
    let objects = location.open(&options)?.objects();
    let (source, threads) = match location.folder() {
        // Zero is a thread for each core.
        Some(folder) => (Source::Folder(folder.into(), objects), 0),
        None => {
            let runtime = tokio::runtime::Runtime::new();
            let runtime = runtime.map_err(|error| Error::Threads(error.to_string()))?;
            (Source::Store(objects, runtime), REQUESTS_MAX)
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| Error::Threads(error.to_string()))?;
    pool.install(|| run(source, location.to_string(), settings, &progress))
}

fn run(
    source: Source,
    catalog: String,
    settings: &Settings,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Report, Error> {
    let started = Instant::now();
    let findings = Findings::default();
    let mut checked = Counts::default();
    // Only the marker says which roots count, so nothing is judged without it.
    let (first_seq, head_seq) = match marker::open(&source, &catalog, &findings)? {
        Some((marker_name, marker)) => {
            let (source, findings, unheard) = (&source, &findings, &Findings::default());
            let audit = Audit { source, marker_name, marker, findings, unheard };
            let head = match marker_name {
                marker::DELTA_MARKER => audit.walk::<Delta>(settings, &mut checked, progress),
                _ => audit.walk::<Roots>(settings, &mut checked, progress),
            };
            (audit.marker.first_seq, head?)
        }
        None => (1, None),
    };
    let [(violations, more_violations), (doubts, more_doubts), (notes, more_notes)] =
        findings.into_lists();
    let verdict = match (violations.is_empty(), doubts.is_empty()) {
        (false, _) => Verdict::Fail,
        (true, false) => Verdict::Inconclusive,
        (true, true) => Verdict::Pass,
    };
    Ok(Report {
        verdict,
        catalog,
        first_seq,
        head_seq,
        violations,
        doubts,
        notes,
        omitted: Omitted { violations: more_violations, doubts: more_doubts, notes: more_notes },
        checked,
        sizes_only: settings.sizes_only,
        seconds: started.elapsed().as_secs_f64(),
    })
}
