//! Giving an edition its entry.

use std::sync::Arc;

use stocktake_spec::document::{Entry, Fields, Leaf, Lifecycle, State};
use stocktake_spec::manifest::{Manifest, ProductTraits};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_spec::{EditionId, Instant, Place, ProductId, SchemaVersion, Version};

use super::{Draft, head_at, heads, is_forgotten};
use crate::error::refusal;
use crate::{Edition, Settled};

/// What the rules need to know of an edition that has no entry.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub name: &'a EditionRef,
    pub previous: Option<EditionId>,
    pub schema: &'a SchemaVersion,
    pub traits: &'a ProductTraits,
}

impl<'a> Candidate<'a> {
    pub fn of(edition: &'a Edition) -> Self {
        let Manifest { previous, schema_version, extensions, .. } = edition.manifest();
        let (name, traits) = (edition.name(), &extensions.statcat);
        Self { name, previous: *previous, schema: schema_version, traits }
    }
}

/// What a sealer wanted for its edition.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Intent {
    /// The seal began with embargo off and no release time.
    pub release: bool,
    pub release_at: Option<Instant>,
}

fn flaw_in_name(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or_default().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    let is_port = port.is_some_and(|number| number.len() == 1 && ("1"..="9").contains(&number));
    if name.len() > 128 {
        Some("is over 128 bytes long")
    } else if name.ends_with('.') {
        Some("ends in a dot, which Windows drops")
    } else if is_port || matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL") {
        Some("names a device on Windows")
    } else {
        None
    }
}

/// Refuses an edition that is not built on its product's head.
pub(super) fn check_fast_forward(
    version: &Version,
    name: &EditionRef,
    schema: &SchemaVersion,
    previous: Option<EditionId>,
) -> Result<(), Refusal> {
    let EditionRef { product, edition } = name;
    let others = || heads(version, product).map(|head| head.edition_id);
    let head = head_at(version, product, schema)
        .or_else(|| others().find(|other| Some(*other) == previous))
        .or_else(|| others().next());
    if head == previous {
        return Ok(());
    }
    let built_on = match previous {
        Some(base) => format!("was built on {base}, which is {}", version.place(product, base)),
        None => "was built as a first edition".into(),
    };
    let live = head.map_or("nothing is live".into(), |head| format!("the live edition is {head}"));
    let message = format!(
        "edition {edition} of {product} {built_on}, and {live}. Discard or cancel it, then build \
         again from what is live."
    );
    let named: Vec<_> = [*edition].into_iter().chain(previous).chain(head).collect();
    Err(refusal(Code::NonFastForward, &named, message))
}

impl Draft {
    /// Refuses a product that does not exist and may not be created.
    pub fn check_name(&mut self, product: &ProductId) -> Result<(), Refusal> {
        let name = product.as_str();
        let bad = |flaw: &str| {
            refusal(Code::BadName, &[], format!("the product id {name} {flaw}. Choose another."))
        };
        if self.so_far().products.contains_key(product) {
            return Ok(());
        }
        if let Some(flaw) = flaw_in_name(name) {
            return Err(bad(flaw));
        }
        if self.lowered.as_ref().is_some_and(|all| !all.contains(&name.to_ascii_lowercase())) {
            return Ok(());
        }
        let mut others = self.so_far().products.keys();
        match others.find(|other| other.as_str().eq_ignore_ascii_case(name)) {
            Some(other) => Err(bad(&format!("differs from {other} only by case"))),
            None => Ok(()),
        }
    }

    /// Prepares for checking many names, so that each takes constant time.
    pub fn index_names(&mut self, count: usize) {
        if count > 16 && self.lowered.is_none() {
            let names = self.so_far().products.keys();
            self.lowered = Some(names.map(|name| name.as_str().to_ascii_lowercase()).collect());
        }
    }

    /// Refuses an edition that could have no entry in its product's leaf.
    pub fn check_product(&mut self, new: Candidate) -> Result<(), Refusal> {
        let EditionRef { product, edition } = new.name;
        self.check_name(product)?;
        match self.so_far().products.get(product) {
            Some(leaf)
                if (leaf.kind, leaf.lifecycle) != (new.traits.kind, new.traits.lifecycle) =>
            {
                let message = format!(
                    "{product} is a {} {} product, which cannot change, but edition {edition} says \
                     {} {}. Build it again to match, or as a new product.",
                    leaf.lifecycle, leaf.kind, new.traits.lifecycle, new.traits.kind
                );
                Err(refusal(Code::Final, &[*edition], message))
            }
            _ => Ok(()),
        }
    }

