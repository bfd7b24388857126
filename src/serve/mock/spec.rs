//! A spec as a mock serves it. An error names the file, the line, the route and the key.

use std::path::PathBuf;
use std::sync::OnceLock;

use foldhash::HashSet;

use super::example::{self, Samples};
use super::plan::Plan;
use super::{Refusal, history, validation};
use crate::data::Data;
use crate::data::yaml::{Document, Node};
use crate::error::{Error, Result};
use crate::openapi::{self, Files, Location, Lookup, Part, Spec, method_named};
use crate::serve::Entry;
use crate::serve::exchange::{Reply, Request};
use crate::serve::template::Fields;
use crate::{net, text};

const EXTENSION: &str = "x-lab-mock";

pub struct Api {
    spec: Spec,
    /// In the order of the spec's own.
    operations: Vec<Operation>,
    validation: Option<validation::Validation>,
    files: OnceLock<Vec<PathBuf>>,
    /// A line for each operation or path that cannot be served, with the cause.
    pub unserved: Vec<String>,
}

pub struct Operation {
    pub method: &'static str,
    /// As the spec writes it.
    pub path: String,
    /// Its `x-lab-mock`, and the fields of a request that this reads.
    pub plan: Option<(Plan, Fields)>,
    number: usize,
    samples: Samples,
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

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let error = Error::usage(fault.cause);
        if fault.trail.is_empty() { error } else { error.context(fault.trail.join(".")) }
    }
}

/// Notes that a fault lies under a key, or under the item of a list with this number.
pub fn within<T>(step: impl ToString, result: Result<T, Fault>) -> Result<T, Fault> {
    result.map_err(|mut fault| {
        fault.trail.insert(0, step.to_string());
        fault
    })
}

/// How well a request suits one of several operations at the same path. The first field counts most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many fields the path names after its `#`, if the request has them all.
    marks: usize,
    /// Whether the request passes `--mock-validate`.
    is_valid: bool,
    /// How many fields are required, if the request has them all.
    required_fields: Option<usize>,
    has_block: bool,
    is_unmarked: bool,
}

impl Api {
    pub fn load(entry: &Entry) -> Result<Self> {
        let invalid = |cause: String| Error::usage(format!("invalid mock spec {cause}"));
        let (files, root) = Files::of_mock(&entry.path, &entry.rules.root)
            .map_err(|error| invalid(error.to_string()))?;
        let spec = Spec::load(files, root)
            .map_err(|error| invalid(format!("{}: {error}", entry.path.display())))?;
        let operations =
            read_operations(&spec).map_err(|slip| invalid(slip.describe(&spec, entry)))?;
        let validation = entry.rules.validates.then(validation::Validation::new).transpose()?;
        let unserved = find_unserved(&spec, &operations);
        Ok(Self { spec, operations, validation, files: OnceLock::new(), unserved })
    }

    /// The spec as it is now. Fails too if one of its files has stopped being readable.
    pub fn load_again(&self, entry: &Entry) -> Result<Self> {
        let fresh = Self::load(entry)?;
        fresh.files();
        let is_new = |error: &&Error| self.spec.files.failures().all(|known| known != *error);
        let failure = fresh.spec.files.failures().find(is_new).cloned();
        failure.map_or(Ok(fresh), |error| Err(Error::usage(format!("invalid mock spec {error}"))))
    }

    /// Every file of the spec. The first call reads those that no reply has needed yet.
    pub fn files(&self) -> &[PathBuf] {
        self.files.get_or_init(|| {
            let mut named = Vec::new();
            if let Ok(document) = self.spec.document() {
                document.walk(&mut HashSet::default(), &mut named);
            }
            named.extend(self.spec.files.paths());
            named
        })
    }

    /// A path that could not be read counts as one.
    pub fn operation_count(&self) -> usize {
        self.operations.len() + self.spec.unread_paths.len()
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.operations.iter()
    }

