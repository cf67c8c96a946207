//! The `refschema` binary, over loopback.

#![cfg(unix)]

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::native::client;
use crate::world::*;

on_postgres!(
    a_server_killed_mid_analysis_resumes_with_exact_counts,
    a_shutdown_fails_the_scan_in_hand
);

fn serve(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refschema"));
    command.args(["serve", "--json", "--listen", "127.0.0.1:0"]).args(arguments);
    command.env_clear().env("REFSCHEMA_ADMIN_TOKEN", ADMIN_TOKEN).kill_on_drop(true);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

struct Server {
    child: Child,
    url: String,
}

impl Server {
    async fn start(arguments: &[&str]) -> Self {
        let mut child = serve(arguments).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await;
        let started: Value = serde_json::from_str(&line.unwrap().unwrap()).unwrap();
        Self { child, url: started["url"].as_str().unwrap_or_else(|| panic!("{started}")).into() }
    }

    async fn beside(w: &World, more: &[&str]) -> Self {
        let (url, namespace) = (database_url(), w.namespace.as_ref().unwrap());
        Self::start(
            &[&["--database", &url, "--namespace", namespace, "--workers=1"], more].concat(),
        )
        .await
    }

    async fn post(&self, path: &str, body: Value) -> (u16, String) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.post(format!("{}/api/v1{path}", self.url)).bearer_auth(ADMIN_TOKEN);
        let response = request.json(&body).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    fn terminate(&self) {
        let id = Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap();
        kill_process(id, Signal::TERM).unwrap();
    }
}

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..2400 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("{what} never happened");
}

#[tokio::test]
async fn a_server_in_memory_says_so_and_stops_cleanly() {
    let server = Server::start(&["--example"]).await;
    let (status, _) = server.post("/classes/1/", json!({"name": "n", "data": {}})).await;
    assert_eq!(status, 400);
    server.terminate();
    let output = server.child.wait_with_output().await.unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("keeps nothing"));
}

#[tokio::test]
async fn a_bad_set_up_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable = format!("postgres://user:SECRET@{closed}/none");
    let mut without_token = serve(&[]);
    without_token.env_clear();
    for (mut command, because) in [
        (without_token, "export REFSCHEMA_ADMIN_TOKEN"),
        (serve(&["--batch-rows", "101"]), "between 1 and 100"),
        (serve(&["--database", "mysql://user:SECRET@127.0.0.1/none"]), "postgres://USER"),
        (serve(&["--database", &unreachable]), "cannot use the --database"),
    ] {
        let output = command.output().await.unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains(because) && !message.contains("SECRET"), "{message}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_layout_that_eats_memory_takes_only_itself_down() {
    let server = Server::start(&["--example"]).await;
    server.post("/classes/1/schema/revisions/1/impact", json!({})).await;
    let doubling = "{% set s = namespace(text='x' * 9999) %}{% for n in range(40) %}\
        {% set s.text = s.text ~ s.text %}{% endfor %}";
    for (id, layout, status, text) in
        [(1, doubling, 400, "out of memory"), (2, "Hello {{ report_content }}", 200, "Hello")]
    {
        let template = json!({"collection_id": 1, "name": format!("t{id}"), "content_type": "text/html", "template": layout});
        assert_eq!(server.post("/export-templates", template).await.0, 201);
        let request =
            json!({"object_url_template": "https://example.org/{object_id}", "template_id": id});
        let reply = server.post("/classes/1/schema/tasks/2/report", request).await;
        assert!(reply.0 == status && reply.1.contains(text), "{reply:?}");
    }
}

