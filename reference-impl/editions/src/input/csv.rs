//! Finding a delimited file's separator and header, and handing its rows to DuckDB.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use encoding_rs::Encoding;

use super::records::{Flaw, Record, Records};
use super::{Reader, SAMPLE_ROWS, Source, Table, dialect, statcan};
use crate::error::{About, bad_input};
use crate::{Result, Type, sql};

/// The later of two that fit equally well is taken, since a comma is likeliest to be in the data.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// How many rows each separator is tried on.
const TRIAL_ROWS: usize = 60;

pub struct Format {
    pub separator: u8,
    encoding: Option<&'static Encoding>,
    header_line: u64,
    /// A space follows each separator, as in a table that was typed.
    is_spaced: bool,
}

/// The records that hold something.
pub fn records(
    source: &Source,
    format: &Format,
) -> Result<impl Iterator<Item = Result<Record>> + use<>> {
    let origin = source.origin.clone();
    let blame = move |Flaw { line, what }| bad_input(format!("{origin}, line {line}"), what);
    let all = Records::new(source.text(format.encoding)?, format.separator);
    let is_spaced = format.is_spaced;
    let unspace = move |mut record: Record| {
        let spaced = record.fields.iter_mut().skip(1).filter(|f| is_spaced && f.starts_with(' '));
        spaced.for_each(|field| drop(field.drain(..1)));
        record
    };
    let is_blank = |record: &Record| record.fields.iter().all(|field| field.trim().is_empty());
    Ok(all
        .filter(move |r| !r.as_ref().is_ok_and(is_blank))
        .map(move |r| r.map(unspace).map_err(&blame)))
}

/// The commonest number of fields, and how many records have it.
fn usual_width(records: &[Record]) -> (usize, usize) {
    let widths = records.iter().map(|record| record.fields.len());
    let counted =
        widths.clone().map(|width| (width, widths.clone().filter(|w| *w == width).count()));
    counted.min_by_key(|(width, count)| (Reverse(*count), *width == 1)).unwrap_or_default()
}

fn known_header(records: &[Record]) -> Option<usize> {
    records.iter().position(|r| dialect::is_known(&r.fields) || statcan::is_metadata(&r.fields))
}

/// The first record that is not a title or a remark above the table.
fn header_among(records: &[Record]) -> usize {
    let (width, _) = usual_width(records);
    let is_title = |pair: &[Record]| {
        let (record, stands_apart) = (&pair[0], pair[1].line > pair[0].line + 1);
        let is_one_cell = record.filled() == 1 && !record.fields[0].is_empty();
        let is_narrow = record.fields.len() < width;
        let is_remark = stands_apart || record.fields[0].starts_with('#');
        (is_one_cell && records.iter().any(|r| r.filled() > 1))
            || (is_narrow && (is_remark || record.filled() * 2 <= width))
    };
    let titles = || records.windows(2).take_while(|pair| width > 1 && is_title(pair)).count();
    known_header(records).unwrap_or_else(titles)
}

pub fn table(
    source: Source,
    encoding: Option<&'static Encoding>,
    notes: &mut Vec<String>,
) -> Result<Table> {
    let mut format = Format { separator: b',', encoding, header_line: 1, is_spaced: false };
    let mut best = (false, 0, 0);
    for separator in SEPARATORS {
        let trial = records(&source, &Format { separator, ..format })?;
        let trial: Vec<_> = trial.take(TRIAL_ROWS).map_while(Result::ok).collect();
        let (width, count) = usual_width(&trial);
        let fit = (known_header(&trial).is_some(), count, width);
        if (fit.0 || width > 1) && fit >= best {
            (best, format.separator) = (fit, separator);
        }
    }
    let sample =
        |format: &Format| records(&source, format)?.take(SAMPLE_ROWS).collect::<Result<Vec<_>>>();
    let mut first = sample(&format)?;
    if first.is_empty() {
        return Err(bad_input(&source.origin, "it is empty. Get it again."));
    }
    let titles = header_among(&first[..first.len().min(TRIAL_ROWS)]);
    let later_names = &first[titles].fields[1..];
    if !later_names.is_empty() && later_names.iter().all(|name| name.starts_with(' ')) {
        format.is_spaced = true;
        first = sample(&format)?;
    }
    let Record { line, fields: header } = first.drain(..=titles).next_back().expect("it is there");
    if titles > 0 {
        notes.push(format!("{}: the header is line {line}; above it is a title.", source.origin));
    }
    format.header_line = line;
    let mut sample: Vec<_> = first.into_iter().map(|record| record.fields).collect();
    sample.retain(|row| *row != header);
    sample.iter_mut().for_each(|row| row.resize(header.len(), String::new()));
    let types = vec![Type::Text; header.len()];
    Ok(Table { source, header, types, sample, reader: Reader::Csv(format) })
}

