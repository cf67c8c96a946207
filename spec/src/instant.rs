//! Points in time, always UTC.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::InvalidText;
use crate::text_serde::{ascii, stored_as_text};

/// A UTC instant to the microsecond, in the years 1 to 9999.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(i64);

const MICROS_MIN: i64 = -62_135_596_800_000_000;
const MICROS_MAX: i64 = 253_402_207_200_000_000;

impl Instant {
    /// From microseconds since 1970, clamped to the years that can be written.
    pub fn from_micros(micros: i64) -> Self {
        Self(micros.clamp(MICROS_MIN, MICROS_MAX))
    }

    /// Microseconds since 1970.
    pub fn micros(self) -> i64 {
        self.0
    }

    /// Whole milliseconds since 1970.
    pub fn millis(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// The first whole millisecond that is not before this instant.
    pub fn rounded_up_to_millis(self) -> Self {
        Self::from_micros((self.0 + 999).div_euclid(1000) * 1000)
    }

    /// This instant moved by `seconds`, which may be negative.
    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self::from_micros(self.0.saturating_add(seconds.saturating_mul(1_000_000)))
    }

    /// This instant moved back by `seconds`.
    pub fn minus_seconds(self, seconds: u64) -> Self {
        self.plus_seconds(-i64::try_from(seconds).unwrap_or(i64::MAX))
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros((self.0 - earlier.0).max(0).unsigned_abs())
    }

    /// The text with exactly `digits` fractional digits, from 0 to 6.
    pub(crate) fn with_digits<T>(self, digits: usize, use_text: impl FnOnce(&str) -> T) -> T {
        let time = Offset::UTC.to_datetime(Timestamp::from_microsecond(self.0).unwrap_or_default());
        let mut text = *b"0000-00-00T00:00:00.000000Z";
        let fields = [
            (0..4, i32::from(time.year())),
            (5..7, time.month().into()),
            (8..10, time.day().into()),
            (11..13, time.hour().into()),
            (14..16, time.minute().into()),
            (17..19, time.second().into()),
            (20..26, time.subsec_nanosecond() / 1000),
        ];
        for (place, mut value) in fields {
            for digit in text[place].iter_mut().rev() {
                *digit += (value % 10) as u8;
                value /= 10;
            }
        }
        let end = if digits == 0 { 19 } else { 20 + digits };
        text[end] = b'Z';
        use_text(ascii(&text[..=end]))
    }

    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        self.with_digits(if self.0 % 1_000_000 == 0 { 0 } else { 6 }, use_text)
    }
}

impl From<SystemTime> for Instant {
    fn from(time: SystemTime) -> Self {
        Self::from_micros(Timestamp::try_from(time).unwrap_or_default().as_microsecond())
    }
}

impl FromStr for Instant {
    type Err = InvalidText;

    /// Reads RFC 3339. A time without a zone is refused, because it names no instant.
    fn from_str(text: &str) -> Result<Self, InvalidText> {
        match text.parse::<Timestamp>() {
            Ok(time) => Ok(Self::from_micros(time.as_microsecond())),
            Err(_) => Err(InvalidText::new(
                text,
                "a time with a zone, such as 2027-01-04T13:30:00Z or 2027-01-04T08:30:00-05:00",
            )),
        }
    }
}

stored_as_text!(Instant, "an RFC 3339 time");
