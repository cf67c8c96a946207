//! Stored layouts, which put their own markup around the findings.

use std::collections::BTreeMap;

use async_trait::async_trait;
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Subject, environment, render, too_much_to_assemble, unusable};
use crate::error::refuse;
use crate::json::size_within;
use crate::{Budgets, Result, Template, WorkStatus};

/// Stands in for the findings while a layout runs, so that it cannot filter or cut them. Escaped
/// text cannot imitate it.
const SLOT: &str = "<refschema-report-content/>";

/// All that is needed to run a layout, in a form that can be sent to another process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    name: String,
    templates: BTreeMap<String, String>,
    context: serde_json::Value,
    fuel: u64,
    recursion: usize,
    output_bytes: usize,
}

/// Somewhere to run layouts.
#[async_trait]
pub trait Renderer: Send + Sync {
    /// The result of [`Layout::run`].
    async fn render(&self, layout: Layout) -> Result<String>;
}

/// Runs layouts on the calling thread. Their steps, depth and output are bounded, but not their
/// memory, so use it only for layouts that you trust.
pub struct InProcess;

#[async_trait]
impl Renderer for InProcess {
    async fn render(&self, layout: Layout) -> Result<String> {
        layout.run()
    }
}

impl Layout {
    pub(crate) fn new(
        name: String,
        templates: BTreeMap<String, String>,
        subject: &Subject<'_>,
        budgets: &Budgets,
    ) -> Result<Self> {
        let (work, (objects, bytes_left)) = (subject.work, subject.objects(budgets)?);
        size_within(work, bytes_left).ok_or_else(|| too_much_to_assemble(budgets))?;
        let context = json!({
            "analysis": work,
            "class_name": subject.class_name,
            "generated_at": subject.generated_at,
            "partial": work.status != WorkStatus::Complete,
            "retained_findings": objects.len(),
            "truncated_findings": objects.iter().filter(|object| object.truncated).count(),
            "uninspected_objects": work.progress.uninspectable + work.progress.stale,
            "objects": objects,
        });
        let (fuel, recursion) = (budgets.template_fuel, budgets.template_recursion);
        Ok(Self { name, templates, context, fuel, recursion, output_bytes: budgets.html_bytes })
    }

    /// Compiles `template` and renders nothing. Even compiling evaluates constant expressions, so
    /// it belongs in a [`Renderer`].
    pub(crate) fn syntax_check(template: &Template) -> Self {
        let templates = [Default::default(), (template.name.clone(), template.template.clone())];
        let (name, context) = (String::new(), json!({}));
        Self { name, templates: templates.into(), context, fuel: 1, recursion: 8, output_bytes: 0 }
    }

    /// Renders the layout, with a marker where the findings will go.
    pub fn run(self) -> Result<String> {
        let mut environment = environment();
        environment.set_fuel(Some(self.fuel));
        environment.set_recursion_limit(self.recursion);
        for (name, source) in self.templates {
            environment.add_template_owned(name, source).map_err(unusable)?;
        }
        let report_content = Value::from_safe_string(SLOT.to_owned());
        let context = context! { report_content, ..Value::from_serialize(&self.context) };
        render(&environment, &self.name, context, self.output_bytes)
    }
}

pub(crate) fn fill_slot(layout: &str, content: &str) -> Result<String> {
    let slots = layout.matches(SLOT).count();
    if slots != 1 {
        refuse!(
            Invalid,
            "a layout must show {{{{ report_content }}}} exactly once, not {slots} times"
        );
    }
    Ok(layout.replace(SLOT, content))
}
