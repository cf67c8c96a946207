//! Uploads in parts, and uploads that never end. `ObjectStore` can put no condition on the first
//! and cannot cause the second, so these requests are made by hand.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode};
use object_store::client::{HttpRequest, HttpResponse};
use object_store::{ObjectStoreExt, PutPayload};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use refcat_stores::{Location, Route};

use crate::subject::{MARKER, Stop, Subject, require};

/// Any base64 text will do. This one needs no escaping in a query.
const BLOCK_ID: &str = "YmxvY2stMDEx";
const CUT_BYTES: usize = 1 << 20;
/// How long a server is given to act on the lost connection.
const GRACE: Duration = Duration::from_millis(700);

pub(crate) async fn commit_conditions(subject: &Subject) -> Result<String, Stop> {
    let upload = Upload::to(subject, "parts")?;
    let commit = async |text: &'static str, condition| {
        let staged = upload.stage(text).await?;
        let accepted = upload.commit(&staged, condition).await;
        if !matches!(accepted, Ok(true)) {
            upload.abort(&staged).await?;
        }
        accepted
    };
    let create = ("if-none-match", "*");
    require(commit("first", create).await?, "a commit to a new name was refused")?;
    require(!commit("second", create).await?, "a commit ignored If-None-Match")?;
    require(subject.holds("parts", "first").await?, "a refused commit changed the object")?;
    let stale = subject.objects.head(&"parts".into()).await?.e_tag.unwrap_or_default();
    subject.write("parts", "third").await?;
    require(!commit("fourth", ("if-match", &stale)).await?, "a commit ignored If-Match")?;
    require(subject.holds("parts", "third").await?, "a refused commit changed the object")?;
    Ok("If-None-Match and If-Match both hold".into())
}

pub(crate) async fn aborted(subject: &Subject) -> Result<String, Stop> {
    let is_absent = async |key| Ok::<_, Stop>(subject.read(key).await?.is_none());
    if subject.route.is_none() {
        let mut upload = subject.objects.put_multipart(&"aborted".into()).await?;
        upload.put_part(PutPayload::from("part")).await?;
        let was_hidden = is_absent("aborted").await;
        upload.abort().await?;
        require(was_hidden? && is_absent("aborted").await?, "an unfinished file could be read")?;
        return Ok("an unfinished file leaves nothing".into());
    }

    let cut = Upload::to(subject, "cut")?;
    let kind = cut.is_azure.then_some(("x-ms-blob-type", "BlockBlob"));
    let whole = Bytes::from(vec![b'x'; 2 * CUT_BYTES]);
    let mut request = cut.request(Method::PUT, "", kind, whole.clone()).await?;
    // The client hangs up when it finds the body short, and drops what it has not yet sent. In
    // small pieces, most of it has gone by then.
    let pieces = whole[..CUT_BYTES].chunks(16 << 10).map(|piece| whole.slice_ref(piece));
    *request.body_mut() = pieces.collect::<PutPayload>().into();
    if let Ok(reply) = cut.route.client.execute(request).await {
        require(!reply.status().is_success(), "half a body was accepted")?;
    }
    tokio::time::sleep(GRACE).await;
    let left = subject.read("cut").await?.map(|bytes| bytes.len());
    let length = left.unwrap_or_default();
    require(left.is_none(), format!("a put that was cut off left an object of {length} bytes"))?;

    let upload = Upload::to(subject, "aborted")?;
    let staged = match upload.stage("part").await {
        Err(Stop::Unsupported(_)) => return Ok("a cut-off put leaves nothing".into()),
        staged => staged?,
    };
    let was_hidden = is_absent("aborted").await;
    upload.abort(&staged).await?;
    let is_hidden = was_hidden? && is_absent("aborted").await?;
    // Azure drops uncommitted blocks only when their blob is written.
    subject.write("aborted", "").await?;
    require(is_hidden, "an uncommitted part could be read")?;
    Ok("a cut-off put and an uncommitted part leave nothing".into())
}

struct Upload<'a> {
    subject: &'a Subject,
    route: &'a Route,
    key: &'a str,
    is_azure: bool,
}

/// The query and body of the request that would commit a staged part.
struct Staged {
    query: String,
    list: String,
}

impl<'a> Upload<'a> {
    fn to(subject: &'a Subject, key: &'a str) -> Result<Self, Stop> {
        let route = subject.route.as_ref();
        let route = route.ok_or(Stop::Unsupported("a folder has no uploads in parts".into()))?;
        let is_azure = matches!(subject.store.location(), Location::Azure { .. });
        Ok(Self { subject, route, key, is_azure })
    }

