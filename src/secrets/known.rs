//! A set of values to find in text. Adding one is cheap, and a search takes one look at each byte
//! of the text however many there are.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use foldhash::fast::FixedState;

use super::escapes::Unescaped;
use crate::prefix::common_length;

/// A shorter piece of a secret says little about it, and occurs everywhere by chance.
pub const MIN_PIECE: usize = 4;
/// Enough for a URL inside JSON inside JSON, shown as a string.
const ESCAPE_LEVELS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Matching {
    Anywhere,
    /// Not inside a longer word or number.
    WholeWord,
}

pub struct Known {
    /// Each spelling of each value.
    forms: BTreeMap<Box<[u8]>, Matching>,
    /// The first [`MIN_PIECE`] bytes of each form, which rule out nearly every position.
    starts: hashbrown::HashSet<u32, FixedState>,
    shortest: usize,
    pub longest: usize,
    /// The bytes of all forms together.
    pub size: usize,
}

impl Known {
    pub const fn new() -> Self {
        let starts = hashbrown::HashSet::with_hasher(FixedState::with_seed(0));
        Self { forms: BTreeMap::new(), starts, shortest: MIN_PIECE, longest: 0, size: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    /// It will be found as it is, and escaped for JSON, a URL or HTML.
    pub fn add(&mut self, value: &str, matching: Matching) {
        let known = self.forms.get(value.as_bytes());
        if value.is_empty() || known.is_some_and(|&known| known <= matching) {
            return;
        }
        self.insert(value.as_bytes(), matching);
        if value.contains(' ') {
            self.insert(value.replace(' ', "+").as_bytes(), matching);
        }
        // A search unescapes the text, and with it whatever looks like an escape in the value.
        let levels =
            std::iter::successors(Unescaped::of(value.as_bytes()), |up| Unescaped::of(&up.bytes));
        for level in levels.take(ESCAPE_LEVELS).filter(|level| level.bytes.len() >= MIN_PIECE) {
            self.insert(&level.bytes, matching);
        }
    }

    /// Adds its lines and its base64 forms too.
    pub fn add_with_encodings(&mut self, value: &str, matching: Matching) {
        self.add(value, matching);
        for line in value.lines().map(str::trim).filter(|line| line.len() >= MIN_PIECE) {
            self.add(line, matching);
        }
        let mut encoded = vec![STANDARD.encode(value), STANDARD_NO_PAD.encode(value)];
        // Inside longer data, such as `user:secret`, it starts at one of three bit positions.
        for shift in 0..3_usize {
            let shifted = STANDARD.encode([&[0; 2][..shift], value.as_bytes()].concat());
            let own = (shift * 8).div_ceil(6)..(shift + value.len()) * 8 / 6;
            encoded.extend(shifted.get(own).map(str::to_owned));
        }
        for form in encoded.iter().filter(|form| form.len() >= MIN_PIECE) {
            self.add(form, Matching::Anywhere);
            self.add(&form.replace('+', "-").replace('/', "_"), Matching::Anywhere);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.forms.iter().for_each(|(form, &matching)| self.insert(form, matching));
    }

    fn insert(&mut self, form: &[u8], matching: Matching) {
        self.starts.insert(packed(&form[..form.len().min(MIN_PIECE)]));
        self.shortest = self.shortest.min(form.len());
        self.longest = self.longest.max(form.len());
        self.size += form.len();
        let known = self.forms.entry(form.into()).or_insert(matching);
        *known = matching.min(*known);
    }

    /// The ranges may overlap, and come in no order.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.is_empty() {
            return Vec::new();
        }
        let found = self.find_within(text.as_bytes(), ESCAPE_LEVELS).into_iter();
        found
            .map(|at| text.floor_char_boundary(at.start)..text.ceil_char_boundary(at.end))
            .collect()
    }

    fn find_within(&self, text: &[u8], escape_levels: usize) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for start in 0..text.len() {
            let could_start = (self.shortest..=MIN_PIECE).any(|length| {
                text.get(start..start + length).is_some_and(|s| self.starts.contains(&packed(s)))
            });
            if could_start {
                let length = self.whole_length(text, start).max(self.cut_length(&text[start..]));
                found.extend(length.map(|length| start..start + length));
            }
        }
        if escape_levels > 0
            && let Some(unescaped) = Unescaped::of(text)
        {
            for range in self.find_within(&unescaped.bytes, escape_levels - 1) {
                let [start, end] = [range.start, range.end].map(|at| unescaped.original_offset(at));
                found.push(start..end);
            }
        }
        found
    }