fn read_csv(file: &Path, columns: impl Iterator<Item = String>, options: &str) -> Result<String> {
    Ok(format!(
        "read_csv({}, columns = {{{}}}, {options}, auto_detect = false, strict_mode = true, \
         quote = '\"', escape = '\"', compression = 'none', hive_partitioning = false)",
        sql::pattern(file)?,
        sql::list(columns),
    ))
}

fn text_columns(table: &Table) -> impl Iterator<Item = String> {
    (0..table.header.len()).map(|at| format!("c{at}: 'VARCHAR'"))
}

pub fn direct(table: &Table, format: &Format) -> Result<Option<String>> {
    let marked = Encoding::for_bom(&table.source.first_bytes()?).map(|(encoding, _)| encoding);
    let is_utf8 = marked.or(format.encoding).is_none_or(|known| known == encoding_rs::UTF_8);
    if !is_utf8 || format.header_line > 1 || format.is_spaced {
        return Ok(None);
    }
    let options = format!("header = true, delim = '{}'", char::from(format.separator));
    let rows = read_csv(&table.source.path, text_columns(table), &options)?;
    // Empty rows are passed over. What may be a row of spaces or the header again is left to
    // `numbered`.
    let cells = (0..table.header.len()).map(|at| format!("c{at}"));
    let (first, last) = (format!("coalesce({})", sql::list(cells)), table.header.len() - 1);
    let heading = sql::text(&table.header[last]);
    Ok(Some(format!(
        "(SELECT 0 AS line, * FROM {rows} WHERE CASE \
         WHEN c{last} = {heading} THEN error('header') WHEN c0 >= '!' THEN true \
         WHEN {first} IS NULL THEN false WHEN trim({first}) = '' THEN error('blank') \
         ELSE true END)"
    )))
}

/// Writes the rows to `copy` in one fixed form, each behind its line number.
pub fn numbered(table: &Table, format: &Format, copy: &Path) -> Result<String> {
    let mut out = BufWriter::with_capacity(1 << 20, File::create(copy).about("write", copy)?);
    let width = table.header.len();
    for record in records(&table.source, format)? {
        let Record { line, fields } = record?;
        // Files that were joined end to end repeat the header, perhaps with its byte-order mark.
        let bare = fields[0].trim_start_matches('\u{feff}').trim_matches('"');
        let is_header = bare == table.header[0] && fields[1..] == table.header[1..];
        if line <= format.header_line || is_header {
            continue;
        }
        let named = table.header.iter().rposition(|name| !name.is_empty()).map_or(0, |at| at + 1);
        if fields.len() < named || fields.iter().skip(width).any(|field| !field.is_empty()) {
            let flaw = format!(
                "the header has {width} fields and this row has {}. Correct the row, or remove it \
                 if it is a note.",
                fields.len()
            );
            return Err(bad_input(table.place(&line.to_string()), flaw));
        }
        let mut row = line.to_string();
        for at in 0..width {
            row.push_str(",\"");
            match fields.get(at).map_or("", String::as_str) {
                quoted if quoted.contains('"') => row.push_str(&quoted.replace('"', "\"\"")),
                plain => row.push_str(plain),
            }
            row.push('"');
        }
        row.push('\n');
        out.write_all(row.as_bytes()).about("write", copy)?;
    }
    out.flush().about("write", copy)?;
    let columns = ["line: 'BIGINT'".into()].into_iter().chain(text_columns(table));
    let options = "header = false, delim = ',', new_line = '\\n', max_line_size = 8000000, \
                   buffer_size = 32000000";
    read_csv(copy, columns, options)
}
