//! Principals and their bearer tokens.

use serde::Deserialize;

use super::tx::{EVERYWHERE, Tx, Within};
use super::{Engine, Paging, check_labels, sha256};
use crate::error::refuse;
use crate::storage::{Mode, TOP, Table};
use crate::{Action, Caller, Entity, Grant, Id, Principal, Result, Token};

const FIRST_ADMINISTRATOR: &str = "admin";
const SECRET_BYTES_MIN: usize = 8;

/// A principal to create, or all that should replace one.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewPrincipal {
    pub name: String,
    #[serde(default)]
    pub admin: bool,
    #[serde(default)]
    pub grants: Vec<Grant>,
}

impl Engine {
    /// Makes `secret` the first administrator's token, in place of any set this way before.
    pub async fn bootstrap(&self, secret: &str) -> Result<()> {
        let hash = hash_secret(secret)?;
        let mut tx = self.begin(&Caller::system(), Mode::Exclusive, "bootstrap").await?;
        tx.install_bootstrap_token(hash).await?;
        tx.commit().await
    }

    /// Whether any token has been issued.
    pub async fn has_tokens(&self) -> Result<bool> {
        let mut tx = self.begin(&Caller::system(), Mode::Read, "list tokens").await?;
        Ok(!tx.page::<Token>(EVERYWHERE, Paging::default(), |_| true).await?.is_empty())
    }

    /// Who holds the token `secret`.
    pub async fn authenticate(&self, secret: &str) -> Result<Caller> {
        let mut tx = self.begin(&Caller::default(), Mode::Read, "authenticate").await?;
        let Some(token) = tx.named::<Token>(TOP, &sha256(secret)).await? else {
            refuse!(Unauthenticated, "the bearer token is unknown or revoked");
        };
        let Principal { id, admin, grants, .. } =
            tx.get("principal", TOP, token.principal_id).await?;
        Ok(Caller { principal_id: Some(id), admin, grants, scope: token.scope })
    }

    /// Creates a principal or, given its `id`, replaces its name, rank and grants.
    pub async fn put_principal(
        &self,
        caller: &Caller,
        id: Option<Id>,
        new: NewPrincipal,
    ) -> Result<Principal> {
        caller.require_admin("manage principals")?;
        check_labels(&new.name, "")?;
        let mut tx = self.begin(caller, Mode::Write, "put principal").await?;
        let (id, action) = match id {
            Some(id) => (tx.get::<Principal>("principal", TOP, id).await?.id, Action::Updated),
            None => (tx.new_id(Table::Principal).await?, Action::Created),
        };
        let principal = Principal { id, name: new.name, admin: new.admin, grants: new.grants };
        tx.put(&principal).await?;
        tx.note(Entity::Principal, id, action);
        tx.commit().await.map(|()| principal)
    }

    /// Lists principals.
    pub async fn principals(&self, caller: &Caller, paging: Paging) -> Result<Vec<Principal>> {
        caller.require_admin("list principals")?;
        let mut tx = self.begin(caller, Mode::Read, "list principals").await?;
        tx.page(EVERYWHERE, paging, |_| true).await
    }

    /// Issues `secret` to a principal. Only its hash is kept, so it must be long and random.
    pub async fn create_token(
        &self,
        caller: &Caller,
        principal_id: Id,
        scope: Option<Vec<Grant>>,
        secret: &str,
    ) -> Result<Token> {
        require_self_or_admin(caller, principal_id)?;
        let hash = hash_secret(secret)?;
        let mut tx = self.begin(caller, Mode::Write, "create token").await?;
        tx.get::<Principal>("principal", TOP, principal_id).await?;
        let token = tx.issue_token(principal_id, hash, scope, false).await?;
        tx.commit().await.map(|()| token)
    }

    /// Lists a principal's tokens, without their secrets.
    pub async fn tokens(&self, caller: &Caller, owner: Id, paging: Paging) -> Result<Vec<Token>> {
        require_self_or_admin(caller, owner)?;
        let mut tx = self.begin(caller, Mode::Read, "list tokens").await?;
        tx.page(Within::Owner(owner), paging, |_| true).await
    }

    /// Revokes a token at once.
    pub async fn revoke_token(&self, caller: &Caller, owner: Id, token_id: Id) -> Result<()> {
        require_self_or_admin(caller, owner)?;
        let mut tx = self.begin(caller, Mode::Write, "revoke token").await?;
        if tx.find::<Token>(TOP, token_id).await?.is_none_or(|token| token.principal_id != owner) {
            refuse!(NotFound, "principal {owner} has no token {token_id}");
        }
        tx.delete(Table::Token, TOP, vec![token_id]).await?;
        tx.note(Entity::Token, token_id, Action::Deleted);
        tx.commit().await
    }
}

/// A scoped token that could manage tokens could issue itself a wider one.
fn require_self_or_admin(caller: &Caller, principal_id: Id) -> Result<()> {
    if caller.scope.is_some() || !(caller.admin || caller.principal_id == Some(principal_id)) {
        refuse!(
            Forbidden,
            "tokens are managed with an unscoped token, your own or an administrator's"
        );
    }
    Ok(())
}

fn hash_secret(secret: &str) -> Result<String> {
    if secret.len() < SECRET_BYTES_MIN || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        refuse!(Invalid, "a token has at least {SECRET_BYTES_MIN} ASCII characters and no spaces");
    }
    Ok(sha256(secret))
}

impl Tx {
    pub(super) async fn install_bootstrap_token(&mut self, hash: String) -> Result<()> {
        let before = self.named::<Principal>(TOP, FIRST_ADMINISTRATOR).await?;
        let id = match &before {
            Some(principal) => principal.id,
            None => self.new_id(Table::Principal).await?,
        };
        if !before.is_some_and(|principal| principal.admin) {
            let name = FIRST_ADMINISTRATOR.to_owned();
            self.put(&Principal { id, name, admin: true, grants: Vec::new() }).await?;
            self.note(Entity::Principal, id, Action::Updated);
        }
        let mut is_installed = false;
        for token in self.all::<Token>(EVERYWHERE, 0).await? {
            if token.bootstrap && token.sha256 == hash && token.principal_id == id {
                is_installed = true;
            } else if token.bootstrap {
                self.delete(Table::Token, TOP, vec![token.id]).await?;
                self.note(Entity::Token, token.id, Action::Deleted);
            }
        }
        if !is_installed {
            self.issue_token(id, hash, None, true).await?;
        }
        Ok(())
    }

    async fn issue_token(
        &mut self,
        principal_id: Id,
        sha256: String,
        scope: Option<Vec<Grant>>,
        bootstrap: bool,
    ) -> Result<Token> {
        let id = self.new_id(Table::Token).await?;
        let token = Token { id, principal_id, sha256, scope, bootstrap, created_at: self.now };
        self.put(&token).await?;
        self.note(Entity::Token, id, Action::Created);
        Ok(token)
    }
}