    /// The length of the longest form that stands at `start`.
    fn whole_length(&self, text: &[u8], start: usize) -> Option<usize> {
        let is_inside_word = |at: usize| {
            let around = at.checked_sub(1).and_then(|before| text.get(before..=at));
            around.is_some_and(|around| around.iter().all(u8::is_ascii_alphanumeric))
        };
        let mut rest = &text[start..];
        loop {
            // Any form that starts `rest` also starts the last form that sorts no later than it.
            let (form, matching) = self.last_up_to(rest)?;
            let shared = common_length(form, rest);
            if shared < form.len() {
                rest = &rest[..shared];
            } else if matching == Matching::WholeWord
                && (is_inside_word(start) || is_inside_word(start + shared))
            {
                rest = &rest[..shared - 1];
            } else {
                return Some(shared);
            }
        }
    }

    /// The length of a form's start before an ellipsis. Lab masks before it cuts, but a remote
    /// runtime or a browser cuts without knowing what is secret.
    fn cut_length(&self, text: &[u8]) -> Option<usize> {
        let next = self.forms.range::<[u8], _>((Excluded(text), Unbounded)).next();
        let neighbours = [self.last_up_to(text).map(|last| last.0), next.map(|next| &**next.0)];
        let shared =
            neighbours.into_iter().flatten().map(|form| common_length(form, text)).max()?;
        (shared >= MIN_PIECE && text[shared..].starts_with("…".as_bytes())).then_some(shared)
    }

    fn last_up_to(&self, text: &[u8]) -> Option<(&[u8], Matching)> {
        let last = self.forms.range::<[u8], _>((Unbounded, Included(text))).next_back();
        last.map(|(form, &matching)| (&**form, matching))
    }
}

fn packed(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |packed, &byte| packed << 8 | u32::from(byte))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;
    use crate::secrets::{MASK, cover};

    fn masked(known: &Known, text: &str) -> String {
        cover(text, 0..text.len(), known.find(text)).into_owned()
    }

    #[test]
    fn no_spelling_of_a_secret_survives() {
        let alphabet: Vec<_> = "abcnXYZ019 %\\\"/+&\né😀".chars().collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..1000 {
            let tail: String = (0..12).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let secret = format!("qq{tail}");
            let mut known = Known::new();
            known.add_with_encodings(&secret, Matching::Anywhere);
            let json = |text: &str| {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            };
            let url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let ascii_json: String = secret.encode_utf16().map(|u| format!("\\u{u:04x}")).collect();
            for form in [
                &secret,
                &json(&secret),
                &json(&json(&secret)),
                &ascii_json,
                &url,
                &url.replace("%20", "+"),
                &url.replace('%', "%25"),
                &secret.replace('&', "&amp;").replace('"', "&#34;"),
                &STANDARD.encode(&secret),
            ] {
                assert_eq!(masked(&known, &format!("<{form}>")), "<***>", "{form}");
            }
            for user in ["u:", "us:", "use:"] {
                let rest = masked(&known, &STANDARD.encode(format!("{user}{secret}!")));
                assert!(rest.contains(MASK) && rest.len() <= 14, "{rest}");
            }
        }
    }

    #[test]
    fn values_that_start_alike_are_found_as_by_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(11);
        let mut word = |lengths: Range<usize>| -> String {
            (0..random.usize(lengths)).map(|_| random.char('a'..='c')).collect()
        };
        for _ in 0..200 {
            let values: Vec<_> = (0..20).map(|_| word(3..8)).collect();
            let (text, mut known) = (word(0..60), Known::new());
            values.iter().for_each(|value| known.add(value, Matching::Anywhere));
            let longest_at = |start: usize| {
                let here = values.iter().filter(|value| text[start..].starts_with(*value));
                Some(start..start + here.map(String::len).max()?)
            };
            assert_eq!(known.find(&text), Vec::from_iter((0..text.len()).filter_map(longest_at)));
        }
    }
}
