//! The HTML repair report.

use serde_json::{Value, json};

use crate::world::*;

on_both_adapters!(
    a_report_lists_every_finding_and_is_kept_as_generated,
    markup_in_names_schemas_and_links_stays_text,
    links_must_be_absolute_http_without_credentials,
    an_unfinished_or_outdated_analysis_is_labelled,
    a_layout_wraps_the_findings,
    a_failed_generation_keeps_the_previous_report,
    a_report_goes_with_its_class_or_collection,
);

const REPORT: &str = "/classes/1/schema/tasks/1/report";

fn request(template_id: impl Into<Value>) -> Value {
    let template_id: Value = template_id.into();
    json!({"object_url_template": "https://example.org/app#/objects/{object_id}", "template_id": template_id})
}

async fn analysed(w: &World, objects: usize) {
    w.class("Server", Value::Null, &vec![json!({"note": "SECRET"}); objects]).await;
    w.analyse(1, requires("hostname")).await;
}

async fn generate(w: &World, request: Value) -> String {
    let reply = w.post(REPORT, request).await;
    assert_eq!(reply.status, 200, "{}", reply.text);
    reply.text.replace("&#x2f;", "/")
}

async fn store(w: &World, name: &str, template: &str) -> Reply {
    let new = json!({"collection_id": 1, "name": name, "content_type": "text/html", "template": template});
    w.post("/export-templates", new).await
}

async fn a_report_lists_every_finding_and_is_kept_as_generated(w: World) {
    analysed(&w, 70).await;
    w.get(REPORT).await.refuses(404, "no report yet");
    w.wait_seconds(1);
    let events = w.events().await;
    let html = generate(&w, request(())).await;
    assert_eq!(w.events().await, events);
    assert!(
        (1..=70).all(|id| html.contains(&format!("\"https://example.org/app#/objects/{id}\"")))
    );
    for fact in
        ["Server", "Incompatible", "70 of 70", START, "08:00:01.123456Z", "Content-Security-Policy"]
    {
        assert!(html.contains(fact), "{fact}");
    }
    assert!(!html.contains("SECRET"));

    w.patch("/classes/1/1", json!({"data": {"hostname": "h"}})).await.is(200);
    for (query, disposition) in [("", "inline"), ("?download=true", "attachment")] {
        let Reply { headers, text, .. } = w.get(&format!("{REPORT}{query}")).await;
        assert_eq!(text.replace("&#x2f;", "/"), html);
        assert_eq!(headers["content-type"], "text/html; charset=utf-8");
        assert_eq!(
            headers["content-disposition"],
            format!("{disposition}; filename=\"schema-impact-1.html\"")
        );
        assert_eq!(headers["cache-control"], "private, no-store");
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert!(
            headers["content-security-policy"]
                .as_bytes()
                .starts_with(b"sandbox; default-src 'none'")
        );
    }
    generate(&w, request(())).await;
    assert!(w.get(REPORT).await.text.contains("Objects have changed"));

    let revalidation = w.request(1, 1, "revalidate").await.is(202)["task_id"].take();
    w.post(&format!("/classes/1/schema/tasks/{revalidation}/report"), request(())).await.is(404);
}

async fn markup_in_names_schemas_and_links_stays_text(w: World) {
    const MARKUP: &str = "\"'></title><mark x={{7*7}}>";
    w.class(MARKUP, Value::Null, &[json!({}), json!({MARKUP: 1})]).await;
    w.analyse(1, json!({"required": [MARKUP], "properties": {MARKUP: {"const": MARKUP}}})).await;
    store(&w, "layout", "{{ class_name }}{{ objects[0].url }}{{ report_content }}").await.is(201);
    let url = format!("https://example.org/{{object_id}}#{MARKUP}");
    let html = generate(&w, json!({"object_url_template": url, "template_id": 1})).await;
    assert!(!html.contains("<mark") && !html.contains("\"'>") && !html.contains("x=49"));
    assert!(html.matches("&lt;mark x={{7*7}}&gt;").count() >= 8);
}

async fn links_must_be_absolute_http_without_credentials(w: World) {
    analysed(&w, 1).await;
    for (url, because) in [
        ("https://example.org/objects", "exactly one"),
        ("https://example.org/{object_id}/{object_id}", "exactly one"),
        ("/objects/{object_id}", "absolute"),
        ("javascript:show({object_id})", "http or https"),
        ("https://host{object_id}.example.org/", "after the host"),
        ("https://user:word@example.org/{object_id}", "credentials"),
    ] {
        w.post(REPORT, json!({"object_url_template": url})).await.refuses(400, because);
    }
}

