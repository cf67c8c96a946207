//! The root-and-leaf log: its roots, the hashes that link them, and `CURRENT`.

use std::collections::BTreeSet;
use std::io;

use stocktake_spec::document::Current;
use stocktake_spec::rules::Rule;
use stocktake_spec::{Sha256, Version};
use stocktake_suite::catalog::check::{root_path, seq_of};

use crate::log::{Log, Read};
use crate::marker::{self, CURRENT};
use crate::report::{Findings, Note};
use crate::root_text::RootText;
use crate::walk::Walk;
use crate::{Audit, Error};

pub(crate) struct Roots<'a> {
    audit: &'a Audit<'a>,
    findings: &'a Findings,
    walk: Walk<'a>,
    hint: Option<Current>,
    /// The seq and hash of the last root that was read, whether or not it could be decoded.
    last: Option<(u64, Sha256)>,
}

impl<'a> Log<'a> for Roots<'a> {
    type Ahead = io::Result<Option<(Sha256, Result<RootText, Vec<u8>>)>>;

    const UNIT: &'static str = "root";

    fn new(audit: &'a Audit<'a>, findings: &'a Findings) -> Self {
        // CURRENT is written after its root, so it is read before the roots are listed.
        let hint = marker::hint(audit, findings);
        Self { audit, findings, walk: Walk::new(audit.source, findings), hint, last: None }
    }

    fn path(seq: u64) -> String {
        root_path(seq)
    }

    fn list(&self, from: u64) -> Result<BTreeSet<u64>, Error> {
        let names = marker::children(self.audit.source, "inventory")?;
        let seqs = names.iter().filter_map(|name| seq_of(&format!("inventory/{name}")));
        Ok(seqs.filter(|seq| *seq >= from).collect())
    }

    fn read_ahead(audit: &Audit, seq: u64) -> Self::Ahead {
        let bytes = audit.source.document(&root_path(seq))?;
        Ok(bytes.map(|bytes| (Sha256::of(&bytes), RootText::split(bytes))))
    }

    fn advance(&mut self, seq: u64, ahead: Self::Ahead) -> Read {
        let path = root_path(seq);
        let site = self.findings.at(Some(seq), &path);
        let (hash, text) = match site.read(ahead) {
            Some(Some(found)) => found,
            Some(None) => return Read::Absent,
            None => return Read::Unusable,
        };
        if self.hint.as_ref().is_some_and(|hint| hint.seq == seq && hint.root_sha256 != hash) {
            let message = format!("its hash is not that of {path}, so one of the two has changed");
            self.findings.at(Some(seq), CURRENT).note(Note::Hint, message);
        }
        let parent = self.last.replace((seq, hash)).filter(|(at, _)| at + 1 == seq);
        let Some((root, step)) = self.walk.advance(seq, text) else { return Read::Unusable };
        let broke = |message: String| site.broke(Rule::ContiguousRoots, message);
        if root.seq != seq {
            broke(format!("it says that it is version {}", root.seq));
        }
        if root.parent_sha256.zip(parent).is_some_and(|(stated, (_, found))| stated != found) {
            let before = root_path(seq - 1);
            broke(format!("its parent_sha256 is not the hash of {before}, which may have changed"));
        }
        Read::Version(step.into())
    }

    fn version(&self) -> &Version {
        &self.walk.version
    }

    fn is_whole(&self) -> bool {
        self.walk.unread.is_empty()
    }

    fn finish(self) -> u64 {
        let reformatted = self.walk.reformatted.into_inner();
        if reformatted > 0 {
            let message = format!(
                "{reformatted} of its leaves are not in the prescribed bytes. Readers accept them, \
                 but a writer that encodes one again gets another hash"
            );
            self.findings.at(None, "inventory/leaves/").note(Note::LeafFormatting, message);
        }
        self.hint.map_or(0, |hint| hint.seq)
    }
}
