//! One frame of a tab: calls into page.js, navigation, and the two driver traits.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;

use super::routing::SESSION_ENDED;
use super::state::{self, FrameState, Navigation, World};
use super::tab::{self, Tab};
use super::{events, input, list, string};
use crate::data::Data;
use crate::fql::value::Subscription;
use crate::fql::{Error, Result, Text, Value};
use crate::html::address;
use crate::html::browser::{
    Action, Browser, Condition, Events, Mouse, NavigationFilter, Screenshot, Stroke,
};
use crate::html::cookie::Cookie;
use crate::html::dom::{Change, DOCUMENT, Dom, Field, NodeId, Nodes, Selector};
use crate::html::values::{self, Node};
use crate::limits;

const AGENT: &str = include_str!("page.js");
const CALL: &str = "function (name, parameters) { return this.call(name, parameters); }";
/// The name of the function through which a page reports DOM events.
pub const BINDING: &str = "__labReport";
/// The element ids that each document has to itself.
const IDS_PER_DOCUMENT: u64 = 1 << 24;
/// How Chrome says that the document went away before or during a call.
const DOCUMENT_GONE: [&str; 7] = [
    "Cannot find context",
    "uniqueContextId not found",
    "Could not find object",
    "context was destroyed",
    "navigated or closed",
    "Session with given id not found",
    SESSION_ENDED,
];
/// How long a frame may be between two documents.
const DOCUMENT_PATIENCE: Duration = Duration::from_secs(30);
/// How long listing the frames waits for one that has no document yet.
const FRAME_PATIENCE: Duration = Duration::from_secs(2);
/// A page times its own waits. One that is this late with the answer is busy, and has timed out.
const WAIT_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Frame {
    pub tab: Rc<Tab>,
    pub id: String,
}

impl Frame {
    pub fn main(tab: &Rc<Tab>) -> Self {
        Self { tab: Rc::clone(tab), id: tab.watch.state().target.clone() }
    }

    pub fn other(&self, id: &str) -> Self {
        Self { tab: Rc::clone(&self.tab), id: id.into() }
    }

    /// Something from its state; the default if the frame is gone.
    pub fn look<T: Default>(&self, read: impl FnOnce(&FrameState) -> T) -> T {
        self.tab.watch.state().frame(&self.id).map(read).unwrap_or_default()
    }

    pub fn world(&self, end: Option<Instant>) -> Result<Option<World>> {
        let limit = end.unwrap_or_else(|| Instant::now() + DOCUMENT_PATIENCE);
        let found = self.tab.watch.wait(Some(limit), |state| match state.frame(&self.id) {
            Some(frame) => frame.world.clone().map(Some),
            None => Some(None),
        })?;
        match found {
            Some(None) => Err(Error::run("element detached: its frame is no longer in the page")),
            None if end.is_none() => {
                Err(values::deadline_exceeded(DOCUMENT_PATIENCE, "the frame's document"))
            }
            world => Ok(world.flatten()),
        }
    }

    pub fn agent_call(agent: &str, method: &str, parameters: Data) -> Data {
        json!({
            "objectId": agent, "functionDeclaration": CALL,
            "arguments": [{"value": method}, {"value": parameters}],
            "awaitPromise": true, "returnByValue": true,
        })
    }

    /// Calls a method of page.js. If the document goes away meanwhile, the next one is asked.
    pub fn call_until(
        &self,
        method: &str,
        parameters: impl Fn() -> Data,
        end: Option<Instant>,
    ) -> Result<Option<Data>> {
        static DOCUMENTS: AtomicU64 = AtomicU64::new(1);
        loop {
            let Some(world) = self.world(end)? else { return Ok(None) };
            let request = match &world.agent {
                Some(agent) => Self::agent_call(agent, method, parameters()),
                None => json!({
                    "uniqueContextId": world.id, "functionDeclaration": AGENT,
                    "arguments": [
                        {"value": DOCUMENTS.fetch_add(1, Relaxed) * IDS_PER_DOCUMENT},
                        {"value": BINDING},
                    ],
                }),
            };
            let id = self.tab.ask(&world.session, "Runtime.callFunctionOn", &request);
            match self.tab.reply(id, end)? {
                None => return Ok(None),
                Some(Ok(reply)) if world.agent.is_none() => {
                    let agent = string(&thrown(reply, "the driver")?["objectId"]).to_owned();
                    let mut state = self.tab.watch.state();
                    let current = state.frame_mut(&self.id).and_then(|frame| frame.world.as_mut());
                    if let Some(current) = current.filter(|current| current.id == world.id) {
                        current.agent = Some(agent);
                    }
                }
                Some(Ok(reply)) => {
                    let mut outcome = thrown(reply, "the driver")?["value"].take();
                    return match outcome["failure"].as_str() {
                        Some(failure) => Err(Error::run(failure)),
                        None => Ok(Some(outcome["value"].take())),
                    };
                }
                Some(Err(reason)) if DOCUMENT_GONE.iter().any(|text| reason.contains(text)) => {
                    self.tab.watch.wait(Some(Instant::now() + limits::POLL_INTERVAL), |state| {
                        let current = state.frame(&self.id).and_then(|frame| frame.world.as_ref());
                        current.is_none_or(|current| current.id != world.id).then_some(())
                    })?;
                }
                Some(Err(reason)) => {
                    return Err(Error::fault(format_args!("the browser refused a call: {reason}")));
                }
            }
        }
    }

