//! Objects. Every write is validated, and commits together with its evidence.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::dependent::Derive;
use super::inspection::audit;
use super::tx::{Tx, Within};
use super::{Engine, Paging, check_labels};
use crate::Permission::{self, CreateObject, DeleteObject, ReadObject, UpdateObject};
use crate::error::refuse;
use crate::json::present;
use crate::schema::{Compiled, Document};
use crate::storage::{Mode, Table};
use crate::{
    Action, Budgets, Caller, Class, Derived, Entity, ErrorKind, Evidence, Id, Json, Object,
    Resource, Result,
};

const PATCH_OPERATIONS_MAX: usize = 1000;

/// An object to create.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewObject {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub data: Json,
}

impl NewObject {
    /// One without a description.
    pub fn new(name: &str, data: impl Into<Json>) -> Self {
        Self { name: name.into(), description: String::new(), data: data.into() }
    }
}

/// The fields of an object to change.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectPatch {
    /// Moves the object to this class.
    pub class_id: Option<Id>,
    pub name: Option<String>,
    pub description: Option<String>,
    #[serde(default, deserialize_with = "present")]
    pub data: Option<Json>,
}

/// Objects of one class that have passed its checks, and wait to be written.
pub(super) struct Writes {
    class: Class,
    budgets: Arc<Budgets>,
    validator: Option<Arc<Compiled>>,
    derive: Option<Derive>,
    objects: Vec<Object>,
    derived: Vec<Derived>,
}

impl Writes {
    pub fn add(&mut self, object: Object) -> Result<()> {
        check_labels(&object.name, &object.description)?;
        let is_read = self.validator.is_some() || self.derive.is_some();
        let document = is_read.then(|| Document::admit(&object.data, &self.budgets)).transpose()?;
        if let (Some(validator), Some(document)) = (&self.validator, &document)
            && let Some(issue) =
                validator.mismatch(document)?.and_then(|d| d.issues.into_iter().next())
        {
            refuse!(
                Invalid,
                "the data does not satisfy schema revision {} at {}. {}",
                self.class.active_revision,
                issue.place(),
                issue.message
            );
        }
        if let (Some(derive), Some(document)) = (&self.derive, &document) {
            self.derived.push(Derived {
                class_id: self.class.id,
                object_id: object.id,
                generation: self.class.derived_generation,
                object_revision: object.revision,
                value: Json::from(&derive(document.value())),
            });
        }
        self.objects.push(object);
        Ok(())
    }

