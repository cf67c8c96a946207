//! Files as publishers write them and as users save them again.

use std::io::{Cursor, Write};

use refcat_editions::{LoadOptions, Role};

use crate::fixtures::{BERRIES_METADATA, berries, statcan};
use crate::laptop::{Laptop, files_in, lines, refused};

fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_statistics_canada_zip_gives_the_table_and_its_record() {
    let laptop = Laptop::new().await;
    let members =
        [("1_MetaData.csv", BERRIES_METADATA), ("1.csv", &berries()), ("read me.txt", "hi")];
    let mut copy = laptop.begin("p").await;
    refused(
        laptop.load(&mut copy, BERRIES_METADATA, &Default::default()).await,
        &["not observations"],
    );
    let report = laptop.load(&mut copy, zip(&members), &Default::default()).await.unwrap();
    assert!(report.notes[0].contains("read me.txt"));
    let dataset = &copy.datasets()[0];
    assert_eq!(dataset.key, ["REF_DATE", "COORDINATE"]);
    assert_eq!(dataset.column("berries, by kind").unwrap().role, Role::Dimension);
    assert_eq!(dataset.record.title.as_deref(), Some("Berry harvest, annual"));
    assert_eq!(dataset.record.keywords, ["Horticulture"]);
    assert_eq!(dataset.record.notes, ["Wild bogs are left out."]);
    let query = "SELECT COORDINATE, UOM_ID, SCALAR_FACTOR, VALUE, STATUS FROM observations";
    let expected = ["1.1|07|units |1250.5|", "1.10|07|units |0|", "1.1|07|units ||.."];
    assert_eq!(lines(&copy.view().unwrap(), query).await, expected);
}

#[tokio::test]
async fn a_file_saved_in_another_way_gives_the_same_table() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let clean = berries();
    let (header, rows) = clean.trim_start_matches('\u{feff}').split_once('\n').unwrap();
    let separated = |separator: &str| clean.replace("\",\"", &format!("\"{separator}\""));
    let utf16: Vec<_> = separated("\t").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let (first, rest) = rows.split_once('\n').unwrap();
    let texts = [
        clean.clone(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replacen('\n', "\r\n", 2),
        separated(";").replace("1250.5", "1250,5").replace("1.1", "1,1"),
        format!("{}\n{rows}", header.to_lowercase()),
        format!("{header}\n\n{first}\n,,,,,,,,,,,,,,\n  \n{rest}\n\n"),
        format!("Berries, 2025\nTable 1,,,,,,,,,,,,,,\n\n{header}\n{rows}"),
        format!("{header}\n{first}\n\u{feff}{header}\n{rest}"),
        clean.replace('\n', ",,\n"),
    ];
    let mut expected = None;
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, gzip.finish().unwrap()]) {
        let shown = String::from_utf8_lossy(&bytes).into_owned();
        laptop
            .load(&mut copy, bytes, &Default::default())
            .await
            .unwrap_or_else(|e| panic!("{e}\n{shown}"));
        let answer = copy.view().unwrap().query("FROM observations").await.unwrap();
        assert_eq!(answer.rows.len(), 3, "{shown}");
        assert_eq!(expected.get_or_insert(answer.clone()), &answer, "{shown}");
    }
}

#[tokio::test]
async fn a_bad_row_is_named_by_file_and_line_and_changes_nothing() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let options = LoadOptions { key: vec!["k".into()], ..Default::default() };
    laptop.load(&mut copy, "k,note,value\na,,1\n", &options).await.unwrap();
    let before = files_in(&laptop.folder);
    let start = "k,note,value\r\n\r\nb,\"two\r\nlines\",2\r\n";
    let cases: [(&[u8], &[&str]); 8] = [
        (b"c,,x\r\nd,,y", &["in.csv, line 5", "value is \"x\"", "first of 2"]),
        (b"c,3", &["in.csv, line 5", "3 fields and this row has 2"]),
        (b"c,,3,4", &["line 5", "has 4"]),
        (b"c,\"open,3\r\nd,,4", &["line 5", "never closed"]),
        (b"c,\"open,3\r\nd,\"x\",4", &["line 5", "closing quote"]),
        (b"c,caf\xe9,3", &["line 5", "UTF-8", "--encoding"]),
        (b",,3", &["line 5", "no k"]),
        (b"c,,3\r\nb,,4", &["line 6", "line 3 has the same key", "k = b"]),
    ];
    for (end, words) in cases {
        refused(laptop.load(&mut copy, [start.as_bytes(), end].concat(), &options).await, words);
    }
    assert!(files_in(&laptop.folder) == before);
    let latin = LoadOptions { encoding: Some("windows-1252".into()), ..options };
    laptop.load(&mut copy, b"k,note,value\nc,caf\xe9,3", &latin).await.unwrap();
    assert_eq!(lines(&copy.view().unwrap(), "FROM observations").await, ["c|café|3"]);
}

