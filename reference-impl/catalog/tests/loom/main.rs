//! Every interleaving of threads that share one handle, on the shipped `held.rs`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../../src/held.rs"]
mod held;

mod sync {
    pub(crate) use loom::sync::Mutex;
}

use std::sync::atomic::{AtomicUsize, Ordering};

use loom::sync::Arc;

/// An epoch and a seq.
type Key = (u64, u64);

trait Handle: Send + Sync + 'static {
    fn new() -> Self;
    fn get(&self) -> Option<Key>;
    fn advance(&self, key: Key) -> Key;
}

impl Handle for held::Held<Key, Key> {
    fn new() -> Self {
        Self::new()
    }

    fn get(&self) -> Option<Key> {
        self.get()
    }

    fn advance(&self, key: Key) -> Key {
        self.advance(key, key)
    }
}

/// Compares under one lock and stores under another. One thread alone cannot tell.
struct CheckThenStore(sync::Mutex<Option<Key>>);

impl Handle for CheckThenStore {
    fn new() -> Self {
        Self(sync::Mutex::new(None))
    }

    fn get(&self) -> Option<Key> {
        *self.0.lock().unwrap()
    }

    fn advance(&self, key: Key) -> Key {
        let later = self.get().filter(|held| *held > key);
        later.unwrap_or_else(|| *self.0.lock().unwrap().insert(key))
    }
}

/// Runs a thread for each list of versions, which it has read from storage and now offers to the
/// handle. Returns how many interleavings there are, and in how many the handle moved back.
fn explore<H: Handle>(threads: &'static [&'static [Key]]) -> (usize, usize) {
    let counts = std::sync::Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let tally = counts.clone();
    loom::model(move || {
        let handle = Arc::new(H::new());
        let spawn = |offers: &&'static [Key]| {
            let (handle, offers) = (handle.clone(), *offers);
            loom::thread::spawn(move || {
                let mut seen = Vec::new();
                let mut has_own = true;
                for offer in offers {
                    let held = handle.advance(*offer);
                    has_own &= held >= *offer;
                    seen.extend([Some(held), handle.get()]);
                }
                has_own && seen.is_sorted()
            })
        };
        let running: Vec<_> = threads.iter().map(spawn).collect();
        let ended: Vec<_> = running.into_iter().map(|thread| thread.join().unwrap()).collect();
        let newest = threads.iter().flat_map(|offers| offers.iter().copied()).max();
        let went_back = ended.contains(&false) || handle.get() != newest;
        tally[0].fetch_add(1, Ordering::Relaxed);
        tally[1].fetch_add(went_back.into(), Ordering::Relaxed);
    });
    (counts[0].load(Ordering::Relaxed), counts[1].load(Ordering::Relaxed))
}

/// The third thread sees a restore, whose seq is lower.
const THREE_THREADS: &[&[Key]] = &[&[(0, 4)], &[(0, 5)], &[(1, 2)]];
const TWO_THREADS: &[&[Key]] = &[&[(0, 4), (0, 6)], &[(0, 5), (0, 3)]];

#[test]
fn a_shared_handle_never_moves_back() {
    for threads in [TWO_THREADS, THREE_THREADS] {
        let (interleavings, went_back) = explore::<held::Held<Key, Key>>(threads);
        assert!(interleavings > 1);
        assert_eq!(went_back, 0, "of {interleavings} interleavings");
    }
}

#[test]
fn a_handle_that_checks_and_then_stores_is_caught() {
    assert!(explore::<CheckThenStore>(TWO_THREADS).1 > 0);
    assert_eq!(explore::<CheckThenStore>(&[&[(0, 5), (0, 4), (1, 2)]]).1, 0, "only by a race");
}
