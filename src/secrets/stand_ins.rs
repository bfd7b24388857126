//! Stand-ins for the credentials in HTTP traffic that is kept to be played again.
//!
//! A report may hide too much, and hides everything behind one mask. Here the pages must still work:
//! code and labels stay as they are, and each value has a stand-in of its own.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde_json::Value as Data;

use super::escapes::Unescaped;
use super::known::Known;
use super::names::{self, Meaning};
use super::values::{self, Origin};
use super::{MASK, context, meaning_inside, noted};
use crate::sort;

const START: &str = "__masked_";
const END: &str = "__";
/// A longer JSON reply is searched as text alone.
const MAX_TREE_SIZE: usize = 1 << 20;

/// Where in an exchange a text stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part<'a> {
    Url,
    SentHeader(&'a str),
    SentBody,
    ReplyHeader(&'a str),
    /// JSON, XML, plain text.
    ReplyData,
    /// HTML, scripts and styles, in which a credential's name mostly stands in code.
    ReplyCode,
    /// Only values that are known from elsewhere are found in it.
    Other,
}

/// The credentials of one test's traffic. Show it all the texts with [`Self::learn`], then ask.
pub struct StandIns {
    /// The values that are replaced wherever they stand.
    known: Known,
    /// By [`plain`] value: whether a request had it before any reply did.
    is_sent_first: HashMap<Vec<u8>, bool>,
    numbers: HashMap<Vec<u8>, usize>,
    /// The names of the password fields in the pages so far.
    password_fields: HashSet<String>,
}

impl StandIns {
    /// It starts with the secrets of the run, and with `given`, the credentials in a test's parameters.
    pub fn new(given: &[String]) -> Self {
        let mut stand_ins = Self {
            known: noted::known_to_run(),
            is_sent_first: HashMap::default(),
            numbers: HashMap::default(),
            password_fields: HashSet::default(),
        };
        given.iter().for_each(|value| stand_ins.add(value, Origin::Given));
        stand_ins
    }

    pub fn learn(&mut self, part: Part<'_>, text: &str) {
        let is_sent = matches!(part, Part::Url | Part::SentHeader(_) | Part::SentBody);
        let origin = if is_sent { Origin::Given } else { Origin::Data };
        let mut found: Vec<_> = self.named(part, text).into_iter().map(|at| &text[at]).collect();
        let is_tree = part == Part::SentBody || part == Part::ReplyData;
        let tree = (is_tree && text.len() <= MAX_TREE_SIZE).then(|| serde_json::from_str(text));
        if let Some(Ok(tree)) = &tree {
            in_tree(Meaning::Ordinary, tree, origin, &mut found);
        }
        let is_cookie = matches!(part, Part::SentHeader(name) | Part::ReplyHeader(name)
            if matches!(names::meaning(name), Meaning::Cookie | Meaning::SetCookie));
        for &value in &found {
            // A cookie such as `region=eu-west-1` is masked, but the same words in a page are not.
            if !is_cookie || value.len() >= 16 || is_in_named_cookie(text, value) {
                self.add(value, origin);
            }
        }
        if is_sent {
            found.extend(self.known.find(text).into_iter().map(|at| &text[at]));
        }
        for value in found {
            self.is_sent_first.entry(plain(value)).or_insert(is_sent);
        }
        if part == Part::ReplyCode {
            self.password_fields.extend(password_fields(text).map(String::from));
        }
    }

    fn add(&mut self, value: &str, origin: Origin) {
        if values::is_distinctive(value, origin) {
            self.known.add_with_encodings(value, noted::matching(value));
            // A form has `+` for a space.
            if value.contains('+') {
                self.known.add(&value.replace('+', " "), noted::matching(value));
            }
        }
    }

    /// The credentials in a text, in order and apart.
    pub fn find(&self, part: Part<'_>, text: &str) -> Vec<Range<usize>> {
        let mut found = [self.named(part, text), self.known.find(text)].concat();
        found.retain(|range| !range.is_empty());
        sort::by_key(&mut found, |range| range.start);
        found.dedup_by(|later, earlier| {
            // With nothing between two stand-ins, a replay could not tell where the first value ends.
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        found
    }

    /// The same for every spelling of one value.
    pub fn stand_in(&mut self, value: &str) -> String {
        let (key, next) = (plain(value), self.numbers.len() + 1);
        let kept = self.harmless_start(value);
        format!("{kept}{START}{}{END}", self.numbers.entry(key).or_insert(next))
    }

    /// Pages read the claims of the JSON Web Token that they are given. It opens nothing without
    /// its signature.
    fn harmless_start<'a>(&self, value: &'a str) -> &'a str {
        let parts: Vec<_> = value.split('.').collect();
        let is_signed_token = matches!(parts[..], [head, claims, signature]
            if head.starts_with("eyJ") && claims.starts_with("eyJ") && signature.len() >= 16);
        let start = &value[..value.rfind('.').map_or(0, |dot| dot + 1)];
        let is_given_out = self.is_sent_first.get(&plain(value)) == Some(&false);
        let is_kept = is_signed_token && is_given_out && self.known.find(start).is_empty();
        if is_kept { start } else { "" }
    }

    /// Masks in a script's result what would be a stand-in there, had the traffic been played again.
    pub fn mask_received(&self, text: &str) -> String {
        let mut found = self.find(Part::Other, text);
        if self.is_sent_first.contains_key(&plain(text)) {
            found = Vec::from_iter(Some(0..text.len()));
        }
        found.retain(|at| self.is_sent_first.get(&plain(&text[at.clone()])) != Some(&true));
        replace(text, found, |at| [self.harmless_start(&text[at]), MASK].concat()).into_owned()
    }

    /// The credentials that show by their name or their shape.
    fn named(&self, part: Part<'_>, text: &str) -> Vec<Range<usize>> {
        let mut found = context::tokens(text);
        match part {
            Part::Other => return Vec::new(),
            Part::Url => {
                found.extend(context::user_information(text));
                found.extend(context::query_fields(text));
                if let Some(mark) = text.find('?') {
                    found.extend(self.in_form(text, mark + 1));
                }
            }
            Part::SentHeader(name) => {
                found.extend(values::credentials_in(names::meaning(name), text, Origin::Given));
            }
            Part::SentBody if text.starts_with("--") => found.extend(self.in_multipart(text)),
            Part::SentBody
                if text.starts_with(['{', '[', '<']) || text.contains(char::is_whitespace) =>
            {
                found.extend(context::named_values(text));
            }
            Part::SentBody => found.extend(self.in_form(text, 0)),
            Part::ReplyHeader(name) => {
                let meaning = names::meaning(name);
                found.extend(values::credentials_in(meaning, text, Origin::Data));
                found.extend(context::user_information(text));
                found.extend(context::query_fields(text));
                if meaning == Meaning::SetCookie {
                    found.extend(hidden_cookie(text));
                }
            }
            Part::ReplyData => {
                let named = context::named_values(text).into_iter();
                found.extend(named.filter(|at| !is_label(&text[at.clone()])));
                found.extend(context::user_information(text));
                found.extend(context::query_fields(text));
            }
            Part::ReplyCode => {
                let named = [context::named_values(text), context::query_fields(text)].concat();
                found.extend(named.into_iter().filter(|at| is_value_in_code(text, at.clone())));
            }
        }
        found.retain(|at| !text[at.clone()].contains(START));
        found
    }

    fn in_field(&self, name: &str, value: &str) -> Vec<Range<usize>> {
        if self.password_fields.contains(name) {
            return Vec::from_iter(Some(0..value.len()));
        }
        values::credentials_in(names::meaning(name), value, Origin::Given)
    }

    fn in_form(&self, text: &str, mut start: usize) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for field in text[start..].split('&') {
            if let Some((name, value)) = field.split_once('=') {
                let ranges = self.in_field(&String::from_utf8_lossy(&plain(name)), value);
                found.extend(values::moved(ranges, start + name.len() + 1));
            }
            start += field.len() + 1;
        }
        found
    }

    fn in_multipart(&self, text: &str) -> Vec<Range<usize>> {
        let (mut found, mut start) = (Vec::new(), 0);
        for part in text.split("\r\n--") {
            if let Some((head, value)) = part.split_once("\r\n\r\n")
                && let Some(name) = attribute(head, " name")
            {
                found.extend(values::moved(self.in_field(name, value), start + head.len() + 4));
            }
            start += part.len() + 4;
        }
        found
    }
}

