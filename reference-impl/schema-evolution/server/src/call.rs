//! One authenticated request, and the forms that its answer takes.

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use refschema_engine::{Caller, Engine, Error, ErrorKind, Id, Paging, Result, SchemaReference};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) struct Call {
    pub engine: Engine,
    pub caller: Caller,
    parts: Parts,
    path: Vec<(String, String)>,
    body: Bytes,
}

impl Call {
    pub async fn read(engine: Engine, request: Request, body_bytes_max: usize) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let caller =
            parts.extensions.remove().ok_or(ErrorKind::Unauthenticated.because("no token"))?;
        let path = RawPathParams::from_request_parts(&mut parts, &()).await;
        let path = path.map_err(|rejection| ErrorKind::Invalid.because(rejection.body_text()))?;
        let path = path.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let body = axum::body::to_bytes(body, body_bytes_max).await.map_err(|_| {
            let limit = format!("the request's body is cut short, or over {body_bytes_max} bytes");
            ErrorKind::OverBudget.because(limit)
        })?;
        Ok(Self { engine, caller, parts, path, body })
    }

    pub fn segment(&self, name: &str) -> &str {
        self.path.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn id(&self, name: &str) -> Result<Id> {
        let text = self.segment(name);
        (text.parse().ok().filter(|&id| id > 0)).ok_or_else(|| {
            ErrorKind::Invalid.because(format!("{name} must be a positive number, not {text:?}"))
        })
    }

    pub fn class(&self) -> Result<Id> {
        self.id("class_id")
    }

    pub fn object(&self) -> Result<Id> {
        self.id("object_id")
    }

    pub fn task(&self) -> Result<Id> {
        self.id("task_id")
    }

    pub fn target(&self) -> Result<SchemaReference> {
        Ok(SchemaReference { class_id: self.class()?, revision: self.id("revision")? })
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let query = Query::try_from_uri(&self.parts.uri);
        query
            .map(|Query(query)| query)
            .map_err(|error| ErrorKind::Invalid.because(error.body_text()))
    }

    pub fn paging(&self) -> Result<Paging> {
        self.query()
    }

    pub fn header(&self, name: &str) -> Result<Option<&str>> {
        let value = self.parts.headers.get(name).map(HeaderValue::to_str).transpose();
        value.map_err(|_| ErrorKind::Invalid.because(format!("the header {name} must be ASCII")))
    }

    pub fn text(&self) -> Result<&str> {
        let text = str::from_utf8(&self.body).map_err(|error| {
            ErrorKind::Invalid.because(format!("the body must be UTF-8; save it as that ({error})"))
        })?;
        Ok(text.trim_start_matches('\u{feff}'))
    }

    /// An empty body reads as `{}`.
    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        parse(Some(self.text()?).filter(|text| !text.is_empty()).unwrap_or("{}"))
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        ErrorKind::Invalid
            .because(format!("the body is not the JSON that this route takes: {error}"))
    })
}

pub(crate) fn json(value: impl Serialize) -> Result<Response> {
    let text = serde_json::to_string(&value);
    text.map(json_text)
        .map_err(|error| ErrorKind::Storage.because(format!("a record is damaged: {error}")))
}

pub(crate) fn json_text(text: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}

pub(crate) fn nothing((): ()) -> Response {
    Response::new(Body::empty())
}

/// An engine error, as a response.
#[derive(Clone)]
pub(crate) struct Refusal(pub Error);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Error { kind, message } = self.0;
        let status = match kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Unauthenticated => {
                let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
                return (challenge, refusal(StatusCode::UNAUTHORIZED, &message)).into_response();
            }
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::OverBudget => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Storage => {
                // The cause can name hosts and roles, and the caller may not even be known yet.
                eprintln!("refschema: {message}");
                let advice = "storage failed (see the server's log); a change may or may not have \
                              been made, so read before you retry";
                return refusal(StatusCode::SERVICE_UNAVAILABLE, advice);
            }
        };
        refusal(status, &message)
    }
}

pub(crate) fn refusal(status: StatusCode, message: &str) -> Response {
    let body = json!({"error": status.canonical_reason(), "message": message});
    (status, json_text(body.to_string())).into_response()
}
