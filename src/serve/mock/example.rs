//! The reply of an operation that has no `x-lab-mock`: its example, or a value that fits its schema.

use std::sync::Mutex;

use foldhash::HashSet;
use openapiv3::Example;
use serde::Deserialize;
use ureq::http::HeaderName;

use super::Refusal;
use super::choice::{Choice, Wishes, choose, unserved};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::net::form;
use crate::net::header::{essence, is_json};
use crate::net::media::PLAIN_TEXT;
use crate::openapi::sample::{self, as_text};
use crate::openapi::{Content, Operation, Part, Spec, Version};
use crate::serve::exchange::{Body, JSON, Reply, Request};
use crate::serve::template::BUDGET;

/// For one operation. Clients differ in their `Accept`, but not in many ways.
const MAX_KEPT: usize = 8;
/// The server writes these itself, or an invented value would keep clients from reading the reply.
const OWN_HEADERS: [&str; 5] =
    ["content-length", "transfer-encoding", "connection", "date", "upgrade"];

/// The replies of one operation, each built when it is first asked for.
#[derive(Default)]
pub struct Samples(Mutex<Vec<(Wishes, Result<Sample, Refusal>)>>);

#[derive(Clone)]
struct Sample {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Samples {
    pub fn reply(
        &self,
        spec: &Spec,
        operation: &Operation,
        request: &Request<'_>,
    ) -> Result<Reply, Refusal> {
        let wishes = Wishes::of(request);
        let mut kept = lock(&self.0);
        let known = kept.iter().find(|(known, _)| *known == wishes).map(|(_, it)| it.clone());
        let Sample { status, mut headers, body } = known.unwrap_or_else(|| {
            let built = choose(spec, operation, &wishes)
                .and_then(|choice| build(spec, &choice).map_err(unserved));
            kept.truncate(MAX_KEPT - 1);
            kept.push((wishes, built.clone()));
            built
        })?;
        // Which pages may read the reply is for the server to say.
        if request.header("Origin").is_some() {
            headers.retain(|(name, _)| !name.to_ascii_lowercase().starts_with("access-control-"));
        }
        let mut reply = Reply::empty(status);
        reply.headers.extend(headers.into_iter().map(|(name, value)| (name.into(), value.into())));
        reply.body = Body::Bytes(body);
        Ok(reply)
    }
}

pub fn is_preferred(spec: &Spec, operation: &Operation, request: &Request<'_>) -> bool {
    request.header("Prefer").is_some() && {
        let wishes = Wishes::of(request);
        wishes.has_preference() && choose(spec, operation, &wishes).is_ok()
    }
}

/// Why a plain request would get no reply. It builds one only if a `$ref` on the way is broken.
/// `sound` holds the addresses of the values that are known to have no such `$ref`.
pub fn find_obstacle(
    spec: &Spec,
    operation: &Operation,
    sound: &mut HashSet<usize>,
) -> Option<String> {
    let choice = match choose(spec, operation, &Wishes::default()) {
        Ok(choice) => choice,
        Err((_, cause)) => return Some(cause),
    };
    let mut is_broken = |part: &Part<'_>| {
        let is_broken = part.walk(sound, &mut Vec::new()).is_some();
        if is_broken {
            sound.clear();
        }
        is_broken
    };
    let is_in_doubt = match &choice.content {
        None => is_in_swagger_form(spec, &choice),
        Some(Content { example: Some(_), .. }) => false,
        Some(Content { examples, schema, .. }) => match examples.first() {
            Some((_, first)) => !first.follow().is_ok_and(|it| it.value.get("value").is_some()),
            None => schema.as_ref().is_some_and(&mut is_broken),
        },
    };
    is_in_doubt.then(|| build(spec, &choice).err())?.map(|error| error.to_string())
}

fn is_in_swagger_form(spec: &Spec, choice: &Choice<'_>) -> bool {
    let has_body = |it: Part<'_>| it.value.get("schema").or(it.value.get("examples")).is_some();
    matches!(spec.version, Some(Version::OpenApi30 | Version::OpenApi31))
        && choice.response.part.follow().is_ok_and(has_body)
}

fn build(spec: &Spec, choice: &Choice<'_>) -> Result<Sample> {
    let mut sample =
        Sample { status: choice.status, headers: headers(spec, choice), body: Vec::new() };
    match &choice.content {
        Some(content) => {
            if let Some((media_type, body)) = encode(content, value(content)?) {
                sample.headers.push(("Content-Type".to_owned(), media_type));
                sample.body = body;
            }
        }
        None if is_in_swagger_form(spec, choice) => {
            return Err(Error::usage("the response is in the form of Swagger 2, not OpenAPI 3"));
        }
        None => {}
    }
    Ok(sample)
}