/// Where the stand-ins in a text are.
pub fn stand_ins_in(text: &[u8]) -> Vec<Range<usize>> {
    let (mut found, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(text, START) {
        let rest = &text[start + START.len()..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if start >= done && digits > 0 && rest[digits..].starts_with(END.as_bytes()) {
            done = start + START.len() + digits + END.len();
            found.push(start..done);
        }
    }
    found
}

/// With the usual mask in place of each stand-in.
pub fn mask_stand_ins(text: &str) -> Cow<'_, str> {
    replace(text, stand_ins_in(text.as_bytes()), |_| MASK.into())
}

/// `ranges` are in order and apart.
pub fn replace(
    text: &str,
    ranges: Vec<Range<usize>>,
    mut new: impl FnMut(Range<usize>) -> String,
) -> Cow<'_, str> {
    if ranges.is_empty() {
        return text.into();
    }
    let (mut replaced, mut done) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        replaced += &text[done..range.start];
        done = range.end;
        replaced += &new(range);
    }
    (replaced + &text[done..]).into()
}

/// Whether they are spellings of one value, and so would get one stand-in.
pub fn are_same_value(one: &str, other: &str) -> bool {
    plain(one) == plain(other)
}

/// Without the escapes of a URL, a form, JSON or HTML.
fn plain(value: &str) -> Vec<u8> {
    let levels =
        std::iter::successors(Unescaped::of(value.as_bytes()), |up| Unescaped::of(&up.bytes));
    let bytes = levels.take(4).last().map_or_else(|| value.into(), |level| level.bytes);
    bytes.into_iter().map(|byte| if byte == b'+' { b' ' } else { byte }).collect()
}

