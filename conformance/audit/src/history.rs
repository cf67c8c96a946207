//! Follows the chain of versions from `first_seq`, and checks how each follows the one before.

use rayon::prelude::*;
use stocktake_spec::model::recovery::{Flaw, Skipped, is_frozen};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Place, Version};

use crate::log::{Log, Read};
use crate::marker::{self, CURRENT};
use crate::report::{Doubt, Site};
use crate::{Audit, Counts, Error, Progress, alone, moves};

/// Versions are fetched this many at a time, while the batch before is checked.
const BATCH: usize = 4;

pub(crate) struct History<'a, L> {
    audit: &'a Audit<'a>,
    log: L,
    /// The seq after the last one that was looked for.
    next_seq: u64,
    /// The first and last seq of each run of absent versions.
    gaps: Vec<(u64, u64)>,
}

impl<'a, L: Log<'a>> History<'a, L> {
    pub fn new(audit: &'a Audit) -> Self {
        let (log, next_seq) = (L::new(audit, audit.findings), audit.marker.first_seq.max(1));
        Self { audit, log, next_seq, gaps: Vec::new() }
    }

    /// The newest version that could be decoded.
    pub fn newest(&self) -> &Version {
        self.log.version()
    }

    /// Checks every version that has not been checked yet.
    pub fn catch_up(
        &mut self,
        checked: &mut Counts,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(), Error> {
        let mut seqs = self.log.list(self.next_seq)?;
        if let Some(&highest) = seqs.last()
            && highest - self.next_seq >= seqs.len() as u64
        {
            // A listing that runs beside a writer can show a new root and miss the one before.
            seqs.extend(self.log.list(self.next_seq)?.range(..highest));
        }
        let (audit, seqs) = (self.audit, Vec::from_iter(seqs));
        let mut batches = seqs.chunks(BATCH);
        let mut fetch_next = || -> Vec<_> {
            let batch = batches.next().unwrap_or_default();
            batch.par_iter().map(|&seq| (seq, L::read_ahead(audit, seq))).collect()
        };
        let mut fetched = fetch_next();
        while !fetched.is_empty() {
            let check = || {
                for (seq, ahead) in fetched {
                    self.check(seq, ahead, checked);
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

    fn check(&mut self, seq: u64, ahead: L::Ahead, checked: &mut Counts) {
        let (audit, path) = (self.audit, L::path(seq));
        let site = audit.findings.at(Some(seq), &path);
        let read = self.log.advance(seq, ahead);
        if matches!(read, Read::Absent) {
            self.gaps.push((self.next_seq, seq));
        } else if seq > self.next_seq {
            self.gaps.push((self.next_seq, seq - 1));
        }
        self.next_seq = seq + 1;
        let Read::Version(step) = read else { return };
        checked.versions += 1;
        checked.leaves += step.leaves;

        let version = self.log.version();
        self.check_links(version, site);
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

    fn check_links(&self, version: &Version, site: Site) {
        let is_recovery = ["correct", "restore"].contains(&version.event.kind.as_str());
        let (seq, base) = (version.seq, version.previous_inventory.unwrap_or(0));
        if base >= seq || (base + 1 < seq && !is_recovery) {
            let message = format!("it was built on version {base}, not on {}", seq - 1);
            site.broke(Rule::ContiguousRoots, message);
        }
        let (ours, epoch) = (version.restore_epoch, self.audit.marker.restore_epoch);
        if ours != epoch {
            let message = format!("it is of epoch {ours}, but the marker says {epoch}");
            site.broke(Rule::RestoreAbandons, message);
        }
    }

    /// Reads again the versions that a `correct` passed over, since none is kept.
    fn check_correction(&self, site: Site) {
        let (audit, result) = (self.audit, self.log.version());
        let from = result.previous_inventory.unwrap_or(0);
        let has_gap = self.gaps.last().is_some_and(|&(_, last)| last >= from);
        if from < audit.marker.first_seq || !self.log.is_whole() {
            return;
        }
        let is_present =
            |seq: &u64| !has_gap || !self.gaps.iter().any(|g| (g.0..=g.1).contains(seq));
        let mut log = L::new(audit, audit.unheard);
        let mut versions = Vec::new();
        for seq in (from..result.seq).filter(is_present) {
            if let Read::Version(_) = log.advance(seq, L::read_ahead(audit, seq))
                && log.is_whole()
            {
                versions.push(log.version().clone());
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
        let Audit { marker, findings, .. } = self.audit;
        // Retention may have deleted versions while we read them.
        let now = marker::again(self.audit).unwrap_or_else(|| marker.clone());
        if now.restore_epoch != marker.restore_epoch {
            return Err(Error::Restored);
        }
        let unit = L::UNIT;
        let lost = |seq, message: String| {
            findings.at(Some(seq), &L::path(seq)).broke(Rule::ContiguousRoots, message);
        };
        for &(first, last) in &self.gaps {
            match first.max(now.first_seq) {
                first if first == last => lost(first, format!("this {unit} is missing")),
                first if first < last => {
                    lost(first, format!("{unit}s {first} to {last} are missing"))
                }
                _ => {}
            }
        }
        let (first, head) = (marker.first_seq.max(1), self.next_seq - 1);
        let mut unexplained = if head < first { unexplained_manifest(self.audit)? } else { None };
        // The first seal may have committed and tidied up meanwhile.
        if unexplained.is_some() && !self.log.list(first)?.is_empty() {
            unexplained = None;
        }
        let hinted = self.log.finish();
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
            let message = format!("a restore has begun and not written this {unit}; run it again");
            findings.at(Some(first), &L::path(first)).doubt(Doubt::RestorePending, message);
        } else if hinted > 0 || first > 1 || marker.restore_epoch > 0 {
            lost(first, format!("there is no {unit}, though versions once existed"));
        } else if let Some(manifest) = unexplained {
            lost(1, format!("there is no {unit}, though {manifest} shows that versions existed"));
        }
        Ok(None)
    }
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
