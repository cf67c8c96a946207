//! Whether data satisfies a policy, decided without the engine or any JSON Schema library.

use refschema_engine::{Json, Policy};
use serde_json::Value;

use crate::scenario::{OBJECT_BYTES, Shape};
use crate::view::View;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Valid,
    Invalid,
    NotRequired,
    Uninspectable,
    Stale,
}

pub(super) fn is_oversize(data: &Json) -> bool {
    data.as_str().len() > OBJECT_BYTES
}

pub(super) fn tree(data: &Json) -> Value {
    serde_json::from_str(data.as_str()).unwrap_or_default()
}

pub(super) fn shape_of(policy: &Policy) -> Option<Shape> {
    Shape::ALL.into_iter().find(|shape| shape.policy() == *policy)
}

pub(super) fn verdict(shape: Shape, data: &Json) -> Verdict {
    let value = tree(data);
    let is_valid = match shape {
        Shape::Free => return Verdict::NotRequired,
        _ if is_oversize(data) => return Verdict::Uninspectable,
        Shape::Anything => true,
        Shape::NeedsA => value.get("a").is_some(),
        Shape::NeedsB => value.get("b").is_some(),
        Shape::OnlyIntegers => value.as_object().into_iter().flatten().all(|(_, v)| v.is_i64()),
    };
    if is_valid { Verdict::Valid } else { Verdict::Invalid }
}

impl View {
    /// `immutable-revisions` has made sure that each revision has one.
    pub(super) fn shape(&self, revision: i64) -> Shape {
        self.revision(revision).and_then(|r| shape_of(&r.policy())).unwrap_or(Shape::Free)
    }

    /// Whether `data` may be written while `revision` is active.
    pub(super) fn admits(&self, revision: i64, data: &Json) -> bool {
        matches!(verdict(self.shape(revision), data), Verdict::Valid | Verdict::NotRequired)
            && (self.class.computed_fields.is_empty() || !is_oversize(data))
    }
}
