//! One tab as a test's thread sees it: opening it, commands and their replies, cookies and pictures.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::connection::Connection;
use super::protocol::{self, Refusal, Reply, replies};
use super::routing::Router;
use super::rules::{Rules, TargetKind};
use super::state::WatchedState;
use super::websocket_policy;
use crate::data::Data;
use crate::fql::{Error, Result, Text};
use crate::html::browser::Pace;
use crate::html::cookie::Cookie;
use crate::html::settings::Settings;
use crate::limits;
use crate::net::{Client, Url};
use crate::recording::Tape;

/// Dropping it closes it.
pub struct Tab {
    pub router: Arc<Router>,
    pub watch: Arc<WatchedState>,
    pub rules: Arc<Rules>,
    /// The popups that the script has been given.
    pub popups: RefCell<Vec<Rc<Self>>>,
    pub client: Arc<Client>,
    pub session: String,
    /// The init script that runs after each load that the script asks for.
    pub after_navigation: OnceCell<Text>,
    /// Whether the blank page that every tab starts with is the script's own first page.
    pub starts_blank: bool,
    pub pace: Pace,
    pub pointer: Cell<(f64, f64)>,
    /// The mouse buttons and the modifier keys that are down, as the protocol's bits.
    pub buttons: Cell<u8>,
    pub modifiers: Cell<u8>,
    /// Where [`Tab::prepare_spare`] starts the next tab. Empty before the first page has loaded, and
    /// once that tab is started.
    pub connection_for_spare: Cell<Option<Arc<Connection>>>,
}

impl Tab {
    /// Takes over a tab that the router is opening. It shows a blank page, and has no
    /// `beforeDocument` script yet. `url` is where cookies without a domain belong.
    pub fn open(
        router: &Arc<Router>,
        watch: Arc<WatchedState>,
        client: &Arc<Client>,
        tape: Option<Arc<Tape>>,
        mut settings: Settings,
        url: Option<&str>,
    ) -> Result<Self> {
        let rules = Arc::new(Rules::new(client, tape, &mut settings));
        watch.rules.get_or_init(|| Arc::clone(&rules));
        let mut tab = Self::new(router, watch, &rules, settings.pace);
        tab.starts_blank = url.is_none();

        let broken = |error: Error| match error.is_catchable() {
            true => Error::runtime(format_args!("cannot open a tab: {error}")),
            false => error,
        };
        tab.session = tab.watch.wait_for_session()?;

        tab.impose_rules().map_err(broken)?;
        tab.set_cookies(&settings.cookies, url.unwrap_or_default())?;
        Ok(tab)
    }

    /// Sends the commands that the blank tab has not had yet, and waits until it has obeyed them all.
    fn impose_rules(&self) -> Result<()> {
        let sent = std::mem::take(&mut self.watch.state().first_commands);
        let mut commands = self.rules.commands(TargetKind::Page);
        commands.retain(|command| sent.iter().all(|(earlier, _)| earlier != command));
        let mut asked: Vec<_> = sent.into_iter().map(|((method, _), id)| (method, id)).collect();
        for (method, params) in commands {
            match method {
                // An older browser lacks that command, and is of use all the same.
                websocket_policy::COMMAND => self.router.tell(&self.session, method, &params),
                _ => asked.push((method, self.ask(&self.session, method, &params))),
            }
        }
        self.last_result(asked, |_| false).map(drop)
    }

    pub fn popup(&self, watch: Arc<WatchedState>) -> Rc<Self> {
        let mut popups = self.popups.borrow_mut();
        if let Some(known) = popups.iter().find(|known| Arc::ptr_eq(&known.watch, &watch)) {
            return Rc::clone(known);
        }
        let mut popup = Self::new(&self.router, watch, &self.rules, self.pace);
        popup.after_navigation.clone_from(&self.after_navigation);
        let popup = Rc::new(popup);
        popups.push(Rc::clone(&popup));
        popup
    }

    fn new(router: &Arc<Router>, watch: Arc<WatchedState>, rules: &Arc<Rules>, pace: Pace) -> Self {
        let session = watch.state().session.clone();
        Self {
            router: Arc::clone(router),
            watch,
            rules: Arc::clone(rules),
            popups: RefCell::default(),
            client: Arc::clone(&rules.client),
            session,
            after_navigation: OnceCell::new(),
            starts_blank: false,
            pace,
            pointer: Cell::default(),
            buttons: Cell::default(),
            modifiers: Cell::default(),
            connection_for_spare: Cell::default(),
        }
    }

    /// The id of the browser context that it lives in.
    pub fn context(&self) -> String {
        self.watch.state().context.clone()
    }

    /// Waits for the news of all that the page has done so far.
    pub fn catch_up(&self) -> Result<()> {
        let (method, params) = protocol::ping();
        let id = self.ask(&self.session, method, &params);
        self.reply(id, None).map(drop)
    }

    pub fn ask(&self, session: &str, method: &'static str, params: &Data) -> u64 {
        self.router.ask(&self.watch, session, method, params)
    }

    /// The browser's result or complaint; nothing if `end` comes first.
    pub fn reply(&self, id: u64, end: Option<Instant>) -> Result<Option<Reply>> {
        let reply = self.watch.wait(end, |state| state.replies.remove(&id));
        if !matches!(reply, Ok(Some(_))) {
            self.router.forget(id);
        }
        reply
    }

