//! Judging a reply by an OpenAPI spec.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::files::{Files, Location};
use super::openapi::{Content, Header, Operation, Spec};
use super::prepare::Subject;
use super::validator::Validator;
use crate::data::{self, Data, Step};
use crate::error::{Error, ErrorKind, Result};
use crate::fql::value::json;
use crate::net::header;
use crate::{journal, text};

pub struct Contract {
    /// The path that the script gave.
    name: String,
    files: Arc<Files>,
    spec: Spec,
    /// Each schema is compiled when a reply first needs it.
    validators: Mutex<HashMap<Location, Arc<Validator>>>,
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
    pub(super) fn new(files: Arc<Files>, path: &str) -> Result<Self> {
        let spec = Spec::load(&files, &Location::of_path(path)?)?;
        Ok(Self { name: path.to_owned(), files, spec, validators: Mutex::default() })
    }

    /// Counts one check, and raises if the spec does not allow the reply.
    pub fn judge(&self, exchange: &Exchange<'_>) -> Result<()> {
        let misfits = self.misfits(exchange)?;
        journal::count_check(misfits.is_empty());
        if misfits.is_empty() {
            return Ok(());
        }
        let Exchange { method, path, status, .. } = exchange;
        let mut error = Error::new(
            ErrorKind::Contract,
            format_args!(
                "assertion error: {} {} -> {status} does not fit {}",
                method.to_uppercase(),
                text::abbreviate(path, 200),
                self.name
            ),
        );
        error.notes = misfits;
        Err(error)
    }

    fn misfits(&self, exchange: &Exchange<'_>) -> Result<Vec<String>> {
        let at_path = self.spec.operations_at(exchange.path);
        let Some(operation) =
            at_path.iter().find(|it| it.method.eq_ignore_ascii_case(exchange.method))
        else {
            return Ok(vec![undeclared_route(&at_path)]);
        };
        let Some(key) = operation.key_of(exchange.status) else {
            let (method, path, statuses) =
                (&operation.method, &operation.path, &operation.statuses);
            let declared =
                if statuses.is_empty() { "none".to_owned() } else { statuses.join(", ") };
            return Ok(vec![format!("the status is not declared; {method} {path} has {declared}")]);
        };
        let response = operation.response(&self.files, key)?;
        let mut misfits = Vec::new();
        for header in &response.headers {
            misfits.extend(self.header_misfits(header, exchange)?);
        }
        let has_no_body =
            exchange.method.eq_ignore_ascii_case("HEAD") || matches!(exchange.status, 204 | 304);
        // Many specs leave out the content of their errors, which says nothing about the body.
        if let Some(body) = exchange.body
            && !response.contents.is_empty()
            && !has_no_body
        {
            misfits.extend(self.body_misfits(&response.contents, exchange, body)?);
        }
        Ok(misfits)
    }

    fn header_misfits(&self, header: &Header, exchange: &Exchange<'_>) -> Result<Option<String>> {
        let name = &header.name;
        let Some(value) = exchange.header(name) else {
            return Ok(header
                .is_required
                .then(|| format!("the required header {name} is missing")));
        };
        let Some(schema) = &header.schema else { return Ok(None) };
        let validator = self.validator(schema)?;
        // A header is text, which may stand for a number, a Boolean or a list.
        let typed = |text: &str| data::from_json(text.as_bytes()).unwrap_or_else(|_| text.into());
        let items = || value.split(',').map(str::trim);
        let readings =
            [value.as_str().into(), typed(&value), items().collect(), items().map(typed).collect()];
        for reading in &readings {
            if validator.misfits(reading)?.is_empty() {
                return Ok(None);
            }
        }
        let shown = data::show_at(&[Step::Key(name)], &readings[0]);
        Ok(Some(format!("the header {name} does not fit {schema}: {shown}")))
    }

    fn body_misfits(
        &self,
        contents: &[Content],
        exchange: &Exchange<'_>,
        body: &[u8],
    ) -> Result<Vec<String>> {
        let content_type = exchange.header("content-type").unwrap_or_default();
        let media_type = header::essence(&content_type);
        let (class, subtype) = media_type.split_once('/').unwrap_or_default();
        let wanted = [media_type.clone(), format!("{class}/*"), "*/*".to_owned()];
        let declared = |name: &String| contents.iter().find(|content| content.media_type == *name);
        let Some(content) = wanted.iter().find_map(declared) else {
            let declared: Vec<_> =
                contents.iter().map(|content| content.media_type.as_str()).collect();
            let actual = if media_type.is_empty() { "none" } else { &media_type };
            return Ok(vec![format!(
                "Content-Type: expected {}, got {actual}",
                declared.join(" or ")
            )]);
        };

        let schema = content.schema.clone().map(|at| self.files.follow(at)).transpose()?;
        let schema = schema.map(|(_, schema)| schema).unwrap_or_default();
        let is_json = subtype == "json" || subtype.ends_with("+json");
        // A schema for any other body, such as a file or XML, is not about its bytes.
        let is_text = class == "text" && schema["type"] == "string";
        let is_vague = content.media_type.ends_with('*')
            && matches!(schema["type"].as_str(), Some("object" | "array"));
        if schema["format"] == "binary" || !(is_json || is_text || is_vague) {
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
                    return Ok(vec![format!("the body is not JSON: {error}")]);
                }
                Err(error) => return Err(error),
            }
        };
        match &content.schema {
            Some(schema) => self.validator(schema)?.misfits(&body),
            None => Ok(Vec::new()),
        }
    }

    fn validator(&self, schema: &Location) -> Result<Arc<Validator>> {
        let mut validators = self.validators.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(validator) = validators.get(schema) {
            return Ok(Arc::clone(validator));
        }
        let validator =
            Arc::new(Validator::compile(&self.files, schema, self.spec.dialect, Subject::Reply)?);
        validators.insert(schema.clone(), Arc::clone(&validator));
        Ok(validator)
    }
}

fn undeclared_route(at_path: &[&Operation]) -> String {
    if at_path.is_empty() {
        return "the path is not declared".to_owned();
    }
    let routes: Vec<_> = at_path.iter().map(|it| format!("{} {}", it.method, it.path)).collect();
    format!("the method is not declared; the spec has {}", routes.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::Sandbox;

    #[test]
    fn each_reply_fits_or_is_told_why_not() {
        let sandbox = Sandbox::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"), true);
        let files = Arc::new(Files::new(Arc::new(sandbox)));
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
                    Err(error) => format!("{error}: {}", error.notes.join("\n")),
                };
            assert!(said.contains(verdict), "{case}\n{said}");
        }
    }
}
