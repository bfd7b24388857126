//! The parts of a URL that no output may show.

use std::borrow::Cow;

use super::Url;
use crate::secrets;

/// `text` as given, less any `user:password@` and with the credentials in its query masked. It need
/// not be a valid URL.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    // An unescaped `/`, `?` or `#` in a password makes the URL invalid, and hides where it ends.
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let searched = if Url::parse(&format!("any://{authority}")).is_ok() { authority } else { rest };
    match searched.rfind('@') {
        Some(at) => format!("{scheme}://{}", secrets::mask_query(&rest[at + 1..])).into(),
        None => secrets::mask_query(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_even_in_a_bad_url() {
        for (text, expected) in [
            ("git+https://u:p@h/r.git@v1//t", "git+https://h/r.git@v1//t"),
            ("https://u:p@ss@h/a b", "https://h/a b"),
            ("https://u:p/ss@h/a", "https://h/a"),
            ("https://h/a@b", "https://h/a@b"),
            ("tests/a@b.fql", "tests/a@b.fql"),
            ("https://u:p@h/a?v=1&Private_Token=a%2Fb#c", "https://h/a?v=1&Private_Token=***#c"),
            (
                "https://h/?X-Amz-Signature=é1b2c3&sig=1:2abcd: 404",
                "https://h/?X-Amz-Signature=***&sig=***: 404",
            ),
            ("https://h/?author=a&keyword=b&token=", "https://h/?author=a&keyword=b&token="),
        ] {
            assert_eq!(without_credentials(text), expected);
        }
    }
}
