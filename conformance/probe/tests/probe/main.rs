//! Each check fails on a server with its flaw, and on no other.

mod flawed;

use stocktake_probe::{Check, Error, Report, Settings, Status, Verdict, probe};

use flawed::Flaw;

/// Probes a server with `flaw`, and checks that the bucket ends as it began.
async fn probed(flaw: Flaw) -> Result<Report, Error> {
    let (url, contents) = flawed::start(flaw).await.expect("loopback has a free port");
    contents.lock().objects.insert("under/kept".into(), (0, b"kept".into()));
    let variables =
        [("AWS_ENDPOINT_URL", &*url), ("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "k")];
    let environment = Some(variables.map(|(name, value)| (name.into(), value.into())).into());
    let settings = Settings { races: 5, writers: 4, environment };
    let report = probe(&"s3://box/under".parse()?, &settings, |_| {}).await;
    let contents = contents.lock();
    assert_eq!(Vec::from_iter(contents.objects.keys()), ["under/kept"], "{flaw:?}");
    assert!(contents.parts.is_empty(), "{flaw:?}");
    report
}

fn with(status: Status, report: &Report) -> Vec<Check> {
    report.checks.iter().filter(|found| found.status == status).map(|found| found.id).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_flaw_fails_its_own_checks() {
    use Check::*;
    let cases: [(Flaw, &[Check]); 11] = [
        (Flaw::None, &[]),
        (Flaw::IgnoresIfNoneMatch, &[SecondCreate, CreateRace, CommitConditions]),
        (Flaw::IgnoresIfMatch, &[StaleIfMatch, MissingIfMatch, UpdateRace, CommitConditions]),
        (Flaw::MatchesMissing, &[MissingIfMatch]),
        (Flaw::ChecksThenPuts, &[CreateRace, UpdateRace]),
        (Flaw::StoresLosers, &Check::ALL[..6]),
        (Flaw::CommitsAnyway, &[CommitConditions]),
        (Flaw::KeepsHalfBodies, &[AbortedUpload]),
        (Flaw::ShowsParts, &[AbortedUpload]),
        (Flaw::Remembers404, &[ReadAfter404]),
        (Flaw::SlowClock, &[DateSkew]),
    ];
    let checked = cases.map(async |(flaw, failed)| {
        let report = probed(flaw).await.unwrap();
        assert_eq!(with(Status::Fail, &report), failed, "{flaw:?}\n{report}");
        assert_eq!(with(Status::Pass, &report).len(), 9 - failed.len(), "{flaw:?}\n{report}");
        assert_eq!(report.verdict == Verdict::Pass, failed.is_empty());
    });
    futures::future::join_all(checked).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_403_is_a_set_up_error() {
    assert!(matches!(probed(Flaw::Forbids).await, Err(Error::Denied(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn races_that_end_in_errors_are_inconclusive() {
    let report = probed(Flaw::Throttles).await.unwrap();
    assert_eq!(with(Status::Inconclusive, &report), [Check::CreateRace, Check::UpdateRace]);
    assert_eq!(report.verdict, Verdict::Inconclusive);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_admits_it_has_no_if_match_passes() {
    let report = probed(Flaw::LacksIfMatch).await.unwrap();
    assert!(with(Status::Unsupported, &report).contains(&Check::StaleIfMatch));
    assert_eq!(report.verdict, Verdict::Pass);
}

#[tokio::test]
async fn a_folder_passes_and_is_left_empty() {
    let folder = tempfile::tempdir().unwrap();
    let location = folder.path().to_str().unwrap().parse().unwrap();
    let settings = Settings { races: 5, ..Default::default() };
    let report = probe(&location, &settings, |_| {}).await.unwrap();
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
    assert!(report.to_string().contains("no violation in 5 races"));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
