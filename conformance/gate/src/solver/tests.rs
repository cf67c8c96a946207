//! Holds the solver to a real validator, on random schemas.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{Answer, Solver};

/// A value that `one` accepts and `other` refuses.
fn difference(one: &Value, other: &Value) -> Answer {
    let mut solver = Solver::new(vec![json!("abc")]);
    let [one, other] = [one, other].map(|schema| {
        let constraints = solver.constraints(schema);
        solver.all(constraints.iter().map(|it| it.formula))
    });
    let formula = solver.all([one, !other]);
    solver.solve(formula)
}

fn universe() -> Vec<Value> {
    let scalars =
        json!([null, true, false, -1, 0, 0.5, 1, 2, 3, 6, "", "a", "b", "ab", "ba", "aaa"]);
    let mut values = scalars.as_array().unwrap().clone();
    values.extend([json!([]), json!({}), json!([1]), json!({"a": 1})]);
    let few = [json!(null), json!(1), json!(2), json!("a"), json!([]), json!({})];
    for one in values.clone() {
        values.push(json!([one]));
        values.extend(["a", "b", "ab", "c"].map(|name| json!({ name: one })));
    }
    for (one, other) in few.iter().flat_map(|one| few.iter().map(move |other| (one, other))) {
        values.extend([json!([one, other]), json!([one, other, one])]);
        values.extend([json!({"a": one, "b": other}), json!({"ab": one, "c": other})]);
    }
    values
}

fn keywords() -> Vec<Value> {
    let leaves = json!([
        true, false, {"type": "null"}, {"type": "integer"}, {"type": "number"}, {"type": "string"},
        {"type": "array"}, {"type": "object"}, {"type": ["boolean", "string"]}, {"const": 1},
        {"const": [1]}, {"const": {"a": 1}}, {"enum": ["a", "ab", 2, true]}, {"minimum": 1},
        {"exclusiveMinimum": 0}, {"maximum": 2}, {"exclusiveMaximum": 1}, {"multipleOf": 2},
        {"multipleOf": 0.5}, {"minLength": 2}, {"maxLength": 1}, {"pattern": "^a"},
        {"pattern": "b$"}, {"pattern": "^[ab]{1,2}$"}, {"minItems": 2}, {"maxItems": 1},
        {"uniqueItems": true}, {"required": ["a"]}, {"required": ["b"]}, {"minProperties": 2},
        {"maxProperties": 1}, {"dependentRequired": {"a": ["b"]}}
    ]);
    leaves.as_array().unwrap().clone()
}

fn schemas() -> impl Strategy<Value = Value> {
    select(keywords()).prop_recursive(3, 12, 3, |inner| {
        (0..14, inner.clone(), inner.clone(), inner).prop_map(|(form, a, b, c)| match form {
            0 | 1 => json!({"allOf": [a, b, c]}),
            2 => json!({"anyOf": [a, b]}),
            3 => json!({"oneOf": [a, b, c]}),
            4 => json!({"not": a}),
            5 => json!({"if": a, "then": b, "else": c}),
            6 => json!({"type": "object", "properties": {"a": a, "b": b}}),
            7 => json!({"properties": {"a": a}, "additionalProperties": b}),
            8 => {
                json!({"type": "object", "patternProperties": {"^a": a}, "additionalProperties": b})
            }
            9 => json!({"propertyNames": a, "dependentSchemas": {"a": b}}),
            10 => json!({"type": "array", "items": a, "allOf": [b]}),
            11 => json!({"prefixItems": [a, b], "items": c}),
            12 => json!({"contains": a}),
            _ => json!({"allOf": [a], "not": b}),
        })
    })
}

