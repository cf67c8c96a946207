//! Generating and keeping HTML repair reports.

use std::collections::HashMap;

use serde::Deserialize;

use super::Engine;
use super::tx::Within;
use crate::Permission::{ReadClass, ReadTemplate};
use crate::error::refuse;
use crate::report::{self, Layout, ObjectUrl, Subject};
use crate::storage::{Mode, TOP};
use crate::{Caller, Id, Output, Result, Template, WorkKind};

/// How to render a report.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportRequest {
    /// An absolute HTTP or HTTPS address with one `{object_id}`.
    pub object_url_template: String,
    /// A stored layout to put around the findings.
    pub template_id: Option<Id>,
}

impl Engine {
    /// Renders the saved findings of an analysis, and keeps the result in place of the last one.
    pub async fn generate_report(
        &self,
        caller: &Caller,
        class_id: Id,
        task_id: Id,
        request: &ReportRequest,
    ) -> Result<String> {
        caller.require_admin("generate a report")?;
        let url = ObjectUrl::parse(&request.object_url_template)?;
        let budgets = &*self.budgets;
        let (mut tx, class) =
            self.open_class(caller, ReadClass, class_id, Mode::Read, "read findings").await?;
        let mut work = tx.work(&class, task_id).await?;
        if work.kind != WorkKind::Impact {
            refuse!(
                NotFound,
                "task {task_id} is a revalidation; only an impact analysis has a report"
            );
        }
        let limits = [
            ("html_assembly_bytes", budgets.html_assembly_bytes),
            ("html_bytes", budgets.html_bytes),
        ];
        let (budget, limit) = std::cmp::min_by_key(limits[0], limits[1], |(_, limit)| *limit);
        tx.add_findings(&mut work, budget, limit).await?;
        let mut layout = None;
        if let Some(id) = request.template_id {
            let chosen = self.template_for(&mut tx, caller, ReadTemplate, id).await?;
            let siblings = tx.all::<Template>(Within::Owner(chosen.collection_id), 0).await?;
            layout =
                Some((chosen.name, siblings.into_iter().map(|t| (t.name, t.template)).collect()));
        }
        let generated_at = tx.now;
        drop(tx);

        let subject = Subject {
            class_name: &class.name,
            work: &work,
            generated_at,
            object_url: Some(&url),
            object_names: &HashMap::new(),
        };
        let mut body = subject.render(budgets)?;
        if let Some((name, templates)) = layout {
            let layout = Layout::new(name, templates, &subject, budgets)?;
            body = report::fill_slot(&self.renderer.render(layout).await?, &body)?;
        }
        let html =
            report::document(&format!("Schema repair report: {}", class.name), &body, budgets)?;

        // The class may have been moved or deleted meanwhile.
        let (mut tx, class) =
            self.open_class(caller, ReadClass, class_id, Mode::Write, "save report").await?;
        tx.work(&class, task_id).await?;
        tx.put_all(vec![Output { task_id, body: html.clone() }]).await?;
        tx.commit().await.map(|()| html)
    }

    /// The report that was last generated for an analysis, exactly as it was then.
    pub async fn report(&self, caller: &Caller, class_id: Id, task_id: Id) -> Result<String> {
        caller.require_admin("read a report")?;
        let (mut tx, class) =
            self.open_class(caller, ReadClass, class_id, Mode::Read, "read report").await?;
        tx.work(&class, task_id).await?;
        Ok(tx.get::<Output>("report yet for task", TOP, task_id).await?.body)
    }
}
