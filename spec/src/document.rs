//! The stored documents, field for field and in stored order. `spec/documents.md` is the text.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::hash::write_hex;
use crate::text_serde::{ascii, stored_as_text};
use crate::{EditionId, Instant, InvalidText, ProductId, SchemaVersion, Sha256};

/// Fields that this release does not know, kept in their stored order.
pub type Fields = serde_json::Map<String, serde_json::Value>;

/// Why stored bytes are not a document that this release can use.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes are damaged, or were never such a document.
    #[error("{0}")]
    Invalid(String),
    /// The document is of another major version.
    #[error("it has format {found}, and this release reads {supported}.x")]
    Unsupported { found: FormatVersion, supported: u32 },
}

/// A kind of stored document.
pub trait Document: Serialize + DeserializeOwned {
    /// The major format version that this release reads.
    const MAJOR: u32 = 1;
    /// Whether it is written with a two-space indent and a final newline, or compactly.
    const INDENTED: bool = true;

    /// The version that the document states, if it states one.
    fn format_version(&self) -> Option<FormatVersion>;

    /// The bytes to store.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(1024);
        let written = if Self::INDENTED {
            serde_json::to_writer_pretty(&mut bytes, self).map(|()| bytes.push(b'\n'))
        } else {
            serde_json::to_writer(&mut bytes, self)
        };
        written.expect("documents have string keys only");
        bytes
    }

    /// Reads stored bytes in any JSON formatting.
    fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: FormatVersion,
        }
        let text = std::str::from_utf8(bytes)
            .map_err(|error| DecodeError::Invalid(format!("it is not UTF-8: {error}")))?
            .trim_start_matches('\u{feff}');
        let parsed = serde_json::from_str::<Self>(text);
        // Another major version may have any shape, so its number is looked for even on failure.
        let stated = match &parsed {
            Ok(document) => document.format_version(),
            Err(_) => serde_json::from_str::<Versioned>(text).ok().map(|v| v.format_version),
        };
        match stated {
            Some(found) if found.major != Self::MAJOR => {
                Err(DecodeError::Unsupported { found, supported: Self::MAJOR })
            }
            _ => parsed.map_err(|error| DecodeError::Invalid(error.to_string())),
        }
    }
}

macro_rules! document {
    ($name:ident $(, $constant:item)*) => {
        impl $crate::document::Document for $name {
            $($constant)*
            fn format_version(&self) -> Option<$crate::document::FormatVersion> {
                self.format_version.into()
            }
        }
    };
}
pub(crate) use document;

/// `major.minor`. A minor version adds only optional fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FormatVersion {
    pub major: u32,
    pub minor: u32,
}

impl FormatVersion {
    /// The version of the Inventory documents that this release writes.
    pub const INVENTORY: Self = Self { major: 1, minor: 0 };
    /// The version of the manifests that this release writes.
    pub const MANIFEST: Self = Self { major: 3, minor: 0 };

    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        use_text(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for FormatVersion {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        text.split_once('.')
            .and_then(|(major, minor)| Some(Self { major: number(major)?, minor: number(minor)? }))
            .ok_or_else(|| InvalidText::new(text, "a format version such as \"1.0\""))
    }
}

stored_as_text!(FormatVersion, "a format version");

/// Declares an enum stored as one word, with `as_str`, `Display` and `FromStr`.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value, in the spec's order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word that stands for this value.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::InvalidText;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::ALL.iter().copied().find(|value| value.as_str() == text).ok_or_else(|| {
                    $crate::InvalidText::new(text, concat!("one of:" $(, " ", $word)+))
                })
            }
        }
    };
}
pub(crate) use words;

words! {
    /// Where a recorded edition stands.
    State {
        Embargoed = "embargoed",
        Live = "live",
        Superseded = "superseded",
        Withdrawn = "withdrawn",
    }
}

words! {
    /// What a product holds.
    #[derive(Default)]
    Kind {
        #[default]
        Data = "data",
        Structure = "structure",
    }
}

words! {
    /// Whether a product expects further editions.
    #[derive(Default)]
    Lifecycle {
        Final = "final",
        #[default]
        Revisable = "revisable",
    }
}

/// `catalog.json`: marks a catalog, and is the authority on its epoch and oldest version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    pub format_version: FormatVersion,
    /// A UUIDv7, like an edition's id.
    pub catalog_id: EditionId,
    #[serde(default)]
    pub restore_epoch: u64,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub first_seq: u64,
    /// `first_seq` as it was before the last restore, which a second attempt needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_first_seq: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replica: bool,
    #[serde(flatten)]
    pub unknown: Fields,
}
document!(Marker);

fn one() -> u64 {
    1
}

fn is_one(value: &u64) -> bool {
    *value == 1
}

/// `CURRENT`: a hint at the newest root.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Current {
    #[serde(default, skip_serializing)]
    pub format_version: Option<FormatVersion>,
    pub seq: u64,
    pub root_sha256: Sha256,
    #[serde(default)]
    pub restore_epoch: u64,
}
document!(Current);

