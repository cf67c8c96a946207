//! How long work tells its caller how far it has got.

/// Hears about the progress of one call. `()` ignores it.
pub trait Progress: Sync {
    /// This much more work has been found.
    fn expect(&self, _units: u64) {}
    /// This much more work is done.
    fn advance(&self, _units: u64) {}
}

impl Progress for () {}
