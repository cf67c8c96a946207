//! What a command prints.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use refcat_catalog::{Batch, Settled};
use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::{Exit, Result};

static JSON: AtomicBool = AtomicBool::new(false);

pub fn use_json(json: bool) {
    JSON.store(json, Ordering::Relaxed);
}

pub fn is_json() -> bool {
    JSON.load(Ordering::Relaxed)
}

/// A command's result, for scripts and for people.
#[must_use]
pub struct Report {
    pub json: Value,
    pub text: String,
    pub exit: Exit,
}

impl Report {
    pub fn new(json: impl Serialize, text: impl Into<String>) -> Self {
        Self { json: json!(json), text: text.into(), exit: Exit::Done }
    }

    /// The result of a command that has written its output itself.
    pub fn printed() -> Self {
        Self::new(Value::Null, "")
    }

    /// A list of objects, shown as a table of the named fields, or as `if_empty`.
    pub fn rows(rows: Vec<Value>, fields: &[&str], if_empty: &str) -> Self {
        let text = if rows.is_empty() { if_empty.into() } else { table_of(&rows, fields) };
        Self { json: Value::Array(rows), text, exit: Exit::Done }
    }

    /// What became of each member of a batch. Any refusal makes the exit status 1.
    pub fn batch(batch: &Batch, if_empty: &str) -> Self {
        let members: Vec<_> = batch.members.iter().map(member_json).collect();
        let lines: Vec<_> = batch.members.iter().map(member_line).collect();
        let text = if lines.is_empty() { if_empty.into() } else { lines.join("\n") };
        Self::new(json!({ "seq": batch.seq, "editions": members }), text)
            .refused_if(batch.refused().next().is_some())
    }

    pub fn refused_if(mut self, refused: bool) -> Self {
        self.exit = self.exit.max(if refused { Exit::Refused } else { Exit::Done });
        self
    }

    /// Adds a line to the text.
    pub fn line(mut self, line: impl Display) -> Self {
        let separator = if self.text.is_empty() { "" } else { "\n" };
        self.text.push_str(&format!("{separator}{line}"));
        self
    }

    /// Adds a field to the JSON, which must be an object.
    pub fn field(mut self, name: &str, value: impl Serialize) -> Self {
        self.json[name] = json!(value);
        self
    }

    /// Prints it now. JSON takes one line, so a command that keeps running prints JSON lines.
    pub fn print(&self) -> std::io::Result<()> {
        let text = match &self.json {
            Value::Null if self.text.is_empty() => return Ok(()),
            json if is_json() => json.to_string(),
            _ => printable(self.text.trim_end()),
        };
        writeln!(std::io::stdout().lock(), "{text}")
    }
}

fn member_json(Settled { edition, state, held_because }: &Settled) -> Value {
    json!({
        "product_id": edition.product,
        "edition_id": edition.edition,
        "state": state.as_ref().ok(),
        "refused": state.as_ref().err(),
        "held_because": held_because,
    })
}

fn member_line(Settled { edition, state, held_because }: &Settled) -> String {
    let fate = match (state, held_because) {
        (Ok(state), None) => state.to_string(),
        (Ok(state), Some(why)) => format!("{state}: {why}"),
        (Err(refusal), _) => format!("refused: {}", refusal.message),
    };
    format!("{}  {}  {fate}", edition.product, edition.edition)
}

/// Stored text may hold escape sequences, which a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Aligned columns under a heading.
pub fn table(heading: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut widths = vec![0; heading.len()];
    let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, 200);
        }
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().replace('\n', " ")
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The named fields of each object, as a table.
pub fn table_of(rows: &[Value], fields: &[&str]) -> String {
    let cell = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let heading = fields.iter().map(|field| field.trim_end_matches("_id").to_uppercase());
    table(heading.collect(), rows.iter().map(|row| fields.iter().map(|f| cell(&row[f])).collect()))
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Tells the person at the terminal something that is not the result.
pub fn warn(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "refcat: {}", printable(&message.to_string()));
}

/// Prints how a command ended, and gives the exit status.
pub fn finish(result: Result<Report>) -> ExitCode {
    let report = result.unwrap_or_else(|failure| {
        warn(&failure.message);
        let json = if is_json() { json!({ "error": failure }) } else { Value::Null };
        Report { json, text: String::new(), exit: failure.exit }
    });
    match report.print() {
        // The command has had its effect, so the status cannot say that it was refused.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            warn(format!("cannot print the result: {error}"));
            ExitCode::from(Exit::Unknown as u8)
        }
        _ => ExitCode::from(report.exit as u8),
    }
}
