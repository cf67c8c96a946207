//! A product's one unsealed edition.

mod discard;
mod repair;
mod seal;
mod tools;

use bytes::Bytes;
pub use discard::Discarded;
use object_store::path::Path;
pub use repair::repair;
pub use seal::{SealCheck, SealOptions, Sealed};
use serde::{Deserialize, Serialize};
use stocktake_spec::document::{Document, Fields, FormatVersion, Kind, Lifecycle, StructureSource};
use stocktake_spec::manifest::{Artefact, Binding, File, FilePath, FileRoot, ProductTraits};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, Place, ProductId, SchemaVersion, Version};

use crate::error::refusal;
use crate::paths::{self, Note};
use crate::rules::{Candidate, Draft, heads};
use crate::{Edition, Error, Objects, Result, Storage};

/// What kind of edition to begin.
#[derive(Debug, Clone, Default)]
pub struct NewEdition {
    pub schema_version: SchemaVersion,
    /// By default the product's, or data for a new product.
    pub kind: Option<Kind>,
    /// By default the product's, or revisable for a new product.
    pub lifecycle: Option<Lifecycle>,
    /// Start without the predecessor's pool files.
    pub from_scratch: bool,
    pub details: Details,
}

/// What a manifest says besides its files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// Why a final product gets a further edition.
    pub correction: Option<String>,
    pub artefacts: Vec<Artefact>,
    pub bindings: Vec<Binding>,
    pub structure_source: Option<StructureSource>,
    pub content_fingerprint: Option<String>,
    pub producer_fields: Fields,
}

/// The stored form of a WorkingCopy. Its own files are whatever its folders hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Claim {
    format_version: FormatVersion,
    started_at: Instant,
    started_by: String,
    /// Absent until the claim has been granted.
    #[serde(default)]
    draft: Option<Plan>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Plan {
    previous: Option<EditionId>,
    schema_version: SchemaVersion,
    kind: Kind,
    lifecycle: Lifecycle,
    inherited: Vec<File>,
    #[serde(default)]
    from_scratch: bool,
    details: Details,
}

impl Document for Claim {
    fn format_version(&self) -> Option<FormatVersion> {
        Some(self.format_version)
    }
}

/// A product's single unsealed edition. It outlives the process: see [`Self::resume`].
///
/// Sealing or discarding it consumes it, so it cannot be used afterwards:
///
/// ```compile_fail,E0382
/// # async fn f(copy: refcat_catalog::WorkingCopy) {
/// let _ = copy.seal(&Default::default()).await;
/// let _ = copy.discard().await;
/// # }
/// ```
pub struct WorkingCopy {
    storage: Storage,
    name: EditionRef,
    claim: Claim,
    plan: Plan,
}

/// The editions of `product` that claim to be its WorkingCopy. A claim that the Inventory has
/// overtaken is removed on the way.
async fn claimants(
    io: &Objects,
    version: &Version,
    product: &ProductId,
) -> Result<Vec<EditionRef>> {
    let mut open = Vec::new();
    for object in io.list(&Note::Working.folder(product)).await? {
        match Note::Working.edition_at(&object.location) {
            Some(name) if version.place(product, name.edition) == Place::Unrecorded => {
                open.push(name)
            }
            Some(_) => drop(io.delete(&object.location).await),
            None => {}
        }
    }
    Ok(open)
}

fn already_open(open: &[EditionRef], next_step: &str) -> Refusal {
    let ids: Vec<_> = open.iter().map(|name| name.edition).collect();
    let each: Vec<_> = ids.iter().map(|id| format!("{id}, begun at {}", id.time())).collect();
    let (product, each) = (&open[0].product, each.join("; "));
    let message = format!("{product} has a WorkingCopy already: {each}. {next_step}");
    refusal(Code::WorkingCopyExists, &ids, message)
}

