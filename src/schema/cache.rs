//! Schemas and contracts are compiled once for all the tests of a run, and again if a file changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::contract::Contract;
use super::files::{Files, Location};
use super::validator::Validator;
use crate::data::{self, Data};
use crate::error::{Error, Result};
use crate::fql::{Context, Service};
use crate::sandbox::Sandbox;

/// A script may build a new schema in every pass of a loop.
const MAX_ENTRIES: usize = 256;

#[derive(Default)]
pub struct Cache {
    schema_files: Shelf<Schema>,
    inline_schemas: Shelf<Schema>,
    contracts: Shelf<Contract>,
}

impl Service for Cache {}

/// What was compiled, and the files that it came from.
type Entry<T> = (Arc<Files>, Arc<T>);

struct Shelf<T>(Mutex<HashMap<String, Entry<T>>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Shelf<T> {
    fn get(
        &self,
        context: &Context<'_>,
        key: &str,
        make: impl FnOnce(&Arc<Files>) -> Result<T>,
    ) -> Result<Arc<T>> {
        // Held throughout, so that tests which start together do not all parse one spec.
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, made)) = entries.get(key).filter(|(files, _)| files.are_current()) {
            return Ok(Arc::clone(made));
        }
        let files = Arc::new(Files::new(context.service::<Sandbox>()?));
        let made = Arc::new(make(&files)?);
        if entries.len() == MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key.to_owned(), (files, Arc::clone(&made)));
        Ok(made)
    }
}

/// A schema that a test names.
pub struct Schema(Validator);

impl Schema {
    /// `path` may end in a pointer, as in `pets.yaml#/Pet`.
    pub fn load(context: &Context<'_>, path: &str) -> Result<Arc<Self>> {
        context.service::<Cache>()?.schema_files.get(context, path, |files| {
            Validator::for_test(files, &Location::of_path(path)?).map(Self)
        })
    }

    pub fn from_json(context: &Context<'_>, json: &str) -> Result<Arc<Self>> {
        context.service::<Cache>()?.inline_schemas.get(context, json, |files| {
            let schema = data::from_json(json.as_bytes()).map_err(Error::invalid_argument)?;
            Validator::for_test(files, &files.add_inline(schema)?).map(Self)
        })
    }

    /// A line for each of the first few places where `value` does not fit. None if it fits.
    pub fn misfits(&self, value: &Data) -> Result<Vec<String>> {
        self.0.misfits(value)
    }
}

impl Contract {
    pub fn load(context: &Context<'_>, path: &str) -> Result<Arc<Self>> {
        context
            .service::<Cache>()?
            .contracts
            .get(context, path, |files| Self::new(Arc::clone(files), path))
    }
}
