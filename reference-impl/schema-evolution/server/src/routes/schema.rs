//! A class's schema: revisions, analyses, activation, compliance and reports.

use axum::http::{Method, header};
use axum::response::{Html, IntoResponse, Response};
use refschema_engine::report::CONTENT_SECURITY_POLICY;
use refschema_engine::{ComplianceStatus, Detail, Id, Result};
use serde::Deserialize;

use super::{Route, route};
use crate::call::{Call, json};

#[derive(Deserialize)]
struct Options {
    status: Option<ComplianceStatus>,
    findings: Option<bool>,
    download: Option<String>,
}

pub(super) fn routes() -> Vec<Route> {
    let at = |rest| format!("/classes/{{class_id}}/schema{rest}");
    vec![
        route(Method::GET, at(""), "Read the active revision and count the objects", async |c| {
            json(c.engine.state(&c.caller, c.class()?).await?)
        })
        .gives("State"),
        route(Method::GET, at("/revisions"), "List revisions", async |c| {
            json(c.engine.revisions(&c.caller, c.class()?, c.paging()?).await?)
        })
        .lists("[Revision]"),
        route(
            Method::POST,
            at("/revisions"),
            "Stage a revision, or find its equivalent",
            async |c| json(c.engine.stage(&c.caller, c.class()?, c.body()?).await?),
        )
        .takes("Policy")
        .creates("Revision"),
        route(Method::GET, at("/revisions/{revision}"), "Read a revision", async |c| {
            json(c.engine.revision(&c.caller, c.target()?).await?)
        })
        .gives("Revision"),
        route(
            Method::DELETE,
            at("/revisions/{revision}"),
            "Abandon a staged revision",
            async |c| json(c.engine.abandon(&c.caller, c.target()?).await?),
        )
        .gives("Revision"),
        route(Method::POST, at("/revisions/{revision}/impact"), "Analyse a revision", async |c| {
            json(c.engine.request_impact(&c.caller, c.target()?).await?)
        })
        .accepts("Work"),
        route(Method::POST, at("/revisions/{revision}/revalidate"), "Renew evidence", async |c| {
            json(c.engine.request_revalidation(&c.caller, c.target()?).await?)
        })
        .accepts("Work"),
        route(
            Method::POST,
            at("/revisions/{revision}/activate"),
            "Activate a revision",
            async |c| json(c.engine.activate(&c.caller, c.target()?, c.body()?).await?),
        )
        .takes("ActivationRequest")
        .gives("Activation"),
        route(Method::GET, at("/tasks/{task_id}"), "Read an analysis or revalidation", read_work)
            .query("findings:bool")
            .gives("Work"),
        route(
            Method::DELETE,
            at("/tasks/{task_id}"),
            "Cancel an analysis or revalidation",
            async |c| {
                c.query::<Options>()?;
                c.engine.cancel(&c.caller, c.class()?, c.task()?).await?;
                read_work(c).await
            },
        )
        .query("findings:bool")
        .gives("Work"),
        route(
            Method::POST,
            at("/tasks/{task_id}/report"),
            "Generate the repair report",
            async |c| {
                let html =
                    c.engine.generate_report(&c.caller, c.class()?, c.task()?, &c.body()?).await?;
                Ok(report(c.task()?, html, false))
            },
        )
        .takes("ReportRequest")
        .gives("html"),
        route(
            Method::GET,
            at("/tasks/{task_id}/report"),
            "Read the last repair report",
            async |c| {
                let is_download =
                    c.query::<Options>()?.download.is_some_and(|flag| flag != "false");
                let html = c.engine.report(&c.caller, c.class()?, c.task()?).await?;
                Ok(report(c.task()?, html, is_download))
            },
        )
        .query("download:bool")
        .gives("html"),
        route(Method::GET, at("/objects"), "List each object's compliance", async |c| {
            let only = c.query::<Options>()?.status;
            json(c.engine.compliance(&c.caller, c.class()?, c.paging()?, only).await?)
        })
        .query("after:int limit:int status:ComplianceStatus")
        .gives("CompliancePage"),
        route(
            Method::GET,
            at("/history"),
            "List schema changes, even of a deleted class",
            async |c| json(c.engine.history(&c.caller, c.class()?, c.paging()?).await?),
        )
        .lists("[History]"),
        route(Method::POST, at("/rebuild"), "Rebuild the computed fields", async |c| {
            json(c.engine.request_rebuild(&c.caller, c.class()?).await?)
        })
        .accepts("Task"),
    ]
}

async fn read_work(call: Call) -> Result<Response> {
    let detail = match call.query::<Options>()?.findings {
        Some(false) => Detail::Summary,
        Some(true) | None => Detail::Findings,
    };
    json(call.engine.read_work(&call.caller, call.class()?, call.task()?, detail).await?)
}

fn report(task_id: Id, html: String, is_download: bool) -> Response {
    let disposition = if is_download { "attachment" } else { "inline" };
    let headers = [
        (
            header::CONTENT_DISPOSITION,
            format!("{disposition}; filename=\"schema-impact-{task_id}.html\""),
        ),
        (header::CONTENT_SECURITY_POLICY, format!("sandbox; {CONTENT_SECURITY_POLICY}")),
    ];
    (headers, Html(html)).into_response()
}
