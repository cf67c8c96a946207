//! What is particular to the Delta log. The conformance suite tests the rest.

mod copies;
mod cost;
mod damage;
mod expiry;
mod other_tools;
mod python;
mod versions;
mod world;
