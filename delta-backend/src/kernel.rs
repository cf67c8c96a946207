//! `delta_kernel`, run on a copy of the log in memory.
//!
//! The kernel's API blocks, and it reads the system's clock and randomness. So it never touches
//! storage: it makes the bytes of commits and checkpoints here, and the caller stores them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use delta_kernel::actions::{Metadata, Protocol, get_commit_schema};
use delta_kernel::arrow::array::{ArrayRef, RecordBatch, StringArray};
use delta_kernel::committer::FileSystemCommitter;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::{parse_json, to_json_bytes};
use delta_kernel::log_segment::LogSegment;
use delta_kernel::log_segment_files::LogSegmentFiles;
use delta_kernel::path::ParsedLogPath;
use delta_kernel::scan::scan_row_schema;
use delta_kernel::schema::{DataType, SchemaRef, StructField, StructType};
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::transaction::{Transaction, UpdateTableOperation};
use delta_kernel::{
    Engine, EngineData, FileMeta, FilteredEngineData, KernelError, KernelResult, Snapshot,
};
use delta_kernel_default_engine::executor::TaskExecutor;
use delta_kernel_default_engine::{DefaultEngine, DefaultEngineBuilder};
use futures::future::BoxFuture;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use refcat_catalog::Host;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::actions::{Actions, Add, Definition, push_line, uuid};
use crate::layout::{checkpoint_name, commit_name};

const ROOT: &str = "memory:///";
static LOG: LazyLock<Url> =
    LazyLock::new(|| Url::parse(&format!("{ROOT}_delta_log/")).expect("this is a URL"));

/// Runs a future that works on memory alone, and so never waits.
fn at_once<T: Future>(task: T) -> T::Output {
    let mut task = std::pin::pin!(task);
    loop {
        // A stream may yield out of fairness, having woken itself.
        if let Poll::Ready(done) = task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return done;
        }
    }
}

/// Runs the engine's futures where they are made.
struct Inline;

impl TaskExecutor for Inline {
    type Guard<'a> = ();

    fn block_on<T: Future>(&self, task: T) -> T::Output {
        at_once(task)
    }

    fn spawn<F: Future<Output = ()>>(&self, task: F) {
        at_once(task);
    }

    fn spawn_blocking<T, R>(&self, task: T) -> BoxFuture<'_, KernelResult<R>>
    where
        T: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        Box::pin(async { Ok(task()) })
    }

    fn enter(&self) {}
}

/// A log in memory. Neither commits nor checkpoints hold their version, so it starts at 0.
struct Stage {
    store: Arc<InMemory>,
    engine: DefaultEngine<Inline>,
}

impl Stage {
    fn new() -> Self {
        let store = Arc::new(InMemory::new());
        let builder = DefaultEngineBuilder::new(store.clone());
        Self { store, engine: builder.with_task_executor(Arc::new(Inline)).build() }
    }

    fn put(&self, name: &str, bytes: Bytes) -> KernelResult<FileMeta> {
        let file = FileMeta::new(LOG.join(name)?, 0, bytes.len() as u64);
        at_once(self.store.put(&format!("_delta_log/{name}").into(), bytes.into()))?;
        Ok(file)
    }

    fn get(&self, name: &str) -> KernelResult<Bytes> {
        let got = at_once(self.store.get(&format!("_delta_log/{name}").into()))?;
        Ok(at_once(got.bytes())?)
    }

    /// The table whose only commit is `log`, which starts with `definition`.
    fn snapshot(&self, definition: &Definition, log: Vec<u8>) -> KernelResult<Arc<Snapshot>> {
        let commit = ParsedLogPath::try_from(self.put(&commit_name(0), log.into())?)?;
        let files = LogSegmentFiles {
            ascending_commit_files: commit.iter().cloned().collect(),
            latest_commit_file: commit,
            max_published_version: Some(0),
            ..LogSegmentFiles::default()
        };
        let configuration = TableConfiguration::try_new(
            Metadata::deserialize(&*definition.metadata)?,
            Protocol::deserialize(&*definition.protocol)?,
            Url::parse(ROOT)?,
            0,
        )?;
        let segment = LogSegment::try_new(files, LOG.clone(), None, None)?;
        Ok(Arc::new(Snapshot::new(segment, configuration)?))
    }
}

/// A data file for a commit to add.
pub struct NewFile {
    pub name: String,
    pub size: u64,
    pub rows: u64,
    /// The least and greatest value of the column named in [`Change::sorted_by`].
    pub range: Option<(String, String)>,
}

/// One commit, before the kernel has checked it.
pub struct Change<'a> {
    pub definition: &'a Definition,
    /// The commit itself holds the definition.
    pub defines: bool,
    pub engine_info: &'a str,
    pub adds: Vec<NewFile>,
    pub sorted_by: Option<&'a str>,
    pub removes: Vec<Arc<Add>>,
    /// Fields for `commitInfo`.
    pub info: Vec<(&'static str, Value)>,
}

