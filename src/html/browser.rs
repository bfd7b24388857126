//! What only a browser offers: input, waiting, navigation, events and capture.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::cookie::Cookie;
use super::dom::{Field, NodeId, Nodes};
use super::keys::Key;
use super::page::Page;
use crate::data::Data;
use crate::fql::value::Subscription;
use crate::fql::{Result, Service, Text, Value};
use crate::pattern::Regex;

/// One frame of a page in a browser.
pub trait Browser {
    fn frame_id(&self) -> &str;

    /// The page's address now, as far as it is known without asking the browser.
    fn last_url(&self) -> Text;

    fn page(&self) -> &dyn Page;

    fn pace(&self) -> Pace;

    /// Waits until the first of the nodes is ready for the action, and acts. It waits for there to
    /// be one only if `waits_for_match`.
    fn act(&self, nodes: Nodes<'_>, action: &Action<'_>, waits_for_match: bool) -> Result<Outcome>;

    /// False if the pointer was there already.
    fn move_mouse(&self, x: f64, y: f64) -> Result<bool>;

    /// Sends keys to whatever has the focus.
    fn keyboard(&self, strokes: &[Stroke]) -> Result<()>;

    /// False if `timeout` passes first.
    fn wait(&self, nodes: Nodes<'_>, condition: &Condition<'_>, timeout: Duration) -> Result<bool>;

    fn navigate(&self, url: &str, timeout: Duration) -> Result<()>;

    /// Moves through the history, back if `steps` is negative. False at its end.
    fn traverse(&self, steps: i64, timeout: Duration) -> Result<bool>;

    /// Waits until no request of the page's scripts is in flight. False if there was none.
    fn wait_for_fetches(&self, timeout: Duration) -> Result<bool>;

    /// Takes a navigation since the last action began, and waits for its load. False if `timeout`
    /// passes first.
    fn wait_for_navigation(&self, filter: NavigationFilter, timeout: Duration) -> Result<bool>;

    fn subscribe(&self, events: Events) -> Result<Box<dyn Subscription>>;

    fn set_cookies(&self, cookies: &[Cookie]) -> Result<()>;

    fn delete_cookies(&self, cookies: &[Cookie]) -> Result<()>;

    fn screenshot(&self, options: &Screenshot) -> Result<Vec<u8>>;

    /// `options` has the names that the DevTools protocol uses.
    fn pdf(&self, options: Data) -> Result<Vec<u8>>;
}

/// From `--action-timeout` and `--slow-mo`.
#[derive(Clone, Copy)]
pub struct Pace {
    /// How long an action waits for its element, and a check for its condition.
    pub timeout: Duration,
    /// The pause before each action.
    pub slow_motion: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(5), slow_motion: Duration::ZERO }
    }
}

impl Service for Pace {}

/// How an action ended. All but the first say what was in its way when its time was up.
pub enum Outcome {
    Done(Value),
    Missing(End),
    /// A `BY::` selector matches more than one element.
    Several(End),
    /// A sentence about the element, such as `<button#save> is disabled`.
    Blocked(String),
}

/// Which element of an action is meant. Only a drag has both.
#[derive(Clone, Copy)]
pub enum End {
    Source,
    Target,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upload {
    pub name: String,
    pub media_type: &'static str,
    pub base64: String,
}

/// `actions.js` says what each needs of its element.
#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Action<'a> {
    /// Nothing is done once something matches.
    Appear,
    Mouse(Mouse),
    /// Onto the first of these nodes.
    Drag(Nodes<'a>),
    Focus,
    Blur,
    /// At the end of a field, with this pause between keys. In a document, wherever the focus is.
    Type(&'a str, Duration),
    /// Replaces the value, and reads it back.
    Fill(&'a str),
    /// Clicks unless the element is in this state of being checked, and reads that back.
    Mark(bool),
    Upload(&'a [Upload]),
    /// Selects the options with these values or labels, and gives the values now selected.
    Choose(&'a [Text]),
    /// Sets the value, if there is one, and fires these events.
    Enter(Option<&'a [Text]>, &'a [&'a str]),
    /// Sets the state as a script would. No state toggles.
    Check(Option<bool>),
    Submit,
    Reset,
    /// Sets a DOM property.
    Assign(&'a str, Data),
    SetClass(&'a str, bool),
    /// Gives whether it had to move.
    Scroll(Destination, ScrollStyle),
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Destination {
    To(Option<f64>, Option<f64>),
    By(f64, f64),
    Top,
    Bottom,
    IntoView,
    IntoViewIfHidden,
}

/// The options of the DOM's `scrollIntoView`.
#[derive(Clone, Copy, Serialize)]
pub struct ScrollStyle {
    pub behavior: &'static str,
    pub block: &'static str,
    pub inline: &'static str,
}

#[derive(Clone, Copy, Serialize)]
pub struct Mouse {
    pub gesture: Gesture,
    pub button: &'static str,
    pub count: i64,
    /// From the element's top left corner, in place of its centre.
    pub offset: (Option<f64>, Option<f64>),
}

impl Mouse {
    pub fn new(gesture: Gesture) -> Self {
        Self { gesture, button: "left", count: 1, offset: (None, None) }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Gesture {
    Click,
    DoubleClick,
    Down,
    Up,
    Hover,
    Leave,
    /// A move to the element with a button down, whatever lies over it.
    Drag,
    /// The same in the browser's own drag and drop, where nothing may lie over it.
    Drop,
}

#[derive(Clone)]
pub enum Stroke {
    Down(Key),
    Up(Key),
    /// A `keypress` event alone.
    Character(Key),
    /// Text that no key would enter, such as a tab.
    Insert(char),
}

/// What a wait asks of its nodes. All but the first three need at least one node, and hold for each.
#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Condition<'a> {
    Present(bool),
    Displayed(bool),
    /// Reading this would not give what the last read gave.
    Changed(Field<'a>),
    Class(&'a str, bool),
    /// The name, the value, and whether they are to be equal.
    Attribute(&'a str, Option<&'a str>, bool),
    Style(&'a str, Option<&'a str>, bool),
}

#[derive(Default)]
pub struct NavigationFilter {
    pub frame: Option<String>,
    pub target: Option<Rc<Regex>>,
}

pub enum Events {
    Navigation(NavigationFilter),
    Request,
    Response,
    Popup,
    Download,
    /// With a limit, that much of the body is captured.
    Network {
        name: &'static str,
        body_limit: Option<usize>,
    },
    Idle {
        quiet: Duration,
        most_in_flight: usize,
        types: Vec<Text>,
    },
    Dom {
        node: NodeId,
        name: Text,
        options: Data,
    },
}

pub const REQUEST_STARTED: &str = "network.request_started";
pub const RESPONSE_RECEIVED: &str = "network.response_received";
pub const REQUEST_FINISHED: &str = "network.request_finished";
pub const REQUEST_FAILED: &str = "network.request_failed";
pub const NETWORK_IDLE: &str = "network.idle";

pub struct Screenshot {
    pub format: &'static str,
    pub quality: i64,
    /// In the page's coordinates. What is not given is taken from the viewport.
    pub x: Option<f64>,
    pub y: Option<f64>,
    pub width: Option<f64>,
    pub height: Option<f64>,
}
