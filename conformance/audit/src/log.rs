//! What an audit needs from the way in which a catalog stores its versions.

use std::collections::BTreeSet;

use stocktake_spec::Version;

use crate::report::Findings;
use crate::step::Step;
use crate::{Audit, Error};

/// Reads versions in order of seq, and reports whatever is wrong with how they are stored.
pub(crate) trait Log<'a>: Send {
    /// What is read of a version ahead of its turn, on another thread.
    type Ahead: Send;

    /// What a message calls the stored form of one version.
    const UNIT: &'static str;

    fn new(audit: &'a Audit<'a>, findings: &'a Findings) -> Self;

    /// Where findings about the version at `seq` point.
    fn path(seq: u64) -> String;

    /// The seqs from `from` up for which anything is stored.
    fn list(&self, from: u64) -> Result<BTreeSet<u64>, Error>;

    fn read_ahead(audit: &Audit, seq: u64) -> Self::Ahead;

    fn advance(&mut self, seq: u64, ahead: Self::Ahead) -> Read;

    /// The last version that could be decoded.
    fn version(&self) -> &Version;

    /// Whether that version has all its products.
    fn is_whole(&self) -> bool;

    /// Reports what shows only once every version has been read, and gives the highest seq that
    /// anything but a version speaks of.
    fn finish(self) -> u64;
}

/// What was found at one seq.
pub(crate) enum Read {
    Absent,
    /// Why has been reported.
    Unusable,
    Version(Box<Step>),
}
