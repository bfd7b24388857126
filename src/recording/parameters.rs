//! A test's parameters, searched by value and by path.

use std::sync::Arc;

use crate::data::{Data, Map};

/// A value at more paths than this is tied to none of them. The search lists one more, to show that.
pub const MAX_PATHS: usize = 16;

/// All that a test is given: by the run, its suite, its steps and its row.
#[derive(Clone, Default)]
pub struct Parameters(pub Vec<Arc<Map>>);

/// A parameter's name, then keys and indexes.
pub type Path = Vec<String>;

impl Parameters {
    /// The strings and numbers among them that occur in `text`, each with the paths that have it.
    pub(super) fn within(&self, text: &str) -> Vec<(&str, Vec<Path>)> {
        let mut found = Vec::new();
        for (name, value) in self.0.iter().flat_map(|map| map.iter()) {
            search(value, text, &mut vec![name.clone()], &mut found);
        }
        found
    }

    /// There may be several, since each step can set a parameter anew.
    pub(super) fn values_at<'a>(&'a self, path: &'a [String]) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(move |map| {
            let (name, keys) = path.split_first()?;
            text_of(keys.iter().try_fold(map.get(name)?, child)?)
        })
    }
}

fn search<'a>(data: &'a Data, text: &str, path: &mut Path, found: &mut Vec<(&'a str, Vec<Path>)>) {
    if let Some(value) = text_of(data).filter(|value| !value.is_empty() && text.contains(value)) {
        match found.iter_mut().find(|(known, _)| *known == value) {
            None => found.push((value, vec![path.clone()])),
            Some((_, paths)) if paths.len() <= MAX_PATHS && !paths.contains(path) => {
                paths.push(path.clone());
            }
            Some(_) => {}
        }
    }
    let items = data.as_array().into_iter().flatten().enumerate();
    let fields = data.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
    for (key, inner) in items.map(|(index, item)| (index.to_string(), item)).chain(fields) {
        path.push(key);
        search(inner, text, path, found);
        path.pop();
    }
}

fn child<'a>(data: &'a Data, key: &String) -> Option<&'a Data> {
    data.get(key).or_else(|| data.get(key.parse::<usize>().ok()?))
}

fn text_of(data: &Data) -> Option<&str> {
    data.as_str().or_else(|| Some(data.as_number()?.as_str()))
}
