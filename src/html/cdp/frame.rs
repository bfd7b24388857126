//! One frame of a tab: calls into page.js, and the two driver traits.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;

use super::state::{self, FrameState, World};
use super::tab::{self, Tab};
use super::{events, input, list, string};
use crate::data::Data;
use crate::fql::value::Subscription;
use crate::fql::{Error, Result, Text, Value};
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
/// How long a frame may be between two documents.
pub const DOCUMENT_PATIENCE: Duration = Duration::from_secs(30);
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
        if self.look(|frame| frame.world.is_none() && !frame.parent.is_empty()) {
            self.wake().or_else(|error| if error.is_catchable() { Ok(()) } else { Err(error) })?;
        }
        let limit = end.unwrap_or_else(|| Instant::now() + DOCUMENT_PATIENCE);
        let found = self.tab.watch.wait(Some(limit), |state| match state.frame(&self.id) {
            Some(frame) => frame.world.clone().map(Some),
            None => Some(None),
        })?;
        match found {
            Some(None) => {
                Err(Error::script("element detached: its frame is no longer in the page"))
            }
            None if end.is_none() => {
                Err(values::deadline_exceeded(DOCUMENT_PATIENCE, "the frame's document"))
            }
            world => Ok(world.flatten()),
        }
    }

    /// A frame that is empty or loads lazily has no world until something reaches for its document.
    fn wake(&self) -> Result<()> {
        let parent = self.other(&self.look(|frame| frame.parent.clone()));
        let Some(world) = parent.look(|frame| frame.world.clone()) else { return Ok(()) };
        let command = |method, params| self.tab.commands(&world.session, [(method, params)]);
        let owner = command("DOM.getFrameOwner", json!({"frameId": self.id}))?;
        let owner = command("DOM.describeNode", json!({"backendNodeId": owner["backendNodeId"]}))?;
        let document = &owner["node"]["contentDocument"]["backendNodeId"];
        command("DOM.resolveNode", json!({"backendNodeId": document})).map(drop)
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
                        Some(failure) => Err(Error::script(failure)),
                        None => Ok(Some(outcome["value"].take())),
                    };
                }
                Some(Err(refusal)) if refusal.is_document_gone() => {
                    self.tab.watch.wait(Some(Instant::now() + limits::POLL_INTERVAL), |state| {
                        let current = state.frame(&self.id).and_then(|frame| frame.world.as_ref());
                        current.is_none_or(|current| current.id != world.id).then_some(())
                    })?;
                }
                Some(Err(reason)) => {
                    return Err(Error::runtime(format_args!(
                        "the browser refused a call: {reason}"
                    )));
                }
            }
        }
    }

    pub fn call(&self, method: &str, parameters: Data) -> Result<Data> {
        self.call_until(method, || parameters.clone(), None).map(Option::unwrap_or_default)
    }

    /// False if `end` comes first.
    pub fn loaded(&self, end: Instant) -> Result<bool> {
        self.until("loaded", || json!([]), end, Duration::ZERO)
    }

    /// Calls a method that waits in the page, until it gives true. False if `end` comes first.
    fn until(
        &self,
        method: &str,
        parameters: impl Fn() -> Data,
        end: Instant,
        grace: Duration,
    ) -> Result<bool> {
        loop {
            let held =
                self.call_until(method, &parameters, Some(end + grace))? == Some(true.into());
            let left = end.saturating_duration_since(Instant::now());
            if held || left.is_zero() {
                return Ok(held);
            }
            limits::sleep(left.min(limits::POLL_INTERVAL))?;
        }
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
}

/// The result of running JavaScript, or what it threw.
pub fn thrown(mut reply: Data, who: &str) -> Result<Data> {
    match reply.get("exceptionDetails") {
        Some(details) => {
            let exception = state::describe(&details["exception"]);
            Err(Error::script(format_args!("{who} failed in the page: {exception}")))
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

    fn hide_console(&self, is_hidden: bool) {
        self.tab.watch.state().is_console_hidden = is_hidden;
    }

    fn wait(&self, nodes: Nodes<'_>, condition: &Condition<'_>, timeout: Duration) -> Result<bool> {
        let end = Instant::now() + timeout;
        let left = || end.saturating_duration_since(Instant::now()).as_secs_f64() * 1000.0;
        let parameters = || json!([nodes, condition, left().ceil()]);
        self.until("wait", parameters, end, WAIT_GRACE)
    }

    fn navigate(&self, url: &str, timeout: Duration) -> Result<()> {
        tab::check_url(self.tab.client.policy(), url)?;
        self.go_to(url, timeout)
    }

    fn traverse(&self, steps: i64, timeout: Duration) -> Result<bool> {
        self.step_through_history(steps, timeout)
    }

    fn settle(&self) -> Result<()> {
        self.finish_loading()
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
