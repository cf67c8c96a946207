//! `stocktake rehearse`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};
use refcat_delta::LogKind;
use serde::Serialize;
use stocktake_rehearse::{Plan, Report};
use stocktake_spec::Instant;
use stocktake_suite::harness::{Verdict, grouped};

use crate::check::duration;
use crate::output::Output;
use crate::report::{morning, prepare, write};
use crate::store::ScratchStore;

/// How many held-back editions the terminal shows.
const HELD_BACK_SHOWN: usize = 6;

/// Run a release morning on the reference catalog, in simulation or on a real store
#[derive(clap::Args)]
pub struct Rehearse {
    /// Products in the catalog
    #[arg(long, value_name = "N", default_value_t = 7000)]
    products: usize,
    /// Products that have an edition due [default: 300, or all if there are fewer]
    #[arg(long, value_name = "N")]
    release: Option<usize>,
    /// Servers that poll the catalog
    #[arg(long, value_name = "N", default_value_t = 20)]
    pods: usize,
    /// The release time, today
    #[arg(long, value_name = "HH:MM", default_value = "08:30", value_parser = time_of_day)]
    at: civil::Time,
    /// The zone of --at, such as America/Toronto [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// The Inventory's log: root-and-leaf or delta
    #[arg(long, default_value_t)]
    log: LogKind,
    /// Run in a scratch place under this folder, or az://, abfss:// or s3:// URL
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// How often each pod refreshes
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    poll: Duration,
    /// Add this to each request [default: 20ms, or nothing with --store]
    #[arg(long, value_name = "TIME", value_parser = latency)]
    latency: Option<Duration>,
    /// Answer 503 beyond this many requests a second
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    throttle: usize,
    /// Set the job's clock ahead, or behind: 3s, -500ms
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = micros)]
    skew: Option<i64>,
    /// Set the storage server's clock ahead, or behind
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = micros)]
    server_skew: Option<i64>,
    /// Kill the job after this many requests, and start it again a second later
    #[arg(long, value_name = "N")]
    kill_after: Option<u64>,
    /// Upload two rival editions of this many of the products due
    #[arg(long, value_name = "N", default_value_t = 0)]
    duplicates: usize,
    /// Start the job at the release time, with nothing read and nothing folded
    #[arg(long)]
    cold: bool,
    /// Write rehearsal.html, with the timeline, and rehearsal.json into this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

fn time_of_day(text: &str) -> Result<civil::Time, &'static str> {
    let time = text.parse().or_else(|_| format!("0{text}").parse());
    time.map_err(|_| "give a time of day on the 24-hour clock, such as 08:30")
}

fn micros(text: &str) -> Result<i64, &'static str> {
    let length = text.parse::<SignedDuration>().ok().and_then(|d| d.as_micros().try_into().ok());
    length.ok_or("give a length with its unit, such as 20ms or 3s")
}

fn latency(text: &str) -> Result<Duration, &'static str> {
    micros(text)?.try_into().map(Duration::from_micros).map_err(|_| "it cannot be negative")
}

/// A report with its verdict, as JSON and the page have it.
#[derive(Serialize)]
pub struct Rehearsal {
    verdict: Verdict,
    #[serde(flatten)]
    pub report: Report,
}

impl Rehearse {
    pub fn run(self, output: Output) -> Result<Verdict> {
        let (at, when) = self.release_time()?;
        let usual = Plan::at(at);
        let usual_latency = if self.store.is_some() { Duration::ZERO } else { usual.latency };
        let plan = Plan {
            products: self.products,
            release: self.release.unwrap_or(usual.release.min(self.products)),
            pods: self.pods,
            at,
            log: self.log.log(),
            poll: self.poll,
            latency: self.latency.unwrap_or(usual_latency),
            throttle: self.throttle,
            skew_micros: self.skew.unwrap_or(0),
            server_skew_micros: self.server_skew.unwrap_or(0),
            kill_after: self.kill_after,
            duplicates: self.duplicates,
            cold: self.cold,
        };
        plan.check()?;
        self.report.as_deref().map(prepare).transpose()?;
        let spinner = output.spinner("rehearsing");
        let report = self.rehearse(&plan);
        spinner.finish_and_clear();
        let report = report?;

        let verdict = if report.problems.is_empty() { Verdict::Pass } else { Verdict::Fail };
        let (setting, answers) = (setting(&plan, &report, &when), answers(&report));
        output.text(text(&setting, &answers, &report));
        let rehearsal = Rehearsal { verdict, report };
        if let Some(folder) = &self.report {
            write(folder, "rehearsal.html", morning::render(&setting, &answers, &rehearsal)?)?;
            write(folder, "rehearsal.json", serde_json::to_string_pretty(&rehearsal)? + "\n")?;
        }
        output.json(&rehearsal)?;
        Ok(verdict)
    }

