//! `application/x-www-form-urlencoded`: the syntax of query strings and form bodies.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::percent_decode;

pub const CONTENT_TYPE: &str = "application/x-www-form-urlencoded";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// One name or value, in pieces.
pub fn escape(text: &str) -> impl Iterator<Item = &str> {
    utf8_percent_encode(text, RESERVED).map(|piece| if piece == "%20" { "+" } else { piece })
}

pub fn unescape(text: &str) -> String {
    percent_decode(&text.replace('+', " ")).into_owned()
}

pub fn encode(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut form = String::new();
    for (name, value) in pairs {
        if !form.is_empty() {
            form.push('&');
        }
        form.extend(escape(name.as_ref()).chain(["="]).chain(escape(value.as_ref())));
    }
    form
}

/// The pairs in their order. A name with no `=` has an empty value.
pub fn decode(text: &str) -> impl Iterator<Item = (String, String)> {
    text.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (unescape(name), unescape(value))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_text_survives() {
        let pairs = [("a b".to_owned(), "1+1=2&é%20#".to_owned()), ("c".to_owned(), String::new())];
        let text = super::encode(pairs.clone());
        assert_eq!(text, "a+b=1%2B1%3D2%26%C3%A9%2520%23&c=");
        assert_eq!(super::decode(&text).collect::<Vec<_>>(), pairs);
    }
}
