//! Which tab a message from the browser belongs to, and making and closing tabs.
//!
//! Every new target (a tab, a popup, a frame of another site, a worker) starts paused and attached to
//! us. One of ours is put under the policy before it loads or runs anything; any other is let go.

#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use serde_json::json;

use super::answers::{self, Respond};
use super::download_folders::{self, DownloadFolders};
use super::listeners::{DOWNLOAD, Notice};
use super::protocol::events::{Attached, DownloadBegan, Event, RequestPaused, TargetInfo};
use super::protocol::replies::{CreatedContext, CreatedTarget};
use super::protocol::{self, BROWSER, Message, RESUME, Refusal, Reply};
use super::rules::{self, Command, Rules, TargetKind};
use super::state::{Sharing, WatchedState};
use crate::data::{self, Data};
use crate::error::{Error, Result};
use crate::lock::lock;

const CREATE_CONTEXT: &str = "Target.createBrowserContext";
const CREATE_TARGET: &str = "Target.createTarget";

/// Where commands go: the socket, or a list in a test.
pub trait Outlet: Send + Sync {
    fn send(&self, text: String) -> Result<()>;

    fn close(&self);
}

pub struct Router {
    outlet: Arc<dyn Outlet>,
    /// The parameters of each new context.
    context_settings: Data,
    /// Those of a sealed one, once a test has asked for it.
    pub sealed_settings: OnceLock<Data>,
    last_id: AtomicU64,
    routes: Mutex<Routes>,
    pub download_folders: Mutex<DownloadFolders>,
    /// Whether the browser is on another machine.
    pub is_elsewhere: bool,
}

#[derive(Default)]
struct Routes {
    failure: Option<String>,
    tabs: Vec<Arc<WatchedState>>,
    pending: HashMap<u64, Pending>,
    sessions: HashMap<String, Session>,
    /// Targets that may be a tab we asked for: its id comes in a later reply.
    unclaimed: Vec<Attached>,
    /// The id of the context that `keepCookies` pages share, once there has been one. The second is
    /// for sealed pages.
    shared_contexts: [String; 2],
}

struct Pending {
    tab: Arc<WatchedState>,
    session: String,
    method: &'static str,
    /// Takes the reply, where no test's thread waits for it.
    then: Option<Box<dyn FnOnce(Reply) + Send>>,
}

#[derive(Clone)]
struct Session {
    tab: Arc<WatchedState>,
    target: String,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tab,
    Frame,
    Worker,
    /// A shared worker, a service worker or the like. It is under the policy, but no part of a page.
    Hidden,
}

/// Where a tab keeps cookies and storage. Lab makes both kinds, and the browser drops them when Lab
/// leaves. The browser's default context is never used: it may be somebody's real profile.
#[derive(Clone, Copy, PartialEq)]
pub enum TabContext<'a> {
    Own,
    /// One for all `keepCookies` pages of the run.
    Shared,
    /// That of another tab, by its id.
    Existing(&'a str),
}

impl Router {
    pub fn new(outlet: Arc<dyn Outlet>, context_settings: Data) -> Self {
        Self {
            outlet,
            context_settings,
            sealed_settings: OnceLock::new(),
            last_id: AtomicU64::default(),
            routes: Mutex::default(),
            download_folders: Mutex::default(),
            is_elsewhere: false,
        }
    }

    /// Fails every tab with the first cause.
    pub fn fail(&self, cause: String) {
        let mut routes = lock(&self.routes);
        let cause = routes.failure.get_or_insert(cause).clone();
        routes.tabs.iter().for_each(|tab| tab.fail(&cause));
        self.outlet.close();
    }

    pub fn is_alive(&self) -> bool {
        lock(&self.routes).failure.is_none()
    }

    /// A number that nothing else on this connection has.
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    /// Sends a command whose reply nobody waits for.
    pub fn tell(&self, session: &str, method: &str, params: &Data) {
        self.write(self.next_id(), session, method, params);
    }

    pub fn send(&self, session: &str, (method, params): &Command) {
        self.tell(session, method, params);
    }

