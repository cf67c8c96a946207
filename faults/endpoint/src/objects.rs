//! What the two protocols have in common: reading, writing and deleting one object.

use std::cell::RefCell;
use std::collections::BTreeMap;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, PutPayload, UpdateVersion,
};
use stocktake_faults::{BucketId, Handle, Status};

use crate::http::{Request, Response, date, decoded};
use crate::server::route;

/// Why a request was not carried out, in neither protocol's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Failure {
    NoBucket,
    NoObject,
    NoUpload,
    NoPart,
    /// A create found its name taken.
    Exists,
    /// A create met another operation, and nothing is stored.
    Conflict,
    Precondition,
    BadRange,
    BadRequest,
    Busy,
    Timeout,
    Unsupported(&'static str),
}

/// Blocks and parts that are waiting for their commit.
#[derive(Debug, Default)]
pub(crate) struct Staged {
    /// By path, then block id.
    pub blocks: BTreeMap<(String, String), Bytes>,
    /// By upload id, which is the index. An upload that has ended is `None`.
    pub uploads: Vec<Option<(Attributes, BTreeMap<u32, Bytes>)>>,
}

/// The bucket and key that a request is about.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub world: &'a Handle,
    pub buckets: &'a [String],
    pub bucket: BucketId,
    pub key: &'a str,
    pub staged: &'a RefCell<Staged>,
}

const HEADERS: [(&str, Attribute); 5] = [
    ("cache-control", Attribute::CacheControl),
    ("content-disposition", Attribute::ContentDisposition),
    ("content-encoding", Attribute::ContentEncoding),
    ("content-language", Attribute::ContentLanguage),
    ("content-type", Attribute::ContentType),
];

/// What a put asks to have stored beside its bytes, in headers with these two prefixes.
pub(crate) fn attributes(request: &Request, standard: &str, metadata: &str) -> Attributes {
    let attribute = |name: &str| match name.strip_prefix(metadata) {
        Some(key) => Some(Attribute::Metadata(key.to_owned().into())),
        None => {
            let name = name.strip_prefix(standard).unwrap_or(name);
            HEADERS.into_iter().find(|(header, _)| *header == name).map(|(_, known)| known)
        }
    };
    let headers = request.headers.iter().filter(|(_, value)| value != "aws-chunked");
    headers.filter_map(|(name, value)| Some((attribute(name)?, value.clone()))).collect()
}

pub(crate) fn e_tag(tag: Option<&String>) -> String {
    format!("\"{}\"", tag.map_or("", String::as_str))
}

pub(crate) fn failure(error: object_store::Error) -> Failure {
    match Status::of(&error) {
        Some(Status::NotFound) => Failure::NoObject,
        Some(Status::Conflict) => Failure::Exists,
        Some(Status::Precondition) => Failure::Precondition,
        Some(Status::Busy) => Failure::Busy,
        Some(Status::Timeout) => Failure::Timeout,
        None => Failure::Unsupported("something that this world's store cannot do"),
    }
}

