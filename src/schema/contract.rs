//! Judging a reply by an OpenAPI spec.

use super::validator::Validators;
use super::{for_script, invalid, text_values};
use crate::data::{self, Data, Step};
use crate::error::{Error, ErrorKind, Note, Result};
use crate::fql::value::json;
use crate::net::header;
use crate::openapi::{
    Content, Files, Location, Operation, Parameter, Part, Response, Spec, Version,
};
use crate::{journal, text};

pub struct Contract {
    /// The path that the script gave.
    name: String,
    spec: Spec,
    validators: Validators,
}

impl AsRef<Files> for Contract {
    fn as_ref(&self) -> &Files {
        &self.spec.files
    }
}

/// A request, and its reply.
pub struct Exchange<'a> {
    pub method: &'a str,
    /// As it was sent, without the query.
    pub path: &'a str,
    pub status: u16,
    pub headers: &'a [(String, String)],
    /// Decompressed, and in the reply's own charset. A followed redirect's is not kept.
    pub body: Option<&'a [u8]>,
}

impl Exchange<'_> {
    /// The values of a repeated header have commas between them.
    fn header(&self, name: &str) -> Option<String> {
        let named = self.headers.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
        let values: Vec<_> = named.map(|(_, value)| value.as_str()).collect();
        (!values.is_empty()).then(|| values.join(", "))
    }
}

impl Contract {
    pub(super) fn new(files: Files, path: &str) -> Result<Self> {
        let mut spec = Spec::load(files, Location::of_path(path)?)?;
        if spec.version.is_none() {
            return Err(invalid(format_args!("{} is no OpenAPI spec", spec.root))
                .note("it needs `openapi: 3.x` or `swagger: \"2.0\"`"));
        }
        if let Some((_, error)) = spec.unread_paths.pop() {
            return Err(error);
        }
        Ok(Self { name: path.to_owned(), spec, validators: Validators::for_replies() })
    }

    /// Counts one check, and raises if the spec does not allow the reply.
    pub fn judge(&self, exchange: &Exchange<'_>) -> Result<()> {
        let misfits = self.misfits(exchange).map_err(for_script)?;
        journal::count_named_check(
            format_args!("the reply fits {}", self.name),
            misfits.is_empty(),
        );
        if misfits.is_empty() {
            return Ok(());
        }
        let Exchange { method, path, status, .. } = exchange;
        let mut error = Error::assertion(format_args!(
            "{} {} -> {status} does not fit {}",
            method.to_uppercase(),
            text::abbreviate(path, 200),
            self.name
        ))
        .with_kind(ErrorKind::Contract);
        error.notes = misfits;
        Err(error)
    }

    fn misfits(&self, exchange: &Exchange<'_>) -> Result<Vec<Note>> {
        let numbers = self.spec.routes.exactly_at(exchange.path).into_iter();
        let at_path: Vec<_> = numbers.map(|&number| &self.spec.operations[number]).collect();
        let mut operations =
            at_path.iter().filter(|it| it.method.eq_ignore_ascii_case(exchange.method));
        let Some(first) = operations.next() else {
            return Ok(vec![undeclared_route(&at_path).into()]);
        };
        let misfits = self.misfits_for(first, exchange)?;
        // Of `/files` and `/files#shared`, the reply may be that of either.
        for other in operations.filter(|other| other.split_path().0 == first.split_path().0) {
            if misfits.is_empty() || self.misfits_for(other, exchange)?.is_empty() {
                return Ok(Vec::new());
            }
        }
        Ok(misfits)
    }

    fn misfits_for(&self, operation: &Operation, exchange: &Exchange<'_>) -> Result<Vec<Note>> {
        let responses = self.spec.responses(operation)?;
        let Some(response) = Response::for_status(&responses, exchange.status) else {
            let (Operation { method, path, .. }, declared) =
                (operation, Response::list(&responses));
            return Ok(vec![
                format!("the status is not declared; {method} {path} has {declared}").into(),
            ]);
        };
        self.refuse_slips(&response.part.follow()?)?;
        let mut misfits = Vec::new();
        for header in self.spec.headers(response)? {
            misfits.extend(self.header_misfits(&header, exchange)?);
        }
        let contents = self.spec.contents(operation, response)?;
        let has_no_body =
            exchange.method.eq_ignore_ascii_case("HEAD") || matches!(exchange.status, 204 | 304);
        // Many specs leave out the content of their errors, which says nothing about the body.
        if let Some(body) = exchange.body
            && !contents.is_empty()
            && !has_no_body
        {
            misfits.extend(self.body_misfits(&contents, exchange, body)?);
        }
        Ok(misfits)
    }

    fn refuse_slips(&self, response: &Part<'_>) -> Result<()> {
        if self.spec.version == Some(Version::Swagger2) {
            return refuse_slips(response, &["schema", "headers"]);
        }
        refuse_slips(response, &["content", "headers"])?;
        for (_, media_type) in response.entries_of("content") {
            refuse_slips(&media_type, &["schema"])?;
        }
        for (_, header) in response.entries_of("headers") {
            refuse_slips(&header.follow()?, &["schema", "required"])?;
        }
        Ok(())
    }

