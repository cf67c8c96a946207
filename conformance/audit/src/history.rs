//! Follows the chain of roots from `first_seq`, and checks how each is linked to the one before.

use std::collections::BTreeSet;
use std::io;

use rayon::prelude::*;
use stocktake_spec::document::{Current, Root};
use stocktake_spec::model::recovery::{Flaw, Skipped, is_frozen};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Place, Sha256, Version};
use stocktake_suite::catalog::check::{root_path, seq_of};

use crate::marker::{self, CURRENT};
use crate::report::{Doubt, Findings, Note, Site};
use crate::root_text::RootText;
use crate::walk::Walk;
use crate::{Audit, Counts, Error, Progress, alone, moves};

/// Roots are fetched this many at a time, while the batch before is checked.
const BATCH: usize = 4;

type Fetched = io::Result<Option<(Sha256, Result<RootText, Vec<u8>>)>>;

pub(crate) struct History<'a> {
    audit: &'a Audit<'a>,
    walk: Walk<'a>,
    hint: Option<Current>,
    /// The seq and hash of the last root that was read, whether or not it could be decoded.
    last: Option<(u64, Sha256)>,
    /// The seq after the last one that was looked for.
    next_seq: u64,
    /// The first and last seq of each run of absent roots.
    gaps: Vec<(u64, u64)>,
}

impl<'a> History<'a> {
    pub fn new(audit: &'a Audit) -> Self {
        let walk = Walk::new(audit.source, audit.findings);
        // CURRENT is written after its root, so it is read before the roots are listed.
        let (hint, next_seq) = (marker::hint(audit), audit.marker.first_seq.max(1));
        Self { audit, walk, hint, last: None, next_seq, gaps: Vec::new() }
    }

    /// The newest version that could be decoded.
    pub fn newest(&self) -> &Version {
        &self.walk.version
    }

    fn list(&self) -> Result<BTreeSet<u64>, Error> {
        let names = marker::children(self.audit.source, "inventory")?;
        let seqs = names.iter().filter_map(|name| seq_of(&format!("inventory/{name}")));
        Ok(seqs.filter(|seq| *seq >= self.next_seq).collect())
    }

