//! PostgreSQL storage for the schema-evolution engine. It needs a Tokio runtime.
//!
//! The rules live in the engine. This crate maps its records to tables, and adds triggers and
//! constraints that hold for any other client of the database too.

mod columns;
mod connect;
mod session;
mod statements;

use async_trait::async_trait;
use deadpool_postgres::Pool;
use refschema_engine::storage::{Mode, Storage, Transaction};
use refschema_engine::{Error, ErrorKind, Result};
use tokio_postgres::error::SqlState;

use crate::session::Session;

/// The PostgreSQL schema that holds the tables, unless another is named.
pub const DEFAULT_NAMESPACE: &str = "refschema";

/// Never edit one that has been released: add another.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/1_initial.sql")];

/// A pool of connections to one namespace of one database.
#[derive(Clone)]
pub struct Postgres {
    pool: Pool,
    namespace: String,
}

impl Postgres {
    /// Connects, and creates or upgrades the tables in the PostgreSQL schema `namespace`.
    pub async fn connect(url: &str, namespace: &str) -> Result<Self> {
        let storage = Self { pool: connect::pool(url, namespace)?, namespace: namespace.into() };
        storage.migrate().await.map(|()| storage)
    }

    /// Connects to a new namespace, which [`destroy`](Self::destroy) removes again.
    pub async fn scratch(url: &str) -> Result<Self> {
        use std::hash::{BuildHasher, RandomState};
        let unique = RandomState::new().hash_one(std::process::id());
        Self::connect(url, &format!("refschema_scratch_{unique:016x}")).await
    }

    /// The PostgreSQL schema that holds the tables.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Drops the namespace and everything in it.
    pub async fn destroy(&self) -> Result<()> {
        let sql = format!("DROP SCHEMA \"{}\" CASCADE", self.namespace);
        self.client().await?.batch_execute(&sql).await.map_err(failed)
    }

    async fn client(&self) -> Result<deadpool_postgres::Client> {
        self.pool.get().await.map_err(|error| match error {
            deadpool_postgres::PoolError::Backend(error) => failed(error),
            other => ErrorKind::Storage.because(format!("no connection to PostgreSQL: {other}")),
        })
    }

    /// One transaction, so a timeout leaves the database as it was.
    async fn migrate(&self) -> Result<()> {
        let (mut client, namespace) = (self.client().await?, &self.namespace);
        let tx = client.transaction().await.map_err(failed)?;
        let wait = format!(
            "SET LOCAL lock_timeout = '5s'; SET LOCAL statement_timeout = '60s';
             SELECT pg_advisory_xact_lock(hashtext('{namespace}'), 0)"
        );
        tx.batch_execute(&wait).await.map_err(failed)?;
        let facts = "SELECT current_schema() IS NOT NULL, to_regclass('migrations') IS NOT NULL,
                            current_setting('server_encoding')";
        let facts = tx.query_one(facts, &[]).await.map_err(failed)?;
        let encoding: &str = facts.get(2);
        if !matches!(encoding, "UTF8" | "SQL_ASCII") {
            let advice = format!("the database's encoding is {encoding}; create one with UTF8");
            return Err(ErrorKind::Invalid.because(advice));
        }
        // Even IF NOT EXISTS takes a privilege that a role with a ready-made schema may lack.
        if !facts.get::<_, bool>(0) {
            let create = format!("CREATE SCHEMA IF NOT EXISTS \"{namespace}\"");
            tx.batch_execute(&create).await.map_err(failed)?;
        }
        if !facts.get::<_, bool>(1) {
            let create = "CREATE TABLE IF NOT EXISTS migrations (version bigint PRIMARY KEY)";
            tx.batch_execute(create).await.map_err(failed)?;
        }
        let applied = tx.query_one("SELECT coalesce(max(version), 0) FROM migrations", &[]).await;
        let applied: i64 = applied.map_err(failed)?.get(0);
        if applied > MIGRATIONS.len() as i64 {
            return Err(ErrorKind::Invalid.because(format!(
                "the database is at version {applied}, and this release knows {}; use a newer one",
                MIGRATIONS.len()
            )));
        }
        for (version, sql) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > applied) {
            let sql = format!("{sql}; INSERT INTO migrations VALUES ({version})");
            tx.batch_execute(&sql).await.map_err(failed)?;
        }
        tx.commit().await.map_err(failed)
    }
}

#[async_trait]
impl Storage for Postgres {
    async fn begin(&self, mode: Mode, _: &'static str) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Session::new(self.client().await?, mode)))
    }
}

/// Leaves out the server's detail, which can quote a row.
fn failed(error: tokio_postgres::Error) -> Error {
    let Some(reported) = error.as_db_error() else {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
        return ErrorKind::Storage
            .because(format!("PostgreSQL: {error}{}", cause.unwrap_or_default()));
    };
    let message = reported.message();
    match *reported.code() {
        SqlState::UNIQUE_VIOLATION => {
            ErrorKind::Conflict.because("the name is already in use; choose another")
        }
        SqlState::CHECK_VIOLATION | SqlState::FOREIGN_KEY_VIOLATION => {
            ErrorKind::Conflict.because(format!("storage refused the change: {message}"))
        }
        SqlState::T_R_DEADLOCK_DETECTED => {
            ErrorKind::Conflict.because("the change collided with another; try it again")
        }
        _ => ErrorKind::Storage.because(format!("PostgreSQL: {message}")),
    }
}
