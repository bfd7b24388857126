//! A test's `expect`.

use std::borrow::Cow;

use super::Row;
use super::snapshot::Snapshot;
use crate::data::yaml::{Node, Position};
use crate::error::Result;

pub const EXPECT_KEYS: &[&str] = &["error", "snapshot", "ignore"];
pub const ERROR_KEYS: &[&str] = &["contains"];

#[derive(Clone)]
pub enum Expectation {
    Success,
    /// `contains` may be empty.
    Error {
        contains: String,
        position: Option<Position>,
    },
    Snapshot(Snapshot, Position),
}

impl Expectation {
    pub fn any_error() -> Self {
        Self::Error { contains: String::new(), position: None }
    }

    pub fn read(node: Node<'_>) -> Result<Self> {
        let section = node.section(EXPECT_KEYS)?;
        match (section.get("error"), section.get("snapshot"), section.get("ignore")) {
            (None, None, None) => Ok(Self::Success),
            (Some(error), None, None) if error.data.is_null() => {
                Err(error.must_be("`{}`, or a mapping with `contains`"))
            }
            (Some(error), None, None) => {
                let contains =
                    error.section(ERROR_KEYS)?.get("contains").map_or(Ok(""), Node::text)?;
                Ok(Self::Error { contains: contains.to_owned(), position: Some(error.position()) })
            }
            (None, Some(path), ignore) => {
                let ignored = ignore.into_iter().flat_map(Node::one_or_many).map(Node::filled_text);
                let snapshot =
                    Snapshot::new(path.filled_text()?, &ignored.collect::<Result<Vec<_>>>()?);
                Ok(Self::Snapshot(snapshot.map_err(|why| node.error(why))?, path.position()))
            }
            _ => {
                Err(node
                    .error("`expect` takes either `error`, or `snapshot` with optional `ignore`"))
            }
        }
    }

    /// With the row's value for each `{column}` in `contains`, or in the snapshot's path. A text
    /// that would become blank stays, since a blank `contains` accepts any error.
    pub fn for_row(&self, row: Option<&Row>) -> Cow<'_, Self> {
        let (Some(row), false) = (row, matches!(self, Self::Success)) else {
            return Cow::Borrowed(self);
        };
        let mut filled = self.clone();
        if let Self::Error { contains: text, .. } | Self::Snapshot(Snapshot { path: text, .. }, _) =
            &mut filled
            && let Some(with_values) = row.fill(text).filter(|it| !it.trim().is_empty())
        {
            *text = with_values;
        }
        Cow::Owned(filled)
    }

    pub fn snapshot_path(&self) -> Option<&str> {
        match self {
            Self::Snapshot(snapshot, _) => Some(&snapshot.path),
            _ => None,
        }
    }
}
