//! The reference catalog, with one mechanism changed at a time.
//!
//! A [`Bug`] hooks the reference's store, log, clock or one of its operations. Each states what it
//! [needs](Need), and is a correct backend in scenarios that lack that.

/// A test for operations that match a pattern.
macro_rules! calls {
    ($pattern:pat) => {
        |operation| {
            use stocktake_spec::operation::Operation::*;
            matches!(operation, $pattern)
        }
    };
}

mod bug;
mod commits;
mod log;
mod needs;
mod process;
mod publishing;
mod reads;
mod recovery;
mod retention;
mod sealing;
mod store;
mod transitions;

pub use bug::Bug;
pub use log::transplant;
pub use needs::Need;

use crate::Broken;

/// Every bug.
pub fn bugs() -> Vec<Bug> {
    let groups = [
        commits::bugs,
        reads::bugs,
        sealing::bugs,
        transitions::bugs,
        publishing::bugs,
        retention::bugs,
        recovery::bugs,
    ];
    groups.into_iter().flat_map(|group| group()).collect()
}

/// Every bug, as `selftest` takes it.
pub fn all() -> Vec<Broken> {
    bugs().into_iter().map(|bug| Broken::backend(bug.about, move || bug.clone())).collect()
}
