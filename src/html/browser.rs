//! What only a browser offers: input, waiting, navigation, events and capture.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::cookie::Cookie;
use super::dom::{NodeId, Nodes};
use super::keys::Key;
use crate::data::Data;
use crate::fql::value::Subscription;
use crate::fql::{Result, Text, Value};
use crate::pattern::Regex;

/// One frame of a page in a browser.
pub trait Browser {
    fn frame_id(&self) -> &str;

    /// The page's address now, as far as it is known without asking the browser.
    fn last_url(&self) -> Text;

    /// Runs in the page, on the first of the nodes. There is no result if there is no node.
    fn perform(&self, nodes: Nodes<'_>, action: &Action<'_>) -> Result<Option<Value>>;

    /// Scrolls the first of the nodes into view and uses the mouse on it. False if there is none.
    fn mouse(&self, nodes: Nodes<'_>, mouse: &Mouse) -> Result<bool>;

    /// False if the pointer was there already.
    fn move_mouse(&self, x: f64, y: f64) -> Result<bool>;

    /// Sends keys to whatever has the focus.
    fn keyboard(&self, strokes: &[Stroke]) -> Result<()>;

    /// While hidden, what the page logs is left out of its saved console.
    fn hide_console(&self, is_hidden: bool);

    /// False if `timeout` passes first.
    fn wait(&self, nodes: Nodes<'_>, condition: &Condition<'_>, timeout: Duration) -> Result<bool>;

    fn navigate(&self, url: &str, timeout: Duration) -> Result<()>;

    /// Moves through the history, back if `steps` is negative. False at its end.
    fn traverse(&self, steps: i64, timeout: Duration) -> Result<bool>;

    /// Lets a load that the last action started finish.
    fn settle(&self) -> Result<()>;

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

#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Action<'a> {
    Focus,
    /// Focuses and selects the whole text, so that the next key replaces it.
    SelectText,
    Blur,
    /// Selects the options with these values, and gives the values now selected.
    Choose(&'a [Text]),
    /// Sets the value, if there is one, and fires these events.
    Enter(Option<&'a [Text]>, &'a [&'a str]),
    /// No state toggles.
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

#[derive(Clone, Copy)]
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

#[derive(Clone, Copy, PartialEq)]
pub enum Gesture {
    Click,
    DoubleClick,
    Down,
    Up,
    Hover,
    Leave,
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

/// What a wait asks of its nodes. All but the first two need at least one node, and hold for each.
#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Condition<'a> {
    Present(bool),
    Displayed(bool),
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
