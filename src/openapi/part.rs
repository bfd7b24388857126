//! A value in a file, from which `$ref`s can be followed.

use std::path::PathBuf;
use std::{fmt, ptr};

use foldhash::HashSet;
use url::Url;

use super::location::{Location, child_pointer, without_root};
use super::{Files, invalid};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::net::percent_decode;

/// A longer chain of references is taken for a loop.
const MAX_REFERENCES: usize = 64;

#[derive(Clone)]
pub struct Part<'a> {
    pub value: &'a Data,
    pointer: String,
    files: &'a Files,
    file: &'a Url,
    /// All of that file.
    top: &'a Data,
}

/// Two parts are equal if they are the same place.
impl PartialEq for Part<'_> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.value, other.value)
    }
}

impl fmt::Display for Part<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location().fmt(out)
    }
}

impl<'a> Part<'a> {
    pub(super) fn top(files: &'a Files, file: &'a Url, top: &'a Data) -> Self {
        Self { value: top, pointer: String::new(), files, file, top }
    }

    pub fn location(&self) -> Location {
        Location { file: self.file.clone(), pointer: self.pointer.clone() }
    }

    /// Its key, or for a whole file its name without the extension.
    pub fn name(&self) -> String {
        match self.location().keys().pop() {
            Some(key) => key,
            None => {
                let file = self.file.path().rsplit('/').next().unwrap_or_default();
                percent_decode(file.rsplit_once('.').map_or(file, |(stem, _)| stem)).into_owned()
            }
        }
    }

    fn child(&self, key: &str, value: &'a Data) -> Self {
        Self { value, pointer: child_pointer(&self.pointer, key), ..*self }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.value.get(key).map(|value| self.child(key, value))
    }

    /// The mapping or the list under `key`, which may be a `$ref`. A broken one gives nothing.
    pub fn collection(&self, key: &str) -> Option<Self> {
        self.get(key)?.follow().ok()
    }

    /// The entries of the mapping under `key`.
    pub fn entries_of(&self, key: &str) -> Vec<(&'a str, Self)> {
        self.collection(key).map(|mapping| mapping.entries()).unwrap_or_default()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.child(key, value))).collect()
    }

    /// The items of the list under `key`.
    pub fn items_of(&self, key: &str) -> Vec<Self> {
        let Some(list) = self.collection(key) else { return Vec::new() };
        let items = list.value.as_array().into_iter().flatten().enumerate();
        items.map(|(index, item)| list.child(&index.to_string(), item)).collect()
    }

    /// The value that a JSON pointer names in the same file.
    pub(super) fn find(&self, pointer: &str) -> Result<Self> {
        let part = |value| Self { value, pointer: pointer.to_owned(), ..*self };
        let missing = || invalid(format_args!("there is nothing at {}", part(self.top)));
        self.top.pointer(pointer).map(part).ok_or_else(missing)
    }

    fn url_of(&self, reference: &str) -> Result<Url> {
        self.file.join(reference).map_err(|error| invalid(format_args!("{self}: $ref: {error}")))
    }

    /// What a reference that is written here names.
    pub fn resolve(&self, reference: &str) -> Result<Self> {
        match reference.strip_prefix('#') {
            Some(pointer) => self.find(&percent_decode(pointer)),
            None => self.files.at(&Location::of_url(self.url_of(reference)?)),
        }
    }

    /// The bytes of a file that is named here, for a mock to send.
    pub fn read(&self, reference: &str) -> Result<Vec<u8>> {
        let url = self.url_of(reference)?;
        self.refuse_hidden(&url)?;
        self.files.bytes(&url)
    }

    /// As [`Self::follow`], for a value that a mock is to send.
    pub fn follow_to_send(&self) -> Result<Self> {
        let target = self.follow()?;
        self.refuse_hidden(target.file)?;
        Ok(target)
    }

    /// As in a served folder. A spec from elsewhere must not get `.env` sent out.
    fn refuse_hidden(&self, url: &Url) -> Result<()> {
        if url != self.file && self.files.is_hidden(url) {
            return Err(invalid(format_args!("{} is a hidden file", without_root(url.as_str()))));
        }
        Ok(())
    }

    /// What its `$ref` names, if it has one.
    pub fn target(&self) -> Result<Option<Self>> {
        let target = self.value["$ref"].as_str().map(|reference| self.resolve(reference));
        target.transpose().map_err(|error| error.context(format_args!("the $ref at {self}")))
    }

    /// Itself, or the end of the `$ref`s that start here.
    pub fn follow(&self) -> Result<Self> {
        let mut part = self.clone();
        for _ in 0..MAX_REFERENCES {
            match part.target()? {
                Some(target) => part = target,
                None => return Ok(part),
            }
        }
        Err(invalid(format_args!("the $ref at {self} leads back to itself")))
    }

    /// The value under `key`, beside a `$ref` or else behind it, with its own `$ref`s followed.
    pub fn field(&self, key: &str) -> Result<Option<Self>> {
        let found = match self.get(key) {
            Some(own) => Some(own),
            None => self.follow()?.get(key),
        };
        found.map(|part| part.follow()).transpose()
    }

    /// Whether `key` is true, beside a `$ref` or else behind it.
    pub fn is_set(&self, key: &str) -> bool {
        self.field(key).is_ok_and(|flag| flag.is_some_and(|flag| *flag.value == true))
    }

    /// Follows every `$ref` in it and in what those name, outside `x-` extensions, and gives the
    /// first that leads nowhere. The values at the addresses in `seen` are passed over, and the
    /// files that `externalValue`s name are added to `named`.
    pub fn walk(&self, seen: &mut HashSet<usize>, named: &mut Vec<PathBuf>) -> Option<Error> {
        let (mut broken, mut targets, mut values) = (None, vec![self.clone()], Vec::new());
        while let Some(part) = targets.pop() {
            if seen.insert(ptr::from_ref(part.value).addr()) {
                values.push(part.value);
                broken = broken.or(part.follow().err());
            }
            while let Some(value) = values.pop() {
                values.extend(value.as_array().into_iter().flatten());
                for (key, value) in value.as_object().into_iter().flatten() {
                    match value.as_str() {
                        Some(reference) if key == "$ref" => match part.resolve(reference) {
                            Ok(target) => targets.push(target),
                            Err(error) => broken = broken.or(Some(error)),
                        },
                        Some(name) if key == "externalValue" => {
                            named.extend(
                                part.url_of(name).ok().and_then(|url| self.files.path(&url)),
                            );
                        }
                        // A header's name may start so too.
                        None if !key.starts_with("x-") || value.get("$ref").is_some() => {
                            values.push(value);
                        }
                        _ => {}
                    }
                }
            }
        }
        broken
    }
}
