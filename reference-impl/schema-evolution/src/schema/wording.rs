//! The sentences of diagnostics.

use std::fmt;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};

use super::{Actual, Issue, Reason};

/// Reads only those fields of `kind` that come from the schema.
pub(super) fn explain(kind: &Kind, reason: &Reason) -> String {
    match kind {
        Kind::Required { .. } => match &reason.missing_property {
            Some(name) => format!("The required property \"{name}\" is missing."),
            None => "A required property is missing.".into(),
        },
        Kind::Type { kind: TypeKind::Single(wanted) } => format!("The type must be {wanted}."),
        Kind::Type { kind: TypeKind::Multiple(wanted) } => {
            let names: Vec<_> = wanted.iter().map(|name| name.to_string()).collect();
            format!("The type must be {}.", names.join(" or "))
        }
        Kind::Minimum { limit } => format!("The number must be at least {limit}."),
        Kind::Maximum { limit } => format!("The number must be at most {limit}."),
        Kind::ExclusiveMinimum { limit } => format!("The number must be above {limit}."),
        Kind::ExclusiveMaximum { limit } => format!("The number must be below {limit}."),
        Kind::MultipleOf { multiple_of } => {
            format!("The number must be a multiple of {multiple_of}.")
        }
        Kind::MinLength { limit } => format!("The string's length must be at least {limit}."),
        Kind::MaxLength { limit } => format!("The string's length must be at most {limit}."),
        Kind::MinItems { limit } => format!("The number of items must be at least {limit}."),
        Kind::MaxItems { limit } => format!("The number of items must be at most {limit}."),
        Kind::AdditionalItems { limit } => format!("The number of items must be at most {limit}."),
        Kind::MinProperties { limit } => {
            format!("The number of properties must be at least {limit}.")
        }
        Kind::MaxProperties { limit } => {
            format!("The number of properties must be at most {limit}.")
        }
        Kind::MinContains { limit } => format!("At least {limit} of the items must match."),
        Kind::MaxContains { limit } => format!("At most {limit} of the items may match."),
        Kind::Contains => "No item matches what the array must contain.".into(),
        Kind::UniqueItems => "The items must all differ.".into(),
        Kind::AdditionalProperties { .. } => {
            "A property is present that the schema does not allow.".into()
        }
        Kind::PropertyNames { .. } => "A property's name is not allowed.".into(),
        Kind::Constant { .. } => "The value must equal the constant.".into(),
        Kind::Enum { .. } => "The value must be one of those listed.".into(),
        Kind::Pattern { .. } => "The string does not match the pattern.".into(),
        Kind::Format { .. } => "The string does not have the format.".into(),
        Kind::AnyOf { .. } | Kind::OneOfNotValid { .. } => {
            "The value matches none of the alternatives.".into()
        }
        Kind::OneOfMultipleValid { .. } => "The value matches more than one alternative.".into(),
        Kind::Not { .. } => "The value matches a schema that it must not match.".into(),
        Kind::FalseSchema => "The schema allows no value here.".into(),
        _ => format!("The value does not satisfy {}.", reason.keyword),
    }
}

impl Issue {
    /// Where in the object the issue lies, in words if no path can be shown.
    pub fn place(&self) -> &str {
        match self.instance_path.as_deref().or(self.instance_pattern.as_deref()) {
            Some("") => "the root",
            Some(path) => path,
            None => "a path too long to show",
        }
    }
}

impl fmt::Display for Actual {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, count, one, many) = match *self {
            Self::Null => return formatter.write_str("null"),
            Self::Boolean => return formatter.write_str("a boolean"),
            Self::Number => return formatter.write_str("a number"),
            Self::String { characters } => ("a string", characters, "character", "characters"),
            Self::Array { items } => ("an array", items, "item", "items"),
            Self::Object { properties } => ("an object", properties, "property", "properties"),
        };
        write!(formatter, "{what} of {count} {}", if count == 1 { one } else { many })
    }
}
