//! Numbers that a template's own types cannot hold, such as an integer beyond 64 bits.
//!
//! In a template such a number is a string of its digits, so it prints and compares exactly. That
//! string is remembered by its address, so that `toJson` writes it as a number again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use gotmpl::Value;
use serde_json::Number;

use crate::lock::lock;

/// No shorter text spells such a number: this is the length of `1e+309`.
const SHORTEST: usize = 6;

struct Remembered {
    /// A `Weak` keeps the allocation, so no other string can take the address of an entry.
    strings: BTreeMap<usize, Weak<str>>,
    /// The number of entries at which those of dropped strings are next removed.
    next_sweep: usize,
}

static REMEMBERED: Mutex<Remembered> =
    Mutex::new(Remembered { strings: BTreeMap::new(), next_sweep: 0 });

pub fn to_value(number: &Number) -> Value {
    let digits: Arc<str> = number.as_str().into();
    let mut remembered = lock(&REMEMBERED);
    if remembered.strings.len() >= remembered.next_sweep {
        remembered.strings.retain(|_, string| string.strong_count() > 0);
        remembered.next_sweep = 2 * remembered.strings.len();
    }
    remembered.strings.insert(digits.as_ptr().addr(), Arc::downgrade(&digits));
    Value::String(digits)
}

/// The number, if [`to_value`] made this very string.
pub fn find(text: &Arc<str>) -> Option<Number> {
    let is_numeric = |byte: u8| byte.is_ascii_digit() || b"+-.e".contains(&byte);
    if text.len() < SHORTEST || !text.bytes().all(is_numeric) {
        return None;
    }
    let remembered = lock(&REMEMBERED);
    if remembered.strings.contains_key(&text.as_ptr().addr()) { text.parse().ok() } else { None }
}
