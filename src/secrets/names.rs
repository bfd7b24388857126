//! The one list of names that mark a credential, for headers, cookies, query fields, JSON keys and
//! parameters alike.

/// A word that ends in one of these names a credential: `token`, `accesstoken`, `PGPASSWORD`.
const CREDENTIAL_ENDINGS: &[&str] = &[
    "authorisation",
    "authorization",
    "credential",
    "credentials",
    "jwt",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
    "sessid",
    "sessionid",
    "token",
];
const CREDENTIAL_WORDS: &[&str] = &["bearer", "csrf", "otp", "pass", "totp", "xsrf"];
const LIKELY_WORDS: &[&str] =
    &["auth", "passwords", "secrets", "session", "sid", "sig", "signature", "tokens"];
/// Before `key`, these make it a credential.
const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "app",
    "auth",
    "client",
    "encryption",
    "license",
    "master",
    "private",
    "secret",
    "session",
    "signing",
    "subscription",
];
/// Before `key` or `token`, these make it an ordinary value.
const PUBLIC_KINDS: &[&str] = &[
    "cache",
    "continuation",
    "cursor",
    "foreign",
    "idempotency",
    "next",
    "page",
    "pagination",
    "partition",
    "prev",
    "previous",
    "primary",
    "public",
    "sort",
    "sync",
];
/// At the end of a name these change nothing: `password_confirmation` is a password.
const NEUTRAL_WORDS: &[&str] =
    &["again", "confirm", "confirmation", "hash", "header", "repeat", "value"];
/// At the end of a name these say that it only tells about a credential: `token_url`.
const DESCRIBING_WORDS: &[&str] = &[
    "at", "endpoint", "error", "expires", "expiry", "field", "file", "id", "input", "label",
    "name", "path", "selector", "type", "uri", "url",
];
/// Only these are known to say nothing private.
const PUBLIC_HEADERS: &[&str] = &[
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-type",
    "git-protocol",
    "range",
    "user-agent",
];
/// Only so many bytes at the end of a name are read.
pub const MAX_NAME: usize = 64;

/// What a name says about its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Ordinary,
    /// `code`, which is a credential in OAuth and nowhere else.
    Code,
    /// Ordinary in most records, and a credential in many URLs and parameters, as `key` is.
    Vague,
    /// More often a credential than not, as `session` is.
    Likely,
    Credential,
    /// A list of `name=value`.
    Cookie,
    /// One `name=value`, and its attributes.
    SetCookie,
}

pub fn is_public_header(name: &str) -> bool {
    PUBLIC_HEADERS.iter().any(|public| public.eq_ignore_ascii_case(name))
}

/// A name counts by its whole words, and most by its last: `monkey` and `token_type` are ordinary.
pub fn meaning(name: &str) -> Meaning {
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME))..];
    let mut buffer = [0; MAX_NAME];
    let buffer = &mut buffer[..name.len()];
    buffer.copy_from_slice(name.as_bytes());
    buffer.make_ascii_lowercase();
    let lower = str::from_utf8(buffer).unwrap_or_default();

    let (mut last_word, mut last_meaning) = ("", Meaning::Ordinary);
    let mut has_credential_word = false;
    for word in words(name.as_bytes()).map(|range| &lower[range]) {
        if !NEUTRAL_WORDS.contains(&word) {
            last_meaning = meaning_of_word(last_word, word);
            last_word = word;
            has_credential_word |= last_meaning == Meaning::Credential;
        }
    }
    let is_qualified = has_credential_word && !DESCRIBING_WORDS.contains(&last_word);
    // Such as `API_KEY_PROD`.
    if last_meaning == Meaning::Ordinary && is_qualified { Meaning::Vague } else { last_meaning }
}

fn meaning_of_word(previous: &str, word: &str) -> Meaning {
    // The word before an ending may be joined to it, as in `apikey`.
    let kind_of = |ending: &str| match word.strip_suffix(ending)? {
        "" => Some(previous),
        joined => Some(joined),
    };
    if kind_of("key").or(kind_of("token")).is_some_and(|kind| PUBLIC_KINDS.contains(&kind)) {
        return Meaning::Ordinary;
    }
    let is_credential = CREDENTIAL_WORDS.contains(&word)
        || CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending))
        || kind_of("key")
            .or(kind_of("keys"))
            .is_some_and(|kind| SECRET_KEYS.iter().any(|secret| kind.ends_with(secret)));
    match (previous, word) {
        _ if is_credential => Meaning::Credential,
        ("session", "id") => Meaning::Credential,
        ("set", "cookie") => Meaning::SetCookie,
        (_, "cookie" | "cookies") => Meaning::Cookie,
        (_, "key") => Meaning::Vague,
        (_, "code") => Meaning::Code,
        _ if LIKELY_WORDS.contains(&word) => Meaning::Likely,
        _ => Meaning::Ordinary,
    }
}

/// The runs of letters in a name, split again where camel case starts a word: `X`, `API`, `Key`.
fn words(name: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts_word = |at: usize| {
        let is_before_lower = name.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        name[at].is_ascii_uppercase() && (name[at - 1].is_ascii_lowercase() || is_before_lower)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..name.len()).find(|&at| name[at].is_ascii_alphabetic())?;
        let ends_word = |&at: &usize| !name[at].is_ascii_alphabetic() || starts_word(at);
        end = (start + 1..name.len()).find(ends_word).unwrap_or(name.len());
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_by_its_words() {
        let cases = [
            (
                Meaning::Credential,
                "access_token refreshToken X-Api-Key XAPIKey apikey PGPASSWORD jwt db.pass \
                 user[password] password2 password_confirmation client_secret JSESSIONID \
                 session_id Proxy-Authorization next-auth.session-token csrfmiddlewaretoken",
            ),
            (Meaning::Vague, "key STRIPE_KEY API_KEY_PROD"),
            (
                Meaning::Ordinary,
                "monkey keyword author passenger compass bypass secretary tokenizer token_type \
                 tokenUrl nextPageToken pagetoken public_key Idempotency-Key passwordSelector é",
            ),
        ];
        for (expected, names) in cases {
            for name in names.split(' ') {
                assert_eq!(meaning(name), expected, "{name}");
            }
        }
    }
}
