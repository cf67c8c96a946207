//! What the suite can ask of a backend. As JSON, these are the calls of the driver protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::document::{Kind, Lifecycle, words};
use crate::manifest::{Artefact, FileRoot};
use crate::{EditionId, Instant, ProductId, Retention, SchemaVersion};

words! {
    /// A group of operations and rules that a backend may declare.
    Profile {
        Inventory = "inventory",
        Embargo = "embargo",
        Publishing = "publishing",
        Retention = "retention",
        Restore = "restore",
        Layout = "layout",
    }
}

/// One edition of one product.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EditionRef {
    pub product: ProductId,
    pub edition: EditionId,
}

impl EditionRef {
    /// Names `edition` of `product`.
    pub fn new(product: &ProductId, edition: EditionId) -> Self {
        Self { product: product.clone(), edition }
    }
}

/// A small text file of an edition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextFile {
    pub root: FileRoot,
    pub path: String,
    pub text: String,
}

/// What a new WorkingCopy is to hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub schema_version: SchemaVersion,
    pub kind: Kind,
    pub lifecycle: Lifecycle,
    /// Files to add. The backend chooses where in the pool a `data` file goes.
    pub files: Vec<TextFile>,
    /// Whether the predecessor's `data` files stay listed.
    pub inherit: bool,
    pub artefacts: Vec<Artefact>,
    /// Why a final product gets a further edition.
    pub correction: Option<String>,
}

/// An edition that was sealed somewhere else.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SealedEdition {
    pub product: ProductId,
    pub edition: EditionId,
    /// The exact text of its `manifest.json`.
    pub manifest: String,
    /// The listed files that it did not inherit, under their listed paths.
    pub files: Vec<TextFile>,
    /// The ones that it did inherit. The sender has them too, and must not copy them in.
    #[serde(default)]
    pub inherited: Vec<TextFile>,
}

/// One call. `spec/operations.md` says what each must do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Operation {
    /// Make an empty catalog.
    Create,
    /// Create a WorkingCopy and fill it. `product` is text, because it may be an invalid id.
    Begin { product: String, contents: Contents },
    /// Take up a product's existing WorkingCopy.
    Resume { product: ProductId },
    /// Seal WorkingCopies in one version.
    Seal { editions: Vec<EditionRef>, release_at: Option<Instant> },
    /// Throw away a WorkingCopy or an unrecorded edition.
    Discard { product: ProductId, edition: EditionId },
    /// Finish a product's interrupted seals.
    Repair { product: ProductId },
    /// Refresh the public view and list it.
    Read,
    /// Refresh the public view and read the files of one head.
    Fetch { product: ProductId, schema_version: SchemaVersion },
    /// Refresh the operational view and list it.
    ReadFull,
    /// Replace the catalog's description with one that has this title.
    Describe { title: String },
    /// Make a superseded edition live and withdraw the live one.
    Rollback { product: ProductId, to: Option<EditionId>, if_live: Option<EditionId> },
    /// Take down a live or superseded edition.
    Withdraw { product: ProductId, edition: EditionId },
    /// Write a new version from an earlier one.
    Correct { from_seq: u64, acknowledge: bool },
    /// Turn embargo on or off.
    SetEmbargo { on: bool },
    /// Copy a sealed edition in and record it as embargoed.
    Register { sealed: SealedEdition, release_at: Option<Instant> },
    /// Make embargoed editions live, whatever their release times.
    Release { editions: Vec<EditionRef> },
    /// Make every due edition live.
    ReleaseDue,
    /// Withdraw an embargoed edition.
    Cancel { product: ProductId, edition: EditionId },
    /// Withdraw the embargoed siblings of `by`.
    SupersedePending { product: ProductId, by: EditionId },
    /// Copy a sealed edition in and leave a registration in the inbox.
    Upload { sealed: SealedEdition, release_at: Option<Instant> },
    /// Record the inbox, then release what is due.
    ReleaseJob,
    /// Say what the release job would hold back, changing nothing.
    Preflight,
    /// Bring the live-only replica up to date.
    Export,
    /// Store the retention windows.
    SetRetention { windows: Retention },
    /// Retire, delete and expire what the windows allow.
    Prune { dry_run: bool },
    /// Retire editions and delete their files at once.
    Expunge { product: ProductId, editions: Vec<EditionId> },
    /// Enter a withdrawn, retired or unrecorded edition as superseded.
    Reinstate { product: ProductId, edition: EditionId },
    /// Start a new epoch from an earlier version.
    Restore { from_seq: u64, acknowledge: bool },
    /// Make a new Inventory from the manifests, after the old one was lost.
    Rebuild { heads: BTreeMap<ProductId, Vec<EditionId>> },
}

impl Operation {
    /// The profile that a backend must declare to be sent this operation.
    pub fn profile(&self) -> Profile {
        use Operation::*;
        match self {
            Create
            | Begin { .. }
            | Resume { .. }
            | Seal { .. }
            | Discard { .. }
            | Repair { .. }
            | Read
            | Fetch { .. }
            | ReadFull
            | Describe { .. }
            | Rollback { .. }
            | Withdraw { .. }
            | Correct { .. } => Profile::Inventory,
            SetEmbargo { .. }
            | Register { .. }
            | Release { .. }
            | ReleaseDue
            | Cancel { .. }
            | SupersedePending { .. } => Profile::Embargo,
            Upload { .. } | ReleaseJob | Preflight | Export => Profile::Publishing,
            SetRetention { .. } | Prune { .. } | Expunge { .. } => Profile::Retention,
            Reinstate { .. } | Restore { .. } | Rebuild { .. } => Profile::Restore,
        }
    }

    /// Whether the operation must leave the catalog's storage exactly as it found it.
    pub fn only_reads(&self) -> bool {
        use Operation::*;
        matches!(
            self,
            Read | Fetch { .. } | ReadFull | Preflight | Export | Prune { dry_run: true }
        )
    }
}
