//! The conformance suite for schema evolution, on the same harness as the catalog's.
//!
//! Clients and workers run the shipped engine, one transaction at a time in an order that the
//! scheduler chooses. After each transaction that could write, the class is read back through the
//! engine's API and held to the [`rules`].
//!
//! ```
//! use stocktake_schema::SchemaSuite;
//! use stocktake_suite::harness::Search;
//!
//! let search = Search { cases: 5, fixed_cases_max: 0, ..Search::default() };
//! assert!(search.run(&SchemaSuite::Memory, &|_| {}).unwrap().failure.is_none());
//! ```

mod actor;
mod broken;
mod call;
mod check;
mod generate;
mod rules;
mod run;
mod scenario;
mod story;
mod view;

use std::sync::Arc;

use refschema_engine::storage::Memory;
use refschema_postgres::Postgres;
use stocktake_faults::{Plan, Random, TaskId, Verb};
use stocktake_suite::harness::{Case, Detail, Problem, RuleText, Run, Suite};

pub use crate::broken::Flaw;
use crate::broken::Flawed;
pub use crate::rules::rules;
pub use crate::scenario::{Data, Operation, Scenario, Shape};

/// The suite, on one storage adapter.
#[derive(Clone)]
pub enum SchemaSuite {
    Memory,
    /// The database at this URL. Each run makes a namespace of its own, and drops it afterwards.
    Postgres(String),
    /// Memory, with a mistake.
    Broken(Flaw),
}

impl Suite for SchemaSuite {
    type Scenario = Scenario;

    const NAME: &'static str = "schema";
    const RULES_FILE: &'static str = "conformance/schema/rules.md";

    /// Never the URL, which may hold a password.
    fn backend(&self) -> String {
        match self {
            Self::Memory => "memory",
            Self::Postgres(_) => "postgres",
            Self::Broken(flaw) => flaw.name(),
        }
        .into()
    }

    fn rules(&self) -> Vec<RuleText> {
        rules()
    }

    fn generate(&self, seed: u64) -> Case<Scenario> {
        generate::random(seed)
    }

    fn fixed_cases(&self) -> Result<Vec<Case<Scenario>>, Problem> {
        let mut cases = Vec::new();
        for (what, plain) in generate::plain_scans() {
            let run = Self::Memory.run(&plain, &mut Random::new(ORDERLY, &[]), Detail::Events)?;
            let steps =
                run.events.iter().filter(|e| e.task == generate::WORKER && e.verb != Verb::Start);
            cases.extend(
                (0..)
                    .zip(steps)
                    .flat_map(|(nth, _)| generate::disturbances(what, &plain, nth, ORDERLY)),
            );
        }
        Ok(cases)
    }

    fn run(
        &self,
        scenario: &Scenario,
        plan: &mut dyn Plan,
        detail: Detail,
    ) -> Result<Run, Problem> {
        use futures::executor::block_on;
        let url = match self {
            Self::Memory => {
                return block_on(run::run(Arc::new(Memory::default()), scenario, plan, detail));
            }
            Self::Broken(flaw) => {
                return block_on(run::run(Arc::new(Flawed::new(*flaw)), scenario, plan, detail));
            }
            Self::Postgres(url) => url,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(Problem::new)?.block_on(async {
            let storage = Postgres::scratch(url).await.map_err(Problem::new)?;
            let run = run::run(Arc::new(storage.clone()), scenario, plan, detail).await;
            let dropped = storage.destroy().await.map_err(Problem::new);
            run.and_then(|run| dropped.map(|()| run))
        })
    }

    fn operations(&self, scenario: &Scenario) -> Vec<TaskId> {
        scenario.operations.iter().map(|(task, _)| *task).collect()
    }

    fn without(&self, scenario: &Scenario, tasks: &[TaskId]) -> Scenario {
        let mut scenario = scenario.clone();
        scenario.operations.retain(|(task, _)| !tasks.contains(task));
        scenario
    }

    fn simpler(&self, scenario: &Scenario) -> Vec<Scenario> {
        let fewer = (0..scenario.objects.len()).map(|at| {
            let mut scenario = scenario.clone();
            scenario.objects.remove(at);
            scenario
        });
        let plain = Scenario { has_computed_field: false, ..scenario.clone() };
        fewer.chain(scenario.has_computed_field.then_some(plain)).collect()
    }
}

/// The seed of a schedule that starts each operation of a fixed case only when the others have
/// ended or stalled. A test holds it to that.
const ORDERLY: u64 = 2219;