    /// For an answer that another thread may send later.
    fn responder(&self, session: &str) -> impl Respond + use<> {
        let (outlet, id, session) = (Arc::clone(&self.outlet), self.next_id(), session.to_owned());
        move |(method, params): Command| {
            // Half a message cannot be followed by another. The reading thread then fails the tabs.
            if outlet.send(protocol::command(id, &session, method, &params)).is_err() {
                outlet.close();
            }
        }
    }

    /// Those of a page and its popups, with their frames and workers.
    pub fn sessions_under(&self, rules: &Arc<Rules>) -> Vec<String> {
        let obeys = |tab: &WatchedState| tab.rules.get().is_some_and(|own| Arc::ptr_eq(own, rules));
        let routes = lock(&self.routes);
        routes.sessions.iter().filter(|(_, it)| obeys(&it.tab)).map(|(id, _)| id.clone()).collect()
    }

    /// Sends a command. Its reply will be in the tab's state, under the id that this returns.
    pub fn ask(
        &self,
        tab: &Arc<WatchedState>,
        session: &str,
        method: &'static str,
        params: &Data,
    ) -> u64 {
        let id = self.next_id();
        let pending = Pending { tab: Arc::clone(tab), session: session.into(), method, then: None };
        lock(&self.routes).pending.insert(id, pending);
        self.write(id, session, method, params);
        id
    }

    /// Drops the reply to a command that nobody waits for any more.
    pub fn forget(&self, id: u64) {
        lock(&self.routes).pending.remove(&id);
    }

    fn write(&self, id: u64, session: &str, method: &str, params: &Data) {
        if let Err(error) = self.outlet.send(protocol::command(id, session, method, params)) {
            self.fail(format!("the browser crashed or stopped answering ({error})"));
        }
    }

    /// Asks for a blank tab, without waiting. Once it is there, its state has a session or a failure.
    pub fn open(&self, context: TabContext<'_>, is_sealed: bool) -> Arc<WatchedState> {
        let tab = Arc::<WatchedState>::default();
        tab.state().is_sealed = is_sealed;
        let mut routes = lock(&self.routes);
        if let Some(cause) = &routes.failure {
            tab.fail(cause);
        }
        routes.tabs.push(Arc::clone(&tab));
        let shared = routes.shared_contexts[usize::from(is_sealed)].clone();
        drop(routes);
        let (sharing, id) = match context {
            TabContext::Own => (Sharing::Own, ""),
            TabContext::Shared => (Sharing::KeptCookies, shared.as_str()),
            TabContext::Existing(id) => (Sharing::Guest, id),
        };
        tab.state().sharing = sharing;
        if id.is_empty() {
            let sealed = self.sealed_settings.get().filter(|_| is_sealed);
            self.ask(&tab, BROWSER, CREATE_CONTEXT, sealed.unwrap_or(&self.context_settings));
        } else {
            self.create_target(&tab, id);
        }
        tab
    }

    fn dispose_context(&self, context: &str) {
        self.tell(BROWSER, "Target.disposeBrowserContext", &json!({"browserContextId": context}));
    }

    fn create_target(&self, tab: &Arc<WatchedState>, context: &str) {
        tab.state().context = context.into();
        let target = json!({"browserContextId": context, "url": "about:blank"});
        self.ask(tab, BROWSER, CREATE_TARGET, &target);
    }

    /// Takes one message from the browser.
    pub fn route(&self, text: &str) -> serde_json::Result<()> {
        let message: Message = data::from_browser_json(text)?;
        if let Some(id) = message.id {
            self.deliver(id, message.error.map_or(Ok(message.result), |error| Err(error.into())));
            return Ok(());
        }
        let id = &message.session_id;
        let session = lock(&self.routes).sessions.get(id).cloned();
        match (Event::read(&message.method, message.params), session) {
            (Ok(Some(event)), session) => self.handle(id, session, event),
            (Ok(None), _) => {}
            (Err(error), Some(Session { tab, .. })) => {
                tab.fail(&format!("the browser sent an unreadable {}: {error}", message.method));
            }
            (Err(error), None) => return Err(error),
        }
        Ok(())
    }