/// One that cannot be read is left out, and the reply is still of use.
fn headers(spec: &Spec, choice: &Choice<'_>) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    for header in spec.headers(&choice.response).unwrap_or_default() {
        let Ok(name) = HeaderName::try_from(header.name) else { continue };
        let text = match value(&header.content) {
            _ if OWN_HEADERS.contains(&name.as_str()) => continue,
            _ if name == "content-encoding" => "identity".to_owned(),
            Ok(Value::Given(Data::Object(fields)) | Value::Built(Data::Object(fields)))
                if header.content.media_type.is_empty() =>
            {
                let pairs = fields.iter().map(|(key, value)| format!("{key},{}", as_text(value)));
                pairs.collect::<Vec<_>>().join(",")
            }
            Ok(Value::Given(value) | Value::Built(value)) => as_text(&value),
            Ok(Value::File(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
            Ok(Value::Unknown) => "string".to_owned(),
            Err(_) => continue,
        };
        headers.push((header.name.to_owned(), text.trim().to_owned()));
    }
    headers
}

enum Value {
    Given(Data),
    /// What an `externalValue` names.
    File(Vec<u8>),
    /// From the schema.
    Built(Data),
    /// There is neither an example nor a schema.
    Unknown,
}

/// The first example that can be read, or else a value from the schema.
fn value(content: &Content<'_>) -> Result<Value> {
    if let Some(example) = &content.example {
        return Ok(Value::Given(written_out(example)));
    }
    let mut failure = None;
    for (_, example) in &content.examples {
        match named_example(example) {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => {}
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    match (&content.schema, failure) {
        (Some(schema), _) => {
            let value =
                BUDGET.run(|| sample::build(schema)).map_err(|error| match error.is_limit() {
                    true => Error::usage(format_args!("no value was found for {schema}: {error}")),
                    false => error,
                })?;
            let is_given = schema.follow()?.value.get("example") == Some(&value);
            Ok(if is_given { Value::Given(value) } else { Value::Built(value) })
        }
        (None, Some(failure)) => Err(failure),
        (None, None) => Ok(Value::Unknown),
    }
}

/// The standard does not allow an example that is a `$ref`, but bundlers do.
fn written_out(example: &Part<'_>) -> Data {
    let is_reference = example.value.as_object().is_some_and(|fields| fields.len() == 1);
    let target = example.follow_to_send().ok().filter(|target| is_reference && target != example);
    let Some(target) = target else { return example.value.clone() };
    let is_example_object = target.location().pointer.starts_with("/components/examples/");
    target.value.get("value").filter(|_| is_example_object).unwrap_or(target.value).clone()
}

fn named_example(example: &Part<'_>) -> Result<Option<Value>> {
    let example = example.follow()?;
    if let Some(value) = example.get("value").or_else(|| example.get("dataValue")) {
        return Ok(Some(Value::Given(written_out(&value))));
    }
    let Some(name) = Example::deserialize(example.value).ok().and_then(|it| it.external_value)
    else {
        return Ok(None);
    };
    Ok(Some(Value::File(example.read(&name)?)))
}

/// The Content-Type and the body.
fn encode(content: &Content<'_>, value: Value) -> Option<(String, Vec<u8>)> {
    let declared = essence(content.media_type);
    let media_type = match (declared.as_str(), &value) {
        ("*/*", Value::Unknown) => return None,
        ("*/*", Value::Given(Data::String(_))) | ("text/*", _) => PLAIN_TEXT,
        ("image/*", _) => "image/png",
        ("*/*" | "application/*", Value::File(bytes))
            if serde_json::from_slice::<Data>(bytes).is_err() =>
        {
            "application/octet-stream"
        }
        (vague, _) if vague.contains('*') => JSON,
        _ => content.media_type,
    };
    let sent = essence(media_type);
    // Specs often give a JSON example as a string that holds the document.
    let holds_document = |text: &str| {
        serde_json::from_str(text).is_ok_and(|it: Data| it.is_object() || it.is_array())
    };
    let body = match value {
        Value::File(bytes) => bytes,
        // A client that is told of JSON will parse it.
        Value::Unknown => {
            if is_json(&sent) {
                b"{}".to_vec()
            } else {
                Vec::new()
            }
        }
        Value::Given(value) | Value::Built(value) => match value {
            Data::String(text) if !is_json(&sent) || holds_document(&text) => text,
            _ if sent.ends_with("/xml") || sent.ends_with("+xml") => {
                sample::xml::write(&value, content.schema.as_ref())
            }
            Data::Object(fields) if sent == form::CONTENT_TYPE => {
                form::encode(fields.iter().map(|(name, value)| (name, as_text(value))))
            }
            _ if sent == "text/event-stream" => format!("data: {value}\n\n"),
            _ => value.to_string(),
        }
        .into_bytes(),
    };
    Some((media_type.to_owned(), body))
}
