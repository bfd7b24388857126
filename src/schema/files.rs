//! The files of a schema or a spec, read through the file policy. Each has a URL for `$ref`s to
//! start from.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::invalid;
use crate::data::yaml::Document;
use crate::data::{self, Data};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_FILE_SIZE;
use crate::sandbox::Sandbox;
use crate::text;

/// Stands for the file policy's root. It is not `/`, where a URL would swallow a `..` that leaves it.
const ROOT: &str = "file:///policy-root/";
/// The name of a schema that a script gives as an object.
const INLINE: &str = "(inline)";
const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?').add(b':').add(b' ');

/// A value in a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: Url,
    /// A JSON pointer.
    pub pointer: String,
}

impl Location {
    /// Reads `pets.yaml` or `pets.yaml#/Pet`.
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
        let pointer = decode(url.fragment().unwrap_or_default());
        url.set_fragment(None);
        Self { file: url, pointer }
    }

    pub fn child(&self, key: &str) -> Self {
        let key = key.replace('~', "~0").replace('/', "~1");
        Self { file: self.file.clone(), pointer: format!("{}/{key}", self.pointer) }
    }

    pub fn to_url(&self) -> String {
        format!("{}#{}", self.file, utf8_percent_encode(&self.pointer, NOT_IN_PATH))
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&without_root(&self.to_url()))
    }
}

/// A text with each URL of a file in it written as the user's own path.
pub fn without_root(text: &str) -> String {
    let text = decode(text).replace(ROOT, "").replace(&format!("{INLINE}#/"), "#/");
    let text = text.replace(INLINE, "the schema").replace("#:", ":");
    text.strip_suffix('#').unwrap_or(&text).to_owned()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub struct Files {
    sandbox: Arc<Sandbox>,
    read: Mutex<HashMap<Url, File>>,
}

struct File {
    /// Its path and its bytes, unless a script gave it.
    source: Option<(String, Vec<u8>)>,
    data: Arc<Data>,
}

impl Files {
    pub fn new(sandbox: Arc<Sandbox>) -> Self {
        Self { sandbox, read: Mutex::default() }
    }

    pub fn add_inline(&self, schema: Data) -> Result<Location> {
        let location = Location::of_path(INLINE)?;
        let file = File { source: None, data: Arc::new(schema) };
        self.read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(location.file.clone(), file);
        Ok(location)
    }

    pub fn get(&self, url: &Url) -> Result<Arc<Data>> {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = read.get(url) {
            return Ok(Arc::clone(&file.data));
        }
        let path = match url.as_str().strip_prefix(ROOT) {
            Some(path) => decode(path),
            // The policy refuses it in its own words.
            None if url.scheme() == "file" => format!("..{}", decode(url.path())),
            None => return Err(not_fetched(url.as_str())),
        };
        let bytes = self.sandbox.read(&path).map_err(|error| match error.kind {
            ErrorKind::Script => invalid(error)
                .note("the path starts at --policy-fs-root, by default the working folder"),
            _ => error,
        })?;
        let data = Arc::new(parse(&path, &bytes)?);
        read.insert(url.clone(), File { source: Some((path, bytes)), data: Arc::clone(&data) });
        Ok(data)
    }

    /// A copy of the value at `location`.
    pub fn value(&self, location: &Location) -> Result<Data> {
        let found = self.get(&location.file)?.pointer(&location.pointer).cloned();
        found.ok_or_else(|| invalid(format_args!("there is nothing at {location}")))
    }

    /// The value at `location`, or at the end of the `$ref`s that start there, and where it is.
    pub fn follow(&self, mut location: Location) -> Result<(Location, Data)> {
        let mut seen = Vec::new();
        loop {
            let value = self.value(&location)?;
            let Some(reference) = value["$ref"].as_str() else { return Ok((location, value)) };
            let target = location.file.join(reference);
            let target =
                target.map_err(|error| invalid(format_args!("{location}: $ref: {error}")))?;
            seen.push(std::mem::replace(&mut location, Location::of_url(target)));
            if seen.contains(&location) {
                return Err(invalid(format_args!("the $ref at {location} leads back to itself")));
            }
        }
    }

    /// Whether no file has changed since it was read. A test may write a spec that it downloaded.
    pub fn are_current(&self) -> bool {
        let read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let mut sources = read.values().filter_map(|file| file.source.as_ref());
        sources.all(|(path, bytes)| self.sandbox.read(path).is_ok_and(|now| now == *bytes))
    }
}

fn not_fetched(url: &str) -> Error {
    invalid(format_args!("{url} is remote, and Lab fetches no schema"))
        .note("save it as a file, and refer to that")
}

fn parse(path: &str, bytes: &[u8]) -> Result<Data> {
    let in_file = |problem: String| invalid(format_args!("{path}: {problem}"));
    if bytes.len() > MAX_FILE_SIZE {
        return Err(in_file(text::too_large()));
    }
    let text = text::decode(bytes).map_err(in_file)?;
    if path.to_ascii_lowercase().ends_with(".json") {
        return data::from_json_file(&text)
            .map_err(|error| in_file(format!("invalid JSON: {error}")));
    }
    Document::parse(path, text).map(Document::into_data).map_err(|error| match &error.place {
        Some(place) => in_file(format!("{error} at line {} column {}", place.line, place.column)),
        None => in_file(error.to_string()),
    })
}
