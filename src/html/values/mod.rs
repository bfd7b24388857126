//! The values that scripts hold: pages, documents, elements, and what is read from them.

mod dispatch;
mod events;
mod http;
mod node;
mod view;

pub use dispatch::{SCROLL_STYLE_KEYS, clear, press, scroll_style, type_text};
pub use events::{deadline_exceeded, navigation_filter};
pub use http::{Headers, Record, request, response};
pub use node::{Kind, Node};
