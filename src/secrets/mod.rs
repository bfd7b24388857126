//! What no output may show: the secrets that the user declared, and the credentials that a test
//! meets on its way.
//!
//! A value is masked before it is formatted or cut. The runner masks each finished text once more.
//!
//! | To show | Call |
//! |---|---|
//! | A header, or a field of JSON or a form | [`mask_field`] |
//! | A URL, a whole JSON or form body, any other text | [`mask`] |
//! | A part of a text | [`mask_part`], or `text::abbreviate` for its start |
//! | A part of a line of source | [`mask_source`] |

mod context;
mod escapes;
mod known;
mod names;
mod noted;
mod stand_ins;
mod values;

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::sort;
use names::Meaning;
pub use names::is_public_header;
#[cfg(feature = "html")]
pub use noted::observe_cookie;
#[cfg(feature = "browser")]
pub use noted::observe_typing;
pub use noted::{
    FieldObserver, SEARCHED_ITEMS, credentials_in_parameter, declare, declare_header,
    declare_runtime_header, forget_seen, is_any_declared, observe, observe_parameter,
    observe_reply, observe_run_parameter, observe_sent, observe_text, share_seen,
};
use serde_json::Value as Data;
pub use stand_ins::{Part, StandIns, are_same_value, mask_stand_ins, replace, stand_ins_in};
use values::Origin;

/// What is shown in place of a secret.
pub const MASK: &str = "***";
/// How far outside a part the name of a credential, or the `@` after it, may stand.
const CONTEXT: usize = 1024;
/// How many times longer escapes usually leave a value, at most.
const ESCAPED_GROWTH: usize = 6;

/// Whether a request header says who is asking, as `Authorization` and `X-Api-Key` do.
pub fn is_credential_header(name: &str, value: &str) -> bool {
    let meaning = names::meaning(name);
    meaning == Meaning::Credential
        && !values::credentials_in(meaning, value, Origin::Given).is_empty()
}

/// Whether a field of this name, such as `password`, holds a credential whatever its value.
pub fn is_credential_name(name: &str) -> bool {
    names::meaning(name) == Meaning::Credential
}

/// Masks the declared secrets, the credentials that this thread's test has met, and any that show
/// by their name, their shape or their place in a URL.
pub fn mask(text: &str) -> Cow<'_, str> {
    mask_part(text, 0..text.len())
}

/// `text[part]` as [`mask`] leaves it, though a credential may begin or end outside it.
pub fn mask_part(text: &str, part: Range<usize>) -> Cow<'_, str> {
    mask_with_context(text, part, |text| {
        [noted::find_any(text), unnamed(text), context::named_values(text)].concat()
    })
}

/// As [`mask_part`], but what follows a name is code, and stays as written.
pub fn mask_source(line: &str, part: Range<usize>) -> Cow<'_, str> {
    mask_with_context(line, part, |text| [noted::find_any(text), unnamed(text)].concat())
}

/// For the name of a test or a file, a word of which may well be someone's password.
pub fn mask_name(name: &mut String) {
    let found = [noted::find_declared(name), unnamed(name)].concat();
    if let Cow::Owned(masked) = cover(name, 0..name.len(), found) {
        *name = masked;
    }
}

/// See [`mask_name`].
pub fn masked_path(path: &Path) -> PathBuf {
    let mut text = path.display().to_string();
    mask_name(&mut text);
    text.into()
}

/// Masks only the credentials in a URL's query and fragment.
pub fn mask_query(url: &str) -> Cow<'_, str> {
    cover(url, 0..url.len(), context::query_fields(url))
}

/// The value of a header or a field, masked by its name and then as any text.
pub fn mask_field<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    match FieldName::default().inner(name).mask(value) {
        Cow::Borrowed(value) => mask(value),
        Cow::Owned(value) => mask(&value).into_owned().into(),
    }
}

/// What the names on the way to a value in a tree say about it. The items of a list have its name.
#[derive(Clone, Copy)]
pub struct FieldName(Meaning);

impl Default for FieldName {
    fn default() -> Self {
        Self(Meaning::Ordinary)
    }
}

impl FieldName {
    pub fn inner(self, key: &str) -> Self {
        Self(meaning_inside(self.0, key))
    }