#[tokio::test]
async fn a_bad_row_beyond_the_sample_is_found_too() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let rows: String = (0..3000).map(|row| format!("{row},{row}.5\n")).collect();
    for (end, word) in [("x,\"1,5\"\n", "1,5"), ("x\n", "has 1"), ("x,\"1\ny,2\n", "never closed")]
    {
        let loaded =
            laptop.load(&mut copy, format!("k,value\n{rows}{end}"), &Default::default()).await;
        refused(loaded, &["line 3002", word]);
    }
}

#[tokio::test]
async fn what_is_not_a_table_is_refused_for_what_it_is() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let whole = zip(&[("a.csv", &berries())]);
    let cases: [(Vec<u8>, &str); 9] = [
        (vec![], "empty"),
        (statcan(&[]).into(), "no rows"),
        ("a,A\n1,2\n".into(), "two columns are called A"),
        ("Place,,Count\nname,code,value\n".into(), "column 2 has values and no name"),
        ("<html><body>Not found</body></html>".into(), "no SDMX structures"),
        ("{\"data\": ".into(), "not JSON"),
        ("PAR1 and no more".into(), "not whole Parquet"),
        (zip(&[("[Content_Types].xml", "")]), "workbook"),
        (whole[..whole.len() / 2].into(), "zip cannot be read"),
    ];
    for (bytes, word) in cases {
        refused(laptop.load(&mut copy, bytes, &Default::default()).await, &["in.csv", word]);
    }
    refused(copy.bulk_load(&[&laptop.folder], &Default::default()).await, &["not a Delta table"]);
}

#[tokio::test]
async fn labels_go_beside_their_codes_in_either_style() {
    let laptop = Laptop::new().await;
    let both = "DATAFLOW;PORT: Port;TIME_PERIOD: Période;OBS_VALUE;NOTE: Remarque\n\
                TEST:FERRIES(1.0): Traversiers;NA: Bras: nord;2023-Q1;12,4;Brume, vent\n";
    let named = "STRUCTURE,STRUCTURE_ID,STRUCTURE_NAME,PORT,Port,TIME_PERIOD,Time,OBS_VALUE,Value\n\
                 dataflow,TEST:FERRIES(1.0),Ferries,01,Old quay,2023-Q1,,7,\n";
    let mut copy = laptop.begin("p").await;
    let files = [laptop.write("both.csv", both), laptop.write("named.csv", named)];
    copy.bulk_load(&files, &Default::default()).await.unwrap();
    let answer = copy.view().unwrap().query("FROM observations").await.unwrap();
    assert_eq!(answer.columns, ["PORT", "PORT_label", "TIME_PERIOD", "OBS_VALUE", "NOTE"]);
    let expected = [
        ["NA", "Bras: nord", "2023-Q1", "12.4", "Brume, vent"],
        ["01", "Old quay", "2023-Q1", "7", ""],
    ];
    assert_eq!(answer.texts(), expected);
    assert_eq!(copy.datasets()[0].record.title.as_deref(), Some("Traversiers"));
}

#[tokio::test]
async fn names_that_mean_something_to_sql_or_a_glob_are_only_names() {
    let laptop = Laptop::in_folder("it's [a] cat*=1").await;
    laptop.write("a1.csv", "wrong\n1\n");
    let file = laptop.write("a[1].csv", "\"x\"\"); --\",it's,line,v0,filename\n1,2,3,4,5\n");
    let mut copy = laptop.begin("p").await;
    let options = LoadOptions { key: vec!["it's".into()], ..crate::laptop::append() };
    copy.bulk_load(&[&file, &file], &options).await.unwrap();
    copy.seal(&Default::default()).await.unwrap();
    let answer = laptop.view("p").await.query("FROM observations").await.unwrap();
    assert_eq!(answer.columns, ["x\"); --", "it's", "line", "v0", "filename"]);
    assert_eq!(answer.texts(), [["1", "2", "3", "4", "5"]]);
}
