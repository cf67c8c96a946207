//! An engine behind its router, with a clock and workers that the test moves by hand.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use axum::body::Body;
use axum::http::{HeaderMap, Request};
use futures::FutureExt;
use refschema_engine::storage::{Memory, Storage};
use refschema_engine::{Advance, Budgets, Caller, Claim, Engine, Id, NewObject, Timestamp};
use refschema_postgres::Postgres;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::contract;
use crate::spy::Spy;

pub const ADMIN_TOKEN: &str = "first-administrator";
/// With nanoseconds, which no adapter keeps.
const START_NANOS: i64 = 1_800_000_000_123_456_789;
/// [`START_NANOS`], as it is shown.
pub const START: &str = "2027-01-15T08:00:00.123456Z";

pub fn database_url() -> String {
    std::env::var("REFSCHEMA_TEST_DATABASE")
        .expect("set REFSCHEMA_TEST_DATABASE to a postgres:// URL")
}

#[derive(Clone)]
pub struct World {
    pub engine: Engine,
    pub spy: Spy,
    /// Of PostgreSQL.
    pub namespace: Option<String>,
    nanos: Arc<AtomicI64>,
    router: axum::Router,
    token: String,
}

#[must_use]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn refuses(self, status: u16, because: &str) {
        let message = self.is(status)["message"].take();
        assert!(message.as_str().unwrap().contains(because), "{message} does not say {because:?}");
    }
}

/// Asserts that `actual` has each field of `expected`, at any depth, and arrays of equal length.
#[track_caller]
pub fn has(actual: &Value, expected: Value) {
    fn covers(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(all), Value::Object(some)) => {
                some.iter().all(|(key, want)| all.get(key).is_some_and(|got| covers(got, want)))
            }
            (Value::Array(got), Value::Array(want)) => {
                got.len() == want.len() && got.iter().zip(want).all(|(g, w)| covers(g, w))
            }
            _ => actual == expected,
        }
    }
    assert!(covers(actual, &expected), "expected {expected}\n     got {actual}");
}

