//! What is known of one tab. The reading thread keeps it current, and the test's thread waits on it.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use foldhash::HashMap;

use super::network::Network;
use super::reply::Reply;
use super::routing::Rules;
use super::{list, lock, string};
use crate::data::Data;
use crate::fql::{Error, Result};
use crate::html::address;
use crate::journal::{self, Entry};
use crate::secrets::MASK;
use crate::{limits, text};

/// Of console lines, navigations and denials, a tab keeps the latest so many.
const KEPT: usize = 1000;
/// The events that may wait for one `WAITFOR`.
const MAX_QUEUED_EVENTS: usize = 10_000;

#[derive(Default)]
pub struct Watch {
    /// Set when a script takes the tab, before it loads anything.
    pub rules: OnceLock<Rules>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub failure: Option<String>,
    pub is_closed: bool,
    /// Whether it lives in the context that all `keepCookies` pages share.
    pub shares_context: bool,
    /// The context that it has to itself; empty if it shares one.
    pub context: String,
    /// Also the id of the main frame.
    pub target: String,
    pub session: String,
    pub popups: Vec<String>,
    pub replies: HashMap<u64, Reply>,
    /// Each after its parent.
    pub frames: Vec<FrameState>,
    pub navigations: VecDeque<Navigation>,
    pub navigation_count: u64,
    pub network: Network,
    pub listeners: HashMap<u64, Listener>,
    pub console: VecDeque<String>,
    pub is_console_hidden: bool,
    pub last_denial: Option<String>,
    unreported_denials: VecDeque<String>,
}

#[derive(Default)]
pub struct FrameState {
    pub id: String,
    pub parent: String,
    pub name: String,
    /// Where its document came from; empty until it has one.
    pub loaded_url: String,
    /// Follows `pushState` and changes of the hash too.
    pub url: String,
    /// Whether it shows the browser's own error page.
    pub is_unreachable: bool,
    pub is_loading: bool,
    pub world: Option<World>,
}

/// Where a document's scripts run.
#[derive(Clone)]
pub struct World {
    pub session: String,
    pub id: String,
    /// The object that page.js made there, once it is needed.
    pub agent: Option<String>,
}

#[derive(Clone)]
pub struct Navigation {
    pub number: u64,
    pub frame: String,
    pub url: String,
    pub mime_type: String,
    /// Empty if the document stayed.
    pub loader: String,
    /// A new frame getting its first document.
    pub is_first: bool,
    /// Whether it came after the last action began, and no wait has taken it.
    pub is_fresh: bool,
    /// Why no response came, if none did.
    pub error: Option<String>,
}

pub struct Listener {
    pub name: &'static str,
    pub queue: VecDeque<Data>,
}

