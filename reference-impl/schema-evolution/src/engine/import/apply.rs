//! Applies an import's items. One that is refused has written nothing, so the rest can go on.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::request::*;
use crate::Permission::{CreateObject, UpdateClass, UpdateObject};
use crate::engine::tx::Tx;
use crate::engine::{check_labels, to_micros};
use crate::error::refuse;
use crate::storage::{Query, Record, TOP, Table};
use crate::{
    Action, ActivationRequest, Caller, Class, Collection, Engine, Entity, ErrorKind, Id, NewClass,
    NewCollection, Object, Policy, Resource, Result, SchemaReference, Timestamp,
};

const CHUNK_OBJECTS: usize = 2048;

/// What each `ref` stands for. `None` if its item failed.
type Refs = HashMap<String, Option<Id>>;

pub(super) struct Import<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    tx: &'a mut Tx,
    overwrites: bool,
    dry_run: bool,
    collections: Refs,
    classes: Refs,
    results: Vec<ImportResult>,
}

impl<'a> Import<'a> {
    pub fn new(
        engine: &'a Engine,
        caller: &'a Caller,
        tx: &'a mut Tx,
        request: &ImportRequest,
    ) -> Self {
        Self {
            engine,
            caller,
            tx,
            overwrites: request.mode.collision_policy == CollisionPolicy::Overwrite,
            dry_run: request.dry_run,
            collections: Refs::new(),
            classes: Refs::new(),
            results: Vec::new(),
        }
    }

    pub async fn run(mut self, graph: ImportGraph) -> Result<Vec<ImportResult>> {
        for item in graph.collections {
            let at = self.list(Entity::Collection, &item.reference, &item.name);
            let outcome = self.collection(&item).await;
            let id = self.settle(at, outcome)?;
            declare(&mut self.collections, item.reference, id)?;
        }
        for item in graph.classes {
            let at = self.list(Entity::Class, &item.reference, &item.name);
            self.results[at].details = self.details(&item).await?;
            let outcome = self.class(&item).await;
            let id = self.settle(at, outcome)?;
            declare(&mut self.classes, item.reference, id)?;
        }
        let mut by_class: BTreeMap<Id, Vec<(usize, ImportObject)>> = BTreeMap::new();
        let mut found: HashMap<_, Result<Id>> = HashMap::new();
        for item in graph.objects {
            let at = self.list(Entity::Object, &item.reference, &item.name);
            let key = (item.class_ref.clone(), item.class_key.clone());
            if !found.contains_key(&key) {
                let class = resolve::<Class>(self.tx, &self.classes, "class", &key.0, &key.1).await;
                found.insert(key.clone(), class);
            }
            match &found[&key] {
                Ok(class_id) => by_class.entry(*class_id).or_default().push((at, item)),
                Err(error) => drop(self.settle(at, Err(error.clone()))?),
            }
        }
        for (class_id, items) in by_class {
            let (class, mut seen) = (self.tx.class(class_id).await?, HashSet::new());
            let mut items = items.into_iter().peekable();
            while items.peek().is_some() {
                let chunk = items.by_ref().take(CHUNK_OBJECTS).collect();
                self.objects(&class, chunk, &mut seen).await?;
            }
        }
        Ok(self.results)
    }

    fn list(&mut self, entity_kind: Entity, reference: &Option<String>, name: &str) -> usize {
        self.results.push(ImportResult {
            item_ref: reference.clone(),
            entity_kind,
            identifier: name.to_owned(),
            outcome: ImportOutcome::Failed,
            id: None,
            error: None,
            details: None,
        });
        self.results.len() - 1
    }

    /// Records an item's outcome. Only a failure of storage ends the import.
    fn settle(&mut self, at: usize, outcome: Result<Id>) -> Result<Option<Id>> {
        let result = &mut self.results[at];
        match outcome {
            Ok(id) => (result.outcome, result.id) = (ImportOutcome::Succeeded, Some(id)),
            Err(error) if error.kind == ErrorKind::Storage => return Err(error),
            Err(error) => result.error = Some(error.message),
        }
        Ok(result.id)
    }

    fn require_overwrite(&self, name: &str) -> Result<()> {
        if !self.overwrites {
            refuse!(
                Conflict,
                "{name:?} exists; to replace it, set mode.collision_policy to overwrite"
            );
        }
        Ok(())
    }

    async fn collection(&mut self, item: &ImportCollection) -> Result<Id> {
        let (name, description) = (item.name.clone(), item.description.clone());
        let Some(Collection { id, .. }) = self.tx.named(TOP, &name).await? else {
            return Ok(self
                .tx
                .add_collection(self.caller, NewCollection { name, description })
                .await?
                .id);
        };
        self.caller.require_admin("overwrite a collection")?;
        self.require_overwrite(&name)?;
        check_labels(&name, &description)?;
        self.tx.put(&Collection { id, name, description }).await?;
        self.tx.note(Entity::Collection, id, Action::Updated);
        Ok(id)
    }

