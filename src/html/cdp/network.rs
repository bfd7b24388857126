//! A tab's requests in flight, and the events that scripts get from them.

use foldhash::HashMap;
use serde_json::json;

use super::state::Listener;
use super::string;
use crate::data::Data;
use crate::html::address;
use crate::html::browser::{
    NETWORK_IDLE, REQUEST_FAILED, REQUEST_FINISHED, REQUEST_STARTED, RESPONSE_RECEIVED,
};

type Listeners = HashMap<u64, Listener>;

#[derive(Default)]
pub struct Network {
    /// By request id, each in the form of an event's payload.
    in_flight: HashMap<String, Data>,
    /// The exchange that brought the main document.
    pub document: Option<Data>,
    /// The loader of the last document that got no response, and why.
    failed_load: Option<(String, String)>,
}

impl Network {
    /// The type of each request in flight.
    pub fn types(&self) -> Data {
        self.in_flight.values().map(|exchange| exchange["type"].clone()).collect()
    }

    pub fn load_error(&self, loader: &str) -> Option<String> {
        self.failed_load.as_ref().filter(|failed| failed.0 == loader).map(|failed| failed.1.clone())
    }

    /// Forgets the requests of documents that are gone, by frame and loader. Chrome may never end them.
    pub fn abandon(&mut self, listeners: &mut Listeners, is_gone: impl Fn(&str, &str) -> bool) {
        let count = self.in_flight.len();
        self.in_flight.retain(|_, old| !is_gone(string(&old["frameId"]), string(&old["loaderId"])));
        if self.in_flight.len() < count {
            publish(listeners, NETWORK_IDLE, || self.types());
        }
    }

    /// Gives a line for the console log if a request went wrong.
    pub fn apply(
        &mut self,
        listeners: &mut Listeners,
        main_frame: &str,
        session: &str,
        method: &str,
        params: &Data,
    ) -> Option<String> {
        let id = params["requestId"].as_str()?;
        let name = match method {
            "Network.requestWillBeSent" => REQUEST_STARTED,
            "Network.responseReceived" => RESPONSE_RECEIVED,
            "Network.loadingFinished" => REQUEST_FINISHED,
            "Network.loadingFailed" => REQUEST_FAILED,
            "Network.requestServedFromCache" => {
                self.in_flight.get_mut(id)?["fromCache"] = true.into();
                return None;
            }
            _ => return None,
        };
        if name == REQUEST_STARTED {
            self.in_flight.insert(id.into(), started(params));
        }
        let exchange = self.in_flight.get_mut(id)?;
        let mut copy = |from: &Data, keys: &[&str]| {
            for (key, value) in keys.iter().filter_map(|key| Some((key, from.get(key)?))) {
                exchange[key] = value.clone();
            }
        };
        let caches = ["fromDiskCache", "fromServiceWorker", "fromPrefetchCache"];
        copy(&params["response"], &["status", "statusText", "mimeType", "headers"]);
        copy(&params["response"], &caches);
        copy(params, &["timestamp", "encodedDataLength", "errorText", "canceled", "blockedReason"]);
        if caches.iter().any(|key| exchange[key] == true) {
            exchange["fromCache"] = true.into();
        }
        exchange["event"] = name.into();
        exchange["failed"] = (name == REQUEST_FAILED).into();
        exchange[PRIVATE]["session"] = session.into();
        publish(listeners, name, || exchange.clone());

        let status = exchange["status"].as_i64().unwrap_or(0);
        let problem = match name {
            RESPONSE_RECEIVED if status >= 400 => Some(status.to_string()),
            REQUEST_FAILED if status == 0 => Some(string(&exchange["errorText"]).to_owned()),
            _ => None,
        };
        if exchange["type"] == "document" {
            if name == RESPONSE_RECEIVED && exchange["frameId"] == main_frame {
                self.document = Some(exchange.clone());
            } else if let (REQUEST_FAILED, Some(problem)) = (name, &problem) {
                self.failed_load = Some((string(&exchange["loaderId"]).into(), problem.clone()));
            }
        }
        let line = problem.map(|problem| {
            let (method, url) = (string(&exchange["method"]), string(&exchange["url"]));
            format!("request: {method} {} {problem}", address::display(url))
        });
        if matches!(name, REQUEST_FINISHED | REQUEST_FAILED) {
            self.in_flight.remove(id);
        }
        if name != RESPONSE_RECEIVED {
            publish(listeners, NETWORK_IDLE, || self.types());
        }
        line
    }
}

/// The key of what an exchange holds besides its payload.
pub const PRIVATE: &str = "";

fn started(params: &Data) -> Data {
    let request = &params["request"];
    json!({
        "event": "", "requestId": params["requestId"], "loaderId": string(&params["loaderId"]),
        "frameId": string(&params["frameId"]), "url": request["url"], "method": request["method"],
        "type": string(&params["type"]).to_ascii_lowercase(),
        "status": 0, "statusText": "", "mimeType": "", "headers": {},
        "requestHeaders": request["headers"],
        "failed": false, "errorText": "", "canceled": false, "blockedReason": "",
        "fromCache": false, "fromDiskCache": false, "fromServiceWorker": false,
        "fromPrefetchCache": false, "encodedDataLength": 0,
        "timestamp": params["timestamp"], "wallTime": params["wallTime"],
        PRIVATE: {"start": params["timestamp"], "body": request["postData"]},
    })
}

fn publish(listeners: &mut Listeners, name: &str, event: impl Fn() -> Data) {
    for listener in listeners.values_mut().filter(|listener| listener.name == name) {
        listener.push(event());
    }
}
