//! A route as a test names it: `POST /charges`, `GET /users/{id}` or `GET /users/7`.

use std::iter;

use super::spec::{Api, Operation};
use crate::error::{Error, Result};
use crate::openapi::Lookup;
use crate::serve::exchange::{Head, Request};
use crate::text;

pub struct Route {
    pub method: String,
    /// As the spec writes it. Without a `#name`, it stands for all the operations at that path.
    path: String,
    /// The parameters that were given a value.
    values: Vec<(String, String)>,
}

impl Route {
    /// Fails unless `api` has the route, so that no slip reads as "never called".
    pub fn parse(text: &str, api: &Api) -> Result<Self> {
        let parts = text.trim().split_once(' ').map(|(method, path)| (method, path.trim_start()));
        let Some((method, path)) = parts.filter(|(_, path)| path.starts_with('/')) else {
            return Err(Error::usage(format_args!(
                "expected a method and a path, such as \"POST /charges\", got {text:?}"
            )));
        };
        let method = method.to_ascii_uppercase();
        let unknown = || Error::usage(format_args!("the spec has no route {text:?}"));
        let head = Head::new(&method, without_name(path), iter::empty());
        let (operation, parameters) = match api.find(&head.request(&[])) {
            Lookup::Found(operation, parameters) => (operation, parameters),
            Lookup::OtherMethods(methods) => {
                return Err(unknown().note(format!("this path takes only {methods}")));
            }
            Lookup::Missing => {
                let names = Vec::from_iter(api.operations().map(|it| api.route_of(it)));
                let nearest = text::nearest(text, names.iter().map(String::as_str));
                return Err(unknown().suggest(nearest));
            }
        };
        let same_method = || api.operations().filter(|other| other.method == operation.method);
        if same_method().any(|other| other.path == path) {
            return Ok(Self { method, path: path.to_owned(), values: Vec::new() });
        }
        if without_name(path) != path {
            return Err(unknown().note("a route has no query"));
        }
        let mut values = Vec::new();
        for (name, value) in parameters {
            if value == format!("{{{name}}}") {
                continue;
            }
            // Another name, or a placeholder as other tools write it.
            let is_placeholder = value.starts_with(':')
                || value.contains(['{', '}', '<', '*'])
                || value != name && value.trim_matches(['$', '@', '[', ']']) == name;
            if is_placeholder {
                return Err(unknown().suggest(Some(api.route_of(operation))));
            }
            values.push((name.to_owned(), value));
        }
        // `/users/{id}` takes `/users/mee` too, which is more likely a slip for `/users/me`.
        let is_word = |(_, value): &(String, String)| !value.contains(|it: char| it.is_numeric());
        let is_near = |other: &&Operation| strsim::osa_distance(&other.path, path) == 1;
        if values.iter().any(|value| is_word(value) && value.1.len() > 1)
            && let Some(near) = same_method().find(is_near)
        {
            return Err(unknown().suggest(Some(api.route_of(near))));
        }
        Ok(Self { method, path: without_name(&operation.path).to_owned(), values })
    }

    pub fn takes(&self, request: &Request<'_>, api: &Api) -> bool {
        request.method == self.method
            && matches!(api.find(request), Lookup::Found(operation, parameters)
                if self.has_path(operation, &parameters))
    }

    /// Whether a request matches no route only because of a doubled or a trailing slash.
    pub fn misses_by_a_slash(&self, request: &Request<'_>, api: &Api) -> bool {
        let segments = request.path.split('/').filter(|segment| !segment.is_empty());
        let tidy: String = segments.flat_map(|segment| ["/", segment]).collect();
        let would_take = |path: &str| {
            self.takes(&Head::new(request.method, path, iter::empty()).request(&[]), api)
        };
        !matches!(api.find(request), Lookup::Found(..))
            && (would_take(&tidy) || would_take(&format!("{tidy}/")))
    }

    /// Whether a request that was routed to this operation has the route's path.
    pub fn has_path(&self, operation: &Operation, parameters: &[(&str, String)]) -> bool {
        let is_given = |(name, value): &(String, String)| {
            parameters.iter().any(|given| given.0 == name && given.1 == *value)
        };
        [&operation.path, without_name(&operation.path)].contains(&&*self.path)
            && self.values.iter().all(is_given)
    }
}

fn without_name(path: &str) -> &str {
    path.split(['#', '?', '\n']).next().unwrap_or(path)
}