/// Starts a server on an analysis of 2,000 objects, every other one failing, and stops its worker
/// inside the commit of the eleventh batch by holding a row that the batch needs.
async fn held_mid_analysis(w: &World, more: &[&str]) -> (Server, tokio_postgres::Client) {
    let objects: Vec<_> =
        (1..=2000).map(|n| if n % 2 == 0 { json!({}) } else { json!({"a": n}) }).collect();
    w.class("c", Value::Null, &objects).await;
    assert_eq!(w.queue(1, w.stage(1, requires("a")).await).await, 1);
    let holder = client(w.namespace.as_ref().unwrap()).await;
    holder.batch_execute("BEGIN; INSERT INTO impact_findings VALUES (1, 650, '')").await.unwrap();
    let server = Server::beside(w, more).await;
    let blocked =
        "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
    eventually("the worker's wait", async || !holder.query(blocked, &[]).await.unwrap().is_empty())
        .await;
    has(&w.work(1, 1).await, json!({"status": "running", "examined": 640}));
    (server, holder)
}

async fn a_server_killed_mid_analysis_resumes_with_exact_counts(w: World) {
    let (mut first, holder) = held_mid_analysis(&w, &["--lease-seconds=3"]).await;
    first.child.kill().await.unwrap();
    holder.batch_execute("ROLLBACK").await.unwrap();

    let _second = Server::beside(&w, &[]).await;
    let task = async || w.get("/tasks/1").await.is(200);
    eventually("completion", async || task().await["status"] == "complete").await;
    assert!(number(&task().await["claims"]) >= 2);
    let counts = json!({"newly_invalid": 1000, "newly_required_valid": 1000});
    let groups = json!([{"samples": Vec::from_iter((2..=2000).step_by(2))}]);
    has(
        &w.work(1, 1).await,
        json!({"examined": 2000, "impact": {"counts": counts, "failures": groups}}),
    );
    let events = w.events().await;
    assert_eq!(
        events.iter().filter(|event| event["entity_type"] == "object_validation").count(),
        1000
    );
}

async fn a_shutdown_fails_the_scan_in_hand(w: World) {
    let (mut server, holder) = held_mid_analysis(&w, &[]).await;
    server.terminate();
    let address = server.url.trim_start_matches("http://");
    eventually("closing", async || tokio::net::TcpStream::connect(address).await.is_err()).await;
    holder.batch_execute("ROLLBACK").await.unwrap();
    assert!(server.child.wait().await.unwrap().success());
    has(&w.work(1, 1).await, json!({"status": "failed", "examined": 704, "invalid": 352}));
}

/// Runs each `$` line of the manual's `console` blocks, and expects the lines below it.
#[tokio::test]
#[ignore = "needs bash, curl, jq and the repository's docs"]
async fn the_walkthrough_prints_what_the_manual_says() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/schema-evolution.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let blocks = |kind| manual.split(kind).skip(1).map(|rest| rest.split("```").next().unwrap());
    let (server, folder) = (Server::start(&["--example"]).await, tempfile::tempdir().unwrap());
    let helper = blocks("```sh").find(|block| block.contains("api()")).unwrap();
    let helper = helper.replace("http://127.0.0.1:8080", &server.url);
    let steps: Vec<_> =
        blocks("```console").flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 8);
    for step in steps {
        let step = step.replace("\\\n", "");
        let (command, expected) = step.split_once('\n').unwrap_or((&step, ""));
        let mut shell = Command::new("bash");
        shell.arg("-c").arg(format!("{helper}\n{command}")).current_dir(&folder);
        shell.env("REFSCHEMA_ADMIN_TOKEN", ADMIN_TOKEN).env("no_proxy", "127.0.0.1");
        let printed = String::from_utf8(shell.output().await.unwrap().stdout).unwrap();
        assert_eq!(printed.trim(), expected.trim(), "{command}");
        // A reader is slower than the workers.
        let mut idle = Command::new("bash");
        idle.arg("-c").arg(format!("{helper}\napi GET /metrics | jq -e '.waiting + .leased == 0'"));
        idle.env("REFSCHEMA_ADMIN_TOKEN", ADMIN_TOKEN).env("no_proxy", "127.0.0.1");
        eventually("the scans' end", async || idle.output().await.unwrap().status.success()).await;
    }
}
