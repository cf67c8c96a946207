//! PostgreSQL as other clients and the network see it.

use std::sync::Arc;

use parking_lot::Mutex;
use refschema_engine::Advance;
use refschema_postgres::Postgres;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_postgres::{Client, NoTls};

use crate::world::*;

on_postgres!(
    triggers_refuse_direct_tampering,
    a_direct_write_outdates_evidence_and_proofs,
    a_report_is_read_from_one_snapshot,
    statements_and_bytes_do_not_grow_with_objects_or_findings,
    times_do_not_depend_on_the_connection_s_zone,
    migrations_run_once_and_refuse_a_newer_database,
    a_dropped_connection_is_replaced,
);

pub async fn client(namespace: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(&database_url(), NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&format!("SET search_path = {namespace}")).await.unwrap();
    client
}

fn namespace(w: &World) -> &str {
    w.namespace.as_ref().unwrap()
}

/// The same tables, through connections with other settings.
async fn reconnected(w: &World, change: impl FnOnce(&mut url::Url)) -> World {
    let mut url = database_url().parse().unwrap();
    change(&mut url);
    let storage = Postgres::connect(url.as_str(), namespace(w)).await.unwrap();
    w.with_engine(w.engine.clone().with_storage(Arc::new(storage)))
}

async fn triggers_refuse_direct_tampering(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    w.analyse(1, requires("b")).await;
    let (before, sql) = (w.backup().await, client(namespace(&w)).await);
    for (statement, because) in [
        ("UPDATE class_schema_revisions SET json_schema = '{}'", "cannot change"),
        (
            "UPDATE class_schema_revisions SET status = 'retired' WHERE revision = 1",
            "shows its active",
        ),
        (
            "UPDATE class_schema_revisions SET status = 'staged' WHERE revision = 1",
            "goes from staged",
        ),
        ("DELETE FROM class_schema_revisions WHERE revision = 2", "as long as their class"),
        ("UPDATE classes SET validate_schema = false", "shows its active"),
        ("UPDATE classes SET object_epoch = 0", "cannot fall"),
        ("UPDATE objects SET id = 9", "moves by being deleted"),
        ("UPDATE objects SET data = 'not JSON'", "json"),
        ("UPDATE object_schema_evidence SET schema_revision = 2", "active schema"),
        ("UPDATE tasks SET checkpoint = '{}'", "finished task"),
        ("UPDATE impact_findings SET body = '{}'", "cannot change"),
        ("DELETE FROM class_schema_history", "history is kept"),
        ("UPDATE events SET actor_id = 9", "events are kept"),
        ("TRUNCATE objects CASCADE", "bypass"),
    ] {
        let error = sql.batch_execute(statement).await.expect_err(statement);
        assert!(error.as_db_error().unwrap().message().contains(because), "{statement}: {error:?}");
    }
    assert_eq!(w.backup().await, before);
}

async fn a_direct_write_outdates_evidence_and_proofs(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    let proof = w.analyse(1, json!({"minProperties": 1})).await["task_id"].take();
    client(namespace(&w)).await.batch_execute("UPDATE objects SET data = '{}'").await.unwrap();
    has(&w.standings(1).await, json!([{"object_revision": 2, "status": "pending"}]));
    w.activate(1, 2, strict(1, proof)).await.refuses(409, "objects have changed");
}

/// In memory, transactions take turns, so no batch can commit during a read.
async fn a_report_is_read_from_one_snapshot(w: World) {
    w.class("c", Value::Null, &vec![json!({}); 100]).await;
    let task = w.queue(1, w.stage(1, requires("a")).await).await;
    let (mut claim, worker) = (w.claim().await, w.clone());
    assert_eq!(w.advance(&mut claim).await, Advance::More);
    w.spy.before_findings(Box::pin(async move {
        assert_eq!(worker.advance(&mut claim).await, Advance::Complete);
    }));
    has(&w.work(1, task).await, json!({"invalid": 64, "impact": {"failures": [{"objects": 64}]}}));
    has(&w.work(1, task).await, json!({"invalid": 100}));
}

#[derive(Debug, Default, Clone, Copy)]
struct Traffic {
    statements: usize,
    bytes: usize,
}

