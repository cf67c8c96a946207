//! Revisions and their lifecycle.

use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    every_class_starts_at_an_active_revision_1,
    numbers_rise_within_one_class,
    an_equivalent_open_revision_is_reused,
    only_a_staged_revision_is_activated_or_abandoned,
    activation_only_moves_forward,
    a_schema_whose_cost_is_unbounded_is_refused,
    only_an_empty_class_has_its_policy_edited,
    history_outlives_the_class,
);

async fn every_class_starts_at_an_active_revision_1(w: World) {
    for (name, schema) in [("free", Value::Null), ("bound", requires("a"))] {
        let class = w.class(name, schema.clone(), &[]).await;
        let revisions = w.get(&format!("/classes/{class}/schema/revisions")).await.is(200);
        has(
            &revisions,
            json!([{"revision": 1, "status": "active", "created_at": START, "created_by": 1}]),
        );
        has(&revisions[0], policy(&schema));
        has(&w.get(&format!("/classes/by-name/{name}")).await.is(200), json!({"id": class}));
    }
}

async fn numbers_rise_within_one_class(w: World) {
    w.class("first", Value::Null, &[]).await;
    w.class("second", Value::Null, &[]).await;
    assert_eq!(w.stage(1, requires("a")).await, 2);
    w.delete("/classes/1/schema/revisions/2").await.is(200);
    has(&w.patch("/classes/1", json!({"name": "renamed"})).await.is(200), json!({"revision": 2}));
    assert_eq!(w.stage(1, requires("b")).await, 3);
    assert_eq!(w.stage(2, requires("a")).await, 2);
    let page = w.get("/classes/1/schema/revisions?after=1&limit=1").await.is(200);
    has(&page, json!([{"revision": 2, "status": "abandoned"}]));
}

async fn an_equivalent_open_revision_is_reused(w: World) {
    w.class("c", requires("a"), &[]).await;
    assert_eq!(w.stage(1, requires("a")).await, 1);
    assert_eq!(w.stage(1, json!({"type": "object", "minProperties": 1})).await, 2);
    assert_eq!(w.stage(1, json!({"minProperties": 1, "type": "object"})).await, 2);
    let advisory = json!({"json_schema": requires("a"), "validate_schema": false});
    has(&w.post("/classes/1/schema/revisions", advisory).await.is(201), json!({"revision": 3}));
    w.delete("/classes/1/schema/revisions/2").await.is(200);
    assert_eq!(w.stage(1, json!({"type": "object", "minProperties": 1})).await, 4);
}

async fn only_a_staged_revision_is_activated_or_abandoned(w: World) {
    w.class("c", Value::Null, &[]).await;
    w.stage(1, requires("a")).await;
    w.stage(1, requires("b")).await;
    w.wait_seconds(1);
    let active = w.activate(1, 2, strict(1, ())).await.is(200)["active"].take();
    has(&active, json!({"created_at": START, "activated_at": "2027-01-15T08:00:01.123456Z"}));
    has(&w.get("/classes/1").await.is(200), policy(&requires("a")));
    w.delete("/classes/1/schema/revisions/3").await.is(200);
    for (revision, status) in [(1, "retired"), (2, "active"), (3, "abandoned")] {
        w.activate(1, revision, pending(2)).await.refuses(409, status);
        has(
            &w.get(&format!("/classes/1/schema/revisions/{revision}")).await.is(200),
            json!({"status": status}),
        );
    }
    w.delete("/classes/1/schema/revisions/1").await.refuses(409, "retired");
    w.delete("/classes/1/schema/revisions/2").await.refuses(409, "active");
    w.request(1, 3, "impact").await.refuses(409, "abandoned");
    w.request(1, 1, "revalidate").await.refuses(409, "only the active one");
    w.activate(1, 4, pending(2)).await.refuses(404, "revision 4");
}

async fn activation_only_moves_forward(w: World) {
    w.class("c", requires("a"), &[]).await;
    w.stage(1, requires("b")).await;
    w.force(1, requires("c")).await;
    w.activate(1, 2, pending(3)).await.refuses(409, "stage its document again");
    has(&w.force(1, requires("b")).await, json!({"active": {"revision": 4}}));
    has(&w.force(1, requires("a")).await, json!({"active": {"revision": 5}}));
}

async fn a_schema_whose_cost_is_unbounded_is_refused(w: World) {
    w.class("c", Value::Null, &[]).await;
    let mut doubling = json!({"$ref": "#/$defs/d20", "$defs": {"d0": true}});
    for level in 1..=20 {
        let below = json!({"$ref": format!("#/$defs/d{}", level - 1)});
        doubling["$defs"][format!("d{level}")] = json!({"allOf": [below, below]});
    }
    for (schema, status, because) in [
        (json!({"$ref": "other.json"}), 400, "external"),
        (json!({"items": {"$ref": "#"}}), 400, "cyclic"),
        (json!({"$anchor": "a"}), 400, "$anchor"),
        (json!({"$dynamicRef": "#a"}), 400, "$dynamicRef"),
        (json!({"items": {"$id": "urn:inner"}}), 400, "$id"),
        (json!({"unevaluatedProperties": false}), 400, "unevaluatedProperties"),
        (json!({"type": "text"}), 400, "#/type"),
        (json!({"pattern": "("}), 400, "#/pattern"),
        (Value::Null, 400, "give a json_schema"),
        (json!({"description": "x".repeat(65_536)}), 413, "schema_bytes"),
        (json!({"enum": (0..4096).collect::<Vec<_>>()}), 413, "schema_nodes"),
        (doubling, 413, "schema_nodes"),
    ] {
        let enforced = json!({"json_schema": schema, "validate_schema": true});
        w.post("/classes/1/schema/revisions", enforced).await.refuses(status, because);
    }
    assert_eq!(w.stage(1, json!({"$ref": "#/$defs/a", "$defs": {"a": true}})).await, 2);
}

async fn only_an_empty_class_has_its_policy_edited(w: World) {
    w.class("c", Value::Null, &[]).await;
    w.patch("/classes/1", policy(&requires("a"))).await.is(200);
    has(&w.state(1).await, json!({"active": {"revision": 2, "json_schema": requires("a")}}));
    w.post("/classes/1/", json!({"name": "o", "data": {"a": 1}})).await.is(201);
    w.patch("/classes/1", policy(&requires("b"))).await.refuses(409, "stage the policy");
    w.patch("/classes/1", policy(&requires("a"))).await.is(200);
    has(&w.get("/classes/1/schema/revisions").await.is(200), json!([{}, {}]));
}

async fn history_outlives_the_class(w: World) {
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    w.force(1, requires("b")).await;
    w.delete("/classes/1").await.is(204);
    w.get("/classes/1/schema/revisions/1").await.is(404);
    let history = w.get("/classes/1/schema/history").await.is(200);
    let actions = ["created", "staged", "retired", "activated", "deleted", "deleted"];
    assert_eq!(each(&history, "action"), json!(actions));
    has(&history[3], json!({"recorded_at": START, "snapshot": {"json_schema": requires("b")}}));
}
