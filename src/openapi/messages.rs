//! What an operation takes and gives, in one form for Swagger 2 and OpenAPI 3.

use openapiv3::StatusCode;
use serde::Deserialize;

use super::{Operation, Part, Spec, Version};
use crate::data::Data;
use crate::error::Result;
use crate::net::{form, header};

/// An entry of `responses`.
#[derive(Clone)]
pub struct Response<'a> {
    /// `200`, `2XX` or `default`.
    pub key: &'a str,
    /// `None` for `default`.
    status: Option<StatusCode>,
    /// It may be a `$ref`.
    pub part: Part<'a>,
}

/// A body of one media type.
pub struct Content<'a> {
    /// As it is written. It may have parameters, or be `text/*` or `*/*`.
    pub media_type: &'a str,
    pub schema: Option<Part<'a>>,
    /// The one that has no name.
    pub example: Option<Part<'a>>,
    /// Example objects by name.
    pub examples: Vec<(&'a str, Part<'a>)>,
}

/// A parameter, or a header of a response.
pub struct Parameter<'a> {
    pub name: &'a str,
    /// `path`, `query`, `header` or `cookie`; in Swagger 2 also `body` and `formData`.
    pub place: &'a str,
    pub is_required: bool,
    /// Its media type is empty, unless it is declared with `content`.
    pub content: Content<'a>,
    pub part: Part<'a>,
}

impl Response<'_> {
    /// The status that it is for, or the first of its class.
    pub fn status(&self) -> Option<u16> {
        self.status.as_ref().map(|status| match *status {
            StatusCode::Code(code) => code,
            StatusCode::Range(class) => class * 100,
        })
    }

    /// Their keys, as in `200, 4XX`.
    pub fn list(all: &[Self]) -> String {
        let keys: Vec<_> = all.iter().map(|response| response.key).collect();
        if keys.is_empty() { "none".to_owned() } else { keys.join(", ") }
    }

    /// The one that declares `status`: by itself, by its class, or as `default`.
    pub fn for_status(all: &[Self], status: u16) -> Option<&Self> {
        let wanted = [Some(StatusCode::Code(status)), Some(StatusCode::Range(status / 100)), None];
        wanted.iter().find_map(|wanted| all.iter().find(|response| response.status == *wanted))
    }
}

impl<'a> Content<'a> {
    fn of(media_type: &'a str, owner: &Part<'a>) -> Self {
        let (schema, example) = (owner.get("schema"), owner.get("example"));
        Self { media_type, schema, example, examples: owner.entries_of("examples") }
    }

    fn all_of(owner: &Part<'a>) -> Result<Vec<Self>> {
        let entries = owner.field("content")?.map(|content| content.entries()).unwrap_or_default();
        entries.iter().map(|(media_type, it)| Ok(Self::of(media_type, &it.follow()?))).collect()
    }

    /// The one that declares a Content-Type: by itself, by its class, or as `*/*`.
    pub fn for_type<'c>(all: &'c [Self], content_type: &str) -> Option<&'c Self> {
        let essence = header::essence(content_type);
        let class = format!("{}/*", essence.split('/').next().unwrap_or_default());
        [&essence, &class, "*/*"].into_iter().find_map(|wanted| {
            all.iter().find(|content| header::essence(content.media_type) == wanted)
        })
    }

    /// Their media types, as in `a or b`.
    pub fn list(all: &[Self]) -> String {
        let types: Vec<_> = all.iter().map(|content| header::essence(content.media_type)).collect();
        types.join(" or ")
    }
}

