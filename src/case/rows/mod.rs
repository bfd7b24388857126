//! The rows of `each`, from CSV, JSON or YAML.

mod csv;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::data::yaml::Document;
use crate::data::{self, Data, Map};
use crate::error::{Error, Result};
use crate::secrets::FieldName;
use crate::source::Source;

/// One row as JSON, which takes a tenth of the memory of a tree.
#[derive(Clone)]
pub struct Row(Arc<str>);

#[derive(Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    /// The keys that any of them has.
    pub columns: BTreeSet<String>,
}

impl Rows {
    pub fn push(&mut self, data: &Data) {
        for key in data.as_object().into_iter().flat_map(Map::keys) {
            if !self.columns.contains(key) {
                self.columns.insert(key.clone());
            }
        }
        self.rows.push(Row(data.to_string().into()));
    }
}

impl Row {
    pub fn json(&self) -> &str {
        &self.0
    }

    /// `template` with the row's value for each `{column}` or `{column.key}`, if it has any. Other
    /// braces stay, as in `GET /users/{id}`.
    pub fn fill(&self, template: &str) -> Option<String> {
        self.fill_with(template, &mut |_, value| value)
    }

    /// A test's name. A credential in it is masked, and then the row's number tells it from others.
    pub fn name(&self, template: &str, number: usize) -> String {
        let mut has_mask = false;
        let filled = self.fill_with(template, &mut |column, value| {
            let name = column.split('.').fold(FieldName::default(), FieldName::inner);
            let mut shown = match serde_json::from_str(&value) {
                Ok(tree @ (Data::Array(_) | Data::Object(_))) => tree,
                _ => Data::from(value.as_str()),
            };
            let before = shown.clone();
            name.mask_tree(&mut shown);
            if shown == before {
                return value;
            }
            has_mask = true;
            shown.as_str().map_or_else(|| shown.to_string(), str::to_owned)
        });
        match filled {
            Some(name) if !has_mask => name,
            _ => format!("{} [{number}]", filled.as_deref().unwrap_or(template)),
        }
    }

    /// `show` is given the name and the text of each value.
    fn fill_with(
        &self,
        template: &str,
        show: &mut dyn FnMut(&str, String) -> String,
    ) -> Option<String> {
        let (start, rest) = template.split_once('{')?;
        let row: Data = serde_json::from_str(&self.0).ok()?;
        let (mut filled, mut has_value) = (start.to_owned(), false);
        for part in rest.split('{') {
            let found = part.split_once('}').and_then(|(name, after)| {
                let by_path = || name.split('.').try_fold(&row, |value, key| value.get(key));
                Some((name, row.get(name).or_else(by_path)?, after))
            });
            match found {
                Some((name, Data::String(text), after)) => {
                    filled.extend([&show(name, text.clone()), after])
                }
                Some((_, Data::Null, after)) => filled += after,
                Some((name, value, after)) => {
                    filled.extend([&show(name, value.to_string()), after])
                }
                None => filled.extend(["{", part]),
            }
            has_value |= found.is_some();
        }
        has_value.then_some(filled)
    }
}

pub fn read(source: &dyn Source) -> Result<Rows> {
    let extension = Path::new(source.path()).extension().unwrap_or_default().to_ascii_lowercase();
    let (name, mut rows) = (source.name(), Rows::default());
    let add = |item: Data| rows.push(&item);
    match extension.to_str() {
        Some("csv" | "tsv" | "txt") => return csv::read(name, &source.read()?),
        Some("json") => data::for_each_json_item(name, &source.read()?, add)?,
        Some("yaml" | "yml") => Document::for_each_item(name, &source.read()?, add)?,
        _ => return Err(Error::usage("a file of rows ends in .csv, .tsv, .json or .yaml")),
    }
    Ok(rows)
}
