//! A request as the list of fields by which it matches. The order of names, the spelling of escapes,
//! the spaces in JSON and the boundary of a multipart body are not in that list. Of its headers, only
//! those with credentials are, and they come last.

use memchr::memmem;
use percent_encoding::percent_decode;

use super::entry::Sent;
use crate::data::Data;
use crate::net::header;
use crate::net::multipart::{self, Part};
use crate::secrets::{is_credential_header, stand_ins_in};
use crate::sort;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    /// The method, the scheme, the host or a segment of the path.
    Address,
    QueryName,
    BodyName,
    HeaderName,
    Text,
    /// A bracket of JSON, a number, `true`, `false` or `null`.
    Json,
}

#[derive(PartialEq, Eq)]
pub struct Field {
    pub kind: FieldKind,
    pub bytes: Vec<u8>,
}

struct List<'a> {
    fields: Vec<Field>,
    ignored: &'a [String],
}

/// `ignored` are the names to leave out, with their values.
pub fn of(sent: &Sent, ignored: &[String]) -> Vec<Field> {
    let mut list = List { fields: Vec::new(), ignored };
    // It is not parsed, since a stand-in may have taken the place of any part.
    let (address, query) = sent.url.split_once('?').unwrap_or((&sent.url, ""));
    list.add(FieldKind::Address, sent.method.as_bytes());
    for segment in address.split('/') {
        list.add(FieldKind::Address, &Vec::from_iter(percent_decode(segment.as_bytes())));
    }
    list.add_pairs(FieldKind::QueryName, form(query.as_bytes()));
    list.add_body(&sent.body);
    list.add_credential_headers(sent);
    list.fields
}

/// The fields before the headers, and those of the headers.
pub fn split_at_headers(fields: &[Field]) -> (&[Field], &[Field]) {
    let start = fields.iter().position(|field| field.kind == FieldKind::HeaderName);
    fields.split_at(start.unwrap_or(fields.len()))
}

impl List<'_> {
    fn add(&mut self, kind: FieldKind, bytes: &[u8]) {
        self.fields.push(Field { kind, bytes: bytes.into() });
    }

    fn ignores(&self, name: &[u8]) -> bool {
        self.ignored.iter().any(|ignored| ignored.as_bytes() == name)
    }

    fn add_pairs(&mut self, kind: FieldKind, mut pairs: Vec<(Vec<u8>, Vec<u8>)>) {
        pairs.retain(|(name, _)| !self.ignores(name));
        // The values of one name keep their order.
        sort::by(&mut pairs, |left, right| left.0.cmp(&right.0));
        for (name, value) in pairs {
            self.fields.push(Field { kind, bytes: name });
            self.fields.push(Field { kind: FieldKind::Text, bytes: value });
        }
    }

    fn add_credential_headers(&mut self, sent: &Sent) {
        let mut pairs = Vec::new();
        for (name, value) in &sent.headers {
            let is_ignored = self.ignored.iter().any(|ignored| ignored.eq_ignore_ascii_case(name));
            if !is_ignored && is_credential_header(name, value) {
                pairs.push((name.to_ascii_lowercase().into(), value.as_bytes().into()));
            }
        }
        self.add_pairs(FieldKind::HeaderName, pairs);
    }

    /// The format is told from the bytes, since a file need not have the request's headers.
    fn add_body(&mut self, body: &[u8]) {
        let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
        if is_json && let Ok(tree) = serde_json::from_slice(body) {
            self.add_json(&tree);
        } else if let Some(parts) = named_parts(body) {
            self.add_pairs(FieldKind::BodyName, parts);
        } else if body.contains(&b'=') && body.iter().all(u8::is_ascii_graphic) {
            self.add_pairs(FieldKind::BodyName, form(body));
        } else if !body.is_empty() {
            self.add(FieldKind::Text, body);
        }
    }

    fn add_json(&mut self, tree: &Data) {
        match tree {
            Data::String(text) => self.add(FieldKind::Text, text.as_bytes()),
            Data::Array(items) => {
                self.add(FieldKind::Json, b"[");
                items.iter().for_each(|item| self.add_json(item));
                self.add(FieldKind::Json, b"]");
            }
            Data::Object(fields) => {
                self.add(FieldKind::Json, b"{");
                let sorted: std::collections::BTreeMap<_, _> = fields.iter().collect();
                for (name, value) in sorted {
                    if !self.ignores(name.as_bytes()) {
                        self.add(FieldKind::BodyName, name.as_bytes());
                        self.add_json(value);
                    }
                }
                self.add(FieldKind::Json, b"}");
            }
            scalar => self.add(FieldKind::Json, scalar.to_string().as_bytes()),
        }
    }
}

/// The values stay bytes, since a site need not use UTF-8.
fn form(text: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let decode = |text: &[u8]| {
        let spaced: Vec<_> = text.iter().map(|&it| if it == b'+' { b' ' } else { it }).collect();
        percent_decode(&spaced).collect()
    };
    let pair = |field: &[u8]| match memchr::memchr(b'=', field) {
        Some(at) => (decode(&field[..at]), decode(&field[at + 1..])),
        None => (decode(field), Vec::new()),
    };
    text.split(|&byte| byte == b'&').filter(|field| !field.is_empty()).map(pair).collect()
}

