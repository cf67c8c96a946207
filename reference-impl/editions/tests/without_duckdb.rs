//! A run that leaves DuckDB out says so, and can be asked to put it in.

#![cfg(not(feature = "duckdb"))]

#[test]
#[ignore = "the tests of tables need DuckDB: .ci/jobs/editions.sh links it, and this compiles it"]
fn every_test_of_tables_passes() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    let status = cargo.args(["test", "-p", "refcat-editions", "-p", "refcat"]).status();
    assert!(status.is_ok_and(|status| status.success()));
}
