//! RFC 4180 records with their line numbers.
//!
//! DuckDB reads the rows of a clean file. This reader finds the header, and the line to blame when
//! DuckDB fails. It is strict about quotes, since a lenient reader lets one stray quote swallow
//! the rows after it.

use std::io::BufRead;

/// The longest record, which is DuckDB's limit too.
const RECORD_BYTES_MAX: usize = 2_000_000;

pub struct Record {
    /// The line that it begins on, from 1.
    pub line: u64,
    pub fields: Vec<String>,
}

impl Record {
    /// The number of fields that hold something.
    pub fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.trim().is_empty()).count()
    }
}

pub struct Flaw {
    pub line: u64,
    pub what: String,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Bare,
    Quoted,
    /// Just after a quote inside a quoted field.
    Closed,
    /// In the spaces after a closing quote.
    Trailing,
}

pub struct Records<R> {
    text: R,
    separator: u8,
    line: u64,
    after_return: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(text: R, separator: u8) -> Self {
        Self { text, separator, line: 1, after_return: false }
    }

    fn read(&mut self) -> Result<Option<Record>, String> {
        let (line, mut state, mut length) = (self.line, State::Bare, 0);
        let (mut fields, mut field) = (Vec::new(), Vec::new());
        let mut finish = |field: &mut Vec<u8>| match str::from_utf8(field) {
            Ok(text) if !text.contains('\0') => {
                fields.push(text.to_owned());
                field.clear();
                Ok(())
            }
            _ => Err("it is not UTF-8 text. Save it as UTF-8 CSV, or name its encoding, as in \
                      --encoding windows-1252."),
        };
        let mut is_whole = false;
        while !is_whole {
            let buffer = self.text.fill_buf().map_err(|cause| format!("{cause}."))?;
            match state {
                _ if length > RECORD_BYTES_MAX => {
                    return Err("the row is longer than 2 MB. Is a closing quote missing?".into());
                }
                _ if !buffer.is_empty() => {}
                State::Quoted => return Err("a quote opens here and is never closed.".into()),
                _ if length == 0 => return Ok(None),
                _ => break,
            }
            let mut used = 0;
            for &byte in buffer {
                used += 1;
                let ends_pair = byte == b'\n' && self.after_return;
                self.after_return = byte == b'\r';
                let ends_line = matches!(byte, b'\r' | b'\n') && !ends_pair;
                self.line += u64::from(ends_line);
                match (state, byte) {
                    (State::Quoted, b'"') => state = State::Closed,
                    (State::Quoted, _) => field.push(byte),
                    _ if ends_pair => continue,
                    _ if ends_line => {
                        is_whole = true;
                        break;
                    }
                    _ if byte == self.separator => {
                        finish(&mut field)?;
                        state = State::Bare;
                    }
                    (State::Bare, b'"') if matches!(field[..], [] | [b' ']) => {
                        field.clear();
                        state = State::Quoted;
                    }
                    (State::Bare, _) => field.push(byte),
                    (State::Closed, b'"') => {
                        field.push(byte);
                        state = State::Quoted;
                    }
                    (_, b' ') => state = State::Trailing,
                    _ => {
                        return Err("text follows a closing quote. A quote inside a quoted value \
                                    is written twice."
                            .into());
                    }
                }
                length += 1;
            }
            self.text.consume(used);
        }
        finish(&mut field)?;
        Ok(Some(Record { line, fields }))
    }
}

impl<R: BufRead> Iterator for Records<R> {
    type Item = Result<Record, Flaw>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.line;
        self.read().map_err(|what| Flaw { line, what }).transpose()
    }
}
