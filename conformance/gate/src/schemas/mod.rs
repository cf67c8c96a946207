//! Compares the two schemas of each kind of document.

mod blame;
mod generate;
mod shape;
mod trial;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use jsonschema::Validator;
use refschema_engine::schema::{Compiled, Document};
use refschema_engine::{Budgets, Json};
use serde_json::Value;

use self::generate::Generator;
use self::shape::Shape;
use self::trial::Trial;
use crate::finding::{Analysis, Remedy};
use crate::side::{Side, text_of};
use crate::{Check, Finding, Kind, Level, Position, Result, samples};

pub fn budgets() -> Budgets {
    Budgets { schema_nodes: 1 << 15, ..Budgets::generous() }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Sample,
    Generated,
    /// Generated, with a field that its schema allows but does not declare.
    Extended,
    Catalog,
}

/// A document of the corpus.
#[derive(Clone)]
pub struct Stored {
    origin: Origin,
    name: String,
    json: Json,
}

impl Stored {
    /// The error says why the bytes are no document, and quotes none of them.
    pub fn read(origin: Origin, name: &str, bytes: &[u8]) -> std::result::Result<Self, String> {
        let json = Json::parse(text_of(bytes)?).map_err(|error| error.message)?;
        Ok(Self { origin, name: name.into(), json })
    }
}

pub struct Schema<'a> {
    side: &'a Side,
    path: &'a str,
    value: Value,
    compiled: Compiled,
    shape: Shape,
    validator: OnceCell<Option<Validator>>,
}

impl<'a> Schema<'a> {
    fn read_all(side: &'a Side) -> Result<BTreeMap<&'a str, Rc<Self>>> {
        let read = |(kind, path)| {
            let value: Value = side.json(path)?.unwrap_or_default();
            let compiled = Compiled::new(&(&value).into(), &budgets());
            let compiled = compiled.map_err(|error| side.unusable(path, error))?;
            let (shape, validator) = (Shape::of(&value), OnceCell::new());
            Ok((kind, Rc::new(Self { side, path, value, compiled, shape, validator })))
        };
        side.schemas()?.into_iter().map(read).collect()
    }

    fn accepts(&self, json: &Json) -> Option<bool> {
        self.compiled.accepts(&Document::admit(json, &budgets()).ok()?).ok()
    }

    /// For what the engine keeps to itself: the names in a document.
    fn validator(&self) -> Option<&Validator> {
        let build = || jsonschema::options().offline().build(&self.value).ok();
        self.validator.get_or_init(build).as_ref()
    }

    fn position(&self, pointer: &str) -> Position {
        self.side.position(self.path, pointer)
    }
}

#[derive(Clone)]
pub struct Pair<'a> {
    kind: &'a str,
    base: Rc<Schema<'a>>,
    new: Rc<Schema<'a>>,
}

/// A kind that both sides have.
struct Shared<'a> {
    pair: Pair<'a>,
    stored: Trial<'a>,
    written: Trial<'a>,
    overlaps: bool,
}

pub struct Kinds<'a> {
    base: &'a Side,
    base_schemas: BTreeMap<&'a str, Rc<Schema<'a>>>,
    new_schemas: BTreeMap<&'a str, Rc<Schema<'a>>>,
    shared: BTreeMap<&'a str, Shared<'a>>,
}

#[derive(Default)]
pub struct Summary {
    pub findings: Vec<Finding>,
    pub kinds: Vec<Kind>,
    pub analyses: Vec<Analysis>,
}

impl<'a> Kinds<'a> {
    pub fn read(base: &'a Side, new: &'a Side, show_values: bool) -> Result<Self> {
        let (new_schemas, base_schemas) = (Schema::read_all(new)?, Schema::read_all(base)?);
        let share = |(&kind, base): (&&'a str, &Rc<Schema<'a>>)| {
            let pair = Pair { kind, base: base.clone(), new: new_schemas.get(kind)?.clone() };
            let [stored, written] = [Check::StoredCatalogs, Check::OldReaders]
                .map(|check| Trial::new(pair.clone(), check, show_values));
            Some((kind, Shared { pair, stored, written, overlaps: false }))
        };
        let shared = base_schemas.iter().filter_map(share).collect();
        Ok(Self { base, base_schemas, new_schemas, shared })
    }