    fn release_time(&self) -> Result<(Instant, String)> {
        let zone = match &self.tz {
            Some(name) => TimeZone::get(name).ok().with_context(|| {
                format!("there is no time zone {name:?} here. Give one such as America/Toronto")
            })?,
            None => TimeZone::try_system().unwrap_or(TimeZone::UTC),
        };
        let today = zone.to_datetime(Timestamp::now()).date();
        let time = zone.to_zoned_datetime(today.to_datetime(self.at))?;
        let at = Instant::from_micros(time.timestamp().as_microsecond());
        Ok((at, time.strftime("%H:%M:%S %Z").to_string()))
    }

    fn rehearse(&self, plan: &Plan) -> Result<Report> {
        let Some(location) = &self.store else { return Ok(plan.simulate()?) };
        let scratch = ScratchStore::open(location)?;
        let report = scratch.run(|store| plan.run_on(store))?;
        scratch.remove().map(|()| report)
    }
}

fn count(number: usize) -> String {
    grouped(number as u64)
}

fn setting(plan: &Plan, report: &Report, when: &str) -> String {
    let (release, products, pods) = (count(plan.release), count(plan.products), count(plan.pods));
    let times = match report.simulated {
        true => format!("Times are simulated: {:?} a request, none for computing.", plan.latency),
        false if plan.latency.is_zero() => "Times are measured on the store.".into(),
        false => format!("Times are measured on the store, plus {:?} a request.", plan.latency),
    };
    format!("{release} of {products} products due at {when}, with {pods} pods. {times}")
}

/// The operator's questions, each with its answer.
fn answers(report: &Report) -> Vec<(&'static str, String)> {
    let Report { early, load, runs, traffic, .. } = report;
    let label = if report.simulated { " (simulated)" } else { "" };
    let plural = if report.versions == 1 { "" } else { "s" };
    let (released, uploaded) = (count(report.released), count(report.uploaded));
    let mut job = format!(
        "{:.1} ms{label}: {} requests, {} simulated round trips",
        report.release_ms,
        grouped(traffic.requests),
        grouped(traffic.round_trips)
    );
    if let [first, _, ..] = &runs[..] {
        job += &format!("; it ran {} times (first: {})", runs.len(), first.outcome);
    }
    let last_pod = report.last_pod_ms.map_or("did not switch".into(), |ms| {
        let side = if ms < 0.0 { "before" } else { "after" };
        format!("switched {:.2} s{label} {side} the release time", ms.abs() / 1000.0)
    });
    let requests = format!(
        "{} in all; at the peak {} of {} a second; {} throttled",
        grouped(load.requests),
        count(load.peak_per_second),
        count(load.limit_per_second),
        grouped(load.throttled)
    );
    let held_back = match report.held_back.len() {
        0 => "nothing".into(),
        editions => format!("{} editions", count(editions)),
    };
    vec![
        ("Visible early", if early.is_empty() { "nothing".into() } else { early.join("; ") }),
        (
            "Went live",
            format!("{released} of {uploaded} editions, in {} version{plural}", report.versions),
        ),
        ("Release job", job),
        ("One product", format!("{:.1} ms{label}", report.one_product_ms)),
        ("Last pod", last_pod),
        ("Requests", requests),
        ("Held back", held_back),
    ]
}

fn text(setting: &str, answers: &[(&str, String)], report: &Report) -> String {
    let mut lines = vec![format!("{setting}\n")];
    lines.extend(answers.iter().map(|(question, answer)| format!("{question:14} {answer}")));
    let shown = report.held_back.iter().take(HELD_BACK_SHOWN);
    lines.extend(shown.map(|held| format!("  {}: {}", held.rule, held.reason)));
    if report.held_back.len() > HELD_BACK_SHOWN {
        lines.push("  --json and --report list the rest.".into());
    }
    lines.push(String::new());
    lines.extend(report.problems.iter().map(|problem| format!("FAIL {problem}")));
    lines
        .push(format!("rehearsal: {}\n", if report.problems.is_empty() { "pass" } else { "fail" }));
    lines.join("\n")
}
