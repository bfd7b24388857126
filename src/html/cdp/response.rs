//! A page's response, or the payload of a `response` event. Its body is fetched only if the script reads it.

use std::cell::OnceCell;
use std::time::Instant;

use serde_json::json;

use super::frame::Frame;
use super::listeners::Exchange;
use super::protocol::replies::ResponseBody;
use super::tab::{self, Tab};
use crate::fql::{Host, Result, Text, Value};
use crate::html::{address, values};

pub struct Response {
    frame: Frame,
    exchange: Exchange,
    /// All but the body.
    head: Value,
    body: OnceCell<Value>,
}

impl Response {
    pub fn new(frame: &Frame, exchange: &Exchange, head: Value) -> Self {
        Self { frame: frame.clone(), exchange: exchange.clone(), head, body: OnceCell::new() }
    }

    fn body(&self) -> Result<Value> {
        if let Some(body) = self.body.get() {
            return Ok(body.clone());
        }
        let (tab, exchange) = (&self.frame.tab, &self.exchange);
        let what = format!("the body of {}", address::display(&exchange.url));
        let is_empty = matches!(exchange.status, 204 | 205 | 304)
            || exchange.method == "HEAD"
            || exchange.kind == "preflight";
        if is_empty {
            return Ok(Vec::<u8>::new().into());
        }
        let has_ended = tab.watch.wait(Some(Instant::now() + tab.pace.timeout), |state| {
            (!state.network.is_in_flight(&exchange.request_id)).then_some(())
        })?;
        if has_ended.is_none() {
            return Err(values::deadline_exceeded(tab.pace.timeout, what));
        }
        let body = read_body(tab, exchange).map_err(|error| {
            error
                .context(format_args!("cannot read {what}"))
                .note("the browser keeps a body only if it came whole, and until the page leaves")
        })?;
        Ok(self.body.get_or_init(|| body.into()).clone())
    }
}

pub fn read_body(tab: &Tab, exchange: &Exchange) -> Result<Vec<u8>> {
    let params = json!({"requestId": exchange.request_id});
    match tab.get(&exchange.session, "Network.getResponseBody", params)? {
        ResponseBody { body, base64_encoded: true } => tab::decode_base64(&body),
        ResponseBody { body, .. } => Ok(body.into()),
    }
}

impl Host for Response {
    fn type_name(&self) -> &'static str {
        "HTTPResponse"
    }

    /// A body that cannot be had is NONE here, so that the rest can still be returned.
    fn to_plain(&self) -> Result<Value> {
        let body = match self.body() {
            Err(error) if error.is_catchable() => Value::None,
            body => body?,
        };
        let head = self.head.as_host::<values::Record>().and_then(|head| head.json.as_object());
        let fields = head.map(|head| head.fields());
        let field = |(key, value): (&Text, &Value)| {
            (key.clone(), if key == "body" { body.clone() } else { value.clone() })
        };
        Ok(Value::object(fields.iter().flat_map(|fields| fields.iter()).map(field)))
    }

    fn get(&self, key: &Value) -> Result<Value> {
        if key.as_str() == Some("body") { self.body() } else { self.head.member(key) }
    }
}
