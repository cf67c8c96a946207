//! Turns a schema into the separate constraints that it puts on a whole document.
//!
//! A constraint that two schemas share gets the same formula in both, wherever each wrote it. So
//! only what really changed is ever searched.

use std::rc::Rc;

use jsonschema::Draft;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::formula::{Node, Type};
use super::{Formula, Solver, numbers};
use crate::pointer::{child, target_of};

/// One keyword of a schema, as a statement about the whole document.
#[derive(Debug, Clone)]
pub struct Constraint {
    /// A JSON Pointer to the keyword.
    pub pointer: Rc<str>,
    pub formula: Formula,
}

impl Solver {
    /// A document is valid if it meets all of these. The engine must have admitted `schema`, which
    /// rules out cycles and bounds the expansion of references.
    pub fn constraints(&mut self, schema: &Value) -> Vec<Constraint> {
        let draft = Draft::default().detect(schema);
        Translation { solver: self, root: schema, draft, done: FxHashMap::default() }.schema("")
    }
}

struct Translation<'a> {
    solver: &'a mut Solver,
    root: &'a Value,
    draft: Draft,
    done: FxHashMap<String, Vec<Constraint>>,
}

fn count(value: &Value) -> usize {
    value.as_f64().map_or(0, |count| count as usize)
}

fn keys(object: &Value) -> impl Iterator<Item = &str> {
    object.as_object().into_iter().flat_map(|members| members.keys().map(String::as_str))
}

