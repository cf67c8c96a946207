//! Runs documents through the engine in one direction, and groups the failures by cause.

use std::collections::BTreeMap;

use refschema_engine::schema::{Document, Issue};
use refschema_engine::{Policy, Work, compare};

use super::blame::{self, pointer_of};
use super::{Origin, Pair, Schema, Stored, budgets};
use crate::finding::{Analysis, Remedy};
use crate::{Check, Counts, Example, Finding, Level, Result};

const EXAMPLES_MAX: usize = 3;
const REPAIRS_PER_CAUSE: u64 = 20;
const DOCUMENT_BYTES_MAX: usize = 4_096;

pub struct Trial<'a> {
    pair: Pair<'a>,
    /// Stored catalogs or old readers.
    check: Check,
    show_values: bool,
    /// The documents that the writer's side accepts.
    pub counts: Counts,
    /// Those of a catalog that it does not.
    already_invalid: u64,
    skipped: Option<Finding>,
    causes: BTreeMap<String, Cause>,
    /// Some documents of each cause, for the repair report.
    repairs: Vec<Stored>,
}

struct Cause {
    finding: Finding,
    /// Whether it refuses generated documents that have only declared fields, and others.
    hits_declared: bool,
    hits_extended: bool,
}

fn tally(counts: &mut Counts, origin: Origin) {
    *match origin {
        Origin::Sample => &mut counts.samples,
        Origin::Generated | Origin::Extended => &mut counts.generated,
        Origin::Catalog => &mut counts.catalog,
    } += 1;
}

impl<'a> Trial<'a> {
    pub fn new(pair: Pair<'a>, check: Check, show_values: bool) -> Self {
        let (counts, causes, repairs) = Default::default();
        Self {
            pair,
            check,
            show_values,
            counts,
            already_invalid: 0,
            skipped: None,
            causes,
            repairs,
        }
    }

    /// The schema that the documents were written under, and the one that reads them.
    pub fn roles(&self) -> (&Schema<'a>, &Schema<'a>) {
        let Pair { base, new, .. } = &self.pair;
        if self.check == Check::OldReaders { (new, base) } else { (base, new) }
    }

    fn analyse(&self, documents: &[Stored]) -> refschema_engine::Result<Work> {
        let (writer, reader) = self.roles();
        let documents = documents.iter().map(|document| document.json.clone());
        compare(
            Policy::enforced(&writer.value),
            Policy::enforced(&reader.value),
            documents,
            budgets(),
        )
    }

    /// Records that a document could not be inspected.
    pub fn skip(&mut self, origin: Origin, name: &str, why: &str) {
        let Pair { kind, new, .. } = &self.pair;
        let finding = self.skipped.get_or_insert_with(|| {
            let message = format!("Some {kind} documents could not be inspected.");
            let subject = format!("{kind}:uninspected");
            Finding::new((Level::Inconclusive, Check::Corpus), &subject, new.position(""), message)
                .about(kind)
                .advising(Remedy::None, "Repair or remove them, and run the gate again.")
        });
        tally(&mut finding.documents, origin);
        if finding.details.len() < EXAMPLES_MAX {
            finding.details.push(format!("{name}: {why}"));
        }
    }

