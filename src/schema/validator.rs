//! One compiled schema. The `boon` crate does the validating.

use std::collections::{BTreeSet, HashMap};
use std::error::Error as StandardError;
use std::sync::{Arc, Mutex};

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader};
use url::Url;

use super::keywords::{self, Dialect};
use super::long_texts::Patterns;
use super::prepare::{self, Documents, Subject};
use super::{invalid, misfits, own_checks};
use crate::data::{self, Data, Map};
use crate::error::{Error, Note, Result};
use crate::lock::lock;
use crate::openapi::{Files, Location, Part, Spec, Version, without_root};

pub struct Validator {
    schemas: Schemas,
    root: SchemaIndex,
    patterns: Patterns,
    /// The names in its `properties` and `required`, at any depth.
    pub property_names: BTreeSet<String>,
}

impl Validator {
    /// `dialect` holds unless the schema's file declares one.
    pub fn compile(
        files: &Files,
        root: &Location,
        dialect: Dialect,
        subject: Subject,
    ) -> Result<Self> {
        let documents = prepare::prepare(files, root, dialect, subject)?;
        let mut property_names = BTreeSet::new();
        if subject == Subject::Any {
            documents.values().flatten().for_each(|schema| add_names(schema, &mut property_names));
        }
        let mut patterns = Patterns::default();
        documents.values().flatten().for_each(|schema| patterns.add(schema));
        let mut compiler = Compiler::new();
        own_checks::register(&mut compiler);
        compiler.use_loader(Box::new(Loader(documents)));
        let mut schemas = Schemas::new();
        let root = compiler.compile(&root.to_url(), &mut schemas).map_err(explain)?;
        Ok(Self { schemas, root, patterns, property_names })
    }

    /// As [`Validator::compile`], for a schema that a test names: it must check something.
    pub fn for_test(files: &Files, root: &Location) -> Result<Self> {
        let (document, schema) = (files.top(&root.file)?.value, files.at(root)?.value);
        if root.pointer.is_empty() && Version::of(document).is_some() {
            return Err(invalid(format_args!("{root} is an OpenAPI spec"))
                .note(format!("name one schema in it, as in {root}#/components/schemas/Pet")));
        }
        let validator = Self::compile(files, root, Dialect::Plain, Subject::Any)?;
        if let Data::Object(schema) = schema
            && !schema.contains_key("$schema")
            && !keywords::checks_something(schema)
        {
            return Err(invalid(format_args!("{root} checks nothing"))
                .note("give it a `type`, `properties` or another rule"));
        }
        Ok(validator)
    }

    /// A line for each of the first few places where `value` does not fit. None if it fits.
    pub fn misfits(&self, value: &Data) -> Result<Vec<Note>> {
        self.patterns.try_on(value)?;
        match self.schemas.validate(value, self.root) {
            Ok(()) => Ok(Vec::new()),
            Err(error) if misfits::has_cycle(&error) => Err(invalid("a $ref leads back to itself")),
            Err(error) => Ok(misfits::describe(&error, value)),
        }
    }
}

fn add_names(schema: &Data, names: &mut BTreeSet<String>) {
    data::visit_all("", schema, &mut |_, part| {
        let required = part["required"].as_array().into_iter().flatten();
        names.extend(required.filter_map(Data::as_str).map(str::to_owned));
        names.extend(part["properties"].as_object().into_iter().flat_map(Map::keys).cloned());
    });
}

/// The schemas of one spec, each compiled when it is first needed.
pub struct Validators {
    subject: Subject,
    compiled: Mutex<HashMap<Location, Arc<Validator>>>,
}

impl Validators {
    pub fn for_requests() -> Self {
        Self { subject: Subject::Request, compiled: Mutex::default() }
    }

    pub(super) fn for_replies() -> Self {
        Self { subject: Subject::Reply, compiled: Mutex::default() }
    }

    pub(super) fn misfits(
        &self,
        spec: &Spec,
        schema: &Part<'_>,
        value: &Data,
    ) -> Result<Vec<Note>> {
        self.get(spec, schema.location())?.misfits(value)
    }

    fn get(&self, spec: &Spec, schema: Location) -> Result<Arc<Validator>> {
        let mut compiled = lock(&self.compiled);
        if let Some(validator) = compiled.get(&schema) {
            return Ok(Arc::clone(validator));
        }
        let dialect = Dialect::OpenApi(spec.version.unwrap_or(Version::OpenApi30));
        let validator = Arc::new(Validator::compile(&spec.files, &schema, dialect, self.subject)?);
        compiled.insert(schema, Arc::clone(&validator));
        Ok(validator)
    }
}

/// Takes the place of the crate's own loader, which would read any file.
struct Loader(Documents);

impl UrlLoader for Loader {
    fn load(&self, url: &str) -> Result<Data, Box<dyn StandardError>> {
        let unknown = || {
            invalid(format_args!("{url} is no draft from 4 to 2020-12, and Lab fetches no schema"))
        };
        Ok(self.0.get(&Url::parse(url)?).ok_or_else(unknown)?.clone()?)
    }
}

fn explain(error: CompileError) -> Error {
    match error {
        CompileError::LoadUrlError { src, .. } => match src.downcast::<Error>() {
            Ok(error) => *error,
            Err(other) => invalid(other),
        },
        CompileError::ValidationError { url, src } => {
            let mut error =
                invalid(format_args!("{} breaks the rules of its draft", without_root(&url)));
            error.notes = misfits::describe_rules(&src);
            error
        }
        other => invalid(without_root(&format!("{other:#}"))),
    }
}
