//! Runs a release morning on the reference catalog: uploads, the fold, the release job, and the
//! pods that poll for its result.
//!
//! ```
//! use stocktake_rehearse::Plan;
//!
//! let plan = Plan { products: 20, release: 5, ..Plan::at("2027-01-04T08:30:00-05:00".parse()?) };
//! let report = plan.simulate()?;
//! assert_eq!((report.released, report.versions, report.early.len()), (5, 1, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clock;
mod job;
mod link;
mod morning;
mod network;
mod plan;
mod pod;
mod report;
pub mod stock;

pub use clock::Clock;
pub use link::{Link, Traffic};
pub use network::{Load, Network, SLICE_MS, Slice};
pub use plan::Plan;
pub use report::{HeldBack, JobRun, Pod, Report};
