//! Finds the edit behind a failure, and the value that it refuses.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind::{
    AdditionalProperties, AnyOf, OneOfNotValid, PropertyNames,
};
use refschema_engine::schema::{Diagnostics, Issue};
use serde_json::Value;

use super::Schema;
use crate::finding::changes;
use crate::pointer::child;

const VALUE_CHARACTERS_MAX: usize = 160;

/// Keywords that cannot be why a value at their own place is refused.
const INERT: [&str; 8] =
    ["title", "description", "$comment", "examples", "default", "$defs", "definitions", "$id"];

pub fn pointer_of(issue: &Issue) -> &str {
    issue.reason.schema_path.as_deref().unwrap_or_default()
}

/// The issues that are causes. A failed `anyOf` gives way to an edit inside one of its branches.
pub fn causes<'a>(diagnostics: &'a Diagnostics, base: &Value, new: &Value) -> Vec<&'a Issue> {
    let sides = |issue| [base, new].map(|schema| schema.pointer(pointer_of(issue)));
    let mut causes = Vec::new();
    for group in diagnostics.issues.chunk_by(|_, next| next.alternative) {
        let [before, after] = sides(&group[0]).map(|it| it.and_then(Value::as_array).map(Vec::len));
        let edited = group[1..].iter().filter(|issue| {
            let [one, other] = sides(issue);
            before == after && one != other && !issue.reason.keyword.ends_with("Of")
        });
        let edited: Vec<_> = edited.collect();
        causes.extend(if edited.is_empty() { vec![&group[0]] } else { edited });
    }
    causes
}

/// A pointer to the edit that makes the two sides disagree on `path` in a document, where the
/// constraint at `failing` refuses it.
pub fn edit(failing: &str, path: &str, base: &Schema<'_>, new: &Schema<'_>) -> String {
    let [before, after] = [base, new].map(|side| side.value.pointer(failing));
    let (parent, _) = failing.rsplit_once('/').unwrap_or_default();
    let shapes = new.shape.along(path);
    let sites = || shapes.iter().rev().flat_map(|shape| &shape.sites);
    let is_used = after.is_some() || sites().any(|site| site == parent);
    if before != after && is_used {
        return failing.into();
    }
    let edited = sites().find_map(|site| {
        let [before, after] = [base, new].map(|side| side.value.pointer(site));
        difference(site, before, after, true)
    });
    edited.unwrap_or_else(|| failing.into())
}

/// The first place where two subschemas differ. Fields have sites of their own.
fn difference(
    pointer: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    is_site: bool,
) -> Option<String> {
    let (Some(Value::Object(before)), Some(Value::Object(after))) = (before, after) else {
        return (before != after).then(|| pointer.into());
    };
    (after.keys().chain(before.keys()))
        .filter(|key| !(INERT.contains(&key.as_str()) || (is_site && *key == "properties")))
        .find_map(|key| difference(&child(pointer, key), before.get(key), after.get(key), false))
}

/// The part of `document` that `issue` refuses, which the engine does not always disclose.
pub fn locate(issue: &Issue, document: &Value, reader: &Schema<'_>) -> Option<String> {
    fn search(error: &ValidationError<'_>, pointer: &str) -> Option<String> {
        let (is_it, path) = (error.schema_path().as_str() == pointer, error.instance_path());
        match error.kind() {
            AdditionalProperties { unexpected } if is_it => {
                Some(child(path.as_str(), unexpected.first()?))
            }
            PropertyNames { error } if is_it => {
                Some(child(path.as_str(), error.instance().as_str()?))
            }
            _ if is_it => Some(path.to_string()),
            AnyOf { context } | OneOfNotValid { context } => {
                context.iter().flatten().find_map(|inner| search(inner, pointer))
            }
            _ => None,
        }
    }
    reader.validator()?.iter_errors(document).find_map(|error| search(&error, pointer_of(issue)))
}

/// What an edit does to the value at `pointer`, in a line.
pub fn described(pointer: &str, base: &Value, new: &Value) -> String {
    let beyond = |mine: &[Value], theirs: &[Value]| {
        let beyond = mine.iter().filter(|item| !theirs.contains(item));
        beyond.map(shortened).collect::<Vec<_>>().join(", ")
    };
    let change = match (base.pointer(pointer), new.pointer(pointer)) {
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            changes(beyond(before, after), beyond(after, before))
        }
        (Some(before), Some(after)) if before != after => {
            format!("was {} and is {}", shortened(before), shortened(after))
        }
        (None, Some(after)) => format!("is new: {}", shortened(after)),
        (Some(before), None) => format!("is gone: {}", shortened(before)),
        _ => String::new(),
    };
    format!("#{pointer} {}", if change.is_empty() { "now applies differently" } else { &change })
}

/// A value as JSON, cut short if it is long.
pub fn shortened(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(VALUE_CHARACTERS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
