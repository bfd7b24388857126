//! Which of an operation's responses, media types and examples answers a request.

use super::Refusal;
use crate::data::Data;
use crate::error::{Error, Result};
use crate::net::header::{self, essence, is_json};
use crate::openapi::{Content, Operation, Part, Response, Spec};
use crate::serve::exchange::Request;

const ERROR_WORDS: &str = "error,problem,fail,fault,exception,unexpected,unsuccessful,invalid,\
    wrong,bad request,not found,unauthorized,forbidden";

/// What a request asks of its reply.
#[derive(Default, PartialEq)]
pub struct Wishes {
    accept: String,
    code: Option<String>,
    example: Option<String>,
}

pub struct Choice<'a> {
    pub status: u16,
    pub response: Response<'a>,
    pub content: Option<Content<'a>>,
}

impl Wishes {
    pub fn of(request: &Request<'_>) -> Self {
        let joined = |name: &str| {
            let named = request.headers.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
            named.map(|(_, value)| *value).collect::<Vec<_>>().join(",")
        };
        // Commas part preferences, except within quotes.
        let mut is_quoted = false;
        let as_parameters = |letter| {
            is_quoted ^= letter == '"';
            if letter == ',' && !is_quoted { ';' } else { letter }
        };
        let prefer: String = joined("Prefer").chars().map(as_parameters).collect();
        let [code, example] =
            ["code", "example"].map(|name| header::parameter(&prefer, name).map(str::to_owned));
        Self { accept: joined("Accept"), code, example }
    }

    pub fn has_preference(&self) -> bool {
        self.code.is_some() || self.example.is_some()
    }

    /// From 0 to 1000, by the most specific range of `Accept` that covers the type.
    fn quality(&self, media_type: &str) -> u32 {
        let offered = essence(media_type);
        let (class, subtype) = offered.split_once('/').unwrap_or_default();
        let mut best = None;
        for range in self.accept.split(',').filter(|range| range.contains('/')) {
            let wanted = essence(range);
            let (wanted_class, wanted_subtype) = wanted.split_once('/').unwrap_or_default();
            let is_in_class = class == wanted_class || class == "*";
            let (closeness, share) = match wanted_subtype {
                _ if wanted == offered => (3, 1000.0),
                "*" if is_in_class => (2, 1000.0),
                "*" if wanted_class == "*" => (1, 1000.0),
                // Clients ask for `application/vnd.shop+json` where specs say `application/json`.
                _ if is_in_class && subtype == "*" || is_json(&wanted) && is_json(&offered) => {
                    (1, 999.0)
                }
                _ => continue,
            };
            let quality = header::parameter(range, "q").and_then(|q| q.parse().ok()).unwrap_or(1.0);
            best = best.max(Some((closeness, (quality * share) as u32)));
        }
        best.map_or(if self.accept.contains('/') { 0 } else { 1000 }, |(_, quality)| quality)
    }
}

pub fn unserved(cause: impl std::fmt::Display) -> Refusal {
    (501, cause.to_string())
}

/// The chosen content keeps only the example that was asked for, if one was.
pub fn choose<'a>(
    spec: &'a Spec,
    operation: &Operation,
    wishes: &Wishes,
) -> Result<Choice<'a>, Refusal> {
    let responses = spec.responses(operation).map_err(unserved)?;
    let candidates = match &wishes.code {
        Some(code) => vec![preferred(spec, operation, &responses, code)?],
        None if wishes.example.is_some() => by_status(spec, operation, &responses),
        None => usual(spec, operation, &responses)?,
    };
    // The best so far: by `Accept`, then by having an example, then JSON within one response.
    let mut best: Option<((u32, bool), Choice<'a>)> = None;
    let (mut refused, mut names, mut broken) = (Vec::new(), Vec::new(), None::<Error>);
    for (status, response) in candidates {
        let mut contents = match spec.contents(operation, response) {
            Ok(contents) => contents,
            Err(error) => {
                broken.get_or_insert(error);
                continue;
            }
        };
        if matches!(status, 204 | 304) {
            contents.clear();
        }
        if contents.is_empty() && wishes.example.is_none() && best.is_none() {
            let choice = Choice { status, response: response.clone(), content: None };
            best = Some(((wishes.quality("*/*").max(1), false), choice));
        }
        // Converters from Swagger 2 leave an example's keys here, as if they were media types.
        if contents.iter().any(|content| content.media_type.contains('/')) {
            contents.retain(|content| content.media_type.contains('/'));
        }
        let (json, others): (Vec<_>, Vec<_>) =
            contents.into_iter().partition(|content| is_json(&essence(content.media_type)));
        for mut content in json.into_iter().chain(others) {
            if let Some(wanted) = &wishes.example {
                names.extend(content.examples.iter().map(|(name, _)| *name));
                content.example = None;
                content.examples.retain(|(name, _)| name == wanted);
                if content.examples.is_empty() {
                    continue;
                }
            }
            let rank = (wishes.quality(content.media_type), has_example(&content));
            if rank.0 == 0 {
                refused.push(content);
            } else if best.as_ref().is_none_or(|(known, _)| rank > *known) {
                best = Some((
                    rank,
                    Choice { status, response: response.clone(), content: Some(content) },
                ));
            }
        }
    }
    match (best, broken) {
        (Some((_, choice)), _) => Ok(choice),
        (None, Some(error)) => Err(unserved(error)),
        _ if !refused.is_empty() => {
            Err((406, format!("the Accept header does not allow {}", Content::list(&refused))))
        }
        _ => {
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            Err(unserved(format_args!("the preferred example is not declared; there are: {names}")))
        }
    }
}