/// `inventory/<seq>.json`. Unknown top-level fields describe one version, so they are not kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Root {
    pub format_version: FormatVersion,
    pub seq: u64,
    #[serde(deserialize_with = "Option::deserialize")]
    pub previous_inventory: Option<u64>,
    #[serde(default)]
    pub restore_epoch: u64,
    pub created_at: Instant,
    pub producer: Producer,
    pub embargo: bool,
    pub products: BTreeMap<ProductId, LeafRef>,
    pub retired: Arc<Vec<Tombstone>>,
    pub event: Event,
    #[serde(default)]
    pub extensions: Arc<Extensions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_sha256: Option<Sha256>,
}
document!(Root, const INDENTED: bool = false;);

/// Named sections of a root. Each is an object.
pub type Extensions = Fields;

/// The software that wrote a document.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Producer {
    pub name: String,
    pub version: String,
}

/// A root's pointer to one product's leaf.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LeafRef {
    pub leaf: LeafPath,
    pub leaf_sha256: Sha256,
}

/// `inventory/leaves/<sha256>.json`. No other path can be held, so a root cannot point elsewhere.
#[derive(Clone, Copy, PartialEq)]
pub struct LeafPath(pub Sha256);

impl LeafPath {
    fn with_text<T>(&self, use_text: impl FnOnce(&str) -> T) -> T {
        let mut text = [0; 86];
        text[..17].copy_from_slice(b"inventory/leaves/");
        write_hex(&self.0.0, &mut text[17..81]);
        text[81..].copy_from_slice(b".json");
        use_text(ascii(&text))
    }
}

impl FromStr for LeafPath {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let hash = text.strip_prefix("inventory/leaves/").and_then(|t| t.strip_suffix(".json"));
        hash.and_then(|hash| hash.parse().ok())
            .map(Self)
            .ok_or_else(|| InvalidText::new(text, "a leaf's path: inventory/leaves/<sha256>.json"))
    }
}

stored_as_text!(LeafPath, "a leaf's path");

/// What remains of a retired edition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    pub product_id: ProductId,
    pub edition_id: EditionId,
    pub retired_at: Instant,
    /// The edition never had an entry, so no other edition can have inherited its files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrecorded: bool,
    #[serde(flatten)]
    pub unknown: Fields,
}

/// Who wrote a version, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub actor: String,
    #[serde(default)]
    pub reason: Option<String>,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub op_id: Option<String>,
}

/// One product's entries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub format_version: FormatVersion,
    pub product_id: ProductId,
    pub kind: Kind,
    pub lifecycle: Lifecycle,
    /// Sorted by id.
    pub editions: Vec<Entry>,
    #[serde(flatten)]
    pub unknown: Fields,
}
document!(Leaf);

impl Leaf {
    /// A product with no entries yet.
    pub fn new(product_id: ProductId, kind: Kind, lifecycle: Lifecycle) -> Self {
        let format_version = FormatVersion::INVENTORY;
        Self {
            format_version,
            product_id,
            kind,
            lifecycle,
            editions: Vec::new(),
            unknown: Fields::new(),
        }
    }

    /// The entry for `edition`, if there is one.
    pub fn entry(&self, edition: EditionId) -> Option<&Entry> {
        self.editions.iter().find(|entry| entry.edition_id == edition)
    }
}

/// One recorded edition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub edition_id: EditionId,
    #[serde(deserialize_with = "Option::deserialize")]
    pub previous: Option<EditionId>,
    pub state: State,
    pub manifest_sha256: Sha256,
    pub schema_version: SchemaVersion,
    pub state_changed_at: Instant,
    #[serde(default)]
    pub release_at: Option<Instant>,
    #[serde(default)]
    pub structure_source: Option<Arc<StructureSource>>,
    #[serde(default)]
    pub artefacts: Option<Arc<Artefacts>>,
    #[serde(flatten)]
    pub unknown: Fields,
}

/// The registry that an edition's structures came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StructureSource {
    pub registry: String,
    pub query: String,
    pub retrieved_at: Instant,
    pub fingerprints: BTreeMap<String, String>,
    #[serde(flatten)]
    pub unknown: Fields,
}

/// Structural artefacts by URN.
pub type Artefacts = BTreeMap<String, Fingerprint>;

/// The content of one artefact, and of the whole that it was cut from if it is a part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub fingerprint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial_of: Option<String>,
    #[serde(flatten)]
    pub unknown: Fields,
}

/// `products/<product>/journal/<edition>.json`: a seal that has begun.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    #[serde(default, skip_serializing)]
    pub format_version: Option<FormatVersion>,
    pub product_id: ProductId,
    pub edition_id: EditionId,
    #[serde(deserialize_with = "Option::deserialize")]
    pub previous: Option<EditionId>,
    pub sealed_at: Instant,
    /// The seal began with embargo off and no release time. Absent means no.
    #[serde(default)]
    pub release: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_at: Option<Instant>,
}
document!(Journal);

/// `pending/<product>/<edition>.json`: an upload waiting to be recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    #[serde(default, skip_serializing)]
    pub format_version: Option<FormatVersion>,
    pub edition_id: EditionId,
    #[serde(serialize_with = "in_millis", deserialize_with = "Option::deserialize")]
    pub release_at: Option<Instant>,
}
document!(Registration, const INDENTED: bool = false;);

/// Rounds up, so that dropping digits can never bring a release forward.
fn in_millis<S: serde::Serializer>(time: &Option<Instant>, to: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => time.rounded_up_to_millis().with_digits(3, |text| to.serialize_str(text)),
        None => to.serialize_none(),
    }
}
