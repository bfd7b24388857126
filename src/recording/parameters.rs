//! Which parameter each credential came from, so that a replay can tell it from a wrong one.
//!
//! A recording keeps the parameter's name and nothing of its value. With a hash, anyone who has the
//! file could try passwords against it.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::data::{Data, Map};
use crate::secrets;

/// All that a test is given: by the run, its suite, its steps and its row.
#[derive(Clone, Default)]
pub struct Parameters(pub Vec<Arc<Map>>);

/// By stand-in, the parameter that had its value, as a path of keys and indexes.
pub type Sources = BTreeMap<String, Vec<String>>;

impl Parameters {
    /// Where they have the credential that was `sent`. Nothing if that is in several places: naming
    /// them could tell that a password is the user's name.
    pub(super) fn path_of(&self, sent: &str) -> Option<Vec<String>> {
        let (password, mut found) = (basic_password(sent), Vec::new());
        let wanted = [sent, password.as_deref().unwrap_or(sent)];
        for (name, value) in self.0.iter().flat_map(|map| map.iter()) {
            search(value, wanted, &mut vec![name.clone()], &mut found);
        }
        found.pop().filter(|_| found.is_empty())
    }

    /// Whether the credential that is `sent` is the one at `path`.
    pub(super) fn has_at(&self, path: &[String], sent: &str) -> bool {
        let Some((name, keys)) = path.split_first() else { return false };
        let password = basic_password(sent);
        let is_sent =
            |text| secrets::are_same_value(text, sent) || password.as_deref() == Some(text);
        let values = self.0.iter().filter_map(|map| keys.iter().try_fold(map.get(name)?, child));
        values.filter_map(text_of).any(is_sent)
    }
}

fn search(data: &Data, wanted: [&str; 2], path: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    if text_of(data).is_some_and(|text| wanted.contains(&text)) && !found.contains(path) {
        found.push(path.clone());
    }
    let items = data.as_array().into_iter().flatten().enumerate();
    let fields = data.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
    for (key, inner) in items.map(|(index, item)| (index.to_string(), item)).chain(fields) {
        path.push(key);
        search(inner, wanted, path, found);
        path.pop();
    }
}

fn child<'a>(data: &'a Data, key: &String) -> Option<&'a Data> {
    data.get(key).or_else(|| data.get(key.parse::<usize>().ok()?))
}

fn text_of(data: &Data) -> Option<&str> {
    data.as_str().or_else(|| Some(data.as_number()?.as_str()))
}

/// The password in what follows `Basic `. One stand-in takes the place of it and the user together.
pub(super) fn basic_password(encoded: &str) -> Option<String> {
    let pair = BASE64_STANDARD.decode(encoded).ok()?;
    Some(str::from_utf8(&pair).ok()?.split_once(':')?.1.to_owned())
}
