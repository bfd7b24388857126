//! Credentials that show by where they stand: in a URL, or after the name of a header.

use std::ops::Range;

use super::known::ELLIPSIS;

/// No credential is looked for further than this from its mark, which keeps the search linear.
const REACH: usize = 1024;

pub fn find(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let mut found =
        Vec::from_iter(in_urls(text).chain(after_cuts(text)).chain(bearer_tokens(&lower)));
    found.extend(query_credentials(text));
    for name in ["authorization", "cookie"] {
        let mut done = 0;
        for (start, _) in lower.match_indices(name) {
            if start >= done
                && let Some(value) = header_value(text, start + name.len(), name)
            {
                done = value.end;
                found.push(value);
            }
        }
    }
    found.retain(|range| !range.is_empty());
    found
}

/// Where the URLs in `text` have a query value whose name marks it as a credential.
pub fn query_credentials(text: &str) -> Vec<Range<usize>> {
    const NAMES: &[&str] = &["auth", "jwt", "key", "pass", "pwd", "sig"];
    const ENDINGS: &[&str] = &[
        "accesskey",
        "apikey",
        "credential",
        "password",
        "secret",
        "signature",
        "subscriptionkey",
        "token",
    ];
    let ends_url = |c: char| c.is_whitespace() || "\"'<>`#".contains(c);
    let (mut found, mut start) = (Vec::new(), 0);
    while let Some(mark) = text[start..].find('?') {
        start += mark + 1;
        let query = text[start..].split(ends_url).next().unwrap_or_default();
        let mut end = start;
        for pair in query.split_inclusive(['&', '?']) {
            let (name, value) = pair.split_once('=').unwrap_or_default();
            end += pair.len();
            let name = name.to_ascii_lowercase().replace(['-', '_'], "");
            if NAMES.contains(&&*name) || ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                // A colon or a backslash at the end belongs to the text around the URL.
                let length = value.trim_end_matches(['&', '?', ':', '\\']).len();
                found.extend((length > 0).then(|| end - value.len()..end - value.len() + length));
            }
        }
        start = end;
    }
    found
}

/// The start of `text` that could be part of one URL.
fn word(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(8 * REACH)];
    text.split(|c: char| c.is_whitespace() || "\"<>`".contains(c)).next().unwrap_or("")
}

fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    let separators = text.match_indices("://").chain(text.match_indices(r":\/\/"));
    separators.filter_map(|(at, separator)| {
        let start = at + separator.len();
        let rest = &text[start..];
        let authority = word(rest.split('/').next()?);
        let length = authority.rfind('@').or_else(|| authority.find(ELLIPSIS)).or_else(|| {
            // What is no port is a password with a `/` in it.
            let port =
                authority.split_once(':')?.1.trim_start_matches(|c: char| c.is_ascii_digit());
            let is_password = port.starts_with(|c: char| c.is_alphabetic() || "+%".contains(c));
            let word = (is_password && !authority.starts_with('[')).then(|| word(rest))?;
            word.rfind('@').or_else(|| word.find(ELLIPSIS))
        })?;
        let is_ssh_account = text[..at].ends_with("ssh") && !rest[..length].contains(':');
        (!is_ssh_account).then_some(start..start + length)
    })
}

/// The end of a URL's credentials, in a text whose start was left out.
fn after_cuts(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(ELLIPSIS).filter_map(|(at, _)| {
        let start = at + ELLIPSIS.len();
        let shown = word(text[start..].split(ELLIPSIS).next()?);
        // The cut may have fallen inside the `://`.
        let authority = shown.trim_start_matches('/').split(['/', '(', '[', '{']).next()?;
        let slashes = shown.len() - shown.trim_start_matches('/').len();
        Some(start + slashes..start + slashes + authority.rfind('@')?)
    })
}

