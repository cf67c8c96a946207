//! Adapters with one mistake each, which `stocktake selftest` expects the suite to catch.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use refschema_engine::storage::{
    Change, Memory, Mode, Query, Record, Row, Scan, Storage, TOP, Table, Transaction,
};
use refschema_engine::*;

macro_rules! flaws {
    ($($flaw:ident = $name:literal breaks $rule:literal, $mistake:literal;)+) => {
        /// A mistake that a storage adapter could make.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Flaw {
            $(#[doc = $mistake] $flaw,)+
        }

        impl Flaw {
            /// Every flaw.
            pub const ALL: &[Self] = &[$(Self::$flaw),+];

            /// What reports and traces call it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$flaw => $name,)+ }
            }

            /// The rule that must catch it. It may break others too.
            pub fn rule(self) -> &'static str {
                match self { $(Self::$flaw => $rule,)+ }
            }

            /// What the adapter does wrong.
            pub fn mistake(self) -> &'static str {
                match self { $(Self::$flaw => $mistake,)+ }
            }
        }
    };
}

flaws! {
    ProofSurvivesWrite = "proof-survives-write" breaks "proof-is-current",
        "Activation reads the epoch from a cache that only batches refresh";
    DeleteKeepsEpoch = "delete-keeps-epoch" breaks "honest-readiness",
        "Deleting an object does not raise the epoch";
    ExpiredLeaseCommits = "expired-lease-commits" breaks "lease-fences",
        "A batch's commit does not see that its lease has ended";
    LiveLeaseStolen = "live-lease-stolen" breaks "lease-fences",
        "A claim does not see that another worker holds the task";
    LeaseNeverEnds = "lease-never-ends" breaks "scans-finish",
        "A task that was claimed once is never offered again";
    DiagnosticShowsValue = "diagnostic-shows-value" breaks "values-redacted",
        "A finding is stored with the object's data in its message";
    CancellationLost = "cancellation-lost" breaks "honest-replies",
        "The write of a cancelled task is dropped";
    BatchAfterCancellation = "batch-after-cancellation" breaks "finished-is-final",
        "A batch reads its task from a cache, and stores findings after a cancellation";
    StaleRecheck = "stale-recheck" breaks "exact-counts",
        "The recheck before a commit is answered from the batch's own scan";
    ScanSkipsRow = "scan-skips-row" breaks "exact-counts",
        "A scan resumes one id too far";
    FindingsCommitEarly = "findings-commit-early" breaks "all-or-nothing",
        "Findings commit before their checkpoint";
    FindingsOverwritten = "findings-overwritten" breaks "findings-kept",
        "Each batch's findings replace those before";
    DryRunCommits = "dry-run-commits" breaks "all-or-nothing",
        "An import's objects commit as they are written";
    OneEventPerCommit = "one-event-per-commit" breaks "events-with-change",
        "Only a transaction's first event is stored";
    ValidationTouchesObject = "validation-touches-object" breaks "objects-untouched",
        "A revalidation stamps the objects that it checks";
    EvidenceNotWritten = "evidence-not-written" breaks "checked-writes",
        "An update keeps the object's old evidence";
    CountsOldEvidence = "counts-old-evidence" breaks "true-status",
        "Totals stay with the evidence for revision 2";
    ComputedIgnoresFence = "computed-ignores-fence" breaks "fresh-computed",
        "Derived values are served whatever their generation";
    RunningScanUnseen = "running-scan-unseen" breaks "one-running-scan",
        "A request does not see the scan that is running";
    SupersededBatchCounts = "superseded-batch-counts" breaks "superseded-stops",
        "A batch reads the active revision from its task";
    ActivationQueuesNothing = "activation-queues-nothing" breaks "activation-queues",
        "The tasks of an activation are dropped";
    RetiredLosesProvenance = "retired-loses-provenance" breaks "immutable-revisions",
        "A retired revision is read without its activation time";
    ClassShowsStaged = "class-shows-staged" breaks "one-active",
        "A class is read with its newest revision's flag";
    LastActivationWins = "last-activation-wins" breaks "expected-active",
        "An activation reads the class as it was before the last one";
    RestoreDropsEvidence = "restore-drops-evidence" breaks "faithful-restore",
        "A restore leaves the evidence out";
}

