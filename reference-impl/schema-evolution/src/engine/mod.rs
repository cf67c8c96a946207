//! The rules. Each call that changes anything is one transaction, and checks its permissions
//! against rows that it has locked.

mod analysis;
mod backup;
mod classes;
mod collections;
mod compliance;
mod dependent;
mod identity;
mod import;
mod inspection;
mod objects;
mod reports;
mod restore;
mod revisions;
mod tasks;
mod tx;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub use self::analysis::Detail;
pub use self::backup::{BACKUP_VERSION, Backup, BackupRequest, SchemaState};
pub use self::classes::{ClassPatch, NewClass};
pub use self::collections::{NewCollection, NewTemplate, TemplatePatch};
pub use self::compliance::*;
pub use self::dependent::{Computed, ComputedFields, Dependent, Derive};
pub use self::identity::NewPrincipal;
pub use self::import::request::*;
pub use self::inspection::Batch;
pub use self::objects::{NewObject, ObjectPatch};
pub use self::reports::ReportRequest;
pub use self::revisions::{Activation, ActivationRequest};
pub use self::tasks::{TaskMetrics, TaskView};
use self::tx::Tx;
pub use self::worker::{Advance, Claim};
use crate::error::refuse;
use crate::report::{InProcess, Renderer};
use crate::schema::{self, Compiled};
use crate::storage::{Memory, Mode, Storage};
use crate::{
    Authorizer, Budgets, Caller, Class, Id, Json, Permission, Policy, Resource, Result,
    StoredGrants,
};

const COMPILED_SCHEMAS_MAX: usize = 256;
const NAME_BYTES_MAX: usize = 512;
const DESCRIPTION_BYTES_MAX: usize = 16 * 1024;

/// Tells the time.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The schema-evolution service, without any transport. Clones share everything.
#[derive(Clone)]
pub struct Engine {
    storage: Arc<dyn Storage>,
    budgets: Arc<Budgets>,
    clock: Clock,
    authorizer: Arc<dyn Authorizer>,
    dependent: Arc<dyn Dependent>,
    renderer: Arc<dyn Renderer>,
    compiled: Arc<Mutex<HashMap<Json, Arc<Compiled>>>>,
}

impl Engine {
    /// An engine on `storage`, with the system clock, [`StoredGrants`] and [`ComputedFields`].
    pub fn new(storage: Arc<dyn Storage>, budgets: Budgets) -> Result<Self> {
        budgets.check()?;
        Ok(Self {
            storage,
            budgets: Arc::new(budgets),
            clock: Arc::new(Timestamp::now),
            authorizer: Arc::new(StoredGrants),
            dependent: Arc::new(ComputedFields),
            renderer: Arc::new(InProcess),
            compiled: Arc::default(),
        })
    }

    /// An engine on new, empty [`Memory`].
    pub fn in_memory(budgets: Budgets) -> Result<Self> {
        Self::new(Arc::new(Memory::default()), budgets)
    }

    /// The same engine on other storage.
    pub fn with_storage(self, storage: Arc<dyn Storage>) -> Self {
        Self { storage, ..self }
    }

    /// The same engine with another clock.
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// The same engine with another source of permissions.
    pub fn with_authorizer(self, authorizer: Arc<dyn Authorizer>) -> Self {
        Self { authorizer, ..self }
    }

    /// The same engine, keeping something else in step with objects and schemas.
    pub fn with_dependent(self, dependent: Arc<dyn Dependent>) -> Self {
        Self { dependent, ..self }
    }

    /// The same engine, running report layouts somewhere else.
    pub fn with_renderer(self, renderer: Arc<dyn Renderer>) -> Self {
        Self { renderer, ..self }
    }

    /// The limits in force.
    pub fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    fn now(&self) -> Timestamp {
        to_micros((self.clock)())
    }

    async fn begin(&self, caller: &Caller, mode: Mode, purpose: &'static str) -> Result<Tx> {
        let inner = self.storage.begin(mode, purpose).await?;
        Ok(Tx::new(inner, mode, self.now(), caller.principal_id))
    }

    /// Starts a transaction on a class that `caller` has `permission` for. A write locks it.
    async fn open_class(
        &self,
        caller: &Caller,
        permission: Permission,
        class_id: Id,
        mode: Mode,
        purpose: &'static str,
    ) -> Result<(Tx, Class)> {
        let mut tx = self.begin(caller, mode, purpose).await?;
        let class = tx.class(class_id).await?;
        self.require(caller, permission, Resource::class(&class))?;
        Ok((tx, class))
    }

    fn allows(&self, caller: &Caller, permission: Permission, resource: Resource) -> bool {
        caller.is_in_scope(permission, resource)
            && self.authorizer.allows(caller, permission, resource)
    }

    fn require(&self, caller: &Caller, permission: Permission, resource: Resource) -> Result<()> {
        if !self.allows(caller, permission, resource) {
            refuse!(Forbidden, "this needs the permission {permission}; ask an administrator");
        }
        Ok(())
    }

    /// The validator for `policy`, or `None` if it enforces nothing.
    fn validator(&self, policy: &Policy) -> Result<Option<Arc<Compiled>>> {
        let schema = match (&policy.json_schema, policy.validate_schema) {
            (_, false) => return Ok(None),
            (None, true) => refuse!(Invalid, "validate_schema is true, so give a json_schema"),
            (Some(schema), true) => schema,
        };
        if let Some(compiled) = self.compiled.lock().get(schema) {
            return Ok(Some(compiled.clone()));
        }
        let compiled = Arc::new(Compiled::new(schema, &self.budgets)?);
        let mut cache = self.compiled.lock();
        if cache.len() == COMPILED_SCHEMAS_MAX {
            cache.clear();
        }
        cache.insert(schema.clone(), compiled.clone());
        Ok(Some(compiled))
    }

    fn check_policy(&self, policy: &Policy) -> Result<()> {
        match (self.validator(policy)?, &policy.json_schema) {
            (None, Some(schema)) => schema::check_advisory(schema, &self.budgets),
            _ => Ok(()),
        }
    }
}

/// Which part of a listing to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Paging {
    /// Only ids above this one.
    pub after: Id,
    /// From 1 to 100.
    pub limit: usize,
}

impl Default for Paging {
    fn default() -> Self {
        Self { after: 0, limit: 50 }
    }
}

impl Paging {
    fn check(self) -> Result<Self> {
        if self.after < 0 || !(1..=100).contains(&self.limit) {
            refuse!(Invalid, "limit must be from 1 to 100, and after must not be negative");
        }
        Ok(self)
    }
}

/// Every adapter keeps microseconds, so no time is ever given more.
fn to_micros(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn check_labels(name: &str, description: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
        refuse!(Invalid, "a name has 1 to {NAME_BYTES_MAX} bytes and no control characters");
    }
    if description.len() > DESCRIPTION_BYTES_MAX || description.contains('\0') {
        refuse!(Invalid, "a description has at most {DESCRIPTION_BYTES_MAX} bytes and no NUL");
    }
    Ok(())
}
