//! `stocktake check`: search for a violation.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use stocktake_suite::catalog::{Backend, CatalogSuite};
use stocktake_suite::harness::{Report, Search, Suite, Verdict};

use crate::backends::{self, Budget, BuiltIn};
use crate::driver::DriverArgs;
use crate::output::{Output, quoted};
use crate::report::{self, Findings};
use crate::store::ScratchStore;

/// Run scenarios of crashes, races and stale releases, and check every rule
#[derive(Args)]
pub struct Check {
    /// Which rules to check
    #[arg(long, value_enum, default_value = "catalog")]
    suite: SuiteName,
    /// Test this built-in backend [default: all of them]
    #[arg(long, value_enum)]
    backend: Vec<BuiltIn>,
    /// Test one of the broken backends that `selftest --list` names, to see a failure
    #[arg(long, value_name = "NAME", conflicts_with_all = ["backend", "suite", "command"])]
    broken: Option<String>,
    /// The same seed gives the same scenarios [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// Run this many random scenarios on each backend
    #[arg(long, value_name = "N", conflicts_with = "time")]
    cases: Option<u64>,
    /// Run scenarios on each backend for this long, such as 30s or 2h
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
    /// Run only the i-th of n shares of the scenarios; give every share the same --seed
    #[arg(long, value_name = "i/n", value_parser = shard, requires = "seed")]
    shard: Option<(u64, u64)>,
    /// Run every interleaving and crash point of a few small casts, not random scenarios
    #[arg(long, conflicts_with_all = ["cases", "shard", "suite", "command"])]
    exhaustive: bool,
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Use a real store, in a scratch place that is removed: a folder, or an az:// or s3:// URL
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Write an HTML page, JUnit XML, JSON and a Markdown summary into this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Where to save the trace of a failure
    #[arg(long, value_name = "DIR", default_value = "stocktake-traces")]
    traces: PathBuf,
    #[command(flatten)]
    driver: DriverArgs,
    /// Pass over the rules in this file, each as: rule-id = "reason". A stale entry fails the run.
    #[arg(long, value_name = "FILE", requires = "command")]
    known_failures: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum SuiteName {
    /// The catalog protocol
    Catalog,
    /// Schema evolution, in memory or with --store postgres://…
    Schema,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let length = text.parse::<jiff::SignedDuration>().ok().and_then(|d| Duration::try_from(d).ok());
    length
        .filter(|length| !length.is_zero())
        .ok_or("give a length with its unit, such as 30s, 5m or 2h".into())
}

fn shard(text: &str) -> Result<(u64, u64), String> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    let valid = numbers.filter(|(i, n): &(u64, u64)| (1..=*n).contains(i) && *n <= 1 << 20);
    valid.map(|(i, n)| (i - 1, n)).ok_or("give i/n with i from 1 to n, such as 2/8".into())
}

fn broken_catalog(name: &str) -> Result<Box<dyn Backend>> {
    backends::broken(name).with_context(|| {
        if crate::selftest::broken_backends().iter().any(|broken| broken.about.name == name) {
            return format!("{name} needs another suite or mode. Run `stocktake selftest {name}`");
        }
        format!("no broken catalog is called {name:?}. `stocktake selftest --list` names them")
    })
}

impl Check {
    pub fn run(mut self, output: Output) -> Result<Verdict> {
        self.seed.get_or_insert_with(|| rand::random::<u32>().into());
        self.report.as_deref().map(report::prepare).transpose()?;
        let reports = match self.suite {
            SuiteName::Catalog if self.driver.is_given() => {
                self.driver.check(&self, self.known_failures.as_ref(), output)?
            }
            SuiteName::Catalog => self.catalog_suite(output)?,
            SuiteName::Schema => self.schema_suite(output)?,
        };
        let verdict =
            reports.iter().map(|report| report.verdict).max().unwrap_or(Verdict::Inconclusive);
        let findings = Findings { verdict, backends: &reports };
        self.report.as_deref().map(|folder| findings.save(folder)).transpose()?;
        findings.tell_github(output)?;
        output.json(&findings)?;
        Ok(verdict)
    }

