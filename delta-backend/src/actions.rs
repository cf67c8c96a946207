//! The actions of a Delta commit or checkpoint, as far as an Inventory needs them.

use std::sync::Arc;

use delta_kernel::schema::StructType;
use refcat_catalog::Host;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    pub path: Arc<str>,
    #[serde(default)]
    pub partition_values: Map<String, Value>,
    pub size: u64,
    pub modification_time: i64,
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remove {
    pub path: String,
    pub data_change: bool,
}

/// Delta leaves the types of these fields to each writer.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CommitInfo {
    pub engine_info: Value,
    pub operation: Value,
    pub operation_parameters: Value,
    pub user_metadata: Value,
}

#[derive(Default)]
pub struct Actions {
    pub info: Option<CommitInfo>,
    pub protocol: Option<Arc<Value>>,
    pub metadata: Option<Arc<Value>>,
    pub adds: Vec<Arc<Add>>,
    pub removes: Vec<Remove>,
    pub transactions: Vec<Arc<Value>>,
}

impl Actions {
    /// Reads actions as JSON, one to a line.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Line {
            commit_info: Option<CommitInfo>,
            protocol: Option<Arc<Value>>,
            meta_data: Option<Arc<Value>>,
            add: Option<Arc<Add>>,
            remove: Option<Remove>,
            txn: Option<Arc<Value>>,
        }
        let mut all = Self::default();
        for line in serde_json::Deserializer::from_slice(bytes).into_iter::<Line>() {
            let line = line.map_err(|error| error.to_string())?;
            all.info = line.commit_info.or(all.info);
            all.protocol = line.protocol.or(all.protocol);
            all.metadata = line.meta_data.or(all.metadata);
            all.adds.extend(line.add);
            all.removes.extend(line.remove);
            all.transactions.extend(line.txn);
        }
        let count = all.adds.len() + all.removes.len() + all.transactions.len();
        if count == 0 && all.info.is_none() && all.protocol.is_none() && all.metadata.is_none() {
            return Err("it holds no Delta action".into());
        }
        Ok(all)
    }

    /// Whether the writer says that the table's rows are different afterwards.
    pub fn change_rows(&self) -> bool {
        self.adds.iter().any(|add| add.data_change) || self.removes.iter().any(|r| r.data_change)
    }
}

/// Appends one action as a line of JSON.
pub fn push_line(log: &mut Vec<u8>, name: &str, action: &impl Serialize) {
    log.extend_from_slice(format!("{{\"{name}\":").as_bytes());
    serde_json::to_writer(&mut *log, action).expect("actions have string keys only");
    log.extend_from_slice(b"}\n");
}

/// A version-4 UUID from the host's randomness.
pub fn uuid(host: &dyn Host) -> String {
    let hex = format!("{:032x}", host.random());
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// A table's `protocol` and `metaData` actions.
#[derive(Clone, Default)]
pub struct Definition {
    pub protocol: Arc<Value>,
    pub metadata: Arc<Value>,
}

impl Definition {
    /// An unpartitioned table at the lowest protocol, which every Delta reader supports.
    pub fn new(id: String, schema: &StructType, properties: Value, now_millis: i64) -> Self {
        let metadata = json!({
            "id": id,
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json!(schema).to_string(),
            "partitionColumns": [],
            "createdTime": now_millis,
            "configuration": properties,
        });
        let protocol = json!({"minReaderVersion": 1, "minWriterVersion": 2});
        Self { protocol: protocol.into(), metadata: metadata.into() }
    }

    pub fn push_lines(&self, log: &mut Vec<u8>) {
        push_line(log, "protocol", &self.protocol);
        push_line(log, "metaData", &self.metadata);
    }

    /// Why the rows cannot be read from the data files alone, if so.
    pub fn obstacle_to_reading(&self) -> Option<String> {
        let is_partitioned = self.metadata["partitionColumns"].get(0).is_some();
        let partitioned = is_partitioned.then(|| "another tool has partitioned the table".into());
        self.raised("minReaderVersion", 1).or(partitioned)
    }

    /// Why plain commits and checkpoints are not enough, if so.
    pub fn obstacle_to_writing(&self) -> Option<String> {
        self.raised("minReaderVersion", 1).or_else(|| self.raised("minWriterVersion", 2))
    }

    fn raised(&self, field: &str, supported: u64) -> Option<String> {
        let found = self.protocol[field].as_u64().filter(|found| *found > supported)?;
        Some(format!("another tool has raised the table's {field} from {supported} to {found}"))
    }
}
