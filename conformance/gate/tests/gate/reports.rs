//! The forms of the report.

use serde_json::json;

use crate::repository::{Repository, push};

#[test]
fn the_terminal_report_gives_the_place_the_change_an_example_and_the_next_step() {
    let repository = Repository::empty();
    repository.write("spec/light.schema.json", r#"{"properties": {"state": {"enum": ["on"]}}}"#);
    let repository = repository.commit();
    repository
        .edit("spec/light.schema.json", |it| push(&mut it["properties"]["state"]["enum"], "off"));
    let text = repository.gate().text();
    let (finding, summary) = text.split_once("\n\n").unwrap();
    let expected = r#"spec/light.schema.json:4: fail [old-readers]
  Old readers refuse new light documents at /state. The value must be one of those listed.
    #/properties/state/enum gains "off"
  It affects 1 document (1 generated).
    generated: /state is "off"
  Keep to what the base allows, and put anything new in an optional field. Or raise the major version in spec/compatibility.json."#;
    assert_eq!(finding, expected);
    assert!(summary.starts_with("FAIL against main ("), "{summary}");
}

#[test]
fn every_form_gives_the_file_and_line_and_keeps_a_name_as_text() {
    let repository = Repository::of(&["current"]);
    repository.change("current", "/required", |it| push(it, json!("<b>50%\n::notice::\u{1b}")));
    let report = repository.gate();
    let (file, line) = (&report.findings[0].position.file, report.findings[0].position.line);

    let annotations = report.annotations();
    let start = format!("::error file={file},line={line},title=fail%3A stored-catalogs::Stored");
    assert!(annotations.starts_with(&start) && annotations.contains("50%25"), "{annotations}");
    assert_eq!(annotations.lines().count(), 1);
    assert!(!report.text().contains('\u{1b}') && !report.text().contains("\n::"));

    let junit = report.junit().unwrap();
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let failures: Vec<_> =
        junit.descendants().filter(|node| node.has_tag_name("failure")).collect();
    let case = failures[0].parent().unwrap();
    assert_eq!((failures.len(), case.attribute("file")), (1, Some(file.as_str())));
    assert_eq!(case.attribute("line"), Some(line.to_string().as_str()));

    let html = report.html().unwrap();
    assert!(
        html.contains(&format!("current.schema.json:{line}"))
            && html.contains("Schema repair report")
    );
    assert!(html.contains("&lt;b&gt;50%") && !html.contains("<b>"));

    let json = serde_json::to_value(&report).unwrap();
    assert_eq!((&json["verdict"], &json["findings"][0]["line"]), (&json!("fail"), &json!(line)));
}
