//! Subscriptions to a tab's navigations, its network and its DOM events.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::frame::{BINDING, Frame};
use super::network::PRIVATE;
use super::state::{Listener, Navigation, World};
use super::{list, string, tab};
use crate::data::Data;
use crate::fql::value::{Next, Subscription};
use crate::fql::{Error, Result, Text, Value};
use crate::html::browser::{
    Events, NETWORK_IDLE, NavigationFilter, REQUEST_STARTED, RESPONSE_RECEIVED,
};
use crate::html::values::{self, Headers, Node, Record};

/// The least time that a page is given to say that it has loaded.
const LOAD_TURN: Duration = Duration::from_millis(200);

pub fn subscribe(frame: &Frame, events: Events) -> Result<Box<dyn Subscription>> {
    let listen = |name| Queue::new(frame, name);
    Ok(match events {
        Events::Navigation(filter) => Box::new(Navigations::new(frame, filter)),
        Events::Request => listen(REQUEST_STARTED).mapped(|_, exchange| {
            let [url, method, body] =
                [&exchange["url"], &exchange["method"], &exchange[PRIVATE]["body"]].map(string);
            Ok(values::request(url, method, headers(&exchange["requestHeaders"]), body))
        }),
        Events::Response => listen(RESPONSE_RECEIVED).mapped(|_, exchange| Ok(response(&exchange))),
        Events::Network { name, body_limit } => {
            listen(name).mapped(move |frame, exchange| payload(frame, &exchange, body_limit))
        }
        Events::Idle { quiet, most_in_flight, types } => {
            let queue = listen(NETWORK_IDLE);
            let now = frame.tab.watch.state().network.types();
            let mut idle = Idle { queue, quiet, most_in_flight, types, in_flight: 0, since: None };
            idle.observe(&now);
            Box::new(idle)
        }
        Events::Dom { node, name, options } => {
            let mut queue = listen("");
            if let Some(world) = frame.world(None)? {
                frame.tab.connection.tell(
                    &world.session,
                    "Runtime.addBinding",
                    &json!({"name": BINDING}),
                );
            }
            frame.call("listen", json!([queue.key, node, name, options]))?;
            queue.world = frame.look(|state| state.world.clone());
            queue.mapped(|frame, event| frame.value(&event))
        }
    })
}

/// The events that the reading thread has put aside for one subscription.
struct Queue {
    frame: Rc<Frame>,
    key: u64,
    /// Where a DOM listener has to be removed again.
    world: Option<World>,
}

impl Queue {
    fn new(frame: &Frame, name: &'static str) -> Self {
        let key = frame.tab.connection.next_id();
        frame.tab.watch.state().listeners.insert(key, Listener { name, queue: VecDeque::new() });
        Self { frame: Rc::new(frame.clone()), key, world: None }
    }

    fn take(&self, end: Instant) -> Result<Option<Data>> {
        self.frame
            .tab
            .watch
            .wait(Some(end), |state| state.listeners.get_mut(&self.key)?.queue.pop_front())
    }

    fn mapped(
        self,
        convert: impl Fn(&Rc<Frame>, Data) -> Result<Value> + 'static,
    ) -> Box<dyn Subscription> {
        Box::new(Mapped(self, convert))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let tab = &self.frame.tab;
        tab.watch.state().listeners.remove(&self.key);
        if let Some(World { session, agent: Some(agent), .. }) = &self.world {
            let call = Frame::agent_call(agent, "unlisten", json!([self.key]));
            tab.connection.tell(session, "Runtime.callFunctionOn", &call);
        }
    }
}

struct Mapped<Convert>(Queue, Convert);

impl<Convert: Fn(&Rc<Frame>, Data) -> Result<Value>> Subscription for Mapped<Convert> {
    fn next(&mut self, timeout: Duration) -> Result<Next> {
        let event = self.0.take(Instant::now() + timeout)?;
        event.map_or(Ok(Next::Pending), |event| (self.1)(&self.0.frame, event).map(Next::Event))
    }
}

fn headers(object: &Data) -> Headers {
    // Chrome joins the values of one name with line breaks.
    let pairs = object.as_object().into_iter().flatten();
    Headers::new(
        pairs.flat_map(|(name, values)| {
            string(values).split('\n').map(move |value| (&**name, value))
        }),
    )
}

pub fn response(exchange: &Data) -> Value {
    let seconds = |time: &Data| time.as_f64().unwrap_or(0.0);
    let milliseconds =
        (seconds(&exchange["timestamp"]) - seconds(&exchange[PRIVATE]["start"])) * 1000.0;
    let (code, status) =
        (exchange["status"].as_i64().unwrap_or(0), string(&exchange["statusText"]));
    values::response(
        string(&exchange["url"]),
        code,
        status,
        headers(&exchange["headers"]),
        milliseconds,
    )
}

