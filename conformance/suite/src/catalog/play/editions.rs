//! The editions that actions build, and those that arrive sealed from elsewhere.

use stocktake_spec::document::{Document, Fields, FormatVersion, Kind, Lifecycle, Producer, State};
use stocktake_spec::manifest::{
    Artefact, DATA_PATH, File, FileRoot, Manifest, ManifestExtensions, ProductTraits, Stability,
};
use stocktake_spec::operation::{Contents, EditionRef, SealedEdition, TextFile};
use stocktake_spec::{EditionId, Instant, SchemaVersion, Sha256};

use crate::catalog::Draft;
use crate::catalog::check::history::{History, Known};
use crate::catalog::check::manifests::{is_reserved, own_files};

pub fn schema(is_new: bool) -> SchemaVersion {
    "2".parse().ok().filter(|_| is_new).unwrap_or_default()
}

/// `label` makes its texts differ from those of every other edition.
pub fn contents(draft: &Draft, label: &str) -> Contents {
    let file = |root, plain: &str, awkward: &str| TextFile {
        root,
        path: if draft.awkward_names { awkward } else { plain }.into(),
        text: format!("{plain} of draft {label}\n"),
    };
    let code_list = draft.code_list.map(|revision| {
        let whole = Sha256::of(&[revision]).to_string();
        Artefact {
            urn: "urn:sdmx:org.sdmx.infomodel.codelist.Codelist=STAT:CL_AREA(1.0)".into(),
            stability: Stability::Legacy,
            partial: draft.is_partial,
            fingerprint: if draft.is_partial {
                Sha256::of(&[revision, 0]).to_string()
            } else {
                whole.clone()
            },
            partial_of: draft.is_partial.then_some(whole),
        }
    });
    let mut files = vec![
        file(FileRoot::Data, "rows.csv", "year=2026/100% [Québec]+a%20b.csv"),
        file(FileRoot::Edition, "notes.txt", "Read Me #1 ~é.txt"),
    ];
    if draft.is_large {
        // A little over the 8 MiB at which common clients change their ways.
        files[0].text.extend((0..8200).map(|line| format!("{line:.<1023}\n")));
    }
    files.extend(draft.extra_file.iter().map(|name| file(FileRoot::Edition, name, name)));
    Contents {
        schema_version: schema(draft.new_schema),
        kind: if draft.is_structure { Kind::Structure } else { Kind::Data },
        lifecycle: if draft.is_final { Lifecycle::Final } else { Lifecycle::Revisable },
        files,
        inherit: draft.inherits,
        artefacts: code_list.into_iter().collect(),
        correction: draft.is_correction.then(|| "a value was wrong".into()),
    }
}

/// Seals an edition on `base`, or else on the head, and adds it to those known.
pub fn seal_elsewhere(
    history: &mut History,
    name: EditionRef,
    mut contents: Contents,
    base: Option<EditionId>,
) -> Option<SealedEdition> {
    let heads =
        history.head().entries(&name.product).iter().filter(|entry| entry.state == State::Live);
    let head = heads.max_by_key(|head| head.schema_version == contents.schema_version);
    let previous = base.or(head.map(|head| head.edition_id));
    contents.inherit &=
        previous.is_some_and(|id| history.known(id).is_some_and(|k| k.manifest.is_some()));
    contents.files.retain(|file| !is_reserved(file));
    let own = own_files(name.edition, &contents);
    let files = history.files_listed(&own, previous.filter(|_| contents.inherit));
    let as_added = |file: &File| {
        let origin = history.known(file.carried_from?)?;
        let mut added = own_files(origin.name.edition, origin.contents.as_ref()?).into_iter();
        added.find(|added| added.path == file.path.as_str())
    };
    let inherited = files.iter().filter_map(as_added).collect();
    let Contents { schema_version, kind, lifecycle, artefacts, correction, .. } = contents.clone();
    let manifest = Manifest {
        format_version: FormatVersion::MANIFEST,
        product_id: name.product.clone(),
        edition_id: name.edition,
        previous,
        created_at: Instant::from_micros(name.edition.time().micros()),
        producer: Producer { name: "stocktake".into(), version: "1".into() },
        schema_version,
        data_path: DATA_PATH.into(),
        files,
        bindings: Vec::new(),
        artefacts,
        content_fingerprint: None,
        producer_fields: Fields::new(),
        structure_source: None,
        extensions: ManifestExtensions {
            statcat: ProductTraits { kind, lifecycle, correction, ..Default::default() },
        },
    };
    let text = String::from_utf8(manifest.encode()).ok()?;
    let sealed = SealedEdition {
        product: name.product.clone(),
        edition: name.edition,
        manifest: text,
        files: own,
        inherited,
    };
    let (sent, manifest) = (Some(sealed.clone()), Some(manifest));
    history.editions.push(Known {
        is_complete: true,
        sent,
        manifest,
        ..Known::new(name, previous, Some(contents))
    });
    Some(sealed)
}
