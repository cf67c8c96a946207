//! The Azure Blob protocol for block blobs, with the account in the path.

use std::ops::Bound;

use object_store::PutPayload;

use crate::http::{Request, Response, date, element};
use crate::listing::{Query, list};
use crate::objects::{Failure, Target, attributes, e_tag};
use crate::server::route;

const METADATA: &str = "x-ms-meta-";
const PROPERTIES: &str = "x-ms-blob-";

pub(crate) async fn answer(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    let stored = |status, tag: String| {
        let now = date(target.world.now_micros());
        Response::new(status).header("ETag", tag).header("Last-Modified", now)
    };
    let block = |id: &str| (request.path.clone(), id.to_owned());
    match (request.method.as_str(), target.key.is_empty(), request.parameter("comp")) {
        ("GET" | "HEAD", true, None) => Ok(Response::new(200)),
        ("PUT", true, None) => Ok(Response::new(201)),
        ("GET", true, Some("list")) => list_blobs(target, request).await,
        ("POST", true, Some("batch")) => delete_batch(target, request).await,
        ("GET" | "HEAD", false, None) => {
            Ok(target.read(request, METADATA).await?.header("x-ms-blob-type", "BlockBlob"))
        }
        ("PUT", false, None) => {
            match (request.header("x-ms-copy-source"), request.header("x-ms-blob-type")) {
                (Some(source), kind) => {
                    let source = url::Url::parse(source).map_err(|_| Failure::BadRequest)?;
                    let tag = target.copy(request, source.path()).await?;
                    let status = if kind.is_some() { 201 } else { 202 };
                    Ok(stored(status, tag).header("x-ms-copy-status", "success"))
                }
                (None, Some("BlockBlob")) => {
                    let attributes = attributes(request, PROPERTIES, METADATA);
                    let bytes = request.body.clone().into();
                    Ok(stored(201, target.write(request, bytes, attributes).await?))
                }
                _ => Err(Failure::Unsupported("a blob other than a block blob")),
            }
        }
        ("PUT", false, Some("block")) if request.header("x-ms-copy-source").is_none() => {
            let id = request.parameter("blockid").ok_or(Failure::BadRequest)?;
            target.staged.borrow_mut().blocks.insert(block(id), request.body.clone());
            Ok(Response::new(201))
        }
        ("PUT", false, Some("blocklist")) => {
            let document = request.xml().ok_or(Failure::BadRequest)?;
            let ids = document.root_element().children().filter(|node| node.is_element());
            let bytes: Option<PutPayload> = ids
                .map(|id| target.staged.borrow().blocks.get(&block(id.text()?)).cloned())
                .collect();
            // The plain `Content-Type` here is that of the block list.
            let mut described = request.clone();
            described.headers.retain(|(name, _)| name != "content-type");
            let attributes = attributes(&described, PROPERTIES, METADATA);
            Ok(stored(201, target.write(request, bytes.ok_or(Failure::NoPart)?, attributes).await?))
        }
        ("DELETE", false, None) => target.delete(request).await.map(|()| Response::new(202)),
        _ => Err(Failure::Unsupported("an Azure Blob call outside its list")),
    }
}

pub(crate) fn refusal(failure: Failure) -> Response {
    let (status, code) = match failure {
        Failure::NoBucket => (404, "ContainerNotFound"),
        Failure::NoObject => (404, "BlobNotFound"),
        Failure::NoUpload | Failure::NoPart => (400, "InvalidBlockList"),
        Failure::Exists | Failure::Conflict => (409, "BlobAlreadyExists"),
        Failure::Precondition => (412, "ConditionNotMet"),
        Failure::BadRange => (416, "InvalidRange"),
        Failure::BadRequest | Failure::Unsupported(_) => (400, "InvalidInput"),
        Failure::Busy | Failure::Timeout => (503, "ServerBusy"),
    };
    let explanation = element("Code", code) + &element("Message", code);
    let response = Response::new(status).header("x-ms-error-code", code);
    response.xml(&format!("<Error>{explanation}</Error>"))
}

async fn list_blobs(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    let prefix = request.parameter("prefix").unwrap_or_default();
    let query = Query {
        prefix,
        delimiter: request.parameter("delimiter"),
        from: request.parameter("startFrom").map_or(Bound::Unbounded, Bound::Included),
        token: request.parameter("marker"),
        size: request.parameter("maxresults"),
    };
    // Azure's SDK builds the next page's request from what this one echoes.
    let echoes = [("Prefix", "prefix"), ("MaxResults", "maxresults"), ("Delimiter", "delimiter")];
    let echoed = echoes.map(|(name, from)| request.parameter(from).map(|text| element(name, text)));
    let page = list(target, query, true).await?;
    let mut xml: String = echoed.into_iter().flatten().chain(["<Blobs>".into()]).collect();
    for object in page.objects {
        let properties = [
            element("Last-Modified", date(object.last_modified.timestamp_micros())),
            element("Etag", e_tag(object.e_tag.as_ref())),
            element("Content-Length", object.size),
            element("Content-Type", "application/octet-stream"),
            element("BlobType", "BlockBlob"),
        ];
        let name = element("Name", &object.location);
        xml += &format!("<Blob>{name}<Properties>{}</Properties></Blob>", properties.concat());
    }
    for folder in page.folders {
        xml += &format!("<BlobPrefix>{}</BlobPrefix>", element("Name", folder));
    }
    let next = element("NextMarker", page.next.unwrap_or_default());
    let container = &target.buckets[usize::from(target.bucket)];
    Ok(Response::new(200).xml(&format!(
        "<EnumerationResults ContainerName=\"{container}\">{xml}</Blobs>{next}</EnumerationResults>"
    )))
}

/// A `multipart/mixed` body whose parts are HTTP requests. Each is a step of its own.
async fn delete_batch(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    const BOUNDARY: &str = "batchresponse_stocktake";
    let boundary = request.header("content-type").and_then(|kind| kind.split_once("boundary="));
    let boundary = format!("--{}", boundary.ok_or(Failure::BadRequest)?.1.trim_matches('"'));
    let body = std::str::from_utf8(&request.body).map_err(|_| Failure::BadRequest)?;
    let parts = body.split(&boundary).filter_map(|part| part.split_once("\r\n\r\n"));
    let mut replies = Vec::new();
    for (id, (_, inner)) in parts.enumerate() {
        let inner = Request::head(format!("{inner}\r\n\r\n").as_bytes());
        let (inner, _) = inner.ok().flatten().ok_or(Failure::BadRequest)?;
        if inner.method != "DELETE" {
            return Err(Failure::Unsupported("a batch of anything but deletes"));
        }
        let response = match (Target { key: route(&inner.path).2, ..target }).delete(&inner).await {
            Ok(()) => Response::new(202),
            Err(failure @ (Failure::NoObject | Failure::Busy)) => refusal(failure),
            Err(failure) => return Err(failure),
        };
        let head = format!("--{BOUNDARY}\r\nContent-Type: application/http\r\nContent-ID: {id}");
        let response = response.encode(target.world.now_micros(), true);
        replies.extend([head.as_bytes(), b"\r\n\r\n", &response, b"\r\n"].concat());
    }
    replies.extend(format!("--{BOUNDARY}--\r\n").bytes());
    let kind = format!("multipart/mixed; boundary={BOUNDARY}");
    Ok(Response::new(202).header("Content-Type", kind).body(replies))
}
