//! Tests whether an object store keeps the promises that a catalog depends on.
//!
//! [`probe`] writes only under a fresh prefix, which it removes. Its client never retries, so each
//! answer that it judges is the server's answer to one request.

mod conditions;
mod races;
mod reads;
mod report;
mod subject;
mod uploads;

pub use report::{Check, Finding, Report, Status, Verdict};

use std::collections::BTreeMap;

use refcat_stores::{Location, Options};

use crate::subject::{Stop, Subject};

/// How hard to try.
#[derive(Clone)]
pub struct Settings {
    /// How many races of each kind are run.
    pub races: u32,
    /// How many writers take part in each.
    pub writers: u16,
    /// Variables to use in place of the process's environment.
    pub environment: Option<BTreeMap<String, String>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { races: 200, writers: 16, environment: None }
    }
}

/// Why the store could not be probed. None of these says anything about the store's behaviour.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Open(#[from] refcat_stores::Error),
    #[error(
        "access was denied; the probe needs to write, read, list and delete under the location: {0}"
    )]
    Denied(String),
    #[error(
        "a plain write failed; check the endpoint, and that the bucket or container exists: {0}"
    )]
    Unreachable(String),
}

/// Runs every check under `location`, calling `starting` before each. If the future is dropped
/// early, it still removes what it wrote.
pub async fn probe(
    location: &Location,
    settings: &Settings,
    mut starting: impl FnMut(Check),
) -> Result<Report, Error> {
    let options = Options { retries: false, environment: settings.environment.clone() };
    let scratch = location.open(&options)?.scratch("stocktake-probe")?;
    let subject = Subject::reach(scratch.store()).await.map_err(|stop| match stop {
        Stop::Denied(why) => Error::Denied(why),
        Stop::Violation(why) | Stop::Unsupported(why) | Stop::Unclear(why) => {
            Error::Unreachable(why)
        }
    })?;
    let mut checks = Vec::new();
    for check in Check::ALL {
        starting(check);
        let (status, detail) = match run(check, &subject, settings).await {
            Ok(detail) => (Status::Pass, detail),
            Err(Stop::Violation(detail)) => (Status::Fail, detail),
            Err(Stop::Unsupported(detail)) => (Status::Unsupported, detail),
            Err(Stop::Unclear(detail)) => (Status::Inconclusive, detail),
            Err(Stop::Denied(why)) => return Err(Error::Denied(why)),
        };
        checks.push(Finding::new(check, status, detail));
    }
    let place = scratch.store().location().clone();
    let left_behind = scratch.remove().await.err().map(|error| format!("{place}: {error}"));
    Ok(Report::new(location.to_string(), checks, left_behind))
}

async fn run(check: Check, subject: &Subject, settings: &Settings) -> Result<String, Stop> {
    match check {
        Check::SecondCreate => conditions::second_create(subject).await,
        Check::CreateRace => races::run(subject, settings, races::Kind::Create).await,
        Check::StaleIfMatch => conditions::stale_if_match(subject).await,
        Check::MissingIfMatch => conditions::missing_if_match(subject).await,
        Check::UpdateRace => races::run(subject, settings, races::Kind::Update).await,
        Check::CommitConditions => uploads::commit_conditions(subject).await,
        Check::AbortedUpload => uploads::aborted(subject).await,
        Check::ReadAfter404 => reads::after_404(subject).await,
        Check::DateSkew => reads::date_skew(subject).await,
    }
}
