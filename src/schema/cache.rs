//! Schemas and contracts are compiled once for all the tests of a run, and again if a file changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::contract::Contract;
use super::for_script;
use super::validator::Validator;
use crate::data::{self, Data};
use crate::error::Note;
use crate::error::{Error, Result};
use crate::fql::{Context, Service};
use crate::lock::lock;
use crate::openapi::{Files, Location};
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

struct Shelf<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: AsRef<Files>> Shelf<T> {
    fn get(
        &self,
        context: &Context<'_>,
        key: &str,
        make: impl FnOnce(Files) -> Result<T>,
    ) -> Result<Arc<T>> {
        // Held throughout, so that tests which start together do not all parse one spec.
        let mut entries = lock(&self.0);
        if let Some(made) = entries.get(key).filter(|made| T::as_ref(made).are_current()) {
            return Ok(Arc::clone(made));
        }
        let made = Arc::new(make(Files::new(context.service::<Sandbox>()?)).map_err(for_script)?);
        if entries.len() == MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key.to_owned(), Arc::clone(&made));
        Ok(made)
    }
}

/// A schema that a test names.
pub struct Schema {
    validator: Validator,
    files: Files,
}

impl AsRef<Files> for Schema {
    fn as_ref(&self) -> &Files {
        &self.files
    }
}

impl Schema {
    /// `path` may end in a pointer, as in `pets.yaml#/Pet`.
    pub fn load(context: &Context<'_>, path: &str) -> Result<Arc<Self>> {
        context.service::<Cache>()?.schema_files.get(context, path, |files| {
            Ok(Self { validator: Validator::for_test(&files, &Location::of_path(path)?)?, files })
        })
    }

    pub fn from_json(context: &Context<'_>, json: &str) -> Result<Arc<Self>> {
        context.service::<Cache>()?.inline_schemas.get(context, json, |files| {
            let schema = data::from_json(json.as_bytes()).map_err(Error::invalid_argument)?;
            Ok(Self { validator: Validator::for_test(&files, &files.add_inline(schema)?)?, files })
        })
    }

    /// Each way in which it spells `name`, whatever the letter case.
    pub fn spellings(&self, name: &str) -> Vec<&str> {
        let names = self.validator.property_names.iter().map(String::as_str);
        names.filter(|own| own.eq_ignore_ascii_case(name)).collect()
    }

    /// A line for each of the first few places where `value` does not fit. None if it fits.
    pub fn misfits(&self, value: &Data) -> Result<Vec<Note>> {
        self.validator.misfits(value).map_err(for_script)
    }
}

impl Contract {
    pub fn load(context: &Context<'_>, path: &str) -> Result<Arc<Self>> {
        context.service::<Cache>()?.contracts.get(context, path, |files| Self::new(files, path))
    }
}
