//! The browser driver: Chrome, over its DevTools protocol.
//!
//! All tests share one browser and one connection to it. A thread reads that connection, answers what
//! cannot wait for a script (dialogs, the policy, new frames and popups), and keeps each tab's
//! [`state::State`] current. A test's thread sends commands and waits on the state of its own tab.
//!
//! The modules are listed from the top down. Their imports form no circle, which a test checks.

// The driver traits.
mod driver;
mod page;

// Actions, from the steps in the page and real input.
mod actions;

// What a test's thread does with a frame.
mod downloads;
mod events;
mod input;
mod navigation;
mod open_pages;
mod picture;
mod popups;
mod queue;
mod response;
mod script;
mod storage;
mod values;

// The world of the page's own scripts.
mod page_world;

// One frame, and calls of the scripts in `isolated/`.
mod frame;

// One tab, and commands to it.
mod tab;

// Finding or starting the browser.
mod shared;

// The socket and the router, joined by the reading thread.
mod answers;
mod connection;
mod download_folders;
mod duplex;
mod process;
mod proxy;
mod routing;
mod socket;

// What is known of a tab.
mod state;

// The parts of that state.
mod console;
mod interception;
mod network;
mod rules;

// What those share.
mod listeners;
mod taped;
mod websocket_policy;

// The browser's messages.
mod protocol;

pub use driver::open;
pub use shared::{BrowserChoice, BrowserOptions, SharedBrowser};
