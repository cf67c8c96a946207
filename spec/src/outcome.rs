//! How a backend answers. As JSON, these are the replies of the driver protocol.

use serde::{Deserialize, Serialize};

use crate::document::{Entry, State, words};
use crate::{EditionId, ProductId, SchemaVersion};

words! {
    /// Why an operation, or one member of a batch, certainly did not take effect.
    Code {
        /// Storage failed or stayed contended before anything was decided. Try again.
        Unavailable = "unavailable",
        /// The location holds no catalog, or holds something else.
        NotACatalog = "not-a-catalog",
        AlreadyExists = "already-exists",
        /// A document is damaged.
        Invalid = "invalid",
        /// A document is of another major version.
        Unsupported = "unsupported",
        RestorePending = "restore-pending",
        InventoryLost = "inventory-lost",
        ReadOnly = "read-only",
        NotFound = "not-found",
        BadName = "bad-name",
        BadRequest = "bad-request",
        WorkingCopyExists = "working-copy-exists",
        Discarded = "discarded",
        NonFastForward = "non-fast-forward",
        WrongState = "wrong-state",
        LiveChanged = "live-changed",
        Sibling = "sibling",
        StructuresFirst = "structures-first",
        Final = "final",
        TooOld = "too-old",
        ClockSkew = "clock-skew",
        CheckFailed = "check-failed",
        SharedFiles = "shared-files",
        NeedsAcknowledgement = "needs-acknowledgement",
    }
}

/// A definite no.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    /// Free wording.
    #[serde(default)]
    pub message: String,
    /// The editions involved. A `non-fast-forward` names the base and the head, where they exist.
    #[serde(default)]
    pub editions: Vec<EditionId>,
}

/// What became of one member of a batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub product: ProductId,
    pub edition: EditionId,
    #[serde(flatten)]
    pub fate: Fate,
}

/// A member's state in the reported version, or why it was left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    State(State),
    Refused(Refusal),
}

/// One entry, as a read reports it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub product: ProductId,
    pub edition: EditionId,
    pub previous: Option<EditionId>,
    pub schema_version: SchemaVersion,
    pub state: State,
}

impl Row {
    /// The row for `entry` of `product`.
    pub fn of(product: &ProductId, entry: &Entry) -> Self {
        let Entry { edition_id: edition, previous, state, .. } = *entry;
        let (product, schema_version) = (product.clone(), entry.schema_version.clone());
        Self { product, edition, previous, schema_version, state }
    }
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    /// It took effect, and version `seq` shows that.
    Committed {
        seq: u64,
        #[serde(default)]
        members: Vec<Member>,
    },
    /// It did not take effect and never will.
    Refused(Refusal),
    /// It may have taken effect, or may yet.
    Unknown {
        #[serde(default)]
        message: String,
    },
    /// An operation that needs no version of its own succeeded.
    Done,
    /// The caller holds this WorkingCopy.
    Working { edition: EditionId, previous: Option<EditionId> },
    /// What a read saw. `products` lists every product that the view admits to.
    View { products: Vec<ProductId>, rows: Vec<Row> },
    /// The head that a fetch found, and the text of each of its files.
    Files { edition: EditionId, texts: Vec<String> },
}