    pub fn call(&self, method: &str, parameters: Data) -> Result<Data> {
        self.call_until(method, || parameters.clone(), None).map(Option::unwrap_or_default)
    }

    /// False if `end` comes first.
    pub fn loaded(&self, end: Instant) -> Result<bool> {
        Ok(self.call_until("loaded", || json!([]), Some(end))?.is_some())
    }

    /// A value in the form that page.js gives it.
    pub fn value(self: &Rc<Self>, data: &Data) -> Result<Value> {
        limits::descend()?;
        let Data::Object(object) = data else {
            return match data {
                Data::Array(items) => items.iter().map(|item| self.value(item)).collect(),
                scalar => Ok(scalar.into()),
            };
        };
        Ok(match object.iter().next().map(|(tag, content)| (tag.as_str(), content)) {
            Some(("$node", id)) => {
                Node::value(Rc::clone(self) as _, id.as_u64().unwrap_or(DOCUMENT))
            }
            Some(("$float", text)) => string(text).parse().unwrap_or(f64::NAN).into(),
            Some(("$entries", entries)) => {
                let entry = |pair: &Data| Ok((Text::from(string(&pair[0])), self.value(&pair[1])?));
                Value::object(list(entries).iter().map(entry).collect::<Result<Vec<_>>>()?)
            }
            _ => Value::None,
        })
    }

    /// Replaces the blank page.
    pub fn show(&self, html: &str, timeout: Duration) -> Result<()> {
        let end = Instant::now() + timeout;
        let content = json!({"frameId": self.id, "html": html});
        let id = self.tab.ask(&self.tab.session, "Page.setDocumentContent", &content);
        if self.tab.reply(id, Some(end))?.transpose().map_err(Error::fault)?.is_none()
            || !self.loaded(end)?
        {
            return Err(values::deadline_exceeded(timeout, "the HTML to load"));
        }
        self.tab.begin_action();
        self.run_init_script()
    }

    pub fn go_to(&self, url: &str, timeout: Duration) -> Result<()> {
        self.travel("Page.navigate", json!({"url": url, "frameId": self.id}), url, timeout)
    }

    /// Sends a command that navigates, and waits for the load.
    fn travel(
        &self,
        method: &'static str,
        params: Data,
        url: &str,
        timeout: Duration,
    ) -> Result<()> {
        let (tab, end) = (&self.tab, Instant::now() + timeout);
        let url = address::display(url);
        let timed_out = || values::deadline_exceeded(timeout, format_args!("{url} to load"));
        tab.begin_action();
        let before = tab.watch.state().navigation_count;
        let reply = tab.reply(tab.ask(&tab.session, method, &params), Some(end))?;
        let reply =
            reply.ok_or_else(timed_out)?.map_err(|reason| self.load_failure(&url, &reason))?;
        // An error status with an empty body is a page all the same.
        let failure = reply["errorText"].as_str().filter(|text| !text.is_empty());
        if let Some(reason) = failure.filter(|text| !text.ends_with("HTTP_RESPONSE_CODE_FAILURE")) {
            return Err(self.load_failure(&url, reason));
        }

        let is_ours = |navigation: &&Navigation| match reply["loaderId"].as_str() {
            Some(loader) => navigation.loader == loader,
            // A step through the history may move a frame alone.
            None => navigation.number > before && !navigation.is_first,
        };
        let ours =
            tab.watch.wait(Some(end), |state| state.navigations.iter().find(is_ours).cloned())?;
        let ours = ours.ok_or_else(timed_out)?;
        if !self.arrive(&ours, end)? {
            return Err(timed_out());
        }
        tab.watch.state().age_navigations(|navigation| navigation.number > ours.number);
        if ours.loader.is_empty() { Ok(()) } else { self.run_init_script() }
    }