impl WorkingCopy {
    /// Begins the next edition of `product`, on its head. Interrupted seals are finished first,
    /// so that the head is the true one.
    pub async fn create(storage: &Storage, product: &ProductId, new: NewEdition) -> Result<Self> {
        let (io, host) = (storage.objects(), storage.host());
        let head = storage.refresh_to_write().await?;
        Draft::new(head.snapshot.version.clone(), host.now()).check_name(product)?;
        let (head, _) = repair::finish_seals(storage, head, product).await?;

        // An id at or below `retired_through` could never be recorded.
        let floor = head.version().retired_through().map(|id| id.time().micros() + 1000);
        let time = Instant::from_micros(host.now().micros().max(floor.unwrap_or(0)));
        let name = EditionRef::new(product, EditionId::new(time, host.random()));
        let (format_version, started_by) = (FormatVersion::INVENTORY, host.actor());
        let claim = Claim { format_version, started_at: host.now(), started_by, draft: None };
        let path = Note::Working.of(&name);
        let granted = async {
            let _ = io.create(&path, claim.encode().into()).await?;
            // Whoever lists second sees both claims, so two are never granted.
            let mut others = claimants(io, head.version(), product).await?;
            others.retain(|other| *other != name);
            if !others.is_empty() {
                let next_step = "Resume it and seal it, or run `refcat discard`.";
                return Err(already_open(&others, next_step).into());
            }
            // The last WorkingCopy may have been sealed since the head was read.
            let head = storage.refresh().await?;
            let plan = plan(io, head.version(), product, new).await?;
            let mut copy = Self { storage: storage.clone(), name, claim, plan };
            copy.save().await?;
            Ok(copy)
        };
        let granted = granted.await;
        if granted.is_err() {
            let _ = io.delete(&path).await;
        }
        granted
    }

    /// Takes up the WorkingCopy that `product` has. Interrupted seals are finished first.
    pub async fn resume(storage: &Storage, product: &ProductId) -> Result<Self> {
        let io = storage.objects();
        let head = storage.refresh_to_write().await?;
        let (head, _) = repair::finish_seals(storage, head, product).await?;
        let open = claimants(io, head.version(), product).await?;
        let none = || Error::refused(Code::NotFound, format!("{product} has no WorkingCopy."));
        let unfinished = "If no other process is creating it, run `refcat discard`.";
        let name = match &open[..] {
            [] => return Err(none()),
            [name] => name.clone(),
            _ => return Err(already_open(&open, unfinished).into()),
        };
        let mut claim: Claim = io.document(&Note::Working.of(&name)).await?.ok_or_else(none)?;
        let plan = claim.draft.take().ok_or_else(|| already_open(&open, unfinished))?;
        Ok(Self { storage: storage.clone(), name, claim, plan })
    }

    /// The editions that claim to be `product`'s WorkingCopy, granted or not. This never writes.
    pub async fn claims(storage: &Storage, product: &ProductId) -> Result<Vec<EditionRef>> {
        let listed = storage.objects().list(&Note::Working.folder(product)).await?;
        Ok(listed.iter().filter_map(|object| Note::Working.edition_at(&object.location)).collect())
    }

    async fn save(&mut self) -> Result<()> {
        let claim = Claim { draft: Some(self.plan.clone()), ..self.claim.clone() };
        Ok(self.storage.objects().put(&Note::Working.of(&self.name), claim.encode().into()).await?)
    }

    /// Its product, and the id that its edition will have.
    pub fn name(&self) -> &EditionRef {
        &self.name
    }

    /// The storage that it is in.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The edition that it is built on.
    pub fn previous(&self) -> Option<EditionId> {
        self.plan.previous
    }

    /// Opens the edition that it is built on, if that still has its files.
    pub async fn predecessor(&self) -> Result<Option<Edition>> {
        let Some(previous) = self.plan.previous else { return Ok(None) };
        let name = EditionRef::new(&self.name.product, previous);
        Ok(Edition::read(self.storage.objects(), &name).await?)
    }

    /// The schema version of the stores in it.
    pub fn schema_version(&self) -> &SchemaVersion {
        &self.plan.schema_version
    }

    /// What its manifest will say besides its files.
    pub fn details(&self) -> &Details {
        &self.plan.details
    }

    /// Whether it was begun without anything of its predecessor's.
    pub fn is_from_scratch(&self) -> bool {
        self.plan.from_scratch
    }

    /// The predecessor's pool files that it still lists.
    pub fn inherited(&self) -> &[File] {
        &self.plan.inherited
    }

    /// Replaces its details and stops listing the inherited files that `keep` rejects, in one
    /// write. If that fails, this handle is as it was.
    pub async fn amend(&mut self, details: Details, keep: impl FnMut(&File) -> bool) -> Result<()> {
        let before = self.plan.clone();
        self.plan.details = details;
        self.plan.inherited.retain(keep);
        let saved = self.save().await;
        if saved.is_err() {
            self.plan = before;
        }
        saved.map_err(Error::unknown)
    }