/// What the flaws remember between transactions.
#[derive(Default)]
struct Cache {
    epoch: i64,
    deletes: HashMap<Id, i64>,
    tasks: HashMap<Id, Task>,
    scanned: Vec<Row>,
    retired: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct Flawed {
    flaw: Flaw,
    memory: Memory,
    cache: Arc<Mutex<Cache>>,
}

impl Flawed {
    pub fn new(flaw: Flaw) -> Self {
        Self { flaw, memory: Memory::default(), cache: Arc::default() }
    }
}

#[async_trait]
impl Storage for Flawed {
    async fn begin(&self, mode: Mode, purpose: &'static str) -> Result<Box<dyn Transaction>> {
        let inner = Some(self.memory.begin(mode, purpose).await?);
        Ok(Box::new(Slip { of: self.clone(), inner, purpose, deleted_from: None }))
    }
}

struct Slip {
    of: Flawed,
    inner: Option<Box<dyn Transaction>>,
    purpose: &'static str,
    deleted_from: Option<Id>,
}

impl Slip {
    fn inner(&mut self) -> Result<&mut Box<dyn Transaction>> {
        self.inner.as_mut().ok_or_else(|| ErrorKind::Storage.because("the transaction has ended"))
    }

    async fn get<R: Record>(&mut self, parent: Id, id: Id) -> Result<Option<R>> {
        let rows =
            self.inner()?.read(Query::Get { table: R::TABLE, parent, id, lock: false }).await?;
        Ok(rows.into_iter().find_map(R::from_row))
    }

    /// Commits what has been written, and carries on as if nothing had happened.
    async fn commit_early(&mut self) -> Result<()> {
        if let Some(inner) = self.inner.take() {
            inner.commit().await?;
        }
        self.inner = Some(self.of.memory.begin(Mode::Write, self.purpose).await?);
        Ok(())
    }

    async fn misread(&mut self, row: &mut Row) -> Result<()> {
        use Flaw::*;
        let cache = self.of.cache.clone();
        match (self.of.flaw, self.purpose, row) {
            (ProofSurvivesWrite, "commit batch", Row::Class(class)) => {
                cache.lock().epoch = class.object_epoch
            }
            (ProofSurvivesWrite, "activate", Row::Class(class)) if cache.lock().epoch > 0 => {
                class.object_epoch = cache.lock().epoch;
            }
            (DeleteKeepsEpoch, _, Row::Class(class)) => {
                class.object_epoch -= cache.lock().deletes.get(&class.id).unwrap_or(&0);
            }
            (ExpiredLeaseCommits, "commit batch", Row::Task(task)) => {
                task.lease_expires_at = Some(Timestamp::MAX)
            }
            (LiveLeaseStolen, "claim", Row::Task(task)) => task.lease_expires_at = None,
            (BatchAfterCancellation, "commit batch", Row::Task(task))
                if task.status == WorkStatus::Cancelled =>
            {
                **task = cache.lock().tasks.get(&task.id).unwrap_or(task).clone();
            }
            (SupersededBatchCounts, "commit batch", Row::Class(class)) => {
                let claimed = cache
                    .lock()
                    .tasks
                    .values()
                    .filter(|t| t.claims > 0)
                    .max_by_key(|t| t.id)
                    .cloned();
                let scan = claimed.and_then(|task| task.checkpoint);
                class.active_revision =
                    scan.map_or(class.active_revision, |scan| scan.baseline.revision);
            }
            (ComputedIgnoresFence, _, Row::Derived(derived)) => {
                let class = self.get::<Class>(TOP, derived.class_id).await?;
                derived.generation = class.map_or(0, |class| class.derived_generation);
            }
            (RetiredLosesProvenance, "list revisions", Row::Revision(r))
                if r.status == RevisionStatus::Retired =>
            {
                r.activated_at = None;
            }
            (ClassShowsStaged, "read class", Row::Class(class)) => {
                let newest = self.get::<Revision>(class.id, class.last_revision).await?;
                class.validate_schema = newest.is_some_and(|revision| revision.validate_schema);
            }
            (LastActivationWins, "activate", Row::Class(class)) => {
                class.active_revision = cache.lock().retired.unwrap_or(class.active_revision);
            }
            _ => {}
        }
        Ok(())
    }
}

#[async_trait]
impl Transaction for Slip {
    async fn read(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        use Flaw::*;
        let (flaw, purpose) = (self.of.flaw, self.purpose);
        let query = match (flaw, purpose, query) {
            (LiveLeaseStolen, _, Query::Unclaimed { limit, .. }) => {
                Query::Unclaimed { now: Timestamp::MAX, limit }
            }
            (LeaseNeverEnds, _, Query::Unclaimed { limit, .. }) => {
                Query::Unclaimed { now: Timestamp::MIN, limit }
            }
            (ScanSkipsRow, "inspect", Query::Scan(scan)) if scan.after > 0 => {
                Query::Scan(Scan { after: scan.after + 1, ..scan })
            }
            (StaleRecheck, "commit batch", Query::Scan(_)) => {
                return Ok(self.of.cache.lock().scanned.clone());
            }
            (CountsOldEvidence, _, Query::Tally { class_id, schema_revision }) => {
                Query::Tally { class_id, schema_revision: schema_revision.min(2) }
            }
            (RunningScanUnseen, _, Query::Running { .. }) => return Ok(Vec::new()),
            _ => query,
        };
        let mut rows = self.inner()?.read(query).await?;
        for row in &mut rows {
            self.misread(row).await?;
        }
        if purpose == "inspect" {
            self.of.cache.lock().scanned = rows.clone();
        }
        Ok(rows)
    }