    fn header_misfits(
        &self,
        header: &Parameter<'_>,
        exchange: &Exchange<'_>,
    ) -> Result<Option<Note>> {
        let name = header.name;
        let Some(value) = exchange.header(name) else {
            return Ok(header
                .is_required
                .then(|| format!("the required header {name} is missing").into()));
        };
        let Some(schema) = &header.content.schema else { return Ok(None) };
        let value = value.into();
        let typed = text_values::read(&value, schema, text_values::Style::of(header));
        if self.validators.misfits(&self.spec, schema, &typed)?.is_empty() {
            return Ok(None);
        }
        let shown = data::show_at(&[Step::Key(name)], &value);
        Ok(Some(format!("the header {name} does not fit {schema}: {shown}").into()))
    }

    fn body_misfits(
        &self,
        contents: &[Content<'_>],
        exchange: &Exchange<'_>,
        body: &[u8],
    ) -> Result<Vec<Note>> {
        let content_type = exchange.header("content-type").unwrap_or_default();
        let Some(content) = Content::for_type(contents, &content_type) else {
            return Ok(vec![wrong_type(contents, &content_type).into()]);
        };
        let media_type = header::essence(&content_type);
        let schema = content.schema.as_ref().map(Part::follow).transpose()?;
        let schema = schema.map_or(&Data::Null, |schema| schema.value);
        let is_json = header::is_json(&media_type);
        // A schema for any other body, such as a file or XML, is not about its bytes.
        let is_text = media_type.starts_with("text/") && schema["type"] == "string";
        let is_vague = header::essence(content.media_type).ends_with('*')
            && matches!(schema["type"].as_str(), Some("object" | "array"));
        let is_file = schema["format"] == "binary" || schema["type"] == "file";
        if is_file || !(is_json || is_text || is_vague) {
            return Ok(Vec::new());
        }
        let encoding = header::charset(&content_type).unwrap_or(encoding_rs::UTF_8);
        let (text, ..) = encoding.decode(body);
        let body = if is_text && !is_json {
            Data::from(text)
        } else {
            match json::decode(&text) {
                Ok(value) => json::to_data(&value)?,
                Err(error) if error.is_catchable() => {
                    return Ok(vec![format!("the body is not JSON: {error}").into()]);
                }
                Err(error) => return Err(error),
            }
        };
        match &content.schema {
            Some(schema) => self.validators.misfits(&self.spec, schema, &body),
            None => Ok(Vec::new()),
        }
    }
}

pub(super) fn wrong_type(contents: &[Content<'_>], content_type: &str) -> String {
    let essence = header::essence(content_type);
    let actual = if essence.is_empty() { "none" } else { &essence };
    format!("Content-Type: expected {}, got {actual}", Content::list(contents))
}

/// A key that is misspelt, or a schema in the wrong place, would leave a part of the reply unjudged.
/// `read` are the keys that Lab reads in `object`.
fn refuse_slips(object: &Part<'_>, read: &[&str]) -> Result<()> {
    const MISPLACED: [&str; 9] =
        ["schema", "content", "$ref", "type", "properties", "items", "allOf", "anyOf", "oneOf"];
    let keys = object.entries().into_iter().map(|(key, _)| key);
    for key in keys.filter(|key| !read.contains(key) && !key.starts_with("x-")) {
        // A header may have `content` in place of `schema`.
        let is_excused =
            object.value.get(read[0]).is_some() || key == "content" && read.contains(&"required");
        let advice = match text::nearest(key, read.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if !MISPLACED.contains(&key) || is_excused => continue,
            None if read.contains(&"schema") => "put it under `schema`".to_owned(),
            None => "put it under `content`, a media type and `schema`".to_owned(),
        };
        return Err(invalid(format_args!("`{key}` means nothing in {object}")).note(advice));
    }
    Ok(())
}

fn undeclared_route(at_path: &[&Operation]) -> String {
    if at_path.is_empty() {
        return "the path is not declared".to_owned();
    }
    let routes: Vec<_> = at_path.iter().map(|it| it.route()).collect();
    format!("the method is not declared; the spec has {}", routes.join(", "))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::sandbox::Sandbox;

    #[test]
    fn each_reply_fits_or_is_told_why_not() {
        let sandbox = Sandbox::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"), true);
        let files = Files::new(Arc::new(sandbox));
        let contract = Contract::new(files, "contracts/shop.yaml").unwrap();
        for case in include_str!("../../fixtures/contracts/replies.txt").lines().skip(1) {
            let parts: Vec<_> = case.split('|').map(str::trim).collect();
            let [request, status, headers, body, verdict] = parts[..] else { panic!("{case}") };
            let (method, path) = request.split_once(' ').unwrap();
            let headers = headers.split(',').map(str::trim).filter_map(|header| match header {
                "JSON" => Some(("Content-Type", "application/json")),
                _ => header.split_once(": "),
            });
            let headers: Vec<_> =
                headers.map(|(name, value)| (name.into(), value.into())).collect();
            let (status, body) = (status.parse().unwrap(), Some(body.as_bytes()));
            let said =
                match contract.judge(&Exchange { method, path, status, headers: &headers, body }) {
                    Ok(()) => "fits".to_owned(),
                    Err(error) => format!("{error}: {}", error.note_lines().join("\n")),
                };
            assert!(said.contains(verdict), "{case}\n{said}");
        }
    }
}
