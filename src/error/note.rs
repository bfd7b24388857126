//! A line that is shown below an error's message.

use std::fmt::{self, Display};
use std::slice;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Text(String),
    /// Where two values differ, what was expected there, and what was found.
    Difference([String; 3]),
}

impl Note {
    pub fn difference(place: String, expected: String, found: String) -> Self {
        Self::Difference([place, expected, found])
    }

    /// The parts of a [`Note::Difference`].
    pub fn as_difference(&self) -> Option<&[String; 3]> {
        match self {
            Self::Text(_) => None,
            Self::Difference(parts) => Some(parts),
        }
    }

    /// Each text in it, to be masked or cut.
    pub fn texts_mut(&mut self) -> &mut [String] {
        match self {
            Self::Text(text) => slice::from_mut(text),
            Self::Difference(parts) => parts,
        }
    }
}

impl<Text: Into<String>> From<Text> for Note {
    fn from(text: Text) -> Self {
        Self::Text(text.into())
    }
}

impl Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Difference([place, expected, found]) => {
                write!(out, "{place}: expected {expected}, got {found}")
            }
        }
    }
}
