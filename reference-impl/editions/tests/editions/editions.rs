//! From one edition to the next.

use refcat_catalog::{NewEdition, Storage};
use refcat_editions::{DatasetRecord, LoadOptions, Record, WorkingCopy};

use crate::fixtures::{berries, ferries, statcan};
use crate::laptop::{Laptop, append, everything_in, files_in, id, lines, pool_files, refused};

#[tokio::test]
async fn an_append_reuses_the_files_and_digests_of_its_predecessor() {
    let laptop = Laptop::new().await;
    let first = laptop.publish("p", &berries(), &Default::default()).await;
    let before = laptop.live("p").await;
    let paths: Vec<_> = before.manifest().files.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(paths[1..], ["metadata.duckdb", "search/bm25.zip", "tables.ducklake"]);

    laptop.publish("p", &statcan(&[("2026", "2.1", "Yukon", "3")]), &append()).await;
    let after = laptop.live("p").await;
    let (old, kept) = (&before.manifest().files[0], &after.manifest().files[0]);
    assert_eq!(
        (&kept.path, &kept.digests, kept.carried_from),
        (&old.path, &old.digests, Some(first.edition))
    );
    assert_eq!(pool_files(&after).len(), 2);
    let view = laptop.view("p").await;
    assert_eq!(lines(&view, "SELECT count(*), sum(VALUE) FROM observations").await, ["4|1253.5"]);
    let activities: Vec<_> =
        view.lineage().iter().map(|record| (&*record.activity, record.rows)).collect();
    assert_eq!(activities, [("replace", 3), ("append", 1)]);
    let members = view.datasets()[0].column("GEO").unwrap().members.as_ref().unwrap();
    assert_eq!(
        members.iter().map(|m| &*m.code).collect::<Vec<_>>(),
        ["Nova Scotia", "Québec", "Yukon"]
    );
}

#[tokio::test]
async fn replaced_and_deleted_values_do_not_travel_in_an_export() {
    let laptop = Laptop::new().await;
    let rows = ["I,NA,2024,91001,,", "I,NA,2025,91002,,", "I,Hidden,2024,91003,,"];
    laptop.publish("p", &ferries(&rows), &Default::default()).await;
    laptop.publish("p", &ferries(&["I,01,2024,91004,,"]), &append()).await;
    let untouched = pool_files(&laptop.live("p").await).remove(1);
    let mut copy = laptop.begin("p").await;
    for row in ["R,NA,2024,91005,,", "R,NA,2024,91006,,", "D,Hidden,,,,"] {
        laptop.load(&mut copy, ferries(&[row]), &append()).await.unwrap();
    }
    copy.seal(&Default::default()).await.unwrap();
    assert!(pool_files(&laptop.live("p").await).contains(&untouched));

    let export = tempfile::tempdir().unwrap();
    laptop.admin().export_live(&Storage::local(export.path()).unwrap()).await.unwrap();
    let (exported, held) = (everything_in(export.path()), everything_in(&laptop.folder));
    for kept in ["91002.0", "91004.0", "91006.0"] {
        assert!(exported.contains(kept), "{kept}");
    }
    for gone in ["91001.0", "91003.0", "Hidden"] {
        assert!(held.contains(gone) && !exported.contains(gone), "{gone}");
    }
    assert!(!held.contains("91005.0"));
}

#[tokio::test]
async fn a_keyed_append_revises_rows_and_a_replace_lists_no_old_file() {
    let laptop = Laptop::new().await;
    laptop.publish("p", &berries(), &Default::default()).await;
    laptop.publish("p", &statcan(&[("2024", "1.1", "Québec", "")]), &append()).await;
    let query = "SELECT REF_DATE, COORDINATE, VALUE FROM observations ORDER BY ALL";
    assert_eq!(
        lines(&laptop.view("p").await, query).await,
        ["2024|1.1|", "2024|1.10|0", "2025|1.1|"]
    );
    let third = laptop.publish("p", &berries(), &Default::default()).await;
    let files = pool_files(&laptop.live("p").await);
    assert!(files.len() == 1 && files[0].starts_with(&third.edition.to_string()));
}

