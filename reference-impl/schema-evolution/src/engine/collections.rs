//! Collections, and the report layouts that they hold.

use serde::Deserialize;

use super::tx::{EVERYWHERE, Tx, Within};
use super::{Engine, Paging, check_labels};
use crate::Permission::{
    self, CreateTemplate, DeleteCollection, DeleteTemplate, ReadCollection, ReadTemplate,
    UpdateTemplate,
};
use crate::error::refuse;
use crate::report::Layout;
use crate::storage::{Mode, TOP, Table};
use crate::{Action, Caller, Class, Collection, Entity, Id, Resource, Result, Template};

const TEMPLATE_BYTES_MAX: usize = 256 * 1024;

/// A collection to create.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewCollection {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

impl NewCollection {
    /// One without a description.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), description: String::new() }
    }
}

/// A template to create.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewTemplate {
    pub collection_id: Id,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub content_type: String,
    pub template: String,
}

/// The fields of a template to change.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TemplatePatch {
    pub name: Option<String>,
    pub description: Option<String>,
    pub template: Option<String>,
}

impl Engine {
    /// Creates a collection.
    pub async fn create_collection(
        &self,
        caller: &Caller,
        new: NewCollection,
    ) -> Result<Collection> {
        let mut tx = self.begin(caller, Mode::Write, "create collection").await?;
        let collection = tx.add_collection(caller, new).await?;
        tx.commit().await.map(|()| collection)
    }

    /// Lists the collections that `caller` may read.
    pub async fn collections(&self, caller: &Caller, paging: Paging) -> Result<Vec<Collection>> {
        let mut tx = self.begin(caller, Mode::Read, "list collections").await?;
        let visible =
            |c: &Collection| self.allows(caller, ReadCollection, Resource::collection(c.id));
        tx.page(EVERYWHERE, paging, visible).await
    }

    /// Deletes a collection with its classes, objects, templates and reports.
    pub async fn delete_collection(&self, caller: &Caller, id: Id) -> Result<()> {
        self.require(caller, DeleteCollection, Resource::collection(id))?;
        let mut tx = self.begin(caller, Mode::Exclusive, "delete collection").await?;
        tx.get::<Collection>("collection", TOP, id).await?;
        for class in tx.all::<Class>(Within::Owner(id), 0).await? {
            tx.remove_class(&class).await?;
        }
        let templates = tx.all::<Template>(Within::Owner(id), 0).await?;
        tx.delete(Table::Template, TOP, templates.iter().map(|t| t.id).collect()).await?;
        tx.delete(Table::Collection, TOP, vec![id]).await?;
        tx.note(Entity::Collection, id, Action::Deleted);
        tx.commit().await
    }

    /// Stores a layout, or a fragment for layouts to include.
    pub async fn create_template(&self, caller: &Caller, new: NewTemplate) -> Result<Template> {
        let NewTemplate { collection_id, name, description, content_type, template } = new;
        self.require(caller, CreateTemplate, Resource::collection(collection_id))?;
        let mut tx = self.begin(caller, Mode::Write, "create template").await?;
        let id = tx.new_id(Table::Template).await?;
        let template = Template { id, collection_id, name, description, content_type, template };
        save_template(self, tx, template, Action::Created).await
    }

    /// Lists the templates that `caller` may read.
    pub async fn templates(&self, caller: &Caller, paging: Paging) -> Result<Vec<Template>> {
        let mut tx = self.begin(caller, Mode::Read, "list templates").await?;
        let visible =
            |t: &Template| self.allows(caller, ReadTemplate, Resource::collection(t.collection_id));
        tx.page(EVERYWHERE, paging, visible).await
    }

    /// Reads a template.
    pub async fn template(&self, caller: &Caller, id: Id) -> Result<Template> {
        let mut tx = self.begin(caller, Mode::Read, "read template").await?;
        self.template_for(&mut tx, caller, ReadTemplate, id).await
    }

    /// Changes a template. Reports that were made with it stay as they are.
    pub async fn update_template(
        &self,
        caller: &Caller,
        id: Id,
        patch: TemplatePatch,
    ) -> Result<Template> {
        let mut tx = self.begin(caller, Mode::Write, "update template").await?;
        let old = self.template_for(&mut tx, caller, UpdateTemplate, id).await?;
        let template = Template {
            name: patch.name.unwrap_or(old.name),
            description: patch.description.unwrap_or(old.description),
            template: patch.template.unwrap_or(old.template),
            ..old
        };
        save_template(self, tx, template, Action::Updated).await
    }

    /// Deletes a template.
    pub async fn delete_template(&self, caller: &Caller, id: Id) -> Result<()> {
        let mut tx = self.begin(caller, Mode::Write, "delete template").await?;
        self.template_for(&mut tx, caller, DeleteTemplate, id).await?;
        tx.delete(Table::Template, TOP, vec![id]).await?;
        tx.note(Entity::Template, id, Action::Deleted);
        tx.commit().await
    }

    pub(super) async fn template_for(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        permission: Permission,
        id: Id,
    ) -> Result<Template> {
        let template: Template = tx.get("template", TOP, id).await?;
        self.require(caller, permission, Resource::collection(template.collection_id))?;
        Ok(template)
    }
}

pub(super) fn check_template(template: &Template) -> Result<()> {
    check_labels(&template.name, &template.description)?;
    if template.content_type != "text/html" {
        refuse!(Invalid, "content_type must be text/html");
    }
    if template.template.len() > TEMPLATE_BYTES_MAX || template.template.contains('\0') {
        refuse!(Invalid, "a template has at most {TEMPLATE_BYTES_MAX} bytes and no NUL");
    }
    Ok(())
}

async fn save_template(
    engine: &Engine,
    mut tx: Tx,
    template: Template,
    action: Action,
) -> Result<Template> {
    check_template(&template)?;
    engine.renderer.render(Layout::syntax_check(&template)).await?;
    // The lock on the collection keeps two templates from taking one name.
    tx.get::<Collection>("collection", TOP, template.collection_id).await?;
    let siblings = tx.all::<Template>(Within::Owner(template.collection_id), 0).await?;
    if siblings.iter().any(|other| other.name == template.name && other.id != template.id) {
        refuse!(Conflict, "the collection already has a template named {:?}", template.name);
    }
    tx.put(&template).await?;
    tx.note(Entity::Template, template.id, action);
    tx.commit().await.map(|()| template)
}

impl Tx {
    pub(super) async fn add_collection(
        &mut self,
        caller: &Caller,
        NewCollection { name, description }: NewCollection,
    ) -> Result<Collection> {
        caller.require_admin("create a collection")?;
        check_labels(&name, &description)?;
        self.require_free::<Collection>(TOP, &name).await?;
        let collection =
            Collection { id: self.new_id(Table::Collection).await?, name, description };
        self.put(&collection).await?;
        self.note(Entity::Collection, collection.id, Action::Created);
        Ok(collection)
    }
}
