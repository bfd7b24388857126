//! Reading an OpenAPI 3.0 or 3.1 spec: its operations, and the replies that they declare.

use percent_encoding::percent_decode_str;

use super::files::{Files, Location};
use super::invalid;
use super::keywords::Dialect;
use crate::data::Data;
use crate::error::Result;
use crate::net::header;
use crate::text;

const METHODS: [&str; 8] = ["get", "post", "put", "patch", "delete", "head", "options", "trace"];
/// A server's variables multiply, and few of them are in its path.
const MAX_SERVER_URLS: usize = 256;

pub struct Spec {
    pub dialect: Dialect,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    /// In upper case.
    pub method: String,
    /// As the spec writes it, such as `/orders/{id}`.
    pub path: String,
    /// The paths of its servers, with no slash at the end.
    pub bases: Vec<String>,
    /// The keys of its `responses`: `200`, `2XX`, `default`.
    pub statuses: Vec<String>,
    location: Location,
}

pub struct Response {
    pub headers: Vec<Header>,
    pub contents: Vec<Content>,
}

pub struct Header {
    pub name: String,
    pub is_required: bool,
    pub schema: Option<Location>,
}

pub struct Content {
    /// In lower case and without parameters. It may be `text/*` or `*/*`.
    pub media_type: String,
    pub schema: Option<Location>,
}

impl Spec {
    pub fn load(files: &Files, root: &Location) -> Result<Self> {
        let document = files.get(&root.file)?;
        let is_version_3 = document["openapi"].to_string().trim_matches('"').starts_with("3.");
        let Some(dialect) = Dialect::declared_by(&document).filter(|_| is_version_3) else {
            return Err(invalid(format_args!("{root} is no OpenAPI 3 spec"))
                .note("its `openapi` must be 3.0 or 3.1; convert a Swagger 2.0 file first"));
        };
        let mut operations = Vec::new();
        let (paths_at, paths) = files.follow(root.child("paths"))?;
        for path in keys(&paths).filter(|path| path.starts_with('/')) {
            let (item_at, item) = files.follow(paths_at.child(path))?;
            for method in METHODS.into_iter().filter(|&method| item.get(method).is_some()) {
                let owners = [&item[method], &item, &document];
                let servers = owners
                    .iter()
                    .find_map(|owner| owner["servers"].as_array().filter(|all| !all.is_empty()));
                operations.push(Operation {
                    method: method.to_uppercase(),
                    path: path.clone(),
                    bases: servers.into_iter().flatten().flat_map(base_paths).collect(),
                    statuses: keys(&item[method]["responses"])
                        .filter(|key| !key.starts_with("x-"))
                        .cloned()
                        .collect(),
                    location: item_at.child(method),
                });
            }
        }
        Ok(Self { dialect, operations })
    }

    /// The operations whose path fits, the most literal first. A path that lacks its server's base
    /// fits too, since that is how a mock, or a server behind a gateway, is reached.
    pub fn operations_at(&self, path: &str) -> Vec<&Operation> {
        let segments: Vec<_> =
            path.split('/').map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let rank = |template: &str| {
            let parts: Vec<_> = template.split('/').collect();
            let fits = parts.len() == segments.len()
                && parts.iter().zip(&segments).all(|(part, segment)| segment_fits(part, segment));
            fits.then(|| parts.into_iter().map(vagueness).collect::<Vec<_>>())
        };
        let mut found = Vec::new();
        for operation in &self.operations {
            let with_base = operation
                .bases
                .iter()
                .filter_map(|base| rank(&format!("{base}{}", operation.path)));
            if let Some(rank) = with_base.chain(rank(&operation.path)).min() {
                found.push((rank, operation));
            }
        }
        found.sort_by(|(left, _), (right, _)| left.cmp(right));
        found.into_iter().map(|(_, operation)| operation).collect()
    }
}

impl Operation {
    /// The key that declares `status`: its own, that of its class, or `default`.
    pub fn key_of(&self, status: u16) -> Option<&str> {
        let wanted = [status.to_string(), format!("{}XX", status / 100), "default".to_owned()];
        let declared = |key: &String| self.statuses.iter().find(|it| it.eq_ignore_ascii_case(key));
        wanted.iter().find_map(declared).map(String::as_str)
    }