    fn handle(&self, id: &str, session: Option<Session>, event: Event) {
        match (event, session) {
            (Event::Attached(attached), parent) => self.attach(parent, attached),
            (Event::Detached(detached), _) => self.detach(&detached.session_id),
            (Event::Dialog(dialog), session) => {
                self.send(id, &answers::dialog(session.as_ref().map(|it| &*it.tab), dialog));
            }
            (Event::DownloadBegan(download), _) => self.begin_download(&download),
            (Event::DownloadProgress(progress), _) => {
                for tab in &lock(&self.routes).tabs {
                    let notice = || Notice::DownloadProgress(progress.clone());
                    tab.change(|state| state.listeners.publish(DOWNLOAD, notice));
                }
            }
            (_, None) => {}
            (Event::WholeHead(news), Some(Session { tab, .. })) => {
                if let Some(recorder) = tab.recorder() {
                    recorder.take_cookies(&news);
                }
            }
            (Event::WebSocketOpening(socket), Some(Session { tab, .. })) => {
                answers::web_socket(&tab, &socket.url);
            }
            (Event::RequestPaused(paused), Some(session)) if paused.has_outcome() => {
                self.record(id, &session.tab, paused);
            }
            (Event::RequestPaused(paused), Some(session)) => {
                let tell_browser = |command: &Command| self.send(BROWSER, command);
                answers::request(&session.tab, paused, tell_browser, self.responder(id));
            }
            (Event::AuthRequired(challenge), Some(Session { tab, .. })) => {
                if let Some(rules) = tab.rules.get() {
                    let answer = rules.interception.authenticate(&challenge);
                    self.tell(id, "Fetch.continueWithAuth", &answer);
                }
            }
            (Event::CertificateError(error), Some(Session { tab, .. })) => {
                answers::certificate(&tab, error, self.responder(id));
            }
            (_, Some(Session { role: Role::Hidden, .. })) => {}
            (Event::Crashed, Some(Session { tab, role: Role::Tab | Role::Frame, .. })) => {
                tab.fail("the browser's tab crashed");
            }
            (event, Some(session)) => session.tab.change(|state| state.apply(id, event)),
        }
    }

    /// Holds a reply back from the page until the recording has its body.
    fn record(&self, session: &str, tab: &Arc<WatchedState>, paused: RequestPaused) {
        let params = json!({"requestId": paused.request_id});
        let (respond, release) =
            (self.responder(session), ("Fetch.continueRequest", params.clone()));
        let Some(recorder) = tab.recorder().cloned() else { return respond(release) };
        let Some(head) = recorder.take_head(&paused) else { return respond(release) };
        // Only this thread delivers replies, so this one cannot come before `then` is set.
        let id = self.ask(tab, session, "Fetch.getResponseBody", &params);
        if let Some(pending) = lock(&self.routes).pending.get_mut(&id) {
            pending.then = Some(Box::new(move |body| {
                recorder.take_body(&paused, head, body);
                respond(release);
            }));
        }
    }

    fn deliver(&self, id: u64, reply: Reply) {
        let pending = lock(&self.routes).pending.remove(&id);
        let Some(Pending { tab, method, then, .. }) = pending else { return };
        if let Some(then) = then {
            return then(reply);
        }
        match method {
            CREATE_CONTEXT => self.context_created(&tab, created(reply)),
            CREATE_TARGET => self.target_created(&tab, created(reply)),
            _ => drop(tab.change(|state| state.replies.insert(id, reply))),
        }
    }

    /// Goes on with a tab for which the browser has made a context.
    fn context_created(&self, tab: &Arc<WatchedState>, created: Result<CreatedContext>) {
        let made = match created {
            Ok(created) => created.browser_context_id,
            Err(reason) => return tab.fail(&format!("cannot open a tab: {reason}")),
        };
        self.send(BROWSER, &download_folders::behavior(&made, None));
        if tab.state().sharing == Sharing::Own {
            tab.state().context.clone_from(&made);
            // A test that ran out of time while its tab was being made has left it to us.
            let is_closed = tab.state().is_closed;
            return if is_closed { self.close(tab) } else { self.create_target(tab, &made) };
        }
        let is_sealed = tab.state().is_sealed;
        let mut routes = lock(&self.routes);
        let shared = &mut routes.shared_contexts[usize::from(is_sealed)];
        if shared.is_empty() {
            shared.clone_from(&made);
        }
        let shared = shared.clone();
        drop(routes);
        // Another test asked for the shared context at the same time, and was answered first.
        if shared != made {
            self.dispose_context(&made);
        }
        self.create_target(tab, &shared);
    }

