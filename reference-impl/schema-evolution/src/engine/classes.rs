//! Classes, each of which shows the policy of its active revision.

use serde::Deserialize;

use super::dependent::check_fields;
use super::tx::{EVERYWHERE, Tx, Within};
use super::{ActivationRequest, Engine, Paging, check_labels};
use crate::Permission::{CreateClass, DeleteClass, ReadClass, UpdateClass};
use crate::error::refuse;
use crate::json::present;
use crate::storage::{Change, Mode, TOP, Table};
use crate::{
    Action, Caller, Cause, Class, Collection, ComputedField, Entity, Id, Json, Policy, Resource,
    Result, Revision, RevisionStatus, Task, WorkStatus,
};

/// A class to create. Its policy becomes revision 1.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewClass {
    pub collection_id: Id,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub json_schema: Option<Json>,
    #[serde(default)]
    pub validate_schema: bool,
    #[serde(default)]
    pub computed_fields: Vec<ComputedField>,
}

impl NewClass {
    /// One without a description or computed fields.
    pub fn new(collection_id: Id, name: &str, policy: Policy) -> Self {
        Self {
            collection_id,
            name: name.into(),
            description: String::new(),
            json_schema: policy.json_schema,
            validate_schema: policy.validate_schema,
            computed_fields: Vec::new(),
        }
    }
}

/// The fields of a class to change. Its policy can be changed here only while it is empty.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassPatch {
    pub collection_id: Option<Id>,
    pub name: Option<String>,
    pub description: Option<String>,
    #[serde(default, deserialize_with = "present")]
    pub json_schema: Option<Option<Json>>,
    pub validate_schema: Option<bool>,
    pub computed_fields: Option<Vec<ComputedField>>,
}

impl Engine {
    /// Creates a class.
    pub async fn create_class(&self, caller: &Caller, new: NewClass) -> Result<Class> {
        let mut tx = self.begin(caller, Mode::Write, "create class").await?;
        let class = self.add_class(&mut tx, caller, new).await?;
        tx.commit().await.map(|()| class)
    }

    /// Refuses before it writes anything, as a best-effort import needs.
    pub(super) async fn add_class(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        new: NewClass,
    ) -> Result<Class> {
        self.require(caller, CreateClass, Resource::collection(new.collection_id))?;
        check_labels(&new.name, &new.description)?;
        check_fields(&new.computed_fields)?;
        let policy = Policy { json_schema: new.json_schema, validate_schema: new.validate_schema };
        self.check_policy(&policy)?;
        tx.get::<Collection>("collection", TOP, new.collection_id).await?;
        tx.require_free::<Class>(TOP, &new.name).await?;
        let class = Class {
            id: tx.new_id(Table::Class).await?,
            collection_id: new.collection_id,
            name: new.name,
            description: new.description,
            json_schema: policy.json_schema.clone(),
            validate_schema: policy.validate_schema,
            computed_fields: new.computed_fields,
            revision: 1,
            created_at: tx.now,
            updated_at: tx.now,
            active_revision: 1,
            last_revision: 1,
            object_epoch: 0,
            derived_generation: 0,
        };
        tx.put(&class).await?;
        let staged = tx.new_revision(&class, policy);
        let first =
            Revision { status: RevisionStatus::Active, activated_at: Some(tx.now), ..staged };
        tx.save_revision(&first, Action::Created).await?;
        tx.note(Entity::Class, class.id, Action::Created).class_id = Some(class.id);
        Ok(class)
    }

    /// Lists the classes that `caller` may read.
    pub async fn classes(&self, caller: &Caller, paging: Paging) -> Result<Vec<Class>> {
        let mut tx = self.begin(caller, Mode::Read, "list classes").await?;
        tx.page(EVERYWHERE, paging, |c| self.allows(caller, ReadClass, Resource::class(c))).await
    }

    /// Reads a class.
    pub async fn class(&self, caller: &Caller, id: Id) -> Result<Class> {
        Ok(self.open_class(caller, ReadClass, id, Mode::Read, "read class").await?.1)
    }

