//! One frame of a tab, and calls of Lab's scripts in its isolated world.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::protocol::replies::{Evaluated, RemoteObject};
use super::protocol::{self, WORLD};
use super::state::{FrameState, Progress, World};
use super::tab::Tab;
use crate::data::Data;
use crate::error::{Error, ErrorKind, Result};
use crate::html::{address, values};
use crate::limits;

/// The first call in a document. The scripts share one scope, and leave `labCall` for later calls.
const FIRST_CALL: &str = concat!(
    "function (name, parameters, nextId) { 'use strict'; const tables = ",
    include_str!("../aria.json"),
    ";\n",
    include_str!("isolated/nodes.js"),
    include_str!("isolated/seen.js"),
    include_str!("isolated/by.js"),
    include_str!("isolated/shadow.js"),
    include_str!("isolated/find.js"),
    include_str!("isolated/content.js"),
    include_str!("isolated/waits.js"),
    include_str!("isolated/scroll.js"),
    include_str!("isolated/pointer.js"),
    include_str!("isolated/fields.js"),
    include_str!("isolated/actions.js"),
    "return labCall(name, parameters); }",
);
const LATER_CALL: &str = "function (name, parameters) { return labCall(name, parameters); }";
pub const CALL_FUNCTION: &str = "Runtime.callFunctionOn";
/// The element ids that each document has to itself.
const IDS_PER_DOCUMENT: u64 = 1 << 24;
/// How long a frame may be between two documents.
pub const DOCUMENT_PATIENCE: Duration = Duration::from_secs(30);

/// A page times its own waits. One that is this late with the answer is busy, and has timed out.
pub const WAIT_GRACE: Duration = Duration::from_secs(2);
/// A navigation that the page has asked for, and that has not started by then, never will.
const START_PATIENCE: Duration = Duration::from_secs(1);

/// Chrome's codes for a failed load that say nothing against the network or the policy: the server
/// answered with a status or a download, or the script wrote a bad URL or blocked it with `ignore`.
const OWN_LOAD_FAILURES: [&str; 5] = [
    "net::ERR_HTTP_RESPONSE_CODE_FAILURE",
    "net::ERR_INVALID_AUTH_CREDENTIALS",
    "net::ERR_ABORTED",
    "net::ERR_INVALID_URL",
    BLOCKED,
];
const BLOCKED: &str = "net::ERR_BLOCKED_BY_CLIENT";

#[derive(Clone)]
pub struct Frame {
    pub tab: Rc<Tab>,
    pub id: String,
}

/// How a call of Lab's scripts spends its time.
#[derive(Clone, Copy, PartialEq)]
pub enum CallKind {
    /// It usually answers at once.
    Prompt,
    /// It waits for the page to change or to draw, which leaves the processor free.
    Waiting,
}

/// What `labCall` gives.
#[derive(Deserialize)]
struct Outcome {
    #[serde(default)]
    value: Data,
    failure: Option<String>,
}

impl Frame {
    pub fn main(tab: &Rc<Tab>) -> Self {
        Self { tab: Rc::clone(tab), id: tab.watch.state().target.clone() }
    }

    pub fn other(&self, id: &str) -> Self {
        Self { tab: Rc::clone(&self.tab), id: id.into() }
    }

    /// Something from its state; the default if the frame is gone.
    pub fn look<T: Default>(&self, read: impl FnOnce(&FrameState) -> T) -> T {
        self.tab.watch.state().frame(&self.id).map(read).unwrap_or_default()
    }

    pub fn world(&self, end: Option<Instant>) -> Result<Option<World>> {
        if self.look(|frame| frame.world.is_none()) {
            self.wake();
        }
        let limit = end.unwrap_or_else(|| Instant::now() + DOCUMENT_PATIENCE);
        let found = self.tab.watch.wait(Some(limit), |state| match state.frame(&self.id) {
            Some(frame) => frame.world.clone().map(Some),
            None => Some(None),
        })?;
        match found {
            Some(None) => {
                Err(Error::script("element detached: its frame is no longer in the page"))
            }
            None if end.is_none() => {
                Err(values::deadline_exceeded(DOCUMENT_PATIENCE, "the frame's document"))
            }
            world => Ok(world.flatten()),
        }
    }

