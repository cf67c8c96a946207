//! Mornings on which one thing goes wrong.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use stocktake_rehearse::{Plan, Report};
use stocktake_spec::outcome::Code;

fn small() -> Plan {
    let at = "2027-01-04T08:30:00-05:00".parse().unwrap();
    Plan { products: 12, release: 4, pods: 4, ..Plan::at(at) }
}

fn passes(plan: Plan) -> Report {
    let report = plan.simulate().unwrap();
    assert_eq!(report.problems, [""; 0]);
    report
}

fn outcomes(report: &Report) -> Vec<&str> {
    report.runs.iter().map(|run| &*run.outcome).collect()
}

#[test]
fn a_calm_morning_lands_in_one_version_and_is_the_same_each_time() {
    let report = passes(small());
    assert_eq!((report.released, report.versions, report.load.throttled), (4, 1, 0));
    assert_eq!(report.release_ms, 20.0 * report.traffic.round_trips as f64);
    assert!(report.last_pod_ms > Some(2000.0) && report.last_pod_ms < Some(2500.0));
    assert_eq!(report, passes(small()));
}

#[test]
fn a_cold_job_reads_and_folds_first() {
    let (warm, cold) = (passes(small()), passes(Plan { cold: true, ..small() }));
    assert_eq!((cold.released, cold.versions), (4, 1));
    assert!(cold.traffic.requests > warm.traffic.requests + 12);
}

#[test]
fn a_job_killed_after_any_request_still_releases_once() {
    for cold in [false, true] {
        let plan = Plan { products: 2, release: 2, pods: 1, cold, ..small() };
        let mut second_runs = Vec::new();
        for requests in 0..passes(plan.clone()).traffic.requests {
            let report = passes(Plan { kill_after: Some(requests), ..plan.clone() });
            assert_eq!((report.released, report.versions, outcomes(&report)[0]), (2, 1, "killed"));
            second_runs.push(report.runs[1].released);
        }
        second_runs.dedup();
        assert_eq!(second_runs, [2, 0], "the kill falls before the commit, then after it");
    }
}

#[test]
fn both_uploads_of_a_duplicate_are_held_back() {
    let report = passes(Plan { duplicates: 1, ..small() });
    assert_eq!((report.uploaded, report.released), (5, 3));
    assert_eq!(Vec::from_iter(report.held_back.iter().map(|held| held.rule)), [Code::Sibling; 2]);
}

#[test]
fn a_job_a_little_ahead_waits_for_the_server() {
    let report = passes(Plan { skew_micros: 2_000_000, ..small() });
    assert_eq!(outcomes(&report), ["not yet due", "not yet due", "released 4"]);
}

#[test]
fn a_job_far_ahead_releases_nothing_and_says_why() {
    let report = Plan { skew_micros: 60_000_000, ..small() }.simulate().unwrap();
    assert_eq!((report.released, report.last_pod_ms, report.problems.len()), (0, None, 1));
    assert!(report.problems[0].contains("Set the clock right"), "{:?}", report.problems);
}

#[test]
fn two_clocks_that_are_both_ahead_release_early() {
    let plan = Plan { skew_micros: 3_000_000, server_skew_micros: 3_000_000, ..small() };
    let report = plan.simulate().unwrap();
    assert!(report.early[0].starts_with("4 editions went live 29"), "{:?}", report.early);
    assert_eq!(report.early[1], "4 pods saw an edition early");
    assert_eq!(report.problems, report.early);
}

#[test]
fn throttling_slows_the_pods_and_is_never_exceeded() {
    let plan = Plan { products: 70, release: 70, ..small() };
    let (free, held) = (passes(plan.clone()), passes(Plan { throttle: 100, ..plan }));
    assert!(free.load.peak_per_second > 100 && held.load.throttled > 0);
    assert_eq!(held.load.peak_per_second, 100);
    assert!(held.last_pod_ms > free.last_pod_ms);
}

#[test]
fn pods_that_use_up_the_limit_starve_the_job() {
    let poll = Duration::from_millis(100);
    let plan = Plan { products: 2, release: 2, pods: 60, poll, throttle: 100, ..small() };
    assert!(plan.simulate().unwrap().release_ms > 1000.0);
}

#[test]
fn a_plan_past_the_limits_is_refused_by_name() {
    let plans = [
        (Plan { products: 0, ..small() }, "--products"),
        (Plan { release: 13, ..small() }, "--release"),
        (Plan { duplicates: 5, ..small() }, "--duplicates"),
        (Plan { products: 100_000, pods: 31, ..small() }, "--pods"),
        (Plan { poll: Duration::ZERO, ..small() }, "--poll"),
        (Plan { skew_micros: i64::MIN, ..small() }, "--skew"),
    ];
    for (plan, option) in plans {
        assert!(plan.simulate().unwrap_err().to_string().contains(option), "{option}");
    }
}
