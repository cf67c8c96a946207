//! Each bug needs its condition.

use stocktake_broken::catalog::bugs;
use stocktake_suite::catalog::CatalogSuite;
use stocktake_suite::harness::{Detail, Suite, scenario_seed};

/// `CASES` in the environment asks for a longer run.
#[test]
fn each_bug_passes_generated_cases_that_lack_its_condition() {
    let count = std::env::var("CASES").map_or(8, |count| count.parse().unwrap());
    for (seed, bug) in (0..).zip(bugs()) {
        let suite = CatalogSuite::new(&bug);
        let mut committed = 0;
        for index in 0..count {
            let mut case = suite.generate(scenario_seed(seed, index));
            bug.need.switch_off(&mut case);
            let run = suite.run(&case.scenario, &mut case.plan(), Detail::Counts).unwrap();
            assert_eq!(run.violation, None, "{} without {:?}", bug.about.name, bug.need);
            committed += run.committed;
        }
        assert!(committed > 0, "without {:?}, nothing commits", bug.need);
    }
}
