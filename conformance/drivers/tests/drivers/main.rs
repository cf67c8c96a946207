//! Drivers as processes.

mod problems;
