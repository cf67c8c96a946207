//! `tables.ducklake`: an edition's tables as a DuckLake 0.4 catalog with a single snapshot.

use std::path::Path;

use stocktake_spec::Instant;
use stocktake_spec::manifest::DATA_PATH;

use crate::sql::{self, Engine, text};
use crate::{Dataset, Result};

pub const FILE: &str = "tables.ducklake";

/// Each catalog table and its columns. A column is a BIGINT unless a type follows its name.
const TABLES: &str = include_str!("lake.txt");

/// Statistics that claim nothing. The extension skips any file that has none at all.
const NO_STATISTICS: &str = "
    INSERT INTO ducklake_table_column_stats BY NAME
    SELECT table_id, column_id, true AS contains_null FROM ducklake_column;
    INSERT INTO ducklake_file_column_stats BY NAME
    SELECT data_file_id, table_id, column_id
    FROM ducklake_data_file JOIN ducklake_column USING (table_id)";

fn create_tables() -> String {
    let column = |column: &str| {
        let (name, kind) = column.split_once(':').unwrap_or((column, "BIGINT"));
        format!("{} {kind}", sql::name(name))
    };
    let table = |table: &str| {
        let mut words = table.split_whitespace();
        let name = words.next().unwrap_or_default();
        format!("CREATE TABLE ducklake_{name} ({});", sql::list(words.map(column)))
    };
    TABLES.split_terminator(';').filter(|table| !table.trim().is_empty()).map(table).collect()
}

pub fn write(engine: &Engine, file: &Path, datasets: &[Dataset], now: Instant) -> Result<()> {
    let (mut tables, mut versions, mut totals) = (Vec::new(), Vec::new(), Vec::new());
    let (mut columns, mut files) = (Vec::new(), Vec::new());
    for (table, dataset) in (1..).zip(datasets) {
        let (uuid, name) = (text(&dataset.uuid), text(&dataset.name));
        tables.push(format!("({table}, {uuid}, 0, NULL, 0, {name}, '', true)"));
        versions.push(format!("(0, 0, {table})"));
        for (id, column) in (1..).zip(&dataset.columns) {
            let (name, kind) = (text(&column.name), text(&column.data_type.names()[1]));

            columns.push(format!(
                "({id}, 0, NULL, {table}, {id}, {name}, {kind}, NULL, 'NULL', true, NULL, \
                 'literal', 'duckdb')"
            ));
        }
        let (mut rows_before, mut bytes_before) = (0, 0);
        for file in &dataset.files {
            let (id, path, rows, bytes) = (files.len(), text(&file.path), file.rows, file.bytes);
            files.push(format!(
                "({id}, {table}, 0, NULL, {id}, {path}, true, 'parquet', {rows}, {bytes}, NULL, \
                 {rows_before}, NULL, NULL, NULL, NULL)"
            ));
            (rows_before, bytes_before) = (rows_before + rows, bytes_before + bytes);
        }
        totals.push(format!("({table}, {rows_before}, {rows_before}, {bytes_before})"));
    }
    let settings = [
        ("version", "0.4"),
        ("created_by", concat!("refcat ", env!("CARGO_PKG_VERSION"))),
        ("data_path", DATA_PATH),
        ("encrypted", "false"),
    ];
    let settings = settings.map(|(key, value)| format!("('{key}', '{value}', NULL, NULL)"));
    let snapshot = format!("(0, '{now}', 0, {}, {})", datasets.len() + 1, files.len());
    let contents = [
        ("metadata", settings.to_vec()),
        ("snapshot", vec![snapshot]),
        ("snapshot_changes", vec!["(0, 'created_schema:\"main\"', NULL, NULL, NULL)".into()]),
        ("schema", vec!["(0, uuid(), 0, NULL, 'main', '', true)".into()]),
        ("schema_versions", versions),
        ("table", tables),
        ("table_stats", totals),
        ("column", columns),
        ("data_file", files),
    ];
    let mut script = create_tables();
    for (table, rows) in contents.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        script += &format!("INSERT INTO ducklake_{table} VALUES {};", sql::list(rows));
    }
    engine.create_file(file, || engine.run(&(script + NO_STATISTICS)))
}
