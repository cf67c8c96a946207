//! Generates documents from one schema, each aimed at a constraint of the other.

use std::collections::BTreeSet;

use refschema_engine::Json;
use serde_json::Value;

use super::shape::Shape;
use super::{Origin, Schema, Stored};
use crate::solver::{Answer, Constraint, Formula, Solver};

/// Strings for the common formats, which the solver can test but not construct.
const FORMATS: [&str; 10] = [
    "2027-01-04T13:30:00Z",
    "2027-01-04",
    "13:30:00Z",
    "a@example.com",
    "https://example.com/a",
    "example.com",
    "192.0.2.1",
    "2001:db8::1",
    "/a",
    "not a format",
];
const HINTS_MAX: usize = 2_000;

pub struct Generator {
    solver: Solver,
}

#[derive(Default)]
pub struct Generated {
    pub documents: Vec<Stored>,
    /// Pointers to the reader's constraints that were neither broken nor proven safe.
    pub undecided: BTreeSet<String>,
}

fn collect_hints(value: &Value, hints: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_hints(item, hints)),
        Value::Object(members) => members.values().for_each(|it| collect_hints(it, hints)),
        _ if hints.len() < HINTS_MAX && !hints.contains(value) => hints.push(value.clone()),
        _ => {}
    }
}

impl Generator {
    /// The strings and numbers in `sources` are tried where a constraint is opaque.
    pub fn new<'a>(sources: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut hints = FORMATS.map(Value::from).to_vec();
        sources.into_iter().for_each(|source| collect_hints(source, &mut hints));
        Self { solver: Solver::new(hints) }
    }

    fn whole(&mut self, schema: &Schema<'_>) -> Formula {
        let constraints = self.solver.constraints(&schema.value);
        self.solver.all(constraints.iter().map(|it| it.formula))
    }

    /// Whether some document is known to be valid under both.
    pub fn overlap(&mut self, one: &Schema<'_>, other: &Schema<'_>) -> bool {
        let both = [self.whole(one), self.whole(other)];
        let both = self.solver.all(both);
        matches!(self.solver.solve(both), Answer::Found(_))
    }

    /// Documents that `writer` accepts: one that breaks each constraint of `reader` that can be
    /// broken, and one that uses each field.
    pub fn generate(&mut self, writer: &Schema<'_>, reader: &Schema<'_>) -> Generated {
        let valid = self.whole(writer);
        let [plain, extended] = [false, true].map(|extended| {
            let habits = self.habits(&writer.shape, Some(&reader.shape), extended);
            self.solver.all([valid, habits])
        });
        let (mut generated, mut seen) = (Generated::default(), BTreeSet::new());
        let mut keep = |origin, json: Json| {
            if seen.insert(json.as_str().to_owned()) {
                generated.documents.push(Stored { origin, name: "generated".into(), json });
            }
        };
        for Constraint { pointer, formula } in self.solver.constraints(&reader.value) {
            let mut is_decided = false;
            for (origin, written) in [(Origin::Generated, plain), (Origin::Extended, extended)] {
                let wanted = self.solver.all([written, !formula]);
                let answer = self.solver.solve(wanted);
                is_decided = answer == Answer::Nothing;
                let Answer::Found(document) = answer else { continue };
                let json = Json::from(&document);
                if (writer.accepts(&json), reader.accepts(&json)) == (Some(true), Some(false)) {
                    keep(origin, json);
                    is_decided = true;
                    break;
                }
            }
            if !is_decided {
                generated.undecided.insert(pointer.to_string());
            }
        }
        for used in self.uses(&writer.shape) {
            let wanted = self.solver.all([plain, used]);
            if let Answer::Found(document) = self.solver.solve(wanted) {
                let json = Json::from(&document);
                if writer.accepts(&json) == Some(true) {
                    keep(Origin::Generated, json);
                }
            }
        }
        generated
    }

    /// What a writer does although its schema does not demand it: it leaves out the fields that
    /// only the other side declares. Unless `extended`, it leaves out all that it does not declare.
    fn habits(&mut self, writer: &Shape, reader: Option<&Shape>, extended: bool) -> Formula {
        if writer.is_spelled_out {
            return Formula::TRUE;
        }
        let declared = self.solver.one_of(writer.fields.keys().map(String::as_str));
        let mut habits = Vec::new();
        if writer.is_record {
            let theirs = reader.iter().flat_map(|it| it.fields.keys().map(String::as_str));
            let unused = match extended || writer.others.is_some() {
                true => self.solver.one_of(theirs.filter(|it| !writer.fields.contains_key(*it))),
                false => !declared,
            };
            habits.push(self.solver.members(unused, Formula::FALSE));
        }
        for (name, field) in &writer.fields {
            let inner = self.habits(field, reader.and_then(|it| it.member(name)), extended);
            habits.push(self.solver.member(name, inner));
        }
        if let Some(others) = &writer.others {
            let inner = self.habits(others, reader.and_then(|it| it.others.as_deref()), extended);
            habits.push(self.solver.members(!declared, inner));
        }
        if let Some(items) = &writer.items {
            let inner = self.habits(items, reader.and_then(|it| it.items.as_deref()), extended);
            habits.push(self.solver.items(0, usize::MAX, inner));
        }
        self.solver.all(habits)
    }

    /// For each place in the shape, the statement that a document has something there.
    fn uses(&mut self, shape: &Shape) -> Vec<Formula> {
        let mut uses = vec![Formula::TRUE];
        for (name, field) in &shape.fields {
            let inner = self.uses(field);
            uses.extend(inner.into_iter().map(|it| !self.solver.member(name, !it)));
        }
        let declared = self.solver.one_of(shape.fields.keys().map(String::as_str));
        for inner in shape.others.as_ref().map(|it| self.uses(it)).unwrap_or_default() {
            uses.push(!self.solver.members(!declared, !inner));
        }
        for inner in shape.items.as_ref().map(|it| self.uses(it)).unwrap_or_default() {
            uses.push(!self.solver.items(0, usize::MAX, !inner));
        }
        uses
    }
}
