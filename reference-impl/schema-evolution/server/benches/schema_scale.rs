//! Impact throughput and activation time over populations of 1 KB objects, with default budgets.
//!
//! `cargo bench -p refschema --bench schema_scale -- [OBJECTS…]` runs in memory, and also on the
//! database that `REFSCHEMA_TEST_DATABASE` names.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use refschema_engine::*;
use refschema_postgres::Postgres;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;
const CHUNK: usize = 2000;

/// About 1,000 bytes in 50 values.
fn object(n: usize) -> NewObject {
    let interface = |at| json!({"name": format!("eth{at}"), "address": format!("10.{at}.{}.{}", n / 250 % 250, n % 250), "mtu": 1500, "up": true});
    let data = json!({
        "hostname": format!("host-{n:07}.example.org"),
        "environment": if n.is_multiple_of(3) { "staging" } else { "production" },
        "cores": 1 + n % 64,
        "tags": ["linux", "managed", "backed-up", "monitored", "patched", "racked", "leased", "ipv4"],
        "interfaces": Vec::from_iter((0..7).map(interface)),
        "notes": "Serves tables to the public. ".repeat(13),
    });
    NewObject::new(&format!("host-{n}"), &data)
}

/// Each `round` is a different revision that accepts every object.
fn schema(round: usize) -> Value {
    json!({
        "type": "object",
        "required": ["hostname", "environment"],
        "properties": {
            "hostname": {"type": "string", "pattern": "^[a-z0-9.-]+$"},
            "environment": {"enum": ["production", "staging"]},
            "cores": {"type": "integer", "minimum": 1, "maximum": 1000 + round},
            "tags": {"type": "array", "items": {"type": "string"}},
            "interfaces": {"type": "array", "items": {
                "required": ["name", "address"],
                "properties": {"address": {"type": "string", "maxLength": 45}, "mtu": {"type": "integer"}},
            }},
        },
    })
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

async fn measure(adapter: &str, engine: Engine, objects: usize) -> Result<()> {
    let admin = Caller::system();
    let home = engine.create_collection(&admin, NewCollection::named("bench")).await?;
    let class = NewClass::new(home.id, "Server", Policy::enforced(&schema(0)));
    let class = engine.create_class(&admin, class).await?.id;
    for first in (0..objects).step_by(CHUNK) {
        let chunk = (first..objects.min(first + CHUNK)).map(object).collect();
        engine.create_objects(&admin, class, chunk).await?;
    }
    let analyse = async |schema: Value, invalid: usize| {
        let target = engine.stage(&admin, class, Policy::enforced(&schema)).await?.reference();
        let started = Instant::now();
        let task = engine.request_impact(&admin, target).await?.task_id;
        engine.run_until_idle().await?;
        let Work { progress, .. } = engine.read_work(&admin, class, task, Detail::Summary).await?;
        ensure!((progress.examined, progress.invalid) == (objects as u64, invalid as u64));
        Ok((target, task, started.elapsed()))
    };

    let (mut passing, mut activations) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        let (target, proof, time) = analyse(schema(round), 0).await?;
        passing.push(time);
        let started = Instant::now();
        let request = ActivationRequest::strict(target.revision - 1, Some(proof));
        let revalidation = engine.activate(&admin, target, request).await?.task_id;
        activations.push(started.elapsed());
        engine.cancel(&admin, class, revalidation).await?;
    }
    let mut stricter = schema(0);
    stricter["required"] = json!(["hostname", "owner"]);
    let (_, _, failing) = analyse(stricter, objects).await?;
    println!(
        "| {adapter} | {objects} | {:.0} | {:.0} | {:.3} |",
        objects as f64 / median(passing),
        objects as f64 / failing.as_secs_f64(),
        median(activations) * 1e3
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut sizes: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    if sizes.is_empty() {
        let is_bench = std::env::args().any(|word| word == "--bench");
        sizes = if is_bench { vec![100, 1_000_000] } else { vec![100] };
    }
    println!("An object has {} bytes.\n", object(123_456).data.as_str().len());
    println!("| Storage | Objects | All pass, objects/s | All fail, objects/s | Activation, ms |");
    for &objects in &sizes {
        measure("memory", Engine::in_memory(Budgets::default())?, objects).await?;
    }
    let Ok(url) = std::env::var("REFSCHEMA_TEST_DATABASE") else { return Ok(()) };
    for &objects in &sizes {
        let storage = Postgres::scratch(&url).await?;
        let engine = Engine::new(Arc::new(storage.clone()), Budgets::default())?;
        let outcome = measure("PostgreSQL", engine, objects).await;
        storage.destroy().await?;
        outcome?;
    }
    Ok(())
}
