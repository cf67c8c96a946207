//! What a read says: of the newest write, and of the time.

use std::time::{Duration, SystemTime};

use object_store::{Error, GetOptions, ObjectStoreExt};

use crate::subject::{MARKER, Stop, Subject, require};

const ROUNDS: u32 = 20;
/// How far a release job's clock may be from the store's.
const SKEW_MAX: Duration = Duration::from_secs(5);

/// A reader finds the head by asking for the next root until it is there.
pub(crate) async fn after_404(subject: &Subject) -> Result<String, Stop> {
    for round in 0..ROUNDS {
        let key = format!("awaited/{round}");
        let exists = async || match subject.objects.head(&key.as_str().into()).await {
            Ok(_) => Ok(true),
            Err(Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(Stop::from(error)),
        };
        let is_absent = subject.read(&key).await?.is_none() && !exists().await?;
        require(is_absent, "an object was found before it was written")?;
        subject.write(&key, "first").await?;
        let is_found = subject.holds(&key, "first").await? && exists().await?;
        require(is_found, "an object that had been absent was not found after it was written")?;
        subject.write(&key, "second").await?;
        require(subject.holds(&key, "second").await?, "a read gave bytes that had been replaced")?;
    }
    Ok(format!("no violation in {ROUNDS} rounds of miss, write, read, overwrite, read"))
}

pub(crate) async fn date_skew(subject: &Subject) -> Result<String, Stop> {
    if subject.route.is_none() {
        return Err(Stop::Unsupported("a folder's clock is this machine's".into()));
    }
    let sent = SystemTime::now();
    let head = GetOptions { head: true, ..Default::default() };
    let reply = subject.objects.get_opts(&MARKER.into(), head).await?;
    let received = SystemTime::now();
    let date = reply.extensions.get::<SystemTime>();
    let date = *date.ok_or_else(|| Stop::Violation("a reply has no Date header".into()))?;
    // The header names a whole second, at some moment of the round trip.
    let (skew, side) = match sent.duration_since(date + Duration::from_secs(1)) {
        Ok(behind) => (behind, "behind"),
        Err(_) => (date.duration_since(received).unwrap_or_default(), "ahead of"),
    };
    if skew.is_zero() {
        return Ok("agrees with this machine, to the second and the round trip".into());
    }
    let found = format!("{:.1} s {side} this machine", skew.as_secs_f64());
    let limit = SKEW_MAX.as_secs();
    require(skew <= SKEW_MAX, format!("{found}, and the limit is {limit} s; check both clocks"))?;
    Ok(found)
}