/// One field of each item.
pub fn each(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn number(value: &Value) -> Id {
    value.as_i64().unwrap()
}

/// `null` stands for no schema.
pub fn policy(schema: &Value) -> Value {
    json!({"json_schema": schema, "validate_schema": !schema.is_null()})
}

pub fn requires(name: &str) -> Value {
    json!({"required": [name]})
}

impl World {
    pub async fn in_memory() -> Self {
        Self::new(Arc::new(Memory::default()), None).await
    }

    pub async fn on_postgres(test: impl AsyncFnOnce(Self)) {
        let storage = Postgres::scratch(&database_url()).await.unwrap();
        let world = Self::new(Arc::new(storage.clone()), Some(storage.namespace().into())).await;
        let outcome = AssertUnwindSafe(test(world)).catch_unwind().await;
        storage.destroy().await.unwrap();
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }

    async fn new(storage: Arc<dyn Storage>, namespace: Option<String>) -> Self {
        let engine = Engine::in_memory(Budgets::default()).unwrap();
        let (spy, nanos) = (Spy::new(storage), Arc::new(AtomicI64::new(START_NANOS)));
        let (router, token) = (axum::Router::new(), ADMIN_TOKEN.into());
        let world = Self { engine, spy, namespace, nanos, router, token }.with_budgets(|_| {});
        world.engine.bootstrap(ADMIN_TOKEN).await.unwrap();
        has(&world.post("/collections", json!({"name": "home"})).await.is(201), json!({"id": 1}));
        world
    }

    /// Another server on the same storage.
    pub fn with_budgets(&self, change: impl FnOnce(&mut Budgets)) -> Self {
        let (mut budgets, nanos) = (Budgets::default(), self.nanos.clone());
        change(&mut budgets);
        let now = move || Timestamp::from_nanosecond(nanos.load(Ordering::SeqCst).into()).unwrap();
        let engine = Engine::new(Arc::new(self.spy.clone()), budgets).unwrap();
        self.with_engine(engine.with_clock(Arc::new(now)))
    }

    pub fn with_engine(&self, engine: Engine) -> Self {
        Self { router: refschema::router(engine.clone(), Arc::default()), engine, ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// A new principal, with an unscoped token.
    pub async fn user(&self, name: &str, grants: Value) -> Self {
        let user = self.post("/principals", json!({"name": name, "grants": grants})).await.is(201);
        self.scoped(number(&user["id"]), Value::Null).await
    }

    pub async fn scoped(&self, principal: Id, scope: Value) -> Self {
        let path = format!("/principals/{principal}/tokens");
        let issued = self.post(&path, json!({"scope": scope})).await.is(201);
        self.with_token(issued["token"].as_str().unwrap())
    }

    pub fn wait_seconds(&self, seconds: i64) {
        self.nanos.fetch_add(seconds * 1_000_000_000, Ordering::SeqCst);
    }

    pub async fn raw(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Reply {
        let path = format!("/api/v1{path}");
        let mut request = Request::builder().method(method).uri(&path);
        if !self.token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        let request = headers.iter().fold(request, |r, (name, value)| r.header(*name, *value));
        let sent = serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body));
        let response = self.router.clone().oneshot(request.body(Body::from(body)).unwrap()).await;
        let (parts, body) = response.unwrap().into_parts();
        let text = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into());
        let (status, headers, text) = (parts.status.as_u16(), parts.headers, text.unwrap());
        let json = serde_json::from_str(&text).unwrap_or_default();
        let reply = Reply { status, headers, text, json };
        contract::check(method, &path, &sent.unwrap_or_default(), &reply);
        reply
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        self.raw(method, path, &[], body.to_string().into()).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.raw("GET", path, &[], Vec::new()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.raw("DELETE", path, &[], Vec::new()).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        self.send("PATCH", path, body).await
    }

    /// A new class in collection 1. Ids count up from 1 in every world.
    pub async fn class(&self, name: &str, schema: Value, objects: &[Value]) -> Id {
        let mut class = policy(&schema);
        (class["name"], class["collection_id"]) = (name.into(), 1.into());
        let id = number(&self.post("/classes", class).await.is(201)["id"]);
        let named = (1..).zip(objects).map(|(n, data)| NewObject::new(&format!("o{n}"), data));
        self.engine.create_objects(&Caller::system(), id, named.collect()).await.unwrap();
        id
    }

    pub async fn stage(&self, class: Id, schema: Value) -> i64 {
        let path = format!("/classes/{class}/schema/revisions");
        number(&self.post(&path, policy(&schema)).await.is(201)["revision"])
    }

    pub async fn request(&self, class: Id, revision: i64, kind: &str) -> Reply {
        self.post(&format!("/classes/{class}/schema/revisions/{revision}/{kind}"), json!({})).await
    }

    /// Queues an analysis, and returns its task.
    pub async fn queue(&self, class: Id, revision: i64) -> Id {
        number(&self.request(class, revision, "impact").await.is(202)["task_id"])
    }

    pub async fn work(&self, class: Id, task: Id) -> Value {
        self.get(&format!("/classes/{class}/schema/tasks/{task}")).await.is(200)
    }

    /// Stages `schema` and analyses it to the end.
    pub async fn analyse(&self, class: Id, schema: Value) -> Value {
        let task = self.queue(class, self.stage(class, schema).await).await;
        self.drain().await;
        self.work(class, task).await
    }

    pub async fn activate(&self, class: Id, revision: i64, request: Value) -> Reply {
        self.post(&format!("/classes/{class}/schema/revisions/{revision}/activate"), request).await
    }

    /// Stages `schema` and activates it with `allow_pending`.
    pub async fn force(&self, class: Id, schema: Value) -> Value {
        let active = self.state(class).await["active"]["revision"].take();
        self.activate(class, self.stage(class, schema).await, pending(number(&active)))
            .await
            .is(200)
    }

    pub async fn state(&self, class: Id) -> Value {
        self.get(&format!("/classes/{class}/schema")).await.is(200)
    }

    pub async fn standings(&self, class: Id) -> Value {
        self.get(&format!("/classes/{class}/schema/objects")).await.is(200)["items"].take()
    }

    pub async fn events(&self) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        loop {
            let after = events.last().map_or(0, |event| number(&event["id"]));
            match self.get(&format!("/events?limit=100&after={after}")).await.is(200) {
                Value::Array(page) if !page.is_empty() => events.extend(page),
                _ => return events,
            }
        }
    }

    pub async fn backup(&self) -> Value {
        let task = self.post("/backups", json!({})).await.is(202);
        self.get(&format!("/backups/{}/output", task["id"])).await.is(200)
    }

    pub async fn drain(&self) {
        self.engine.run_until_idle().await.unwrap();
    }

    pub async fn claim(&self) -> Claim {
        self.engine.claim().await.unwrap().unwrap()
    }

    pub async fn advance(&self, claim: &mut Claim) -> Advance {
        self.engine.advance(claim).await.unwrap()
    }
}

pub fn strict(expected: i64, proof: impl Into<Value>) -> Value {
    let proof: Value = proof.into();
    json!({"expected_active_revision": expected, "policy": "reject_incompatible", "impact_task_id": proof})
}

pub fn pending(expected: i64) -> Value {
    json!({"expected_active_revision": expected, "policy": "allow_pending"})
}
