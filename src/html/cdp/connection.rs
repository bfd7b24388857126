//! A connection to a browser: its socket and router, the thread that joins them, and the spare tab.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{panic, thread};

use serde_json::json;

use super::lock::lock;
use super::protocol::{self, BROWSER};
use super::routing::{Outlet, Router, TabContext};
use super::socket::{self, Receiver, Sender};
use super::state::Watch;
use crate::net::{self, Url};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Connection {
    pub router: Arc<Router>,
    spare: Mutex<Spare>,
}

/// Starting a tab's process takes half the time of a short test, so the next one starts meanwhile.
pub enum Spare {
    /// The browser is somebody else's.
    Never,
    /// A run with one page would only lose by it.
    FromSecondPage,
    Wanted,
    Ready(Arc<Watch>),
}

impl Outlet for Sender {
    fn send(&self, text: String) -> Result<(), String> {
        Sender::send(self, text).map_err(|error| error.to_string())
    }

    fn close(&self) {
        Sender::close(self);
    }
}

impl Connection {
    pub fn open(address: &Url, spare: Spare) -> Result<Arc<Self>, net::Error> {
        let (sender, receiver) = socket::open(address)?;
        let router = Arc::new(Router::new(Box::new(sender)));
        let shared = Arc::clone(&router);
        thread::Builder::new().spawn(move || {
            let cause = panic::catch_unwind(panic::AssertUnwindSafe(|| read(receiver, &shared)));
            shared.fail(cause.unwrap_or_else(|_| "internal error in the browser driver".into()));
        })?;
        router.tell(BROWSER, "Target.setAutoAttach", &protocol::auto_attach());
        Ok(Arc::new(Self { router, spare: Mutex::new(spare) }))
    }

    /// A tab in a context of its own, which nothing has used. It may still be on its way.
    pub fn fresh_tab(&self) -> Arc<Watch> {
        let mut spare = lock(&self.spare);
        let tab = match &*spare {
            Spare::Ready(tab) if tab.state().failure.is_none() => Arc::clone(tab),
            Spare::Ready(crashed) => {
                self.router.close(crashed);
                self.router.open(TabContext::Own)
            }
            _ => self.router.open(TabContext::Own),
        };
        *spare = match *spare {
            Spare::Never => Spare::Never,
            Spare::FromSecondPage => Spare::Wanted,
            Spare::Wanted | Spare::Ready(_) => Spare::Ready(self.router.open(TabContext::Own)),
        };
        tab
    }

    pub fn is_alive(&self) -> bool {
        self.router.is_alive()
    }

    /// Closes our tabs in a browser that goes on running, and waits until it has heard that.
    pub fn leave(&self) {
        self.router.close_all();
        let (start, watch) = (Instant::now(), Arc::<Watch>::default());
        let id = self.router.ask(&watch, BROWSER, "Browser.getVersion", &json!({}));
        // Not `Watch::wait`, which gives up once the run is interrupted.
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
fn read(mut receiver: Receiver, router: &Router) -> String {
    loop {
        let text = match receiver.receive() {
            Ok(text) => text,
            Err(error) => return format!("the browser crashed or was closed ({error})"),
        };
        if let Err(error) = router.route(&text) {
            return format!("the browser sent an unreadable message: {error}");
        }
    }
}
