//! The HTML repair report. It needs no engine: any [`Work`] can be rendered.
//!
//! [`Subject::render`] makes the section for one analysis, and [`document`] puts a page around
//! one or more of them.

mod layout;
mod link;

use std::collections::HashMap;

use jiff::Timestamp;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

pub(crate) use self::layout::fill_slot;
pub use self::layout::{InProcess, Layout, Renderer};
pub use self::link::ObjectUrl;
use crate::error::refuse;
use crate::json::{Bounded, size_within};
use crate::schema::{Expected, Issue, Omission, Reason};
use crate::{Budgets, Error, ErrorKind, Finding, Id, Result, Work};

/// No scripts, forms or remote content. A server adds `sandbox`, which a page cannot give itself.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

/// An analysis to report on.
pub struct Subject<'a> {
    pub class_name: &'a str,
    pub work: &'a Work,
    pub generated_at: Timestamp,
    /// Without it, objects are not links.
    pub object_url: Option<&'a ObjectUrl>,
    /// What to call objects, in place of their ids.
    pub object_names: &'a HashMap<Id, String>,
}

#[derive(Serialize)]
struct ObjectView<'a> {
    object_id: Id,
    label: String,
    url: Option<String>,
    object_revision: i64,
    inspected_at: Timestamp,
    reason: &'a Reason,
    issues: Vec<IssueView<'a>>,
    truncated: bool,
}

#[derive(Serialize)]
struct IssueView<'a> {
    message: &'a str,
    place: &'a str,
    place_omitted: bool,
    schema_path: Option<&'a str>,
    alternative: bool,
    expected: Option<String>,
    actual: String,
}

impl<'a> From<&'a Issue> for IssueView<'a> {
    fn from(issue: &'a Issue) -> Self {
        Self {
            message: &issue.message,
            place: issue.place(),
            place_omitted: issue.omissions.contains(&Omission::Path),
            schema_path: issue.reason.schema_path.as_deref(),
            alternative: issue.alternative,
            expected: match &issue.expected {
                Expected::Available { value } => Some(value.to_string()),
                Expected::Omitted => None,
            },
            actual: issue.actual.to_string(),
        }
    }
}

impl Subject<'_> {
    /// The provenance, warnings and every finding, as an HTML fragment.
    pub fn render(&self, budgets: &Budgets) -> Result<String> {
        let (objects, _) = self.objects(budgets)?;
        let Some(impact) = &self.work.impact else {
            refuse!(Invalid, "only an impact analysis has a report");
        };
        let by_id: HashMap<Id, Value> =
            objects.iter().map(|view| (view.object_id, Value::from_serialize(view))).collect();
        let groups: Vec<Value> = (impact.failures.iter())
            .map(|group| {
                let members: Vec<_> = group.samples.iter().filter_map(|id| by_id.get(id)).collect();
                context! { reason => group.reason, objects => members }
            })
            .collect();
        let Work { task_id, target, status, progress, created_at, readiness, .. } = self.work;
        let Work { current_epoch, current_active_schema, .. } = self.work;
        let facts = context! {
            task_id, target, status, progress, created_at, readiness, groups, current_epoch,
            current_active_schema,
            baseline => impact.baseline,
            counts => impact.counts,
            class_name => self.class_name,
            generated_at => self.generated_at,
        };
        render_own(include_str!("section.html"), facts, budgets)
    }

    /// Each finding with its link, and how much of the assembly budget is left.
    fn objects(&self, budgets: &Budgets) -> Result<(Vec<ObjectView<'_>>, usize)> {
        let (mut views, mut bytes_left) = (Vec::new(), budgets.html_assembly_bytes);
        let findings = self.work.impact.iter().flat_map(|impact| &impact.findings);
        for Finding { object_id, reason, snapshot } in findings {
            let name = self.object_names.get(object_id);
            let view = ObjectView {
                object_id: *object_id,
                label: name.cloned().unwrap_or_else(|| format!("Object {object_id}")),
                url: self.object_url.map(|url| url.of(*object_id)),
                object_revision: snapshot.object_revision,
                inspected_at: snapshot.inspected_at,
                reason,
                issues: snapshot.diagnostics.issues.iter().map(IssueView::from).collect(),
                truncated: snapshot.diagnostics.truncated,
            };
            bytes_left -=
                size_within(&view, bytes_left).ok_or_else(|| too_much_to_assemble(budgets))?;
            views.push(view);
        }
        Ok((views, bytes_left))
    }
}

/// A complete page with its styles and content security policy. `body` is HTML, `title` is text.
pub fn document(title: &str, body: &str, budgets: &Budgets) -> Result<String> {
    let body = Value::from_safe_string(body.to_owned());
    let policy = Value::from_safe_string(CONTENT_SECURITY_POLICY.to_owned());
    let page =
        render_own(include_str!("document.html"), context! { title, body, policy }, budgets)?;
    // HTML has no NUL, and neither has a PostgreSQL text.
    Ok(page.replace('\0', " "))
}

fn render_own(source: &'static str, context: Value, budgets: &Budgets) -> Result<String> {
    let mut environment = environment();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_template("report", source).map_err(unusable)?;
    render(&environment, "report", context, budgets.html_bytes)
}

fn environment<'source>() -> Environment<'source> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_debug(false);
    environment
}

fn render(
    environment: &Environment<'_>,
    name: &str,
    context: Value,
    limit: usize,
) -> Result<String> {
    let mut output = Bounded { inner: Vec::new(), bytes_left: limit };
    let template = environment.get_template(name).map_err(unusable)?;
    match template.render_captured_to(context, &mut output) {
        Ok(_) => Ok(String::from_utf8_lossy(&output.inner).into_owned()),
        Err(error) if error.kind() == minijinja::ErrorKind::WriteFailure => {
            refuse!(OverBudget, "the report is over the budget html_bytes of {limit}")
        }
        Err(error) => Err(unusable(error)),
    }
}

fn unusable(error: minijinja::Error) -> Error {
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    ErrorKind::Invalid.because(format!("the layout cannot be used: {cause}"))
}

fn too_much_to_assemble(budgets: &Budgets) -> Error {
    let limit = budgets.html_assembly_bytes;
    ErrorKind::OverBudget
        .because(format!("the report is over the budget html_assembly_bytes of {limit}"))
}
