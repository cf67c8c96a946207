//! The result of a query, as values or as a file.

use std::io::Write;
use std::path::Path;

use crate::error::{About, bad_request};
use crate::sql::{self, Engine};
use crate::{Error, Result, Type};

/// One value of an [`Answer`].
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    /// With every digit that is stored.
    Number(String),
    /// Text, or any other value as DuckDB writes it.
    Text(String),
}

/// The rows that a query returned.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Answer {
    /// Each value as text, which is empty for a null.
    pub fn texts(&self) -> Vec<Vec<String>> {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::Boolean(truth) => truth.to_string(),
            Value::Number(text) | Value::Text(text) => text.clone(),
        };
        self.rows.iter().map(|row| row.iter().map(text).collect()).collect()
    }
}

/// How to write out a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csv,
    /// An array of objects, one a row.
    Json,
}

/// DuckDB's account of what is wrong with a query, without the wrapping that the caller never wrote.
fn blame_query(error: Error) -> Error {
    let message = error.to_string();
    bad_request(message.split("\n\nLINE ").next().unwrap_or_default().trim())
}

/// The name and DuckDB type of each column of `relation`.
fn describe(engine: &Engine, relation: &str) -> Result<Vec<(String, String)>> {
    let columns = engine.texts(&format!("DESCRIBE FROM {relation}")).map_err(blame_query)?;
    Ok(columns.into_iter().map(|column| (column[0].clone(), column[1].clone())).collect())
}

/// A DOUBLE or DECIMAL as text, without the zeros that only its type gives it.
fn as_text(at: usize, kind: &str) -> Option<String> {
    let text = format!("#{at}::VARCHAR");
    match Type::holding(kind)? {
        Type::Double => Some(format!("if(ends_with({text}, '.0'), left({text}, -2), {text})")),
        Type::Decimal(1..) => Some(format!(
            "regexp_replace(rtrim(rtrim({text}, '0'), '.'), '^(-?)([.]|$)', '\\10\\2')"
        )),
        _ => None,
    }
}

/// A select list with each number as [`as_text`] has it.
fn select_list(columns: &[(String, String)]) -> String {
    sql::list((1..).zip(columns).map(|(at, (name, kind))| {
        format!("{} AS {}", as_text(at, kind).unwrap_or(format!("#{at}")), sql::name(name))
    }))
}

/// A row as the text of a JSON object. DuckDB's own writer rounds a long number to a DOUBLE, and
/// writes NaN, which JSON does not have.
fn json_object(columns: &[(String, String)]) -> String {
    let members = (1..).zip(columns).map(|(at, (name, kind))| {
        let value = match (Type::holding(kind), as_text(at, kind)) {
            (Some(Type::Double), Some(text)) => format!("if(isfinite(#{at}), {text}, NULL)"),
            (Some(Type::Decimal(_) | Type::Integer), text) => {
                text.unwrap_or(format!("#{at}::VARCHAR"))
            }
            _ => format!("to_json(#{at})::VARCHAR"),
        };
        let key = format!("{}{}:", if at == 1 { '{' } else { ',' }, serde_json::json!(name));
        format!("{}, coalesce({value}, 'null')", sql::text(&key))
    });
    format!("concat({}, '}}')", sql::list(members))
}

pub fn collect(engine: &Engine, relation: &str) -> Result<Answer> {
    let columns = describe(engine, relation)?;
    let query = format!("SELECT {} FROM {relation}", select_list(&columns));
    let types: Vec<_> = columns.iter().map(|(_, kind)| Type::holding(kind)).collect();
    let value = |(text, data_type): (Option<String>, &Option<Type>)| match (text, data_type) {
        (None, _) => Value::Null,
        (Some(text), Some(Type::Boolean)) => Value::Boolean(text == "true"),
        (Some(text), Some(data_type)) if data_type.is_number() => Value::Number(text),
        (Some(text), _) => Value::Text(text),
    };
    let rows = engine.rows(&query).map_err(blame_query)?.into_iter();
    let rows = rows.map(|row| row.into_iter().zip(&types).map(value).collect()).collect();
    Ok(Answer { columns: columns.into_iter().map(|(name, _)| name).collect(), rows })
}

/// Writes the whole result to `file`, so that a query that fails late prints nothing.
pub fn spool(engine: &Engine, relation: &str, format: Format, file: &Path) -> Result<()> {
    let columns = describe(engine, relation)?;
    let (list, options) = match format {
        Format::Csv => (select_list(&columns), "FORMAT csv, HEADER"),
        Format::Json => (
            json_object(&columns),
            "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\n', \
             PREFIX '[', NEW_LINE ',\n', SUFFIX ']\n'",
        ),
    };
    let copy = format!("COPY (SELECT {list} FROM {relation}) TO {} ({options})", sql::path(file)?);
    engine.run(&copy).map_err(blame_query)
}

/// A reader that has had enough, as `head` has, is not a failure.
pub fn deliver(file: &Path, out: &mut dyn Write) -> Result<()> {
    let mut spooled = std::fs::File::open(file).about("read", file)?;
    match std::io::copy(&mut spooled, out).and_then(|_| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        copied => copied.about("write", Path::new("the result")),
    }
}
