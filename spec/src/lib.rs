//! What "correct" means for the Stocktake catalog protocol.
//!
//! The crate has two halves. The vocabulary (ids, documents, versions, operations and outcomes)
//! is shared by every implementation and by the checker. The [`model`] is for checkers only: an
//! implementation that called it could never be caught disagreeing with it.

pub mod document;
mod hash;
mod ids;
mod instant;
pub mod manifest;
pub mod model;
pub mod operation;
pub mod outcome;
mod root_text;
pub mod rules;
pub mod schemas;
mod text_serde;
mod version;

pub use hash::Sha256;
pub use ids::{EditionId, InvalidText, ProductId, SchemaVersion};
pub use instant::Instant;
pub use version::{Change, Place, Retention, Version};
