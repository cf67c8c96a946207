//! A real catalog's documents.

use std::sync::Arc;

use object_store::local::LocalFileSystem;
use serde_json::{Value, json};
use stocktake_gate::Verdict::{Fail, Inconclusive, Pass};
use stocktake_gate::{Report, Request};

use crate::repository::{Repository, UUID, expect};

const ROOT: &str = "catalog/inventory/000000000001.json";

fn gate(repository: &Repository, show_values: bool) -> Report {
    let store = LocalFileSystem::new_with_prefix(repository.path("catalog")).unwrap();
    let request = Request { catalog: Some(Arc::new(store)), show_values, ..repository.request() };
    stocktake_gate::run(&request).unwrap()
}

/// The last product is `jobless-rate`, and has a field that the base does not declare.
fn root(products: usize) -> String {
    let hash = "0".repeat(64);
    let leaf = format!(r#""leaf":"inventory/leaves/{hash}.json","leaf_sha256":"{hash}""#);
    let others: String =
        (1..products).map(|number| format!(r#""p{number}":{{{leaf}}},"#)).collect();
    let root = json!({
        "format_version": "1.0", "seq": 1, "previous_inventory": null, "embargo": true,
        "created_at": "2027-01-04T13:30:00Z", "producer": {"name": "test", "version": "1"},
        "products": "here", "retired": [], "event": {"actor": "test", "kind": "seal"},
    });
    let products = format!(r#"{{{others}"jobless-rate":{{{leaf},"headline":"up 0.4 points"}}}}"#);
    root.to_string().replace("\"here\"", &products)
}

fn declare_headline(repository: &Repository) -> &'static str {
    let fields = "/properties/products/additionalProperties/properties";
    repository.change("root", fields, |it| it["headline"] = json!({"type": "number"}));
    "fail stored-catalogs:root#/properties/products/additionalProperties/properties/headline/type"
}

fn everything(report: &Report) -> [String; 5] {
    let json = serde_json::to_string(report).unwrap();
    [report.text(), report.annotations(), report.junit().unwrap(), report.html().unwrap(), json]
}

#[test]
fn values_and_ids_are_in_no_report_unless_they_are_asked_for() {
    let repository = Repository::of(&["root", "journal", "pending"]);
    repository.write(ROOT, root(3));
    repository.write(&format!("catalog/pending/jobless-rate/{UUID}.json"), "up 0.4 points");
    repository.write(&format!("catalog/products/jobless-rate/journal/{UUID}.json"), "{}");
    let findings = [
        declare_headline(&repository),
        "inconclusive corpus:pending:uninspected",
        "reminder corpus:journal:already-invalid",
    ];
    let secrets = ["jobless-rate", "up 0.4 points", UUID];
    let [redacted, shown] = [false, true].map(|show_values| gate(&repository, show_values));
    expect(&redacted, Fail, &findings);
    for (redacted, shown) in everything(&redacted).iter().zip(everything(&shown)) {
        assert!(secrets.iter().all(|secret| !redacted.contains(secret)), "{redacted}");
        assert!(secrets.iter().all(|secret| shown.contains(secret)), "{shown}");
    }
}

#[test]
fn a_catalog_without_documents_or_with_a_damaged_one_is_inconclusive() {
    let repository = Repository::of(&["catalog", "current"]);
    repository.write("catalog/notes.txt", "");
    expect(&gate(&repository, false), Inconclusive, &["inconclusive corpus:catalog"]);
    let marker: Value = json!({"format_version": "1.0", "catalog_id": UUID});
    repository.write("catalog/catalog.json", format!("\u{feff}{marker:#}\r\n"));
    expect(&gate(&repository, false), Pass, &[]);
    repository.write("catalog/CURRENT", b"\xff\0");
    expect(&gate(&repository, false), Inconclusive, &["inconclusive corpus:current:uninspected"]);
}

#[test]
fn a_root_of_70_000_products_is_inspected_to_its_last_one() {
    let repository = Repository::of(&["root"]);
    repository.write(ROOT, root(70_000));
    let id = declare_headline(&repository);
    let report = gate(&repository, false);
    expect(&report, Fail, &[id]);
    assert_eq!((report.kinds[0].documents.catalog, report.findings[0].documents.catalog), (1, 1));
}
