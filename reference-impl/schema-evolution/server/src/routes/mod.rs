//! The table of routes, from which both the router and the OpenAPI document are made.

mod operations;
mod records;
mod schema;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use futures::FutureExt;
use futures::future::BoxFuture;
use refschema_engine::{Engine, Result};
use tokio::sync::Notify;

use crate::call::{Call, Refusal};

/// Of any body but an import or a backup, unless objects may be larger.
const BODY_BYTES_MAX: usize = 16 * 1024 * 1024;

type Handler = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

pub(crate) struct Route {
    pub method: Method,
    pub path: String,
    pub summary: &'static str,
    /// Query parameters, the request's body and the response's, in the notation of `openapi`.
    pub query: &'static str,
    pub takes: Option<&'static str>,
    pub gives: Option<&'static str>,
    pub status: StatusCode,
    run: Handler,
}

pub(crate) fn all() -> Vec<Route> {
    [schema::routes(), records::routes(), operations::routes()].into_iter().flatten().collect()
}

fn route<F>(
    method: Method,
    path: impl Into<String>,
    summary: &'static str,
    run: impl Fn(Call) -> F + Send + Sync + 'static,
) -> Route
where
    F: Future<Output = Result<Response>> + Send + 'static,
{
    let (run, status): (Handler, _) =
        (Arc::new(move |call| run(call).boxed()), StatusCode::NO_CONTENT);
    Route { method, path: path.into(), summary, query: "", takes: None, gives: None, status, run }
}

impl Route {
    fn query(self, query: &'static str) -> Self {
        Self { query, ..self }
    }

    fn takes(self, body: &'static str) -> Self {
        Self { takes: Some(body), ..self }
    }

    fn gives(self, body: &'static str) -> Self {
        Self { gives: Some(body), status: StatusCode::OK, ..self }
    }

    fn lists(self, body: &'static str) -> Self {
        self.gives(body).query("after:int limit:int")
    }

    fn creates(self, body: &'static str) -> Self {
        Self { status: StatusCode::CREATED, ..self.gives(body) }
    }

    fn accepts(self, body: &'static str) -> Self {
        Self { status: StatusCode::ACCEPTED, ..self.gives(body) }
    }

    pub fn handler(self, engine: &Engine, work_queued: &Arc<Notify>) -> MethodRouter {
        let Self { method, takes, gives, status, run, .. } = self;
        let (engine, work_queued) = (engine.clone(), work_queued.clone());
        let limit = match takes {
            Some("Import" | "Backup") => engine.budgets().backup_bytes,
            _ => BODY_BYTES_MAX.max(engine.budgets().object_bytes.saturating_mul(2)),
        };
        let queues =
            method == Method::POST && matches!(gives, Some("Work" | "Activation" | "Task"));
        let filter = MethodFilter::try_from(method).unwrap_or(MethodFilter::GET);
        on(filter, move |request: Request| async move {
            let answer = async { run(Call::read(engine, request, limit).await?).await }.await;
            if queues {
                work_queued.notify_one();
            }
            answer.map(|response| (status, response)).map_err(Refusal).into_response()
        })
    }
}