    pub fn find(&self, request: &Request<'_>) -> Lookup<'_, Operation> {
        let rank = |&number: &usize| self.rank(&self.operations[number], request);
        match self.spec.routes.find(request.method, request.path, &rank) {
            Lookup::Found(&number, parameters) => {
                Lookup::Found(&self.operations[number], parameters)
            }
            Lookup::OtherMethods(allowed) => Lookup::OtherMethods(allowed),
            Lookup::Missing => Lookup::Missing,
        }
    }

    fn rank(&self, operation: &Operation, request: &Request<'_>) -> Rank {
        let query: Vec<_> = net::form::decode(request.query).collect();
        let has = |name: &str, wanted: &str| {
            let in_query = query.iter().filter(|(own, _)| own == name).map(|(_, it)| it.as_str());
            in_query.chain(request.header(name)).any(|value| wanted.is_empty() || value == wanted)
        };
        let declared = self.declared(operation);
        let marks: Vec<_> = net::form::decode(declared.split_path().1).collect();
        let required = required_fields(&self.spec, declared);
        let has_marks = marks.iter().all(|(name, value)| has(name, value));
        let is_complete = required.iter().all(|name| has(name, ""));
        Rank {
            marks: if has_marks { marks.len() } else { 0 },
            is_valid: self.validate(operation, &[], request).is_ok(),
            required_fields: is_complete.then_some(required.len()),
            has_block: operation.plan.is_some(),
            is_unmarked: marks.is_empty(),
        }
    }

    fn declared(&self, operation: &Operation) -> &openapi::Operation {
        &self.spec.operations[operation.number]
    }

    /// Under `--mock-validate`, refuses a request that does not fit.
    pub fn validate(
        &self,
        operation: &Operation,
        parameters: &[(&str, String)],
        request: &Request<'_>,
    ) -> Result<(), Refusal> {
        let Some(validation) = &self.validation else { return Ok(()) };
        validation.check(&self.spec, self.declared(operation), parameters, request)
    }

    /// Whether the request's `Prefer` names a reply that the operation declares.
    pub fn is_preferred(&self, operation: &Operation, request: &Request<'_>) -> bool {
        example::is_preferred(&self.spec, self.declared(operation), request)
    }

    pub fn route_of(&self, operation: &Operation) -> String {
        self.declared(operation).route()
    }

    /// The reply from the operation's examples and schemas.
    pub fn declared_reply(
        &self,
        operation: &Operation,
        request: &Request<'_>,
    ) -> Result<Reply, Refusal> {
        operation.samples.reply(&self.spec, self.declared(operation), request)
    }
}

/// The names of the query parameters and headers that it requires.
fn required_fields<'a>(spec: &'a Spec, operation: &openapi::Operation) -> Vec<&'a str> {
    let mut parameters = spec.parameters(operation).unwrap_or_default();
    parameters.retain(|it| it.is_required && matches!(it.place, "query" | "header"));
    parameters.iter().map(|parameter| parameter.name).collect()
}

fn find_unserved(spec: &Spec, operations: &[Operation]) -> Vec<String> {
    let mut causes = vec![None; operations.len()];
    let required = |operation| required_fields(spec, operation);
    for alike in spec.routes.alike() {
        for &number in alike.iter().copied().filter(|&&it| operations[it].plan.is_none()) {
            let own = &spec.operations[number];
            let stronger =
                alike.iter().filter(|&&&it| it < number || operations[it].plan.is_some());
            let hiding = stronger.map(|&&it| &spec.operations[it]).find(|other| {
                other.method == own.method
                    && are_twins(own, other)
                    && required(own) == required(other)
            });
            if let Some(other) = hiding {
                causes[number] = Some(format!("{} matches the same requests", other.route()));
            }
        }
    }
    let mut lines =
        Vec::from_iter(spec.unread_paths.iter().map(|(path, it)| format!("{path}: {it}")));
    let mut sound = HashSet::default();
    for ((declared, operation), hidden) in spec.operations.iter().zip(operations).zip(causes) {
        let cause = declared.unroutable.as_ref().map(Error::to_string).or(hidden);
        let unanswered = || match operation.plan {
            Some(_) => None,
            None => example::find_obstacle(spec, declared, &mut sound),
        };
        if let Some(cause) = cause.or_else(unanswered) {
            lines.push(format!("{}: {cause}", declared.route()));
        }
    }
    lines
}

/// A fault, the value that its trail starts at, and the route that this belongs to.
struct Slip {
    fault: Fault,
    at: Box<Location>,
    route: String,
}

/// The value at the end of `trail`, or the nearest one above it that is written.
fn follow<'a>(node: Node<'a>, trail: &[&str]) -> Node<'a> {
    let [step, rest @ ..] = trail else { return node };
    let child = node.get(step).or_else(|| node.items().nth(step.parse().ok()?));
    child.map_or(node, |child| follow(child, rest))
}

impl Slip {
    /// As in `api.yaml:12: GET /users: x-lab-mock.status: expected...`.
    fn describe(self, spec: &Spec, entry: &Entry) -> String {
        let Self { fault, at, route } = self;
        let (name, bytes) = if at.file == spec.root.file {
            // A pipe cannot be read again.
            let bytes = entry.path.is_file().then(|| std::fs::read(&entry.path).ok()).flatten();
            (entry.path.display().to_string(), bytes)
        } else {
            (openapi::without_root(at.file.as_str()), spec.files.bytes(&at.file).ok())
        };
        let document =
            bytes.and_then(|it| Document::parse("", text::decode(&it).ok()?.into()).ok());
        let trail = [at.keys(), fault.trail.clone()].concat();
        let trail: Vec<_> = trail.iter().map(String::as_str).collect();
        let line = document.map(|document| follow(document.root(), &trail).position().place().line);
        let place = line.map_or(name.clone(), |line| format!("{name}:{line}"));
        let mut parts = vec![place, route, fault.trail.join("."), fault.cause];
        parts.retain(|part| !part.is_empty());
        parts.join(": ")
    }
}

