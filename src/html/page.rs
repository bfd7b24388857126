//! What a browser offers for a whole page: scripts, stubbed requests, dialogs, stored state, its
//! console and pictures.

use super::dom::NodeId;
use super::route::Route;
use super::stored::StoredState;
use crate::data::Data;
use crate::fql::{Result, Value};

/// One frame of a page in a browser.
pub trait Page {
    /// Calls a function, given as its source, in the page's own world, with `this` as the node.
    fn call_script(&self, this: NodeId, source: &str, arguments: &[Argument]) -> Result<Value>;

    fn add_route(&self, route: Route) -> Result<()>;

    /// Each answer is for one dialog, in order.
    fn answer_dialog(&self, answer: DialogAnswer);

    fn stored_state(&self) -> Result<StoredState>;

    /// What the page's scripts have thrown and not caught.
    fn errors(&self) -> Result<Vec<String>>;

    /// The type and the text of each message and dialog.
    fn console(&self) -> Result<Vec<(String, String)>>;

    /// A popup may do so.
    fn has_closed_itself(&self) -> bool;

    /// A PNG, taken with fonts loaded, animations stopped and no caret. There is none of an element
    /// that is not visible.
    fn still_picture(&self, subject: Subject) -> Result<Option<Vec<u8>>>;
}

pub enum Argument {
    Data(Data),
    /// A node of the same frame.
    Node(NodeId),
}

pub struct DialogAnswer {
    pub accepts: bool,
    /// For a prompt, in place of its default.
    pub text: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Viewport,
    FullPage,
    Element(NodeId),
}