/// Passes one connection on to the server, and counts what the client sends.
async fn relay(
    client: TcpStream,
    server: TcpStream,
    traffic: Arc<Mutex<Traffic>>,
) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.into_split(), server.into_split());
    tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
    // Only the first message has no tag.
    let mut message = Vec::new();
    loop {
        let (is_statement, length) =
            (matches!(message[..], [b'E' | b'Q']), from_client.read_u32().await?);
        message.extend(length.to_be_bytes());
        (&mut from_client).take(u64::from(length) - 4).read_to_end(&mut message).await?;
        traffic.lock().statements += usize::from(is_statement);
        traffic.lock().bytes += message.len();
        to_server.write_all(&message).await?;
        message = vec![from_client.read_u8().await?];
    }
}

async fn statements_and_bytes_do_not_grow_with_objects_or_findings(direct: World) {
    let (listener, traffic) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Traffic>>::default());
    let (counted, port) = (traffic.clone(), listener.local_addr().unwrap().port());
    let server = database_url().parse::<url::Url>().unwrap().socket_addrs(|| Some(5432)).unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(
                client,
                TcpStream::connect(&*server).await.unwrap(),
                counted.clone(),
            ));
        }
    });
    let w = reconnected(&direct, |url| url.set_port(Some(port)).unwrap()).await;
    let take = || std::mem::take(&mut *traffic.lock());

    let mut costs = Vec::new();
    // The first round prepares the statements.
    for batches in [2, 4, 32] {
        let objects = vec![json!({}); batches * 64];
        let class = direct.class(&format!("c{batches}"), Value::Null, &objects).await;
        direct.queue(class, direct.stage(class, requires("a")).await).await;
        let mut claim = direct.claim().await;
        for _ in 2..batches {
            assert_eq!(w.advance(&mut claim).await, Advance::More);
        }
        take();
        assert_eq!(w.advance(&mut claim).await, Advance::More);
        let batch = take();
        assert_eq!(direct.advance(&mut claim).await, Advance::Complete);
        let proof = direct.analyse(class, json!({})).await["task_id"].take();
        w.activate(class, 3, strict(1, proof)).await.is(200);
        costs.push([batch, take()]);
        direct.drain().await;
    }
    println!("a batch and an activation send {costs:?}");
    for (few, many) in costs[1].iter().zip(costs[2]) {
        assert!(few.statements > 0 && many.statements == few.statements, "{costs:?}");
        assert!(many.bytes < few.bytes + few.bytes / 50, "{costs:?}");
    }
}

async fn times_do_not_depend_on_the_connection_s_zone(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    let zoned =
        reconnected(&w, |url| url.set_query(Some("options=-cTimeZone%3DAsia/Kathmandu"))).await;
    let staged = zoned.post("/restores", w.backup().await).await.is(201);
    let confirm = format!("/restores/{}/confirm", staged["id"]);
    zoned.post(&confirm, json!({"sha256": staged["sha256"]})).await.is(200);
    has(&w.standings(1).await, json!([{"evidence": {"validated_at": START}}]));
    has(&zoned.state(1).await, json!({"active": {"created_at": START}}));
}

async fn migrations_run_once_and_refuse_a_newer_database(w: World) {
    let (url, fresh) = (database_url(), format!("{}_b", namespace(&w)));
    let racing = futures::future::join_all((0..4).map(|_| Postgres::connect(&url, &fresh))).await;
    let storages: Vec<_> = racing.into_iter().map(Result::unwrap).collect();
    client(&fresh).await.batch_execute("INSERT INTO migrations VALUES (99)").await.unwrap();
    let refusal = Postgres::connect(&url, &fresh).await.err().unwrap();
    assert!(refusal.message.contains("version 99"));
    storages[0].destroy().await.unwrap();

    // A table in the way stops the migration near its end.
    let sql = client(&fresh).await;
    sql.batch_execute(&format!("CREATE SCHEMA {fresh}; CREATE TABLE events ()")).await.unwrap();
    assert!(Postgres::connect(&url, &fresh).await.is_err());
    let tables = sql.query("SELECT FROM pg_tables WHERE schemaname = $1", &[&fresh]).await.unwrap();
    assert_eq!(tables.len(), 1);
    storages[0].destroy().await.unwrap();
    assert!(Postgres::connect(&url, "a\"; b").await.err().unwrap().message.contains("lower-case"));
}

async fn a_dropped_connection_is_replaced(direct: World) {
    let name = namespace(&direct);
    let w =
        reconnected(&direct, |url| url.set_query(Some(&format!("application_name={name}")))).await;
    w.get("/classes").await.is(200);
    let end =
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = $1";
    assert_eq!(client(name).await.query(end, &[&name]).await.unwrap().len(), 1);
    assert!(matches!(w.get("/classes").await.status, 200 | 503));
    w.get("/classes").await.is(200);
}