fn read_operations(spec: &Spec) -> Result<Vec<Operation>, Slip> {
    let at_top = |fault| Slip { fault, at: spec.root.clone().into(), route: String::new() };
    let paths = spec.document().and_then(|document| document.field("paths")).ok().flatten();
    let Some(paths) = paths.filter(|paths| paths.value.is_object()) else {
        // A spec of webhooks alone is valid, and has nothing to serve.
        if spec.document().is_ok_and(|it| it.value["webhooks"].is_object()) {
            return Ok(Vec::new());
        }
        return within("paths", Err("expected a mapping of paths to operations".into()))
            .map_err(at_top);
    };
    for (path, item) in paths.entries() {
        if !path.starts_with("x-") || path == EXTENSION {
            for item in [Some(item.clone()), item.target().ok().flatten()].into_iter().flatten() {
                let slip =
                    |fault| Slip { fault, at: item.location().into(), route: path.to_owned() };
                check_path(path, item.value).map_err(slip)?;
            }
        }
    }
    let mut operations = Vec::with_capacity(spec.operations.len());
    for (number, declared) in spec.operations.iter().enumerate() {
        let mut plan = None;
        // A block may stand beside a `$ref`, and then wins over one behind it.
        if let Ok(written) = spec.files.at(&declared.location) {
            for part in [written.target().ok().flatten(), Some(written)].into_iter().flatten() {
                let slip =
                    |fault| Slip { fault, at: part.location().into(), route: declared.route() };
                plan = read_plan(&part, declared).map_err(slip)?.or(plan);
            }
        }
        let (method, path) = (declared.method, declared.path.clone());
        operations.push(Operation { method, path, plan, number, samples: Samples::default() });
    }
    check_rivals(spec, &operations)?;
    Ok(operations)
}

fn check_path(path: &str, item: &Data) -> Result<(), Fault> {
    if !path.starts_with('/') {
        return Err("a path must start with `/`".into());
    }
    if path == history::PATH {
        return Err("this path is reserved for the list of requests".into());
    }
    if !item.is_object() && !item.is_null() {
        return Err("expected a mapping of methods to operations".into());
    }
    for (key, value) in item.as_object().into_iter().flatten() {
        let cause = match method_named(key) {
            None if is_like_extension(key) => "belongs under a method, such as `get`",
            None if value.get(EXTENSION).is_some() => "this is no HTTP method",
            _ => continue,
        };
        return within(key, Err(cause.into()));
    }
    Ok(())
}

fn is_like_extension(key: &str) -> bool {
    key.to_ascii_lowercase().contains("lab") && text::nearest(key, [EXTENSION]).is_some()
}

fn read_plan(
    operation: &Part<'_>,
    declared: &openapi::Operation,
) -> Result<Option<(Plan, Fields)>, Fault> {
    let mut keys = operation.value.as_object().into_iter().flat_map(|operation| operation.keys());
    if let Some(slip) = keys.find(|key| *key != EXTENSION && is_like_extension(key)) {
        return within(slip, Err("unknown key; did you mean `x-lab-mock`?".into()));
    }
    let Some(block) = operation.value.get(EXTENSION) else { return Ok(None) };
    // Published specs have paths that no router can take, so only a block makes that an error.
    if let Some(error) = &declared.unroutable {
        return Err(error.clone().into());
    }
    let mut reads = Fields::default();
    let plan = within(EXTENSION, Plan::compile(block, &mut reads))?;
    Ok(Some((plan, reads)))
}

/// Refuses blocks whose paths differ only in the names of their parameters.
fn check_rivals(spec: &Spec, operations: &[Operation]) -> Result<(), Slip> {
    for alike in spec.routes.alike() {
        let planned = alike.into_iter().filter(|&&number| operations[number].plan.is_some());
        let planned: Vec<_> = planned.map(|&number| &spec.operations[number]).collect();
        for (index, own) in planned.iter().enumerate() {
            let is_rival = |other: &&&openapi::Operation| {
                are_twins(own, other) && (other.path != own.path || other.method == own.method)
            };
            if let Some(other) = planned[..index].iter().find(is_rival) {
                let fault = format!("{} matches the same paths", other.route()).into();
                return Err(Slip { fault, at: own.location.clone().into(), route: own.route() });
            }
        }
    }
    Ok(())
}

/// For operations that share a route: whether they do so without a base path, and no `#name` tells
/// them apart.
fn are_twins(one: &openapi::Operation, other: &openapi::Operation) -> bool {
    let outline = |operation: &openapi::Operation| {
        let (path, marks) = operation.split_path();
        (path.trim_end_matches('/').matches('/').count(), marks.to_owned())
    };
    !std::ptr::eq(one, other) && outline(one) == outline(other)
}
