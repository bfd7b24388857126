//! Finding secrets in text, however they were escaped, encoded or cut short on the way.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value as Data;

use super::MASK;
use super::credentials;

/// A shorter piece of a secret says little about it, and occurs everywhere by chance.
const MIN_PIECE: usize = 4;
/// Cookies also hold plain words, such as `dark`.
const MIN_SEEN_VALUE: usize = 8;
/// The most that is left of one character's escape after a cut.
const MAX_ESCAPE: usize = 11;
const ESCAPE_STARTS: &[u8] = b"%\\+&";
pub const ELLIPSIS: &str = "…";

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each secret, its lines, and their base64 forms.
    forms: Vec<String>,
}

impl Secrets {
    pub const fn new() -> Self {
        Self { forms: Vec::new() }
    }

    pub fn add(&mut self, secret: &str) {
        if secret.is_empty() {
            return;
        }
        let mut pieces: Vec<_> = secret.lines().map(|line| line.trim().to_owned()).collect();
        let mut encoded = vec![STANDARD.encode(secret), STANDARD_NO_PAD.encode(secret)];
        // Inside longer data, such as `user:secret`, it starts at one of three bit positions.
        for shift in 0..3_usize {
            let shifted = STANDARD.encode([&[0; 2][..shift], secret.as_bytes()].concat());
            let own = (shift * 8).div_ceil(6)..(shift + secret.len()) * 8 / 6;
            encoded.extend(shifted.get(own).map(str::to_owned));
        }
        pieces.extend(encoded.iter().map(|form| form.replace('+', "-").replace('/', "_")));
        pieces.extend(encoded);
        self.forms.extend(pieces.into_iter().filter(|piece| piece.len() >= MIN_PIECE));
        self.forms.push(secret.to_owned());
        self.forms.sort_unstable();
        self.forms.dedup();
    }

    /// The secrets in the header values that a test sent and received.
    pub fn seen_in(values: &[String]) -> Self {
        let mut secrets = Self::default();
        values.iter().for_each(|value| secrets.add_parts(value, MIN_SEEN_VALUE));
        secrets
    }

    /// Adds the value of a header or cookie, and its parts: the token after `Bearer`, each cookie.
    pub fn add_header_value(&mut self, value: &str) {
        self.add_parts(value, MIN_PIECE);
    }