impl Spec {
    /// Keys that are no status are passed over.
    pub fn responses(&self, operation: &Operation) -> Result<Vec<Response<'_>>> {
        let entries =
            self.field(operation, "responses")?.map(|it| it.entries()).unwrap_or_default();
        let responses = entries.into_iter().filter_map(|(key, part)| {
            let status = StatusCode::deserialize(&Data::from(key)).ok();
            (status.is_some() || key.eq_ignore_ascii_case("default")).then_some(Response {
                key,
                status,
                part,
            })
        });
        Ok(responses.collect())
    }

    /// The bodies that a response may have.
    pub fn contents<'a>(
        &'a self,
        operation: &Operation,
        response: &Response<'a>,
    ) -> Result<Vec<Content<'a>>> {
        let response = response.part.follow()?;
        if !self.may_be_swagger() || response.value.get("content").is_some() {
            return Content::all_of(&response);
        }
        let (schema, examples) = (response.get("schema"), response.entries_of("examples"));
        let mut types = Vec::new();
        if schema.is_some() {
            types = self.media_types(operation, "produces", &["application/json"])?;
        }
        for (media_type, _) in &examples {
            if media_type.contains('/') && !types.contains(media_type) {
                types.push(media_type);
            }
        }
        let content = |media_type| {
            let example = examples.iter().find(|(key, _)| *key == media_type);
            let example = example.map(|(_, example)| example.clone());
            Content { media_type, schema: schema.clone(), example, examples: Vec::new() }
        };
        Ok(types.into_iter().map(content).collect())
    }

    /// The standard says to pass over a declared Content-Type.
    pub fn headers<'a>(&self, response: &Response<'a>) -> Result<Vec<Parameter<'a>>> {
        let mut headers =
            response.part.field("headers")?.map(|it| it.entries()).unwrap_or_default();
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        headers.iter().map(|(name, it)| self.parameter(name, "header", it.follow()?)).collect()
    }

    /// Its own, and those of its path that it does not replace.
    pub fn parameters(&self, operation: &Operation) -> Result<Vec<Parameter<'_>>> {
        let mut parameters: Vec<Parameter<'_>> = Vec::new();
        for owner in [&operation.location, &operation.item] {
            let owner = self.files.at(owner)?;
            let owner =
                if owner.value.get("parameters").is_some() { owner } else { owner.follow()? };
            // A broken `$ref` must not read as an empty list.
            owner.field("parameters")?;
            for part in owner.items_of("parameters") {
                let part = part.follow()?;
                let [name, place] =
                    ["name", "in"].map(|key| part.value[key].as_str().unwrap_or(""));
                if !parameters.iter().any(|known| (known.name, known.place) == (name, place)) {
                    parameters.push(self.parameter(name, place, part)?);
                }
            }
        }
        Ok(parameters)
    }

    /// The bodies that a request may have, and whether it needs one. The fields of a form in
    /// Swagger 2 are among its `parameters`.
    pub fn request_body<'a>(
        &'a self,
        operation: &Operation,
        parameters: &[Parameter<'a>],
    ) -> Result<(Vec<Content<'a>>, bool)> {
        if let Some(body) = self.field(operation, "requestBody")? {
            return Ok((Content::all_of(&body)?, body.value["required"] == true));
        }
        let body = parameters.iter().find(|parameter| parameter.place == "body");
        let usual: &[&str] = match body {
            Some(_) => &["application/json"],
            None if parameters.iter().any(|parameter| parameter.place == "formData") => {
                &[form::CONTENT_TYPE, "multipart/form-data"]
            }
            None => return Ok((Vec::new(), false)),
        };
        let content = |media_type| {
            let schema = body.and_then(|body| body.content.schema.clone());
            Content { media_type, schema, example: None, examples: Vec::new() }
        };
        let contents = self.media_types(operation, "consumes", usual)?.into_iter().map(content);
        Ok((contents.collect(), body.is_some_and(|body| body.is_required)))
    }

    fn parameter<'a>(
        &self,
        name: &'a str,
        place: &'a str,
        part: Part<'a>,
    ) -> Result<Parameter<'a>> {
        let mut content = Content::all_of(&part)?.pop().unwrap_or_else(|| Content::of("", &part));
        // In Swagger 2 it is its own schema.
        if self.may_be_swagger() && content.schema.is_none() && part.value.get("type").is_some() {
            content.schema = Some(part.clone());
        }
        Ok(Parameter { name, place, is_required: part.value["required"] == true, content, part })
    }

    fn may_be_swagger(&self) -> bool {
        matches!(self.version, None | Some(Version::Swagger2))
    }

    /// Swagger 2's `produces` or `consumes`.
    fn media_types<'a>(
        &'a self,
        operation: &Operation,
        key: &str,
        usual: &[&'a str],
    ) -> Result<Vec<&'a str>> {
        let list = self.field(operation, key)?.or(self.document()?.get(key));
        let list = list.and_then(|list| list.value.as_array()).into_iter().flatten();
        let types: Vec<_> = list.filter_map(Data::as_str).collect();
        Ok(if types.is_empty() { usual.to_vec() } else { types })
    }
}