    /// `key` is one of its `statuses`.
    pub fn response(&self, files: &Files, key: &str) -> Result<Response> {
        let (at, response) = files.follow(self.location.child("responses").child(key))?;
        refuse_slips(&at, &response, &["content", "headers"])?;
        for name in keys(&response["content"]) {
            let media_type = at.child("content").child(name);
            refuse_slips(&media_type, &response["content"][name], &["schema"])?;
        }
        let schema_of =
            |at: Location, owner: &Data| owner.get("schema").map(|_| at.child("schema"));
        let mut headers = Vec::new();
        // The standard says to pass over a declared Content-Type.
        for name in
            keys(&response["headers"]).filter(|name| !name.eq_ignore_ascii_case("content-type"))
        {
            let (at, header) = files.follow(at.child("headers").child(name))?;
            refuse_slips(&at, &header, &["schema", "required"])?;
            let is_required = header["required"] == true;
            headers.push(Header {
                name: name.clone(),
                is_required,
                schema: schema_of(at, &header),
            });
        }
        let contents = keys(&response["content"]).map(|name| Content {
            media_type: header::essence(name),
            schema: schema_of(at.child("content").child(name), &response["content"][name]),
        });
        Ok(Response { headers, contents: contents.collect() })
    }
}

/// A key that is misspelt, or a schema in the wrong place, would leave a part of the reply unjudged.
/// `read` are the keys that Lab reads in `object`.
fn refuse_slips(at: &Location, object: &Data, read: &[&str]) -> Result<()> {
    const SCHEMA_KEYS: [&str; 8] =
        ["schema", "$ref", "type", "properties", "items", "allOf", "anyOf", "oneOf"];
    for key in keys(object).filter(|key| !read.contains(&key.as_str()) && !key.starts_with("x-")) {
        let advice = match text::nearest(key, read.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if !SCHEMA_KEYS.contains(&key.as_str()) || object.get(read[0]).is_some() => {
                continue;
            }
            None if read.contains(&"schema") => "put it under `schema`".to_owned(),
            None => "put it under `content`, a media type and `schema`".to_owned(),
        };
        return Err(invalid(format_args!("`{key}` means nothing in {at}")).note(advice));
    }
    Ok(())
}

fn keys(data: &Data) -> impl Iterator<Item = &String> {
    data.as_object().into_iter().flat_map(|map| map.keys())
}

/// The path of a server's URL, for each value that its variables may have.
fn base_paths(server: &Data) -> Vec<String> {
    let mut urls = vec![server["url"].as_str().unwrap_or_default().to_owned()];
    for (name, variable) in server["variables"].as_object().into_iter().flatten() {
        let values = [&variable["default"]]
            .into_iter()
            .chain(variable["enum"].as_array().into_iter().flatten());
        let values =
            values.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let placeholder = format!("{{{name}}}");
        let filled = values.flat_map(|value| {
            urls.iter().map(|url| url.replace(&placeholder, &value)).collect::<Vec<_>>()
        });
        urls = filled.take(MAX_SERVER_URLS).collect();
    }
    let path = |url: &String| {
        let path = match url.split_once("//") {
            Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
            None => url.trim_start_matches('.'),
        };
        format!("/{}", path.trim_matches('/')).trim_end_matches('/').to_owned()
    };
    let mut paths: Vec<_> = urls.iter().map(path).collect();
    paths.dedup();
    paths
}

/// Whether a segment fits one such as `{name}.json`. Each variable stands for one character or more.
fn segment_fits(template: &str, segment: &str) -> bool {
    let Some((first, variables)) = template.split_once('{') else { return template == segment };
    let Some(mut rest) = segment.strip_prefix(first) else { return false };
    let mut literals =
        variables.split('{').map(|part| part.split_once('}').map_or("", |(_, literal)| literal));
    let last = literals.next_back().unwrap_or_default();
    for literal in literals {
        let mut characters = rest.chars();
        match characters.next().and_then(|_| characters.as_str().split_once(literal)) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.len() > last.len() && rest.ends_with(last)
}

/// Orders a literal segment before `{name}.json`, and that before `{name}`.
fn vagueness(template: &str) -> u8 {
    match template.matches('{').count() {
        0 => 0,
        1 if template.starts_with('{') && template.ends_with('}') => 2,
        _ => 1,
    }
}