fn in_tree<'a>(meaning: Meaning, tree: &'a Data, origin: Origin, found: &mut Vec<&'a str>) {
    match tree {
        Data::String(text) if origin == Origin::Given || !is_label(text) => {
            // A password that the test sends may well read like a sentence.
            let origin = if meaning == Meaning::Credential { origin } else { Origin::Data };
            let ranges = values::credentials_in(meaning, text, origin).into_iter();
            found.extend(ranges.map(|at| &text[at]).filter(|value| !value.contains(START)));
        }
        Data::Array(items) => items.iter().for_each(|item| in_tree(meaning, item, origin, found)),
        Data::Object(fields) => {
            for (key, value) in fields {
                in_tree(meaning_inside(meaning, key), value, origin, found);
            }
        }
        _ => {}
    }
}

fn is_in_named_cookie(header: &str, value: &str) -> bool {
    let mut cookies = header.split(';').filter_map(|cookie| cookie.split_once('='));
    cookies.any(|(name, own)| own == value && names::meaning(name) != Meaning::Ordinary)
}

/// The value of a cookie that scripts may not read, whatever it looks like.
fn hidden_cookie(header: &str) -> Option<Range<usize>> {
    let (cookie, attributes) = header.split_once(';')?;
    let is_hidden = attributes.split(';').any(|it| it.trim().eq_ignore_ascii_case("httponly"));
    let (name, value) = cookie.split_once('=')?;
    (is_hidden && !values::is_placeholder(value)).then(|| name.len() + 1..cookie.len())
}

/// Such as the `Passwort` of a translation, or the `ETH` of a price list.
fn is_label(value: &str) -> bool {
    let word = value.trim_end_matches([':', '*', '?', ' ']);
    let is_capitalized = !word.chars().skip(1).any(char::is_uppercase);
    word.chars().all(char::is_alphabetic)
        && !word.starts_with(char::is_lowercase)
        && (is_capitalized || word.len() <= 5)
}

