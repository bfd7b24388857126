//! What an attempt did on its way, kept to explain its result.
//!
//! Each thread has its own journal. Functions write to it; the runner takes it after an attempt.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

/// Older entries are dropped, so that a script that prints in a loop holds bounded memory.
const MAX_ENTRIES: usize = 1000;
const MAX_CREDENTIALS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    pub assertions_passed: u64,
    pub assertions_failed: u64,
    /// The latest entries, oldest first.
    pub entries: VecDeque<Entry>,
    pub dropped_entries: u64,
    /// The latest values of headers that no report may show.
    pub credentials: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// The output of `PRINT`.
    Print(String),
    /// One HTTP exchange. It has no status if no reply came.
    Request { method: String, url: String, status: Option<u16>, duration: Duration },
    /// Something that is no error but may explain one, such as a click that matched nothing.
    Note(String),
    /// A file saved for a failed attempt.
    Artifact(PathBuf),
}

thread_local! {
    static CURRENT: RefCell<Journal> = RefCell::default();
}

pub fn record(entry: Entry) {
    CURRENT.with_borrow_mut(|journal| {
        if journal.entries.len() == MAX_ENTRIES {
            journal.entries.pop_front();
            journal.dropped_entries += 1;
        }
        journal.entries.push_back(entry);
    });
}

/// Notes a header that was sent or received, if it holds credentials. `name` is in lower case.
pub fn observe_header(name: &str, value: &[u8]) {
    let value = match name {
        "authorization" | "proxy-authorization" | "cookie" => value,
        "set-cookie" => value.split(|&byte| byte == b';').next().unwrap_or(value),
        _ => return,
    };
    let value = String::from_utf8_lossy(value);
    CURRENT.with_borrow_mut(|journal| {
        journal.credentials.retain(|known| *known != value);
        if journal.credentials.len() == MAX_CREDENTIALS {
            journal.credentials.remove(0);
        }
        journal.credentials.push(value.into_owned());
    });
}

pub fn count_assertion(passed: bool) {
    CURRENT.with_borrow_mut(|journal| {
        journal.assertions_passed += u64::from(passed);
        journal.assertions_failed += u64::from(!passed);
    });
}

/// Everything recorded on this thread since the last call.
pub fn take() -> Journal {
    CURRENT.take()
}
