//! The Delta log. The spec does not lay out its bytes, so the backend's own reader decodes each
//! version and checks its sums. What the versions say is judged like any others.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use refcat_catalog::log::{InventoryLog, Snapshot};
use refcat_catalog::{Objects, ReadError, SystemHost};
use refcat_delta::DeltaLog;
use stocktake_spec::Version;
use stocktake_spec::rules::Rule;

use crate::log::{Log, Read};
use crate::report::{Doubt, Findings};
use crate::step::Step;
use crate::{Audit, Error, REQUESTS_MAX};

const LOG: &str = "inventory/_delta_log/";

pub(crate) struct Delta<'a> {
    audit: &'a Audit<'a>,
    findings: &'a Findings,
    io: Objects,
    last: Snapshot,
    /// Why the seq before could not be read. One damaged file spoils every version that needs it.
    failure: Option<ReadError>,
}

impl Delta<'_> {
    fn report(&mut self, seq: Option<u64>, error: ReadError) {
        if self.failure.replace(error.clone()).as_ref() == Some(&error) {
            return;
        }
        let at = |path| self.findings.at(seq, path);
        match &error {
            ReadError::Invalid { path, detail } => {
                at(path).broke(Rule::ValidDocuments, format!("it is damaged: {detail}"))
            }
            ReadError::Lost => at(LOG).broke(Rule::ContiguousRoots, "every commit is missing"),
            ReadError::Unsupported { path, detail } => at(path).doubt(Doubt::Unsupported, detail),
            ReadError::Unreadable { path, detail } => {
                at(path).doubt(Doubt::Unreadable, format!("cannot read it: {detail}"))
            }
            ReadError::Refused(refusal) => at(LOG).doubt(Doubt::Unreadable, &refusal.message),
        }
    }
}

impl<'a> Log<'a> for Delta<'a> {
    /// A version is read from the one before, so nothing can be read ahead.
    type Ahead = ();

    const UNIT: &'static str = "version";

    fn new(audit: &'a Audit<'a>, findings: &'a Findings) -> Self {
        let host = Arc::new(SystemHost::default());
        let io = Objects::new(audit.source.objects(), host, REQUESTS_MAX);
        Self { audit, findings, io, last: Snapshot::default(), failure: None }
    }

    /// Other tools' commits take no seq, so a seq does not tell its commit's name.
    fn path(_: u64) -> String {
        LOG.into()
    }

    fn list(&self, from: u64) -> Result<BTreeSet<u64>, Error> {
        let listed = self.audit.source.wait(DeltaLog::default().stored_since(&self.io, from - 1));
        listed.map(BTreeSet::from_iter).map_err(|error| Error::Unreadable {
            what: LOG.into(),
            source: io::Error::other(stocktake_spec::outcome::Refusal::from(error).message),
        })
    }

    fn read_ahead(_: &Audit, _: u64) {}

    fn advance(&mut self, seq: u64, (): ()) -> Read {
        match self.audit.source.wait(DeltaLog::default().version(&self.io, seq, Some(&self.last))) {
            Ok(Some(next)) => {
                let step = Step::between(&self.last.version, &next.version);
                (self.last, self.failure) = (next, None);
                Read::Version(step.into())
            }
            Ok(None) => Read::Absent,
            Err(error) => {
                self.report(Some(seq), error);
                Read::Unusable
            }
        }
    }

    fn version(&self) -> &Version {
        &self.last.version
    }

    fn is_whole(&self) -> bool {
        true
    }

    /// Opens the table as a new reader would, which also meets what came after the last version.
    fn finish(mut self) -> u64 {
        let Audit { source, marker, .. } = self.audit;
        if let Err(error) = source.wait(DeltaLog::default().head(&self.io, marker, None)) {
            self.report(None, error);
        }
        0
    }
}
