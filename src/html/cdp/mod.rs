//! The browser driver: Chrome, over its DevTools protocol.
//!
//! All tests share one browser and one connection to it. A thread reads that connection, answers what
//! cannot wait for a script (dialogs, the policy, new frames and popups), and keeps each tab's
//! [`state::State`] current. A test's thread sends commands and waits on the state of its own tab.

mod connection;
mod events;
mod frame;
mod input;
mod navigation;
mod network;
mod open_pages;
mod process;
mod reply;
mod routing;
mod shared;
mod sockets;
mod state;
mod tab;

use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use shared::{BrowserChoice, SharedBrowser};

use super::dom::Dom;
use super::load::{Content, Settings};
use crate::data::Data;
use crate::fql::{Context, Result};
use crate::net::Client;
use frame::Frame;
use tab::Tab;

pub fn open(
    content: Content<'_>,
    settings: Settings,
    context: &Context<'_>,
) -> Result<Rc<dyn Dom>> {
    let (client, timeout) = (context.service::<Client>()?, settings.timeout);
    let url = match content {
        Content::Url(url) if !url.is_empty() => Some(url),
        _ => None,
    };
    // Before a browser is started for nothing.
    url.map(|url| tab::check_url(client.policy(), url)).transpose()?;
    let connection = context.service::<SharedBrowser>()?.connection()?;
    let tab = Rc::new(Tab::open(connection, client, settings, url)?);
    open_pages::add(&tab, context);
    let page = Frame::main(&tab);
    match (content, url) {
        (Content::Html(html), _) => page.show(html, timeout)?,
        (_, Some(url)) => page.go_to(url, timeout)?,
        _ => {}
    }
    Ok(Rc::new(page))
}

/// A test that panics fails alone, so a poisoned lock is taken all the same.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A string of a message; empty if it is missing.
fn string(data: &Data) -> &str {
    data.as_str().unwrap_or_default()
}

/// A list of a message; empty if it is missing.
fn list(data: &Data) -> &[Data] {
    data.as_array().map_or(&[], Vec::as_slice)
}
