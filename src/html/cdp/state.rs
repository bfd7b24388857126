//! What is known of one tab. The reading thread keeps it current, and the test's thread waits on it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::console::Console;
use super::interception::Miss;
use super::listeners::{Listeners, Notice, push_bounded};
use super::network::Network;
use super::protocol::events::{ContextOwner, Event, ExecutionContext, FrameDetails};
use super::protocol::replies::ExceptionDetails;
use super::protocol::{BROWSER, Reply, WORLD};
use super::rules::{Command, INIT_SCRIPT, Rules};
use super::taped::Recorder;
use crate::data::{self, Data};
use crate::fql::{Error, Result};
use crate::html::address;
use crate::html::page::DialogAnswer;
use crate::journal::{self, Entry};
use crate::limits;
use crate::lock::lock;
use crate::secrets::MASK;

/// Of navigations and denials, a tab keeps the latest so many.
const KEPT: usize = 1000;

#[derive(Default)]
pub struct WatchedState {
    /// Set when a script takes the tab, before it loads anything.
    pub rules: OnceLock<Arc<Rules>>,
    /// The page that opened it, if it is a popup.
    pub opener: Weak<Self>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub failure: Option<String>,
    pub is_closed: bool,
    pub has_closed_itself: bool,
    pub sharing: Sharing,
    /// Whether its context can connect to Lab's own servers alone.
    pub is_sealed: bool,
    /// The id of its context, once the browser has given one.
    pub context: String,
    /// Also the id of the main frame.
    pub target: String,
    pub session: String,
    /// The commands that it got as a blank tab, each with the id of its reply.
    pub first_commands: Vec<(Command, u64)>,
    /// Oldest first, closed ones too.
    pub popups: Vec<Arc<WatchedState>>,
    /// Whether the popup that it is about to open has an address to load.
    opens_address: bool,
    /// Whether it is such a popup, so that its first, blank page is not the one that is meant.
    pub has_address: bool,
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
    pub console: Console,
    pub dialog_answers: VecDeque<DialogAnswer>,
    pub is_console_hidden: bool,
    pub last_denial: Option<String>,
    /// The document that was last refused, if that was because the recording had no reply for it.
    pub last_miss: Option<Box<Miss>>,
    unreported_denials: VecDeque<String>,
    /// The number of the page's own world in the main frame.
    main_world: Option<i64>,
    /// What the `beforeDocument` script threw, until the test's thread raises it.
    init_failure: Option<String>,
}

/// Whose context a tab lives in.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sharing {
    /// Its own, which ends with it.
    #[default]
    Own,
    /// The one that all `keepCookies` pages share.
    KeptCookies,
    /// That of another tab.
    Guest,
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

impl WatchedState {
    /// For a tab that this one has opened.
    pub fn add_popup(self: &Arc<Self>, target: &str, session: &str) -> Arc<Self> {
        let (rules, opener) = (self.rules.clone(), Arc::downgrade(self));
        let popup = Arc::new(Self { rules, opener, ..Self::default() });
        let context = self.state().context.clone();
        let has_address = std::mem::take(&mut self.state().opens_address);
        popup.change(|state| {
            state.begin(target, session);
            state.sharing = Sharing::Guest;
            state.context = context;
            state.has_address = has_address;
            // Reads wait for its first load, as for one that an action began.
            state.is_after_action = true;
        });
        popup
    }

    pub fn recorder(&self) -> Option<&Arc<Recorder>> {
        self.rules.get()?.interception.recorder.as_ref()
    }

    /// This tab, then its popups and theirs.
    pub fn family(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let mut family = vec![Arc::clone(self)];
        let mut next = 0;
        while let Some(member) = family.get(next) {
            let popups = member.state().popups.clone();
            family.extend(popups);
            next += 1;
        }
        family
    }

    /// This tab, then the one that opened it, and so on.
    pub fn lineage(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        std::iter::successors(Some(Arc::clone(self)), |tab| tab.opener.upgrade())
    }

    /// Notes a request that Lab has refused. The test hears of it through the page that it opened,
    /// since it may never look at a popup.
    pub fn deny(self: &Arc<Self>, line: &str) {
        self.change(|state| {
            state.console.log(line);
            state.last_denial = Some(line.into());
        });
        if let Some(page) = self.lineage().last() {
            push_bounded(&mut page.state().unreported_denials, line.into(), KEPT);
        }
    }

    /// Waits for so long, on any thread. False if the tab ends first.
    pub fn outlasts(&self, time: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), time, |it| it.failure.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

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

    /// Waits until the browser has made the tab.
    pub fn wait_for_session(&self) -> Result<String> {
        let session = |state: &mut State| (state.session != BROWSER).then(|| state.session.clone());
        Ok(self.wait(None, session)?.unwrap_or_default())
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
            if let Some(thrown) = state.init_failure.take() {
                return Err(Error::script(format_args!("initScript failed in the page: {thrown}")));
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
        self.target = target.into();
        self.session = session.into();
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
            Event::WindowOpening(window) => self.opens_address = window.url.starts_with("http"),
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
                if let (Ok(key), Ok(event)) = (key.parse(), data::from_browser_json(event)) {
                    self.listeners.push(key, Notice::DomEvent(event));
                }
            }
            Event::Console(call) if self.is_console_hidden => {
                self.console.add_message(&call.kind, &format!("{MASK} (a secret was being typed)"));
            }
            Event::Console(call) => {
                let words: Vec<_> = call.args.iter().map(ToString::to_string).collect();
                self.console.add_message(&call.kind, &words.join(" "));
            }
            Event::ExceptionThrown(thrown) => self.add_error(session, &thrown.exception_details),
            Event::ExceptionRevoked(revoked) => self.console.revoke_error(revoked.exception_id),
            Event::Network(event) => {
                if let Some(line) =
                    self.network.apply(&mut self.listeners, &self.target, session, event)
                {
                    self.console.log(&line);
                }
            }
            // The router has dealt with these.
            Event::Attached(_)
            | Event::Detached(_)
            | Event::Crashed
            | Event::RequestPaused(_)
            | Event::WebSocketOpening(_)
            | Event::WholeHead(_)
            | Event::AuthRequired(_)
            | Event::CertificateError(_)
            | Event::DownloadBegan(_)
            | Event::DownloadProgress(_)
            | Event::Dialog(_) => {}
        }
    }

    fn add_error(&mut self, session: &str, error: &ExceptionDetails) {
        // The script also runs on the browser's error page and on a popup's first, blank one,
        // where much is forbidden.
        let is_real_page = self
            .frame(&self.target)
            .is_some_and(|frame| !frame.is_unreachable && frame.loaded_url != "about:blank");
        let is_in_main_frame =
            session == self.session && error.execution_context_id == self.main_world;
        if !(is_in_main_frame && error.is_from(INIT_SCRIPT)) {
            self.console.add_error(error.exception_id, &error.to_string());
        } else if is_real_page {
            self.init_failure.get_or_insert_with(|| error.to_string());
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
        let Some(ContextOwner { frame_id: Some(frame), is_default }) = context.aux_data else {
            return;
        };
        if is_default && frame == self.target {
            self.main_world = Some(context.id);
        } else if context.name == WORLD {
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