/// Each part's name, with its head and its content as the value.
fn named_parts(body: &[u8]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let start = body.strip_prefix(b"--")?;
    let (parts, end) = multipart::split(body, &start[..memmem::find(start, b"\r\n")?]);
    if end.trim_ascii_end() != b"--" {
        return None;
    }
    let named = |Part { head, content }| {
        let lines = String::from_utf8_lossy(head);
        let name = lines.lines().find_map(|line| header::parameter(line, "name"))?;
        Some((name.into(), [head, b"\r\n\r\n", content].concat()))
    };
    parts.into_iter().map(named).collect()
}

/// The positions of the fields that hold a stand-in.
pub fn masked(fields: &[Field]) -> Vec<usize> {
    (0..fields.len()).filter(|&at| !stand_ins_in(&fields[at].bytes).is_empty()).collect()
}

/// Equal for two requests that differ at most in the fields at `blank`, which are in order.
pub fn key(fields: &[Field], blank: &[usize]) -> Vec<u8> {
    let mut key = Vec::new();
    for (at, field) in fields.iter().enumerate() {
        if blank.binary_search(&at).is_ok() {
            key.push(u8::MAX);
        } else {
            key.push(field.kind as u8);
            key.extend(field.bytes.len().to_le_bytes());
            key.extend(&field.bytes);
        }
    }
    key
}

/// Each stand-in of `recorded` with what `actual` has in its place, if the two are otherwise equal.
pub fn fit<'a>(recorded: &'a [u8], mut actual: &'a [u8]) -> Option<Vec<(&'a [u8], &'a [u8])>> {
    let stand_ins = stand_ins_in(recorded);
    let start = stand_ins.first().map_or(recorded.len(), |first| first.start);
    actual = actual.strip_prefix(&recorded[..start])?;
    let mut pairs = Vec::new();
    for (number, stand_in) in stand_ins.iter().enumerate() {
        let next = stand_ins.get(number + 1);
        let literal = &recorded[stand_in.end..next.map_or(recorded.len(), |next| next.start)];
        // An empty value was no credential.
        let length = match next {
            Some(_) => memmem::find(actual.get(1..)?, literal)? + 1,
            None => Some(actual.strip_suffix(literal)?.len()).filter(|&length| length > 0)?,
        };
        pairs.push((&recorded[stand_in.clone()], &actual[..length]));
        actual = &actual[length + literal.len()..];
    }
    actual.is_empty().then_some(pairs)
}

/// [`fit`] for two whole requests.
pub fn fit_all<'a>(
    recorded: &'a [Field],
    actual: &'a [Field],
) -> Option<Vec<(&'a [u8], &'a [u8])>> {
    let mut pairs = Vec::new();
    for (recorded, actual) in recorded.iter().zip(actual) {
        pairs.extend(fit(&recorded.bytes, &actual.bytes)?);
    }
    (recorded.len() == actual.len()).then_some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_of(url: &str, body: &str) -> Vec<u8> {
        let sent =
            Sent { method: "POST".into(), url: url.into(), headers: Vec::new(), body: body.into() };
        key(&of(&sent, &["t".into()]), &[])
    }

    #[test]
    fn only_the_spelling_of_a_request_may_differ() {
        let part = |boundary, value| {
            let head = "Content-Disposition: form-data; name=\"a\"";
            format!("--{boundary}\r\n{head}\r\n\r\n{value}\r\n--{boundary}--\r\n")
        };
        for (left, right, is_same) in [
            (("/a?x=1&y=a+b&t=1", ""), ("/%61?y=a%20b&x=1", ""), true),
            (("/a?x=1&x=2", ""), ("/a?x=2&x=1", ""), false),
            (("/a?x=%E8", ""), ("/a?x=%E9", ""), false),
            (("/a%2Fb", ""), ("/a/b", ""), false),
            (("/a", ""), ("/a/", ""), false),
            (("/a?x=1", ""), ("/a", "x=1"), false),
            (("/", r#"{"a": [1], "b": {"t": 1}}"#), ("/", r#"{"b":{"t":2},"a":[1]}"#), true),
            (("/", r#"{"a": 1}"#), ("/", r#"{"a": "1"}"#), false),
            (("/", "[[1], 2]"), ("/", "[[1, 2]]"), false),
            (("/", &part("x", "1")), ("/", &part("yy", "1")), true),
            (("/", &part("x", "1")), ("/", &part("x", "2")), false),
        ] {
            let keys = [left, right].map(|(url, body)| key_of(url, body));
            assert_eq!(keys[0] == keys[1], is_same, "{left:?} {right:?}");
        }
    }

    #[test]
    fn a_text_fits_itself_with_any_parts_masked() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (mut recorded, mut actual) = (String::new(), String::new());
            for number in 0..random.usize(..5) {
                let piece: String =
                    (0..random.usize(1..4)).map(|_| random.char('a'..='c')).collect();
                recorded +=
                    &if random.bool() { format!("__masked_{number}__") } else { piece.clone() };
                actual += &piece;
            }
            assert!(fit(recorded.as_bytes(), actual.as_bytes()).is_some(), "{recorded} {actual}");
        }
        for actual in ["a-", "a--b", "a-x-c", "x-b"] {
            assert_eq!(fit(b"a-__masked_1__-b", actual.as_bytes()), None, "{actual}");
        }
    }
}
