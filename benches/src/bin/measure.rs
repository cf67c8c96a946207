//! Times jobs on a catalog in a folder, and prints the samples as JSON for `compare.py`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;
use object_store::local::LocalFileSystem;
use refcat_delta::LogKind;
use refcat_stores::{Location, Options};
use serde_json::{Map, Value, json};
use stocktake_benches::{Bench, Job, Stock};

/// As in `refcat`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    /// With no jobs, an empty folder to stock. Otherwise a folder that was stocked
    folder: PathBuf,
    jobs: Vec<Job>,
    #[arg(long, default_value_t = 7000)]
    products: usize,
    #[arg(long, default_value_t)]
    log: LogKind,
    /// Runs of each job, after one that warms up
    #[arg(long, default_value_t = 10)]
    samples: usize,
    /// Run under Tokio, as `refcat` does. Without it, all I/O is on the calling thread
    #[arg(long)]
    tokio: bool,
}

impl Arguments {
    async fn stock(&self) -> Result<Value> {
        let unsynced = Arc::new(LocalFileSystem::new_with_prefix(&self.folder)?);
        Stock::new(self.log, self.products)?.save(unsynced).await?;
        Ok(json!({}))
    }

    async fn measure(&self) -> Result<Value> {
        let store = Location::Local(self.folder.clone()).open(&Options::default())?;
        let (mut bench, mut jobs) =
            (Bench::on(store.objects(), self.log, self.products), Map::new());
        for job in &self.jobs {
            bench.run(*job).await?;
            let mut samples = Vec::new();
            for _ in 0..self.samples {
                let sample = bench.run(*job).await?;
                samples.push([sample.wall, sample.cpu].map(|time| time.as_secs_f64() * 1000.0));
            }
            jobs.insert(job.to_string(), json!(samples));
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let peak_kib = peak.and_then(|peak| peak.trim().parse::<u64>().ok());
        Ok(json!({ "jobs": jobs, "peak_kib": peak_kib }))
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let result = if arguments.jobs.is_empty() {
        futures::executor::block_on(arguments.stock())
    } else if arguments.tokio {
        tokio::runtime::Runtime::new()?.block_on(arguments.measure())
    } else {
        futures::executor::block_on(arguments.measure())
    };
    println!("{}", result?);
    Ok(())
}
