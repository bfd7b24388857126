//! Where a value is. Each file has a URL, for `$ref`s to start from.

use std::{env, fmt};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Url;

use super::invalid;
use crate::error::{Error, Result};
use crate::net::percent_decode;

/// Stands for the file policy's root. It is not `/`, where a URL would swallow a `..` that leaves it.
pub(super) const ROOT: &str = "file:///policy-root/";
/// The name of a schema that a script gives as an object.
pub(super) const INLINE: &str = "(inline)";
const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?').add(b':').add(b' ');

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: Url,
    /// A JSON pointer.
    pub pointer: String,
}

impl Location {
    /// Reads `pets.yaml` or `pets.yaml#/Pet`, which start at the file policy's root.
    pub fn of_path(path: &str) -> Result<Self> {
        let (file, pointer) = path.split_at(path.find("#/").unwrap_or(path.len()));
        if file.contains("://") {
            return Err(not_fetched(file));
        }
        let url = Url::parse(ROOT)
            .and_then(|root| root.join(&utf8_percent_encode(file, NOT_IN_PATH).to_string()));
        let file = url.map_err(|error| invalid(format_args!("{file}: {error}")))?;
        Ok(Self { file, pointer: pointer.trim_start_matches('#').to_owned() })
    }

    /// `pointer` holds the URL's fragment, which may also be the name of an anchor.
    pub fn of_url(mut url: Url) -> Self {
        let pointer = percent_decode(url.fragment().unwrap_or_default()).into_owned();
        url.set_fragment(None);
        Self { file: url, pointer }
    }

    pub fn child(&self, key: &str) -> Self {
        Self { file: self.file.clone(), pointer: child_pointer(&self.pointer, key) }
    }

    /// The steps of its pointer.
    pub fn keys(&self) -> Vec<String> {
        self.pointer
            .split('/')
            .skip(1)
            .map(|key| key.replace("~1", "/").replace("~0", "~"))
            .collect()
    }

    pub fn to_url(&self) -> String {
        format!("{}#{}", self.file, utf8_percent_encode(&self.pointer, NOT_IN_PATH))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&without_root(&self.to_url()))
    }
}

pub(super) fn child_pointer(pointer: &str, key: &str) -> String {
    if key.contains(['~', '/']) {
        return [pointer, "/", &key.replace('~', "~0").replace('/', "~1")].concat();
    }
    [pointer, "/", key].concat()
}

/// A text with each URL of a file in it written as the user's own path.
pub fn without_root(text: &str) -> String {
    let mut text = text.replace(ROOT, "");
    if let Some(folder) = env::current_dir().ok().and_then(|it| Url::from_directory_path(it).ok()) {
        text = text.replace(folder.as_str(), "");
    }
    let text = percent_decode(&text).replace("file:///", "/").replace(&format!("{INLINE}#/"), "#/");
    let text = text.replace(INLINE, "the schema").replace("#:", ":");
    text.strip_suffix('#').unwrap_or(&text).to_owned()
}

pub(super) fn not_fetched(url: &str) -> Error {
    invalid(format_args!("{url} is remote, and Lab fetches no schema"))
        .note("save it as a file, and refer to that")
}
