//! Real downloads, which are not ours to ship. Each is compared, cell by cell, with what the `csv`
//! crate reads in it.

use std::io::Read;
use std::path::Path;

use crate::laptop::Laptop;

/// The file's text, or that of the data file in a zip.
fn text_of(file: &Path) -> String {
    let mut text = String::new();
    match zip::ZipArchive::new(std::fs::File::open(file).unwrap()) {
        Ok(mut zip) => {
            let name = zip.file_names().find(|name| !name.contains("MetaData")).unwrap().to_owned();
            zip.by_name(&name).unwrap().read_to_string(&mut text).unwrap();
        }
        Err(_) => text = std::fs::read_to_string(file).unwrap(),
    }
    text
}

/// Asserts that each cell of `text` is in the table, and returns how many cells that is.
fn compare(text: &str, columns: &[String], rows: &[Vec<String>]) -> usize {
    let separator = if text.lines().next().unwrap().contains(';') { b';' } else { b',' };
    let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let records: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(records.len(), rows.len());
    let position = |name: &str| columns.iter().position(|column| column == name);
    let mut compared = 0;
    for (record, row) in records.iter().zip(rows) {
        for (at, cell) in record.iter().enumerate() {
            let id = header[at].split(": ").next().unwrap();
            let stored = |name: &str| position(name).map_or("", |at| &row[at]);
            match (id, stored(&format!("{id}_label"))) {
                ("DATAFLOW" | "STRUCTURE" | "STRUCTURE_ID" | "STRUCTURE_NAME" | "ACTION", _) => {
                    continue;
                }
                ("VALUE" | "OBS_VALUE", _) => {
                    let number = cell.replace(',', ".").parse::<f64>().ok();
                    assert_eq!(
                        (stored(id).parse().ok(), stored(id).is_empty()),
                        (number, cell.is_empty())
                    );
                }
                _ if position(id).is_none() => {
                    assert_eq!(stored(&format!("{}_label", &header[at - 1])), cell)
                }
                (_, label) if id != &header[at] && !label.is_empty() => {
                    assert_eq!(format!("{}: {label}", stored(id)), cell)
                }
                _ => assert_eq!(stored(id), cell),
            }
            compared += 1;
        }
    }
    compared
}

#[tokio::test]
#[ignore = "needs a folder of real downloads in REFCAT_SAMPLES"]
async fn every_sample_loads_intact_or_is_refused_for_a_true_reason() {
    let folder = std::env::var("REFCAT_SAMPLES").expect("REFCAT_SAMPLES names a folder");
    let mut files: Vec<_> =
        Path::new(&folder).read_dir().unwrap().map(|e| e.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension != "md"));
    files.sort();
    assert!(!files.is_empty());
    for file in files {
        let (laptop, text) = (Laptop::new().await, text_of(&file));
        let mut copy = laptop.begin("p").await;
        if let Err(refusal) =
            copy.bulk_load(&[&file], &Default::default()).await.map_err(|e| e.to_string())
        {
            let is_metadata = text.contains("Cube Title") && refusal.contains("not observations");
            let deletes = text.lines().skip(1).all(|row| row.contains(",D,"))
                && refusal.contains("delete actions");
            assert!(is_metadata || deletes, "{refusal}");
            println!("refused: {refusal}");
            continue;
        }
        copy.seal(&Default::default()).await.unwrap();
        let (view, name) = (laptop.view("p").await, file.file_name().unwrap().display());
        if view.datasets().is_empty() {
            let lists =
                view.artefacts().iter().filter(|artefact| artefact.kind == "codelist.Codelist");
            let codes: Vec<_> = lists.map(|list| list.items.len()).collect();
            assert!(!view.artefacts().is_empty());
            println!(
                "{name}: {} artefacts, {} codes in {} lists",
                view.artefacts().len(),
                codes.iter().sum::<usize>(),
                codes.len()
            );
            continue;
        }
        let answer = view.query("FROM observations").await.unwrap();
        let cells = compare(&text, &answer.columns, &answer.texts());
        println!("{name}: {} rows, {cells} cells intact", answer.rows.len());
    }
}
