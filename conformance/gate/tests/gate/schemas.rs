//! Changes to schemas.

use serde_json::{Value, json};
use stocktake_gate::Verdict::{Fail, Inconclusive, Pass};
use stocktake_spec::schemas;

use crate::repository::{Repository, UUID, expect, push, schema_path};

#[test]
fn no_change_passes_and_every_kind_has_documents() {
    let kinds: Vec<_> = schemas::ALL.iter().map(|(kind, _)| *kind).collect();
    let report = Repository::with_behaviour(&kinds).gate();
    expect(&report, Pass, &[]);
    assert_eq!(report.kinds.len(), kinds.len());
    assert!(report.kinds.iter().all(|kind| kind.documents.generated > 1 && kind.new_documents > 1));
    assert!(report.behaviour.transitions > 0 && report.behaviour.rules > 0);
}

#[test]
fn a_reworded_description_passes() {
    let repository = Repository::of(&["leaf"]);
    repository.change("leaf", "/description", |text| *text = "Something else.".into());
    expect(&repository.gate(), Pass, &[]);
}

#[test]
fn an_equivalent_refactoring_passes() {
    let repository = Repository::of(&["leaf"]);
    repository.change("leaf", "", |leaf| {
        let entry = leaf["$defs"].as_object_mut().unwrap().remove("entry").unwrap();
        leaf["properties"]["editions"]["items"] = entry;
        let required = leaf.as_object_mut().unwrap().remove("required").unwrap();
        leaf["allOf"] = required.as_array().unwrap().iter().map(|it| json!({"required": [it]})).collect();
        leaf["$defs"]["kind"] = json!({"oneOf": [{"const": "structure"}, {"const": "data"}]});
        leaf["$defs"]["lifecycle"] = json!({"type": "string", "pattern": "^(fin|revisab)(al|le)$", "not": {"enum": ["finle", "revisabal"]}});
        leaf["$defs"]["sha256"] = json!({"type": "string", "pattern": r"^[a-f\d]*$", "minLength": 64, "maxLength": 64});
        let entry = &mut leaf["properties"]["editions"]["items"];
        entry["if"]["properties"]["state"] = json!({"enum": ["live", "superseded", "withdrawn"]});
        entry["then"] = entry.as_object_mut().unwrap().remove("else").unwrap();
    });
    expect(&repository.gate(), Pass, &[]);
}

