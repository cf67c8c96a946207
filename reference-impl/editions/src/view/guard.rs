//! What SQL may do in a view: read that edition's tables and metadata, and nothing else.
//!
//! DuckDB is locked to the edition's own files. It would still let a statement overwrite those, so
//! only a single SELECT is run, with no table function that reads a file or has an effect.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Result;
use crate::error::bad_request;
use crate::sql::{self, Engine};

const SQL_BYTES_MAX: usize = 1 << 20;
const TABLE_FUNCTIONS: [&str; 7] = [
    "range",
    "generate_series",
    "unnest",
    "json_each",
    "json_tree",
    "duckdb_columns",
    "duckdb_views",
];

/// From here on, the engine can open `files`, and what is in `scratch`.
pub fn confine(engine: &Engine, files: &[PathBuf], scratch: &Path) -> Result<()> {
    let mut allowed = Vec::new();
    for file in files {
        allowed.extend([sql::path(file)?, sql::pattern(file)?]);
    }
    engine.run(&format!(
        "SET allowed_paths = [{}]; SET allowed_directories = [{}]; \
         SET enable_external_access = false; SET lock_configuration = true",
        sql::list(allowed),
        sql::path(scratch)?
    ))
}

fn forbidden_function(node: &Value) -> Option<&str> {
    match node {
        Value::Array(nodes) => nodes.iter().find_map(forbidden_function),
        Value::Object(fields) => {
            let name = node["function"]["function_name"].as_str().unwrap_or("this function");
            if node["type"] == "TABLE_FUNCTION" && !TABLE_FUNCTIONS.contains(&name) {
                return Some(name);
            }
            fields.values().find_map(forbidden_function)
        }
        _ => None,
    }
}

/// `query` as a relation, if it may be run.
pub fn admit(engine: &Engine, query: &str) -> Result<String> {
    if query.len() > SQL_BYTES_MAX || query.contains('\0') {
        return Err(bad_request("a query is text of at most 1 MiB."));
    }
    let query = sql::text(query);
    let tree = engine.row(&format!("SELECT json_serialize_sql({query}, skip_null := true)"))?;
    let tree: Value = serde_json::from_str(&tree[0])
        .map_err(|_| bad_request("the query is nested too deeply. Use WITH to flatten it."))?;
    if tree["error_type"] == "parser" {
        let flaw = tree["error_message"].as_str().unwrap_or_default();
        return Err(bad_request(format!("the SQL cannot be read: {flaw}.")));
    }
    if tree["statements"].as_array().is_none_or(|statements| statements.len() != 1) {
        return Err(bad_request(
            "an edition cannot be changed, so a query is one SELECT, DESCRIBE, SUMMARIZE or SHOW. \
             A PIVOT needs its values listed with IN.",
        ));
    }
    if let Some(name) = forbidden_function(&tree) {
        return Err(bad_request(format!(
            "a query reads this edition's tables and cannot call {name}. SHOW TABLES lists them."
        )));
    }
    Ok(format!("query({query})"))
}
