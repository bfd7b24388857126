//! Which tab a message from the browser belongs to, and the answers that cannot wait for a script.
//!
//! Every new target (a tab, a popup, a frame of another site, a worker) starts paused and attached to
//! us. One of ours is put under the policy before it runs; any other is let go.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::json;

use super::connection::{BROWSER, Connection};
use super::reply::{Refusal, Reply};
use super::state::Watch;
use super::{lock, string};
use crate::data::Data;
use crate::html::address;
use crate::html::load::BlockedResource;
use crate::net::{self, Client, Url};

const CREATE_CONTEXT: &str = "Target.createBrowserContext";
const CREATE_TARGET: &str = "Target.createTarget";
pub const RESUME: &str = "Runtime.runIfWaitingForDebugger";

#[derive(Default)]
pub struct Routes {
    pub failure: Option<String>,
    pub tabs: Vec<Arc<Watch>>,
    pub pending: HashMap<u64, Pending>,
    sessions: HashMap<String, Session>,
    /// Targets' details and their sessions that may be a tab we asked for: its id comes in a later reply.
    unclaimed: Vec<(Data, String)>,
    /// The id of the context that `keepCookies` pages share, once there has been one.
    shared_context: String,
}

pub struct Pending {
    pub tab: Arc<Watch>,
    pub session: String,
    pub method: &'static str,
}

#[derive(Clone)]
struct Session {
    tab: Arc<Watch>,
    target: String,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tab,
    Frame,
    Worker,
    /// A popup or a part of one. Scripts do not see it.
    Popup,
}