    /// Sends them all, then waits for them all, and gives the last result.
    pub fn commands(
        &self,
        session: &str,
        commands: impl IntoIterator<Item = (&'static str, Data)>,
    ) -> Result<Data> {
        self.commands_excusing(session, commands, |_| false)
    }

    /// As [`Tab::commands`], but a refusal that `is_excused` accepts is no error.
    pub fn commands_excusing(
        &self,
        session: &str,
        commands: impl IntoIterator<Item = (&'static str, Data)>,
        is_excused: fn(&Refusal) -> bool,
    ) -> Result<Data> {
        let ask = |(method, params)| (method, self.ask(session, method, &params));
        self.last_result(commands.into_iter().map(ask).collect(), is_excused)
    }

    /// Waits for the replies to commands that were sent, given by method and id.
    fn last_result(
        &self,
        asked: Vec<(&'static str, u64)>,
        is_excused: fn(&Refusal) -> bool,
    ) -> Result<Data> {
        let mut last = Data::Null;
        for (method, id) in asked {
            last = match self.reply(id, None)?.unwrap_or(Ok(Data::Null)) {
                Ok(result) => result,
                Err(refusal) if is_excused(&refusal) => break,
                Err(refusal) => {
                    return Err(Error::script(format_args!(
                        "the browser refused {method}: {refusal}"
                    )));
                }
            };
        }
        Ok(last)
    }

    /// Sends one command, and reads its result.
    pub fn get<T: DeserializeOwned>(
        &self,
        session: &str,
        method: &'static str,
        params: Data,
    ) -> Result<T> {
        protocol::read(method, self.commands(session, [(method, params)])?)
    }

    /// What a navigation wait takes from now on is the doing of the action that follows, and reads
    /// wait for it.
    pub fn begin_action(&self) {
        let mut state = self.watch.state();
        state.age_navigations(|_| false);
        state.is_after_action = true;
    }

    /// The same for a load that Lab starts and waits for itself.
    pub fn begin_load(&self) {
        let mut state = self.watch.state();
        state.age_navigations(|_| false);
        state.is_after_action = false;
    }

    pub fn cookies(&self) -> Result<Vec<Cookie>> {
        self.get(&self.session, "Network.getCookies", json!({})).map(cookies)
    }

    pub fn set_cookies(&self, cookies: &[Cookie], url: &str) -> Result<()> {
        for cookie in cookies {
            let mut params = json!({
                "name": cookie.name, "value": cookie.value,
                "path": if cookie.path.is_empty() { "/" } else { &cookie.path },
                "secure": cookie.secure, "httpOnly": cookie.http_only,
            });
            if !cookie.domain.is_empty() {
                params["domain"] = json!(cookie.domain);
            } else if Url::parse(url).is_ok_and(|url| url.is_http()) {
                params["url"] = url.into();
            } else {
                let reason = format!("cookie `{}` needs a `domain` on a blank page", cookie.name);
                return Err(Error::invalid_argument(reason));
            }
            let by_age =
                (cookie.max_age != 0).then(|| jiff::Timestamp::now().as_second() + cookie.max_age);
            if let Some(expires) = by_age.or(cookie.expires) {
                params["expires"] = expires.max(1).into();
            }
            if !cookie.same_site.is_empty() {
                params["sameSite"] = cookie.same_site.into();
            }
            if !self.get::<replies::CookieSet>(&self.session, "Network.setCookie", params)?.success
            {
                let reason = format!("the browser refused the cookie `{}`", cookie.name);
                return Err(Error::invalid_argument(reason));
            }
        }
        Ok(())
    }

    /// For a command whose result is a file.
    pub fn capture(&self, method: &'static str, params: Data) -> Result<Vec<u8>> {
        decode_base64(&self.get::<replies::Capture>(&self.session, method, params)?.data)
    }

    /// Starts the tab for the next page, once. That takes processor time from this page, so it is done
    /// when the test first waits for the page, or else when this tab closes.
    pub fn prepare_spare(&self) {
        if let Some(connection) = self.connection_for_spare.take() {
            connection.prepare_spare(&self.watch);
        }
    }

    pub fn close(&self) {
        self.prepare_spare();
        if !self.watch.state().is_closed {
            self.router.close(&self.watch);
        }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.close();
    }
}

pub fn cookies(reply: replies::Cookies) -> Vec<Cookie> {
    for cookie in &reply.cookies {
        crate::secrets::observe_cookie(&cookie.name, &cookie.value);
    }
    let cookie = |cookie: replies::Cookie| Cookie {
        name: cookie.name.into(),
        value: cookie.value.into(),
        path: cookie.path.into(),
        domain: cookie.domain.into(),
        expires: cookie.expires.filter(|&time| time > 0.0).map(|time| time as i64),
        max_age: 0,
        secure: cookie.secure,
        http_only: cookie.http_only,
        same_site: Cookie::same_site(&cookie.same_site),
    };
    reply.cookies.into_iter().map(cookie).collect()
}

pub fn decode_base64(text: &str) -> Result<Vec<u8>> {
    limits::reserve(text.len())?;
    let invalid = |error| Error::runtime(format_args!("the browser sent invalid base64: {error}"));
    BASE64_STANDARD.decode(text).map_err(invalid)
}