fn payload(frame: &Frame, exchange: &Data, body_limit: Option<usize>) -> Result<Value> {
    let field = |(key, value): (&String, &Data)| match key.as_str() {
        PRIVATE => None,
        "headers" | "requestHeaders" => Some((Text::from(key), Value::host(headers(value)))),
        _ => Some((key.into(), value.into())),
    };
    let mut fields: Vec<_> = exchange.as_object().into_iter().flatten().filter_map(field).collect();
    if let Some(limit) = body_limit {
        let (session, id) = (string(&exchange[PRIVATE]["session"]), &exchange["requestId"]);
        let reply =
            frame.tab.commands(session, [("Network.getResponseBody", json!({"requestId": id}))]);
        let mut body = match reply {
            Ok(reply) if reply["base64Encoded"] == true => {
                Some(tab::decode_base64(string(&reply["body"]))?)
            }
            Ok(reply) => Some(string(&reply["body"]).into()),
            // The browser keeps no body for some requests, and those may not be the awaited one.
            Err(error) if error.is_catchable() => None,
            Err(error) => return Err::<_, Error>(error),
        };
        let is_truncated = body.as_ref().is_some_and(|body| body.len() > limit);
        body.iter_mut().for_each(|body| body.truncate(limit));
        fields
            .extend([("body".into(), body.into()), ("bodyTruncated".into(), is_truncated.into())]);
    }
    Ok(Value::object(fields))
}

struct Idle {
    queue: Queue,
    quiet: Duration,
    most_in_flight: usize,
    types: Vec<Text>,
    in_flight: usize,
    /// Since when few enough requests have been in flight.
    since: Option<Instant>,
}

impl Idle {
    fn observe(&mut self, types: &Data) {
        let counts = |kind: &&Data| {
            self.types.is_empty() || self.types.iter().any(|own| own == string(kind))
        };
        self.in_flight = list(types).iter().filter(counts).count();
        self.since = (self.in_flight <= self.most_in_flight)
            .then(|| self.since.unwrap_or_else(Instant::now));
    }
}

impl Subscription for Idle {
    fn next(&mut self, timeout: Duration) -> Result<Next> {
        let end = Instant::now() + timeout;
        loop {
            let due = self.since.map(|since| since + self.quiet).filter(|&due| due <= end);
            match (self.queue.take(due.unwrap_or(end))?, due) {
                (Some(types), _) => self.observe(&types),
                (None, None) => return Ok(Next::Pending),
                (None, Some(_)) => break,
            }
        }
        self.since = Some(Instant::now());
        Ok(Next::Event(Value::object([
            ("event", NETWORK_IDLE.into()),
            ("inflight", self.in_flight.into()),
            ("maxInflight", self.most_in_flight.into()),
            ("quiet", (self.quiet.as_millis() as i64).into()),
            ("types", self.types.iter().cloned().collect()),
        ])))
    }
}

/// Later navigations, and those since the last action began that no wait has taken.
pub struct Navigations {
    frame: Frame,
    filter: NavigationFilter,
    /// The number of the last navigation before the subscription, and of the last one taken.
    start: u64,
    taken: u64,
    loading: Option<Navigation>,
}

impl Navigations {
    pub fn new(frame: &Frame, mut filter: NavigationFilter) -> Self {
        let state = frame.tab.watch.state();
        if frame.id != state.target {
            filter.frame.get_or_insert_with(|| frame.id.clone());
        }
        Self {
            frame: frame.clone(),
            filter,
            start: state.navigation_count,
            taken: 0,
            loading: None,
        }
    }

    pub fn take(&mut self, end: Instant) -> Result<Option<Navigation>> {
        let NavigationFilter { frame, target } = &self.filter;
        let found = self.frame.tab.watch.wait(Some(end), |state| {
            let main = state.target.clone();
            let main_is_loading = state.frame(&main).is_some_and(|frame| frame.is_loading);
            let fits = |navigation: &&mut Navigation| {
                // Unless it is asked for, a frame that appears is no navigation, and one that moves
                // does not end the wait for a page that is on its way.
                let is_aside = navigation.is_first || (navigation.frame != main && main_is_loading);
                (navigation.is_fresh || navigation.number > self.start)
                    && navigation.number > self.taken
                    && frame.as_ref().is_none_or(|frame| *frame == navigation.frame)
                    && target.as_ref().is_none_or(|target| target.is_match(&navigation.url))
                    && (frame.is_some() || target.is_some() || !is_aside)
            };
            let navigation = state.navigations.iter_mut().find(fits)?;
            navigation.is_fresh = false;
            Some(navigation.clone())
        })?;
        Ok(found.inspect(|navigation| self.taken = navigation.number))
    }
}

impl Subscription for Navigations {
    fn next(&mut self, timeout: Duration) -> Result<Next> {
        let end = Instant::now() + timeout;
        if self.loading.is_none() {
            self.loading = self.take(end)?;
        }
        let Some(navigation) = self.loading.take() else { return Ok(Next::Pending) };
        if !self.frame.arrive(&navigation, end.max(Instant::now() + LOAD_TURN))? {
            self.loading = Some(navigation);
            return Ok(Next::Pending);
        }
        let Navigation { url, frame, mime_type, .. } = navigation;
        let document = Node::document(Rc::new(self.frame.other(&frame)));
        Ok(Next::Event(Value::host(Record {
            type_name: "NavigationEvent",
            properties: Value::object([("url", url.as_str().into()), ("frame", document)]),
            json: Value::object([
                ("url", url.into()),
                ("frame_id", frame.into()),
                ("mime_type", mime_type.into()),
            ]),
        })))
    }
}
