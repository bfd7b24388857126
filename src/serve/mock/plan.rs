//! An `x-lab-mock` block: checked and compiled at start-up, then rendered for each request.

use std::collections::BTreeMap;
use std::time::Duration;

use gotmpl::Value;
use ureq::http::HeaderName;

use super::Refusal;
use super::spec::{Fault, within};
use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::net::media::PLAIN_TEXT;
use crate::serve::exchange::{Body, JSON, Reply};
use crate::serve::template::{self, Fields, Template};
use crate::{duration, text};

const KEYS: [&str; 8] =
    ["status", "headers", "body", "bodyTemplate", "delay", "responses", "sequence", "when"];
/// The server writes these itself; a wrong one would break the connection.
const FRAMING_HEADERS: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

/// What stands beside a list holds for each of its replies, unless that has its own.
pub struct Plan {
    when: Option<Template>,
    status: Option<Template>,
    headers: Vec<(String, Vec<Template>)>,
    body: Option<Content>,
    delay: Option<Duration>,
    choice: Choice,
}

/// How the reply is chosen.
enum Choice {
    Single,
    FirstMatch(Vec<Plan>),
    Sequence(Vec<Plan>),
}

enum Content {
    Text(Template),
    /// Finished JSON text, each piece followed by a string to render; then the last piece.
    Json(Vec<(String, Template)>, String),
}

impl Plan {
    pub fn compile(block: &Data, reads: &mut Fields) -> Result<Self, Fault> {
        Self::compile_block(block, false, reads)
    }

    fn compile_block(block: &Data, takes_when: bool, reads: &mut Fields) -> Result<Self, Fault> {
        let block = block.as_object().ok_or("expected a mapping, such as {status: 200}")?;
        check_keys(block, takes_when)?;
        let choice = if let Some(list) = block.get("responses") {
            Choice::FirstMatch(within("responses", Self::compile_list(list, true, reads))?)
        } else if let Some(list) = block.get("sequence") {
            Choice::Sequence(within("sequence", Self::compile_list(list, false, reads))?)
        } else {
            Choice::Single
        };
        let status = field(block, "status", |status| compile_checked(status, reads, parse_status))?;
        let text = field(block, "bodyTemplate", |text| compile_text(text, reads))?;
        let json = field(block, "body", |body| compile_json(body, reads))?;
        let body = text.map(Content::Text).or(json);
        let when = field(block, "when", |when| compile_checked(when, reads, parse_condition))?;
        let headers = field(block, "headers", |headers| compile_headers(headers, reads))?;
        let delay = field(block, "delay", |delay| {
            let length = if *delay == 0 { Some("0s") } else { delay.as_str() };
            Ok(length.and_then(duration::parse).ok_or("expected a duration, such as 250ms")?)
        })?;
        Ok(Self { when, status, headers: headers.unwrap_or_default(), body, delay, choice })
    }

    fn compile_list(list: &Data, takes_when: bool, reads: &mut Fields) -> Result<Vec<Self>, Fault> {
        let list = list.as_array().filter(|list| !list.is_empty());
        let blocks = list.ok_or("expected a list of one or more replies")?.iter().enumerate();
        blocks
            .map(|(index, block)| within(index, Self::compile_block(block, takes_when, reads)))
            .collect()
    }

    pub fn has_sequence(&self) -> bool {
        match &self.choice {
            Choice::Single => false,
            Choice::FirstMatch(plans) => plans.iter().any(Self::has_sequence),
            Choice::Sequence(_) => true,
        }
    }

    /// `take_turn` gives how many times the sequence at an address was asked before.
    pub fn reply(
        &self,
        context: &Value,
        take_turn: &dyn Fn(usize) -> usize,
    ) -> Result<Reply, Refusal> {
        let mut chosen = vec![self];
        loop {
            let is_fallback = |plan: &&Self| plan.status.is_some() || plan.body.is_some();
            match &chosen[chosen.len() - 1].choice {
                Choice::Single => break,
                Choice::FirstMatch(plans) => match first_match(plans, context)? {
                    Some(plan) => chosen.push(plan),
                    None if chosen.iter().any(is_fallback) => break,
                    None => return Err((404, "no `when` of its responses is true".into())),
                },
                Choice::Sequence(plans) => {
                    // The list never moves, so its address names it.
                    let turn = take_turn(plans.as_ptr().addr());
                    chosen.push(&plans[turn.min(plans.len() - 1)]);
                }
            }
        }
        let innermost_first = || chosen.iter().rev();
        let mut reply = Reply::empty(200);
        if let Some(status) = innermost_first().find_map(|plan| plan.status.as_ref()) {
            let status = parse_status(&render(status, "status", context)?);
            reply.status = status.map_err(|cause| failure("status", &cause))?;
        }
        reply.delay = innermost_first().find_map(|plan| plan.delay).unwrap_or_default();
        let mut named: Vec<&str> = Vec::new();
        for (name, values) in innermost_first().flat_map(|plan| &plan.headers) {
            if named.iter().any(|earlier| earlier.eq_ignore_ascii_case(name)) {
                continue;
            }
            named.push(name);
            for value in values {
                reply.headers.push((name.clone().into(), render(value, name, context)?.into()));
            }
        }
        let (kind, text) = match innermost_first().find_map(|plan| plan.body.as_ref()) {
            None => return Ok(reply),
            Some(Content::Text(text)) => (PLAIN_TEXT, render(text, "bodyTemplate", context)?),
            Some(Content::Json(pieces, end)) => {
                let mut json = String::with_capacity(256);
                for (before, text) in pieces {
                    json.push_str(before);
                    template::write_json_text(&render(text, "body", context)?, &mut json);
                }
                (JSON, json + end)
            }
        };
        reply.body = Body::Bytes(text.into());
        Ok(if reply.has("Content-Type") { reply } else { reply.with("Content-Type", kind) })
    }
}

