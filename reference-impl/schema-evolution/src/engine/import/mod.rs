//! Imports. Each is one exclusive transaction, so a crash leaves all of it or none.

mod apply;
pub(super) mod request;

use self::apply::Import;
use self::request::{Atomicity, ImportOutcome, ImportRequest, ImportResult};
use super::tx::Tx;
use super::{Engine, TaskView, check_labels, sha256};
use crate::error::refuse;
use crate::storage::{Mode, TOP};
use crate::{Caller, Id, ItemCounts, Json, Output, Result, Task, TaskKind, WorkStatus};

impl Engine {
    /// Runs an import and returns its finished task. Sent again with the same `idempotency_key`,
    /// it returns that task and changes nothing.
    pub async fn import(
        &self,
        caller: &Caller,
        request: ImportRequest,
        idempotency_key: Option<&str>,
    ) -> Result<TaskView> {
        if caller.scope.is_some() {
            refuse!(Forbidden, "an import needs an unscoped token");
        }
        if request.graph.classes.iter().any(|class| class.schema_activation.is_some()) {
            caller.require_admin("activate a schema in an import")?;
        }
        if let Some(version) = request.version.filter(|&version| version != 1) {
            refuse!(Invalid, "the import has version {version}, and this server reads version 1");
        }
        if idempotency_key.is_some_and(|key| check_labels(key, "").is_err()) {
            refuse!(Invalid, "an Idempotency-Key has 1 to 512 bytes and no control characters");
        }
        let key = idempotency_key.map(|key| format!("{}:{key}", caller.principal_id.unwrap_or(0)));
        let hash = sha256(Json::of(&request)?.as_str());
        let (dry_run, is_strict) = (request.dry_run, request.mode.atomicity == Atomicity::Strict);

        let mut tx = self.begin(caller, Mode::Exclusive, "import").await?;
        if let Some(earlier) = replayed(&mut tx, key.as_deref(), &hash).await? {
            return Ok(earlier);
        }
        let mut results = Import::new(self, caller, &mut tx, &request).run(request.graph).await?;
        let failed = results.iter().filter(|item| item.outcome == ImportOutcome::Failed).count();
        let is_refused = is_strict && failed > 0;
        if dry_run || is_refused {
            drop(tx);
            for item in results.iter_mut().filter(|item| item.outcome != ImportOutcome::Failed) {
                item.id = None;
                item.outcome =
                    if is_refused { ImportOutcome::RolledBack } else { ImportOutcome::Planned };
            }
            tx = self.begin(caller, Mode::Exclusive, "record import").await?;
            if let Some(earlier) = replayed(&mut tx, key.as_deref(), &hash).await? {
                return Ok(earlier);
            }
        }

        let total = results.len();
        let items = ItemCounts {
            processed_items: total as u64,
            success_items: if is_refused { 0 } else { (total - failed) as u64 },
            failed_items: failed as u64,
        };
        let mut task = Task {
            idempotency_key: key,
            request_sha256: Some(hash),
            items: Some(items),
            ..tx.new_task(TaskKind::Import).await?
        };
        let kept =
            if dry_run || is_refused { "nothing was changed" } else { "the others are stored" };
        let summary =
            (failed > 0 || dry_run).then(|| format!("{failed} of {total} items failed; {kept}"));
        let status = if is_refused { WorkStatus::Failed } else { WorkStatus::Complete };
        tx.finish(&mut task, status, summary.as_deref()).await?;
        let body = Json::of(&results)?.as_str().to_owned();
        tx.put_all(vec![Output { task_id: task.id, body }]).await?;
        tx.commit().await.map(|()| task.into())
    }

    /// The result for each item of an import: collections, then classes, then objects.
    pub async fn import_results(&self, caller: &Caller, task_id: Id) -> Result<Vec<ImportResult>> {
        Json::trusted(self.output(caller, task_id, TaskKind::Import).await?).decode()
    }
}

async fn replayed(tx: &mut Tx, key: Option<&str>, hash: &str) -> Result<Option<TaskView>> {
    let Some(key) = key else { return Ok(None) };
    let earlier = tx.named::<Task>(TOP, key).await?;
    if earlier.as_ref().is_some_and(|task| task.request_sha256.as_deref() != Some(hash)) {
        refuse!(Conflict, "the Idempotency-Key was used for a different import; choose a new one");
    }
    Ok(earlier.map(TaskView::from))
}
