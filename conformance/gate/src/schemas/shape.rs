//! The fields that a schema declares at each place in a document, wherever it declares them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::pointer::{child, target_of, unescaped};

#[derive(Debug, Default)]
pub struct Shape {
    /// Pointers to the subschemas that apply here.
    pub sites: Vec<String>,
    /// It lists `properties`, so a writer uses no other names. Otherwise it is a map.
    pub is_record: bool,
    /// A `const` or `enum` spells out whole objects or arrays, whatever fields they have.
    pub is_spelled_out: bool,
    /// A pointer to `additionalProperties: false`.
    pub closed_by: Option<String>,
    pub fields: BTreeMap<String, Shape>,
    /// Members whose names are not declared, if the schema says anything of them.
    pub others: Option<Box<Shape>>,
    pub items: Option<Box<Shape>>,
}

/// A place in a document, with its shape on two sides.
pub struct Place<'a> {
    /// Like a JSON Pointer, with `*` for any item or key.
    pub path: String,
    pub mine: &'a Shape,
    pub theirs: Option<&'a Shape>,
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// `pointer` itself, or each item of the array that it leads to.
fn each(pointer: String, value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => (0..items.len()).map(|at| format!("{pointer}/{at}")).collect(),
        _ => vec![pointer],
    }
}

impl Shape {
    pub fn of(schema: &Value) -> Self {
        Self::at(schema, vec![String::new()])
    }

    fn at(root: &Value, sites: Vec<String>) -> Self {
        let mut shape = Self { sites, ..Self::default() };
        let (mut others, mut items, mut overlapping) = (Vec::new(), Vec::new(), Vec::new());
        let mut fields = BTreeMap::<String, Vec<String>>::new();
        let mut visited = 0;
        while let Some(site) = shape.sites.get(visited).cloned() {
            visited += 1;
            let (mut more, mut named) = (Vec::new(), Vec::new());
            let schema = root.pointer(&site).unwrap_or(&Value::Null);
            for (keyword, value) in members(schema) {
                let here = child(&site, keyword);
                let inner = members(value).map(|(name, _)| child(&here, name));
                match keyword.as_str() {
                    "$ref" => more.extend(target_of(value)),
                    "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                        more.extend(each(here.clone(), value));
                    }
                    "properties" => {
                        shape.is_record = true;
                        for ((name, _), site) in members(value).zip(inner) {
                            fields.entry(name.clone()).or_default().push(site);
                        }
                    }
                    "required" => named.push(value),
                    "dependentRequired" | "dependentSchemas" | "dependencies" => {
                        more.extend(inner);
                        for (name, demand) in members(value) {
                            fields.entry(name.clone()).or_default();
                            named.push(demand);
                        }
                    }
                    "patternProperties" => overlapping.extend(inner),
                    "additionalProperties" if *value == false => {
                        shape.closed_by = Some(here.clone())
                    }
                    "additionalProperties" if members(value).next().is_some() => {
                        others.push((site.clone(), here.clone()));
                    }
                    "items" | "prefixItems" | "additionalItems" | "contains" => {
                        items.extend(each(here.clone(), value));
                    }
                    "const" => shape.is_spelled_out |= value.is_object() || value.is_array(),
                    "enum" => {
                        let mut listed = value.as_array().into_iter().flatten();
                        shape.is_spelled_out |= listed.any(|it| it.is_object() || it.is_array());
                    }
                    _ => {}
                }
            }
            for name in
                named.iter().filter_map(|it| it.as_array()).flatten().filter_map(Value::as_str)
            {
                fields.entry(name.into()).or_default();
            }
            for site in more {
                if !shape.sites.contains(&site) {
                    shape.sites.push(site);
                }
            }
        }
        for (name, mut sites) in fields {
            // What is said of other members also reaches a field that its own site does not list.
            let lists = |site: &str| sites.contains(&child(&child(site, "properties"), &name));
            let reaching: Vec<_> = others.iter().filter(|it| !lists(&it.0)).collect();
            sites.extend(reaching.into_iter().map(|it| &it.1).chain(&overlapping).cloned());
            shape.fields.insert(name, Self::at(root, sites));
        }
        overlapping.extend(others.into_iter().map(|(_, site)| site));
        let inner = |sites: Vec<_>| (!sites.is_empty()).then(|| Box::new(Self::at(root, sites)));
        (shape.others, shape.items) = (inner(overlapping), inner(items));
        shape
    }

    /// The shape of the member called `name`.
    pub fn member(&self, name: &str) -> Option<&Self> {
        self.fields.get(name).or(self.others.as_deref())
    }

    /// The shapes on the way to a place in a document, outermost first.
    pub fn along(&self, path: &str) -> Vec<&Self> {
        let (mut shape, mut shapes) = (self, vec![self]);
        for part in path.split('/').skip(1) {
            let item = shape.items.as_deref().filter(|_| part.parse::<usize>().is_ok());
            let Some(next) = item.or(shape.member(&unescaped(part))) else { break };
            shape = next;
            shapes.push(next);
        }
        shapes
    }

    /// Every place that this shape describes, beside the same place in `theirs`.
    pub fn beside<'a>(&'a self, theirs: Option<&'a Self>) -> Vec<Place<'a>> {
        let mut places = vec![Place { path: String::new(), mine: self, theirs }];
        let mut visited = 0;
        while let Some(Place { path, mine, theirs }) = places.get(visited) {
            let (path, mine, theirs) = (path.clone(), *mine, *theirs);
            visited += 1;
            let mut add = |name: &str, mine: Option<&'a Self>, theirs: Option<&'a Self>| {
                places.extend(mine.map(|mine| Place { path: child(&path, name), mine, theirs }));
            };
            for (name, field) in &mine.fields {
                add(name, Some(field), theirs.and_then(|it| it.fields.get(name)));
            }
            add("*", mine.others.as_deref(), theirs.and_then(|it| it.others.as_deref()));
            add("*", mine.items.as_deref(), theirs.and_then(|it| it.items.as_deref()));
        }
        places
    }

    /// The outermost fields that this shape declares and `theirs` does not, each with the place
    /// that lacks it.
    pub fn fields_beyond<'a>(&'a self, theirs: &'a Self) -> Vec<(String, &'a Self)> {
        let mut beyond = Vec::new();
        for Place { path, mine, theirs } in self.beside(Some(theirs)) {
            let Some(theirs) = theirs else { continue };
            let lacked = mine.fields.keys().filter(|name| !theirs.fields.contains_key(*name));
            beyond.extend(lacked.map(|name| (child(&path, name), theirs)));
        }
        beyond
    }
}
