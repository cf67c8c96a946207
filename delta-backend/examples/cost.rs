//! Times both logs on 7,000 products, before and after a long history. The argument is a folder to
//! work in. Writes are not synced, so that the figures are the logs' and not the disk's.

#![expect(clippy::disallowed_methods, reason = "this measures real time")]

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use object_store::local::LocalFileSystem;
use refcat_catalog::log::{Commit, InventoryLog, Snapshot};
use refcat_catalog::{Objects, SystemHost, marker};
use refcat_delta::LogKind;
use serde_json::json;
use stocktake_spec::document::Leaf;
use stocktake_spec::{EditionId, Sha256, Version};

type Outcome<T> = Result<T, Box<dyn Error>>;

const PRODUCTS: usize = 7000;

/// Gives each of `count` products, spread over the catalog, another edition in place of its last.
async fn change(
    log: &dyn InventoryLog,
    io: &Objects,
    base: &Snapshot,
    count: usize,
) -> Outcome<Snapshot> {
    let (mut next, host) = (Version::clone(&base.version), io.host());
    (next.previous_inventory, next.seq) = ((next.seq > 0).then_some(next.seq), next.seq + 1);
    let first = host.random() as usize % (PRODUCTS / count);
    for number in (first..).step_by(PRODUCTS / count).take(count) {
        let mut leaf =
            Leaf::new(format!("{number:08}").parse()?, Default::default(), Default::default());
        leaf.editions.push(serde_json::from_value(json!({
            "edition_id": EditionId::new(host.now(), host.random()), "previous": null, "state": "live",
            "manifest_sha256": Sha256::of(&host.random().to_be_bytes()), "schema_version": "1",
            "state_changed_at": host.now(),
        }))?);
        next.products.insert(leaf.product_id.clone(), Arc::new(leaf));
    }
    match log.commit(io, base, next).await.map_err(|refusal| refusal.message)? {
        Commit::Won(won) => Ok(won),
        _ => Err("a commit without rivals did not win".into()),
    }
}

/// The mean, so that every tenth commit's checkpoint counts.
async fn mean_ms(runs: u32, mut run: impl AsyncFnMut() -> Outcome<()>) -> Outcome<f64> {
    let began = Instant::now();
    for _ in 0..runs {
        run().await?;
    }
    Ok(began.elapsed().as_secs_f64() * 1000. / f64::from(runs))
}

async fn measure(kind: LogKind, folder: &std::path::Path) -> Outcome<()> {
    let (log, store) = (kind.log(), Arc::new(LocalFileSystem::new_with_prefix(folder)?));
    let io = Objects::new(store, Arc::new(SystemHost::default()), 64);
    let marker = marker::new(&io);
    let mut head = change(&*log, &io, &Snapshot::default(), PRODUCTS).await?;
    for history in [1, 1000] {
        while head.version.seq < history {
            head = change(&*log, &io, &head, 1).await?;
        }
        let mut ms = Vec::new();
        for (runs, count) in [(50, 1), (10, 300)] {
            let run = async || change(&*log, &io, &head, count).await.map(|won| head = won);
            ms.push(mean_ms(runs, run).await?);
        }
        let read = async || match log.head(&io, &marker, None).await {
            Ok(Some(cold)) if cold.version.seq == head.version.seq => Ok(()),
            _ => Err("a cold read did not find the head".into()),
        };
        let cold = mean_ms(10, read).await?;
        println!("{kind:13} {history:8} {:11.1} {:12.1} {cold:9.1}", ms[0], ms[1]);
    }
    Ok(())
}

fn main() -> Outcome<()> {
    let parent = std::env::args_os().nth(1).ok_or("name a folder to work in")?;
    println!("log           versions one product 300 products cold read (ms)");
    for kind in [LogKind::Delta, LogKind::RootAndLeaf] {
        futures::executor::block_on(measure(kind, tempfile::tempdir_in(&parent)?.path()))?;
    }
    Ok(())
}
