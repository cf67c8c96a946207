//! Real sealing processes, killed with SIGKILL.

#![cfg(unix)]

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::desk::{Desk, root, text};

/// Two processes seal at once, each its own batch.
const BATCHES: [[&str; 2]; 2] = [["a", "b"], ["c", "d"]];

/// How far a killed seal had got.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    BeforeManifest,
    SealedButUnrecorded,
    Recorded,
}

/// Each round kills the sealers as soon as some file of the seal appears. Where exactly that
/// lands is up to the machine, so rounds go on until every stage has been hit.
#[test]
fn killed_seals_lose_nothing() {
    let desk = Desk::new();
    desk.ok("create cat");
    let products = BATCHES.concat();
    let (mut hit, mut history) = (BTreeSet::new(), Vec::<Vec<String>>::new());
    for round in 0..400 {
        desk.write("table.csv", format!("round {round}"));
        let begin = |product: &&str| {
            text(&desk.json(0, &format!("add cat {product} table.csv"))["edition_id"])
        };
        let ids: Vec<_> = products.iter().map(begin).collect();
        let manifest =
            |at: usize| format!("cat/products/{}/{}/manifest.json", products[at], ids[at]);
        let seq = desk.json(0, "admin embargo cat")["seq"].as_u64().unwrap();
        let trigger = desk.path(&match round % 4 {
            0 => format!("cat/products/a/decided/{}.json", ids[0]),
            1 => format!("cat/products/a/journal/{}.json", ids[0]),
            2 => manifest(0),
            _ => root(seq + 1),
        });
        let mut sealers = BATCHES.map(|batch| {
            let mut command = desk.command(&format!("seal cat {}", batch.join(" ")));
            command.stdout(Stdio::null()).spawn().unwrap()
        });
        while !trigger.exists() && sealers[0].try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        sealers.iter_mut().for_each(|sealer| sealer.kill().unwrap());
        let ends = sealers.map(|mut sealer| sealer.wait().unwrap());

        // It opens as it was left, and shows each batch whole or not at all.
        let live = desk.json(0, "products cat");
        let is_live = |at: usize| live.to_string().contains(&ids[at]);
        for (end, at) in ends.into_iter().zip([0, 2]) {
            assert_eq!(is_live(at), is_live(at + 1));
            assert!(end.signal() == Some(9) || (end.success() && is_live(at)), "{end}");
            hit.extend(end.signal().map(|_| match desk.path(&manifest(at)).exists() {
                false => Stage::BeforeManifest,
                true if is_live(at) => Stage::Recorded,
                true => Stage::SealedButUnrecorded,
            }));
        }
        if round % 8 < 4 {
            desk.ok("repair cat");
        }
        desk.ok("seal cat --all");
        history.push(ids);
        if round >= 7 && hit.len() == 3 {
            break;
        }
    }
    assert_eq!(hit.len(), 3, "only {hit:?} were hit");

    for (at, product) in products.iter().enumerate() {
        let rows = desk.json(0, &format!("admin editions cat {product}"));
        assert_eq!(rows.as_array().unwrap().len(), history.len());
        for (round, ids) in history.iter().enumerate() {
            let previous = round.checked_sub(1).map(|before| &*history[before][at]);
            let state = if round + 1 == history.len() { "live" } else { "superseded" };
            let row = &rows[round];
            assert_eq!(text(&row["edition_id"]), ids[at]);
            assert_eq!((row["previous"].as_str(), &*text(&row["state"])), (previous, state));
        }
        assert_eq!(desk.served("cat", product), format!("round {}", history.len() - 1));
    }
    assert_eq!(desk.json(0, "verify-catalog cat")["files"], 4 * history.len());
}
