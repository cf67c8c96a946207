//! Loading, sealing and reading tables from the command line.

use serde_json::{Value, json};

use crate::desk::{Desk, text};

const RATES: &str = "period,area,OBS_CONF,value\n2026-11,01,F,6.5\n2026-12,Yukon,F,\n";

/// `sql` is one argument, which [`Desk::command`] would split.
fn query(desk: &Desk, line: &str, sql: &str) -> String {
    let ran = desk.command(line).arg(sql).output().unwrap();
    assert!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

fn with_rates() -> Desk {
    let desk = Desk::new();
    desk.write("rates.csv", RATES);
    desk.ok("create cat");
    desk.says(0, "load cat rates rates.csv --key period --key area --title Jobless", &["2 rows"]);
    desk.says(0, "seal cat rates", &["live"]);
    desk
}

#[test]
fn a_table_is_loaded_sealed_and_read_in_each_format() {
    let desk = with_rates();
    let (before, sql) = (desk.files("cat"), "SELECT area, value FROM observations");
    assert_eq!(query(&desk, "query cat rates", sql), "area   value\n01     6.5\nYukon\n");
    assert_eq!(query(&desk, "query cat rates --format csv", sql), "area,value\n01,6.5\nYukon,\n");
    let rows: Value = serde_json::from_str(&query(&desk, "query cat rates --json", sql)).unwrap();
    assert_eq!(rows, json!([{ "area": "01", "value": 6.5 }, { "area": "Yukon", "value": null }]));
    assert_eq!(query(&desk, "query cat rates", "FROM range(5000)").lines().count(), 1001);
    assert_eq!(desk.json(0, "search cat rates yukon")[0]["column"], "area");
    assert_eq!(desk.json(0, "facets cat rates area --where period=2026-11")[0]["value"], "01");
    desk.says(0, "tables cat rates", &["observations, 2 rows: Jobless", "DOUBLE"]);
    desk.says(0, "project cat delta", &["Wrote 1 table"]);
    assert_eq!(desk.json(2, "query cat rates CHECKPOINT")["error"]["code"], "bad-request");
    assert!(desk.files("cat") == before);
}

#[test]
fn a_failed_load_leaves_no_working_copy_of_its_own_and_keeps_an_earlier_one() {
    let desk = with_rates();
    desk.write("bad.csv", RATES.replace("6.5", "six"));
    desk.says(1, "load cat rates bad.csv", &["bad.csv, line 2"]);
    desk.says(2, "load cat rates absent.csv", &["absent.csv"]);
    assert_eq!(desk.json(0, "working cat"), json!([]));

    desk.write("more.csv", RATES.replace("2026", "2027"));
    desk.ok("load cat rates more.csv --append");
    desk.says(1, "load cat rates bad.csv", &["line 2"]);
    desk.says(2, "load cat rates more.csv --from-scratch", &["refcat discard"]);
    let count = "SELECT count(*) AS n FROM observations";
    assert_eq!(query(&desk, "query cat rates --working", count), "n\n4\n");
    assert_eq!(query(&desk, "query cat rates", count), "n\n2\n");
}

#[test]
fn a_failed_check_holds_back_its_own_product_and_an_embargoed_table_needs_admin() {
    let desk = with_rates();
    desk.ok("admin embargo cat on");
    desk.write("secret.csv", RATES.replace("01,F", "01,C"));
    desk.ok("load cat secret secret.csv");
    // An edition in which nothing is loaded still gets its predecessor's tables.
    desk.ok("begin cat rates");
    let sealed = desk.json(1, "seal cat --all --check-confidentiality")["editions"].clone();
    assert_eq!(
        (&sealed[0]["state"], &sealed[1]["refused"]["code"]),
        (&json!("embargoed"), &json!("check-failed"))
    );
    let line = format!("admin query cat rates {}", text(&sealed[0]["edition_id"]));
    assert_eq!(query(&desk, &line, "SELECT max(value) AS v FROM observations"), "v\n6.5\n");
    desk.says(1, "tables cat secret", &["there is no product secret"]);
    desk.says(0, "admin preflight cat --ask-registries", &["0 pending editions"]);
}

/// Kills `line` at each step in turn, in a new copy of `cat` called `try`, and calls `recover`.
/// Returns the number of steps.
#[cfg(target_os = "linux")]
fn kill_at_each_step(desk: &Desk, line: &str, mut recover: impl FnMut()) -> usize {
    use std::os::unix::process::ExitStatusExt;
    desk.write("stop.c", include_str!("stop.c"));
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o", "stop.so", "stop.c"]).current_dir(desk.path(""));
    assert!(compiler.status().unwrap().success());
    let start = desk.files("cat");
    for step in 1.. {
        start.iter().for_each(|(name, bytes)| desk.write(&format!("try/{name}"), bytes));
        let mut command = desk.command(line);
        command.env("LD_PRELOAD", desk.path("stop.so")).env("STOP_AT", step.to_string());
        let status = command.output().unwrap().status;
        if status.success() {
            desk.remove("try");
            return step - 1;
        }
        assert_eq!(status.signal(), Some(9));
        recover();
        desk.ok("verify-catalog try");
        let listed = desk.json(0, "files try rates").as_array().unwrap().len();
        assert_eq!(
            (desk.states("try", "rates"), listed),
            (vec!["superseded".into(), "live".into()], 5)
        );
        desk.remove("try");
    }
    unreachable!()
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs a C compiler, and takes a minute"]
fn a_load_or_seal_that_is_killed_at_any_step_loses_nothing() {
    let desk = with_rates();
    // This revises a row, so a file is rewritten, one is added and one is no longer listed.
    desk.write("revised.csv", "period,area,OBS_CONF,value\n2026-11,01,F,7\n2027-01,01,F,1\n");
    let (old, new) = ("n,v\n2,6.5\n", "n,v\n3,8\n");
    let read = |options: &str| {
        let line = format!("query try rates --format csv {options}");
        query(&desk, &line, "SELECT count(*) AS n, sum(value) AS v FROM observations")
    };
    let mut seen = std::collections::BTreeSet::new();
    let load_steps = kill_at_each_step(&desk, "load try rates revised.csv --append", || {
        assert_eq!(read(""), old);
        if desk.run("working try rates").status == Some(0) {
            seen.insert(read("--working"));
        } else {
            // Killed while it claimed the product, which the next load says how to settle.
            desk.run("discard try rates");
        }
        desk.ok("load try rates revised.csv --append");
        desk.ok("seal try rates");
        assert_eq!(read(""), new);
    });
    assert_eq!(Vec::from_iter(std::mem::take(&mut seen)), [old, new]);

    desk.ok("load cat rates revised.csv --append");
    let seal_steps = kill_at_each_step(&desk, "seal try rates", || {
        seen.insert(read(""));
        desk.ok("seal try --all");
        assert_eq!(read(""), new);
    });
    assert_eq!(Vec::from_iter(seen), [old, new]);
    println!("killed at {load_steps} steps of a load and {seal_steps} of a seal");
}
