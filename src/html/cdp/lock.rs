//! Locking what the reading thread shares with the tests' threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A test that panics fails alone, so a poisoned lock is taken all the same.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
