//! The paths that a snapshot's `ignore` names.

use crate::data::{Data, Step};

/// Stands in a snapshot for an ignored value, which may be a token or differ on every run.
const PLACEHOLDER: &str = "(ignored)";

/// The segments of each path. `*` stands for any key or index.
#[derive(Clone)]
pub struct IgnoredPaths(Vec<Vec<String>>);

impl IgnoredPaths {
    pub fn new(paths: &[&str]) -> Result<Self, &'static str> {
        let paths: Vec<_> = paths.iter().map(|path| segments(path)).collect();
        if paths.iter().any(|path| path.is_empty() || *path == ["*"]) {
            return Err("`ignore` cannot leave out the whole result");
        }
        Ok(Self(paths))
    }

    pub fn covers(&self, path: &[Step<'_>]) -> bool {
        self.0.iter().any(|segments| {
            segments.len() <= path.len()
                && segments.iter().zip(path).all(|(segment, step)| matches(segment, *step))
        })
    }

    /// Puts the placeholder at each ignored path. Gives whether anything is left to compare.
    pub fn replace_in(&self, data: &mut Data) -> bool {
        replace(data, &self.0.iter().map(Vec::as_slice).collect::<Vec<_>>()) == Left::Something
    }

    pub fn unmatched(&self, data: &Data) -> impl Iterator<Item = String> {
        self.0.iter().filter(|path| !may_match(data, path)).map(|path| path.join("."))
    }

    pub fn is_replaced_in(&self, data: &Data) -> bool {
        let mut replaced = data.clone();
        self.replace_in(&mut replaced);
        replaced == *data
    }
}

/// How much of a value is still compared, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Left {
    Nothing,
    /// Only that it is an object or a list.
    Shell,
    Something,
}

/// `paths` holds what remains of each ignored path that leads to `data`.
fn replace(data: &mut Data, paths: &[&[String]]) -> Left {
    if paths.iter().any(|path| path.is_empty()) {
        *data = PLACEHOLDER.into();
        return Left::Nothing;
    }
    let enter = |step: Step<'_>, child: &mut Data| {
        let through = paths.iter().filter(|path| matches(&path[0], step));
        replace(child, &through.map(|path| &path[1..]).collect::<Vec<_>>())
    };
    match data {
        _ if paths.is_empty() => Left::Something,
        Data::Array(items) => {
            let left = items.iter_mut().enumerate().map(|(at, item)| enter(Step::Index(at), item));
            // While the items themselves count, so does their number.
            match left.max() {
                Some(Left::Nothing) => Left::Shell,
                _ => Left::Something,
            }
        }
        Data::Object(fields) => {
            let left = fields.iter_mut().map(|(key, value)| enter(Step::Key(key), value));
            left.max().map_or(Left::Something, |most| most.max(Left::Shell))
        }
        _ => Left::Something,
    }
}

/// An empty list does not show what its items would have.
fn may_match(data: &Data, path: &[String]) -> bool {
    let [first, rest @ ..] = path else { return true };
    let leads_on = |step, child| matches(first, step) && may_match(child, rest);
    match data {
        Data::Array(items) => {
            items.is_empty()
                || items.iter().enumerate().any(|(at, item)| leads_on(Step::Index(at), item))
        }
        Data::Object(fields) => fields.iter().any(|(key, value)| leads_on(Step::Key(key), value)),
        _ => false,
    }
}

fn matches(segment: &str, step: Step<'_>) -> bool {
    match step {
        _ if segment == "*" => true,
        Step::Key(key) => segment == key,
        Step::Index(index) => segment.parse() == Ok(index),
    }
}

/// Reads `items.*.id`, and also a path as a difference shows it: `$.items[0]["a.b"]`.
fn segments(path: &str) -> Vec<String> {
    let is_rooted = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
    let path = path.strip_prefix('$').filter(is_rooted).unwrap_or(path);
    let mut segments = Vec::new();
    for (index, part) in path.split('"').enumerate() {
        if index % 2 == 1 {
            segments.push(part.to_owned());
        } else {
            let names = part.split(['.', '[', ']']).filter(|name| !name.is_empty());
            segments.extend(names.map(str::to_owned));
        }
    }
    segments
}