#[tokio::test]
async fn an_added_column_keeps_the_table_and_any_other_change_is_refused() {
    let laptop = Laptop::new().await;
    laptop.publish("p", "k,value\na,1\n", &Default::default()).await;
    laptop.publish("p", "Note,VALUE,K\nnew,2,b\n", &append()).await;
    assert_eq!(lines(&laptop.view("p").await, "FROM observations").await, ["a|1|", "b|2|new"]);
    assert_eq!(pool_files(&laptop.live("p").await).len(), 2);

    let (mut copy, usual) = (laptop.begin("p").await, LoadOptions::default());
    refused(
        laptop.load(&mut copy, "k,value\nc,3\n", &usual).await,
        &["lacks the columns Note", "--table"],
    );
    let as_text = LoadOptions { texts: vec!["value".into()], ..usual.clone() };
    refused(
        laptop.load(&mut copy, "k,value,note\nc,3,\n", &as_text).await,
        &["from DOUBLE to text"],
    );
    let keyed = LoadOptions { key: vec!["k".into()], ..usual.clone() };
    refused(laptop.load(&mut copy, "k,value,note\nc,3,\n", &keyed).await, &["its key is k"]);
    copy.discard().await.unwrap();

    let mut copy =
        laptop.begin_as("p", NewEdition { from_scratch: true, ..Default::default() }).await;
    laptop.load(&mut copy, berries(), &usual).await.unwrap();
    let by_size =
        berries().replace("\"UOM\"", "\"Size\",\"UOM\"").replace("\"Tonnes\"", "big,Tonnes");
    refused(laptop.load(&mut copy, by_size, &usual).await, &["adds the dimension Size"]);
}

#[tokio::test]
async fn each_dataflow_gets_its_own_table() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let buses = |row| ferries(&[row]).replace("FERRIES", "BUSES");
    for text in [ferries(&["I,NA,2024,1,,"]), buses("I,NA,2024,2,,"), buses("I,NA,2024,3,,")] {
        laptop.load(&mut copy, text, &Default::default()).await.unwrap();
    }
    copy.seal(&Default::default()).await.unwrap();
    let query = "SELECT a.OBS_VALUE, b.OBS_VALUE FROM observations a, test_buses b";
    assert_eq!(lines(&laptop.view("p").await, query).await, ["1|3"]);
    assert_eq!(laptop.live("p").await.manifest().bindings[1].observations, "test_buses");
}

#[tokio::test]
async fn a_transaction_takes_effect_whole_or_not_at_all() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let (good, bad) =
        (laptop.write("good.csv", "k,value\na,1\n"), laptop.write("bad.csv", "k,value\nb,x\n"));
    let before = files_in(&laptop.folder);
    refused(copy.bulk_load(&[&good, &bad], &append()).await, &["bad.csv, line 2"]);
    copy.transaction().bulk_load(&[&good], &append()).unwrap();
    assert!(copy.datasets().is_empty() && files_in(&laptop.folder) == before);

    let mut transaction = copy.transaction();
    transaction.bulk_load(&[&good], &append()).unwrap();
    transaction.bulk_load(&[&good, &bad], &append()).unwrap_err();
    let record = DatasetRecord { title: Some("Kept".into()), ..Default::default() };
    transaction.put(Record::Dataset { table: None, record }).unwrap();
    let (source, activity) = ("audit".into(), "review".into());
    transaction.put(Record::Lineage { table: None, source, activity }).unwrap();
    transaction.commit().await.unwrap();
    drop(copy);

    let copy = WorkingCopy::resume(&laptop.storage, &laptop.folder, &id("p")).await.unwrap();
    let query = "SELECT k, record.title, (SELECT count(*) FROM metadata.lineage) FROM observations, metadata.datasets";
    assert_eq!(lines(&copy.view().unwrap(), query).await, ["a|Kept|2"]);
}

#[tokio::test]
async fn a_working_copy_has_one_user_at_a_time_and_notices_a_discard() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let second = WorkingCopy::resume(&laptop.storage, &laptop.folder, &id("p")).await;
    refused(second.map(drop), &["another load"]);
    refcat_catalog::WorkingCopy::discard_edition(&laptop.storage, copy.name()).await.unwrap();
    refused(laptop.load(&mut copy, berries(), &Default::default()).await, &["discarded"]);
    refused(laptop.begin("empty").await.seal(&Default::default()).await, &["holds no table"]);
}

#[tokio::test]
async fn a_seal_refuses_a_table_whose_file_is_gone() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    laptop.load(&mut copy, berries(), &Default::default()).await.unwrap();
    let file = &copy.datasets()[0].files[0].path;
    std::fs::remove_file(laptop.folder.join("products/p/data").join(file)).unwrap();
    refused(copy.seal(&Default::default()).await, &["removed or changed"]);
}
