//! Who can read a catalog's container, and so its embargoed bytes, by Azure's role assignments.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde_json::Value;

/// The built-in roles known to give no way to a blob's bytes. Any other role counts as reading:
/// Owner and Contributor can list the account's keys, an access administrator can grant itself
/// any role, and an assignment does not say what a custom role allows.
const HARMLESS: [(&str, &str); 4] = [
    ("acdd72a7-3385-48ef-bd42-f606fba81ae7", "Reader"),
    ("43d0d8ad-25c7-4714-9337-8ba259a9fe05", "Monitoring Reader"),
    ("72fafb9e-0641-4937-9268-a91bfd8191a3", "Cost Management Reader"),
    ("39bc4728-0917-49c7-9d2c-d95423bc2eb4", "Security Reader"),
];

/// The object ids of the principals that may read. Names are not used, since anyone can choose one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Allowlist(BTreeSet<String>);

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|c| c == b'-' || c.is_ascii_hexdigit())
}

impl FromStr for Allowlist {
    type Err = String;

    /// One id a line. `#` starts a comment.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut ids = BTreeSet::new();
        for (at, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            match line.split('#').next().unwrap_or_default().trim() {
                "" => {}
                id if is_guid(id) => drop(ids.insert(id.to_ascii_lowercase())),
                _ => {
                    return Err(format!(
                        "line {} is not an Entra object id or a # comment",
                        at + 1
                    ));
                }
            }
        }
        Ok(Self(ids))
    }
}

/// A principal that can read, and through what.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Reader {
    pub principal_id: String,
    pub name: Option<String>,
    /// `User`, `Group` or `ServicePrincipal`.
    pub kind: Option<String>,
    pub roles: BTreeSet<String>,
}

impl fmt::Display for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let roles = self.roles.iter().map(String::as_str).collect::<Vec<_>>().join("; ");
        let kind = self.kind.as_deref().unwrap_or("Principal");
        write!(f, "{kind} {}{name} is not on the allowlist, and holds {roles}", self.principal_id)
    }
}

/// Every principal that can read.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Readers(BTreeMap<String, Reader>);

/// A text field as the Azure CLI, the REST API or PowerShell spells it.
fn field<'a>(assignment: &'a Value, names: &[&str]) -> Option<&'a str> {
    let fields = assignment.get("properties").unwrap_or(assignment);
    names.iter().find_map(|name| fields.get(name)?.as_str().filter(|text| !text.is_empty()))
}

impl Readers {
    /// Adds a list of role assignments or eligibility schedules. Each counts whatever its scope
    /// or condition, so list those that apply to the catalog's container, inherited ones included.
    pub fn add_azure(&mut self, listing: &Value) -> Result<(), String> {
        if field(listing, &["nextLink"]).is_some() {
            return Err("it is one page of a longer list. Put every page in one array.".into());
        }
        let assignments = listing.get("value").unwrap_or(listing).as_array();
        // Every subscription has an owner, so an empty list was made for the wrong scope.
        let assignments = assignments.filter(|all| !all.is_empty()).ok_or(
            "it lists no role assignments. Make it with `az role assignment list --scope \
             CONTAINER --include-inherited`.",
        )?;
        for (at, assignment) in assignments.iter().enumerate() {
            let text = |names| field(assignment, names);
            let role_id = text(&["roleDefinitionId", "RoleDefinitionId"]);
            let role_id = role_id.and_then(|id| id.rsplit('/').next());
            let role_name = text(&["roleDefinitionName", "RoleDefinitionName"]);
            let (Some(id), Some(role)) =
                (text(&["principalId", "ObjectId"]), role_name.or(role_id))
            else {
                return Err(format!("assignment {} has no principalId or no role", at + 1));
            };
            let is_this = |(id, name): &(&str, &str)| match role_id {
                Some(role_id) => role_id.eq_ignore_ascii_case(id),
                None => role == *name,
            };
            if HARMLESS.iter().any(is_this) {
                continue;
            }
            let reader = self.0.entry(id.to_ascii_lowercase()).or_insert_with(|| Reader {
                principal_id: id.to_ascii_lowercase(),
                name: text(&["principalName", "DisplayName"]).map(String::from),
                kind: text(&["principalType", "ObjectType"]).map(String::from),
                roles: BTreeSet::new(),
            });
            let scope = text(&["scope", "Scope"]).map(|scope| format!(" on {scope}"));
            reader.roles.insert(format!("{role}{}", scope.unwrap_or_default()));
        }
        Ok(())
    }

    /// Those that `allowed` does not list.
    pub fn outside(self, allowed: &Allowlist) -> Vec<Reader> {
        self.0.into_values().filter(|reader| !allowed.0.contains(&reader.principal_id)).collect()
    }
}