    /// Checks every root that has not been checked yet.
    pub fn catch_up(
        &mut self,
        checked: &mut Counts,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(), Error> {
        let mut seqs = self.list()?;
        if let Some(&highest) = seqs.last()
            && highest - self.next_seq >= seqs.len() as u64
        {
            // A listing that runs beside a writer can show a new root and miss the one before.
            seqs.extend(self.list()?.range(..highest));
        }
        let (audit, seqs) = (self.audit, Vec::from_iter(seqs));
        let mut batches = seqs.chunks(BATCH);
        let mut fetch_next = || -> Vec<_> {
            let batch = batches.next().unwrap_or_default();
            batch.par_iter().map(|&seq| (seq, fetch(audit, seq))).collect()
        };
        let mut fetched = fetch_next();
        while !fetched.is_empty() {
            let check = || {
                for (seq, root) in fetched {
                    self.check(seq, root, checked);
                    progress(Progress::Versions {
                        done: checked.versions,
                        total: seqs.len() as u64,
                    });
                }
            };
            fetched = rayon::join(check, &mut fetch_next).1;
        }
        Ok(())
    }

    fn check(&mut self, seq: u64, fetched: Fetched, checked: &mut Counts) {
        let (audit, path) = (self.audit, root_path(seq));
        let site = audit.findings.at(Some(seq), &path);
        if matches!(fetched, Ok(None)) {
            self.gaps.push((self.next_seq, seq));
        } else if seq > self.next_seq {
            self.gaps.push((self.next_seq, seq - 1));
        }
        self.next_seq = seq + 1;
        let Some(Some((hash, text))) = site.read(fetched) else { return };
        checked.versions += 1;
        if self.hint.as_ref().is_some_and(|hint| hint.seq == seq && hint.root_sha256 != hash) {
            let message = format!("its hash is not that of {path}, so one of the two has changed");
            audit.findings.at(Some(seq), CURRENT).note(Note::Hint, message);
        }
        let parent = self.last.replace((seq, hash)).filter(|(at, _)| at + 1 == seq);
        let Some(step) = self.walk.advance(seq, text) else { return };
        checked.leaves += step.root.products.len() as u64;
        self.check_links(seq, &step.root, parent.map(|(_, hash)| hash), site);

        let version = &self.walk.version;
        alone::check(&step, version, audit.marker.replica, site);
        let is_first = seq == audit.marker.first_seq && version.restore_epoch > 0;
        match version.event.kind.as_str() {
            // An export copies the live view, and does not move by the table.
            _ if audit.marker.replica => {}
            "restore" if is_first && is_frozen(version) => {}
            "restore" if is_first => {
                let message = "it starts an epoch with embargo off, or with a release time";
                site.broke(Rule::RestoreAbandons, message);
            }
            "correct" => self.check_correction(site),
            _ if step.before.seq + 1 == seq => {
                checked.transitions += moves::check(audit, &step, version, site);
            }
            // The version before has expired, or has been reported already.
            _ => {}
        }
    }

    fn check_links(&self, seq: u64, root: &Root, parent: Option<Sha256>, site: Site) {
        let broke = |message: String| site.broke(Rule::ContiguousRoots, message);
        if root.seq != seq {
            broke(format!("it says that it is version {}", root.seq));
        }
        let is_recovery = ["correct", "restore"].contains(&root.event.kind.as_str());
        let base = root.previous_inventory.unwrap_or(0);
        if base >= seq || (base + 1 < seq && !is_recovery) {
            broke(format!("it was built on version {base}, not on {}", seq - 1));
        }
        if root.parent_sha256.zip(parent).is_some_and(|(stated, found)| stated != found) {
            let before = root_path(seq - 1);
            broke(format!("its parent_sha256 is not the hash of {before}, which may have changed"));
        }
        let (ours, epoch) = (root.restore_epoch, self.audit.marker.restore_epoch);
        if ours != epoch {
            let message = format!("it is of epoch {ours}, but catalog.json says {epoch}");
            site.broke(Rule::RestoreAbandons, message);
        }
    }

    /// Reads again the versions that a `correct` passed over, since none is kept.
    fn check_correction(&self, site: Site) {
        let (audit, result) = (self.audit, &self.walk.version);
        let from = result.previous_inventory.unwrap_or(0);
        let has_gap = self.gaps.last().is_some_and(|&(_, last)| last >= from);
        if from < audit.marker.first_seq || !self.walk.unread.is_empty() {
            return;
        }
        let is_present =
            |seq: &u64| !has_gap || !self.gaps.iter().any(|g| (g.0..=g.1).contains(seq));
        let reported = Findings::default();
        let mut walk = Walk::new(audit.source, &reported);
        let mut versions = Vec::new();
        for seq in (from..result.seq).filter(is_present) {
            if let Ok(Some((_, text))) = fetch(audit, seq)
                && walk.advance(seq, text).is_some()
                && walk.unread.is_empty()
            {
                versions.push(walk.version.clone());
            }
        }
        let Some((good, later)) = versions.split_first().filter(|(good, _)| good.seq == from)
        else {
            return;
        };
        let is_whole = versions.len() as u64 == result.seq - from;
        // The model skips a leaf that two versions share, so equal ones are made one.
        let mut result = result.clone();
        for (product, leaf) in &mut result.products {
            let mut read_again =
                versions.iter().filter_map(|version| version.products.get(product));
            if let Some(same) = read_again.rfind(|other| *other == leaf) {
                *leaf = same.clone();
            }
        }
        let skipped = Skipped { good, readable: &Vec::from_iter(later), lost: &[] };
        // Whether an edition's files were whole at the time can no longer be told.
        let (rule, message) = match skipped.flaw(&result, |_| false) {
            Some(Flaw::Resurrected(c)) => {
                let what = format!("{} of {} is {}", c.edition, c.product, c.to);
                (Rule::NoResurrection, format!("{what}, though it had been {}", c.from))
            }
            // A version that is damaged now may have been whole then, and would explain a takedown.
            Some(Flaw::Misplaced(c)) if is_whole || !matches!(c.to, Place::Withdrawn) => {
                let what = format!("{} of {} is {}", c.edition, c.product, c.to);
                (Rule::LegalTransition, format!("{what}, but version {from} had it {}", c.from))
            }
            Some(Flaw::EmbargoDropped) => {
                (Rule::NoStaleRelease, "embargo is off, but was on in a version passed over".into())
            }
            _ => return,
        };
        site.broke(rule, format!("after this correction, {message}"));
    }

    /// Reports what is missing from the chain, and gives its last seq.
    pub fn finish(self) -> Result<Option<u64>, Error> {
        let Audit { source, marker, findings } = self.audit;
        // Retention may have deleted roots while we read them.
        let now = marker::again(source).unwrap_or_else(|| marker.clone());
        if now.restore_epoch != marker.restore_epoch {
            return Err(Error::Restored);
        }
        let lost = |seq, message: &str| {
            findings.at(Some(seq), &root_path(seq)).broke(Rule::ContiguousRoots, message);
        };
        for &(first, last) in &self.gaps {
            match first.max(now.first_seq) {
                first if first == last => lost(first, "this root is missing"),
                first if first < last => {
                    lost(first, &format!("roots {first} to {last} are missing"))
                }
                _ => {}
            }
        }
        let reformatted = self.walk.reformatted.into_inner();
        if reformatted > 0 {
            let message = format!(
                "{reformatted} of its leaves are not in the prescribed bytes. Readers accept them, \
                 but a writer that encodes one again gets another hash"
            );
            findings.at(None, "inventory/leaves/").note(Note::LeafFormatting, message);
        }
        let (first, head) = (marker.first_seq.max(1), self.next_seq - 1);
        let hinted = self.hint.map_or(0, |hint| hint.seq);
        if head >= first {
            if hinted > head {
                let message = format!(
                    "it names version {hinted}, but the newest root is {head}. Either it is wrong \
                     or commits are lost; look for their roots in a backup"
                );
                findings.at(Some(hinted), CURRENT).doubt(Doubt::HintAhead, message);
            }
            return Ok(Some(head));
        }
        if marker.previous_first_seq.is_some() {
            let message = "a restore has begun and not written this root; run the restore again";
            findings.at(Some(first), &root_path(first)).doubt(Doubt::RestorePending, message);
        } else if hinted > 0 || first > 1 || marker.restore_epoch > 0 {
            lost(first, "there is no root, though versions once existed");
        } else if let Some(manifest) = unexplained_manifest(self.audit)?
            && source.size(&root_path(1)).is_ok_and(|root| root.is_none())
        {
            lost(1, &format!("there is no root, though {manifest} shows that versions existed"));
        }
        Ok(None)
    }
}

fn fetch(audit: &Audit, seq: u64) -> Fetched {
    let bytes = audit.source.document(&root_path(seq))?;
    Ok(bytes.map(|bytes| (Sha256::of(&bytes), RootText::split(bytes))))
}

/// A manifest that no seal or upload under way accounts for.
fn unexplained_manifest(audit: &Audit) -> Result<Option<String>, Error> {
    let is_absent = |path: &String| matches!(audit.source.size(path), Ok(None));
    for product in marker::children(audit.source, "products")? {
        for edition in marker::children(audit.source, &format!("products/{product}"))? {
            let manifest = format!("products/{product}/{edition}/manifest.json");
            let notes = [
                format!("products/{product}/journal/{edition}.json"),
                format!("products/{product}/uploading/{edition}.json"),
                format!("pending/{product}/{edition}.json"),
            ];
            if edition.parse::<EditionId>().is_ok()
                && !is_absent(&manifest)
                && notes.iter().all(is_absent)
            {
                return Ok(Some(manifest));
            }
        }
    }
    Ok(None)
}