#[test]
fn a_new_optional_field_passes_with_a_reminder_until_the_minor_version_is_raised() {
    let repository = Repository::of(&["root"]);
    repository
        .change("root", "/$defs/tombstone/properties", |it| it["why"] = json!({"type": "string"}));
    repository.change("root", "/properties/extensions/properties", |sections| {
        sections["pool"] = json!({"type": "object", "required": ["size"]});
    });
    let report = repository.gate();
    expect(&report, Pass, &["reminder version:root:not-raised"]);
    assert_eq!(report.kinds[0].added_fields, ["/extensions/pool", "/retired/*/why"]);
    assert_eq!(repository.line(&report.findings[0]), r#""root": "1.0""#);
    repository.edit("spec/compatibility.json", |it| it["versions"]["root"] = "1.1".into());
    expect(&repository.gate(), Pass, &[]);
}

#[test]
fn a_new_field_fails_where_the_base_gave_every_name_a_meaning() {
    let repository = Repository::of(&["root"]);
    repository.change("root", "/properties/extensions/properties", |it| {
        it["pool"] = json!({"type": "string"})
    });
    let id = "fail old-readers:root#/properties/extensions/additionalProperties/type";
    expect(&repository.gate(), Fail, &[id]);
    repository.reset();
    repository.change("root", "/properties/products", |it| {
        it["properties"] = json!({"all": {"required": ["a"]}})
    });
    assert!(
        repository.gate().findings[0].id.starts_with("stored-catalogs:root#/properties/products")
    );
}

#[test]
fn a_new_required_field_fails_stored_catalogs() {
    let repository = Repository::of(&["leaf"]);
    repository.change("leaf", "/$defs/entry", |entry| {
        entry["properties"]["owner"] = json!({"type": "string"});
        push(&mut entry["required"], "owner");
    });
    let report = repository.gate();
    expect(&report, Fail, &["fail stored-catalogs:leaf#/$defs/entry/required:owner"]);
    assert_eq!(report.findings[0].position.file, schema_path("leaf"));
    assert_eq!(repository.line(&report.findings[0]), r#""required": ["#);
}

#[test]
fn a_narrower_pattern_is_one_cause_however_many_fields_share_it() {
    let repository = Repository::of(&["root"]);
    let narrower = "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$";
    repository.change("root", "/$defs/product_id/pattern", |pattern| *pattern = narrower.into());
    let report = repository.gate();
    expect(&report, Fail, &["fail stored-catalogs:root#/$defs/product_id/pattern"]);
    assert!(repository.line(&report.findings[0]).contains(narrower));
    assert!(report.findings[0].documents.generated >= 3);
}

#[test]
fn a_narrower_type_fails_for_a_field_that_no_sample_uses() {
    let repository = Repository::of(&["leaf"]);
    let partial_of =
        "/$defs/entry/properties/artefacts/additionalProperties/properties/partial_of/type";
    repository.change("leaf", partial_of, |it| *it = "string".into());
    let report = repository.gate();
    expect(&report, Fail, &[&format!("fail stored-catalogs:leaf#{partial_of}")]);
    let example = &report.findings[0].examples[0];
    assert_eq!(example.pointer.as_deref(), Some("/editions/0/artefacts/x0/partial_of"));
    assert_eq!(example.value.as_deref(), Some("null"));
}

#[test]
fn a_limit_far_above_every_sample_fails() {
    let repository = Repository::of(&["root"]);
    repository.change("root", "/properties", |fields| {
        fields["products"]["maxProperties"] = 10_000.into();
        fields["retired"]["maxItems"] = 10_000.into();
    });
    let findings = [
        "fail stored-catalogs:root#/properties/products/maxProperties",
        "fail stored-catalogs:root#/properties/retired/maxItems",
    ];
    expect(&repository.gate(), Fail, &findings);
}

#[test]
fn a_fifth_state_fails_old_readers() {
    let repository = Repository::of(&["leaf"]);
    repository
        .change("leaf", "/$defs/entry/properties/state/enum", |states| push(states, "paused"));
    let report = repository.gate();
    expect(&report, Fail, &["fail old-readers:leaf#/$defs/entry/properties/state/enum"]);
    assert_eq!(report.findings[0].examples[0].value.as_deref(), Some("\"paused\""));
}

#[test]
fn a_required_field_made_optional_fails_old_readers() {
    let repository = Repository::of(&["current"]);
    repository.change("current", "/required", |required| *required = json!(["seq"]));
    expect(&repository.gate(), Fail, &["fail old-readers:current#/required:root_sha256"]);
}

#[test]
fn a_finding_points_at_the_edit_and_not_at_the_constraint_that_it_brings_into_play() {
    let repository = Repository::of(&["journal"]);
    repository.change("journal", "/properties/product_id/$ref", |it| *it = "#/$defs/uuid".into());
    let report = repository.gate();
    expect(&report, Fail, &["fail stored-catalogs:journal#/$defs/uuid/pattern"]);
    let before = repository.read(&schema_path("journal"));
    let before = before.lines().nth(report.findings[0].position.line - 2).unwrap();
    assert_eq!(before.trim(), r#""product_id": {"#);
}

#[test]
fn refusing_unknown_fields_fails_in_any_spelling_and_in_a_new_object() {
    let repository = Repository::of(&["current"]);
    for (keyword, value, pointer) in [
        ("additionalProperties", json!(false), "/additionalProperties"),
        ("additionalProperties", json!({"type": "string"}), "/additionalProperties/type"),
        ("maxProperties", json!(4), "/maxProperties"),
        ("propertyNames", json!({"maxLength": 20}), "/propertyNames/maxLength"),
    ] {
        repository.reset();
        repository.change("current", "", |schema| schema[keyword] = value);
        let report = repository.gate();
        expect(&report, Fail, &[&format!("fail unknown-fields:current#{pointer}")]);
        assert!(report.findings[0].message.starts_with("Unknown fields must be ignored"));
    }
    repository.reset();
    repository
        .change("current", "/properties", |it| it["pool"] = json!({"additionalProperties": false}));
    let closed = "fail unknown-fields:current#/properties/pool/additionalProperties";
    expect(&repository.gate(), Fail, &[closed, "reminder version:current:not-raised"]);
}

#[test]
fn a_renamed_optional_field_and_a_removed_schema_fail() {
    let repository = Repository::of(&["current", "pending"]);
    repository.change("current", "/properties", |fields| {
        fields["epoch"] = fields.as_object_mut().unwrap().remove("restore_epoch").unwrap();
    });
    std::fs::remove_file(repository.path(&schema_path("pending"))).unwrap();
    let findings =
        ["fail stored-catalogs:pending:removed", "fail version:current:removed:/restore_epoch"];
    expect(&repository.gate(), Fail, &findings);
}

#[test]
fn samples_come_from_the_base_so_deleting_one_does_not_help() {
    let repository = Repository::of(&["catalog"]);
    let sample = json!({"format_version": "1.1", "catalog_id": UUID, "owner": 7}).to_string();
    for path in ["catalog/valid/owned.json", "small/catalog.json", "catalog-owned.json"] {
        repository.write(&format!("spec/vectors/{path}"), &sample);
    }
    repository.write("spec/vectors/catalog/invalid/no-id.json", "{}");
    repository.write("spec/vectors/catalog/invalid/cut-short.json", "{");
    let repository = repository.commit();
    std::fs::remove_dir_all(repository.path("spec/vectors")).unwrap();
    repository.change("catalog", "/properties", |it| it["owner"] = json!({"type": "string"}));
    let report = repository.gate();
    expect(&report, Fail, &["fail stored-catalogs:catalog#/properties/owner/type"]);
    assert_eq!(
        (report.findings[0].documents.samples, report.findings[0].documents.generated),
        (3, 0)
    );
}

#[test]
fn an_empty_corpus_is_inconclusive() {
    let repository = Repository::empty();
    repository.write(&schema_path("thing"), r#"{"type": "integer", "minimum": 2, "maximum": 1}"#);
    expect(&repository.gate(), Inconclusive, &["inconclusive corpus:empty"]);
    expect(&repository.commit().gate(), Inconclusive, &["inconclusive corpus:thing:empty"]);
}

#[test]
fn a_sample_that_cannot_be_inspected_is_inconclusive() {
    for sample in ["{\"seq\": ".to_owned(), format!("{}{}", "[".repeat(100), "]".repeat(100))] {
        let repository = Repository::of(&["current"]);
        repository.write("spec/vectors/current/one.json", sample);
        let report = repository.commit().gate();
        expect(&report, Inconclusive, &["inconclusive corpus:current:uninspected"]);
        assert!(report.findings[0].details[0].starts_with("spec/vectors/current/one.json: "));
    }
}

#[test]
fn a_constraint_that_cannot_be_decided_is_inconclusive() {
    let repository = Repository::of(&["current"]);
    repository
        .change("current", "/$defs/sha256/pattern", |it| *it = "^(?!fff)[0-9a-f]{64}$".into());
    let undecided = |check| format!("inconclusive {check}:current#/$defs/sha256/pattern:undecided");
    expect(
        &repository.gate(),
        Inconclusive,
        &[&undecided("stored-catalogs"), &undecided("old-readers")],
    );
}

#[test]
fn any_folder_of_schemas_will_do() {
    let repository = Repository::empty();
    let order = |quantity: Value| {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "type": "object",
            "required": ["placed"],
            "properties": {"placed": {"type": "string", "format": "date"}, "quantity": quantity},
        });
        repository.write("my api/order.schema.json", format!("{schema:#}"));
    };
    order(json!({"type": "number"}));
    repository.git(&["add", "."]);
    repository.git(&["commit", "--quiet", "--message=order"]);
    order(json!({"type": "integer"}));
    let request = stocktake_gate::Request::new(repository.path("my api"), "HEAD");
    let report = stocktake_gate::run(&request).unwrap();
    expect(&report, Fail, &["fail stored-catalogs:order#/properties/quantity/type"]);
    assert_eq!(report.findings[0].position.file, "my api/order.schema.json");
    let document = json!({"placed": "2027-01-04", "quantity": 0.5});
    assert_eq!(report.findings[0].examples[0].document, Some(document));
}
