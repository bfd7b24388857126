//! The HTTP runtime: the protocol of the Ferret Worker.

use super::diagnosis::diagnose;
use super::remote::{Engine, Remote};
use super::{Executor, Output, Runtime, Script, reply};
use crate::data::{self, Data, Params};
use crate::error::{Error, ErrorKind, Result};
use crate::net::{self, Client, ConnectionSettings, Request, Response, Url};

const STANDARD_HEADERS: [(&str, &str); 4] = [
    ("content-type", "application/json"),
    ("accept", "*/*"),
    ("accept-charset", "utf-8"),
    ("cache-control", "no-cache"),
];

pub struct Http {
    client: Client,
    target: Url,
    run_url: Url,
    headers: Vec<(String, String)>,
}

impl Http {
    /// `headers` are sent with every request, beside the standard ones.
    pub fn new(
        target: Url,
        run_url: Url,
        headers: Vec<(String, String)>,
        connections: &ConnectionSettings,
    ) -> Self {
        let standard = STANDARD_HEADERS.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let headers = standard.into_iter().chain(headers).collect();
        // The `path` option may hold a token.
        let client = Client::open(reply::MAX_SIZE).with_connections(connections).hiding_urls();
        // A redirect that turns the POST into a GET could be answered with 200, and no script run.
        let client = client.keeping_methods();
        Self { client, target, run_url, headers }
    }

    fn send(&self, request: Request) -> Result<Response> {
        let request = Request { headers: self.headers.clone(), ..request };
        self.client.send(request).map_err(|error| match error {
            net::Error::Halt(halt) => halt.into(),
            net::Error::TooLarge(_) => reply::TOO_LARGE.into(),
            error => Error::runtime(error).context(format_args!(
                "make HTTP request to remote runtime {}",
                self.target.origin()
            )),
        })
    }
}

impl Runtime for Http {
    fn version(&self) -> Result<String> {
        let path = format!("{}/info", self.target.path().trim_end_matches('/'));
        let response = self.send(Request::get(self.target.clone().with_path(&path)))?;
        if !response.is_success() {
            return Err(refusal(&response, ""));
        }
        let info: Data = serde_json::from_slice(&response.body).map_err(|error| {
            let start = reply::preview(&response.body);
            Error::runtime(format!("deserialize response data: {error}: {start}"))
        })?;
        Ok(info["version"]["ferret"].as_str().unwrap_or_default().to_owned())
    }

    fn executor(&self, _repeats: bool) -> Box<dyn Executor + '_> {
        Box::new(Remote(self))
    }
}

impl Engine for &Http {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output> {
        let body = query(script, params);
        let response = self.send(Request::new("POST", self.run_url.clone()).body(body))?;
        if !response.is_success() {
            return Err(refusal(&response, &script.text));
        }
        reply::output(response.body)
    }
}

fn query(script: &Script, params: &Params<'_>) -> Vec<u8> {
    let mut body = format!(r#"{{"text":{},"params":"#, Data::from(script.text.as_str()));
    data::write_object(&mut body, params);
    body.push('}');
    body.into_bytes()
}

/// A Worker answers any failed run with status 400 and an `error` or `details` field.
fn refusal(response: &Response, script: &str) -> Error {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Body {
        error: Option<String>,
        details: Option<String>,
        message: Option<String>,
    }
    let body: Body = serde_json::from_slice(&response.body).unwrap_or_default();
    let (error, details) = (body.error.unwrap_or_default(), body.details.unwrap_or_default());
    let report = if details.contains(&error) { details } else { format!("{error}\n{details}") };

    let mut failure = diagnose(&report, None, script);
    if response.status != 400 {
        failure.kind = ErrorKind::Runtime;
    }
    if report.trim().is_empty() {
        failure.message =
            reply::preview(body.message.as_deref().map_or(&response.body[..], str::as_bytes));
    }
    if (301..=303).contains(&response.status) {
        let note = "this redirect would drop the script; give --runtime the final address";
        failure.notes.push(note.into());
    }
    let colon = if failure.message.is_empty() { "" } else { ": " };
    failure.message.insert_str(0, &(response.status_text() + colon));
    failure
}
