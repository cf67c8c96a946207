//! Who is calling, and what they may do.

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::words::words;
use crate::{Class, Id, Result};

words! {
    /// Something that a [`Grant`] allows.
    Permission {
        ReadCollection = "ReadCollection",
        DeleteCollection = "DeleteCollection",
        CreateClass = "CreateClass",
        ReadClass = "ReadClass",
        UpdateClass = "UpdateClass",
        DeleteClass = "DeleteClass",
        CreateObject = "CreateObject",
        ReadObject = "ReadObject",
        UpdateObject = "UpdateObject",
        DeleteObject = "DeleteObject",
        CreateTemplate = "CreateTemplate",
        ReadTemplate = "ReadTemplate",
        UpdateTemplate = "UpdateTemplate",
        DeleteTemplate = "DeleteTemplate",
    }
}

/// What a permission is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resource {
    pub collection_id: Id,
    pub class_id: Option<Id>,
    pub object_id: Option<Id>,
}

impl Resource {
    pub(crate) fn collection(collection_id: Id) -> Self {
        Self { collection_id, class_id: None, object_id: None }
    }

    pub(crate) fn class(class: &Class) -> Self {
        Self { class_id: Some(class.id), ..Self::collection(class.collection_id) }
    }

    pub(crate) fn object(class: &Class, object_id: Id) -> Self {
        Self { object_id: Some(object_id), ..Self::class(class) }
    }
}

/// Permissions on whatever matches every id that is given. With no id, they hold everywhere.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub collection_id: Option<Id>,
    pub class_id: Option<Id>,
    pub object_id: Option<Id>,
    pub permissions: Vec<Permission>,
}

impl Grant {
    fn covers(&self, permission: Permission, resource: Resource) -> bool {
        self.permissions.contains(&permission)
            && self.collection_id.is_none_or(|id| id == resource.collection_id)
            && (self.class_id.is_none() || self.class_id == resource.class_id)
            && (self.object_id.is_none() || self.object_id == resource.object_id)
    }
}

/// A principal, as narrowed by the token that it presented.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Caller {
    /// `None` for the program that embeds the engine.
    pub principal_id: Option<Id>,
    pub admin: bool,
    pub grants: Vec<Grant>,
    /// A scoped token allows only what is both here and granted to its principal.
    pub scope: Option<Vec<Grant>>,
}

impl Caller {
    /// The program that embeds the engine: an administrator with no principal.
    pub fn system() -> Self {
        Self { admin: true, ..Self::default() }
    }

    /// Totals and findings can reveal hidden objects, so only such a caller may see them.
    pub fn is_unscoped_admin(&self) -> bool {
        self.admin && self.scope.is_none()
    }

    pub(crate) fn require_admin(&self, action: &str) -> Result<()> {
        if !self.is_unscoped_admin() {
            refuse!(Forbidden, "only an administrator with an unscoped token may {action}");
        }
        Ok(())
    }

    pub(crate) fn is_in_scope(&self, permission: Permission, resource: Resource) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.iter().any(|g| g.covers(permission, resource)))
    }
}

/// Decides a principal's permissions. A token's scope is applied on top, whatever this says.
pub trait Authorizer: Send + Sync {
    fn allows(&self, caller: &Caller, permission: Permission, resource: Resource) -> bool;
}

/// The default [`Authorizer`]: administrators may do anything, others what their grants cover.
pub struct StoredGrants;

impl Authorizer for StoredGrants {
    fn allows(&self, caller: &Caller, permission: Permission, resource: Resource) -> bool {
        caller.admin || caller.grants.iter().any(|grant| grant.covers(permission, resource))
    }
}