    /// A frame that is blank or loads lazily has no world until one is asked for.
    fn wake(&self) {
        let parent = self.other(&self.look(|frame| frame.parent.clone()));
        let session = parent.look(|frame| Some(frame.world.as_ref()?.session.clone()));
        let session = session.as_ref().unwrap_or(&self.tab.session);
        let params = json!({"frameId": self.id, "worldName": WORLD});
        self.tab.router.tell(session, "Page.createIsolatedWorld", &params);
    }

    /// Calls one of the scripts' `methods`. If the document goes away meanwhile, the next one is
    /// asked. There is no answer if `end` comes first.
    pub fn call_until(
        &self,
        method: &str,
        parameters: impl Fn() -> Data,
        end: Option<Instant>,
        kind: CallKind,
    ) -> Result<Option<Data>> {
        loop {
            let Some(world) = self.world(end)? else { return Ok(None) };
            let id = self.ask(&world, method, parameters());
            if kind == CallKind::Waiting {
                self.tab.prepare_spare();
            }
            match self.tab.reply(id, end)? {
                None => return Ok(None),
                Some(Ok(reply)) => return answer(method, reply).map(Some),
                Some(Err(refusal)) if refusal.is_document_gone() => {
                    self.tab.watch.wait(Some(Instant::now() + limits::POLL_INTERVAL), |state| {
                        let current = state.frame(&self.id).and_then(|frame| frame.world.as_ref());
                        current.is_none_or(|current| current.id != world.id).then_some(())
                    })?;
                }
                Some(Err(reason)) => {
                    return Err(Error::runtime(format_args!(
                        "the browser refused a call: {reason}"
                    )));
                }
            }
        }
    }

    /// Sends a call, and gives the id of its reply.
    pub fn ask(&self, world: &World, method: &str, parameters: Data) -> u64 {
        static DOCUMENTS: AtomicU64 = AtomicU64::new(1);
        let (function, first_id) = match world.has_scripts {
            true => (LATER_CALL, 0),
            false => (FIRST_CALL, DOCUMENTS.fetch_add(1, Relaxed) * IDS_PER_DOCUMENT),
        };
        let request = json!({
            "uniqueContextId": world.id, "functionDeclaration": function,
            "arguments": [{"value": method}, {"value": parameters}, {"value": first_id}],
            "awaitPromise": true, "returnByValue": true,
        });
        let id = self.tab.ask(&world.session, CALL_FUNCTION, &request);
        if !world.has_scripts {
            self.note_scripts(world);
        }
        id
    }

    fn note_scripts(&self, world: &World) {
        let mut state = self.tab.watch.state();
        let current = state.frame_mut(&self.id).and_then(|frame| frame.world.as_mut());
        if let Some(current) = current.filter(|current| current.id == world.id) {
            current.has_scripts = true;
        }
    }

    /// Calls a method in the document that the last action leads to.
    pub fn call<T: DeserializeOwned>(&self, method: &str, parameters: Data) -> Result<T> {
        self.follow_action_patiently()?;
        self.call_now(method, parameters)
    }

    pub fn call_now<T: DeserializeOwned>(&self, method: &str, parameters: Data) -> Result<T> {
        let answer = self.call_until(method, || parameters.clone(), None, CallKind::Prompt)?;
        protocol::read(method, answer.unwrap_or_default())
    }

    pub fn follow_action_patiently(&self) -> Result<()> {
        if self.follow_action(Instant::now() + DOCUMENT_PATIENCE)? {
            return Ok(());
        }
        let awaited = "the page that the last action leads to";
        Err(values::deadline_exceeded(DOCUMENT_PATIENCE, awaited)
            .with_kind(ErrorKind::Surroundings))
    }