    /// Waits for the load that a navigation began. False if `end` comes first.
    pub fn arrive(&self, navigation: &Navigation, end: Instant) -> Result<bool> {
        if let Some(reason) = &navigation.error {
            return Err(self.load_failure(&address::display(&navigation.url), reason));
        }
        let frame = self.other(&navigation.frame);
        let is_gone = || !frame.look(|_| true);
        match frame.loaded(end) {
            Ok(false) => return Ok(false),
            Err(error) if !(error.is_catchable() && is_gone()) => return Err(error),
            _ => {}
        }
        // What a new page does while it loads is no answer to a later wait, unless it leaves.
        if !navigation.loader.is_empty() && frame.parent().is_none() {
            let leaves = |later: &Navigation| later.frame == frame.id && !later.loader.is_empty();
            self.tab.watch.state().age_navigations(leaves);
        }
        Ok(true)
    }

    fn load_failure(&self, url: &str, reason: &str) -> Error {
        let denial = self.tab.watch.state().last_denial.clone();
        match denial.filter(|_| reason.contains("BLOCKED_BY_CLIENT")) {
            Some(denial) => Error::run(format_args!("cannot load {denial}")),
            None => Error::run(format_args!("cannot load {url}: {reason}")),
        }
    }

    fn run_init_script(&self) -> Result<()> {
        let Some(source) = &self.tab.after_navigation else { return Ok(()) };
        let params = json!({"expression": source, "awaitPromise": true});
        thrown(self.tab.command("Runtime.evaluate", params)?, "initScript").map(drop)
    }
}

/// The result of running JavaScript, or what it threw.
fn thrown(mut reply: Data, who: &str) -> Result<Data> {
    match reply.get("exceptionDetails") {
        Some(details) => {
            let exception = state::describe(&details["exception"]);
            Err(Error::run(format_args!("{who} failed in the page: {exception}")))
        }
        None => Ok(reply["result"].take()),
    }
}

impl Dom for Frame {
    fn read(self: Rc<Self>, nodes: Nodes<'_>, field: Field<'_>) -> Result<Vec<Value>> {
        let answers = self.call("read", json!([nodes, field]))?;
        if matches!(field, Field::Property("URL")) && self.look(|frame| frame.is_unreachable) {
            return Ok(vec![self.last_url().into(); list(&answers).len()]);
        }
        list(&answers).iter().map(|answer| self.value(answer)).collect()
    }

    fn count(&self, nodes: Nodes<'_>) -> Result<usize> {
        Ok(self.call("count", json!([nodes]))?.as_u64().unwrap_or(0) as usize)
    }

    fn write(&self, nodes: Nodes<'_>, changes: &[Change]) -> Result<bool> {
        Ok(self.call("write", json!([nodes, changes]))? == true)
    }

    fn evaluate(self: Rc<Self>, context: NodeId, xpath: &Selector) -> Result<Value> {
        self.value(&self.call("evaluate", json!([context, xpath]))?)
    }

    fn loaded_url(&self) -> Text {
        self.look(|frame| frame.loaded_url.as_str().into())
    }

    fn name(&self) -> Text {
        self.look(|frame| frame.name.as_str().into())
    }

    fn parent(&self) -> Option<Rc<dyn Dom>> {
        let parent = self.look(|frame| frame.parent.clone());
        (!parent.is_empty()).then(|| Rc::new(self.other(&parent)) as _)
    }

    fn frames(self: Rc<Self>) -> Result<Vec<Rc<dyn Dom>>> {
        // Its reply comes after the news of every frame that the page has made so far.
        self.count(Nodes::One(DOCUMENT))?;
        self.tab.watch.wait(Some(Instant::now() + FRAME_PATIENCE), |state| {
            let is_coming = |frame: &FrameState| frame.is_loading && frame.loaded_url.is_empty();
            (!state.frames.iter().any(is_coming)).then_some(())
        })?;
        let ids = self.tab.watch.state().subtree(&self.id);
        Ok(ids.iter().map(|id| Rc::new(self.other(id)) as _).collect())
    }

    fn response(&self) -> Result<Value> {
        Ok(self.tab.watch.state().network.document.as_ref().map(events::response).into())
    }

    fn cookies(&self) -> Result<Vec<Cookie>> {
        self.tab.cookies()
    }

    fn browser(&self) -> Option<&dyn Browser> {
        Some(self)
    }
}

impl Browser for Frame {
    fn frame_id(&self) -> &str {
        &self.id
    }

    fn last_url(&self) -> Text {
        self.look(|frame| frame.url.as_str().into())
    }

    fn perform(&self, nodes: Nodes<'_>, action: &Action<'_>) -> Result<Option<Value>> {
        self.tab.begin_action();
        let results = self.call("perform", json!([nodes, action]))?;
        Ok(list(&results).first().map(Value::from))
    }