    /// Refuses an edition that may not be recorded on the base.
    pub fn check_new(&mut self, new: Candidate) -> Result<(), Refusal> {
        let EditionRef { product, edition } = new.name;
        if self.base.tombstone(product, *edition).is_some() {
            let message = format!(
                "edition {edition} of {product} was discarded or retired. Build a new edition."
            );
            return Err(refusal(Code::Discarded, &[*edition], message));
        }
        if is_forgotten(&self.base, new.name) {
            return Err(too_old(new.name));
        }
        self.check_product(new)?;
        check_fast_forward(&self.base, new.name, new.schema, new.previous)?;
        match head_at(&self.base, product, new.schema) {
            Some(head)
                if new.traits.lifecycle == Lifecycle::Final && new.traits.correction.is_none() =>
            {
                let message = format!(
                    "{product} is final, and {head} is live. Give edition {edition} a correction \
                     that says why it is needed."
                );
                Err(refusal(Code::Final, &[*edition, head], message))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a registration that may come from a backup older than every tombstone.
    pub fn check_age(&self, name: &EditionRef, clock: Instant) -> Result<(), Refusal> {
        let oldest = self.base.retention().map(|w| clock.minus_seconds(w.tombstone_seconds));
        match oldest {
            Some(oldest) if name.edition.time() <= oldest => Err(too_old(name)),
            _ => Ok(()),
        }
    }

    /// Adds an entry, with no check.
    pub fn enter(&mut self, edition: &Edition, state: State, release_at: Option<Instant>) {
        let (manifest, product) = (edition.manifest(), &edition.name().product);
        let entry = Entry {
            edition_id: edition.id(),
            previous: manifest.previous,
            state,
            manifest_sha256: edition.manifest_sha256(),
            schema_version: manifest.schema_version.clone(),
            state_changed_at: self.now,
            release_at,
            structure_source: manifest.structure_source.clone(),
            artefacts: manifest.fingerprints(),
            unknown: Fields::new(),
        };
        if let Some(lowered) = &mut self.lowered {
            lowered.insert(product.as_str().to_ascii_lowercase());
        }
        let ProductTraits { kind, lifecycle, .. } = manifest.extensions.statcat;
        let empty = || Arc::new(Leaf::new(product.clone(), kind, lifecycle));
        let leaf = Arc::make_mut(self.next().products.entry(product.clone()).or_insert_with(empty));
        let at = leaf.editions.partition_point(|other| other.edition_id < entry.edition_id);
        leaf.editions.insert(at, entry);
    }

    /// Records sealed editions, live where that is allowed. One that is refused is tombstoned,
    /// since a stalled repair may have read its journal and could otherwise record it later.
    pub fn seal(&mut self, sealed: &[(Edition, Intent)]) -> Vec<Settled> {
        self.index_names(sealed.len());
        let base = self.base.clone();
        let mut members = Vec::with_capacity(sealed.len());
        let mut releasable = Vec::new();
        for (at, (edition, intent)) in sealed.iter().enumerate() {
            let name = edition.name();
            if let Some(entry) = base.entry(&name.product, name.edition) {
                members.push(Settled::new(name, Ok(entry.state)));
                continue;
            }
            let admitted = self.check_new(Candidate::of(edition)).map(|()| State::Embargoed);
            let mut member = Settled::new(name, admitted);
            if member.state.is_ok() {
                self.enter(edition, State::Embargoed, intent.release_at);
                member.held_because = match intent.release_at {
                    Some(time) => Some(format!("it is scheduled for {time}.")),
                    None if base.embargo => Some("embargo is on.".into()),
                    None if !intent.release => Some("its seal began under embargo.".into()),
                    None => None,
                };
                releasable.extend(member.held_because.is_none().then_some(at));
            } else if base.place(&name.product, name.edition) == Place::Unrecorded
                && !is_forgotten(&base, name)
            {
                self.retire(name);
            }
            members.push(member);
        }
        let names: Vec<_> = releasable.iter().map(|&at| sealed[at].0.name()).collect();
        for (at, released) in releasable.into_iter().zip(self.release(&names)) {
            match released {
                Ok(()) => members[at].state = Ok(State::Live),
                Err(obstacle) => members[at].held_because = Some(obstacle.message),
            }
        }
        members
    }
}

fn too_old(name: &EditionRef) -> Refusal {
    let EditionRef { product, edition } = name;
    let message = format!(
        "edition {edition} of {product} is older than the tombstone window, so it may be one that \
         was taken down. Build a new edition, or use `refcat admin reinstate`."
    );
    refusal(Code::TooOld, &[*edition], message)
}
