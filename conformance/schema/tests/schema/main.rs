//! The suite passes the shipped adapters, and catches each broken one.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::collections::BTreeSet;

use stocktake_faults::{Trouble, Verb};
use stocktake_schema::{Flaw, SchemaSuite, rules};
use stocktake_suite::harness::{Detail, Report, Search, Suite, Trace};

fn search(suite: &SchemaSuite, search: Search) -> Report {
    search.run(suite, &|_| {}).unwrap()
}

#[test]
fn memory_keeps_every_rule() {
    search(&SchemaSuite::Memory, Search { cases: 300, ..Search::default() }).assert_passed();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_every_rule_and_takes_the_same_steps_as_memory() {
    let url = std::env::var("REFSCHEMA_TEST_DATABASE").expect("set REFSCHEMA_TEST_DATABASE");
    let short = Search { cases: 100, fixed_cases_max: 60, ..Search::default() };
    let report = search(&SchemaSuite::Postgres(url), short.clone());
    report.assert_passed();
    assert_eq!(report.trace_digest, search(&SchemaSuite::Memory, short).trace_digest);
}

#[test]
fn random_scenarios_catch_each_flaw_by_its_rule_in_a_short_trace_that_replays() {
    let all: BTreeSet<_> = rules().iter().map(|rule| rule.id).collect();
    assert_eq!(BTreeSet::from_iter(Flaw::ALL.iter().map(|&flaw| flaw.rule())), all);
    for &flaw in Flaw::ALL {
        let (suite, rule) = (SchemaSuite::Broken(flaw), flaw.rule());
        let known = all.iter().filter(|&&id| id != rule).map(|&id| id.into()).collect();
        let shrink_time = std::time::Duration::from_secs(3600);
        let hunt =
            Search { cases: 5000, fixed_cases_max: 0, known, shrink_time, ..Search::default() };
        let report = search(&suite, hunt);
        println!("{report}");
        let failure = report.failure.unwrap_or_else(|| panic!("{flaw:?} escaped"));
        assert!(failure.operations <= 7 && !failure.story.lines.is_empty(), "{failure}");
        let trace: Trace = failure.trace.to_text().parse().unwrap();
        assert_eq!(trace.replay(&suite).unwrap().violation, Some(failure.violation));
        assert_eq!(trace.replay(&SchemaSuite::Memory).unwrap().violation, None);
    }
}

#[test]
fn each_fixed_case_disturbs_the_worker_at_the_step_that_it_names() {
    let cases = SchemaSuite::Memory.fixed_cases().unwrap();
    assert!(cases.len() > 150);
    for case in cases {
        let run =
            SchemaSuite::Memory.run(&case.scenario, &mut case.plan(), Detail::Events).unwrap();
        let (planned, name) = (case.troubles[0], case.name.unwrap());
        let is_disturbance = |event: &&stocktake_faults::Event| match planned.trouble {
            Trouble::Stall(_) => event.task > planned.task,
            _ => event.fault.is_some(),
        };
        let before = run.events.iter().take_while(|event| !is_disturbance(event));
        let steps = before.filter(|event| event.task == planned.task && event.verb != Verb::Start);
        assert_eq!(steps.count(), usize::from(planned.nth), "{name}");
        let turns = run.events.chunk_by(|one, next| one.task == next.task).count();
        assert!(turns <= case.scenario.operations.len() + 1, "{name}");
    }
}
