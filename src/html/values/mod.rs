//! The values that scripts hold: pages, documents, elements, and what is read from them.

mod dispatch;
mod events;
mod http;
mod node;
mod view;

pub use dispatch::{SCROLL_STYLE_KEYS, clear, press, scroll_style, type_text};
pub use events::{NAVIGATION_FILTER_KEYS, deadline_exceeded, navigation_filter};
pub use http::{Headers, Record, request, response};
pub use node::{Kind, Node};

use crate::fql::ClauseKeys;

/// The options that statements take on a page, a document or an element.
pub const CLAUSES: &[&[ClauseKeys]] =
    &[node::CLAUSES, dispatch::PAYLOADS, events::PAGE_EVENTS, events::DOM_EVENTS];
