//! The hash that names and pins stored bytes.

use std::str::FromStr;

use sha2::Digest;

use crate::InvalidText;
use crate::text_serde::{ascii, stored_as_text};

/// A SHA-256 digest, written as 64 lower-case hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha256(pub [u8; 32]);

impl Sha256 {
    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    pub(crate) fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        let mut text = [0; 64];
        write_hex(&self.0, &mut text);
        use_text(ascii(&text))
    }
}

impl FromStr for Sha256 {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        read_hex(text.as_bytes())
            .map(Self)
            .ok_or_else(|| InvalidText::new(text, "a SHA-256 hash: 64 lower-case hex digits"))
    }
}

stored_as_text!(Sha256, "a SHA-256 hash");

pub(crate) fn write_hex(bytes: &[u8], text: &mut [u8]) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    for (byte, pair) in bytes.iter().zip(text.chunks_exact_mut(2)) {
        pair[0] = digit(byte >> 4);
        pair[1] = digit(byte & 15);
    }
}

/// Reads exactly `N` bytes of lower-case hex. Upper case is refused: hashes are also file names.
pub(crate) fn read_hex<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    let is_hex = |all: bool, c: &u8| all & (c.is_ascii_digit() | (b'a'..=b'f').contains(c));
    if text.len() != 2 * N || !text.iter().fold(true, is_hex) {
        return None;
    }
    let nibble = |c: u8| (c & 15) + 9 * (c >> 6);
    Some(std::array::from_fn(|i| nibble(text[2 * i]) << 4 | nibble(text[2 * i + 1])))
}
