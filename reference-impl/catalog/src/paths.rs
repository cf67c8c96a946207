//! Where things are stored. `spec/layout.md` is the text.

use object_store::path::Path;
use stocktake_spec::document::LeafPath;
use stocktake_spec::manifest::{File, FileRoot};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{EditionId, ProductId, Sha256};

/// The name of an edition's manifest within its folder.
pub const MANIFEST: &str = "manifest.json";

/// `Path::from` would percent-encode, and a stored name must be the name that was listed.
pub(crate) fn exact(text: impl AsRef<str>) -> Path {
    Path::parse(text).expect("ids and file paths hold no empty, relative or control parts")
}

/// The hint at the newest root.
pub fn current() -> Path {
    exact("CURRENT")
}

/// The folder of the Inventory.
pub fn inventory() -> Path {
    exact("inventory")
}

/// One version's root.
pub fn root(seq: u64) -> Path {
    exact(format!("inventory/{seq:012}.json"))
}

/// The seq of the root at `path`, if it is one.
pub fn seq_of(path: &Path) -> Option<u64> {
    let digits = path.as_ref().strip_prefix("inventory/")?.strip_suffix(".json")?;
    digits.parse().ok().filter(|_| digits.len() == 12 && !digits.starts_with('+'))
}

/// The leaf with this hash.
pub fn leaf(hash: Sha256) -> Path {
    exact(LeafPath(hash).to_string())
}

/// The folder of all products.
pub fn products() -> Path {
    exact("products")
}

/// A product's folder.
pub fn product(product: &ProductId) -> Path {
    exact(format!("products/{product}"))
}

/// The folder for the files that an edition itself adds under `root`.
pub fn own_folder(edition: &EditionRef, root: FileRoot) -> Path {
    let EditionRef { product, edition } = edition;
    exact(match root {
        FileRoot::Edition => format!("products/{product}/{edition}"),
        FileRoot::Data => format!("products/{product}/data/{edition}"),
    })
}

/// An edition's manifest.
pub fn manifest(edition: &EditionRef) -> Path {
    exact(format!("products/{}/{}/{MANIFEST}", edition.product, edition.edition))
}

/// The edition whose manifest is at `path`, if it is one.
pub fn manifest_of(path: &Path) -> Option<EditionRef> {
    let rest = path.as_ref().strip_prefix("products/")?.strip_suffix("/manifest.json")?;
    edition_in(rest, "/")
}

fn edition_in(text: &str, separator: &str) -> Option<EditionRef> {
    let (product, edition) = text.split_once(separator)?;
    Some(EditionRef { product: product.parse().ok()?, edition: edition.parse().ok()? })
}

/// A file that `edition` lists.
pub fn file(edition: &EditionRef, file: &File) -> Path {
    let EditionRef { product, edition } = edition;
    exact(match file.root {
        FileRoot::Edition => format!("products/{product}/{edition}/{}", file.path),
        FileRoot::Data => format!("products/{product}/data/{}", file.path),
    })
}

/// The edition in whose own folders `path` lies.
pub fn owner_of(path: &Path) -> Option<EditionId> {
    let within = path.as_ref().splitn(3, '/').nth(2)?;
    within.strip_prefix("data/").unwrap_or(within).split_once('/')?.0.parse().ok()
}

/// The small documents that accompany an edition on its way into the Inventory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Note {
    /// It is a WorkingCopy.
    Working,
    /// Which of seal and discard won.
    Decided,
    /// Its seal has begun.
    Journal,
    /// It is being copied in.
    Uploading,
    /// It waits in the inbox.
    Registration,
}

impl Note {
    fn word(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Decided => "decided",
            Self::Journal => "journal",
            Self::Uploading => "uploading",
            Self::Registration => "pending",
        }
    }

    fn folder_text(self, product: &ProductId) -> String {
        match self {
            Self::Registration => format!("pending/{product}"),
            _ => format!("products/{product}/{}", self.word()),
        }
    }

    /// The folder of a product's notes of this kind.
    pub fn folder(self, product: &ProductId) -> Path {
        exact(self.folder_text(product))
    }

    /// This note for one edition.
    pub fn of(self, edition: &EditionRef) -> Path {
        exact(format!("{}/{}.json", self.folder_text(&edition.product), edition.edition))
    }

    /// The edition that has this note at `path`, if it is one.
    pub fn edition_at(self, path: &Path) -> Option<EditionRef> {
        let text = path.as_ref().strip_suffix(".json")?;
        match self {
            Self::Registration => edition_in(text.strip_prefix("pending/")?, "/"),
            _ => edition_in(text.strip_prefix("products/")?, &format!("/{}/", self.word())),
        }
    }
}

/// The inbox of registrations.
pub fn inbox() -> Path {
    exact("pending")
}

/// Whether `name` is what an interrupted write or a file manager leaves behind.
pub fn is_litter(name: &str) -> bool {
    let is_count = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
    (name.starts_with('.') && name.ends_with(".tmp"))
        || name.rsplit_once('#').is_some_and(|(_, count)| is_count(count))
        || matches!(name, ".DS_Store" | "Thumbs.db" | "desktop.ini")
}
