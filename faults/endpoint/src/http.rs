//! Just enough HTTP/1.1. A server library would bring threads or timers of its own, and the
//! scheduler has to know when nothing is moving.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use httparse::Status::{Complete, Partial};
use percent_encoding::percent_decode_str;

/// The most that one request may hold.
pub(crate) const REQUEST_BYTES_MAX: usize = 256 << 20;

#[derive(Debug, Clone, Default)]
pub(crate) struct Request {
    pub method: String,
    /// Decoded, and without the first slash.
    pub path: String,
    pub query: Vec<(String, String)>,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

/// The bytes are not an HTTP request.
#[derive(Debug)]
pub(crate) struct Malformed;

impl Request {
    /// The head at the start of `bytes` and its length, once it is all there.
    pub fn head(bytes: &[u8]) -> Result<Option<(Self, usize)>, Malformed> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut head = httparse::Request::new(&mut headers);
        let Complete(length) = head.parse(bytes).map_err(|_| Malformed)? else { return Ok(None) };
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let header = |header: &httparse::Header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        let request = Self {
            method: head.method.unwrap_or_default().into(),
            path: decoded(path.strip_prefix('/').unwrap_or(path)),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: head.headers.iter().map(header).collect(),
            body: Bytes::new(),
        };
        Ok(Some((request, length)))
    }

    /// Takes the body from the start of `bytes` and returns its length, once it is all there.
    pub fn read_body(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        let (mut body, length) = if self.header("transfer-encoding").is_some() {
            let Some(whole) = unchunk(bytes)? else { return Ok(None) };
            whole
        } else {
            let length = self.header("content-length").unwrap_or("0").parse();
            let length = length.ok().filter(|&n| n <= REQUEST_BYTES_MAX).ok_or(Malformed)?;
            let Some(body) = bytes.get(..length) else { return Ok(None) };
            (body.to_vec(), length)
        };
        // AWS's SDKs frame a body once more, to sign or checksum it as it streams.
        if self.header("x-amz-content-sha256").is_some_and(|how| how.starts_with("STREAMING-")) {
            body = unchunk(&body)?.ok_or(Malformed)?.0;
        }
        self.body = body.into();
        Ok(Some(length))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        find(&self.query, name)
    }

    /// The body as XML.
    pub fn xml(&self) -> Option<roxmltree::Document<'_>> {
        roxmltree::Document::parse(std::str::from_utf8(&self.body).ok()?).ok()
    }
}

fn find<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

pub(crate) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The content of a chunked body and its framed length, once it is all there.
fn unchunk(bytes: &[u8]) -> Result<Option<(Vec<u8>, usize)>, Malformed> {
    let (mut chunks, mut at) = (Vec::new(), 0);
    loop {
        let rest = bytes.get(at..).unwrap_or_default();
        let (skip, size) = match httparse::parse_chunk_size(rest).map_err(|_| Malformed)? {
            Complete((_, size)) if size > REQUEST_BYTES_MAX as u64 => return Err(Malformed),
            Complete((skip, size)) => (skip, size as usize),
            Partial => return Ok(None),
        };
        at += skip;
        if size == 0 {
            let end = bytes[at - 2..].windows(4).position(|four| four == b"\r\n\r\n");
            return Ok(end.map(|end| (chunks.concat(), at + end + 2)));
        }
        let Some(chunk) = bytes.get(at..at + size) else { return Ok(None) };
        chunks.push(chunk);
        at += size + 2;
    }
}

#[derive(Debug)]
pub(crate) struct Response {
    status: u16,
    headers: Vec<u8>,
    body: Bytes,
}

impl Response {
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new() }
    }

    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        let _ = write!(self.headers, "{name}: {value}\r\n");
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn xml(self, element: &str) -> Self {
        let text = format!("<?xml version=\"1.0\" encoding=\"utf-8\"?>{element}");
        self.header("Content-Type", "application/xml").body(text)
    }

    /// The bytes to send. The reply to a HEAD states its body's length and leaves the body out.
    pub fn encode(&self, now_micros: i64, with_body: bool) -> Vec<u8> {
        let Self { status, headers, body } = self;
        let reason = if *status < 300 { "OK" } else { "Not Done" };
        let mut bytes = format!("HTTP/1.1 {status} {reason}\r\nDate: {}\r\n", date(now_micros));
        if !matches!(status, 204 | 304) {
            bytes += &format!("Content-Length: {}\r\n", body.len());
        }
        [bytes.as_bytes(), headers, b"\r\n", if with_body { body } else { &[] }].concat()
    }
}

pub(crate) fn date(micros: i64) -> httpdate::HttpDate {
    (SystemTime::UNIX_EPOCH + Duration::from_micros(micros.unsigned_abs())).into()
}

/// An XML element that holds `text`.
pub(crate) fn element(name: &str, text: impl Display) -> String {
    let text = text.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<{name}>{text}</{name}>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunked_body_is_complete_only_at_its_last_byte() {
        let framed =
            b"2;chunk-signature=ab\r\nhi\r\n1\r\n!\r\n0\r\nx-amz-checksum-crc32:AA==\r\n\r\n";
        for length in 0..framed.len() {
            assert_eq!(unchunk(&framed[..length]).unwrap(), None, "{length}");
        }
        assert_eq!(unchunk(framed).unwrap(), Some((b"hi!".to_vec(), framed.len())));
        assert_eq!(unchunk(b"0\r\n\r\nGET").unwrap(), Some((Vec::new(), 5)));
    }
}
