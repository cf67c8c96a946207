//! The suite on the reference catalog. `stocktake-broken` shows that each check can fail.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use stocktake_spec::operation::Profile;
use stocktake_spec::rules::{self, Rule};
use stocktake_suite::catalog::{
    Abilities, Backend, CatalogSuite, Reference, Sight, Site, acceptance_cases,
};
use stocktake_suite::harness::{
    Detail, Problem, Report, RuleStatus, Search, Suite, Trace, Verdict,
};

fn search(backend: &dyn Backend, search: Search) -> Report {
    search.run(&CatalogSuite::new(backend), &|_| {}).unwrap()
}

fn few(cases: u64) -> Search {
    Search { seed: 7, cases, fixed_cases_max: 0, ..Search::default() }
}

fn with_status(report: &Report, status: RuleStatus) -> Vec<&str> {
    report.rules.iter().filter(|rule| rule.status == status).map(|rule| rule.text.id).collect()
}

#[test]
fn the_reference_passes_hard_scenarios_that_exercise_every_rule_of_the_spec() {
    let report = search(&Reference::default(), Search { seed: 1, ..Search::default() });
    report.assert_passed();
    let stated = rules::statements(rules::TEXT).into_iter().map(|rule| rule.id);
    let stated: Vec<_> = stated.filter(|id| *id != Rule::DurableCommit.as_str()).collect();
    assert_eq!(with_status(&report, RuleStatus::Pass), stated);
    let mix = report.mix;
    assert!(
        mix.committed >= 0.4 && mix.lost_race >= 0.25 && mix.mid_write_crash >= 0.25,
        "{mix:?}"
    );
}

#[test]
fn the_digest_depends_on_the_seed_and_not_on_the_threads() {
    let digest = |seed, threads| {
        search(&Reference::default(), Search { seed, threads, ..few(30) }).trace_digest
    };
    assert_eq!(digest(1, 1), digest(1, 5));
    assert_ne!(digest(1, 1), digest(2, 1));
}

#[test]
fn shards_share_out_the_scenarios() {
    let requests =
        |shard| search(&Reference::default(), Search { shard, ..few(20) }).storage_requests;
    assert_eq!(requests((0, 3)) + requests((1, 3)) + requests((2, 3)), requests((0, 1)));
}

#[test]
fn a_run_that_leaves_a_rule_unexercised_is_inconclusive() {
    let report = search(&Reference::default(), few(1));
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.reasons[0].contains(with_status(&report, RuleStatus::Unexercised)[0]));
}

#[test]
fn a_saved_trace_takes_the_same_steps_again() {
    let backend = Reference::default();
    let suite = CatalogSuite::new(&backend);
    for seed in 0..40 {
        let case = suite.generate(seed);
        let run = suite.run(&case.scenario, &mut case.plan(), Detail::Story).unwrap();
        let saved: Trace = Trace::of(&suite, &case.scenario, &run).to_text().parse().unwrap();
        let again = saved.replay(&suite).unwrap();
        assert_eq!((again.digest, again.story), (run.digest, run.story), "seed {seed}");
    }
}

/// The reference, declaring less than it can do.
struct Modest(Reference, Abilities);

impl Backend for Modest {
    fn name(&self) -> String {
        "modest".into()
    }

    fn abilities(&self) -> Abilities {
        self.1.clone()
    }

    fn site<'a>(&'a self, world: &stocktake_faults::Handle) -> Result<Box<dyn Site + 'a>, Problem> {
        self.0.site(world)
    }
}

#[test]
fn a_backend_is_held_only_to_what_it_declares() {
    let profiles = BTreeSet::from([Profile::Inventory]);
    let abilities =
        Abilities { profiles, shares_handles: false, ..Abilities::all(Sight::Requests) };
    let report = search(&Modest(Reference::default(), abilities.clone()), few(300));
    report.assert_passed();
    let own = Rule::ALL.iter().filter(|rule| rule.profile() == Profile::Inventory);
    assert_eq!(
        with_status(&report, RuleStatus::Pass),
        Vec::from_iter(own.map(|rule| rule.as_str()))
    );

    let lacks = BTreeSet::from(["correct".to_string()]);
    let report = search(&Modest(Reference::default(), Abilities { lacks, ..abilities }), few(50));
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.reasons.iter().any(|reason| reason.contains("never sent: correct")));
}

#[test]
fn each_acceptance_test_of_the_rfc_goes_as_its_name_says() {
    let backend = Reference::default();
    let suite = CatalogSuite::new(&backend);
    let told = acceptance_cases().into_iter().map(|case| {
        let run = suite.run(&case.scenario, &mut case.plan(), Detail::Story).unwrap();
        assert_eq!(run.violation, None);
        format!("{}\n{}\n", case.name.unwrap(), run.story)
    });
    insta::assert_snapshot!(told.collect::<String>());
}

#[test]
fn an_exhaustive_run_says_whether_it_finished() {
    let backend = Reference::default();
    let suite = CatalogSuite::new(&backend);
    let mut casts = suite.casts();
    casts.truncate(1);
    let whole = Search::default().exhaust(&suite, &casts, &|_| {}).unwrap();
    whole.assert_passed();
    assert!(
        whole.casts[0].is_complete && whole.casts[0].interleavings > whole.casts[0].crash_points
    );
    let hurried = Search { time: Some(std::time::Duration::ZERO), ..Search::default() };
    assert_eq!(hurried.exhaust(&suite, &casts, &|_| {}).unwrap().verdict, Verdict::Inconclusive);
}