    fn target_created(&self, tab: &Arc<WatchedState>, created: Result<CreatedTarget>) {
        let mut routes = lock(&self.routes);
        let claimed = created.and_then(|CreatedTarget { target_id }| {
            let is_it = |attached: &mut Attached| attached.target_info.target_id == target_id;
            let attached = routes.unclaimed.extract_if(.., is_it).next();
            let session = attached
                .ok_or_else(|| Error::runtime("the browser did not attach to it"))?
                .session_id;
            let route =
                Session { tab: Arc::clone(tab), target: target_id.clone(), role: Role::Tab };
            routes.sessions.insert(session.clone(), route);
            Ok((target_id, session))
        });
        let others = std::mem::take(&mut routes.unclaimed);
        drop(routes);
        for attached in others {
            self.attach(None, attached);
        }
        match claimed {
            Ok((target, session)) => self.begin_blank_tab(tab, &target, &session),
            Err(reason) => tab.fail(&format!("cannot open a tab: {reason}")),
        }
        if tab.state().is_closed {
            self.close(tab);
        }
    }

    fn begin_blank_tab(&self, tab: &Arc<WatchedState>, target: &str, session: &str) {
        let ask = |command: Command| {
            let id = self.ask(tab, session, command.0, &command.1);
            (command, id)
        };
        let first_commands = rules::for_blank_tab().into_iter().map(ask).collect();
        tab.change(|state| {
            state.begin(target, session);
            state.first_commands = first_commands;
        });
    }

    fn attach(&self, parent: Option<Session>, attached: Attached) {
        let (id, info) = (&attached.session_id, &attached.target_info);
        let (target, kind) = (info.target_id.clone(), info.kind.as_str());
        let mut routes = lock(&self.routes);
        if kind == "page" && parent.is_none() && routes.expects(info) {
            return routes.unclaimed.push(attached);
        }
        let owner =
            parent.as_ref().map(|parent| Arc::clone(&parent.tab)).or_else(|| routes.owner(info));
        let is_document = matches!(kind, "page" | "iframe");
        let Some(owner) = owner.filter(|_| is_document || kind.ends_with("worker")) else {
            drop(routes);
            return self.release(id);
        };
        let role = match (parent.map(|parent| parent.role), kind) {
            (None, "page") => Role::Tab,
            (Some(Role::Tab | Role::Frame), "iframe") => Role::Frame,
            (Some(Role::Tab | Role::Frame | Role::Worker), "worker") => Role::Worker,
            _ => Role::Hidden,
        };
        let popup = (role == Role::Tab).then(|| owner.add_popup(&target, id));
        if let Some(popup) = &popup {
            routes.tabs.push(Arc::clone(popup));
        }
        let tab = Arc::clone(popup.as_ref().unwrap_or(&owner));
        routes.sessions.insert(id.into(), Session { tab, target, role });
        drop(routes);

        if let Some(rules) = owner.rules.get() {
            let kind = match role {
                Role::Tab => TargetKind::Page,
                _ if is_document => TargetKind::Frame,
                _ => TargetKind::Worker,
            };
            let init_script = rules.init_script.iter().filter(|_| is_document);
            rules.commands(kind).iter().chain(init_script).for_each(|it| self.send(id, it));
        }
        self.tell(id, RESUME, &json!({}));
        // Only now may a script have it, so that its commands come after those.
        if let Some(popup) = popup {
            let is_late = owner.change(|state| {
                state.popups.push(Arc::clone(&popup));
                state.is_closed
            });
            if is_late {
                self.close(&popup);
            }
        }
    }

    fn release(&self, session: &str) {
        self.tell(session, RESUME, &json!({}));
        self.tell(BROWSER, "Target.detachFromTarget", &json!({"sessionId": session}));
    }

