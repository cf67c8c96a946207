//! Compiling a schema, and checking documents against it within the budgets.

mod admission;
mod diagnostics;
mod wording;

use std::collections::HashSet;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::diagnostics::{Actual, Diagnostics, Expected, Issue, Omission, Reason};
use crate::error::refuse;
use crate::{Budgets, Error, ErrorKind, Json, Result};

/// A schema document, and whether objects must satisfy it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub json_schema: Option<Json>,
    pub validate_schema: bool,
}

impl Policy {
    /// No schema at all.
    pub fn none() -> Self {
        Self { json_schema: None, validate_schema: false }
    }

    /// Objects must satisfy `schema`.
    pub fn enforced(schema: &Value) -> Self {
        Self { json_schema: Some(schema.into()), validate_schema: true }
    }

    /// Whether the two differ in nothing but spacing and key order.
    pub(crate) fn is_equivalent(&self, other: &Self) -> bool {
        let tree = |policy: &Self| policy.json_schema.as_ref().map(Json::to_value);
        self.validate_schema == other.validate_schema
            && (self.json_schema == other.json_schema || tree(self) == tree(other))
    }
}

/// Checks a schema that documents a class and is not enforced.
pub(crate) fn check_advisory(schema: &Json, budgets: &Budgets) -> Result<()> {
    let schema = admission::admit_schema(schema, budgets)?;
    jsonschema::meta::options().validate(&schema).map_err(not_a_schema)
}

fn not_a_schema(error: ValidationError<'_>) -> Error {
    let place = error.instance_path();
    ErrorKind::Invalid.because(format!("the schema is not valid JSON Schema at #{place}: {error}"))
}

/// Proof that a schema is valid, self-contained and within its budgets.
pub struct Compiled {
    schema: Value,
    validator: Validator,
    subschemas: usize,
    /// The only property names that a diagnostic may show.
    declared: HashSet<String>,
    budgets: Budgets,
}

/// A parsed document, with its size.
pub struct Document {
    value: Value,
    nodes: usize,
}

impl Document {
    /// Parses `data`, unless it is over a budget.
    pub fn admit(data: &Json, budgets: &Budgets) -> Result<Self> {
        let (value, nodes) = admission::admit_object(data, budgets)?;
        Ok(Self { value, nodes })
    }

    /// The document's contents.
    pub fn value(&self) -> &Value {
        &self.value
    }
}

impl Compiled {
    /// Compiles `schema`. Nothing is ever fetched.
    pub fn new(schema: &Json, budgets: &Budgets) -> Result<Self> {
        let schema = admission::admit_schema(schema, budgets)?;
        let admission::Outline { subschemas, declared } = admission::outline(&schema, budgets)?;
        let patterns = PatternOptions::fancy_regex().backtrack_limit(budgets.regex_backtracks);
        let options = jsonschema::options().offline().with_pattern_options(patterns);
        let validator = options.build(&schema).map_err(not_a_schema)?;
        Ok(Self { schema, validator, subschemas, declared, budgets: budgets.clone() })
    }

    /// Whether `document` satisfies the schema. An error means that it could not be decided.
    pub fn accepts(&self, document: &Document) -> Result<bool> {
        self.charge(document)?;
        if self.validator.is_valid(&document.value) {
            return Ok(true);
        }
        match self.validator.validate(&document.value) {
            Ok(()) => Ok(true),
            Err(error) => self.require_decided(&error).map(|()| false),
        }
    }

    /// Like [`accepts`](Self::accepts), with the reasons for a mismatch.
    pub fn mismatch(&self, document: &Document) -> Result<Option<Diagnostics>> {
        self.charge(document)?;
        if self.validator.is_valid(&document.value) {
            return Ok(None);
        }
        let errors: Vec<_> = self.validator.iter_errors(&document.value).collect();
        errors.iter().try_for_each(|error| self.require_decided(error))?;
        Ok((!errors.is_empty()).then(|| diagnostics::describe(self, &document.value, &errors)))
    }

    fn charge(&self, document: &Document) -> Result<()> {
        let (nodes, subschemas) = (document.nodes, self.subschemas);
        let limit = self.budgets.validation_work;
        if nodes.saturating_mul(subschemas) > limit {
            refuse!(
                OverBudget,
                "checking {nodes} values against {subschemas} subschemas is over the budget \
                 validation_work of {limit}"
            );
        }
        Ok(())
    }

    fn require_decided(&self, error: &ValidationError<'_>) -> Result<()> {
        if matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. }) {
            refuse!(
                OverBudget,
                "the pattern at #{} is over the budget regex_backtracks of {}",
                error.schema_path(),
                self.budgets.regex_backtracks
            );
        }
        Ok(())
    }
}
