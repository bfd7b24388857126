//! The operations of a spec, and the paths at which each is found.

use super::{Files, Location, Part, Routes, invalid};
use crate::data::Data;
use crate::error::{Error, Result};

const METHODS: [&str; 8] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE"];
/// A server's variables multiply, and few of them are in its path.
const MAX_SERVER_URLS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Swagger2,
    OpenApi30,
    /// And later ones.
    OpenApi31,
}

impl Version {
    pub fn of(document: &Data) -> Option<Self> {
        // YAML reads `3.0` as a number.
        let starts =
            |key: &str, start| document[key].to_string().trim_matches('"').starts_with(start);
        if starts("openapi", "3.0") {
            Some(Self::OpenApi30)
        } else if starts("openapi", "3") {
            Some(Self::OpenApi31)
        } else {
            starts("swagger", "2").then_some(Self::Swagger2)
        }
    }
}

pub struct Spec {
    pub files: Files,
    pub root: Location,
    /// A mock's spec need not name one.
    pub version: Option<Version>,
    pub operations: Vec<Operation>,
    /// Each leads to a number in `operations`.
    pub routes: Routes<usize>,
    /// The paths whose `$ref` leads nowhere, so that their operations are unknown.
    pub unread_paths: Vec<(String, Error)>,
}

pub struct Operation {
    /// In upper case.
    pub method: &'static str,
    /// As the spec writes it, such as `/orders/{id}` or `/orders#archive`.
    pub path: String,
    /// It may be a `$ref`.
    pub location: Location,
    /// That of its entry in `paths`.
    pub(super) item: Location,
    /// Why no request can reach it.
    pub unroutable: Option<Error>,
}

impl Operation {
    /// As messages and tests name it: `GET /orders/{id}`.
    pub fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// Its path, and what follows a `#` or a `?` there. That tells operations at one path apart.
    pub fn split_path(&self) -> (&str, &str) {
        self.path.split_once(['#', '?']).unwrap_or((&self.path, ""))
    }
}

pub fn method_named(key: &str) -> Option<&'static str> {
    METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(key))
}

impl Spec {
    pub fn load(files: Files, root: Location) -> Result<Self> {
        let document = files.at(&root)?;
        let (mut operations, mut bases, mut unread_paths) = (Vec::new(), Vec::new(), Vec::new());
        let shared_bases = match document.value["basePath"].as_str() {
            Some(base) => vec![tidy(base)],
            None => base_paths(&document).unwrap_or_default(),
        };
        let paths = document.field("paths")?.map(|paths| paths.entries()).unwrap_or_default();
        for (path, item) in paths.iter().filter(|(path, _)| path.starts_with('/')) {
            let mut entries = item.entries();
            match item.follow() {
                Ok(referred) if referred == *item => {}
                Ok(referred) => {
                    let is_new = |(key, _): &(&str, _)| item.value.get(key).is_none();
                    entries.extend(referred.entries().into_iter().filter(is_new));
                }
                Err(error) if error.is_limit() => return Err(error),
                Err(error) => unread_paths.push(((*path).to_owned(), error)),
            }
            for (key, operation) in entries {
                let Some(method) = method_named(key) else { continue };
                let own_bases = base_paths(&operation).or_else(|| base_paths(item));
                bases.push(own_bases.unwrap_or_else(|| shared_bases.clone()));
                operations.push(Operation {
                    method,
                    path: (*path).to_owned(),
                    location: operation.location(),
                    item: item.location(),
                    unroutable: None,
                });
            }
        }
        let routes = route(&mut operations, &bases);
        let version = Version::of(document.value);
        Ok(Self { files, root, version, operations, routes, unread_paths })
    }

    pub fn document(&self) -> Result<Part<'_>> {
        self.files.at(&self.root)
    }

    /// What an operation has under `key`.
    pub fn field(&self, operation: &Operation, key: &str) -> Result<Option<Part<'_>>> {
        self.files.at(&operation.location)?.field(key)
    }
}

/// Each operation is found under its base paths, and also with none, as behind a gateway.
fn route(operations: &mut [Operation], bases: &[Vec<String>]) -> Routes<usize> {
    let mut routes = Routes::new();
    // These go first, so that a path as it is written wins over another one with its base.
    for (number, operation) in operations.iter_mut().enumerate() {
        let added = routes.add(operation.split_path().0, operation.method, number);
        operation.unroutable = added.err().map(invalid);
    }
    for (number, (operation, bases)) in operations.iter().zip(bases).enumerate() {
        let path = operation.split_path().0;
        for base in bases.iter().filter(|base| !base.is_empty()) {
            // A base that is no path spoils only the routes under it.
            routes.add(&format!("{base}{path}"), operation.method, number).ok();
            if path == "/" {
                routes.add(base, operation.method, number).ok();
            }
        }
    }
    routes
}

/// The paths of the `servers` of `owner`, if it has any.
fn base_paths(owner: &Part<'_>) -> Option<Vec<String>> {
    let servers = owner.field("servers").ok()??.value.as_array().filter(|all| !all.is_empty())?;
    let mut paths = Vec::new();
    for url in servers.iter().flat_map(server_urls) {
        let path = tidy(match url.split_once("//") {
            Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
            None => url.trim_start_matches('.'),
        });
        if !paths.contains(&path) && paths.len() < MAX_SERVER_URLS {
            paths.push(path);
        }
    }
    Some(paths)
}

/// With a slash before it and none after it. The root is empty.
fn tidy(path: &str) -> String {
    format!("/{}", path.trim_matches('/')).trim_end_matches('/').to_owned()
}

/// A server's URL, for each value that its variables may have.
fn server_urls(server: &Data) -> Vec<String> {
    let mut urls = vec![server["url"].as_str().unwrap_or_default().to_owned()];
    for (name, variable) in server["variables"].as_object().into_iter().flatten() {
        let placeholder = format!("{{{name}}}");
        let choices = variable["enum"].as_array().into_iter().flatten();
        let mut filled = Vec::new();
        for value in [&variable["default"]].into_iter().chain(choices).take(MAX_SERVER_URLS) {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            filled.extend(urls.iter().map(|url| url.replace(&placeholder, &value)));
        }
        filled.truncate(MAX_SERVER_URLS);
        urls = filled;
    }
    urls
}
