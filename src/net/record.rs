//! What the journal keeps of a script's exchanges. Every request passes here, so it only copies:
//! masking and formatting wait until a report needs them.

use std::time::Duration;

use ureq::http::HeaderMap;

use super::{ConnectionSettings, Hop, Request, Response, form, header};
use crate::data::{self, Data};
use crate::journal::{self, Connection, Content, KEPT_BYTES, Message, RawExchange};
use crate::secrets;

/// A form with more parts is described by its size alone.
const MAX_PARTS: usize = 100;

pub struct Exchange<'a> {
    pub request: &'a Request,
    pub hop: &'a Hop<'a>,
    /// Whether the reply before it named its URL.
    pub follows_redirect: bool,
    /// There is none if the exchange failed.
    pub response: Option<&'a Response>,
    pub duration: Duration,
}

pub fn exchange(exchange: Exchange<'_>, flags: &ConnectionSettings) {
    let Exchange { request, hop, follows_redirect, response, duration } = exchange;
    let mut sent = message(&hop.headers, hop.body);
    if request.parts.len() > MAX_PARTS {
        sent.body.start.clear();
    } else {
        sent.parts.clone_from(&request.parts);
    }
    let summary = journal::Request {
        method: hop.method.to_owned(),
        url: hop.url.to_string(),
        status: response.map(|response| response.status),
        duration,
        transcript: None,
    };
    let raw = RawExchange {
        sent,
        received: response.map(|response| message(&response.headers, &response.body)),
        connection: connection(hop, flags),
    };
    journal::record_request(summary, raw, follows_redirect).iter().for_each(observe_sent_body);
}

/// Notes the credentials in a request's body, to mask them also where their names are absent.
pub fn observe_sent_body(sent: &Message) {
    let text = String::from_utf8_lossy(&sent.body.start);
    if let Ok(data) = data::from_json(&sent.body.start) {
        data::visit_all("", &data, &mut |name, value| {
            if let Data::String(text) = value {
                secrets::observe_sent(name, text);
            }
        });
    } else if sent.content_type().is_some_and(|kind| header::essence(&kind) == form::CONTENT_TYPE) {
        for (name, value) in form::decode(&text) {
            secrets::observe_sent(&name, &value);
        }
    }
    secrets::observe_text(&text);
}

fn message(headers: &HeaderMap, body: &[u8]) -> Message {
    let mut head = Vec::with_capacity(256);
    for (name, value) in headers {
        if head.len() + value.len() > KEPT_BYTES {
            head.extend([name.as_str(), ":", journal::TOO_LONG, "\n"].concat().as_bytes());
            if head.len() > 2 * KEPT_BYTES {
                break;
            }
            continue;
        }
        for piece in [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"] {
            head.extend_from_slice(piece);
        }
    }
    Message { head, body: Content::of(body), parts: Vec::new() }
}

fn connection(hop: &Hop<'_>, flags: &ConnectionSettings) -> Connection {
    let mut connection = Connection::default();
    if hop.url.scheme() == "https" {
        let tls = hop.tls.over(&flags.tls);
        connection.is_insecure = tls.is_insecure();
        connection.files = tls.files;
    }
    if let Some(proxy) = flags.proxy.as_ref().filter(|proxy| proxy.serves(hop.url)) {
        let credentials = if proxy.url().credentials().is_some() { "***@" } else { "" };
        let (scheme, host) = (proxy.url().scheme(), proxy.url().host_and_port());
        connection.proxy = Some(format!("{scheme}://{credentials}{host}"));
    }
    connection
}
