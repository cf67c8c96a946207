//! Names of products, editions and store schemas.

use std::str::FromStr;
use std::sync::Arc;

use crate::Instant;
use crate::hash::{read_hex, write_hex};
use crate::text_serde::{ascii, stored_as_text};

/// Text that does not have the form its place requires.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidText {
    text: String,
    expected: &'static str,
}

impl InvalidText {
    pub(crate) fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.chars().take(140).collect(), expected }
    }
}

/// Names a product. Case matters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProductId(Arc<str>);

impl ProductId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        use_text(&self.0)
    }
}

impl FromStr for ProductId {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let allowed = |c: u8| c.is_ascii_alphanumeric() || matches!(c, b'.' | b'_' | b'-');
        if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.bytes().all(allowed) {
            return Ok(Self(text.into()));
        }
        Err(InvalidText::new(
            text,
            "a product id: start with a letter or digit, then use letters, digits, '.', '_' and '-'",
        ))
    }
}

stored_as_text!(ProductId, "a product id");

/// Names an edition: a UUIDv7, so ids sort by the time they were made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EditionId([u8; 16]);

/// Where each group of a UUID's bytes starts in its text.
const GROUPS: [(std::ops::Range<usize>, usize); 5] =
    [(0..4, 0), (4..6, 9), (6..8, 14), (8..10, 19), (10..16, 24)];

impl EditionId {
    /// Makes an id from a time and 74 of the given random bits.
    pub fn new(time: Instant, random: u128) -> Self {
        let mut bytes = random.to_be_bytes();
        bytes[..6].copy_from_slice(&time.millis().max(0).to_be_bytes()[2..]);
        bytes[6] = bytes[6] & 0x0f | 0x70;
        bytes[8] = bytes[8] & 0x3f | 0x80;
        Self(bytes)
    }

    /// The time inside the id, to the millisecond.
    pub fn time(self) -> Instant {
        Instant::from_micros((u128::from_be_bytes(self.0) >> 80) as i64 * 1000)
    }

    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        let mut text = [b'-'; 36];
        for (bytes, at) in GROUPS {
            write_hex(&self.0[bytes], &mut text[at..]);
        }
        use_text(ascii(&text))
    }

    fn read(text: &[u8]) -> Option<Self> {
        if text.len() != 36 || [8, 13, 18, 23].iter().any(|&at| text[at] != b'-') {
            return None;
        }
        let mut digits = [0; 32];
        for (bytes, at) in GROUPS {
            digits[2 * bytes.start..2 * bytes.end].copy_from_slice(&text[at..at + 2 * bytes.len()]);
        }
        let bytes: [u8; 16] = read_hex(&digits)?;
        (bytes[6] >> 4 == 7 && bytes[8] >> 6 == 2).then_some(Self(bytes))
    }
}

impl FromStr for EditionId {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        Self::read(text.as_bytes())
            .ok_or_else(|| InvalidText::new(text, "an edition id: a UUIDv7 in lower case"))
    }
}

stored_as_text!(EditionId, "an edition id");

/// Names the schema of the stores inside an edition. A product has one head for each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SchemaVersion(Arc<str>);

impl SchemaVersion {
    /// The version as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        use_text(&self.0)
    }
}

impl Default for SchemaVersion {
    fn default() -> Self {
        Self("1".into())
    }
}

impl FromStr for SchemaVersion {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        if text.is_empty() {
            return Err(InvalidText::new(text, "a schema version: it cannot be empty"));
        }
        Ok(Self(text.into()))
    }
}

stored_as_text!(SchemaVersion, "a schema version");