    /// Masks what the name alone marks as a credential.
    pub fn mask(self, value: &str) -> Cow<'_, str> {
        cover(value, 0..value.len(), values::credentials_in(self.0, value, Origin::Data))
    }

    /// Does [`Self::mask`] for each string in `data`.
    pub fn mask_tree(self, data: &mut Data) {
        match data {
            Data::String(text) => *text = self.mask(text).into_owned(),
            Data::Array(items) => items.iter_mut().for_each(|item| self.mask_tree(item)),
            Data::Object(fields) => {
                fields.iter_mut().for_each(|(key, value)| self.inner(key).mask_tree(value));
            }
            _ => {}
        }
    }
}

/// `{token: {value: …}}` holds a token, and `{cookies: {id: …}}` a cookie.
fn meaning_inside(outer: Meaning, key: &str) -> Meaning {
    match (outer, names::meaning(key)) {
        _ if key == "value" => outer,
        (Meaning::Cookie, _) if matches!(key, "name" | "domain" | "path" | "expires") => {
            Meaning::Ordinary
        }
        (Meaning::Cookie, Meaning::Ordinary) => Meaning::Vague,
        (_, inner) => inner,
    }
}

pub fn declared_occur_in(text: &str) -> bool {
    !noted::find_declared(text).is_empty()
}

/// Masks the declared secrets alone, inside a value that stays valid JSON.
pub fn mask_declared_in(data: &mut Data) {
    let masked = |text: &str| cover(text, 0..text.len(), noted::find_declared(text)).into_owned();
    match data {
        Data::String(text) => *text = masked(text),
        Data::Array(items) => items.iter_mut().for_each(mask_declared_in),
        Data::Object(fields) => {
            for (key, mut value) in std::mem::take(fields) {
                mask_declared_in(&mut value);
                fields.insert(masked(&key), value);
            }
        }
        _ if declared_occur_in(&data.to_string()) => *data = MASK.into(),
        _ => {}
    }
}

/// The credentials that show by their shape or their place in a URL.
fn unnamed(text: &str) -> Vec<Range<usize>> {
    // A URL has `:`, a query `=`, `Bearer` a space after it, and a JSON Web Token starts with `eyJ`.
    // Most names of tests have none of these, and need no search.
    if !text.bytes().any(|byte| matches!(byte, b':' | b'=' | b' ' | b'J')) {
        return Vec::new();
    }
    let mut found = context::tokens(text);
    found.extend(context::user_information(text));
    found.extend(context::query_fields(text));
    found
}

/// Searches only around `part`, so that the start of a huge text is cheap to show.
fn mask_with_context(
    text: &str,
    part: Range<usize>,
    find: impl Fn(&str) -> Vec<Range<usize>>,
) -> Cow<'_, str> {
    let reach = CONTEXT + ESCAPED_GROWTH * noted::longest();
    let start = text.floor_char_boundary(part.start.saturating_sub(reach));
    let around = &text[start..text.ceil_char_boundary(part.end + reach)];
    cover(around, part.start - start..part.end - start, find(around))
}

