//! A mistake, as hooks on the seams of the reference.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use object_store::path::Path;
use object_store::{GetResult, ObjectMeta, PutResult};
use refcat_catalog::log::{Commit, Snapshot};
use refcat_catalog::{Error, ReadError};
use stocktake_faults::Clock;
use stocktake_spec::Version;
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::{Outcome, Refusal};
use stocktake_spec::rules::Rule;

use super::Need;
use super::log::{Attempt, Probe};
use super::process::{Call, Task};
use super::store::{Get, Put};
use crate::About;

type Hook<In, Out> = Option<Arc<dyn Fn(Call, In) -> BoxFuture<'static, Out> + Send + Sync>>;
type Performer = dyn Fn(Task) -> LocalBoxFuture<'static, Result<Outcome, Error>> + Send + Sync;

/// What takes the place of each part of the reference. A part with no hook is left alone.
#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub put: Hook<Put, object_store::Result<PutResult>>,
    pub get: Hook<Get, object_store::Result<GetResult>>,
    pub list: Hook<Option<Path>, object_store::Result<Vec<ObjectMeta>>>,
    pub spares: Option<fn(&Path) -> bool>,
    pub head: Hook<Probe, Result<Option<Snapshot>, ReadError>>,
    pub commit: Hook<Attempt, Result<Commit, Refusal>>,
    pub lens: Option<fn(&Operation, &mut Version)>,
    pub now: Option<fn(&Clock) -> i64>,
    pub perform: Option<Arc<Performer>>,
}

/// The reference with one mistake in it. This is a [`Backend`](stocktake_suite::catalog::Backend).
#[derive(Clone)]
pub struct Bug {
    pub about: About,
    pub need: Need,
    /// The calls in which the hooks apply.
    pub(super) during: fn(&Operation) -> bool,
    pub(super) hooks: Hooks,
}

macro_rules! hook {
    ($(#[$doc:meta])* $name:ident($input:ty) -> $output:ty) => {
        $(#[$doc])*
        pub(super) fn $name<F: Future<Output = $output> + Send + 'static>(
            mut self,
            hook: impl Fn(Call, $input) -> F + Send + Sync + 'static,
        ) -> Self {
            self.hooks.$name = Some(Arc::new(move |call, input| hook(call, input).boxed()));
            self
        }
    };
}

impl Bug {
    pub(super) fn new(name: &'static str, rule: Rule, need: Need) -> Self {
        let about = About { name, mistake: "", source: "", rule: rule.as_str() };
        Self { about, need, during: |_| true, hooks: Hooks::default() }
    }

    pub(super) fn mistake(self, mistake: &'static str) -> Self {
        Self { about: About { mistake, ..self.about }, ..self }
    }

    pub(super) fn source(self, source: &'static str) -> Self {
        Self { about: About { source, ..self.about }, ..self }
    }

    pub(super) fn during(self, during: fn(&Operation) -> bool) -> Self {
        Self { during, ..self }
    }

    hook! {
        /// Replaces the store's put.
        put(Put) -> object_store::Result<PutResult>
    }

    hook! {
        /// Replaces the store's get and head.
        get(Get) -> object_store::Result<GetResult>
    }

    hook! {
        /// Replaces the store's listing of a prefix.
        list(Option<Path>) -> object_store::Result<Vec<ObjectMeta>>
    }

    hook! {
        /// Replaces the log's search for the head.
        head(Probe) -> Result<Option<Snapshot>, ReadError>
    }

    hook! {
        /// Replaces the log's commit.
        commit(Attempt) -> Result<Commit, Refusal>
    }

    /// Sends no delete for the paths that `spares` accepts.
    pub(super) fn spares(mut self, spares: fn(&Path) -> bool) -> Self {
        self.hooks.spares = Some(spares);
        self
    }

    /// Changes each version between the rules and the log. `edit` is given the base as well.
    pub(super) fn edits(self, edit: fn(&Call, &Version, &mut Version)) -> Self {
        self.commit(move |call, mut attempt| {
            edit(&call, &attempt.base.version, &mut attempt.next);
            attempt.write()
        })
    }

    /// Takes away a guard, by hiding from the rules what it would object to. What they then decide
    /// is applied to the true base.
    pub(super) fn lens(mut self, lens: fn(&Operation, &mut Version)) -> Self {
        self.hooks.lens = Some(lens);
        self
    }

    /// Replaces the host's reading of its clock, in microseconds.
    pub(super) fn now(mut self, now: fn(&Clock) -> i64) -> Self {
        self.hooks.now = Some(now);
        self
    }

    /// Replaces the operation.
    pub(super) fn perform<F: Future<Output = Result<Outcome, Error>> + 'static>(
        mut self,
        perform: impl Fn(Task) -> F + Send + Sync + 'static,
    ) -> Self {
        self.hooks.perform = Some(Arc::new(move |task| perform(task).boxed_local()));
        self
    }
}