async fn an_unfinished_or_outdated_analysis_is_labelled(w: World) {
    let w = w.with_budgets(|budgets| (budgets.batch_rows, budgets.object_nodes) = (2, 50));
    w.class("c", Value::Null, &[json!(vec![0; 40]), json!(vec![0; 60]), json!([])]).await;
    w.queue(1, w.stage(1, json!({"items": {"type": "null"}})).await).await;
    let _ = w.advance(&mut w.claim().await).await;
    let html = generate(&w, request(())).await;
    for label in ["Inconclusive", "Partial", "could not be inspected: 1", "further issues"] {
        assert!(html.contains(label), "{label}");
    }
}

async fn a_layout_wraps_the_findings(w: World) {
    analysed(&w, 2).await;
    store(&w, "base", "<main>{% block body %}{% endblock %}</main>").await.is(201);
    store(&w, "macros", "{% macro bold(text) %}<b>{{ text }}</b>{% endmacro %}").await.is(201);
    store(&w, "head", "{{ retained_findings }} of {{ analysis.examined }}, {{ generated_at }}")
        .await
        .is(201);
    let layout = r#"{% extends "base" %}{% block body %}{% import "macros" as m %}
        {{- m.bold(class_name) }}{% include "head" %}{{ report_content }}{% endblock %}"#;
    store(&w, "layout", layout).await.is(201);
    let html = generate(&w, request(4)).await;
    assert!(
        html.contains(&format!("<main><b>Server</b>2 of 2, {START}")) && html.contains("objects/2")
    );

    store(&w, "head", "").await.refuses(409, "already has a template");
    store(&w, "broken", "{% if %}").await.refuses(400, "syntax error");
    w.patch("/export-templates/3", json!({"template": "changed"})).await.is(200);
    has(&w.get("/export-templates/3").await.is(200), json!({"template": "changed"}));
    assert!(generate(&w, request(4)).await.contains("</b>changed"));
    w.delete("/export-templates/3").await.is(204);
    w.post(REPORT, request(4)).await.refuses(400, "head");
    let user = w.user("user", json!([])).await;
    assert_eq!(user.get("/export-templates").await.is(200), json!([]));
    user.get("/export-templates/1").await.is(403);
}

async fn a_failed_generation_keeps_the_previous_report(w: World) {
    analysed(&w, 20).await;
    generate(&w, request(())).await;
    let kept = w.get(REPORT).await.text;
    w.wait_seconds(1);
    for (name, layout, because) in [
        ("none", "no slot", "not 0 times"),
        ("twice", "{{ report_content }}{{ report_content }}", "not 2 times"),
        ("cut", "{{ report_content[:9] }}", "not 0 times"),
        ("unknown", "{{ missing }}{{ report_content }}", "undefined"),
        (
            "long",
            "{% for n in range(999) %}{% for m in range(999) %}{% endfor %}{% endfor %}",
            "fuel",
        ),
        ("deep", "{% include \"deep\" %}", "recursion"),
    ] {
        let id = store(&w, name, layout).await.is(201)["id"].take();
        w.post(REPORT, request(id)).await.refuses(400, because);
    }
    w.post(REPORT, request(99)).await.is(404);
    let short = w.with_budgets(|budgets| budgets.html_bytes = kept.len() - 1);
    short.post(REPORT, request(())).await.refuses(413, "html_bytes");
    let cramped = w.with_budgets(|budgets| budgets.html_assembly_bytes = 4096);
    cramped.post(REPORT, request(())).await.refuses(413, "html_assembly_bytes");
    assert_eq!(w.get(REPORT).await.text, kept);
}

async fn a_report_goes_with_its_class_or_collection(w: World) {
    use refschema_engine::storage::{Mode, Query, Storage, TOP, Table};
    for (id, owner) in [(1, "/classes/1"), (2, "/collections/1")] {
        w.class("c", Value::Null, &[json!({})]).await;
        w.analyse(id, requires("a")).await;
        w.post(&format!("/classes/{id}/schema/tasks/{id}/report"), request(())).await.is(200);
        let stored = async || {
            let (mut tx, mut rows) = (w.spy.begin(Mode::Read, "test").await.unwrap(), 0);
            for (table, parent) in [(Table::Output, TOP), (Table::StoredFinding, id)] {
                rows +=
                    tx.read(Query::Page { table, parent, after: 0, limit: 9 }).await.unwrap().len();
            }
            rows
        };
        assert_eq!(stored().await, 2);
        w.delete(owner).await.is(204);
        assert_eq!(stored().await, 0);
    }
}
