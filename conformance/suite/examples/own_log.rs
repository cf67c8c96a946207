//! An Inventory log that keeps each version in one file, and the test that holds it to the spec.
//! `docs/rust-backend.md` walks through it.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::path::Path;
use refcat_catalog::log::{Commit, InventoryLog, Snapshot};
use refcat_catalog::{Created, Objects, ReadError};
use stocktake_spec::Version;
use stocktake_spec::document::Marker;
use stocktake_spec::outcome::Refusal;
use stocktake_suite::catalog::{CatalogSuite, Reference};
use stocktake_suite::harness::{Problem, Search};

struct OneFileEach;

fn path(seq: u64) -> Path {
    format!("versions/{seq:012}").into()
}

fn snapshot(version: Version) -> Snapshot {
    Snapshot { version: Arc::new(version), position: Arc::new(()) }
}

#[async_trait]
impl InventoryLog for OneFileEach {
    fn marker_name(&self) -> &'static str {
        "one-file-each.json"
    }

    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        _: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        let Some(seq) = self.stored_since(io, marker.first_seq - 1).await?.pop() else {
            return Ok(None);
        };
        let expired = || ReadError::unreadable(path(seq), "it expired while being read");
        self.version(io, seq, None).await?.ok_or_else(expired).map(Some)
    }

    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        _: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        let Some(stored) = io.get(&path(seq)).await? else { return Ok(None) };
        let version = serde_json::from_slice(&stored.bytes);
        Ok(Some(snapshot(version.map_err(|error| ReadError::invalid(path(seq), error))?)))
    }

    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
        let listed = io.list(&"versions".into()).await?;
        let seqs = listed.iter().filter_map(|object| object.location.filename()?.parse().ok());
        Ok(seqs.filter(|seq| *seq > since).collect())
    }

    async fn commit(&self, io: &Objects, _: &Snapshot, next: Version) -> Result<Commit, Refusal> {
        // The bytes hold the op_id, so `create` can tell ours from a rival's after a lost reply.
        let bytes = serde_json::json!(next).to_string();
        Ok(match io.create(&path(next.seq), bytes.into()).await {
            Ok(Created::Ours(_)) => Commit::Won(snapshot(next)),
            Ok(Created::Theirs(_)) => Commit::Lost,
            Err(failure) => Commit::Unknown(failure.message),
        })
    }

    async fn expire(&self, io: &Objects, first_seq: u64) -> Result<u64, Refusal> {
        let stored = self.stored_since(io, 0).await?.into_iter();
        let expired: Vec<_> = stored.filter(|seq| *seq < first_seq).map(path).collect();
        io.delete_all(&expired).await.map(|()| expired.len() as u64)
    }
}

#[cfg_attr(test, test)]
fn conforms() -> Result<(), Problem> {
    let backend = Reference::on_log("one-file-each", Arc::new(OneFileEach));
    let search = Search { cases: 200, fixed_cases_max: 100, ..Search::default() };
    search.run(&CatalogSuite::new(&backend), &|_| {})?.assert_passed();
    Ok(())
}

fn main() -> Result<(), Problem> {
    conforms().map(|()| println!("one-file-each conforms."))
}

#[test]
fn the_manual_quotes_this_file() -> std::io::Result<()> {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rust-backend.md");
    let (page, source) = (std::fs::read_to_string(page)?, include_str!("own_log.rs"));
    let blocks = page.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines: Vec<_> = blocks.flat_map(str::lines).filter(|line| *line != "#[test]").collect();
    assert!(lines.len() > 10);
    lines.iter().for_each(|line| assert!(source.contains(line), "{line}"));
    Ok(())
}
