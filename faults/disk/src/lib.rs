//! The states in which a kill or a power cut could leave a folder. It knows nothing of catalogs.
//!
//! A [`Recorder`] runs a command under `strace`, and plays its system calls into a [`Disk`]. The
//! disk can then give the [`Tree`] of files as it stood before any of those calls, less a [`Loss`].
//!
//! # Fault model
//!
//! A kill loses nothing. A power cut may lose any change that no sync has covered, in any
//! combination, and may keep only the first half of a write.
//!
//! | Change | Is safe after |
//! |---|---|
//! | A write or a truncation | `fsync` or `fdatasync` of the file, or at once under `O_SYNC` or `O_DSYNC` |
//! | A name made or removed | `fsync` of its folder. Syncing the file does not do it. |
//! | A rename, which is never torn | `fsync` of either folder |
//! | Any | `sync` or `syncfs` |
//!
//! This is what POSIX promises. Most file systems keep more, but no two keep the same.

mod disk;
mod line;
mod recorder;
mod tree;

pub use disk::{Disk, Loss};
pub use recorder::{Recorder, strace_works};
pub use tree::Tree;