fn has_example(content: &Content<'_>) -> bool {
    let of_schema = |schema: Part<'_>| {
        schema.value.get("example").is_some() || schema.value["examples"].is_array()
    };
    content.example.is_some()
        || !content.examples.is_empty()
        || content.schema.as_ref().and_then(|schema| schema.follow().ok()).is_some_and(of_schema)
}

type Candidate<'r, 'a> = (u16, &'r Response<'a>);

fn preferred<'r, 'a>(
    spec: &'a Spec,
    operation: &Operation,
    responses: &'r [Response<'a>],
    code: &str,
) -> Result<Candidate<'r, 'a>, Refusal> {
    let status = code.parse().ok().filter(|status| (200..600).contains(status));
    let found = status.and_then(|status| Some((status, Response::for_status(responses, status)?)));
    let is_right = |(status, response): &Candidate<'_, 'a>| {
        *status >= 400
            || response.status().is_some()
            || !is_error(spec, operation, responses, response)
    };
    found.filter(is_right).ok_or_else(|| {
        let declared = Response::list(responses);
        unserved(format_args!("the preferred code is not declared; there are: {declared}"))
    })
}

/// Successes, then redirects, then errors; within a class, as they are written.
fn by_status<'r, 'a>(
    spec: &'a Spec,
    operation: &Operation,
    responses: &'r [Response<'a>],
) -> Vec<Candidate<'r, 'a>> {
    let status_of = |response: &Response<'a>| match response.status() {
        Some(status) => status,
        None if is_error(spec, operation, responses, response) => 500,
        None => 200,
    };
    let with_status: Vec<_> = responses.iter().map(|it| (status_of(it), it)).collect();
    let of_class = |class| with_status.iter().filter(move |(status, _)| status / 100 == class);
    (2..6).flat_map(of_class).copied().collect()
}

/// The successes, or else the first of what is declared.
fn usual<'r, 'a>(
    spec: &'a Spec,
    operation: &Operation,
    responses: &'r [Response<'a>],
) -> Result<Vec<Candidate<'r, 'a>>, Refusal> {
    let mut all = by_status(spec, operation, responses);
    let has_any = !all.is_empty();
    all.retain(|(status, response)| *status == 200 || response.status().is_some());
    all.truncate(all.iter().filter(|(status, _)| *status < 300).count().max(1));
    match all[..] {
        [] if has_any => Err(unserved("its one response is a `default` that describes an error")),
        [] => Err(unserved("the operation declares no response that can be sent")),
        _ => Ok(all),
    }
}

/// Whether a `default` response stands for errors: it is beside a success or a redirect, or its
/// description, names or properties say so.
fn is_error<'a>(
    spec: &'a Spec,
    operation: &Operation,
    all: &[Response<'a>],
    default: &Response<'a>,
) -> bool {
    if all
        .iter()
        .any(|response| response.status().is_some_and(|status| (200..400).contains(&status)))
    {
        return true;
    }
    let Ok(response) = default.part.follow() else { return false };
    let mut texts =
        vec![response.name(), response.value["description"].as_str().unwrap_or("").to_owned()];
    for content in spec.contents(operation, default).unwrap_or_default() {
        texts.push(content.media_type.to_owned());
        let schema = content.schema.and_then(|schema| schema.follow().ok());
        texts.extend(schema.as_ref().map(Part::name));
        let properties = schema.map(|schema| &schema.value["properties"]);
        for fields in properties.into_iter().chain(content.example.map(|example| example.value)) {
            if looks_like_error(fields) {
                return true;
            }
        }
    }
    let text = texts.join(" ").to_lowercase().replace("default", "");
    ERROR_WORDS.split(',').any(|word| text.contains(word))
}

fn looks_like_error(fields: &Data) -> bool {
    let has = |name: &str| fields.get(name).is_some();
    has("error") || has("errors") || has("code") && has("message")
}
