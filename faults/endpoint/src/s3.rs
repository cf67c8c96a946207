//! The S3 protocol, with the bucket in the path.

use std::ops::Bound;

use object_store::PutPayload;

use crate::http::{Request, Response, element};
use crate::listing::{Query, list, token_after};
use crate::objects::{Failure, Target, attributes, e_tag};

const METADATA: &str = "x-amz-meta-";

pub(crate) async fn answer(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    let has = |name| request.parameter(name).is_some();
    // Any other parameter would name another call, such as `?acl` or `?versions`.
    let has_only = |allowed: &[&str]| {
        request.query.iter().all(|(name, _)| {
            allowed.contains(&name.as_str()) || name == "x-id" || name.starts_with("X-Amz-")
        })
    };
    let copied_from = request.header("x-amz-copy-source");
    match (request.method.as_str(), target.key.is_empty()) {
        ("HEAD" | "PUT", true) if has_only(&[]) => Ok(Response::new(200)),
        ("GET", true) if has("location") => Ok(Response::new(200).xml("<LocationConstraint/>")),
        ("GET", true) if has("list-type") || has_only(&LIST_PARAMETERS) => {
            list_objects(target, request).await
        }
        ("POST", true) if has("delete") => delete_objects(target, request).await,
        ("GET" | "HEAD", false) if has_only(&[]) => target.read(request, METADATA).await,
        ("PUT", false) if has_only(&[]) => match copied_from {
            Some(source) => {
                let tag = element("ETag", target.copy(request, source).await?);
                Ok(Response::new(200).xml(&format!("<CopyObjectResult>{tag}</CopyObjectResult>")))
            }
            None => {
                let attributes = attributes(request, "", METADATA);
                let tag = write(target, request, request.body.clone().into(), attributes).await?;
                Ok(Response::new(200).header("ETag", tag))
            }
        },
        ("DELETE", false) if has_only(&[]) => {
            delete(target, request).await.map(|()| Response::new(204))
        }
        ("POST", false) if has("uploads") => Ok(begin_upload(target, request)),
        ("PUT" | "POST" | "DELETE", false) if has("uploadId") && copied_from.is_none() => {
            continue_upload(target, request).await
        }
        _ => Err(Failure::Unsupported("an S3 call outside its list")),
    }
}

const LIST_PARAMETERS: [&str; 5] = ["prefix", "delimiter", "marker", "max-keys", "encoding-type"];

fn words(failure: Failure) -> (u16, &'static str) {
    match failure {
        Failure::NoBucket => (404, "NoSuchBucket"),
        Failure::NoObject => (404, "NoSuchKey"),
        Failure::NoUpload => (404, "NoSuchUpload"),
        Failure::NoPart => (400, "InvalidPart"),
        Failure::Exists | Failure::Precondition => (412, "PreconditionFailed"),
        Failure::Conflict => (409, "ConditionalRequestConflict"),
        Failure::BadRange => (416, "InvalidRange"),
        Failure::BadRequest | Failure::Unsupported(_) => (400, "InvalidRequest"),
        Failure::Busy | Failure::Timeout => (503, "SlowDown"),
    }
}

fn explanation(failure: Failure) -> String {
    element("Code", words(failure).1) + &element("Message", words(failure).1)
}

pub(crate) fn refusal(failure: Failure) -> Response {
    Response::new(words(failure).0).xml(&format!("<Error>{}</Error>", explanation(failure)))
}

async fn write(
    target: Target<'_>,
    request: &Request,
    bytes: PutPayload,
    attributes: object_store::Attributes,
) -> Result<String, Failure> {
    match target.write(request, bytes, attributes).await {
        // S3 answers an `If-Match` on a missing key with 404.
        Err(Failure::Precondition) if !target.exists() => Err(Failure::NoObject),
        written => written,
    }
}

async fn delete(target: Target<'_>, request: &Request) -> Result<(), Failure> {
    match target.delete(request).await {
        Err(Failure::NoObject) => Ok(()),
        deleted => deleted,
    }
}

