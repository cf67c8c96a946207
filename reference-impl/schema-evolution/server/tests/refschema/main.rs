//! Each guarantee, tested through the REST API on both adapters.
//!
//! The PostgreSQL tests are ignored unless asked for, and need `REFSCHEMA_TEST_DATABASE` to name a
//! database. Each works in a namespace of its own, and drops it afterwards.

#![allow(clippy::unwrap_used, clippy::panic)]

/// Runs each `async fn(World)` in memory and on PostgreSQL.
macro_rules! on_both_adapters {
    ($($test:ident),+ $(,)?) => {
        mod memory {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::world::World::in_memory().await).await;
            })+
        }
        on_postgres!($($test),+);
    };
}

macro_rules! on_postgres {
    ($($test:ident),+ $(,)?) => {
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                crate::world::World::on_postgres(super::$test).await;
            })+
        }
    };
}

mod access;
mod activation;
mod backups;
mod bounds;
mod compliance;
mod contract;
mod events;
mod guards;
mod impact;
mod imports;
mod native;
mod program;
mod reports;
mod revisions;
mod spy;
mod workers;
mod world;
