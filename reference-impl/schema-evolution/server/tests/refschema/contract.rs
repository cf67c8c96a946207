//! Holds every exchange in these tests to the OpenAPI document.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use jsonschema::Validator;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::world::{Reply, World};

/// With every object closed, so that a field which the document leaves out is noticed too.
static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut document = refschema::openapi::document();
    for shape in document["components"]["schemas"].as_object_mut().unwrap().values_mut() {
        if shape["type"] == "object" {
            shape["additionalProperties"] = false.into();
        }
    }
    document
});

pub fn check(method: &str, path: &str, request: &Value, reply: &Reply) {
    if !(200..300).contains(&reply.status) {
        return conform(&json!({"$ref": "#/components/schemas/Error"}), &reply.json);
    }
    let parts: Vec<_> = path.split('?').next().unwrap().split('/').collect();
    let fits = |template: &str| {
        let is_same = |(want, got): (&str, &&str)| match want {
            "{name}" => true,
            _ if want.starts_with('{') => got.parse::<i64>().is_ok(),
            _ => want == *got,
        };
        template.split('/').count() == parts.len() && template.split('/').zip(&parts).all(is_same)
    };
    let mut paths = DOCUMENT["paths"].as_object().unwrap().iter();
    let operation = &paths.find(|(template, _)| fits(template)).unwrap().1[method.to_lowercase()];
    let response = &operation["responses"][reply.status.to_string()];
    assert!(response.is_object(), "{method} {path} does not document {}", reply.status);
    for (part, body) in [(&operation["requestBody"], request), (response, &reply.json)] {
        if let Some(content) = part["content"].get("application/json") {
            conform(&content["schema"], body);
        }
    }
}

fn conform(schema: &Value, body: &Value) {
    static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> =
        LazyLock::new(Mutex::default);
    let compile = || {
        let whole = json!({"allOf": [schema], "components": DOCUMENT["components"]});
        Arc::new(jsonschema::validator_for(&whole).unwrap())
    };
    let validator = VALIDATORS.lock().entry(schema.to_string()).or_insert_with(compile).clone();
    if let Err(error) = validator.validate(body) {
        panic!("not the documented {schema} at {}: {error}", error.instance_path());
    }
}

#[tokio::test]
async fn no_route_answers_without_a_known_token() {
    let world = World::in_memory().await;
    let document = world.get("/openapi.json").await.is(200);
    let mut routes = vec![("GET".to_owned(), "/no/such/route".to_owned())];
    for (template, methods) in document["paths"].as_object().unwrap() {
        let parts = template.split('/').skip(3).map(|p| if p.starts_with('{') { "1" } else { p });
        let path: String = parts.flat_map(|part| ["/", part]).collect();
        routes
            .extend(methods.as_object().unwrap().keys().map(|m| (m.to_uppercase(), path.clone())));
    }
    assert!(routes.len() > 50);
    for token in ["", "not-a-known-token"] {
        for (method, path) in &routes {
            let reply = world.with_token(token).send(method, path, json!({})).await;
            assert_eq!(reply.status, 401, "{method} {path}");
            assert_eq!(reply.headers["www-authenticate"], "Bearer");
        }
    }
}

#[tokio::test]
async fn a_malformed_request_is_told_what_is_wrong() {
    let world = World::in_memory().await;
    let post = async |body: &[u8]| world.raw("POST", "/collections", &[], body.to_vec()).await;
    post(b"\xef\xbb\xbf{\r\n\"name\": \"marked\"\r\n}\r\n").await.is(201);
    post(b"{\"name\": \"caf\xe9\"}").await.refuses(400, "UTF-8");
    post(b"{\"name\": ").await.refuses(400, "line 1");
    post(b"{\"nmae\": \"x\"}").await.refuses(400, "unknown field `nmae`");
    post(b"{\"name\": \"a\\u0000\"}").await.refuses(400, "control characters");
    post(&vec![b' '; 17 << 20]).await.refuses(413, "over 16777216 bytes");
    world.get("/classes/one").await.refuses(400, "class_id must be a positive number");
    world.get("/nowhere").await.refuses(404, "openapi.json");
    world.send("PUT", "/classes", json!({})).await.refuses(405, "method");
}