    fn detach(&self, id: &str) {
        let mut routes = lock(&self.routes);
        let Some(Session { tab, role, .. }) = routes.sessions.remove(id) else { return };
        if role == Role::Tab {
            tab.state().has_closed_itself = true;
            tab.fail("the page was closed");
        }
        let unanswered = routes.pending.extract_if(|_, pending| pending.session == id);
        tab.change(|state| {
            state.forget_worlds(id);
            state.replies.extend(unanswered.map(|(id, _)| (id, Err(Refusal::SessionEnded))));
        });
    }

    /// Tells the page that began a download, or the nearest of its openers that waits for one.
    fn begin_download(&self, download: &DownloadBegan) {
        let has_frame = |tab: &&Arc<WatchedState>| tab.state().frame(&download.frame_id).is_some();
        let Some(tab) = lock(&self.routes).tabs.iter().find(has_frame).cloned() else { return };
        if let Some(waiting) = tab.lineage().find(|tab| tab.state().listeners.wants(DOWNLOAD)) {
            let notice = || Notice::DownloadBegan(download.clone());
            return waiting.change(|state| state.listeners.publish(DOWNLOAD, notice));
        }
        // The context allows it if another `keepCookies` page is waiting for one.
        let context = tab.state().context.clone();
        self.send(BROWSER, &download_folders::cancel(&context, &download.guid));
        let name = &download.suggested_filename;
        tab.deny(&format!(
            r#"the download {name} was refused: no WAITFOR EVENT "download" is waiting"#
        ));
    }

    pub fn close_all(&self) {
        let tabs = lock(&self.routes).tabs.clone();
        tabs.iter().for_each(|tab| self.close(tab));
    }

    /// Closes a tab, with its context and its popups, without waiting for the browser.
    pub fn close(&self, tab: &Arc<WatchedState>) {
        let (sharing, context, target, popups) = tab.change(|state| {
            state.is_closed = true;
            state.failure.get_or_insert_with(|| "the page is closed".into());
            (state.sharing, state.context.clone(), state.target.clone(), state.popups.clone())
        });
        popups.iter().for_each(|popup| self.close(popup));
        let mut routes = lock(&self.routes);
        let is_other = |other: &Arc<WatchedState>| !Arc::ptr_eq(other, tab);
        routes.tabs.retain(is_other);
        routes.sessions.retain(|_, session| is_other(&session.tab));
        routes.pending.retain(|_, pending| is_other(&pending.tab) || pending.session == BROWSER);
        drop(routes);
        match sharing {
            Sharing::Own if !context.is_empty() => self.dispose_context(&context),
            Sharing::Own => {}
            _ if target.is_empty() => {}
            _ => self.tell(BROWSER, "Target.closeTarget", &json!({"targetId": target})),
        }
    }
}

/// The result of a command that makes a context or a target, or why there is none.
fn created<T: serde::de::DeserializeOwned>(reply: Reply) -> Result<T> {
    let result = reply.map_err(Error::runtime)?;
    serde_json::from_value(result).map_err(Error::runtime)
}

impl Routes {
    /// Whether a new page may be a tab that we have asked for.
    fn expects(&self, info: &TargetInfo) -> bool {
        let is_for_it = |pending: &Pending| {
            pending.method == CREATE_TARGET
                && info.browser_context_id.as_ref() == Some(&pending.tab.state().context)
        };
        info.opener_id.is_none() && self.pending.values().any(is_for_it)
    }

    /// The tab that opened a target, or in whose own context it lives.
    fn owner(&self, info: &TargetInfo) -> Option<Arc<WatchedState>> {
        let context = info.browser_context_id.as_ref();
        let opener =
            self.sessions.values().find(|session| info.opener_id.as_ref() == Some(&session.target));
        let shares_context = |tab: &&Arc<WatchedState>| {
            let state = tab.state();
            state.sharing == Sharing::Own
                && !state.target.is_empty()
                && context == Some(&state.context)
        };
        // Shared and service workers have no opener, and all `keepCookies` pages share them.
        let shares_worker = |tab: &&Arc<WatchedState>| {
            let state = tab.state();
            info.kind.ends_with("worker")
                && context == Some(&state.context)
                && state.sharing == Sharing::KeptCookies
                && tab.rules.get().is_some()
        };
        let sharer = || self.tabs.iter().find(|tab| shares_context(tab) || shares_worker(tab));
        opener.map(|session| &session.tab).or_else(sharer).cloned()
    }
}
