//! The vectors, against the schemas and against the Rust types.

use serde_json::Value;
use stocktake_spec::document::{
    Current, DecodeError, Document, Journal, Leaf, Marker, Registration, Root,
};
use stocktake_spec::manifest::Manifest;
use stocktake_spec::schemas;

use crate::in_spec;

fn vectors(kind: &str, folder: &str) -> Vec<(String, Vec<u8>)> {
    let files = std::fs::read_dir(in_spec(&format!("vectors/{kind}/{folder}"))).unwrap();
    let read = |file: std::fs::DirEntry| {
        (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap())
    };
    let found: Vec<_> = files.map(|file| read(file.unwrap())).collect();
    assert!(found.len() >= 2, "{kind} needs more {folder} vectors");
    found
}

fn matches(schema: &jsonschema::Validator, bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice::<Value>(bytes).is_ok_and(|value| schema.is_valid(&value))
}

fn recode(kind: &str, bytes: &[u8]) -> Result<Vec<u8>, DecodeError> {
    fn through<D: Document>(bytes: &[u8]) -> Result<Vec<u8>, DecodeError> {
        D::decode(bytes).map(|document| document.encode())
    }
    match kind {
        "catalog" => through::<Marker>(bytes),
        "current" => through::<Current>(bytes),
        "root" => through::<Root>(bytes),
        "leaf" => through::<Leaf>(bytes),
        "manifest" => through::<Manifest>(bytes),
        "journal" => through::<Journal>(bytes),
        "pending" => through::<Registration>(bytes),
        _ => panic!("no type reads a {kind}"),
    }
}

fn validators() -> impl Iterator<Item = (&'static str, jsonschema::Validator)> {
    schemas::ALL.iter().map(|(kind, text)| {
        (*kind, jsonschema::validator_for(&serde_json::from_str(text).unwrap()).unwrap())
    })
}

#[test]
fn a_valid_vector_matches_its_schema_before_and_after_a_round_trip() {
    for (kind, schema) in validators() {
        for (name, bytes) in vectors(kind, "valid") {
            assert!(matches(&schema, &bytes), "{kind}/{name}");
            let written = recode(kind, &bytes).unwrap_or_else(|e| panic!("{kind}/{name}: {e}"));
            assert!(matches(&schema, &written), "{kind}/{name}, written again");
            assert!(!name.starts_with("exact-") || written == bytes, "{kind}/{name} changed");
        }
    }
}

#[test]
fn an_invalid_vector_fails_its_schema_and_is_refused_as_its_name_says() {
    for (kind, schema) in validators() {
        for (name, bytes) in vectors(kind, "invalid") {
            assert!(!matches(&schema, &bytes), "{kind}/{name}");
            let read = recode(kind, &bytes);
            let unsupported = matches!(read, Err(DecodeError::Unsupported { .. }));
            assert_eq!(unsupported, name.starts_with("major-"), "{kind}/{name}");
            assert!(!name.starts_with("unreadable-") || read.is_err(), "{kind}/{name}");
        }
    }
}

#[test]
fn every_schema_and_every_folder_of_vectors_is_registered() {
    let mut kinds: Vec<_> = schemas::ALL.iter().map(|(kind, _)| kind.to_string()).collect();
    kinds.sort();
    for folder in ["schemas", "vectors"] {
        let names = std::fs::read_dir(in_spec(folder)).unwrap();
        let mut found: Vec<_> = names
            .map(|file| file.unwrap().file_name().into_string().unwrap())
            .filter(|name| !name.starts_with('.'))
            .map(|name| name.replace(".schema.json", ""))
            .collect();
        found.sort();
        assert_eq!(found, kinds, "{folder}");
    }
}

#[test]
fn a_schema_refers_to_nothing_outside_itself() {
    for (kind, text) in schemas::ALL {
        assert_eq!(text.matches("\"$ref\"").count(), text.matches("\"#/$defs/").count(), "{kind}");
        for keyword in ["\"$id", "\"$anchor", "\"$dynamic", "\"unevaluated"] {
            assert!(!text.contains(keyword), "{kind} uses {keyword}");
        }
        assert!(text.len() <= 64 << 10, "{kind}");
    }
}

#[test]
fn a_root_has_the_same_bytes_whichever_way_it_is_encoded() {
    for (name, bytes) in vectors("root", "valid") {
        let whole = Root::decode(&bytes).unwrap();
        for root in [Root { products: Default::default(), ..whole.clone() }, whole] {
            let leaves = root.products.iter().map(|(id, pointer)| (id, &pointer.leaf_sha256));
            assert_eq!(root.clone().encode_with(leaves), root.encode(), "{name}");
        }
    }
}
