//! Reading a file that users write, such as a suite. Every error has the line of its key.

use std::fmt::Display;
use std::ptr;
use std::sync::Arc;

use super::{Document, Layout, Position};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::text;

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    pub data: &'a Data,
    layout: &'a Layout,
}

/// A mapping whose keys are all known.
#[derive(Clone, Copy)]
pub struct Section<'a>(pub Node<'a>);

impl<'a> Section<'a> {
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.0.get(key)
    }

    /// [`Self::get`], for a key that may be left empty.
    pub fn filled(self, key: &str) -> Option<Node<'a>> {
        self.get(key).filter(|node| !node.data.is_null())
    }
}

impl<'a> Node<'a> {
    pub(super) fn root(document: &'a Document) -> Self {
        Self { document, data: &document.data, layout: &document.layout }
    }

    /// The keys and values of a mapping. Any other value has none.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let fields = self.data.as_object().into_iter().flatten().zip(&self.layout.children);
        fields.map(move |((key, data), layout)| (key.as_str(), Self { data, layout, ..self }))
    }

    /// The items of a list. Any other value has none.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = self.data.as_array().into_iter().flatten().zip(&self.layout.children);
        items.map(move |(data, layout)| Self { data, layout, ..self })
    }

    /// The items of a list, or else the value alone.
    pub fn one_or_many(self) -> impl Iterator<Item = Self> {
        let is_single = !self.data.is_array() && !self.data.is_null();
        self.items().chain(is_single.then_some(self))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(name, _)| *name == key).map(|(_, node)| node)
    }

    /// Whether it or a value in it defines an anchor.
    pub fn holds_anchor(self) -> bool {
        self.layout.has_anchor || self.children().any(Self::holds_anchor)
    }

    fn children(self) -> impl Iterator<Item = Self> {
        self.entries().map(|(_, node)| node).chain(self.items())
    }

    pub fn position(self) -> Position {
        let Layout { key, value, .. } = *self.layout;
        Position { file: Arc::clone(&self.document.file), key, value }
    }

    /// The keys that lead to it, as in `tests[2].expect.error`.
    pub fn path(self) -> String {
        let path = self.document.root().path_to(self.layout).unwrap_or_default();
        path.trim_start_matches('.').to_owned()
    }

    fn path_to(self, target: &Layout) -> Option<String> {
        if ptr::eq(self.layout, target) {
            return Some(String::new());
        }
        let by_key = |(key, node): (&str, Self)| Some(format!(".{key}{}", node.path_to(target)?));
        let by_index = |(at, node): (usize, Self)| Some(format!("[{at}]{}", node.path_to(target)?));
        self.entries().find_map(by_key).or_else(|| self.items().enumerate().find_map(by_index))
    }

    pub fn error(self, message: impl Display) -> Error {
        Error::usage(message).in_place(self.position().place())
    }

    /// `what` is like "a list".
    pub fn must_be(self, what: impl Display) -> Error {
        self.error(format_args!("`{}` must be {what}", self.path()))
    }

    /// For a value whose key is none of `known`.
    pub fn unknown_key(self, key: &str, known: &[&str]) -> Error {
        let error = self.error(format_args!("unknown key `{}`", self.path()));
        match text::nearest(key, known.iter().copied()) {
            Some(nearest) => error.suggest(Some(nearest)),
            None => error.note(format!("the keys here are: {}", known.join(", "))),
        }
    }

    pub fn section(self, known: &[&str]) -> Result<Section<'a>> {
        if !self.data.is_object() {
            return Err(self.must_be(format_args!("a mapping (keys: {})", known.join(", "))));
        }
        match self.entries().find(|(key, _)| !known.contains(key)) {
            Some((key, node)) => Err(node.unknown_key(key, known)),
            None => Ok(Section(self)),
        }
    }

    /// A scalar as it is written, so that `1.10` does not become `1.1`.
    pub fn text(self) -> Result<&'a str> {
        match self.data {
            Data::String(text) => Ok(text),
            Data::Number(_) | Data::Bool(_) => {
                let written = &self.document.file.text[std::ops::Range::from(self.layout.value)];
                Ok(written.split_whitespace().next_back().unwrap_or(written))
            }
            _ => Err(self.must_be("text")),
        }
    }

    pub fn filled_text(self) -> Result<&'a str> {
        let text = if self.data.is_null() { "" } else { self.text()? };
        if text.trim().is_empty() { Err(self.must_be("filled in")) } else { Ok(text) }
    }
}
