//! The checker. It judges each step, version and outcome as it happens, against the spec's model,
//! and shares no rule with any backend.

/// Returns a [`Flaw`] unless `$holds`.
macro_rules! ensure {
    ($holds:expr, $rule:expr, $expected:literal, $found:literal) => {
        if !$holds {
            fail!($rule, $expected, $found);
        }
    };
}

/// Returns a [`Flaw`], from two format strings.
macro_rules! fail {
    ($rule:expr, $expected:literal, $found:literal) => {
        return Err($crate::catalog::check::Flaw {
            rule: $rule,
            expected: format!($expected),
            found: format!($found),
        }
        .into())
    };
}

pub(crate) mod calls;
mod damage;
mod documents;
mod files;
mod held_back;
mod hints;
pub(crate) mod history;
mod invariants;
mod layout;
pub(crate) mod manifests;
mod outcomes;
pub(crate) mod paths;
mod pruned;
mod reads;
mod recovery;
mod refusals;
mod tidy;
mod transitions;
mod versions;
mod working;

pub use documents::validate;
pub use invariants::{check_carried, check_version};
pub use layout::{root_path, seq_of};
use stocktake_spec::rules::Rule;

/// A broken rule. The two texts read well after "Expected:" and "Found:".
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    pub rule: Rule,
    pub expected: String,
    pub found: String,
}

/// The result of a check.
pub type Checked<T = ()> = Result<T, Flaw>;

/// An edition's id, or a word for there being none.
pub(crate) fn or_none(edition: Option<impl ToString>) -> String {
    edition.map_or("none".into(), |edition| edition.to_string())
}

/// "A", "A and B", "A, B and C".
pub(crate) fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        None => "nothing".into(),
        Some(only) if items.is_empty() => only,
        Some(last) => format!("{} and {last}", items.join(", ")),
    }
}