    /// The folder of its own files under `root`. Whatever this holds at the seal is listed, so a
    /// tool that needs real paths may write there directly, and must sync what it writes.
    pub fn folder(&self, root: FileRoot) -> Path {
        paths::own_folder(&self.name, root)
    }

    fn own_path(&self, root: FileRoot, name: &str) -> Result<Path> {
        let bad = |message: String| Error::refused(Code::BadName, message);
        let name: FilePath = name.parse().map_err(|error| bad(format!("{error}.")))?;
        let last = name.as_str().rsplit('/').next().unwrap_or_default();
        let first = name.as_str().split('/').next().unwrap_or_default();
        if paths::is_litter(last)
            || (root == FileRoot::Edition && first.eq_ignore_ascii_case(paths::MANIFEST))
        {
            return Err(bad(format!("the file name {name} is reserved. Choose another.")));
        }
        Ok(paths::exact(format!("{}/{name}", self.folder(root))))
    }

    /// Adds a file of its own. Pool files go under the edition's id, so no name is used twice.
    /// A file that is there already is never replaced: another handle may have sealed it.
    pub async fn put_file(&self, root: FileRoot, name: &str, bytes: Bytes) -> Result<()> {
        let path = self.own_path(root, name)?;
        match self.storage.objects().create(&path, bytes).await.map_err(Error::unknown)? {
            crate::Created::Ours(_) => Ok(()),
            crate::Created::Theirs(_) => Err(Error::refused(
                Code::AlreadyExists,
                format!("the WorkingCopy has a file {name} already. Remove that one first."),
            )),
        }
    }

    /// Removes a file of its own, unless its seal has begun.
    pub async fn remove_file(&self, root: FileRoot, name: &str) -> Result<()> {
        let (io, path) = (self.storage.objects(), self.own_path(root, name)?);
        self.check_unsealed().await?;
        io.delete(&path).await.map_err(Error::unknown)
    }

    /// Refuses if this or any other handle has sealed it. A tool that changes its files directly
    /// calls this first.
    pub async fn check_unsealed(&self) -> Result<()> {
        if self.storage.objects().exists(&paths::manifest(&self.name)).await? {
            let EditionRef { product, edition } = &self.name;
            let message = format!("edition {edition} of {product} is sealed. Begin a new one.");
            return Err(refusal(Code::WrongState, &[*edition], message).into());
        }
        Ok(())
    }

    /// What its manifest will say about its product.
    pub fn traits(&self) -> ProductTraits {
        let Plan { kind, lifecycle, details, .. } = &self.plan;
        let correction = details.correction.clone();
        ProductTraits { kind: *kind, lifecycle: *lifecycle, correction, ..Default::default() }
    }

    fn check_on(&self, draft: &mut Draft) -> Result<(), Refusal> {
        let (previous, schema, traits) =
            (self.plan.previous, self.schema_version(), &self.traits());
        draft.check_new(Candidate { name: &self.name, previous, schema, traits })
    }
}

async fn plan(
    io: &Objects,
    version: &Version,
    product: &ProductId,
    new: NewEdition,
) -> Result<Plan> {
    let NewEdition { schema_version, kind, lifecycle, from_scratch, details } = new;
    // The first edition at a new schema version is built on the newest head at another.
    let base = heads(version, product).max_by_key(|head| head.schema_version == schema_version);
    let mut inherited = Vec::new();
    if let Some(base) = base.filter(|_| !from_scratch) {
        let predecessor = Edition::recorded(io, product, base).await?;
        let pool = predecessor.manifest().files.iter().filter(|file| file.root == FileRoot::Data);
        inherited.extend(pool.map(|file| File {
            carried_from: file.carried_from.or(Some(base.edition_id)),
            ..file.clone()
        }));
    }
    let leaf = version.products.get(product);
    Ok(Plan {
        previous: base.map(|base| base.edition_id),
        schema_version,
        kind: kind.or(leaf.map(|leaf| leaf.kind)).unwrap_or_default(),
        lifecycle: lifecycle.or(leaf.map(|leaf| leaf.lifecycle)).unwrap_or_default(),
        inherited,
        from_scratch,
        details,
    })
}
