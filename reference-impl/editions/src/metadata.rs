//! `metadata.duckdb`: the stored form of [`Contents`].

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stocktake_spec::outcome::Code;

use crate::contents::Contents;
use crate::error::unavailable;
use crate::sql::{self, Engine};
use crate::{Error, Result};

pub const FILE: &str = "metadata.duckdb";
pub const FORMAT: &str = "refcat-editions 1";

fn datasets() -> Value {
    json!({
        "name": "VARCHAR", "uuid": "VARCHAR",
        "record": {
            "identifier": "VARCHAR", "title": "VARCHAR", "description": "VARCHAR",
            "publisher": "VARCHAR", "licence": "VARCHAR", "landing_page": "VARCHAR",
            "frequency": "VARCHAR", "keywords": "VARCHAR[]", "notes": "VARCHAR[]",
        },
        "dataflow": "VARCHAR", "key": "VARCHAR[]", "key_is_inferred": "BOOLEAN",
        "columns": [{
            "name": "VARCHAR", "type": "VARCHAR", "role": "VARCHAR", "title": "VARCHAR",
            "members": [{ "code": "VARCHAR", "label": "VARCHAR" }],
        }],
        "files": [{ "path": "VARCHAR", "rows": "BIGINT", "bytes": "BIGINT" }],
    })
}

fn artefacts() -> Value {
    let by_language = "MAP(VARCHAR, VARCHAR)";
    json!({
        "kind": "VARCHAR", "id": "VARCHAR", "names": by_language, "descriptions": by_language,
        "partial": "BOOLEAN", "structure": "VARCHAR",
        "items": [{
            "id": "VARCHAR", "names": by_language, "descriptions": by_language,
            "parent": "VARCHAR", "codelist": "VARCHAR",
        }],
        "components": [{
            "id": "VARCHAR", "role": "VARCHAR", "concept": "VARCHAR", "codelist": "VARCHAR",
            "text_type": "VARCHAR", "mandatory": "BOOLEAN", "attached_to": "VARCHAR[]",
        }],
        "definition": "VARCHAR",
        "retrieved": { "registry": "VARCHAR", "query": "VARCHAR", "retrieved_at": "VARCHAR" },
    })
}

fn lineage() -> Value {
    json!({
        "dataset": "VARCHAR", "source": "VARCHAR", "activity": "VARCHAR", "rows": "BIGINT",
        "edition_id": "VARCHAR", "recorded_at": "VARCHAR",
    })
}

fn create(engine: &Engine, table: &str, shape: Value, rows: &[impl Serialize]) -> Result<()> {
    let shape = sql::text(&json!([shape]).to_string());
    let rows = serde_json::to_string(rows).map_err(unavailable)?;
    let select = format!("SELECT r.* FROM (SELECT unnest(from_json_strict(?, {shape})) AS r)");
    engine.write(&format!("CREATE TABLE {table} AS {select}"), &[&rows]).map(drop)
}

pub fn write(engine: &Engine, file: &Path, contents: &Contents) -> Result<()> {
    engine.create_file(file, || {
        engine.run(&format!("CREATE TABLE format AS SELECT '{FORMAT}' AS version"))?;
        create(engine, "datasets", datasets(), &contents.datasets)?;
        create(engine, "artefacts", artefacts(), &contents.artefacts)?;
        create(engine, "lineage", lineage(), &contents.lineage)
    })
}

fn records<T: DeserializeOwned>(engine: &Engine, table: &str) -> Result<Vec<T>> {
    let rows = engine.texts(&format!("SELECT to_json(r) FROM metadata.{table} r"))?;
    rows.iter().map(|row| serde_json::from_str(&row[0]).map_err(unavailable)).collect()
}

/// Attaches `file` as the read-only database `metadata`, and reads its records.
pub fn attach(engine: &Engine, file: &Path) -> Result<Contents> {
    engine.run(&format!("ATTACH {} AS metadata (READ_ONLY, TYPE duckdb)", sql::path(file)?))?;
    let version = engine.row("SELECT version FROM metadata.format").unwrap_or_default();
    if version != [FORMAT] {
        let found = version.first().map_or("another program's tables", String::as_str);
        let message = format!(
            "this edition's {FILE} holds {found}, and this program reads {FORMAT}. Use the program \
             that wrote it, or load the data into an edition begun with --from-scratch."
        );
        return Err(Error::refused(Code::Unsupported, message));
    }
    Ok(Contents {
        datasets: records(engine, "datasets")?,
        artefacts: records(engine, "artefacts")?,
        lineage: records(engine, "lineage")?,
    })
}

/// Reads the records in `file`.
pub fn read(engine: &Engine, file: &Path) -> Result<Contents> {
    let contents = attach(engine, file);
    engine.run("DETACH DATABASE IF EXISTS metadata")?;
    contents
}
