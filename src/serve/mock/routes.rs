//! From a method and a path to an operation. Paths form a tree of segments, so that finding one
//! takes no longer as a spec grows.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::iter;

use crate::error::{Error, Result};
use crate::net;

pub struct Routes<T> {
    /// The root is first.
    nodes: Vec<Node<T>>,
}

struct Node<T> {
    literals: HashMap<String, usize>,
    /// Keyed by the text around the parameters: `{name}.json` is `["", ".json"]`.
    patterns: HashMap<Vec<String>, usize>,
    routes: Vec<Route<T>>,
}

pub struct Route<T> {
    pub path: String,
    pub method: &'static str,
    pub operation: T,
    names: Vec<String>,
    /// The number of literal segments, then the length of the text beside parameters.
    precision: (usize, usize),
}

pub enum Lookup<'a, T> {
    Found(&'a T, Vec<(&'a str, String)>),
    /// The value for an `Allow` header.
    OtherMethods(String),
    Missing,
}

impl<T> Default for Node<T> {
    fn default() -> Self {
        Self { literals: HashMap::new(), patterns: HashMap::new(), routes: Vec::new() }
    }
}

impl<T> Routes<T> {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()] }
    }

    /// Gives all routes that match the same paths, this one last.
    pub fn add(&mut self, path: &str, method: &'static str, operation: T) -> Result<&[Route<T>]> {
        let mut rest =
            path.strip_prefix('/').ok_or_else(|| Error::usage("a path must start with `/`"))?;
        if path.contains('{') {
            rest = rest.trim_end_matches('/');
        }
        let (mut at, mut names, mut precision) = (0, Vec::new(), (0, 0));
        for segment in rest.split('/') {
            let mut texts = split_parameters(segment, &mut names)?;
            let fresh = self.nodes.len();
            at = if texts.len() == 1 {
                precision.0 += 1;
                *self.nodes[at].literals.entry(texts.remove(0)).or_insert(fresh)
            } else {
                precision.1 += texts.iter().map(String::len).sum::<usize>();
                *self.nodes[at].patterns.entry(texts).or_insert(fresh)
            };
            if at == fresh {
                self.nodes.push(Node::default());
            }
        }
        let routes = &mut self.nodes[at].routes;
        routes.push(Route { path: path.to_owned(), method, operation, names, precision });
        Ok(routes)
    }

    pub fn find(&self, method: &str, path: &str) -> Lookup<'_, T> {
        let Some(rest) = path.strip_prefix('/') else { return Lookup::Missing };
        let mut segments: Vec<_> = rest.split('/').map(net::percent_decode).collect();
        let mut matches = self.matches(&segments);
        if matches.iter().any(|(route, _)| route.names.is_empty()) {
            // A literal path answers for itself, even where it lacks the method.
            matches.retain(|(route, _)| route.names.is_empty());
        } else if segments.pop_if(|last| last.is_empty()).is_some() {
            matches = self.matches(&segments);
            matches.retain(|(route, _)| !route.names.is_empty());
        }
        matches.sort_by_key(|(route, _)| (Reverse(route.precision), &route.path));
        let with = |method| matches.iter().position(|(route, _)| route.method == method);
        if let Some(index) = with(method).or_else(|| with("GET").filter(|_| method == "HEAD")) {
            let (route, values) = matches.swap_remove(index);
            let parameters = route.names.iter().map(String::as_str).zip(values).collect();
            return Lookup::Found(&route.operation, parameters);
        }
        let methods: BTreeSet<_> = matches.iter().map(|(route, _)| route.method).collect();
        if methods.is_empty() {
            return Lookup::Missing;
        }
        Lookup::OtherMethods(Vec::from_iter(methods).join(", "))
    }

    /// Each route that fits, with the values of its parameters.
    fn matches(&self, segments: &[Cow<'_, str>]) -> Vec<(&Route<T>, Vec<String>)> {
        let mut found = Vec::new();
        let mut pending = vec![(&self.nodes[0], segments, Vec::new())];
        while let Some((node, segments, values)) = pending.pop() {
            let Some((segment, rest)) = segments.split_first() else {
                found.extend(node.routes.iter().zip(iter::repeat_n(values, node.routes.len())));
                continue;
            };
            for (texts, &child) in &node.patterns {
                if let Some(mut all) = capture(texts, segment) {
                    all.splice(..0, values.iter().cloned());
                    pending.push((&self.nodes[child], rest, all));
                }
            }
            if let Some(&child) = node.literals.get(&**segment) {
                pending.push((&self.nodes[child], rest, values));
            }
        }
        found
    }
}

/// The texts before, between and after the parameters of a segment, whose names go to `names`.
fn split_parameters(segment: &str, names: &mut Vec<String>) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut rest = segment;
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) = after
            .split_once('}')
            .filter(|(name, _)| !name.is_empty() && !name.contains('{'))
            .ok_or_else(|| {
                Error::usage(format!("a parameter is written as {{name}}, not as in `{segment}`"))
            })?;
        texts.push(net::percent_decode(before).into_owned());
        names.push(name.to_owned());
        rest = after;
    }
    texts.push(net::percent_decode(rest).into_owned());
    Ok(texts)
}

/// No value is empty, and earlier ones take all that they can: `{name}.{type}` fits `a.b.json`.
fn capture(texts: &[String], segment: &str) -> Option<Vec<String>> {
    let [prefix, separators @ .., suffix] = texts else { return None };
    let mut rest = segment.strip_prefix(prefix)?.strip_suffix(suffix)?;
    let mut values = Vec::with_capacity(texts.len() - 1);
    for separator in separators.iter().rev() {
        let (last_letter, _) = rest.char_indices().next_back()?;
        let start = rest[..last_letter].rfind(separator)?;
        values.push(rest[start + separator.len()..].to_owned());
        rest = &rest[..start];
    }
    values.push(rest.to_owned());
    values.reverse();
    (!rest.is_empty()).then_some(values)
}