    /// Reads the class with this name.
    pub async fn class_by_name(&self, caller: &Caller, name: &str) -> Result<Class> {
        let mut tx = self.begin(caller, Mode::Read, "read class").await?;
        let Some(class) = tx.named::<Class>(TOP, name).await? else {
            refuse!(NotFound, "there is no class named {name:?}");
        };
        self.require(caller, ReadClass, Resource::class(&class)).map(|()| class)
    }

    /// Changes a class, or moves it to another collection.
    pub async fn update_class(&self, caller: &Caller, id: Id, patch: ClassPatch) -> Result<Class> {
        let (mut tx, mut class) =
            self.open_class(caller, UpdateClass, id, Mode::Write, "update class").await?;
        if let Some(target) = patch.collection_id.filter(|&to| to != class.collection_id) {
            self.require(caller, DeleteClass, Resource::class(&class))?;
            self.require(caller, CreateClass, Resource::collection(target))?;
            class.collection_id = tx.get::<Collection>("collection", TOP, target).await?.id;
        }
        class.name = patch.name.unwrap_or(class.name);
        class.description = patch.description.unwrap_or(class.description);
        check_labels(&class.name, &class.description)?;
        let policy = Policy {
            json_schema: patch.json_schema.unwrap_or_else(|| class.json_schema.clone()),
            validate_schema: patch.validate_schema.unwrap_or(class.validate_schema),
        };
        self.replace_policy(&mut tx, &mut class, policy).await?;
        if let Some(fields) = patch.computed_fields.filter(|new| *new != class.computed_fields) {
            check_fields(&fields)?;
            class.computed_fields = fields;
            self.invalidate_derived(&mut tx, &mut class, Cause::Request).await?;
        }
        tx.save_class(&mut class).await?;
        tx.commit().await.map(|()| class)
    }

    /// Gives an empty class a new policy in one step. Refuses before it writes anything.
    pub(super) async fn replace_policy(
        &self,
        tx: &mut Tx,
        class: &mut Class,
        policy: Policy,
    ) -> Result<()> {
        if policy.is_equivalent(&class.policy()) {
            return Ok(());
        }
        self.check_policy(&policy)?;
        if tx.last_object(class.id).await? != 0 {
            refuse!(
                Conflict,
                "the class has objects, so stage the policy as a schema revision and activate that"
            );
        }
        let request = ActivationRequest::strict(class.active_revision, None);
        let staged = tx.stage(class, policy).await?;
        self.switch(tx, class, staged, request).await.map(drop)
    }

    /// Deletes a class with its objects, findings and reports. Its schema history stays.
    pub async fn delete_class(&self, caller: &Caller, id: Id) -> Result<()> {
        let (mut tx, class) =
            self.open_class(caller, DeleteClass, id, Mode::Write, "delete class").await?;
        tx.remove_class(&class).await?;
        tx.commit().await
    }
}

impl Tx {
    pub(super) async fn save_class(&mut self, class: &mut Class) -> Result<()> {
        class.revision += 1;
        class.updated_at = self.now;
        self.note(Entity::Class, class.id, Action::Updated).class_id = Some(class.id);
        self.put(class).await
    }

    pub(super) async fn remove_class(&mut self, class: &Class) -> Result<()> {
        let parent = class.id;
        for mut task in self.all::<Task>(Within::Owner(parent), 0).await? {
            if task.status == WorkStatus::Running {
                self.finish(&mut task, WorkStatus::Cancelled, Some("the class was deleted"))
                    .await?;
            }
            self.write(Change::DeleteChildren { table: Table::StoredFinding, parent: task.id })
                .await?;
            self.delete(Table::Output, TOP, vec![task.id]).await?;
        }
        for revision in self.all::<Revision>(Within::Parent(parent), 0).await? {
            self.record_history(&revision, Action::Deleted).await?;
        }
        for table in [Table::Derived, Table::Evidence, Table::Object] {
            self.write(Change::DeleteChildren { table, parent }).await?;
        }
        self.delete(Table::Class, TOP, vec![parent]).await?;
        self.write(Change::DeleteChildren { table: Table::Revision, parent }).await?;
        self.emit_schema(parent, Action::Deleted, &serde_json::json!({"schema": class.active()}));
        self.note(Entity::Class, parent, Action::Deleted).class_id = Some(parent);
        Ok(())
    }
}
