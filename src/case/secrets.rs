//! Finding secrets in text, however they were escaped, encoded or cut short on the way.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::data::Data;
use crate::net;

pub const MASK: &str = "***";
/// A shorter piece of a secret says little about it, and occurs everywhere by chance.
const MIN_PIECE: usize = 4;
const ELLIPSIS: &str = "…";

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each secret, its lines, and their base64 forms.
    forms: Vec<String>,
}

impl Secrets {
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

    /// Adds the value of a header or cookie, and its parts: the token after `Bearer`, each cookie.
    pub fn add_header_value(&mut self, value: &str) {
        let token = value.split_once(' ').map(|(_, token)| token);
        let cookies = value.split(';').filter_map(|pair| Some(pair.split_once('=')?.1));
        for part in cookies.chain(token).chain([value]).map(str::trim) {
            if part.len() >= MIN_PIECE {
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
        if text.contains([':', '=']) {
            found.extend(url_credentials(text).chain(header_values(text)));
            found.extend(net::query_credentials(text));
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
            let mut try_at = |start: usize, form: &str| {
                let length = spelling_length(&text.as_bytes()[start..], form);
                found.extend(length.map(|length| start..start + length));
            };
            let could_start = |byte: &u8| *byte == form.as_bytes()[0] || b"%\\+&".contains(byte);
            for (start, _) in text.bytes().enumerate().filter(|(_, byte)| could_start(byte)) {
                try_at(start, form);
            }
            for (cut, _) in text.match_indices(ELLIPSIS) {
                let tails = form.char_indices().map(|(start, _)| &form[start..]);
                for tail in tails.filter(|tail| tail.len() >= MIN_PIECE) {
                    try_at(cut + ELLIPSIS.len(), tail);
                }
            }
        }
        found
    }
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
    let longest = if is_escape { text.len().min(11) } else { 0 };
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
        (Some(b'&'), '"') => offer(0, "&quot;", false),
        (Some(b'%'), _) => {
            offer(0, &plain.bytes().map(|byte| format!("%{byte:02x}")).collect::<String>(), true);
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

fn url_credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(separator, _)| {
        let start = separator + "://".len();
        let ends_url = |c: char| c.is_whitespace() || "/\"<>`".contains(c);
        let authority = text[start..].split(ends_url).next()?;
        let length = authority.rfind('@').or_else(|| {
            // Cut short before the `@`, it shows a password where a port would be.
            let shown = authority.split_once(ELLIPSIS)?.0;
            let after_colon = shown.split_once(':')?.1;
            after_colon.contains(|c: char| !c.is_ascii_digit()).then_some(shown.len())
        })?;
        let is_ssh_account =
            text[..separator].ends_with("ssh") && !authority[..length].contains(':');
        (length > 0 && !is_ssh_account).then_some(start..start + length)
    })
}

fn header_values(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let names = lower.match_indices("authorization").chain(lower.match_indices("cookie"));
    let value_after = |(start, name): (usize, &str)| {
        let closes_name = |c: char| "\\\"'[] ".contains(c) || c.is_ascii_digit();
        let rest = text[start + name.len()..].trim_start_matches(closes_name);
        let rest = rest.strip_prefix([':', '='])?.trim_start_matches([' ', '[', '=']);
        let line = rest.lines().next()?;
        let offset = text.len() - rest.len();
        let unescaped = line.trim_start_matches('\\');
        if unescaped.starts_with(['"', '\'', '`']) {
            let quote = &line[..line.len() - unescaped.len() + 1];
            let inner = &line[quote.len()..];
            let is_list = text[..offset].trim_end().ends_with('[');
            let closes = |&(at, _): &(usize, &str)| {
                let ends_value =
                    !is_list || inner[at + quote.len()..].trim_start().starts_with(']');
                ends_value && !inner[..at].ends_with('\\')
            };
            let length = inner.match_indices(quote).find(closes).map_or(inner.len(), |(at, _)| at);
            return Some(offset + quote.len()..offset + quote.len() + length);
        }
        // Prose such as `invalid cookie: no name` and code such as `Cookie: @value` are kept.
        let word = line.split(' ').next()?;
        let is_value = name == "authorization" || word.contains('=') || word == "expected";
        (is_value && !line.starts_with(['@', '{'])).then_some(offset..offset + line.len())
    };
    names.filter_map(value_after).filter(|range| !range.is_empty()).collect()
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
            for user in ["u:", "us:", "use:"] {
                let rest = masked(&secrets, &STANDARD.encode(format!("{user}{secret}!")));
                assert!(rest.contains(MASK) && rest.len() <= 14, "{rest}");
            }
        }
    }

    #[test]
    fn credentials_are_masked_and_prose_is_kept() {
        let cases = [
            ("GET https://u:p@ss@h/a@b failed", "GET https://***@h/a@b failed"),
            ("\"https://user:hunt…", "\"https://***…"),
            ("git+ssh://git@h/r.git http://h:80…", "git+ssh://git@h/r.git http://h:80…"),
            ("Authorization: Bearer abc\nnext", "Authorization: ***\nnext"),
            (r#"{"cookie": "a=\"1\"", "b": 2}"#, r#"{"cookie": "***", "b": 2}"#),
            (r#"{\"Set-Cookie\":[\"a=1\", \"b=2\"]}"#, r#"{\"Set-Cookie\":[\"***\"]}"#),
            (r#"$.Cookie[0]: expected "a", got "b""#, "$.Cookie[0]: ***"),
            ("invalid cookie: no name", "invalid cookie: no name"),
            ("{ Authorization: @token }", "{ Authorization: @token }"),
        ];
        for (text, expected) in cases {
            assert_eq!(masked(&Secrets::default(), text), expected);
        }
    }
}
