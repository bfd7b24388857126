//! Whether a value is a credential, given its name. What explains a failure is left alone: an empty
//! value, `required`, a server's complaint about a password.

use std::ops::Range;

use super::names::{self, Meaning};

const SCHEMES: &[&str] = &["apikey", "basic", "bearer", "digest", "jwt", "negotiate", "token"];
/// What stands under a credential's name when there is no credential.
const STATUS_WORDS: &[&str] = &[
    "deleted",
    "expired",
    "false",
    "include",
    "invalid",
    "missing",
    "no",
    "none",
    "null",
    "omit",
    "required",
    "same-origin",
    "true",
    "undefined",
    "yes",
];
/// A longer run of letters or digits is no word or everyday number.
const MAX_WORD: usize = 15;
/// A shorter value from a reply is masked only beside its name.
pub const MIN_DISTINCTIVE: usize = 6;

/// Who put the name on the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A parameter or a URL, where a name is chosen to say what its value is for.
    Given,
    /// A reply or any other data, where the same name may stand over a label or a message.
    Data,
}

/// The parts of `value` that are credentials. A scheme and the names of cookies are not.
pub fn credentials_in(meaning: Meaning, value: &str, origin: Origin) -> Vec<Range<usize>> {
    let is_opaque = |shortest: usize| {
        value.len() >= shortest && !is_plain(value) && !value.contains(char::is_whitespace)
    };
    let token = without_scheme(value);
    let is_credential = match (meaning, origin) {
        (Meaning::Ordinary, _) => false,
        (Meaning::Cookie, _) if value.contains('=') => return in_cookies(value, usize::MAX),
        (Meaning::SetCookie, _) if value.contains('=') => return in_set_cookies(value),
        (_, Origin::Data) if value.starts_with("http://") || value.starts_with("https://") => false,
        (Meaning::Credential, Origin::Given) => !is_placeholder(token),
        (Meaning::Credential, Origin::Data) => !is_placeholder(token) && !is_sentence(token),
        (Meaning::Code, _) | (Meaning::Vague, Origin::Data) => is_random(value),
        (_, Origin::Given) => is_opaque(6),
        (_, Origin::Data) => is_opaque(12),
    };
    Vec::from_iter(is_credential.then(|| value.len() - token.len()..value.len()))
}

/// Several of these headers are joined by line breaks.
fn in_set_cookies(headers: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for header in headers.split('\n') {
        found.extend(moved(in_cookies(header, 1), start));
        start += header.len() + 1;
    }
    found
}

/// Turns ranges in a piece of a text into ranges in the whole, where the piece starts at `by`.
pub fn moved(ranges: Vec<Range<usize>>, by: usize) -> impl Iterator<Item = Range<usize>> {
    ranges.into_iter().map(move |range| range.start + by..range.end + by)
}

fn in_cookies(header: &str, count: usize) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for pair in header.split(';').take(count) {
        if let Some((name, value)) = pair.split_once('=')
            && is_credential_cookie(name, value)
        {
            found.push(start + name.len() + 1..start + pair.len());
        }
        start += pair.len() + 1;
    }
    found
}

/// A session cookie may have any name. One like `theme=dark` holds a setting.
pub fn is_credential_cookie(name: &str, value: &str) -> bool {
    let is_named = matches!(names::meaning(name), Meaning::Credential | Meaning::Likely);
    !is_placeholder(value) && (is_named || value.len() >= 8 && !is_word(value))
}

/// Whether a credential can be masked where its name is absent, without hiding ordinary text.
pub fn is_distinctive(value: &str, origin: Origin) -> bool {
    let shortest = match (origin, is_plain(value)) {
        (Origin::Given, false) => 4,
        (Origin::Given, true) | (Origin::Data, false) => MIN_DISTINCTIVE,
        (Origin::Data, true) => 8,
    };
    // A password that is `password` would take the names of fields with it.
    let is_a_name = || is_word(value) && names::meaning(value) != Meaning::Ordinary;
    value.len() >= shortest && !(value.len() <= "password".len() && is_a_name())
}

pub fn is_scheme(word: &str) -> bool {
    SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(word))
}

/// The token of `Bearer token`.
pub fn without_scheme(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, token)) if is_scheme(scheme) && !is_sentence(value) => token,
        _ => value,
    }
}

pub fn is_placeholder(value: &str) -> bool {
    value.chars().all(|c| "*•… ".contains(c))
        || value.len() < 4 && !value.contains(char::is_alphabetic)
        || is_scheme(value)
        || STATUS_WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// Such as `must be at least 8 characters`.
fn is_sentence(value: &str) -> bool {
    let is_prose = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word.len() <= 3 || word.split(['-', '\'', '’']).all(is_word)
    };
    match value.split_once(' ') {
        Some((scheme, token)) if is_scheme(scheme) && !token.contains(' ') => false,
        Some(_) => value.split(' ').all(is_prose),
        None => false,
    }
}

/// A number, or words with at most a sign between them.
pub fn is_plain(value: &str) -> bool {
    is_number(value) || value.split([' ', '-', '_', '.', '/']).all(is_word)
}

fn is_number(value: &str) -> bool {
    value.len() <= MAX_WORD && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Letters alone, with few capitals or only capitals.
fn is_word(text: &str) -> bool {
    if text.chars().nth(MAX_WORD).is_some() || !text.chars().all(char::is_alphabetic) {
        return false;
    }
    let inner_capitals = text.chars().skip(1).filter(|c| c.is_uppercase()).count();
    inner_capitals * 5 <= text.len() || !text.contains(char::is_lowercase)
}

/// As a generator makes it. A UUID, a path and `ERR_CODE_404` are not.
fn is_random(value: &str) -> bool {
    let has = |text: &str, test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    let is_long_mix = |run: &str| {
        run.len() > MAX_WORD && has(run, u8::is_ascii_digit) && has(run, u8::is_ascii_alphabetic)
    };
    value.len() > MAX_WORD
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+=".contains(&byte))
        && value.split(['-', '_', '+', '=']).any(is_long_mix)
}