    pub async fn save(self, tx: &mut Tx) -> Result<()> {
        let (class_id, schema) = (self.class.id, self.class.active());
        let mut evidence = Vec::new();
        for &Object { id, revision, .. } in &self.objects {
            let action = if revision == 1 { Action::Created } else { Action::Updated };
            let change = Json::trusted(format!(r#"{{"object_revision":{revision}}}"#));
            tx.emit(Entity::Object, id, action, change).class_id = Some(class_id);
            if self.validator.is_some() {
                evidence.push(tx.evidence(schema, id, revision, true));
                let audit = audit(schema, revision, "valid", true);
                tx.emit(Entity::ObjectValidation, id, Action::Succeeded, audit).class_id =
                    Some(class_id);
            }
        }
        tx.put_all(self.objects).await?;
        tx.put_all::<Evidence>(evidence).await?;
        tx.put_all(self.derived).await
    }
}

impl Engine {
    pub(super) fn writes(&self, class: &Class) -> Result<Writes> {
        Ok(Writes {
            class: class.clone(),
            budgets: self.budgets.clone(),
            validator: self.validator(&class.policy())?,
            derive: self.dependent.prepare(class),
            objects: Vec::new(),
            derived: Vec::new(),
        })
    }

    /// Creates an object.
    pub async fn create_object(
        &self,
        caller: &Caller,
        class_id: Id,
        new: NewObject,
    ) -> Result<Object> {
        let created = self.create_objects(caller, class_id, vec![new]).await?.pop();
        created.ok_or_else(|| ErrorKind::Storage.because("storage allocated no id"))
    }

    /// Creates all of these objects, with rising ids, or none.
    pub async fn create_objects(
        &self,
        caller: &Caller,
        class_id: Id,
        new: Vec<NewObject>,
    ) -> Result<Vec<Object>> {
        let (mut tx, class) =
            self.open_class(caller, CreateObject, class_id, Mode::Write, "create object").await?;
        let mut writes = self.writes(&class)?;
        let ids = tx.new_ids(Table::Object, new.len()).await?;
        let (created_at, updated_at) = (tx.now, tx.now);
        for (id, NewObject { name, description, data }) in ids.into_iter().zip(new) {
            let revision = 1;
            writes.add(Object {
                id,
                class_id,
                name,
                description,
                data,
                revision,
                created_at,
                updated_at,
            })?;
        }
        let objects = writes.objects.clone();
        writes.save(&mut tx).await?;
        tx.commit().await.map(|()| objects)
    }

    /// Lists the objects of a class that `caller` may read.
    pub async fn objects(
        &self,
        caller: &Caller,
        class_id: Id,
        paging: Paging,
    ) -> Result<Vec<Object>> {
        let mut tx = self.begin(caller, Mode::Read, "list objects").await?;
        let class = tx.class(class_id).await?;
        let visible = |o: &Object| self.allows(caller, ReadObject, Resource::object(&class, o.id));
        tx.page(Within::Parent(class_id), paging, visible).await
    }

    /// Reads an object, whether or not it satisfies the active schema.
    pub async fn object(&self, caller: &Caller, class_id: Id, id: Id) -> Result<Object> {
        let mut tx = self.begin(caller, Mode::Read, "read object").await?;
        Ok(self.object_for(&mut tx, caller, ReadObject, class_id, id).await?.1)
    }

    /// Changes an object, or moves it to another class.
    pub async fn update_object(
        &self,
        caller: &Caller,
        class_id: Id,
        id: Id,
        patch: ObjectPatch,
    ) -> Result<Object> {
        let mut tx = self.begin(caller, Mode::Write, "update object").await?;
        let target = patch.class_id.unwrap_or(class_id);
        if target < class_id {
            // Two moves in opposite directions must lock their classes in the same order.
            tx.class(target).await?;
        }
        let (mut class, old) = self.editable(&mut tx, caller, class_id, id).await?;
        if target != class_id {
            self.require(caller, DeleteObject, Resource::object(&class, id))?;
            class = tx.class(target).await?;
            self.require(caller, CreateObject, Resource::class(&class))?;
            tx.remove_object(class_id, id).await?;
        }
        let object = Object {
            class_id: target,
            name: patch.name.unwrap_or(old.name),
            description: patch.description.unwrap_or(old.description),
            data: patch.data.unwrap_or(old.data),
            ..old
        };
        self.rewrite(tx, &class, object).await
    }

    /// Applies an RFC 6902 JSON Patch to an object's data.
    pub async fn patch_data(
        &self,
        caller: &Caller,
        class_id: Id,
        id: Id,
        patch: &Json,
    ) -> Result<Object> {
        let mut tx = self.begin(caller, Mode::Write, "patch object").await?;
        let (class, object) = self.editable(&mut tx, caller, class_id, id).await?;
        let data = patched(&object.data, patch, &self.budgets)?;
        self.rewrite(tx, &class, Object { data, ..object }).await
    }

    /// Deletes an object.
    pub async fn delete_object(&self, caller: &Caller, class_id: Id, id: Id) -> Result<()> {
        let mut tx = self.begin(caller, Mode::Write, "delete object").await?;
        self.object_for(&mut tx, caller, DeleteObject, class_id, id).await?;
        tx.remove_object(class_id, id).await?;
        tx.note(Entity::Object, id, Action::Deleted).class_id = Some(class_id);
        tx.commit().await
    }

    /// An edit answers with the whole object, so it takes the right to read it too.
    async fn editable(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        class_id: Id,
        id: Id,
    ) -> Result<(Class, Object)> {
        let (class, object) = self.object_for(tx, caller, UpdateObject, class_id, id).await?;
        self.require(caller, ReadObject, Resource::object(&class, id)).map(|()| (class, object))
    }

    pub(super) async fn object_for(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        permission: Permission,
        class_id: Id,
        id: Id,
    ) -> Result<(Class, Object)> {
        let class = tx.class(class_id).await?;
        self.require(caller, permission, Resource::object(&class, id))?;
        Ok((class, tx.get("object", class_id, id).await?))
    }

    async fn rewrite(&self, mut tx: Tx, class: &Class, object: Object) -> Result<Object> {
        let object = Object { revision: object.revision + 1, updated_at: tx.now, ..object };
        let mut writes = self.writes(class)?;
        writes.add(object.clone())?;
        writes.save(&mut tx).await?;
        tx.commit().await.map(|()| object)
    }
}

fn patched(data: &Json, patch: &Json, budgets: &Budgets) -> Result<Json> {
    if data.has_inexact_number() || patch.has_inexact_number() {
        refuse!(Invalid, "patching would round a very long number; send the whole of data instead");
    }
    let Ok(json_patch::Patch(operations)) = serde_json::from_str(patch.as_str()) else {
        refuse!(Invalid, "a JSON Patch is an array of objects with op, path, and value or from");
    };
    if operations.len() > PATCH_OPERATIONS_MAX {
        refuse!(OverBudget, "a patch has at most {PATCH_OPERATIONS_MAX} operations; split it");
    }
    let mut value: Value = data.to_value()?;
    for (at, operation) in operations.iter().enumerate() {
        if let Err(error) = json_patch::patch_unsafe(&mut value, std::slice::from_ref(operation)) {
            refuse!(Conflict, "operation {at} of the patch does not apply: {}", error.kind);
        }
        // A few copies or moves could otherwise multiply the document's size or depth unchecked.
        if matches!(
            operation,
            json_patch::PatchOperation::Copy(_) | json_patch::PatchOperation::Move(_)
        ) {
            Document::admit(&Json::from(&value), budgets)?;
        }
        if matches!(
            operation,
            json_patch::PatchOperation::Add(_) | json_patch::PatchOperation::Replace(_)
        ) && operation.path().count() > budgets.depth
        {
            refuse!(OverBudget, "operation {at} goes past the budget depth of {}", budgets.depth);
        }
    }
    Ok(Json::from(&value))
}

impl Tx {
    async fn remove_object(&mut self, class_id: Id, id: Id) -> Result<()> {
        for table in [Table::Derived, Table::Evidence, Table::Object] {
            self.delete(table, class_id, vec![id]).await?;
        }
        Ok(())
    }
}