/// What each target of a tab is told before it runs, and how its requests are judged.
pub struct Rules {
    pub client: Arc<Client>,
    pub blocked: Vec<BlockedResource>,
    pub for_requests: Vec<(&'static str, Data)>,
    pub for_documents: Vec<(&'static str, Data)>,
}

pub fn auto_attach() -> Data {
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
}

/// Where a tab keeps cookies and storage. Lab makes both kinds, and the browser drops them when Lab
/// leaves. The browser's default context is never used: it may be somebody's real profile.
#[derive(Clone, Copy, PartialEq)]
pub enum TabContext {
    Own,
    /// One for all `keepCookies` pages of the run.
    Shared,
}

/// Asks for a blank tab, without waiting. Once it is there, its state has a session or a failure.
pub fn open(connection: &Connection, context: TabContext) -> Arc<Watch> {
    let tab = Arc::<Watch>::default();
    tab.state().shares_context = context == TabContext::Shared;
    let mut routes = lock(&connection.routes);
    if let Some(cause) = &routes.failure {
        tab.fail(cause);
    }
    routes.tabs.push(Arc::clone(&tab));
    let shared = routes.shared_context.clone();
    drop(routes);
    if context == TabContext::Shared && !shared.is_empty() {
        create_target(connection, &tab, &shared);
    } else {
        connection.ask(&tab, BROWSER, CREATE_CONTEXT, &json!({"disposeOnDetach": true}));
    }
    tab
}

/// Goes on with a tab for which the browser has made a context.
fn use_new_context(connection: &Connection, tab: &Arc<Watch>, made: &str) {
    if made.is_empty() {
        return tab.fail("cannot open a tab: the browser made no context for it");
    }
    if !tab.state().shares_context {
        return create_target(connection, tab, made);
    }
    let mut routes = lock(&connection.routes);
    if routes.shared_context.is_empty() {
        routes.shared_context = made.into();
    }
    let shared = routes.shared_context.clone();
    drop(routes);
    // Another test asked for the shared context at the same time, and was answered first.
    if shared != made {
        dispose_context(connection, made);
    }
    create_target(connection, tab, &shared);
}

fn dispose_context(connection: &Connection, context: &str) {
    connection.tell(BROWSER, "Target.disposeBrowserContext", &json!({"browserContextId": context}));
}

fn create_target(connection: &Connection, tab: &Arc<Watch>, context: &str) {
    // A page must not write files, whatever the script clicks.
    let downloads = json!({"browserContextId": context, "behavior": "deny"});
    connection.tell(BROWSER, "Browser.setDownloadBehavior", &downloads);
    let target = json!({"browserContextId": context, "url": "about:blank"});
    connection.ask(tab, BROWSER, CREATE_TARGET, &target);
}

pub fn route(connection: &Connection, mut message: Data) {
    if let Some(id) = message["id"].as_u64() {
        let reply = match message.get("error") {
            Some(error) => {
                let reason = [&error["message"], &error["data"]].map(string).join(" ");
                Err(Refusal::Stated(reason.trim().into()))
            }
            None => Ok(message["result"].take()),
        };
        return deliver(connection, id, reply);
    }
    let (method, params) = (string(&message["method"]), &message["params"]);
    let id = string(&message["sessionId"]);
    let session = lock(&connection.routes).sessions.get(id).cloned();
    match (method, session) {
        ("Target.attachedToTarget", parent) => attach(connection, parent, params),
        ("Target.detachedFromTarget", _) => detach(connection, string(&params["sessionId"])),
        ("Page.javascriptDialogOpening", session) => {
            let answer = json!({"accept": true, "promptText": string(&params["defaultPrompt"])});
            connection.tell(id, "Page.handleJavaScriptDialog", &answer);
            let line = format!("{}: {}", string(&params["type"]), string(&params["message"]));
            session.inspect(|session| session.tab.state().log(&line));
        }
        (_, None) => {}
        ("Fetch.requestPaused", Some(session)) => judge(connection, id, &session.tab, params),
        (_, Some(Session { role: Role::Popup, .. })) => {}
        ("Inspector.targetCrashed", Some(Session { tab, role: Role::Tab | Role::Frame, .. })) => {
            tab.fail("the browser's tab crashed");
        }
        (_, Some(session)) => session.tab.change(|state| state.apply(id, method, params)),
    }
}

fn deliver(connection: &Connection, id: u64, reply: Reply) {
    let mut routes = lock(&connection.routes);
    let Some(Pending { tab, method, .. }) = routes.pending.remove(&id) else { return };
    let mut foreign = Vec::new();
    if let (CREATE_CONTEXT, Ok(reply)) = (method, &reply)
        && !tab.state().shares_context
    {
        tab.state().context = string(&reply["browserContextId"]).into();
    } else if method == CREATE_TARGET {
        let created = reply.as_ref().map_or("", |reply| string(&reply["targetId"]));
        let claimed =
            routes.unclaimed.extract_if(.., |(info, _)| info["targetId"] == created).next();
        if let Some((_, session)) = claimed {
            let target = created.to_owned();
            tab.state().begin(&target, &session);
            routes
                .sessions
                .insert(session, Session { tab: Arc::clone(&tab), target, role: Role::Tab });
        }
        if !routes.is_creating() {
            foreign = std::mem::take(&mut routes.unclaimed);
        }
    }
    drop(routes);
    foreign.iter().for_each(|(_, session)| release(connection, session));
    // A test that ran out of time while its tab was being made has left it to us.
    if tab.state().is_closed {
        close(connection, &tab);
    }
    match (method, reply) {
        (CREATE_CONTEXT | CREATE_TARGET, Err(reason)) => {
            tab.fail(&format!("cannot open a tab: {reason}"))
        }
        (CREATE_CONTEXT, Ok(reply)) => {
            use_new_context(connection, &tab, string(&reply["browserContextId"]))
        }
        (CREATE_TARGET, _) if tab.state().session == BROWSER => {
            tab.fail("cannot open a tab: the browser did not attach to it");
        }
        (_, reply) => drop(tab.change(|state| state.replies.insert(id, reply))),
    }
}

impl Routes {
    fn is_creating(&self) -> bool {
        self.pending.values().any(|pending| pending.method == CREATE_TARGET)
    }

    /// The tab that opened a target, or in whose own context it lives.
    fn owner(&self, info: &Data) -> Option<Arc<Watch>> {
        let opener = self.sessions.values().find(|session| info["openerId"] == session.target);
        let shares_context = |tab: &&Arc<Watch>| {
            let state = tab.state();
            !state.target.is_empty() && info["browserContextId"] == state.context
        };
        // Shared and service workers have no opener, and all `keepCookies` pages share them.
        let shares_worker = |tab: &&Arc<Watch>| {
            string(&info["type"]).ends_with("worker")
                && info["browserContextId"] == self.shared_context
                && tab.state().shares_context
                && tab.rules.get().is_some()
        };
        let sharer = || self.tabs.iter().find(|tab| shares_context(tab) || shares_worker(tab));
        opener.map(|session| &session.tab).or_else(sharer).cloned()
    }
}

fn attach(connection: &Connection, parent: Option<Session>, params: &Data) {
    let (id, info) = (string(&params["sessionId"]), &params["targetInfo"]);
    let (target, kind) = (string(&info["targetId"]).to_owned(), string(&info["type"]));
    let mut routes = lock(&connection.routes);
    let owner =
        parent.as_ref().map(|parent| Arc::clone(&parent.tab)).or_else(|| routes.owner(info));
    let is_document = matches!(kind, "page" | "iframe");
    let Some(tab) = owner.filter(|_| is_document || kind.ends_with("worker")) else {
        if kind == "page" && routes.is_creating() {
            return routes.unclaimed.push((info.clone(), id.into()));
        }
        drop(routes);
        return release(connection, id);
    };
    let role = match (parent.map(|parent| parent.role), kind) {
        (Some(Role::Tab | Role::Frame), "iframe") => Role::Frame,
        (Some(Role::Tab | Role::Frame | Role::Worker), "worker") => Role::Worker,
        _ => Role::Popup,
    };
    if kind == "page" {
        tab.state().popups.push(target.clone());
    }
    routes.sessions.insert(id.into(), Session { tab: Arc::clone(&tab), target, role });
    drop(routes);

    let tell = |(method, params): &(&str, Data)| connection.tell(id, method, params);
    if let Some(rules) = tab.rules.get() {
        let for_documents = rules.for_documents.iter().filter(|_| is_document);
        rules.for_requests.iter().chain(for_documents).for_each(tell);
    }
    tell(&(RESUME, json!({})));
}

fn release(connection: &Connection, session: &str) {
    connection.tell(session, RESUME, &json!({}));
    connection.tell(BROWSER, "Target.detachFromTarget", &json!({"sessionId": session}));
}

fn detach(connection: &Connection, id: &str) {
    let mut routes = lock(&connection.routes);
    let Some(Session { tab, role, .. }) = routes.sessions.remove(id) else { return };
    if role == Role::Tab {
        tab.fail("the page was closed");
    }
    let unanswered = routes.pending.extract_if(|_, pending| pending.session == id);
    tab.change(|state| {
        state.forget_worlds(id);
        state.replies.extend(unanswered.map(|(id, _)| (id, Err(Refusal::SessionEnded))));
    });
}

/// Lets a paused request go on, unless the policy or the script's `ignore` is against it.
fn judge(connection: &Connection, session: &str, tab: &Watch, params: &Data) {
    let (url, kind) = (string(&params["request"]["url"]), string(&params["resourceType"]));
    let Some(rules) = tab.rules.get() else { return };
    let parsed = Url::parse(url).map_err(net::Error::from);
    let denial = parsed.and_then(|url| rules.client.policy().check_page_request(&url)).err();
    let is_ignored = rules.blocked.iter().any(|rule| {
        // Chrome reports a paused `fetch` as XHR.
        let fits = |name: &str| {
            name.eq_ignore_ascii_case(kind) || (kind == "XHR" && name.eq_ignore_ascii_case("fetch"))
        };
        rule.url.as_ref().is_none_or(|glob| glob.matches(url))
            && rule.kind.as_deref().is_none_or(fits)
    });
    let id = &params["requestId"];
    if denial.is_none() && !is_ignored {
        return connection.tell(session, "Fetch.continueRequest", &json!({"requestId": id}));
    }
    if let Some(denial) = denial {
        tab.state().deny(format!("{}: {denial}", address::display(url)));
    }
    let refusal = json!({"requestId": id, "errorReason": "BlockedByClient"});
    connection.tell(session, "Fetch.failRequest", &refusal);
}

/// Closes a tab, with its context and its popups, without waiting for the browser.
pub fn close(connection: &Connection, tab: &Arc<Watch>) {
    let (context, targets) = tab.change(|state| {
        state.is_closed = true;
        state.failure.get_or_insert_with(|| "the page is closed".into());
        let own = Some(state.target.clone()).filter(|target| !target.is_empty());
        (state.context.clone(), state.popups.drain(..).chain(own).collect::<Vec<_>>())
    });
    let mut routes = lock(&connection.routes);
    let is_other = |other: &Arc<Watch>| !Arc::ptr_eq(other, tab);
    routes.tabs.retain(is_other);
    routes.sessions.retain(|_, session| is_other(&session.tab));
    routes.pending.retain(|_, pending| is_other(&pending.tab) || pending.session == BROWSER);
    drop(routes);
    if context.is_empty() {
        for target in targets {
            connection.tell(BROWSER, "Target.closeTarget", &json!({"targetId": target}));
        }
    } else {
        dispose_context(connection, &context);
    }
}