impl Target<'_> {
    /// The simulated store has no names with empty or dotted segments.
    fn path(&self) -> Option<Path> {
        Path::parse(self.key).ok().filter(|path| path.as_ref() == self.key && !self.key.is_empty())
    }

    async fn get(&self, head: bool) -> Result<(ObjectMeta, Attributes, Bytes), Failure> {
        let path = self.path().ok_or(Failure::NoObject)?;
        let options = GetOptions { head, ..Default::default() };
        let got = self.world.store(self.bucket).get_opts(&path, options).await.map_err(failure)?;
        Ok((got.meta.clone(), got.attributes.clone(), got.bytes().await.map_err(failure)?))
    }

    /// Answers a GET or a HEAD. `metadata` is the prefix of the user's own headers.
    pub async fn read(&self, request: &Request, metadata: &str) -> Result<Response, Failure> {
        let (meta, attributes, mut bytes) = self.get(request.method == "HEAD").await?;
        let tags = |name| request.header(name).map(|tags| tags.replace('"', ""));
        let time = |name| httpdate::parse_http_date(request.header(name)?).ok();
        let time = |name| time(name).and_then(|t| t.duration_since(std::time::UNIX_EPOCH).ok());
        // The header has whole seconds, so it stands for the end of its second.
        let time =
            |name| chrono::DateTime::from_timestamp(time(name)?.as_secs() as i64, 999_999_999);
        let conditions = GetOptions {
            if_match: tags("if-match"),
            if_none_match: tags("if-none-match"),
            if_modified_since: time("if-modified-since"),
            if_unmodified_since: time("if-unmodified-since"),
            ..Default::default()
        };
        let range = request.header("x-ms-range").or(request.header("range"));
        let mut response = match (conditions.check_preconditions(&meta), range) {
            (Err(object_store::Error::NotModified { .. }), _) => {
                bytes.clear();
                Response::new(304)
            }
            (Err(_), _) => return Err(Failure::Precondition),
            (Ok(()), None) => Response::new(200),
            (Ok(()), Some(range)) => {
                let (first, last) = bounds(range, bytes.len()).ok_or(Failure::BadRange)?;
                bytes = bytes.slice(first..=last);
                let range = format!("bytes {first}-{last}/{}", meta.size);
                Response::new(206).header("Content-Range", range)
            }
        };
        if attributes.get(&Attribute::ContentType).is_none() {
            response = response.header("Content-Type", "application/octet-stream");
        }
        for (attribute, value) in &attributes {
            let name = match (attribute, HEADERS.iter().find(|(_, known)| known == attribute)) {
                (Attribute::Metadata(key), _) => format!("{metadata}{key}"),
                (_, Some((name, _))) => (*name).into(),
                _ => continue,
            };
            response = response.header(&name, value.as_ref());
        }
        Ok(response
            .header("ETag", e_tag(meta.e_tag.as_ref()))
            .header("Last-Modified", date(meta.last_modified.timestamp_micros()))
            .header("Accept-Ranges", "bytes")
            .body(bytes))
    }

    /// Stores an object under the request's conditions, and returns its ETag.
    pub async fn write(
        &self,
        request: &Request,
        bytes: PutPayload,
        attributes: Attributes,
    ) -> Result<String, Failure> {
        let mode = match (request.header("if-none-match"), request.header("if-match")) {
            _ if has_date_condition(request) => Err("a write conditional on a date"),
            (None, None) => Ok(PutMode::Overwrite),
            (Some("*"), None) => Ok(PutMode::Create),
            (None, Some(tag)) if tag != "*" => Ok(PutMode::Update(UpdateVersion {
                e_tag: Some(tag.replace('"', "")),
                version: None,
            })),
            _ => Err("a condition other than If-None-Match: * or If-Match with one ETag"),
        };
        let mode = mode.map_err(Failure::Unsupported)?;
        let options = PutOptions { mode, attributes, ..Default::default() };
        let path = self.path().ok_or(Failure::BadRequest)?;
        let stored = self.world.store(self.bucket).put_opts(&path, bytes, options).await;
        match stored.map_err(failure) {
            Ok(stored) => Ok(e_tag(stored.e_tag.as_ref())),
            Err(Failure::Exists) if !self.exists() => Err(Failure::Conflict),
            Err(failure) => Err(failure),
        }
    }

    /// Whether the object is there at this step.
    pub fn exists(&self) -> bool {
        self.world.inspect(self.bucket, |bucket| bucket.get(self.key).is_some())
    }

    /// Copies the object at the encoded path `source` here, as a read and then a write.
    pub async fn copy(&self, request: &Request, source: &str) -> Result<String, Failure> {
        let source = decoded(source.split('?').next().unwrap_or(source).trim_start_matches('/'));
        let (_, name, key) = route(&source);
        let bucket = self.buckets.iter().position(|known| known == name);
        let source = Target { bucket: bucket.ok_or(Failure::NoBucket)? as u8, key, ..*self };
        let (_, attributes, bytes) = source.get(false).await?;
        self.write(request, bytes.into(), attributes).await
    }

    pub async fn delete(&self, request: &Request) -> Result<(), Failure> {
        if request.header("if-match").is_some() || has_date_condition(request) {
            return Err(Failure::Unsupported("a conditional delete"));
        }
        let path = self.path().ok_or(Failure::NoObject)?;
        self.world.store(self.bucket).delete(&path).await.map_err(failure)
    }
}

fn has_date_condition(request: &Request) -> bool {
    request.header("if-modified-since").or(request.header("if-unmodified-since")).is_some()
}

/// The first and last byte that a `Range` header asks for.
fn bounds(range: &str, size: usize) -> Option<(usize, usize)> {
    let end = size.checked_sub(1)?;
    let (first, last) = match range.strip_prefix("bytes=")?.split_once('-')? {
        ("", length) => (size.saturating_sub(length.parse().ok()?), end),
        (first, "") => (first.parse().ok()?, end),
        (first, last) => (first.parse().ok()?, end.min(last.parse().ok()?)),
    };
    (first <= last).then_some((first, last))
}
