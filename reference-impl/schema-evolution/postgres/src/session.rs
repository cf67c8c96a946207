//! One transaction. Its writes wait, and travel with the next read or the commit.

use std::task::Poll;

use async_trait::async_trait;
use deadpool_postgres::Client;
use futures::FutureExt;
use futures::future::ready;
use refschema_engine::storage::{Change, Mode, Query, Row, Table, Transaction};
use refschema_engine::{Id, Result};
use tokio_postgres::types::ToSql;

use crate::statements::{self, Statement};
use crate::{columns, failed};

const WAITING_MAX: usize = 16;

pub(crate) struct Session {
    client: Client,
    waiting: Vec<Statement>,
    is_open: bool,
}

impl Session {
    pub fn new(client: Client, mode: Mode) -> Self {
        Self { client, waiting: vec![statements::begin(mode)], is_open: false }
    }

    /// Sends all that waits in one round trip, and returns the rows of the last statement.
    async fn flush(&mut self) -> Result<Vec<tokio_postgres::Row>> {
        let (client, statements) = (&self.client, std::mem::take(&mut self.waiting));
        let mut requests = Vec::new();
        for statement in &statements {
            requests.push(match statement {
                Statement::Script(sql) => {
                    async move { client.batch_execute(sql).await.map(|()| Vec::new()) }.boxed()
                }
                Statement::Prepared(sql, parameters) => {
                    let prepared = client.prepare_cached(sql).await.map_err(failed)?;
                    let parameters: Vec<&(dyn ToSql + Sync)> =
                        parameters.iter().map(|parameter| &**parameter as _).collect();
                    async move { client.query(&prepared, &parameters).await }.boxed()
                }
            });
        }
        self.is_open = true;
        // The first poll sends a request. If one cannot be sent, the commit after it must not be.
        for request in &mut requests {
            if let Poll::Ready(result) = futures::poll!(request.as_mut()) {
                *request = ready(Ok(result.map_err(failed)?)).boxed();
            }
        }
        let mut rows = Vec::new();
        for request in requests {
            rows = request.await.map_err(failed)?;
        }
        Ok(rows)
    }
}

#[async_trait]
impl Transaction for Session {
    async fn read(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        let (statement, decode) = statements::query(query)?;
        self.waiting.push(statement);
        self.flush().await?.iter().map(decode).collect()
    }

    async fn write(&mut self, change: Change) -> Result<()> {
        self.waiting.extend(statements::change(change)?);
        if self.waiting.len() >= WAITING_MAX {
            self.flush().await?;
        }
        Ok(())
    }

    async fn allocate(&mut self, table: Table, count: usize) -> Result<Vec<Id>> {
        self.waiting.push(statements::allocate(table, count));
        self.flush().await?.iter().map(|row| columns::get(row, "id")).collect()
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.waiting.push(Statement::Script("COMMIT"));
        self.flush().await?;
        self.is_open = false;
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_open {
            // One poll queues it ahead of whatever the connection's next user sends.
            let _ = self.client.batch_execute("ROLLBACK").now_or_never();
        }
    }
}
