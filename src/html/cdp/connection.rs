//! A connection to a browser: its socket and router, the thread that joins them, and the spare tab.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{panic, thread};

use serde_json::json;

use super::protocol::{self, BROWSER};
use super::proxy;
use super::routing::{Outlet, Router, TabContext};
use super::socket::{self, READ_TIMEOUT, Receiver, Sender};
use super::state::{Sharing, WatchedState};
use crate::error::{Error, Result};
use crate::limits;
use crate::lock::lock;
use crate::net::{self, ConnectionSettings, Url};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
/// A browser that says nothing for this long, even when asked, is frozen.
const LONGEST_SILENCE: Duration = Duration::from_secs(12);

pub struct Connection {
    pub router: Arc<Router>,
    /// Starting a tab's process takes half the time of a short test, so the next one starts early.
    spare: Mutex<Option<Arc<WatchedState>>>,
    /// False if the browser is somebody else's, or has windows that a person watches.
    keeps_spare: bool,
    /// Whether the browser has said nothing for a while.
    is_silent: Arc<AtomicBool>,
    /// Lab's end of the socket.
    own_address: SocketAddr,
}

impl Outlet for Sender {
    fn send(&self, text: String) -> Result<()> {
        Sender::send(self, text).map_err(Error::runtime)
    }

    fn close(&self) {
        Sender::close(self);
    }
}

impl Connection {
    pub fn open(
        address: &Url,
        settings: &ConnectionSettings,
        keeps_spare: bool,
    ) -> Result<Arc<Self>, net::Error> {
        let (sender, receiver) = socket::open(address, &settings.tls)?;
        let (is_elsewhere, own_address) = (!sender.is_to_this_machine(), sender.own_address()?);
        let mut router = Router::new(Arc::new(sender), proxy::context(settings.proxy.as_ref()));
        router.is_elsewhere = is_elsewhere;
        let router = Arc::new(router);
        let is_silent = Arc::<AtomicBool>::default();
        let (shared, silent) = (Arc::clone(&router), Arc::clone(&is_silent));
        thread::Builder::new().spawn(move || {
            let cause =
                panic::catch_unwind(panic::AssertUnwindSafe(|| read(receiver, &shared, &silent)));
            shared.fail(cause.unwrap_or_else(|_| "internal error in the browser driver".into()));
        })?;
        router.tell(BROWSER, "Target.setAutoAttach", &protocol::auto_attach());
        Ok(Arc::new(Self { router, spare: Mutex::default(), keeps_spare, is_silent, own_address }))
    }

    /// Must come before the first sealed tab, which then reaches `servers` alone.
    pub fn prepare_seal(&self, servers: &[Url]) {
        self.router.sealed_settings.get_or_init(|| proxy::sealed(self.own_address, servers));
    }

    /// A tab in a context of its own, which nothing has used. It may still be on its way.
    pub fn fresh_tab(&self, is_sealed: bool) -> Arc<WatchedState> {
        let spare = lock(&self.spare).take();
        match spare {
            Some(tab) if tab.state().is_sealed == is_sealed && self.is_tab_alive(&tab) => {
                return tab;
            }
            Some(useless) => self.router.close(&useless),
            None => {}
        }
        self.router.open(TabContext::Own, is_sealed)
    }

    /// It asks the tab's process, since the news of a crash takes a moment to come.
    fn is_tab_alive(&self, tab: &Arc<WatchedState>) -> bool {
        let Ok(session) = tab.wait_for_session() else { return false };
        let (method, params) = protocol::ping();
        let id = self.router.ask(tab, &session, method, &params);
        matches!(tab.wait(None, |state| state.replies.remove(&id)), Ok(Some(Ok(_))))
    }

    /// Starts a tab for the next page, if `used` came from [`Self::fresh_tab`].
    pub fn prepare_spare(&self, used: &WatchedState) {
        let is_sealed = used.state().is_sealed;
        if self.keeps_spare && used.state().sharing == Sharing::Own {
            lock(&self.spare).get_or_insert_with(|| self.router.open(TabContext::Own, is_sealed));
        }
    }

    pub fn is_alive(&self) -> bool {
        self.router.is_alive()
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent.load(Relaxed)
    }

    /// False if the browser has died, or is frozen. It takes one round trip if it is not.
    pub fn is_answering(&self) -> Result<bool> {
        let watch = Arc::<WatchedState>::default();
        let id = self.router.ask(&watch, BROWSER, "Browser.getVersion", &json!({}));
        while self.is_alive() {
            let end = Instant::now() + limits::POLL_INTERVAL;
            if watch.wait(Some(end), |state| state.replies.remove(&id))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Closes our tabs in a browser that goes on running, and waits until it has heard that.
    pub fn leave(&self) {
        self.router.close_all();
        let (start, watch) = (Instant::now(), Arc::<WatchedState>::default());
        let id = self.router.ask(&watch, BROWSER, "Browser.getVersion", &json!({}));
        // Not `WatchedState::wait`, which gives up once the run is interrupted.
        while self.is_alive()
            && !watch.state().replies.contains_key(&id)
            && start.elapsed() < LEAVE_TIMEOUT
        {
            thread::sleep(Duration::from_millis(1));
        }
        self.router.fail("the run has ended".into());
    }
}

/// Returns why it ended.
fn read(mut receiver: Receiver, router: &Router, is_silent: &AtomicBool) -> String {
    let mut silence = Duration::ZERO;
    loop {
        let text = match receiver.receive() {
            Ok(Some(text)) => text,
            Ok(None) if silence + READ_TIMEOUT >= LONGEST_SILENCE => {
                return "the browser stopped answering".into();
            }
            Ok(None) => {
                silence += READ_TIMEOUT;
                is_silent.store(true, Relaxed);
                // It answers this however busy its pages are.
                router.tell(BROWSER, "Browser.getVersion", &json!({}));
                continue;
            }
            Err(error) => return format!("the browser crashed or was closed ({error})"),
        };
        silence = Duration::ZERO;
        is_silent.store(false, Relaxed);
        if let Err(error) = router.route(&text) {
            return format!("the browser sent an unreadable message: {error}");
        }
    }
}
