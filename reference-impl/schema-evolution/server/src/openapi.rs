//! The OpenAPI document. The tests check every request and response that they see against it.

use serde_json::{Map, Value, json};

use crate::routes::{self, Route};

/// What `GET /api/v1/openapi.json` answers.
pub fn document() -> Value {
    let mut paths = json!({});
    for route in routes::all() {
        paths[format!("/api/v1{}", route.path)][route.method.as_str().to_lowercase()] =
            operation(&route);
    }
    let paragraphs = include_str!("shapes.txt").replace('\r', "");
    let schemas: Map<_, _> = (paragraphs.split("\n\n").filter(|text| !text.starts_with('#')))
        .filter_map(|text| text.split_once(' '))
        .map(|(name, fields)| (name.to_owned(), shape(fields.trim())))
        .collect();
    json!({
        "openapi": "3.1.0",
        "info": {"title": "refschema", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas,
        },
    })
}

fn operation(route: &Route) -> Value {
    let parameter = |name: &str, place: &str, kind: &str| json!({"name": name, "in": place, "required": place == "path", "schema": shape(kind)});
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(|name| parameter(name, "path", if name == "name" { "str" } else { "int" }))
        .collect();
    parameters.extend(fields(route.query).map(|(name, kind)| parameter(name, "query", kind)));
    if route.takes == Some("Import") {
        parameters.push(parameter("Idempotency-Key", "header", "str"));
    }
    let mut success = json!({"description": route.status.canonical_reason()});
    if let Some(kind) = route.gives {
        success["content"] = content(kind);
    }
    let mut operation = json!({
        "summary": route.summary,
        "parameters": parameters,
        "responses": {
            route.status.as_str(): success,
            "default": {"description": "A refusal or failure", "content": content("Error")},
        },
    });
    if let Some(kind) = route.takes {
        operation["requestBody"] = json!({"required": true, "content": content(kind)});
    }
    operation
}

fn content(kind: &str) -> Value {
    match kind {
        "html" => json!({"text/html": {"schema": shape("str")}}),
        _ => json!({"application/json": {"schema": shape(kind)}}),
    }
}

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_whitespace().filter_map(|field| field.split_once(':'))
}

/// The JSON Schema for a type in the notation of `shapes.txt`.
fn shape(kind: &str) -> Value {
    if kind.contains(':') {
        let property =
            |(name, kind): (&str, &str)| (name.trim_end_matches('?').into(), shape(kind));
        let properties: Map<_, _> = fields(kind).map(property).collect();
        let required: Vec<_> =
            fields(kind).map(|(name, _)| name).filter(|n| !n.ends_with('?')).collect();
        return json!({"type": "object", "properties": properties, "required": required});
    }
    if let Some(inner) = kind.strip_suffix('?') {
        return json!({"anyOf": [shape(inner), {"type": "null"}]});
    }
    if let Some(item) = kind.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return json!({"type": "array", "items": shape(item)});
    }
    match kind {
        "any" => json!({}),
        "bool" => json!({"type": "boolean"}),
        "int" => json!({"type": "integer", "format": "int64"}),
        "str" => json!({"type": "string"}),
        "time" => json!({"type": "string", "format": "date-time"}),
        _ if kind.contains('|') => {
            json!({"type": "string", "enum": kind.split('|').collect::<Vec<_>>()})
        }
        _ => json!({"$ref": format!("#/components/schemas/{kind}")}),
    }
}
