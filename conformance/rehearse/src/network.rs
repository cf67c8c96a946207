//! What every process shares on its way to the store: latency, and the account's request limit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use object_store::ObjectStore;
use parking_lot::Mutex;
use serde::Serialize;
use stocktake_spec::Instant;

use crate::Clock;
use crate::clock::plus_micros;

/// The width of a [`Slice`].
pub const SLICE_MS: i64 = 100;

/// The requests of every process together.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Load {
    /// Those that the store served.
    pub requests: u64,
    /// Those that were answered 503, because the account was at its limit.
    pub throttled: u64,
    /// The most that were served in any one second.
    pub peak_per_second: usize,
    pub limit_per_second: usize,
    pub slices: Vec<Slice>,
}

/// The requests of a tenth of a second.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Slice {
    /// When it began, counted from the release time.
    pub at_ms: i64,
    pub requests: u64,
    pub throttled: u64,
}

#[derive(Default)]
struct Account {
    last_second: VecDeque<Instant>,
    peak_per_second: usize,
    /// Requests served and throttled, by the number of their slice.
    slices: BTreeMap<i64, (u64, u64)>,
}

/// A store at a distance.
pub struct Network {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) latency: Duration,
    pub(crate) limit_per_second: usize,
    pub(crate) server_skew_micros: i64,
    account: Mutex<Account>,
}

impl Network {
    /// Each request to `store` takes `latency` longer. There is no limit.
    pub fn new(store: Arc<dyn ObjectStore>, clock: Arc<Clock>, latency: Duration) -> Self {
        let (limit_per_second, account) = (usize::MAX, Mutex::default());
        Self { store, clock, latency, limit_per_second, server_skew_micros: 0, account }
    }

    /// Counts a request that arrives now, and says whether it is within the limit.
    pub(crate) fn admit(&self) -> bool {
        let now = self.clock.now();
        let Account { last_second, peak_per_second, slices } = &mut *self.account.lock();
        while last_second.front().is_some_and(|first| *first <= now.plus_seconds(-1)) {
            last_second.pop_front();
        }
        let (served, throttled) = slices.entry(now.millis().div_euclid(SLICE_MS)).or_default();
        if last_second.len() >= self.limit_per_second {
            *throttled += 1;
            return false;
        }
        *served += 1;
        last_second.push_back(now);
        *peak_per_second = last_second.len().max(*peak_per_second);
        true
    }

    /// The `Date` of a reply. The header has whole seconds.
    pub(crate) fn date(&self, real: Option<SystemTime>) -> SystemTime {
        let time = plus_micros(self.clock.server_time(real), self.server_skew_micros);
        SystemTime::UNIX_EPOCH + Duration::from_secs(time.since(Instant::default()).as_secs())
    }

    /// The load since this was last called, with times counted from `origin`.
    pub(crate) fn take_load(&self, origin: Instant) -> Load {
        let Account { peak_per_second, slices, .. } = std::mem::take(&mut *self.account.lock());
        let slice = |(number, (requests, throttled)): (i64, _)| Slice {
            at_ms: number * SLICE_MS - origin.millis(),
            requests,
            throttled,
        };
        let slices: Vec<_> = slices.into_iter().map(slice).collect();
        Load {
            requests: slices.iter().map(|slice| slice.requests).sum(),
            throttled: slices.iter().map(|slice| slice.throttled).sum(),
            peak_per_second,
            limit_per_second: self.limit_per_second,
            slices,
        }
    }
}
