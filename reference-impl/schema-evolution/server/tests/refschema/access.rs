//! Who may do what.

use std::sync::Arc;

use refschema_engine::storage::Row;
use refschema_engine::{Authorizer, Caller, Permission, Resource};
use serde_json::{Value, json};

use crate::spy::rows_put;
use crate::world::*;

on_both_adapters!(
    each_schema_route_needs_its_permission,
    tasks_and_events_hide_schema_work_from_others,
    a_compliance_page_steps_over_hidden_objects,
    a_scope_only_narrows,
    a_class_that_moves_takes_the_permissions_of_its_new_collection,
    the_configured_authorizer_binds_administrators_too,
    tokens_are_stored_hashed_and_can_be_revoked,
);

fn may(permissions: &[&str]) -> Value {
    json!([{"collection_id": 1, "permissions": permissions}])
}

async fn each_schema_route_needs_its_permission(w: World) {
    w.class("c", Value::Null, &[json!({})]).await;
    assert_eq!(w.analyse(1, requires("a")).await["task_id"], 1);
    // Each caller may do all that the one before may.
    let callers = [
        w.user("nobody", json!([])).await,
        w.user("reader", may(&["ReadClass"])).await,
        w.user("editor", may(&["ReadClass", "UpdateClass"])).await,
        w.scoped(1, may(&["ReadClass", "UpdateClass"])).await,
        w.clone(),
    ];
    let (reader, editor, administrator) = (1, 2, 4);
    let link = json!({"object_url_template": "https://example.org/{object_id}"});
    for (least, method, path, body) in [
        (reader, "GET", "/revisions", Value::Null),
        (reader, "GET", "/revisions/1", Value::Null),
        (reader, "GET", "/objects", Value::Null),
        (editor, "POST", "/revisions", policy(&requires("b"))),
        (editor, "DELETE", "/revisions/3", Value::Null),
        (editor, "POST", "/revisions/2/activate", strict(1, 1)),
        (administrator, "GET", "", Value::Null),
        (administrator, "GET", "/history", Value::Null),
        (administrator, "POST", "/revisions/2/impact", Value::Null),
        (administrator, "POST", "/revisions/1/revalidate", Value::Null),
        (administrator, "GET", "/tasks/1", Value::Null),
        (administrator, "DELETE", "/tasks/2", Value::Null),
        (administrator, "POST", "/tasks/1/report", link),
        (administrator, "GET", "/tasks/1/report", Value::Null),
        (administrator, "POST", "/revisions/2/activate", pending(1)),
    ] {
        for (rank, caller) in callers.iter().enumerate() {
            let reply =
                caller.send(method, &format!("/classes/1/schema{path}"), body.clone()).await;
            assert_eq!(reply.status == 403, rank < least, "caller {rank}: {method} {path}");
            assert!(matches!(reply.status, 200..300 | 403 | 409), "{}", reply.text);
        }
    }
}

async fn tasks_and_events_hide_schema_work_from_others(w: World) {
    w.class("c", Value::Null, &[json!({})]).await;
    let editor = w.user("editor", may(&["ReadClass", "UpdateClass", "CreateObject"])).await;
    let proof = w.analyse(1, json!({})).await["task_id"].take();
    let queued = editor.activate(1, 2, strict(1, proof)).await.is(200)["task_id"].take();
    has(&w.get(&format!("/tasks/{queued}")).await.is(200), json!({"submitted_by": 2}));
    let object = json!({"name": "n", "class_key": {"name": "c"}, "data": {}});
    let own = editor.post("/imports", json!({"graph": {"objects": [object]}})).await.is(202);

    let scoped = w.scoped(1, may(&["ReadClass"])).await;
    for caller in [&editor, &scoped] {
        for path in
            [&format!("/tasks/{queued}"), &format!("/tasks/{queued}/events"), "/events", "/metrics"]
        {
            caller.get(path).await.is(403);
        }
        caller.post("/backups", json!({})).await.is(403);
        caller.post("/restores", json!({})).await.is(403);
    }
    assert_eq!(editor.get("/tasks?limit=1").await.is(200), json!([own]));
    assert_eq!(scoped.get("/tasks").await.is(200), json!([]));
}

