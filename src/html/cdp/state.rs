//! What is known of one tab. The reading thread keeps it current, and the test's thread waits on it.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use foldhash::HashMap;

use super::listeners::{Listeners, Notice, push_bounded};
use super::lock::lock;
use super::network::Network;
use super::protocol::events::{Event, ExecutionContext, FrameDetails};
use super::protocol::{self, Reply, WORLD};
use super::rules::Rules;
use crate::data::Data;
use crate::fql::{Error, Result};
use crate::html::address;
use crate::journal::{self, Entry};
use crate::secrets::MASK;
use crate::{limits, text};

/// Of console lines, navigations and denials, a tab keeps the latest so many.
const KEPT: usize = 1000;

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
    /// Whether input came later than the last load that Lab started.
    pub is_after_action: bool,
    /// What the browser's own drag and drop carries, once it has begun.
    pub drag: Option<Data>,
    pub network: Network,
    pub listeners: Listeners,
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
    pub progress: Progress,
    pub world: Option<World>,
}

/// How far a frame is on its way to another document.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Progress {
    #[default]
    Staying,
    /// The page has asked to leave, at that time. The browser may never start.
    Requested(Instant),
    Started,
    /// The new document is there, and nobody has waited for its load.
    Committed,
}

/// The isolated world of a document. It shares the DOM with the page's scripts, and nothing else.
#[derive(Clone)]
pub struct World {
    pub session: String,
    /// Unique in the browser.
    pub id: String,
    /// Unique in the session's process; some commands take no other.
    pub number: i64,
    /// Whether the scripts in `isolated/` have run there.
    pub has_scripts: bool,
}

#[derive(Clone, Default)]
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

    pub fn apply(&mut self, session: &str, event: Event) {
        match event {
            Event::FrameAttached(attached) => {
                self.frame_entry(&attached.frame_id).parent = attached.parent_frame_id;
            }
            Event::FrameDetached(detached) => {
                // A frame that only moves to another process goes on there.
                let stays = usize::from(detached.reason == "swap");
                self.remove_frames(&self.subtree(&detached.frame_id)[stays..]);
            }
            Event::DragIntercepted(drag) => self.drag = Some(drag.data),
            Event::NavigationRequested(request) => {
                if let Some(frame) = self.frame_mut(&request.frame_id)
                    && request.disposition == "currentTab"
                {
                    frame.progress = Progress::Requested(Instant::now());
                }
            }
            Event::StartedLoading(frame) => self.set_loading(&frame.frame_id, true),
            Event::StoppedLoading(frame) => self.set_loading(&frame.frame_id, false),
            Event::Navigated(navigated) => self.commit(navigated.frame),
            Event::NavigatedWithinDocument(moved) => {
                let frame = self.frame_entry(&moved.frame_id);
                frame.url.clone_from(&moved.url);
                if matches!(frame.progress, Progress::Requested(_)) {
                    frame.progress = Progress::Staying;
                }
                self.record(Navigation {
                    frame: moved.frame_id,
                    url: moved.url,
                    ..Navigation::default()
                });
            }
            Event::ContextCreated(created) => self.add_world(session, created.context),
            Event::ContextDestroyed(destroyed) => {
                for frame in &mut self.frames {
                    frame.world.take_if(|world| world.id == destroyed.execution_context_unique_id);
                }
            }
            Event::ContextsCleared => self.forget_worlds(session),
            Event::BindingCalled(call) => {
                let (key, event) = call.payload.split_once(' ').unwrap_or_default();
                if let (Ok(key), Ok(event)) = (key.parse(), protocol::parse(event)) {
                    self.listeners.push(key, Notice::DomEvent(event));
                }
            }
            Event::Console(call) if self.is_console_hidden => {
                self.log(&format!("{}: {MASK} (a secret was being typed)", call.kind));
            }
            Event::Console(call) => {
                let words: Vec<_> = call.args.iter().map(ToString::to_string).collect();
                self.log(&format!("{}: {}", call.kind, words.join(" ")));
            }
            Event::ExceptionThrown(thrown) => {
                self.log(&format!("uncaught: {}", thrown.exception_details));
            }
            Event::Network(event) => {
                if let Some(line) =
                    self.network.apply(&mut self.listeners, &self.target, session, event)
                {
                    self.log(&line);
                }
            }
            // The router has dealt with these.
            Event::Attached(_)
            | Event::Detached(_)
            | Event::Crashed
            | Event::RequestPaused(_)
            | Event::Dialog(_) => {}
        }
    }

    fn set_loading(&mut self, id: &str, is_loading: bool) {
        if let Some(frame) = self.frame_mut(id) {
            frame.is_loading = is_loading;
            if is_loading && !frame.loaded_url.is_empty() {
                frame.progress = Progress::Started;
            } else if frame.progress == Progress::Started {
                // A download, or a reply with no content.
                frame.progress = Progress::Staying;
            }
        }
    }

    fn add_world(&mut self, session: &str, context: ExecutionContext) {
        let frame = context.aux_data.and_then(|owner| owner.frame_id);
        if let Some(frame) = frame.filter(|_| context.name == WORLD) {
            let (id, number) = (context.unique_id, context.id);
            self.frame_entry(&frame).world =
                Some(World { session: session.into(), id, number, has_scripts: false });
        }
    }

    fn commit(&mut self, details: FrameDetails) {
        let (id, loader) = (details.id, details.loader_id);
        self.remove_frames(&self.subtree(&id)[1..]);
        self.network.abandon(&mut self.listeners, |frame, other| frame == id && other != loader);
        let is_unreachable = details.unreachable_url.is_some();
        let error = if is_unreachable { self.network.load_error(&loader) } else { None };
        let url = details.unreachable_url.unwrap_or(details.url + &details.url_fragment);
        let frame = self.frame_entry(&id);
        let is_first = frame.loaded_url.is_empty();
        frame.url.clone_from(&url);
        frame.loaded_url.clone_from(&url);
        frame.is_unreachable = is_unreachable;
        frame.progress = if is_first { Progress::Staying } else { Progress::Committed };
        frame.name = details.name;
        frame.parent = details.parent_id;
        let mime_type = details.mime_type;
        self.record(Navigation {
            frame: id,
            url,
            mime_type,
            loader,
            is_first,
            error,
            ..Navigation::default()
        });
    }

    fn record(&mut self, navigation: Navigation) {
        self.navigation_count += 1;
        let navigation = Navigation { number: self.navigation_count, is_fresh: true, ..navigation };
        push_bounded(&mut self.navigations, navigation, KEPT);
    }

    /// Of the navigations so far, later waits may take only those that `stays_fresh` accepts.
    pub fn age_navigations(&mut self, stays_fresh: impl Fn(&Navigation) -> bool) {
        for navigation in &mut self.navigations {
            navigation.is_fresh &= stays_fresh(navigation);
        }
    }
}
