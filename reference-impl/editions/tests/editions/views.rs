//! What a view answers, and what it cannot reach.

use std::ops::Bound;

use refcat_catalog::{Catalog, Storage};
use refcat_editions::{EditionView, Filter, Format, Found, Select};
use serde_json::json;

use crate::fixtures::berries;
use crate::laptop::{Laptop, files_in, id, lines, names, pool_files, refused};

#[tokio::test]
async fn typed_filters_facets_and_scopes() {
    let laptop = Laptop::new().await;
    laptop.publish("p", &berries(), &Default::default()).await;
    let view = laptop.view("p").await;
    let select = |filter| Select {
        columns: names(&["ref_date", "coordinate"]),
        filters: vec![filter],
        ..Default::default()
    };
    let above = |value: &str| {
        Filter::Between("VALUE".into(), Bound::Excluded(value.into()), Bound::Unbounded)
    };
    for (filter, expected) in [
        (Filter::is("COORDINATE", "1.10"), vec![["2024", "1.10"]]),
        (above("999"), vec![["2024", "1.1"]]),
        (Filter::Missing("VALUE".into()), vec![["2025", "1.1"]]),
        (Filter::Not(above("0").into()), vec![["2024", "1.10"], ["2025", "1.1"]]),
        (Filter::is("GEO", "' OR ''='"), vec![]),
    ] {
        assert_eq!(view.select(&select(filter)).await.unwrap().texts(), expected);
    }
    refused(view.select(&select(above("1 OR true"))).await, &["is not one"]);
    refused(view.select(&select(Filter::is("PLACE", "x"))).await, &["no column PLACE", "GEO"]);

    let counted = Select { columns: names(&["GEO"]), ..select(Filter::is("UOM", "Tonnes")) };
    let facets = view.facets(&counted).await.unwrap();
    let facets: Vec<_> = facets.iter().map(|f| (f.value.as_deref().unwrap(), f.rows)).collect();
    assert_eq!(facets, [("Québec", 2), ("Nova Scotia", 1)]);
    let periods = json!({ "table": "observations", "column": "REF_DATE", "values": 2, "first": "2024", "last": "2025" });
    assert_eq!(json!(view.scopes().await.unwrap()[0]), periods);
    assert!(matches!(view.get("observations"), Some(Found::Dataset(found)) if found.rows() == 3));
    assert_eq!(view.get("nothing"), None);
}

#[tokio::test]
async fn results_are_written_as_csv_and_json() {
    let laptop = Laptop::new().await;
    laptop.publish("p", &berries(), &Default::default()).await;
    let view = laptop.view("p").await;
    let export = async |query: &str, format| {
        let mut out = Vec::new();
        let exported = view.export(query, format, &mut out).await;
        assert!(exported.is_ok() || out.is_empty());
        exported.map(|()| String::from_utf8(out).unwrap())
    };
    let query = "SELECT COORDINATE AS c, VALUE AS v, 'a,\"b' AS t, 'NaN'::DOUBLE AS n FROM observations; -- all";
    let csv = "c,v,t,n\n1.1,1250.5,\"a,\"\"b\",nan\n1.10,0,\"a,\"\"b\",nan\n1.1,,\"a,\"\"b\",nan\n";
    assert_eq!(export(query, Format::Csv).await.unwrap(), csv);
    let parse = |text: String| serde_json::from_str::<serde_json::Value>(&text).unwrap();
    let rows = parse(export(query, Format::Json).await.unwrap());
    assert_eq!(rows[1], json!({ "c": "1.10", "v": 0, "t": "a,\"b", "n": null }));
    assert_eq!(parse(export("FROM observations LIMIT 0", Format::Json).await.unwrap()), json!([]));
    let odd =
        "SELECT 0.50 AS a, 100::DECIMAL(4, 0) AS a, [1] AS l, INTERVAL 1 DAY AS i, sum(1) AS s";
    let expected = json!([{ "a": 0.5, "a_1": 100, "l": [1], "i": "1 day", "s": 1 }]);
    assert_eq!(parse(export(odd, Format::Json).await.unwrap()), expected);
    assert_eq!(lines(&view, odd).await, ["0.5|100|[1]|1 day|1"]);
    let late = "SELECT if(range < 99999, 1, error('late')) FROM range(100000)";
    refused(export(late, Format::Csv).await, &["late"]);
    refused(view.query("SELEC 1").await, &["cannot be read", "SELEC"]);
    refused(view.query("FROM berries").await, &["no table berries", "observations"]);
}

