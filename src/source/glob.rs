//! Patterns for paths: `*`, `?`, `[a-z]`, `**` and `{a,b}`.

use glob::{MatchOptions, Pattern};

use crate::error::{Error, Result};
use crate::net;

const MAX_ALTERNATIVES: usize = 1000;

pub struct Glob {
    alternatives: Vec<Pattern>,
    options: MatchOptions,
}

impl Glob {
    /// A pattern as a shell reads it: only `**` crosses a `/`.
    pub fn new(pattern: &str) -> Result<Self> {
        Self::build(pattern, true)
    }

    /// A pattern in which `*` crosses `/` too.
    pub fn filter(pattern: &str) -> Result<Self> {
        Self::build(pattern, false)
    }

    /// The [`Self::filter`] in a location's query (`filter=*.fql`, without the `?`), if it has one.
    pub fn from_query(query: &str) -> Result<Option<Self>> {
        let mut filter = None;
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let pattern = pair
                .strip_prefix("filter=")
                .ok_or_else(|| Error::usage("only `?filter=GLOB` is supported"))?;
            if filter.is_some() {
                return Err(Error::usage(
                    "give one `filter`; `{a,b}` matches either of two patterns",
                ));
            }
            filter = Some(Self::filter(&net::percent_decode(pattern))?);
        }
        Ok(filter)
    }

    fn build(pattern: &str, require_literal_separator: bool) -> Result<Self> {
        let invalid = |why: &str| Error::usage(format!("invalid glob `{pattern}`: {why}"));
        let mut pending = vec![pattern.to_owned()];
        let mut alternatives = Vec::new();
        while let Some(text) = pending.pop() {
            if pending.len() + alternatives.len() >= MAX_ALTERNATIVES {
                return Err(invalid("more than 1000 alternatives"));
            }
            if let Some((before, choices, after)) = innermost_braces(&text) {
                pending.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
                continue;
            }
            let compiled = Pattern::new(&text).or_else(|error| match require_literal_separator {
                true => Err(error),
                // The library takes `**` only as a whole segment; in a filter it equals `*`.
                false => Pattern::new(&text.replace("**", "*")),
            });
            alternatives.push(compiled.map_err(|error| invalid(error.msg))?);
        }
        let options = MatchOptions { require_literal_separator, ..MatchOptions::new() };
        Ok(Self { alternatives, options })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.alternatives.iter().any(|pattern| pattern.matches_with(path, self.options))
    }

    /// False only if no path under `folder` can match.
    #[cfg(feature = "git")]
    pub fn may_match_under(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        self.alternatives.iter().map(Pattern::as_str).any(|pattern| {
            let open_start = pattern.find(['*', '?', '[']).map(|wildcard| &pattern[..wildcard]);
            pattern.starts_with(&folder)
                || open_start.is_some_and(|start| folder.starts_with(start))
        })
    }
}

fn innermost_braces(text: &str) -> Option<(&str, &str, &str)> {
    let open = text[..text.rfind('}')?].rfind('{')?;
    let (choices, after) = text[open + 1..].split_once('}')?;
    Some((&text[..open], choices, after))
}
