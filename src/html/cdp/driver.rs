//! The traits [`Dom`] and [`Browser`], for a frame, and opening a page.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::frame::{Frame, WAIT_GRACE, milliseconds_until};
use super::shared::SharedBrowser;
use super::state::{FrameState, State};
use super::tab::Tab;
use super::{actions, events, input, open_pages, rules, storage};
use crate::data::Data;
use crate::fql::value::Subscription;
use crate::fql::{Context, Result, Text, Value};
use crate::html::address;
use crate::html::browser::{
    Action, Browser, Condition, Events, NavigationFilter, Outcome, Pace, Screenshot, Stroke,
};
use crate::html::cookie::Cookie;
use crate::html::dom::{Change, DOCUMENT, Dom, Field, NodeId, Nodes, Selector};
use crate::html::page::Page;
use crate::html::settings::{Content, Settings};
use crate::journal::{self, Deed};
use crate::net::Client;
use crate::recording::Tape;

/// How long listing the frames waits for one that has no document yet.
const FRAME_PATIENCE: Duration = Duration::from_secs(2);

pub fn open(
    content: Content<'_>,
    settings: Settings,
    context: &Context<'_>,
) -> Result<Rc<dyn Dom>> {
    let url = if let Content::Url(url) = content { url } else { "" };
    let start = Instant::now();
    let page = open_page(content, settings, context);
    if journal::has_timeline() {
        journal::add_step(Deed::Page(address::display(url).to_string()), start.elapsed());
    }
    page
}

fn open_page(
    content: Content<'_>,
    mut settings: Settings,
    context: &Context<'_>,
) -> Result<Rc<dyn Dom>> {
    let (client, timeout) = (context.service::<Client>()?, settings.timeout);
    let url = match content {
        Content::Url(url) if !url.is_empty() => Some(url),
        _ => None,
    };
    // Before a browser is started for nothing.
    url.map(|url| rules::check_url(&client, url)).transpose()?;
    let stored = std::mem::take(&mut settings.state);
    if !stored.origins.is_empty() {
        settings.routes.push(storage::route()?);
    }
    // A page's own `cookies` come later, and so win.
    settings.cookies.splice(..0, stored.cookies);
    let script = settings.init_script.take_if(|script| !script.before_document);

    let browser = context.service::<SharedBrowser>()?;
    let tape = context.own_service::<Tape>();
    let sealed_but_for = tape.as_deref().filter(|it| it.is_replaying()).map(Tape::own_servers);
    let (connection, watch) = browser.open_tab(settings.keep_cookies, sealed_but_for)?;
    let tab = Rc::new(Tab::open(&connection.router, watch, &client, tape, settings, url)?);
    open_pages::add(&tab, context, browser.options.fails_on_page_error);
    let page = Frame::main(&tab);
    storage::write(&page, &stored.origins)?;
    if !stored.origins.is_empty() && url.is_none() {
        page.go_to("about:blank", timeout)?;
    }
    tab.commands(&tab.session, tab.rules.init_script.clone())?;
    if let Some(script) = script {
        tab.after_navigation.get_or_init(|| script.source);
    }
    match (content, url) {
        (Content::Html(html), _) => page.show(html, timeout)?,
        (_, Some(url)) => page.go_to(url, timeout)?,
        _ => {}
    }
    if !stored.origins.is_empty() {
        // Or going back would lead to the pages that wrote the storage.
        tab.router.tell(&tab.session, "Page.resetNavigationHistory", &json!({}));
    }
    tab.connection_for_spare.set(Some(connection));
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
        self.follow_action_patiently()?;
        let exchange = self.tab.watch.state().network.document.clone();
        let response =
            |it| Value::host(super::response::Response::new(self, it, events::response(it)));
        Ok(exchange.as_ref().map(response).into())
    }

    fn cookies(&self) -> Result<Vec<Cookie>> {
        self.follow_action_patiently()?;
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

    fn page(&self) -> &dyn Page {
        self
    }

    fn pace(&self) -> Pace {
        self.tab.pace
    }

    fn act(&self, nodes: Nodes<'_>, action: &Action<'_>, waits_for_match: bool) -> Result<Outcome> {
        actions::act(self, nodes, action, waits_for_match)
    }

    fn move_mouse(&self, x: f64, y: f64) -> Result<bool> {
        input::move_mouse(self, x, y)
    }

    fn keyboard(&self, strokes: &[Stroke]) -> Result<()> {
        self.follow_action_patiently()?;
        // Fails if it is closed already.
        self.tab.watch.wait(None, |_| Some(()))?;
        let outcome = input::keyboard(&self.tab, strokes).and_then(|()| input::finish(self, None));
        if self.has_closed_itself() { Ok(()) } else { outcome.map(drop) }
    }

    fn wait(&self, nodes: Nodes<'_>, condition: &Condition<'_>, timeout: Duration) -> Result<bool> {
        let end = Instant::now() + timeout;
        let parameters = || json!([nodes, condition, milliseconds_until(end)]);
        Ok(self.follow_action(end)? && self.until("wait", parameters, end, WAIT_GRACE)?)
    }

    fn navigate(&self, url: &str, timeout: Duration) -> Result<()> {
        rules::check_url(&self.tab.client, url)?;
        self.let_action_land(timeout)?;
        self.go_to(url, timeout)
    }

    fn traverse(&self, steps: i64, timeout: Duration) -> Result<bool> {
        self.let_action_land(timeout)?;
        self.step_through_history(steps, timeout)
    }

    fn wait_for_fetches(&self, timeout: Duration) -> Result<bool> {
        let is_fetching = |state: &State| {
            state.network.types().iter().any(|kind| kind == "fetch" || kind == "xhr")
        };
        let was_fetching = is_fetching(&self.tab.watch.state());
        let end = Instant::now() + timeout;
        self.tab.watch.wait(Some(end), |state| (!is_fetching(state)).then_some(()))?;
        Ok(was_fetching)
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
        self.follow_action_patiently()?;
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
