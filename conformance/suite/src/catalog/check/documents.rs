//! Stored documents against the spec's schemas.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::Value;
use stocktake_spec::rules::Rule;
use stocktake_spec::schemas;

use super::Checked;

static VALIDATORS: LazyLock<Vec<(&str, Validator)>> = LazyLock::new(|| {
    let compile = |text: &str| jsonschema::validator_for(&serde_json::from_str(text).ok()?).ok();
    let compiled = schemas::ALL.iter().map(|(kind, text)| Some((*kind, compile(text)?)));
    compiled.collect::<Option<_>>().expect("the spec's tests compile every schema")
});

/// Checks the bytes at `path` against the schema of `kind`, one of [`schemas::ALL`].
pub fn validate(kind: &str, path: &str, bytes: &[u8]) -> Checked {
    let document: Value = match serde_json::from_slice(bytes) {
        Ok(document) => document,
        Err(error) => fail!(Rule::ValidDocuments, "{path} holds JSON", "{error}"),
    };
    for (_, validator) in VALIDATORS.iter().filter(|(name, _)| *name == kind) {
        if !validator.is_valid(&document)
            && let Err(error) = validator.validate(&document)
        {
            let (place, error) = (error.instance_path().to_string(), error.masked());
            fail!(
                Rule::ValidDocuments,
                "{path} matches {kind}.schema.json",
                "at \"{place}\", {error}"
            );
        }
    }
    Ok(())
}