    fn mouse(&self, nodes: Nodes<'_>, mouse: &Mouse) -> Result<bool> {
        input::mouse(self, nodes, mouse)
    }

    fn move_mouse(&self, x: f64, y: f64) -> Result<bool> {
        input::move_mouse(self, x, y)
    }

    fn keyboard(&self, strokes: &[Stroke]) -> Result<()> {
        input::keyboard(&self.tab, strokes)
    }

    fn wait(&self, nodes: Nodes<'_>, condition: &Condition<'_>, timeout: Duration) -> Result<bool> {
        let end = Instant::now() + timeout;
        let left = || end.saturating_duration_since(Instant::now()).as_secs_f64() * 1000.0;
        let parameters = || json!([nodes, condition, left().ceil()]);
        Ok(self.call_until("wait", parameters, Some(end + WAIT_GRACE))? == Some(true.into()))
    }

    fn navigate(&self, url: &str, timeout: Duration) -> Result<()> {
        tab::check_url(self.tab.client.policy(), url)?;
        self.go_to(url, timeout)
    }

    fn traverse(&self, steps: i64, timeout: Duration) -> Result<bool> {
        let history = self.tab.command("Page.getNavigationHistory", json!({}))?;
        let (entries, current) = (list(&history["entries"]), history["currentIndex"].as_i64());
        let starts_with_ours = entries.first().is_some_and(|entry| entry["url"] == "about:blank");
        let first = i64::from(starts_with_ours && !self.tab.starts_blank);
        let index = (current.unwrap_or(0) + steps).min(entries.len() as i64 - 1).max(first);
        let Some(entry) = entries.get(index as usize).filter(|_| Some(index) != current) else {
            return Ok(false);
        };
        let params = json!({"entryId": entry["id"]});
        self.travel("Page.navigateToHistoryEntry", params, string(&entry["url"]), timeout)?;
        Ok(true)
    }

    fn settle(&self) -> Result<()> {
        self.call("flush", json!([]))?;
        let end = Instant::now() + DOCUMENT_PATIENCE;
        let stopped = self.tab.watch.wait(Some(end), |state| {
            let is_ours =
                |navigation: &&Navigation| navigation.is_fresh && navigation.frame == self.id;
            let is_loading = state.frame(&self.id).is_some_and(|frame| frame.is_loading);
            (!is_loading).then(|| state.navigations.iter().rfind(is_ours).cloned())
        })?;
        match stopped {
            Some(None) => Ok(()),
            Some(Some(navigation)) if self.arrive(&navigation, end)? => Ok(()),
            _ => Err(values::deadline_exceeded(DOCUMENT_PATIENCE, "the next page to load")),
        }
    }

    fn wait_for_navigation(&self, filter: NavigationFilter, timeout: Duration) -> Result<bool> {
        let end = Instant::now() + timeout;
        let navigation = events::Navigations::new(self, filter).take(end)?;
        navigation.map_or(Ok(false), |navigation| self.arrive(&navigation, end))
    }

    fn subscribe(&self, events: Events) -> Result<Box<dyn Subscription>> {
        events::subscribe(self, events)
    }

    fn set_cookies(&self, cookies: &[Cookie]) -> Result<()> {
        self.tab.set_cookies(cookies, &self.last_url())
    }

    fn delete_cookies(&self, cookies: &[Cookie]) -> Result<()> {
        let command = |cookie: &Cookie| {
            let path = if cookie.path.is_empty() { "/" } else { &cookie.path };
            let params = json!({"name": cookie.name, "domain": cookie.domain, "path": path});
            ("Network.deleteCookies", params)
        };
        self.tab.commands(&self.tab.session, cookies.iter().map(command)).map(drop)
    }

    fn screenshot(&self, options: &Screenshot) -> Result<Vec<u8>> {
        let mut params = json!({"format": options.format, "quality": options.quality});
        let Screenshot { x, y, width, height, .. } = *options;
        let given = [("x", x), ("y", y), ("width", width), ("height", height)];
        if given.iter().any(|(_, value)| value.is_some()) {
            let mut clip = Self::main(&self.tab).call("viewport", json!([]))?;
            for (key, value) in given.into_iter().chain([("scale", Some(1.0))]) {
                value.inspect(|value| clip[key] = json!(value));
            }
            params["clip"] = clip;
            params["captureBeyondViewport"] = true.into();
        }
        self.tab.capture("Page.captureScreenshot", params)
    }

    fn pdf(&self, options: Data) -> Result<Vec<u8>> {
        self.tab.capture("Page.printToPDF", options)
    }
}
