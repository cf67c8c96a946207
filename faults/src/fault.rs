//! What can go wrong with one request, and how stores differ while staying correct.

use serde::{Deserialize, Serialize};

use crate::Verb;

/// Something that happens to one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The process dies and the request is never sent.
    CrashBefore,
    /// The process dies after sending this many bytes, taken modulo the body's length. An atomic
    /// put leaves a temporary file beside its target; an [`InPlace`] put leaves the target torn.
    CrashDuring(u32),
    /// The request takes effect and the process dies before it hears.
    CrashAfter,
    /// The process dies, and the request lands at some later step.
    CrashInFlight,
    /// A 503: the request fails and has no effect.
    Error,
    /// The request takes effect, and the caller gets a timeout.
    LostReply,
    /// The caller gets a timeout, and the request lands at some later step.
    Late,
    /// The request takes effect, and the client sends it again and reports the second reply.
    Resent,
    /// A 409 from a conflicting operation: a create answers "exists" though nothing is stored.
    Conflict,
}

impl Fault {
    /// Whether the process dies.
    pub fn is_crash(self) -> bool {
        matches!(
            self,
            Self::CrashBefore | Self::CrashDuring(_) | Self::CrashAfter | Self::CrashInFlight
        )
    }

    /// The nearest fault that makes sense for `verb`.
    pub(crate) fn fitted_to(self, verb: Verb) -> Option<Self> {
        Some(match (self, verb) {
            _ if !verb.is_storage() => return None,
            _ if !verb.is_write() && self.is_crash() => Self::CrashBefore,
            _ if !verb.is_write() => Self::Error,
            (Self::CrashDuring(_), Verb::Delete) => Self::CrashBefore,
            (Self::Conflict, Verb::Put | Verb::Update | Verb::Delete) => Self::Error,
            _ => self,
        })
    }
}

/// Marks a put, through `PutOptions::extensions`, as one that writes straight into its target,
/// like `write(2)` or a Data Lake append.
#[derive(Debug, Clone, Copy)]
pub struct InPlace;

/// Ways in which real stores differ. Correct code works under all of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// A create that finds its name taken answers 412, not 409.
    pub exists_is_412: bool,
    /// Deleting an absent object is an error, as on Azure and local disks.
    pub strict_delete: bool,
    /// Conditional update is not implemented, as on local disks.
    pub no_conditional_update: bool,
    /// Listings come in no particular order.
    pub shuffled_listings: bool,
    /// A listing takes one request for each page of this many objects.
    pub page_size: Option<u16>,
}
