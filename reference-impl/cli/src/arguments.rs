//! Arguments that several commands share.

use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Disambiguation;
use jiff::{Span, SpanRelativeTo};
use refcat_catalog::Storage;
use serde::de::DeserializeOwned;
use stocktake_spec::{EditionId, Instant, InvalidText, ProductId};

use crate::failure::{Failure, Result};

/// The largest settings file that is read.
const TEXT_BYTES_MAX: u64 = 64 << 20;

/// Reads "90s", "12h", "30d" or "2w".
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.parse::<Span>().ok();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    (length.and_then(|length| length.try_into().ok()))
        .ok_or_else(|| "give a length with its unit, such as 90s, 15min, 12h, 30d or 2w".into())
}

/// Like [`duration`], for how long something is kept. Whoever writes "6m" there may mean months.
pub fn window(text: &str) -> Result<Duration, String> {
    match text.strip_suffix('m').and_then(|number| number.trim().parse::<u64>().ok()) {
        Some(number) => Err(format!("write {number}min for minutes, or give months in days")),
        None => duration(text),
    }
}

/// Like [`duration`], for the pause in a loop, which must not be nothing.
pub fn interval(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|length| !length.is_zero()).ok_or("it cannot be zero".into())
}

/// Writes a number of seconds as [`duration`] reads it, in the largest unit that is exact.
pub fn duration_text(seconds: u64) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "min")];
    let exact = units.into_iter().find(|(unit, _)| seconds > 0 && seconds.is_multiple_of(*unit));
    let (unit, name) = exact.unwrap_or((1, "s"));
    format!("{}{name}", seconds / unit)
}

/// Reads a time with an offset, a named zone, or both if they agree.
pub fn instant(text: &str) -> Result<Instant, String> {
    if !text.contains('[') {
        return text.parse().map_err(|error: InvalidText| error.to_string());
    }
    let zoned =
        DateTimeParser::new().disambiguation(Disambiguation::Reject).parse_zoned_datetime(text);
    zoned.map(|z| Instant::from_micros(z.timestamp().as_microsecond())).map_err(|e| e.to_string())
}

/// When an edition is to go live.
#[derive(Args)]
pub struct ReleaseTime {
    /// Keep it embargoed until this time, which needs a zone: 2027-01-04T08:30-05:00
    #[arg(long, value_name = "TIME", value_parser = instant)]
    release_at: Option<Instant>,
    /// Accept a release time that has passed, so that the next release run publishes it
    #[arg(long, requires = "release_at")]
    acknowledge: bool,
}

impl ReleaseTime {
    pub async fn confirmed(&self, storage: &Storage) -> Result<Option<Instant>> {
        if let Some(time) = self.release_at.filter(|_| !self.acknowledge) {
            storage.check_release_time(time).await?;
        }
        Ok(self.release_at)
    }
}

/// `PRODUCT` or `PRODUCT@EDITION`.
#[derive(Clone)]
pub struct Choice {
    pub product: ProductId,
    pub edition: Option<EditionId>,
}

impl FromStr for Choice {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        Ok(match text.split_once('@') {
            Some((product, id)) => Self { product: product.parse()?, edition: Some(id.parse()?) },
            None => Self { product: text.parse()?, edition: None },
        })
    }
}

/// A small file's text. A byte-order mark is obeyed, since PowerShell's `>` writes UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    (std::fs::File::open(path).and_then(|f| f.take(TEXT_BYTES_MAX + 1).read_to_end(&mut bytes)))
        .map_err(|error| Failure::file("read", path, error))?;
    if bytes.len() as u64 > TEXT_BYTES_MAX {
        return Err(Failure::file("read", path, "it is larger than 64 MiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Failure::file("read", path, "it is not UTF-8. Save it as UTF-8.")),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| {
        Failure::file("use", path, format!("it is not the JSON expected: {error}"))
    })
}
