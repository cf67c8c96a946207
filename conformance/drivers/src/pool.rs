//! Driver processes, kept between scenarios because starting one costs more than a scenario does.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use stocktake_disk::Recorder;
use stocktake_endpoint::{Activity, Endpoint, Stop};
use stocktake_faults::{Handle, Quirks, Sim};
use stocktake_spec::Version;

use crate::protocol::{Answer, Hello, Request};
use crate::{Driver, Problem, Process, scratch};

/// The names of the world's stores, in order.
pub(crate) const BUCKETS: [&str; 3] = ["catalog", "replica", "foreign"];

/// What a process is started with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fitting {
    Bare,
    Endpoint,
    Recorder,
}

/// A process, with its fitting.
pub(crate) struct Worker {
    pub process: Process,
    pub recorder: Option<Recorder>,
    endpoint: Option<(Endpoint, Activity)>,
    hello: Option<Hello>,
    patience: std::time::Duration,
}

impl Worker {
    fn start(driver: &Driver, fitting: Fitting) -> Result<Self, Problem> {
        let (mut command, patience) = (driver.to_command(), driver.patience());
        let recorder = (fitting == Fitting::Recorder).then(|| Recorder::within(&scratch::top()?));
        let recorder = recorder.transpose().map_err(scratch::failed)?;
        if let Some(recorder) = &recorder {
            command = recorder.wrap(&command);
        }
        if fitting != Fitting::Endpoint {
            let process = Process::start(command, patience, || {})?;
            return Ok(Self { process, recorder, endpoint: None, hello: None, patience });
        }
        let endpoint = Endpoint::bind(&BUCKETS).map_err(|error| Problem::new(Stop::Io(error)))?;
        // A client that found the user's own credentials or endpoint could reach real storage.
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|n| n.starts_with("AWS_") || n.starts_with("AZURE_")) {
                command.env_remove(name);
            }
        }
        // Every thread is watched at every step, and obstore starts one for each core.
        command.envs(endpoint.environment()).env("TOKIO_WORKER_THREADS", "1");
        let process = Process::start(command, patience, endpoint.notifier())?;
        let endpoint = Some((endpoint, process.activity()));
        Ok(Self { process, recorder, endpoint, hello: None, patience })
    }

    /// The answer that is due. Until it comes, the process's storage requests go to `world`.
    pub async fn answer(&mut self, world: &Handle) -> Result<Answer, Problem> {
        let Self { process, endpoint: Some((endpoint, activity)), patience, .. } = self else {
            return self.process.wait();
        };
        let answered = || process.answer(std::time::Duration::ZERO);
        match endpoint.serve(world, activity, *patience, answered).await {
            Ok(answer) => answer,
            Err(Stop::Silent(_)) => Err(process.silence()),
            Err(stop) => Err(process.problem(stop)),
        }
    }

    /// The answer that is due, from outside any task of `world`, where requests are no steps.
    pub fn answer_now(&mut self, world: &Handle) -> Result<Answer, Problem> {
        let answer = self.answer(world).now_or_never();
        answer.unwrap_or_else(|| Err(self.process.problem("it was waited for inside a task")))
    }

    /// Makes the process a new actor. Whatever it asks of storage meanwhile, such as to make its
    /// bucket, goes to a world that is thrown away.
    pub fn open(
        &mut self,
        actor: &str,
        catalog: &str,
        replica: &str,
        seed: u64,
    ) -> Result<(), Problem> {
        if let Some((endpoint, _)) = &mut self.endpoint {
            endpoint.reset();
        }
        self.process.send_open(actor, catalog, replica, seed);
        self.answer_now(&nowhere()).map(drop)
    }

    /// The retained versions above `after`, from outside any task of `world`.
    pub fn observe(&mut self, world: &Handle, after: u64) -> Result<Vec<Version>, Problem> {
        self.process.send(Request::Observe { after });
        let answer = self.answer_now(world)?;
        self.process.versions(answer)
    }

    /// What the driver says of itself.
    pub fn hello(&mut self) -> Result<&Hello, Problem> {
        let hello = match self.hello.take() {
            Some(hello) => hello,
            None => {
                let answer = self.answer_now(&nowhere())?;
                self.process.greeting(answer)?
            }
        };
        Ok(self.hello.insert(hello))
    }
}

fn nowhere() -> Handle {
    Sim::new(0, Quirks::default(), None).handle().clone()
}

/// The idle processes of one driver.
pub(crate) struct Pool {
    driver: Driver,
    fitting: Fitting,
    /// Those that are still starting are at the back.
    idle: Mutex<VecDeque<Worker>>,
}

impl Pool {
    pub fn new(driver: &Driver, fitting: Fitting) -> Arc<Self> {
        Arc::new(Self { driver: driver.clone(), fitting, idle: Mutex::default() })
    }

    /// A process that has said hello.
    pub fn lease(self: &Arc<Self>) -> Result<Lease, Problem> {
        let idle = self.idle.lock().pop_front();
        let mut worker = idle.map_or_else(|| Worker::start(&self.driver, self.fitting), Ok)?;
        worker.hello()?;
        Ok(Lease { pool: self.clone(), worker: Some(worker) })
    }
}

/// A process in use. Dropped between requests it goes back to the pool, since `open` makes it
/// forget everything. Dropped during one, it gets SIGKILL.
pub(crate) struct Lease {
    pool: Arc<Pool>,
    worker: Option<Worker>,
}

impl Deref for Lease {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        self.worker.as_ref().expect("only drop takes the worker")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("only drop takes the worker")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Pool { driver, fitting, idle } = &*self.pool;
        // A busy worker is killed by the filter. Its replacement starts while the scenario goes on.
        match self.worker.take().filter(|worker| !worker.process.is_busy()) {
            Some(worker) => idle.lock().push_front(worker),
            None => {
                let replacement = Worker::start(driver, *fitting);
                idle.lock().extend(replacement);
            }
        }
    }
}