fn first_match<'a>(plans: &'a [Plan], context: &Value) -> Result<Option<&'a Plan>, Refusal> {
    for plan in plans {
        let Some(when) = &plan.when else { return Ok(Some(plan)) };
        if parse_condition(&render(when, "when", context)?).map_err(|it| failure("when", &it))? {
            return Ok(Some(plan));
        }
    }
    Ok(None)
}

fn render(template: &Template, key: &str, context: &Value) -> Result<String, Refusal> {
    template.render(context).map_err(|cause| failure(key, &cause))
}

fn failure(key: &str, cause: &Error) -> Refusal {
    (500, format!("the template of `{key}` failed: {}", text::abbreviate(&cause.message, 500)))
}

fn parse_status(text: &str) -> Result<u16> {
    let status = text.trim().parse().ok().filter(|status| (100..600).contains(status));
    status.ok_or_else(|| Error::usage(format!("expected a status from 100 to 599, not {text:?}")))
}

fn parse_condition(text: &str) -> Result<bool> {
    match text.trim() {
        "true" => Ok(true),
        "false" | "" | "<no value>" => Ok(false),
        other => Err(Error::usage(format!(
            "expected a template that gives true or false, not {other:?}"
        ))),
    }
}

fn check_keys(block: &Map, takes_when: bool) -> Result<(), Fault> {
    const RIVALS: [(&str, &str); 2] = [("body", "bodyTemplate"), ("responses", "sequence")];
    for key in block.keys() {
        let is_rival = |(name, rival): &&(&str, &str)| block.contains_key(*name) && rival == key;
        let cause = if !KEYS.contains(&key.as_str()) {
            match text::nearest(key, KEYS) {
                Some(near) => format!("unknown key; did you mean `{near}`?"),
                None => format!("unknown key; expected one of {}", KEYS.join(", ")),
            }
        } else if key == "when" && !takes_when {
            "only an entry of `responses` takes `when`".to_owned()
        } else if let Some((rival, _)) = RIVALS.iter().find(is_rival) {
            format!("cannot stand beside `{rival}`")
        } else {
            continue;
        };
        return within(key, Err(cause.into()));
    }
    Ok(())
}

fn field<T>(
    block: &Map,
    key: &str,
    compile: impl FnOnce(&Data) -> Result<T, Fault>,
) -> Result<Option<T>, Fault> {
    within(key, block.get(key).map(compile).transpose())
}

fn compile_text(value: &Data, reads: &mut Fields) -> Result<Template, Fault> {
    let source = value.as_str().ok_or("must be a string; put the value in quotes")?;
    Ok(Template::parse(source, reads)?)
}

/// A template or a plain value. One that is the same for every request is checked at once.
fn compile_checked<T>(
    value: &Data,
    reads: &mut Fields,
    check: fn(&str) -> Result<T>,
) -> Result<Template, Fault> {
    let template = match value {
        Data::Bool(_) | Data::Number(_) => {
            Template::Literal(template::from_data(value).to_string())
        }
        other => compile_text(other, reads)?,
    };
    if let Template::Literal(text) = &template {
        check(text)?;
    }
    Ok(template)
}

fn compile_headers(
    headers: &Data,
    reads: &mut Fields,
) -> Result<Vec<(String, Vec<Template>)>, Fault> {
    let mut compiled = Vec::new();
    for (name, value) in headers.as_object().ok_or("expected a mapping of names to strings")? {
        let valid = HeaderName::try_from(name).map_err(|_| "this is no valid header name".into());
        let values = match value {
            Data::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| within(index, compile_text(item, reads)))
                .collect(),
            single => compile_text(single, reads).map(|value| vec![value]),
        };
        let values = within(name, values)?;
        if !FRAMING_HEADERS.contains(&within(name, valid)?.as_str()) {
            compiled.push((name.clone(), values));
        }
    }
    Ok(compiled)
}

fn compile_json(body: &Data, reads: &mut Fields) -> Result<Content, Fault> {
    let (mut pieces, mut text) = (Vec::new(), String::new());
    write_json(body, &mut pieces, &mut text, reads)?;
    Ok(Content::Json(pieces, text))
}

fn write_json(
    value: &Data,
    pieces: &mut Vec<(String, Template)>,
    text: &mut String,
    reads: &mut Fields,
) -> Result<(), Fault> {
    match value {
        Data::String(source) => match Template::parse(source, reads)? {
            Template::Literal(literal) => template::write_json_text(&literal, text),
            program => pieces.push((std::mem::take(text), program)),
        },
        Data::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    text.push(',');
                }
                within(index, write_json(item, pieces, text, reads))?;
            }
            text.push(']');
        }
        Data::Object(entries) => {
            text.push('{');
            for (index, (key, item)) in BTreeMap::from_iter(entries).into_iter().enumerate() {
                if index > 0 {
                    text.push(',');
                }
                template::write_json_text(key, text);
                text.push(':');
                within(key, write_json(item, pieces, text, reads))?;
            }
            text.push('}');
        }
        scalar => text.push_str(&template::to_json(&template::from_data(scalar))),
    }
    Ok(())
}
