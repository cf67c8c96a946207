//! Tightens and loosens every keyword of our schemas, one at a time.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stocktake_gate::{Check, Level};
use stocktake_spec::schemas;

use crate::repository::{Repository, schema_path};

/// What an edit does to the documents that its own subschema accepts.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Effect {
    Same,
    Tighter,
    Looser,
    /// It moves a condition, or removes a field.
    Other,
}
use Effect::{Looser, Other, Same, Tighter};

/// The edits that change nothing, because another keyword says the same.
const REDUNDANT: [&str; 8] = [
    // `anyOf` and `if` each confine these fields' types.
    r#"root#/properties/previous_inventory/anyOf/0/type = ["null","boolean"]"#,
    r##"root#/properties/previous_inventory/anyOf = [{"type":"null"},{"$ref":"#/$defs/seq"},{"##,
    r#"root#/then/properties/previous_inventory/type = ["null","boolean"]"#,
    r#"root#/else/properties/previous_inventory/type = ["integer","boolean"]"#,
    r#"root#/else/properties/previous_inventory/type = "number""#,
    r#"leaf#/$defs/entry/else/properties/release_at/type = ["null","boolean"]"#,
    // Its `not` refuses whatever is not a string.
    r#"manifest#/$defs/file/properties/path/type = ["string","boolean"]"#,
    "manifest#/$defs/file/properties/path/type = null",
];

/// New values for a keyword. `None` removes it.
fn edits(keyword: &str, value: &Value) -> Vec<(Effect, Option<Value>)> {
    let list = value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let with = |item: Value| Some(list.iter().cloned().chain([item]).collect());
    let without_each = |effect| {
        let without = |gone| list.iter().filter(|it| *it != gone).cloned().collect();
        list.iter().map(|gone| (effect, Some(without(gone)))).collect::<Vec<_>>()
    };
    let plus = |step: i64| Some(json!(value.as_i64().unwrap() + step));
    match keyword {
        "title" | "description" => vec![(Same, Some("Reworded.".into())), (Same, None)],
        "$schema" => vec![(Same, Some("https://json-schema.org/draft/2019-09/schema".into()))],
        "$defs" => Vec::new(),
        "type" => {
            let other = json!(if list.contains(&json!("boolean")) { "null" } else { "boolean" });
            let mut edits = vec![(Looser, with(other.clone())), (Looser, None)];
            edits.extend(if list.len() > 1 {
                without_each(Tighter)
            } else {
                vec![(Other, Some(other))]
            });
            edits.extend((value == "integer").then(|| (Looser, Some("number".into()))));
            edits
        }
        "required" => [without_each(Looser), vec![(Tighter, with("novel".into()))]].concat(),
        "enum" => [without_each(Tighter), vec![(Looser, with("novel".into()))]].concat(),
        "anyOf" => {
            [without_each(Tighter), vec![(Looser, with(json!({"type": "boolean"})))]].concat()
        }
        "const" => vec![(Other, Some("novel".into())), (Looser, None)],
        "minimum" | "minLength" => vec![(Tighter, plus(1)), (Looser, plus(-1))],
        "maximum" | "maxItems" => vec![(Tighter, plus(-1)), (Looser, plus(1))],
        "pattern" => {
            let pattern = value.as_str().unwrap();
            let narrower = [("0-9", "0-8"), ("a-z", "a-y"), ("]*", "]{0,9}")].into_iter();
            let narrower =
                narrower.map(|(from, to)| pattern.replacen(from, to, 1)).find(|it| it != pattern);
            vec![
                (Tighter, Some(narrower.unwrap().into())),
                (Looser, Some(pattern[1..].into())),
                (Looser, None),
            ]
        }
        "properties" => {
            let mut more = value.clone();
            more["novel"] = json!({"type": "object"});
            let without = |gone: &String| {
                let mut fewer = value.clone();
                fewer.as_object_mut().unwrap().remove(gone);
                (Other, Some(fewer))
            };
            value.as_object().unwrap().keys().map(without).chain([(Same, Some(more))]).collect()
        }
        "$ref" => vec![(Tighter, Some("#/$defs/nothing".into())), (Looser, None)],
        "items" | "additionalProperties" | "propertyNames" | "then" | "else" => {
            vec![(Tighter, Some(json!({"allOf": [value, false]}))), (Looser, None)]
        }
        "not" => vec![(Tighter, Some(true.into())), (Looser, None)],
        "if" => vec![(Other, Some(false.into())), (Other, Some(true.into()))],
        _ => panic!("say here how {keyword} is tightened and loosened"),
    }
}

