//! Writes a catalog by hand, so that a test can state any history, legal or not.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use stocktake_spec::{EditionId, Instant, Sha256};

pub const NOW: &str = "2027-01-04T13:30:00Z";

pub fn id(number: u32) -> String {
    EditionId::new(Instant::default().plus_seconds(number.into()), 0).to_string()
}

pub fn root_path(seq: u64) -> String {
    format!("inventory/{seq:012}.json")
}

pub fn pretty(document: &Value) -> Vec<u8> {
    format!("{document:#}\n").into_bytes()
}

pub struct Stored {
    pub folder: PathBuf,
    /// The next root. `commit` fills in its seq, links and event kind.
    pub root: Value,
    /// The next version's leaves, by product.
    leaves: BTreeMap<String, Value>,
    changed: Vec<String>,
    /// Merged into each manifest.
    pub manifest: Value,
    pub encode: fn(&Value) -> Vec<u8>,
}

impl Stored {
    pub fn create(folder: PathBuf) -> Self {
        let root = json!({
            "format_version": "1.0", "seq": 0, "previous_inventory": null, "created_at": NOW,
            "producer": {"name": "by hand", "version": "1"}, "embargo": false, "products": {},
            "retired": [], "event": {"actor": "a test"}, "extensions": {},
        });
        let (leaves, changed) = Default::default();
        let stored = Self { folder, root, leaves, changed, manifest: json!({}), encode: pretty };
        stored.marker(json!({}));
        stored
    }

    pub fn marker(&self, fields: Value) {
        let marker = merged(json!({"format_version": "1.0", "catalog_id": id(0)}), &fields);
        self.write("catalog.json", &(self.encode)(&marker));
    }

    pub fn write(&self, path: &str, bytes: &[u8]) -> String {
        let path = self.folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        Sha256::of(bytes).to_string()
    }

    pub fn leaf(&mut self, product: &str) -> &mut Value {
        self.changed.push(product.into());
        self.leaves.entry(product.into()).or_insert_with(|| {
            json!({
                "format_version": "1.0", "product_id": product, "kind": "data",
                "lifecycle": "revisable", "editions": [],
            })
        })
    }

    pub fn entries(&mut self, product: &str) -> &mut Vec<Value> {
        self.leaf(product)["editions"].as_array_mut().unwrap()
    }

    pub fn entry(&mut self, product: &str, number: u32) -> &mut Value {
        self.entries(product).iter_mut().find(|entry| entry["edition_id"] == id(number)).unwrap()
    }

    pub fn set(&mut self, product: &str, number: u32, state: &str) -> &mut Self {
        let entry = self.entry(product, number);
        (entry["state"], entry["release_at"]) = (state.into(), Value::Null);
        self
    }

    /// Writes an edition with one file, and enters it. A `previous` of 0 stands for null.
    pub fn add(&mut self, product: &str, number: u32, previous: u32, state: &str) -> &mut Self {
        let (edition, previous) = (id(number), (previous > 0).then(|| id(previous)));
        let (path, data) = (format!("{edition}/été 50%.csv"), b"2027,1\n");
        let sha256 = self.write(&format!("products/{product}/data/{path}"), data);
        let digests = json!({"sha256": sha256, "md5": "0".repeat(32), "crc32c": "0".repeat(8)});
        let manifest = json!({
            "format_version": "3.0", "product_id": product, "edition_id": edition,
            "previous": previous, "created_at": NOW, "producer": self.root["producer"],
            "schema_version": "1", "data_path": "../data/",
            "files": [{"path": path, "size": data.len(), "digests": digests, "root": "data", "tier": "lazy"}],
        });
        let manifest = (self.encode)(&merged(manifest, &self.manifest));
        let hash = self.write(&format!("products/{product}/{edition}/manifest.json"), &manifest);
        self.entries(product).push(json!({
            "edition_id": edition, "previous": previous, "state": state, "manifest_sha256": hash,
            "schema_version": "1", "state_changed_at": NOW, "release_at": null,
            "structure_source": null, "artefacts": null,
        }));
        self
    }

    pub fn commit(&mut self, kind: &str) -> &mut Self {
        self.commit_with(kind, json!({}))
    }

    /// `fields` go in this root only.
    pub fn commit_with(&mut self, kind: &str, fields: Value) -> &mut Self {
        self.changed.dedup();
        for product in std::mem::take(&mut self.changed) {
            let bytes = (self.encode)(&self.leaves[&product]);
            let path = format!("inventory/leaves/{}.json", Sha256::of(&bytes));
            let hash = self.write(&path, &bytes);
            self.root["products"][product] = json!({"leaf": path, "leaf_sha256": hash});
        }
        let base = self.root["seq"].as_u64().unwrap();
        self.root["seq"] = json!(base + 1);
        self.root["previous_inventory"] = json!((base > 0).then_some(base));
        self.root["event"]["kind"] = kind.into();
        let bytes = (self.encode)(&merged(self.root.clone(), &fields));
        let hash = self.write(&root_path(base + 1), &bytes);
        self.write("CURRENT", &(self.encode)(&json!({"seq": base + 1, "root_sha256": hash})));
        self.root["parent_sha256"] = hash.into();
        self
    }
}

fn merged(mut document: Value, fields: &Value) -> Value {
    document.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    document
}