async fn delete_objects(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    let document = request.xml().ok_or(Failure::BadRequest)?;
    let named = |name| document.descendants().filter(move |node| node.tag_name().name() == name);
    if named("ETag").next().is_some() {
        return Err(Failure::Unsupported("a conditional delete"));
    }
    let mut results = String::new();
    for key in named("Key").filter_map(|node| node.text()) {
        let name = element("Key", key);
        results += &match delete(Target { key, ..target }, request).await {
            Ok(()) => format!("<Deleted>{name}</Deleted>"),
            Err(Failure::Busy) => format!("<Error>{name}{}</Error>", explanation(Failure::Busy)),
            Err(failure) => return Err(failure),
        };
    }
    Ok(Response::new(200).xml(&format!("<DeleteResult>{results}</DeleteResult>")))
}

async fn list_objects(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    let is_second_version = request.parameter("list-type").is_some();
    let marker = request.parameter("marker").map(token_after);
    let prefix = request.parameter("prefix").unwrap_or_default();
    let query = Query {
        prefix,
        delimiter: request.parameter("delimiter"),
        from: request.parameter("start-after").map_or(Bound::Unbounded, Bound::Excluded),
        token: request.parameter("continuation-token").or(marker.as_deref()),
        size: request.parameter("max-keys"),
    };
    let page = list(target, query, is_second_version).await?;
    let mut xml = element("Name", &target.buckets[usize::from(target.bucket)]);
    xml += &element("Prefix", prefix);
    xml += &element("KeyCount", page.objects.len() + page.folders.len());
    xml += &element("IsTruncated", page.next.is_some());
    xml += &match page.next {
        Some(next) if is_second_version => element("NextContinuationToken", next),
        Some(_) => element("NextMarker", page.last),
        None => String::new(),
    };
    for object in page.objects {
        let fields = [
            element("Key", &object.location),
            element("LastModified", format!("{:?}", object.last_modified)),
            element("ETag", e_tag(object.e_tag.as_ref())),
            element("Size", object.size),
            element("StorageClass", "STANDARD"),
        ];
        xml += &format!("<Contents>{}</Contents>", fields.concat());
    }
    for folder in page.folders {
        xml += &format!("<CommonPrefixes>{}</CommonPrefixes>", element("Prefix", folder));
    }
    Ok(Response::new(200).xml(&format!("<ListBucketResult>{xml}</ListBucketResult>")))
}

fn begin_upload(target: Target<'_>, request: &Request) -> Response {
    let uploads = &mut target.staged.borrow_mut().uploads;
    let fields = element("Key", target.key) + &element("UploadId", uploads.len());
    uploads.push(Some((attributes(request, "", METADATA), Default::default())));
    let name = "InitiateMultipartUploadResult";
    Response::new(200).xml(&format!("<{name}>{fields}</{name}>"))
}

async fn continue_upload(target: Target<'_>, request: &Request) -> Result<Response, Failure> {
    let id = request.parameter("uploadId").and_then(|id| id.parse::<usize>().ok());
    let id = id.ok_or(Failure::NoUpload)?;
    let (attributes, bytes) = {
        let mut staged = target.staged.borrow_mut();
        let slot = staged.uploads.get_mut(id).ok_or(Failure::NoUpload)?;
        let (attributes, parts) = slot.as_mut().ok_or(Failure::NoUpload)?;
        match request.method.as_str() {
            "PUT" => {
                let number = request.parameter("partNumber").and_then(|n| n.parse().ok());
                let number = number.ok_or(Failure::BadRequest)?;
                parts.insert(number, request.body.clone());
                return Ok(Response::new(200).header("ETag", format!("\"part-{number}\"")));
            }
            "DELETE" => {
                *slot = None;
                return Ok(Response::new(204));
            }
            _ => {}
        }
        let document = request.xml().ok_or(Failure::BadRequest)?;
        let numbers = document.descendants().filter(|n| n.tag_name().name() == "PartNumber");
        let bytes: Option<PutPayload> =
            numbers.map(|number| parts.get(&number.text()?.parse().ok()?).cloned()).collect();
        (attributes.clone(), bytes.ok_or(Failure::NoPart)?)
    };
    let tag = write(target, request, bytes, attributes).await?;
    target.staged.borrow_mut().uploads[id] = None;
    let fields = element("Key", target.key) + &element("ETag", tag);
    let name = "CompleteMultipartUploadResult";
    Ok(Response::new(200).xml(&format!("<{name}>{fields}</{name}>")))
}
