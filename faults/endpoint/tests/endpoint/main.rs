//! Real clients against the endpoint.

mod faults;
mod sdks;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::{ObjectStore, RetryConfig, integration};
use stocktake_endpoint::{Activity, Dialect, Endpoint, Stop};
use stocktake_faults::{Event, Guided, Plan, Quirks, Sim};

/// 2027-01-04T13:30:00Z.
const START_MICROS: i64 = 1_799_069_400_000_000;

fn client(endpoint: &Endpoint, dialect: Dialect) -> Arc<dyn ObjectStore> {
    let retry = RetryConfig { max_retries: 0, ..Default::default() };
    let mut s3 = AmazonS3Builder::new().with_bucket_name("box").with_retry(retry.clone());
    let mut azure = MicrosoftAzureBuilder::new().with_container_name("box").with_retry(retry);
    for (name, value) in endpoint.environment() {
        let name = name.to_lowercase();
        if let (true, Ok(key)) = (name.starts_with("aws_"), name.parse()) {
            s3 = s3.with_config(key, &value);
        } else if let (true, Ok(key)) = (name.starts_with("azure_"), name.parse()) {
            azure = azure.with_config(key, &value);
        }
    }
    match dialect {
        Dialect::S3 => Arc::new(s3.build().expect("the settings are complete")),
        Dialect::Azure => Arc::new(azure.build().expect("the settings are complete")),
    }
}

/// Runs `work` on a thread as the endpoint's client, to the end of the simulation.
fn drive<T: Send + 'static>(
    mut endpoint: Endpoint,
    quirks: Quirks,
    plan: &mut dyn Plan,
    mut activity: Activity,
    work: impl FnOnce() -> T + Send + 'static,
) -> (Result<T, Stop>, Vec<Event>) {
    let (sender, receiver) = mpsc::channel();
    let notify = endpoint.notifier();
    std::thread::spawn(move || {
        let _ = sender.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)));
        notify();
    });
    let mut result = None;
    let mut sim = Sim::new(START_MICROS, quirks, None);
    let (world, slot) = (sim.handle().clone(), &mut result);
    sim.spawn(0, 0, async move {
        let (patience, finished) = (Duration::from_secs(120), || receiver.try_recv().ok());
        *slot = Some(endpoint.serve(&world, &mut activity, patience, finished).await);
    });
    let events = std::iter::from_fn(|| sim.step(plan)).collect();
    drop(sim);
    let result = result.expect("no crash was planned");
    (result.map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))), events)
}

fn with_client<T: Send + 'static>(
    dialect: Dialect,
    quirks: Quirks,
    plan: &mut dyn Plan,
    work: impl AsyncFnOnce(Arc<dyn ObjectStore>) -> T + Send + 'static,
) -> (Result<T, Stop>, Vec<Event>) {
    let endpoint = Endpoint::bind(&["box"]).expect("loopback has a free port");
    let store = client(&endpoint, dialect);
    drive(endpoint, dialect.fit(quirks), plan, Activity::default(), move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime starts").block_on(work(store))
    })
}

fn passes_object_stores_own_tests(dialect: Dialect) {
    let quirks = Quirks { page_size: Some(3), ..Default::default() };
    let (result, _) = with_client(dialect, quirks, &mut Guided::new(&[]), async |store| {
        integration::put_get_delete_list(&store).await;
        integration::put_get_attributes(&store).await;
        integration::get_opts(&store).await;
        integration::put_opts(&store, true).await;
        integration::list_uses_directories_correctly(&store).await;
        integration::list_with_delimiter(&store).await;
        integration::rename_and_copy(&store).await;
        integration::stream_get(&store).await;
    });
    result.expect("every request is implemented");
}

#[test]
fn s3_passes_object_stores_own_tests() {
    passes_object_stores_own_tests(Dialect::S3);
}

#[test]
fn azure_passes_object_stores_own_tests() {
    passes_object_stores_own_tests(Dialect::Azure);
}
