//! A tab's requests in flight, and the events that scripts get from them.

use foldhash::HashMap;

use super::listeners::{Exchange, Listeners, Notice};
use super::protocol::events::{NetworkEvent, RequestStarted};
use crate::html::address;
use crate::html::browser::{
    NETWORK_IDLE, REQUEST_FAILED, REQUEST_FINISHED, REQUEST_STARTED, RESPONSE_RECEIVED,
};

#[derive(Default)]
pub struct Network {
    /// By request id.
    in_flight: HashMap<String, Exchange>,
    /// The exchange that brought the main document.
    pub document: Option<Exchange>,
    /// The loader of the last document that got no response, and why.
    failed_load: Option<(String, String)>,
    /// The loader of the last document that got one.
    answered_load: String,
}

impl Network {
    /// The type of each request in flight.
    pub fn types(&self) -> Vec<String> {
        self.in_flight.values().map(|exchange| exchange.kind.clone()).collect()
    }

    pub fn is_in_flight(&self, request: &str) -> bool {
        self.in_flight.contains_key(request)
    }

    /// Why a load has ended on the browser's error page. Nothing if the server answered: that page
    /// also stands in for an error status with no body.
    pub fn load_error(&self, loader: &str) -> Option<String> {
        match &self.failed_load {
            Some((failed, reason)) if failed == loader => Some(reason.clone()),
            _ if self.answered_load == loader => None,
            // An older browser gives the reason only after it has shown that page.
            _ => Some("the browser shows its error page".into()),
        }
    }

    /// Forgets the requests of documents that are gone, by frame and loader. Chrome may never end them.
    pub fn abandon(&mut self, listeners: &mut Listeners, is_gone: impl Fn(&str, &str) -> bool) {
        let count = self.in_flight.len();
        self.in_flight.retain(|_, old| !is_gone(&old.frame_id, &old.loader_id));
        if self.in_flight.len() < count {
            listeners.publish(NETWORK_IDLE, || Notice::InFlight(self.types()));
        }
    }

    /// Gives a line for the console log if a request went wrong.
    pub fn apply(
        &mut self,
        listeners: &mut Listeners,
        main_frame: &str,
        session: &str,
        event: NetworkEvent,
    ) -> Option<String> {
        let exchange = self.update(event)?;
        exchange.session = session.into();
        let (name, exchange) = (exchange.event, exchange.clone());
        listeners.publish(name, || Notice::Exchange(Box::new(exchange.clone())));
        if matches!(name, REQUEST_FINISHED | REQUEST_FAILED) {
            self.in_flight.remove(&exchange.request_id);
        }
        if name != RESPONSE_RECEIVED {
            listeners.publish(NETWORK_IDLE, || Notice::InFlight(self.types()));
        }

        let problem = match name {
            RESPONSE_RECEIVED if exchange.status >= 400 => Some(exchange.status.to_string()),
            REQUEST_FAILED if exchange.status == 0 => Some(exchange.error_text.clone()),
            _ => None,
        };
        let line = problem.as_ref().map(|problem| {
            format!("request: {} {} {problem}", exchange.method, address::display(&exchange.url))
        });
        if exchange.kind == "document" {
            if name == RESPONSE_RECEIVED {
                self.answered_load.clone_from(&exchange.loader_id);
            }
            if name == RESPONSE_RECEIVED && exchange.frame_id == main_frame {
                self.document = Some(exchange);
            } else if let (REQUEST_FAILED, Some(problem)) = (name, problem) {
                self.failed_load = Some((exchange.loader_id, problem));
            }
        }
        line
    }

    /// Gives the exchange that an event has changed, if scripts are to hear of it.
    fn update(&mut self, event: NetworkEvent) -> Option<&mut Exchange> {
        match event {
            NetworkEvent::Started(start) => {
                let entry = self.in_flight.entry(start.request_id.clone());
                Some(entry.insert_entry(started(start)).into_mut())
            }
            NetworkEvent::FromCache(request) => {
                self.in_flight.get_mut(&request.request_id)?.from_cache = true;
                None
            }
            NetworkEvent::Response(received) => {
                let exchange = self.in_flight.get_mut(&received.request_id)?;
                let response = received.response;
                exchange.event = RESPONSE_RECEIVED;
                exchange.timestamp = received.timestamp;
                exchange.status = response.status;
                exchange.status_text = response.status_text;
                exchange.mime_type = response.mime_type;
                exchange.headers = response.headers;
                exchange.from_disk_cache = response.from_disk_cache;
                exchange.from_service_worker = response.from_service_worker;
                exchange.from_prefetch_cache = response.from_prefetch_cache;
                exchange.from_cache |= response.from_disk_cache
                    || response.from_service_worker
                    || response.from_prefetch_cache;
                Some(exchange)
            }
            NetworkEvent::Finished(finished) => {
                let exchange = self.in_flight.get_mut(&finished.request_id)?;
                exchange.event = REQUEST_FINISHED;
                exchange.timestamp = finished.timestamp;
                exchange.encoded_data_length = finished.encoded_data_length as i64;
                Some(exchange)
            }
            NetworkEvent::Failed(failed) => {
                let exchange = self.in_flight.get_mut(&failed.request_id)?;
                exchange.event = REQUEST_FAILED;
                exchange.timestamp = failed.timestamp;
                exchange.failed = true;
                exchange.error_text = failed.error_text;
                exchange.canceled = failed.canceled;
                exchange.blocked_reason = failed.blocked_reason;
                Some(exchange)
            }
        }
    }
}

fn started(start: RequestStarted) -> Exchange {
    Exchange {
        event: REQUEST_STARTED,
        request_id: start.request_id,
        loader_id: start.loader_id,
        frame_id: start.frame_id,
        url: start.request.url,
        method: start.request.method,
        kind: start.kind.to_ascii_lowercase(),
        request_headers: start.request.headers,
        request_body: start.request.post_data,
        timestamp: start.timestamp,
        start: start.timestamp,
        wall_time: start.wall_time,
        ..Exchange::default()
    }
}
