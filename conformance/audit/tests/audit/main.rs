//! Audits catalogs that were written by hand.

#![allow(clippy::unwrap_used, clippy::panic)]

mod broken;
mod delta;
mod sound;
mod stored;

use serde_json::json;
use stocktake_audit::{Error, Finding, Report, Settings};

use crate::stored::{NOW, Stored, id};

/// Where each test starts: at seq 3, `p` has edition 1 superseded, 2 live and 3 embargoed.
fn story(catalog: &mut Stored) {
    catalog.add("p", 1, 0, "live").commit("seal");
    catalog.set("p", 1, "superseded").add("p", 2, 1, "live").commit("seal");
    catalog.add("p", 3, 2, "embargoed").entry("p", 3)["release_at"] = NOW.into();
    catalog.commit("seal");
}

fn try_audit(settings: &Settings, write: impl FnOnce(&mut Stored)) -> Result<Report, Error> {
    let folder = tempfile::tempdir().unwrap();
    write(&mut Stored::create(folder.path().into()));
    stocktake_audit::audit(&folder.path().to_str().unwrap().parse().unwrap(), settings, |_| {})
}

/// The audit of the story and then `more`.
fn audit<T>(more: impl FnOnce(&mut Stored) -> T) -> Report {
    let write = |catalog: &mut Stored| {
        story(catalog);
        more(catalog);
    };
    try_audit(&Settings::default(), write).unwrap()
}

/// The same, once on each log.
fn audit_both<T>(more: impl Fn(&mut Stored) -> T) -> [Report; 2] {
    let on_delta = |catalog: &mut Stored| {
        more(catalog);
        catalog.move_to_delta();
    };
    [audit(&more), audit(on_delta)]
}

/// Each as `kind@seq`.
fn brief(findings: &[Finding]) -> String {
    let one = |finding: &Finding| {
        let kind = json!(finding.kind).as_object().unwrap().values().next().unwrap().clone();
        format!("{}@{}", kind.as_str().unwrap(), finding.seq.unwrap_or(0))
    };
    Vec::from_iter(findings.iter().map(one)).join(" ")
}

impl Stored {
    fn remove(&self, path: &str) {
        std::fs::remove_file(self.folder.join(path)).unwrap();
    }

    fn leaf_path(&self, product: &str) -> String {
        self.root["products"][product]["leaf"].as_str().unwrap().into()
    }

    fn retire(&mut self, product: &str, number: u32) -> &mut Self {
        self.entries(product).retain(|entry| entry["edition_id"] != id(number));
        let tombstone = json!({"product_id": product, "edition_id": id(number), "retired_at": NOW});
        self.root["retired"].as_array_mut().unwrap().push(tombstone);
        self
    }

    fn embargo(&mut self, on: bool) -> &mut Self {
        self.root["embargo"] = on.into();
        self
    }

    fn windows(&mut self, tombstone_seconds: u64) -> &mut Self {
        self.root["extensions"]["retention"]["windows"] = json!({
            "backup_seconds": 0, "data_seconds": 0, "superseded_seconds": 0, "poll_seconds": 0,
            "tombstone_seconds": tombstone_seconds, "inventory_seconds": 1, "keep_versions": 1,
        });
        self.commit("describe")
    }

    fn expire(&mut self, through: u32) -> &mut Self {
        self.root["retired"] = json!([]);
        self.root["extensions"]["retention"]["retired_through"] = id(through).into();
        self.commit("retire")
    }

    /// Gives `q` a final edition, and then a second one.
    fn succeed_final(&mut self, correction: Option<&str>) {
        let traits = json!({"lifecycle": "final", "correction": correction});
        self.manifest = json!({"extensions": {"statcat": traits}});
        self.leaf("q")["lifecycle"] = "final".into();
        self.add("q", 4, 0, "live").commit("seal");
        self.set("q", 4, "superseded").add("q", 5, 4, "live").commit("seal");
    }

    /// Seals data that holds a code list, and in the same version its home.
    fn seal_with_codes(&mut self, fingerprint: &str) {
        self.add("q", 4, 0, "live").entry("q", 4)["artefacts"] =
            json!({"urn:codes": {"fingerprint": fingerprint}});
        self.manifest = json!({"extensions": {"statcat": {"kind": "structure"}}});
        self.leaf("r")["kind"] = "structure".into();
        self.add("r", 5, 0, "live").entry("r", 5)["artefacts"] =
            json!({"urn:codes": {"fingerprint": "whole"}});
        self.commit("seal");
    }
}
