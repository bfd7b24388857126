//! The addresses in a page: resolving them, taking them apart, and showing them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::fql::{Error, Result, Text, Value};
use crate::net::{self, Url};
use crate::text;

/// A page that was parsed from text has no usable base, and resolves only absolute URLs.
fn join(base: &str, reference: &str) -> Option<Url> {
    let base = Url::parse(base).ok().filter(|base| base.path().starts_with('/') || base.is_http());
    let url = base.or_else(|| Url::parse(reference).ok())?.join(reference).ok()?;
    // A request keeps a `'` in its query as written. A link does not.
    let query = url.query().filter(|_| url.is_http()).map(|query| query.replace('\'', "%27"));
    Some(if query.is_some() { url.with_query(query.as_deref()) } else { url })
}

/// What the links of a document are relative to.
pub struct Base {
    pub url: Text,
    encoding: &'static Encoding,
}

impl Base {
    /// From a document's `baseURI` and `characterSet`.
    pub fn new(url: Text, encoding: &str) -> Self {
        Self { url, encoding: Encoding::for_label(encoding.as_bytes()).unwrap_or(UTF_8) }
    }

    /// A link's query is sent in the encoding of its page.
    pub fn encode_query<'a>(&self, link: &'a str) -> Cow<'a, str> {
        let end = link.find('#').unwrap_or(link.len());
        let start = link[..end].find('?').unwrap_or(end);
        let is_http = || join(&self.url, link).is_some_and(|url| url.is_http());
        if self.encoding == UTF_8 || link[start..end].is_ascii() || !is_http() {
            return link.into();
        }
        let mut encoded = link[..start].to_owned();
        for letter in link[start..end].chars() {
            let mut buffer = [0; 4];
            let (bytes, _, is_lacking) = self.encoding.encode(letter.encode_utf8(&mut buffer));
            // A letter that the encoding lacks has become `&#233;`.
            let unsafe_bytes = if is_lacking { NON_ALPHANUMERIC } else { &AsciiSet::EMPTY };
            encoded.extend(percent_encode(&bytes, unsafe_bytes));
        }
        (encoded + &link[end..]).into()
    }
}

pub fn resolve(base: &str, reference: &str) -> Option<Text> {
    join(base, reference).map(|url| url.to_string().into())
}

/// The fields of a JavaScript `URL`.
pub fn parts(base: &str, reference: &str) -> Option<Value> {
    let url = join(base, reference)?;
    let (username, password) = url.credentials().unwrap_or_default();
    let port = url.port();
    let hostname =
        if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let host = port.map_or(hostname.clone(), |port| format!("{hostname}:{port}"));
    let origin = if host.is_empty() { "null".into() } else { format!("{}://{host}", url.scheme()) };
    let marked = |mark, part: Option<&str>| {
        part.filter(|part| !part.is_empty()).map(|part| format!("{mark}{part}")).unwrap_or_default()
    };
    let fields = [
        ("href", url.to_string()),
        ("protocol", format!("{}:", url.scheme())),
        ("username", username),
        ("password", password),
        ("host", host),
        ("hostname", hostname),
        ("port", port.map(|port| port.to_string()).unwrap_or_default()),
        ("pathname", url.path().into()),
        ("search", marked('?', url.query())),
        ("hash", marked('#', url.fragment())),
        ("origin", origin),
    ];
    Some(Value::object(fields.map(|(name, text)| (name, text.into()))))
}

/// For a message: short, and without credentials.
pub fn display(url: &str) -> String {
    text::abbreviate(&net::without_credentials(url), 300)
}

/// Refuses a glob for whole URLs that starts as none does, such as `login*` or `localhost:3000/*`.
pub fn check_glob_start(glob: &str) -> Result<()> {
    const SCHEMES: [&str; 7] = ["http:", "https:", "about:", "blob:", "data:", "ws:", "wss:"];
    let wildcard = glob.find(['*', '?', '[', '{', '\\']);
    let may_have = |scheme: &&str| {
        glob.starts_with(scheme) || wildcard.is_some_and(|at| scheme.starts_with(&glob[..at]))
    };
    if SCHEMES.iter().any(may_have) {
        return Ok(());
    }
    Err(Error::invalid_argument(format_args!("no URL can match `{glob}`"))
        .note(format!("the glob is for the whole URL: write \"*{glob}\"")))
}
