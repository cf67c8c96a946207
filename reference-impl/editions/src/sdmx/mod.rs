//! SDMX structures: reading them from messages and registries, and keeping tables true to them.

mod json;
mod manifest;
mod preflight;
mod registry;
mod structure;
mod xml;

use std::collections::BTreeMap;
use std::io::Read;

use serde::{Deserialize, Serialize};
use stocktake_spec::{Instant, Sha256};

pub(crate) use self::manifest::fill_details;
pub use self::preflight::{Drift, Preflight, preflight};
pub use self::registry::{FlowRef, Registry};
pub(crate) use self::structure::{Structure, adopt};
use crate::error::bad_input;
use crate::{Result, Role};

/// The largest structure message that is read.
const MESSAGE_BYTES_MAX: u64 = 512 << 20;

/// Text by language.
pub type Texts = BTreeMap<String, String>;

/// The English text, or else any.
pub(crate) fn preferred(texts: &Texts) -> Option<&str> {
    texts.get("en").or(texts.values().next()).map(String::as_str)
}

/// `AGENCY:ID`, from `AGENCY:ID(VERSION)`.
pub(crate) fn without_version(id: &str) -> &str {
    id.split('(').next().unwrap_or(id)
}

/// A code, concept, category or agency.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub names: Texts,
    pub descriptions: Texts,
    pub parent: Option<String>,
    /// The codelist of a concept's core representation.
    pub codelist: Option<String>,
}

/// A dimension, measure or attribute of a data structure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub id: String,
    pub role: Role,
    /// As `AGENCY:SCHEME(VERSION).ID`.
    pub concept: Option<String>,
    pub codelist: Option<String>,
    pub text_type: Option<String>,
    /// Whether an attribute must be given.
    pub mandatory: bool,
    /// The dimensions or the group that an attribute varies with.
    pub attached_to: Vec<String>,
}

/// Where and when an artefact was fetched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retrieval {
    pub registry: String,
    pub query: String,
    pub retrieved_at: Instant,
}

/// A maintainable artefact. Other artefacts are referred to as `AGENCY:ID(VERSION)`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Artefact {
    /// Its package and class, such as `codelist.Codelist`.
    pub kind: String,
    /// As `AGENCY:ID(VERSION)`.
    pub id: String,
    pub names: Texts,
    pub descriptions: Texts,
    /// It holds only some of its items.
    pub partial: bool,
    /// A dataflow's data structure.
    pub structure: Option<String>,
    pub items: Vec<Item>,
    pub components: Vec<Component>,
    /// The source text of an artefact of any other kind, such as a constraint.
    pub definition: Option<String>,
    pub retrieved: Option<Retrieval>,
}

const AGENCY_SCHEME: &str = "base.AgencyScheme";
const CODELIST: &str = "codelist.Codelist";
const CONCEPT_SCHEME: &str = "conceptscheme.ConceptScheme";
const DATAFLOW: &str = "datastructure.Dataflow";
const DATA_STRUCTURE: &str = "datastructure.DataStructure";

/// The kinds that are read into fields: each with its items' XML element and JSON member.
const KINDS: [(&str, &str, &str); 6] = [
    (AGENCY_SCHEME, "Agency", "agencies"),
    (CODELIST, "Code", "codes"),
    (CONCEPT_SCHEME, "Concept", "concepts"),
    ("categoryscheme.CategoryScheme", "Category", "categories"),
    (DATAFLOW, "", ""),
    (DATA_STRUCTURE, "", ""),
];

fn known_kind(class: &str) -> Option<(&'static str, &'static str, &'static str)> {
    let is_it =
        |kind: &str| kind.split_once('.').is_some_and(|(_, c)| c.eq_ignore_ascii_case(class));
    KINDS.into_iter().find(|(kind, ..)| is_it(kind))
}

/// The kind that `urn` names, or else one made from `class`.
fn other_kind(urn: Option<&str>, class: &str) -> String {
    let named =
        urn.and_then(|urn| urn.strip_prefix("urn:sdmx:org.sdmx.infomodel.")?.split_once('='));
    named.map_or_else(|| format!("registry.{class}"), |(kind, _)| kind.into())
}

/// What follows the `=` of a URN.
fn id_in(urn: &str) -> String {
    urn.split_once('=').map_or(urn, |(_, id)| id).trim().into()
}

/// The id of a component that has none of its own: its concept's.
fn concept_id(concept: Option<&str>) -> Option<String> {
    Some(concept?.rsplit_once(").")?.1.into())
}

impl Artefact {
    pub fn urn(&self) -> String {
        format!("urn:sdmx:org.sdmx.infomodel.{}={}", self.kind, self.id)
    }

    /// A hash of its content, which does not depend on where or when it was read.
    pub fn fingerprint(&self) -> String {
        let content = Self { retrieved: None, ..self.clone() };
        Sha256::of(serde_json::json!(content).to_string().as_bytes()).to_string()
    }

    /// Whether it is a partial copy of `whole`.
    fn is_part_of(&self, whole: &Self) -> bool {
        let items: BTreeMap<_, _> = whole.items.iter().map(|item| (&item.id, item)).collect();
        self.partial && !whole.partial && self.items.iter().all(|i| items.get(&i.id) == Some(&i))
    }
}

/// Reads an SDMX-ML 2.1 or 3.0, or SDMX-JSON 1.0 or 2.0, structure message in UTF-8. `origin` is
/// what errors call it.
pub fn read(message: impl Read, origin: &str) -> Result<Vec<Artefact>> {
    let mut text = String::new();
    let read = message.take(MESSAGE_BYTES_MAX + 1).read_to_string(&mut text);
    if read.map_err(|cause| bad_input(origin, format!("{cause}. Save it as UTF-8.")))? as u64
        > MESSAGE_BYTES_MAX
    {
        return Err(bad_input(origin, "it is larger than 512 MiB. Load it in parts."));
    }
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let artefacts = if text.starts_with('<') { xml::read(text) } else { json::read(text) };
    let artefacts = artefacts.map_err(|flaw| bad_input(origin, flaw))?;
    if artefacts.is_empty() {
        let flaw = "it holds no SDMX structures. Observations are read from CSV or Parquet, so for \
                    those, ask the service for SDMX-CSV.";
        return Err(bad_input(origin, flaw));
    }
    Ok(artefacts)
}
