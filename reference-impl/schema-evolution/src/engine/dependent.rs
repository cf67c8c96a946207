//! What is derived from objects under a schema, and must be rebuilt when that changes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tx::Tx;
use super::{Engine, check_labels};
use crate::error::refuse;
use crate::storage::Mode;
use crate::{
    Caller, Cause, Class, ComputedField, Derived, Id, Json, Permission, Result, SchemaReference,
    WorkKind,
};

const FIELDS_MAX: usize = 32;

/// Makes a derived value from one object's data.
pub type Derive = Box<dyn Fn(&Value) -> Value + Send + Sync>;

/// Something kept for each object. Writes refresh it; an activation outdates it for the whole
/// class at once and queues a rebuild, which cannot commit after the next activation.
pub trait Dependent: Send + Sync {
    /// How to derive values under the class's active schema, or `None` if it has none.
    fn prepare(&self, class: &Class) -> Option<Derive>;
}

/// The default [`Dependent`]: each class's [`ComputedField`]s.
pub struct ComputedFields;

impl Dependent for ComputedFields {
    fn prepare(&self, class: &Class) -> Option<Derive> {
        if class.computed_fields.is_empty() {
            return None;
        }
        let schema = class.json_schema.as_ref().and_then(|s| s.to_value().ok()).unwrap_or_default();
        let fields: Vec<_> = (class.computed_fields.iter())
            .map(|field| {
                let place = format!("{}/default", field.pointer.replace('/', "/properties/"));
                (field.clone(), schema.pointer(&place).cloned().unwrap_or_default())
            })
            .collect();
        Some(Box::new(move |data| {
            let value = |(field, default): &(ComputedField, Value)| {
                (field.name.clone(), data.pointer(&field.pointer).unwrap_or(default).clone())
            };
            Value::Object(fields.iter().map(value).collect())
        }))
    }
}

pub(super) fn check_fields(fields: &[ComputedField]) -> Result<()> {
    let names: HashSet<_> = fields.iter().map(|field| &field.name).collect();
    if fields.len() > FIELDS_MAX || names.len() < fields.len() {
        refuse!(Invalid, "a class has at most {FIELDS_MAX} computed fields, with different names");
    }
    fields.iter().try_for_each(|field| {
        if !field.pointer.starts_with('/') {
            refuse!(Invalid, "the pointer of {:?} must start with /, as in /owner", field.name);
        }
        check_labels(&field.name, &field.pointer)
    })
}

/// An object's derived values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Computed {
    pub schema: SchemaReference,
    pub object_revision: i64,
    /// A rebuild has yet to reach the object, so there are no `values`.
    pub pending: bool,
    pub values: Option<Json>,
}

impl Engine {
    /// Reads an object's derived values. Outdated ones are never returned.
    pub async fn computed(&self, caller: &Caller, class_id: Id, id: Id) -> Result<Computed> {
        let mut tx = self.begin(caller, Mode::Read, "read computed").await?;
        let (class, object) =
            self.object_for(&mut tx, caller, Permission::ReadObject, class_id, id).await?;
        let values = (tx.find::<Derived>(class_id, id).await?)
            .filter(|d| {
                (d.generation, d.object_revision) == (class.derived_generation, object.revision)
            })
            .map(|derived| derived.value);
        let pending = values.is_none() && self.dependent.prepare(&class).is_some();
        Ok(Computed { schema: class.active(), object_revision: object.revision, pending, values })
    }

    /// Outdates what was derived, and queues its rebuild. The caller then saves `class`.
    pub(super) async fn invalidate_derived(
        &self,
        tx: &mut Tx,
        class: &mut Class,
        cause: Cause,
    ) -> Result<Option<Id>> {
        class.derived_generation += 1;
        self.queue_rebuild(tx, class, cause).await
    }

    pub(super) async fn queue_rebuild(
        &self,
        tx: &mut Tx,
        class: &Class,
        cause: Cause,
    ) -> Result<Option<Id>> {
        if self.dependent.prepare(class).is_none() {
            return Ok(None);
        }
        Ok(Some(tx.queue_scan(class, WorkKind::Rebuild, class.active(), cause).await?.id))
    }

    /// Derives every object's values afresh, as is needed after a rebuild has failed.
    pub async fn request_rebuild(&self, caller: &Caller, class_id: Id) -> Result<super::TaskView> {
        caller.require_admin("request a rebuild")?;
        let (mut tx, class) = self
            .open_class(caller, Permission::UpdateClass, class_id, Mode::Write, "request rebuild")
            .await?;
        if self.dependent.prepare(&class).is_none() {
            refuse!(Conflict, "the class has no computed fields to rebuild");
        }
        let task = tx.request_scan(&class, WorkKind::Rebuild, class.active()).await?;
        tx.commit().await.map(|()| task.into())
    }
}
