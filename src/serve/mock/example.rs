//! The reply of an operation that has no `x-lab-mock`: its example, or a value that fits its schema.
//!
//! The document is walked as plain data, and openapiv3 types one small part at a time, so that it
//! reads OpenAPI 3.1 too and a part that it cannot type spoils nothing else.

use std::collections::HashSet;

use openapiv3::{Example, NumberType, StatusCode, StringType};
use serde::Deserialize;

use super::input::is_json;
use super::spec::resolve;
use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::net::header::essence;
use crate::serve::exchange::{JSON, PLAIN_TEXT, Reply};

/// Schemas that refer to each other can describe a huge value. Each depth is tried in turn, until
/// the value takes no more than this many steps.
const MAX_STEPS: usize = 20_000;
const DEPTHS: [usize; 4] = [32, 6, 3, 1];
/// Whatever `minItems` and `minLength` ask for.
const MAX_LENGTH: usize = 1000;

pub struct Sample {
    status: u16,
    /// The content type and the body.
    content: Option<(String, String)>,
}

impl Sample {
    pub fn reply(&self) -> Reply {
        match self.content.clone() {
            Some((kind, body)) => Reply::new(self.status, kind, body),
            None => Reply::empty(self.status),
        }
    }
}

pub fn build(document: &Data, responses: &Data) -> Result<Sample> {
    let responses = || responses.as_object().into_iter().flatten();
    let mut successes: Vec<_> =
        responses().filter_map(|(code, response)| Some((success(code)?, response))).collect();
    if successes.is_empty() {
        let default = responses().find(|(code, _)| *code == "default");
        successes.push((
            200,
            default.ok_or_else(|| Error::usage("the operation has no 2xx response"))?.1,
        ));
    }
    let mut given = successes.iter().filter_map(|&(status, response)| {
        media_types(resolve(document, response).ok()?).into_iter().find_map(|(kind, media)| {
            Some(Sample { status, content: Some(encode(kind, &given_example(document, media)?)?) })
        })
    });
    if let Some(sample) = given.next() {
        return Ok(sample);
    }
    let (status, response) = (successes[0].0, resolve(document, successes[0].1)?);
    let mut schemas = media_types(response);
    schemas.retain(|(_, media)| media.get("schema").is_some());
    if schemas.is_empty() && response.get("schema").or(response.get("examples")).is_some() {
        return Err(Error::usage("the response is in the form of Swagger 2, not OpenAPI 3"));
    }
    let Some((kind, media)) = schemas.first() else { return Ok(Sample { status, content: None }) };
    let content = encode(kind, &from_schema(document, &media["schema"])?);
    let content =
        content.ok_or_else(|| Error::usage(format!("a body of type {kind} cannot be built")))?;
    Ok(Sample { status, content: Some(content) })
}

fn success(code: &str) -> Option<u16> {
    match StatusCode::deserialize(Data::from(code)).ok()? {
        StatusCode::Code(status @ 200..300) => Some(status),
        StatusCode::Range(2) => Some(200),
        _ => None,
    }
}

/// JSON first.
fn media_types(response: &Data) -> Vec<(&String, &Data)> {
    let all = response["content"].as_object().into_iter().flatten();
    let (mut json, others): (Vec<_>, Vec<_>) = all.partition(|(kind, _)| is_json(&essence(kind)));
    json.extend(others);
    json
}

fn given_example(document: &Data, media: &Data) -> Option<Data> {
    let mut named = media["examples"].as_object().into_iter().flat_map(Map::values);
    let value = |example| Example::deserialize(resolve(document, example).ok()?).ok()?.value;
    let of_schema = || schema_example(resolve(document, &media["schema"]).ok()?).cloned();
    media.get("example").cloned().or_else(|| named.find_map(value)).or_else(of_schema)
}

fn schema_example(schema: &Data) -> Option<&Data> {
    schema.get("example").or(schema["examples"].get(0))
}

fn encode(kind: &str, value: &Data) -> Option<(String, String)> {
    let json = is_json(&essence(kind));
    let kind = match value {
        Data::String(_) if kind.contains('*') => PLAIN_TEXT,
        _ if kind.contains('*') => JSON,
        Data::Array(_) | Data::Object(_) if !json => return None,
        _ => kind,
    };
    // Specs often give a JSON example as a string that holds the document.
    let holds_document = |text: &str| {
        serde_json::from_str(text).is_ok_and(|it: Data| it.is_object() || it.is_array())
    };
    let body = match value {
        Data::String(text) if !json || holds_document(text) => text.clone(),
        other => other.to_string(),
    };
    Some((kind.to_owned(), body))
}