#[test]
fn every_value_found_is_confirmed_and_every_proof_survives_a_search() {
    let (universe, counts) = (universe(), std::cell::RefCell::new([0; 3]));
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = std::env::var("PROPTEST_CASES").map_or(1_500, |_| config.cases);
    let result =
        TestRunner::new(Config { cases, ..config }).run(&(schemas(), schemas()), |(a, b)| {
            let [one, other] = [&a, &b].map(|schema| jsonschema::validator_for(schema).unwrap());
            let differs = |value: &&Value| one.is_valid(value) && !other.is_valid(value);
            let tally = |at: usize| counts.borrow_mut()[at] += 1;
            match difference(&a, &b) {
                Answer::Found(value) => {
                    tally(0);
                    prop_assert!(differs(&&value), "{a} and {b} agree on {value}");
                }
                Answer::Nothing => {
                    tally(1);
                    prop_assert_eq!(universe.iter().find(differs), None, "{} and {}", a, b);
                }
                Answer::Unknown => tally(2),
            }
            Ok(())
        });
    result.unwrap();
    let [found, proven, unknown] = counts.into_inner();
    println!("{found} found, {proven} proven, {unknown} undecided");
    assert!(found > cases / 3 && proven > cases / 10 && unknown < cases / 100);
}

#[test]
fn any_two_keywords_against_any_third_are_decided_correctly() {
    let (universe, keywords) = (universe(), keywords());
    let validators: Vec<_> =
        keywords.iter().map(|it| jsonschema::validator_for(it).unwrap()).collect();
    let all = 0..keywords.len();
    for (a, b) in all.clone().flat_map(|a| (0..a).map(move |b| (a, b))) {
        let both = json!({"allOf": [keywords[a], keywords[b]]});
        let is_valid =
            |value: &&Value| validators[a].is_valid(value) && validators[b].is_valid(value);
        let valid: Vec<_> = universe.iter().filter(is_valid).collect();
        for (third, validator) in keywords.iter().zip(&validators) {
            let is_right = match difference(&both, third) {
                Answer::Found(value) => is_valid(&&value) && !validator.is_valid(&value),
                Answer::Nothing => valid.iter().all(|value| validator.is_valid(value)),
                Answer::Unknown => false,
            };
            assert!(is_right, "{both} against {third}");
        }
    }
}

#[test]
fn patterns_are_compared_by_the_strings_that_they_match() {
    let string = |pattern| json!({"type": "string", "pattern": pattern});
    let found = |text: &str| Answer::Found(text.into());
    assert_eq!(difference(&string(r"^\d\d*$"), &string("^[0-9]+$")), Answer::Nothing);
    assert_eq!(difference(&string("^[a-z]+$"), &string("^[a-pr-z]+$")), found("q"));
    assert_eq!(difference(&string("^a+$"), &string("^a{1,128}$")), found(&"a".repeat(129)));
    assert_eq!(difference(&string("^[^/]$"), &string(r"^[\x00-\uffff]$")), found("\u{10ffff}"));
    assert_eq!(difference(&string(r"^a\b.$"), &string("^a[^ ]$")), found("a "));
}

#[test]
fn a_lookahead_is_settled_by_a_hint_or_by_being_unchanged_or_not_at_all() {
    let string = |pattern| json!({"type": "string", "pattern": pattern});
    assert_eq!(difference(&string("^(?!x).+"), &string("^(?!x).+")), Answer::Nothing);
    assert_eq!(difference(&string("^(?!x).+"), &string("^(?!a).+")), Answer::Found("abc".into()));
    assert_eq!(difference(&string("^(?!x).+"), &string("^(?!y).+")), Answer::Unknown);
}

#[test]
fn numbers_are_exact_and_older_drafts_keep_their_meaning() {
    let most = |limit: u64| json!({"type": "integer", "minimum": 0, "maximum": limit});
    assert_eq!(difference(&most(u64::MAX), &most(u64::MAX - 1)), Answer::Found(u64::MAX.into()));
    let draft_4 = json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "type": "array", "items": [{"minimum": 1, "exclusiveMinimum": true}], "additionalItems": false
    });
    let latest = json!({"type": "array", "prefixItems": [{"exclusiveMinimum": 1}], "maxItems": 1});
    assert_eq!(difference(&draft_4, &latest), Answer::Nothing);
    assert_eq!(difference(&latest, &draft_4), Answer::Nothing);
}

#[test]
fn a_value_too_large_to_build_is_undecided() {
    for (home, keyword) in [("array", "maxItems"), ("object", "maxProperties")] {
        let limited = json!({ keyword: 1_000_000_000_000_u64 });
        assert_eq!(difference(&json!({ "type": home }), &limited), Answer::Unknown);
    }
}
