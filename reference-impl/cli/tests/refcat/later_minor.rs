//! A catalog in format 1.2, spelled out here as text. None of it comes from our own writer.

use serde_json::{Value, json};
use stocktake_spec::Sha256;

use crate::desk::{Desk, root, text};

const OLD: &str = "019b7c4e-1a00-7000-8000-00000000000a";
const NEW: &str = "019ba05a-9e00-7000-8000-00000000000b";

fn manifest(id: &str, previous: &str, carried_from: &str) -> String {
    format!(
        r#"{{"format_version": "3.0", "product_id": "14100287", "edition_id": "{id}",
"previous": {previous}, "created_at": "2026-01-02T13:30:00Z",
"producer": {{"name": "another-writer", "version": "0.9"}}, "duckdb_version": "1.5.1",
"schema_version": "7", "data_path": "../data/",
"files": [{{"path": "table.csv", "size": 4, "root": "data", "tier": "remote",
  "carried_from": {carried_from}, "digests": {{"md5": "38c9443c3374a3606299e6e16c6df1e8", "crc32c": "0c7f36c6",
  "sha256": "66aa5abfecc3beb40490e7adcdcc2223922ffa552a5101cfeed05993fc9a5d69"}}}}],
"bindings": [], "artefacts": [], "content_fingerprint": null, "producer_fields": {{}},
"extensions": {{"statcat": {{"format": 3, "kind": "data", "lifecycle": "revisable"}}}}}}"#
    )
}

fn entry(id: &str, previous: &str, manifest: &str, [state, since]: [&str; 2]) -> String {
    let hash = Sha256::of(manifest.as_bytes());
    format!(
        r#"    {{
      "edition_id": "{id}",
      "previous": {previous},
      "state": "{state}",
      "manifest_sha256": "{hash}",
      "schema_version": "7",
      "state_changed_at": "{since}",
      "release_at": null,
      "structure_source": null,
      "artefacts": null,
      "dataflows": [
        "Enquête:LFS(1.0)"
      ],
      "pull_bytes": 9007199254740993
    }}"#
    )
}

fn leaf(entries: &[String]) -> String {
    let entries = entries.join(",\n");
    format!(
        r#"{{
  "format_version": "1.2",
  "product_id": "14100287",
  "kind": "data",
  "lifecycle": "revisable",
  "editions": [
{entries}
  ],
  "pool": {{
    "zone": "b",
    "also": []
  }}
}}
"#
    )
}

/// Writes a version, and returns the hash of its root.
fn write_version(desk: &Desk, seq: u64, leaf: &str, parent: Option<Sha256>) -> Sha256 {
    let hash = Sha256::of(leaf.as_bytes());
    let (previous, parent) = (json!(parent.map(|_| seq - 1)), json!(parent));
    let text = format!(
        r#"{{"format_version": "1.2", "seq": {seq}, "previous_inventory": {previous},
"previous_root_sha256": {parent}, "changes": [{{"product_id": "14100287"}}], "restore_epoch": 0,
"created_at": "2026-01-09T13:30:00.250000Z", "embargo": false,
"producer": {{"name": "another-writer", "version": "0.9"}},
"products": {{"14100287": {{"leaf": "inventory/leaves/{hash}.json", "leaf_sha256": "{hash}"}}}},
"retired": [{{"product_id": "14100287", "edition_id": "019b0000-0000-7000-8000-000000000009",
  "retired_at": "2026-01-01T00:00:00Z", "ticket": 41}}],
"event": {{"actor": "publisher", "reason": null, "kind": "seal", "host": "build-3"}},
"extensions": {{"statcat": {{"format_version": "3"}}, "mirror": {{"offset": 12}}}}}}"#
    );
    desk.write(&format!("cat/inventory/leaves/{hash}.json"), leaf);
    desk.write(&root(seq), &text);
    Sha256::of(text.as_bytes())
}

#[test]
fn a_catalog_of_format_1_2_takes_a_rollback_and_keeps_what_we_do_not_know() {
    let (desk, quoted) = (Desk::new(), format!("\"{OLD}\""));
    let (old, new) = (manifest(OLD, "null", "null"), manifest(NEW, &quoted, &quoted));
    let both =
        |first, second| leaf(&[entry(OLD, "null", &old, first), entry(NEW, &quoted, &new, second)]);
    let then = "2026-01-09T13:30:00Z";
    let marker =
        r#"{"format_version": "1.0", "catalog_id": "019a0000-0000-7000-8000-000000000001"}"#;
    desk.write("cat/catalog.json", marker);
    desk.write("cat/products/14100287/data/table.csv", "6.8\n");
    desk.write(&format!("cat/products/14100287/{OLD}/manifest.json"), &old);
    desk.write(&format!("cat/products/14100287/{NEW}/manifest.json"), &new);
    let first = write_version(&desk, 1, &leaf(&[entry(OLD, "null", &old, ["live", then])]), None);
    let second = write_version(&desk, 2, &both(["superseded", then], ["live", then]), Some(first));
    desk.write("cat/CURRENT", format!(r#"{{"seq": 2, "root_sha256": "{second}"}}"#));

    let before = desk.files("cat");
    assert_eq!(desk.json(0, "editions cat 14100287")[0]["edition_id"], NEW);
    assert_eq!(desk.served("cat", "14100287"), "6.8\n");
    desk.ok("verify-catalog cat");
    assert!(!desk.ok("doctor cat").contains("WARNING"));
    assert_eq!(desk.files("cat"), before);

    assert_eq!(desk.json(0, "admin rollback cat 14100287")["live"], OLD);
    let now = text(&desk.json(0, "editions cat 14100287")[0]["since"]);
    assert_eq!(desk.read(&desk.leaf(3, "14100287")), both(["live", &now], ["withdrawn", &now]));
    let third: Value = serde_json::from_str(&desk.read(&root(3))).unwrap();
    assert_eq!(third["extensions"]["mirror"], json!({ "offset": 12 }));
    assert_eq!(third["retired"][0]["ticket"], 41);
    assert_eq!(third["parent_sha256"], json!(second));
    for one_version_only in ["/changes", "/previous_root_sha256", "/event/host"] {
        assert_eq!(third.pointer(one_version_only), None);
    }

    // The file is the live edition's too, so it outlasts the withdrawn one.
    assert_eq!(
        desk.json(0, "admin prune cat --older-than 0s --apply")["retired"][0]["edition"],
        NEW
    );
    desk.ok("verify-catalog cat");
}