fn from_schema(document: &Data, schema: &Data) -> Result<Data> {
    for depth in DEPTHS {
        let mut builder = Builder { document, open: Vec::new(), steps: 0 };
        let value = builder.value(&[schema], depth)?;
        if builder.steps <= MAX_STEPS {
            return Ok(value.unwrap_or_default());
        }
    }
    Err(Error::usage("the schema describes too large a value"))
}

struct Builder<'a> {
    document: &'a Data,
    /// The schemas whose properties or items are being built, outermost first.
    open: Vec<&'a Data>,
    steps: usize,
}

impl<'a> Builder<'a> {
    /// A value that fits all of `schemas`. `None` where it is left out: it would contain itself, or
    /// lie too deep.
    fn value(&mut self, schemas: &[&'a Data], depth: usize) -> Result<Option<Data>> {
        let mut parts = Vec::new();
        for schema in schemas {
            if !self.gather(schema, &mut parts, 0)? {
                return Ok(None);
            }
        }
        let keyword = |key: &str| parts.iter().rev().find_map(|part| part.get(key));
        let implied = [("properties", "object"), ("items", "array"), ("prefixItems", "array")];
        let kind = (parts.iter().rev().find_map(|part| kind_of(part)))
            .or(implied.iter().find(|(key, _)| keyword(key).is_some()).map(|(_, kind)| *kind));
        // The example of one part says nothing of the properties that others add.
        let outermost = schemas[schemas.len() - 1];
        let whole = [resolve(self.document, outermost)?, outermost];
        let is_joined = parts.iter().filter(|part| part.get("properties").is_some()).count() > 1;
        let given = if is_joined { &whole[..] } else { &parts }.iter().rev().find_map(|part| {
            (schema_example(part).or(part.get("const")).or(part.get("default")))
                .or(part["enum"].get(0))
        });
        Ok(Some(match (kind, given) {
            // YAML reads `example: 12345` as a number, whatever the type beside it.
            (Some("string"), Some(given @ (Data::Number(_) | Data::Bool(_)))) => {
                given.to_string().into()
            }
            (_, Some(given)) => given.clone(),
            (Some("object" | "array"), _) if depth == 0 => return Ok(None),
            (Some("object"), _) => self.object(&parts, depth - 1)?.into(),
            (Some("array"), _) => self.array(&parts, depth - 1)?.into(),
            (Some("string"), _) => string(&rules(&parts)).into(),
            (Some("integer"), _) => number(rules(&parts), true),
            (Some("number"), _) => number(rules(&parts), false),
            (Some("boolean"), _) => true.into(),
            _ => Data::Null,
        }))
    }

    /// Adds the schemas that `schema` is made of, the most specific last. False if one is open.
    fn gather(
        &mut self,
        schema: &'a Data,
        parts: &mut Vec<&'a Data>,
        nesting: usize,
    ) -> Result<bool> {
        self.steps += 1;
        let is_among = |all: &[&Data], one: &Data| all.iter().any(|it| std::ptr::eq(*it, one));
        let target = resolve(self.document, schema)?;
        if is_among(&self.open, target) || self.steps > MAX_STEPS || nesting > DEPTHS[0] {
            return Ok(false);
        }
        if is_among(parts, target) {
            return Ok(true);
        }
        // Added before its choices are gathered: a choice often extends the schema that offers it,
        // and must find it here instead of gathering it again.
        let place = parts.len();
        parts.push(target);
        let list = |key: &str| target[key].as_array().into_iter().flatten();
        for part in list("allOf") {
            if !self.gather(part, parts, nesting + 1)? {
                return Ok(false);
            }
        }
        parts[place..].rotate_left(1);
        let (before, mut is_whole) = (parts.len(), true);
        for choice in list("oneOf").chain(list("anyOf")).filter(|it| it["type"] != "null") {
            is_whole = self.gather(choice, parts, nesting + 1)?;
            if is_whole {
                break;
            }
            parts.truncate(before);
        }
        parts.extend(schema.get("$ref").map(|_| schema));
        Ok(is_whole)
    }

    fn object(&mut self, parts: &[&'a Data], depth: usize) -> Result<Map> {
        let (mut object, mut seen) = (Map::new(), HashSet::new());
        let properties = parts.iter().filter_map(|part| part["properties"].as_object());
        for name in properties.flat_map(Map::keys).filter(|name| seen.insert(*name)) {
            let property = |part: &'a Data| part["properties"].get(name);
            let is_hidden = |it| resolve(self.document, it).is_ok_and(|it| it["writeOnly"] == true);
            if !parts.iter().filter_map(|part| property(part)).any(is_hidden) {
                let value =
                    match parts.iter().rev().find_map(|part| schema_example(part)?.get(name)) {
                        Some(given) => Some(given.clone()),
                        None => self.member(parts, property, depth)?,
                    };
                object.extend(value.map(|value| (name.clone(), value)));
            }
        }
        Ok(object)
    }

    fn array(&mut self, parts: &[&'a Data], depth: usize) -> Result<Vec<Data>> {
        let size = |key| parts.iter().rev().find_map(|part| part[key].as_u64());
        let length = size("minItems").unwrap_or(1).clamp(1, MAX_LENGTH as u64);
        let length = length.min(size("maxItems").unwrap_or(length)) as usize;
        let leading = parts.iter().filter_map(|part| part["prefixItems"].as_array()).map(Vec::len);
        let mut items = Vec::new();
        for index in 0..leading.fold(length, usize::max) {
            let item = |part: &'a Data| {
                part["prefixItems"].get(index).or(part.get("items").filter(|it| it.is_object()))
            };
            items.extend(self.member(parts, item, depth)?);
        }
        Ok(items)
    }

    /// A property or an item, from what each of `parts` says of it.
    fn member(
        &mut self,
        parts: &[&'a Data],
        schema_in: impl Fn(&'a Data) -> Option<&'a Data>,
        depth: usize,
    ) -> Result<Option<Data>> {
        let (owners, schemas): (Vec<_>, Vec<_>) =
            parts.iter().filter_map(|&part| Some((part, schema_in(part)?))).unzip();
        if schemas.is_empty() {
            return Ok(None);
        }
        let outer = self.open.len();
        self.open.extend(owners);
        let value = self.value(&schemas, depth);
        self.open.truncate(outer);
        value
    }
}

fn kind_of(schema: &Data) -> Option<&str> {
    let mut kinds = schema["type"].as_array().into_iter().flatten().filter_map(Data::as_str);
    schema["type"].as_str().or(kinds.find(|kind| *kind != "null"))
}

/// The formats and bounds of all parts, as one schema.
fn rules(parts: &[&Data]) -> Data {
    let keywords = parts.iter().filter_map(|part| part.as_object()).flatten();
    let plain = keywords.filter(|(_, value)| !value.is_array() && !value.is_object());
    plain.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn string(schema: &Data) -> String {
    let formatted = match schema["format"].as_str().unwrap_or_default() {
        "date" => "2024-01-01",
        "date-time" => "2024-01-01T00:00:00Z",
        "time" => "00:00:00Z",
        "duration" => "P1D",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        "email" => "user@example.com",
        "uri" | "url" | "uri-reference" => "https://example.com",
        "hostname" => "example.com",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "byte" => "c3RyaW5n",
        _ => {
            let rules = StringType::deserialize(schema).unwrap_or_default();
            let length = rules.min_length.unwrap_or(0).clamp("string".len(), MAX_LENGTH);
            let length = length.min(rules.max_length.unwrap_or(length));
            return "string".chars().cycle().take(length).collect();
        }
    };
    formatted.to_owned()
}

/// The allowed number that is nearest to zero.
fn number(mut rules: Data, whole: bool) -> Data {
    // In 3.1 an exclusive bound is a number of its own; in 3.0 it is a flag on the other one.
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if rules[exclusive].is_number() {
            rules[bound] = std::mem::replace(&mut rules[exclusive], true.into());
        }
    }
    let rules = NumberType::deserialize(rules).unwrap_or_default();
    let (low, high) = (rules.minimum.unwrap_or(f64::MIN), rules.maximum.unwrap_or(f64::MAX));
    let allowed = |number: &f64| {
        (*number > low || (*number == low && !rules.exclusive_minimum))
            && (*number < high || (*number == high && !rules.exclusive_maximum))
    };
    let step = rules.multiple_of.filter(|step| *step > 0.0).unwrap_or(1.0);
    let nearest = (low.max(high.min(0.0)) / step).trunc();
    let multiple =
        [0.0, 1.0, -1.0].map(|offset| (nearest + offset) * step).into_iter().find(allowed);
    let number = multiple.unwrap_or(low.midpoint(high));
    if whole || (number.fract() == 0.0 && number.abs() < 1e15) {
        (number as i64).into()
    } else {
        number.into()
    }
}
