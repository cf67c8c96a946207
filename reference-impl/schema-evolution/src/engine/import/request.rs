//! What an import asks for, and what it answers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::words::words;
use crate::{ActivationPolicy, Entity, Id, Json, Work};

/// Collections, classes and objects to create or overwrite.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportRequest {
    /// Of this format: 1.
    pub version: Option<u32>,
    /// Runs the import for real, reports on it, and rolls it back.
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub mode: ImportMode,
    pub graph: ImportGraph,
}

words! {
    /// What one failing item does to the others.
    Atomicity {
        Strict = "strict",
        BestEffort = "best_effort",
    }
}

words! {
    /// What happens to an item whose name is in use.
    CollisionPolicy {
        Abort = "abort",
        Overwrite = "overwrite",
    }
}

/// How an import deals with trouble. The default is `strict` and `abort`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportMode {
    pub atomicity: Atomicity,
    pub collision_policy: CollisionPolicy,
}

impl Default for ImportMode {
    fn default() -> Self {
        Self { atomicity: Atomicity::Strict, collision_policy: CollisionPolicy::Abort }
    }
}

/// The items of an import, which are applied in this order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportGraph {
    pub collections: Vec<ImportCollection>,
    pub classes: Vec<ImportClass>,
    pub objects: Vec<ImportObject>,
}

/// Finds something that is already stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NameKey {
    pub name: String,
}

/// A collection in an import.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportCollection {
    /// What later items of the import call it.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// A class in an import. It has one of `collection_ref` and `collection_key`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportClass {
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub json_schema: Option<Json>,
    #[serde(default)]
    pub validate_schema: bool,
    pub collection_ref: Option<String>,
    pub collection_key: Option<NameKey>,
    /// Needed to change the policy of a class that has objects.
    pub schema_activation: Option<ImportActivation>,
}

/// Activates a staged revision, whose policy must be that of the imported class.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportActivation {
    pub revision: i64,
    pub expected_active_revision: i64,
    pub policy: ActivationPolicy,
    pub impact_task_id: Option<Id>,
}

/// An object in an import. It has one of `class_ref` and `class_key`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportObject {
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub data: Json,
    pub class_ref: Option<String>,
    pub class_key: Option<NameKey>,
    /// Kept as the object's own. Its evidence is always dated by the server.
    pub timestamps: Option<ImportTimestamps>,
}

/// When an object was created and last changed elsewhere.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportTimestamps {
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

words! {
    /// What became of an item.
    ImportOutcome {
        Succeeded = "succeeded",
        /// It would succeed, but this was a dry run.
        Planned = "planned",
        Failed = "failed",
        /// It was undone, because another item of a strict import failed.
        RolledBack = "rolled_back",
    }
}

/// The result for one item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportResult {
    pub item_ref: Option<String>,
    pub entity_kind: Entity,
    /// The item's name.
    pub identifier: String,
    pub outcome: ImportOutcome,
    /// Set only if the item was stored.
    pub id: Option<Id>,
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<ImportDetails>>,
}

/// The activation that a class item asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportDetails {
    pub schema_activation: ImportActivation,
    /// In a dry run, the analysis that it names.
    pub impact: Option<Work>,
}
