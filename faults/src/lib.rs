//! A deterministic world for code that talks to object storage. It knows nothing of catalogs.
//!
//! Each actor is a future that blocks at every storage request. A [`Sim`] lets one request
//! proceed at a time, and a [`Plan`] chooses which, and which [`Fault`] strikes it. The same plan
//! always gives the same run, and a run's [`Step`]s can be edited and followed again.
//!
//! # Fault model
//!
//! The store is linearizable, and a put is atomic unless it is marked [`InPlace`]. What goes wrong
//! is everything around that: a process dies before, during or after a request; a request fails,
//! loses its reply, lands late or is sent twice; an actor stalls; listings come shuffled and in
//! pages ([`Quirks`]); clocks are skewed, frozen or in another zone ([`ClockFault`]); and a
//! workload can damage or delete any object with [`Handle::tamper`].

mod bucket;
mod clock;
mod exhaustive;
mod fault;
mod guided;
mod plan;
mod random;
mod real;
mod request;
mod sim;
mod step;
mod store;
mod world;

pub use bucket::{Bucket, Object};
pub use clock::{Clock, ClockFault};
pub use exhaustive::{CrashPoint, Exhaustive};
pub use fault::{Fault, InPlace, Quirks};
pub use guided::Guided;
pub use plan::{Choice, Plan, Waiting};
pub use random::{Planned, Random, Trouble};
pub use real::RealStore;
pub use request::Status;
pub use sim::{Handle, Sim};
pub use step::{Answer, BucketId, Effect, Event, ProcessId, Step, TaskId, Verb, normalised};
pub use store::SimStore;
