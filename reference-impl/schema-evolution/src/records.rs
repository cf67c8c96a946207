//! What is stored, apart from tasks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::words::words;
use crate::{Grant, Json, Policy};

/// A record's number. It is positive, and never used again.
pub type Id = i64;

/// Someone who can hold tokens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Principal {
    pub id: Id,
    pub name: String,
    pub admin: bool,
    pub grants: Vec<Grant>,
}

/// A bearer token, known only by its hash.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Token {
    pub id: Id,
    pub principal_id: Id,
    #[serde(skip)]
    pub sha256: String,
    pub scope: Option<Vec<Grant>>,
    /// It came from the server's settings, and is replaced when they change.
    pub bootstrap: bool,
    pub created_at: Timestamp,
}

/// A group of classes and templates that share permissions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub id: Id,
    pub name: String,
    pub description: String,
}

/// A kind of object. The schema state in its last fields is left out of its JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub id: Id,
    pub collection_id: Id,
    pub name: String,
    pub description: String,
    /// The active revision's document.
    pub json_schema: Option<Json>,
    /// The active revision's flag.
    pub validate_schema: bool,
    pub computed_fields: Vec<ComputedField>,
    /// Counts edits of the class. It is no schema revision.
    pub revision: i64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(skip)]
    pub active_revision: i64,
    #[serde(skip)]
    pub last_revision: i64,
    /// Storage raises it whenever an object of the class is added, changed or removed.
    #[serde(skip)]
    pub object_epoch: i64,
    /// Raised whenever what was derived from the objects stops being current.
    #[serde(skip)]
    pub derived_generation: i64,
}

impl Class {
    /// The active revision.
    pub fn active(&self) -> SchemaReference {
        SchemaReference { class_id: self.id, revision: self.active_revision }
    }

    /// The active revision's policy.
    pub fn policy(&self) -> Policy {
        Policy { json_schema: self.json_schema.clone(), validate_schema: self.validate_schema }
    }
}

/// The value at `pointer` in an object, or else the `default` that the active schema gives there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComputedField {
    pub name: String,
    pub pointer: String,
}

/// Names one revision of one class's schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SchemaReference {
    pub class_id: Id,
    pub revision: i64,
}

words! {
    /// Staged becomes active or abandoned, and active becomes retired.
    RevisionStatus {
        Staged = "staged",
        Active = "active",
        Retired = "retired",
        Abandoned = "abandoned",
    }
}

words! {
    /// What an activation demands of the objects.
    ActivationPolicy {
        /// The class is empty, or a current analysis found every object compatible.
        RejectIncompatible = "reject_incompatible",
        /// Nothing: they are pending until they have been revalidated.
        AllowPending = "allow_pending",
    }
}

/// One revision of a class's schema. Only its status and activation ever change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub class_id: Id,
    pub revision: i64,
    pub json_schema: Option<Json>,
    pub validate_schema: bool,
    pub status: RevisionStatus,
    pub created_at: Timestamp,
    pub created_by: Option<Id>,
    pub activated_at: Option<Timestamp>,
    pub activation_policy: Option<ActivationPolicy>,
}

impl Revision {
    /// This revision's name.
    pub fn reference(&self) -> SchemaReference {
        SchemaReference { class_id: self.class_id, revision: self.revision }
    }

    /// This revision's document and flag.
    pub fn policy(&self) -> Policy {
        Policy { json_schema: self.json_schema.clone(), validate_schema: self.validate_schema }
    }
}

/// A revision as it was after one change. It outlives its class.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub id: Id,
    pub class_id: Id,
    pub action: Action,
    pub actor_id: Option<Id>,
    pub recorded_at: Timestamp,
    pub snapshot: Revision,
}

/// A stored JSON record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: Id,
    pub class_id: Id,
    pub name: String,
    pub description: String,
    pub data: Json,
    /// Raised by every write, and never by validation.
    pub revision: i64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// The result of checking one revision of an object against one revision of a schema.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub class_id: Id,
    pub object_id: Id,
    pub schema_revision: i64,
    pub object_revision: i64,
    pub valid: bool,
    pub validated_at: Timestamp,
}

/// What a [`Dependent`](crate::Dependent) made of an object. It holds while both fences match.
#[derive(Debug, Clone, PartialEq)]
pub struct Derived {
    pub class_id: Id,
    pub object_id: Id,
    pub generation: i64,
    pub object_revision: i64,
    pub value: Json,
}

/// A layout, or a fragment of one, for HTML reports.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub id: Id,
    pub collection_id: Id,
    pub name: String,
    pub description: String,
    pub content_type: String,
    pub template: String,
}

/// One [`Finding`](crate::Finding), kept apart from its task so that checkpoints stay small.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredFinding {
    pub task_id: Id,
    pub object_id: Id,
    pub body: Json,
}

/// What a task produced: an HTML report, a backup or the results of an import.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    pub task_id: Id,
    pub body: String,
}

words! {
    /// What an event is about.
    Entity {
        Principal = "principal",
        Token = "token",
        Collection = "collection",
        Template = "template",
        Class = "class",
        ClassSchema = "class_schema",
        Object = "object",
        ObjectValidation = "object_validation",
        Task = "task",
        Restore = "restore",
    }
}

words! {
    /// What happened.
    Action {
        Created = "created",
        Updated = "updated",
        Deleted = "deleted",
        Staged = "staged",
        Abandoned = "abandoned",
        Activated = "activated",
        Retired = "retired",
        Queued = "queued",
        Started = "started",
        Recovered = "recovered",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Superseded = "superseded",
    }
}

/// An event with its audit document, committed with the change that it describes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Rises in commit order.
    pub id: Id,
    pub occurred_at: Timestamp,
    pub entity_type: Entity,
    pub entity_id: Id,
    pub action: Action,
    pub actor_id: Option<Id>,
    pub class_id: Option<Id>,
    pub task_id: Option<Id>,
    /// The audit document. It holds no values, paths or messages from objects.
    pub metadata: Json,
}
