//! The catalog suite: scenarios of sealers, administrators and readers, run on any [`Backend`].

#[macro_use]
pub mod check;

mod backend;
mod casts;
mod fixed;
mod flaws;
mod generate;
mod narrate;
mod play;
mod reference;
mod scenario;
mod simplify;
mod words;

use std::sync::Arc;

pub use backend::{
    Abilities, Actor, Aftermath, Backend, CATALOG, FOREIGN, REPLICA, Role, Sight, Site,
};
pub use fixed::{acceptance_cases, each_operation};
pub use play::{OWN_TASKS, START};
pub use reference::{Parts, Reference, ReferenceActor};
pub use scenario::{Act, Action, Draft, Forgery, Harm, IfBusy, Part, Pick, Scenario};
use stocktake_faults::{Plan, RealStore, TaskId};
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::model::Table;
use stocktake_spec::operation::{EditionRef, Profile};
use stocktake_spec::rules::Rule;

use crate::harness::{Case, Detail, Problem, RuleText, Run, Suite};

/// The catalog suite for one backend.
pub struct CatalogSuite<'a> {
    backend: &'a dyn Backend,
    abilities: Abilities,
    real: Option<RealStore>,
    table: Arc<Table>,
}

impl<'a> CatalogSuite<'a> {
    /// On the simulated store.
    pub fn new(backend: &'a dyn Backend) -> Self {
        let table = Table::current().clone().into();
        Self { backend, abilities: backend.abilities(), real: None, table }
    }

    /// Judges by another transition table than this release's.
    pub fn with_table(self, table: Table) -> Self {
        Self { table: table.into(), ..self }
    }

    /// On a real store, in a folder for each run that is emptied afterwards.
    pub fn on_store(self, store: RealStore) -> Self {
        Self { real: Some(store), ..self }
    }

    fn why_skipped(&self, rule: Rule) -> Option<String> {
        let (backend, profile) = (&self.abilities, rule.profile());
        let why = match rule {
            Rule::DurableCommit if backend.loses_power => return None,
            _ if !backend.has(profile) && profile == Profile::Layout => {
                "it is not seen to use the root-and-leaf layout"
            }
            _ if !backend.has(profile) => {
                return Some(format!("it does not declare the {profile} profile"));
            }
            Rule::DurableCommit => "only disk mode cuts the power",
            Rule::BadHeadReported
            | Rule::HintOnly
            | Rule::KeepsUnknown
            | Rule::ForeignUntouched
                if !backend.takes_tampering =>
            {
                "its storage cannot be tampered with"
            }
            Rule::ExpungedGone | Rule::PruneCompletes if backend.sight < Sight::Editions => {
                "its files cannot be seen"
            }
            _ => return None,
        };
        Some(why.into())
    }
}

/// A rule as the spec states it.
pub fn rule_text(rule: Rule) -> RuleText {
    let stocktake_spec::rules::Statement { id, profile, holds_when, source } = *rule.statement();
    RuleText { id, profile, holds_when, source, skipped: None }
}

impl Suite for CatalogSuite<'_> {
    type Scenario = Scenario;

    const NAME: &'static str = "catalog";

    fn backend(&self) -> String {
        self.backend.name()
    }

    fn recipe(&self) -> serde_json::Value {
        self.backend.recipe()
    }

    fn rules(&self) -> Vec<RuleText> {
        Rule::ALL
            .iter()
            .map(|&rule| RuleText { skipped: self.why_skipped(rule), ..rule_text(rule) })
            .collect()
    }

    fn caveat(&self) -> Option<String> {
        let lacks = &self.abilities.lacks;
        (!lacks.is_empty())
            .then(|| format!("Not implemented, so never sent: {}.", check::listed(lacks)))
    }

    fn generate(&self, seed: u64) -> Case<Scenario> {
        generate::case(seed, &self.abilities)
    }

    fn fixed_cases(&self) -> Result<Vec<Case<Scenario>>, Problem> {
        let suits = |case: &Case<Scenario>| {
            case.scenario.actions.iter().all(|a| a.act.suits(&self.abilities))
        };
        let mut cases: Vec<_> =
            acceptance_cases().into_iter().chain(flaws::cases()).filter(suits).collect();
        for whole in each_operation().into_iter().filter(suits) {
            let run = self.run(&whole.scenario, &mut whole.plan(), Detail::Events)?;
            cases.extend(fixed::crashed_at_each_step(whole, &run));
        }
        Ok(cases)
    }

    fn run(
        &self,
        scenario: &Scenario,
        plan: &mut dyn Plan,
        detail: Detail,
    ) -> Result<Run, Problem> {
        play::run(self, scenario, plan, detail)
    }

    fn operations(&self, scenario: &Scenario) -> Vec<TaskId> {
        scenario.actions.iter().map(|action| action.task).collect()
    }

    fn without(&self, scenario: &Scenario, tasks: &[TaskId]) -> Scenario {
        let mut smaller = scenario.clone();
        smaller.actions.retain(|action| !tasks.contains(&action.task));
        smaller
    }

    fn simpler(&self, scenario: &Scenario) -> Vec<Scenario> {
        simplify::scenarios(scenario)
    }
}

/// Where the layout puts a file that the edition `name` lists.
pub fn stored_path(name: &EditionRef, root: FileRoot, path: &str) -> String {
    let EditionRef { product, edition } = name;
    match root {
        FileRoot::Edition => format!("products/{product}/{edition}/{path}"),
        FileRoot::Data => format!("products/{product}/data/{path}"),
    }
}