async fn a_compliance_page_steps_over_hidden_objects(w: World) {
    w.class("c", Value::Null, &vec![json!({}); 4]).await;
    let grants = json!([
        {"class_id": 1, "permissions": ["ReadClass"]},
        {"object_id": 3, "permissions": ["ReadObject"]},
    ]);
    let user = w.user("user", grants).await;
    let first = user.get("/classes/1/schema/objects?limit=2").await.is(200);
    assert_eq!(first, json!({"items": [], "next_after": 2}));
    let second = user.get("/classes/1/schema/objects?limit=2&after=2").await.is(200);
    has(&second, json!({"items": [{"object_id": 3}], "next_after": null}));
    has(&user.get("/classes/1/").await.is(200), json!([{"id": 3}]));
    user.get("/classes/1/2").await.is(403);
    user.patch("/classes/1/3", json!({"name": "mine"})).await.refuses(403, "UpdateObject");
}

async fn a_scope_only_narrows(w: World) {
    w.class("first", Value::Null, &[]).await;
    w.class("second", Value::Null, &[]).await;
    let user = w.user("user", may(&["ReadClass"])).await;
    let scope = json!([{"class_id": 2, "permissions": ["ReadClass", "DeleteClass"]}]);
    let scoped = user.scoped(2, scope).await;
    has(&scoped.get("/classes").await.is(200), json!([{"id": 2}]));
    scoped.delete("/classes/2").await.is(403);
    scoped.post("/principals/2/tokens", json!({})).await.is(403);
    user.post("/principals/1/tokens", json!({})).await.is(403);
    user.send("PUT", "/principals/2", json!({"name": "user", "admin": true})).await.is(403);
    w.send("PUT", "/principals/2", json!({"name": "user"})).await.is(200);
    has(&w.get("/principals").await.is(200), json!([{"admin": true}, {"grants": []}]));
    scoped.get("/classes/2").await.is(403);
}

async fn a_class_that_moves_takes_the_permissions_of_its_new_collection(w: World) {
    w.post("/collections", json!({"name": "away"})).await.is(201);
    let editor = w.user("editor", may(&["UpdateClass", "ReadCollection"])).await;
    has(&editor.get("/collections").await.is(200), json!([{"id": 1}]));
    for round in 1..=8 {
        let class = w.class(&format!("c{round}"), Value::Null, &[]).await;
        let path = format!("/classes/{class}");
        let staging = format!("{path}/schema/revisions");
        editor.patch(&path, json!({"collection_id": 2})).await.is(403);
        let moved = w.patch(&path, json!({"collection_id": 2}));
        let (moved, _) = tokio::join!(moved, editor.post(&staging, policy(&requires("a"))));
        moved.is(200);
        // Whichever of the two won, nothing was staged after the move.
        has(w.events().await.last().unwrap(), json!({"entity_type": "class", "action": "updated"}));
        editor.post(&staging, policy(&requires("b"))).await.is(403);
    }
}

async fn the_configured_authorizer_binds_administrators_too(w: World) {
    struct NoReading;
    impl Authorizer for NoReading {
        fn allows(&self, _: &Caller, permission: Permission, _: Resource) -> bool {
            !matches!(permission, Permission::ReadClass)
        }
    }
    w.class("c", Value::Null, &[json!({})]).await;
    w.analyse(1, requires("a")).await;
    let link = json!({"object_url_template": "https://example.org/{object_id}"});
    w.post("/classes/1/schema/tasks/1/report", link).await.is(200);
    let bound = w.with_engine(w.engine.clone().with_authorizer(Arc::new(NoReading)));
    for path in [
        "/classes/1/schema",
        "/classes/1/schema/tasks/1",
        "/classes/1/schema/tasks/1/report",
        "/tasks/1",
        "/tasks/1/events",
    ] {
        bound.get(path).await.refuses(403, "ReadClass");
    }
    assert_eq!(bound.get("/tasks").await.is(200), json!([]));
    assert!(bound.events().await.iter().all(|event| event["class_id"].is_null()));
}

async fn tokens_are_stored_hashed_and_can_be_revoked(w: World) {
    let mut issued = Value::Null;
    let seen = w
        .spy
        .watch(async { issued = w.post("/principals/1/tokens", json!({})).await.is(201) })
        .await;
    let secret = issued["token"].as_str().unwrap();
    assert!(rows_put(&seen).any(|row| matches!(row, Row::Token(_))));
    assert!(!format!("{seen:?}").contains(secret));
    assert!(!w.get("/principals/1/tokens").await.text.contains(secret));
    w.with_token(secret).get("/classes").await.is(200);
    w.delete(&format!("/principals/1/tokens/{}", issued["id"])).await.is(204);
    w.with_token(secret).get("/classes").await.is(401);

    w.engine.bootstrap("a-replacement").await.unwrap();
    w.get("/classes").await.is(401);
    w.with_token("a-replacement").get("/classes").await.is(200);
}
