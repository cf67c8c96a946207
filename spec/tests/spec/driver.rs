//! The driver's schema, against the pages and the Rust types.

use serde_json::{Value, json};
use stocktake_spec::operation::{Operation, Profile};
use stocktake_spec::outcome::{Code, Outcome};

use crate::page;
use crate::text::{names, words};

fn schema() -> Value {
    serde_json::from_str(&page("driver.schema.json")).unwrap()
}

/// A value of `shape` that has every field.
fn example(schema: &Value, shape: &Value) -> Value {
    if let Some(pointer) = shape["$ref"].as_str() {
        return match pointer {
            "#/$defs/uuid" => json!("01a3d1c8-5e00-7000-8000-000000000001"),
            "#/$defs/instant" => json!("2027-01-04T13:30:00Z"),
            _ => example(schema, schema.pointer(&pointer[1..]).unwrap()),
        };
    }
    if let Some(choices) = shape["anyOf"].as_array().or(shape["oneOf"].as_array()) {
        return example(schema, choices.last().unwrap());
    }
    match shape["type"].as_str() {
        None => shape.get("const").unwrap_or(&shape["enum"][0]).clone(),
        Some("string") => json!("text"),
        Some("integer") => json!(1),
        Some("boolean") => json!(true),
        Some("array") => json!([example(schema, &shape["items"])]),
        Some(_) => {
            let fields = shape["properties"].as_object().into_iter().flatten();
            Value::Object(fields.map(|(name, of)| (name.clone(), example(schema, of))).collect())
        }
    }
}

fn examples(of: &str) -> Vec<Value> {
    let schema = schema();
    let shapes = schema["$defs"][of]["oneOf"].as_array().unwrap();
    shapes.iter().map(|shape| example(&schema, shape)).collect()
}

/// The tags that `T` accepts, as serde lists them when it meets another.
fn tags<T: serde::de::DeserializeOwned + std::fmt::Debug>(tag: &str) -> Vec<String> {
    let complaint = serde_json::from_value::<T>(json!({ tag: "?" })).unwrap_err().to_string();
    complaint.split('`').skip(3).step_by(2).map(String::from).collect()
}

#[test]
fn each_operation_has_one_shape_and_one_profile() {
    let mut described = Vec::new();
    for example in examples("operation") {
        let operation: Operation = serde_json::from_value(example.clone()).unwrap();
        assert_eq!(serde_json::to_value(&operation).unwrap(), example);
        described.push((operation.profile(), example["op"].as_str().unwrap().to_owned()));
    }
    let stated = Profile::ALL.iter().flat_map(|&profile| {
        names("operations.md", &format!("## `{profile}`")).into_iter().map(move |op| (profile, op))
    });
    assert_eq!(described, Vec::from_iter(stated));
    assert_eq!(Vec::from_iter(described.into_iter().map(|(_, op)| op)), tags::<Operation>("op"));
}

#[test]
fn each_outcome_has_one_shape() {
    let mut described = Vec::new();
    for example in examples("outcome") {
        let outcome: Outcome = serde_json::from_value(example.clone()).unwrap();
        assert_eq!(serde_json::to_value(&outcome).unwrap(), example);
        described.push(example["outcome"].as_str().unwrap().to_owned());
    }
    assert_eq!(described, names("operations.md", "## Outcomes"));
    assert_eq!(described, tags::<Outcome>("outcome"));
    assert_eq!(schema()["$defs"]["code"]["enum"], json!(words(Code::ALL)));
}

#[test]
fn the_example_conversation_matches_the_schema() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let text = page("driver.md");
    let lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(['→', '←'])).collect();
    assert!(!lines.is_empty());
    for line in lines {
        assert!(validator.is_valid(&serde_json::from_str(line).unwrap()), "{line}");
    }
    assert!(!validator.is_valid(&json!({"type": "reply", "id": 1, "result": {"outcome": "ok"}})));
}
