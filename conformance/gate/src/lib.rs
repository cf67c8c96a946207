//! Compares a spec in a working tree with the same spec at a base commit.
//!
//! ```no_run
//! let report = stocktake_gate::run(&stocktake_gate::Request::new("spec", "origin/main"))?;
//! print!("{}", report.text());
//! # Ok::<(), stocktake_gate::Error>(())
//! ```
//!
//! Each kind of document is a class of the schema-evolution engine. The base's schema is its
//! active revision, the new one is staged, and the objects are the base's samples, documents that
//! are generated from the base's schema, and those of a catalog.

mod behaviour;
mod catalog;
mod compatibility;
mod finding;
mod git;
mod pointer;
mod render;
mod samples;
mod schemas;
mod side;
mod solver;

use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;
use stocktake_suite::catalog::Backend;
pub use stocktake_suite::harness::Verdict;

use self::compatibility::Compatibility;
pub use self::finding::*;
use self::schemas::Kinds;
use self::side::Side;

/// What to compare.
pub struct Request {
    /// The spec's folder, in a git working tree.
    pub spec: PathBuf,
    /// Anything that names a commit of that repository.
    pub base: String,
    /// A catalog whose documents join the corpus. It is only read.
    pub catalog: Option<Arc<dyn ObjectStore>>,
    /// Whether the report may hold the catalog's paths and values.
    pub show_values: bool,
    /// What to replay the base's traces on.
    pub backends: Backends,
}

/// The backend for a trace's recipe. Without one, the trace runs on the reference catalog.
pub type Backends = fn(&serde_json::Value) -> Option<Box<dyn Backend>>;

impl Request {
    /// Compares the folder `spec` with its contents at `base`, without a catalog.
    pub fn new(spec: impl Into<PathBuf>, base: &str) -> Self {
        let (spec, base) = (spec.into(), base.into());
        Self { spec, base, catalog: None, show_values: false, backends: |_| None }
    }
}

/// Why nothing could be compared, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<refschema_engine::Error> for Error {
    fn from(error: refschema_engine::Error) -> Self {
        Self(error.message)
    }
}

type Result<T> = std::result::Result<T, Error>;

/// Runs every check. It blocks, so do not call it from async code.
pub fn run(request: &Request) -> Result<Report> {
    let (base, new, commit) = Side::both(&request.spec, &request.base)?;
    let compatibility = Compatibility::read(&base, &new)?;
    let mut kinds = Kinds::read(&base, &new, request.show_values)?;
    let (behaviour, compared) = behaviour::compare(&base, &new, request.backends)?;
    let mut findings = kinds.inspect_own_documents()?;
    if let Some(store) = &request.catalog {
        findings.extend(catalog::inspect(store, &mut kinds, request.show_values)?);
    }
    let summary = kinds.finish()?;
    findings.extend(summary.findings);
    findings.extend(behaviour);
    compatibility.judge(&summary.kinds, &mut findings);
    findings.sort_by(|one, other| one.order().cmp(&other.order()));
    Ok(Report {
        verdict: finding::verdict(&findings),
        base: request.base.clone(),
        base_commit: commit,
        findings,
        kinds: summary.kinds,
        behaviour: compared,
        analyses: summary.analyses,
    })
}
