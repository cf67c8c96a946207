//! Imports, backups, tasks, events, principals and tokens.

use axum::http::Method;
use axum::response::Response;
use refschema_engine::{Grant, Result, TaskKind, Token};
use serde::{Deserialize, Serialize};

use super::{Route, route};
use crate::call::{Call, json, json_text, nothing};

const TOKENS: &str = "/principals/{principal_id}/tokens";

pub(super) fn routes() -> Vec<Route> {
    [transfers(), tasks(), identity()].into_iter().flatten().collect()
}

fn transfers() -> Vec<Route> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Confirmation {
        sha256: String,
    }
    vec![
        route(Method::POST, "/imports", "Import, once for each Idempotency-Key", async |c| {
            json(c.engine.import(&c.caller, c.body()?, c.header("Idempotency-Key")?).await?)
        })
        .takes("Import")
        .accepts("Task"),
        route(Method::GET, "/imports/{task_id}", "Read an import", async |c| {
            json(c.engine.task(&c.caller, c.task()?, Some(TaskKind::Import)).await?)
        })
        .gives("Task"),
        route(Method::GET, "/imports/{task_id}/results", "Read each item's result", async |c| {
            json(c.engine.import_results(&c.caller, c.task()?).await?)
        })
        .gives("[ImportResult]"),
        route(Method::POST, "/backups", "Take a backup", async |c| {
            json(c.engine.backup(&c.caller, c.body()?).await?)
        })
        .takes("BackupRequest")
        .accepts("Task"),
        route(Method::GET, "/backups/{task_id}/output", "Download a backup", async |c| {
            c.engine.backup_output(&c.caller, c.task()?).await.map(json_text)
        })
        .gives("Backup"),
        route(Method::POST, "/restores", "Check and stage a backup", async |c| {
            json(c.engine.stage_restore(&c.caller, c.text()?).await?)
        })
        .takes("Backup")
        .creates("Task"),
        route(Method::POST, "/restores/{task_id}/confirm", "Replace all data", async |c| {
            let Confirmation { sha256 } = c.body()?;
            json(c.engine.confirm_restore(&c.caller, c.task()?, &sha256).await?)
        })
        .takes("Confirmation")
        .gives("Task"),
    ]
}

fn tasks() -> Vec<Route> {
    vec![
        route(Method::GET, "/tasks", "List tasks", async |c| {
            json(c.engine.tasks(&c.caller, c.paging()?).await?)
        })
        .lists("[Task]"),
        route(Method::GET, "/tasks/{task_id}", "Read a task", async |c| {
            json(c.engine.task(&c.caller, c.task()?, None).await?)
        })
        .gives("Task"),
        route(Method::GET, "/tasks/{task_id}/events", "List a task's events", async |c| {
            json(c.engine.task_events(&c.caller, c.task()?, c.paging()?).await?)
        })
        .lists("[Event]"),
        route(Method::GET, "/events", "List events in commit order", async |c| {
            json(c.engine.events(&c.caller, c.paging()?).await?)
        })
        .lists("[Event]"),
        route(Method::GET, "/metrics", "Count the backlog and recoveries", async |c| {
            json(c.engine.task_metrics(&c.caller).await?)
        })
        .gives("Metrics"),
        route(Method::GET, "/openapi.json", "Read this document", async |_| {
            json(crate::openapi::document())
        })
        .gives("any"),
    ]
}

fn identity() -> Vec<Route> {
    vec![
        route(Method::GET, "/principals", "List principals", async |c| {
            json(c.engine.principals(&c.caller, c.paging()?).await?)
        })
        .lists("[Principal]"),
        route(Method::POST, "/principals", "Create a principal", async |c| {
            json(c.engine.put_principal(&c.caller, None, c.body()?).await?)
        })
        .takes("NewPrincipal")
        .creates("Principal"),
        route(
            Method::PUT,
            "/principals/{principal_id}",
            "Replace a principal's grants",
            async |c| {
                json(
                    c.engine
                        .put_principal(&c.caller, Some(c.id("principal_id")?), c.body()?)
                        .await?,
                )
            },
        )
        .takes("NewPrincipal")
        .gives("Principal"),
        route(Method::GET, TOKENS, "List a principal's tokens", async |c| {
            json(c.engine.tokens(&c.caller, c.id("principal_id")?, c.paging()?).await?)
        })
        .lists("[Token]"),
        route(Method::POST, TOKENS, "Issue a token, which is shown this once", issue_token)
            .takes("NewToken")
            .creates("Token"),
        route(Method::DELETE, format!("{TOKENS}/{{token_id}}"), "Revoke a token", async |c| {
            c.engine
                .revoke_token(&c.caller, c.id("principal_id")?, c.id("token_id")?)
                .await
                .map(nothing)
        }),
    ]
}

async fn issue_token(call: Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct NewToken {
        scope: Option<Vec<Grant>>,
    }
    #[derive(Serialize)]
    struct Issued {
        #[serde(flatten)]
        record: Token,
        token: String,
    }
    let (NewToken { scope }, owner) = (call.body()?, call.id("principal_id")?);
    let [high, low]: [u128; 2] = rand::random();
    let token = format!("refschema_{high:032x}{low:032x}");
    let record = call.engine.create_token(&call.caller, owner, scope, &token).await?;
    json(Issued { record, token })
}
