//! Release times, uploads and the pre-flight.

use serde_json::json;

use crate::desk::{Desk, FUTURE, PAST, table};

#[test]
fn a_slip_in_a_release_time_cannot_publish() {
    let (desk, _) = Desk::with_rates();
    desk.ok("create build");
    desk.seal("build", "prices", "2.1", "");
    desk.ok("begin cat rates");
    let before = desk.files("cat");
    for command in ["seal cat rates", "admin upload cat prices --from build"] {
        for vague in ["2091-03-05T08:30", "2091-03-05", "08:30", "2091-03-05T08:30-04:00[UTC]"] {
            desk.ends(2, &format!("{command} --release-at {vague}"));
        }
        let slip = format!("{command} --release-at 2019-03-05T08:30-05:00");
        desk.says(1, &slip, &["has passed", "--acknowledge"]);
    }
    assert_eq!(desk.files("cat"), before);
    desk.says(0, &format!("seal cat rates {FUTURE}"), &["2091-03-05T13:30:00Z"]);
    assert_eq!(desk.json(0, "admin release-due cat")["released"], 0);
    desk.says(1, "admin release cat rates", &["not due until"]);
    assert_eq!(desk.states("cat", "rates"), ["superseded", "live", "embargoed"]);
}

#[test]
fn an_upload_registers_nothing_until_every_file_is_whole() {
    let desk = Desk::new();
    desk.ok("create cat");
    desk.ok("create build");
    let id = desk.seal("build", "prices", "2.1", "");
    let source = table("prices", &id).replacen("cat", "build", 1);
    let upload = format!("admin upload cat prices --from build {PAST}");
    desk.write(&source, "2.2");
    desk.says(1, &upload, &["has changed"]);
    assert!(desk.files("cat").keys().all(|p| !p.contains("pending") && !p.contains("manifest")));
    desk.write(&source, "2.1");
    desk.ok(&upload);
    desk.ok(&upload);
    desk.ok("admin release-due cat");
    desk.says(0, &upload, &["live"]);
    assert_eq!(desk.states("cat", "prices"), ["live"]);
}

#[test]
fn the_preflight_reports_what_waits_for_its_structures_and_changes_nothing() {
    let (desk, _) = Desk::with_rates();
    let artefact =
        json!({ "urn": "urn:geo", "stability": "legacy", "partial": false, "fingerprint": "v2" });
    let source = json!({
        "registry": "https://registry.example", "query": "geo",
        "retrieved_at": "2026-01-01T00:00:00Z", "fingerprints": { "urn:geo": "v2" },
    });
    desk.write(
        "details.json",
        json!({ "artefacts": [artefact], "structure_source": source }).to_string(),
    );
    desk.write("misspelt.json", r#"{"artifacts": []}"#);
    desk.says(2, "begin cat geo --details misspelt.json", &["\"artifacts\" is not a field"]);
    desk.ok("begin cat geo --kind structure --details details.json");
    desk.seal("cat", "geo", "codes", "--release-at 2092-01-01T00:00Z");
    desk.ok("begin cat rates --details details.json");
    desk.seal("cat", "rates", "three", FUTURE);
    let before = desk.files("cat");
    let next = desk.json(1, "admin preflight cat");
    assert_eq!(next["now"], "2091-03-05T13:30:00Z");
    assert_eq!(next["editions"][0]["refused"]["code"], "structures-first");
    let later = "admin preflight cat --at 2092-01-01T00:00Z --registry-fingerprints registry.json";
    desk.write("registry.json", r#"{"urn:geo": "v2"}"#);
    assert_eq!(desk.json(0, later)["released"], 2);
    desk.write("registry.json", r#"{"urn:geo": "v3"}"#);
    assert_eq!(desk.json(1, later)["registry_changes"][1]["product_id"], "rates");
    assert_eq!(desk.files("cat"), before);
}

#[test]
fn readers_outside_the_allowlist_are_reported_in_each_form_that_azure_gives() {
    let (desk, _) = Desk::with_rates();
    let [pods, analyst, auditor] =
        [1, 2, 3].map(|n| format!("0000000{n}-aaaa-4bbb-8ccc-00000000000d"));
    let role = |id: &str| format!("/providers/Microsoft.Authorization/roleDefinitions/{id}");
    let (blob_reader, reader) = (
        role("2a2b9908-6ea1-4ae2-8e65-a410df84e7d1"),
        role("acdd72a7-3385-48ef-bd42-f606fba81ae7"),
    );
    let held = [(&pods, &blob_reader), (&analyst, &blob_reader), (&auditor, &reader)];
    // A custom role can be given any name, so the id decides.
    let cli = held.map(|(who, role)| {
        json!({ "principalId": who, "roleDefinitionId": role, "roleDefinitionName": "Reader" })
    });
    let rest = json!({ "value": cli.clone().map(|fields| json!({ "properties": fields })) });
    let shell = json!(held.map(|(who, role)| json!({ "ObjectId": who, "RoleDefinitionId": role })));
    let utf_16 = format!("\u{feff}{shell}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = "cat --role-assignments roles.json --allowlist allowed.txt";
    desk.write("allowed.txt", format!("\u{feff}# serving\r\n{} # pods\r\n", pods.to_uppercase()));
    for listing in [json!(cli).to_string().into_bytes(), rest.to_string().into_bytes(), utf_16] {
        desk.write("roles.json", listing);
        let unlisted = &desk.json(1, &format!("admin preflight {files}"))["unlisted_readers"];
        assert_eq!(
            (unlisted.as_array().unwrap().len(), &unlisted[0]["principal_id"]),
            (1, &json!(analyst))
        );
    }
    desk.says(1, &format!("status {files}"), &["FIRING     unlisted-readers"]);
    desk.write("allowed.txt", format!("{pods}\n{analyst}"));
    desk.says(0, &format!("admin preflight {files}"), &["Every reader is on the allowlist"]);
    for unusable in ["[]", r#"{"value": [], "nextLink": "more"}"#, r#"[{"name": "x"}]"#, "{"] {
        desk.write("roles.json", unusable);
        desk.says(2, &format!("admin preflight {files}"), &["roles.json"]);
    }
}
