//! Collections, classes, objects and templates.

use axum::http::Method;

use super::{Route, route};
use crate::call::{json, nothing};

const CLASS: &str = "/classes/{class_id}";
const OBJECTS: &str = "/classes/{class_id}/";
const OBJECT: &str = "/classes/{class_id}/{object_id}";
const TEMPLATE: &str = "/export-templates/{template_id}";

pub(super) fn routes() -> Vec<Route> {
    [collections(), classes(), objects(), templates()].into_iter().flatten().collect()
}

fn collections() -> Vec<Route> {
    vec![
        route(Method::GET, "/collections", "List collections", async |c| {
            json(c.engine.collections(&c.caller, c.paging()?).await?)
        })
        .lists("[Collection]"),
        route(Method::POST, "/collections", "Create a collection", async |c| {
            json(c.engine.create_collection(&c.caller, c.body()?).await?)
        })
        .takes("NewCollection")
        .creates("Collection"),
        route(Method::DELETE, "/collections/{collection_id}", "Delete a collection", async |c| {
            c.engine.delete_collection(&c.caller, c.id("collection_id")?).await.map(nothing)
        }),
    ]
}

fn classes() -> Vec<Route> {
    vec![
        route(Method::GET, "/classes", "List classes", async |c| {
            json(c.engine.classes(&c.caller, c.paging()?).await?)
        })
        .lists("[Class]"),
        route(Method::POST, "/classes", "Create a class", async |c| {
            json(c.engine.create_class(&c.caller, c.body()?).await?)
        })
        .takes("NewClass")
        .creates("Class"),
        route(Method::GET, "/classes/by-name/{name}", "Find a class by name", async |c| {
            json(c.engine.class_by_name(&c.caller, c.segment("name")).await?)
        })
        .gives("Class"),
        route(Method::GET, CLASS, "Read a class", async |c| {
            json(c.engine.class(&c.caller, c.class()?).await?)
        })
        .gives("Class"),
        route(Method::PATCH, CLASS, "Change or move a class", async |c| {
            json(c.engine.update_class(&c.caller, c.class()?, c.body()?).await?)
        })
        .takes("ClassPatch")
        .gives("Class"),
        route(Method::DELETE, CLASS, "Delete a class", async |c| {
            c.engine.delete_class(&c.caller, c.class()?).await.map(nothing)
        }),
    ]
}

fn objects() -> Vec<Route> {
    vec![
        route(Method::GET, OBJECTS, "List objects", async |c| {
            json(c.engine.objects(&c.caller, c.class()?, c.paging()?).await?)
        })
        .lists("[Object]"),
        route(Method::POST, OBJECTS, "Create an object", async |c| {
            json(c.engine.create_object(&c.caller, c.class()?, c.body()?).await?)
        })
        .takes("NewObject")
        .creates("Object"),
        route(Method::GET, OBJECT, "Read an object", async |c| {
            json(c.engine.object(&c.caller, c.class()?, c.object()?).await?)
        })
        .gives("Object"),
        route(Method::PATCH, OBJECT, "Change or move an object", async |c| {
            json(c.engine.update_object(&c.caller, c.class()?, c.object()?, c.body()?).await?)
        })
        .takes("ObjectPatch")
        .gives("Object"),
        route(Method::DELETE, OBJECT, "Delete an object", async |c| {
            c.engine.delete_object(&c.caller, c.class()?, c.object()?).await.map(nothing)
        }),
        route(Method::PATCH, format!("{OBJECT}/data"), "Apply a JSON Patch", async |c| {
            json(c.engine.patch_data(&c.caller, c.class()?, c.object()?, &c.body()?).await?)
        })
        .takes("[PatchOperation]")
        .gives("Object"),
        route(Method::GET, format!("{OBJECT}/computed"), "Read the computed fields", async |c| {
            json(c.engine.computed(&c.caller, c.class()?, c.object()?).await?)
        })
        .gives("Computed"),
    ]
}

fn templates() -> Vec<Route> {
    vec![
        route(Method::GET, "/export-templates", "List report layouts", async |c| {
            json(c.engine.templates(&c.caller, c.paging()?).await?)
        })
        .lists("[Template]"),
        route(Method::POST, "/export-templates", "Store a report layout", async |c| {
            json(c.engine.create_template(&c.caller, c.body()?).await?)
        })
        .takes("NewTemplate")
        .creates("Template"),
        route(Method::GET, TEMPLATE, "Read a report layout", async |c| {
            json(c.engine.template(&c.caller, c.id("template_id")?).await?)
        })
        .gives("Template"),
        route(Method::PATCH, TEMPLATE, "Change a report layout", async |c| {
            json(c.engine.update_template(&c.caller, c.id("template_id")?, c.body()?).await?)
        })
        .takes("TemplatePatch")
        .gives("Template"),
        route(Method::DELETE, TEMPLATE, "Delete a report layout", async |c| {
            c.engine.delete_template(&c.caller, c.id("template_id")?).await.map(nothing)
        }),
    ]
}