fn batch(
    rows: impl Iterator<Item = Value>,
    schema: SchemaRef,
) -> KernelResult<Box<dyn EngineData>> {
    let rows: ArrayRef = Arc::new(StringArray::from_iter_values(rows.map(|row| row.to_string())));
    parse_json(
        Box::new(ArrowEngineData::new(RecordBatch::try_from_iter([("json", rows)])?)),
        schema,
    )
}

impl Change<'_> {
    /// The bytes of the commit, with the host's time and randomness in place of the system's.
    pub fn encode(self, host: &dyn Host) -> KernelResult<Vec<u8>> {
        let (stage, now) = (Stage::new(), host.now().millis());
        let mut defining = Vec::new();
        self.definition.push_lines(&mut defining);
        let operation = match self.removes.is_empty() {
            true => UpdateTableOperation::Write,
            false => UpdateTableOperation::Update,
        };
        let mut transaction = (stage.snapshot(self.definition, defining.clone())?)
            .update_table(operation, self.engine_info, true)
            .build(&stage.engine, Box::new(FileSystemCommitter::new()))?;
        self.add_to(&mut transaction, now)?;
        if !transaction.commit(&stage.engine)?.is_committed() {
            return Err(KernelError::generic("the commit was not staged"));
        }
        let (staged, mut log) = (stage.get(&commit_name(1))?, Vec::new());
        for line in serde_json::Deserializer::from_slice(&staged).into_iter() {
            let line: serde_json::Map<String, Value> = line?;
            for (name, mut action) in line {
                if name == "commitInfo" {
                    (action["timestamp"], action["txnId"]) = (now.into(), uuid(host).into());
                    self.info.iter().for_each(|(field, value)| action[*field] = value.clone());
                } else if name == "remove" {
                    action["deletionTimestamp"] = now.into();
                }
                push_line(&mut log, &name, &action);
                if name == "commitInfo" && self.defines {
                    log.append(&mut defining);
                }
            }
        }
        Ok(log)
    }

    fn add_to(&self, transaction: &mut Transaction, now: i64) -> KernelResult<()> {
        if !self.removes.is_empty() {
            let rows = self.removes.iter().map(|add| {
                json!({
                    "path": add.path, "size": add.size, "modificationTime": add.modification_time,
                    "fileConstantValues": {"partitionValues": add.partition_values},
                })
            });
            let rows = batch(rows, scan_row_schema())?;
            transaction.remove_files(FilteredEngineData::with_all_rows_selected(rows));
        }
        if self.adds.is_empty() {
            return Ok(());
        }
        let mut stats = vec![StructField::nullable("numRecords", DataType::LONG)];
        if let Some(column) = self.sorted_by {
            let bound = StructType::try_new([StructField::nullable(column, DataType::STRING)])?;
            stats.extend(
                ["minValues", "maxValues"].map(|n| StructField::nullable(n, bound.clone())),
            );
        }
        let fields =
            transaction.add_files_schema().fields().filter(|f| f.name() != "stats").cloned();
        let stats = StructField::nullable("stats", StructType::try_new(stats)?);
        let schema = StructType::try_new(fields.chain([stats]))?;
        let rows = self.adds.iter().map(|file| {
            let mut stats = json!({"numRecords": file.rows});
            if let Some((column, (least, greatest))) = self.sorted_by.zip(file.range.as_ref()) {
                stats["minValues"] = json!({column: least});
                stats["maxValues"] = json!({column: greatest});
            }
            json!({
                "path": file.name, "partitionValues": {}, "size": file.size,
                "modificationTime": now, "stats": stats,
            })
        });
        transaction.add_files(batch(rows, Arc::new(schema))?);
        Ok(())
    }
}

/// The bytes of a checkpoint of the table that has `definition` and the actions in `rest`.
pub fn encode_checkpoint(definition: &Definition, rest: &[u8]) -> KernelResult<Bytes> {
    let (stage, mut log) = (Stage::new(), Vec::new());
    definition.push_lines(&mut log);
    log.extend_from_slice(rest);
    stage.snapshot(definition, log)?.checkpoint(&stage.engine, None)?;
    stage.get(&checkpoint_name(0))
}

/// The actions in a checkpoint's files, whichever tool wrote them.
pub fn decode_checkpoint(parts: Vec<Bytes>) -> Result<Actions, String> {
    let lines = untrusting(|| {
        let stage = Stage::new();
        let staged =
            parts.into_iter().zip(0..).map(|(part, n)| stage.put(&checkpoint_name(n), part));
        let files = staged.collect::<KernelResult<Vec<_>>>()?;
        let schema = get_commit_schema().project(&["add", "metaData", "protocol", "txn"])?;
        let batches = stage.engine.parquet_handler().read_parquet_files(&files, schema, None)?;
        to_json_bytes(batches.map(|batch| batch.map(FilteredEngineData::with_all_rows_selected)))
    })?;
    Actions::parse(&lines)
}

/// Runs a reader of Parquet that carries no checksum. Some damage makes that library panic.
pub fn untrusting<T, E: ToString>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("it is not valid Parquet".into()),
    }
}
