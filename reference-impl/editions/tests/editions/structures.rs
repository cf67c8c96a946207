//! SDMX structures, and what they ask of tables.

use refcat_catalog::NewEdition;
use refcat_editions::{Found, LoadOptions, Record, sdmx};
use serde_json::json;
use stocktake_spec::document::Kind;

use crate::fixtures::{ferries, structures, structures_json};
use crate::laptop::{Laptop, append, lines, refused};

fn read(text: &str) -> Vec<sdmx::Artefact> {
    sdmx::read(text.as_bytes(), "message").unwrap()
}

#[test]
fn xml_and_json_give_the_same_artefacts_and_a_renamed_code_changes_one_fingerprint() {
    let (xml, renamed) = (read(&structures("North arm", "")), read(&structures("Far arm", "")));
    assert_eq!(xml, read(&structures_json().to_string()));
    assert_eq!(xml, read(&structures("North arm", "").replace('\n', "\r\n\t")));
    assert_eq!(xml[1].items[1].parent.as_deref(), Some("NA"));
    let changed = xml.iter().zip(&renamed).filter(|(a, b)| a.fingerprint() != b.fingerprint());
    let changed: Vec<_> = changed.map(|(artefact, _)| artefact.urn()).collect();
    assert_eq!(changed, ["urn:sdmx:org.sdmx.infomodel.codelist.Codelist=TEST:CL_PORT(1.0)"]);
}

#[tokio::test]
async fn a_structure_gives_the_key_the_titles_and_the_allowed_codes() {
    let laptop = Laptop::new().await;
    let (mut copy, usual) = (laptop.begin("p").await, LoadOptions::default());
    let artefacts = read(&structures("North arm", ""));
    copy.put(Record::Structures(artefacts.clone())).await.unwrap();
    let header = "DATAFLOW,NOTE,OBS_VALUE,TIME_PERIOD,PORT\n";
    let unknown = format!("{header}TEST:FERRIES(1.0),x,1,2024,1\n");
    refused(
        laptop.load(&mut copy, unknown, &usual).await,
        &["line 2", "\"1\"", "TEST:CL_PORT(1.0)"],
    );
    laptop
        .load(&mut copy, format!("{header}TEST:FERRIES(1.0),x,1,2024,01\n"), &usual)
        .await
        .unwrap();
    copy.seal(&Default::default()).await.unwrap();

    let view = laptop.view("p").await;
    let dataset = &view.datasets()[0];
    assert_eq!(dataset.key, ["PORT", "TIME_PERIOD"]);
    assert_eq!(dataset.record.title.as_deref(), Some("Ferry passengers"));
    assert_eq!(dataset.column("PORT").unwrap().title.as_deref(), Some("Port of departure"));
    assert_eq!(
        view.facets(&Default::default()).await.unwrap()[1].label.as_deref(),
        Some("Old quay")
    );
    assert_eq!(view.artefacts(), artefacts);
    assert_eq!(view.get("TEST:CL_PORT(1.0)"), Some(Found::Artefact(&artefacts[1])));
    assert_eq!(
        view.edition().unwrap().manifest().artefacts[1].fingerprint,
        artefacts[1].fingerprint()
    );
}

#[tokio::test]
async fn only_an_additive_change_of_structure_keeps_the_table() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    // In this order, NOTE is taken for a dimension until the structure says otherwise.
    let text = "DATAFLOW,NOTE,PORT,TIME_PERIOD,OBS_VALUE\nTEST:FERRIES(1.0),x,NA,2024,1\n";
    laptop.load(&mut copy, text, &Default::default()).await.unwrap();
    let mut put =
        async |more| copy.put(Record::Structures(read(&structures("North arm", more)))).await;
    put(r#"<s:Attribute id="CONF_STATUS"/>"#).await.unwrap();
    refused(put("").await, &["TEST:DSD(1.0)", "drops CONF_STATUS"]);
    refused(put(r#"<s:Dimension id="CONF_STATUS"/>"#).await, &["changes the role of CONF_STATUS"]);
    let mut wider = read(&structures("North arm", r#"<s:Attribute id="CONF_STATUS"/>"#));
    wider[3]
        .components
        .push(read(&structures("", r#"<s:Dimension id="DECK"/>"#))[3].components[1].clone());
    refused(
        copy.put(Record::Structures(wider)).await,
        &["its dimensions are PORT, TIME_PERIOD, DECK"],
    );
    laptop.load(&mut copy, ferries(&["M,NA,2024,2,F,y"]), &append()).await.unwrap();
    assert_eq!(lines(&copy.view().unwrap(), "FROM observations").await, ["y|NA|2024|2|F"]);
}

#[tokio::test]
async fn a_partial_codelist_is_released_only_if_it_is_part_of_the_live_whole() {
    let laptop = Laptop::new().await;
    let mut home = laptop
        .begin_as("codes", NewEdition { kind: Some(Kind::Structure), ..Default::default() })
        .await;
    laptop.load(&mut home, structures("North arm", ""), &Default::default()).await.unwrap();
    home.seal(&Default::default()).await.unwrap();
    for (product, name) in [("same", "Old quay"), ("stale", "Older quay")] {
        let mut message = structures_json();
        let list = &mut message["data"]["codelists"][0];
        (list["isPartial"], list["codes"]) =
            (json!(true), json!([{ "id": "01", "name": name, "parent": "NA" }]));
        let mut copy = laptop.begin(product).await;
        laptop.load(&mut copy, message.to_string(), &Default::default()).await.unwrap();
        let outcome = format!("{:?}", copy.seal(&Default::default()).await);
        assert_eq!(
            outcome.contains("CL_PORT(1.0) that is not live in codes"),
            product == "stale",
            "{outcome}"
        );
        assert_eq!(outcome.contains("state: Live"), product == "same");
    }
}
