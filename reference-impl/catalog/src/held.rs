//! The one piece of state that the threads using a handle share.

use std::sync::PoisonError;

use crate::sync::Mutex;

/// A value that only moves forward, in the order of its key.
pub(crate) struct Held<K, V>(Mutex<Option<(K, V)>>);

impl<K: Ord, V: Clone> Held<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn get(&self) -> Option<V> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.as_ref().map(|(_, value)| value.clone())
    }

    /// Takes `value` unless a later one is held, and returns whichever is held then. The
    /// comparison and the store are under one lock, or a slow thread could put back an old value.
    pub(crate) fn advance(&self, key: K, value: V) -> V {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*held {
            Some((later, kept)) if *later > key => kept.clone(),
            _ => held.insert((key, value)).1.clone(),
        }
    }
}
