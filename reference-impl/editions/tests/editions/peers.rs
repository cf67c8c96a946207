//! Other programs read what this one writes. `.ci/jobs/editions.sh` installs them.

use std::path::Path;
use std::process::Command;

use refcat_editions::LoadOptions;
use serde_json::{Value, json};

use crate::fixtures::{berries, statcan};
use crate::laptop::{Laptop, append, files_in, lines};

fn python(function: &str, folder: &Path, arguments: &[&str]) -> Value {
    let script = ["-c", include_str!("peers.py"), function];
    let ran = Command::new("python3").args(script).arg(folder).args(arguments).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    serde_json::from_slice(&ran.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs Python with duckdb and the DuckLake extension"]
async fn the_ducklake_extension_reads_an_edition() {
    let laptop = Laptop::new().await;
    let first = laptop.publish("p", &berries(), &Default::default()).await;
    let noted = statcan(&[("2026", "2.1", "Yukon", "3")]);
    let noted = noted.replace("\"DECIMALS\"", "DECIMALS,SYMBOLE").replace("\"1\"\n", "1,new\n");
    let mut copy = laptop.begin("p").await;
    laptop.load(&mut copy, noted, &append()).await.unwrap();
    let other = LoadOptions { table: Some("exact".into()), ..Default::default() };
    laptop.load(&mut copy, "value\n12345678901234567.891\n", &other).await.unwrap();
    let second = copy.seal(&Default::default()).await.unwrap().edition;

    let before = files_in(&laptop.folder);
    let query = |edition: stocktake_spec::EditionId, query: &str| {
        python("ducklake", &laptop.folder.join(format!("products/p/{edition}")), &[query])
    };
    let rows = query(
        second.edition,
        "SELECT COORDINATE, VALUE, SYMBOLE FROM observations ORDER BY REF_DATE, 1",
    );
    assert_eq!(
        rows,
        json!([
            ["1.1", 1250.5, null],
            ["1.10", 0.0, null],
            ["1.1", null, null],
            ["2.1", 3.0, "new"]
        ])
    );
    // Each of these can be answered from statistics, and wrongly if those are wrong.
    let conditions = [
        ("GEO = 'Yukon'", 1),
        ("GEO IN ('Yukon', 'Québec')", 3),
        ("VALUE > 1", 2),
        ("VALUE < 1", 1),
        ("VALUE IS NULL", 1),
        ("SYMBOLE IS NULL", 3),
        ("SYMBOLE IS NOT NULL", 1),
        ("SYMBOLE != 'old'", 1),
    ];
    let counts =
        conditions.map(|(test, _)| format!("(SELECT count(*) FROM observations WHERE {test})"));
    let counts = format!("SELECT {}", counts.join(", "));
    assert_eq!(query(second.edition, &counts), json!([conditions.map(|(_, rows)| rows)]));
    let extremes = "SELECT min(VALUE), max(GEO), (SELECT GEO FROM observations ORDER BY REF_DATE DESC LIMIT 1) \
                    FROM observations";
    assert_eq!(query(second.edition, extremes), json!([[0.0, "Yukon", "Yukon"]]));
    assert_eq!(query(second.edition, "FROM exact"), json!([["12345678901234567.891"]]));
    assert_eq!(
        query(
            first.edition,
            "SELECT count(*), (SELECT count(*) FROM lake.snapshots()) FROM observations"
        ),
        json!([[3, 1]])
    );
    assert!(files_in(&laptop.folder) == before);
}

#[tokio::test]
#[ignore = "needs Python with deltalake"]
async fn a_table_from_delta_rs_loads_and_delta_rs_reads_its_projection() {
    let (laptop, target) = (Laptop::new().await, tempfile::tempdir().unwrap());
    let source = laptop.home.path().join("landing");
    python("write_delta", &source, &[]);
    let mut copy = laptop.begin("p").await;
    copy.bulk_load(&[source], &Default::default()).await.unwrap();
    copy.seal(&Default::default()).await.unwrap();
    let query = "SELECT area, year, value FROM observations ORDER BY 1";
    assert_eq!(lines(&laptop.view("p").await, query).await, ["01|2024|1.5", "NA|2024|"]);
    crate::projection::run(&laptop, target.path()).await.unwrap();

    laptop
        .publish("p", "area,year,value,\"Kind, or sort\"\n1E,2026,2,x\n", &Default::default())
        .await;
    crate::projection::run(&laptop, target.path()).await.unwrap();
    let read = python("read_delta", &target.path().join("p/observations"), &[]);
    assert_eq!(
        read,
        json!([1, { "area": "1E", "year": 2026, "value": 2.0, "Kind, or sort": "x" }])
    );
}