    /// Where stored documents of one kind go.
    pub fn stored(&mut self, kind: &str) -> Option<&mut Trial<'a>> {
        self.shared.get_mut(kind).map(|shared| &mut shared.stored)
    }

    pub fn catalog_documents(&self) -> u64 {
        self.shared.values().map(|shared| shared.stored.counts.catalog).sum()
    }

    /// A place for a finding that concerns no one file.
    pub fn position(&self) -> Position {
        let first = self.new_schemas.values().next().map(|schema| schema.position(""));
        first.unwrap_or_else(|| self.base.position("schemas", ""))
    }

    /// Inspects the base's samples and the documents that each side's schemas generate.
    pub fn inspect_own_documents(&mut self) -> Result<Vec<Finding>> {
        let kinds: Vec<_> = self.base_schemas.keys().copied().collect();
        let mut samples = BTreeMap::<_, Vec<Stored>>::new();
        for (path, bytes) in &self.base.files {
            let Some(kind) = samples::kind_of_sample(path, &kinds) else { continue };
            let (name, Some(shared)) = (self.base.full(path), self.shared.get_mut(kind)) else {
                continue;
            };
            match Stored::read(Origin::Sample, &name, bytes) {
                Ok(sample) => samples.entry(kind).or_default().push(sample),
                Err(_) if samples::is_counterexample(path) => {}
                Err(why) => shared.stored.skip(Origin::Sample, &name, &why),
            }
        }
        let mut findings = Vec::new();
        for (kind, Shared { pair, stored, written, overlaps }) in &mut self.shared {
            let samples = samples.remove(kind).unwrap_or_default();
            let values: Vec<_> = samples.iter().filter_map(|it| it.json.to_value().ok()).collect();
            let mut generator =
                Generator::new([&pair.base.value, &pair.new.value].into_iter().chain(&values));
            for (trial, check) in
                [(&mut *stored, Check::StoredCatalogs), (written, Check::OldReaders)]
            {
                let (writer, reader) = trial.roles();
                let generated = generator.generate(writer, reader);
                trial.inspect(generated.documents)?;
                findings.extend(generated.undecided.iter().map(|it| undecided(pair, check, it)));
            }
            stored.inspect(samples)?;
            *overlaps = generator.overlap(&pair.base, &pair.new);
        }
        Ok(findings)
    }

    pub fn finish(self) -> Result<Summary> {
        let mut summary = Summary::default();
        if self.base_schemas.is_empty() {
            let (position, folder) = (self.position(), self.base.full("schemas/"));
            let message = "The corpus is empty, because the base has no schemas.".into();
            let advice = format!("Schemas are looked for in {folder}. Check --spec and --base.");
            let finding =
                Finding::new((Level::Inconclusive, Check::Corpus), "empty", position, message);
            summary.findings.push(finding.advising(Remedy::None, &advice));
        }
        for (kind, Shared { pair, stored, written, overlaps }) in self.shared {
            let position = pair.new.position("");
            if stored.counts.total() == 0 {
                let message = format!("The corpus is empty: no {kind} was found or generated.");
                let subject = format!("{kind}:empty");
                let finding = Finding::new(
                    (Level::Inconclusive, Check::Corpus),
                    &subject,
                    position.clone(),
                    message,
                );
                let advice = "Commit a valid sample to the base, or pass --catalog.";
                summary.findings.push(finding.about(kind).advising(Remedy::None, advice));
            }
            let added = pair.new.shape.fields_beyond(&pair.base.shape);
            summary.kinds.push(Kind {
                name: kind.into(),
                documents: stored.counts,
                new_documents: written.counts.total(),
                added_fields: added.into_iter().map(|(path, _)| path).collect(),
                position,
                overlaps,
            });
            for trial in [stored, written] {
                let (findings, analysis) = trial.finish()?;
                summary.findings.extend(findings);
                summary.analyses.extend(analysis);
            }
            summary.findings.extend(removed_fields(&pair));
        }
        for (kind, base) in &self.base_schemas {
            if !self.new_schemas.contains_key(kind) {
                let message = format!("The schema of {kind} documents was removed.");
                let (subject, position) = (format!("{kind}:removed"), base.position(""));
                let finding =
                    Finding::new((Level::Fail, Check::StoredCatalogs), &subject, position, message);
                summary.findings.push(finding.about(kind).advising(Remedy::Waiver, "Put it back."));
            }
        }
        for (kind, new) in &self.new_schemas {
            let base = self.base_schemas.get(kind).map(|base| &base.shape);
            for place in new.shape.beside(base) {
                let was_open = place.theirs.is_none_or(|base| base.closed_by.is_none());
                let Some(pointer) = place.mine.closed_by.as_ref().filter(|_| was_open) else {
                    continue;
                };
                let finding = unknown_fields_refused(
                    kind,
                    &format!("{kind}#{pointer}"),
                    new.position(pointer),
                );
                if summary.findings.iter().all(|known| known.id != finding.id) {
                    summary.findings.push(finding);
                }
            }
        }
        Ok(summary)
    }
}

fn undecided(Pair { kind, base, new }: &Pair<'_>, check: Check, pointer: &str) -> Finding {
    let (side, who) = match check {
        Check::OldReaders => (base, "new"),
        _ => (new, "stored"),
    };
    let message = format!("Could not decide whether all {who} {kind} documents meet #{pointer}.");
    let subject = format!("{kind}#{pointer}:undecided");
    let finding =
        Finding::new((Level::Inconclusive, check), &subject, new.position(pointer), message);
    let details = Vec::from_iter(
        side.value.pointer(pointer).map(|it| format!("it is {}", blame::shortened(it))),
    );
    let advice = "Restate it without lookaround, back-references, formats, counted `contains` or \
        very large sizes.";
    Finding { details, ..finding }.about(kind).advising(Remedy::Waiver, advice)
}

fn unknown_fields_refused(kind: &str, subject: &str, position: Position) -> Finding {
    let message =
        format!("Unknown fields must be ignored, but {kind} documents with one are refused.");
    let advice = "Remove the constraint, or no later minor version can add a field here.";
    Finding::new((Level::Fail, Check::UnknownFields), subject, position, message)
        .about(kind)
        .advising(Remedy::Waiver, advice)
}

/// A removed field breaks no validator, but its readers lose it and its name can be reused.
fn removed_fields(Pair { kind, base, new }: &Pair<'_>) -> Vec<Finding> {
    let finding = |(path, holder): (String, &Shape)| {
        let lists_fields =
            |site: &&String| new.value.pointer(&format!("{site}/properties")).is_some();
        let site = holder.sites.iter().find(lists_fields).or(holder.sites.first());
        let position = new.position(&format!("{}/properties", site.map_or("", String::as_str)));
        let message =
            format!("The {kind} field {path} was removed, and a minor version only adds.");
        Finding::new(
            (Level::Fail, Check::Version),
            &format!("{kind}:removed:{path}"),
            position,
            message,
        )
        .about(kind)
        .advising(Remedy::MajorVersion, "Keep it, and mark it `deprecated`.")
    };
    base.shape.fields_beyond(&new.shape).into_iter().map(finding).collect()
}