    /// Waits for a navigation that the last action began, and raises if that failed. False if `end`
    /// comes first.
    pub fn follow_action(&self, end: Instant) -> Result<bool> {
        loop {
            let stage = self.tab.watch.wait(Some(end), |state| {
                let frame = state.frame(&self.id).filter(|_| state.is_after_action);
                match frame.map_or(Progress::Staying, |frame| frame.progress) {
                    Progress::Requested(since) if since.elapsed() < START_PATIENCE => None,
                    Progress::Started => None,
                    Progress::Committed => {
                        let mut own = state.navigations.iter().filter(|it| it.frame == self.id);
                        Some(own.rfind(|navigation| !navigation.loader.is_empty()).cloned())
                    }
                    _ => Some(None),
                }
            })?;
            let Some(stage) = stage else { return Ok(false) };
            let Some(navigation) = stage else { return Ok(true) };
            self.note_arrival();
            if let Some(reason) = &navigation.error {
                return Err(self.load_failure(&address::display(&navigation.url), reason));
            }
            // The new page may leave again as it loads, so look once more afterwards.
            if !self.until("arrived", || json!([milliseconds_until(end)]), end, Duration::ZERO)? {
                return Ok(false);
            }
        }
    }

    /// Later reads need not wait for the load of the document that the frame shows now.
    pub fn note_arrival(&self) {
        if let Some(frame) = self.tab.watch.state().frame_mut(&self.id)
            && frame.progress == Progress::Committed
        {
            frame.progress = Progress::Staying;
        }
    }

    pub fn load_failure(&self, url: &str, reason: &str) -> Error {
        let miss = self.tab.watch.state().last_miss.take();
        if let (Some(miss), Some(tape)) = (miss, &self.tab.rules.interception.tape)
            && reason.starts_with(BLOCKED)
        {
            return tape.explain_miss(&miss.sent, miss.answer.as_ref());
        }
        let denial = self.tab.watch.state().last_denial.clone();
        if let Some(denial) = denial.filter(|_| reason.starts_with(BLOCKED)) {
            return Error::surroundings(format_args!("cannot load {denial}"));
        }
        let message = format_args!("cannot load {url}: {reason}");
        if OWN_LOAD_FAILURES.iter().any(|code| reason.starts_with(code)) {
            Error::script(message)
        } else {
            Error::surroundings(message)
        }
    }

    /// False if `end` comes first.
    pub fn loaded(&self, end: Instant) -> Result<bool> {
        self.until("loaded", || json!([]), end, Duration::ZERO)
    }

    /// Calls a method that waits in the page, until it gives true. False if `end` comes first.
    pub fn until(
        &self,
        method: &str,
        parameters: impl Fn() -> Data,
        end: Instant,
        grace: Duration,
    ) -> Result<bool> {
        loop {
            let answer =
                self.call_until(method, &parameters, Some(end + grace), CallKind::Waiting)?;
            let held = answer == Some(true.into());
            let left = end.saturating_duration_since(Instant::now());
            if held || left.is_zero() {
                return Ok(held);
            }
            limits::sleep(left.min(limits::POLL_INTERVAL))?;
        }
    }
}

/// What a method gave, from the reply to [`Frame::ask`].
pub fn answer(method: &str, reply: Data) -> Result<Data> {
    let result = thrown(protocol::read(CALL_FUNCTION, reply)?, "the driver")?;
    let outcome: Outcome = protocol::read(method, result.value)?;
    outcome.failure.map_or(Ok(outcome.value), |failure| Err(Error::script(failure)))
}

/// For a method that waits in the page.
pub fn milliseconds_until(end: Instant) -> f64 {
    (end.saturating_duration_since(Instant::now()).as_secs_f64() * 1000.0).ceil()
}

/// The result of running JavaScript, or what it threw.
pub fn thrown(evaluated: Evaluated, who: &str) -> Result<RemoteObject> {
    match evaluated.exception_details {
        Some(details) => Err(Error::script(format_args!("{who} failed in the page: {details}"))),
        None => Ok(evaluated.result),
    }
}