    pub fn inspect(&mut self, mut documents: Vec<Stored>) -> Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        let is_clear = |work: &Work| {
            let Some(counts) = work.impact.as_ref().map(|impact| impact.counts) else {
                return false;
            };
            counts.still_valid + counts.newly_invalid == work.progress.examined
        };
        let work = match self.analyse(&documents) {
            Ok(work) if is_clear(&work) => work,
            // The engine counts the documents that it could not use, but does not name them.
            _ => {
                documents.retain(|document| self.admit(document));
                self.analyse(&documents)?
            }
        };
        documents.iter().for_each(|document| tally(&mut self.counts, document.origin));
        for failure in work.impact.iter().flat_map(|impact| &impact.findings) {
            let document = &documents[failure.object_id as usize - 1];
            let Pair { base, new, .. } = &self.pair;
            let causes = blame::causes(&failure.snapshot.diagnostics, &base.value, &new.value);
            let causes: BTreeMap<_, _> =
                causes.into_iter().rev().map(|issue| (self.subject(issue), issue)).collect();
            let mut is_kept = false;
            for (subject, issue) in causes {
                is_kept |= self.record(subject, issue, document) <= REPAIRS_PER_CAUSE;
            }
            self.repairs.extend(is_kept.then(|| document.clone()));
        }
        Ok(())
    }

    /// Whether a document can be judged, and was valid when it was written.
    fn admit(&mut self, document: &Stored) -> bool {
        let (writer, reader) = self.roles();
        let was_valid = Document::admit(&document.json, &budgets()).and_then(|parsed| {
            reader.compiled.mismatch(&parsed)?;
            writer.compiled.accepts(&parsed)
        });
        match &was_valid {
            Ok(false) if document.origin == Origin::Catalog => self.already_invalid += 1,
            Ok(_) => {}
            Err(error) => self.skip(document.origin, &document.name, &error.message),
        }
        was_valid == Ok(true)
    }

    fn subject(&self, issue: &Issue) -> String {
        let missing = issue.reason.missing_property.iter().map(|name| format!(":{name}"));
        format!("{}#{}{}", self.pair.kind, pointer_of(issue), missing.collect::<String>())
    }

    /// Counts a document against a cause, and says how many that makes.
    fn record(&mut self, subject: String, issue: &Issue, document: &Stored) -> u64 {
        let mut cause = self.causes.remove(&subject).unwrap_or_else(|| self.cause(&subject, issue));
        cause.hits_declared |= document.origin == Origin::Generated;
        cause.hits_extended |= document.origin == Origin::Extended;
        let Counts { generated, .. } = cause.finding.documents;
        let is_generated = matches!(document.origin, Origin::Generated | Origin::Extended);
        if cause.finding.examples.len() < EXAMPLES_MAX && !(is_generated && generated > 0) {
            cause.finding.examples.push(self.example(issue, document, is_generated));
        }
        tally(&mut cause.finding.documents, document.origin);
        let Counts { samples, generated, catalog } = cause.finding.documents;
        self.causes.insert(subject, cause);
        if document.origin == Origin::Catalog { catalog } else { samples + generated }
    }

    fn cause(&self, subject: &str, issue: &Issue) -> Cause {
        let Pair { kind, base, new } = &self.pair;
        let path = issue.instance_path.as_deref().or(issue.instance_pattern.as_deref());
        let edit = blame::edit(pointer_of(issue), path.unwrap_or_default(), base, new);
        let place = path.filter(|it| !it.is_empty()).map(|it| format!(" at {it}"));
        let (place, why) = (place.unwrap_or_default(), &issue.message);
        let (message, advice) = match self.check {
            Check::OldReaders => (
                format!("Old readers refuse new {kind} documents{place}. {why}"),
                "Keep to what the base allows, and put anything new in an optional field.",
            ),
            _ => (
                format!("Stored {kind} documents become invalid{place}. {why}"),
                "Keep accepting all that the base accepts.",
            ),
        };
        let finding =
            Finding::new((Level::Fail, self.check), subject, new.position(&edit), message);
        let details = vec![blame::described(&edit, &base.value, &new.value)];
        let finding = Finding { details, ..finding };
        let finding = finding.about(kind).advising(Remedy::MajorVersion, advice);
        Cause { finding, hits_declared: false, hits_extended: false }
    }

    fn example(&self, issue: &Issue, stored: &Stored, is_generated: bool) -> Example {
        let is_shown = stored.origin != Origin::Catalog || self.show_values;
        let document = is_shown.then(|| stored.json.to_value().ok()).flatten();
        let pointer = document.as_ref().and_then(|it| blame::locate(issue, it, self.roles().1));
        let value = document.as_ref().zip(pointer.as_ref()).and_then(|(it, at)| it.pointer(at));
        let value =
            value.map(blame::shortened).filter(|it| it.starts_with('"') || !it.ends_with('…'));
        let is_small = is_generated && stored.json.as_str().len() <= DOCUMENT_BYTES_MAX;
        Example {
            name: stored.name.clone(),
            pointer,
            value,
            document: document.filter(|_| is_small),
        }
    }

    pub fn finish(self) -> Result<(Vec<Finding>, Option<Analysis>)> {
        let Pair { kind, new, .. } = &self.pair;
        let analysis = (!self.repairs.is_empty()).then(|| {
            let readers =
                if self.check == Check::OldReaders { "the base" } else { "the new schema" };
            self.analyse(&self.repairs).map(|work| Analysis {
                title: format!("{kind} documents that {readers} refuses"),
                work,
                names: (1..).zip(self.repairs.iter().map(|it| it.name.clone())).collect(),
            })
        });
        let mut findings = Vec::from_iter(self.skipped);
        if self.already_invalid > 0 {
            let (count, subject) = (self.already_invalid, format!("{kind}:already-invalid"));
            let message =
                format!("Some {kind} documents of the catalog are invalid at the base too.");
            let finding =
                Finding::new((Level::Reminder, Check::Corpus), &subject, new.position(""), message);
            let finding =
                Finding { documents: Counts { catalog: count, ..Counts::default() }, ..finding };
            findings
                .push(finding.about(kind).advising(Remedy::None, "`stocktake audit` names them."));
        }
        for (subject, Cause { mut finding, hits_declared, hits_extended }) in self.causes {
            if self.check == Check::StoredCatalogs && hits_extended && !hits_declared {
                let Finding { details, documents, examples, position, .. } = finding;
                let refusal = super::unknown_fields_refused(kind, &subject, position);
                finding = Finding { details, documents, examples, ..refusal };
            }
            findings.push(finding);
        }
        Ok((findings, analysis.transpose()?))
    }
}