    fn catalog_suite(&self, output: Output) -> Result<Vec<Report>> {
        let store = self.store.as_deref().map(ScratchStore::open).transpose()?;
        let built_in =
            |named: &[BuiltIn]| named.iter().map(|b| (b.backend(), b.budget())).collect();
        let chosen: Vec<_> = match (&self.broken, &self.backend[..]) {
            (Some(name), _) => vec![(broken_catalog(name)?, BuiltIn::Reference.budget())],
            (None, []) if self.exhaustive => built_in(&[BuiltIn::Reference]),
            (None, []) => built_in(BuiltIn::value_variants()),
            (None, named) => built_in(named),
        };
        let mut reports = Vec::new();
        for (backend, mut budget) in chosen {
            let mut suite = CatalogSuite::new(&*backend);
            if let Some(store) = &store {
                suite = suite.on_store(store.real());
                budget = Budget { cases: budget.cases.min(200), fixed_cases_max: 100 };
            }
            reports.push(self.search_catalog(&suite, &self.settings(budget), output)?);
        }
        store.map(ScratchStore::remove).transpose()?;
        Ok(reports)
    }

    fn schema_suite(&self, output: Output) -> Result<Vec<Report>> {
        ensure!(
            self.backend.is_empty(),
            "--backend names a catalog. For the schema suite use --store"
        );
        ensure!(!self.driver.is_given(), "a driver can run only the catalog suite");
        let (suite, budget) = crate::schema::on_store(self.store.as_deref())?;
        Ok(vec![self.search(&suite, &self.settings(budget), output)?])
    }

    /// The search that the arguments ask for, with `budget` where they do not say.
    pub fn settings(&self, budget: Budget) -> Search {
        let usual = Search::default();
        Search {
            seed: self.seed.unwrap_or_default(),
            cases: self.cases.or(self.time.map(|_| u64::MAX)).unwrap_or(budget.cases),
            time: self.time,
            fixed_cases_max: budget.fixed_cases_max,
            threads: self.threads.map_or(usual.threads, usize::from),
            shard: self.shard.unwrap_or(usual.shard),
            ..usual
        }
    }

    /// Like [`Self::search`], but exhaustive if that was asked for.
    pub fn search_catalog(
        &self,
        suite: &CatalogSuite,
        search: &Search,
        output: Output,
    ) -> Result<Report> {
        if !self.exhaustive {
            return self.search(suite, search, output);
        }
        let bar = output.progress(&suite.backend(), None);
        let report = search.exhaust(suite, &suite.casts(), &|done| bar.set_position(done));
        bar.finish_and_clear();
        self.publish(report?, output)
    }

    /// Searches one backend, saves the trace of any failure, and prints the report.
    pub fn search<S: Suite>(&self, suite: &S, search: &Search, output: Output) -> Result<Report> {
        let total = search.time.is_none().then(|| search.cases.div_ceil(search.shard.1));
        let bar = output.progress(&suite.backend(), total);
        let report = search.run(suite, &|done| bar.set_position(done));
        bar.finish_and_clear();
        self.publish(report?, output)
    }

    /// Saves the trace of any failure, and prints the report.
    pub fn publish(&self, mut report: Report, output: Output) -> Result<Report> {
        let mut saved = Ok(());
        if let Some(failure) = &mut report.failure {
            let name = report.name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            let path = self
                .traces
                .join(format!("{name:.60}-{}-{}.json", failure.violation.rule, report.seed));
            saved = std::fs::create_dir_all(&self.traces)
                .and_then(|()| std::fs::write(&path, failure.trace.to_text()))
                .with_context(|| {
                    format!("cannot save {}. Choose a folder with --traces", path.display())
                });
            let store = self.store.as_deref().filter(|store| !store.contains(['@', '?']));
            let store =
                store.map(|store| format!(" --store {}", quoted(store))).unwrap_or_default();
            let (path, driver) = (quoted(&path.to_string_lossy()), self.driver.for_replay());
            let replay = format!("stocktake replay {path}{store}{driver}");
            failure.replay = saved.is_ok().then_some(replay);
        }
        output.text(format_args!("{report}\n"));
        saved.map(|()| report)
    }
}
