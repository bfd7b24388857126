//! Locking what threads share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A test that panics fails alone, so a poisoned lock is taken all the same.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