    async fn write(&mut self, mut change: Change) -> Result<()> {
        use Flaw::*;
        if let Change::Put(Table::Task, rows) = &change {
            let running = rows.iter().cloned().filter_map(Task::from_row);
            let running = running.filter(|task| task.status == WorkStatus::Running);
            self.of.cache.lock().tasks.extend(running.map(|task| (task.id, task)));
        }
        match (self.of.flaw, self.purpose, &mut change) {
            (CancellationLost, "cancel", Change::Put(Table::Task, _))
            | (ActivationQueuesNothing, "activate", Change::Put(Table::Task, _))
            | (EvidenceNotWritten, "update object", Change::Put(Table::Evidence, _))
            | (RestoreDropsEvidence, "restore", Change::Put(Table::Evidence, _)) => return Ok(()),
            (BatchAfterCancellation, "commit batch", Change::Put(Table::Task, _)) => {
                // As an UPDATE … WHERE status = 'running' would, whose row count nobody reads.
                return self.inner()?.write(change).await.or(Ok(()));
            }
            (DeleteKeepsEpoch, _, Change::Delete { table: Table::Object, parent, .. }) => {
                self.deleted_from = Some(*parent);
            }
            (LastActivationWins, "activate", Change::Put(Table::Revision, rows)) => {
                // As an UPDATE … WHERE status = 'active' would, it retires whichever that is.
                if let [Row::Revision(old)] = &mut rows[..]
                    && old.status == RevisionStatus::Retired
                    && let Some(class) = self.get::<Class>(TOP, old.class_id).await?
                    && let Some(active) = self.get(class.id, class.active_revision).await?
                {
                    **old = Revision { status: RevisionStatus::Retired, ..active };
                    self.of.cache.lock().retired = Some(old.revision);
                }
            }
            (OneEventPerCommit, _, Change::Append(events)) => events.truncate(1),
            (FindingsCommitEarly, _, Change::Put(Table::StoredFinding, _))
            | (DryRunCommits, "import", Change::Put(Table::Object, _)) => {
                self.inner()?.write(change).await?;
                return self.commit_early().await;
            }
            (FindingsOverwritten, _, Change::Put(table @ Table::StoredFinding, rows)) => {
                let (table, parent) = (*table, rows.first().map_or(0, |row| row.key().0));
                self.inner()?.write(Change::DeleteChildren { table, parent }).await?;
            }
            (DiagnosticShowsValue, _, Change::Put(Table::StoredFinding, rows)) => {
                for row in rows {
                    let Row::StoredFinding(finding) = row else { continue };
                    let object = self.get::<Object>(crate::view::CLASS, finding.object_id).await?;
                    let mut body = finding.body.to_value()?;
                    let message = format!(
                        "{} is not allowed",
                        object.as_ref().map_or("", |o| o.data.as_str())
                    );
                    body["snapshot"]["diagnostics"]["issues"][0]["message"] = message.into();
                    finding.body = Json::from(&body);
                }
            }
            (ValidationTouchesObject, "commit batch", Change::Put(Table::Evidence, rows)) => {
                for row in rows {
                    let Row::Evidence(evidence) = row else { continue };
                    let Some(old) =
                        self.get::<Object>(evidence.class_id, evidence.object_id).await?
                    else {
                        continue;
                    };
                    evidence.object_revision += 1;
                    let (revision, updated_at) = (evidence.object_revision, evidence.validated_at);
                    let stamped = Object { revision, updated_at, ..old }.into_row();
                    self.inner()?.write(Change::Put(Table::Object, vec![stamped])).await?;
                }
            }
            _ => {}
        }
        self.inner()?.write(change).await
    }

    async fn allocate(&mut self, table: Table, count: usize) -> Result<Vec<Id>> {
        self.inner()?.allocate(table, count).await
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.commit_early().await?;
        if let Some(class_id) = self.deleted_from {
            *self.of.cache.lock().deletes.entry(class_id).or_default() += 1;
        }
        Ok(())
    }
}
