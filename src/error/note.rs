//! A line that is shown below an error's message.

use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Text(String),
    /// Two values differ at `place`.
    Difference {
        place: String,
        expected: String,
        found: String,
    },
}

impl Note {
    /// Each text in it, to be masked or cut.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Text(text) => vec![text],
            Self::Difference { place, expected, found } => vec![place, expected, found],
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
            Self::Difference { place, expected, found } => {
                write!(out, "{place}: expected {expected}, got {found}")
            }
        }
    }
}
