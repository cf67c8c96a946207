//! The threads that run scans.

use std::sync::Arc;
use std::time::Duration;

use refschema_engine::Engine;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

/// How soon a worker notices an expired lease, or a task that another server queued.
const POLL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);

/// Workers with a thread each, since validation would otherwise hold up requests.
pub struct Workers {
    stop: watch::Sender<bool>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    /// Starts `count` workers on the current Tokio runtime.
    pub fn start(engine: &Engine, count: usize, work_queued: &Arc<Notify>) -> Self {
        let stop = watch::Sender::new(false);
        let spawn = |_| {
            let work = run(engine.clone(), work_queued.clone(), stop.subscribe());
            tokio::task::spawn_blocking(|| Handle::current().block_on(work))
        };
        let threads = (0..count).map(spawn).collect();
        Self { stop, threads }
    }

    /// Lets each worker commit the batch in hand, and mark its task as failed if that is not the last.
    pub async fn stop(self) {
        self.stop.send_replace(true);
        futures::future::join_all(self.threads).await;
    }
}

async fn run(engine: Engine, work_queued: Arc<Notify>, mut stop: watch::Receiver<bool>) {
    while stop.has_changed().is_ok() && !*stop.borrow() {
        let pause = match engine.run_next(|| *stop.borrow()).await {
            Ok(true) => continue,
            Ok(false) => POLL,
            Err(error) => {
                eprintln!("refschema: a worker failed: {error}");
                PAUSE_AFTER_ERROR
            }
        };
        tokio::select! {
            () = work_queued.notified() => {}
            () = tokio::time::sleep(pause) => {}
            _ = stop.changed() => {}
        }
    }
}
