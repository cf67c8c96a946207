//! One process's view of the time.

use serde::{Deserialize, Serialize};

use crate::Handle;

/// How a process's clock differs from the storage server's. The default is a perfect UTC clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClockFault {
    /// How far ahead it runs; negative for behind.
    pub skew_seconds: i32,
    /// It never moves from its first reading.
    pub frozen: bool,
    /// How far the machine's local zone is east of UTC.
    pub zone_minutes: i16,
}

/// A process's clock.
#[derive(Clone)]
pub struct Clock {
    world: Handle,
    fault: ClockFault,
    started_micros: i64,
}

impl Clock {
    /// A clock in `world` that suffers from `fault`.
    pub fn new(world: &Handle, fault: ClockFault) -> Self {
        Self { world: world.clone(), fault, started_micros: world.now_micros() }
    }

    /// What the process believes UTC to be, in microseconds since 1970.
    pub fn now_micros(&self) -> i64 {
        let base = if self.fault.frozen { self.started_micros } else { self.world.now_micros() };
        base + i64::from(self.fault.skew_seconds) * 1_000_000
    }

    /// What a wall clock in the process's zone shows.
    pub fn local_micros(&self) -> i64 {
        self.now_micros() + i64::from(self.fault.zone_minutes) * 60_000_000
    }

    /// The world that the clock belongs to.
    pub fn world(&self) -> &Handle {
        &self.world
    }
}
