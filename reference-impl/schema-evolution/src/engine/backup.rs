//! Logical backups, taken from one snapshot.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tx::{EVERYWHERE, Tx, Within};
use super::{Engine, TaskView, sha256};
use crate::error::refuse;
use crate::json::size_within;
use crate::storage::{Mode, Record, TOP, Table};
use crate::{
    Caller, Class, Collection, Evidence, History, Id, Json, Object, Output, Principal, Result,
    Revision, Task, TaskKind, Template, WorkStatus,
};

/// The format that [`Backup`] describes.
pub const BACKUP_VERSION: u64 = 6;
const OUTPUTS_KEPT: usize = 3;

/// What to put in a backup.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackupRequest {
    pub include_history: bool,
}

impl Default for BackupRequest {
    fn default() -> Self {
        Self { include_history: true }
    }
}

/// Everything but tokens, tasks, findings, reports, derived values and events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backup {
    pub backup_version: u64,
    pub created_at: Timestamp,
    pub principals: Vec<Principal>,
    pub collections: Vec<Collection>,
    pub templates: Vec<Template>,
    pub classes: Vec<Class>,
    pub objects: Vec<Object>,
    pub class_schema_revisions: Vec<Revision>,
    pub class_schema_state: Vec<SchemaState>,
    pub object_schema_evidence: Vec<Evidence>,
    pub class_schema_history: Option<Vec<History>>,
}

/// The part of a class that its own JSON leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SchemaState {
    pub class_id: Id,
    pub active_revision: i64,
    pub last_revision: i64,
    pub object_epoch: i64,
    pub object_count: usize,
}

struct Reader {
    tx: Tx,
    limit: usize,
    bytes_left: usize,
}

impl Reader {
    async fn section<R: Record + Serialize>(&mut self, within: Within) -> Result<Vec<R>> {
        let (mut records, limit, bytes_left) = (Vec::new(), self.limit, &mut self.bytes_left);
        let keep = |record: R| {
            let Some(bytes) = size_within(&record, bytes_left.saturating_sub(1)) else {
                refuse!(OverBudget, "the backup is over the budget backup_bytes of {limit}");
            };
            *bytes_left -= bytes + 1;
            records.push(record);
            Ok(true)
        };
        self.tx.walk(within, 0, keep).await?;
        Ok(records)
    }
}

impl Engine {
    /// Takes a backup and returns its finished task. The latest three stay available.
    pub async fn backup(&self, caller: &Caller, request: BackupRequest) -> Result<TaskView> {
        caller.require_admin("take a backup")?;
        let body = Json::of(&self.snapshot(caller, request).await?)?.as_str().to_owned();
        let mut tx = self.begin(caller, Mode::Write, "save backup").await?;
        let earlier = tx.all::<Task>(EVERYWHERE, 0).await?;
        let earlier = earlier.iter().rev().filter(|task| task.kind == TaskKind::Backup);
        tx.delete(Table::Output, TOP, earlier.skip(OUTPUTS_KEPT - 1).map(|t| t.id).collect())
            .await?;
        let mut task = tx.new_task(TaskKind::Backup).await?;
        task.request_sha256 = Some(sha256(&body));
        tx.finish(&mut task, WorkStatus::Complete, None).await?;
        tx.put_all(vec![Output { task_id: task.id, body }]).await?;
        tx.commit().await.map(|()| task.into())
    }

    /// The text of a backup.
    pub async fn backup_output(&self, caller: &Caller, task_id: Id) -> Result<String> {
        self.output(caller, task_id, TaskKind::Backup).await
    }

    async fn snapshot(&self, caller: &Caller, request: BackupRequest) -> Result<Backup> {
        let (tx, limit) =
            (self.begin(caller, Mode::Read, "back up").await?, self.budgets.backup_bytes);
        let mut reader = Reader { tx, limit, bytes_left: limit };
        let mut backup = Backup {
            backup_version: BACKUP_VERSION,
            created_at: reader.tx.now,
            principals: reader.section(EVERYWHERE).await?,
            collections: reader.section(EVERYWHERE).await?,
            templates: reader.section(EVERYWHERE).await?,
            classes: reader.section(EVERYWHERE).await?,
            objects: Vec::new(),
            class_schema_revisions: Vec::new(),
            class_schema_state: Vec::new(),
            object_schema_evidence: Vec::new(),
            class_schema_history: None,
        };
        for class in &backup.classes {
            let within = Within::Parent(class.id);
            let objects: Vec<Object> = reader.section(within).await?;
            backup.class_schema_state.push(SchemaState {
                class_id: class.id,
                active_revision: class.active_revision,
                last_revision: class.last_revision,
                object_epoch: class.object_epoch,
                object_count: objects.len(),
            });
            backup.objects.extend(objects);
            backup.class_schema_revisions.extend(reader.section::<Revision>(within).await?);
            backup.object_schema_evidence.extend(reader.section::<Evidence>(within).await?);
        }
        if request.include_history {
            backup.class_schema_history = Some(reader.section(EVERYWHERE).await?);
        }
        Ok(backup)
    }
}
