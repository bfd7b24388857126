//! Reading an OpenAPI document into routes. An error names the file, the line, the route and the key.

use std::path::Path;
use std::sync::OnceLock;

use super::example::Sample;
use super::history;
use super::plan::Plan;
use super::routes::Routes;
use crate::data::yaml::{Document, Node};
use crate::data::{self, Data};
use crate::error::{Error, Result};
use crate::serve::template::Fields;
use crate::{net, text};

const EXTENSION: &str = "x-lab-mock";
const METHODS: [&str; 8] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE"];
/// A longer chain of references is taken for a loop.
const MAX_REFERENCES: usize = 64;

pub enum Operation {
    Planned(Plan, Fields),
    /// Its `responses`, and the reply that is built from them when it is first needed.
    Example(Data, OnceLock<Result<Sample>>),
}

/// A cause, and the keys that lead to it.
pub struct Fault {
    cause: String,
    trail: Vec<String>,
}

impl<T: Into<String>> From<T> for Fault {
    fn from(cause: T) -> Self {
        Self { cause: cause.into(), trail: Vec::new() }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

/// Notes that a fault lies under a key, or under the item of a list with this number.
pub fn within<T>(step: impl ToString, result: Result<T, Fault>) -> Result<T, Fault> {
    result.map_err(|mut fault| {
        fault.trail.insert(0, step.to_string());
        fault
    })
}

pub fn load(path: &Path) -> Result<(Data, Routes<Operation>)> {
    let file = path.display();
    let source = text::read_file(path)
        .map_err(|error| Error::usage(format!("cannot read mock spec {file}: {error}")))?;
    let is_json = path.extension().is_some_and(|name| name.eq_ignore_ascii_case("json"));
    let document = match source.trim_start().starts_with('{').then(|| data::from_json_file(&source))
    {
        Some(Ok(document)) => Ok(document),
        Some(Err(error)) if is_json => Err(error.to_string()),
        _ => Document::parse("", source.clone())
            .map(Document::into_data)
            .map_err(|error| describe_syntax(&error)),
    };
    let document =
        document.map_err(|cause| Error::usage(format!("invalid mock spec {file}: {cause}")))?;
    match within("paths", read_paths(&document)) {
        Ok(routes) => Ok((document, routes)),
        Err(fault) => {
            Err(Error::usage(format!("invalid mock spec {file}{}", fault.describe(&source))))
        }
    }
}

fn describe_syntax(error: &Error) -> String {
    let Some(place) = &error.place else { return error.to_string() };
    let hint =
        if place.excerpt.contains("{{") { "; a template needs quotes around it" } else { "" };
    format!("{error} at line {} column {}{hint}", place.line, place.column)
}

/// The value at the end of `trail`, or the nearest one above it that is written.
fn follow<'a>(node: Node<'a>, trail: &[&str]) -> Node<'a> {
    let [step, rest @ ..] = trail else { return node };
    let child = node.get(step).or_else(|| node.items().nth(step.parse().ok()?));
    child.map_or(node, |child| follow(child, rest))
}

impl Fault {
    /// As in `:12: GET /users: x-lab-mock.status: expected...`.
    fn describe(&self, source: &str) -> String {
        let trail: Vec<_> = self.trail.iter().map(String::as_str).collect();
        let document = Document::parse("", source.to_owned()).ok();
        let line = document.map(|document| follow(document.root(), &trail).position().place().line);
        let (route, keys) = match &trail[..] {
            [_, path, method, keys @ ..] if method_named(method).is_some() => {
                (format!("{} {path}", method.to_uppercase()), keys)
            }
            [_, path, keys @ ..] => ((*path).to_owned(), keys),
            keys => (String::new(), keys),
        };
        let mut parts = vec![route, keys.join("."), self.cause.clone()];
        parts.retain(|part| !part.is_empty());
        format!("{}: {}", line.map(|line| format!(":{line}")).unwrap_or_default(), parts.join(": "))
    }
}

fn method_named(key: &str) -> Option<&'static str> {
    METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(key))
}

fn read_paths(document: &Data) -> Result<Routes<Operation>, Fault> {
    let paths = document["paths"].as_object().ok_or("expected a mapping of paths to operations")?;
    let mut routes = Routes::new();
    for (path, item) in
        paths.iter().filter(|(path, _)| !path.starts_with("x-") || *path == EXTENSION)
    {
        within(path, read_path(path, item, document, &mut routes))?;
    }
    Ok(routes)
}

fn read_path(
    path: &str,
    item: &Data,
    document: &Data,
    routes: &mut Routes<Operation>,
) -> Result<(), Fault> {
    if !path.starts_with('/') {
        return Err("a path must start with `/`".into());
    }
    if path == history::PATH {
        return Err("this path is reserved for the list of requests".into());
    }
    if !item.is_object() && !item.is_null() {
        return Err("expected a mapping of methods to operations".into());
    }
    // A path that is described in another file has no routes here; the others still work.
    let referred = item.get("$ref").and_then(|_| resolve(document, item).ok());
    for (key, operation) in
        [Some(item), referred].into_iter().filter_map(|it| it?.as_object()).flatten()
    {
        let outcome = match method_named(key) {
            Some(method) => add_route(path, method, operation, routes),
            None if is_like_extension(key) => Err("belongs under a method, such as `get`".into()),
            None if operation.get(EXTENSION).is_some() => Err("this is no HTTP method".into()),
            None => Ok(()),
        };
        within(key, outcome)?;
    }
    Ok(())
}

fn is_like_extension(key: &str) -> bool {
    text::nearest(key, [EXTENSION]).is_some() && key.to_ascii_lowercase().contains("lab")
}

fn add_route(
    path: &str,
    method: &'static str,
    operation: &Data,
    routes: &mut Routes<Operation>,
) -> Result<(), Fault> {
    let mut keys = operation.as_object().into_iter().flat_map(|operation| operation.keys());
    if let Some(slip) = keys.find(|key| *key != EXTENSION && is_like_extension(key)) {
        return within(slip, Err("unknown key; did you mean `x-lab-mock`?".into()));
    }
    let Some(block) = operation.get(EXTENSION) else {
        let example = Operation::Example(operation["responses"].clone(), OnceLock::new());
        // Published specs have paths that no router can take. They must not stop the others.
        routes.add(path, method, example).ok();
        return Ok(());
    };
    let mut reads = Fields::default();
    let plan = within(EXTENSION, Plan::compile(block, &mut reads))?;
    let alike = routes.add(path, method, Operation::Planned(plan, reads))?;
    let mut planned =
        alike.iter().filter(|route| matches!(route.operation, Operation::Planned(..)));
    planned.next_back();
    match planned.find(|route| route.path != path || route.method == method) {
        Some(other) => {
            Err(format!("{} {} matches the same paths", other.method, other.path).into())
        }
        None => Ok(()),
    }
}

/// Follows `$ref`s within the document.
pub fn resolve<'a>(document: &'a Data, mut node: &'a Data) -> Result<&'a Data> {
    for _ in 0..MAX_REFERENCES {
        let Some(reference) = node["$ref"].as_str() else { return Ok(node) };
        let pointer = reference.strip_prefix('#').map(net::percent_decode);
        node = (pointer.and_then(|pointer| document.pointer(&pointer))).ok_or_else(|| {
            Error::usage(format!("the $ref {reference:?} is not found in this file"))
        })?;
    }
    Err(Error::usage("a $ref leads back to itself"))
}
