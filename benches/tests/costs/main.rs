//! What each job asks of the store. On a cloud store these counts are the cost, not the CPU.

#![allow(clippy::unwrap_used)]

use refcat_delta::LogKind;
use stocktake_benches::{Job, Stock};
use stocktake_rehearse::Traffic;

/// Enough for the largest job that is counted, and for two Delta files.
const PRODUCTS: usize = 700;

fn table(log: LogKind) -> String {
    let stock = Stock::new(log, PRODUCTS).unwrap();
    let mut table = String::from("job           requests  round trips  kB read  kB written\n");
    let jobs = "seal-1 seal-30 fold-30 release-1 release-300 cold-job-300 rollback cold-open \
                refresh-0 refresh-30 verify";
    for job in jobs.split(' ') {
        let Traffic { requests, round_trips, bytes_read, bytes_written } =
            stock.count(job.parse().unwrap()).unwrap();
        let (read, written) = (bytes_read.div_ceil(1000), bytes_written.div_ceil(1000));
        table += &format!("{job:13} {requests:8} {round_trips:12} {read:8} {written:11}\n");
        if job == "release-300" {
            assert!(round_trips <= 20, "the target for a release is 20 round trips");
        }
    }
    table
}

#[test]
fn root_and_leaf() {
    insta::assert_snapshot!(table(LogKind::RootAndLeaf));
}

#[test]
fn delta() {
    insta::assert_snapshot!(table(LogKind::Delta));
}

#[test]
fn a_warm_handle_makes_no_more_requests_in_a_larger_catalog() {
    let stocks = [30, 300].map(|products| Stock::new(LogKind::RootAndLeaf, products).unwrap());
    for job in [Job::Seal(1), Job::Fold(30), Job::Release(30), Job::Refresh(0), Job::Refresh(30)] {
        let [small, large] = stocks.each_ref().map(|stock| stock.count(job).unwrap());
        assert_eq!((small.requests, small.round_trips), (large.requests, large.round_trips));
    }
}
