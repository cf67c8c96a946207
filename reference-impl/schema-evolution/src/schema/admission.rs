//! What a schema or an object must be like before any validation is tried.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::error::refuse;
use crate::{Budgets, Json, Result};

const UNSUPPORTED: [&str; 7] = [
    "$anchor",
    "$dynamicAnchor",
    "$dynamicRef",
    "$recursiveAnchor",
    "$recursiveRef",
    "unevaluatedItems",
    "unevaluatedProperties",
];

pub(super) fn admit_schema(schema: &Json, budgets: &Budgets) -> Result<Value> {
    admit("schema", schema, budgets.schema_bytes, budgets.schema_nodes, budgets.depth)
        .map(|(value, _)| value)
}

pub(super) fn admit_object(data: &Json, budgets: &Budgets) -> Result<(Value, usize)> {
    admit("object", data, budgets.object_bytes, budgets.object_nodes, budgets.depth)
}

fn admit(
    what: &str,
    json: &Json,
    bytes_max: usize,
    nodes_max: usize,
    depth_max: usize,
) -> Result<(Value, usize)> {
    let bytes = json.as_str().len();
    if bytes > bytes_max {
        refuse!(
            OverBudget,
            "the {what} has {bytes} bytes, over the budget {what}_bytes of {bytes_max}"
        );
    }
    let value = json.to_value()?;
    let (nodes, depth) = measure(&value);
    if nodes > nodes_max {
        refuse!(
            OverBudget,
            "the {what} has {nodes} values, over the budget {what}_nodes of {nodes_max}"
        );
    }
    if depth > depth_max {
        refuse!(OverBudget, "the {what} nests {depth} deep, over the budget depth of {depth_max}");
    }
    Ok((value, nodes))
}

/// The number of values, and of nested containers. The parser has bounded the recursion.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(nodes, depth): (usize, usize), child| {
        let (child_nodes, child_depth) = measure(child);
        (nodes + child_nodes, depth.max(child_depth + 1))
    };
    match value {
        Value::Array(items) => items.iter().fold((1, 1), add),
        Value::Object(members) => members.values().fold((1, 1), add),
        _ => (1, 0),
    }
}

pub(super) struct Outline {
    /// Counted as if each reference were replaced by its target.
    pub subschemas: usize,
    pub declared: HashSet<String>,
}

/// Walks every subschema, and refuses those whose cost cannot be bounded in advance.
pub(super) fn outline(root: &Value, budgets: &Budgets) -> Result<Outline> {
    let mut walk = Walk {
        root,
        budgets,
        seen: HashMap::new(),
        definitions: Vec::new(),
        declared: HashSet::new(),
    };
    let subschemas = walk.visit(root, "#", 0)?.subschemas;
    while let Some((place, definition)) = walk.definitions.pop() {
        walk.visit(definition, &place, 0)?;
    }
    Ok(Outline { subschemas, declared: walk.declared })
}

#[derive(Clone, Copy)]
struct Size {
    subschemas: usize,
    height: usize,
}

struct Walk<'a> {
    root: &'a Value,
    budgets: &'a Budgets,
    /// `None` while a subschema is being visited, which is how a cycle shows.
    seen: HashMap<*const Value, Option<Size>>,
    definitions: Vec<(String, &'a Value)>,
    declared: HashSet<String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, place: &str, depth: usize) -> Result<Size> {
        match self.seen.get(&std::ptr::from_ref(schema)) {
            Some(Some(size)) => return Ok(*size),
            Some(None) => {
                refuse!(
                    Invalid,
                    "{place} refers back to itself; an enforced schema cannot be cyclic"
                )
            }
            None => self.seen.insert(schema, None),
        };
        let Budgets { depth: depth_max, schema_nodes, .. } = *self.budgets;
        let mut size = Size { subschemas: 1, height: 0 };
        if depth <= depth_max {
            for (place, child) in self.children(schema, place)? {
                let child = self.visit(child, &place, depth + 1)?;
                size.subschemas = size.subschemas.saturating_add(child.subschemas);
                size.height = size.height.max(child.height + 1);
            }
        }
        if depth + size.height > depth_max {
            refuse!(
                OverBudget,
                "with references expanded, {place} is over the budget depth of {depth_max}"
            );
        }
        if size.subschemas > schema_nodes {
            refuse!(
                OverBudget,
                "with references expanded, {place} is over the budget schema_nodes of {schema_nodes}"
            );
        }
        self.seen.insert(schema, Some(size));
        Ok(size)
    }

    /// The subschemas that validation of `schema` goes on to.
    fn children(&mut self, schema: &'a Value, place: &str) -> Result<Vec<(String, &'a Value)>> {
        let is_draft_4 = self.root["$schema"].as_str().is_some_and(|uri| uri.contains("draft-04"));
        let identifier = if is_draft_4 { "id" } else { "$id" };
        let mut children = Vec::new();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let here = format!("{place}/{keyword}");
            let keyword = keyword.as_str();
            if UNSUPPORTED.contains(&keyword)
                || (keyword == identifier && !std::ptr::eq(schema, self.root))
            {
                refuse!(Invalid, "an enforced schema cannot use {keyword} at {here}; remove it");
            }
            self.declare(keyword, value);
            let members = value.as_object().into_iter().flatten();
            let members = members.map(|(name, member)| (format!("{here}/{name}"), member));
            match (keyword, value) {
                ("$ref", Value::String(target)) => {
                    children.push((target.clone(), self.resolve(target, &here)?));
                }
                ("$defs" | "definitions", _) => self.definitions.extend(members),
                ("properties" | "patternProperties" | "dependentSchemas" | "dependencies", _) => {
                    children.extend(members);
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(items)) => {
                    children
                        .extend(items.iter().zip(0..).map(|(s, at)| (format!("{here}/{at}"), s)));
                }
                (
                    "items"
                    | "additionalItems"
                    | "additionalProperties"
                    | "contains"
                    | "propertyNames"
                    | "not"
                    | "if"
                    | "then"
                    | "else",
                    _,
                ) => children.push((here.clone(), value)),
                _ => {}
            }
        }
        Ok(children)
    }

    fn declare(&mut self, keyword: &str, value: &Value) {
        match (keyword, value) {
            ("required", Value::Array(names)) => {
                self.declared.extend(names.iter().filter_map(Value::as_str).map(String::from));
            }
            ("properties" | "dependentRequired" | "dependentSchemas", Value::Object(members)) => {
                self.declared.extend(members.keys().cloned());
            }
            _ => {}
        }
    }

    fn resolve(&self, target: &str, place: &str) -> Result<&'a Value> {
        let Some(pointer) = target.strip_prefix('#').filter(|p| p.is_empty() || p.starts_with('/'))
        else {
            refuse!(
                Invalid,
                "{place} is an external or anchored reference; copy its target into $defs and \
                 refer to #/$defs/<name>"
            );
        };
        match self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()) {
            Some(schema) => Ok(schema),
            None => refuse!(Invalid, "{place} refers to {target}, which is not in the schema"),
        }
    }
}
