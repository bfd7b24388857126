//! The two driver traits, for a frame, and opening a page.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::frame::Frame;
use super::shared::SharedBrowser;
use super::state::FrameState;
use super::tab::Tab;
use super::{events, input, open_pages, rules};
use crate::data::Data;
use crate::fql::value::Subscription;
use crate::fql::{Context, Result, Text, Value};
use crate::html::browser::{
    Action, Browser, Condition, Events, Mouse, NavigationFilter, Screenshot, Stroke,
};
use crate::html::cookie::Cookie;
use crate::html::dom::{Change, DOCUMENT, Dom, Field, NodeId, Nodes, Selector};
use crate::html::settings::{Content, Settings};
use crate::net::Client;

/// How long listing the frames waits for one that has no document yet.
const FRAME_PATIENCE: Duration = Duration::from_secs(2);
/// A page times its own waits. One that is this late with the answer is busy, and has timed out.
const WAIT_GRACE: Duration = Duration::from_secs(2);

pub fn open(
    content: Content<'_>,
    settings: Settings,
    context: &Context<'_>,
) -> Result<Rc<dyn Dom>> {
    let (client, timeout) = (context.service::<Client>()?, settings.timeout);
    let url = match content {
        Content::Url(url) if !url.is_empty() => Some(url),
        _ => None,
    };
    // Before a browser is started for nothing.
    url.map(|url| rules::check_url(client.policy(), url)).transpose()?;
    let connection = context.service::<SharedBrowser>()?.connection()?;
    let tab = Rc::new(Tab::open(&connection, client, settings, url)?);
    open_pages::add(&tab, context);
    let page = Frame::main(&tab);
    match (content, url) {
        (Content::Html(html), _) => page.show(html, timeout)?,
        (_, Some(url)) => page.go_to(url, timeout)?,
        _ => {}
    }
    Ok(Rc::new(page))
}

impl Dom for Frame {
    fn read(self: Rc<Self>, nodes: Nodes<'_>, field: Field<'_>) -> Result<Vec<Value>> {
        let answers: Vec<Data> = self.call("read", json!([nodes, field]))?;
        if matches!(field, Field::Property("URL")) && self.look(|frame| frame.is_unreachable) {
            return Ok(vec![self.last_url().into(); answers.len()]);
        }
        answers.iter().map(|answer| self.value(answer)).collect()
    }

    fn count(&self, nodes: Nodes<'_>) -> Result<usize> {
        self.call("count", json!([nodes]))
    }

    fn write(&self, nodes: Nodes<'_>, changes: &[Change]) -> Result<bool> {
        self.call("write", json!([nodes, changes]))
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
        let results: Vec<Data> = self.call("perform", json!([nodes, action]))?;
        // A custom element's properties are in the page's world alone.
        if let Some(node) = results.first().and_then(|result| result["$custom"].as_u64()) {
            match action {
                Action::Assign(name, value) => self.set_page_property(node, name, value.clone())?,
                Action::Enter(Some(values), events) => {
                    self.set_page_property(node, "value", values.join(",").into())?;
                    self.perform(Nodes::One(node), &Action::Enter(None, events))?;
                }
                _ => {}
            }
            return Ok(Some(Value::None));
        }
        Ok(results.first().map(Value::from))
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
        rules::check_url(self.tab.client.policy(), url)?;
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
            let mut clip: Data = Self::main(&self.tab).call("viewport", json!([]))?;
            for (key, value) in given.into_iter().chain([("scale", Some(1.0))]) {
                if let Some(value) = value {
                    clip[key] = json!(value);
                }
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