#[tokio::test]
async fn public_sql_reaches_its_own_edition_and_nothing_else() {
    let laptop = Laptop::new().await;
    laptop.publish("p", "k,value\npublic,1\n", &Default::default()).await;
    laptop.admin().set_embargo(true).await.unwrap();
    let next = laptop.publish("p", "k,value\nembargoed,2\n", &Default::default()).await;
    let (pool, before) = (laptop.folder.join("products/p/data"), files_in(&laptop.folder));
    let theirs = files_in(&pool.join(next.edition.to_string())).into_keys().next().unwrap();
    let ours = pool.join(&pool_files(&laptop.live("p").await)[0]);
    let metadata = laptop.folder.join(format!("products/p/{}/metadata.duckdb", next.edition));
    let [pool, theirs, ours, metadata] = [&pool, &theirs, &ours, &metadata].map(|p| p.display());

    let view = laptop.view("p").await;
    for query in [
        format!("FROM '{theirs}'"),
        format!("FROM '{pool}/*/*/*.parquet'"),
        format!("FROM read_parquet('{theirs}')"),
        format!("SELECT (SELECT count(*) FROM glob('{pool}/**'))"),
        format!("FROM query('FROM read_blob(''{theirs}'')')"),
        format!("FROM '{metadata}'"),
        format!("ATTACH '{metadata}' AS next"),
        format!("COPY (SELECT 1) TO '{ours}' (USE_TMP_FILE false)"),
        format!("SELECT 1; COPY (SELECT 1) TO '{ours}' (USE_TMP_FILE false); SELECT 1"),
        "SET enable_external_access = true".into(),
        "DROP VIEW observations".into(),
    ] {
        let refusal = view.query(&query).await.expect_err(&query).to_string();
        assert!(
            query.contains(&next.edition.to_string())
                || !refusal.contains(&next.edition.to_string())
        );
    }
    assert_eq!(lines(&view, "FROM observations").await, ["public|1"]);
    assert_eq!(lines(&view, "SHOW TABLES").await, ["observations"]);
    assert!(view.search("embargoed", 5).await.unwrap().is_empty());
    drop(view);
    assert!(files_in(&laptop.folder) == before);
}

#[tokio::test]
async fn a_remote_view_fetches_only_what_a_call_needs_and_checks_it() {
    use object_store::ObjectStoreExt;
    let laptop = Laptop::new().await;
    laptop.publish("p", &berries(), &Default::default()).await;
    let store = std::sync::Arc::new(object_store::memory::InMemory::new());
    let remote = Storage::new(store.clone(), Default::default());
    laptop.admin().export_live(&remote).await.unwrap();
    let edition = Catalog::open(&remote).await.unwrap().view(&id("p"), None).await.unwrap();
    let view = EditionView::open(edition.clone(), None).await.unwrap();
    assert_eq!(lines(&view, "SELECT sum(VALUE) FROM observations").await, ["1250.5"]);

    store.put(&edition.path_of(&edition.manifest().files[0]), "changed".into()).await.unwrap();
    let view = EditionView::open(edition, None).await.unwrap();
    assert_eq!(view.search("scotia", 1).await.unwrap()[0].title, "Nova Scotia");
    refused(view.query("FROM observations").await, &["changed since it was sealed"]);
}
