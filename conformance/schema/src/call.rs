//! An operation made concrete by what its caller saw on starting, and carried out on the engine.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

use refschema_engine::*;
use serde_json::json;
use stocktake_faults::TaskId;

use crate::scenario::{Data, Operation, Shape};
use crate::view::{CLASS, ELSEWHERE, View};

pub(crate) const COLLECTION_NAME: &str = "suite";
pub(crate) const CLASS_NAME: &str = "tested";

#[derive(Debug, Clone)]
pub(crate) enum Call {
    Create { name: String, data: Data },
    Update { id: Id, data: Data },
    Delete(Id),
    MoveOut(Id),
    MoveBack(Id),
    Stage(Shape),
    Abandon(i64),
    Request(WorkKind, i64),
    Cancel(Id),
    Activate(Switch),
    Import { name: String, data: Data, switch: Option<Switch>, dry_run: bool },
    Report(Id),
    Restore,
    Work { batches_max: Option<u8> },
}

#[derive(Debug, Clone)]
pub(crate) struct Switch {
    pub target: Revision,
    pub request: ActivationRequest,
}

/// What the rules need of an acknowledgement.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Reply {
    Done,
    /// Of the revision that was staged, or the task that was queued.
    Number(i64),
    Html(String),
}

/// The `nth` from the end, wrapping.
fn pick<T>(items: impl Iterator<Item = T>, nth: u8) -> Option<T> {
    let mut items: Vec<T> = items.collect();
    let back = usize::from(nth).checked_rem(items.len())?;
    Some(items.swap_remove(items.len() - 1 - back))
}

impl Call {
    /// `None` if there is nothing for the operation to act on.
    pub fn resolve(task: TaskId, operation: Operation, view: &View) -> Option<Self> {
        let (object, name) = (|nth| pick(view.objects.keys().copied(), nth), format!("new {task}"));
        let staged =
            |nth| pick(view.revisions.iter().filter(|r| r.status == RevisionStatus::Staged), nth);
        let analyses = || view.works.values().filter(|work| work.kind == WorkKind::Impact);
        let switch = |nth, strict| {
            let target = staged(nth)?.clone();
            let proof = analyses().rfind(|work| work.target == target.reference());
            let proof = proof.or_else(|| analyses().next_back());
            let request = match strict {
                true => ActivationRequest::strict(view.active(), proof.map(|work| work.task_id)),
                false => ActivationRequest::allow_pending(view.active()),
            };
            Some(Switch { target, request })
        };
        Some(match operation {
            Operation::Create { data } => Self::Create { name, data },
            Operation::Update { nth, data } => Self::Update { id: object(nth)?, data },
            Operation::Delete { nth } => Self::Delete(object(nth)?),
            Operation::MoveOut { nth } => Self::MoveOut(object(nth)?),
            Operation::MoveBack => Self::MoveBack(*view.moved_out.keys().next()?),
            Operation::Stage { shape } => Self::Stage(shape),
            Operation::Abandon { nth } => Self::Abandon(staged(nth)?.revision),
            Operation::Analyse { nth } => {
                Self::Request(WorkKind::Impact, staged(nth).map_or(view.active(), |r| r.revision))
            }
            Operation::Revalidate => Self::Request(WorkKind::Revalidation, view.active()),
            Operation::Cancel { nth } => {
                let running = view.works.values().filter(|w| w.status == WorkStatus::Running);
                Self::Cancel(pick(running, nth)?.task_id)
            }
            Operation::Activate { nth, strict } => Self::Activate(switch(nth, strict)?),
            Operation::Import { data, activate_strictly, dry_run } => {
                let switch = activate_strictly.and_then(|strict| switch(0, strict));
                Self::Import { name, data, switch, dry_run }
            }
            Operation::Report => Self::Report(analyses().next_back()?.task_id),
            Operation::Restore => Self::Restore,
            Operation::Work { batches_max } => Self::Work { batches_max },
            Operation::Wait { .. } => return None,
        })
    }

    /// The activation that the call asks for.
    pub fn switch(&self) -> Option<&Switch> {
        match self {
            Self::Activate(switch) => Some(switch),
            Self::Import { switch, .. } => switch.as_ref(),
            _ => None,
        }
    }