/// The items of an array, or any other value by itself.
fn listed(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Translation<'_> {
    fn schema(&mut self, pointer: &str) -> Vec<Constraint> {
        if let Some(done) = self.done.get(pointer) {
            return done.clone();
        }
        let mut constraints = Vec::new();
        match self.root.pointer(pointer) {
            Some(Value::Bool(false)) => {
                constraints.push(Constraint { pointer: pointer.into(), formula: Formula::FALSE });
            }
            Some(schema) => {
                let only_refers = self.draft <= Draft::Draft7 && schema.get("$ref").is_some();
                for keyword in keys(schema).filter(|it| !only_refers || *it == "$ref") {
                    let here = child(pointer, keyword);
                    constraints.extend(self.applicator(schema, pointer, keyword));
                    let formulas = self.assertion(schema, pointer, keyword).into_iter();
                    constraints.extend(
                        formulas.map(|formula| Constraint { pointer: (*here).into(), formula }),
                    );
                }
            }
            None => {}
        }
        self.done.insert(pointer.into(), constraints.clone());
        constraints
    }

    fn whole(&mut self, pointer: &str) -> Formula {
        let constraints = self.schema(pointer);
        self.solver.all(constraints.iter().map(|it| it.formula))
    }

    /// The constraints of the subschema at `pointer`, each as `wrap` restates it.
    fn wrapped(
        &mut self,
        pointer: &str,
        mut wrap: impl FnMut(&mut Solver, Formula) -> Formula,
    ) -> Vec<Constraint> {
        let mut constraints = self.schema(pointer);
        constraints.iter_mut().for_each(|it| it.formula = wrap(self.solver, it.formula));
        constraints
    }

    fn unless(&mut self, excuse: Formula, pointer: &str) -> Vec<Constraint> {
        self.wrapped(pointer, |solver, formula| solver.any([excuse, formula]))
    }

    fn is_known(&self, keyword: &str) -> bool {
        self.draft
            >= match keyword {
                "const" | "contains" | "propertyNames" => Draft::Draft6,
                "if" => Draft::Draft7,
                "dependentRequired" | "dependentSchemas" => Draft::Draft201909,
                "prefixItems" => Draft::Draft202012,
                _ => Draft::Draft4,
            }
    }

    /// The value is not an object with this member.
    fn lacks(&mut self, name: &str) -> Formula {
        self.solver.member(name, Formula::FALSE)
    }

    /// The keywords that hand on the constraints of their subschemas.
    fn applicator(&mut self, schema: &Value, pointer: &str, keyword: &str) -> Vec<Constraint> {
        let (value, here) = (&schema[keyword], child(pointer, keyword));
        let branches = || (0..listed(value).len()).map(|at| format!("{here}/{at}"));
        let mut all = Vec::new();
        match keyword {
            _ if !self.is_known(keyword) => {}
            "$ref" => all.extend(target_of(value).iter().flat_map(|target| self.schema(target))),
            "allOf" => all.extend(branches().flat_map(|branch| self.schema(&branch))),
            "anyOf" | "oneOf" => {
                // Taking apart one branch is enough, and the largest has the most to tell apart.
                let largest = branches().max_by_key(|it| self.schema(it).len()).unwrap_or_default();
                let others: Vec<_> =
                    branches().filter(|it| *it != largest).map(|it| self.whole(&it)).collect();
                let others = self.solver.any(others);
                all = self.unless(others, &largest);
            }
            "if" => {
                let condition = self.whole(&here);
                all = self.unless(!condition, &child(pointer, "then"));
                all.extend(self.unless(condition, &child(pointer, "else")));
            }
            "dependentSchemas" | "dependencies" => {
                for name in keys(value) {
                    let absent = self.lacks(name);
                    all.extend(self.unless(absent, &child(&here, name)));
                }
            }
            "properties" | "patternProperties" => {
                for name in keys(value) {
                    let names = match keyword {
                        "properties" => self.solver.one_of([name]),
                        _ => self.solver.pattern(name),
                    };
                    all.extend(self.wrapped(&child(&here, name), |s, each| s.members(names, each)));
                }
            }
            "additionalProperties" => {
                let mut declared = vec![self.solver.one_of(keys(&schema["properties"]))];
                declared
                    .extend(keys(&schema["patternProperties"]).map(|it| self.solver.pattern(it)));
                let others = !self.solver.any(declared);
                all = self.wrapped(&here, |solver, each| solver.members(others, each));
            }
            "propertyNames" => {
                all = self.wrapped(&here, |solver, names| solver.members(!names, Formula::FALSE));
            }
            "prefixItems" | "items" if value.is_array() => {
                for (at, item) in branches().enumerate() {
                    all.extend(self.wrapped(&item, |solver, each| solver.items(at, at + 1, each)));
                }
            }
            "items" | "additionalItems" => {
                let tuple = if keyword == "items" { "prefixItems" } else { "items" };
                let from = schema[tuple].as_array().filter(|_| self.is_known(tuple)).map(Vec::len);
                if let Some(from) = from.or((keyword == "items").then_some(0)) {
                    all = self.wrapped(&here, |solver, each| solver.items(from, usize::MAX, each));
                }
            }
            _ => {}
        }
        all
    }

    /// The keywords that state something of their own.
    fn assertion(&mut self, schema: &Value, pointer: &str, keyword: &str) -> Vec<Formula> {
        let (value, here) = (&schema[keyword], child(pointer, keyword));
        let formula = match keyword {
            _ if !self.is_known(keyword) => return Vec::new(),
            "type" => {
                let types: Vec<_> = listed(value).iter().map(|name| self.of_type(name)).collect();
                self.solver.any(types)
            }
            "const" => self.solver.constant(value),
            "enum" => {
                let all: Vec<_> = listed(value).iter().map(|it| self.solver.constant(it)).collect();
                self.solver.any(all)
            }
            "not" => !self.whole(&here),
            "oneOf" => {
                let (mut earlier, mut overlaps) = (Formula::FALSE, Vec::new());
                for at in 0..listed(value).len() {
                    let branch = self.whole(&format!("{here}/{at}"));
                    overlaps.push(!self.solver.all([earlier, branch]));
                    earlier = self.solver.any([earlier, branch]);
                }
                return overlaps;
            }
            "required" => return self.required(value),
            "dependentRequired" | "dependencies" => {
                let mut all = Vec::new();
                for name in keys(value).filter(|name| value[name].is_array()) {
                    let (absent, required) = (self.lacks(name), self.required(&value[name]));
                    all.extend(required.into_iter().map(|it| self.solver.any([absent, it])));
                }
                return all;
            }
            "multipleOf" => self.solver.numeric(Node::MultipleOf, keyword, value),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                return Vec::from_iter(self.bound(schema, keyword));
            }
            "minLength" | "maxLength" => self.size(Type::String, keyword, value),
            "minItems" | "maxItems" => self.size(Type::Array, keyword, value),
            "minProperties" | "maxProperties" => self.size(Type::Object, keyword, value),
            "pattern" => self.solver.pattern(value.as_str().unwrap_or_default()),
            "uniqueItems" if *value == true => self.solver.atom(Node::Unique),
            "contains" => self.contains(schema, &here),
            // Later drafts make these annotations.
            "format" | "contentEncoding" | "contentMediaType" if self.draft <= Draft::Draft7 => {
                let mut test = json!({ "$schema": self.root["$schema"], keyword: value });
                if let Some(encoding) = schema.get("contentEncoding") {
                    test["contentEncoding"] = encoding.clone();
                }
                self.solver.opaque_schema(Type::String, &test)
            }
            _ => return Vec::new(),
        };
        vec![formula]
    }

    fn of_type(&mut self, name: &Value) -> Formula {
        let is = self.solver.atom(Node::Is(match name.as_str() {
            Some("null") => Type::Null,
            Some("boolean") => Type::Boolean,
            Some("string") => Type::String,
            Some("array") => Type::Array,
            Some("object") => Type::Object,
            _ => Type::Number,
        }));
        let whole = (name == "integer").then(|| self.solver.atom(Node::MultipleOf(numbers::ONE)));
        self.solver.all(whole.into_iter().chain([is]))
    }

    fn required(&mut self, names: &Value) -> Vec<Formula> {
        let names = listed(names).iter().filter_map(Value::as_str);
        let present = |name| {
            let absent = self.lacks(name);
            self.solver.only_for(Type::Object, !absent)
        };
        names.map(present).collect()
    }

    fn bound(&mut self, schema: &Value, keyword: &str) -> Option<Formula> {
        let limit = Some(&schema[keyword]).filter(|limit| limit.is_number())?;
        let is_lower = keyword.ends_with("inimum");
        // Draft 4 says so with a flag beside the bound.
        let exclusive = if is_lower { "exclusiveMinimum" } else { "exclusiveMaximum" };
        let is_exclusive = keyword == exclusive || schema[exclusive] == true;
        let over = match is_lower == is_exclusive {
            true => self.solver.numeric(Node::Above, "exclusiveMinimum", limit),
            false => self.solver.numeric(Node::AtLeast, "minimum", limit),
        };
        Some(if is_lower { over } else { self.solver.only_for(Type::Number, !over) })
    }

    fn size(&mut self, home: Type, keyword: &str, limit: &Value) -> Formula {
        if keyword.starts_with("min") {
            return self.solver.atom(Node::MinSize(home, count(limit)));
        }
        let larger = self.solver.atom(Node::MinSize(home, count(limit).saturating_add(1)));
        self.solver.only_for(home, !larger)
    }

    fn contains(&mut self, schema: &Value, here: &str) -> Formula {
        let limit = |name| schema.get(name).filter(|_| self.draft > Draft::Draft7).map(count);
        let (least, most) = (limit("minContains").unwrap_or(1), limit("maxContains"));
        let wanted = self.whole(here);
        let none = self.solver.items(0, usize::MAX, !wanted);
        let mut parts =
            Vec::from_iter((least > 0).then(|| self.solver.only_for(Type::Array, !none)));
        if least > 1 || most.is_some() {
            let identity = format!("{least} to {most:?} of {wanted:?}");
            parts.push(self.solver.opaque(Type::Array, identity, None));
        }
        self.solver.all(parts)
    }
}
