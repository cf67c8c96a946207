//! A small S3 server with one flaw.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use parking_lot::Mutex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    None,
    IgnoresIfNoneMatch,
    IgnoresIfMatch,
    MatchesMissing,
    ChecksThenPuts,
    StoresLosers,
    CommitsAnyway,
    KeepsHalfBodies,
    ShowsParts,
    Remembers404,
    SlowClock,
    Forbids,
    Throttles,
    LacksIfMatch,
}

#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<String, (u64, Vec<u8>)>,
    pub parts: BTreeMap<String, Vec<u8>>,
    missed: BTreeSet<String>,
    writes: u64,
}

pub type Shared = Arc<Mutex<Contents>>;

/// The server's URL, and its bucket.
pub async fn start(flaw: Flaw) -> std::io::Result<(String, Shared)> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (url, contents) = (format!("http://{}", listener.local_addr()?), Shared::default());
    let shared = contents.clone();
    // A task of its own outlives a connection that is cut.
    let router = axum::Router::new().fallback(async move |request: Request| {
        tokio::spawn(answer(flaw, shared, request)).await.map_err(|error| error.to_string())
    });
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok((url, contents))
}

async fn answer(flaw: Flaw, shared: Shared, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let key = head.uri.path().trim_start_matches("/box").trim_start_matches('/').to_owned();
    let query = head.uri.query().unwrap_or_default();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Ok(chunk) => bytes.extend(chunk),
            Err(_) if flaw == Flaw::KeepsHalfBodies => break,
            Err(_) => return StatusCode::BAD_REQUEST.into_response(),
        }
    }
    let may_write = |contents: &Contents| {
        let now = contents.objects.get(&key).map(|(tag, _)| format!("\"{tag}\""));
        match (header("if-none-match"), header("if-match")) {
            _ if flaw == Flaw::CommitsAnyway && head.method == "POST" => true,
            (Some(_), _) => now.is_none() || flaw == Flaw::IgnoresIfNoneMatch,
            (_, Some(_)) if now.is_none() && flaw == Flaw::MatchesMissing => true,
            (_, Some(tag)) => now.as_deref() == Some(tag) || flaw == Flaw::IgnoresIfMatch,
            _ => true,
        }
    };
    let was_allowed = flaw == Flaw::ChecksThenPuts && may_write(&shared.lock());
    if was_allowed && key.contains("race") {
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    let contents = &mut *shared.lock();
    let is_allowed = was_allowed || may_write(contents);
    let store = |contents: &mut Contents, bytes| {
        if is_allowed || flaw == Flaw::StoresLosers {
            contents.writes += 1;
            contents.objects.insert(key.clone(), (contents.writes, bytes));
        }
        let status = if is_allowed { StatusCode::OK } else { StatusCode::PRECONDITION_FAILED };
        (status, [("etag", format!("\"{}\"", contents.writes))]).into_response()
    };
    match (head.method.as_str(), query.split('=').next().unwrap_or_default()) {
        _ if flaw == Flaw::Forbids => StatusCode::FORBIDDEN.into_response(),
        _ if flaw == Flaw::Throttles && key.contains("race") => {
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        }
        _ if flaw == Flaw::LacksIfMatch && header("if-match").is_some() => {
            StatusCode::NOT_IMPLEMENTED.into_response()
        }
        ("PUT", "") => store(contents, bytes),
        ("POST", "uploads") => "<Begun><UploadId>1</UploadId></Begun>".into_response(),
        ("PUT", "uploadId") => {
            contents.parts.insert(key.clone(), bytes.clone());
            if flaw == Flaw::ShowsParts && key.ends_with("aborted") {
                return store(contents, bytes);
            }
            StatusCode::OK.into_response()
        }
        ("POST", "uploadId") => {
            let part = is_allowed.then(|| contents.parts.remove(&key)).flatten();
            store(contents, part.unwrap_or_default())
        }
        ("DELETE", "uploadId") => contents.parts.remove(&key).unwrap_or_default().into_response(),
        ("POST", "delete") => {
            let text = String::from_utf8_lossy(&bytes);
            let names = text.split("<Key>").filter_map(|rest| rest.split_once("</Key>"));
            let deleted = names.map(|(name, _)| {
                contents.objects.remove(name);
                format!("<Deleted><Key>{name}</Key></Deleted>")
            });
            format!("<DeleteResult>{}</DeleteResult>", deleted.collect::<String>()).into_response()
        }
        ("GET", "list-type") => {
            let listed =
                contents.objects.keys().filter(|name| name.contains("probe-")).map(|name| {
                    let rest = "<Size>0</Size><LastModified>2027-01-04T00:00:00Z</LastModified>";
                    format!("<Contents><Key>{name}</Key>{rest}</Contents>")
                });
            format!("<ListBucketResult>{}</ListBucketResult>", listed.collect::<String>())
                .into_response()
        }
        _ => read(flaw, contents, &key),
    }
}

fn read(flaw: Flaw, contents: &mut Contents, key: &str) -> Response {
    let is_hidden = flaw == Flaw::Remembers404 && contents.missed.contains(key);
    let Some((tag, bytes)) = contents.objects.get(key).filter(|_| !is_hidden) else {
        contents.missed.insert(key.into());
        return StatusCode::NOT_FOUND.into_response();
    };
    let lag = Duration::from_secs(if flaw == Flaw::SlowClock { 600 } else { 0 });
    let date = httpdate::fmt_http_date(SystemTime::now() - lag);
    let headers = [("etag", format!("\"{tag}\"")), ("last-modified", date.clone()), ("date", date)];
    (headers, bytes.clone()).into_response()
}
