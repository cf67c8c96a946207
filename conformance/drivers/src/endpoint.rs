//! Endpoint mode: each storage request of the driver's own client is a step of the scheduler.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use stocktake_endpoint::Dialect;
use stocktake_faults::{BucketId, Clock, Handle};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};
use stocktake_suite::catalog::{Actor, CATALOG, REPLICA, Role, Site};
use stocktake_suite::harness::Problem;

use crate::pool::{BUCKETS, Lease, Pool};
use crate::protocol::Storage;

pub(crate) struct EndpointSite {
    pool: Arc<Pool>,
    world: Handle,
    dialect: Dialect,
    observer: RefCell<Option<Lease>>,
}

impl EndpointSite {
    /// A driver that speaks both protocols gets the one whose quirks the scenario has, so a trace
    /// needs to store nothing more.
    pub fn new(pool: &Arc<Pool>, world: &Handle, storage: &[Storage]) -> Self {
        let is_azure = storage.contains(&Storage::Azure)
            && (world.quirks().strict_delete || !storage.contains(&Storage::S3));
        let dialect = if is_azure { Dialect::Azure } else { Dialect::S3 };
        world.set_quirks(dialect.fit(world.quirks()));
        Self { pool: pool.clone(), world: world.clone(), dialect, observer: RefCell::default() }
    }

    fn open(&self, name: &str, bucket: BucketId, seed: u64) -> Result<Lease, Problem> {
        let [catalog, replica] =
            [bucket, REPLICA].map(|id| self.dialect.location(BUCKETS[usize::from(id)]));
        let mut lease = self.pool.lease()?;
        lease.open(name, &catalog, &replica, seed)?;
        Ok(lease)
    }
}

impl Site for EndpointSite {
    fn actor(&self, role: Role) -> Result<Rc<dyn Actor>, Problem> {
        let lease = RefCell::new(Some(self.open(&role.name, role.bucket, role.seed)?));
        Ok(Rc::new(EndpointActor { lease, clock: role.clock }))
    }

    fn versions_after(&self, seq: u64) -> Result<Vec<Version>, Problem> {
        let mut lease =
            self.observer.take().map_or_else(|| self.open("observer", CATALOG, 0), Ok)?;
        let versions = lease.observe(&self.world, seq)?;
        self.observer.replace(Some(lease));
        Ok(versions)
    }
}

struct EndpointActor {
    /// A call holds it, so a crash, which drops the call, kills the process.
    lease: RefCell<Option<Lease>>,
    clock: Clock,
}

impl Actor for EndpointActor {
    fn call<'a>(
        &'a self,
        operation: &'a Operation,
        reason: &'a str,
    ) -> LocalBoxFuture<'a, Result<Outcome, Problem>> {
        Box::pin(async move {
            let busy = || Problem::new("a driver was given two calls at once");
            let mut lease = self.lease.take().ok_or_else(busy)?;
            let now = Instant::from_micros(self.clock.now_micros());
            lease.process.send_call(now, reason, operation);
            let answer = lease.answer(self.clock.world()).await?;
            let outcome = lease.process.outcome(answer)?;
            self.lease.replace(Some(lease));
            Ok(outcome)
        })
    }
}