impl Listener {
    pub fn push(&mut self, event: Data) {
        push_bounded(&mut self.queue, event, MAX_QUEUED_EVENTS);
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Watch {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    pub fn fail(&self, cause: &str) {
        self.change(|state| state.failure = state.failure.take().or(Some(cause.into())));
    }

    /// Waits until `look` finds something. There is nothing if `end` comes first. The test's deadline,
    /// a signal and a crash are errors.
    pub fn wait<T>(
        &self,
        end: Option<Instant>,
        mut look: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut state = self.state();
        loop {
            state.unreported_denials.drain(..).for_each(|line| journal::record(Entry::Note(line)));
            limits::check_exactly()?;
            if let Some(cause) = &state.failure {
                let url = state.frame(&state.target).map(|frame| address::display(&frame.url));
                let place = url.filter(|url| !url.is_empty()).map(|url| format!(" on {url}"));
                return Err(Error::runtime(format_args!("{cause}{}", place.unwrap_or_default())));
            }
            if let Some(found) = look(&mut state) {
                return Ok(Some(found));
            }
            let left = end.map(|end| end.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return Ok(None);
            }
            let pause =
                left.into_iter().fold(limits::POLL_INTERVAL.min(limits::remaining()), Ord::min);
            state =
                self.changed.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl State {
    pub fn begin(&mut self, target: &str, session: &str) {
        (self.target, self.session) = (target.into(), session.into());
        let frame = self.frame_entry(target);
        (frame.loaded_url, frame.url) = ("about:blank".into(), "about:blank".into());
    }

    pub fn frame(&self, id: &str) -> Option<&FrameState> {
        self.frames.iter().find(|frame| frame.id == id)
    }

    pub fn frame_mut(&mut self, id: &str) -> Option<&mut FrameState> {
        self.frames.iter_mut().find(|frame| frame.id == id)
    }

    fn frame_entry(&mut self, id: &str) -> &mut FrameState {
        let index = self.frames.iter().position(|frame| frame.id == id).unwrap_or_else(|| {
            self.frames.push(FrameState { id: id.into(), ..FrameState::default() });
            self.frames.len() - 1
        });
        &mut self.frames[index]
    }

    /// A frame and all inside it, each before its own children.
    pub fn subtree(&self, id: &str) -> Vec<String> {
        let (mut found, mut stack) = (Vec::new(), vec![id]);
        while let Some(id) = stack.pop() {
            found.push(id.to_owned());
            let children = self.frames.iter().rev().filter(|frame| frame.parent == id);
            stack.extend(children.map(|frame| frame.id.as_str()));
        }
        found
    }

    fn remove_frames(&mut self, ids: &[String]) {
        self.frames.retain(|frame| !ids.contains(&frame.id));
        self.network.abandon(&mut self.listeners, |frame, _| ids.iter().any(|id| id == frame));
    }

    pub fn forget_worlds(&mut self, session: &str) {
        for frame in &mut self.frames {
            frame.world.take_if(|world| world.session == session);
        }
    }

    pub fn log(&mut self, line: &str) {
        push_bounded(&mut self.console, text::abbreviate(line, 2000), KEPT);
    }

    pub fn deny(&mut self, line: String) {
        self.log(&line);
        push_bounded(&mut self.unreported_denials, line.clone(), KEPT);
        self.last_denial = Some(line);
    }

    pub fn apply(&mut self, session: &str, method: &str, params: &Data) {
        let frame = string(&params["frameId"]);
        match method {
            "Page.frameAttached" => {
                self.frame_entry(frame).parent = string(&params["parentFrameId"]).into();
            }
            "Page.frameDetached" => {
                // A frame that only moves to another process goes on there.
                let stays = usize::from(params["reason"] == "swap");
                self.remove_frames(&self.subtree(frame)[stays..]);
            }
            "Page.frameStartedLoading" | "Page.frameStoppedLoading" => {
                if let Some(frame) = self.frame_mut(frame) {
                    frame.is_loading = method == "Page.frameStartedLoading";
                }
            }
            "Page.frameNavigated" => self.commit(&params["frame"]),
            "Page.navigatedWithinDocument" => {
                self.frame_entry(frame).url = string(&params["url"]).into();
                self.record(frame, &Data::Null, false);
            }
            "Runtime.executionContextCreated" => {
                let (context, details) = (&params["context"], &params["context"]["auxData"]);
                if details["isDefault"] == true {
                    let (session, id) = (session.into(), string(&context["uniqueId"]).into());
                    let world = World { session, id, agent: None };
                    self.frame_entry(string(&details["frameId"])).world = Some(world);
                }
            }
            "Runtime.executionContextDestroyed" => {
                for frame in &mut self.frames {
                    frame.world.take_if(|world| params["executionContextUniqueId"] == world.id);
                }
            }
            "Runtime.executionContextsCleared" => self.forget_worlds(session),
            "Runtime.bindingCalled" => {
                let (key, event) = string(&params["payload"]).split_once(' ').unwrap_or_default();
                let listener = key.parse().ok().and_then(|key| self.listeners.get_mut(&key));
                if let (Some(listener), Ok(event)) = (listener, super::connection::parse(event)) {
                    listener.push(event);
                }
            }
            "Runtime.consoleAPICalled" if self.is_console_hidden => {
                self.log(&format!(
                    "{}: {MASK} (a secret was being typed)",
                    string(&params["type"])
                ));
            }
            "Runtime.consoleAPICalled" => {
                let words: Vec<_> = list(&params["args"]).iter().map(describe).collect();
                self.log(&format!("{}: {}", string(&params["type"]), words.join(" ")));
            }
            "Runtime.exceptionThrown" => {
                self.log(&format!(
                    "uncaught: {}",
                    describe(&params["exceptionDetails"]["exception"])
                ));
            }
            _ => {
                let problem =
                    self.network.apply(&mut self.listeners, &self.target, session, method, params);
                problem.inspect(|line| self.log(line));
            }
        }
    }

    fn commit(&mut self, details: &Data) {
        let (id, loader) = (string(&details["id"]), string(&details["loaderId"]));
        self.remove_frames(&self.subtree(id)[1..]);
        self.network.abandon(&mut self.listeners, |frame, other| frame == id && other != loader);
        let frame = self.frame_entry(id);
        let is_first = frame.loaded_url.is_empty();
        let unreachable = details["unreachableUrl"].as_str();
        let url = [&details["url"], &details["urlFragment"]].map(string).concat();
        frame.url = unreachable.map_or(url, String::from);
        frame.loaded_url.clone_from(&frame.url);
        frame.is_unreachable = unreachable.is_some();
        frame.name = string(&details["name"]).into();
        frame.parent = string(&details["parentId"]).into();
        self.record(id, details, is_first);
    }

    /// `details` describes the new document, if there is one.
    fn record(&mut self, frame: &str, details: &Data, is_first: bool) {
        self.navigation_count += 1;
        let loader = string(&details["loaderId"]);
        let navigation = Navigation {
            number: self.navigation_count,
            frame: frame.into(),
            url: self.frame_entry(frame).url.clone(),
            mime_type: string(&details["mimeType"]).into(),
            loader: loader.into(),
            is_first,
            is_fresh: true,
            error: details.get("unreachableUrl").and_then(|_| self.network.load_error(loader)),
        };
        push_bounded(&mut self.navigations, navigation, KEPT);
    }

    /// Of the navigations so far, later waits may take only those that `stays_fresh` accepts.
    pub fn age_navigations(&mut self, stays_fresh: impl Fn(&Navigation) -> bool) {
        for navigation in &mut self.navigations {
            navigation.is_fresh &= stays_fresh(navigation);
        }
    }
}

/// A JavaScript value as a console shows it.
pub fn describe(value: &Data) -> String {
    let properties = list(&value["preview"]["properties"]);
    match (&value["value"], value["description"].as_str()) {
        (Data::String(text), _) => text.clone(),
        _ if !properties.is_empty() && value["subtype"] != "error" => {
            let pair = |pair: &Data| {
                // The browser cuts the middle out of a long value. The end of a secret could not be masked.
                let start = string(&pair["value"]).split_inclusive('…').next().unwrap_or_default();
                format!("{}: {start}", string(&pair["name"]))
            };
            format!("{{{}}}", properties.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
        (_, Some(description)) => description.into(),
        _ if value["type"] == "undefined" => "undefined".into(),
        (other, None) => other.to_string(),
    }
}