fn subschemas(schema: &Value, pointer: String, all: &mut Vec<String>) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let here = format!("{pointer}/{keyword}");
        match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(members)) => {
                members.iter().for_each(|(name, it)| subschemas(it, format!("{here}/{name}"), all));
            }
            (_, Value::Array(items)) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(at, it)| subschemas(it, format!("{here}/{at}"), all));
            }
            _ => subschemas(value, here, all),
        }
    }
    all.extend(schema.is_object().then_some(pointer));
}

/// Returns how many edits were made, and those whose verdict is not that of their effect.
fn sweep(kind: &str, text: &str) -> (usize, Vec<String>) {
    let repository = Repository::of(&[kind]);
    let mut base: Value = serde_json::from_str(text).unwrap();
    let (mut pointers, mut count, mut wrong) = (Vec::new(), 0, Vec::new());
    subschemas(&base, String::new(), &mut pointers);
    base["$defs"]["nothing"] = false.into();
    for pointer in &pointers {
        for (keyword, value) in base.pointer(pointer).unwrap().as_object().unwrap() {
            for (effect, edited) in edits(keyword, value) {
                let name = format!("{kind}#{pointer}/{keyword} = {}", json!(edited));
                let within = |keyword| pointer.split('/').any(|part| part == keyword);
                let effect = match effect {
                    _ if REDUNDANT.iter().any(|start| name.starts_with(start)) => Same,
                    _ if pointer == "/if" && keyword == "properties" => Other,
                    Tighter | Looser if within("if") => Other,
                    Tighter if within("not") => Looser,
                    Looser if within("not") => Tighter,
                    effect => effect,
                };
                let mut new = base.clone();
                let subschema = new.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
                match edited {
                    Some(edited) => subschema.insert(keyword.clone(), edited),
                    None => subschema.remove(keyword),
                };
                repository.write(&schema_path(kind), format!("{new:#}"));
                let report = repository.gate();
                let serious = report.findings.iter().filter(|it| it.level < Level::Reminder);
                let found: BTreeSet<_> = serious.map(|it| (it.level, it.check)).collect();
                let fails = |check| found.contains(&(Level::Fail, check));
                let breaks = (fails(Check::StoredCatalogs), fails(Check::OldReaders));
                let is_right = found.iter().all(|(level, _)| *level == Level::Fail)
                    && match effect {
                        Same => found.is_empty(),
                        Tighter => breaks == (true, false),
                        Looser => breaks == (false, true),
                        Other => !found.is_empty(),
                    };
                wrong.extend(
                    (!is_right).then(|| format!("{name:.200} is {effect:?}, and got {found:?}")),
                );
                count += 1;
            }
        }
    }
    (count, wrong)
}

#[test]
#[ignore = "runs the gate over a thousand times; .ci/jobs/gate.sh runs it"]
fn every_keyword_tightened_and_loosened_gets_the_right_verdict() {
    let results: Vec<_> = std::thread::scope(|scope| {
        let sweeps: Vec<_> =
            schemas::ALL.iter().map(|(kind, text)| scope.spawn(|| sweep(kind, text))).collect();
        sweeps.into_iter().map(|sweep| sweep.join().unwrap()).collect()
    });
    println!("{} edits", results.iter().map(|(count, _)| count).sum::<usize>());
    let wrong: Vec<_> = results.into_iter().flat_map(|(_, wrong)| wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