/// Whether what follows a credential's name in a page or a script is a value, and not more code.
fn is_value_in_code(text: &str, range: Range<usize>) -> bool {
    let (before, value) = (&text[..range.start], &text[range]);
    let name = before.trim_end_matches(['"', '\'']);
    let is_quoted = name.len() < before.len();
    if is_quoted && (name.ends_with(" value=") || name.ends_with(" content=")) {
        // A script may be putting the tag together.
        return !value.contains(['"', '\'', '{', '`']);
    }
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_+/=~%".contains(c);
    (is_quoted || before.ends_with(['=', '>']))
        && value.len() >= 8
        && value.contains(|c: char| c.is_ascii_digit())
        && value.chars().all(|c| is_part(c) || is_quoted && c == '.')
}

fn password_fields(html: &str) -> impl Iterator<Item = &str> {
    let tags = html.split("<input").skip(1).filter_map(|rest| rest.split('>').next());
    tags.filter(|tag| attribute(tag, "type") == Some("password"))
        .filter_map(|tag| attribute(tag, "name"))
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = tag.split_once(&[name, "="].concat())?;
    rest.trim_start_matches(['"', '\'']).split(['"', '\'', ' ']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `«»` are around what is to be replaced.
    const TEXTS: &[(Part<'_>, &str)] = &[
        (Part::Url, "https://h/a?page=2&api_key=«a'b»&user%5Bpassword%5D=«pw»"),
        (Part::SentBody, "user=ada&password=«my+dog+is+old»"),
        (Part::SentBody, r#"{"user": "ada", "password": "«my dog is old»", "key": "PROJ-1"}"#),
        (
            Part::SentBody,
            "--b\r\nContent-Disposition: form-data; name=\"pwd\"\r\n\r\n«a b»\r\n--b--",
        ),
        (Part::ReplyHeader("set-cookie"), "who=«someone»; Path=/; HttpOnly"),
        (Part::ReplyHeader("set-cookie"), "theme=dark; Path=/"),
        (Part::ReplyData, r#"{"token": {"value": "«refresh-me»"}, "password": "Passwort"}"#),
        (Part::ReplyData, r#"[{"token": "ETH"}, {"next": "/a?access_token=«abc»"}]"#),
        (Part::ReplyCode, r#"<input type="hidden" name="csrf_token" value="«abc»">"#),
        (
            Part::ReplyCode,
            r#"a.token=b.value;x?"password":"text";y?token=e:f;{apiKey:"«k-12345678»"}"#,
        ),
        (Part::ReplyCode, r#"'<input name="token" value="'+token+'">'"#),
    ];

    #[test]
    fn credentials_are_replaced_and_code_and_labels_are_kept() {
        for &(part, marked) in TEXTS {
            let (text, mut stand_ins) = (marked.replace(['«', '»'], ""), StandIns::new(&[]));
            stand_ins.learn(part, &text);
            let found =
                replace(&text, stand_ins.find(part, &text), |at| format!("«{}»", &text[at]));
            assert_eq!(found, marked);
        }
    }

    #[test]
    fn a_page_tells_which_field_is_a_password() {
        let mut stand_ins = StandIns::new(&[]);
        stand_ins.learn(Part::ReplyCode, "<input name=u><input name='p' type=password>");
        assert_eq!(stand_ins.find(Part::SentBody, "u=ada&p=abc"), vec![8..11; 1]);
    }

    #[test]
    fn every_spelling_of_a_value_has_one_stand_in() {
        let mut stand_ins = StandIns::new(&[]);
        let all = ["a/b c", "a%2Fb+c", r"a\/b c", "other"].map(|value| stand_ins.stand_in(value));
        assert_eq!(all, ["__masked_1__", "__masked_1__", "__masked_1__", "__masked_2__"]);
        assert_eq!(mask_stand_ins(&all[2..].join("__masked_")), "***__masked_***");
    }
}
