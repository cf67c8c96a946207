//! What is loaded is what was written.

use refcat_editions::{DecimalMark, LoadOptions, Type, Value};

use crate::laptop::{Laptop, append, duckdb, lines, names, refused};

#[tokio::test]
async fn codes_and_periods_stay_text_and_empty_is_not_zero() {
    let laptop = Laptop::new().await;
    let text = "code,period,value\nNA,2023-Q1,0\n01,2023,\n1E,1.10,-1.5e3\nnull,007, 2 \n";
    laptop.publish("p", text, &Default::default()).await;
    let view = laptop.view("p").await;
    let rows = lines(&view, "FROM observations").await;
    assert_eq!(rows, ["NA|2023-Q1|0", "01|2023|", "1E|1.10|-1500", "null|007|2"]);
    let answer = view.query("SELECT value FROM observations LIMIT 2").await.unwrap();
    assert_eq!(answer.rows, [[Value::Number("0".into())], [Value::Null]]);
}

#[tokio::test]
async fn a_value_that_no_double_holds_widens_the_column_and_keeps_the_earlier_ones() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    laptop.load(&mut copy, "k,value\na,0.30000000000000004\nb,1e-7\n", &append()).await.unwrap();
    assert_eq!(copy.datasets()[0].columns[1].data_type, Type::Double);
    laptop.load(&mut copy, "k,value\nc,9007199254740993\n", &append()).await.unwrap();
    laptop.load(&mut copy, "k,value\nd,0.1234567890123456789\n", &append()).await.unwrap();
    assert_eq!(copy.datasets()[0].columns[1].data_type, Type::Decimal(19));
    let view = copy.view().unwrap();
    let expected =
        ["0.30000000000000004", "0.0000001", "9007199254740993", "0.1234567890123456789"];
    assert_eq!(lines(&view, "SELECT value FROM observations").await, expected);
    let mut json = Vec::new();
    view.export("SELECT value FROM observations", refcat_editions::Format::Json, &mut json)
        .await
        .unwrap();
    let json = String::from_utf8(json).unwrap();
    assert!(expected.iter().all(|value| json.contains(&format!(":{value}}}"))), "{json}");
    drop(view);
    for huge in ["1e400", "1e-400", "123456789012345678901234567890"] {
        let loaded = laptop.load(&mut copy, format!("k,value\ne,1\nf,{huge}\n"), &append()).await;
        refused(loaded, &["in.csv", "38 digits", "--text value"]);
    }
}

#[tokio::test]
async fn the_decimal_mark_is_never_guessed() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let (usual, point) = (LoadOptions::default(), Some(DecimalMark::Point));
    for (text, options, expected) in [
        ("k;value\na;1,234\nb;2\n", &usual, "1.234"),
        ("k;value\na;1.234\nb;0.5\n", &usual, "1.234"),
        ("k,value\na,\"12,5\"\n", &usual, "12.5"),
        ("k;value\na;1.234\n", &LoadOptions { decimal_mark: point, ..usual.clone() }, "1.234"),
    ] {
        laptop.load(&mut copy, text, options).await.unwrap();
        assert_eq!(
            lines(&copy.view().unwrap(), "SELECT value FROM observations").await[0],
            expected
        );
    }
    refused(
        laptop.load(&mut copy, "k;value\na;1.234\n", &usual).await,
        &["1.234", "--decimal point"],
    );
    refused(laptop.load(&mut copy, "k,value\na,\"1,234\"\n", &usual).await, &["--decimal comma"]);
    refused(
        laptop.load(&mut copy, "k;value\na;1,5\nb;1.234\n", &usual).await,
        &["line 3", "1.234"],
    );
    for odd in ["1_000", "+-1", "inf", "1 000"] {
        refused(
            laptop.load(&mut copy, format!("k,value\na,{odd}\n"), &usual).await,
            &["line 2", odd],
        );
    }
}

#[tokio::test]
async fn options_choose_numbers_texts_and_missing_values() {
    let laptop = Laptop::new().await;
    let (numbers, texts, missing) = (names(&["People"]), names(&["value"]), names(&[".."]));
    let options = LoadOptions { numbers, texts, missing, ..Default::default() };
    laptop.publish("p", "people,value\n12,<0.5\n..,..\nNaN,1.50\n", &options).await;
    let rows = lines(&laptop.view("p").await, "SELECT people + 1, value FROM observations").await;
    assert_eq!(rows, ["13|<0.5", "|..", "|1.50"]);
}

#[tokio::test]
async fn parquet_keeps_its_types_and_csv_can_be_appended_to_it() {
    let laptop = Laptop::new().await;
    let [typed, nested] =
        ["typed.parquet", "nested.parquet"].map(|name| laptop.home.path().join(name));
    let columns = "'01' AS code, DATE '2025-03-01' AS day, 9007199254740993 AS count, \
                   0.1::FLOAT AS share, 12.50::DECIMAL(6, 2) AS price, true AS final";
    let copies = format!(
        "COPY (SELECT {columns}) TO '{}'; COPY (SELECT [1] AS list) TO '{}'",
        typed.display(),
        nested.display()
    );
    duckdb().execute_batch(&copies).unwrap();
    let mut copy = laptop.begin("p").await;
    copy.bulk_load(&[typed], &append()).await.unwrap();
    let header = "code,day,count,share,price,final\n";
    laptop
        .load(&mut copy, format!("{header}02,2025-03-02,2.5,1,0.125,false\n"), &append())
        .await
        .unwrap();
    let rows = lines(&copy.view().unwrap(), "FROM observations").await;
    assert_eq!(
        rows,
        ["01|2025-03-01|9007199254740993|0.1|12.5|true", "02|2025-03-02|2.5|1|0.125|false"]
    );
    let timed = format!("{header}03,2025-03-02 08:30:00,1,1,1,true\n");
    refused(laptop.load(&mut copy, timed, &append()).await, &["line 2", "day", "DATE"]);
    refused(copy.bulk_load(&[nested], &append()).await, &["nested.parquet", "list", "INTEGER[]"]);
}
