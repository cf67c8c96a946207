//! The same histories in a Delta table, and what can go wrong only there.

use std::fs;

use futures::executor::block_on;
use refcat_catalog::log::{Commit, InventoryLog, RootAndLeaf, Snapshot};
use refcat_catalog::{Objects, SystemHost};
use refcat_delta::DeltaLog;
use serde_json::json;
use stocktake_audit::{Error, Report, Settings, Verdict};
use stocktake_spec::Version;

use crate::stored::Stored;
use crate::{audit, brief, story, try_audit};

impl Stored {
    /// Moves the history to the Delta log, which stores whatever it is given.
    pub fn move_to_delta(&mut self) {
        let location: refcat_stores::Location = self.folder.to_str().unwrap().parse().unwrap();
        let store = location.open(&Default::default()).unwrap().objects();
        let io = Objects::new(store, std::sync::Arc::new(SystemHost::default()), 1);
        let read = |seq| block_on(RootAndLeaf.version(&io, seq, None)).unwrap();
        let versions = Vec::from_iter((1..).map_while(read));
        fs::remove_dir_all(self.folder.join("inventory")).unwrap();
        self.remove("CURRENT");
        fs::rename(self.folder.join("catalog.json"), self.folder.join(MARKER)).unwrap();
        let mut base = Snapshot::default();
        for read in versions {
            let commit = DeltaLog::SMALL.commit(&io, &base, Version::clone(&read.version));
            let Ok(Commit::Won(won)) = block_on(commit) else { panic!("a commit failed") };
            base = won;
        }
    }
}

const MARKER: &str = "delta-catalog.json";

fn commit(number: u64) -> String {
    format!("inventory/_delta_log/{number:020}.json")
}

/// Seqs 1 to 5 are commits 0 to 4.
fn damaged<T>(damage: impl FnOnce(&mut Stored) -> T) -> Report {
    audit(|c| {
        c.commit("describe").commit("describe").move_to_delta();
        damage(c)
    })
}

fn by_another_tool(operation: &str, action: serde_json::Value) -> Vec<u8> {
    format!("{}\n{action}\n", json!({"commitInfo": {"operation": operation}})).into_bytes()
}

#[test]
fn a_damaged_commit_is_reported_once_though_it_spoils_later_versions() {
    let report = damaged(|c| c.write(&commit(1), b"{"));
    assert_eq!(brief(&report.violations), "valid-documents@2", "{report}");
    assert_eq!((&*report.violations[0].file, report.checked.versions), (&*commit(1), 2));
}

#[test]
fn a_missing_commit_is_a_gap() {
    let report = damaged(|c| c.remove(&commit(3)));
    assert_eq!(brief(&report.violations), "contiguous-roots@4", "{report}");
}

#[test]
fn a_lost_log_is_not_an_empty_catalog() {
    let report = damaged(|c| fs::remove_dir_all(c.folder.join("inventory")).unwrap());
    assert_eq!(brief(&report.violations), "contiguous-roots@1", "{report}");
}

#[test]
fn an_edited_data_file_is_named() {
    let mut path = String::new();
    let report = damaged(|c| {
        let names = fs::read_dir(c.folder.join("inventory")).unwrap();
        let mut names = names.map(|name| name.unwrap().file_name().into_string().unwrap());
        let name = names.find(|name| name.starts_with(&format!("part-{:020}", 2))).unwrap();
        path = format!("inventory/{name}");
        c.write(&path, b"PAR1")
    });
    assert_eq!(brief(&report.violations), "valid-documents@3", "{report}");
    assert_eq!(report.violations[0].file, path);
}

#[test]
fn another_tool_may_tidy_the_table_and_not_change_its_rows() {
    let tidied = by_another_tool("VACUUM END", json!({"txn": {"appId": "x", "version": 1}}));
    let report = damaged(|c| c.write(&commit(5), &tidied));
    assert_eq!((report.verdict, report.head_seq), (Verdict::Pass, Some(5)), "{report}");

    let deleted = by_another_tool("DELETE", json!({"remove": {"path": "x", "dataChange": true}}));
    let report = damaged(|c| c.write(&commit(5), &deleted));
    assert_eq!(brief(&report.violations), "valid-documents@6", "{report}");
    assert!(report.violations[0].message.contains("DELETE"), "{report}");
}

#[test]
fn a_table_that_needs_a_later_reader_is_a_doubt() {
    let protocol = json!({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}});
    let report = damaged(|c| c.write(&commit(5), &by_another_tool("UPGRADE", protocol)));
    assert_eq!((report.verdict, &*brief(&report.doubts)), (Verdict::Inconclusive, "unsupported@0"));
}

#[test]
fn a_mirror_is_refused() {
    let mirror = |c: &mut Stored| {
        story(c);
        c.marker(json!({"replica": true}));
        c.move_to_delta();
    };
    let refused = try_audit(&Settings::default(), mirror);
    assert!(matches!(refused, Err(Error::NotACatalog(why)) if why.contains("mirror")));
}
