//! The true time of a rehearsal, and each machine's view of it.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, SystemTime};

use futures::channel::oneshot;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use refcat_catalog::Host;
use stocktake_spec::{Instant, Sha256};

/// A simulated clock, or the machine's clock set forward or back by whole seconds.
pub struct Clock {
    time: Mutex<Time>,
    draws: AtomicU64,
}

enum Time {
    /// Stands still while any code can run, then jumps to the first sleeper's deadline.
    Simulated {
        now: Instant,
        sleepers: BTreeMap<Instant, Vec<oneshot::Sender<()>>>,
    },
    Real {
        shift_seconds: i64,
    },
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Release);
    }
}

pub(crate) fn plus_micros(time: Instant, micros: i64) -> Instant {
    Instant::from_micros(time.micros().saturating_add(micros))
}

pub(crate) fn micros(length: Duration) -> i64 {
    length.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Clock {
    /// A clock on which computing takes no time. Its sleeps end only under [`Self::run`].
    pub fn simulated(now: Instant) -> Arc<Self> {
        Self::new(Time::Simulated { now, sleepers: BTreeMap::new() })
    }

    /// A clock that runs at the machine's speed, from within a second of `start`.
    pub fn real(start: Instant) -> Arc<Self> {
        let behind = start.micros() - Instant::from(SystemTime::now()).micros();
        Self::new(Time::Real { shift_seconds: behind.div_euclid(1_000_000) })
    }

    fn new(time: Time) -> Arc<Self> {
        Arc::new(Self { time: Mutex::new(time), draws: AtomicU64::new(0) })
    }

    /// The true time.
    pub fn now(&self) -> Instant {
        self.server_time(None)
    }

    pub(crate) fn is_simulated(&self) -> bool {
        matches!(*self.time.lock(), Time::Simulated { .. })
    }

    /// A real server's `Date`, shifted as this clock is, so that its error is kept.
    pub(crate) fn server_time(&self, date: Option<SystemTime>) -> Instant {
        match *self.time.lock() {
            Time::Simulated { now, .. } => now,
            Time::Real { shift_seconds } => {
                Instant::from(date.unwrap_or_else(SystemTime::now)).plus_seconds(shift_seconds)
            }
        }
    }

    /// Passes over the idle time before `time`. Nothing may be asleep.
    pub(crate) fn skip_to(&self, time: Instant) {
        let idle = time.since(self.now());
        match &mut *self.time.lock() {
            Time::Simulated { now, .. } => *now = time.max(*now),
            Time::Real { shift_seconds } => *shift_seconds += micros(idle) / 1_000_000,
        }
    }

    pub(crate) async fn sleep(&self, length: Duration) {
        let alarm = match &mut *self.time.lock() {
            Time::Simulated { now, sleepers } => {
                let (ring, alarm) = oneshot::channel();
                sleepers.entry(plus_micros(*now, micros(length))).or_default().push(ring);
                Some(alarm)
            }
            Time::Real { .. } => None,
        };
        match alarm {
            Some(alarm) => alarm.await.unwrap_or_default(),
            None if length.is_zero() => {}
            None => futures_timer::Delay::new(length).await,
        }
    }

    pub(crate) async fn sleep_until(&self, time: Instant) {
        while self.now() < time {
            self.sleep(time.since(self.now())).await;
        }
    }

    /// Runs `work`, which must wait for nothing but this simulated clock.
    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let woken = Arc::new(Woken(AtomicBool::new(false)));
        let (waker, mut work) = (Waker::from(woken.clone()), pin!(work));
        loop {
            if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return result;
            }
            if !woken.0.swap(false, Ordering::Acquire) {
                self.wake_first_sleepers();
            }
        }
    }

    fn wake_first_sleepers(&self) {
        if let Time::Simulated { now, sleepers } = &mut *self.time.lock()
            && let Some((deadline, rings)) = sleepers.pop_first()
        {
            *now = deadline;
            for ring in rings {
                let _ = ring.send(());
            }
        }
    }

    /// A machine whose clock is `skew_micros` ahead of this one. Its ids are the same in each run.
    pub fn host(self: &Arc<Self>, skew_micros: i64) -> Arc<dyn Host> {
        Arc::new(Machine { clock: self.clone(), skew_micros })
    }
}

struct Machine {
    clock: Arc<Clock>,
    skew_micros: i64,
}

impl Host for Machine {
    fn now(&self) -> Instant {
        plus_micros(self.clock.now(), self.skew_micros)
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        Box::pin(self.clock.sleep(length))
    }

    fn random(&self) -> u128 {
        let draw = self.clock.draws.fetch_add(1, Ordering::Relaxed);
        let Sha256(hash) = Sha256::of(&draw.to_be_bytes());
        u128::from_be_bytes(std::array::from_fn(|at| hash[at]))
    }

    fn actor(&self) -> String {
        "rehearsal".into()
    }
}
