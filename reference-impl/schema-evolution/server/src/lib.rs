//! The schema-evolution engine behind a REST API. `refschema serve` runs it.

mod call;
pub mod isolation;
pub mod openapi;
mod routes;
mod workers;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use refschema_engine::{Caller, Engine, ErrorKind, Result, WorkStatus};
use tokio::sync::Notify;

use crate::call::Refusal;
pub use crate::workers::Workers;

/// The API. It notifies `work_queued` when it has given the [`Workers`] something to do.
pub fn router(engine: Engine, work_queued: Arc<Notify>) -> axum::Router {
    let mut router = axum::Router::new();
    for route in routes::all() {
        router =
            router.route(&format!("/api/v1{}", route.path), route.handler(&engine, &work_queued));
    }
    let unknown = ErrorKind::NotFound.because("no such route; see /api/v1/openapi.json");
    let not_allowed = "the route does not take this method; see /api/v1/openapi.json";
    router
        .fallback(async || Refusal(unknown))
        .method_not_allowed_fallback(async move || {
            call::refusal(StatusCode::METHOD_NOT_ALLOWED, not_allowed)
        })
        .layer(middleware::from_fn_with_state(engine, guard))
}

/// Stands before every route and fallback, so nothing is answered or even read without a token.
async fn guard(State(engine): State<Engine>, mut request: Request, next: Next) -> Response {
    let authorization = request.headers().get(header::AUTHORIZATION);
    let token = (authorization.and_then(|value| value.to_str().ok()?.split_once(' ')))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let caller = match token {
        Some((_, token)) => engine.authenticate(token.trim()).await,
        None => {
            Err(ErrorKind::Unauthenticated.because("send the header Authorization: Bearer TOKEN"))
        }
    };
    let mut response = match caller {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(error) => Refusal(error).into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Loads the example data set: four classes and ten objects. Doing so again changes nothing.
pub async fn load_example(engine: &Engine) -> Result<()> {
    let system = Caller::system();
    let request = call::parse(include_str!("example.json"))?;
    if engine.import(&system, request, Some("example")).await?.status != WorkStatus::Complete {
        let advice = "the example's names are already in use; leave out --example";
        return Err(ErrorKind::Conflict.because(advice));
    }
    Ok(())
}
