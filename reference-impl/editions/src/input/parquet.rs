//! A Parquet file as an input. Its columns keep their types.

use super::{Reader, SAMPLE_ROWS, Source, Table};
use crate::error::bad_input;
use crate::sql::{self, Engine};
use crate::{Result, Type};

fn read(source: &Source) -> Result<String> {
    Ok(format!("read_parquet({}, hive_partitioning = false)", sql::pattern(&source.path)?))
}

pub fn table(engine: &Engine, source: Source) -> Result<Table> {
    let rows = read(&source)?;
    let damaged = |cause| bad_input(&source.origin, format!("it is not whole Parquet: {cause}"));
    let (mut header, mut types) = (Vec::new(), Vec::new());
    for column in engine.texts(&format!("DESCRIBE FROM {rows}")).map_err(damaged)? {
        let (name, kind) = (&column[0], &column[1]);
        types.push(Type::holding(kind).ok_or_else(|| {
            let flaw = format!("the column {name} is a {kind}. Flatten it or cast it to text.");
            bad_input(&source.origin, flaw)
        })?);
        header.push(name.clone());
    }
    let sample = engine.texts(&format!("FROM {rows} LIMIT {SAMPLE_ROWS}")).map_err(damaged)?;
    Ok(Table { source, header, types, sample, reader: Reader::Parquet })
}

pub fn relation(table: &Table, line: &str) -> Result<String> {
    let columns = table.types.iter().enumerate().map(|(at, kind)| match kind {
        // A FLOAT cast straight to a DOUBLE gains digits that nobody wrote.
        Type::Double => format!(
            "if(typeof(#{0}) = 'FLOAT', #{0}::VARCHAR::DOUBLE, #{0}::DOUBLE) AS c{at}",
            at + 1
        ),
        _ => format!("#{}::{kind} AS c{at}", at + 1),
    });
    Ok(format!("(SELECT {line} AS line, {} FROM {})", sql::list(columns), read(&table.source)?))
}
