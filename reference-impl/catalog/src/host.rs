//! Everything that a catalog takes from the machine it runs on, apart from storage.

use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use stocktake_spec::Instant;

/// Time, randomness and identity. A simulator supplies its own and so runs the shipped code.
pub trait Host: Send + Sync {
    /// This machine's clock.
    fn now(&self) -> Instant;
    /// Waits, without holding up other work.
    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()>;
    /// Bits for ids and jitter.
    fn random(&self) -> u128;
    /// Who is acting, for `event.actor`.
    fn actor(&self) -> String;
}

/// The real machine.
#[derive(Debug, Clone, Default)]
pub struct SystemHost {
    /// The identity in the storage credential. Without one, the operating system's user acts.
    pub principal: Option<String>,
}

#[expect(clippy::disallowed_methods, reason = "this is the replacement that the lint names")]
impl Host for SystemHost {
    fn now(&self) -> Instant {
        SystemTime::now().into()
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        Box::pin(futures_timer::Delay::new(length))
    }

    fn random(&self) -> u128 {
        rand::random()
    }

    fn actor(&self) -> String {
        let user = || whoami::username().unwrap_or_else(|_| "an unnamed user".into());
        self.principal.clone().unwrap_or_else(user)
    }
}
