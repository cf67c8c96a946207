//! The broken backends are broken in the way that they say, and in no other.

#![allow(clippy::unwrap_used, clippy::panic)]

mod conditions;
mod traces;
