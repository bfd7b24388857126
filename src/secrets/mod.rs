//! What no output may show: the secrets that the user declared, and the credentials that a test
//! met on its way.

pub mod credentials;
mod known;

use std::cell::RefCell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use known::Secrets;

/// What is shown in place of a secret.
pub const MASK: &str = "***";
const MAX_SEEN: usize = 32;

/// These hold for the rest of the process.
static DECLARED: RwLock<Secrets> = RwLock::new(Secrets::new());

thread_local! {
    /// The latest credentials that the attempt on this thread sent or received.
    static SEEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn declared() -> RwLockReadGuard<'static, Secrets> {
    DECLARED.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn declare(secret: &str) {
    DECLARED.write().unwrap_or_else(PoisonError::into_inner).add(secret);
}

/// Declares the value of a header or cookie, and its parts.
pub fn declare_header_value(value: &str) {
    DECLARED.write().unwrap_or_else(PoisonError::into_inner).add_header_value(value);
}

/// Notes a header that was sent or received, if it holds credentials. `name` is in lower case.
pub fn observe_header(name: &str, value: &[u8]) {
    let value = match name {
        "authorization" | "proxy-authorization" | "cookie" => value,
        "set-cookie" => value.split(|&byte| byte == b';').next().unwrap_or(value),
        _ => return,
    };
    let value = String::from_utf8_lossy(value);
    SEEN.with_borrow_mut(|seen| {
        seen.retain(|known| *known != value);
        if seen.len() == MAX_SEEN {
            seen.remove(0);
        }
        seen.push(value.into_owned());
    });
}

/// Called when an attempt is over and all that it reports has been masked.
pub fn forget_seen() {
    SEEN.with_borrow_mut(Vec::clear);
}

/// Masks the declared secrets, and what this thread's attempt has seen.
pub fn mask(text: &mut String) {
    mask_declared(text);
    SEEN.with_borrow(|seen| Secrets::seen_in(seen).mask(text));
}

/// For the names of tests and files, a word of which may well be in a cookie.
pub fn mask_declared(text: &mut String) {
    declared().mask(text);
}

pub fn is_any_declared() -> bool {
    !declared().is_empty()
}

pub fn declared_occur_in(text: &str) -> bool {
    declared().occur_in(text)
}

/// Masks the declared secrets inside a value that stays valid JSON.
pub fn mask_data(data: &mut serde_json::Value) {
    declared().mask_data(data);
}