/// `text[part]`, with one mask for each run of `hidden` in it.
fn cover(text: &str, part: Range<usize>, mut hidden: Vec<Range<usize>>) -> Cow<'_, str> {
    hidden.retain(|range| range.start.max(part.start) < range.end.min(part.end));
    if hidden.is_empty() {
        return text[part].into();
    }
    sort::by_key(&mut hidden, |range| range.start);
    let (mut masked, mut done) = (String::new(), part.start);
    for range in hidden {
        if range.start > done || masked.is_empty() {
            masked += &text[done..range.start.max(done)];
            masked += MASK;
        }
        done = done.max(range.end.min(part.end));
    }
    (masked + &text[done..part.end]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is a text, with `«»` around what is to be masked in it.
    const TEXTS: &str = r#"
        GET https://«u:p@ss»@h/a@b failed
        git+ssh://git@h/r.git http://h:80/@a http://auth:8080/ t/token.fql:12:9
        postgres://«u:a/b#c»@h/db http://[::a]/@b "https:\/\/«u:p»@h\/"
        /a?key=color&api_key=«abc»&code=404&pageToken=CAoQAA12#access_token=«x1»
        /cb?code=«4f9a81c07be3d2aa91»&amp;key=«AIza0x»&user%5Bpassword%5D=«pw»: 404
        T::EQ(a, 'Bearer «eyJhbGci.x»') Bearer required. Bearer realm="api"
        got «eyJhbGciOiJIUzI1NiJ9.e30.c2ln», not eyJhIjoxfQ
        <p>Cookie: theme=dark; sid=«a1»; x=«9f8e7d6c5b»</p><p>kept=0123456789a</p>
        Set-Cookie: id=«9f8e7d6c5b»; Domain=shop.example.com
        Authorization: Bearer «abc1» X-Api-Key: «k-123» next
        {"access_token": "«a\"b\\»", "token_type": "bearer", "expires_in": 3600, "otp":«123456»}
        "{\"Set-Cookie\":[\"sid=«a»; Path=/\", \"b=2\"],\"password\":\"«a\\\"b»\",\"n\":\"1\"}"
        access_token=«gho_x»&scope=repo&refresh_token=«r»
        {"password": "«!@#$%^&*»", "secret": "********"}
        {"password": "", "token": null, "secret": false, "Authorization": "Bearer undefined"}
        {"password": ["This field is required."], "token": "Token is invalid or expired"}
        {"key": "PROJ-123", "code": "ERR_LIMIT_429", "max_tokens": 4096, "pass": 12}
        {"key": "«9944b09199c62bcf9418ad846dd0e4bb»", "session": "morning"}
        {"key": "3f2b8c1e-5d4a-4f6b-9c7d-1a2b3c4d5e6f", "token": "https://h/token"}
        <input type="password" name="p" value="«x»"><input name="token"><input value="kept">
        <in><user>ada</user><wsse:Password Type="text"> «p w9x1» </wsse:Password><token></token></in>
        <apiKey><![CDATA[«a<b>1»]]></apiKey><token_type>bearer</token_type><code>git push</code>
        [{"name": "X-Auth-Token", "value": "«x»"}, {"name": "Accept", "value": "kept"}]
        invalid token: no signature; unexpected token: 'RETURN'; invalid cookie: no name
        { Authorization: @token, password: user.password } token == other
        $.access_token: expected nothing, got 1
    "#;

    #[test]
    fn credentials_are_masked_and_the_rest_is_kept() {
        for line in TEXTS.lines() {
            let pieces = line.split(['«', '»']).enumerate();
            let expected: String =
                pieces.map(|(index, piece)| if index % 2 == 0 { piece } else { MASK }).collect();
            assert_eq!(mask(&line.replace(['«', '»'], "")), expected);
            assert_eq!(mask(&expected), expected);
        }
    }

    #[test]
    fn a_field_is_masked_by_its_name_and_as_text() {
        assert_eq!(mask_field("authorization", "Basic dTpw"), "Basic ***");
        assert_eq!(mask_field("location", "/in?token=abc"), "/in?token=***");
    }

    #[test]
    fn no_part_of_a_text_shows_a_piece_of_a_credential() {
        observe("token", "ZZZ-ZZZ-9");
        let text = r#"é ZZZ-ZZZ-9 {"password":"ZZ Z9ZZ"} http://Z:Z@h/?jwt=ZZ ZZZ%2DZZZ-9"#;
        let bounds = || (0..=text.len()).filter(|&at| text.is_char_boundary(at));
        for (start, end) in bounds().flat_map(|end| bounds().map(move |start| (start, end))) {
            assert!(start > end || !mask_part(text, start..end).contains('Z'), "{start}..{end}");
        }
    }

    #[test]
    fn any_text_can_be_masked() {
        let pieces: Vec<_> =
            r#"</token>|>|]]>|<![CDATA[|token|cookie|name|value|Bearer |eyJ|://|:|=| |"|'|\|[|,|;|?|&|@|%|é|.|a1|…"#
                .split('|')
                .collect();
        observe("token", "é%a1…=");
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let masked = mask(&text);
            assert!(masked == text || masked.contains(MASK), "{text}");
        }
    }
}
