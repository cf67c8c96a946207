//! Explains a mismatch without showing anything that the object owns.
//!
//! The validator's own messages quote values, so none of them is used. Every string here comes
//! from the schema or from this crate.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Compiled, wording};
use crate::json::size_within;
use crate::words::words;

const ISSUES_MAX: usize = 32;
const PATH_BYTES_MAX: usize = 512;
const PROPERTY_BYTES_MAX: usize = 128;
const EXPECTED_BYTES_MAX: usize = 1024;

/// Why an object fails a schema. There is at least one issue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnostics {
    pub issues: Vec<Issue>,
    /// At least one more issue exists.
    pub truncated: bool,
}

/// A failing constraint. It depends on the schema alone, so objects can be grouped by it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reason {
    pub keyword: String,
    /// A JSON Pointer into the schema document, with references followed.
    pub schema_path: Option<String>,
    pub missing_property: Option<String>,
}

/// One thing that is wrong with an object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub message: String,
    /// A JSON Pointer into the object, unless it passes a name that the schema does not declare.
    pub instance_path: Option<String>,
    /// Stands in for such a path, with `*` for each of those names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance_pattern: Option<String>,
    pub reason: Reason,
    /// It explains one branch of an `anyOf` or `oneOf`, and need not be repaired itself.
    pub alternative: bool,
    pub expected: Expected,
    pub actual: Actual,
    pub omissions: Vec<Omission>,
}

/// The constraint's value in the schema.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Expected {
    Available { value: Value },
    Omitted,
}

/// The type and size of what the object holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actual {
    Null,
    Boolean,
    Number,
    String { characters: usize },
    Array { items: usize },
    Object { properties: usize },
}

words! {
    /// Something that an issue leaves out.
    Omission {
        Value = "actual_value_redacted",
        Path = "instance_path_redacted_or_too_long",
        Constraint = "schema_constraint_unavailable_or_too_large",
    }
}

pub(super) fn describe(
    compiled: &Compiled,
    document: &Value,
    errors: &[ValidationError<'_>],
) -> Diagnostics {
    let mut diagnostics = Diagnostics { issues: Vec::new(), truncated: false };
    diagnostics.collect(compiled, document, errors, false);
    diagnostics
}

impl Diagnostics {
    fn collect(
        &mut self,
        compiled: &Compiled,
        document: &Value,
        errors: &[ValidationError<'_>],
        alternative: bool,
    ) {
        for error in errors {
            if self.issues.len() == ISSUES_MAX {
                self.truncated = true;
                return;
            }
            self.issues.push(issue(compiled, document, error, alternative));
            if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind() {
                for branch in context {
                    self.collect(compiled, document, branch, true);
                }
            }
        }
    }
}

fn issue(
    compiled: &Compiled,
    document: &Value,
    error: &ValidationError<'_>,
    alternative: bool,
) -> Issue {
    let schema_path = error.schema_path().as_str();
    // A path that leads somewhere in the schema cannot be carrying a name from the object.
    let constraint = compiled.schema.pointer(schema_path);
    let reason = Reason {
        keyword: error.kind().keyword().to_owned(),
        schema_path: (constraint.is_some() && schema_path.len() <= PATH_BYTES_MAX)
            .then(|| schema_path.to_owned()),
        missing_property: match error.kind() {
            Kind::Required { property } => {
                property.as_str().filter(|name| name.len() <= PROPERTY_BYTES_MAX).map(String::from)
            }
            _ => None,
        },
    };
    let constraint = constraint.filter(|value| size_within(value, EXPECTED_BYTES_MAX).is_some());
    let place = locate(compiled, document, error.instance_path().as_str());
    let path = Some(place.path).filter(|path| path.len() <= PATH_BYTES_MAX);
    let (instance_path, instance_pattern) =
        if place.is_redacted { (None, path) } else { (path, None) };
    let mut omissions = vec![Omission::Value];
    omissions.extend(instance_path.is_none().then_some(Omission::Path));
    omissions.extend(constraint.is_none().then_some(Omission::Constraint));
    Issue {
        message: wording::explain(error.kind(), &reason),
        instance_path,
        instance_pattern,
        reason,
        alternative,
        expected: constraint
            .map_or(Expected::Omitted, |value| Expected::Available { value: value.clone() }),
        actual: match place.value {
            Value::Null => Actual::Null,
            Value::Bool(_) => Actual::Boolean,
            Value::Number(_) => Actual::Number,
            Value::String(text) => Actual::String { characters: text.chars().count() },
            Value::Array(items) => Actual::Array { items: items.len() },
            Value::Object(members) => Actual::Object { properties: members.len() },
        },
        omissions,
    }
}

struct Place<'a> {
    path: String,
    is_redacted: bool,
    value: &'a Value,
}

/// Follows `pointer` through the document, since only that tells an index from a name like "42".
fn locate<'a>(compiled: &Compiled, document: &'a Value, pointer: &str) -> Place<'a> {
    let mut place = Place { path: String::new(), is_redacted: false, value: document };
    for segment in pointer.split('/').skip(1) {
        let (child, is_public) = match place.value {
            Value::Array(items) => (segment.parse().ok().and_then(|at: usize| items.get(at)), true),
            other => {
                let name = segment.replace("~1", "/").replace("~0", "~");
                (other.get(&name), compiled.declared.contains(&name))
            }
        };
        let is_shown = is_public && child.is_some();
        place.path.push('/');
        place.path.push_str(if is_shown { segment } else { "*" });
        place.is_redacted |= !is_shown;
        place.value = child.unwrap_or(place.value);
    }
    place
}
