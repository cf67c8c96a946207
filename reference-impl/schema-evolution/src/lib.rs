//! Tightens the schema of stored JSON records without rewriting them.
//!
//! A [`Class`] of [`Object`]s has one active, immutable [`Revision`] of its schema. A new revision
//! is staged, compared with the active one over every object, and then activated. The [`Engine`]
//! holds all the rules. It keeps its records in a [`storage::Storage`], takes its time from a
//! clock that it is given, and is tied to no async runtime.
//!
//! ```
//! use refschema_engine::*;
//! use serde_json::json;
//!
//! # fn main() -> Result<()> { futures::executor::block_on(async {
//! let engine = Engine::in_memory(Budgets::default())?;
//! let admin = Caller::system();
//! let home = engine.create_collection(&admin, NewCollection::named("inventory")).await?;
//! let class = engine.create_class(&admin, NewClass::new(home.id, "Server", Policy::none())).await?;
//! engine.create_object(&admin, class.id, NewObject::new("web", &json!({"port": 80}))).await?;
//!
//! let policy = Policy::enforced(&json!({"required": ["hostname"]}));
//! let staged = engine.stage(&admin, class.id, policy).await?;
//! let task = engine.request_impact(&admin, staged.reference()).await?;
//! engine.run_until_idle().await?;
//!
//! let analysis = engine.work(&admin, class.id, task.task_id).await?;
//! assert_eq!(analysis.readiness, Some(Readiness::Incompatible));
//! # Ok(()) }) }
//! ```

mod access;
mod budgets;
mod engine;
mod error;
mod json;
mod records;
pub mod report;
pub mod schema;
pub mod storage;
mod trial;
mod words;
mod work;

pub use access::*;
pub use budgets::Budgets;
pub use engine::*;
pub use error::{Error, ErrorKind, Result};
pub use jiff::Timestamp;
pub use json::Json;
pub use records::*;
pub use schema::Policy;
pub use trial::compare;
pub use work::*;