    fn add_parts(&mut self, value: &str, shortest: usize) {
        let token = value.split_once(' ').map(|(_, token)| token);
        let cookies = value.split(';').filter_map(|pair| Some(pair.split_once('=')?.1));
        for part in cookies.chain(token).chain([value]).map(str::trim) {
            if part.len() >= shortest {
                self.add(part);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn occur_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// Masks the secrets, credentials in URLs, and `Authorization` and `Cookie` values.
    pub fn mask(&self, text: &mut String) {
        let mut found = self.find(text);
        if text.contains([':', '=', ' ', '@']) {
            found.extend(credentials::find(text));
        }
        cover(text, found);
    }

    /// Masks the secrets alone, inside a value that stays valid JSON.
    pub fn mask_data(&self, data: &mut Data) {
        let mask = |text: &mut String| cover(text, self.find(text));
        match data {
            Data::String(text) => mask(text),
            Data::Array(items) => items.iter_mut().for_each(|item| self.mask_data(item)),
            Data::Object(fields) => {
                for (mut key, mut value) in std::mem::take(fields) {
                    mask(&mut key);
                    self.mask_data(&mut value);
                    fields.insert(key, value);
                }
            }
            _ if self.occur_in(&data.to_string()) => *data = MASK.into(),
            _ => {}
        }
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for form in &self.forms {
            let bytes = text.as_bytes();
            let length_at = |start: usize, form: &str| {
                let could_start =
                    |byte: &u8| *byte == form.as_bytes()[0] || ESCAPE_STARTS.contains(byte);
                bytes.get(start).filter(|byte| could_start(byte))?;
                spelling_length(&bytes[start..], form)
            };
            found.extend((0..bytes.len()).filter_map(|at| Some(at..at + length_at(at, form)?)));
            for cut in text.match_indices(ELLIPSIS).map(|(at, _)| at + ELLIPSIS.len()) {
                // The cut may have left the end of an escape.
                let in_escape = |byte: &&u8| byte.is_ascii_hexdigit() || b"%\\u".contains(byte);
                let remnant = bytes[cut..].iter().take(MAX_ESCAPE).take_while(in_escape).count();
                for at in cut..=cut + remnant {
                    let lengths =
                        tails_like(form, &bytes[at..]).filter_map(|tail| length_at(at, tail));
                    found.extend(lengths.map(|length| cut..at + length));
                }
            }
        }
        found
    }
}

/// The ends of `form` that `text` could start with. Pages hold many ellipses, and keys are long.
fn tails_like<'a>(form: &'a str, text: &'a [u8]) -> impl Iterator<Item = &'a str> {
    let length =
        text.iter().take(MIN_PIECE).take_while(|byte| !ESCAPE_STARTS.contains(byte)).count();
    let first = memchr::memmem::find(form.as_bytes(), &text[..length]).unwrap_or(form.len());
    let tails = (first..form.len()).filter_map(|start| form.get(start..));
    tails
        .filter(move |tail| tail.len() >= MIN_PIECE && tail.as_bytes().starts_with(&text[..length]))
}

fn cover(text: &mut String, mut ranges: Vec<Range<usize>>) {
    if ranges.is_empty() {
        return;
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for range in ranges {
        if range.start > done || done == 0 {
            masked += &text[done..range.start];
            masked += MASK;
        }
        done = done.max(range.end);
    }
    *text = masked + &text[done..];
}

/// How many bytes at the start of `text` spell `secret`, or its start up to an ellipsis.
fn spelling_length(text: &[u8], secret: &str) -> Option<usize> {
    // `%25` may be one character or three, so every reading is followed.
    let (mut ends, mut next, mut cut) = (vec![0], Vec::new(), None);
    for (matched, character) in secret.char_indices() {
        for end in ends.drain(..) {
            if matched >= MIN_PIECE {
                cut = cut.max(cut_length(&text[end..]).map(|length| end + length));
            }
            spellings(&text[end..], character, |length| next.push(end + length));
        }
        if next.is_empty() {
            return cut;
        }
        next.sort_unstable();
        next.dedup();
        std::mem::swap(&mut ends, &mut next);
    }
    ends.pop().max(cut)
}

/// The length of what precedes an ellipsis, if that is nothing or half an escape.
fn cut_length(text: &[u8]) -> Option<usize> {
    let is_escape = matches!(text.first(), Some(b'%' | b'\\'));
    let longest = if is_escape { text.len().min(MAX_ESCAPE) } else { 0 };
    (0..=longest).find(|&length| text[length..].starts_with(ELLIPSIS.as_bytes()))
}

/// Reports the length of each way in which `text` starts with `character`: plain, or escaped for
/// a URL, for HTML, or for JSON any number of times.
fn spellings(text: &[u8], character: char, mut report: impl FnMut(usize)) {
    let mut offer = |skip: usize, spelling: &str, ignore_case: bool| {
        let Some(start) = text.get(skip..skip + spelling.len()) else { return };
        if start == spelling.as_bytes()
            || ignore_case && start.eq_ignore_ascii_case(spelling.as_bytes())
        {
            report(skip + spelling.len());
        }
    };
    let mut buffer = [0; 4];
    let plain = &*character.encode_utf8(&mut buffer);
    offer(0, plain, false);
    match (text.first(), character) {
        (Some(b'+'), ' ') => offer(0, "+", false),
        (Some(b'&'), '&') => offer(0, "&amp;", false),
        (Some(b'&'), '<') => offer(0, "&lt;", false),
        (Some(b'&'), '>') => offer(0, "&gt;", false),
        (Some(b'&'), '"') => ["&quot;", "&#34;"].iter().for_each(|form| offer(0, form, false)),
        (Some(b'&'), '\'') => offer(0, "&#39;", false),
        (Some(b'%'), _) => {
            // Twice, as in a URL that is another's parameter.
            for sign in ["%", "%25"] {
                let escapes = plain.bytes().map(|byte| format!("{sign}{byte:02x}"));
                offer(0, &escapes.collect::<String>(), true);
            }
        }
        (Some(b'\\'), _) => {
            let backslashes = text.iter().take(8).take_while(|&&byte| byte == b'\\').count();
            let short = match character {
                '\n' => "n",
                '\r' => "r",
                '\t' => "t",
                '\u{8}' => "b",
                '\u{c}' => "f",
                '"' | '\'' | '/' | '\\' => plain,
                _ => "\\u",
            };
            (1..=backslashes).for_each(|skip| offer(skip, short, false));
            let mut units = [0; 2];
            let units = character.encode_utf16(&mut units).iter();
            let escapes = units.map(|unit| format!("{}u{unit:04x}", "\\".repeat(backslashes)));
            offer(0, &escapes.collect::<String>(), true);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;

    fn masked(secrets: &Secrets, text: &str) -> String {
        let mut text = text.to_owned();
        secrets.mask(&mut text);
        text
    }

    #[test]
    fn no_spelling_or_long_start_of_a_secret_survives() {
        let alphabet: Vec<_> = "abcXYZ019 %\\\"/+&\né😀".chars().collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let tail: String = (0..12).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let secret = format!("qq{tail}");
            let mut secrets = Secrets::default();
            secrets.add(&secret);
            let json = |text: &str| {
                let quoted = Data::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            };
            let url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let plus = url.replace("%20", "+");
            for form in [
                &secret,
                &json(&secret),
                &json(&json(&secret)),
                &url,
                &plus,
                &STANDARD.encode(&secret),
            ] {
                assert_eq!(masked(&secrets, &format!("<{form}>")), "<***>", "{form}");
                let cut = &form[..form.floor_char_boundary(form.len() - 1)];
                assert_eq!(masked(&secrets, &format!("<{cut}…>")), "<***…>", "{form}");
            }
            assert_eq!(masked(&secrets, &format!("<…{}>", json(&tail))), "<…***>");
            assert_eq!(masked(&secrets, &format!("<{}>", url.replace('%', "%25"))), "<***>");
            for cut in 1..8 {
                assert_eq!(masked(&secrets, &format!("<…{}>", &url[cut..])), "<…***>", "{url}");
            }
            for user in ["u:", "us:", "use:"] {
                let rest = masked(&secrets, &STANDARD.encode(format!("{user}{secret}!")));
                assert!(rest.contains(MASK) && rest.len() <= 14, "{rest}");
            }
        }
    }
}
