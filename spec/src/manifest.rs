//! `manifest.json`: the list of an edition's files, whose presence makes it sealed.

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::document::{
    Artefacts, Fields, Fingerprint, FormatVersion, Kind, Lifecycle, Producer, StructureSource,
    document, words,
};
use crate::text_serde::stored_as_text;
use crate::{EditionId, Instant, InvalidText, ProductId, SchemaVersion, Sha256};

/// The only `data_path` there is: the product's shared pool.
pub const DATA_PATH: &str = "../data/";

/// Describes one sealed edition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: FormatVersion,
    pub product_id: ProductId,
    pub edition_id: EditionId,
    #[serde(deserialize_with = "Option::deserialize")]
    pub previous: Option<EditionId>,
    pub created_at: Instant,
    pub producer: Producer,
    pub schema_version: SchemaVersion,
    pub data_path: String,
    /// Sorted by root, then path.
    pub files: Vec<File>,
    #[serde(default)]
    pub bindings: Vec<Binding>,
    #[serde(default)]
    pub artefacts: Vec<Artefact>,
    #[serde(default)]
    pub content_fingerprint: Option<String>,
    #[serde(default)]
    pub producer_fields: Fields,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structure_source: Option<Arc<StructureSource>>,
    #[serde(default)]
    pub extensions: ManifestExtensions,
}
document!(Manifest, const MAJOR: u32 = 3;);

impl Manifest {
    /// The artefacts as an Inventory entry holds them.
    pub fn fingerprints(&self) -> Option<Arc<Artefacts>> {
        let by_urn = self.artefacts.iter().map(|artefact| {
            let (fingerprint, partial_of) =
                (artefact.fingerprint.clone(), artefact.partial_of.clone());
            (artefact.urn.clone(), Fingerprint { fingerprint, partial_of, unknown: Fields::new() })
        });
        (!self.artefacts.is_empty()).then(|| Arc::new(by_urn.collect()))
    }
}

/// The sections of a manifest's `extensions` that the protocol reads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ManifestExtensions {
    #[serde(default)]
    pub statcat: ProductTraits,
}

/// What the edition says about its product.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProductTraits {
    pub format: u32,
    pub kind: Kind,
    pub lifecycle: Lifecycle,
    /// Why a final product gets this further edition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<String>,
}

impl Default for ProductTraits {
    fn default() -> Self {
        Self { format: 3, kind: Kind::Data, lifecycle: Lifecycle::Revisable, correction: None }
    }
}

/// One listed file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub path: FilePath,
    pub size: u64,
    pub digests: Digests,
    pub root: FileRoot,
    pub tier: Tier,
    /// The edition whose digests were reused.
    #[serde(default)]
    pub carried_from: Option<EditionId>,
}

/// A file's digests. The two weaker ones are those that storage services report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    pub sha256: Sha256,
    pub md5: String,
    pub crc32c: String,
}

words! {
    /// The folder that a file's path starts from.
    FileRoot {
        /// The pool that a product's editions share.
        Data = "data",
        /// The edition's own folder.
        Edition = "edition",
    }
}

words! {
    /// When a serving process needs a file.
    Tier {
        Required = "required",
        Lazy = "lazy",
        Remote = "remote",
    }
}

/// A relative path that cannot leave the folder it starts from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FilePath(String);

impl FilePath {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        use_text(&self.0)
    }
}

impl FromStr for FilePath {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let has_drive =
            matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
        if has_drive
            || text.bytes().any(|c| c == b'\\' || c.is_ascii_control())
            || text.split('/').any(|segment| matches!(segment, "" | "." | ".."))
        {
            return Err(InvalidText::new(
                text,
                "a relative file path: it may hold no empty, '.' or '..' part, backslash or control character",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

stored_as_text!(FilePath, "a relative file path");

/// Ties a dataflow to the table that holds its observations.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    pub dataflow: String,
    pub observations: serde_json::Value,
    pub structural_version: serde_json::Value,
    pub fingerprint: Option<String>,
    pub structure_fingerprint: Option<String>,
}

words! {
    /// Whether an artefact's version number identifies its content.
    Stability {
        Legacy = "legacy",
        Semantic = "semantic",
    }
}

/// A structural artefact that the edition holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Artefact {
    pub urn: String,
    pub stability: Stability,
    pub partial: bool,
    pub fingerprint: String,
    #[serde(default)]
    pub partial_of: Option<String>,
}