    pub async fn perform(self, engine: Engine) -> Result<Reply> {
        let admin = &Caller::system();
        let at = |revision| SchemaReference { class_id: CLASS, revision };
        let patch =
            async |class, id, patch| engine.update_object(admin, class, id, patch).await.map(drop);
        let to = |class| ObjectPatch { class_id: Some(class), ..ObjectPatch::default() };
        match self {
            Self::Create { name, data } => {
                engine.create_object(admin, CLASS, NewObject::new(&name, &data.value())).await?;
            }
            Self::Update { id, data } => {
                let data = Some(Json::from(&data.value()));
                patch(CLASS, id, ObjectPatch { data, ..ObjectPatch::default() }).await?;
            }
            Self::Delete(id) => engine.delete_object(admin, CLASS, id).await?,
            Self::MoveOut(id) => patch(CLASS, id, to(ELSEWHERE)).await?,
            Self::MoveBack(id) => patch(ELSEWHERE, id, to(CLASS)).await?,
            Self::Stage(shape) => {
                return Ok(Reply::Number(
                    engine.stage(admin, CLASS, shape.policy()).await?.revision,
                ));
            }
            Self::Abandon(revision) => drop(engine.abandon(admin, at(revision)).await?),
            Self::Request(kind, revision) => {
                let work = match kind {
                    WorkKind::Impact => engine.request_impact(admin, at(revision)).await?,
                    _ => engine.request_revalidation(admin, at(revision)).await?,
                };
                return Ok(Reply::Number(work.task_id));
            }
            Self::Cancel(task) => engine.cancel(admin, CLASS, task).await?,
            Self::Activate(Switch { target, request }) => {
                let activation = engine.activate(admin, target.reference(), request).await?;
                return Ok(Reply::Number(activation.task_id));
            }
            Self::Import { name, data, switch, dry_run } => {
                let task =
                    engine.import(admin, import(&name, data, switch, dry_run)?, None).await?;
                if task.status != WorkStatus::Complete {
                    return Err(ErrorKind::Conflict.because(task.summary.unwrap_or_default()));
                }
            }
            Self::Report(task) => {
                let object_url_template = "https://example.org/{object_id}".into();
                let request = ReportRequest { object_url_template, template_id: None };
                return engine.generate_report(admin, CLASS, task, &request).await.map(Reply::Html);
            }
            Self::Restore => {
                let backup = engine.backup(admin, BackupRequest::default()).await?;
                let text = engine.backup_output(admin, backup.id).await?;
                let staged = engine.stage_restore(admin, &text).await?;
                engine
                    .confirm_restore(admin, staged.id, &staged.sha256.unwrap_or_default())
                    .await?;
            }
            Self::Work { batches_max } => {
                let (asked, limit) = (AtomicU32::new(0), batches_max.map_or(u32::MAX, u32::from));
                let should_stop = || asked.fetch_add(1, Ordering::Relaxed) >= limit;
                while engine.run_next(should_stop).await? && asked.load(Ordering::Relaxed) <= limit
                {
                }
            }
        }
        Ok(Reply::Done)
    }
}

fn import(name: &str, data: Data, switch: Option<Switch>, dry_run: bool) -> Result<ImportRequest> {
    let class = |Switch { target, request }| {
        let mut activation = json!(request);
        activation["revision"] = target.revision.into();
        json!({
            "name": CLASS_NAME, "collection_key": {"name": COLLECTION_NAME},
            "json_schema": target.json_schema, "validate_schema": target.validate_schema,
            "schema_activation": activation,
        })
    };
    let object = json!({"name": name, "class_key": {"name": CLASS_NAME}, "data": data.value()});
    let graph = json!({"classes": Vec::from_iter(switch.map(class)), "objects": [object]});
    let request =
        json!({"dry_run": dry_run, "mode": {"collision_policy": "overwrite"}, "graph": graph});
    serde_json::from_str(&request.to_string())
        .map_err(|e| ErrorKind::Storage.because(e.to_string()))
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ActivationRequest { expected_active_revision, policy, impact_task_id } = self.request;
        let target = self.target.revision;
        write!(f, "activate revision {target} over {expected_active_revision} with {policy}")?;
        impact_task_id.map_or(Ok(()), |task| write!(f, " and task {task}"))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { data, .. } => write!(f, "create {}", data.value()),
            Self::Update { id, data } => write!(f, "set object {id} to {}", data.value()),
            Self::Delete(id) => write!(f, "delete object {id}"),
            Self::MoveOut(id) => write!(f, "move object {id} to another class"),
            Self::MoveBack(id) => write!(f, "move object {id} back"),
            Self::Stage(shape) => write!(f, "stage {}", shape.words()),
            Self::Abandon(revision) => write!(f, "abandon revision {revision}"),
            Self::Request(WorkKind::Impact, revision) => write!(f, "analyse revision {revision}"),
            Self::Request(_, revision) => write!(f, "revalidate revision {revision}"),
            Self::Cancel(task) => write!(f, "cancel task {task}"),
            Self::Activate(switch) => switch.fmt(f),
            Self::Import { data, switch, dry_run, .. } => {
                write!(f, "import {}", data.value())?;
                switch.iter().try_for_each(|switch| write!(f, " and {switch}"))?;
                f.write_str(if *dry_run { ", as a dry run" } else { "" })
            }
            Self::Report(task) => write!(f, "generate the report of task {task}"),
            Self::Restore => f.write_str("take a backup and restore it"),
            Self::Work { .. } => f.write_str("run scans"),
        }
    }
}
