//! The reply of an operation that has no `x-lab-mock`: its example, or a value that fits its schema.
//!
//! The document is walked as plain data, and openapiv3 types one small part at a time, so that it
//! reads OpenAPI 3.1 too and a part that it cannot type spoils nothing else.

use openapiv3::{Example, NumberType, StatusCode, StringType};
use serde::Deserialize;

use super::input::{essence, is_json};
use super::spec::resolve;
use crate::data::{Data, Map};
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

pub fn build(document: &Data, responses: &Data) -> Result<Sample, String> {
    let responses = || responses.as_object().into_iter().flatten();
    let mut successes: Vec<_> =
        responses().filter_map(|(code, response)| Some((success(code)?, response))).collect();
    if successes.is_empty() {
        let default = responses().find(|(code, _)| *code == "default");
        successes.push((200, default.ok_or("the operation has no 2xx response")?.1));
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
        return Err("the response is in the form of Swagger 2, not OpenAPI 3".into());
    }
    let Some((kind, media)) = schemas.first() else { return Ok(Sample { status, content: None }) };
    let content = encode(kind, &from_schema(document, &media["schema"])?);
    let content = content.ok_or_else(|| format!("a body of type {kind} cannot be built"))?;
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
    let mut all: Vec<_> = response["content"].as_object().into_iter().flatten().collect();
    all.sort_by_key(|(kind, _)| !is_json(&essence(kind)));
    all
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

fn from_schema(document: &Data, schema: &Data) -> Result<Data, String> {
    for depth in DEPTHS {
        let mut builder = Builder { document, open: Vec::new(), steps: 0 };
        let value = builder.value(schema, depth)?;
        if builder.steps <= MAX_STEPS {
            return Ok(value.unwrap_or_default());
        }
    }
    Err("the schema describes too large a value".into())
}

struct Builder<'a> {
    document: &'a Data,
    /// The schemas being built, outermost first.
    open: Vec<&'a Data>,
    steps: usize,
}

impl<'a> Builder<'a> {
    /// `None` where the value is left out: it would contain itself, or lie too deep.
    fn value(&mut self, schema: &'a Data, depth: usize) -> Result<Option<Data>, String> {
        self.steps += 1;
        let beside_reference = schema_example(schema);
        let schema = resolve(self.document, schema)?;
        let given = (beside_reference.or(schema_example(schema)))
            .or_else(|| ["const", "default"].iter().find_map(|key| schema.get(key)))
            .or(schema["enum"].get(0));
        let is_open = self.open.iter().any(|open| std::ptr::eq(*open, schema));
        if is_open || self.steps > MAX_STEPS || self.open.len() > 4 * DEPTHS[0] {
            return Ok(None);
        }
        if given.is_some() {
            return Ok(given.cloned());
        }
        self.open.push(schema);
        let value = self.combined(schema, depth);
        self.open.pop();
        value
    }

    fn combined(&mut self, schema: &'a Data, depth: usize) -> Result<Option<Data>, String> {
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let mut parts = Vec::new();
        for part in list("allOf") {
            parts.extend(self.value(part, depth)?);
        }
        for choice in list("oneOf").chain(list("anyOf")) {
            if let Some(value) = self.value(choice, depth)?.filter(|value| !value.is_null()) {
                parts.push(value);
                break;
            }
        }
        if parts.is_empty() && ["allOf", "oneOf", "anyOf"].iter().any(|key| list(key).count() > 0) {
            return if schema.get("properties").is_some() {
                self.typed(schema, depth)
            } else {
                Ok(None)
            };
        }
        parts.extend(self.typed(schema, depth)?);
        Ok(parts.into_iter().reduce(|first, second| match (first, second) {
            (Data::Object(mut first), Data::Object(second)) => {
                first.extend(second);
                first.into()
            }
            (Data::Null, second) => second,
            (first, _) => first,
        }))
    }

    fn typed(&mut self, schema: &'a Data, depth: usize) -> Result<Option<Data>, String> {
        let mut kinds = schema["type"].as_array().into_iter().flatten().filter_map(Data::as_str);
        let implied = [("properties", "object"), ("items", "array"), ("prefixItems", "array")];
        let kind = (schema["type"].as_str().or(kinds.find(|kind| *kind != "null")))
            .or(implied.iter().find(|(key, _)| schema.get(key).is_some()).map(|(_, kind)| *kind));
        Ok(Some(match kind {
            Some("object" | "array") if depth == 0 => return Ok(None),
            Some("object") => {
                let mut object = Map::new();
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    if resolve(self.document, property)?["writeOnly"] != true {
                        object
                            .extend(self.value(property, depth - 1)?.map(|it| (name.clone(), it)));
                    }
                }
                object.into()
            }
            Some("array") => {
                let size =
                    |key| schema[key].as_u64().map(|size| size.min(MAX_LENGTH as u64) as usize);
                let length = size("minItems")
                    .unwrap_or(1)
                    .max(1)
                    .min(size("maxItems").unwrap_or(MAX_LENGTH));
                let leading = schema["prefixItems"].as_array().map_or(&[][..], Vec::as_slice);
                let repeated = schema.get("items").filter(|items| items.is_object());
                let mut items = Vec::new();
                for item in leading
                    .iter()
                    .chain(repeated.into_iter().cycle())
                    .take(length.max(leading.len()))
                {
                    items.extend(self.value(item, depth - 1)?);
                }
                items.into()
            }
            Some("string") => string(schema).into(),
            Some("integer") => number(schema, true),
            Some("number") => number(schema, false),
            Some("boolean") => true.into(),
            _ => Data::Null,
        }))
    }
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
fn number(schema: &Data, whole: bool) -> Data {
    let mut rules = schema.clone();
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
