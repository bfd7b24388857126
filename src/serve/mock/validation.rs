//! `--mock-validate`: a request as the validator wants it, and the refusal of one that does not fit.

use super::Refusal;
use super::input::{self, Payload};
use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::net::header::{essence, is_json};
use crate::openapi::{Operation, Spec};
use crate::schema::{self, Sent, Validators};
use crate::serve::exchange::Request;
use crate::serve::template;
use crate::{limits, net};

pub struct Validation(Validators);

impl Validation {
    pub fn new() -> Result<Self> {
        Ok(Self(Validators::for_requests()))
    }

    pub fn check(
        &self,
        spec: &Spec,
        operation: &Operation,
        parameters: &[(&str, String)],
        request: &Request<'_>,
    ) -> Result<(), Refusal> {
        let sent = read(parameters, request)?;
        let missing = schema::missing_credentials(spec, operation, &sent).map_err(faulty_spec)?;
        if let Some(missing) = missing {
            return Err((401, format!("the spec asks for {missing}")));
        }
        let judge =
            || template::BUDGET.run(|| schema::request_misfits(spec, &self.0, operation, &sent));
        // Schemas that refer to each other need a deep stack, but the system may allow no more threads.
        let judged =
            crossbeam::scope(|scope| limits::spawn_scoped_worker(scope, judge).ok()?.join().ok());
        match judged.ok().flatten().unwrap_or_else(judge) {
            Ok(misfits) if misfits.is_empty() => Ok(()),
            Ok(misfits) => {
                Err((422, format!("the request does not fit the spec: {}", misfits.join("; "))))
            }
            Err(error) => Err(faulty_spec(error)),
        }
    }
}

fn faulty_spec(error: Error) -> Refusal {
    let lines = [vec![error.to_string()], error.note_lines()].concat();
    (500, format!("the request cannot be validated: {}", lines.join("; ")))
}

fn read<'a>(parameters: &[(&str, String)], request: &Request<'a>) -> Result<Sent<'a>, Refusal> {
    let content_type = request.header("Content-Type");
    let body = match Payload::of(content_type, request.body) {
        Payload::Empty => None,
        // A template gets these as JSON if they parse, but here the media type decides.
        Payload::Other(body) => Some(String::from_utf8_lossy(body).into()),
        Payload::Json(body) if !is_json(&essence(content_type.unwrap_or_default())) => {
            Some(String::from_utf8_lossy(body).into())
        }
        payload => Some(payload.decode().map_err(input::invalid_json)?),
    };
    let headers =
        || request.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), *value));
    let cookies =
        headers().filter(|(name, _)| name == "cookie").flat_map(|(_, all)| all.split(';'));
    let cookies = cookies.filter_map(|cookie| cookie.trim().split_once('='));
    Ok(Sent {
        path: fields(
            &mut parameters.iter().map(|(name, value)| ((*name).to_owned(), value.clone())),
        ),
        query: fields(&mut net::form::decode(request.query)),
        headers: fields(&mut headers().map(|(name, value)| (name, value.to_owned()))),
        cookies: fields(
            &mut cookies.map(|(name, it)| (name.to_owned(), net::percent_decode(it).into())),
        ),
        content_type: content_type.unwrap_or_default(),
        body,
    })
}

fn fields(pairs: &mut dyn Iterator<Item = (String, String)>) -> Map {
    match input::form(pairs.map(|(name, value)| (name, value.into()))) {
        Data::Object(fields) => fields,
        _ => Map::new(),
    }
}
