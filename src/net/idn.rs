//! Host names that are not ASCII.
//!
//! The `url` crate is built without Unicode tables, so that a build without `idn` stays small.

use std::borrow::Cow;

use super::UrlError;

/// A URL or reference with its host, if it names one, in the `xn--` form.
pub fn with_ascii_host(text: &str) -> Result<Cow<'_, str>, UrlError> {
    if text.is_ascii() && !text.contains('%') {
        return Ok(text.into());
    }
    let text = text.trim_start_matches(|c| c <= ' ');
    let after_scheme = super::split_scheme(text).map_or(text, |(_, rest)| rest);
    let rest = after_scheme.trim_start_matches(['/', '\\']);
    let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    let user_length = authority.rfind('@').map_or(0, |at| at + 1);
    let host = authority[user_length..].split(':').next().unwrap_or_default();
    let name = super::percent_decode(host.trim_end());
    // With three slashes, as in `file:///é`, it is the start of a path.
    if name.is_ascii() || after_scheme.len() - rest.len() != 2 {
        return Ok(text.into());
    }
    let start = text.len() - rest.len() + user_length;
    Ok([&text[..start], &to_ascii(&name)?, &text[start + host.len()..]].concat().into())
}

/// The mapping and the encoding of UTS 46.
#[cfg(feature = "idn")]
fn to_ascii(name: &str) -> Result<String, UrlError> {
    use unicode_normalization::UnicodeNormalization;

    const MAX_LABEL_LENGTH: usize = 63;
    let mapped: String = idna_mapping::Mapper::new(name.chars(), false).nfc().collect();
    // A sign such as `／` maps to one that would end the host. U+FFFD marks a forbidden letter.
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c) || !c.is_ascii();
    if mapped.is_empty() || !mapped.chars().all(is_allowed) || mapped.contains('\u{fffd}') {
        return Err(UrlError::Host);
    }
    let encode = |label: &str| match label {
        _ if label.is_ascii() => Some(label.to_owned()),
        _ if label.chars().count() > MAX_LABEL_LENGTH => None,
        _ => Some(format!("xn--{}", idna::punycode::encode_str(label)?)),
    };
    let labels: Option<Vec<_>> = mapped.split('.').map(encode).collect();
    Ok(labels.ok_or(UrlError::Host)?.join("."))
}

#[cfg(not(feature = "idn"))]
fn to_ascii(_: &str) -> Result<String, UrlError> {
    Err(UrlError::NeedsIdn)
}

#[cfg(all(test, feature = "idn"))]
mod tests {
    use crate::net::{Url, UrlError};

    #[test]
    fn a_name_has_one_ascii_form() {
        let base = Url::parse("http://a/").unwrap();
        for (reference, expected) in [
            ("http://ü:p@Bücher.test:81/ü", "http://xn--bcher-kva.test:81/%C3%BC"),
            ("//bu\u{308}cher。test?a", "http://xn--bcher-kva.test/?a"),
            ("https://b%C3%BCcher.test", "https://xn--bcher-kva.test/"),
            ("/ü", "http://a/%C3%BC"),
            ("file:///ü", "file:///%C3%BC"),
            ("http://faß.test", "http://xn--fa-hia.test/"),
            ("http://ｌocal\u{ad}host", "http://localhost/"),
            ("http://１２７.1", "http://127.0.0.1/"),
        ] {
            assert_eq!(base.join(reference).unwrap().to_string(), expected);
        }
        for text in ["http://a／b.test", "http://a＠b.test", "http://ü b", "http://\u{ad}/a"] {
            assert_eq!(Url::parse(text), Err(UrlError::Host), "{text}");
        }
    }
}