    async fn details(&mut self, item: &ImportClass) -> Result<Option<Box<ImportDetails>>> {
        let Some(schema_activation) = item.schema_activation else { return Ok(None) };
        let mut impact = None;
        if let Some(task_id) = schema_activation.impact_task_id.filter(|_| self.dry_run)
            && let Some(class) = self.tx.named::<Class>(TOP, &item.name).await?
            && self.engine.allows(
                self.caller,
                crate::Permission::ReadClass,
                Resource::class(&class),
            )
        {
            match self.tx.work(&class, task_id).await {
                Ok(mut work) => {
                    let limit = self.engine.budgets.report_bytes;
                    self.tx.add_findings(&mut work, "report_bytes", limit).await?;
                    impact = Some(work);
                }
                // The activation itself will say what is wrong with the task.
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Some(Box::new(ImportDetails { schema_activation, impact })))
    }

    async fn class(&mut self, item: &ImportClass) -> Result<Id> {
        let (engine, refs) = (self.engine, &self.collections);
        let (reference, key) = (&item.collection_ref, &item.collection_key);
        let home = resolve::<Collection>(self.tx, refs, "collection", reference, key).await?;
        let policy =
            Policy { json_schema: item.json_schema.clone(), validate_schema: item.validate_schema };
        let description = item.description.clone();
        let Some(mut class) = self.tx.named::<Class>(TOP, &item.name).await? else {
            if item.schema_activation.is_some() {
                refuse!(Invalid, "a new class starts at revision 1; leave schema_activation out");
            }
            let new = NewClass { description, ..NewClass::new(home, &item.name, policy) };
            return Ok(engine.add_class(self.tx, self.caller, new).await?.id);
        };
        engine.require(self.caller, UpdateClass, Resource::class(&class))?;
        self.require_overwrite(&item.name)?;
        check_labels(&item.name, &description)?;
        if class.collection_id != home {
            refuse!(Conflict, "the class is in another collection; an import does not move it");
        }
        if let Some(wanted) = item.schema_activation {
            let target = SchemaReference { class_id: class.id, revision: wanted.revision };
            let revision = self.tx.revision(target).await?;
            if !revision.policy().is_equivalent(&policy) {
                refuse!(
                    Conflict,
                    "json_schema and validate_schema must be those of revision {}",
                    wanted.revision
                );
            }
            let ImportActivation { expected_active_revision, policy, impact_task_id, .. } = wanted;
            let request = ActivationRequest { expected_active_revision, policy, impact_task_id };
            engine.switch(self.tx, &mut class, revision, request).await?;
        } else {
            engine.replace_policy(self.tx, &mut class, policy).await?;
        }
        class.description = description;
        self.tx.save_class(&mut class).await.map(|()| class.id)
    }

    async fn objects(
        &mut self,
        class: &Class,
        items: Vec<(usize, ImportObject)>,
        seen: &mut HashSet<String>,
    ) -> Result<()> {
        let names = items.iter().map(|(_, item)| &item.name).filter(|name| !name.contains('\0'));
        let names: Vec<String> = names.cloned().collect();
        let query = Query::Named { table: Table::Object, parent: class.id, names: &names };
        let stored: HashMap<String, Object> =
            self.tx.read::<Object>(query).await?.into_iter().map(|o| (o.name.clone(), o)).collect();
        let new = items.iter().filter(|(_, item)| !stored.contains_key(&item.name)).count();
        let mut ids = self.tx.new_ids(Table::Object, new).await?.into_iter();
        let mut writes = self.engine.writes(class);
        for (at, item) in items {
            let old = stored.get(&item.name);
            let id = old.map(|old| old.id).or_else(|| ids.next()).unwrap_or_default();
            let outcome = self.object(class, id, old, item, seen).and_then(|object| {
                writes.as_mut().map_err(|error| error.clone())?.add(object).map(|()| id)
            });
            self.settle(at, outcome)?;
        }
        match writes {
            Ok(writes) => writes.save(self.tx).await,
            Err(_) => Ok(()),
        }
    }

    fn object(
        &self,
        class: &Class,
        id: Id,
        old: Option<&Object>,
        ImportObject { name, description, data, timestamps, .. }: ImportObject,
        seen: &mut HashSet<String>,
    ) -> Result<Object> {
        if !seen.insert(name.clone()) {
            refuse!(Conflict, "the import has an earlier object of this class named {name:?}");
        }
        if old.is_some() {
            self.engine.require(self.caller, UpdateObject, Resource::object(class, id))?;
            self.require_overwrite(&name)?;
        } else {
            self.engine.require(self.caller, CreateObject, Resource::class(class))?;
        }
        let (created_at, updated_at) = match timestamps {
            Some(given)
                if !(Timestamp::UNIX_EPOCH..=given.updated_at).contains(&given.created_at) =>
            {
                refuse!(Invalid, "created_at must lie between 1970 and updated_at")
            }
            Some(given) => (to_micros(given.created_at), to_micros(given.updated_at)),
            None => (old.map_or(self.tx.now, |old| old.created_at), self.tx.now),
        };
        let (class_id, revision) = (class.id, old.map_or(1, |old| old.revision + 1));
        Ok(Object { id, class_id, name, description, data, revision, created_at, updated_at })
    }
}

fn declare(refs: &mut Refs, reference: Option<String>, id: Option<Id>) -> Result<()> {
    if let Some(reference) = reference
        && refs.insert(reference.clone(), id).is_some()
    {
        refuse!(Invalid, "two items have the ref {reference:?}; rename one");
    }
    Ok(())
}

async fn resolve<R: Record>(
    tx: &mut Tx,
    refs: &Refs,
    what: &str,
    reference: &Option<String>,
    key: &Option<NameKey>,
) -> Result<Id> {
    match (reference, key) {
        (Some(reference), None) => match refs.get(reference) {
            Some(Some(id)) => Ok(*id),
            Some(None) => refuse!(Conflict, "its {what} {reference:?} failed to import"),
            None => refuse!(Invalid, "no {what} in the import has the ref {reference:?}"),
        },
        (None, Some(NameKey { name })) => match tx.named::<R>(TOP, name).await? {
            Some(record) => Ok(record.into_row().key().1),
            None => refuse!(NotFound, "there is no {what} named {name:?}"),
        },
        _ => refuse!(Invalid, "give exactly one of {what}_ref and {what}_key"),
    }
}