/// A token holds a digit or a sign, which the words of a sentence do not.
fn bearer_tokens(lower: &str) -> impl Iterator<Item = Range<usize>> {
    lower.match_indices("bearer ").filter_map(|(at, scheme)| {
        let start = at + scheme.len();
        let is_part = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
        let token = lower[start..].split(|c| !is_part(c)).next()?.trim_end_matches('.');
        let is_token = token.len() >= 8 && token.contains(|c: char| !c.is_ascii_alphabetic());
        is_token.then_some(start..start + token.len())
    })
}

fn header_value(text: &str, name_end: usize, name: &str) -> Option<Range<usize>> {
    let closes_name = |c: char| "\\\"'[] ".contains(c) || c.is_ascii_digit();
    let rest = text[name_end..].trim_start_matches(closes_name);
    let rest = rest.strip_prefix([':', '='])?.trim_start_matches([' ', '[', '=']);
    let offset = text.len() - rest.len();
    let unescaped = rest.trim_start_matches('\\');
    if unescaped.starts_with(['"', '\'', '`']) {
        let (quote, inner) = rest.split_at(rest.len() - unescaped.len() + 1);
        let is_list = text[..offset].trim_end().ends_with('[');
        let closes = |&at: &usize| match inner[at..].strip_prefix(quote) {
            Some(after) => {
                (!is_list || after.trim_start().starts_with(']')) && !inner[..at].ends_with('\\')
            }
            None => inner[at..].starts_with('\n'),
        };
        let length = inner.char_indices().map(|(at, _)| at).find(closes).unwrap_or(inner.len());
        return Some(offset + quote.len()..offset + quote.len() + length);
    }
    // Prose such as `invalid cookie: no name` and code such as `Cookie: @value` are kept.
    let first_word = rest[..rest.floor_char_boundary(REACH)].split([' ', '\n']).next()?;
    let is_value = name == "authorization" || first_word.contains('=') || first_word == "expected";
    if !is_value || rest.starts_with(['@', '{']) {
        return None;
    }
    // A saved page may be one line, so the next tag ends the value too.
    Some(offset..offset + rest.find(['\r', '\n', '<']).unwrap_or(rest.len()))
}

#[cfg(test)]
mod tests {
    use crate::secrets::Secrets;

    #[test]
    fn credentials_are_masked_and_prose_is_kept() {
        let cases = [
            ("GET https://u:p@ss@h/a@b failed", "GET https://***@h/a@b failed"),
            ("\"https://user:hunt…", "\"https://***…"),
            ("git+ssh://git@h/r.git http://h:80/@a", "git+ssh://git@h/r.git http://h:80/@a"),
            ("https://ghp_tok… https://u:1234…", "https://***… https://***…"),
            ("postgres://u:a/b#c@h/db http://[::a]/@b", "postgres://***@h/db http://[::a]/@b"),
            (r#""https:\/\/u:p@h\/""#, r#""https:\/\/***@h\/""#),
            ("\"…er:pass@h/a\" \"…/u:p@h\" …a, @b", "\"…***@h/a\" \"…/***@h\" …a, @b"),
            (
                "T::EQ(a, 'Bearer eyJhbGci.x') Bearer required.",
                "T::EQ(a, 'Bearer ***') Bearer required.",
            ),
            ("<p>Cookie: a=1; b=2</p><p>kept</p>", "<p>Cookie: ***</p><p>kept</p>"),
            ("Authorization: Bearer abc\nnext", "Authorization: ***\nnext"),
            (r#"{"cookie": "a=\"1\"", "b": 2}"#, r#"{"cookie": "***", "b": 2}"#),
            (r#"{\"Set-Cookie\":[\"a=1\", \"b=2\"]}"#, r#"{\"Set-Cookie\":[\"***\"]}"#),
            (r#"$.Cookie[0]: expected "a", got "b""#, "$.Cookie[0]: ***"),
            ("invalid cookie: no name", "invalid cookie: no name"),
            ("{ Authorization: @token }", "{ Authorization: @token }"),
        ];
        for (text, expected) in cases {
            let mut text = text.to_owned();
            Secrets::default().mask(&mut text);
            assert_eq!(text, expected);
        }
    }
}
