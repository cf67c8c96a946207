//! The Stocktake conformance suite.

pub mod harness;
