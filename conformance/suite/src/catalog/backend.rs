//! The seam between the suite and whatever it tests.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use stocktake_faults::{BucketId, Clock, Fault, Handle};
use stocktake_spec::Version;
use stocktake_spec::operation::{Operation, Profile};
use stocktake_spec::outcome::Outcome;
use stocktake_spec::rules::Rule;

use super::check::Flaw;
use crate::harness::Problem;

/// The store that holds the catalog.
pub const CATALOG: BucketId = 0;
/// The store that `export` writes.
pub const REPLICA: BucketId = 1;
/// A store that holds some other layout.
pub const FOREIGN: BucketId = 2;

/// An implementation of the catalog protocol.
pub trait Backend: Sync {
    /// What reports call it.
    fn name(&self) -> String;

    /// What a trace needs in order to start it again.
    fn recipe(&self) -> serde_json::Value {
        self.name().into()
    }

    /// What it implements, and what can be done to it.
    fn abilities(&self) -> Abilities;

    /// Prepares one scenario, whose catalog does not exist yet. It may change `world`'s quirks.
    fn site<'a>(&'a self, world: &Handle) -> Result<Box<dyn Site + 'a>, Problem>;
}

/// One scenario's catalog.
pub trait Site {
    /// Starts a process. It makes no request until it is called.
    fn actor(&self, role: Role) -> Result<Rc<dyn Actor>, Problem>;

    /// Every retained version above `seq`, in order. The suite reads the root-and-leaf layout
    /// itself, so this is asked only of other backends, and of every black box.
    fn versions_after(&self, seq: u64) -> Result<Vec<Version>, Problem>;

    /// Does what a crash does to storage that the suite cannot see, before anyone looks at it.
    fn after_crash(&self, _fault: Fault) -> Result<Option<Aftermath>, Problem> {
        Ok(None)
    }
}

/// What a crash left in storage that only its [`Site`] can see.
pub struct Aftermath {
    /// A sentence for the story.
    pub told: String,
    /// The rule that the site then put to the test, and how it was broken.
    pub tested: Rule,
    pub flaw: Option<Flaw>,
}

/// What a new process is given.
#[derive(Clone)]
pub struct Role {
    /// A name for `event.actor`.
    pub name: String,
    /// The store that it takes for the catalog's.
    pub bucket: BucketId,
    /// Its own clock, and through that the world.
    pub clock: Clock,
    /// For its ids and jitter.
    pub seed: u64,
}

/// One process, which keeps its handles from call to call.
pub trait Actor {
    /// Carries out `operation`, giving `reason` in the event of each version that it writes. The
    /// future is dropped when the process crashes.
    fn call<'a>(
        &'a self,
        operation: &'a Operation,
        reason: &'a str,
    ) -> LocalBoxFuture<'a, Result<Outcome, Problem>>;
}

/// How much of a backend's storage the suite sees and understands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    /// None: it has storage of its own. A call's future takes some storage steps of no effect, at
    /// which it can be crashed, and a version is traced to its call by `event.reason`.
    BlackBox,
    /// It uses the simulated store, in a way of its own.
    Requests,
    /// It also keeps `products/` and `pending/` as the layout says.
    Editions,
    /// It follows the root-and-leaf layout, and so declares the `layout` profile.
    Layout,
}

/// What a backend implements, and what can be done to it.
#[derive(Debug, Clone)]
pub struct Abilities {
    /// Its profiles. Whether `layout` is among them follows from `sight`.
    pub profiles: BTreeSet<Profile>,
    pub sight: Sight,
    /// The `op` of each operation in those profiles that it has not implemented yet.
    pub lacks: BTreeSet<String>,
    /// One actor can be in several calls at once.
    pub shares_handles: bool,
    /// Its processes can be given wrong clocks.
    pub takes_clock_faults: bool,
    /// It sees what the suite writes into the simulated store behind its back.
    pub takes_tampering: bool,
    /// Its mode puts `durable-commit` to the test.
    pub loses_power: bool,
    /// The most operations that a scenario should have.
    pub operations_max: usize,
}

impl Abilities {
    /// Every profile and every kind of fault that `sight` allows.
    pub fn all(sight: Sight) -> Self {
        Self {
            profiles: Profile::ALL.iter().copied().collect(),
            sight,
            lacks: BTreeSet::new(),
            shares_handles: true,
            takes_clock_faults: sight > Sight::BlackBox,
            takes_tampering: sight > Sight::BlackBox,
            loses_power: false,
            operations_max: 24,
        }
    }

    /// Whether it is held to the rules of `profile`.
    pub fn has(&self, profile: Profile) -> bool {
        match profile {
            Profile::Layout => self.sight == Sight::Layout,
            other => self.profiles.contains(&other),
        }
    }

    /// Whether it may be sent `operation`.
    pub fn takes(&self, operation: &Operation) -> bool {
        let is_lacked = || {
            let json = serde_json::to_value(operation).unwrap_or_default();
            json["op"].as_str().is_some_and(|op| self.lacks.contains(op))
        };
        self.has(operation.profile()) && (self.lacks.is_empty() || !is_lacked())
    }
}