    async fn stage(&self, text: &'static str) -> Result<Staged, Stop> {
        if self.is_azure {
            let query = format!("?comp=block&blockid={BLOCK_ID}");
            succeeded(self.send(Method::PUT, &query, None, text.into()).await?).await?;
            let list = format!("<BlockList><Latest>{BLOCK_ID}</Latest></BlockList>");
            return Ok(Staged { query: "?comp=blocklist".into(), list });
        }
        let begun = self.send(Method::POST, "?uploads=", None, Bytes::new()).await?;
        let id = field(&succeeded(begun).await?, "UploadId");
        let id = id.ok_or(Stop::Unclear("a new upload was given no id".into()))?;
        let query = format!("?uploadId={}", utf8_percent_encode(&id, NON_ALPHANUMERIC));
        let first = format!("{query}&partNumber=1");
        let part = self.send(Method::PUT, &first, None, text.into()).await?;
        let tag = part.headers().get("etag").and_then(|tag| tag.to_str().ok()).unwrap_or_default();
        let list = format!(
            "<CompleteMultipartUpload><Part><ETag>{tag}</ETag><PartNumber>1</PartNumber></Part>\
             </CompleteMultipartUpload>"
        );
        succeeded(part).await?;
        Ok(Staged { query, list })
    }

    /// Whether the commit was accepted.
    async fn commit(&self, staged: &Staged, condition: (&str, &str)) -> Result<bool, Stop> {
        let method = if self.is_azure { Method::PUT } else { Method::POST };
        let reply = self.send(method, &staged.query, Some(condition), staged.list.clone().into());
        let reply = reply.await?;
        if matches!(reply.status(), StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED) {
            return Ok(false);
        }
        // S3 may send 200 before it knows, and then an error as the body.
        match field(&succeeded(reply).await?, "Code").as_deref() {
            None => Ok(true),
            Some("PreconditionFailed" | "ConditionalRequestConflict") => Ok(false),
            Some(code) => Err(Stop::Unclear(format!("a commit ended in {code}"))),
        }
    }

    async fn abort(&self, staged: &Staged) -> Result<(), Stop> {
        if !self.is_azure {
            self.send(Method::DELETE, &staged.query, None, Bytes::new()).await?;
        }
        Ok(())
    }

    async fn send(
        &self,
        method: Method,
        query: &str,
        header: Option<(&str, &str)>,
        body: Bytes,
    ) -> Result<HttpResponse, Stop> {
        let request = self.request(method, query, header, body).await?;
        self.route.client.execute(request).await.map_err(unclear)
    }

    async fn request(
        &self,
        method: Method,
        query: &str,
        header: Option<(&str, &str)>,
        body: Bytes,
    ) -> Result<HttpRequest, Stop> {
        let folder = self.route.url.strip_suffix(MARKER).unwrap_or(&self.route.url);
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{folder}{}{query}", self.key))
            .header("content-length", body.len());
        if let Some((name, value)) = header {
            request = request.header(name, value);
        }
        let mut request = request.body(body.into()).map_err(unclear)?;
        self.subject.store.sign(&mut request).await.map_err(unclear)?;
        Ok(request)
    }
}

fn unclear(error: impl ToString) -> Stop {
    Stop::Unclear(error.to_string())
}

/// The body of a reply that has to be a success.
async fn succeeded(reply: HttpResponse) -> Result<Bytes, Stop> {
    let status = reply.status();
    let body = reply.into_body().bytes().await.map_err(unclear)?;
    let code = field(&body, "Code").map(|code| format!(" ({code})")).unwrap_or_default();
    let said = format!("an upload in parts was answered with {status}{code}");
    match status {
        _ if status.is_success() => Ok(body),
        StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED => Err(Stop::Denied(said)),
        StatusCode::NOT_IMPLEMENTED => Err(Stop::Unsupported(said)),
        _ => Err(Stop::Unclear(said)),
    }
}

/// The text of the first element called `name`.
fn field(xml: &[u8], name: &str) -> Option<String> {
    let document = roxmltree::Document::parse(std::str::from_utf8(xml).ok()?.trim()).ok()?;
    Some(document.descendants().find(|node| node.tag_name().name() == name)?.text()?.into())
}
