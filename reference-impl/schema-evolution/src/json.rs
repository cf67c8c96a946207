//! JSON kept as the text it arrived in.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{ErrorKind, Result};

/// One JSON document. Only the space between tokens is dropped, so key order and numbers of any
/// length come back as they were written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Json(Arc<str>);

impl Json {
    /// Checks that `text` is one JSON document.
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(not_json)
    }

    /// Wraps text that is known to be JSON, such as what storage was given earlier.
    pub fn trusted(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    pub(crate) fn of(value: &impl Serialize) -> Result<Self> {
        serde_json::to_string(value).map(Self::trusted).map_err(not_json)
    }

    /// Reads back what [`of`](Self::of) wrote.
    pub(crate) fn decode<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|error| {
            ErrorKind::Storage.because(format!("a stored record is damaged: {error}"))
        })
    }

    /// The document's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The document as a tree. Fails past 127 levels of nesting, or on a number beyond `f64`.
    pub fn to_value(&self) -> Result<Value> {
        serde_json::from_str(&self.0).map_err(not_json)
    }

    /// Whether a trip through [`Value`] would round one of the document's numbers.
    pub(crate) fn has_inexact_number(&self) -> bool {
        let digits = |number: &str| {
            let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
            mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
        };
        outside_strings(&self.0)
            .filter(|(_, is_string)| !is_string)
            .flat_map(|(part, _)| part.split([',', ':', '[', ']', '{', '}']))
            // Fifteen digits always survive.
            .filter(|token| token.len() > 15)
            .any(|token| {
                serde_json::from_str::<Value>(token.trim())
                    .is_ok_and(|read| digits(&read.to_string()) != digits(token.trim()))
            })
    }
}

fn not_json(error: serde_json::Error) -> crate::Error {
    ErrorKind::Invalid.because(format!("the document is not usable JSON: {error}"))
}

/// Splits valid JSON into its strings (`true`) and what lies between them.
fn outside_strings(mut rest: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let is_string = *bytes.first()? == b'"';
        let mut end = usize::from(is_string);
        while end < bytes.len() && bytes[end] != b'"' {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        let (part, after) = rest.split_at_checked(end + usize::from(is_string))?;
        rest = after;
        Some((part, is_string))
    })
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::trusted(value.to_string())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let mut compact = String::with_capacity(raw.get().len());
        for (part, is_string) in outside_strings(raw.get()) {
            match is_string {
                true => compact.push_str(part),
                false => compact.extend(part.split_ascii_whitespace()),
            }
        }
        Ok(Self::trusted(compact))
    }
}

/// For `deserialize_with`: tells a field that is `null` from one that is absent.
pub(crate) fn present<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}

/// Passes writes on until one would go past a limit.
pub(crate) struct Bounded<W> {
    pub inner: W,
    pub bytes_left: usize,
}

impl<W: io::Write> io::Write for Bounded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes_left =
            self.bytes_left.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        self.inner.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// The length of `value` as JSON, or `None` as soon as it passes `limit`.
pub(crate) fn size_within(value: &impl Serialize, limit: usize) -> Option<usize> {
    let mut counter = Bounded { inner: io::sink(), bytes_left: limit };
    serde_json::to_writer(&mut counter, value).ok()?;
    Some(limit - counter.bytes_left)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_space_between_tokens_is_dropped() {
        let json = Json::parse("{ \"b \\\" é\\\\\" :\r\n [ 1.50 , \" \" ],\t\"a\": 1E2 }").unwrap();
        assert_eq!(json.as_str(), "{\"b \\\" é\\\\\":[1.50,\" \"],\"a\":1E2}");
    }

    #[test]
    fn a_number_is_inexact_only_if_reading_it_changes_its_digits() {
        let is_inexact = |text| Json::parse(text).unwrap().has_inexact_number();
        assert!(is_inexact("[123456789012345678901234567890]"));
        assert!(is_inexact(r#"{"a":0.12345678901234567890123}"#));
        assert!(!is_inexact(r#"["123456789012345678901234567890",18446744073709551615]"#));
        assert!(!is_inexact("[0.30000000000000004,1.500000000000000000,-1.2345678901234e-200]"));
    }
}
